//! Pins. The lake's record names a pin's tables, and each table's folder holds its pinned commit,
//! which is all that `prune` and `--at` go by.

use std::fmt;
use std::str::FromStr;

use anyhow::{Context, Result, bail, ensure};
use chrono::{DateTime, Utc};
use futures::{StreamExt, TryStreamExt, stream};
use serde::{Deserialize, Serialize};

use crate::lake::commit::{Commit, Operation, Pinned, paths};
use crate::lake::opening::Search;
use crate::lake::store::Folder;
use crate::lake::{Lake, PARALLEL_REQUESTS};
use crate::table::TableName;

const FORMAT_VERSION: u32 = 1;
const TABLES_AT_ONCE: usize = 2;
const ATTEMPTS: usize = 20;

/// In lower case.
#[derive(Clone, Debug)]
pub struct PinName(String);

/// Every name here is part of the stored format.
#[derive(Clone, Serialize, Deserialize)]
pub struct Pin {
    pub format_version: u32,
    pub name: String,
    pub pinned_at: DateTime<Utc>,
    /// False until every table is held.
    pub complete: bool,
    pub tables: Vec<TableName>,
    /// The report of the comparison with the source, if one was made.
    pub verified: Option<serde_json::Value>,
}

/// One table of a pin, in one lake.
#[derive(Serialize)]
pub struct PinnedTable {
    pub commit: u64,
    pub rows: u64,
    pub bytes: u64,
    pub delta_version: Option<u64>,
    pub erased_rows: u64,
}

