//! A Delta log over a table's files. It mirrors the commits: each version records the number and id
//! of the commit that it shows, so a log that is behind, or is left from an earlier life of the
//! table, can always be brought up to date.
//!
//! The log is read and written here, through the lake's own store, clock and ids, so that the
//! simulation covers it. It only ever gains a version (`append`) or loses a prefix (`cut`).

mod adds;
mod append;
mod checkpoint;
mod cut;
mod schema;
mod snapshot;

use std::time::Duration;

use anyhow::{Result, anyhow, bail};
use tokio::time::{Instant, sleep};

use self::append::Tail;
use self::snapshot::Segment;
use self::snapshot::Snapshot;
use super::commit::{Commit, DataFile, Hold, Log, Shape, paths};
use super::store::is_outage;

const ATTEMPTS: usize = 20;
/// How long a check waits for a live command to follow its commit with a version.
const PATIENCE: Duration = Duration::from_secs(5);

/// All that the rest of the lake knows of Delta. For a table with no log to keep, it does nothing.
#[derive(Clone)]
pub struct Mirror {
    log: Log,
    is_kept: bool,
    /// When the table was opened: the number of the commit that the newest version showed and, if
    /// readers could get to that version, the commit's id.
    shown: (u64, Option<String>),
}

impl Mirror {
    /// `wanted` starts a log where there is none. One that exists is always kept up to date, or its
    /// readers would see a frozen table.
    pub async fn of(log: &Log, wanted: bool) -> Result<Self> {
        let (segment, mut shown) = (Segment::find(&log.folder).await?, (0, None));
        if let Some(segment) = &segment {
            let entry = Snapshot::of_entry(&log.folder, segment.newest).await?;
            let id = entry.commit_id().filter(|_| segment.is_whole);
            shown = (entry.commit(), id.map(str::to_owned));
        }
        Ok(Self {
            is_kept: wanted || segment.is_some(),
            log: log.clone(),
            shown,
        })
    }

    pub fn is_behind(&self, commit: &Commit) -> bool {
        self.is_kept && commit.is_landed() && self.shown.1.as_ref() != Some(&commit.id)
    }

    /// Brings the log up to `commit`. Gives a warning if that took back another engine's change.
    pub async fn follow(&self, commit: &Commit) -> Result<Option<String>> {
        if !self.is_behind(commit) {
            return Ok(None);
        }
        let following = async {
            let mut has_undone = false;
            for _ in 0..ATTEMPTS {
                let mut tail = Tail::open(&self.log).await?;
                let is_done = tail.catch_up(commit).await?;
                has_undone |= tail.has_undone;
                if is_done {
                    return Ok(has_undone);
                }
            }
            bail!("other writers keep changing it")
        };
        let has_undone = following.await.map_err(|error| self.explain(error))?;
        Ok(has_undone.then(|| {
            "another engine changed its Delta table, and that was undone, with any rows that it \
             wrote or deleted; let it only read, and in place of OPTIMIZE use `landfall compact`"
                .to_owned()
        }))
    }

    /// Fails unless the log lists the commit's files, or has gone on to a later commit.
    pub async fn check(&self, commit: &Commit, files: &[DataFile]) -> Result<()> {
        let deadline = Instant::now() + PATIENCE;
        while let Some(shown) = self.snapshot().await? {
            let is_listed = |file: &DataFile| shown.adds.contains_key(&file.path);
            let is_same = shown.adds.len() == files.len() && files.iter().all(is_listed);
            let is_ahead = shown.commit() > commit.number
                && (self.log.landed().await?).is_some_and(|now| now.number >= shown.commit());
            if is_same || is_ahead {
                break;
            } else if shown.commit() >= commit.number {
                bail!(self.explain(anyhow!("it lists other files than the commit")));
            } else if Instant::now() > deadline {
                let (shown, number) = (shown.commit(), commit.number);
                bail!(
                    "the Delta log shows commit {shown} of {number}; `landfall run` goes on with it"
                );
            }
            sleep(PATIENCE / 20).await;
        }
        Ok(())
    }

    /// A version whose own entry shows the newest commit. `None` if no log is kept.
    pub async fn version_showing(&self, commit: &Commit) -> Result<Option<u64>> {
        if !self.is_kept {
            return Ok(None);
        }
        let mut tail = Tail::open(&self.log).await?;
        let is_shown = tail.snapshot.commit() == commit.number
            && (!self.is_behind(commit) || tail.show(commit, true).await?);
        match is_shown {
            true => Ok(Some(tail.next_version - 1)),
            false => bail!("its Delta log has changed meanwhile; try again"),
        }
    }

    /// The oldest version that a pin still holds.
    pub async fn oldest_pinned(&self, newest: &Commit) -> Result<Option<u64>> {
        let mut held = Vec::new();
        for hold in &newest.pins {
            held.extend(version_held(&self.log, newest, hold).await?);
        }
        Ok(held.into_iter().min())
    }

    /// Whether times of day must land as text.
    pub fn lacks_times(&self) -> bool {
        self.is_kept
    }

    /// Refuses, before any row is landed, the columns that it could not show.
    pub fn admit(&self, shape: &Shape) -> Result<()> {
        match self.is_kept {
            true => schema::check_columns(shape),
            false => Ok(()),
        }
    }

    /// What the log shows now. `None` if the table has no log.
    pub async fn snapshot(&self) -> Result<Option<Snapshot>> {
        let read = Segment::read(&self.log.folder).await;
        Ok((read.map_err(|error| self.explain(error))?).map(|(_, snapshot)| snapshot))
    }

    /// The commit that the log showed, if that is beyond `number`. A log none of whose files is left
    /// is from an earlier life of the table, and shows nothing.
    pub async fn ahead_of(&self, number: u64) -> Result<Option<u64>> {
        let shown = Some(self.shown.0).filter(|shown| *shown > number);
        if shown.is_none() {
            return Ok(None);
        }
        let stored = self.log.folder.list().await?;
        let snapshot = match self.snapshot().await {
            Err(error) if !is_outage(&error) => return Ok(shown),
            snapshot => snapshot?.unwrap_or_default(),
        };
        Ok(shown.filter(|_| {
            stored
                .iter()
                .any(|object| snapshot.adds.contains_key(&object.path))
        }))
    }

    fn explain(&self, error: anyhow::Error) -> anyhow::Error {
        let log = self.log.folder.locate(paths::DELTA_LOG);
        let cure = match is_outage(&error) {
            true => "check that it can be read and written, and the next run catches it up",
            false => {
                "if the next run does not mend it, have it moved away, and a run builds a new one"
            }
        };
        error.context(format!("the Delta log {log} is not up to date ({cure})"))
    }
}

/// The pin's version, unless the log was built anew or an erasure has cut it. The commit tells of
/// that, since a stalled writer can put an entry back after the cut.
pub async fn version_held(log: &Log, newest: &Commit, hold: &Hold) -> Result<Option<u64>> {
    let pinned = log.pinned(hold).await?;
    let is_cut = (newest.retold.as_ref()).is_some_and(|retold| retold.below > pinned.number);
    let Some(version) = hold.delta_version.filter(|_| !is_cut) else {
        return Ok(None);
    };
    let entry = Snapshot::of_entry(&log.folder, version).await?;
    Ok((entry.commit_id() == Some(&pinned.id)).then_some(version))
}
