//! Telling which record a row is of, how new it is, and whether it says that the record is gone.

use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use arrow::array::{Array, ArrayRef, AsArray, RecordBatch};
use arrow::compute::cast_with_options;
use arrow::compute::kernels::cast_utils::string_to_datetime;
use arrow::datatypes::{DataType, Decimal128Type, Float64Type, Int64Type, Schema, SchemaRef};
use chrono::Utc;

use super::cursor::CURSOR;
use super::retype::STRICT;
use super::{hash_rows, retype};
use crate::lake::commit::{Keying, Shape};
use crate::table::{CatalogKeys, ColumnType, Records, TableSettings};

/// True in a tombstone: the row by which a repair says that a record is gone.
pub const TOMBSTONE: &str = "_deleted";
pub const ARCHIVED: &str = "archived";
const COMPASS_MARKERS: [&str; 2] = ["deleted", ARCHIVED];
const COMPASS_VERSIONS: [&str; 2] = ["sequencenumber", "variationNumber"];
const ODD_MARKER: &str = "is to mark records as gone, but has a value other than true, false, 1, 0 \
    or a time; correct `deleted`, or land a `query` that makes a boolean of it";

/// Reads [`Mark`]s from batches that have at least the columns of `schema`.
pub struct Keyed {
    pub keying: Keying,
    pub schema: SchemaRef,
    /// For each column of the key, the type that it was once read as.
    read_as: Vec<Option<ColumnType>>,
    has_tombstones: bool,
}

#[derive(Clone, Copy)]
pub struct Mark {
    pub key: u128,
    /// NULL is the lowest.
    pub version: i128,
    pub is_gone: bool,
    pub is_tombstone: bool,
}

impl Keyed {
    /// `None` if the table has no key.
    pub fn of(shape: &Shape, settings: &TableSettings) -> Result<Option<Arc<Self>>> {
        if settings.key.is_empty() {
            return Ok(None);
        }
        let named = |setting: &str, typed: &String| {
            shape.spelling(typed).with_context(|| {
                format!("`{setting}` names `{typed}`, which is not a column that lands; correct it")
            })
        };
        let usual = |names: [&str; 2]| -> Vec<String> {
            let names = names.iter().filter(|_| settings.has_variations);
            names.filter_map(|name| shape.spelling(name)).collect()
        };
        let told = settings.catalog.clone().unwrap_or_default();
        let landed = |name: &Option<String>| shape.spelling(name.as_ref()?);
        let key = settings.key.iter().map(|typed| named("key", typed));
        let keying = Keying {
            key: key.collect::<Result<_>>()?,
            version: match &settings.version {
                Some(typed) => Some(named("version", typed)?),
                None => landed(&told.version).or(usual(COMPASS_VERSIONS).into_iter().next()),
            },
            deleted: match &settings.deleted {
                Some(typed) => typed
                    .iter()
                    .map(|t| named("deleted", t))
                    .collect::<Result<_>>()?,
                None => {
                    check_markers(shape, &told, settings.records)?;
                    let markers = [&told.deleted, &told.archived].into_iter();
                    let markers = Vec::from_iter(markers.filter_map(landed));
                    Some(markers)
                        .filter(|told| !told.is_empty())
                        .unwrap_or(usual(COMPASS_MARKERS))
                }
            },
        };
        for name in keying.version.iter().chain(&keying.deleted) {
            ensure!(
                (shape.columns.iter()).all(|c| c.name != *name || c.hashed.is_none()),
                "`{name}` orders a record's rows or marks it as gone, so it cannot be hashed; remove it from `hash`"
            );
        }
        check_width(&keying, &settings.primary_key)?;

        let all = shape.schema();
        let is_read = |name: &String| {
            [&keying.key, &keying.deleted]
                .iter()
                .any(|names| names.contains(name))
                || Some(name) == keying.version.as_ref()
                || [CURSOR, TOMBSTONE].contains(&name.as_str())
        };
        let fields = all.fields().iter().filter(|field| is_read(field.name()));
        Ok(Some(Arc::new(Self {
            schema: Arc::new(Schema::new(Vec::from_iter(fields.cloned()))),
            read_as: keying.key.iter().map(|name| shape.read_as(name)).collect(),
            has_tombstones: shape.has_tombstones(),
            keying,
        })))
    }

    pub fn keys(&self, batch: &RecordBatch) -> Result<Vec<u128>> {
        let key = self.keying.key.iter().zip(&self.read_as);
        let columns = key.map(|(name, read_as)| {
            let values = batch.column_by_name(name);
            let values = values.with_context(|| format!("the key's column `{name}` is gone"))?;
            read_as.map_or(Ok(values.clone()), |was| retype::comparable(values, was))
        });
        hash_rows(&columns.collect::<Result<Vec<_>>>()?)
    }

    pub fn marks(&self, batch: &RecordBatch) -> Result<Vec<Mark>> {
        let mark = |key| Mark {
            key,
            version: i128::MIN,
            is_gone: false,
            is_tombstone: false,
        };
        let mut marks = Vec::from_iter(self.keys(batch)?.into_iter().map(mark));
        let version = self.keying.version.as_deref().unwrap_or(CURSOR);
        if let Some(values) = batch.column_by_name(version) {
            let ranks = ranks(values).with_context(|| {
                format!(
                    "`{version}` cannot order a record's rows; set `version` to a number or a time"
                )
            })?;
            for (mark, rank) in marks.iter_mut().zip(ranks) {
                mark.version = rank.unwrap_or(i128::MIN);
            }
        }
        let tombstone = Some(TOMBSTONE).filter(|_| self.has_tombstones);
        let markers = self.keying.deleted.iter().map(String::as_str);
        for name in markers.chain(tombstone) {
            let Some(values) = batch.column_by_name(name) else {
                continue;
            };
            let flags = flags(values).with_context(|| format!("`{name}` {ODD_MARKER}"))?;
            for (mark, is_set) in marks.iter_mut().zip(flags) {
                mark.is_gone |= is_set;
                mark.is_tombstone |= is_set && Some(name) == tombstone;
            }
        }
        Ok(marks)
    }
}

