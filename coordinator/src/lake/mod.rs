//! The destination: tables, their commits, and run reports.
//!
//! `load` writes a table's rows and `upkeep` tidies them. Both stand on `data` (Parquet files) and
//! `commit` (which files are current), and those on `store`. `delta` mirrors the commits.
//! `current` derives current tables, `past` pins and restores, and `erase` removes records for good.
//! docs/storage.md describes what is stored.

mod commit;
mod current;
mod data;
mod delta;
mod erase;
mod load;
mod opening;
mod past;
mod reports;
mod store;
#[cfg(test)]
mod tests;
mod upkeep;
mod writers;

use anyhow::{Context, Result};
use chrono::{DateTime, Utc};
use futures::{StreamExt, TryStreamExt, stream};

use crate::encode::Encoder;
use crate::table::TableName;
use commit::{Commit, Log, paths};
pub use current::{CURRENT_RETENTION, Digest, Live, Merged, PartialRows};
pub use data::{compute, says_gone};
use delta::Mirror;
pub use erase::{BadMatch, EraseRequest, Receipt, Swept};
pub use load::{
    Committed, CursorWentBack, Finished, IdleRead, Incompatible, Load, LoadRequest, NeedsColumns,
    Part, RecordsReturned, UnclearSurplus,
};
use opening::Search;
pub use past::{Overview, Pin, PinName, PinnedTable, State};
pub use reports::{RUNS_KEPT, StoredRun, new_run_id};
use store::Folder;
pub use store::Lock;
pub use upkeep::{CompactOptions, PruneOptions, Pruned, Verified};

/// How many small requests go to the store at once.
const PARALLEL_REQUESTS: usize = 16;

/// A folder of landed tables, on local disk or object storage.
#[derive(Clone)]
pub struct Lake {
    root: Folder,
    options: LakeOptions,
}

#[derive(Clone, Default)]
pub struct LakeOptions {
    /// Also keep a Delta log over each table's files.
    pub delta: bool,
    /// Land times with no zone as instants. `None` leaves each table as it is.
    pub zoneless_as_utc: Option<bool>,
    pub encoder: Encoder,
}

impl Lake {
    /// Contacts nothing and creates nothing, so an error here is bad configuration.
    pub fn open(to: &str, options: LakeOptions) -> Result<Self> {
        let root = store::connect(to)?;
        Ok(Self { root, options })
    }

    /// The lake's full path or URL, which holds no secret.
    pub fn location(&self) -> String {
        self.root.location()
    }

    /// Creates and deletes a small object, and checks that the store has put-if-absent.
    pub async fn check_writable(&self) -> Result<()> {
        self.root.probe().await.with_context(|| {
            let cure = self.root.access_cure();
            format!("cannot write to {}; {cure}", self.location())
        })
    }

    /// The tables that have landed, sorted. One that is damaged is among them, to fail by itself.
    pub async fn tables(&self) -> Result<Vec<TableName>> {
        self.tables_where(|_| true).await
    }

    /// The same, reading only the commits of tables that `wanted` accepts.
    pub async fn tables_where(
        &self,
        wanted: impl Fn(&TableName) -> bool,
    ) -> Result<Vec<TableName>> {
        let mut folders = self.table_folders().await?;
        folders.retain(|folder| store::table_of(folder).is_none_or(|table| wanted(&table)));
        let mut tables = self.tables_in(folders, false).await?;
        tables.retain(wanted);
        Ok(tables)
    }

    /// The table's current files as full paths or URLs, provided that all are there. The newest comes
    /// first, since many readers take the columns from the first file.
    pub async fn files(&self, table: &TableName) -> Result<Vec<String>> {
        let (.., commit) = self.open_table(table, Search::Quick).await?.landed(table)?;
        self.locate_files(&commit).await
    }

    async fn locate_files(&self, commit: &Commit) -> Result<Vec<String>> {
        let log = self.log(&commit.table);
        let files = log.files(commit).await?;
        let checks: Vec<_> = files
            .iter()
            .map(|file| data::check_size(&log.folder, file))
            .collect();
        stream::iter(checks)
            .buffered(PARALLEL_REQUESTS)
            .try_collect::<()>()
            .await?;
        let newest_first = files.iter().rev();
        Ok(newest_first
            .map(|file| log.folder.locate(&file.path))
            .collect())
    }

    /// When a load last committed the table. An increment that changes neither a row nor the
    /// watermark commits nothing.
    pub async fn landed_at(&self, table: &TableName) -> Result<Option<DateTime<Utc>>> {
        let commit = self.log(table).current_of(table).await?;
        Ok(commit.map(|commit| commit.loaded_at))
    }

    async fn tables_in(&self, folders: Vec<String>, with_unlanded: bool) -> Result<Vec<TableName>> {
        let names = folders
            .into_iter()
            .map(|folder| self.table_in(folder, with_unlanded));
        let names = stream::iter(Vec::from_iter(names)).buffered(PARALLEL_REQUESTS);
        let mut tables = Vec::from_iter(names.try_collect::<Vec<_>>().await?.into_iter().flatten());
        tables.sort();
        Ok(tables)
    }

    async fn table_in(&self, folder: String, with_unlanded: bool) -> Result<Option<TableName>> {
        let log = self.log_in(&folder);
        // A folder that was moved aside, or copied, is no table.
        let belongs = |table: &TableName| store::folder_of(table).eq_ignore_ascii_case(&folder);
        let current = log.current().await;
        if let Ok(Some(commit)) = current {
            return Ok(Some(commit.table).filter(belongs));
        }
        if let Some(table) = store::table_of(&folder) {
            let is_table = with_unlanded
                || current.is_err()
                || self.open_table(&table, Search::Quick).await.is_err();
            return Ok(Some(table).filter(|table| is_table && belongs(table)));
        }
        // The folder's name was cut short, and any record that is left has the whole of it.
        for object in log.folder.list().await? {
            if let Some(number) = paths::number_of(&object.path)
                && let Ok(Some(commit)) = log.read_at(&object.path, number).await
            {
                return Ok(Some(commit.table).filter(belongs));
            }
        }
        let (schema, name) = (String::new(), folder);
        Ok(current.is_err().then_some(TableName { schema, name }))
    }

    async fn table_folders(&self) -> Result<Vec<String>> {
        let mut folders = self.root.folders().await?;
        folders.retain(|name| !name.starts_with(['_', '.']));
        Ok(folders)
    }

    fn refuse_current_table(&self, commit: &Commit) -> Result<()> {
        anyhow::ensure!(
            commit.lineage.derived.is_none(),
            "{} holds current tables; give it as `current_to`, and another as `to`",
            self.location()
        );
        Ok(())
    }

    /// For the keys that one table's merge or check holds at a time.
    fn index_memory(&self) -> u64 {
        self.options.encoder.memory_budget() / 8
    }

    async fn mirror(&self, log: &Log) -> Result<Mirror> {
        Mirror::of(log, self.options.delta).await
    }

    fn log(&self, table: &TableName) -> Log {
        self.log_in(&store::folder_of(table))
    }

    fn log_in(&self, folder: &str) -> Log {
        Log::new(self.root.child(folder))
    }
}
