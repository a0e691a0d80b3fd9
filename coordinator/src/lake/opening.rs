//! Opening a table. Its newest commit is believed only if nothing in its folder came later: a table
//! that went on from an older one would lose rows, and `prune` would take their files for orphans.

use std::collections::BTreeSet;

use anyhow::{Context, Result, bail};
use tracing::warn;

use super::Lake;
use super::commit::{Broken, Commit, DataFile, Log, paths, unless_broken};
use super::delta::Mirror;
use super::store::Object;
use crate::table::TableName;

pub struct Opened {
    pub log: Log,
    pub mirror: Mirror,
    /// `None` if the table has never landed.
    pub commit: Option<Commit>,
}

/// How much of a table's folder is searched for signs of lost commits.
#[derive(Clone, Copy)]
pub enum Search<'a> {
    /// Lists no files unless a run began after that of the newest commit, which is rare.
    Quick,
    /// This listing of all of it, which no wrong clock can mislead.
    Among(&'a [Object]),
}

impl Opened {
    pub fn landed(self, table: &TableName) -> Result<(Log, Mirror, Commit)> {
        let commit = self.commit.with_context(|| self.log.not_landed(table))?;
        Ok((self.log, self.mirror, commit))
    }
}

impl Lake {
    /// Every command reaches a table through here. Fails with `Broken` if commits are lost.
    pub(super) async fn open_table(&self, table: &TableName, search: Search<'_>) -> Result<Opened> {
        let log = self.log(table);
        let (mirror, mut commit) = tokio::try_join!(self.mirror(&log), log.current_of(table))?;
        loop {
            let sign = self.sign_of_loss(table, &mirror, commit.as_ref(), search);
            let Some(sign) = sign.await? else {
                return Ok(Opened {
                    log,
                    mirror,
                    commit,
                });
            };
            // Each sign is left after its commit, so that of a run in progress is explained by now.
            let number = |commit: &Option<Commit>| commit.as_ref().map_or(0, |c| c.number);
            let now = log.current_of(table).await?;
            if number(&now) == number(&commit) {
                bail!(log.lost(number(&now), &sign));
            }
            commit = now;
        }
    }

    /// With `replaces`, a broken table opens as an empty one whose numbers go on past all that were
    /// used, so that its old files are kept for the retention.
    pub(super) async fn open_to_load(&self, table: &TableName, replaces: bool) -> Result<Opened> {
        match self.open_table(table, Search::Quick).await {
            Err(error) if replaces && error.is::<Broken>() => {
                warn!("{table}: its commits are damaged or lost, and it is landed anew");
                let mut log = self.log(table);
                let mirror = self.mirror(&log).await?;
                log.lost_up_to = highest_used(&log, &mirror, &log.folder.list().await?).await?;
                Ok(Opened {
                    log,
                    mirror,
                    commit: None,
                })
            }
            other => other,
        }
    }

    /// What shows that a commit was made after `newest`, in words.
    pub(super) async fn sign_of_loss(
        &self,
        table: &TableName,
        mirror: &Mirror,
        newest: Option<&Commit>,
        search: Search<'_>,
    ) -> Result<Option<String>> {
        let log = self.log(table);
        let number = newest.map_or(0, |commit| commit.number);
        if let Some(shown) = mirror.ahead_of(number).await? {
            return Ok(Some(format!("the Delta log shows commit {shown}")));
        }
        let is_later = |run: &str| newest.is_none_or(|commit| run > commit.run_id.as_str());
        let listed;
        let objects = match search {
            Search::Among(objects) => objects,
            Search::Quick => {
                let folders = log.folder.folders().await?;
                if !folders
                    .iter()
                    .any(|run| paths::is_run(run) && is_later(run))
                {
                    return Ok(None);
                }
                listed = log.folder.list().await?;
                &listed
            }
        };
        let paths = || objects.iter().map(|object| object.path.as_str());
        let copies = paths().filter(|path| paths::number_of_copy(path).is_some());
        if let Some(copy) = copies
            .clone()
            .find(|c| paths::number_of_copy(c) > Some(number))
        {
            return Ok(Some(format!("{copy} is the copy of a later one")));
        }

        let with_data = paths().filter(|path| paths::is_data(path));
        let mut runs: BTreeSet<_> = with_data.filter_map(paths::run_of).collect();
        runs.retain(|run| is_later(run));
        let mut leaves_copies = false;
        for run in copies.filter_map(paths::run_of) {
            runs.remove(run);
            leaves_copies |= newest.is_some_and(|commit| commit.run_id == run);
        }
        for run in runs {
            let has_landed = match self.account(run, table).await? {
                Some(account) => account.has_landed,
                // Upkeep lands no row, but shows that there was something to keep up.
                None if paths::upkeep_of(run).is_some() => newest.is_none(),
                // Only the reports of runs that ended expire, and those leave no orphans as a rule.
                None => !leaves_copies,
            };
            if has_landed && !log.knows(run, newest).await? {
                return Ok(Some(format!("run {run} landed files that no commit lists")));
            }
        }
        Ok(None)
    }
}

/// The highest number that any commit is known to have had, and at least 1.
pub async fn highest_used(log: &Log, mirror: &Mirror, objects: &[Object]) -> Result<u64> {
    let stored = objects.iter().filter_map(|o| paths::number_of(&o.path));
    let named = [log.hint().await?, mirror.ahead_of(0).await?];
    Ok(stored.chain(named.into_iter().flatten()).fold(1, u64::max))
}

impl Log {
    /// Whether an earlier commit is the run's, or `newest` or the oldest lists a file of it. The
    /// oldest stands for those that were pruned.
    async fn knows(&self, run: &str, newest: Option<&Commit>) -> Result<bool> {
        let Some(newest) = newest else {
            return Ok(false);
        };
        let is_its = |file: &DataFile| paths::run_of(&file.path) == Some(run);
        if self.files(newest).await?.iter().any(is_its) {
            return Ok(true);
        }
        let mut is_oldest = true;
        for (number, _) in self.records().await?.into_iter().rev() {
            let commit = unless_broken(self.read(number).await)?.flatten();
            let Some(commit) = commit.filter(|_| number < newest.number) else {
                continue;
            };
            let mut files = Vec::new();
            if std::mem::take(&mut is_oldest) {
                files = unless_broken(self.files(&commit).await)?.unwrap_or_default();
            }
            if commit.run_id == run || files.iter().any(is_its) {
                return Ok(true);
            }
        }
        Ok(false)
    }
}
