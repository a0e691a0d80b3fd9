//! The commands that look after both lakes: in which order they go, what stops them, and what they
//! take out of the reports.

mod drop;
mod erase;
mod pin;
mod tidy;

pub use self::erase::Erased;
pub use self::pin::Step;
pub use self::tidy::current_retention;
use crate::lake::Lake;

/// `to`, and any `current_to`.
#[derive(Clone, Copy)]
pub struct Lakes<'a> {
    pub lake: &'a Lake,
    pub current: Option<&'a Lake>,
}
