//! Current tables: each live record's newest row, in a lake of their own. They are derived from the
//! landed tables, so one that lags catches up, and one that is lost or damaged is built anew.

mod live;
mod merge;
mod partial;
mod repair;

use std::collections::HashMap;

use anyhow::{Context, Result, bail, ensure};
use chrono::{DateTime, Utc};
use tracing::warn;

pub use self::live::{Digest, Live};
pub use self::merge::file_size;
pub use self::partial::PartialRows;
use super::commit::{Change, Column, Commit, DataFile, Derivation, Layout, Lineage, Log, State};
use super::commit::{paths, unless_broken};
use super::data::{Keyed, KeyedHistory, Output, Rows, Staged, check_sum};
use super::load::{LoadRequest, refuse_clear_columns};
use super::opening::{Opened, Search};
use super::store::is_outage;
use super::{Lake, LakeOptions};
use crate::table::TableName;
use crate::table::{Records, TableSettings};

/// What bringing a current table up to date has done to it.
#[derive(Clone, Debug, Default)]
pub struct Merged {
    pub rows: u64,
    pub inserted: u64,
    pub updated: u64,
    pub deleted: u64,
    /// When it last met something that only a check against the source can settle.
    pub doubted_at: Option<DateTime<Utc>>,
    pub warnings: Vec<String>,
}

/// The files that a current table is to have, and how it differs from before.
#[derive(Default)]
struct Draft {
    files: Vec<DataFile>,
    merged: Merged,
    raises_doubt: bool,
}

impl Lake {
    /// Brings the table's current table in this lake up to its newest commit in `landed`.
    pub async fn derive(&self, landed: &Self, request: &LoadRequest) -> Result<Merged> {
        let table = &request.table;
        let merging = self.attempt(table, Search::Forgiving, |opened| async move {
            // Read second, so that any erasure which the history lacks also fences this merge.
            let history = landed.open_table(table, Search::Quick).await?;
            match self.try_to_derive(&opened, landed, &history, request).await {
                Err(_) if history.has_moved().await.unwrap_or(false) => Ok(None),
                merged => merged,
            }
        });
        let (mut merged, is_settled) = merging.await?;
        if !is_settled {
            merged.warnings = self.obey(landed, table, false).await?.warnings;
        }
        Ok(merged)
    }

    /// The same with no config or source at hand, by the key that the current table has stored.
    pub async fn follow_history(&self, landed: &Self, table: &TableName) -> Result<Merged> {
        let history = landed.head_of(table).await?.newest.state.increment;
        let mut settings = TableSettings {
            records: history
                .map(|definition| definition.records)
                .unwrap_or_default(),
            ..TableSettings::default()
        };
        self.fill_in_keying(table, &mut settings).await?;
        let request = LoadRequest {
            table: table.clone(),
            settings,
            run_id: self.root.work_id("merge"),
            ..LoadRequest::default()
        };
        self.derive(landed, &request).await
    }

    /// Gives a current table's key, version and markers to settings that say nothing of them.
    pub async fn fill_in_keying(&self, table: &TableName, to: &mut TableSettings) -> Result<()> {
        let commit = unless_broken(self.commit_of(table).await)?.flatten();
        if let Some(keying) = commit.and_then(|commit| commit.state.lineage.derived?.keying) {
            if !std::mem::replace(&mut to.names_key, true) {
                to.key = keying.key;
            }
            to.version = to.version.take().or(keying.version);
            to.deleted.get_or_insert(keying.deleted);
        }
        Ok(())
    }

