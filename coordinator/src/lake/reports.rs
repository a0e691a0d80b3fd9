//! Run reports, kept in `_runs/`, and beside them the file in which each job keeps its standing.

use std::cmp::Reverse;
use std::collections::{BTreeSet, HashMap, HashSet};
use std::time::Duration;

use anyhow::{Context, Result};
use bytes::Bytes;
use chrono::{DateTime, NaiveDateTime, Utc};
use serde::Deserialize;

use super::store::{ID_TIME, Lock};
use super::{Lake, Pruned};
use crate::config::JobName;
use crate::table::Shard;
use crate::table::TableName;

pub(super) const RUNS: &str = "_runs";
const SHARDS: &str = "_shards";
/// This many of a job's latest reports stay whatever their age.
pub const RUNS_KEPT: usize = 48;

pub struct StoredStanding {
    pub shard: Option<Shard>,
    pub location: String,
    pub json: Bytes,
}

/// A run that has a report.
#[derive(Clone, PartialEq)]
pub struct StoredRun {
    pub id: String,
    /// When the report was last written, on the store's clock.
    pub stored_at: DateTime<Utc>,
    bytes: u64,
}

/// It sorts by time, and ends in the job's name so that a listing tells jobs apart.
pub fn new_run_id(now: DateTime<Utc>, job: &JobName) -> String {
    let (time, random) = (now.format(ID_TIME), rand::random::<u16>());
    format!("{time}-{random:04x}{}", job.suffix())
}

/// Only orders the reports. `None` unless the text is shaped like a run's id.
fn start_of_run(id: &str) -> Option<DateTime<Utc>> {
    let id = id.to_uppercase();
    Some(
        NaiveDateTime::parse_and_remainder(&id, ID_TIME)
            .ok()?
            .0
            .and_utc(),
    )
}

impl StoredRun {
    pub fn is_of(&self, job: &JobName) -> bool {
        self.job() == job.as_str()
    }

    fn job(&self) -> &str {
        self.id.splitn(3, '-').nth(2).unwrap_or_default()
    }

    /// A run on a fast clock must not stay the latest, and a copied report must not become it.
    fn started_at(&self) -> DateTime<Utc> {
        start_of_run(&self.id).map_or(self.stored_at, |time| time.min(self.stored_at))
    }
}

/// What the retention needs of a report.
#[derive(Deserialize)]
struct Outcomes {
    status: String,
    tables: Vec<Outcome>,
}

#[derive(Deserialize)]
struct Outcome {
    table: TableName,
    status: String,
    unread: Option<String>,
}

impl Lake {
    /// Writes or replaces a run's report.
    pub async fn put_report(&self, run_id: &str, json: Bytes) -> Result<()> {
        self.root.put(&report_path(run_id), json).await
    }

    /// Newest first.
    pub async fn runs(&self) -> Result<Vec<StoredRun>> {
        let reports = self.root.child(RUNS).list().await?.into_iter();
        let mut runs = Vec::from_iter(reports.filter_map(|report| {
            Some(StoredRun {
                id: report.path.strip_suffix(".json")?.to_owned(),
                stored_at: report.modified,
                bytes: report.bytes,
            })
        }));
        runs.sort_by_cached_key(|run| Reverse((run.started_at(), run.id.clone())));
        Ok(runs)
    }

    pub async fn report(&self, run_id: &str) -> Result<Bytes> {
        let report = self.find_report(run_id).await?;
        report.with_context(|| format!("{} has no run `{run_id}`", self.location()))
    }

    pub async fn find_report(&self, run_id: &str) -> Result<Option<Bytes>> {
        self.root.get(&report_path(run_id)).await
    }

    /// The job's own file first, if it has one, then those of its shards.
    pub async fn standings(&self, job: &JobName) -> Result<Vec<StoredStanding>> {
        let shards = self.root.child(&shards_folder(job)).list().await?;
        let shards = shards.iter().filter_map(|o| {
            o.path
                .strip_suffix(".json")?
                .replace("-of-", "/")
                .parse()
                .ok()
        });
        let mut stored = Vec::new();
        for shard in [None].into_iter().chain(Vec::from_iter(shards.map(Some))) {
            let path = standing_path(job, shard);
            let location = self.root.locate(&path);
            stored.extend(self.root.get(&path).await?.map(|json| StoredStanding {
                shard,
                location,
                json,
            }));
        }
        Ok(stored)
    }

