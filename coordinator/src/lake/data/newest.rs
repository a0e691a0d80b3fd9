//! Finding each record's newest row in a history.

use std::collections::HashMap;
use std::sync::Arc;

use anyhow::Result;
use futures::TryStreamExt;

use super::{Keyed, Mark, Rows};
use crate::lake::commit::{Commit, Lineage, Log};

/// What one key takes in a [`HashMap`] of them, with the map's spare room.
const BYTES_PER_KEY: u64 = 160;

/// A history, read by key.
#[derive(Clone)]
pub struct KeyedHistory {
    pub rows: Rows,
    pub keyed: Arc<Keyed>,
    lineage: Lineage,
}

#[derive(Clone, Copy)]
pub struct Newest {
    pub position: u64,
    pub version: i128,
    pub is_gone: bool,
    pub is_tombstone: bool,
    /// An earlier row of the same version, from the same read.
    pub tie: Option<u64>,
    /// A row from a later read has lost to it.
    pub has_outranked: bool,
}

/// Which keys one pass is about, so that its map fits the memory.
#[derive(Clone, Copy)]
pub struct Share {
    number: u64,
    of: u64,
}

impl Share {
    pub fn all(keys: u64, memory: u64) -> Vec<Self> {
        let of = (keys * BYTES_PER_KEY).div_ceil(memory).max(1);
        (0..of).map(|number| Self { number, of }).collect()
    }

    pub fn holds(self, key: u128) -> bool {
        key as u64 % self.of == self.number
    }
}

impl KeyedHistory {
    pub async fn of(log: &Log, commit: &Commit, keyed: Arc<Keyed>) -> Result<Self> {
        Ok(Self {
            rows: Rows::of(log, commit).await?,
            keyed,
            lineage: commit.lineage.clone(),
        })
    }

    /// The newest row of each record whose key is wanted.
    pub async fn newest(&self, wanted: impl Fn(u128) -> bool) -> Result<HashMap<u128, Newest>> {
        let keyed = self.keyed.clone();
        let mut batches = self
            .rows
            .scan(&self.keyed.schema, move |batch| keyed.marks(&batch));
        let (mut newest, mut position) = (HashMap::<u128, Newest>::new(), 0);
        while let Some(marks) = batches.try_next().await? {
            for mark in marks {
                if wanted(mark.key) {
                    let row = self.judge(newest.get(&mark.key), mark, position);
                    newest.insert(mark.key, row);
                }
                position += 1;
            }
        }
        Ok(newest)
    }

    /// The newest row of every record that is not gone.
    pub async fn live(&self, memory: u64) -> Result<Rows> {
        let mut live = self.rows.blank();
        for share in Share::all(self.rows.count(), memory) {
            let newest = self.newest(move |key| share.holds(key)).await?;
            for row in newest.values().filter(|row| !row.is_gone) {
                live.set_bit(row.position as usize, true);
            }
        }
        Ok(self.rows.only(live.finish()))
    }

    /// The row, or the newest so far if that stays. Of equal versions the later one wins. A
    /// repair voids all that came before it, and a tombstone loses to all that comes after.
    fn judge(&self, before: Option<&Newest>, mark: Mark, position: u64) -> Newest {
        let repair = self.lineage.repair_at(position);
        let before = before.filter(|row| !row.is_tombstone && Some(row.position) >= repair);
        if let Some(row) = before.filter(|row| row.version > mark.version) {
            let has_outranked =
                row.has_outranked || !self.lineage.is_one_read(row.position, position);
            return Newest {
                has_outranked,
                ..*row
            };
        }
        let twin = before.filter(|row| {
            row.version == mark.version && self.lineage.is_one_read(row.position, position)
        });
        Newest {
            position,
            version: mark.version,
            is_gone: mark.is_gone,
            is_tombstone: mark.is_tombstone,
            tie: twin.map(|row| row.tie.unwrap_or(row.position)),
            has_outranked: false,
        }
    }
}

impl Lineage {
    /// The first position of the repair that landed this row, if one did.
    fn repair_at(&self, position: u64) -> Option<u64> {
        let next = self.repairs.partition_point(|[_, end]| *end <= position);
        let start = self.repairs.get(next).map(|[start, _]| *start);
        start.filter(|start| *start <= position)
    }

    /// False where that is no longer known.
    fn is_one_read(&self, earlier: u64, later: u64) -> bool {
        let mut starts = self.recent_reads.iter().rev();
        let start = starts.find(|start| **start <= later);
        Some(later) < self.whole_rows || start.is_some_and(|start| *start <= earlier)
    }
}
