//! A table as it is to be compared with its source: the rows that stand for today.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use anyhow::{Context, Result};
use arrow::array::{Int64Array, RecordBatch, RecordBatchOptions};
use arrow::datatypes::{Field, FieldRef, Schema, SchemaRef};
use chrono::{DateTime, Utc};
use futures::TryStreamExt;
use futures::stream::BoxStream;

use crate::lake::Lake;
use crate::lake::commit::{Commit, Derivation, Keying, unless_broken};
use crate::lake::data::Erasures;
use crate::lake::data::cursor::{self, CURSOR};
use crate::lake::data::{Keyed, KeyedHistory, Rows, TOMBSTONE, hash_rows, retype};
use crate::lake::load::Load;
use crate::lake::opening::{Opened, Search};
use crate::table::TableSettings;

/// With a key, a history's live records. Otherwise all of the table's rows.
#[derive(Clone)]
pub struct Live {
    pub(super) opened: Arc<Opened>,
    pub(super) commit: Arc<Commit>,
    pub(super) keyed: Option<Arc<Keyed>>,
    /// For a history with a key.
    pub(super) records: Option<KeyedHistory>,
    rows: Rows,
    erasures: Erasures,
    /// The columns that are compared.
    pub columns: SchemaRef,
    /// The rows are read from the current table's own files.
    pub is_current_table: bool,
}

/// What is compared of one row. With no key, the whole row serves as one.
#[derive(Clone, Copy, PartialEq)]
pub struct Digest {
    pub key: u128,
    pub row: u64,
    pub version: i128,
    pub is_gone: bool,
}

impl Lake {
    /// The table as `load` found it. Its current table stands for it, if that is up to date.
    pub async fn live(
        &self,
        load: &Load,
        settings: &TableSettings,
        current: Option<&Self>,
    ) -> Result<Live> {
        let (history, commit) = load.landed()?;
        let (log, commit) = (&history.log, Arc::new(commit.clone()));
        let keyed = Keyed::of(&commit.shape, settings)?;
        let mut records = None;
        if let Some(keyed) = keyed.clone().filter(|_| commit.increment.is_some()) {
            records = Some(KeyedHistory::of(log, &commit, keyed).await?);
        }
        let mut rows = None;
        if let Some(current) = current.filter(|_| records.is_some() || commit.increment.is_none())
            && let Some(opened) =
                unless_broken(current.open_table(&commit.table, Search::Quick).await)?
        {
            let wanted = Derivation::of(self, &commit, settings, None)?;
            let derived = opened.head.newest.lineage.derived.as_ref();
            if derived.is_some_and(|derived| derived.rows == wanted.rows) {
                rows = opened.rows_if_derived_from(log, &commit, &wanted).await?;
            }
        }
        let is_current_table = rows.is_some();
        let rows = match (rows, &records) {
            (Some(rows), _) => rows,
            (None, Some(records)) => records.live(self.index_memory()).await?,
            (None, None) => without_tombstones(Rows::of(log, &commit).await?, &commit).await?,
        };
        Ok(Live {
            columns: commit.shape.of_source().schema(),
            opened: Arc::new(history.clone()),
            commit,
            keyed,
            records,
            rows,
            erasures: load.erasures().clone(),
            is_current_table,
        })
    }
}

async fn without_tombstones(rows: Rows, commit: &Commit) -> Result<Rows> {
    if !commit.shape.has_tombstones() {
        return Ok(rows);
    }
    let schema = commit.shape.schema();
    let marker = Arc::new(schema.project(&[schema.index_of(TOMBSTONE)?])?);
    let is_row = |batch: RecordBatch| {
        Ok(Vec::from_iter(
            (0..batch.num_rows()).map(|at| batch.column(0).is_null(at)),
        ))
    };
    let chosen = rows.scan(&marker, is_row).try_concat().await?;
    Ok(rows.only(chosen.into()))
}

impl Live {
    pub fn commit_number(&self) -> u64 {
        self.commit.number
    }

    pub fn loaded_at(&self) -> DateTime<Utc> {
        self.commit.loaded_at
    }

    pub fn count(&self) -> u64 {
        self.rows.count()
    }

    pub fn keying(&self) -> Option<&Keying> {
        self.keyed.as_ref().map(|keyed| &keyed.keying)
    }

    /// The source's own counts and sums then take in rows that the lake must not have.
    pub fn has_erasures(&self) -> bool {
        !self.erasures.is_empty()
    }

    /// Whether some of the rows may be older versions of others.
    pub fn is_keyless_history(&self) -> bool {
        self.commit.increment.is_some() && self.keyed.is_none()
    }

    /// The rows of the last whole load, if known.
    pub fn whole_rows(&self) -> Option<u64> {
        self.commit.lineage.whole_rows
    }

    /// Leaves out the columns that the source has dropped since the last run.
    pub fn narrow_to(&mut self, source: &Schema) {
        let kept = self
            .columns
            .fields()
            .iter()
            .filter(|f| position(source, f.name()).is_some());
        self.columns = Arc::new(Schema::new(Vec::from_iter(kept.cloned())));
    }

