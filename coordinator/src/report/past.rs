//! The reports of earlier runs, read back from the destination.

use std::cmp::Reverse;

use anyhow::Result;
use futures::{Stream, StreamExt, TryStreamExt, stream};
use tracing::warn;

use super::stored::StoredRun;
use super::{Report, RunStatus, TableReport, TableStatus};
use crate::config::JobName;
use crate::lake::Lake;
use crate::table::TableName;

/// A report of thousands of tables takes megabytes.
const READS_AT_ONCE: usize = 3;

#[derive(Default)]
pub struct PastRuns {
    /// Newest first.
    pub reports: Vec<Report>,
}

/// One job's, or else every job's. Newest first.
pub async fn latest_runs(
    lake: &Lake,
    job: Option<&JobName>,
    most: usize,
) -> Result<Vec<StoredRun>> {
    let mut runs = lake.runs().await?;
    runs.retain(|run| job.is_none_or(|job| run.is_of(job)));
    runs.truncate(most);
    Ok(runs)
}

/// In order. A damaged report is passed over with a warning, and one that was pruned without.
pub fn read_reports(lake: &Lake, runs: Vec<StoredRun>) -> impl Stream<Item = Result<Report>> {
    let reads = stream::iter(runs).map(move |run| async move {
        let json = lake.find_report(&run.id).await?;
        let parsed = json.and_then(|json| {
            let parsed = serde_json::from_slice::<Report>(&json);
            (parsed.inspect_err(|error| warn!("report {} is damaged: {error}", run.id))).ok()
        });
        let stored_at = Some(run.stored_at);
        anyhow::Ok(parsed.map(|report| Report {
            stored_at,
            ..report
        }))
    });
    (reads.buffered(READS_AT_ONCE)).filter_map(|read| std::future::ready(read.transpose()))
}

impl PastRuns {
    pub async fn load(lake: &Lake, job: Option<&JobName>, most: usize) -> Result<Self> {
        let runs = latest_runs(lake, job, most).await?;
        let mut reports: Vec<_> = read_reports(lake, runs).try_collect().await?;
        // Of two runs that start together, the one with the earlier id may take the later turn.
        reports.sort_by_key(|report| Reverse(report.no_later_than_stored(report.updated_at)));
        Ok(Self { reports })
    }

    /// How long the longest of the finished runs worked, leaving out any wait for its turn.
    pub fn longest_seconds(&self) -> f64 {
        let finished = (self.reports.iter()).filter(|report| report.status != RunStatus::Running);
        let lengths = finished.filter_map(|report| {
            let first = report.tables.iter().filter_map(|t| t.started_at).min()?;
            Some((report.updated_at - first).as_seconds_f64())
        });
        lengths.fold(0.0, f64::max)
    }

    /// The table's latest landing of the same kind: an increment says little of a whole load.
    pub fn last_landing(&self, table: &TableName, increment: bool) -> Option<&TableReport> {
        let mut landings = self.reports.iter().flat_map(|report| &report.tables);
        landings.find(|landing| {
            landing.table == *table
                && landing.status == TableStatus::Ok
                && !landing.is_not_due()
                && landing.increment == increment
        })
    }
}
