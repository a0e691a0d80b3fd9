//! One table's check: compare, mend if that is allowed, and compare again.

use std::collections::HashSet;

use anyhow::{Result, bail};
use chrono::Utc;

use super::cells::{self, Suspects};
use super::pair::{Pair, Subject};
use super::window::PendingRows;
use super::{repair, surplus, totals};
use crate::lake::{Merged, Outcome};
use crate::report::{CheckReport, CheckStatus, Depth};
use crate::run::read_for;
use crate::words::counted;

const NEEDS_KEY: &str = "rows that changed or went can be mended only by key; set `key` and \
                         `current_to`, or run with --full-refresh";

#[derive(Clone, Copy)]
pub struct Check {
    /// `None` is cells or, on a metered source, totals.
    pub depth: Option<Depth>,
    pub repairs: bool,
    /// A history that has no current table is taken as rows, whatever its key. SQL over it may know
    /// nothing of tombstones, and may add up its rows.
    pub is_routine: bool,
}

pub struct Checked {
    pub report: CheckReport,
    /// What a repair has done to the current table.
    pub merged: Option<Merged>,
    pub drift: Vec<String>,
}

/// What a comparison leaves for a repair.
enum Findings {
    Records(Suspects),
    Surplus(surplus::Surplus),
    Nothing,
}

impl Check {
    pub async fn make(self, subject: &Subject) -> Checked {
        let mut checked = Checked {
            report: blank(subject),
            merged: None,
            drift: Vec::new(),
        };
        if let Err(error) = self.compare_and_mend(subject, &mut checked).await {
            if checked.report.status != CheckStatus::Differs {
                checked.report.status = CheckStatus::Failed;
            }
            checked.report.error = Some(format!("{error:#}"));
        }
        checked
    }

    async fn compare_and_mend(self, subject: &Subject, checked: &mut Checked) -> Result<()> {
        let table = &subject.request.table;
        if self.repairs && !self.is_routine {
            subject.lake.settle_both(table, None).await?;
            if let Some(current) = &subject.current {
                current.derive(&subject.lake, &subject.request).await?;
            }
        }
        let by_key = !self.is_routine || subject.current.is_some();
        let mut pair = Pair::open(subject, by_key).await?;
        if !self.repairs {
            return self.compare(&mut pair, &mut checked.report).await.map(drop);
        }
        let findings = self.find(&mut pair, &mut checked.report).await?;
        let found = checked.report.clone();
        let mut were_extra = HashSet::new();
        let (repaired, drift) = match findings {
            _ if found.is_settled() => return Ok(()),
            _ if !pair.is_history() => (changed_records(&found), reload(&pair).await?),
            Findings::Records(suspects) => {
                let drift = repair::repair(&pair, &suspects).await?;
                were_extra = suspects.extra;
                (changed_records(&found), drift)
            }
            Findings::Surplus(surplus) if surplus.is_empty() => bail!(NEEDS_KEY),
            Findings::Surplus(surplus) => surplus::land(&pair, surplus).await?,
            Findings::Nothing => (0, Vec::new()),
        };
        (checked.report.repaired, checked.drift) = (repaired, drift.clone());
        subject.lake.settle_both(table, None).await?;
        if let Some(current) = &subject.current {
            checked.merged = Some(current.derive(&subject.lake, pair.load.request()).await?);
        }

        let mut again = blank(subject);
        let mut pair = Pair::open(subject, by_key).await?;
        if let Findings::Records(left) = self.find(&mut pair, &mut again).await?
            && left.wrong.is_empty()
            && !left.extra.is_empty()
            && left.extra.is_disjoint(&were_extra)
            && pair.is_history()
        {
            // The table is right as of the first read, and these are the next check's to remove.
            let later = counted(left.extra.len() as u64, "record");
            again
                .notes
                .push(format!("the source has deleted {later} since it was read"));
            again.status = CheckStatus::Equal;
        }
        again.repaired = repaired;
        again.notes.extend(drift);
        if again.is_settled() {
            let before = found
                .differences()
                .into_iter()
                .map(|line| format!("before the repair, {line}"));
            again.notes.splice(0..0, before);
            checked.report = CheckReport {
                status: CheckStatus::Repaired,
                depth: found.depth,
                missing: found.missing,
                extra: found.extra,
                unequal: found.unequal,
                examples: found.examples,
                ..again
            };
            return Ok(());
        }
        checked.report = again;
        match pair.live.is_keyless_history() {
            true => bail!(NEEDS_KEY),
            false => bail!(
                "it still differs after a repair; if the source was being changed behind its cursor, try again"
            ),
        }
    }

