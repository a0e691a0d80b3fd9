//! Erasing records. `request` makes rules of what was typed, and the list of erasures keeps their
//! rows out from then on. Under a lock, `sweep` writes each file that has any without them, and
//! `patch` makes every commit, pin and Delta version name the new file.

mod patch;
mod request;
mod sweep;

use std::collections::BTreeSet;

use anyhow::{Result, ensure};
use serde::Serialize;

use self::request::{Wanted, find_column};
pub use self::sweep::Swept;
use self::sweep::{Stock, erased_places};
use super::Lake;
use super::commit::{Column, Commit, Log, paths};
use super::data::{Erasures, FileReader, Rule};
use super::opening::Search;
use super::store::{Folder, Lock};
use crate::table::{HashKey, TableName};

/// Each is a hash in the list, which every load reads.
const MOST_RECORDS: usize = 100_000;
/// Each one's place is held in memory.
const MOST_ROWS: u64 = 2_000_000;

pub struct EraseRequest {
    pub table: TableName,
    /// Columns and values, as they were typed.
    pub matches: Vec<(String, String)>,
    /// The config's, or empty.
    pub key: Vec<String>,
    pub hash_key: Option<HashKey>,
}

/// What was typed does not fit the table.
#[derive(Debug, thiserror::Error)]
#[error("{0:#}")]
pub struct BadMatch(anyhow::Error);

#[derive(Clone, Debug, Default, Serialize)]
pub struct Receipt {
    pub matched_on: Vec<String>,
    /// Empty if none is known, and then only the rows that match are erased.
    pub key: Vec<String>,
    pub records: Option<u64>,
    pub history: Swept,
    pub current: Option<Swept>,
    /// Rows that differ from a match only in letter case, spaces or trailing zeros. They stay.
    pub near_matches: u64,
    /// Files from a time when the table lacked a matched column. Only the key finds rows there.
    pub unsearched_files: u64,
    /// Where the entry that keeps the records out is stored.
    pub entry: Option<String>,
}

impl Lake {
    /// What `erase` would do. It writes nothing.
    pub async fn foresee_erasure(
        &self,
        request: &EraseRequest,
        current: Option<&Self>,
    ) -> Result<Receipt> {
        let table = &request.table;
        let (is_given, current) = (current.is_some(), self.its_current(table, current).await?);
        let (rules, mut receipt) = self.rules_for(request, current).await?;
        receipt.current = is_given.then(Swept::default);
        let erasures = Erasures::of_rules(table, rules);
        receipt.history = count(&self.log(table), table, &erasures).await?;
        if let Some(current) = current {
            receipt.current = Some(count(&current.log(table), table, &erasures).await?);
        }
        Ok(receipt)
    }

    /// If this is cut short, the same request finishes it.
    pub async fn erase(&self, request: &EraseRequest, current: Option<&Self>) -> Result<Receipt> {
        let table = &request.table;
        let lock = lock_for_erasure(&self.log(table).folder).await?;
        let its_current = self.its_current(table, current).await?;
        let (rules, mut receipt) = self.rules_for(request, its_current).await?;
        let known = self.erasures(table).await?;
        receipt.entry = Some(known.add(&self.root, table, rules).await?);
        let erasures = self.erasures(table).await?;
        receipt.history = self
            .sweep(table, &erasures, erasures.revision(), &lock)
            .await?;
        if let Some(current) = self.its_current(table, current).await? {
            receipt.current = Some(current.obey(table, &erasures, erasures.revision()).await?);
        } else if let Some(current) = current {
            receipt.current = current.clear_if_unlanded(table).await?;
        }
        lock.release().await?;
        Ok(receipt)
    }

    /// A first merge that was killed leaves files and no commit. One that is at work starts again.
    async fn clear_if_unlanded(&self, table: &TableName) -> Result<Option<Swept>> {
        let log = self.log(table);
        let mut objects = log.folder.list().await?;
        objects.extend(log.folder.unfinished().await?);
        if log.current().await?.is_some() {
            return Ok(None);
        }
        objects.retain(|object| paths::holds_rows(&object.path));
        for object in &objects {
            log.folder.remove(&object.path).await?;
        }
        Ok(Some(Swept {
            files: objects.len() as u64,
            ..Swept::default()
        }))
    }

    /// For a table whose commit does not obey its list of erasures.
    pub async fn finish_erasure(&self, table: &TableName) -> Result<Swept> {
        let erasures = self.erasures(table).await?;
        self.obey(table, &erasures, erasures.revision()).await
    }

    /// Takes the lock, and sweeps.
    pub(super) async fn obey(
        &self,
        table: &TableName,
        erasures: &Erasures,
        revision: Option<String>,
    ) -> Result<Swept> {
        let lock = lock_for_erasure(&self.log(table).folder).await?;
        let swept = self.sweep(table, erasures, revision, &lock).await?;
        lock.release().await?;
        Ok(swept)
    }

    /// Read it after the table's commit: an erasure that is not in it yet makes a later commit.
    pub(super) async fn erasures(&self, table: &TableName) -> Result<Erasures> {
        Erasures::read(&self.root, table).await
    }