    /// `current`, if that has this lake's table as a current table.
    pub async fn its_current<'a>(
        &self,
        table: &TableName,
        current: Option<&'a Self>,
    ) -> Result<Option<&'a Self>> {
        let Some(current) = current else {
            return Ok(None);
        };
        let has_landed = current.commit_of(table).await?.is_some();
        Ok((has_landed && current.is_derived_from(self, table).await?).then_some(current))
    }

    /// `None` if an erasure had to come first. Also tells whether nothing is left to settle.
    async fn try_to_derive(
        &self,
        opened: &Opened,
        landed: &Self,
        history: &Opened,
        request: &LoadRequest,
    ) -> Result<Option<(Merged, bool)>> {
        let shown = history.landed()?;
        let wanted = Derivation::of(landed, shown, &request.settings, request.columns.as_deref())?;
        refuse_clear_columns(opened, &shown.lineage.hidden).await?;
        if let Some(commit) = opened.commit() {
            self.check_owner(commit, &wanted, history, request.full_refresh)
                .await?;
            if commit.lineage.erasures != shown.lineage.erasures {
                return self.obey(landed, &opened.table, false).await.map(|_| None);
            }
        }
        opened.signpost().await?;
        let base = opened
            .rows_if_derived_from(&history.log, shown, &wanted)
            .await?;
        let deriving = Deriving {
            output: self.output(opened, &request.run_id, false),
            memory: self.index_memory(),
            opened,
            history,
            wanted,
            request,
        };
        let (merged, commit) = match deriving.catch_up(base.clone()).await {
            Err(error) if !is_outage(&error) && !opened.has_moved().await? => {
                let Some(damage) = first_damage(base.as_ref()).await? else {
                    return Err(error);
                };
                warn!(
                    "{}: its current table is built anew: {damage:#}",
                    opened.table
                );
                deriving.catch_up(None).await?
            }
            caught_up => caught_up?,
        };
        let obeys = commit.lineage.erasures == shown.lineage.erasures;
        Ok(Some((merged, obeys && !opened.mirror.is_behind(&commit))))
    }

    /// Whether the table has a folder here, by one listing for all.
    pub async fn has_folders(&self) -> Result<impl Fn(&TableName) -> bool + use<>> {
        let folders = std::collections::HashSet::<_>::from_iter(self.table_folders().await?);
        Ok(move |table: &TableName| folders.contains(&super::store::folder_of(table)))
    }

    /// Whether the table here may be the current table of the one in `landed`, and is not another's.
    pub async fn is_derived_from(&self, landed: &Self, table: &TableName) -> Result<bool> {
        let Some(Some(commit)) = unless_broken(self.log(table).landed().await)? else {
            return Ok(true);
        };
        let history = unless_broken(landed.log(table).landed().await)?.flatten();
        Ok(match (&commit.lineage.derived, history) {
            (Some(derived), _) if derived.lake == landed.location() => true,
            (Some(derived), Some(history)) => {
                derived.history == history.lineage.history && has_moved(derived, &history).await
            }
            _ => false,
        })
    }

    /// A run into a scratch folder must not replace what production's readers see.
    async fn check_owner(
        &self,
        current: &Commit,
        wanted: &Derivation,
        history: &Opened,
        is_refresh: bool,
    ) -> Result<()> {
        let (table, here) = (&current.table, self.location());
        let derived = current.lineage.derived.as_ref().with_context(|| {
            format!("{here} holds {table} as a landed table; give `current_to` a folder of its own")
        })?;
        let was_dropped = derived.commit < history.head.dropped_at;
        let history = &history.head.newest;
        let is_own = match derived.lake == wanted.lake {
            true => derived.history == wanted.history || is_refresh || was_dropped,
            false => derived.history == wanted.history && has_moved(derived, history).await,
        };
        ensure!(
            is_own,
            "the current table in {here} is derived from another history, in {}; correct `to` or \
             `current_to`, or have it built anew after `landfall drop --to {here} {table}`",
            derived.lake
        );
        Ok(())
    }
}

/// A history that is still in its old place was copied, unless both names are of one place.
async fn has_moved(derived: &Derivation, history: &Commit) -> bool {
    let Ok(old) = Lake::open(&derived.lake, LakeOptions::default()) else {
        return false;
    };
    let there = old.log(&history.table).landed().await;
    there.is_ok_and(|there| there.is_none_or(|there| there.id == history.id))
}

impl Derivation {
    fn of(
        landed: &Lake,
        history: &Commit,
        settings: &TableSettings,
        source_columns: Option<&[String]>,
    ) -> Result<Self> {
        let mut keying = None;
        if history.increment.is_some() {
            let keyed = Keyed::of(&history.shape, settings)?.context(
                "it has no key; name the columns that identify a record in its entry, as in \
                 key = [\"id\"], or set current_table = false",
            )?;
            let hidden = source_columns
                .into_iter()
                .flatten()
                .chain(&settings.exclude);
            let hides_marker = (hidden
                .into_iter()
                .any(|name| name.eq_ignore_ascii_case("deleted"))
                || settings.has_variations && settings.hidden.excludes("deleted"))
                && history.shape.spelling("deleted").is_none();
            if hides_marker && settings.deleted.is_none() && settings.records != Records::Current {
                bail!(
                    "the column `deleted` does not land, so deleted records would look live; land it"
                );
            }
            keying = Some(keyed.keying.clone());
        }
        Ok(Self {
            lake: landed.location(),
            history: history.lineage.history.clone(),
            life: history.lineage.life.clone(),
            commit: history.number,
            commit_id: history.id.clone(),
            rows: history.rows,
            keying,
            doubted_at: None,
        })
    }
}

impl Opened {
    /// The current table's rows, if it is whole and shows an earlier state of this very history.
    async fn rows_if_derived_from(
        &self,
        log: &Log,
        history: &Commit,
        wanted: &Derivation,
    ) -> Result<Option<Rows>> {
        let Some((commit, derived)) = self
            .commit()
            .and_then(|c| Some((c, c.lineage.derived.as_ref()?)))
        else {
            return Ok(None);
        };
        let goes_on = (&derived.life, &derived.keying) == (&wanted.life, &wanted.keying)
            && derived.commit <= wanted.commit
            && derived.rows <= wanted.rows
            && commit.shape.columns == history.shape.of_source().columns;
        // A folder that was restored from a backup has used the same numbers again.
        if !goes_on
            || unless_broken(log.read(derived.commit).await)?
                .flatten()
                .is_some_and(|then| then.id != derived.commit_id)
        {
            return Ok(None);
        }
        let Some(rows) = unless_broken(Rows::of(&self.log, commit).await)? else {
            return Ok(None);
        };
        let stored = self.log.folder.list().await?.into_iter();
        let sizes = HashMap::<_, _>::from_iter(stored.map(|object| (object.path, object.bytes)));
        let is_whole = rows
            .files
            .iter()
            .all(|file| sizes.get(&file.path) == Some(&file.bytes));
        Ok(is_whole.then_some(rows))
    }
}

