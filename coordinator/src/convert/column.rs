//! Parses one column of one batch. Arrow's own casts will not do: they round.

use std::sync::Arc;

use arrow::array::{ArrayRef, BinaryArray, BooleanArray, PrimitiveArray, StringArray};
use arrow::datatypes::{
    ArrowPrimitiveType, Date32Type, Decimal128Type, Float32Type, Float64Type, Int8Type, Int16Type,
    Int32Type, Int64Type, Time64MicrosecondType, TimestampMicrosecondType,
};

use super::number::{decimal, float, integer};
use super::time::{self, Micros};
use crate::table::ColumnType;

pub struct Converted {
    pub array: ArrayRef,
    pub cut_times: u64,
}

/// The error is the index of the first text that does not fit.
pub fn convert(texts: &StringArray, to: ColumnType) -> Result<Converted, usize> {
    let mut cut_times = 0;
    let mut counted = |micros: Micros| {
        cut_times += u64::from(micros.cut);
        micros.count
    };
    let array: ArrayRef = match to {
        ColumnType::Text => Arc::new(texts.clone()),
        ColumnType::Boolean => Arc::new(parse_all::<BooleanArray, _>(texts, boolean)?),
        ColumnType::Binary => Arc::new(parse_all::<BinaryArray, _>(texts, bytes)?),
        ColumnType::Int8 => primitive::<Int8Type>(texts, to, integer)?,
        ColumnType::Int16 => primitive::<Int16Type>(texts, to, integer)?,
        ColumnType::Int32 => primitive::<Int32Type>(texts, to, integer)?,
        ColumnType::Int64 => primitive::<Int64Type>(texts, to, integer)?,
        ColumnType::Float32 => primitive::<Float32Type>(texts, to, float)?,
        ColumnType::Float64 => primitive::<Float64Type>(texts, to, float)?,
        ColumnType::Decimal { precision, scale } => {
            primitive::<Decimal128Type>(texts, to, |text| decimal(text, precision, scale))?
        }
        ColumnType::Date => primitive::<Date32Type>(texts, to, time::date)?,
        ColumnType::Time => primitive::<Time64MicrosecondType>(texts, to, |text| {
            time::time_of_day(text).map(&mut counted)
        })?,
        ColumnType::Timestamp | ColumnType::Timestamptz => {
            primitive::<TimestampMicrosecondType>(texts, to, |text| {
                time::moment(text).map(&mut counted)
            })?
        }
    };
    Ok(Converted { array, cut_times })
}

fn primitive<T: ArrowPrimitiveType>(
    texts: &StringArray,
    to: ColumnType,
    parse: impl FnMut(&str) -> Option<T::Native>,
) -> Result<ArrayRef, usize> {
    let array: PrimitiveArray<T> = parse_all(texts, parse)?;
    Ok(Arc::new(array.with_data_type(to.to_arrow())))
}

fn parse_all<A: FromIterator<Option<V>>, V>(
    texts: &StringArray,
    mut parse: impl FnMut(&str) -> Option<V>,
) -> Result<A, usize> {
    let cells = texts.iter().enumerate();
    let values = cells.map(|(index, text)| text.map(|text| parse(text).ok_or(index)).transpose());
    // Arrow's builders need a length that they can trust, which collecting a Result does not give.
    let values: Vec<_> = values.collect::<Result<_, _>>()?;
    Ok(values.into_iter().collect())
}

fn boolean(text: &str) -> Option<bool> {
    let is = |digit, word| text == digit || text.eq_ignore_ascii_case(word);
    (is("1", "true") || is("0", "false")).then(|| is("1", "true"))
}

fn bytes(text: &str) -> Option<Vec<u8>> {
    hex::decode(text.strip_prefix("\\x")?).ok()
}

#[cfg(test)]
mod tests {
    use arrow::array::AsArray;

    use super::*;

    #[test]
    fn booleans_are_words_in_any_case_or_bits() {
        let texts = StringArray::from(vec![Some("TRUE"), Some("0"), None, Some("1")]);
        let array = convert(&texts, ColumnType::Boolean).unwrap().array;
        let expected = [Some(true), Some(false), None, Some(true)];
        assert!(array.as_boolean().iter().eq(expected));
        let texts = StringArray::from(vec!["false", "2"]);
        assert_eq!(convert(&texts, ColumnType::Boolean).err(), Some(1));
    }

    #[test]
    fn empty_bytes_are_not_null_and_bytes_are_not_a_number() {
        let texts = StringArray::from(vec![Some("\\x"), None, Some("\\x10")]);
        let array = convert(&texts, ColumnType::Binary).unwrap().array;
        let expected = [Some(&[][..]), None, Some(&[16][..])];
        assert!(array.as_binary::<i32>().iter().eq(expected));
        assert_eq!(convert(&texts.slice(2, 1), ColumnType::Int8).err(), Some(0));
    }
}
