//! One table's Delta log, through the kernel, whose calls all block.

use std::collections::HashSet;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use arrow::array::{AsArray, RecordBatch};
use delta_kernel::engine::arrow_data::{ArrowEngineData, EngineDataArrowExt};
use delta_kernel::transaction::create_table::create_table;
use delta_kernel::transaction::{Transaction, UpdateTableOperation};
use delta_kernel::{Engine, FilteredEngineData, Snapshot, SnapshotRef};
use delta_kernel_default_engine::DefaultEngineBuilder;
use delta_kernel_default_engine::executor::tokio::TokioMultiThreadExecutor;
use tokio::runtime::{Handle, RuntimeFlavor};
use url::Url;

use super::committer::SchemaCommitter;
use super::entries::{APP_ID, LOG};
use super::schema;
use crate::lake::commit::Shape;
use crate::lake::data::compute;
use crate::lake::store::Folder;

const WRITER: &str = concat!("landfall/", env!("CARGO_PKG_VERSION"));
const CHECKPOINT_EVERY: u64 = 10;

#[derive(Clone)]
pub struct DeltaTable {
    folder: Folder,
    /// The folder, as the engine knows it.
    root: Url,
    engine: Arc<dyn Engine>,
    snapshot: Option<SnapshotRef>,
    /// The commit that the log shows; zero if there is no log.
    pub commit: u64,
}

pub struct Version {
    pub commit: u64,
    pub commit_id: String,
    pub shape: Shape,
    /// False lets streaming readers skip the version.
    pub changes_data: bool,
    pub adds: Vec<RecordBatch>,
    pub removed: HashSet<String>,
}

impl DeltaTable {
    /// As of `version`, which is `None` if there is no log.
    pub async fn open(folder: &Folder, version: Option<u64>) -> Result<Self> {
        let runtime = Handle::current();
        ensure!(
            runtime.runtime_flavor() == RuntimeFlavor::MultiThread,
            "Delta needs a multi-threaded tokio runtime"
        );
        let (store, root) = folder.as_root();
        let engine = DefaultEngineBuilder::new(store)
            .with_task_executor(Arc::new(TokioMultiThreadExecutor::new(runtime)));
        let table = Self {
            folder: folder.clone(),
            root,
            engine: Arc::new(engine.build()),
            snapshot: None,
            commit: 0,
        };
        let Some(version) = version else {
            return Ok(table);
        };
        compute(move || table.read_log(version))
            .await
            .with_context(|| {
                let log = folder.locate(LOG);
                format!("cannot use {log}; if it is moved away, the next run builds a new one")
            })
    }

    /// The paths of the files that the log lists.
    pub async fn files(&self) -> Result<HashSet<String>> {
        let table = self.clone();
        compute(move || {
            let mut paths = HashSet::new();
            for batch in table.listed()? {
                paths.extend(paths_in(&batch)?.map(str::to_owned));
            }
            Ok(paths)
        })
        .await
    }

    /// Whether it has these columns.
    pub fn has(&self, shape: &Shape) -> Result<bool> {
        Ok(schema::actions(shape, self.snapshot.as_ref())?.is_empty())
    }

    /// False if another writer took the version first.
    pub fn append(self, version: Version) -> Result<bool> {
        let engine = self.engine.as_ref();
        let redefinition = schema::actions(&version.shape, self.snapshot.as_ref())?;
        let id = version.commit_id.clone();
        let committer = Box::new(SchemaCommitter::new(self.folder.clone(), redefinition, id));
        let Some(snapshot) = self.snapshot.clone() else {
            let create = create_table(&self.root, schema::stand_in()?, WRITER, true);
            return match create.build(engine, committer) {
                Ok(transaction) => self.commit(transaction, version),
                Err(_) if self.load().is_ok() => Ok(false),
                Err(error) => Err(error.into()),
            };
        };

        let number = snapshot.version() + 1;
        let mut transaction = snapshot
            .update_table(UpdateTableOperation::Write, WRITER, version.changes_data)
            .build(engine, committer)?;
        if !version.removed.is_empty() {
            for batch in self.listed()? {
                let removed = paths_in(&batch)?.map(|path| version.removed.contains(path));
                let removed = removed.collect();
                let rows = Box::new(ArrowEngineData::new(batch));
                transaction.remove_files(FilteredEngineData::try_new(rows, removed)?);
            }
        }
        let is_committed = self.commit(transaction, version)?;
        if is_committed && number % CHECKPOINT_EVERY == 0 {
            let checkpoint = self
                .load()
                .and_then(|now| Ok(now.checkpoint(engine, None)?));
            if let Err(error) = checkpoint {
                let table = self.folder.location();
                tracing::warn!("a Delta checkpoint of {table} was skipped: {error:#}");
            }
        }
        Ok(is_committed)
    }

    pub fn checkpoint(&self) -> Result<()> {
        let snapshot = self.snapshot.clone().context("there is no log")?;
        snapshot.checkpoint(self.engine.as_ref(), None)?;
        Ok(())
    }

    fn commit<S>(&self, transaction: Transaction<S>, version: Version) -> Result<bool> {
        let mut transaction = transaction.with_transaction_id(APP_ID.into(), version.commit as i64);
        for add in version.adds {
            transaction.add_files(Box::new(ArrowEngineData::new(add)));
        }
        Ok(transaction.commit(self.engine.as_ref())?.is_committed())
    }

    fn read_log(mut self, version: u64) -> Result<Self> {
        let snapshot = Snapshot::builder_for(&self.root).at_version(version);
        let snapshot = snapshot.build(self.engine.as_ref())?;
        let commit = snapshot.get_app_id_version(APP_ID, self.engine.as_ref())?;
        self.commit = commit.context("another program wrote it")?.try_into()?;
        self.snapshot = Some(snapshot);
        Ok(self)
    }

    fn load(&self) -> Result<SnapshotRef> {
        Ok(Snapshot::builder_for(&self.root).build(self.engine.as_ref())?)
    }

    /// A row for each file that the log lists.
    fn listed(&self) -> Result<Vec<RecordBatch>> {
        let Some(snapshot) = self.snapshot.clone() else {
            return Ok(Vec::new());
        };
        let scan = snapshot.scan_builder().build()?;
        let batches = scan.scan_metadata(self.engine.as_ref())?.map(|found| {
            let files = found?.scan_files.apply_selection_vector()?;
            Ok(files.try_into_record_batch()?)
        });
        batches.collect()
    }
}

fn paths_in(files: &RecordBatch) -> Result<impl Iterator<Item = &str>> {
    let paths = files.column_by_name("path");
    let paths = paths.and_then(|paths| paths.as_string_opt::<i32>());
    let paths = paths.context("the Delta log's files have no paths")?;
    Ok(paths.iter().map(Option::unwrap_or_default))
}
