//! What the parts of a load share if they have the same columns.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use anyhow::{Result, anyhow};
use tokio::sync::OnceCell;

use super::Incompatible;
use super::drift::Fit;
use super::watermark::Reach;
use super::window::{Claims, Window, WindowScan};
use crate::lake::commit::{Commit, Log};
use crate::lake::data::Erasures;
use crate::lake::data::Keyed;
use crate::lake::data::cursor::Span;
use crate::lake::data::retype::DoesNotFit;

pub struct Target {
    pub fit: Arc<Fit>,
    /// `None` for a table that is landed whole.
    pub reach: Option<Reach>,
    /// The watermark before this load.
    pub watermark: Option<i64>,
    /// Set if a record's row can be told from its older ones.
    pub keyed: Option<Arc<Keyed>>,
    pub erasures: Erasures,
    /// As in the request.
    pub returned: Arc<HashSet<u128>>,
    pub surplus: Option<Arc<BTreeMap<i64, u64>>>,
    /// The landed rows that the source sends again; none unless this is an increment.
    pub overlaps: Vec<Overlap>,
}

pub struct Overlap {
    pub span: Span,
    log: Log,
    base: Arc<Commit>,
    /// Read when the first row in the span comes, so that an idle table costs nothing.
    window: OnceCell<Arc<Window>>,
}

impl Target {
    /// How many landed rows with a cursor were looked for at the source, and not found.
    pub fn unmatched_rows(&self) -> u64 {
        let window = self.overlaps.first().and_then(|first| first.window.get());
        window.map_or(0, |window| window.unmatched_rows())
    }
}

impl Overlap {
    /// Those of an increment that reads from this cursor on.
    pub fn all(log: &Log, base: &Arc<Commit>, from: Option<i64>) -> Vec<Self> {
        let spans = from.map_or(vec![Span::All], |from| vec![Span::From(from), Span::Nulls]);
        let overlap = |span| Self {
            span,
            log: log.clone(),
            base: base.clone(),
            window: OnceCell::new(),
        };
        spans.into_iter().map(overlap).collect()
    }

    pub async fn claims(&self, target: &Target) -> Result<Claims> {
        let scan = WindowScan {
            span: self.span,
            fit: target.fit.clone(),
            keyed: target.keyed.clone(),
            returned: target.returned.clone(),
        };
        let read = || async {
            let window = Window::read(&self.log, &self.base, &scan).await;
            window.map(Arc::new).map_err(explain_misfit)
        };
        let window = self.window.get_or_try_init(read).await?;
        Ok(Claims::new(window.clone()))
    }
}

/// Adds the cure to an error about a landed value that a type override cannot hold.
pub fn explain_misfit(error: anyhow::Error) -> anyhow::Error {
    match error.downcast_ref::<DoesNotFit>() {
        Some(misfit) => anyhow!(Incompatible {
            cause: format!("in the landed files, {misfit}"),
            cure: "choose a wider type for it, such as text".into(),
        }),
        None => error,
    }
}
