//! Making a load's files current.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use chrono::{DateTime, Utc};

use super::drift::{self, Plan};
use super::part::Seen;
use super::same::has_same_rows;
use super::target::{Target, explain_misfit};
use super::watermark::Circumstances;
use super::{Finished, IdleRead, Load, definition};
use crate::lake::commit::{Commit, DataFile, Lineage, Operation, Progress};
use crate::lake::data::{FileReader, Staged};
use crate::lake::store::unique_id;

#[derive(Clone, Debug, Default)]
pub struct Committed {
    /// Rows that this load added.
    pub rows: u64,
    /// Rows that the table now has.
    pub total_rows: u64,
    /// The table's data is not as it was, or is not known to be.
    pub changed: bool,
    /// Files that this load wrote, and their size.
    pub files: usize,
    pub bytes: u64,
    pub watermark: Option<String>,
    /// The same, in the cursor's own unit.
    pub highest_cursor: Option<i64>,
    /// When the table was last loaded, by this load or an earlier one.
    pub loaded_at: DateTime<Utc>,
    /// Set if there was nothing to commit.
    pub idle: Option<IdleRead>,
    /// How the columns have changed, in words.
    pub drift: Vec<String>,
    pub warnings: Vec<String>,
    pub encode: Duration,
    pub upload: Duration,
}

/// What a commit is to change.
struct Change<'a> {
    plan: &'a Plan,
    progress: Progress,
    /// The landed files that stay, where that is not all of them.
    kept: Option<Vec<DataFile>>,
    added: Vec<DataFile>,
}

impl Load {
    /// Makes the parts' files current, together with the watermark. On failure they are deleted,
    /// unless the store left it unknown whether the commit was made.
    pub async fn commit(&self, parts: Vec<Finished>) -> Result<Committed> {
        let mut staged = self.output.staged();
        let committed = self.try_commit(parts, &mut staged).await;
        staged.delete().await;
        committed
    }

    /// In place of an increment that is known to find nothing. It only brings a Delta log up to date.
    pub async fn pass(&self) -> Result<Committed> {
        let (_, commit) = self.landed()?;
        let (highest_cursor, loaded_at) = (self.progress.watermark, commit.loaded_at);
        let idle = self.request.idle.clone();
        Ok(Committed {
            total_rows: commit.rows,
            watermark: (self.from.zip(highest_cursor)).map(|((kind, _), at)| kind.show(at)),
            highest_cursor,
            loaded_at,
            idle: idle.filter(|idle| idle.loaded_at == loaded_at),
            warnings: Vec::from_iter(self.mirror.follow(&commit).await),
            ..Committed::default()
        })
    }

    async fn try_commit(&self, mut parts: Vec<Finished>, staged: &mut Staged) -> Result<Committed> {
        // The parts stay until the end, since dropping one frees the rows that it matched.
        let (target, seen, circumstances) = gather(&mut parts, staged)?;
        let (plan, reach) = (&target.plan, target.reach.as_ref());
        let added_rows = staged.files.iter().map(|file| file.rows).sum();
        let mut warnings = Vec::from_iter(self.check_shrink(added_rows).await?);
        let mut progress = Progress::default();
        if let Some(reach) = reach {
            let reviewed = self.review(&parts, reach, &seen, &circumstances).await?;
            progress = reviewed.0;
            warnings.extend(reviewed.1);
        }
        if self.base.is_none() && staged.files.is_empty() {
            staged.absorb(self.output.empty_file(plan.schema.clone(), 0).await?);
        }
        let added = staged.files.clone();
        let kept = match &self.base {
            None => Some(Vec::new()),
            Some(_) if plan.retyped.is_empty() => None,
            Some(base) => {
                let rewritten = self.rewrite(base, plan, staged).await;
                Some(rewritten.map_err(explain_misfit)?)
            }
        };
        staged.confirm().await?;

        let mut committed = Committed {
            rows: added_rows,
            total_rows: 0,
            changed: added_rows > 0 || !plan.drift.is_empty(),
            files: staged.files.len(),
            bytes: staged.files.iter().map(|file| file.bytes).sum(),
            watermark: reach
                .zip(progress.watermark)
                .map(|(reach, at)| reach.kind.show(at)),
            highest_cursor: progress.watermark,
            loaded_at: self.began,
            idle: None,
            drift: match (&self.base, &self.current) {
                (None, Some(old)) => drift::between(&old.shape.columns, &plan.shape.columns),
                _ => plan.drift.clone(),
            },
            warnings,
            encode: staged.encode,
            upload: staged.upload,
        };
        let change = Change {
            plan,
            progress,
            kept,
            added,
        };
        let commit = match self
            .base
            .as_deref()
            .filter(|base| self.is_idle(base, &change))
        {
            Some(base) => {
                let (loaded_at, progress) = (base.loaded_at, change.progress);
                committed.idle = Some(IdleRead {
                    loaded_at,
                    progress,
                });
                base.clone()
            }
            None => self.append(&change, staged).await?,
        };
        if self.base.is_none() {
            committed.changed = match &self.current {
                Some(before) => !has_same_rows(&self.log, before, &commit).await,
                None => true,
            };
        }
        (committed.total_rows, committed.loaded_at) = (commit.rows, commit.loaded_at);
        committed.warnings.extend(self.mirror.follow(&commit).await);
        Ok(committed)
    }

