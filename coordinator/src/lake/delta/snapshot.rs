//! Reading a Delta log: which of its files count, and the table that they add up to.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result, ensure};
use futures::{StreamExt, TryStreamExt, stream};
use serde_json::Value;

use super::checkpoint;
use crate::lake::PARALLEL_REQUESTS;
use crate::lake::commit::paths::{self, DELTA_LOG};
use crate::lake::store::Folder;

/// The id of the Delta transaction whose version is the commit's number.
pub const APP_ID: &str = "landfall";
/// The member of `commitInfo` that holds the commit's id. The first release wrote none.
pub const COMMIT_ID: &str = "userMetadata";
pub const POINTER: &str = "_delta_log/_last_checkpoint";

/// The versions that a reader of the newest one goes through.
#[derive(Clone, PartialEq)]
pub struct Segment {
    checkpoint: Option<u64>,
    entries: BTreeSet<u64>,
    pub newest: u64,
    /// False if a reader would meet a gap.
    pub is_whole: bool,
}

/// The table as of one version. Each value has the members of its action.
#[derive(Clone, Default)]
pub struct Snapshot {
    pub protocol: Option<Value>,
    pub metadata: Option<Value>,
    /// By path.
    pub adds: BTreeMap<String, Value>,
    pub removes: BTreeMap<String, Value>,
    /// By the id of the application.
    pub transactions: BTreeMap<String, Value>,
    /// The `commitInfo` of Landfall's last version.
    pub info: Value,
    /// Set if another engine has changed the files since, and true if it also changed the rows.
    pub foreign_change: Option<bool>,
}

pub fn entry_path(version: u64) -> String {
    paths::numbered(&format!("{DELTA_LOG}/"), version)
}

/// The version of any of the log's files, and what follows it in the name.
pub fn version_of(path: &str) -> Option<(u64, &str)> {
    let name = path.strip_prefix(DELTA_LOG)?.strip_prefix('/')?;
    let (version, kind) = name.split_once('.')?;
    Some((version.parse().ok()?, kind))
}

impl Segment {
    /// `None` if the table has no log.
    pub async fn find(folder: &Folder) -> Result<Option<Self>> {
        let pointer = folder.get(POINTER).await?.unwrap_or_default();
        let pointer: Value = serde_json::from_slice(&pointer).unwrap_or_default();
        let Some(from) = pointer["version"].as_u64() else {
            return Self::list(folder, None).await;
        };
        let found = Self::list(folder, Some(from)).await?;
        if let Some(found) = found.filter(|found| found.checkpoint.is_some()) {
            return Ok(Some(found));
        }
        // Readers start where the pointer says, and fail if no checkpoint is there.
        let is_whole = false;
        Ok((Self::list(folder, None).await?).map(|all| Self { is_whole, ..all }))
    }

    /// The newest version. Another command may cut the log while it is read.
    pub async fn read(folder: &Folder) -> Result<Option<(Self, Snapshot)>> {
        while let Some(segment) = Self::find(folder).await? {
            match segment.replay(folder).await {
                Err(_) if Self::find(folder).await?.as_ref() != Some(&segment) => {}
                snapshot => return Ok(Some((segment, snapshot?))),
            }
        }
        Ok(None)
    }

    /// One version that has a checkpoint.
    pub fn at_checkpoint(version: u64) -> Self {
        Self {
            checkpoint: Some(version),
            entries: BTreeSet::from([version]),
            newest: version,
            is_whole: true,
        }
    }

    async fn list(folder: &Folder, from: Option<u64>) -> Result<Option<Self>> {
        let start = from.map(|version| format!("{version:020}"));
        let (mut checkpoint, mut entries) = (None, BTreeSet::new());
        for object in folder.child(DELTA_LOG).list_after(start.as_deref()).await? {
            match version_of(&format!("{DELTA_LOG}/{}", object.path)) {
                Some((version, _)) if Some(version) < from => {}
                Some((version, "json")) => drop(entries.insert(version)),
                Some((version, checkpoint::KIND)) => checkpoint = checkpoint.max(Some(version)),
                _ => {}
            }
        }
        let first = checkpoint.unwrap_or(0);
        entries.retain(|version| *version >= first);
        let newest = entries.last().copied().or(checkpoint);
        Ok(newest.map(|newest| Self {
            is_whole: entries.len() as u64 == newest - first + 1,
            checkpoint,
            entries,
            newest,
        }))
    }

    pub async fn replay(&self, folder: &Folder) -> Result<Snapshot> {
        let mut snapshot = Snapshot::default();
        if let Some(version) = self.checkpoint {
            snapshot.apply(checkpoint::read(folder, version).await?);
            snapshot.foreign_change = None;
        }
        let reads = Vec::from_iter(self.entries.iter().map(|at| read_entry(folder, *at)));
        let mut entries = stream::iter(reads).buffered(PARALLEL_REQUESTS);
        while let Some(actions) = entries.try_next().await? {
            ensure!(
                !actions.is_empty(),
                "one of its versions is empty or has gone"
            );
            snapshot.apply(actions);
        }
        let is_foreign = snapshot.metadata.is_some() && snapshot.commit() == 0;
        ensure!(!is_foreign, "another program wrote it");
        Ok(snapshot)
    }
}

impl Snapshot {
    /// What one version says of itself. Whatever is missing or damaged says nothing.
    pub async fn of_entry(folder: &Folder, version: u64) -> Result<Self> {
        let lines = folder.get(&entry_path(version)).await?.unwrap_or_default();
        let mut snapshot = Self::default();
        snapshot.apply(parse(&lines).unwrap_or_default());
        Ok(snapshot)
    }

    /// The number of the commit that it shows, or 0.
    pub fn commit(&self) -> u64 {
        let own = self.transactions.get(APP_ID);
        own.and_then(|own| own["version"].as_u64()).unwrap_or(0)
    }

    pub fn commit_id(&self) -> Option<&str> {
        self.info[COMMIT_ID].as_str()
    }

    /// Takes in one version's actions.
    pub fn apply(&mut self, actions: Vec<Value>) {
        let is_own = actions
            .iter()
            .any(|action| action["txn"]["appId"] == APP_ID);
        let mut changes_rows = self.foreign_change;
        let members = actions.into_iter().filter_map(|action| match action {
            Value::Object(members) => Some(members),
            _ => None,
        });
        for (kind, action) in members.flatten() {
            let text = |member: &str| action[member].as_str().unwrap_or_default().to_owned();
            let (gains, loses) = match kind.as_str() {
                "add" => (&mut self.adds, &mut self.removes),
                "remove" => (&mut self.removes, &mut self.adds),
                other => {
                    match other {
                        "protocol" => self.protocol = Some(action),
                        "metaData" => self.metadata = Some(action),
                        "txn" => drop(self.transactions.insert(text("appId"), action)),
                        "commitInfo" if is_own => self.info = action,
                        _ => {}
                    }
                    continue;
                }
            };
            changes_rows = changes_rows.max(Some(action["dataChange"] == true));
            loses.remove(&text("path"));
            gains.insert(text("path"), action);
        }
        self.foreign_change = changes_rows.filter(|_| !is_own);
    }
}

/// No actions if there is no such entry.
async fn read_entry(folder: &Folder, version: u64) -> Result<Vec<Value>> {
    let lines = folder.get(&entry_path(version)).await?.unwrap_or_default();
    parse(&lines).with_context(|| format!("its version {version} is damaged"))
}

fn parse(lines: &[u8]) -> serde_json::Result<Vec<Value>> {
    let actions = serde_json::Deserializer::from_slice(lines).into_iter();
    actions.collect()
}
