//! Current tables: each live record's newest row, in a lake of their own. They are derived from the
//! landed tables, so one that lags catches up, and one that is lost or damaged is built anew.

mod live;
mod merge;
mod partial;
mod repair;

use std::collections::HashMap;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use chrono::{DateTime, Utc};
use tracing::warn;

pub use self::live::{Digest, Live};
pub use self::merge::file_size;
pub use self::partial::PartialRows;
use super::commit::paths;
use super::commit::{Commit, DataFile, Derivation, Layout, Log, Operation, unless_broken};
use super::data::{Keyed, Output, Records, Rows, Staged};
use super::load::LoadRequest;
use super::load::refuse_clear_columns;
use super::opening::{Opened, Search};
use super::{Lake, LakeOptions};
use crate::table::TableName;
use crate::table::{self, TableSettings};

/// Each merge supersedes files, so the history's retention would keep a copy for every run.
pub const CURRENT_RETENTION: Duration = Duration::from_secs(6 * 3600);

const ATTEMPTS: usize = 3;

/// What bringing a current table up to date has done to it.
#[derive(Clone, Debug, Default)]
pub struct Merged {
    pub rows: u64,
    pub inserted: u64,
    pub updated: u64,
    pub deleted: u64,
    /// It was missing, or lagged by more than the table's last load.
    pub was_behind: bool,
    /// When it last met something that only a check against the source can settle.
    pub doubted_at: Option<DateTime<Utc>>,
    pub warning: Option<String>,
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
        // A pin, a restore or an erasure may be at work on either table.
        for _ in 1..ATTEMPTS {
            match self.try_to_derive(landed, request).await {
                Err(error) if !error.is::<merge::UnlikeRows>() => tracing::debug!("{error:#}"),
                outcome => return outcome,
            }
        }
        self.try_to_derive(landed, request).await
    }

    /// The same with no config or source at hand, by the key that the current table has stored.
    pub(super) async fn follow_history(&self, landed: &Self, table: &TableName) -> Result<Merged> {
        let derived = self.log(table).require(table).await?.lineage.derived;
        let history = landed.log(table).require(table).await?;
        let mut settings = TableSettings {
            records: history
                .increment
                .map(|definition| definition.records)
                .unwrap_or_default(),
            ..TableSettings::default()
        };
        if let Some(keying) = derived.and_then(|derived| derived.keying) {
            (settings.key, settings.version, settings.deleted) =
                (keying.key, keying.version, Some(keying.deleted));
        }
        let request = LoadRequest {
            table: table.clone(),
            settings,
            run_id: paths::upkeep_run("derive"),
            ..LoadRequest::default()
        };
        self.derive(landed, &request).await
    }

    /// `current`, if that has this lake's table as a current table.
    pub(super) async fn its_current<'a>(
        &self,
        table: &TableName,
        current: Option<&'a Self>,
    ) -> Result<Option<&'a Self>> {
        let Some(current) = current else {
            return Ok(None);
        };
        let has_landed = current.log(table).current().await?.is_some();
        Ok((has_landed && current.is_derived_from(self, table).await).then_some(current))
    }

    async fn try_to_derive(&self, landed: &Self, request: &LoadRequest) -> Result<Merged> {
        let table = &request.table;
        let (log, _, history) = landed
            .open_table(table, Search::Quick)
            .await?
            .landed(table)?;
        let wanted = Derivation::of(
            landed,
            &history,
            &request.settings,
            request.columns.as_deref(),
        )?;
        let mut opened = self.open_to_load(table, true).await?;
        refuse_clear_columns(
            &opened.log,
            table,
            opened.commit.as_ref(),
            &history.lineage.hidden,
        )
        .await?;
        let mut base = None;
        if let Some(commit) = &opened.commit {
            self.check_owner(commit, &wanted, &history, request.full_refresh)
                .await?;
            // The erasure was not given this lake, or has yet to reach it.
            let revision = history.lineage.erasures.clone();
            if commit.lineage.erasures != revision {
                self.obey(table, &landed.erasures(table).await?, revision)
                    .await?;
                opened = self.open_to_load(table, true).await?;
            }
            base = opened.rows_if_derived_from(&log, &history, &wanted).await?;
        }
        let deriving = Deriving {
            lake: self,
            opened,
            log,
            history,
            wanted,
            request,
        };
        if base.is_some() {
            match deriving.catch_up(base).await {
                Ok(merged) => return Ok(merged),
                Err(error) if error.is::<merge::UnlikeRows>() => return Err(error),
                Err(error) => warn!("{table}: its current table is built anew: {error:#}"),
            }
        }
        deriving.catch_up(None).await
    }

    /// Whether the table has a folder here, by one listing for all.
    pub async fn has_folders(&self) -> Result<impl Fn(&TableName) -> bool + use<>> {
        let folders = std::collections::HashSet::<_>::from_iter(self.table_folders().await?);
        Ok(move |table: &TableName| folders.contains(&super::store::folder_of(table)))
    }

    /// Whether the table here may be the current table of the one in `landed`, and is not another's.
    pub async fn is_derived_from(&self, landed: &Self, table: &TableName) -> bool {
        let Ok(Some(commit)) = self.log(table).current().await else {
            return true;
        };
        let history = landed.log(table).current().await.ok().flatten();
        match (commit.lineage.derived, history) {
            (Some(derived), _) if derived.lake == landed.location() => true,
            (Some(derived), Some(history)) => {
                derived.history == history.lineage.history && has_moved(&derived, &history).await
            }
            _ => false,
        }
    }

    /// A run into a scratch folder must not replace what production's readers see.
    async fn check_owner(
        &self,
        current: &Commit,
        wanted: &Derivation,
        history: &Commit,
        is_refresh: bool,
    ) -> Result<()> {
        let (table, here) = (&current.table, self.location());
        let derived = current.lineage.derived.as_ref().with_context(|| {
            format!("{here} holds {table} as a landed table; give `current_to` a folder of its own")
        })?;
        let is_own = match derived.lake == wanted.lake {
            true => derived.history == wanted.history || is_refresh,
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
    let there = old.log(&history.table).current().await;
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
            if hides_marker
                && settings.deleted.is_none()
                && settings.records != table::Records::Current
            {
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
            .commit
            .as_ref()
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

struct Deriving<'a> {
    lake: &'a Lake,
    opened: Opened,
    /// The landed table's, and its newest commit.
    log: Log,
    history: Commit,
    wanted: Derivation,
    request: &'a LoadRequest,
}

impl Deriving<'_> {
    /// With no `base`, the table is built anew.
    async fn catch_up(&self, base: Option<Rows>) -> Result<Merged> {
        let before = self.opened.commit.as_ref();
        let derived = before.and_then(|commit| commit.lineage.derived.as_ref());
        let merged_rows = derived
            .filter(|_| base.is_some())
            .map(|derived| derived.rows);
        if let (Some(commit), Some(derived)) = (before, derived)
            && merged_rows == Some(self.wanted.rows)
        {
            return Ok(Merged {
                rows: commit.rows,
                doubted_at: derived.doubted_at,
                warning: self.opened.mirror.follow(commit).await,
                ..Merged::default()
            });
        }
        let output = Output {
            folder: self.opened.log.folder.clone(),
            run_id: self.request.run_id.clone(),
            encoder: self.lake.options.encoder.clone(),
            has_cursor: false,
        };
        let mut staged = output.staged();
        let base = base.zip(merged_rows);
        let merged = self.write_and_commit(base, &output, &mut staged).await;
        let was_behind = derived.is_none_or(|derived| derived.commit + 1 < self.wanted.commit);
        let merged = merged.map(|merged| Merged {
            was_behind,
            ..merged
        });
        staged.delete().await;
        merged
    }

    async fn write_and_commit(
        &self,
        base: Option<(Rows, u64)>,
        output: &Output,
        staged: &mut Staged,
    ) -> Result<Merged> {
        let (history, before) = (&self.history, self.opened.commit.as_ref());
        let mut shape = history.shape.of_source();
        shape.layouts = vec![Layout::default()];
        self.opened.mirror.admit(&shape)?;
        let keyed = Keyed::of(&history.shape, &self.request.settings);
        let mut draft = match self.wanted.keying {
            // A table that is landed whole is its own current table, byte for byte.
            None => {
                let mut draft = Draft::default();
                for file in self.log.files(history).await? {
                    draft
                        .files
                        .push(output.copy(&self.log.folder, &file, staged).await?);
                }
                draft.merged.inserted = history.rows;
                draft
            }
            Some(_) => {
                let keyed = keyed?.context("it has no key")?;
                let merge = merge::Merge {
                    records: Records::of(&self.log, history, keyed).await?,
                    schema: shape.schema(),
                    output,
                    memory: self.lake.index_memory(),
                };
                merge.apply(base, staged).await?
            }
        };
        staged.confirm().await?;

        // The source may have filled a new column in for rows that had landed.
        let is_same_life = |c: &&Commit| {
            c.lineage
                .derived
                .as_ref()
                .is_some_and(|d| d.life == self.wanted.life)
        };
        let gains_column = before
            .filter(is_same_life)
            .is_some_and(|before| shape.columns.len() > before.shape.columns.len());
        let reads_old_variations = self.request.settings.records == table::Records::AllVariations;
        let mut commit = Commit::after(
            before,
            &history.table,
            &output.run_id,
            Operation::Full,
            shape,
        );
        let doubted_before = commit
            .lineage
            .derived
            .take()
            .and_then(|derived| derived.doubted_at);
        let has_doubt = gains_column || (draft.raises_doubt && !reads_old_variations);
        let doubted_at = has_doubt.then(Utc::now).or(doubted_before);
        commit.lineage.derived = Some(Derivation {
            doubted_at,
            ..self.wanted.clone()
        });
        commit.lineage.hidden = history.lineage.hidden.clone();
        commit.lineage.erasures = history.lineage.erasures.clone();
        commit.clear_files();
        commit.add_files(std::mem::take(&mut draft.files));

        // Whatever another writer has done, these files are the whole table as of `history`.
        while !staged.commit(&self.opened.log, &mut commit).await? {
            let winner = self.opened.log.require(&history.table).await?;
            let is_upkeep = Some(winner.last_load) == before.map(|before| before.last_load);
            ensure!(
                is_upkeep,
                "another writer ({}) committed it first; run again",
                winner.run_id
            );
            (commit.number, commit.last_load) = (winner.number + 1, winner.number + 1);
            commit.lineage.guarded |= winner.lineage.guarded;
            (commit.parent, commit.shut_out) = (Some(winner.id), winner.shut_out);
            let kept = self.opened.log.files(&commit).await?;
            for file in &kept {
                super::data::check_size(&output.folder, file).await?;
            }
        }
        Ok(Merged {
            rows: commit.rows,
            doubted_at,
            warning: self.opened.mirror.follow(&commit).await,
            ..draft.merged
        })
    }
}
