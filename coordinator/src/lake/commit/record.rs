//! What a commit holds. Every name here is part of the stored format.

use std::ops::Deref;

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};

use super::{DataFile, State};
use crate::table::TableName;

/// Of commits, manifests, pins and erasures. It is the only one that this release writes.
pub const FORMAT_VERSION: u32 = 4;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Commit {
    pub format_version: u32,
    /// From 1. A table never uses a number twice, even after a drop.
    pub number: u64,
    /// Random, so that a writer can tell its own commit from any other.
    pub id: String,
    /// The id of the commit whose number is one less, if this one was built on it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub parent: Option<String>,
    pub table: TableName,
    pub run_id: String,
    pub committed_at: DateTime<Utc>,
    pub kind: Kind,
    /// The number of the latest commit that changed the rows.
    pub last_load: u64,
    /// The number of the latest commit that did more to the list of files than add to it.
    pub last_rewrite: u64,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub fences: Vec<Fence>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub pins: Vec<Hold>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub retold: Option<Retold>,
    #[serde(flatten)]
    pub state: State,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    /// Never stored. It stands in for the newest commit of a table that has none.
    #[default]
    #[serde(skip)]
    Blank,
    Load,
    Reconciliation,
    Merge,
    Compaction,
    Restore,
    Recovery,
    Pin,
    Unpin,
    Fence,
    ErasureStart,
    ErasureEnd,
    Drop,
    Upgrade,
}

/// Writers that read the table before commit `at` may not commit, since their files may be deleted.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Fence {
    pub at: u64,
    /// `None` means every writer.
    pub run_id: Option<String>,
}

/// One table's part of a pin.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Hold {
    pub name: String,
    /// Tells apart two commands that have tried to take one name.
    pub id: String,
    /// The path of a copy of the pinned commit, which outlives the numbered record.
    pub record: String,
    /// The version of the Delta log that showed that commit, if the table had a log.
    pub delta_version: Option<u64>,
    /// Rows that were erased from it since it was pinned.
    pub erased_rows: u64,
}

/// An erasure changes no commit. It writes the earlier ones again, and deletes the originals.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Retold {
    /// The erasure's own number.
    pub below: u64,
    /// Each one's path is this, then its number.
    pub prefix: String,
}

/// What a manifest holds.
#[derive(Serialize, Deserialize)]
pub struct FileList {
    pub format_version: u32,
    pub files: Vec<DataFile>,
}

impl Commit {
    /// For a table whose numbers up to this one are used up. Whoever read it earlier is fenced out.
    pub fn blank(number: u64) -> Self {
        Self {
            format_version: FORMAT_VERSION,
            number,
            fences: vec![Fence {
                at: number,
                run_id: None,
            }],
            ..Self::default()
        }
    }

    pub fn is_landed(&self) -> bool {
        !matches!(self.kind, Kind::Blank | Kind::Drop)
    }

    /// Whether work must be finished before the table takes an ordinary change.
    pub fn is_unfinished(&self) -> bool {
        matches!(self.kind, Kind::ErasureStart | Kind::Drop) || self.is_of_earlier_release()
    }

    pub fn is_of_earlier_release(&self) -> bool {
        self.format_version < FORMAT_VERSION
    }
}

impl Deref for Commit {
    type Target = State;

    fn deref(&self) -> &State {
        &self.state
    }
}
