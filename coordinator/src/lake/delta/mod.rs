//! A Delta log over a table's files. It is derived from the commits: each Delta version records
//! the number and id of the commit that it shows, so a log that has fallen behind, or is left from
//! an earlier life of the table, can always be brought up to date.

mod adds;
mod committer;
mod entries;
mod schema;
mod scrub;
mod table;

use std::collections::HashSet;
use std::time::Duration;

use anyhow::{Result, bail};
use futures::{StreamExt, TryStreamExt, stream};

use super::PARALLEL_REQUESTS;
use super::commit::{Commit, Log, Operation, Shape, unless_broken};
use super::data::compute;
use super::store::{Clocks, Object};
use entries::{Entry, LOG, newest_version};
use table::{DeltaTable, Version};

const ATTEMPTS: usize = 5;

/// What a table's Delta log shows.
pub struct Listing {
    pub commit: u64,
    pub files: HashSet<String>,
}

/// All that the rest of the lake knows of Delta. For a table with no log to keep, it does nothing.
#[derive(Clone)]
pub struct Mirror {
    log: Log,
    is_kept: bool,
    /// The newest version when the table was opened.
    version: Option<u64>,
}

impl Mirror {
    /// `wanted` starts a log where there is none. One that exists is always kept up to date, or its
    /// readers would see a frozen table.
    pub async fn of(log: &Log, wanted: bool) -> Result<Self> {
        let version = newest_version(&log.folder).await?;
        Ok(Self {
            is_kept: wanted || version.is_some(),
            version,
            log: log.clone(),
        })
    }

    /// The one call after each commit. A failure is a warning, since the next call catches up.
    pub async fn follow(&self, commit: &Commit) -> Option<String> {
        if !self.is_kept {
            return None;
        }
        let error = catch_up(&self.log, commit).await.err()?;
        Some(format!(
            "the rows are committed, but the Delta log could not be updated, and the next run \
             will try again: {error:#}"
        ))
    }

    /// Brings the log up to `commit`, and gives its newest version. `None` if no log is kept.
    pub async fn version_after(&self, commit: &Commit) -> Result<Option<u64>> {
        if !self.is_kept {
            return Ok(None);
        }
        catch_up(&self.log, commit).await?;
        newest_version(&self.log.folder).await
    }

    /// Whether times of day must land as text.
    pub fn lacks_times(&self) -> bool {
        self.is_kept
    }

    /// Refuses, before any row is landed, the columns that it could not show.
    pub fn admit(&self, shape: &Shape) -> Result<()> {
        match self.is_kept {
            true => schema::check_columns(shape),
            false => Ok(()),
        }
    }

    /// `None` if the table has no Delta log.
    pub async fn listing(&self) -> Result<Option<Listing>> {
        let folder = &self.log.folder;
        let version = match self.is_kept {
            true => newest_version(folder).await?,
            false => None,
        };
        if version.is_none() {
            return Ok(None);
        }
        let table = DeltaTable::open(folder, version).await?;
        Ok(Some(Listing {
            commit: table.commit,
            files: table.files().await?,
        }))
    }

    /// The commit that the log shows, if that is beyond `number`. A log none of whose files is left
    /// is from an earlier life of the table, and shows nothing.
    pub async fn ahead_of(&self, number: u64) -> Result<Option<u64>> {
        let (folder, Some(version)) = (&self.log.folder, self.version) else {
            return Ok(None);
        };
        let shown = Entry::read(folder, version).await?.commit;
        if shown <= Some(number) {
            return Ok(None);
        }
        let Ok(listed) = self.files_at(version).await else {
            return Ok(shown);
        };
        let stored = folder.list().await?;
        Ok(shown.filter(|_| stored.iter().any(|object| listed.contains(&object.path))))
    }

