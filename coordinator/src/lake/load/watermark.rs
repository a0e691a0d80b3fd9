//! How far a table has been read, and where the next increment starts.

use anyhow::{Context, Result, bail};
use chrono::{DateTime, SecondsFormat};

use crate::lake::commit::Shape;
use crate::lake::data::cursor::CURSOR;
use crate::proto::cursor_value::Value;
use crate::proto::{CursorValue, SourceClock};
use crate::table::{ColumnType, Lookback, TableSettings};

const MILLISECOND: i64 = 1_000;
const MINUTE: i64 = 60_000_000;
const DAY: i64 = 24 * 60 * MINUTE;
/// 0001-01-02, before which few databases can parse a literal.
const EARLIEST_DAY: i64 = -719_161;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CursorKind {
    Integer,
    Date,
    /// A time with no zone.
    Timestamp,
    Instant,
}

impl CursorKind {
    pub fn of(shape: &Shape) -> Result<Self> {
        let column_type = shape.type_of(CURSOR);
        let column_type = column_type.with_context(|| format!("the table has no `{CURSOR}`"))?;
        Self::of_type(column_type).with_context(|| {
            format!(
                "the cursor's values are {column_type}; choose a column or an expression that is \
                 always an integer, a date or a timestamp"
            )
        })
    }

    pub fn of_type(column_type: ColumnType) -> Option<Self> {
        use ColumnType::*;
        match column_type {
            // Compass has no other numbers than decimals with a scale.
            Int8 | Int16 | Int32 | Int64 | Decimal { .. } => Some(Self::Integer),
            Date => Some(Self::Date),
            Timestamp => Some(Self::Timestamp),
            Timestamptz => Some(Self::Instant),
            _ => None,
        }
    }

    /// The table's lookback in this cursor's unit.
    pub fn lookback(self, settings: &TableSettings) -> Result<i64> {
        let lookback = settings.increment.as_ref().and_then(|i| i.lookback);
        let amount = match (self, lookback) {
            (Self::Integer, None) => 1_000,
            (Self::Date, None) => 1,
            (_, None) => 10 * MINUTE as u128,
            (Self::Integer, Some(Lookback::Count(count)))
            | (_, Some(Lookback::Count(count @ 0))) => count.into(),
            (Self::Integer, Some(Lookback::Time(time))) if !time.is_zero() => {
                bail!(
                    "the cursor is a number, so `lookback` must be one too, as in lookback = 1000"
                )
            }
            (Self::Date, Some(Lookback::Time(time))) => time.as_micros().div_ceil(DAY as u128),
            (_, Some(Lookback::Time(time))) => time.as_micros(),
            (_, Some(Lookback::Count(_))) => {
                bail!("the cursor is a time, so `lookback` needs a unit, as in lookback = \"10m\"")
            }
        };
        Ok(amount.try_into().unwrap_or(i64::MAX))
    }

    /// The lowest cursor of the window that is read again.
    pub fn start(self, watermark: i64, lookback: i64) -> i64 {
        let start = watermark.saturating_sub(lookback);
        match self {
            Self::Integer => start,
            Self::Date => start.max(EARLIEST_DAY.min(watermark)),
            // Whole milliseconds, which every source's literals can express.
            Self::Timestamp | Self::Instant => {
                let start = start.max((EARLIEST_DAY * DAY).min(watermark));
                start.saturating_sub(start.rem_euclid(MILLISECOND))
            }
        }
    }

    /// The watermark after a read. `highest` counts the previous watermark among the cursors seen.
    pub fn watermark(
        self,
        highest: Option<i64>,
        clock: SourceClock,
        follows_clock: bool,
    ) -> Option<i64> {
        // A time with no zone may be in UTC or in the server's zone. The earlier loses no row.
        let earlier = clock.instant.into_iter().chain(clock.local).min();
        let now = match self {
            Self::Integer => None,
            Self::Date => earlier.map(|now| now.div_euclid(DAY)),
            Self::Timestamp => earlier,
            Self::Instant => clock.instant,
        };
        match now {
            Some(now) if follows_clock => Some(now),
            Some(now) => highest.map(|highest| highest.min(now)),
            None => highest,
        }
    }

    pub fn to_proto(self, value: i64) -> CursorValue {
        let value = match self {
            Self::Integer => Value::Integer(value),
            Self::Date => Value::Date(value as i32),
            Self::Timestamp => Value::Timestamp(value),
            Self::Instant => Value::Instant(value),
        };
        CursorValue { value: Some(value) }
    }

    pub fn show(self, value: i64) -> String {
        let unit = if self == Self::Date { DAY } else { 1 };
        let time = DateTime::from_timestamp_micros(value.saturating_mul(unit));
        match (self, time) {
            (Self::Integer, _) | (_, None) => value.to_string(),
            (Self::Date, Some(time)) => time.date_naive().to_string(),
            (Self::Timestamp, Some(time)) => format!("{:?}", time.naive_utc()),
            (Self::Instant, Some(time)) => time.to_rfc3339_opts(SecondsFormat::AutoSi, true),
        }
    }
}
