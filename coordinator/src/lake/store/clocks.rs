//! Telling that time has passed, when any one clock may be wrong.

use std::time::Duration;

use anyhow::Result;
use bytes::Bytes;
use chrono::{DateTime, Utc};

use super::Folder;

/// What this machine's clock and the store's said at one moment.
#[derive(Clone, Copy, Debug)]
pub struct Clocks {
    own: DateTime<Utc>,
    store: DateTime<Utc>,
}

impl Clocks {
    /// Whether `period` has passed since something was written. The time that its writer `stamped`
    /// on it is held against our clock, the time at which it was `stored` against the store's, and
    /// both must agree. Read the clocks before the things that they judge.
    pub fn have_passed(
        &self,
        period: Duration,
        stamped: DateTime<Utc>,
        stored: DateTime<Utc>,
    ) -> bool {
        let ages = [self.own - stamped, self.store - stored];
        ages.iter()
            .all(|age| age.to_std().unwrap_or_default() >= period)
    }
}

impl Folder {
    /// A store tells its time only by dating an object, so this writes an empty one and deletes it.
    /// If the store is too full even for that, its clock has still reached the newest date in `seen`.
    pub async fn clocks(&self, seen: &Self) -> Result<Clocks> {
        let (own, name) = (self.now(), format!("_probe-{}", self.unique_id()));
        let dated = match self.put(&name, Bytes::new()).await {
            Ok(()) => {
                let probe = self.find(&name).await;
                self.delete(&name).await?;
                Vec::from_iter(probe?)
            }
            Err(_) => seen.list().await?,
        };
        let store = dated.iter().map(|object| object.modified).max();
        let store = store.unwrap_or_default();
        Ok(Clocks { own, store })
    }
}
