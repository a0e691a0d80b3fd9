//! A table under one commit. Every name here is part of the stored format.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use arrow::datatypes::{Field, Schema, SchemaRef};
use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};

use crate::table::{CatalogKeys, ColumnType, Hidden, Records};

/// How many of a history's latest reads it can tell apart.
const READS_REMEMBERED: usize = 24;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct State {
    /// When the source was last read for it.
    pub loaded_at: DateTime<Utc>,
    /// `None` for a table that is landed whole.
    pub increment: Option<Definition>,
    #[serde(flatten)]
    pub progress: Progress,
    #[serde(flatten)]
    pub lineage: Lineage,
    #[serde(flatten)]
    pub shape: Shape,
    /// Totals of all current files.
    pub rows: u64,
    pub bytes: u64,
    /// The older current files, oldest first.
    pub manifests: Vec<Manifest>,
    /// The other current files, oldest first.
    pub files: Vec<DataFile>,
}

impl State {
    /// The same, but with just these files.
    pub fn with_files(mut self, files: Vec<DataFile>) -> Self {
        self.rows = files.iter().map(|file| file.rows).sum();
        self.bytes = files.iter().map(|file| file.bytes).sum();
        (self.manifests, self.files) = (Vec::new(), files);
        self
    }
}

/// The settings that decide which rows and columns an incremental table holds.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Definition {
    pub cursor: String,
    pub filter: Option<String>,
    pub include: BTreeSet<String>,
    pub exclude: BTreeSet<String>,
    pub records: Records,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub query: Option<String>,
}

/// How far a history has been read, in the cursor's own unit: a number, days, or microseconds since
/// 1970.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Progress {
    /// The highest cursor that was read, but for those that lay in the future.
    pub watermark: Option<i64>,
    /// For a time: the lowest cursor that a row stamped after the read can have.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub horizon: Option<i64>,
    /// The transactions that were open during the read, each with the lowest cursor that it can
    /// have used, if that is known.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub open: BTreeMap<String, Option<i64>>,
    /// The read went over the whole table again.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub reread: bool,
}

/// Where a table's rows have come from.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Lineage {
    /// The tenant or database that it is landed from.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub source: Option<String>,
    /// The names in `include` and `exclude`, in lower case, which were all seen to fit a column.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub fitted: BTreeSet<String>,
    /// The rows of the last load that was no increment.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub whole_rows: Option<u64>,
    /// Random. It names the table until that is dropped.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub history: Option<String>,
    /// Random. It changes whenever a row loses its position, as in a whole load.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub life: Option<String>,
    /// The positions at which the latest increments start.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub recent_reads: Vec<u64>,
    /// For each repair, the position of its first row and that after its last.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub repairs: Vec<[u64; 2]>,
    /// What the gateway last said of its records.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub catalog: Option<CatalogKeys>,
    /// The source's, where a run has asked for it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub primary_key: Vec<String>,
    /// Set in a current table.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub derived: Option<Derivation>,
    /// The revision of the list of erasures that its files have been made to obey.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub erasures: Option<String>,
    #[serde(default, skip_serializing_if = "Hidden::is_empty")]
    pub hidden: Hidden,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub restored_at: Option<DateTime<Utc>>,
}

/// The state of a landed table that a current table shows.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Derivation {
    pub lake: String,
    pub history: Option<String>,
    pub life: Option<String>,
    pub commit: u64,
    pub commit_id: String,
    pub rows: u64,
    /// `None` for a table that is landed whole.
    pub keying: Option<Keying>,
    /// When it last met something that only a check against the source can settle.
    pub doubted_at: Option<DateTime<Utc>>,
}

/// The columns that make a history's rows into records.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Keying {
    pub key: Vec<String>,
    /// `None` means the cursor.
    pub version: Option<String>,
    pub deleted: Vec<String>,
}

impl Lineage {
    pub fn note_read(&mut self, start: u64) {
        self.recent_reads.push(start);
        let forgotten = self.recent_reads.len().saturating_sub(READS_REMEMBERED);
        self.recent_reads.drain(..forgotten);
    }
}

/// A table's columns, and how they have drifted.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Shape {
    pub columns: Vec<Column>,
    /// The last one describes the source as it was last read.
    pub layouts: Vec<Layout>,
    /// By the name of a column in lower case, its description.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub labels: BTreeMap<String, String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Column {
    pub name: String,
    #[serde(rename = "type")]
    pub column_type: ColumnType,
    /// The source's times have no zone, and are landed as if they were in UTC.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub zoneless: bool,
    /// Its numbers have outgrown the type that the source declares.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub widened: bool,
    /// It holds hashes, under the key with this fingerprint.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub hashed: Option<String>,
}

/// How the source differed from the table's columns when some rows were read. It tells which of
/// their values can be compared with the source's, and how.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Layout {
    /// Columns that the source did not have. A file holds them as NULL, or not at all.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub absent: BTreeSet<String>,
    /// Columns that were rewritten since, with the type that they were read as.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub read_as: BTreeMap<String, ColumnType>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct DataFile {
    /// Relative to the table's folder.
    pub path: String,
    pub rows: u64,
    pub bytes: u64,
    /// The XXH3-64 of its bytes, in hex. The first release stored none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub checksum: Option<String>,
    /// An index into the commit's layouts.
    pub layout: usize,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub highest_cursor: Option<i64>,
    /// It ended at a limit, so merging it with others would only give as many files again.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub full: bool,
}

/// A list of files kept outside the commit, so that commits stay small as files pile up.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Manifest {
    /// Relative to the table's folder.
    pub path: String,
    pub files: usize,
    pub highest_cursor: Option<i64>,
}

impl Column {
    pub fn new(name: &str, column_type: ColumnType) -> Self {
        Self {
            name: name.to_owned(),
            column_type,
            zoneless: false,
            widened: false,
            hashed: None,
        }
    }

    /// In any case.
    pub fn is_named(&self, name: &str) -> bool {
        self.name.to_lowercase() == name.to_lowercase()
    }

    pub fn type_as_read(&self) -> ColumnType {
        match self.zoneless {
            true => ColumnType::Timestamp,
            false => self.column_type,
        }
    }
}

impl Shape {
    pub fn schema(&self) -> SchemaRef {
        let field = |column: &Column| {
            let mut field = Field::new(&column.name, column.column_type.to_arrow(), true);
            // Delta takes this key for the column's comment.
            if let Some(label) = self.labels.get(&column.name.to_lowercase()) {
                field.set_metadata(HashMap::from([("comment".to_owned(), label.clone())]));
            }
            field
        };
        Arc::new(Schema::new(
            self.columns.iter().map(field).collect::<Vec<_>>(),
        ))
    }

    pub fn type_of(&self, name: &str) -> Option<ColumnType> {
        let column = self.columns.iter().find(|column| column.name == name);
        column.map(|column| column.column_type)
    }

    pub fn latest_layout(&self) -> usize {
        self.layouts.len() - 1
    }
}
