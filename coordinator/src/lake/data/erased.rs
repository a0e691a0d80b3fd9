//! The list of a table's erased records, which every load, check and restore obeys. It holds only
//! hashes, and lies outside the table's folder, so that neither a restore nor a drop loses it.

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use arrow::array::{ArrayRef, BooleanArray, RecordBatch, StringArray};
use arrow::compute::filter_record_batch;
use aws_lc_rs::digest;
use chrono::{DateTime, Utc};
use futures::{StreamExt, TryStreamExt, stream};
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use super::retype;
use crate::lake::PARALLEL_REQUESTS;
use crate::lake::commit::{Column, Commit, FORMAT_VERSION, is_intact, sealed};
use crate::lake::store::{Folder, folder_of};
use crate::table::TableName;

const FOLDER: &str = "_erasures";

#[derive(Clone, Default)]
pub struct Erasures {
    /// Each with its location.
    entries: Arc<Vec<(String, Erasure)>>,
    /// All the entries' rules, with one for each set of columns.
    rules: Arc<Vec<(Vec<Column>, HashSet<String>)>>,
}

/// Every name here and in `Rule` is part of the stored format.
#[derive(Clone, Serialize, Deserialize)]
struct Erasure {
    format_version: u32,
    table: TableName,
    erased_at: DateTime<Utc>,
    /// The values that were matched and, if the table has a key, the keys that they led to.
    rules: Vec<Rule>,
}

/// It erases each row whose values in these columns have one of the hashes.
#[derive(Clone, Serialize, Deserialize)]
pub struct Rule {
    pub columns: Vec<Column>,
    pub hashes: BTreeSet<String>,
    /// Only earlier states had its columns, so the source need not have them.
    #[serde(default)]
    pub is_past: bool,
}

impl Erasures {
    pub async fn read(lake: &Folder, table: &TableName) -> Result<Self> {
        let folder = &list_folder(lake, table);
        let mut names = Vec::from_iter(folder.list().await?.into_iter().map(|o| o.path));
        names.retain(|name| name.ends_with(".json"));
        names.sort();
        let reads = stream::iter(names).map(|name| async move {
            let (json, location) = (folder.get(&name).await?, folder.locate(&name));
            let json = json.filter(|json| is_intact(json)).unwrap_or_default();
            let erasure: Erasure = serde_json::from_slice(&json).ok().with_context(|| {
                format!(
                    "{location} is damaged; restore it, or delete it and erase the records again"
                )
            })?;
            ensure!(
                erasure.format_version <= FORMAT_VERSION,
                "{location} is of a later release; upgrade Landfall"
            );
            Ok((location, erasure))
        });
        let entries = reads.buffered(PARALLEL_REQUESTS).try_collect().await?;
        Ok(Self::of_entries(entries))
    }

    /// Stores the rules, unless they add nothing. Gives the location of the entry that has the first.
    pub async fn add(&self, lake: &Folder, table: &TableName, rules: Vec<Rule>) -> Result<String> {
        let holder = |rule: &Rule| {
            let covers = |known: &Rule| {
                known.columns == rule.columns && known.hashes.is_superset(&rule.hashes)
            };
            let mut entries = self.entries.iter();
            entries.find(|(_, erasure)| erasure.rules.iter().any(covers))
        };
        if let Some(holders) = rules.iter().map(holder).collect::<Option<Vec<_>>>() {
            return Ok(holders[0].0.clone());
        }
        let erasure = Erasure::new(table, rules, lake.now());
        let name = format!(
            "{}-{}.json",
            erasure.erased_at.format("%Y%m%d"),
            lake.unique_id()
        );
        let folder = list_folder(lake, table);
        folder.put(&name, sealed(&erasure)?).await?;
        Ok(folder.locate(&name))
    }

    /// A list of these rules alone, which is not stored.
    pub fn of_rules(table: &TableName, rules: Vec<Rule>) -> Self {
        Self::of_entries(vec![(
            String::new(),
            Erasure::new(table, rules, DateTime::default()),
        )])
    }

