use std::fmt;
use std::str::FromStr;

use arrow::datatypes::{DECIMAL128_MAX_PRECISION, DataType, TimeUnit};
use serde::{Deserialize, Serialize};

/// The types that a column can land as. Their names are shared by the config, the commits and the
/// sidecar.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub enum ColumnType {
    Boolean,
    Int8,
    Int16,
    Int32,
    Int64,
    Float32,
    Float64,
    Decimal { precision: u8, scale: u8 },
    Text,
    Binary,
    Date,
    Time,
    Timestamp,
    Timestamptz,
}

const NAMED: [(&str, ColumnType); 13] = [
    ("boolean", ColumnType::Boolean),
    ("int8", ColumnType::Int8),
    ("int16", ColumnType::Int16),
    ("int32", ColumnType::Int32),
    ("int64", ColumnType::Int64),
    ("float32", ColumnType::Float32),
    ("float64", ColumnType::Float64),
    ("text", ColumnType::Text),
    ("binary", ColumnType::Binary),
    ("date", ColumnType::Date),
    ("time", ColumnType::Time),
    ("timestamp", ColumnType::Timestamp),
    ("timestamptz", ColumnType::Timestamptz),
];

impl ColumnType {
    pub fn to_arrow(self) -> DataType {
        match self {
            Self::Boolean => DataType::Boolean,
            Self::Int8 => DataType::Int8,
            Self::Int16 => DataType::Int16,
            Self::Int32 => DataType::Int32,
            Self::Int64 => DataType::Int64,
            Self::Float32 => DataType::Float32,
            Self::Float64 => DataType::Float64,
            Self::Decimal { precision, scale } => DataType::Decimal128(precision, scale as i8),
            Self::Text => DataType::Utf8,
            Self::Binary => DataType::Binary,
            Self::Date => DataType::Date32,
            Self::Time => DataType::Time64(TimeUnit::Microsecond),
            Self::Timestamp => DataType::Timestamp(TimeUnit::Microsecond, None),
            Self::Timestamptz => DataType::Timestamp(TimeUnit::Microsecond, Some("UTC".into())),
        }
    }

    /// `None` for an Arrow type that Landfall never lands.
    pub fn from_arrow(data_type: &DataType) -> Option<Self> {
        if let DataType::Decimal128(precision, scale) = *data_type {
            let scale = u8::try_from(scale).ok()?;
            return Some(Self::Decimal { precision, scale });
        }
        let mut plain = NAMED.iter().map(|(_, column_type)| *column_type);
        plain.find(|column_type| column_type.to_arrow() == *data_type)
    }
}

impl FromStr for ColumnType {
    type Err = String;

    fn from_str(typed: &str) -> Result<Self, String> {
        let name = typed.to_lowercase().replace(' ', "");
        if let Some((_, found)) = NAMED.iter().find(|(known, _)| *known == name) {
            return Ok(*found);
        }
        let Some(digits) = name.strip_prefix("decimal(") else {
            let known = NAMED.map(|(known, _)| format!("`{known}`")).join(", ");
            return Err(format!(
                "unknown type `{typed}`, expected one of {known}, `decimal(P,S)`"
            ));
        };
        let parsed = digits.strip_suffix(')').and_then(|digits| {
            let (precision, scale) = digits.split_once(',').unwrap_or((digits, "0"));
            Some((precision.parse().ok()?, scale.parse().ok()?))
        });
        match parsed {
            Some((precision @ 1..=DECIMAL128_MAX_PRECISION, scale)) if scale <= precision => {
                Ok(Self::Decimal { precision, scale })
            }
            _ => Err(format!(
                "`{typed}` needs a precision from 1 to 38 and a scale no larger, as in \
                 `decimal(38,15)`; use `text` for longer numbers"
            )),
        }
    }
}

impl fmt::Display for ColumnType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Self::Decimal { precision, scale } = self {
            return write!(f, "decimal({precision},{scale})");
        }
        let named = NAMED.iter().find(|(_, known)| known == self);
        f.write_str(named.expect("every type but decimal has a name").0)
    }
}

impl TryFrom<String> for ColumnType {
    type Error = String;

    fn try_from(typed: String) -> Result<Self, String> {
        typed.parse()
    }
}

impl From<ColumnType> for String {
    fn from(column_type: ColumnType) -> Self {
        column_type.to_string()
    }
}
