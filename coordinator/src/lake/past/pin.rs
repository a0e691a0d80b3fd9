//! Pins. Each table's commit has a hold for each pin, which is all that `prune` and `drop` go by.
//! The lake's record of a pin is created last, and says which holds make up the whole of it.

use std::fmt;
use std::str::FromStr;

use anyhow::{Context, Result, bail, ensure};
use bytes::Bytes;
use chrono::{DateTime, Utc};
use futures::{StreamExt, TryStreamExt, stream};
use serde::{Deserialize, Serialize};

use crate::lake::commit::{Change, Commit, FORMAT_VERSION, Hold, Log, unless_broken};
use crate::lake::opening::Search;
use crate::lake::{Lake, PARALLEL_REQUESTS};
use crate::table::TableName;

const PINS: &str = "_pins";
const TABLES_AT_ONCE: usize = 2;
const ATTEMPTS: usize = 20;

/// In lower case.
#[derive(Clone, Debug)]
pub struct PinName(String);

/// Every name here is part of the stored format.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct PinRecord {
    pub format_version: u32,
    pub name: String,
    /// That of its holds.
    #[serde(default)]
    pub id: String,
    pub pinned_at: DateTime<Utc>,
    /// An earlier release stored the record first, and this was false until every table was held.
    pub complete: bool,
    pub tables: Vec<TableName>,
    /// The report of the comparison with the source, if one was made.
    pub verified: Option<serde_json::Value>,
}

impl Commit {
    /// With no record, the pin was cut short, and the latest try stands for it.
    pub(super) fn hold(&self, name: &str, record: Option<&PinRecord>) -> Option<&Hold> {
        let is_its = |hold: &&Hold| hold.name == name && record.is_none_or(|pin| pin.id == hold.id);
        self.pins.iter().rfind(is_its)
    }
}

impl Lake {
    /// Keeps each table as it is now, with its current table. A table may come with the commit that
    /// was verified, and must then still have those rows. If a table fails, none stays pinned.
    pub async fn pin(
        &self,
        name: &PinName,
        tables: &[(TableName, Option<u64>)],
        verified: Option<serde_json::Value>,
        current: Option<&Self>,
    ) -> Result<()> {
        if self.check_pin_is_free(name).await? {
            self.unpin(name, current).await?;
        }
        let earlier_tries = self.holders(name, current).await?;
        let pin = &PinRecord {
            format_version: FORMAT_VERSION,
            name: name.to_string(),
            id: self.root.unique_id(),
            pinned_at: self.root.now(),
            complete: true,
            tables: tables.iter().map(|(table, _)| table.clone()).collect(),
            verified,
        };
        let holds = Vec::from_iter(tables.iter().map(|(table, verified)| async move {
            let held = self.hold_with_current(table, pin, *verified, current).await;
            held.with_context(|| format!("cannot pin {table}"))
        }));
        // None is cut short, or it could leave its hold after the rest was taken back.
        let held: Vec<_> = stream::iter(holds).buffered(TABLES_AT_ONCE).collect().await;
        let held = held.into_iter().collect::<Result<()>>();
        let (path, json) = (
            path_of(&pin.name),
            Bytes::from(serde_json::to_vec_pretty(pin)?),
        );
        if held.is_err() || !self.root.create(&path, json.clone()).await? {
            let mut own = self.holders(name, current).await?;
            own.retain(|(.., id)| *id == pin.id);
            release(name, own).await?;
            held?;
            bail!("another `pin` has just taken the name `{name}`");
        }
        if let Some(current) = current {
            current.root.put(&path, json).await?;
        }
        release(name, earlier_tries).await
    }

    /// Fails if the name is taken. True if it has the record of a pin that was cut short.
    pub async fn check_pin_is_free(&self, name: &PinName) -> Result<bool> {
        let known = self.pin_record(name.as_str()).await?;
        ensure!(
            !known.as_ref().is_some_and(|pin| pin.complete),
            "there is already a pin `{name}`; choose another name, or `landfall unpin {name}` first"
        );
        Ok(known.is_some())
    }

    /// Whether there was such a pin. Its record goes first, so that what is left after a kill is
    /// listed as cut short.
    pub async fn unpin(&self, name: &PinName, current: Option<&Self>) -> Result<bool> {
        let (path, holders) = (path_of(name.as_str()), self.holders(name, current).await?);
        let mut was_pinned = !holders.is_empty();
        for lake in current.into_iter().chain([self]) {
            was_pinned |= lake.root.find(&path).await?.is_some();
            lake.root.delete(&path).await?;
            lake.root.child(PINS).remove_if_empty();
        }
        release(name, holders).await?;
        Ok(was_pinned)
    }

    /// Those that have a record.
    pub(in crate::lake) async fn pin_names(&self) -> Result<Vec<String>> {
        let stored = self.root.child(PINS).list().await?;
        let names = stored.iter().filter_map(|o| o.path.strip_suffix(".json"));
        Ok(names.map(str::to_owned).collect())
    }

