//! The `_cursor` column, whose values are all handled as 64-bit integers.

use anyhow::{Context, Result};
use arrow::array::{Array, AsArray, BooleanArray, Int64Array, RecordBatch};
use arrow::compute::cast_with_options;
use arrow::datatypes::{DataType, Decimal128Type, Int64Type};

use super::retype::STRICT;

pub const CURSOR: &str = "_cursor";

/// The batch's cursors: numbers rounded down, days, or microseconds.
pub fn values(batch: &RecordBatch) -> Result<Int64Array> {
    let column = batch.column_by_name(CURSOR);
    let column = column.with_context(|| format!("the rows have no `{CURSOR}` column"))?;
    if let DataType::Decimal128(_, scale) = *column.data_type() {
        let one = 10_i128.pow(scale as u32);
        let decimals = column.as_primitive::<Decimal128Type>();
        let whole = decimals.try_unary(|value| i64::try_from(value.div_euclid(one)));
        return whole.context("a cursor value does not fit 64 bits; choose another cursor");
    }
    let integers = cast_with_options(column, &DataType::Int64, &STRICT)?;
    Ok(integers.as_primitive::<Int64Type>().clone())
}

pub fn highest(values: &Int64Array) -> Option<i64> {
    values.iter().flatten().max()
}

/// Which of the cursors are at least `from`. A NULL is below every bound.
pub fn at_least(values: &Int64Array, from: Option<i64>) -> BooleanArray {
    values.iter().map(|value| Some(value >= from)).collect()
}
