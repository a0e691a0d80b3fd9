//! Run reports, kept in `_runs/`.

use anyhow::{Context, Result};
use bytes::Bytes;

use super::Lake;

pub(super) const RUNS: &str = "_runs";

impl Lake {
    /// Writes or replaces a run's report.
    pub async fn put_report(&self, run_id: &str, json: Bytes) -> Result<()> {
        self.root.put(&report_path(run_id), json).await
    }

    /// The runs that have a report, oldest first.
    pub async fn run_ids(&self) -> Result<Vec<String>> {
        let reports = self.root.child(RUNS).list().await?;
        let ids = reports.iter().filter_map(|r| r.path.strip_suffix(".json"));
        let mut ids: Vec<_> = ids.map(str::to_owned).collect();
        ids.sort();
        Ok(ids)
    }

    pub async fn report(&self, run_id: &str) -> Result<Bytes> {
        let report = self.find_report(run_id).await?;
        report.with_context(|| format!("{} has no run `{run_id}`", self.location()))
    }

    pub(super) async fn find_report(&self, run_id: &str) -> Result<Option<Bytes>> {
        self.root.get(&report_path(run_id)).await
    }
}

fn report_path(run_id: &str) -> String {
    format!("{RUNS}/{run_id}.json")
}
