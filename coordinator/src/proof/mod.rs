//! Showing that landed tables equal their source, and mending those that do not.
//!
//! `check` directs it. `totals` and `cells` compare the two sides of a `pair`, setting its `window`
//! aside. `repair` mends by key, and `surplus` without one.

mod cells;
mod check;
mod examples;
mod figures;
mod pair;
mod repair;
mod surplus;
mod totals;
mod verify;
mod window;

use futures::future::BoxFuture;

pub use self::check::Check;
pub use self::verify::Verifier;
use crate::report::Depth;
use crate::run::{Checked, Subject};

/// The check that runs make unasked.
pub fn routine_check(subject: Subject) -> BoxFuture<'static, Checked> {
    let check = Check {
        depth: if subject.is_restored {
            Depth::Cells
        } else {
            Depth::Totals
        },
        repairs: !subject.request.settings.skips_repair,
        is_routine: true,
    };
    Box::pin(async move { check.make(&subject).await })
}
