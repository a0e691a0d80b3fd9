//! An erasure: the rows, then the reports that may quote them, and what lies beyond both.

use std::slice;
use std::time::Duration;

use anyhow::{Context, Result};

use super::Lakes;
use crate::lake::{BadMatch, EraseRequest, Lake, PruneOptions, Receipt};
use crate::report::{Redacted, prune_half_written, redact};
use crate::table::TableName;
use crate::words::counted;

/// A half-written report that is older than this has no writer.
const REPORT_WRITE_TIME: Duration = Duration::from_secs(5);
const FOREIGN_FILES_NAMED: usize = 5;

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
        self.erased(&request.table, receipt, None).await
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
            self.erased(table, receipt, Some(&redacted)).await
        };
        match erasing.await {
            Err(error) if error.is::<BadMatch>() => Err(error),
            erased => erased.context("the erasure is not finished; run the same command again"),
        }
    }

    async fn erased(
        &self,
        table: &TableName,
        mut receipt: Receipt,
        redacted: Option<&Redacted>,
    ) -> Result<Erased> {
        let (mut foreign, current) = (Vec::new(), self.current.zip(receipt.current.as_mut()));
        for (lake, swept) in [(self.lake, &mut receipt.history)]
            .into_iter()
            .chain(current)
        {
            let files = lake.contents(table).await?.foreign;
            swept.foreign_files = files.len() as u64;
            foreign.extend(files);
        }
        Ok(Erased {
            out_of_reach: out_of_reach(&receipt, &foreign, redacted, self.lake),
            reports: redacted.map(|redacted| redacted.reports),
            receipt,
        })
    }
}

fn out_of_reach(
    receipt: &Receipt,
    foreign: &[String],
    redacted: Option<&Redacted>,
    lake: &Lake,
) -> Vec<String> {
    let mut places = Vec::from([
        "the source, and other tables that have the same data",
        "the store's own versioning, soft deletes, snapshots and unfinished uploads, and backups",
        "logs, copies of reports made with --report, and what readers have copied or cached",
    ].map(str::to_owned));
    if receipt.current.is_none() {
        places.push("a current table in a `current_to` that this command was not given".to_owned());
    }
    if !foreign.is_empty() {
        places.push(format!(
            "{} in the table's folders that it did not write, such as {}",
            counted(foreign.len() as u64, "file"),
            foreign[..foreign.len().min(FOREIGN_FILES_NAMED)].join(", ")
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
