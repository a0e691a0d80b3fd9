//! A lock in a store. One whose holder is killed stays there, until another takes it over.

use std::time::Duration;

use anyhow::{Result, ensure};
use bytes::Bytes;
use tokio::sync::watch;
use tokio::time::{Instant, sleep};
use tokio_util::task::AbortOnDropHandle;
use tracing::info;

use super::{Folder, unique_id};

const BEAT: Duration = Duration::from_millis(500);
/// Measured by whoever waits, so no clocks are compared. A holder stops work after half of it.
const SILENCE: Duration = Duration::from_secs(10);
const OUTAGE: Duration = Duration::from_secs(120);

pub struct Lock {
    /// It also has room for the holder's notes.
    pub folder: Folder,
    number: u64,
    /// When the lock was last seen to be ours. The sender goes once it is not.
    confirmed: watch::Receiver<Option<Instant>>,
    beating: AbortOnDropHandle<()>,
}

impl Lock {
    /// The highest number holds it, and shows that it lives by rewriting its file.
    pub async fn take(folder: Folder, holder_is: &str) -> Result<Self> {
        let (holder, mut watched) = (unique_id(), None);
        let number = loop {
            let seen = highest(&folder).await?;
            if watched.as_ref().is_none_or(|(last, _)| *last != seen) {
                if watched.is_none() && seen.is_some() {
                    info!("waiting for {holder_is} to finish");
                }
                watched = Some((seen.clone(), Instant::now()));
            }
            let is_silent = watched.as_ref().is_some_and(|w| w.1.elapsed() >= SILENCE);
            let next = seen.as_ref().map_or(1, |(number, _)| number + 1);
            if (seen.is_none() || is_silent) && folder.create(&name(next), beat(&holder)).await? {
                break next;
            }
            sleep(BEAT).await;
        };
        let (sender, confirmed) = watch::channel(None);
        let beating = tokio::spawn(keep(folder.clone(), number, holder, sender));
        let lock = Self {
            folder,
            number,
            confirmed,
            beating: AbortOnDropHandle::new(beating),
        };
        lock.check().await?;
        Ok(lock)
    }

    /// Call it before each write.
    pub async fn check(&self) -> Result<()> {
        let is_fresh = |at: &Option<Instant>| at.is_some_and(|at| at.elapsed() < SILENCE / 2);
        ensure!(
            self.confirmed.clone().wait_for(is_fresh).await.is_ok(),
            "this command stalled, and another may have taken its place"
        );
        Ok(())
    }

    pub async fn release(mut self) -> Result<()> {
        self.check().await?;
        // A beat that is under way must end first, or it would put the lock back.
        drop(self.confirmed);
        (&mut self.beating).await?;
        for unfinished in self.folder.unfinished().await? {
            self.folder.remove(&unfinished.path).await?;
        }
        for number in 1..=self.number {
            self.folder.delete(&name(number)).await?;
        }
        self.folder.remove_if_empty();
        Ok(())
    }
}

async fn keep(folder: Folder, number: u64, holder: String, sender: watch::Sender<Option<Instant>>) {
    let mut last_heard = Instant::now();
    while !sender.is_closed() && last_heard.elapsed() < OUTAGE {
        let began = Instant::now();
        let is_ours =
            |seen: &(u64, Bytes)| seen.0 == number && seen.1.starts_with(holder.as_bytes());
        match highest(&folder).await {
            Ok(seen) if !seen.as_ref().is_some_and(is_ours) => return,
            Ok(_) if folder.put(&name(number), beat(&holder)).await.is_ok() => {
                sender.send_replace(Some(began));
                last_heard = began;
            }
            _ => {}
        }
        let _ = tokio::time::timeout(BEAT, sender.closed()).await;
    }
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

fn beat(holder: &str) -> Bytes {
    format!("{holder} {}", unique_id()).into()
}
