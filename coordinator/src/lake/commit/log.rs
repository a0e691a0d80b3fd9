//! Reading one table's commits.

use std::cmp::Reverse;

use anyhow::{Context, Result, bail, ensure};
use chrono::Utc;
use futures::{StreamExt, TryStreamExt, stream};
use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::record::{FORMAT_VERSION, FileList};
use super::{Broken, Commit, DataFile, Operation, Shape, paths, seal};
use crate::lake::PARALLEL_REQUESTS;
use crate::lake::store::{Folder, Object, unique_id};
use crate::table::TableName;

/// No table comes near this many commits, so a hint beyond it is only damaged.
const MOST_COMMITS: u64 = 1 << 48;

#[derive(Clone)]
pub struct Log {
    /// The table's folder.
    pub folder: Folder,
    /// The next commit takes a number above this, which lost commits have used.
    pub lost_up_to: u64,
}

/// What any release can read of any record.
#[derive(Deserialize)]
struct Header {
    format_version: u32,
    /// The first release emptied old commits instead of deleting them.
    #[serde(default)]
    pruned: bool,
    #[serde(default)]
    dropped: bool,
}

impl Commit {
    /// The commit after `base`, with its files, or an empty table's first.
    pub fn after(
        base: Option<&Self>,
        table: &TableName,
        run_id: &str,
        operation: Operation,
        shape: Shape,
    ) -> Self {
        let number = base.map_or(1, |base| base.number + 1);
        let compacted = base.filter(|_| operation == Operation::Compact);
        let now = Utc::now();
        Self {
            format_version: 1,
            number,
            id: unique_id(),
            parent: base.map(|base| base.id.clone()),
            shut_out: base.map_or(vec![], |base| base.shut_out.clone()),
            table: table.clone(),
            run_id: run_id.to_owned(),
            committed_at: now,
            operation,
            last_load: compacted.map_or(number, |base| base.last_load),
            loaded_at: compacted.map_or(now, |base| base.loaded_at),
            increment: base.and_then(|base| base.increment.clone()),
            progress: base.map(|base| base.progress.clone()).unwrap_or_default(),
            lineage: base.map(|base| base.lineage.clone()).unwrap_or_default(),
            shape,
            rows: base.map_or(0, |base| base.rows),
            bytes: base.map_or(0, |base| base.bytes),
            manifests: base.map_or(vec![], |base| base.manifests.clone()),
            files: base.map_or(vec![], |base| base.files.clone()),
        }
    }

    /// The files that it has beyond all of `before`'s, where the two commits alone show that.
    pub fn appended_to(&self, before: &Self) -> Option<Vec<DataFile>> {
        let added = self.files.strip_prefix(&before.files[..])?;
        (self.manifests == before.manifests).then(|| added.to_vec())
    }

    pub fn clear_files(&mut self) {
        (self.rows, self.bytes) = (0, 0);
        self.manifests.clear();
        self.files.clear();
    }

    pub fn add_files(&mut self, files: impl IntoIterator<Item = DataFile>) {
        for file in files {
            self.rows += file.rows;
            self.bytes += file.bytes;
            self.files.push(file);
        }
    }
}

impl Log {
    pub fn new(folder: Folder) -> Self {
        Self {
            folder,
            lost_up_to: 0,
        }
    }

    /// The commit with the highest number. Only a listing can tell, as any below it may be missing.
    pub async fn current(&self) -> Result<Option<Commit>> {
        let hint = self.hint().await?.unwrap_or(0);
        let mut newest = self.newest_from(hint).await?;
        if newest < Some(hint) && hint > 0 {
            newest = self.newest_from(0).await?;
            let sign = format!("{} names commit {hint}", paths::HINT);
            ensure!(newest >= Some(hint), self.lost(newest.unwrap_or(0), &sign));
        }
        while let Some(number) = newest {
            if let Some(commit) = self.read(number).await? {
                return Ok(Some(commit));
            }
            // It may have been superseded and pruned since the listing.
            newest = self.newest_from(number).await?;
            ensure!(
                newest != Some(number),
                self.lost(number, "that one was pruned")
            );
        }
        Ok(None)
    }

    pub async fn hint(&self) -> Result<Option<u64>> {
        let hint = self.folder.get(paths::HINT).await?;
        let number = hint.and_then(|hint| serde_json::from_slice(&hint).ok());
        Ok(number.filter(|&number| number < MOST_COMMITS))
    }

    /// The stored commits by number, newest first.
    pub async fn records(&self) -> Result<Vec<(u64, Object)>> {
        self.records_from(0).await
    }

    /// The highest number. If all are below `from`, it may be `None`.
    pub(super) async fn newest_from(&self, from: u64) -> Result<Option<u64>> {
        Ok(self
            .records_from(from)
            .await?
            .first()
            .map(|record| record.0))
    }

