use anyhow::Result;
use clap::Args;
use futures::{StreamExt, stream};

use super::exit::{Exit, Outcome};
use super::flags::{LakeFlags, SourceFlags};
use super::output::say;
use super::upkeep::LandedTables;
use crate::admission::Visit;
use crate::config::Config;
use crate::lake::{Lake, Verified};
use crate::proto::Count;
use crate::report::{counted, grouped};
use crate::run::read_of;
use crate::table::{TableName, TableSettings};

const TABLES_AT_ONCE: usize = 4;

/// Check that tables' files are as their commits say
#[derive(Args)]
pub struct Verify {
    #[command(flatten)]
    tables: LandedTables,
    /// Also compare counts with the source, at one query a table
    #[arg(long)]
    source: bool,
    /// Also decode every value, instead of only the files' footers
    #[arg(long)]
    deep: bool,
    #[command(flatten)]
    lake: LakeFlags,
    #[command(flatten)]
    account: SourceFlags,
}

impl Verify {
    pub async fn execute(self, config: Config) -> Outcome {
        let lake = self.lake.lake(&config)?;
        let tables = self.tables.choose(&lake).await?;
        let visit = match self.source {
            true => Some(Visit::open(&self.account.account(&config)?).await?),
            false => None,
        };

        let checks = tables.iter().map(|table| lake.verify(table, self.deep));
        let outcomes: Vec<_> = stream::iter(checks)
            .buffered(TABLES_AT_ONCE)
            .collect()
            .await;
        let mut failed = 0;
        for (table, mut outcome) in tables.iter().zip(outcomes) {
            // One query at a time, since a second session would need a login.
            if let (Some(visit), Ok(verified)) = (&visit, &mut outcome) {
                let settings = config
                    .tables
                    .of(table, &tables)
                    .settings(table, &visit.info);
                let compared = async { compare(&lake, visit, table, settings?, verified).await };
                if let Err(error) = compared.await {
                    let problem = format!("cannot compare with the source: {error:#}");
                    verified.problems.push(problem);
                }
            }
            failed += u64::from(!show(table, outcome));
        }
        let all = counted(tables.len() as u64, "table");
        say(format_args!("{all} checked, {failed} failed"));
        match failed {
            0 => Ok(()),
            _ => Err(Exit::Incomplete),
        }
    }
}

/// Rows for a table landed whole, and records by key for a history.
async fn compare(
    lake: &Lake,
    visit: &Visit,
    table: &TableName,
    mut settings: TableSettings,
    verified: &mut Verified,
) -> Result<()> {
    settings.increment = None;
    match &verified.increment {
        Some(landed) => {
            (settings.filter, settings.records) = (landed.filter.clone(), landed.records)
        }
        None => settings.key.clear(),
    }
    let (unit, landed) = match settings.key.is_empty() {
        true => ("row", verified.rows),
        false => ("record", lake.count_records(table, &settings.key).await?),
    };
    let count = Count {
        read: Some(read_of(table, &settings)),
        key: settings.key.clone(),
    };
    let in_source = visit.client.count(count).await?.count;

    let counts = format!(
        "the source has {} and the lake {}",
        counted(in_source, unit),
        grouped(landed)
    );
    let is_history = verified.increment.is_some();
    if landed == in_source {
        verified.notes.push(counts);
    } else if is_history && landed > in_source && settings.key.is_empty() {
        let cure = "which keeps every version; set `key` to compare records";
        verified.notes.push(format!("{counts}, {cure}"));
    } else {
        let cure = match (is_history, landed > in_source) {
            (false, _) => "if the source has changed since, run again",
            (true, false) => {
                "run again, and if the gap stays, raise `lookback` or use --full-refresh"
            }
            (true, true) => {
                "increments cannot see a row that is removed outright, but --full-refresh drops it"
            }
        };
        verified.problems.push(format!("{counts}; {cure}"));
    }
    Ok(())
}

/// Whether the table passed.
fn show(table: &TableName, outcome: Result<Verified>) -> bool {
    let verified = match outcome {
        Ok(verified) => verified,
        Err(error) => {
            say(format_args!("{table}: FAILED\n  {error:#}"));
            return false;
        }
    };
    let passed = verified.problems.is_empty();
    say(format_args!(
        "{table}: {}, {} in {}",
        if passed { "ok" } else { "FAILED" },
        counted(verified.rows, "row"),
        counted(verified.files as u64, "file"),
    ));
    for line in verified.problems.iter().chain(&verified.notes) {
        say(format_args!("  {line}"));
    }
    passed
}
