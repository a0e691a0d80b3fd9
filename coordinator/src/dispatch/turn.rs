//! A lock in a store, by which shards take turns on one account. No table's rows depend on it.
//!
//! The highest number holds it, and shows that it lives by rewriting its file. A holder that cannot
//! do so stops work well before a waiter takes over, and goes on once it holds the lock again.

use std::time::Duration;

use anyhow::Result;
use bytes::Bytes;
use tokio::sync::watch;
use tokio::time::{Instant, sleep, timeout, timeout_at};
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;
use tracing::{info, warn};

use crate::lake::{Folder, Lake};

const BEAT: Duration = Duration::from_millis(500);
/// How long after its last beat began a holder may work.
const LEASE: Duration = Duration::from_secs(10);
/// A waiter takes over once it has found the file unchanged this often, which takes 30 seconds or
/// more. It counts answers and not time, so that an outage of the store does not pass for silence.
const SILENT_BEATS: u32 = 60;

pub struct ShardsTurn {
    folder: Folder,
    /// Whether the holder may work just now.
    pub is_held: watch::Receiver<bool>,
    ending: CancellationToken,
    keeping: AbortOnDropHandle<Option<u64>>,
}

impl ShardsTurn {
    /// Shards that have a sidecar each know nothing of one another, but they share the destination.
    pub async fn take(lake: &Lake) -> Result<Self> {
        let folder = lake.root().child("_shards/turn");
        let number = acquire(&folder).await?;
        let ((sender, mut is_held), ending) = (watch::channel(false), CancellationToken::new());
        let keeping = keep(folder.clone(), number, sender, ending.clone());
        let keeping = AbortOnDropHandle::new(tokio::spawn(keeping));
        is_held.wait_for(|is_held| *is_held).await?;
        Ok(Self {
            folder,
            is_held,
            ending,
            keeping,
        })
    }

    pub async fn release(self) -> Result<()> {
        // A beat that is under way must end first, or it would put the lock back.
        self.ending.cancel();
        for number in 1..=self.keeping.await?.unwrap_or(0) {
            self.folder.delete(&name(number)).await?;
        }
        self.folder.remove_if_empty();
        Ok(())
    }
}

/// Gives the lock's number, and what its file holds.
async fn acquire(folder: &Folder) -> Result<(u64, Bytes)> {
    let (mut watched, mut silent_beats) = (None, 0);
    loop {
        let seen = highest(folder).await?;
        if watched.is_none() && seen.is_some() {
            info!("waiting for another shard to finish");
        }
        silent_beats = if seen == watched { silent_beats + 1 } else { 0 };
        let next = seen.as_ref().map_or(1, |(number, _)| number + 1);
        let holder = Bytes::from(folder.unique_id());
        if (seen.is_none() || silent_beats >= SILENT_BEATS)
            && folder.create(&name(next), holder.clone()).await?
        {
            return Ok((next, holder));
        }
        watched = seen;
        sleep(BEAT).await;
    }
}

/// Beats until `ending`, and gives the lock's number if it is then held.
async fn keep(
    folder: Folder,
    mut lock: (u64, Bytes),
    is_held: watch::Sender<bool>,
    ending: CancellationToken,
) -> Option<u64> {
    let mut lease_ends = Instant::now();
    loop {
        let began = Instant::now();
        let deadline = if *is_held.borrow() {
            lease_ends
        } else {
            began + LEASE
        };
        let is_ours = timeout_at(deadline, beat(&folder, &lock)).await;
        let is_ours = is_ours.ok().and_then(Result::ok);
        match is_ours {
            Some(true) => lease_ends = began + LEASE,
            Some(false) => lease_ends = began,
            None => {}
        }
        let holds = Instant::now() + BEAT < lease_ends;
        if is_held.send_replace(holds) && !holds {
            warn!("this shard cannot confirm its turn in the store, and pauses until it can");
        }
        if is_ours == Some(false) {
            lock = (ending.run_until_cancelled(acquire(&folder)).await?).unwrap_or(lock);
        }
        if timeout(BEAT, ending.cancelled()).await.is_ok() {
            return holds.then_some(lock.0);
        }
    }
}

/// False if another shard has taken the lock.
async fn beat(folder: &Folder, (number, holder): &(u64, Bytes)) -> Result<bool> {
    let seen = highest(folder).await?;
    let is_ours = seen.is_some_and(|seen| seen.0 == *number && seen.1.starts_with(holder));
    if is_ours {
        let changed = [holder, folder.unique_id().as_bytes()].concat();
        folder.put(&name(*number), changed.into()).await?;
    }
    Ok(is_ours)
}

async fn highest(folder: &Folder) -> Result<Option<(u64, Bytes)>> {
    let stored = folder.list().await?;
    let numbers = (stored.iter()).filter_map(|o| o.path.strip_suffix(".lock")?.parse().ok());
    let Some(number) = numbers.max() else {
        return Ok(None);
    };
    let content = folder.get(&name(number)).await?;
    Ok(Some((number, content.unwrap_or_default())))
}

fn name(number: u64) -> String {
    format!("{number}.lock")
}