    async fn records_from(&self, from: u64) -> Result<Vec<(u64, Object)>> {
        let start = (from > 1).then(|| format!("{from:020}"));
        let folder = self.folder.child(paths::COMMITS);
        let numbered = |record: Object| {
            let path = format!("{}/{}", paths::COMMITS, record.path);
            Some((paths::number_of_commit(&path)?, Object { path, ..record }))
        };
        let records = folder.list_after(start.as_deref()).await?;
        let mut records: Vec<_> = records.into_iter().filter_map(numbered).collect();
        records.sort_by_key(|(number, _)| Reverse(*number));
        Ok(records)
    }

    /// The current commit, which must be this table's: a disk that ignores case gives two tables
    /// one folder.
    pub async fn current_of(&self, table: &TableName) -> Result<Option<Commit>> {
        match self.current().await? {
            Some(commit) if commit.table != *table => bail!(
                "{} holds the table {}, not {}; land one of them in another destination",
                self.folder.location(),
                commit.table.quoted(),
                table.quoted()
            ),
            current => Ok(current),
        }
    }

    pub async fn require(&self, table: &TableName) -> Result<Commit> {
        let commit = self.current_of(table).await?;
        commit.with_context(|| self.not_landed(table))
    }

    /// `None` if there is no such commit, or it was pruned.
    pub async fn read(&self, number: u64) -> Result<Option<Commit>> {
        self.read_at(&paths::commit(number), number).await
    }

    /// The same, from its record or a copy.
    pub async fn read_at(&self, path: &str, number: u64) -> Result<Option<Commit>> {
        let Some(commit) = self.record::<Commit>(path).await? else {
            return Ok(None);
        };
        let is_sound = commit.number == number && !commit.shape.layouts.is_empty();
        ensure!(is_sound, self.damaged(path));
        Ok(Some(commit))
    }

    /// All of a commit's files, oldest first.
    pub async fn files(&self, commit: &Commit) -> Result<Vec<DataFile>> {
        self.files_from(commit, None).await
    }

    /// The files that hold a cursor of at least `from`, or all of them.
    pub async fn files_from(&self, commit: &Commit, from: Option<i64>) -> Result<Vec<DataFile>> {
        let manifests = commit.manifests.iter().filter(|m| m.highest_cursor >= from);
        let reads: Vec<_> = manifests.map(|m| self.manifest(&m.path)).collect();
        let mut files = stream::iter(reads)
            .buffered(PARALLEL_REQUESTS)
            .try_concat()
            .await?;
        files.extend(commit.files.iter().cloned());
        files.retain(|file| file.highest_cursor >= from);
        let layouts = commit.shape.layouts.len();
        let is_sound = files.iter().all(|file| file.layout < layouts);
        ensure!(is_sound, self.damaged(&paths::commit(commit.number)));
        Ok(files)
    }

    pub async fn manifest(&self, path: &str) -> Result<Vec<DataFile>> {
        let list: Option<FileList> = self.record(path).await?;
        Ok(list.ok_or_else(|| self.damaged(path))?.files)
    }

    pub(super) async fn record<T: DeserializeOwned>(&self, path: &str) -> Result<Option<T>> {
        let Some(json) = self.folder.get(path).await? else {
            return Ok(None);
        };
        let header: Header = serde_json::from_slice(&json).map_err(|_| self.damaged(path))?;
        let (version, is_intact) = (header.format_version, seal::is_intact(&json));
        if version > FORMAT_VERSION {
            let problem = format!(
                "{} has format version {version}, and this release reads up to {FORMAT_VERSION}; \
                 upgrade Landfall",
                self.folder.locate(path),
            );
            ensure!(
                is_intact,
                Broken(format!("{problem}, unless it is only damaged"))
            );
            bail!(problem);
        }
        ensure!(is_intact, self.damaged(path));
        ensure!(
            !header.dropped,
            "the table in {} is being dropped; if that was cut short, run `landfall drop` again",
            self.folder.location()
        );
        let record = (!header.pruned).then(|| serde_json::from_slice(&json));
        Ok(record.transpose().map_err(|_| self.damaged(path))?)
    }

    pub fn not_landed(&self, table: &TableName) -> String {
        let folder = self.folder.location();
        format!("{table} has not been landed: {folder} has no commit")
    }

    /// `sign` says what shows that a commit was made after `newest`, which is 0 for none.
    pub fn lost(&self, newest: u64, sign: &str) -> Broken {
        let left = match newest {
            0 => "none is left".to_owned(),
            _ => format!("the newest that is left is {newest}"),
        };
        let commits = self.folder.locate(paths::COMMITS);
        Broken(format!(
            "commits are lost from {commits}: {left}, but {sign}"
        ))
    }

    fn damaged(&self, path: &str) -> Broken {
        Broken(format!(
            "{} is damaged or missing",
            self.folder.locate(path)
        ))
    }
}
