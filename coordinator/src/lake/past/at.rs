//! The state that `--at` names: a pin's, a run's, or that at a time.

use anyhow::{Context, Result, bail};
use chrono::{DateTime, NaiveDate, NaiveDateTime, Utc};
use futures::{StreamExt, stream};
use serde::Deserialize;
use std::collections::HashSet;

use super::pin::PinName;
use crate::lake::commit::{Column, Commit, Log, unless_broken};
use crate::lake::load::{drift_between, watermark_of};
use crate::lake::opening::Search;
use crate::lake::reports::start_of_run;
use crate::lake::{Lake, LakeOptions, PARALLEL_REQUESTS};
use crate::table::TableName;

const KEEP: &str = "`landfall pin` keeps a state past the retention, and `landfall pin --list` \
                    shows those that are kept";

/// A table under one commit.
pub struct State {
    pub commit: u64,
    pub committed_at: DateTime<Utc>,
    pub loaded_at: DateTime<Utc>,
    pub rows: u64,
    pub watermark: Option<String>,
    columns: Vec<Column>,
}

#[derive(Deserialize)]
struct RunTimes {
    updated_at: DateTime<Utc>,
}

impl State {
    fn of(commit: &Commit) -> Self {
        Self {
            commit: commit.number,
            committed_at: commit.committed_at,
            loaded_at: commit.loaded_at,
            rows: commit.rows,
            watermark: watermark_of(commit),
            columns: commit.shape.columns.clone(),
        }
    }

    /// How the columns change on the way to `other`, in words.
    pub fn drift_to(&self, other: &Self) -> Vec<String> {
        drift_between(&self.columns, &other.columns)
    }
}

impl Lake {
    pub async fn state_now(&self, table: &TableName) -> Result<State> {
        Ok(State::of(
            &self
                .open_table(table, Search::Quick)
                .await?
                .landed(table)?
                .2,
        ))
    }

    /// With its files, as `files` gives them.
    pub async fn state_at(&self, table: &TableName, at: &str) -> Result<(State, Vec<String>)> {
        let commit = self.commit_at(table, at).await?;
        Ok((State::of(&commit), self.locate_files(&commit).await?))
    }

    /// Its files were all there a moment ago. A pin's name comes before a run's or a time.
    pub(super) async fn commit_at(&self, table: &TableName, at: &str) -> Result<Commit> {
        let (log, at) = (self.log(table), at.trim());
        if let Ok(name) = at.parse::<PinName>() {
            if let Some(pinned) = log.pinned(name.as_str()).await? {
                return Ok(pinned.commit);
            } else if self.pin_named(&name).await?.is_some() {
                bail!(
                    "the pin `{name}` does not have this table; `landfall pin --list` shows what it has"
                );
            }
        }
        let (.., newest) = self.open_table(table, Search::Quick).await?.landed(table)?;
        let commit = match (start_of_run(at), parse_time(at)) {
            (Some(_), _) => self.commit_of_run(&log, &newest, at).await?,
            (_, Some(time)) => commit_by(&log, time).await?,
            _ => bail!(
                "`{at}` is no pin in {}, no run's id and no time; `landfall pin --list` and \
                 `landfall runs` list those, and a time is written as in 2026-01-31T18:00:00Z",
                self.location()
            ),
        };
        let files = unless_broken(log.files(&commit).await)?;
        let stored = HashSet::<_>::from_iter(log.folder.list().await?.into_iter().map(|o| o.path));
        match files.is_some_and(|files| files.iter().all(|file| stored.contains(&file.path))) {
            true => Ok(commit),
            false if commit.id == newest.id => Ok(commit),
            false => bail!("its state at {at} has been pruned; {KEEP}"),
        }
    }

    /// The last commit that the run made or, if it made none, the one that stood at its end.
    async fn commit_of_run(&self, log: &Log, newest: &Commit, run: &str) -> Result<Commit> {
        let is_its = |commit: &Commit| commit.run_id.eq_ignore_ascii_case(run);
        if let Some((commit, _)) = newest_where(log, is_its).await? {
            return Ok(commit);
        }
        // Reports lie beside the history.
        let lake = match &newest.lineage.derived {
            Some(derived) => Lake::open(&derived.lake, LakeOptions::default())?,
            None => self.clone(),
        };
        let runs = lake.runs().await?;
        let known = runs.iter().find(|known| known.id.eq_ignore_ascii_case(run));
        let known = known.with_context(|| {
            format!("there is no run `{run}`, or it has been pruned; `landfall runs` lists them")
        })?;
        let times: RunTimes = serde_json::from_slice(&lake.report(&known.id).await?)
            .with_context(|| format!("the report of run {run} is damaged"))?;
        commit_by(log, times.updated_at).await
    }
}

async fn commit_by(log: &Log, time: DateTime<Utc>) -> Result<Commit> {
    let shown = time.format("%F %T UTC");
    match newest_where(log, |commit| commit.committed_at <= time).await? {
        Some((commit, true)) => Ok(commit),
        None if unless_broken(log.read(1).await)?.flatten().is_some() => {
            bail!("it had not landed yet at {shown}")
        }
        _ => bail!("its state at {shown} has been pruned; {KEEP}"),
    }
}

/// Also tells whether the commit is the newest, or the one after it can still be read.
async fn newest_where(
    log: &Log,
    is_wanted: impl Fn(&Commit) -> bool,
) -> Result<Option<(Commit, bool)>> {
    let numbers = Vec::from_iter(log.records().await?.into_iter().map(|(number, _)| number));
    let mut reads = stream::iter(numbers)
        .map(|number| log.read(number))
        .buffered(PARALLEL_REQUESTS);
    let mut later: Option<u64> = None;
    while let Some(read) = reads.next().await {
        let Some(commit) = unless_broken(read)?.flatten() else {
            continue;
        };
        if is_wanted(&commit) {
            let is_sure = later.is_none_or(|later| later == commit.number + 1);
            return Ok(Some((commit, is_sure)));
        }
        later = Some(commit.number);
    }
    Ok(None)
}

/// With no zone it is in UTC, and a date alone is the start of that day.
fn parse_time(typed: &str) -> Option<DateTime<Utc>> {
    let text = typed.to_uppercase();
    let text = text
        .trim_end_matches("UTC")
        .trim_end_matches('Z')
        .trim_end()
        .replacen(' ', "T", 1);
    let layouts = ["%FT%T%.f", "%FT%R"];
    let zoned = |layout| DateTime::parse_from_str(&text, &format!("{layout}%#z")).ok();
    let plain = |layout| NaiveDateTime::parse_from_str(&text, layout).ok();
    let day = || text.parse::<NaiveDate>().ok().map(NaiveDateTime::from);
    let local = layouts.into_iter().find_map(plain).or_else(day);
    local.map(|time| time.and_utc()).or(layouts
        .into_iter()
        .find_map(zoned)
        .map(|time| time.to_utc()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_time_is_read_as_people_and_landfall_write_it() {
        let expected = "2026-01-31T18:00:00Z".parse().ok();
        for typed in [
            "2026-01-31T18:00:00Z",
            "2026-01-31t18:00z",
            "2026-01-31 18:00:00 UTC",
            "2026-01-31 18:00",
            "2026-01-31T19:00:00.000+01:00",
            "2026-01-31 13:00-05",
        ] {
            assert_eq!(parse_time(typed), expected, "{typed}");
        }
        assert_eq!(
            parse_time("2026-01-31"),
            "2026-01-31T00:00:00Z".parse().ok()
        );
        assert_eq!(parse_time("31/01/2026"), None);
    }
}
