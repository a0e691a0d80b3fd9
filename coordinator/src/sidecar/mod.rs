//! The Flight client for one sidecar.

mod address;
mod client;
mod error;
mod stream;

pub use address::{Address, Credentials};
pub use client::{Client, HeldSplit};
pub use error::CallError;
pub use stream::{Received, TableStream};
