//! Part of the benchmark's floor: prints the seconds that one thread takes to encode an Arrow IPC
//! file's batches from memory, with the `parquet` crate's defaults and Snappy.

use std::fs::File;
use std::io::sink;
use std::time::Instant;

use anyhow::{Context, Result};
use arrow::ipc::reader::FileReader;
use parquet::arrow::ArrowWriter;
use parquet::basic::Compression;
use parquet::file::properties::WriterProperties;

fn main() -> Result<()> {
    let path = std::env::args().nth(1).context("usage: bare_encode FILE")?;
    let reader = FileReader::try_new(File::open(path)?, None)?;
    let schema = reader.schema();
    let batches: Vec<_> = reader.collect::<Result<_, _>>()?;

    let start = Instant::now();
    let properties = WriterProperties::builder().set_compression(Compression::SNAPPY);
    let mut writer = ArrowWriter::try_new(sink(), schema, Some(properties.build()))?;
    batches.iter().try_for_each(|batch| writer.write(batch))?;
    writer.close()?;
    println!("{}", start.elapsed().as_secs_f64());
    Ok(())
}
