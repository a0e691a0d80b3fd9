//! A sidecar that the coordinator starts for itself, on one machine.

mod process;
mod source;
mod turn;

use std::io::Write;
use std::path::PathBuf;
use std::sync::LazyLock;
use std::time::Duration;

use anyhow::{Context, Result};
use tempfile::NamedTempFile;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;
use tracing::warn;

use self::process::{Launch, Running};
pub use self::source::DirectSource;
pub use self::turn::Turn;
use crate::config::Address;
use crate::pacing::Pacing;
use crate::sidecar::Credentials;

/// The process's private sidecars. Each lasts until [`stop_private_sidecars`], or the process ends.
static KEEPERS: LazyLock<(TaskTracker, CancellationToken)> = LazyLock::new(Default::default);

/// How to start one.
pub struct PrivateSidecar {
    pub source: DirectSource,
    /// `None` looks beside this program, then on the PATH.
    pub program: Option<PathBuf>,
    /// `None` leaves the sidecar its own default.
    pub max_sessions: Option<u32>,
    pub turn: Turn,
}

/// A private sidecar that has started. It goes on when this is dropped.
pub struct Keeper {
    pub turn: Turn,
    stop: CancellationToken,
}

impl Keeper {
    /// Ends the sidecar, and gives up the turn.
    pub fn dismiss(&self) {
        self.stop.cancel();
        self.turn.release();
    }
}

impl PrivateSidecar {
    /// Starts it on a loopback port with a token of its own, and there again whenever it dies.
    /// Starting does not reach the source, so it needs no turn.
    pub async fn start(self) -> Result<(Address, Credentials, Keeper)> {
        let token = new_token().context("cannot write the private sidecar's token; set TMPDIR")?;
        let credentials = Credentials::read(Some(token.path()), None)?;
        let turn = self.turn.clone();
        let launch = Launch::new(self, token)?;
        let running = launch.start(0).await?;
        let address = format!("grpc://127.0.0.1:{}", running.port).parse();
        let (keepers, stop) = &*KEEPERS;
        let stop = stop.child_token();
        keepers.spawn(keep(launch, running, stop.clone()));
        Ok((
            address.map_err(anyhow::Error::msg)?,
            credentials,
            Keeper { turn, stop },
        ))
    }
}

/// Returns once they have exited.
pub async fn stop_private_sidecars() {
    let (keepers, stop) = &*KEEPERS;
    stop.cancel();
    keepers.close();
    keepers.wait().await;
}

async fn keep(launch: Launch, mut running: Running, stop: CancellationToken) {
    while let Some(end) = stop.run_until_cancelled(running.ended()).await {
        warn!("the private sidecar has died ({end}); starting it again");
        let Some(again) = stop
            .run_until_cancelled(revive(&launch, running.port))
            .await
        else {
            return;
        };
        running = again;
    }
    running.stop().await;
}

async fn revive(launch: &Launch, port: u16) -> Running {
    let mut pacing = Pacing::new(Duration::from_millis(200), Duration::from_secs(30));
    loop {
        pacing.pause().await;
        match launch.start(port).await {
            Ok(running) => return running,
            Err(error) => warn!("{error:#}"),
        }
    }
}

/// Only its owner can read a temporary file.
fn new_token() -> std::io::Result<NamedTempFile> {
    let mut file = NamedTempFile::with_prefix("landfall-token-")?;
    file.write_all(hex::encode(rand::random::<[u8; 32]>()).as_bytes())?;
    Ok(file)
}
