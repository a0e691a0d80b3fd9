use anyhow::Result;
use bytesize::ByteSize;
use chrono::Utc;
use clap::Args;
use futures::{StreamExt, TryStreamExt, stream};
use serde::Serialize;
use serde_json::json;

use super::exit::{Exit, Failing, Outcome, Usage};
use super::flags::{Destination, JobFlag, LakesFlags, SourceFlags, WriteFlags};
use super::listing::{JsonFlag, printable, say_json};
use super::output::{say, say_table};
use super::upkeep::LandedTables;
use super::verify::{check_files, show_check};
use crate::config::Config;
use crate::lake::{self, Lake, LakeOptions, PinName, PinnedTable};
use crate::proof::{Check, Verifier};
use crate::report::{Depth, verify_report};
use crate::table::TableName;
use crate::words::{counted, grouped};

const READS_AT_ONCE: usize = 8;

/// Keep tables readable as they are now, through any compaction and pruning, until `unpin`
#[derive(Args)]
pub struct Pin {
    /// The pin's name, such as close-2026-01
    #[arg(required_unless_present = "list")]
    name: Option<PinName>,

    #[command(flatten)]
    tables: LandedTables,

    /// First compare every cell with the source, pin only if all are equal, and keep the report
    #[arg(long)]
    verify: bool,

    /// Show the pins, or the one named, with each table's size and Delta versions
    #[arg(long, conflicts_with_all = ["verify", "globs"])]
    list: bool,

    #[command(flatten)]
    format: JsonFlag,

    #[command(flatten)]
    job: JobFlag,

    #[command(flatten)]
    destination: WriteFlags,

    #[command(flatten)]
    account: SourceFlags,
}

/// Release a pin; the next `prune` deletes what only the pin has kept
#[derive(Args)]
pub struct Unpin {
    /// The pin's name
    name: PinName,

    #[command(flatten)]
    lakes: LakesFlags,
}

#[derive(Serialize)]
struct Listed {
    name: String,
    history: Option<PinnedTable>,
    current: Option<PinnedTable>,
}

impl Pin {
    pub async fn execute(self, config: Config) -> Outcome {
        let Destination { lake, current, .. } = &self.destination.destination(&config)?;
        if let Some(name) = self.name.as_ref().filter(|_| !self.list) {
            let tables = self.tables.choose(lake).await?;
            lake.check_pin_is_free(name).await.usage()?;
            match self.verify {
                true => {
                    self.pin_if_equal(name, &tables, lake, current.as_ref(), &config)
                        .await?
                }
                false => {
                    let tables = Vec::from_iter(tables.into_iter().map(|table| (table, None)));
                    lake.pin(name, &tables, None, current.as_ref())
                        .await
                        .or_fail()?;
                }
            }
        }
        let mut pins = lake.pins().await?;
        if let Some(name) = &self.name {
            pins.retain(|pin| pin.name == name.as_str());
            pins.first().ok_or_else(|| no_such_pin(lake, name))?;
        }
        if pins.is_empty() && !self.format.json {
            say(format_args!("{} has no pins", lake.location()));
        }
        let mut shown = Vec::new();
        for pin in pins {
            let tables = tables_of(&pin, lake, current.as_ref()).await?;
            match self.format.json {
                true => shown.push(json!({
                    "name": pin.name, "pinned_at": pin.pinned_at, "complete": pin.complete,
                    "bytes": size(&tables).0, "tables": tables, "verified": pin.verified,
                })),
                false => say_pin(&pin, &tables),
            }
        }
        if self.format.json {
            say_json(&shown);
        }
        Ok(())
    }