/// Whether a marker's value, as text, says that its record is gone. `None` if it is not plain.
pub fn says_gone(text: &str) -> Option<bool> {
    match (&*text.trim().to_lowercase(), text.trim().parse()) {
        ("true", _) | (_, Ok(1.0)) => Some(true),
        ("false" | "", _) | (_, Ok(0.0)) => Some(false),
        _ => string_to_datetime(&Utc, text.trim()).ok().map(|_| true),
    }
}

fn flags(values: &ArrayRef) -> Option<Vec<bool>> {
    if let Some(flags) = values.as_boolean_opt() {
        return Some(flags.iter().map(|flag| flag == Some(true)).collect());
    } else if values.data_type().is_temporal() {
        return Some((0..values.len()).map(|at| values.is_valid(at)).collect());
    }
    let texts = cast_with_options(values, &DataType::Utf8, &STRICT).ok()?;
    let texts = texts.as_string::<i32>().iter();
    texts.map(|text| says_gone(text.unwrap_or(""))).collect()
}

/// Numbers that sort as the values do.
fn ranks(values: &ArrayRef) -> Result<Vec<Option<i128>>> {
    if let Some(decimals) = values.as_primitive_opt::<Decimal128Type>() {
        return Ok(decimals.iter().collect());
    }
    if let Some(texts) = values.as_string_opt::<i32>() {
        return texts
            .iter()
            .map(|text| text.map_or(Ok(None), rank_of_text))
            .collect();
    }
    if values.data_type().is_floating() {
        let floats = cast_with_options(values, &DataType::Float64, &STRICT)?;
        let rank = |x: f64| i128::from(x.abs().to_bits()) * if x < 0.0 { -1 } else { 1 };
        return Ok(floats
            .as_primitive::<Float64Type>()
            .iter()
            .map(|x| x.map(rank))
            .collect());
    }
    let integers = cast_with_options(values, &DataType::Int64, &STRICT)?;
    let integers = integers.as_primitive::<Int64Type>().iter();
    Ok(integers.map(|integer| integer.map(i128::from)).collect())
}

fn rank_of_text(text: &str) -> Result<Option<i128>> {
    let text = text.trim();
    let whole = text
        .split_once('.')
        .filter(|(_, rest)| rest.bytes().all(|digit| digit == b'0'));
    if let Ok(number) = whole.map_or(text, |(whole, _)| whole).parse() {
        return Ok(Some(number));
    }
    match string_to_datetime(&Utc, text) {
        Ok(time) => Ok(Some(time.timestamp_micros().into())),
        Err(_) if text.is_empty() || text.starts_with("0000") => Ok(None),
        Err(_) => bail!("`{text:.40}` is neither a whole number nor a time"),
    }
}

/// A history that has deleted records must be able to tell them.
fn check_markers(shape: &Shape, told: &CatalogKeys, records: Records) -> Result<()> {
    let lost = told
        .deleted
        .as_ref()
        .filter(|name| shape.spelling(name).is_none());
    match told.odd_marker.as_ref().or(lost) {
        Some(name) if records != Records::Current => bail!(
            "the column `{name}` marks records as gone, but does not land or has a value other \
             than true or 1; land it, or set records = \"current\" and leave deletes to the check"
        ),
        _ => Ok(()),
    }
}

/// Part of the source's key would merge its records, as an order's number would the order's lines.
fn check_width(keying: &Keying, primary_key: &[String]) -> Result<()> {
    let among =
        |name: &String, names: &[String]| names.iter().any(|n| n.eq_ignore_ascii_case(name));
    let covers = |name| among(name, &keying.key) || among(name, keying.version.as_slice());
    let is_part = keying.key.iter().all(|name| among(name, primary_key));
    ensure!(
        !is_part || primary_key.iter().all(covers),
        "`key` is only a part of the source's primary key, and would merge records; remove it, or \
         set key = {primary_key:?}"
    );
    Ok(())
}

impl Shape {
    /// The name of the column that is typed so, or so in another case, if the source still has it.
    pub fn spelling(&self, typed: &str) -> Option<String> {
        let absent = &self.layouts[self.latest_layout()].absent;
        let names = || {
            self.columns
                .iter()
                .map(|c| &c.name)
                .filter(|name| !absent.contains(*name))
        };
        let exact = names().find(|name| *name == typed);
        exact
            .or(names().find(|name| name.to_lowercase() == typed.to_lowercase()))
            .cloned()
    }

    /// The type that some of a column's values were read as, if they have been rewritten since.
    pub fn read_as(&self, name: &str) -> Option<ColumnType> {
        self.layouts
            .iter()
            .find_map(|layout| layout.read_as.get(name).copied())
    }

    /// The source has never had the column, so it is Landfall's own.
    pub fn has_tombstones(&self) -> bool {
        self.layouts
            .iter()
            .all(|layout| layout.absent.contains(TOMBSTONE))
    }

    /// Whether Landfall has added the column.
    pub fn is_own(&self, name: &str) -> bool {
        name == CURSOR || (name == TOMBSTONE && self.has_tombstones())
    }

    /// With only the columns that the source has now.
    pub fn of_source(&self) -> Self {
        let (mut shape, absent) = (self.clone(), &self.layouts[self.latest_layout()].absent);
        (shape.columns).retain(|c| !self.is_own(&c.name) && !absent.contains(&c.name));
        shape
    }
}
