//! Removing the files that nobody needs. A file goes only once the table has been shown to be whole
//! without it.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use futures::{StreamExt, TryStreamExt, stream};

use super::history::History;
use super::unneeded::Unneeded;
use super::verify::check_content;
use crate::lake::commit::{Commit, Log, Operation, paths, unless_broken};
use crate::lake::data::check_size;
use crate::lake::delta::Mirror;
use crate::lake::erase::is_locked;
use crate::lake::opening::{Opened, Search};
use crate::lake::reports::RUNS;
use crate::lake::store::{Clocks, Folder, Object};
use crate::lake::{Lake, PARALLEL_REQUESTS};
use crate::table::TableName;

#[derive(Clone, Copy, Debug)]
pub struct PruneOptions {
    /// How long a superseded file stays, for those who are still reading it.
    pub retention: Duration,
    /// How long a writer must have been silent to count as dead.
    pub silence: Duration,
    pub dry_run: bool,
}

impl Default for PruneOptions {
    fn default() -> Self {
        Self {
            retention: Duration::from_secs(7 * 24 * 3600),
            silence: Duration::from_secs(10 * 60),
            dry_run: false,
        }
    }
}

/// What was removed from one folder.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Pruned {
    /// Full paths or URLs.
    pub files: Vec<String>,
    pub bytes: u64,
    /// Old commits, their copies, and old entries and checkpoints of the Delta log.
    pub records: usize,
}

impl Lake {
    /// The tables that have a folder, sorted. Unlike `tables`, it takes in those whose first load
    /// was killed.
    pub async fn prunable_tables(&self) -> Result<Vec<TableName>> {
        self.tables_in(self.table_folders().await?, true).await
    }

    /// Removes the half-written reports of killed runs.
    pub async fn prune_reports(&self, options: PruneOptions) -> Result<Pruned> {
        let clocks = self.clocks(options).await?;
        let reports = self.root.child(RUNS);
        let unfinished = reports.unfinished().await?;
        let is_stale = |o: &&Object| clocks.have_passed(options.silence, o.modified, o.modified);
        remove(
            &reports,
            unfinished.iter().filter(is_stale).collect(),
            options.dry_run,
        )
        .await
    }

    /// Removes orphans, and the files and records that were superseded before the retention. From a
    /// table that is not whole it removes nothing.
    pub async fn prune(&self, table: &TableName, options: PruneOptions) -> Result<Pruned> {
        let clocks = self.clocks(options).await?;
        let folder = self.log(table).folder;
        let mut objects = folder.list().await?;
        objects.extend(folder.unfinished().await?);
        // Asked after the listing, which may have files that the erasure's commits do not yet name.
        ensure!(
            !is_locked(&folder).await?,
            "an erasure is at work on it or was cut short, so nothing was deleted; run the same \
             `landfall erase` again"
        );
        let Opened {
            log,
            mirror,
            commit,
        } = self.open_table(table, Search::Among(&objects)).await?;
        let mut history = match &commit {
            Some(commit) => History::read(&log, commit, clocks, options.retention).await?,
            None => History::default(),
        };
        // Read after the commits: a pin is there before its commit is superseded.
        let pins = log.pins().await?;
        for pinned in &pins {
            let is_whole = history.add(&log, &pinned.commit, false).await?;
            ensure!(
                is_whole,
                "the pin `{}` has lost a manifest; restore it, or unpin it",
                pinned.name
            );
        }
        if let Some(listing) = mirror.listing().await? {
            history.needed.extend(listing.files);
        }
        let mut unneeded = self
            .unneeded(table, &objects, &history, clocks, options.silence)
            .await?;
        if let Some(commit) = &commit {
            let whole = prove_whole(&log, commit, &objects, &history, &unneeded).await;
            whole.context("nothing was deleted, since older files may hold the last copy")?;
        }

        // A run that was seen to have ended has made its commit, so only commits that are read
        // after its report are sure to list whichever of its files are needed.
        if !unneeded.files.is_empty() {
            let silent = if options.dry_run {
                &[][..]
            } else {
                &unneeded.silent
            };
            let newest = shut_out(&log, &mirror, silent).await?;
            let known = commit.as_ref().map_or(0, |commit| commit.number);
            for number in known + 1..=newest {
                let later = log.read(number).await?;
                let later = later.context("another prune is at work on this table")?;
                ensure!(
                    history.add(&log, &later, false).await?,
                    "commit {number} is damaged"
                );
            }
            unneeded
                .files
                .retain(|file| !history.needed.contains(&file.path));
        }

        let mut records = unneeded.records;
        let versions = Vec::from_iter(pins.iter().filter_map(|pinned| pinned.delta_version));
        records.extend(
            mirror
                .expired(&objects, clocks, options.retention, &versions)
                .await?,
        );
        records.extend(&history.expired_records);
        // Files first: if this is cut short, their commits still tell what they are.
        let removed = unneeded.files.iter().chain(&records);
        let removed: HashSet<_> = removed.map(|object| &object.path).collect();
        let pruned = remove(&folder, unneeded.files, options.dry_run).await?;
        let records = remove(&folder, records, options.dry_run).await?.files.len();
        if !options.dry_run {
            remove_empty_runs(&folder, &objects, &removed).await?;
        }
        Ok(Pruned { records, ..pruned })
    }

