//! The commands that look after both lakes: in which order they go, what stops them, and what they
//! take out of the reports.

mod drop;
mod erase;
mod pin;
mod tidy;

pub use self::erase::Erased;
pub use self::pin::{Pin, Step};
pub use self::tidy::current_retention;
use anyhow::{Context, Result};

use crate::lake::Lake;
use crate::table::TableName;

/// `to`, and any `current_to`.
#[derive(Clone, Copy)]
pub struct Lakes<'a> {
    pub lake: &'a Lake,
    pub current: Option<&'a Lake>,
}

impl<'a> Lakes<'a> {
    /// The current table follows at once.
    pub async fn restore(self, table: &TableName, at: &str) -> Result<()> {
        self.lake.restore(table, at).await?;
        if let Some(current) = self.lake.its_current(table, self.current).await? {
            let merged = current.follow_history(self.lake, table).await;
            let merged = merged.context("it is restored, but its current table failed")?;
            (merged.warnings.iter()).for_each(|warning| tracing::warn!("{table}: {warning}"));
        }
        Ok(())
    }

    /// That of the current tables first.
    fn both(self) -> impl Iterator<Item = &'a Lake> {
        self.current.into_iter().chain([self.lake])
    }
}