    /// Those of a table's objects that only versions from before the retention need: all that lies
    /// before the newest checkpoint which is that old, but for what the `pinned` versions are read from.
    pub async fn expired<'a>(
        &self,
        objects: &'a [Object],
        clocks: Clocks,
        retention: Duration,
        pinned: &[u64],
    ) -> Result<Vec<&'a Object>> {
        let folder = &self.log.folder;
        let versioned = objects.iter().filter(|object| !object.path.contains('#'));
        let versioned = versioned.filter_map(|o| Some((entries::version_of(&o.path)?, o)));
        let mut versioned: Vec<_> = versioned.collect();
        versioned.sort_by_key(|(version, _)| *version);
        let Some(&(first, _)) = versioned.first() else {
            return Ok(Vec::new());
        };
        let start_of = |pinned: u64| {
            let mut earlier = versioned
                .iter()
                .rev()
                .filter(|(version, _)| *version <= pinned);
            let checkpoint = earlier.find(|(_, o)| o.path.ends_with(".checkpoint.parquet"));
            checkpoint.map_or(0, |(version, _)| *version)
        };
        let kept = Vec::from_iter(pinned.iter().map(|version| start_of(*version)..=*version));
        let last = entries::last_checkpoint(folder).await?.unwrap_or(0);
        for &(version, checkpoint) in versioned.iter().rev() {
            if !checkpoint.path.ends_with(".checkpoint.parquet")
                || version > last
                || version == first
            {
                continue;
            }
            let stamped = Entry::read(folder, version).await?.stamped;
            let is_old = |at| clocks.have_passed(retention, at, checkpoint.modified);
            // Should the checkpoint be damaged, what came before is the only way past it.
            if stamped.is_some_and(is_old) && self.files_at(version).await.is_ok() {
                let earlier = versioned.iter().take_while(|(other, _)| *other < version);
                let unpinned = earlier.filter(|(other, _)| !kept.iter().any(|k| k.contains(other)));
                return Ok(unpinned.map(|(_, object)| *object).collect());
            }
        }
        Ok(Vec::new())
    }

    /// Whether a path in a table's folder is part of its log.
    pub fn owns(path: &str) -> bool {
        path.split_once('/')
            .is_some_and(|(folder, _)| folder == LOG)
    }

    async fn files_at(&self, version: u64) -> Result<HashSet<String>> {
        let table = DeltaTable::open(&self.log.folder, Some(version)).await?;
        table.files().await
    }
}

/// Brings the Delta log to `commit`, or to a later one, in one version.
async fn catch_up(log: &Log, commit: &Commit) -> Result<()> {
    let mut commit = commit.clone();
    for _ in 0..ATTEMPTS {
        let version = newest_version(&log.folder).await?;
        let table = DeltaTable::open(&log.folder, version).await?;
        let shown_id = match version {
            Some(version) => Entry::read(&log.folder, version).await?.commit_id,
            None => None,
        };
        // A late writer must not move the log back. What is still ahead is from an earlier life.
        if table.commit > commit.number {
            commit = log.require(&commit.table).await?;
        }
        if shown_id.as_ref() == Some(&commit.id) {
            return Ok(());
        }
        let is_next = shown_id.is_some() && shown_id == commit.parent;
        let before = match is_next && commit.operation == Operation::Increment {
            true => unless_broken(log.read(commit.number - 1).await)?.flatten(),
            false => None,
        };
        // Most commits only add files, which spares a reading of the whole log.
        let (added, removed) = match before.and_then(|before| commit.appended_to(&before)) {
            Some(files) => (files, HashSet::new()),
            None => {
                let mut listed = table.files().await?;
                let mut files = log.files(&commit).await?;
                files.retain(|file| !listed.remove(&file.path));
                (files, listed)
            }
        };
        // A version with no id is known by its files.
        let is_same = table.commit == commit.number && added.is_empty() && removed.is_empty();
        if is_same && table.has(&commit.shape)? {
            return Ok(());
        }
        let adds = stream::iter(added).map(|file| adds::describe(&log.folder, file, &commit.shape));
        let version = Version {
            commit: commit.number,
            commit_id: commit.id.clone(),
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
