//! The Flight client for one sidecar.

mod address;
mod client;
mod error;
mod private;
mod stream;

pub use address::{Address, Credentials};
pub use client::{Client, HeldSplit};
pub use error::CallError;
pub use private::{DirectSource, PrivateSidecar, Turn, stop_private_sidecars};
pub use stream::{Received, TableStream};
