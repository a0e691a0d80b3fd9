//! A Delta log over a table's files. It is derived from the commits: each Delta version records
//! the number of the commit that it shows, so a log that has fallen behind can always catch up.

mod adds;
mod committer;
mod schema;
mod table;

use std::collections::HashSet;

use anyhow::{Result, bail};
use futures::{StreamExt, TryStreamExt, stream};

use super::PARALLEL_REQUESTS;
use super::commit::{Commit, DataFile, Log, Operation};
use super::data::compute;
pub use schema::check_columns;
pub use table::exists;
use table::{DeltaTable, Version};

const ATTEMPTS: usize = 5;

/// What a table's Delta log shows.
pub struct Listing {
    pub commit: u64,
    pub files: HashSet<String>,
}

/// Brings the Delta log to `commit` in one version. `appended` spares a reading of the whole log
/// where the commit only added those files.
pub async fn catch_up(log: &Log, commit: &Commit, appended: Option<Vec<DataFile>>) -> Result<()> {
    for _ in 0..ATTEMPTS {
        let table = DeltaTable::open(&log.folder).await?;
        // A number beyond our commits was written before the table was removed and landed anew.
        if table.commit >= commit.number && log.exists(table.commit).await? {
            return Ok(());
        }
        let is_next = table.commit + 1 == commit.number;
        let (added, removed) = match &appended {
            Some(files) if is_next => (files.clone(), HashSet::new()),
            _ => {
                let mut listed = table.files().await?;
                let mut files = log.files(commit).await?;
                files.retain(|file| !listed.remove(&file.path));
                (files, listed)
            }
        };
        let adds = stream::iter(added).map(|file| adds::describe(&log.folder, file));
        let version = Version {
            commit: commit.number,
            shape: commit.shape.clone(),
            changes_data: !(is_next && commit.operation == Operation::Compact),
            adds: adds.buffered(PARALLEL_REQUESTS).try_collect().await?,
            removed,
        };
        if compute(move || table.append(version)).await? {
            return Ok(());
        }
    }
    bail!("other writers keep changing it")
}

/// `None` if the table has no Delta log.
pub async fn listing(log: &Log) -> Result<Option<Listing>> {
    if !exists(&log.folder).await? {
        return Ok(None);
    }
    let table = DeltaTable::open(&log.folder).await?;
    Ok(Some(Listing {
        commit: table.commit,
        files: table.files().await?,
    }))
}

pub fn lag_warning(error: anyhow::Error) -> String {
    format!(
        "the rows are committed, but the Delta log could not be updated, and the next run will try \
         again: {error:#}"
    )
}
