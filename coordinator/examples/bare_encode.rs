//! Part of the benchmark's floor: encodes a Parquet file's rows again from memory, and keeps
//! nothing. It prints the CPU seconds and bytes of the `parquet` crate's default writer with
//! Snappy, then those of Landfall's encoder.

use std::fs::File;
use std::sync::Arc;

use anyhow::{Context, Result};
use arrow::array::RecordBatch;
use landfall::encode::Encoder;
use object_store::memory::InMemory;
use parquet::arrow::ArrowWriter;
use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;
use parquet::basic::Compression;
use parquet::file::properties::WriterProperties;
use sysinfo::{ProcessRefreshKind, ProcessesToUpdate, System};

#[tokio::main]
async fn main() -> Result<()> {
    let path = std::env::args().nth(1).context("usage: bare_encode FILE")?;
    let reader = ParquetRecordBatchReaderBuilder::try_new(File::open(path)?)?;
    let batches = reader.with_batch_size(2048).build()?;
    let batches: Vec<_> = batches.collect::<Result<_, _>>()?;

    let start = cpu_seconds()?;
    let stock_bytes = stock(&batches)?;
    let between = cpu_seconds()?;
    let own_bytes = own(&batches).await?;
    let end = cpu_seconds()?;
    println!("{:.3} {stock_bytes}", between - start);
    println!("{:.3} {own_bytes}", end - between);
    Ok(())
}

fn stock(batches: &[RecordBatch]) -> Result<usize> {
    let properties = WriterProperties::builder().set_compression(Compression::SNAPPY);
    let schema = batches[0].schema();
    let mut writer = ArrowWriter::try_new(std::io::sink(), schema, Some(properties.build()))?;
    batches.iter().try_for_each(|batch| writer.write(batch))?;
    writer.finish()?;
    Ok(writer.bytes_written())
}

async fn own(batches: &[RecordBatch]) -> Result<u64> {
    let store = Arc::new(InMemory::new());
    let mut file = Encoder::default().file(store, "out".into(), batches[0].schema())?;
    for batch in batches {
        file.write(batch.clone()).await?;
    }
    Ok(file.finish().await?.bytes)
}

fn cpu_seconds() -> Result<f64> {
    let pid = sysinfo::get_current_pid().map_err(anyhow::Error::msg)?;
    let mut system = System::new();
    let cpu = ProcessRefreshKind::nothing().with_cpu();
    system.refresh_processes_specifics(ProcessesToUpdate::Some(&[pid]), false, cpu);
    let process = system.process(pid).context("cannot see this process")?;
    Ok(process.accumulated_cpu_time() as f64 / 1000.0)
}
