//! Listing the pins. It goes by the tables' commits too, so that no hold is left out.

use std::collections::BTreeSet;

use anyhow::Result;
use chrono::{DateTime, Utc};
use futures::{StreamExt, TryStreamExt, stream};
use serde::Serialize;

use super::pin::{PinName, PinRecord};
use crate::lake::commit::Commit;
use crate::lake::delta::version_held;
use crate::lake::{Lake, PARALLEL_REQUESTS};
use crate::table::TableName;

#[derive(Serialize)]
pub struct Pin {
    pub name: String,
    pub pinned_at: DateTime<Utc>,
    /// False if the command that made or released it was cut short.
    pub complete: bool,
    pub bytes: u64,
    pub tables: Vec<PinnedTables>,
    /// The report of the comparison with the source, if one was made.
    pub verified: Option<serde_json::Value>,
}

#[derive(Serialize)]
pub struct PinnedTables {
    pub name: String,
    pub history: Option<PinnedTable>,
    pub current: Option<PinnedTable>,
}

/// One table of a pin, in one lake.
#[derive(Serialize)]
pub struct PinnedTable {
    pub commit: u64,
    pub committed_at: DateTime<Utc>,
    pub rows: u64,
    pub bytes: u64,
    pub delta_version: Option<u64>,
    /// It had one, which an erasure or a new log has taken.
    pub delta_version_lost: bool,
    pub erased_rows: u64,
}

impl Lake {
    /// All of them, or the one named. Oldest first.
    pub async fn pins(&self, only: Option<&PinName>, current: Option<&Self>) -> Result<Vec<Pin>> {
        let mut held = [self.pinned_commits().await?, Vec::new()];
        if let Some(current) = current {
            held[1] = current.pinned_commits().await?;
        }
        let holds = held.iter().flatten().flat_map(|commit| &commit.pins);
        let mut names = BTreeSet::from_iter(holds.map(|hold| hold.name.clone()));
        names.extend(self.pin_names().await?);
        names.retain(|name| only.is_none_or(|only| only.as_str() == name));
        let mut pins = Vec::new();
        for name in names {
            let record = self.pin_record(&name).await?;
            let holders = held
                .iter()
                .flatten()
                .filter(|c| c.hold(&name, record.as_ref()).is_some());
            let mut tables = BTreeSet::from_iter(holders.map(|commit| &commit.table));
            tables.extend(record.iter().flat_map(|record| &record.tables));
            let (pin, held) = ((name.as_str(), record.as_ref()), &held);
            let reads = Vec::from_iter(tables.into_iter().map(|table| async move {
                anyhow::Ok(PinnedTables {
                    name: table.to_string(),
                    history: self.pinned_table(pin, table, &held[0]).await?,
                    current: current
                        .unwrap_or(self)
                        .pinned_table(pin, table, &held[1])
                        .await?,
                })
            }));
            let tables: Vec<_> = stream::iter(reads)
                .buffered(PARALLEL_REQUESTS)
                .try_collect()
                .await?;
            let halves = || {
                tables
                    .iter()
                    .flat_map(|t| t.history.iter().chain(&t.current))
            };
            let record = record.unwrap_or_else(|| PinRecord {
                pinned_at: halves()
                    .map(|half| half.committed_at)
                    .max()
                    .unwrap_or_default(),
                ..PinRecord::default()
            });
            pins.push(Pin {
                name,
                pinned_at: record.pinned_at,
                complete: record.complete && tables.iter().all(|table| table.history.is_some()),
                bytes: halves().map(|half| half.bytes).sum(),
                tables,
                verified: record.verified,
            });
        }
        pins.sort_by_key(|pin| pin.pinned_at);
        Ok(pins)
    }

    async fn pinned_table(
        &self,
        (name, record): (&str, Option<&PinRecord>),
        table: &TableName,
        among: &[Commit],
    ) -> Result<Option<PinnedTable>> {
        let commit = among.iter().find(|commit| commit.table == *table);
        let Some(hold) = commit.and_then(|commit| commit.hold(name, record)) else {
            return Ok(None);
        };
        let log = self.log(table);
        let pinned = log.pinned(hold).await?;
        let delta_version = version_held(&log, hold, &pinned).await?;
        Ok(Some(PinnedTable {
            commit: pinned.number,
            committed_at: pinned.committed_at,
            rows: pinned.rows,
            bytes: pinned.bytes,
            delta_version,
            delta_version_lost: delta_version != hold.delta_version,
            erased_rows: hold.erased_rows,
        }))
    }
}
