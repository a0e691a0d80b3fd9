//! The one loop that commits: read the newest commit, apply the change, and put-if-absent.

use anyhow::{Context, Result, bail};
use futures::future::try_join_all;

use super::record::FileList;
use super::seal::sealed;
use super::{Author, Change, Commit, Conflict, DataFile, FORMAT_VERSION, Log, Manifest, paths};

const SIGNPOST: &str = "This folder also holds files that are no longer current, so reading all of \
                        them would count rows twice. Read it as a Delta table, or read the files \
                        that `landfall files` lists.\n";

impl Log {
    /// `known` is any commit that was once the newest. After a conflict nothing was committed.
    /// After an error the commit may have been made, or may yet be, so its files must be kept.
    pub async fn commit(
        &self,
        known: &Commit,
        author: &Author,
        change: &Change,
    ) -> Result<Result<Commit, Conflict>> {
        let mut newest = self.newest_since(known.clone()).await?.newest;
        loop {
            if matches!(change, Change::Compaction(_)) && change.conflict(author, &newest).is_none()
            {
                newest.state = newest.state.clone().with_files(self.files(&newest).await?);
            }
            let stamp = (self.folder.unique_id(), self.folder.now());
            let mut next = match change.apply(author, &newest, stamp) {
                Ok(next) => next,
                Err(conflict) => return Ok(Err(conflict)),
            };
            let is_kept = |file| next.files.contains(file);
            if next.is_landed()
                && next.last_rewrite == next.number
                && !(newest.manifests.is_empty() && newest.files.iter().all(is_kept))
            {
                self.put_signposts().await?;
            }
            while next.files.len() > self.files_per_manifest {
                let files = next.state.files.drain(..self.files_per_manifest).collect();
                let manifest = self.put_manifest(&author.run_id, files).await?;
                next.state.manifests.push(manifest);
            }
            let created = self.create(&next, newest).await;
            match created.context("the commit is not confirmed; the next run will find out")? {
                Some(winner) => newest = winner,
                None => return Ok(Ok(next)),
            }
        }
    }

    /// Gives the newest commit if another writer took the number.
    ///
    /// Being able to create the record proves little: while this writer stalled, the table may have
    /// moved on, and a prune, an erasure or a drop may have freed the number. Such a record lies
    /// below a later one, so nobody takes it for the newest or builds on it.
    async fn create(&self, next: &Commit, parent: Commit) -> Result<Option<Commit>> {
        let (path, record) = (paths::commit(next.number), sealed(next)?);
        let is_created = self.folder.create(&path, record.clone()).await?;
        let known = if is_created { next.clone() } else { parent };
        let newest = self.newest_since(known).await?.newest;
        let id_in_line = match newest.number == next.number {
            true => Some(newest.id.clone()).filter(|id| !id.is_empty()),
            false => (self.read(next.number + 1).await?).and_then(|child| child.parent),
        };
        match id_in_line {
            Some(id) if id == next.id => {
                let copy = paths::copy(&next.run_id, next.number);
                let noted = tokio::join!(self.folder.put(&copy, record), self.put_hint(next));
                if let Err(error) = noted.0.and(noted.1) {
                    tracing::debug!("the commit stands without its copy or hint: {error:#}");
                }
                return Ok(None);
            }
            _ if is_created => self.folder.delete(&path).await?,
            _ => {}
        }
        match id_in_line {
            Some(_) => Ok(Some(newest)),
            None => bail!("another writer has gone past commit {}", next.number),
        }
    }

    pub async fn put_hint(&self, commit: &Commit) -> Result<()> {
        let number = commit.number.to_string();
        self.folder.put(paths::HINT, number.into()).await
    }

    /// They are named as Parquet and are none, so a reader that takes the whole folder fails.
    pub async fn put_signposts(&self) -> Result<()> {
        let puts = paths::SIGNPOSTS.map(|path| self.folder.put(path, SIGNPOST.into()));
        try_join_all(puts).await.map(drop)
    }

    pub async fn put_manifest(&self, run_id: &str, files: Vec<DataFile>) -> Result<Manifest> {
        let name = format!("manifest-{}.json", self.folder.unique_id());
        let manifest = Manifest {
            path: paths::record(run_id, &name),
            files: files.len(),
            highest_cursor: files.iter().filter_map(|file| file.highest_cursor).max(),
        };
        let list = FileList {
            format_version: FORMAT_VERSION,
            files,
        };
        self.folder.put(&manifest.path, sealed(&list)?).await?;
        Ok(manifest)
    }

    /// A new place for copies of commits, which a pin or an erasure then names.
    pub fn new_prefix(&self, run_id: &str) -> String {
        paths::record(run_id, &format!("state-{}-", self.folder.unique_id()))
    }

    /// Gives the copy's path.
    pub async fn put_state(&self, prefix: &str, commit: &Commit) -> Result<String> {
        let path = paths::numbered(prefix, commit.number);
        let copy = Commit {
            format_version: FORMAT_VERSION,
            ..commit.clone()
        };
        self.folder.put(&path, sealed(&copy)?).await?;
        Ok(path)
    }
}
