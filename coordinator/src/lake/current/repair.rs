//! Adding a repair to a history: the source's rows for the records that differ, and tombstones for
//! those that it no longer has. It removes nothing, and moves no watermark.

use std::collections::HashSet;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use arrow::array::{BooleanArray, RecordBatch};
use futures::TryStreamExt;

use super::Live;
use crate::lake::Lake;
use crate::lake::commit::{Column, Commit, Operation, Shape};
use crate::lake::data::cursor::CURSOR;
use crate::lake::data::{Output, Staged, TOMBSTONE, Writer, retype};
use crate::table::ColumnType;

/// Dropping it deletes what was written.
pub struct Repair<'a> {
    lake: &'a Lake,
    live: &'a Live,
    gone: &'a HashSet<u128>,
    shape: Shape,
    run_id: String,
    writer: Writer,
}

impl Lake {
    /// `gone` has the keys that are to get a tombstone.
    pub fn repair<'a>(
        &'a self,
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
        let output = Output {
            folder: live.log.folder.clone(),
            run_id: run_id.to_owned(),
            encoder: self.options.encoder.clone(),
            has_cursor: true,
        };
        let writer = output.writer(shape.schema(), shape.latest_layout());
        Ok(Repair {
            lake: self,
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

    /// Gives what there is to say of it: a new column, or a Delta log that lags.
    pub async fn commit(mut self) -> Result<Vec<String>> {
        self.write_tombstones().await?;
        let Self {
            lake,
            live,
            shape,
            run_id,
            writer,
            ..
        } = self;
        let mut staged = writer.finish().await?;
        let commit = append(live, &shape, &run_id, &mut staged).await;
        staged.delete().await;
        let Some(commit) = commit? else {
            return Ok(Vec::new());
        };
        let is_first = shape.columns.len() > live.commit.shape.columns.len();
        let drift = is_first.then(|| {
            format!("column `{TOMBSTONE}` (boolean) is new, and marks the records that are gone")
        });
        let lag = lake.mirror(&live.log).await?.follow(&commit).await;
        Ok(drift.into_iter().chain(lag).collect())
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

/// `None` if there is nothing to add.
async fn append(
    live: &Live,
    shape: &Shape,
    run_id: &str,
    staged: &mut Staged,
) -> Result<Option<Commit>> {
    if staged.files.is_empty() {
        return Ok(None);
    }
    staged.confirm().await?;
    let mut base = Commit::clone(&live.commit);
    loop {
        let mut commit = Commit::after(
            Some(&base),
            &base.table,
            run_id,
            Operation::Increment,
            shape.clone(),
        );
        // Nothing has been read that an increment goes on from.
        commit.loaded_at = base.loaded_at;
        commit.add_files(staged.files.iter().cloned());
        commit.lineage.repairs.push([base.rows, commit.rows]);
        commit.lineage.note_read(base.rows);
        if staged.commit(&live.log, &mut commit).await? {
            return Ok(Some(commit));
        }
        base = live.log.require(&base.table).await?;
        ensure!(
            base.last_load == live.commit.last_load,
            "another writer ({}) has landed the table since it was compared; try again",
            base.run_id
        );
    }
}
