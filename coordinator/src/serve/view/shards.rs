//! The run that people mean when they name none, with its fellow shards if it has any.

use chrono::{DateTime, Utc};
use serde_json::Value;

use super::run::RunView;
use crate::report::{Report, RunStatus, TableStatus};

/// One run, or the latest run of each shard as if they were one.
pub struct Round {
    report: Report,
    is_lost: bool,
    lacks_shards: bool,
    /// Each shard's line. Empty for a run that is not shared out.
    pub shards: Vec<Value>,
}

/// One that is landing tables comes first, and otherwise the last. The first is that run, and the
/// others are its fellow shards.
pub fn current_round<'a>(reports: &[&'a Report], now: DateTime<Utc>) -> Vec<&'a Report> {
    let views = || {
        reports
            .iter()
            .map(|report| RunView::among(report, reports, now))
    };
    let rank = |view: &RunView| {
        let is_going = view.is_alive() && !view.is_followed;
        let updated_at = view.report.no_later_than_stored(view.report.updated_at);
        (
            is_going && view.report.totals.tables > 0,
            is_going,
            updated_at,
        )
    };
    let Some(lead) = views().max_by_key(rank).map(|view| view.report) else {
        return Vec::new();
    };
    let mut round = vec![lead];
    let Some(shard) = lead.shard else {
        return round;
    };
    let of = |index| {
        views().filter(move |view| {
            let theirs = view.report.shard.map(|shard| (shard.index, shard.count));
            view.report.job == lead.job && theirs == Some((index, shard.count))
        })
    };
    // What came before this shard's last good run belongs to an earlier round. A run of its own
    // that failed may only have been this round's first try.
    let earlier = of(shard.index).map(|view| view.report);
    let earlier =
        earlier.filter(|run| run.started_at < lead.started_at && run.status == RunStatus::Ok);
    let since = earlier
        .map(|run| run.started_at + (lead.started_at - run.started_at) / 2)
        .max();
    for index in (0..shard.count).filter(|index| *index != shard.index) {
        let fellow = of(index).max_by_key(rank).map(|view| view.report);
        round.extend(fellow.filter(|run| Some(run.updated_at) > since));
    }
    round
}

impl Round {
    /// `members` must have their tables. `all` are the reports that they are judged among.
    pub fn of(members: &[&Report], all: &[&Report], now: DateTime<Utc>) -> Option<Self> {
        let mut views = Vec::from_iter(
            members
                .iter()
                .map(|report| RunView::among(report, all, now)),
        );
        let mut round = Self {
            report: views.first()?.report.clone(),
            is_lost: views[0].is_lost,
            lacks_shards: false,
            shards: Vec::new(),
        };
        if let Some(shard) = round.report.shard {
            views.sort_by_key(|view| view.report.shard.map(|shard| shard.index));
            round.shards = views.iter().map(RunView::brief).collect();
            round.add_up(&views, shard.count);
        }
        Some(round)
    }

    /// One run by itself, even if it is a shard.
    pub fn alone(report: &Report, all: &[&Report], now: DateTime<Utc>) -> Self {
        Self {
            is_lost: RunView::among(report, all, now).is_lost,
            report: report.clone(),
            lacks_shards: false,
            shards: Vec::new(),
        }
    }

    pub fn view(&self) -> RunView<'_> {
        RunView::new(&self.report, self.is_lost)
    }

    /// As for a run, or `incomplete` where all that ran is well but a shard is missing.
    pub fn status(&self) -> String {
        match self.lacks_shards && self.report.status == RunStatus::Ok {
            true => "incomplete".to_owned(),
            false => self.view().status(),
        }
    }

    pub fn whole(&self) -> Value {
        let mut whole = self.view().whole();
        whole["status"] = self.status().into();
        whole["shards"] = self.shards.clone().into();
        whole
    }

    fn add_up(&mut self, views: &[RunView], count: u32) {
        let all = &mut self.report;
        (all.tables, all.logins, all.warnings) = Default::default();
        (all.totals, all.sessions, all.error, all.shard) = Default::default();
        for view in views {
            let (report, shard) = (
                view.report,
                view.report.shard.map_or(0, |shard| shard.index),
            );
            all.tables
                .extend(report.tables.iter().cloned().map(|mut table| {
                    if view.is_lost
                        && matches!(table.status, TableStatus::Pending | TableStatus::Running)
                    {
                        (table.status, table.error) = (
                            TableStatus::Failed,
                            Some(format!("shard {shard} was killed")),
                        );
                    }
                    table
                }));
            all.logins.extend(report.logins.iter().cloned());
            let remarks = report.error.iter().chain(&report.warnings);
            all.warnings
                .extend(remarks.map(|remark| format!("shard {shard}: {remark}")));
            all.started_at = all.started_at.min(report.started_at);
            all.updated_at = all.updated_at.max(report.updated_at);
            all.sessions += report.sessions;
            all.totals.queries += report.totals.queries;
            all.totals.source_bytes += report.totals.source_bytes;
            all.activity = all.activity.take().or(report.activity.clone());
            if report
                .after_run
                .as_ref()
                .is_some_and(|after| after.error.is_some())
            {
                all.after_run = report.after_run.clone();
            }
        }
        let has_run = |index| {
            views
                .iter()
                .any(|view| view.report.shard.is_some_and(|s| s.index == index))
        };
        let absent = Vec::from_iter((0..count).filter(|index| !has_run(*index)));
        all.warnings.extend(
            absent
                .iter()
                .map(|index| format!("shard {index} of {count} has not run with these")),
        );
        let has = |status| views.iter().any(|view| view.report.status == status);
        all.status = if views.iter().any(RunView::is_alive) {
            RunStatus::Running
        } else if has(RunStatus::Failed) || has(RunStatus::NotStarted) || has(RunStatus::Running) {
            RunStatus::Failed
        } else if has(RunStatus::Cancelled) {
            RunStatus::Cancelled
        } else {
            RunStatus::Ok
        };
        all.finished_at = (all.status != RunStatus::Running).then_some(all.updated_at);
        all.add_up();
        (self.is_lost, self.lacks_shards) = (false, !absent.is_empty());
    }
}
