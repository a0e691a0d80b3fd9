//! Dropping a table: one commit that ends it, after which `settle` deletes its files.

use anyhow::Result;

use crate::lake::Lake;
use crate::lake::commit::{Change, paths};
use crate::lake::opening::{Opened, Search};
use crate::table::TableName;

/// What a table's folder holds.
pub struct Contents {
    pub location: String,
    /// `None` if it has no commit that can be read.
    pub rows: Option<u64>,
    /// Landfall's own files, current or not, and their size.
    pub files: usize,
    pub bytes: u64,
    /// The locations of the files that Landfall did not name.
    pub foreign: Vec<String>,
    pub pins: Vec<String>,
}

impl Lake {
    pub async fn contents(&self, table: &TableName) -> Result<Contents> {
        let opened = self.open_table(table, Search::Forgiving).await?;
        let opened = self.without_void_pins(opened).await?;
        let objects = opened.log.folder.everything().await?;
        let (ours, foreign): (Vec<_>, Vec<_>) =
            objects.iter().partition(|o| paths::is_own(&o.path));
        let (folder, pins) = (&opened.log.folder, &opened.head.newest.pins);
        Ok(Contents {
            location: folder.location(),
            rows: opened.commit().map(|commit| commit.rows),
            files: ours.len(),
            bytes: ours.iter().map(|object| object.bytes).sum(),
            foreign: foreign.iter().map(|o| folder.locate(&o.path)).collect(),
            pins: pins.iter().map(|hold| hold.name.clone()).collect(),
        })
    }

    /// Fails if a pin holds the table.
    pub async fn begin_drop(&self, table: &TableName) -> Result<()> {
        let dropping = self.attempt(table, Search::Forgiving, |opened| async move {
            let opened = self.without_void_pins(opened).await?;
            opened
                .apply(&self.root.work_id("drop"), &Change::Drop)
                .await
                .map(Some)
        });
        dropping.await.map(drop)
    }

    /// `unpin` cannot commit to a table whose commits are lost, so there the lake's record decides.
    async fn without_void_pins(&self, mut opened: Opened) -> Result<Opened> {
        if opened.commit().is_none() {
            let names = self.pin_names().await?;
            (opened.head.newest.pins).retain(|hold| names.contains(&hold.name));
        }
        Ok(opened)
    }
}
