//! `run --dry-run`.

use super::exit::{Exit, Outcome};
use super::output::say;
use crate::admission::Visit;
use crate::proto::SourceClock;
use crate::report::{counted, grouped};
use crate::run::{Job, Plan, PlannedTable};

/// Prints the tables in the order in which they would start, each with its SQL.
pub async fn show_plan(job: &Job) -> Outcome {
    let visit = Visit::open(&job.account).await?;
    let history = job.history().await?;
    let choice = job.choose(visit.client.catalog().await?, &visit.info, &history)?;
    let clock = SourceClock::default();
    let mut plan = Plan::new(job, choice, &visit.info, &history, "dry-run", clock).await;

    say(format_args!(
        "-- Would land {} in {}, on {}, starting on the {} path",
        counted(plan.tables.len() as u64, "table"),
        job.lake.location(),
        counted(job.sessions.into(), "session"),
        job.path.first(),
    ));
    for table in &plan.tables {
        match visit.client.explain(table.read(job)).await {
            Ok(explained) => say(format_args!("\n-- {}\n{};", describe(table), explained.sql)),
            Err(error) => plan.refused.push((table.name.clone(), error.to_string())),
        }
    }
    for (table, error) in &plan.refused {
        say(format_args!("\n-- {table} would fail: {error}"));
    }
    match plan.refused.is_empty() {
        true => Ok(()),
        false => Err(Exit::Incomplete),
    }
}

fn describe(table: &PlannedTable) -> String {
    let kind = match (&table.reload, &table.settings.increment) {
        (Some(reason), _) => reason,
        (None, Some(_)) if table.load.is_increment() => "increment",
        (None, Some(_)) => "whole load, which later increments build on",
        (None, None) => "full load",
    };
    let mut text = format!("{}: {kind}", table.name);
    if table.expected_rows > 0 {
        text += &format!(", about {} rows", grouped(table.expected_rows));
    }
    if table.ways > 1 {
        text += &format!(", in up to {} ranges", table.ways);
    }
    text
}
