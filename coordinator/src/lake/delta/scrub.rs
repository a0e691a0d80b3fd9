//! Taking erased values out of a Delta log, whose statistics quote each file's lowest and highest.
//!
//! Versions are rewritten in place, so each keeps its number and stays readable.

use std::collections::{HashMap, HashSet};

use anyhow::{Context, Result};
use arrow::json::{LineDelimitedWriter, ReaderBuilder};
use bytes::Bytes;
use parquet::arrow::ArrowWriter;
use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;
use serde_json::{Value, json};

use super::Mirror;
use super::entries::{LOG, newest_version, version_of};
use super::table::DeltaTable;
use crate::lake::commit::DataFile;
use crate::lake::data::compute;

struct Scrub<'a> {
    /// By the path of the file that goes.
    successors: &'a HashMap<String, DataFile>,
    stored: HashSet<String>,
}

impl Mirror {
    /// Names each file's successor in its place, and drops the statistics of files that are gone.
    /// The log must already show a commit that lists none of the old files.
    pub async fn scrub<F: Future<Output = Result<()>>>(
        &self,
        successors: &HashMap<String, DataFile>,
        before_write: impl Fn() -> F,
    ) -> Result<()> {
        let folder = &self.log.folder;
        let Some(newest) = newest_version(folder).await? else {
            return Ok(());
        };
        if !successors.is_empty() {
            // Readers of the newest version then start here, and meet nothing half changed.
            let table = DeltaTable::open(folder, Some(newest)).await?;
            compute(move || table.checkpoint()).await?;
        }
        let stored = folder.list().await?.into_iter().map(|object| object.path);
        let scrub = Scrub {
            successors,
            stored: stored.collect(),
        };
        let mut versioned = Vec::from_iter(
            scrub
                .stored
                .iter()
                .filter_map(|p| Some((version_of(p)?, p))),
        );
        // Newest first: a version must remove a successor before an earlier one adds it.
        versioned.sort_by(|a, b| b.cmp(a));
        for (_, path) in versioned {
            let Some(content) = folder.get(path).await? else {
                continue;
            };
            let scrubbed = match path.split_once('.').map(|(_, kind)| kind) {
                Some("json") => scrub.lines(&content, true),
                Some("checkpoint.parquet") => scrub.checkpoint(content),
                // Another program's summary of the log, which readers can do without.
                _ => Ok(Some(Vec::new())),
            };
            let cure = || {
                format!(
                    "cannot rewrite {}; move {LOG} away, and delete it",
                    folder.locate(path)
                )
            };
            let Some(scrubbed) = scrubbed.with_context(cure)? else {
                continue;
            };
            before_write().await?;
            match scrubbed.is_empty() {
                true => folder.delete(path).await?,
                false => folder.put(path, scrubbed.into()).await?,
            }
        }
        self.forget_checkpoint_size().await
    }

    async fn forget_checkpoint_size(&self) -> Result<()> {
        let (folder, path) = (&self.log.folder, format!("{LOG}/_last_checkpoint"));
        let stored = folder.get(&path).await?.unwrap_or_default();
        if let Ok(Value::Object(mut pointer)) = serde_json::from_slice(&stored)
            && pointer.remove("sizeInBytes").is_some()
        {
            pointer.remove("checksum");
            folder
                .put(&path, serde_json::to_vec(&pointer)?.into())
                .await?;
        }
        Ok(())
    }
}

impl Scrub<'_> {
    /// `None` if nothing changes.
    fn lines(&self, lines: &[u8], is_entry: bool) -> Result<Option<Vec<u8>>> {
        let actions = serde_json::Deserializer::from_slice(lines).into_iter();
        let before = actions.collect::<Result<Vec<Value>, _>>()?;
        let paths = before
            .iter()
            .flat_map(|action| [&action["add"]["path"], &action["remove"]["path"]]);
        let named = HashSet::<_>::from_iter(paths.filter_map(Value::as_str));
        let mut after = Vec::new();
        for mut action in before.iter().cloned() {
            if let Some(add) = action.get_mut("add") {
                self.scrub_add(add);
            }
            if let Some(Value::Object(remove)) = action.get_mut("remove") {
                remove.remove("stats");
                let successor = remove["path"]
                    .as_str()
                    .and_then(|path| self.successors.get(path));
                // The old name stays too, for a reader that has the earlier versions in memory.
                if let Some(new) = successor.filter(|new| is_entry && !named.contains(&*new.path)) {
                    let mut twin = json!({ "remove": remove });
                    (twin["remove"]["path"], twin["remove"]["size"]) =
                        (json!(new.path), json!(new.bytes));
                    after.push(twin);
                }
            }
            after.push(action);
        }
        let lines = after.iter().map(|action| format!("{action}\n"));
        Ok((after != before).then(|| String::from_iter(lines).into_bytes()))
    }

    /// A file with no bounds is never skipped.
    fn scrub_add(&self, add: &mut Value) {
        let path = add["path"].as_str().unwrap_or_default();
        let rows = match self.successors.get(path) {
            Some(new) => {
                (add["path"], add["size"]) = (json!(new.path), json!(new.bytes));
                json!(new.rows)
            }
            None if self.stored.contains(path) => return,
            None => {
                let statistics = serde_json::from_str(add["stats"].as_str().unwrap_or_default());
                statistics.map_or(Value::Null, |mut all: Value| all["numRecords"].take())
            }
        };
        add["stats"] = json!({ "numRecords": rows }).to_string().into();
    }

    fn checkpoint(&self, content: Bytes) -> Result<Option<Vec<u8>>> {
        let reader = ParquetRecordBatchReaderBuilder::try_new(content)?;
        let (schema, mut lines) = (
            reader.schema().clone(),
            LineDelimitedWriter::new(Vec::new()),
        );
        for batch in reader.build()? {
            lines.write(&batch?)?;
        }
        let Some(lines) = self.lines(&lines.into_inner(), false)? else {
            return Ok(None);
        };
        let mut writer = ArrowWriter::try_new(Vec::new(), schema.clone(), None)?;
        for batch in ReaderBuilder::new(schema).build(&lines[..])? {
            writer.write(&batch?)?;
        }
        Ok(Some(writer.into_inner()?))
    }
}
