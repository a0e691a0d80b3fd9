//! The CPU's side of a file: batches in, Parquet bytes out. Every call blocks.

use std::mem::take;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use parquet::arrow::ArrowWriter;
use parquet::arrow::arrow_writer::{ArrowColumnWriter, ArrowRowGroupWriterFactory, compute_leaves};
use parquet::basic::{Compression as Codec, ZstdLevel};
use parquet::file::metadata::ParquetMetaData;
use parquet::file::properties::{EnabledStatistics, WriterProperties};
use parquet::file::writer::SerializedFileWriter;
use rayon::prelude::*;

use super::Compression;
use super::upload::Parts;

const ROW_GROUP_BYTES: usize = 16 * 1024 * 1024;

/// Hundreds of dictionaries take turns in the cache, so a column of varied values gives up early.
const DICTIONARY_BYTES: usize = 64 * 1024;

/// An open page holds eight bytes a value, in every column.
const PAGE_ROWS: usize = 4096;

pub(super) struct Writer {
    schema: SchemaRef,
    file: SerializedFileWriter<Parts>,
    factory: ArrowRowGroupWriterFactory,
    /// Empty between row groups.
    columns: Vec<ArrowColumnWriter>,
    open_rows: usize,
    busy: Duration,
}

/// What is left of a file once its footer is written.
pub(super) struct Ending {
    pub parts: Vec<Vec<u8>>,
    pub tail: Vec<u8>,
    pub bytes: u64,
    pub metadata: ParquetMetaData,
    pub busy: Duration,
}

impl Writer {
    pub fn new(schema: SchemaRef, compression: Compression) -> Result<Self> {
        let properties = properties(compression);
        let writer = ArrowWriter::try_new(Parts::default(), schema.clone(), Some(properties))?;
        let (file, factory) = writer.into_serialized_writer()?;
        Ok(Self {
            schema,
            file,
            factory,
            columns: Vec::new(),
            open_rows: 0,
            busy: Duration::ZERO,
        })
    }

    pub fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        let start = Instant::now();
        let fields = self.schema.fields();
        let types = batch.columns().iter().map(|column| column.data_type());
        ensure!(
            types.eq(fields.iter().map(|field| field.data_type())),
            "a batch's column types differ from the file's"
        );
        if batch.num_rows() == 0 {
            return Ok(());
        }
        if self.columns.is_empty() {
            let index = self.file.flushed_row_groups().len();
            let factory = &self.factory;
            self.columns = on_pool(|| factory.create_column_writers(index))?;
        }
        self.open_rows += batch.num_rows();
        (&mut self.columns, &fields[..], batch.columns())
            .into_par_iter()
            .try_for_each(|(column, field, values)| {
                let leaves = compute_leaves(field, values)?;
                leaves.iter().try_for_each(|leaf| column.write(leaf))
            })?;
        self.busy += start.elapsed();
        if self.open_bytes() >= ROW_GROUP_BYTES {
            self.end_row_group()?;
        }
        Ok(())
    }

    pub fn end_row_group(&mut self) -> Result<()> {
        if !self.has_open_rows() {
            return Ok(());
        }
        let start = Instant::now();
        let columns = take(&mut self.columns).into_par_iter();
        let chunks: Vec<_> = columns.map(ArrowColumnWriter::close).collect();
        on_pool(|| {
            let mut group = self.file.next_row_group()?;
            for chunk in chunks {
                chunk?.append_to_row_group(&mut group)?;
            }
            group.close()
        })?;
        self.open_rows = 0;
        self.busy += start.elapsed();
        Ok(())
    }

    pub fn finish(mut self) -> Result<Ending> {
        self.end_row_group()?;
        let metadata = self.file.finish()?;
        let Parts { full, tail } = take(self.file.inner_mut());
        Ok(Ending {
            parts: full,
            tail,
            bytes: self.bytes(),
            metadata,
            busy: self.busy,
        })
    }

    pub fn take_parts(&mut self) -> Vec<Vec<u8>> {
        take(&mut self.file.inner_mut().full)
    }

    pub fn has_open_rows(&self) -> bool {
        !self.columns.is_empty()
    }

    pub fn bytes(&self) -> u64 {
        (self.file.bytes_written() + self.open_bytes()) as u64
    }

    pub fn memory(&self) -> u64 {
        let columns = self.columns.iter().map(ArrowColumnWriter::memory_size);
        // One long decimal in a dictionary keeps those of its whole batch, which the crate omits.
        let descriptors = self.file.schema_descr().columns().iter();
        let decimal_bytes = descriptors.map(|column| column.type_length().max(0) as usize);
        let pinned = self.open_rows * decimal_bytes.sum::<usize>();
        (columns.sum::<usize>() + pinned + self.file.inner().tail.len()) as u64
    }

    fn open_bytes(&self) -> usize {
        let columns = self.columns.iter();
        columns.map(|c| c.get_estimated_total_bytes()).sum()
    }
}

/// For work that allocates much. glibc keeps what a thread frees for that thread, so on tokio's
/// many blocking threads it would add up to far more than the budget.
fn on_pool<T: Send>(work: impl FnOnce() -> T + Send) -> T {
    rayon::scope(|_| work())
}

/// In each row group a column starts with a dictionary, and goes on plainly if it outgrows it.
/// Deltas would be a little smaller, but these two are the encodings that every reader has.
fn properties(compression: Compression) -> WriterProperties {
    WriterProperties::builder()
        .set_compression(match compression {
            Compression::Snappy => Codec::SNAPPY,
            Compression::Zstd => Codec::ZSTD(ZstdLevel::default()),
        })
        .set_statistics_enabled(EnabledStatistics::Chunk)
        .set_offset_index_disabled(true)
        .set_dictionary_page_size_limit(DICTIONARY_BYTES)
        .set_data_page_row_count_limit(PAGE_ROWS)
        .build()
}
