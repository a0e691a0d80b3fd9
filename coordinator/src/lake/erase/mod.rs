//! Erasing records. `request` makes rules of what was typed, and the list of erasures keeps their
//! rows out from then on. A table whose commit does not obey that list is swept by `settle`.

mod request;

use std::collections::BTreeSet;

use anyhow::{Result, ensure};
use serde::Serialize;

use self::request::{Wanted, find_column};
use super::Lake;
use super::commit::{Column, Commit};
use super::data::{Erasures, FileReader, Rule};
use super::delta::version_held;
use super::opening::{Opened, Search};
use super::settle::{Stock, erased_places};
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

/// What an erasure removes from one table's folder.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Swept {
    /// From the table as it is now.
    pub rows: u64,
    /// That held any such row, whether current or not.
    pub files: u64,
    /// The pins that lose a row.
    pub pins: BTreeSet<String>,
    /// The pins that lose their Delta version, and are then read by `files --at` alone.
    pub pins_losing_delta_version: BTreeSet<String>,
    /// Files in the folder that Landfall did not write, and does not look into.
    pub foreign_files: u64,
}

impl Lake {
    /// Adds the plan's rules to the table's list of erasures, and gives the entry's location. From
    /// then on, the next command that writes carries the erasure out.
    pub async fn list_erasure(&self, table: &TableName, rules: Vec<Rule>) -> Result<String> {
        self.erasures(table)
            .await?
            .add(&self.root, table, rules)
            .await
    }

    /// Searches the table by the list of `landed`, whatever its commit says. Also notes the pins that
    /// an earlier try has altered.
    pub async fn sweep(&self, landed: &Self, table: &TableName, swept: &mut Swept) -> Result<()> {
        self.obey(landed, table, true).await?;
        let noting = self.insist(table, Search::Quick, |opened| async move {
            let (newest, mut altered) = (&opened.head.newest, Vec::new());
            for hold in newest.pins.iter().filter(|hold| hold.erased_rows > 0) {
                let pinned = opened.log.pinned(hold).await?;
                let is_altered = pinned.lineage.erasures == newest.lineage.erasures;
                altered.extend(is_altered.then(|| hold.name.clone()));
            }
            Ok(Some(altered))
        });
        swept.pins.extend(noting.await?);
        Ok(())
    }

    /// The rules, and what they would remove. It writes nothing.
    pub async fn plan_erasure(
        &self,
        request: &EraseRequest,
        current: Option<&Self>,
    ) -> Result<(Vec<Rule>, Receipt)> {
        let table = &request.table;
        let its_current = self.its_current(table, current).await?;
        let planning = self.insist(table, Search::Quick, |opened| async move {
            let stock = Stock::of(&opened).await?;
            let (rules, mut receipt) = self
                .rules_for(request, &opened, &stock, its_current)
                .await?;
            let erasures = Erasures::of_rules(table, rules.clone());
            receipt.history = count(&opened, &stock, &erasures).await?;
            Ok(Some((rules, receipt, erasures)))
        });
        let (rules, mut receipt, erasures) = planning.await?;
        receipt.current = current.map(|_| Swept::default());
        if let (Some(current), erasures) = (its_current, &erasures) {
            let counting = current.insist(table, Search::Quick, |opened| async move {
                count(&opened, &Stock::of(&opened).await?, erasures)
                    .await
                    .map(Some)
            });
            receipt.current = Some(counting.await?);
        }
        Ok((rules, receipt))
    }

    /// The matches and, if there is a key, every record that has ever had a matching row.
    async fn rules_for(
        &self,
        request: &EraseRequest,
        opened: &Opened,
        stock: &Stock,
        current: Option<&Self>,
    ) -> Result<(Vec<Rule>, Receipt)> {
        let (log, commit) = (&opened.log, opened.landed()?);
        self.refuse_current_table(commit)?;
        let wanted = Wanted::new(&request.matches, &stock.columns, request.hash_key.as_ref());
        let wanted = wanted.map_err(BadMatch)?;
        let key = key_of(request, commit, current).await?;

        let mut keys = BTreeSet::new();
        let (mut rows, mut near_matches, mut unsearched_files) = (0, 0, 0);
        for file in stock.files.values() {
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
            let met = stock
                .unless_ruined(file, judging.await)?
                .unwrap_or_default();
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

/// The config's, or else the one that the current table, the gateway or the source has left on record.
async fn key_of(
    request: &EraseRequest,
    commit: &Commit,
    current: Option<&Lake>,
) -> Result<Vec<Column>> {
    let mut merged_by = None;
    if let Some(current) = current {
        let derived = current
            .head_of(&commit.table)
            .await?
            .newest
            .state
            .lineage
            .derived;
        merged_by = derived.and_then(|derived| Some(derived.keying?.key));
    }
    let told = commit.lineage.catalog.as_ref().map(|keys| keys.key.clone());
    let told = told.filter(|key| !key.is_empty());
    let known = (merged_by.or(told)).unwrap_or(commit.lineage.primary_key.clone());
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

async fn count(opened: &Opened, stock: &Stock, erasures: &Erasures) -> Result<Swept> {
    let mut swept = Swept::default();
    for (path, file) in &stock.files {
        let places = erased_places(&opened.log.folder, file, erasures).await;
        if let rows @ 1.. = stock.unless_ruined(file, places)?.unwrap_or_default().len() {
            swept.files += 1;
            swept.rows += rows as u64 * u64::from(stock.current.contains(path));
            let holders = stock
                .pinned
                .iter()
                .filter(|(_, paths)| paths.contains(path));
            swept.pins.extend(holders.map(|(name, _)| name.clone()));
        }
    }
    for hold in &opened.head.newest.pins {
        let version = version_held(&opened.log, &opened.head.newest, hold).await?;
        (swept.pins_losing_delta_version).extend(version.map(|_| hold.name.clone()));
    }
    Ok(swept)
}