    pub(in crate::lake) async fn clocks(&self, options: PruneOptions) -> Result<Clocks> {
        match self.root.clocks().await {
            Err(_) if options.dry_run => Ok(Clocks::own()),
            other => other,
        }
    }
}

/// Every current file must be there, and those that may have taken the place of one that is to go
/// must be undamaged too. So a file is read a few times at most, and not by every prune.
async fn prove_whole(
    log: &Log,
    commit: &Commit,
    objects: &[Object],
    history: &History,
    unneeded: &Unneeded<'_>,
) -> Result<()> {
    let mut files = log.files(commit).await?;
    let sizes: HashMap<_, _> = objects.iter().map(|o| (&o.path, o.bytes)).collect();
    for file in &files {
        if sizes.get(&file.path) != Some(&file.bytes) {
            check_size(&log.folder, file).await?;
        }
    }
    if !unneeded.has_unlisted_rows {
        let is_superseded = |file: &&Object| history.expired.contains(&file.path);
        let has_heirs = unneeded.files.iter().any(is_superseded);
        let Some(oldest) = history.oldest.as_ref().filter(|_| has_heirs) else {
            return Ok(());
        };
        let elders = unless_broken(log.files(oldest).await)?;
        let elders: HashSet<_> = elders.into_iter().flatten().map(|f| f.path).collect();
        files.retain(|file| !elders.contains(&file.path));
    }
    let checks: Vec<_> = files
        .iter()
        .map(|file| check_content(&log.folder, commit, file))
        .collect();
    stream::iter(checks).buffered(2).try_collect().await
}

/// Makes sure that these runs can never commit, and gives the number of the newest commit. One that
/// has stalled loses its number to this commit, and finds itself named there when it tries again.
async fn shut_out(log: &Log, mirror: &Mirror, runs: &[String]) -> Result<u64> {
    loop {
        let Some(base) = log.current().await? else {
            return Ok(0);
        };
        if runs.iter().all(|run| base.shut_out.contains(run)) {
            return Ok(base.number);
        }
        let (run, shape) = (paths::upkeep_run("prune"), base.shape.clone());
        let mut commit = Commit::after(Some(&base), &base.table, &run, Operation::Compact, shape);
        commit.shut_out = runs.to_vec();
        if log.append(&mut commit).await? {
            if let Some(warning) = mirror.follow(&commit).await {
                tracing::warn!("{}: {warning}", base.table);
            }
            return Ok(commit.number);
        }
    }
}

/// Those that failed runs left go too, but not one that a newer run may be about to fill.
async fn remove_empty_runs(
    folder: &Folder,
    objects: &[Object],
    removed: &HashSet<&String>,
) -> Result<()> {
    let newest = objects.iter().filter_map(|o| paths::run_of(&o.path)).max();
    let kept = objects.iter().filter(|o| !removed.contains(&o.path));
    let in_use: HashSet<_> = kept.filter_map(|o| o.path.split('/').next()).collect();
    let mut runs = folder.folders().await?;
    runs.retain(|run| paths::is_run(run) && Some(&**run) <= newest && !in_use.contains(&**run));
    folder.remove_empty(runs).await;
    Ok(())
}

pub(super) async fn remove(
    folder: &Folder,
    objects: Vec<&Object>,
    dry_run: bool,
) -> Result<Pruned> {
    let paths: BTreeSet<_> = objects.iter().map(|object| &object.path).collect();
    if !dry_run {
        let removals: Vec<_> = paths.iter().map(|path| folder.remove(path)).collect();
        let removals = stream::iter(removals).buffer_unordered(PARALLEL_REQUESTS);
        removals.try_collect::<()>().await?;
    }
    let location = folder.location();
    Ok(Pruned {
        files: paths
            .iter()
            .map(|path| format!("{location}/{path}"))
            .collect(),
        bytes: objects.iter().map(|object| object.bytes).sum(),
        records: 0,
    })
}
