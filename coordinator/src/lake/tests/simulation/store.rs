//! A store in memory, in which the seed picks each request's turn and fate.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::{Arc, Mutex};

use bytes::Bytes;
use chrono::{DateTime, Utc};
use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt, stream};
use object_store::path::Path;
use object_store::*;
use tokio::sync::oneshot;

use super::world::World;

pub type Objects = BTreeMap<String, Stored>;

#[derive(Clone)]
pub struct Stored {
    pub content: Bytes,
    pub at: DateTime<Utc>,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Verb {
    Get,
    List,
    Delete,
    Put(Bytes),
    Create(Bytes),
}

pub type Reply = Result<Vec<(String, Stored)>>;

pub struct Request {
    pub command: usize,
    pub path: String,
    pub verb: Verb,
    /// `None` once the caller has been told that it timed out.
    pub reply: Option<oneshot::Sender<Reply>>,
}

/// One command's connection. With no command, requests are served at once and never fail.
#[derive(Clone)]
pub struct Connection {
    pub world: Arc<Mutex<World>>,
    pub command: Option<usize>,
}

impl Verb {
    pub fn writes(&self) -> bool {
        !matches!(self, Self::Get | Self::List)
    }

    pub fn word(&self) -> &'static str {
        match self {
            Self::Get => "get",
            Self::List => "list",
            Self::Delete => "delete",
            Self::Put(_) => "put",
            Self::Create(_) => "create",
        }
    }

    pub fn carry_out(&self, objects: &mut Objects, path: &str, at: DateTime<Utc>) -> Reply {
        let (owned, source) = (path.to_owned(), "as the simulation has it".into());
        match self {
            Self::Get => match objects.get(path) {
                Some(stored) => return Ok(vec![(owned, stored.clone())]),
                None => {
                    return Err(Error::NotFound {
                        path: owned,
                        source,
                    });
                }
            },
            Self::List => {
                return Ok(Vec::from_iter(
                    below(objects, path).map(|(p, s)| (p.clone(), s.clone())),
                ));
            }
            Self::Delete => drop(objects.remove(path)),
            Self::Create(_) if objects.contains_key(path) => {
                return Err(Error::AlreadyExists {
                    path: owned,
                    source,
                });
            }
            Self::Put(content) | Self::Create(content) => {
                let content = content.clone();
                objects.insert(owned, Stored { content, at });
            }
        }
        Ok(Vec::new())
    }
}

pub fn below<'a>(
    objects: &'a Objects,
    folder: &str,
) -> impl Iterator<Item = (&'a String, &'a Stored)> + use<'a> {
    objects.range(format!("{folder}/")..format!("{folder}0"))
}

pub fn failure() -> Error {
    Error::Generic {
        store: "simulation",
        source: "no answer".into(),
    }
}

impl Connection {
    async fn send(self, verb: Verb, path: String) -> Reply {
        let (reply, answer) = oneshot::channel();
        {
            let mut world = self.world.lock().unwrap();
            let Some(command) = self.command else {
                return verb.carry_out(&mut world.objects, &path, DateTime::default());
            };
            let reply = Some(reply);
            world.arrived.push(Request {
                command,
                path,
                verb,
                reply,
            });
        }
        answer.await.unwrap_or_else(|_| Err(failure()))
    }
}

fn meta((path, stored): (String, Stored)) -> ObjectMeta {
    ObjectMeta {
        location: Path::parse(path).unwrap(),
        last_modified: stored.at,
        size: stored.content.len() as u64,
        e_tag: None,
        version: None,
    }
}

#[tonic::async_trait]
impl ObjectStore for Connection {
    async fn put_opts(&self, path: &Path, data: PutPayload, how: PutOptions) -> Result<PutResult> {
        let verb = match how.mode {
            PutMode::Create => Verb::Create(data.into()),
            _ => Verb::Put(data.into()),
        };
        self.clone().send(verb, path.to_string()).await?;
        Ok(PutResult {
            e_tag: None,
            version: None,
            extensions: Default::default(),
        })
    }

    async fn get_opts(&self, path: &Path, options: GetOptions) -> Result<GetResult> {
        let found = self
            .clone()
            .send(Verb::Get, path.to_string())
            .await?
            .remove(0);
        let size = found.1.content.len() as u64;
        let range = options
            .range
            .map_or(0..size, |range| range.as_range(size).unwrap());
        let part = found
            .1
            .content
            .slice(range.start as usize..range.end as usize);
        Ok(GetResult {
            payload: GetResultPayload::Stream(stream::iter([Ok(part)]).boxed()),
            meta: meta(found),
            range,
            attributes: Default::default(),
            extensions: Default::default(),
        })
    }

    fn list(&self, prefix: Option<&Path>) -> BoxStream<'static, Result<ObjectMeta>> {
        let listing = stream::once(self.clone().send(Verb::List, prefix.unwrap().to_string()));
        let listing = listing.map_ok(|all| stream::iter(all).map(meta).map(Ok));
        listing.try_flatten().boxed()
    }

    async fn list_with_delimiter(&self, prefix: Option<&Path>) -> Result<ListResult> {
        let prefix = prefix.unwrap().to_string();
        let all = self.clone().send(Verb::List, prefix.clone()).await?;
        let folder = |path: &str| Some(prefix.len() + 1 + path[prefix.len() + 1..].find('/')?);
        let mut folders = Vec::from_iter(
            all.iter()
                .filter_map(|(path, _)| Some(&path[..folder(path)?])),
        );
        folders.dedup();
        Ok(ListResult {
            common_prefixes: folders
                .into_iter()
                .map(|path| Path::parse(path).unwrap())
                .collect(),
            objects: Vec::new(),
            extensions: Default::default(),
        })
    }

    fn delete_stream(
        &self,
        paths: BoxStream<'static, Result<Path>>,
    ) -> BoxStream<'static, Result<Path>> {
        let connection = self.clone();
        let delete = move |path: Path| {
            let deleting = connection.clone().send(Verb::Delete, path.to_string());
            async { deleting.await.map(|_| path) }
        };
        paths.and_then(delete).boxed()
    }

    async fn put_multipart_opts(
        &self,
        _: &Path,
        _: PutMultipartOptions,
    ) -> Result<Box<dyn MultipartUpload>> {
        unreachable!("no simulated file is that large")
    }

    async fn copy_opts(&self, _: &Path, _: &Path, _: CopyOptions) -> Result<()> {
        unreachable!("the lake copies by reading and writing")
    }
}

impl fmt::Display for Connection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("simulation")
    }
}

impl fmt::Debug for Connection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
