//! Changing a column's type without changing its values.

use std::sync::Arc;

use anyhow::{Context, Result, bail};
use arrow::array::{Array, ArrayRef, AsArray, RecordBatch, StringArray, new_null_array};
use arrow::compute::{CastOptions, cast, cast_with_options};
use arrow::datatypes::{DECIMAL128_MAX_PRECISION, DataType, Field, SchemaRef};
use arrow::util::display::FormatOptions;
use bigdecimal::BigDecimal;

use crate::table::ColumnType::{self, *};

/// A value that the new type of its column cannot hold.
#[derive(Debug, thiserror::Error)]
#[error("column `{column}` holds a value that {target} cannot hold exactly")]
pub struct DoesNotFit {
    column: String,
    target: ColumnType,
}

/// The narrowest type that holds every value of both, without turning to text.
pub fn wider(a: ColumnType, b: ColumnType) -> Option<ColumnType> {
    let is_integer = |t| matches!(t, Int8 | Int16 | Int32 | Int64);
    let fits_float64 = |t| matches!(t, Int8 | Int16 | Int32 | Float32 | Float64);
    match (a, b) {
        _ if a == b => Some(a),
        _ if is_integer(a) && is_integer(b) => Some(if digits(a) > digits(b) { a } else { b }),
        _ if fits_float64(a) && fits_float64(b) => Some(Float64),
        (Date, Timestamp) | (Timestamp, Date) => Some(Timestamp),
        _ => {
            let ((whole_a, scale_a), (whole_b, scale_b)) = (digits(a)?, digits(b)?);
            let scale = scale_a.max(scale_b);
            let precision = whole_a.max(whole_b) + scale;
            (precision <= DECIMAL128_MAX_PRECISION).then_some(Decimal { precision, scale })
        }
    }
}

/// Whether landed values can be given the type `to`, provided that each of them fits.
pub fn can_convert(from: ColumnType, to: ColumnType) -> bool {
    let is_moment = |t| matches!(t, Date | Timestamp | Timestamptz);
    from == to
        || (from == Text && to != Binary)
        || (to == Text && from != Binary)
        || (is_number(from) && is_number(to))
        || (is_moment(from) && is_moment(to))
}

/// The batch with exactly these columns, by name. One that it lacks is NULL.
pub fn conform(batch: &RecordBatch, schema: &SchemaRef) -> Result<RecordBatch> {
    let column = |field: &Arc<Field>| match batch.column_by_name(field.name()) {
        Some(values) => convert(values, field),
        None => Ok(new_null_array(field.data_type(), batch.num_rows())),
    };
    let columns = schema.fields().iter().map(column).collect::<Result<_>>()?;
    Ok(RecordBatch::try_new(schema.clone(), columns)?)
}

/// The values with the field's type, or `DoesNotFit`.
pub fn convert(values: &ArrayRef, field: &Field) -> Result<ArrayRef> {
    let target = field.data_type();
    if values.data_type() == target {
        return Ok(values.clone());
    }
    let (from, to) = (landed_type(values.data_type())?, landed_type(target)?);
    let (converted, is_exact) = if to == Text {
        (to_text(values)?, true)
    } else if wider(from, to) == Some(to) {
        (cast(values, target)?, true)
    } else if from == Text || is_number(from) {
        // Through text, because a direct cast rounds without a word.
        let text = to_text(values)?;
        let parsed = parse(&text, to)?;
        let is_exact = !is_number(to) || same_numbers(&text, &to_text(&parsed)?);
        (parsed, is_exact)
    } else {
        let converted = cast(values, target)?;
        let is_exact = *cast(&converted, values.data_type())? == **values;
        (converted, is_exact)
    };
    if !is_exact || converted.null_count() != values.null_count() {
        bail!(DoesNotFit {
            column: field.name().clone(),
            target: to
        });
    }
    Ok(converted)
}

/// The values in a form that can be compared between rows that were read as `read_as` and then
/// rewritten, and rows that the source sends in the new type. Our text for a value need not be the
/// source's (`1.50` and `1.5`), and a widened float need not be either.
pub fn comparable(values: &ArrayRef, read_as: ColumnType) -> Result<ArrayRef> {
    if read_as == Float32 && *values.data_type() == DataType::Float64 {
        return Ok(cast(values, &DataType::Float32)?);
    }
    let Some(text) = values.as_string_opt::<i32>().filter(|_| read_as != Text) else {
        return Ok(values.clone());
    };
    let respelled = match digits(read_as) {
        Some(_) => {
            let number = |text: &str| Some(number(text)?.to_scientific_notation());
            text.iter().map(|text| number(text?)).collect()
        }
        None => to_text(&parse(values, read_as)?)?.as_string().clone(),
    };
    let respelled: StringArray = respelled;
    let pairs = respelled.iter().zip(text);
    let either: StringArray = pairs.map(|(ours, theirs)| ours.or(theirs)).collect();
    Ok(Arc::new(either))
}

pub fn landed_type(data_type: &DataType) -> Result<ColumnType> {
    ColumnType::from_arrow(data_type)
        .with_context(|| format!("the type {data_type} is not one that Landfall lands"))
}

/// Digits before and after the point, for the exact numbers.
fn digits(column_type: ColumnType) -> Option<(u8, u8)> {
    match column_type {
        Int8 => Some((3, 0)),
        Int16 => Some((5, 0)),
        Int32 => Some((10, 0)),
        Int64 => Some((19, 0)),
        Decimal { precision, scale } => Some((precision.saturating_sub(scale), scale)),
        _ => None,
    }
}

fn is_number(column_type: ColumnType) -> bool {
    matches!(column_type, Float32 | Float64) || digits(column_type).is_some()
}

fn to_text(values: &ArrayRef) -> Result<ArrayRef> {
    let options = CastOptions {
        safe: false,
        format_options: FormatOptions::new().with_display_error(false),
    };
    Ok(cast_with_options(values, &DataType::Utf8, &options)?)
}

/// NULL where the text is no such value.
fn parse(text: &ArrayRef, to: ColumnType) -> Result<ArrayRef> {
    if matches!(to, Int8 | Int16 | Int32 | Int64) {
        // By way of a decimal, so that `2.00` is 2.
        let whole = cast(text, &DataType::Decimal128(DECIMAL128_MAX_PRECISION, 0))?;
        return Ok(cast(&whole, &to.to_arrow())?);
    }
    if to == Date {
        // Arrow would cut a time of day off.
        let texts = text.as_string::<i32>().iter();
        let dates: StringArray = texts.map(|t| t.filter(|t| !t.contains(':'))).collect();
        return Ok(cast(&dates, &DataType::Date32)?);
    }
    Ok(cast(text, &to.to_arrow())?)
}

fn number(text: &str) -> Option<BigDecimal> {
    Some(text.parse::<BigDecimal>().ok()?.normalized())
}

fn same_numbers(a: &ArrayRef, b: &ArrayRef) -> bool {
    let mut pairs = a.as_string::<i32>().iter().zip(b.as_string::<i32>());
    pairs.all(|(a, b)| a.and_then(number) == b.and_then(number))
}