    /// The matches and, if there is a key, every record that has ever had a matching row.
    async fn rules_for(
        &self,
        request: &EraseRequest,
        current: Option<&Self>,
    ) -> Result<(Vec<Rule>, Receipt)> {
        let table = &request.table;
        let (log, _, commit) = self.open_table(table, Search::Quick).await?.landed(table)?;
        self.refuse_current_table(&commit)?;
        let stock = Stock::of(&log, table).await?;
        let wanted = Wanted::new(&request.matches, &stock.columns, request.hash_key.as_ref());
        let wanted = wanted.map_err(BadMatch)?;
        let key = key_of(request, &commit, current).await?;

        let mut keys = BTreeSet::new();
        let (mut rows, mut near_matches, mut unsearched_files) = (0, 0, 0);
        for file in &stock.files {
            let (wanted, key) = (wanted.clone(), key.clone());
            let judging = async {
                let names = wanted.columns.iter().chain(&key).map(|column| &column.name);
                let reader = FileReader::open(&log.folder, file).await?.only_like(names);
                let is_held = |column: &Column| {
                    let mut fields = reader.schema().fields().iter();
                    fields.any(|field| column.is_named(field.name()))
                };
                unsearched_files += u64::from(!wanted.columns.iter().all(is_held));
                let judge = move |batch| {
                    let verdicts = wanted.judge(&batch)?.into_iter().enumerate();
                    let met = verdicts.filter(|(_, (is_exact, is_near))| *is_exact || *is_near);
                    let keyed = met.map(|(at, (is_exact, _))| {
                        let hashes = Rule::hashes_in(&key, &batch.slice(at, 1))?;
                        Ok((is_exact, hashes.and_then(|mut hashes| hashes.pop())))
                    });
                    keyed.collect()
                };
                reader.all_rows()?.flat_map(judge).await
            };
            let met = match judging.await {
                Ok(met) => met,
                Err(error) => stock
                    .excuse(&log.folder, file, error)
                    .await
                    .map(|()| Vec::new())?,
            };
            for (is_exact, hash) in met {
                keys.extend(hash.filter(|_| is_exact));
                rows += u64::from(is_exact);
                near_matches += u64::from(!is_exact && stock.current.contains(&file.path));
            }
            let too_many = "over 100,000 records or 2,000,000 stored rows match; erase fewer at \
                            once, or drop the table and land it with a `where`";
            ensure!(
                keys.len() <= MOST_RECORDS && rows <= MOST_ROWS,
                BadMatch(anyhow::anyhow!(too_many))
            );
        }
        let names = |columns: &[Column]| columns.iter().map(|c| c.name.clone()).collect();
        let receipt = Receipt {
            matched_on: names(&wanted.columns),
            key: names(&key),
            records: (!key.is_empty()).then_some(keys.len() as u64),
            near_matches,
            unsearched_files,
            ..Receipt::default()
        };
        let by_key = (!key.is_empty() && !keys.is_empty()).then_some(Rule {
            columns: key,
            hashes: keys,
            is_past: false,
        });
        Ok((
            [wanted.rule(&commit.shape)]
                .into_iter()
                .chain(by_key)
                .collect(),
            receipt,
        ))
    }
}

/// One erasure at a time rewrites a table's folder.
pub(super) async fn lock_for_erasure(table: &Folder) -> Result<Lock> {
    let holder = format!("another erasure in {}", table.location());
    Lock::take(table.child(paths::ERASING), &holder).await
}

/// Whether an erasure is at work in the table's folder, or was killed there.
pub(super) async fn is_locked(table: &Folder) -> Result<bool> {
    Ok(!table.child(paths::ERASING).list().await?.is_empty())
}

/// The config's, or else the one that the current table, the gateway or the source has left on record.
async fn key_of(
    request: &EraseRequest,
    commit: &Commit,
    current: Option<&Lake>,
) -> Result<Vec<Column>> {
    let mut merged_by = None;
    if let Some(current) = current {
        let derived = current
            .log(&commit.table)
            .require(&commit.table)
            .await?
            .lineage
            .derived;
        merged_by = derived.and_then(|derived| Some(derived.keying?.key));
    }
    let told = commit.lineage.catalog.as_ref().map(|keys| keys.key.clone());
    let told = told.filter(|key| !key.is_empty());
    let known = merged_by
        .or(told)
        .unwrap_or(commit.lineage.primary_key.clone());
    let columns = |names: &[String]| -> Result<Vec<_>> {
        names
            .iter()
            .map(|name| find_column(&commit.shape.columns, name))
            .collect()
    };
    match request.key.is_empty() {
        true => Ok(columns(&known).unwrap_or_default()),
        false => Ok(columns(&request.key).map_err(|error| BadMatch(error.context("in `key`")))?),
    }
}

async fn count(log: &Log, table: &TableName, erasures: &Erasures) -> Result<Swept> {
    let stock = Stock::of(log, table).await?;
    let (mut swept, mut pins) = (Swept::default(), BTreeSet::new());
    for file in &stock.files {
        let rows = match erased_places(&log.folder, file, erasures).await {
            Ok(places) => places.len() as u64,
            Err(error) => stock.excuse(&log.folder, file, error).await.map(|()| 0)?,
        };
        if rows > 0 {
            swept.files += 1;
            swept.rows += if stock.current.contains(&file.path) {
                rows
            } else {
                0
            };
            let holders = stock
                .pinned
                .iter()
                .filter(|(_, paths)| paths.contains(&file.path));
            pins.extend(holders.map(|(name, _)| name.clone()));
        }
    }
    (swept.pins, swept.foreign_files) = (Vec::from_iter(pins), stock.foreign);
    Ok(swept)
}
