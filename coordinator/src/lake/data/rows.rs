//! A table's rows, or some of them. A row's position is its place among all the rows of the files,
//! which in a history is the order of landing.

use std::ops::Range;
use std::sync::Arc;

use anyhow::Result;
use arrow::array::{BooleanBufferBuilder, RecordBatch};
use arrow::buffer::BooleanBuffer;
use arrow::datatypes::SchemaRef;
use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryStreamExt};

use super::read::RowGroups;
use super::{FileReader, compute, retype};
use crate::lake::commit::{DataFile, Log, State};
use crate::lake::store::Folder;

const GROUPS_AT_ONCE: usize = 2;

#[derive(Clone)]
pub struct Rows {
    pub folder: Folder,
    pub files: Vec<DataFile>,
    /// A bit for each position.
    pub chosen: BooleanBuffer,
}

impl Rows {
    pub async fn of(log: &Log, state: &State) -> Result<Self> {
        Ok(Self::all(&log.folder, log.files(state).await?))
    }

    pub fn all(folder: &Folder, files: Vec<DataFile>) -> Self {
        let rows = files.iter().map(|file| file.rows as usize).sum();
        Self {
            folder: folder.clone(),
            files,
            chosen: BooleanBuffer::new_set(rows),
        }
    }

    pub fn count(&self) -> u64 {
        self.chosen.count_set_bits() as u64
    }

    /// A bit for each position, and none of them set.
    pub fn blank(&self) -> BooleanBufferBuilder {
        let mut bits = BooleanBufferBuilder::new(self.chosen.len());
        bits.append_n(self.chosen.len(), false);
        bits
    }

    pub fn only(&self, chosen: BooleanBuffer) -> Self {
        Self {
            chosen,
            ..self.clone()
        }
    }

    pub fn at(&self, positions: impl IntoIterator<Item = u64>) -> Self {
        let mut bits = self.blank();
        for position in positions {
            bits.set_bit(position as usize, true);
        }
        self.only(bits.finish())
    }

    pub fn within(&self, range: Range<u64>) -> Self {
        let holds = |position| range.contains(&(position as u64));
        self.only(BooleanBuffer::collect_bool(self.chosen.len(), holds))
    }

    pub fn positions(&self) -> impl Iterator<Item = u64> + '_ {
        self.chosen.set_indices().map(|position| position as u64)
    }

    /// Each file, with the bits of its own rows.
    pub fn by_file(&self) -> impl Iterator<Item = (&DataFile, BooleanBuffer)> {
        self.files.iter().scan(0, |start, file| {
            let bits = self.chosen.slice(*start, file.rows as usize);
            *start += file.rows as usize;
            Some((file, bits))
        })
    }

    /// What `each` makes of every batch of these columns, in order, computed on several cores.
    pub fn scan<T: Send + 'static>(
        &self,
        schema: &SchemaRef,
        each: impl Fn(RecordBatch) -> Result<T> + Send + Sync + 'static,
    ) -> BoxStream<'static, Result<T>> {
        let (schema, each) = (schema.clone(), Arc::new(each));
        let names = Arc::new(Vec::from_iter(
            schema.fields().iter().map(|f| f.name().clone()),
        ));
        let mut openings = Vec::new();
        for (file, bits) in self.by_file().filter(|(_, bits)| bits.count_set_bits() > 0) {
            let (folder, file, names) = (self.folder.clone(), file.clone(), names.clone());
            openings.push(async move {
                let reader = FileReader::open(&folder, &file).await?;
                reader.only(&names).picking(bits).all_rows()
            });
        }
        let next = |mut groups: RowGroups| async move {
            anyhow::Ok(groups.next().await?.map(|group| (group, groups)))
        };
        let files = stream::iter(openings).buffered(GROUPS_AT_ONCE);
        let groups = files.map_ok(move |groups| stream::try_unfold(groups, next));
        let decoded = groups.try_flatten().map_ok(move |group| {
            let (schema, each) = (schema.clone(), each.clone());
            compute(move || {
                let results = group.map(|batch| each(retype::conform(&batch?, &schema)?));
                Ok(stream::iter(Vec::from_iter(results)))
            })
        });
        decoded.try_buffered(GROUPS_AT_ONCE).try_flatten().boxed()
    }
}
