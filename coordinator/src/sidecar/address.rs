use std::fmt;
use std::fs;
use std::path::Path;
use std::str::FromStr;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use tonic::metadata::AsciiMetadataValue;
use tonic::transport::{Certificate, Channel, ClientTlsConfig, Endpoint};
use url::Url;

const DEFAULT_PORT: u16 = 47470;
const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
const PING_INTERVAL: Duration = Duration::from_secs(15);
const PING_TIMEOUT: Duration = Duration::from_secs(60);
const STREAM_WINDOW: u32 = 2 << 20;
/// Larger than all stream windows together, so that stalled streams never block the others.
const CONNECTION_WINDOW: u32 = 1 << 30;
const MAX_FRAME: u32 = 1 << 20;

/// Where a sidecar listens. Runs attach to sidecars in this type's order.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(try_from = "String")]
pub struct Address {
    host: String,
    port: u16,
    tls: bool,
}

impl Address {
    /// Opens a connection of its own on first use.
    pub(super) fn channel(&self, credentials: &Credentials) -> Result<Channel> {
        let scheme = if self.tls { "https" } else { "http" };
        let mut endpoint =
            Endpoint::from_shared(format!("{scheme}://{}:{}", self.host, self.port))?
                .connect_timeout(CONNECT_TIMEOUT)
                .http2_keep_alive_interval(PING_INTERVAL)
                .keep_alive_timeout(PING_TIMEOUT)
                .initial_stream_window_size(STREAM_WINDOW)
                .initial_connection_window_size(CONNECTION_WINDOW)
                .max_frame_size(MAX_FRAME);
        if self.tls {
            let trust = match &credentials.authority {
                Some(authority) => ClientTlsConfig::new().ca_certificate(authority.clone()),
                None => ClientTlsConfig::new().with_native_roots(),
            };
            endpoint = endpoint
                .tls_config(trust)
                .context("cannot set up TLS; give --tls-ca a PEM file of certificates")?;
        }
        Ok(endpoint.connect_lazy())
    }
}

/// Where a sidecar listens unless it is told otherwise.
impl Default for Address {
    fn default() -> Self {
        Self {
            host: "127.0.0.1".to_owned(),
            port: DEFAULT_PORT,
            tls: false,
        }
    }
}

impl FromStr for Address {
    type Err = String;

    fn from_str(typed: &str) -> Result<Self, String> {
        let malformed =
            || "a sidecar's address is grpc://HOST:PORT, or grpc+tls://HOST:PORT".to_owned();
        let url = Url::parse(typed.trim()).map_err(|_| malformed())?;
        let tls = match url.scheme() {
            "grpc" | "grpc+tcp" => false,
            "grpc+tls" => true,
            _ => return Err(malformed()),
        };
        if !matches!(url.path(), "" | "/") || !url.username().is_empty() {
            return Err(malformed());
        }
        Ok(Self {
            host: url.host_str().ok_or_else(malformed)?.to_lowercase(),
            port: url.port().unwrap_or(DEFAULT_PORT),
            tls,
        })
    }
}

impl TryFrom<String> for Address {
    type Error = String;

    fn try_from(typed: String) -> Result<Self, String> {
        typed.parse()
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let scheme = if self.tls { "grpc+tls" } else { "grpc" };
        write!(f, "{scheme}://{}:{}", self.host, self.port)
    }
}

/// What the coordinator shows to sidecars, and which of them it trusts.
#[derive(Clone, Default)]
pub struct Credentials {
    pub(super) bearer: Option<AsciiMetadataValue>,
    authority: Option<Certificate>,
}

impl Credentials {
    pub fn read(token_file: Option<&Path>, tls_ca: Option<&Path>) -> Result<Self> {
        let authority = tls_ca.map(|path| {
            fs::read(path).with_context(|| format!("cannot read --tls-ca {}", path.display()))
        });
        Ok(Self {
            bearer: token_file.map(read_bearer).transpose()?,
            authority: authority.transpose()?.map(Certificate::from_pem),
        })
    }
}

fn read_bearer(path: &Path) -> Result<AsciiMetadataValue> {
    let text = fs::read_to_string(path)
        .with_context(|| format!("cannot read --token-file {}", path.display()))?;
    let token = text.trim_start_matches('\u{feff}').trim();
    ensure!(
        !token.is_empty() && token.bytes().all(|byte| byte.is_ascii_graphic()),
        "--token-file {} must hold the sidecar's token: one line of ASCII with no spaces",
        path.display()
    );
    let mut bearer: AsciiMetadataValue = format!("Bearer {token}").parse()?;
    bearer.set_sensitive(true);
    Ok(bearer)
}
