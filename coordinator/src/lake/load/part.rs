//! Landing one stream's rows.

use std::sync::Arc;

use anyhow::{Result, anyhow};
use arrow::array::{Array, RecordBatch};
use arrow::compute::filter_record_batch;
use tokio::sync::OnceCell;

use super::Incompatible;
use super::drift::Plan;
use super::window::{Claims, Window};
use crate::lake::commit::{Commit, Log};
use crate::lake::data::retype::DoesNotFit;
use crate::lake::data::{Output, Staged, Writer, compute, cursor};

/// One attempt at one stream. End it with `finish` or `abort`; if it is dropped, its files are
/// deleted in the background.
pub struct Part {
    target: Arc<Target>,
    writer: Writer,
    has_cursor: bool,
    seen: Seen,
    claims: Option<Claims>,
    /// A write failed or was cancelled, so rows may be missing from the files.
    is_broken: bool,
}

/// A stream that was landed whole, and waits for the commit.
pub struct Finished {
    pub(super) target: Arc<Target>,
    pub(super) staged: Staged,
    pub(super) seen: Seen,
    _claims: Option<Claims>,
}

/// What the parts that have the same columns share.
pub(super) struct Target {
    pub plan: Arc<Plan>,
    log: Log,
    base: Option<Arc<Commit>>,
    from: Option<i64>,
    /// Read when the first row comes, so that an idle table costs nothing.
    window: OnceCell<Arc<Window>>,
}

/// Counts of the rows received, whether or not they were new.
#[derive(Clone, Copy, Default)]
pub(super) struct Seen {
    pub rows: u64,
    pub null_cursors: u64,
    pub highest_cursor: Option<i64>,
}

impl Target {
    pub fn new(plan: Plan, log: &Log, base: Option<Arc<Commit>>, from: Option<i64>) -> Self {
        Self {
            plan: Arc::new(plan),
            log: log.clone(),
            base,
            from,
            window: OnceCell::new(),
        }
    }

    async fn claims(&self, base: &Commit) -> Result<Claims> {
        let read = || async {
            let window = Window::read(&self.log, base, self.from, &self.plan).await;
            window.map(Arc::new).map_err(explain_misfit)
        };
        Ok(Claims::new(
            self.window.get_or_try_init(read).await?.clone(),
        ))
    }
}

impl Part {
    pub(super) fn new(target: Arc<Target>, output: &Output) -> Self {
        let plan = &target.plan;
        Self {
            writer: output.writer(plan.schema.clone(), plan.shape.latest_layout()),
            target,
            has_cursor: output.has_cursor,
            seen: Seen::default(),
            claims: None,
            is_broken: false,
        }
    }

    pub async fn write(&mut self, batch: RecordBatch) -> Result<()> {
        if batch.num_rows() == 0 {
            return Ok(());
        }
        let was_broken = std::mem::replace(&mut self.is_broken, true);
        self.seen.rows += batch.num_rows() as u64;
        if self.has_cursor {
            let cursors = cursor::values(&batch)?;
            self.seen.null_cursors += cursors.null_count() as u64;
            self.seen.highest_cursor = self.seen.highest_cursor.max(cursor::highest(&cursors));
        }
        let new_rows = match self.target.base.clone() {
            Some(base) => self.subtract_landed(&base, batch).await?,
            None => self.target.plan.arrange(&batch)?,
        };
        self.writer.write(new_rows).await?;
        self.is_broken = was_broken;
        Ok(())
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
                _claims: self.claims,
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

    async fn subtract_landed(&mut self, base: &Commit, batch: RecordBatch) -> Result<RecordBatch> {
        let mut claims = match self.claims.take() {
            Some(claims) => claims,
            None => self.target.claims(base).await?,
        };
        let target = self.target.clone();
        let (claims, new_rows) = compute(move || {
            // A source may round the bound down. What it sends from below the window could not be
            // matched, and would land twice.
            let in_window = cursor::at_least(&cursor::values(&batch)?, target.from);
            let batch = filter_record_batch(&batch, &in_window)?;
            let new_rows = claims.subtract(target.plan.arrange(&batch)?)?;
            Ok((claims, new_rows))
        })
        .await?;
        self.claims = Some(claims);
        Ok(new_rows)
    }
}

/// Adds the cure to an error about a landed value that a type override cannot hold.
pub(super) fn explain_misfit(error: anyhow::Error) -> anyhow::Error {
    match error.downcast_ref::<DoesNotFit>() {
        Some(misfit) => anyhow!(Incompatible {
            cause: format!("in the landed files, {misfit}"),
            cure: "choose a wider type for it, such as text".into(),
        }),
        None => error,
    }
}
