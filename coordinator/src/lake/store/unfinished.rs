//! What a killed writer leaves on a disk: files named `<name>#<number>`, which the store neither
//! lists nor deletes.

use std::fs;
use std::io::{self, ErrorKind};
use std::path::Path;

use anyhow::{Context, Result};
use futures::{StreamExt, TryStreamExt, stream};

use super::{Folder, Object};
use crate::lake::PARALLEL_REQUESTS;

impl Folder {
    /// The unfinished files in this folder and in those directly below it.
    pub async fn unfinished(&self) -> Result<Vec<Object>> {
        let Some(folder) = self.on_disk() else {
            return Ok(Vec::new());
        };
        let listing = tokio::task::spawn_blocking(move || unfinished_in(&folder, "")).await?;
        listing.with_context(|| format!("cannot list {}", self.location()))
    }

    /// Every object and unfinished file, by path.
    pub async fn everything(&self) -> Result<Vec<Object>> {
        let mut objects = self.list().await?;
        objects.extend(self.unfinished().await?);
        objects.sort_by(|a, b| a.path.cmp(&b.path));
        Ok(objects)
    }

    /// Several at once, in no order.
    pub async fn remove_all(&self, objects: &[&Object]) -> Result<()> {
        let removals = Vec::from_iter(objects.iter().map(|object| self.remove(&object.path)));
        let removals = stream::iter(removals).buffer_unordered(PARALLEL_REQUESTS);
        removals.try_collect().await
    }

    /// Deletes an object or an unfinished file.
    pub async fn remove(&self, path: &str) -> Result<()> {
        let Some(folder) = self.on_disk() else {
            return self.delete(path).await;
        };
        let file = folder.join(path);
        let removed = unless_gone(tokio::fs::remove_file(&file).await);
        removed.with_context(|| format!("cannot delete {}", file.display()))?;
        Ok(())
    }
}

fn unfinished_in(folder: &Path, prefix: &str) -> io::Result<Vec<Object>> {
    let mut found = Vec::new();
    for entry in unless_gone(fs::read_dir(folder))?.into_iter().flatten() {
        let entry = entry?;
        let Some(metadata) = unless_gone(entry.metadata())? else {
            continue;
        };
        let path = format!("{prefix}{}", entry.file_name().display());
        let suffix = path.rsplit_once('#').map(|(_, suffix)| suffix);
        if metadata.is_dir() && prefix.is_empty() {
            found.extend(unfinished_in(&entry.path(), &format!("{path}/"))?);
        } else if metadata.is_file() && suffix.is_some_and(|n| n.parse::<u32>().is_ok()) {
            found.push(Object {
                path,
                bytes: metadata.len(),
                modified: metadata.modified()?.into(),
            });
        }
    }
    Ok(found)
}

fn unless_gone<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        other => other.map(Some),
    }
}