    /// It holds the account's turn throughout, so no run lands a table between its check and its pin.
    async fn pin_if_equal(
        &self,
        name: &PinName,
        tables: &[TableName],
        lake: &Lake,
        current: Option<&Lake>,
        config: &Config,
    ) -> Outcome {
        let verifier = Verifier {
            account: &self.account.account(config)?,
            lake,
            current,
            rules: &config.tables,
            job: &self.job.name(config).cloned().unwrap_or_default(),
            check: Check {
                depth: Depth::Cells,
                repairs: false,
                is_routine: false,
            },
            accept_shrink: false,
        };
        let (checked_at, is_quiet) = (Utc::now(), self.format.json);
        let mut reports = check_files(lake, tables, "", true, is_quiet).await;
        let is_whole = reports.is_empty();
        let turn = verifier.take_turn(tables.len()).await?;
        let pinning = async {
            let tell = |report| {
                if !is_quiet {
                    show_check(&report);
                }
                reports.push(report);
            };
            if is_whole {
                verifier.compare_in(&turn, tables, tell).await?;
            }
            let unequal =
                Vec::from_iter(reports.iter().filter(|r| !r.is_settled()).map(|r| &*r.name));
            if !unequal.is_empty() {
                let problem = format!(
                    "nothing was pinned, since {} did not prove equal to the source; `landfall verify \
                     --cells --repair` mends a difference",
                    unequal.join(", ")
                );
                return Err(anyhow::anyhow!(problem)).or_fail();
            }
            let verified = tables
                .iter()
                .cloned()
                .zip(reports.iter().map(|report| report.commit));
            let report = verify_report(checked_at, "ok", &reports);
            lake.pin(name, &Vec::from_iter(verified), Some(report), current)
                .await
                .or_fail()
        };
        let outcome = pinning.await;
        turn.close().await;
        outcome
    }
}

impl Unpin {
    pub async fn execute(self, config: Config) -> Outcome {
        let (lake, current) = &self.lakes.lakes(&config, LakeOptions::default())?;
        if !lake.unpin(&self.name, current.as_ref()).await.or_fail()? {
            return Err(no_such_pin(lake, &self.name));
        }
        say(format_args!("Unpinned {}", self.name));
        Ok(())
    }
}

fn no_such_pin(lake: &Lake, name: &PinName) -> Exit {
    let lake = lake.location();
    Exit::Usage(anyhow::anyhow!(
        "{lake} has no pin `{name}`; `landfall pin --list` shows those that it has"
    ))
}

async fn tables_of(pin: &lake::Pin, lake: &Lake, current: Option<&Lake>) -> Result<Vec<Listed>> {
    let reads = Vec::from_iter(pin.tables.iter().map(|table| async move {
        Ok(Listed {
            name: table.to_string(),
            history: lake.pinned_table(&pin.name, table).await?,
            current: match current {
                Some(current) => current.pinned_table(&pin.name, table).await?,
                None => None,
            },
        })
    }));
    stream::iter(reads)
        .buffered(READS_AT_ONCE)
        .try_collect()
        .await
}

fn size(tables: &[Listed]) -> ByteSize {
    let held = tables
        .iter()
        .flat_map(|t| t.history.iter().chain(&t.current));
    ByteSize(held.map(|table| table.bytes).sum())
}

fn say_pin(pin: &lake::Pin, tables: &[Listed]) {
    let checked = (pin.verified.iter()).filter_map(|report| report["tables"].as_array());
    let pending = checked
        .flatten()
        .filter_map(|table| table["pending"].as_u64());
    let pending: u64 = pending.sum();
    let remark = match (pin.complete, &pin.verified) {
        (false, _) => "; CUT SHORT, so pin it again",
        (true, Some(_)) if pending > 0 => &format!(
            "; equal to the source but for {}, which had not landed yet",
            counted(pending, "changed record")
        ),
        (true, Some(_)) => "; every cell was equal to the source",
        (true, None) => "",
    };
    say(format_args!(
        "{}: pinned at {}; {}, {}{remark}",
        pin.name,
        pin.pinned_at.format("%F %T UTC"),
        counted(tables.len() as u64, "table"),
        size(tables),
    ));
    let rows = tables.iter().flat_map(|table| {
        let held = [("to", &table.history), ("current_to", &table.current)];
        held.into_iter().filter_map(|(lake, held)| {
            let held = held.as_ref()?;
            Some(vec![
                printable(&table.name),
                lake.to_owned(),
                grouped(held.rows),
                ByteSize(held.bytes).to_string(),
                held.delta_version
                    .map_or("none".to_owned(), |version| version.to_string()),
                Some(held.erased_rows)
                    .filter(|rows| *rows > 0)
                    .map(grouped)
                    .unwrap_or_default(),
            ])
        })
    });
    say_table(
        &[
            "TABLE",
            "LAKE",
            "ROWS",
            "SIZE",
            "DELTA VERSION",
            "ROWS ERASED SINCE",
        ],
        rows,
    );
    say("");
}
