//! Adding a repair to a history: the source's rows for the records that differ, and tombstones for
//! those that it no longer has. It removes nothing, and moves no watermark.

use std::collections::HashSet;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use arrow::array::{BooleanArray, RecordBatch};
use futures::TryStreamExt;

use super::Live;
use crate::lake::Lake;
use crate::lake::commit::{Change, Column, Shape};
use crate::lake::data::cursor::CURSOR;
use crate::lake::data::{TOMBSTONE, Writer, retype};
use crate::table::ColumnType;

/// Dropping it deletes what was written.
pub struct Repair<'a> {
    live: &'a Live,
    gone: &'a HashSet<u128>,
    shape: Shape,
    run_id: String,
    writer: Writer,
}

impl Lake {
    /// `gone` has the keys that are to get a tombstone.
    pub async fn repair<'a>(
        &self,
        live: &'a Live,
        gone: &'a HashSet<u128>,
        run_id: &str,
    ) -> Result<Repair<'a>> {
        let mut shape = live.commit.shape.clone();
        if !gone.is_empty() && !shape.has_tombstones() {
            ensure!(
                shape
                    .columns
                    .iter()
                    .all(|c| !c.name.eq_ignore_ascii_case(TOMBSTONE)),
                "the source has a column `{TOMBSTONE}`, the name that marks a record as gone; land \
                 it through a view that renames it"
            );
            for layout in &mut shape.layouts {
                layout.absent.insert(TOMBSTONE.to_owned());
            }
            shape
                .columns
                .push(Column::new(TOMBSTONE, ColumnType::Boolean));
        }
        live.opened.ensure_hint().await?;
        let output = self.output(&live.opened, run_id, true);
        let writer = output.writer(shape.schema(), shape.latest_layout());
        Ok(Repair {
            live,
            gone,
            shape,
            run_id: output.run_id,
            writer,
        })
    }
}

impl Repair<'_> {
    /// Takes rows that `Live::arrange` has made.
    pub async fn write(&mut self, rows: &RecordBatch) -> Result<()> {
        let rows = retype::conform(rows, &self.shape.schema())?;
        self.writer.write(rows).await
    }

    /// Gives the drift, in words, if the history has gained its column for tombstones.
    pub async fn commit(mut self) -> Result<Option<String>> {
        self.write_tombstones().await?;
        let (base, mut staged) = (&self.live.commit, self.writer.finish().await?);
        if staged.files.is_empty() {
            return Ok(None);
        }
        let drift = (self.shape.columns.len() > base.shape.columns.len()).then(|| {
            format!("column `{TOMBSTONE}` (boolean) is new, and marks the records that are gone")
        });
        let mut state = base.state.clone().with_files(staged.files.clone());
        state.shape = self.shape;
        state
            .lineage
            .repairs
            .push([base.rows, base.rows + state.rows]);
        state.lineage.note_read(base.rows);
        let change = Change::Reconciliation(state);
        let committed = self
            .live
            .opened
            .apply_staged(&self.run_id, &change, &mut staged)
            .await;
        staged.delete().await;
        committed??;
        Ok(drift)
    }

    /// A tombstone has its record's key and last cursor, so that a window which holds the record
    /// holds the tombstone too.
    async fn write_tombstones(&mut self) -> Result<()> {
        let records = self.live.records.as_ref().context("a repair needs a key")?;
        let gone = self.gone;
        if gone.is_empty() {
            return Ok(());
        }
        let newest = records.newest(|key| gone.contains(&key)).await?;
        let all = self.shape.schema();
        let names = records
            .keyed
            .keying
            .key
            .iter()
            .map(String::as_str)
            .chain([CURSOR]);
        let kept = names
            .map(|name| all.index_of(name))
            .collect::<Result<Vec<_>, _>>()?;
        let last_rows = records.rows.at(newest.values().map(|row| row.position));
        let mut batches = last_rows.scan(&Arc::new(all.project(&kept)?), Ok);
        while let Some(keys) = batches.try_next().await? {
            let mut columns = retype::conform(&keys, &all)?.columns().to_vec();
            columns[all.index_of(TOMBSTONE)?] =
                Arc::new(BooleanArray::from(vec![true; keys.num_rows()]));
            self.writer
                .write(RecordBatch::try_new(all.clone(), columns)?)
                .await?;
        }
        Ok(())
    }
}
