//! Values that flags and the config file spell alike.

use std::str::FromStr;
use std::time::Duration;

use bytesize::ByteSize;
use serde::de::{DeserializeOwned, Error, IntoDeserializer, value};
use serde::{Deserialize, Deserializer};

const LONGEST_PERIOD: Duration = Duration::from_secs(30 * 24 * 3600);
const MAX_SESSIONS: u32 = 256;

/// A length of time above zero, such as `90s` or `1h 30m`.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(try_from = "toml::Value")]
pub struct Period(pub Duration);

impl FromStr for Period {
    type Err = String;

    fn from_str(typed: &str) -> Result<Self, String> {
        let period = parse_duration(typed)?;
        if period < Duration::from_millis(1) || period > LONGEST_PERIOD {
            return Err(format!("`{typed}` is out of range; use from 1ms to 30d"));
        }
        Ok(Self(period))
    }
}

impl TryFrom<toml::Value> for Period {
    type Error = String;

    fn try_from(value: toml::Value) -> Result<Self, String> {
        parse_value(value)
    }
}

/// Lower case first, so that `10M` is minutes and not months.
pub(super) fn parse_duration(typed: &str) -> Result<Duration, String> {
    humantime::parse_duration(&typed.trim().to_lowercase()).map_err(|_| {
        format!("`{typed}` is not a length of time; write a number and a unit, as in \"10m\"")
    })
}

/// Where a month is as likely as a minute, `1M` is neither.
pub(super) fn parse_cadence(typed: &str) -> Result<Duration, String> {
    match typed
        .trim()
        .strip_suffix('M')
        .map(|count| count.trim().parse::<u64>())
    {
        Some(Ok(count)) => Err(format!(
            "`{typed}` could be minutes or months; write \"{count}min\" or \"{count}month\""
        )),
        _ => parse_duration(typed),
    }
}

/// A memory budget, such as `512MiB`.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(try_from = "toml::Value")]
pub struct Memory(pub ByteSize);

impl FromStr for Memory {
    type Err = String;

    fn from_str(typed: &str) -> Result<Self, String> {
        let size: ByteSize = typed.trim().parse().map_err(|_| {
            format!("`{typed}` is not a size; write a number and a unit, as in \"512MiB\"")
        })?;
        if size < ByteSize::mib(32) || size > ByteSize::tib(1) {
            return Err(format!("`{typed}` is out of range; use from 32MiB to 1TiB"));
        }
        Ok(Self(size))
    }
}

impl TryFrom<toml::Value> for Memory {
    type Error = String;

    fn try_from(value: toml::Value) -> Result<Self, String> {
        parse_value(value)
    }
}

/// A bare number is parsed as if it had been quoted, so that its error is the same.
fn parse_value<T: FromStr>(value: toml::Value) -> Result<T, T::Err> {
    match value {
        toml::Value::String(typed) => typed.parse(),
        other => other.to_string().parse(),
    }
}

/// Keeps apart configs that share a destination. It is in lower case, and empty by default.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(try_from = "String")]
pub struct JobName(String);

impl JobName {
    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// What it adds to a run's id or a file's name.
    pub fn suffix(&self) -> String {
        match self.0.as_str() {
            "" => String::new(),
            name => format!("-{name}"),
        }
    }
}

impl FromStr for JobName {
    type Err = String;

    fn from_str(typed: &str) -> Result<Self, String> {
        let name = typed.trim().to_ascii_lowercase();
        let is_plain = |c: char| c.is_ascii_alphanumeric() || "-_.".contains(c);
        match name.len() <= 64 && name.chars().all(is_plain) && !name.ends_with('.') {
            true => Ok(Self(name)),
            false => Err(
                "a job's name is up to 64 letters, digits, `-` and `_`, as in \"hourly\""
                    .to_owned(),
            ),
        }
    }
}

impl TryFrom<String> for JobName {
    type Error = String;

    fn try_from(typed: String) -> Result<Self, String> {
        typed.parse()
    }
}

/// A number of sessions.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(try_from = "u32")]
pub struct Sessions(pub u32);

impl TryFrom<u32> for Sessions {
    type Error = String;

    fn try_from(count: u32) -> Result<Self, String> {
        match count {
            1..=MAX_SESSIONS => Ok(Self(count)),
            _ => Err(format!(
                "{count} is out of range; use from 1 to {MAX_SESSIONS}"
            )),
        }
    }
}

impl FromStr for Sessions {
    type Err = String;

    fn from_str(typed: &str) -> Result<Self, String> {
        let count = typed.trim().parse::<u32>();
        let count = count.map_err(|_| format!("use a whole number from 1 to {MAX_SESSIONS}"))?;
        count.try_into()
    }
}

/// One of an enum's words, in any case.
#[derive(Clone, Copy, Debug)]
pub struct Word<T>(pub T);

impl<T: DeserializeOwned> Word<T> {
    fn read<E: Error>(typed: &str) -> Result<Self, E> {
        let word = typed.trim().to_lowercase().replace('-', "_");
        T::deserialize(word.into_deserializer()).map(Self)
    }
}

impl<T: DeserializeOwned> FromStr for Word<T> {
    type Err = String;

    fn from_str(typed: &str) -> Result<Self, String> {
        Self::read(typed).map_err(|error: value::Error| super::suggest::explain(&error.to_string()))
    }
}

impl<'de, T: DeserializeOwned> Deserialize<'de> for Word<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::read(&String::deserialize(deserializer)?)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(try_from = "String")]
pub enum Compression {
    #[default]
    Snappy,
    Zstd,
}

impl FromStr for Compression {
    type Err = String;

    fn from_str(typed: &str) -> Result<Self, String> {
        match typed.to_lowercase().as_str() {
            "snappy" => Ok(Self::Snappy),
            "zstd" => Ok(Self::Zstd),
            _ => Err(format!(
                "unknown compression `{typed}`, expected `snappy` or `zstd`"
            )),
        }
    }
}

impl TryFrom<String> for Compression {
    type Error = String;

    fn try_from(typed: String) -> Result<Self, String> {
        typed.parse()
    }
}
