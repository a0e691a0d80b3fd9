//! Taking out of stored reports whatever may quote one table's values.

use anyhow::Result;
use chrono::Utc;
use serde_json::{Value, json};

use super::Standing;
use crate::lake::Lake;
use crate::table::TableName;

const REMOVED: &str = "(removed, as it may have quoted erased data)";
/// A live run writes its report again every few seconds.
const LIVE_SECONDS: i64 = 30;

#[derive(Default)]
pub struct Redacted {
    pub reports: u64,
    /// Runs at work, which write their report again from memory, and reports too damaged to change.
    pub live: Vec<String>,
    pub damaged: Vec<String>,
}

/// A driver can word an error in any way, so every message goes, whichever value it is about.
pub async fn redact(lake: &Lake, tables: &[TableName]) -> Result<Redacted> {
    let forget_errors = |standing: &mut Standing| {
        let theirs = standing
            .tables
            .iter_mut()
            .filter(|(table, _)| tables.contains(table));
        let errors =
            theirs.filter_map(|(_, last)| last.error.as_mut().filter(|error| *error != REMOVED));
        errors.map(|error| *error = REMOVED.to_owned()).count() > 0
    };
    Standing::amend_all(lake, forget_errors).await?;
    let (tables, mut redacted) = (
        Vec::from_iter(tables.iter().map(|t| json!(t))),
        Redacted::default(),
    );
    for run in lake.runs().await? {
        let Some(stored) = lake.find_report(&run.id).await? else {
            continue;
        };
        let Ok(mut report @ Value::Object(_)) = serde_json::from_slice(&stored) else {
            redacted.damaged.push(run.id);
            continue;
        };
        let is_live = report["status"] == "running"
            && (Utc::now() - run.stored_at).num_seconds() < LIVE_SECONDS;
        let mut is_changed = false;
        for entry in members(&mut report["tables"]).filter(|entry| tables.contains(&entry["table"]))
        {
            let before = entry.clone();
            redact_entry(entry);
            is_changed |= *entry != before;
            redacted.live.extend(is_live.then(|| run.id.clone()));
        }
        if is_changed {
            lake.put_report(&run.id, serde_json::to_vec_pretty(&report)?.into())
                .await?;
            redacted.reports += 1;
        }
    }
    Ok(redacted)
}

fn redact_entry(entry: &mut Value) {
    for place in ["/error", "/fallback", "/current/error", "/check/error"] {
        entry.pointer_mut(place).into_iter().for_each(blank);
    }
    members(&mut entry["warnings"]).for_each(blank);
    members(&mut entry["streams"]).for_each(|stream| blank(&mut stream["error"]));
    if let Some(Value::Array(examples)) = entry.pointer_mut("/check/examples") {
        examples.clear();
    }
}

fn members(list: &mut Value) -> impl Iterator<Item = &mut Value> {
    list.as_array_mut().into_iter().flatten()
}

fn blank(message: &mut Value) {
    if message.is_string() {
        *message = REMOVED.into();
    }
}
