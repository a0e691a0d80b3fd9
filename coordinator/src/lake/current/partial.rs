//! Rows that landed before one of the table's columns was there. An increment takes the source's row
//! for landed if the older columns agree, so no run brings the new column's value.

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use anyhow::Result;
use arrow::array::{RecordBatch, new_null_array};
use arrow::datatypes::Schema;

use super::Live;
use crate::lake::data::cursor::Span;
use crate::lake::data::{FileReader, retype};

/// A row's digest and its cursor.
type Seen = (u64, Option<i64>);

/// The landed rows of a window, by the columns that they lack. Empty if no row lacks any.
pub struct PartialRows {
    live: Arc<Live>,
    groups: Vec<(BTreeSet<String>, HashSet<Seen>)>,
}

impl PartialRows {
    /// `from` is the window's start, and `source` has the columns that the source has now.
    pub async fn read(live: &Live, source: &Schema, from: Option<i64>) -> Result<Self> {
        let mut live = live.clone();
        live.narrow_to(source);
        let live = Arc::new(live);
        let lacked = |absent: &BTreeSet<String>| {
            let compared = absent.iter().filter(|c| live.columns.index_of(c).is_ok());
            (BTreeSet::from_iter(compared.cloned()), HashSet::new())
        };
        let layouts = live.commit.shape.layouts.iter();
        let mut groups = Vec::from_iter(layouts.map(|layout| lacked(&layout.absent)));
        if groups.iter().all(|(lacked, _)| lacked.is_empty()) {
            groups.clear();
            return Ok(Self { live, groups });
        }
        let fields = live.columns.fields().iter().cloned();
        let schema = Arc::new(Schema::new(Vec::from_iter(
            fields.chain(live.cursor_field()),
        )));
        let spans = from.map_or(vec![Span::All], |from| vec![Span::From(from), Span::Nulls]);
        for span in spans {
            let lowest = from.filter(|_| matches!(span, Span::From(_)));
            for file in live.opened.log.files_from(&live.commit, lowest).await? {
                let rows = FileReader::open(&live.opened.log.folder, &file).await?;
                let (live, schema) = (live.clone(), schema.clone());
                let read = move |batch| seen(&live, &retype::conform(&batch, &schema)?);
                let landed = rows.rows(span)?.flat_map(read).await?;
                groups[file.layout].1.extend(landed);
            }
        }
        Ok(Self { live, groups })
    }

    /// The places, in an arranged batch of the source's, of the rows that have landed only in part.
    pub fn find(&self, rows: &RecordBatch) -> Result<Vec<usize>> {
        let mut places = Vec::new();
        for (lacked, landed) in &self.groups {
            if lacked.is_empty() || landed.is_empty() {
                continue;
            }
            let cells = rows.schema_ref().fields().iter().zip(rows.columns());
            let cells = cells.map(|(field, values)| match lacked.contains(field.name()) {
                true => new_null_array(field.data_type(), values.len()),
                false => values.clone(),
            });
            let in_part = seen(
                &self.live,
                &RecordBatch::try_new(rows.schema(), cells.collect())?,
            )?;
            let pairs = in_part.iter().zip(seen(&self.live, rows)?).enumerate();
            let is_landed = |row| self.groups.iter().any(|(_, rows)| rows.contains(&row));
            let partial =
                pairs.filter(|(_, (part, whole))| landed.contains(part) && !is_landed(*whole));
            places.extend(partial.map(|(at, _)| at));
        }
        Ok(places)
    }
}

fn seen(live: &Live, rows: &RecordBatch) -> Result<Vec<Seen>> {
    let digests = live.digests(rows)?.into_iter().map(|digest| digest.row);
    Ok(digests.zip(&live.cursors(rows)?).collect())
}