    pub(super) async fn pin_record(&self, name: &str) -> Result<Option<PinRecord>> {
        let Some(json) = self.root.get(&path_of(name)).await? else {
            return Ok(None);
        };
        let location = self.root.locate(&path_of(name));
        let pin: PinRecord = serde_json::from_slice(&json).with_context(|| {
            format!("{location} is damaged; restore it. Its tables stay pinned")
        })?;
        ensure!(
            pin.format_version <= FORMAT_VERSION,
            "{location} is of a later release; upgrade Landfall"
        );
        Ok(Some(pin))
    }

    /// The newest commit of each table that has a hold, leaving out those that are damaged.
    pub(super) async fn pinned_commits(&self) -> Result<Vec<Commit>> {
        let logs = Vec::from_iter(self.table_folders().await?.iter().map(|f| self.log_in(f)));
        let read = |log: Log| async move {
            let commit = unless_broken(log.landed().await)?.flatten();
            anyhow::Ok(Vec::from_iter(
                commit.filter(|commit| !commit.pins.is_empty()),
            ))
        };
        stream::iter(logs)
            .map(read)
            .buffered(PARALLEL_REQUESTS)
            .try_concat()
            .await
    }

    /// Each hold of that name, by its lake, table and id. Those of current tables come first.
    async fn holders<'a>(
        &'a self,
        name: &PinName,
        current: Option<&'a Self>,
    ) -> Result<Holders<'a>> {
        let mut holders = Vec::new();
        for lake in current.into_iter().chain([self]) {
            for commit in lake.pinned_commits().await? {
                let holds = commit.pins.iter().filter(|hold| hold.name == name.0);
                holders.extend(holds.map(|hold| (lake, commit.table.clone(), hold.id.clone())));
            }
        }
        Ok(holders)
    }

    /// The two are pinned in one state, though a run may be landing them.
    async fn hold_with_current(
        &self,
        table: &TableName,
        pin: &PinRecord,
        verified: Option<u64>,
        current: Option<&Self>,
    ) -> Result<()> {
        for _ in 0..ATTEMPTS {
            let history = self.hold(table, pin).await?;
            ensure!(
                verified.is_none_or(|number| history.last_load <= number),
                "it has changed since it was compared with the source; try again"
            );
            let Some(current) = self.its_current(table, current).await? else {
                return Ok(());
            };
            current.follow_history(self, table).await?;
            let shown = current.hold(table, pin).await?.state.lineage.derived;
            if shown.is_some_and(|shown| {
                shown.life == history.lineage.life && shown.rows == history.rows
            }) {
                return Ok(());
            }
        }
        bail!("other writers keep changing it; try again")
    }

    /// Gives the commit that is now pinned.
    async fn hold(&self, table: &TableName, pin: &PinRecord) -> Result<Commit> {
        self.settle_both(table, None).await?;
        let holding = self.attempt(table, Search::Quick, |opened| async move {
            let (log, commit, run_id) = (&opened.log, opened.landed()?, self.root.work_id("pin"));
            self.locate_files(commit).await?;
            opened.mirror.follow(commit).await?;
            let hold = Hold {
                name: pin.name.clone(),
                id: pin.id.clone(),
                delta_version: opened.mirror.version_showing(commit).await?,
                record: log.put_state(&log.new_prefix(&run_id), commit).await?,
                erased_rows: 0,
            };
            opened.apply(&run_id, &Change::Pin(hold)).await?;
            Ok(Some(commit.clone()))
        });
        let pinned = holding.await?;
        self.settle_both(table, None).await?;
        Ok(pinned)
    }
}

type Holders<'a> = Vec<(&'a Lake, TableName, String)>;

async fn release(name: &PinName, holders: Holders<'_>) -> Result<()> {
    let releases = Vec::from_iter(holders.into_iter().map(|(lake, table, id)| async move {
        let change = &Change::Unpin(name.to_string(), id);
        let releasing = lake.attempt(&table, Search::Quick, |opened| async move {
            if opened.commit().is_some() {
                opened.apply(&lake.root.work_id("unpin"), change).await?;
            }
            Ok(Some(()))
        });
        let released = async { releasing.await.and(lake.settle_both(&table, None).await) };
        released
            .await
            .with_context(|| format!("cannot unpin {table}"))
    }));
    // A table that fails keeps no other pinned.
    let released: Vec<_> = stream::iter(releases)
        .buffered(PARALLEL_REQUESTS)
        .collect()
        .await;
    released.into_iter().collect()
}

fn path_of(name: &str) -> String {
    format!("{PINS}/{name}.json")
}

impl PinName {
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl FromStr for PinName {
    type Err = &'static str;

    fn from_str(typed: &str) -> Result<Self, Self::Err> {
        let name = typed.trim().to_ascii_lowercase();
        let is_plain = name
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c));
        let starts_well = name.starts_with(|first: char| first.is_ascii_alphanumeric());
        match is_plain && starts_well && name.len() <= 64 {
            true => Ok(Self(name)),
            false => Err(
                "a pin's name is up to 64 letters, digits, `-`, `_` and `.`, as in close-2026-01",
            ),
        }
    }
}

impl fmt::Display for PinName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}
