use std::time::Duration;

use anyhow::Context;
use chrono::Utc;
use clap::Args;
use serde_json::json;

use super::consent::ask;
use super::exit::{Exit, Failing, Outcome, Usage};
use super::files::find_landed;
use super::flags::{Destination, WriteFlags};
use super::listing::{JsonFlag, printable, say_json};
use super::output::say;
use crate::config::Config;
use crate::lake::{BadMatch, EraseRequest, Lake, PruneOptions, Receipt, Swept};
use crate::report::{Redacted, redact};
use crate::words::counted;

/// A half-written report that is older than this has no writer.
const REPORT_WRITE_TIME: Duration = Duration::from_secs(5);

/// Remove records from every file of a table, in both lakes, and keep them from landing again
#[derive(Args)]
pub struct Erase {
    /// The table's name, in any case
    table: String,

    /// The records to erase. Every column named must match, and one that is named twice may match
    /// either value
    #[arg(long = "match", value_name = "COLUMN=VALUE", required = true, num_args = 1..)]
    matches: Vec<String>,

    /// Say what would be erased, and write nothing
    #[arg(long)]
    dry_run: bool,

    /// Do not ask first
    #[arg(long)]
    yes: bool,

    #[command(flatten)]
    format: JsonFlag,

    #[command(flatten)]
    destination: WriteFlags,
}

impl Erase {
    pub async fn execute(self, config: Config) -> Outcome {
        let Destination { lake, current, .. } = &self.destination.destination(&config)?;
        let matches = self.matches.iter().map(|typed| {
            let (column, value) = typed
                .split_once('=')
                .filter(|(_, value)| !value.is_empty())?;
            Some((column.trim().to_owned(), value.to_owned()))
        });
        let matches = matches.collect::<Option<_>>();
        let matches = matches
            .context("write each --match as COLUMN=VALUE, after the table's name")
            .usage()?;
        let table = find_landed(lake, &self.table).await?;
        let request = EraseRequest {
            key: config.tables.of(&table, std::slice::from_ref(&table)).key(),
            hash_key: config.tables.hash_key().ok(),
            table,
            matches,
        };

        let foreseen = match lake.foresee_erasure(&request, current.as_ref()).await {
            Err(error) if error.is::<BadMatch>() => {
                return Err(Exit::Usage(error.context(request.table)));
            }
            foreseen => foreseen.context(request.table.clone()).or_fail()?,
        };
        if self.dry_run || !self.yes {
            self.show(&request, &foreseen, None, lake);
        }
        if self.dry_run {
            return Ok(());
        } else if !self.yes {
            ask("This cannot be undone, and no matching row will land again.").usage()?;
        }
        let erasing = async {
            let receipt = lake.erase(&request, current.as_ref()).await?;
            let silence = REPORT_WRITE_TIME;
            lake.prune_reports(PruneOptions {
                silence,
                ..PruneOptions::default()
            })
            .await?;
            anyhow::Ok((
                receipt,
                redact(lake, std::slice::from_ref(&request.table)).await?,
            ))
        };
        let erased = erasing
            .await
            .context("the erasure is not finished; run the same command again");
        let (receipt, redacted) = erased.or_fail()?;
        self.show(&request, &receipt, Some(&redacted), lake);
        Ok(())
    }

    /// With no `redacted`, it is a forecast. Neither repeats a value.
    fn show(
        &self,
        request: &EraseRequest,
        receipt: &Receipt,
        redacted: Option<&Redacted>,
        lake: &Lake,
    ) {
        let (table, beyond) = (&request.table, out_of_reach(receipt, redacted, lake));
        let mut pins = Vec::from_iter(
            receipt
                .current
                .iter()
                .chain([&receipt.history])
                .flat_map(|s| &*s.pins),
        );
        pins.sort();
        pins.dedup();
        if self.format.json {
            let mut json = json!({
                "format_version": 1, "table": table.to_string(), "dry_run": redacted.is_none(),
                "erased_at": Utc::now(), "pins": pins, "out_of_reach": beyond,
                "reports": redacted.map(|redacted| redacted.reports),
            });
            json.as_object_mut().into_iter().for_each(|all| {
                all.extend(json!(receipt).as_object().cloned().unwrap_or_default());
            });
            return say_json(&json);
        }
        let (verb, altered) = match redacted {
            Some(_) => (
                format!("Erased at {}:", Utc::now().format("%F %T UTC")),
                "Pins altered",
            ),
            None => ("Would erase".to_owned(), "Pins that would be altered"),
        };
        let matched = receipt.matched_on.join(", ");
        let mut lines = vec![format!(
            "{verb} {} of {table}, matched on {matched}",
            counted(receipt.history.rows, "row")
        )];
        lines.push(match receipt.records {
            Some(records) => format!(
                "  Records: {records}, with all their versions, by {}",
                receipt.key.join(", ")
            ),
            None => {
                "  No key is known, so versions that do not match stay; set `key` to erase those"
                    .to_owned()
            }
        });
        let tally = |what: &str, swept: &Swept| {
            let (rows, files) = (counted(swept.rows, "row"), counted(swept.files, "file"));
            format!("  {what}: {rows}, in {files} with those of its earlier states")
        };
        lines.push(tally("The table", &receipt.history));
        lines.extend(
            receipt
                .current
                .iter()
                .map(|swept| tally("Its current table", swept)),
        );
        let pins = Vec::from_iter(pins.iter().map(|name| name.as_str())).join(", ");
        lines.push(format!(
            "  {altered}: {}",
            if pins.is_empty() { "none" } else { &pins }
        ));
        lines.extend(
            redacted.map(|done| format!("  Reports whose messages were removed: {}", done.reports)),
        );
        if receipt.near_matches > 0 {
            let rows = counted(receipt.near_matches, "row");
            lines.push(format!(
                "  NOT erased: {rows} that differ only in letter case, spaces or trailing zeros; match \
                 those too"
            ));
        }
        if receipt.unsearched_files > 0 {
            let files = counted(receipt.unsearched_files, "file");
            lines.push(format!(
                "  NOT searched by value: {files} from a time without {matched}; if a column had \
                 another name then, erase by that name too"
            ));
        }
        lines.extend(
            receipt
                .entry
                .iter()
                .map(|entry| format!("  Kept out from now on by {entry}")),
        );
        lines.push("Landfall cannot reach:".to_owned());
        lines.extend(beyond.iter().map(|place| format!("  {place}")));
        lines.iter().for_each(|line| say(printable(line)));
    }
}

fn out_of_reach(receipt: &Receipt, redacted: Option<&Redacted>, lake: &Lake) -> Vec<String> {
    let mut places = Vec::from([
        "the source, and other tables that have the same data",
        "the store's own versioning, soft deletes, snapshots and unfinished uploads, and backups",
        "logs, copies of reports made with --report, and what readers have copied or cached",
    ].map(str::to_owned));
    if receipt.current.is_none() {
        places.push("a current table in a `current_to` that this command was not given".to_owned());
    }
    let foreign: u64 = receipt
        .current
        .iter()
        .chain([&receipt.history])
        .map(|swept| swept.foreign_files)
        .sum();
    if foreign > 0 {
        places.push(format!(
            "{} in the table's folders that it did not write",
            counted(foreign, "file")
        ));
    }
    if let Some(Redacted { live, damaged, .. }) = redacted {
        places.extend(
            live.iter()
                .map(|run| format!("run {run}, which is at work; erase again once it has ended")),
        );
        let lake = lake.location();
        places.extend(
            damaged
                .iter()
                .map(|run| format!("the damaged report {lake}/_runs/{run}.json; delete it")),
        );
    }
    places
}
