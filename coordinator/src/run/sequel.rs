//! What follows a table's commit: its current table and, when that is due, its check.

use std::time::Duration;

use chrono::{DateTime, Utc};
use futures::future::BoxFuture;
use tracing::{info, warn};
use xxhash_rust::xxh3::xxh3_64;

use super::landing::Run;
use super::source::Source;
use crate::lake::{Lake, LoadRequest, Merged};
use crate::report::{CheckReport, CheckStatus, CurrentReport, TableRecorder};
use crate::table::TableName;
use crate::words::counted;

/// Checks a table, and mends it if its settings allow. A function, since `proof` stands above `run`.
pub type Checker = fn(Subject) -> BoxFuture<'static, Checked>;

/// A landed table, and all that it takes to compare it with its source.
#[derive(Clone)]
pub struct Subject {
    pub source: Source,
    pub lake: Lake,
    /// Where it has a current table.
    pub current: Option<Lake>,
    /// For the increment that would come next.
    pub request: LoadRequest,
    /// A restore has undone its repairs, some of which only its cells can show to be needed.
    pub is_restored: bool,
}

pub struct Checked {
    pub report: CheckReport,
    /// What a repair has done to the current table.
    pub merged: Option<Merged>,
    pub drift: Vec<String>,
}

/// An error means that the table is not known to be right, though its rows have landed. A suspect
/// table is checked at once.
pub async fn follow(
    run: &Run,
    subject: Subject,
    is_suspect: bool,
    record: &TableRecorder,
) -> Result<(), String> {
    let (name, settings) = (
        subject.request.table.clone(),
        subject.request.settings.clone(),
    );
    let mut doubted_at = None;
    if let Some(current) = &subject.current {
        let _room = run.merges.acquire().await;
        match current.derive(&subject.lake, &subject.request).await {
            Ok(merged) => {
                doubted_at = merged.doubted_at;
                add_merge(record, merged);
            }
            Err(error) => {
                let error = format!("{error:#}");
                record.update(|table| {
                    table.current = Some(CurrentReport::Failed {
                        error: error.clone(),
                    })
                });
                return Err(format!(
                    "its rows have landed, but its current table failed: {error}"
                ));
            }
        }
    }

    let last = run.standing.tables.get(&name);
    let checked_at = last.and_then(|last| last.checked_at);
    let is_owed = is_suspect
        || subject.is_restored
        || last.is_some_and(|last| last.check_owed)
        || doubted_at > checked_at;
    let is_due = settings
        .verify_every
        .0
        .filter(|_| settings.increment.is_some())
        .is_some_and(|period| {
            let since = checked_at.or(last.and_then(|last| last.landed_at));
            is_owed || since.is_some_and(|since| has_come_round(&name, period, since, Utc::now()))
        });
    if !is_due {
        return Ok(());
    }
    let _room = run.checks.acquire().await;
    let mut subject = subject;
    subject.request.full_refresh = false;
    let lake = subject.lake.clone();
    let Checked {
        report,
        merged,
        drift,
    } = (run.runner.checker)(subject).await;
    if report.repaired > 0 {
        let rows = lake.state_now(&name).await.ok().map(|state| state.rows);
        record.update(|table| (table.changed, table.total_rows) = (true, rows));
    }
    merged
        .into_iter()
        .for_each(|merged| add_merge(record, merged));
    let (status, verdict) = (report.status, report.verdict());
    record.update(|table| {
        table.drift.extend(drift);
        table
            .warnings
            .extend((status == CheckStatus::Repaired).then(|| verdict.clone()));
        table.check = Some(Box::new(report));
    });
    match status {
        CheckStatus::Equal => info!("{name}: {verdict}"),
        CheckStatus::Repaired => warn!("{name}: {verdict}"),
        CheckStatus::Differs | CheckStatus::Failed => {
            return Err(format!("its rows have landed, but {verdict}"));
        }
    }
    Ok(())
}

fn add_merge(record: &TableRecorder, merged: Merged) {
    record.update(|table| {
        let (inserted, updated, deleted) = match table.current {
            Some(CurrentReport::Merged {
                inserted,
                updated,
                deleted,
                ..
            }) => (inserted, updated, deleted),
            _ => (0, 0, 0),
        };
        if merged.inserted + merged.updated + merged.deleted > 0 {
            info!(
                "{}: its current table has {}",
                table.name,
                counted(merged.rows, "row")
            );
        }
        // A table that is landed whole is copied each time, changed or not.
        let tells = table.increment || merged.was_behind;
        table.changed |= tells && merged.inserted + merged.updated + merged.deleted > 0;
        table.warnings.extend(merged.warning);
        table.current = Some(CurrentReport::Merged {
            rows: merged.rows,
            inserted: inserted + merged.inserted,
            updated: updated + merged.updated,
            deleted: deleted + merged.deleted,
        });
    });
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
