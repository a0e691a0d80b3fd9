//! Adding to one table's commits.

use anyhow::{Result, bail, ensure};
use serde_json::json;

use super::DataFile;
use super::record::{FileList, Manifest};
use super::seal::sealed;
use super::{Commit, Log, Operation, paths, unless_broken};
use crate::lake::store::unique_id;

const FILES_PER_MANIFEST: usize = 128;

impl Log {
    /// Makes `commit` current, unless another writer took its number. After an error it may still
    /// have become current, so its files must be kept.
    pub async fn append(&self, commit: &mut Commit) -> Result<bool> {
        if commit.number <= self.lost_up_to {
            (commit.number, commit.parent) = (self.lost_up_to + 1, None);
            if commit.operation != Operation::Compact {
                commit.last_load = commit.number;
            }
        }
        commit.format_version = commit.oldest_fitting_version();
        self.move_files_to_manifests(commit).await?;
        let (path, record) = (paths::commit(commit.number), sealed(commit)?);
        if !self.is_next(commit).await? || !self.folder.create(&path, record.clone()).await? {
            return Ok(false);
        }
        if !self.is_in_line(commit).await? {
            self.folder.delete(&path).await?;
            bail!(
                "another writer has long since gone past commit {}",
                commit.number
            );
        }
        let copy = paths::copy(&commit.run_id, commit.number);
        let (copied, hinted) = tokio::join!(
            self.folder.put(&copy, record),
            self.folder
                .put(paths::HINT, commit.number.to_string().into())
        );
        if let Err(error) = copied.and(hinted) {
            tracing::debug!("the commit stands without its copy or hint: {error:#}");
        }
        Ok(true)
    }

    /// Ends the table with a record that no writer can build on, and gives its path.
    pub async fn close(&self) -> Result<String> {
        let end = sealed(&json!({"format_version": 1, "dropped": true}))?;
        loop {
            let newest = self.newest_from(0).await?.unwrap_or(0);
            let path = paths::commit(newest.saturating_add(1));
            if self.folder.create(&path, end.clone()).await? {
                return Ok(path);
            }
        }
    }

    /// `prune` and `drop` free the numbers of old commits, so being able to create one proves little.
    async fn is_next(&self, commit: &Commit) -> Result<bool> {
        let Some(parent) = &commit.parent else {
            return Ok(self.newest_from(0).await? < Some(commit.number));
        };
        let stored = self.read(commit.number - 1).await?;
        ensure!(
            stored.as_ref().is_none_or(|stored| stored.id == *parent),
            "the table was dropped and landed anew meanwhile"
        );
        Ok(stored.is_some())
    }

    /// A writer may stall between that check and its commit. A freed number lies below a later
    /// commit, so what is created under it is never current; this tells the writer so.
    async fn is_in_line(&self, commit: &Commit) -> Result<bool> {
        if self.newest_from(commit.number).await? <= Some(commit.number) {
            return Ok(true);
        }
        let next = unless_broken(self.read(commit.number + 1).await)?.flatten();
        Ok(next.is_some_and(|next| next.parent.is_none_or(|parent| parent == commit.id)))
    }

    async fn move_files_to_manifests(&self, commit: &mut Commit) -> Result<()> {
        while commit.files.len() > FILES_PER_MANIFEST {
            let files = commit.files.drain(..FILES_PER_MANIFEST).collect();
            commit
                .manifests
                .push(self.put_manifest(&commit.run_id, files).await?);
        }
        Ok(())
    }

    pub async fn put_manifest(&self, run_id: &str, files: Vec<DataFile>) -> Result<Manifest> {
        let manifest = Manifest {
            path: format!("{run_id}/manifest-{}.json", unique_id()),
            files: files.len(),
            highest_cursor: files.iter().filter_map(|file| file.highest_cursor).max(),
        };
        let list = FileList {
            format_version: 1,
            files,
        };
        self.folder.put(&manifest.path, sealed(&list)?).await?;
        Ok(manifest)
    }

    /// Only an erasure changes a commit that has been made.
    pub async fn overwrite(&self, path: &str, commit: &Commit) -> Result<()> {
        self.folder.put(path, sealed(commit)?).await
    }
}
