//! Tables are written as text: `"id:int32 note:text"` for columns, `"1,a 2,-"` for rows, `-` for
//! NULL.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use anyhow::Result;
use arrow::array::{RecordBatch, StringArray};
use arrow::datatypes::{Field, Schema};
use arrow::util::display::array_value_to_string;
use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;
use tempfile::TempDir;

use crate::convert::convert;
use crate::lake::*;
use crate::proto::SourceClock;
use crate::table::{ColumnType, Increment, Lookback, TableName, TableSettings};

pub struct Fixture {
    pub folder: TempDir,
    pub lake: Lake,
    pub settings: TableSettings,
    pub clock: SourceClock,
    pub full_refresh: bool,
    runs: AtomicU32,
}

pub fn table() -> TableName {
    TableName {
        schema: String::new(),
        name: "t".into(),
    }
}

pub fn batch(columns: &str, rows: &str) -> RecordBatch {
    let (mut fields, mut arrays) = (Vec::new(), Vec::new());
    for (position, column) in columns.split(' ').enumerate() {
        let (name, column_type) = column.split_once(':').unwrap();
        let column_type: ColumnType = column_type.parse().unwrap();
        let cells = rows
            .split_whitespace()
            .map(|row| row.split(',').nth(position).unwrap());
        let texts: StringArray = cells.map(|cell| (cell != "-").then_some(cell)).collect();
        fields.push(Field::new(name, column_type.to_arrow(), true));
        arrays.push(convert(&texts, column_type).unwrap().array);
    }
    RecordBatch::try_new(Arc::new(Schema::new(fields)), arrays).unwrap()
}

pub async fn finished(load: &Load, columns: &str, rows: &str) -> Result<Finished> {
    let batch = batch(columns, rows);
    let mut part = load.part(batch.schema()).await?;
    part.write(batch.clone()).await?;
    part.finish(batch.num_rows() as u64).await
}

pub async fn commit(load: &Load, columns: &str, rows: &str) -> Result<Committed> {
    landed(
        load.commit(vec![finished(load, columns, rows).await?])
            .await?,
    )
}

pub fn landed(outcome: Outcome) -> Result<Committed> {
    match outcome {
        Outcome::Landed(committed) => Ok(*committed),
        Outcome::Again(again) => anyhow::bail!("{again:?}"),
    }
}

pub fn message<T>(outcome: Result<T>) -> String {
    format!("{:#}", outcome.err().expect("an error"))
}

pub fn incompatibility<T>(outcome: Result<T>) -> String {
    let error = outcome.err().expect("an error");
    assert!(error.downcast_ref::<Incompatible>().is_some(), "{error:#}");
    error.to_string()
}

impl Fixture {
    pub fn full() -> Self {
        let folder = TempDir::new().unwrap();
        Self {
            lake: Lake::open(folder.path().to_str().unwrap(), LakeOptions::default()).unwrap(),
            folder,
            settings: TableSettings::default(),
            clock: SourceClock::default(),
            full_refresh: false,
            runs: AtomicU32::new(0),
        }
    }

    /// With the default lookback.
    pub fn incremental() -> Self {
        let mut fixture = Self::full();
        fixture.settings.increment = Some(Increment {
            cursor: "changed".into(),
            follows_clock: false,
            lookback: None,
        });
        fixture
    }

    pub fn increment(&mut self) -> &mut Increment {
        self.settings.increment.as_mut().unwrap()
    }

    pub fn look_back(&mut self, count: u64) {
        self.increment().lookback = Some(Lookback::Count(count));
    }

    pub fn choose(&mut self, column: &str, column_type: &str) {
        let types = &mut self.settings.types;
        types.insert(column.into(), column_type.parse().unwrap());
    }

    pub fn keep_delta(&mut self, delta: bool) {
        self.lake.options.delta = delta;
    }

    /// Runs are numbered from 1.
    pub async fn begin(&self) -> Result<Load> {
        let request = LoadRequest {
            table: table(),
            settings: self.settings.clone(),
            run_id: (self.runs.fetch_add(1, Relaxed) + 1).to_string(),
            full_refresh: self.full_refresh,
            clock: self.clock,
            columns: Some(vec!["id".into(), "note".into()]),
            ..LoadRequest::default()
        };
        self.lake.begin(request).await
    }

    pub async fn try_land(&self, columns: &str, rows: &str) -> Result<Committed> {
        let load = self.begin().await?;
        let committed = match load
            .commit(vec![finished(&load, columns, rows).await?])
            .await?
        {
            Outcome::Again(Again::CursorWentBack { .. }) => {
                let mut request = load.request().clone();
                request.reread = true;
                commit(&self.lake.begin(request).await?, columns, rows).await?
            }
            outcome => landed(outcome)?,
        };
        if committed.is_unsettled {
            assert_eq!(self.lake.settle(&table()).await?.warnings, [""; 0]);
        }
        Ok(committed)
    }

    pub async fn land(&self, columns: &str, rows: &str) -> Committed {
        self.try_land(columns, rows).await.unwrap()
    }

    pub async fn compact(&self) -> Compacted {
        let options = CompactOptions::default();
        self.lake.compact(&table(), options).await.unwrap()
    }

    pub async fn files(&self) -> Vec<String> {
        self.lake.files(&table()).await.unwrap()
    }

    /// These columns of the current rows, sorted. The table must also pass `verify`.
    pub async fn rows(&self, columns: &str) -> String {
        let verified = self.lake.verify(&table(), true).await.unwrap();
        assert_eq!(verified.problems, [""; 0]);
        let mut rows = Vec::new();
        for path in self.files().await {
            let reader = ParquetRecordBatchReaderBuilder::try_new(File::open(path).unwrap());
            for batch in reader.unwrap().build().unwrap() {
                let batch = batch.unwrap();
                for row in 0..batch.num_rows() {
                    let cell = |name| match batch.column_by_name(name) {
                        Some(values) if values.is_valid(row) => array_value_to_string(values, row),
                        _ => Ok("-".into()),
                    };
                    let cells = columns.split(' ').map(|name| cell(name).unwrap());
                    rows.push(cells.collect::<Vec<_>>().join(","));
                }
            }
        }
        rows.sort();
        rows.join(" ")
    }

    pub fn path(&self, in_table: &str) -> PathBuf {
        self.folder.path().join("t").join(in_table)
    }

    /// The Parquet files on disk, current or not, finished or not.
    pub fn stored(&self) -> usize {
        fn count(path: &Path) -> usize {
            match fs::read_dir(path) {
                Ok(entries) => entries.map(|entry| count(&entry.unwrap().path())).sum(),
                Err(_) => path.to_str().unwrap().contains("/part-").into(),
            }
        }
        count(self.folder.path())
    }
}
