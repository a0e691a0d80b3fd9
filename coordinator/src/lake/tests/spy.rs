//! A store that counts what is read, and plays scripted faults on put-if-absent.

use std::fmt;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use futures::stream::BoxStream;
use object_store::path::Path;
use object_store::*;
use tokio::sync::Barrier;

use crate::lake::Lake;

#[derive(Debug, Default)]
pub struct Spy {
    /// One for each put-if-absent, in order.
    pub faults: Mutex<Vec<Fault>>,
    /// The next data file's put meets the test here twice. As on a disk, it then lands, whether or
    /// not its caller has waited.
    pub late_put: Mutex<Option<Arc<Barrier>>>,
    pub is_dark: AtomicBool,
    pub requests: AtomicU64,
    pub listings: AtomicU64,
    pub bytes_read: AtomicU64,
}

#[derive(Debug)]
pub enum Fault {
    Fail,
    /// "Already exists", though nothing does.
    Refuse,
    LandThenFail,
    LandThenRefuse,
    /// Every later read fails too.
    LandThenGoDark,
    /// Meets the test at the barrier twice before it goes on.
    Hold(Arc<Barrier>),
}

#[derive(Debug)]
struct Watched(Arc<dyn ObjectStore>, Arc<Spy>);

impl Spy {
    pub fn watch(self: &Arc<Self>, lake: &Lake) -> Lake {
        lake.clone()
            .through(|store| Arc::new(Watched(store, self.clone())))
    }
}

fn failure() -> Error {
    Error::Generic {
        store: "spy",
        source: "connection reset".into(),
    }
}

#[tonic::async_trait]
impl ObjectStore for Watched {
    async fn put_opts(&self, path: &Path, data: PutPayload, how: PutOptions) -> Result<PutResult> {
        self.1.requests.fetch_add(1, Relaxed);
        let is_data = path.extension() == Some("parquet");
        let gate = self.1.late_put.lock().unwrap().take_if(|_| is_data);
        if let Some(gate) = gate {
            let (store, path) = (self.0.clone(), path.clone());
            let late = tokio::spawn(async move {
                gate.wait().await;
                gate.wait().await;
                store.put_opts(&path, data, how).await
            });
            return late.await.unwrap();
        }
        let fault = {
            let mut faults = self.1.faults.lock().unwrap();
            (how.mode == PutMode::Create && !faults.is_empty()).then(|| faults.remove(0))
        };
        let put = self.0.put_opts(path, data, how);
        let refusal = Error::AlreadyExists {
            path: path.to_string(),
            source: "conflict".into(),
        };
        match fault {
            None => put.await,
            Some(Fault::Fail) => Err(failure()),
            Some(Fault::Refuse) => Err(refusal),
            Some(Fault::LandThenFail) => put.await.and(Err(failure())),
            Some(Fault::LandThenRefuse) => put.await.and(Err(refusal)),
            Some(Fault::LandThenGoDark) => {
                self.1.is_dark.store(true, Relaxed);
                put.await.and(Err(failure()))
            }
            Some(Fault::Hold(gate)) => {
                gate.wait().await;
                gate.wait().await;
                put.await
            }
        }
    }

    async fn get_opts(&self, path: &Path, options: GetOptions) -> Result<GetResult> {
        self.1.requests.fetch_add(1, Relaxed);
        if self.1.is_dark.load(Relaxed) {
            return Err(failure());
        }
        let is_head = options.head;
        let got = self.0.get_opts(path, options).await?;
        if !is_head {
            let bytes = got.range.end - got.range.start;
            self.1.bytes_read.fetch_add(bytes, Relaxed);
        }
        Ok(got)
    }

    fn list(&self, prefix: Option<&Path>) -> BoxStream<'static, Result<ObjectMeta>> {
        self.1.listings.fetch_add(1, Relaxed);
        self.0.list(prefix)
    }

    async fn list_with_delimiter(&self, prefix: Option<&Path>) -> Result<ListResult> {
        self.1.listings.fetch_add(1, Relaxed);
        self.0.list_with_delimiter(prefix).await
    }

    async fn put_multipart_opts(
        &self,
        path: &Path,
        options: PutMultipartOptions,
    ) -> Result<Box<dyn MultipartUpload>> {
        self.0.put_multipart_opts(path, options).await
    }

    fn delete_stream(
        &self,
        paths: BoxStream<'static, Result<Path>>,
    ) -> BoxStream<'static, Result<Path>> {
        self.0.delete_stream(paths)
    }

    async fn copy_opts(&self, from: &Path, to: &Path, options: CopyOptions) -> Result<()> {
        self.0.copy_opts(from, to, options).await
    }
}

impl fmt::Display for Watched {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl Lake {
    /// The same lake, reached through a wrapper of its store.
    pub(super) fn through(
        mut self,
        wrap: impl FnOnce(Arc<dyn ObjectStore>) -> Arc<dyn ObjectStore>,
    ) -> Self {
        self.root.store = wrap(self.root.store);
        self
    }
}