/// Only a damaged file of its own is a reason to build a current table anew.
async fn first_damage(rows: Option<&Rows>) -> Result<Option<anyhow::Error>> {
    let Some(rows) = rows else {
        return Ok(None);
    };
    for file in &rows.files {
        match check_sum(&rows.folder, file).await {
            Err(error) if is_outage(&error) => return Err(error),
            Err(damage) => return Ok(Some(damage)),
            Ok(()) => {}
        }
    }
    Ok(None)
}

struct Deriving<'a> {
    opened: &'a Opened,
    history: &'a Opened,
    wanted: Derivation,
    request: &'a LoadRequest,
    output: Output,
    memory: u64,
}

impl Deriving<'_> {
    /// With no `base`, the table is built anew. Also gives the commit that it then has.
    async fn catch_up(&self, base: Option<Rows>) -> Result<(Merged, Commit)> {
        let before = &self.opened.head.newest;
        let derived = before.lineage.derived.as_ref();
        let base = base.zip(derived.map(|derived| derived.rows));
        let (mut merged, mut commit) = (Merged::default(), before.clone());
        if base
            .as_ref()
            .is_none_or(|(_, rows)| *rows != self.wanted.rows)
        {
            let work = async |staged: &mut Staged| self.work_out(base, &mut merged, staged).await;
            commit = self.opened.write(&self.output, work).await?;
        }
        let derived = commit.lineage.derived.as_ref();
        (merged.rows, merged.doubted_at) = (commit.rows, derived.and_then(|d| d.doubted_at));
        Ok((merged, commit))
    }

    async fn work_out(
        &self,
        base: Option<(Rows, u64)>,
        merged: &mut Merged,
        staged: &mut Staged,
    ) -> Result<Change> {
        let (log, history) = (&self.history.log, &self.history.head.newest);
        let (before, folder) = (&self.opened.head.newest, &self.output.folder);
        let mut shape = history.shape.of_source();
        shape.layouts = vec![Layout::default()];
        self.opened.mirror.admit(&shape)?;
        let mut erasures = history.lineage.erasures.clone();
        // What a dead merge or a lost commit has left may hold erased rows.
        if erasures.is_some() && !before.is_landed() {
            let stored = folder.everything().await?;
            erasures.take_if(|_| stored.iter().any(|o| paths::needs_listing(&o.path)));
        }
        let draft = match self.wanted.keying {
            // A table that is landed whole is its own current table, byte for byte.
            None => {
                let mut draft = Draft::default();
                for file in log.files(history).await? {
                    draft
                        .files
                        .push(self.output.copy(&log.folder, &file, staged).await?);
                }
                draft.merged.inserted = history.rows;
                draft
            }
            Some(_) => {
                let keyed = Keyed::of(&history.shape, &self.request.settings)?;
                let merge = merge::Merge {
                    records: KeyedHistory::of(log, history, keyed.context("it has no key")?)
                        .await?,
                    schema: shape.schema(),
                    output: &self.output,
                    memory: self.memory,
                };
                merge.apply(base, staged).await?
            }
        };

        // The source may have filled in or converted rows that had landed, and a new key may revive some.
        let derived = before.lineage.derived.as_ref();
        let is_new = |column: &Column| match before.shape.type_of(&column.name) {
            Some(was) => was != column.column_type && !self.request.settings.is_metered,
            None => true,
        };
        let is_reshaped =
            (derived.filter(|derived| derived.life == self.wanted.life)).is_some_and(|was| {
                was.keying != self.wanted.keying || shape.columns.iter().any(is_new)
            });
        let reads_old_variations = self.request.settings.records == Records::AllVariations;
        let has_doubt = is_reshaped || (draft.raises_doubt && !reads_old_variations);
        let doubted_before = derived.and_then(|derived| derived.doubted_at);
        let state = State {
            loaded_at: folder.now(),
            lineage: Lineage {
                derived: Some(Derivation {
                    doubted_at: has_doubt.then(|| folder.now()).or(doubted_before),
                    ..self.wanted.clone()
                }),
                hidden: history.lineage.hidden.clone(),
                erasures,
                ..Lineage::default()
            },
            shape,
            ..State::default()
        };
        *merged = draft.merged;
        Ok(Change::Merge(state.with_files(draft.files)))
    }
}
