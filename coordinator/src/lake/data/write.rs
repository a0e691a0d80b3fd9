use std::mem;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use futures::{StreamExt, TryStreamExt, stream};
use tokio::runtime::Handle;

use super::{cursor, intact};
use crate::encode::{Encoder, ParquetFile};
use crate::lake::PARALLEL_REQUESTS;
use crate::lake::commit::{Commit, DataFile, Log};
use crate::lake::store::{Folder, unique_id};

/// Where one run's files for one table go.
#[derive(Clone)]
pub struct Output {
    /// The table's folder.
    pub folder: Folder,
    pub run_id: String,
    pub encoder: Encoder,
    pub has_cursor: bool,
}

/// Writes rows into as many files as they need: none for no rows.
pub struct Writer {
    output: Output,
    schema: SchemaRef,
    layout: usize,
    /// A file ends once it has this many. With `None` it does not end at all, even at a limit.
    pub(super) most_rows: Option<u64>,
    open: Option<(ParquetFile, DataFile)>,
    staged: Staged,
}

/// Files that no commit lists yet. Dropping it deletes them.
pub struct Staged {
    folder: Folder,
    pub files: Vec<DataFile>,
    pub encode: Duration,
    pub upload: Duration,
}

impl Output {
    pub fn writer(&self, schema: SchemaRef, layout: usize) -> Writer {
        Writer {
            output: self.clone(),
            schema,
            layout,
            most_rows: Some(u64::MAX),
            open: None,
            staged: self.staged(),
        }
    }

    pub fn staged(&self) -> Staged {
        Staged {
            folder: self.folder.clone(),
            files: Vec::new(),
            encode: Duration::ZERO,
            upload: Duration::ZERO,
        }
    }

    /// A file with no rows, which gives readers of an empty table its columns.
    pub async fn empty_file(&self, schema: SchemaRef, layout: usize) -> Result<Staged> {
        let mut writer = self.writer(schema, layout);
        writer.open = Some(writer.start()?);
        writer.finish().await
    }
}

impl Writer {
    pub async fn write(&mut self, batch: RecordBatch) -> Result<()> {
        if batch.num_rows() == 0 {
            return Ok(());
        }
        let open = match self.open.take() {
            Some(open) => open,
            None => self.start()?,
        };
        let (parquet, file) = self.open.insert(open);
        file.rows += batch.num_rows() as u64;
        if self.output.has_cursor {
            let highest = cursor::highest(&cursor::values(&batch)?);
            file.highest_cursor = file.highest_cursor.max(highest);
        }
        let written = parquet.write(batch).await;
        written.with_context(|| cannot_write(&self.output.folder, file))?;
        file.full = parquet.is_full();
        if self
            .most_rows
            .is_some_and(|most| file.full || file.rows >= most)
        {
            self.close().await?;
        }
        Ok(())
    }

    pub async fn finish(mut self) -> Result<Staged> {
        if let Err(error) = self.close().await {
            self.abort().await;
            return Err(error);
        }
        Ok(self.staged)
    }

    pub async fn abort(mut self) {
        if let Some((parquet, _)) = self.open.take() {
            parquet.abort().await;
        }
        self.staged.delete().await;
    }

    fn start(&self) -> Result<(ParquetFile, DataFile)> {
        let Output {
            folder,
            run_id,
            encoder,
            ..
        } = &self.output;
        let file = DataFile {
            path: format!("{run_id}/part-{}.parquet", unique_id()),
            rows: 0,
            bytes: 0,
            checksum: None,
            layout: self.layout,
            highest_cursor: None,
            full: false,
        };
        let path = folder.path(&file.path);
        let parquet = encoder.file(folder.store.clone(), path, self.schema.clone())?;
        Ok((parquet, file))
    }

    async fn close(&mut self) -> Result<()> {
        let Some((parquet, file)) = self.open.take() else {
            return Ok(());
        };
        // Staged first, because an upload that reports failure may still have landed.
        let staged = &mut self.staged;
        let position = staged.files.len();
        staged.files.push(file);
        let file = &mut staged.files[position];
        let written = parquet.finish().await;
        let written = written.with_context(|| cannot_write(&staged.folder, file))?;
        let in_footer = written.metadata.file_metadata().num_rows() as u64;
        ensure!(
            in_footer == file.rows,
            "{} rows were written to {}, but its footer counts {in_footer}",
            file.rows,
            staged.folder.locate(&file.path)
        );
        file.bytes = written.bytes;
        file.checksum = Some(intact::spell(written.checksum));
        staged.encode += written.encode;
        staged.upload += written.upload;
        Ok(())
    }
}

impl Staged {
    pub fn absorb(&mut self, mut other: Self) {
        self.take_from(&mut other);
    }

    pub fn take_from(&mut self, other: &mut Self) {
        self.files.append(&mut other.files);
        self.encode += other.encode;
        self.upload += other.upload;
    }

    /// Checks that the store has each file, whole.
    pub async fn confirm(&self) -> Result<()> {
        let confirm = |file: DataFile| async move {
            ensure!(
                self.folder.size(&file.path).await? == Some(file.bytes),
                "{} was removed or changed before it could be committed; run again",
                self.folder.locate(&file.path)
            );
            Ok(())
        };
        let checks = stream::iter(self.files.clone()).map(confirm);
        checks.buffered(PARALLEL_REQUESTS).try_collect().await
    }

    /// Appends a commit that lists the files. They stay staged only if another writer took its
    /// number: after an error it may yet become current, so nothing may delete them.
    pub async fn commit(&mut self, log: &Log, commit: &mut Commit) -> Result<bool> {
        ensure!(
            !commit.shut_out.contains(&commit.run_id),
            "this run was silent for so long that `prune` took its files for orphans; run again"
        );
        let files = mem::take(&mut self.files);
        let outcome = log.append(commit).await;
        let is_current =
            outcome.context("the commit is not confirmed; the next run will find out")?;
        if !is_current {
            self.files = files;
            self.confirm().await?;
        } else if commit.parent.is_none() {
            // A table with no commit has nowhere to name a run that `prune` took for dead.
            let checks: Vec<_> = files
                .iter()
                .map(|f| intact::check_size(&self.folder, f))
                .collect();
            stream::iter(checks)
                .buffered(PARALLEL_REQUESTS)
                .try_collect::<()>()
                .await?;
        }
        Ok(is_current)
    }

    pub async fn delete(mut self) {
        delete(self.folder.clone(), mem::take(&mut self.files)).await;
    }
}

impl Drop for Staged {
    fn drop(&mut self) {
        if let (false, Ok(runtime)) = (self.files.is_empty(), Handle::try_current()) {
            runtime.spawn(delete(self.folder.clone(), mem::take(&mut self.files)));
        }
    }
}

async fn delete(folder: Folder, files: Vec<DataFile>) {
    for file in files {
        if let Err(error) = folder.delete(&file.path).await {
            tracing::warn!("a file is left for `landfall prune`: {error:#}");
        }
    }
}

fn cannot_write(folder: &Folder, file: &DataFile) -> String {
    format!("cannot write {}", folder.locate(&file.path))
}
