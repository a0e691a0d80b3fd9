//! Landing one stream's rows.

use std::sync::Arc;

use anyhow::{Result, anyhow};
use arrow::array::{Int64Array, RecordBatch, UInt32Array};
use arrow::compute::{filter_record_batch, take_record_batch};

use super::target::Target;
use super::watermark::Circumstances;
use super::window::Claims;
use crate::lake::data::{Output, Staged, Writer, compute, cursor};

/// One attempt at one stream. End it with `finish` or `abort`; if it is dropped, its files are
/// deleted in the background.
pub struct Part {
    target: Arc<Target>,
    writer: Writer,
    seen: Seen,
    /// For each of the target's overlaps.
    claims: Vec<Option<Claims>>,
    /// A write failed or was cancelled, so rows may be missing from the files.
    is_broken: bool,
}

/// A stream that was landed whole, and waits for the commit.
pub struct Finished {
    pub(super) target: Arc<Target>,
    pub(super) staged: Staged,
    pub(super) seen: Seen,
    pub circumstances: Circumstances,
    pub(super) claims: Vec<Option<Claims>>,
}

/// What was learnt from the rows received, whether or not they were new.
#[derive(Clone, Default)]
pub(super) struct Seen {
    pub rows: u64,
    /// Leaving out those in the future.
    pub highest_cursor: Option<i64>,
    /// Of the rows up to the old watermark: how many had been landed, and how many had not.
    pub unchanged: u64,
    pub changed: u64,
    /// One of the latter.
    pub changed_row: Option<RecordBatch>,
    /// In a load of a surplus, the cursor of each new row.
    pub new_cursors: Vec<i64>,
}

impl Seen {
    pub fn add(&mut self, other: Self) {
        self.rows += other.rows;
        self.highest_cursor = self.highest_cursor.max(other.highest_cursor);
        self.unchanged += other.unchanged;
        self.changed += other.changed;
        self.new_cursors.extend(other.new_cursors);
        self.changed_row = self.changed_row.take().or(other.changed_row);
    }
}

impl Part {
    pub(super) fn new(target: Arc<Target>, output: &Output) -> Self {
        let fit = &target.fit;
        Self {
            writer: output.writer(fit.schema.clone(), fit.shape.latest_layout()),
            claims: target.overlaps.iter().map(|_| None).collect(),
            target,
            seen: Seen::default(),
            is_broken: false,
        }
    }

    pub async fn write(&mut self, mut batch: RecordBatch) -> Result<()> {
        if batch.num_rows() == 0 {
            return Ok(());
        }
        let was_broken = std::mem::replace(&mut self.is_broken, true);
        self.seen.rows += batch.num_rows() as u64;
        let target = self.target.clone();
        if let Some(reach) = &target.reach {
            let (cursors, now) = (cursor::values(&batch)?, reach.now.unwrap_or(i64::MAX));
            let past = cursors.iter().flatten().filter(|cursor| *cursor <= now);
            self.seen.highest_cursor = self.seen.highest_cursor.max(past.max());
        }
        // Erased rows have been read too, so the watermark moves past them.
        if !target.erasures.is_empty() {
            let erasures = target.erasures.clone();
            batch = compute(move || erasures.remove_from(batch)).await?;
        }
        if target.overlaps.is_empty() {
            self.writer.write(target.fit.arrange(&batch)?).await?;
        } else {
            let cursors = cursor::values(&batch)?;
            for overlap in 0..target.overlaps.len() {
                self.write_surplus(overlap, &batch, &cursors).await?;
            }
        }
        self.is_broken = was_broken;
        Ok(())
    }

    /// The slow step of `finish`. After cancelling it, one still has the part to `abort`.
    pub async fn close(&mut self) -> Result<()> {
        self.writer.close().await
    }

    /// Closes the files, provided that the rows which the sidecar sent have all arrived.
    pub async fn finish(self, rows_sent: u64) -> Result<Finished> {
        let received = self.seen.rows;
        let problem = if self.is_broken {
            anyhow!("a batch was not written")
        } else if received != rows_sent {
            anyhow!("the sidecar sent {rows_sent} rows, but {received} arrived")
        } else {
            return Ok(Finished {
                staged: self.writer.finish().await?,
                target: self.target,
                seen: self.seen,
                circumstances: Circumstances::default(),
                claims: self.claims,
            });
        };
        self.abort().await;
        Err(problem)
    }

    /// Deletes what was written.
    pub async fn abort(self) {
        drop(self.claims);
        self.writer.abort().await;
    }

    /// Writes the rows in one overlap's span that have not been landed. A source may round its
    /// bound down: what it sends from below every span could not be matched, and is dropped.
    async fn write_surplus(
        &mut self,
        at: usize,
        batch: &RecordBatch,
        cursors: &Int64Array,
    ) -> Result<()> {
        let (target, batch) = (self.target.clone(), batch.clone());
        let mut in_span = target.overlaps[at].span.holds(cursors);
        if let Some(surplus) = &target.surplus {
            let is_short = |cursor: Option<i64>| cursor.is_some_and(|at| surplus.contains_key(&at));
            in_span = cursors
                .iter()
                .map(|cursor| Some(at == 0 && is_short(cursor)))
                .collect();
        }
        if in_span.true_count() == 0 {
            return Ok(());
        }
        let mut claims = match self.claims[at].take() {
            Some(claims) => claims,
            None => target.overlaps[at].claims(&target).await?,
        };
        let (claims, new_rows, seen) = compute(move || {
            let rows = target
                .fit
                .arrange(&filter_record_batch(&batch, &in_span)?)?;
            let new_rows = claims.subtract(rows.clone())?;
            let old = positions_up_to(target.watermark, &rows)?;
            let changed = positions_up_to(target.watermark, &new_rows)?;
            let first = changed.first().map(|at| UInt32Array::from(vec![*at]));
            let seen = Seen {
                unchanged: (old.len() - changed.len()) as u64,
                changed: changed.len() as u64,
                changed_row: first
                    .map(|at| take_record_batch(&new_rows, &at))
                    .transpose()?,
                new_cursors: match target.surplus {
                    Some(_) => cursor::values(&new_rows)?.values().to_vec(),
                    None => Vec::new(),
                },
                ..Seen::default()
            };
            Ok((claims, new_rows, seen))
        })
        .await?;
        self.claims[at] = Some(claims);
        self.seen.add(seen);
        self.writer.write(new_rows).await
    }
}

fn positions_up_to(watermark: Option<i64>, rows: &RecordBatch) -> Result<Vec<u32>> {
    let cursors = cursor::values(rows)?;
    let old = (0..)
        .zip(&cursors)
        .filter(|(_, cursor)| cursor.is_some() && *cursor <= watermark);
    Ok(old.map(|(at, _)| at).collect())
}