    /// As `compare`, but totals that differ are followed by cells, which name the records.
    async fn find(self, pair: &mut Pair<'_>, report: &mut CheckReport) -> Result<Findings> {
        let findings = self.compare(pair, report).await?;
        if report.is_settled()
            || report.depth == Some(Depth::Cells)
            || pair.live.is_keyless_history()
        {
            return Ok(findings);
        }
        let (depth, mut named) = (Some(Depth::Cells), blank(pair.subject));
        let findings = Self { depth, ..self }.compare(pair, &mut named).await?;
        *report = named;
        Ok(findings)
    }

    async fn compare(self, pair: &mut Pair<'_>, report: &mut CheckReport) -> Result<Findings> {
        let (subject, live) = (pair.subject, &pair.live);
        let lake = subject
            .current
            .as_ref()
            .filter(|_| live.is_current_table)
            .unwrap_or(&subject.lake);
        (report.commit, report.loaded_at) = (Some(live.commit_number()), Some(live.loaded_at()));
        (report.lake, report.records) = (Some(lake.location()), Some(live.count()));
        report.key = live
            .keying()
            .map(|keying| keying.key.clone())
            .unwrap_or_default();
        if subject.current.is_some() && !live.is_current_table {
            let note =
                "its current table is behind or missing, and the next run brings it up to date";
            report.notes.push(note.to_owned());
        }
        if !pair.is_history() {
            let note = "it has no cursor, so a change since its last load cannot be told from a difference";
            report.notes.push(note.to_owned());
        }

        let is_keyless = live.is_keyless_history();
        let may_be_masked = Some(live.count()) != live.whole_rows();
        let mut findings = Findings::Nothing;
        let by_cells = self
            .depth
            .map_or(!pair.settings().is_metered, |depth| depth == Depth::Cells);
        if is_keyless && self.is_routine {
            return surplus::compare(pair, by_cells, report)
                .await
                .map(Findings::Surplus);
        }
        pair.by_cells = by_cells || pair.live.has_erasures();
        let (mut window, columns) = PendingRows::read(pair).await?;
        columns.inspect(|columns| pair.live.narrow_to(columns));
        if pair.by_cells || !totals::compare(pair, &mut window, report).await? {
            findings = Findings::Records(cells::compare(pair, &window, report).await?);
        }
        let by_totals = report.depth == Some(Depth::Totals);
        if is_keyless && (by_totals && may_be_masked || !report.is_settled()) {
            let surplus = surplus::find(pair).await?;
            let rows = surplus.values().sum::<u64>();
            if rows > 0 {
                report.status = CheckStatus::Differs;
                report.surplus = rows;
            }
            findings = Findings::Surplus(surplus);
        }
        Ok(findings)
    }
}

fn blank(subject: &Subject) -> CheckReport {
    CheckReport {
        name: subject.request.table.to_string(),
        checked_at: Utc::now(),
        source: subject.request.source.clone(),
        ..CheckReport::default()
    }
}

fn changed_records(report: &CheckReport) -> u64 {
    [report.missing, report.extra, report.unequal]
        .into_iter()
        .flatten()
        .sum()
}

/// A table that is landed whole has no history to keep. Gives its drift.
async fn reload(pair: &Pair<'_>) -> Result<Vec<String>> {
    let finished = pair.stream_into(&pair.load, &read_for(&pair.load)).await?;
    match pair.load.commit(vec![finished]).await? {
        Outcome::Landed(committed) => Ok(committed.drift),
        Outcome::Again(_) => bail!("another command changed it as it was repaired; try again"),
    }
}
