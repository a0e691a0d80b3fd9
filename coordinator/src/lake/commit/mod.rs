//! The records that say which of a table's files are current.

mod append;
mod log;
pub mod paths;
mod pins;
mod record;
mod seal;

pub use log::Log;
pub use pins::Pinned;
pub use record::{
    Column, Commit, DataFile, Definition, Derivation, Keying, Layout, Lineage, Manifest, Operation,
    Progress, Shape,
};
pub use seal::{Broken, is_intact, sealed, unless_broken};
