//! Compacting and pruning between runs.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use anyhow::Result;
use tracing::{info, warn};

use super::counters::Counters;
use crate::lake::{CompactOptions, Lake, PruneOptions, Pruned};
use crate::report::{Report, TableReport, TableStatus, expire_reports, prune_half_written};
use crate::run::Runner;
use crate::table::TableName;
use crate::words::counted;

/// Pruning reads every commit within the retention, which is too much to do after each run.
const PRUNES_PER_RETENTION: u32 = 24;

pub struct Upkeep {
    /// Merging each hour's file at once would rewrite the same rows every hour.
    compact_after: usize,
    looked_at: HashSet<TableName>,
    retention: Duration,
    last_pruned: Option<Instant>,
    current_retention: Duration,
    last_pruned_current: Option<Instant>,
}

impl Upkeep {
    /// A table is compacted once that would leave it `compact_after` fewer files, or mend one.
    pub fn new(compact_after: usize, retention: Duration, current_retention: Duration) -> Self {
        Self {
            current_retention,
            compact_after,
            looked_at: HashSet::new(),
            retention,
            last_pruned: None,
            last_pruned_current: None,
        }
    }

    /// Touches only the run's own tables. A failure is logged and counted, and harms no table.
    pub(super) async fn follow(&mut self, report: &Report, runner: &Runner, counters: &Counters) {
        let lake = &runner.lake;
        for table in report
            .tables
            .iter()
            .filter(|table| table.status == TableStatus::Ok)
        {
            // Each table is looked at once even if it is idle, since its files may be outdated.
            let has_grown = table.increment && table.files > 0;
            if !self.looked_at.insert(table.table.clone()) && !has_grown {
                continue;
            }
            if let Err(error) = self.compact(lake, table, counters).await {
                self.looked_at.remove(&table.table);
                warn!("{} was not compacted: {error:#}", table.name);
                counters.upkeep_failures.inc();
            }
        }
        if let Some(current) = &runner.current {
            self.prune_current(current, report, counters).await;
        }
        let interval = self.retention / PRUNES_PER_RETENTION;
        let is_due = self
            .last_pruned
            .is_none_or(|last| last.elapsed() >= interval);
        if is_due && !report.tables.is_empty() {
            self.last_pruned = Some(Instant::now());
            self.prune(runner, report, counters).await;
        }
    }

    /// Merges keep a current table's files in shape, so it needs no compaction.
    async fn prune_current(&mut self, current: &Lake, report: &Report, counters: &Counters) {
        let options = PruneOptions {
            retention: self.current_retention,
            ..PruneOptions::default()
        };
        let is_due = self
            .last_pruned_current
            .is_none_or(|last| last.elapsed() >= self.current_retention / 2);
        if !is_due {
            return;
        }
        self.last_pruned_current = Some(Instant::now());
        for table in report.tables.iter().filter(|table| table.current.is_some()) {
            match current.prune(&table.table, options).await {
                Ok(pruned) => drop(counters.pruned_files.inc_by(pruned.files.len() as u64)),
                Err(error) => {
                    warn!(
                        "the current table of {} was not pruned: {error:#}",
                        table.name
                    );
                    counters.upkeep_failures.inc();
                }
            }
        }
    }

    async fn compact(&self, lake: &Lake, entry: &TableReport, counters: &Counters) -> Result<()> {
        let table = &entry.table;
        let options = CompactOptions::default();
        let trial = CompactOptions {
            dry_run: true,
            ..options
        };
        let planned = lake.compact(table, trial).await?;
        let fewer = planned.files_before - planned.files_after;
        let is_worth_it = entry.increment && fewer >= self.compact_after.max(1);
        if !is_worth_it && planned.outdated == 0 {
            return Ok(());
        }
        let done = lake.compact(table, options).await?;
        info!(
            "{table}: compacted {} files into {}",
            done.files_before, done.files_after
        );
        counters.compactions.inc();
        Ok(())
    }

    async fn prune(&self, runner: &Runner, report: &Report, counters: &Counters) {
        let lake = &runner.lake;
        let options = PruneOptions {
            retention: self.retention,
            ..PruneOptions::default()
        };
        let mut files = 0;
        let mut note = |name: &str, outcome: Result<Pruned>| match outcome {
            Ok(pruned) => files += pruned.files.len() as u64,
            Err(error) => {
                warn!("{name} was not pruned: {error:#}");
                counters.upkeep_failures.inc();
            }
        };
        // A table that never started has nothing new, and may be a mistyped name.
        for table in report.tables.iter().filter(|t| t.started_at.is_some()) {
            note(&table.name, lake.prune(&table.table, options).await);
        }
        note("_runs", prune_half_written(lake, options).await);
        let expired = expire_reports(lake, Some(&runner.job), self.retention, false);
        note("_runs", expired.await);
        if files > 0 {
            info!("pruned {}", counted(files, "file"));
            counters.pruned_files.inc_by(files);
        }
    }
}
