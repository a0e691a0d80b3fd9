//! Removing tables. Each is first closed by a last record, which goes last of all: until then no
//! writer can commit, and what is left is known for the rest of a drop.

use anyhow::Result;

use super::prune::remove;
use crate::lake::Lake;
use crate::lake::commit::{Log, paths};
use crate::lake::delta::Mirror;
use crate::lake::store::{Object, folder_of};
use crate::table::TableName;

/// What a table's folder holds.
pub struct Contents {
    pub location: String,
    /// `None` if its commit cannot be read.
    pub rows: Option<u64>,
    /// Landfall's own files, current or not, and their size.
    pub files: usize,
    pub bytes: u64,
    /// Files that Landfall did not name, which it never deletes.
    pub foreign: usize,
}

impl Lake {
    pub async fn contents(&self, table: &TableName) -> Result<Contents> {
        let log = self.log(table);
        let (ours, foreign) = objects_of(&log).await?;
        Ok(Contents {
            location: log.folder.location(),
            rows: log.require(table).await.ok().map(|commit| commit.rows),
            files: ours.len(),
            bytes: ours.iter().map(|object| object.bytes).sum(),
            foreign: foreign.len(),
        })
    }

    /// Deletes these tables with their history. Each step is taken for all before the next, so that
    /// if this is cut short, the same names can be dropped again.
    pub async fn drop_tables(&self, tables: &[TableName]) -> Result<()> {
        let mut closed = Vec::new();
        for table in tables {
            let log = self.log(table);
            closed.push((log.close().await?, log));
        }
        for (end, log) in &closed {
            let (ours, _) = objects_of(log).await?;
            // A Delta reader should find no table, and not one whose files are missing.
            let rest = ours.iter().filter(|object| object.path != *end);
            let (mirrored, rest) = rest.partition(|object| Mirror::owns(&object.path));
            remove(&log.folder, mirrored, false).await?;
            remove(&log.folder, rest, false).await?;
        }
        for (end, log) in &closed {
            log.folder.remove(end).await?;
            log.folder.remove_empty(log.folder.folders().await?).await;
        }
        self.root
            .remove_empty(tables.iter().map(folder_of).collect())
            .await;
        Ok(())
    }
}

/// Landfall's own, and any others.
async fn objects_of(log: &Log) -> Result<(Vec<Object>, Vec<Object>)> {
    let mut objects = log.folder.list().await?;
    objects.extend(log.folder.unfinished().await?);
    Ok(objects
        .into_iter()
        .partition(|object| paths::is_own(&object.path)))
}
