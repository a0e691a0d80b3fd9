//! Which table gets which session: attaching to an account's sidecars, keeping their sessions warm,
//! and dealing those out.

mod attach;
mod fleet;
mod roster;
mod turn;
mod visit;
mod warm;

use std::time::Duration;

pub use fleet::{Fleet, Slot};
pub use turn::ShardsTurn;
pub use visit::Visit;

use crate::config::Address;
use crate::proto::LoginAttempt;
use crate::sidecar::Credentials;

/// One account's sidecars, and how patient to be with them.
#[derive(Clone)]
pub struct Account {
    pub sidecars: Vec<Address>,
    pub credentials: Credentials,
    /// For a sidecar that is down or not ready when the run starts.
    pub sidecar_wait: Duration,
    /// For any sidecar to come back, once a run has lost all of them.
    pub reattach_wait: Duration,
    /// For another run to finish.
    pub turn_wait: Duration,
    /// Either side gives up a link on which it hears nothing for this long.
    pub silence_limit: Duration,
    /// How long a login waits for streams to finish.
    pub drain_timeout: Duration,
}

/// Told of every login attempt that the gate admits.
pub type LoginObserver = Box<dyn Fn(&Address, LoginAttempt) + Send + Sync>;
