//! Reaching a destination, and naming things in it.

mod azure;
mod clocks;
mod connect;
mod deletion;
mod directories;
mod folder;
mod lock;
mod names;
mod ranges;
mod transport;
mod unfinished;

pub use clocks::Clocks;
pub use connect::connect;
pub use folder::{Folder, Object};
pub use lock::Lock;
pub use names::{folder_of, table_of, unique_id};
pub use ranges::PART_BYTES;
