//! Pinning and unpinning tables in both lakes. Each table gets a hold in its own commit. The pin's
//! record is created last, so that of two commands that want one name, one gets the whole of it.

mod listing;
mod verified;

use anyhow::{Context, Result, bail, ensure};
use bytes::Bytes;
use futures::{StreamExt, stream};

pub use self::listing::Pin;
pub use self::verified::Step;
use super::Lakes;
use crate::lake::{FORMAT_VERSION, Hold, Lake, PinName, PinRecord};
use crate::table::TableName;

const TABLES_AT_ONCE: usize = 4;
const ATTEMPTS: usize = 20;

type Holders<'a> = Vec<(&'a Lake, TableName, Hold)>;

impl<'a> Lakes<'a> {
    /// Keeps each table as it is now, with its current table. If one fails, none stays pinned.
    pub async fn pin(self, name: &PinName, tables: &[TableName]) -> Result<()> {
        let tables = Vec::from_iter(tables.iter().map(|table| (table.clone(), None)));
        self.pin_as_verified(name, &tables, None).await
    }

    /// Fails if the name is taken. True if it has the record of a pin that was cut short.
    pub async fn check_pin_is_free(self, name: &PinName) -> Result<bool> {
        let known = self.lake.pin_record(name.as_str()).await?;
        ensure!(
            !known.as_ref().is_some_and(|pin| pin.complete),
            "there is already a pin `{name}`; choose another name, or `landfall unpin {name}` first"
        );
        Ok(known.is_some())
    }

    /// Whether there was such a pin. Its record goes first, so that what is left after a kill is
    /// listed as cut short.
    pub async fn unpin(self, name: &PinName) -> Result<bool> {
        let (file, holders) = (format!("{name}.json"), self.holders(name).await?);
        let mut was_pinned = !holders.is_empty();
        for folder in self.both().map(Lake::pins_folder) {
            was_pinned |= folder.find(&file).await?.is_some();
            folder.delete(&file).await?;
            folder.remove_if_empty();
        }
        release(holders).await?;
        Ok(was_pinned)
    }

    /// A table may come with the commit that was verified, and must then still have those rows.
    async fn pin_as_verified(
        self,
        name: &PinName,
        tables: &[(TableName, Option<u64>)],
        verified: Option<serde_json::Value>,
    ) -> Result<()> {
        if self.check_pin_is_free(name).await? {
            self.unpin(name).await?;
        }
        let earlier_tries = self.holders(name).await?;
        let pin = &PinRecord {
            format_version: FORMAT_VERSION,
            name: name.to_string(),
            id: self.lake.root().unique_id(),
            pinned_at: self.lake.root().now(),
            complete: true,
            tables: tables.iter().map(|(table, _)| table.clone()).collect(),
            verified,
        };
        let holds = Vec::from_iter(tables.iter().map(|(table, verified)| async move {
            let held = self.hold_both(table, pin, *verified).await;
            held.with_context(|| format!("cannot pin {table}"))
        }));
        // None is cut short, or it could leave its hold after the rest was taken back.
        let held: Vec<_> = stream::iter(holds).buffered(TABLES_AT_ONCE).collect().await;
        let held = held.into_iter().collect::<Result<()>>();
        let (file, json) = (
            format!("{name}.json"),
            Bytes::from(serde_json::to_vec_pretty(pin)?),
        );
        if held.is_err() || !self.lake.pins_folder().create(&file, json.clone()).await? {
            let mut own = self.holders(name).await?;
            own.retain(|(.., hold)| hold.id == pin.id);
            let released = release(own).await;
            held.and(released)?;
            bail!("another `pin` has just taken the name `{name}`");
        }
        if let Some(current) = self.current {
            current.pins_folder().put(&file, json).await?;
        }
        release(earlier_tries).await
    }

    /// The two are pinned in one state, though a run may be landing them.
    async fn hold_both(
        self,
        table: &TableName,
        pin: &PinRecord,
        verified: Option<u64>,
    ) -> Result<()> {
        for _ in 0..ATTEMPTS {
            let history = self.lake.hold(table, pin).await?;
            ensure!(
                verified.is_none_or(|number| history.last_load <= number),
                "it has changed since it was compared with the source; try again"
            );
            let Some(current) = self.lake.its_current(table, self.current).await? else {
                return Ok(());
            };
            current.follow_history(self.lake, table).await?;
            let shown = current.hold(table, pin).await?.state.lineage.derived;
            if shown.is_some_and(|shown| {
                shown.life == history.lineage.life && shown.rows == history.rows
            }) {
                return Ok(());
            }
        }
        bail!("other writers keep changing it; try again")
    }

    async fn holders(self, name: &PinName) -> Result<Holders<'a>> {
        let mut holders = Vec::new();
        for lake in self.both() {
            let holds = lake.holds().await?.into_iter();
            let holds = holds.filter(|(_, hold)| hold.name == name.as_str());
            holders.extend(holds.map(|(table, hold)| (lake, table, hold)));
        }
        Ok(holders)
    }
}

/// A table that fails keeps no other pinned.
async fn release(holders: Holders<'_>) -> Result<()> {
    let releases = Vec::from_iter(holders.iter().map(|(lake, table, hold)| async move {
        (lake.release(table, hold).await).with_context(|| format!("cannot unpin {table}"))
    }));
    let released: Vec<_> = stream::iter(releases)
        .buffered(TABLES_AT_ONCE)
        .collect()
        .await;
    released.into_iter().collect()
}
