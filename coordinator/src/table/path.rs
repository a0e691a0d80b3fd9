use std::fmt;

use serde::{Deserialize, Serialize};

/// The way that a table's rows take out of the sidecar.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ReadPath {
    Arrow,
    Rows,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum PathChoice {
    /// The Arrow path, with the row path to fall back on.
    #[default]
    Auto,
    Arrow,
    Rows,
}

impl PathChoice {
    pub fn first(self) -> ReadPath {
        match self {
            Self::Auto | Self::Arrow => ReadPath::Arrow,
            Self::Rows => ReadPath::Rows,
        }
    }
}

impl fmt::Display for ReadPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Arrow => "arrow",
            Self::Rows => "rows",
        })
    }
}
