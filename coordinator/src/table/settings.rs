use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::ColumnType;

/// How one table is landed, after the config's entries and the source's defaults are merged.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct TableSettings {
    /// `None` lands the whole table each run.
    pub increment: Option<Increment>,
    /// The columns that identify a record; may be empty.
    pub key: Vec<String>,
    /// Empty means every column.
    pub include: Vec<String>,
    pub exclude: Vec<String>,
    /// An SQL condition.
    pub filter: Option<String>,
    /// By column name, as the user typed it.
    pub types: BTreeMap<String, ColumnType>,
    pub records: Records,
    pub on_incompatible: OnIncompatible,
    pub split: Split,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Increment {
    /// A column's name or an SQL expression.
    pub cursor: String,
    /// The cursor is stamped by the source's clock, so that clock is the watermark.
    pub follows_clock: bool,
    /// `None` takes the default for the cursor's type.
    pub lookback: Option<Lookback>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lookback {
    Time(Duration),
    /// For an integer cursor.
    Count(u64),
}

/// Which variations of a record are read.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Records {
    #[default]
    Current,
    WithDeleted,
    WithArchived,
    AllVariations,
}

/// What an increment does when the source no longer fits what was landed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum OnIncompatible {
    #[default]
    Fail,
    Reload,
}

/// Whether a big table is read in ranges, on several sessions.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Split {
    /// Only where changing rows cannot be lost.
    #[default]
    Auto,
    Never,
    /// Along this column or expression, at the user's risk.
    By(String),
}
