use bytesize::ByteSize;
use clap::Args;
use tracing::error;

use super::consent::ask;
use super::exit::{Exit, Failing, Outcome, Usage};
use super::flags::LakesFlags;
use super::output::say;
use super::upkeep::LandedTables;
use crate::config::{Config, Pattern};
use crate::lake::LakeOptions;
use crate::report::{Standing, redact};
use crate::words::counted;

/// Delete tables from the destination, with all their history
#[derive(Args)]
pub struct Drop {
    /// Tables, by name or glob, in any case
    #[arg(value_name = "TABLE", required = true)]
    tables: Vec<Pattern>,
    /// Do not ask first
    #[arg(long)]
    yes: bool,
    #[command(flatten)]
    lakes: LakesFlags,
}

impl Drop {
    pub async fn execute(self, config: Config) -> Outcome {
        let (lake, current) = &self.lakes.lakes(&config, LakeOptions::default())?;
        let tables = LandedTables::named(self.tables).choose(lake).await?;
        // Current tables go first, so that a drop which is cut short still finds its tables.
        let mut doomed = vec![(lake, tables.clone())];
        if let Some(current) = current {
            let mut derived = Vec::new();
            for table in current.tables_where(|table| tables.contains(table)).await? {
                derived.extend(current.is_derived_from(lake, &table).await.then_some(table));
            }
            doomed.insert(0, (current, derived));
        }
        for (lake, table) in doomed
            .iter()
            .flat_map(|(lake, tables)| tables.iter().map(move |table| (lake, table)))
        {
            if let Some(pin) = lake.pins_of(table).await?.first() {
                let problem = anyhow::anyhow!(
                    "the pin `{pin}` keeps {table}, so nothing was dropped; `landfall unpin {pin}` first"
                );
                return Err(Exit::Usage(problem));
            }
            let contents = lake.contents(table).await?;
            let rows = contents.rows.map(|rows| counted(rows, "row"));
            say(format_args!(
                "{table}: {}; {} and {} in {}",
                rows.unwrap_or_else(|| "no readable commit".to_owned()),
                counted(contents.files as u64, "file"),
                ByteSize(contents.bytes),
                contents.location,
            ));
            if contents.foreign > 0 {
                let foreign = counted(contents.foreign as u64, "other file");
                say(format_args!(
                    "  {foreign} there, which Landfall did not write, will stay"
                ));
            }
        }
        let all = counted(tables.len() as u64, "table");
        if !self.yes {
            ask(&format!("This deletes {all} for good, with all history.")).usage()?;
        }
        for (lake, tables) in &doomed {
            if let Err(problem) = lake.drop_tables(tables).await {
                error!("{problem:#}; run the same command again to finish");
                return Err(Exit::Incomplete);
            }
        }
        redact(lake, &tables).await.or_fail()?;
        let forget = |standing: &mut Standing| {
            tables
                .iter()
                .filter_map(|table| standing.tables.remove(table))
                .count()
                > 0
        };
        Standing::amend_all(lake, forget).await.or_fail()?;
        say(format_args!("Dropped {all}"));
        Ok(())
    }
}