    /// Gives the landed files their new types, and returns the files that then hold their rows.
    async fn rewrite(
        &self,
        base: &Commit,
        plan: &Plan,
        staged: &mut Staged,
    ) -> Result<Vec<DataFile>> {
        let folder = &self.log.folder;
        let mut kept = Vec::new();
        for file in self.log.files(base).await? {
            let held = FileReader::open(folder, &file).await?.schema().clone();
            if !plan.retyped.iter().any(|name| held.index_of(name).is_ok()) {
                kept.push(file);
                continue;
            }
            let rewritten = self.output.rewrite(&[file], plan.schema.clone()).await?;
            kept.extend(rewritten.files.iter().cloned());
            staged.absorb(rewritten);
        }
        Ok(kept)
    }

    /// Whether the commit that is there serves as well as a new one would.
    fn is_idle(&self, base: &Commit, change: &Change) -> bool {
        change.added.is_empty()
            && change.plan.shape == base.shape
            && change.progress.is_covered_by(&base.progress)
            && self.lineage(change) == base.lineage
            && definition::of(&self.request.settings) == base.increment
    }

    async fn append(&self, change: &Change<'_>, staged: &mut Staged) -> Result<Commit> {
        let mut current = self.current.as_deref().cloned();
        let last_load = current.as_ref().map(|commit| commit.last_load);
        loop {
            let mut commit = self.commit_after(current.as_ref(), change);
            if staged.commit(&self.log, &mut commit).await? {
                return Ok(commit);
            }

            // A compaction changes no row, so this load still holds on top of it.
            let winner = self.log.require(&self.request.table).await?;
            let keeps_old_files = change.kept.as_ref().is_some_and(|kept| !kept.is_empty());
            if Some(winner.last_load) != last_load || keeps_old_files {
                bail!(
                    "another writer ({}) committed this table first, so this load was dropped and \
                     nothing is lost; let one run at a time land a table",
                    winner.run_id
                );
            }
            current = Some(winner);
        }
    }

    fn commit_after(&self, current: Option<&Commit>, change: &Change) -> Commit {
        let request = &self.request;
        let operation = match self.base {
            Some(_) => Operation::Increment,
            None => Operation::Full,
        };
        let shape = change.plan.shape.clone();
        let mut commit = Commit::after(current, &request.table, &request.run_id, operation, shape);
        commit.increment = definition::of(&request.settings);
        commit.progress = change.progress.clone();
        commit.lineage = self.lineage(change);
        commit.lineage.guarded |= current.is_some_and(|current| current.lineage.guarded);
        if let Some(kept) = &change.kept {
            commit.clear_files();
            commit.add_files(kept.iter().cloned());
        }
        commit.add_files(change.added.iter().cloned());
        commit
    }

    fn lineage(&self, change: &Change) -> Lineage {
        let before = self.current.as_ref().map(|commit| &commit.lineage);
        let mut lineage = match &self.base {
            Some(base) => base.lineage.clone(),
            None => Lineage {
                source: before.and_then(|before| before.source.clone()),
                history: before.and_then(|before| before.history.clone()),
                guarded: self.is_guarded,
                erasures: before.map_or(self.erasures.revision(), |before| before.erasures.clone()),
                whole_rows: Some(change.added.iter().map(|file| file.rows).sum()),
                ..Lineage::default()
            },
        };
        lineage.source = self.request.source.clone().or(lineage.source);
        lineage.catalog = self.request.settings.catalog.clone();
        lineage.primary_key = match (&self.request.settings.primary_key, before) {
            (untold, Some(before)) if untold.is_empty() => before.primary_key.clone(),
            (told, _) => told.clone(),
        };
        lineage.fitted = definition::column_names(&self.request.settings);
        lineage.hidden = self.request.settings.hidden.clone();
        lineage.history.get_or_insert_with(unique_id);
        lineage.life.get_or_insert_with(unique_id);
        if let Some(base) = self.base.as_ref().filter(|_| !change.added.is_empty()) {
            lineage.note_read(base.rows);
        }
        lineage
    }
}

/// Moves the parts' files into `staged`, and adds up what they saw.
fn gather(
    parts: &mut [Finished],
    staged: &mut Staged,
) -> Result<(Arc<Target>, Seen, Circumstances)> {
    let (mut seen, mut all) = (Seen::default(), Circumstances::default());
    for part in parts.iter_mut() {
        staged.take_from(&mut part.staged);
        seen.add(part.seen.clone());
        all.open.append(&mut part.circumstances.open);
        all.ceiling = all.ceiling.or(part.circumstances.ceiling.take());
    }
    let target = &parts
        .first()
        .context("a load needs at least one part")?
        .target;
    ensure!(
        parts.iter().all(|part| Arc::ptr_eq(&part.target, target)),
        "the table's ranges came with different columns or types; run again"
    );
    Ok((target.clone(), seen, all))
}
