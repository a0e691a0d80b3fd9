//! One of several runs that share out a config's tables.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use super::TableName;

const MOST_SHARDS: u32 = 64;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Shard {
    /// From 0.
    pub index: u32,
    pub count: u32,
}

impl Shard {
    /// By the name alone, so that shards agree though each reads the catalog at its own time. Two
    /// releases may be at work together, so this must never change.
    pub fn holds(self, table: &TableName) -> bool {
        let hash = xxh3_64(table.to_string().to_lowercase().as_bytes());
        hash % u64::from(self.count) == u64::from(self.index)
    }
}

impl FromStr for Shard {
    type Err = &'static str;

    fn from_str(typed: &str) -> Result<Self, Self::Err> {
        let parse = |(index, count): (&str, &str)| {
            Some(Self {
                index: index.trim().parse().ok()?,
                count: count.trim().parse().ok()?,
            })
        };
        let shard = typed.split_once('/').and_then(parse);
        shard
            .filter(|shard| shard.index < shard.count && shard.count <= MOST_SHARDS)
            .ok_or("write I/N, with N up to 64 and I counted from 0: three shards are 0/3, 1/3 and 2/3")
    }
}

impl fmt::Display for Shard {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.index, self.count)
    }
}