    fn of_entries(entries: Vec<(String, Erasure)>) -> Self {
        let mut rules = Vec::<(Vec<Column>, HashSet<String>)>::new();
        for rule in entries.iter().flat_map(|(_, erasure)| &erasure.rules) {
            let hashes = rule.hashes.iter().cloned();
            match rules.iter_mut().find(|known| known.0 == rule.columns) {
                Some(known) => known.1.extend(hashes),
                None => rules.push((rule.columns.clone(), hashes.collect())),
            }
        }
        Self {
            entries: entries.into(),
            rules: rules.into(),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    /// Changes with every entry, and not with the lake's place.
    pub fn revision(&self) -> Option<String> {
        let names = self
            .entries
            .iter()
            .filter_map(|(at, _)| at.rsplit('/').next());
        let hash = xxh3_64(String::from_iter(names).as_bytes());
        (!self.is_empty()).then(|| format!("{hash:016x}"))
    }

    /// Whether the table's files may hold a row that it erases.
    pub fn are_owed_by(&self, commit: &Commit) -> bool {
        !self.is_empty() && commit.lineage.erasures != self.revision()
    }

    /// The columns that it goes by.
    pub fn columns(&self) -> impl Iterator<Item = &String> {
        let columns = self.rules.iter().flat_map(|(columns, _)| columns);
        columns.map(|column| &column.name)
    }

    /// Fails if an erased record could not be told among rows with these columns.
    pub fn check(&self, incoming: &[Column]) -> Result<()> {
        let comes = |column: &Column| {
            let is_same = |other: &Column| other.is_named(&column.name);
            (incoming.iter()).any(|other| is_same(other) && other.hashed == column.hashed)
        };
        for (location, erasure) in self.entries.iter() {
            let lost = |rule: &Rule| Some(rule.columns.iter().find(|c| !comes(c))?.name.clone());
            let rules = erasure.rules.iter().filter(|rule| !rule.is_past);
            let lost = rules.map(lost).collect::<Option<Vec<_>>>();
            if let Some(lost) = lost.filter(|lost| !lost.is_empty()) {
                bail!(
                    "erased records are kept out by `{}`, which no longer lands as it did; land \
                     it as before, or delete {location}, run, and erase those records again",
                    lost.join("` or `")
                );
            }
        }
        Ok(())
    }

    /// For each row, whether it is erased. A rule passes over rows that lack one of its columns.
    pub fn find(&self, batch: &RecordBatch) -> Result<Vec<bool>> {
        let mut found = vec![false; batch.num_rows()];
        for (columns, erased) in self.rules.iter() {
            let hashes = Rule::hashes_in(columns, batch)?.unwrap_or_default();
            for (is_erased, hash) in found.iter_mut().zip(hashes) {
                *is_erased |= erased.contains(&hash);
            }
        }
        Ok(found)
    }

    pub fn remove_from(&self, batch: RecordBatch) -> Result<RecordBatch> {
        if self.is_empty() {
            return Ok(batch);
        }
        let stays = self.find(&batch)?.into_iter().map(|erased| Some(!erased));
        Ok(filter_record_batch(
            &batch,
            &BooleanArray::from_iter(stays),
        )?)
    }
}

impl Erasure {
    fn new(table: &TableName, rules: Vec<Rule>, erased_at: DateTime<Utc>) -> Self {
        Self {
            format_version: FORMAT_VERSION,
            table: table.clone(),
            erased_at,
            rules,
        }
    }
}

impl Rule {
    /// For each row; `None` if the batch lacks one of the columns.
    pub fn hashes_in(columns: &[Column], batch: &RecordBatch) -> Result<Option<Vec<String>>> {
        Ok(texts_of(batch, columns)?.map(|texts| {
            let mut cells = Vec::from_iter(texts.iter().map(|column| column.iter()));
            let rows = 0..batch.num_rows();
            Vec::from_iter(rows.map(|_| Rule::hash(cells.iter_mut().map(|c| c.next().flatten()))))
        }))
    }

    /// Of one row's canonical texts. It is stored, so it must never change.
    pub fn hash<'a>(texts: impl Iterator<Item = Option<&'a str>>) -> String {
        let spelled = serde_json::to_vec(&Vec::from_iter(texts)).expect("text is JSON");
        hex::encode(&digest::digest(&digest::SHA256, &spelled).as_ref()[..16])
    }
}

/// The canonical texts of these columns; `None` if the batch lacks one.
pub fn texts_of(batch: &RecordBatch, columns: &[Column]) -> Result<Option<Vec<StringArray>>> {
    let values_of = |column: &Column| -> Option<&ArrayRef> {
        let mut fields = batch.schema_ref().fields().iter().zip(batch.columns());
        let loosely = || Some(fields.find(|(field, _)| column.is_named(field.name()))?.1);
        batch.column_by_name(&column.name).or_else(loosely)
    };
    let texts = (columns.iter()).map(|c| Some(retype::canonical(values_of(c)?, c.column_type)));
    let texts = texts.collect::<Option<Vec<_>>>();
    texts.map(|texts| texts.into_iter().collect()).transpose()
}

fn list_folder(lake: &Folder, table: &TableName) -> Folder {
    lake.child(FOLDER).child(&folder_of(table))
}
