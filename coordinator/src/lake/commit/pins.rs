//! What a pin leaves in each of its tables' folders.

use anyhow::Result;
use futures::{StreamExt, TryStreamExt, stream};
use serde::{Deserialize, Serialize};

use super::seal::sealed;
use super::{Commit, Log, paths};
use crate::lake::PARALLEL_REQUESTS;

/// It holds the whole commit, and so outlives the numbered record. Every name here is part of the
/// stored format.
#[derive(Clone, Serialize, Deserialize)]
pub struct Pinned {
    pub format_version: u32,
    pub name: String,
    /// The version of the Delta log that shows the commit, if the table has a log.
    pub delta_version: Option<u64>,
    /// Rows that were erased from it since it was pinned.
    pub erased_rows: u64,
    pub commit: Commit,
}

impl Log {
    pub async fn pinned(&self, name: &str) -> Result<Option<Pinned>> {
        self.record(&paths::pin(name)).await
    }

    /// By name.
    pub async fn pins(&self) -> Result<Vec<Pinned>> {
        let names = self.pin_names().await?.into_iter();
        let reads = stream::iter(names).map(|name| async move { self.pinned(&name).await });
        let pins: Vec<_> = reads.buffered(PARALLEL_REQUESTS).try_collect().await?;
        Ok(pins.into_iter().flatten().collect())
    }

    pub async fn pin_names(&self) -> Result<Vec<String>> {
        let stored = self.folder.child(paths::PINS).list().await?;
        let names = stored.iter().filter_map(|o| o.path.strip_suffix(".json"));
        let mut names = Vec::from_iter(names.map(str::to_owned));
        names.sort();
        Ok(names)
    }

    pub async fn put_pinned(&self, pinned: &Pinned) -> Result<()> {
        let path = paths::pin(&pinned.name);
        self.folder.put(&path, sealed(pinned)?).await
    }
}
