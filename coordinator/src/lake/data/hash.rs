use std::sync::Arc;

use anyhow::Result;
use arrow::array::{ArrayRef, AsArray};
use arrow::datatypes::{Float32Type, Float64Type};
use arrow::row::{RowConverter, SortField};
use xxhash_rust::xxh3::xxh3_128;

/// A hash of each row. Among a billion rows, two differ yet share one with a chance of 1 in 10^20.
/// Hashes are never stored, so they may change between releases.
pub fn hash_rows(columns: &[ArrayRef]) -> Result<Vec<u128>> {
    let columns: Vec<_> = columns.iter().cloned().map(with_one_nan).collect();
    let types = columns.iter().map(|column| column.data_type().clone());
    let converter = RowConverter::new(types.map(SortField::new).collect())?;
    let rows = converter.convert_columns(&columns)?;
    Ok(rows.iter().map(|row| xxh3_128(row.as_ref())).collect())
}

/// NaN has many bit patterns, and the two paths need not give the same one.
fn with_one_nan(values: ArrayRef) -> ArrayRef {
    if let Some(floats) = values.as_primitive_opt::<Float64Type>() {
        Arc::new(floats.unary::<_, Float64Type>(|x| if x.is_nan() { f64::NAN } else { x }))
    } else if let Some(floats) = values.as_primitive_opt::<Float32Type>() {
        Arc::new(floats.unary::<_, Float32Type>(|x| if x.is_nan() { f32::NAN } else { x }))
    } else {
        values
    }
}