    /// What `each` makes of every batch of the compared columns.
    pub fn scan<T: Send + 'static>(
        &self,
        each: impl Fn(RecordBatch) -> Result<T> + Send + Sync + 'static,
    ) -> BoxStream<'static, Result<T>> {
        self.rows.scan(&self.columns, each)
    }

    /// A batch from the source, as it would land: the compared columns that it has, then any cursor.
    /// It has no erased row, so that none is called missing.
    pub fn arrange(&self, batch: &RecordBatch) -> Result<RecordBatch> {
        let batch = &self.erasures.remove_from(batch.clone())?;
        let (mut fields, mut columns) = (Vec::new(), Vec::new());
        for field in self.columns.fields().iter().chain(&self.cursor_field()) {
            if let Some(at) = position(batch.schema_ref(), field.name()) {
                let values = retype::convert(batch.column(at), field);
                columns.push(
                    values.context("the source has a value that was never landed; run again")?,
                );
                fields.push(field.clone());
            }
        }
        let rows = RecordBatchOptions::new().with_row_count(Some(batch.num_rows()));
        Ok(RecordBatch::try_new_with_options(
            Arc::new(Schema::new(fields)),
            columns,
            &rows,
        )?)
    }

    /// For an arranged batch, or one from `scan`.
    pub fn digests(&self, batch: &RecordBatch) -> Result<Vec<Digest>> {
        let shape = &self.commit.shape;
        // With no key, nothing could mend a value that its new type spells otherwise.
        let is_loose = self.keyed.is_none() && shape.layouts.iter().any(|l| !l.read_as.is_empty());
        let cells = batch.schema_ref().fields().iter().zip(batch.columns());
        let cells = cells
            .filter(|(field, _)| field.name() != CURSOR)
            .map(|(field, values)| {
                let read_as = is_loose.then(|| shape.read_as(field.name())).flatten();
                read_as.map_or(Ok(values.clone()), |was| retype::comparable(values, was))
            });
        let hashes = hash_rows(&cells.collect::<Result<Vec<_>>>()?)?;
        let whole = |key: u128| Digest {
            key,
            row: key as u64,
            version: 0,
            is_gone: false,
        };
        let mut digests = Vec::from_iter(hashes.into_iter().map(whole));
        if let Some(keyed) = &self.keyed {
            for (digest, mark) in digests.iter_mut().zip(keyed.marks(batch)?) {
                // A table that is landed whole holds marked rows like any others.
                let is_gone = mark.is_gone && self.records.is_some();
                (digest.key, digest.version, digest.is_gone) = (mark.key, mark.version, is_gone);
            }
        }
        Ok(digests)
    }

    /// The same keys as in `digests`, at less cost if the table has a key.
    pub fn keys(&self, batch: &RecordBatch) -> Result<Vec<u128>> {
        match &self.keyed {
            Some(keyed) => keyed.keys(batch),
            None => Ok(self
                .digests(batch)?
                .iter()
                .map(|digest| digest.key)
                .collect()),
        }
    }

    /// An arranged batch's cursors, in the unit of the window's start. All NULL if it has none.
    pub fn cursors(&self, batch: &RecordBatch) -> Result<Int64Array> {
        match self.commit.increment {
            Some(_) => cursor::values(batch),
            None => Ok(Int64Array::new_null(batch.num_rows())),
        }
    }

    /// Of these keys, those for which a row of this version would lose to one that has landed.
    pub async fn outranked(&self, versions: &HashMap<u128, i128>) -> Result<HashSet<u128>> {
        let Some(records) = self.records.as_ref().filter(|_| !versions.is_empty()) else {
            return Ok(HashSet::new());
        };
        let newest = records.newest(|key| versions.contains_key(&key)).await?;
        let higher = newest
            .iter()
            .filter(|(key, row)| !row.is_tombstone && row.version > versions[key]);
        Ok(higher.map(|(key, _)| *key).collect())
    }

    /// The cursor of each row of a history with no key, sorted, leaving out NULLs.
    pub async fn landed_cursors(&self) -> Result<Vec<i64>> {
        let schema = Arc::new(Schema::new(Vec::from_iter(self.cursor_field())));
        let values = |batch| Ok(Vec::from_iter(cursor::values(&batch)?.iter().flatten()));
        let mut cursors = self.rows.scan(&schema, values).try_concat().await?;
        cursors.sort_unstable();
        Ok(cursors)
    }

    pub(super) fn cursor_field(&self) -> Option<FieldRef> {
        self.commit.increment.as_ref()?;
        let data_type = self.commit.shape.type_of(CURSOR)?.to_arrow();
        Some(Arc::new(Field::new(CURSOR, data_type, true)))
    }
}

fn position(schema: &Schema, name: &str) -> Option<usize> {
    let is_like = |field: &FieldRef| field.name().eq_ignore_ascii_case(name);
    let loosely = || schema.fields().iter().position(is_like);
    schema.index_of(name).ok().or_else(loosely)
}
