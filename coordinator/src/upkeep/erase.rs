//! An erasure: the rows, then the reports that may quote them, and what lies beyond both.

use std::slice;
use std::time::Duration;

use anyhow::{Context, Result};

use super::Lakes;
use crate::lake::{BadMatch, EraseRequest, Lake, PruneOptions, Receipt};
use crate::report::{Redacted, prune_half_written, redact};
use crate::words::counted;

/// A half-written report that is older than this has no writer.
const REPORT_WRITE_TIME: Duration = Duration::from_secs(5);

pub struct Erased {
    pub receipt: Receipt,
    /// How many reports lost their messages. `None` in a forecast.
    pub reports: Option<u64>,
    pub out_of_reach: Vec<String>,
}

impl Lakes<'_> {
    /// It writes nothing.
    pub async fn foresee_erasure(&self, request: &EraseRequest) -> Result<Erased> {
        let (_, receipt) = self.lake.plan_erasure(request, self.current).await?;
        Ok(self.erased(receipt, None))
    }

    pub async fn erase(&self, request: &EraseRequest) -> Result<Erased> {
        let erasing = async {
            let (lake, table) = (self.lake, &request.table);
            let (rules, mut receipt) = lake.plan_erasure(request, self.current).await?;
            receipt.entry = Some(lake.list_erasure(table, rules).await?);
            // The history goes first, or a merge could bring the rows back.
            lake.sweep(lake, table, &mut receipt.history).await?;
            if let (Some(current), Some(swept)) = (self.current, &mut receipt.current) {
                match current.is_derived_from(lake, table).await? {
                    true => current.sweep(lake, table, swept).await?,
                    false => receipt.current = None,
                }
            }
            let options = PruneOptions {
                silence: REPORT_WRITE_TIME,
                ..PruneOptions::default()
            };
            prune_half_written(lake, options).await?;
            let redacted = redact(self.lake, slice::from_ref(&request.table)).await?;
            anyhow::Ok(self.erased(receipt, Some(&redacted)))
        };
        match erasing.await {
            Err(error) if error.is::<BadMatch>() => Err(error),
            erased => erased.context("the erasure is not finished; run the same command again"),
        }
    }

    fn erased(&self, receipt: Receipt, redacted: Option<&Redacted>) -> Erased {
        Erased {
            out_of_reach: out_of_reach(&receipt, redacted, self.lake),
            reports: redacted.map(|redacted| redacted.reports),
            receipt,
        }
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
