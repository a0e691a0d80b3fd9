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

pub use self::check::{Check, Checked};
pub use self::pair::Subject;
pub use self::verify::{Verifier, check_files};