    /// Shards at once would overwrite each other, so each has a file. The job's own replaces them.
    pub async fn put_standing(
        &self,
        job: &JobName,
        shard: Option<Shard>,
        json: Bytes,
    ) -> Result<()> {
        self.root.put(&standing_path(job, shard), json).await?;
        let shards = self.root.child(&shards_folder(job));
        if shard.is_none() {
            for object in shards.list().await? {
                shards.delete(&object.path).await?;
            }
        }
        Ok(())
    }

    /// The jobs that have a report.
    pub async fn jobs(&self) -> Result<Vec<JobName>> {
        let runs = self.runs().await?;
        let names = BTreeSet::from_iter(runs.iter().map(StoredRun::job));
        Ok(names
            .into_iter()
            .filter_map(|name| name.parse().ok())
            .collect())
    }

    /// Shards that have a sidecar each know nothing of one another, but they share the destination.
    pub async fn take_shards_turn(&self) -> Result<Lock> {
        Lock::take(self.root.child(SHARDS).child("turn")).await
    }

    /// Deletes the reports of one job, or of all, that are older than the retention. A table's last
    /// outcome and last landing stay, and so does a killed run's report, which vouches for its files.
    pub async fn expire_reports(
        &self,
        job: Option<&JobName>,
        retention: Duration,
        dry_run: bool,
    ) -> Result<Pruned> {
        let runs = self.runs().await?;
        // The store's clock has come at least this far, whatever ours says.
        let store_now = runs.iter().map(|run| run.stored_at).max();
        let is_old = |run: &StoredRun| {
            let by_store = store_now.unwrap_or_default() - run.stored_at;
            let age = by_store.min(self.root.now() - run.started_at());
            age.to_std().unwrap_or_default() >= retention
        };
        let mut jobs = HashMap::<&str, Vec<&StoredRun>>::new();
        for run in runs
            .iter()
            .filter(|run| job.is_none_or(|job| run.is_of(job)))
        {
            jobs.entry(run.job()).or_default().push(run);
        }
        let mut pruned = Pruned::default();
        for runs in jobs.values() {
            if !runs.iter().skip(RUNS_KEPT).any(|run| is_old(run)) {
                continue;
            }
            let mut told = HashSet::new();
            for (place, run) in runs.iter().enumerate() {
                let json = self.find_report(&run.id).await?.unwrap_or_default();
                // What cannot be read as a report may not be ours to delete.
                let Ok(report) = serde_json::from_slice::<Outcomes>(&json) else {
                    continue;
                };
                let mut is_needed = report.status == "running";
                for Outcome {
                    table,
                    status,
                    unread,
                } in report.tables
                {
                    let has_landed = status == "ok" && unread.as_deref() != Some("not_due");
                    is_needed |= has_landed && told.insert((table.clone(), "landing"));
                    is_needed |= told.insert((table, "outcome"));
                }
                if place >= RUNS_KEPT && is_old(run) && !is_needed {
                    let path = report_path(&run.id);
                    if !dry_run {
                        self.root.delete(&path).await?;
                    }
                    pruned.files.push(self.root.locate(&path));
                    pruned.bytes += run.bytes;
                }
            }
        }
        Ok(pruned)
    }
}

fn report_path(run_id: &str) -> String {
    format!("{RUNS}/{run_id}.json")
}

fn standing_path(job: &JobName, shard: Option<Shard>) -> String {
    match shard {
        None => format!("_job{}.json", job.suffix()),
        Some(Shard { index, count }) => format!("{}/{index}-of-{count}.json", shards_folder(job)),
    }
}

fn shards_folder(job: &JobName) -> String {
    format!("{SHARDS}/job{}", job.suffix())
}
