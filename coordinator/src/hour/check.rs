//! Whether a table's check is due, and telling the report what it found.

use std::time::Duration;

use anyhow::{Result, bail};
use chrono::{DateTime, Utc};
use tracing::{info, warn};
use xxhash_rust::xxh3::xxh3_64;

use super::merge::add_merge;
use crate::proof::{Check, Checked, Subject};
use crate::report::{CheckStatus, Depth, TableStanding};
use crate::run::Landing;
use crate::table::TableName;

/// How deep the table is to be checked in this run, if at all.
pub fn due(landed: &Landing, doubted_at: Option<DateTime<Utc>>) -> Option<Depth> {
    let (table, settings) = (&landed.table, landed.table.settings());
    settings.increment.as_ref()?;
    let last = landed.run.standing.tables.get(&table.name);
    let since = last.and_then(TableStanding::last_settled);
    let has_passed =
        |period| since.is_some_and(|at| has_come_round(&table.name, period, at, Utc::now()));
    let checked_at = last.and_then(|last| last.settled_at.or(last.checked_at));
    // Going back undoes repairs, some of which only the cells can show to be needed.
    let (went_back, is_doubted) = (
        table.load.restored_at() > checked_at,
        doubted_at > checked_at,
    );
    let is_prompted = table.heard.as_ref().is_some_and(|heard| heard.past_changed)
        || last.is_some_and(|last| last.check_owed);
    let is_routine =
        (settings.verify_every.0).is_some_and(|period| is_prompted || has_passed(period));
    let is_due = went_back || is_doubted || is_routine;
    let by_cells = went_back
        || is_doubted && !settings.is_metered
        || (settings.cells_every).is_none_or(|every| every.0.is_some_and(has_passed));
    is_due.then_some(if by_cells {
        Depth::Cells
    } else {
        Depth::Totals
    })
}

/// Compares the table with its source, and mends it if its settings allow.
pub async fn check(landed: &Landing, subject: &Subject, depth: Depth) -> Result<()> {
    let (name, record) = (&landed.table.name, &landed.record);
    let _room = landed.run.checks.acquire().await;
    let check = Check {
        depth: Some(depth),
        repairs: !subject.request.settings.skips_repair,
        is_routine: true,
    };
    let Checked {
        report,
        merged,
        drift,
    } = check.make(subject).await;
    if report.repaired > 0 {
        let rows = subject
            .lake
            .state_now(name)
            .await
            .ok()
            .map(|state| state.rows);
        record.update(|table| (table.changed, table.total_rows) = (true, rows));
    }
    merged
        .into_iter()
        .for_each(|merged| add_merge(record, merged));
    let (status, verdict, has_missed) = (report.status, report.verdict(), report.missed() > 0);
    record.update(|table| {
        table.drift.extend(drift);
        table
            .warnings
            .extend((status == CheckStatus::Repaired && has_missed).then(|| verdict.clone()));
        table.check = Some(Box::new(report));
    });
    match status {
        CheckStatus::Repaired if has_missed => warn!("{name}: {verdict}"),
        CheckStatus::Equal | CheckStatus::Repaired => info!("{name}: {verdict}"),
        CheckStatus::Differs | CheckStatus::Failed => bail!(verdict),
    }
    Ok(())
}

/// Each table has its own moment in the period, drawn from its name, so that checks are spread over
/// the runs. Whether that moment lies between the two times, in either order.
fn has_come_round(
    table: &TableName,
    period: Duration,
    since: DateTime<Utc>,
    now: DateTime<Utc>,
) -> bool {
    let period = (period.as_millis() as i64).max(1);
    let phase = (xxh3_64(table.to_string().as_bytes()) % period as u64) as i64;
    let round = |time: DateTime<Utc>| (time.timestamp_millis() + phase).div_euclid(period);
    round(since) != round(now)
}

#[cfg(test)]
mod tests {
    use chrono::TimeDelta;

    use super::*;

    #[test]
    fn each_table_is_due_once_a_day_and_no_hour_has_many() {
        let (day, start) = (Duration::from_secs(24 * 3600), DateTime::UNIX_EPOCH);
        let hour = |n| start + TimeDelta::hours(n);
        let mut by_hour = [0; 24];
        for number in 0..350 {
            let (schema, name) = (String::new(), format!("ln_t{number:03}"));
            let table = TableName { schema, name };
            let due = (0..24).filter(|n| has_come_round(&table, day, hour(*n), hour(n + 1)));
            let [due] = Vec::from_iter(due).try_into().unwrap();
            by_hour[due as usize] += 1;
        }
        assert!(by_hour.iter().all(|tables| *tables < 30), "{by_hour:?}");
    }
}
