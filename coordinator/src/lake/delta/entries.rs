//! The files of a Delta log, read without the kernel: every run asks what the newest shows.

use anyhow::Result;
use chrono::{DateTime, Utc};
use serde::Deserialize;

use crate::lake::store::Folder;

pub const LOG: &str = crate::lake::commit::paths::DELTA_LOG;
/// The id of the Delta transaction whose version is the commit's number.
pub const APP_ID: &str = "landfall";
/// The member of `commitInfo` that holds the commit's id.
pub const COMMIT_ID: &str = "userMetadata";

/// What one version says of itself. Whatever is missing or damaged is `None`.
pub struct Entry {
    pub commit: Option<u64>,
    /// The first release wrote none.
    pub commit_id: Option<String>,
    pub stamped: Option<DateTime<Utc>>,
}

#[derive(Deserialize)]
struct Pointer {
    version: u64,
}

pub fn path_of(version: u64) -> String {
    format!("{LOG}/{version:020}.json")
}

/// The version of an entry or a checkpoint.
pub fn version_of(path: &str) -> Option<u64> {
    let name = path.strip_prefix(LOG)?.strip_prefix('/')?;
    name.split_once('.')?.0.parse().ok()
}

/// The checkpoint from which readers start.
pub async fn last_checkpoint(folder: &Folder) -> Result<Option<u64>> {
    let json = folder.get(&format!("{LOG}/_last_checkpoint")).await?;
    let pointer = json.and_then(|json| serde_json::from_slice::<Pointer>(&json).ok());
    Ok(pointer.map(|pointer| pointer.version))
}

/// `None` if the table has no log.
pub async fn newest_version(folder: &Folder) -> Result<Option<u64>> {
    let checkpoint = last_checkpoint(folder).await?;
    let from = checkpoint.map(|version| format!("{version:020}"));
    let names = folder.child(LOG).list_after(from.as_deref()).await?;
    let versions = names
        .iter()
        .map(|o| version_of(&format!("{LOG}/{}", o.path)));
    Ok(versions.fold(checkpoint, Option::max))
}

impl Entry {
    pub async fn read(folder: &Folder, version: u64) -> Result<Self> {
        let lines = folder.get(&path_of(version)).await?.unwrap_or_default();
        let action = |name: &str| {
            let start = format!("{{\"{name}\"");
            let mut lines = lines.split(|&byte| byte == b'\n');
            let line = lines.find(|line| line.starts_with(start.as_bytes()));
            let action = line.and_then(|line| serde_json::from_slice(line).ok());
            action.map_or(serde_json::Value::Null, |mut action: serde_json::Value| {
                action[name].take()
            })
        };
        let (info, transaction) = (action("commitInfo"), action("txn"));
        Ok(Self {
            commit: (transaction["version"].as_u64()).filter(|_| transaction["appId"] == APP_ID),
            commit_id: info[COMMIT_ID].as_str().map(str::to_owned),
            stamped: (info["timestamp"].as_i64()).and_then(DateTime::from_timestamp_millis),
        })
    }
}
