//! Checking, tidying, mending and removing landed tables. All of it is safe beside a run in progress.

mod compact;
mod drop;
mod garbage;
mod manifests;
mod prune;
mod recover;
mod verify;

pub use compact::{CompactOptions, Compacted};
pub use drop::Contents;
pub use prune::{PruneOptions, Pruned};
pub use verify::Verified;