impl Lake {
    /// Keeps each table as it is now, with its current table. A table may come with the commit that
    /// was verified, and must then still have those rows. On failure nothing stays pinned.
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
        let mut pin = Pin {
            format_version: FORMAT_VERSION,
            name: name.to_string(),
            pinned_at: Utc::now(),
            complete: false,
            tables: tables.iter().map(|(table, _)| table.clone()).collect(),
            verified,
        };
        let (path, json) = (paths::pin(name.as_str()), serde_json::to_vec_pretty(&pin)?);
        ensure!(
            self.root.create(&path, json.into()).await?,
            "another `pin` has just taken the name `{name}`"
        );
        let pinning = async {
            let holds = Vec::from_iter(tables.iter().map(|(table, verified)| async move {
                let held = self
                    .hold_with_current(table, name, *verified, current)
                    .await;
                held.with_context(|| format!("cannot pin {table}"))
            }));
            // None is cut short, or it could leave its mark after the rest was taken back.
            let held: Vec<_> = stream::iter(holds).buffered(TABLES_AT_ONCE).collect().await;
            held.into_iter().collect::<Result<()>>()?;
            pin.complete = true;
            for lake in current.into_iter().chain([self]) {
                lake.root
                    .put(&path, serde_json::to_vec_pretty(&pin)?.into())
                    .await?;
            }
            anyhow::Ok(())
        };
        let pinned = pinning.await;
        if pinned.is_err() {
            self.unpin(name, current).await?;
        }
        pinned
    }

    /// Fails if the name is taken. True if a pin of that name was cut short.
    pub async fn check_pin_is_free(&self, name: &PinName) -> Result<bool> {
        let known = self.pin_named(name).await?;
        ensure!(
            !known.as_ref().is_some_and(|pin| pin.complete),
            "there is already a pin `{name}`; choose another name, or `landfall unpin {name}` first"
        );
        Ok(known.is_some())
    }

    /// Whether there was such a pin. The lake's record goes last, so a second try finds it.
    pub async fn unpin(&self, name: &PinName, current: Option<&Self>) -> Result<bool> {
        let (path, mut was_pinned) = (&paths::pin(name.as_str()), false);
        for lake in current.into_iter().chain([self]) {
            let release = |folder: Folder| async move {
                let is_there = folder.find(path).await?.is_some();
                if is_there {
                    folder.delete(path).await?;
                    folder.child(paths::PINS).remove_if_empty();
                }
                anyhow::Ok(is_there)
            };
            let folders = Vec::from_iter(
                lake.table_folders()
                    .await?
                    .iter()
                    .map(|f| lake.root.child(f)),
            );
            let released = stream::iter(folders)
                .map(release)
                .buffered(PARALLEL_REQUESTS);
            was_pinned |= released.try_collect::<Vec<_>>().await?.contains(&true);
            was_pinned |= release(lake.root.clone()).await?;
        }
        Ok(was_pinned)
    }

    /// Oldest first.
    pub async fn pins(&self) -> Result<Vec<Pin>> {
        let mut pins = Vec::new();
        for object in self.root.child(paths::PINS).list().await? {
            if let Some(Ok(name)) = object.path.strip_suffix(".json").map(str::parse) {
                pins.extend(self.pin_named(&name).await?);
            }
        }
        pins.sort_by_key(|pin| pin.pinned_at);
        Ok(pins)
    }

    /// The names of the pins that have the table.
    pub async fn pins_of(&self, table: &TableName) -> Result<Vec<String>> {
        self.log(table).pin_names().await
    }

    pub async fn pinned_table(&self, pin: &str, table: &TableName) -> Result<Option<PinnedTable>> {
        Ok(self
            .log(table)
            .pinned(pin)
            .await?
            .map(|pinned| PinnedTable {
                commit: pinned.commit.number,
                rows: pinned.commit.rows,
                bytes: pinned.commit.bytes,
                delta_version: pinned.delta_version,
                erased_rows: pinned.erased_rows,
            }))
    }

    pub(super) async fn pin_named(&self, name: &PinName) -> Result<Option<Pin>> {
        let path = paths::pin(name.as_str());
        let Some(json) = self.root.get(&path).await? else {
            return Ok(None);
        };
        let location = self.root.locate(&path);
        let pin: Pin = serde_json::from_slice(&json).with_context(|| {
            format!("{location} is damaged; restore it. Its tables stay pinned")
        })?;
        ensure!(
            pin.format_version <= FORMAT_VERSION,
            "{location} is of a later release; upgrade Landfall"
        );
        Ok(Some(pin))
    }

    /// The two are pinned in one state, though a run may be landing them.
    async fn hold_with_current(
        &self,
        table: &TableName,
        name: &PinName,
        verified: Option<u64>,
        current: Option<&Self>,
    ) -> Result<()> {
        for _ in 0..ATTEMPTS {
            let Some(history) = self.hold(table, name).await? else {
                continue;
            };
            ensure!(
                verified.is_none_or(|number| history.last_load <= number),
                "it has changed since it was compared with the source; try again"
            );
            let Some(current) = self.its_current(table, current).await? else {
                return Ok(());
            };
            current.follow_history(self, table).await?;
            let shown = current
                .hold(table, name)
                .await?
                .and_then(|commit| commit.lineage.derived);
            if shown.is_some_and(|shown| {
                (shown.life, shown.rows) == (history.lineage.life, history.rows)
            }) {
                return Ok(());
            }
        }
        bail!("other writers keep changing it; try again")
    }

    /// `None` if it must be tried again. The commit must still be the newest once its mark is
    /// there, or `prune` could have missed the mark and yet taken its files.
    async fn hold(&self, table: &TableName, name: &PinName) -> Result<Option<Commit>> {
        let (log, mirror, mut commit) =
            self.open_table(table, Search::Quick).await?.landed(table)?;
        self.locate_files(&commit).await?;
        if !commit.lineage.guarded {
            let (run, shape) = (paths::upkeep_run("pin"), commit.shape.clone());
            commit = Commit::after(Some(&commit), table, &run, Operation::Compact, shape);
            commit.lineage.guarded = true;
            if !log.append(&mut commit).await? {
                return Ok(None);
            }
        }
        let pinned = Pinned {
            format_version: FORMAT_VERSION,
            name: name.to_string(),
            delta_version: mirror.version_after(&commit).await?,
            erased_rows: 0,
            commit,
        };
        log.put_pinned(&pinned).await?;
        let newest = log.require(table).await?;
        Ok((newest.id == pinned.commit.id).then_some(newest))
    }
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
