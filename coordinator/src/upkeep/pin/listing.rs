//! Listing the pins. It goes by the tables' commits too, so that no hold is left out.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use chrono::{DateTime, Utc};
use futures::{StreamExt, TryStreamExt, stream};
use serde::Serialize;

use crate::lake::{Hold, Lake, PinName, PinRecord, PinnedTable};
use crate::table::TableName;
use crate::upkeep::Lakes;

const READS_AT_ONCE: usize = 8;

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

impl Lakes<'_> {
    /// All of them, or the one named. Oldest first.
    pub async fn pins(self, only: Option<&PinName>) -> Result<Vec<Pin>> {
        let mut holds = [self.lake.holds().await?, Vec::new()];
        if let Some(current) = self.current {
            holds[1] = current.holds().await?;
        }
        let mut names = BTreeSet::from_iter(self.lake.pin_names().await?);
        names.extend(holds.iter().flatten().map(|(_, hold)| hold.name.clone()));
        let mut pins = Vec::new();
        for name in names
            .into_iter()
            .filter(|name| only.is_none_or(|only| only.as_str() == name))
        {
            pins.push(self.describe(name, &holds).await?);
        }
        pins.sort_by_key(|pin| pin.pinned_at);
        Ok(pins)
    }

    async fn describe(self, name: String, holds: &[Vec<(TableName, Hold)>; 2]) -> Result<Pin> {
        let record = self.lake.pin_record(&name).await?;
        let [history, current] = &holds.each_ref().map(|holds| {
            let its = holds
                .iter()
                .filter(|(_, hold)| PinRecord::has(record.as_ref(), &name, hold));
            BTreeMap::from_iter(its.map(|(table, hold)| (table, hold)))
        });
        let mut tables = BTreeSet::from_iter(history.keys().chain(current.keys()).copied());
        tables.extend(record.iter().flat_map(|record| &record.tables));
        let reads = Vec::from_iter(tables.into_iter().map(|table| async move {
            anyhow::Ok(PinnedTables {
                name: table.to_string(),
                history: half(Some(self.lake), table, history.get(table).copied()).await?,
                current: half(self.current, table, current.get(table).copied()).await?,
            })
        }));
        let tables: Vec<_> = stream::iter(reads)
            .buffered(READS_AT_ONCE)
            .try_collect()
            .await?;
        let halves = || {
            tables
                .iter()
                .flat_map(|t| t.history.iter().chain(&t.current))
        };
        let record = record.clone().unwrap_or_else(|| PinRecord {
            pinned_at: (halves().map(|half| half.committed_at).max()).unwrap_or_default(),
            ..PinRecord::default()
        });
        Ok(Pin {
            name,
            pinned_at: record.pinned_at,
            complete: record.complete && tables.iter().all(|table| table.history.is_some()),
            bytes: halves().map(|half| half.bytes).sum(),
            tables,
            verified: record.verified,
        })
    }
}

async fn half(
    lake: Option<&Lake>,
    table: &TableName,
    hold: Option<&Hold>,
) -> Result<Option<PinnedTable>> {
    match lake.zip(hold) {
        Some((lake, hold)) => lake.pinned_table(table, hold).await.map(Some),
        None => Ok(None),
    }
}
