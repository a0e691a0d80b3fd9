//! A Delta checkpoint: a Parquet file with the actions that add up to one version.

use std::sync::Arc;

use anyhow::{Context, Result};
use arrow::datatypes::DataType::{Boolean, Int32, Int64, Utf8};
use arrow::datatypes::{DataType, Field, Schema};
use arrow::json::{ArrayWriter, ReaderBuilder};
use parquet::arrow::ArrowWriter;
use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;
use parquet::basic::Compression;
use parquet::file::properties::{EnabledStatistics, WriterProperties};
use serde_json::Value;

use crate::lake::commit::paths::DELTA_LOG;
use crate::lake::data::compute;
use crate::lake::store::Folder;

pub const KIND: &str = "checkpoint.parquet";

pub async fn read(folder: &Folder, version: u64) -> Result<Vec<Value>> {
    let content = folder.get(&path(version)).await?.unwrap_or_default();
    let decoded = compute(move || {
        let mut json = ArrayWriter::new(Vec::new());
        for batch in ParquetRecordBatchReaderBuilder::try_new(content)?.build()? {
            json.write(&batch?)?;
        }
        json.finish()?;
        Ok(serde_json::from_slice(&json.into_inner())?)
    });
    (decoded.await).with_context(|| format!("its checkpoint {version} is damaged or has gone"))
}

/// Leaves one that another writer has made as it is.
pub async fn write(folder: &Folder, version: u64, actions: Vec<Value>) -> Result<()> {
    let content = compute(move || {
        let schema = Arc::new(schema());
        let rows = ReaderBuilder::new(schema.clone()).with_batch_size(actions.len());
        let mut rows = rows.build_decoder()?;
        rows.serialize(&actions)?;
        let properties = WriterProperties::builder()
            .set_compression(Compression::SNAPPY)
            .set_dictionary_enabled(false)
            .set_statistics_enabled(EnabledStatistics::None);
        let mut writer = ArrowWriter::try_new(Vec::new(), schema, Some(properties.build()))?;
        writer.write(&rows.flush()?.context("it has no actions")?)?;
        Ok(writer.into_inner()?)
    });
    let content = content.await?.into();
    folder.create(&path(version), content).await.map(drop)
}

pub fn path(version: u64) -> String {
    format!("{DELTA_LOG}/{version:020}.{KIND}")
}

/// A `remove` has no statistics: no reader needs them, and they would keep a file's values alive.
#[rustfmt::skip]
fn schema() -> Schema {
    let plain = |name: &str, kind: DataType| Field::new(name, kind, true);
    let record = |name: &str, members: Vec<Field>| Field::new_struct(name, members, true);
    let list = |name: &str| Field::new_list(name, plain("element", Utf8), true);
    let key = Field::new("key", Utf8, false);
    let map = |name: &str| Field::new_map(name, "key_value", key.clone(), plain("value", Utf8), false, true);
    let file = [plain("path", Utf8), map("partitionValues"), plain("size", Int64), plain("dataChange", Boolean)];
    Schema::new(vec![
        record("add", [&file[..], &[plain("modificationTime", Int64), plain("stats", Utf8)]].concat()),
        record("remove", [&file[..], &[plain("deletionTimestamp", Int64), plain("extendedFileMetadata", Boolean)]].concat()),
        record("metaData", vec![
            plain("id", Utf8), plain("name", Utf8), plain("description", Utf8),
            record("format", vec![plain("provider", Utf8), map("options")]),
            plain("schemaString", Utf8), list("partitionColumns"), plain("createdTime", Int64), map("configuration"),
        ]),
        record("protocol", vec![
            plain("minReaderVersion", Int32), plain("minWriterVersion", Int32), list("readerFeatures"), list("writerFeatures"),
        ]),
        record("txn", vec![plain("appId", Utf8), plain("version", Int64), plain("lastUpdated", Int64)]),
    ])
}
