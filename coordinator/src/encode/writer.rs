//! The CPU's side of a file: batches in, Parquet bytes out. Every call blocks.

use std::mem::take;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use parquet::arrow::ArrowWriter;
use parquet::file::metadata::ParquetMetaData;
use parquet::file::writer::SerializedFileWriter;
use rayon::prelude::*;

use super::Compression;
use super::column::{Chunk, Column};
use super::upload::Parts;

const ROW_GROUP_BYTES: usize = 32 * 1024 * 1024;

pub(super) struct Writer {
    schema: SchemaRef,
    file: SerializedFileWriter<Parts>,
    compression: Compression,
    /// Empty between row groups.
    columns: Vec<Column>,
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
        let writer = ArrowWriter::try_new(Parts::default(), schema.clone(), None)?;
        let (file, _) = writer.into_serialized_writer()?;
        Ok(Self {
            schema,
            file,
            compression,
            columns: Vec::new(),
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
            let descriptors = self.file.schema_descr().columns().iter().cloned();
            self.columns = descriptors
                .map(|descriptor| Column::new(descriptor, self.compression))
                .collect();
        }
        (&mut self.columns, &fields[..], batch.columns())
            .into_par_iter()
            .try_for_each(|(column, field, values)| {
                column
                    .write(values)
                    .with_context(|| format!("column `{}`", field.name()))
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
        let chunks: Vec<_> = columns.map(Column::finish).collect();
        let mut group = self.file.next_row_group()?;
        for chunk in chunks {
            let Chunk { bytes, entry } = chunk?;
            group.append_column(&bytes, entry)?;
        }
        group.close()?;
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
        let columns = self.columns.iter().map(Column::memory);
        (columns.sum::<usize>() + self.file.inner().tail.len()) as u64
    }

    fn open_bytes(&self) -> usize {
        self.columns.iter().map(Column::bytes).sum()
    }
}
