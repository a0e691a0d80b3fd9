//! The rows already landed in the window that an increment reads again, as a multiset of hashes.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use anyhow::Result;
use arrow::array::{BooleanArray, RecordBatch};
use arrow::compute::filter_record_batch;
use futures::{StreamExt, TryStreamExt, stream};

use super::drift::Fit;
use super::returns::{Landed, last_of_several};
use crate::lake::commit::{Commit, DataFile, Log};
use crate::lake::data::cursor::Span;
use crate::lake::data::{
    FileReader, Keyed, TOMBSTONE, check_sum_if_small, compute, hash_rows, retype,
};
use crate::lake::store::Folder;
use crate::table::ColumnType;

const PARALLEL_FILES: usize = 2;

/// Shared by all the parts of a load, so that each landed row cancels one incoming row in all.
pub struct Window {
    /// Those compared on the most columns come first, so that a row takes its closest match.
    groups: Vec<Group>,
    keyed: Option<Arc<Keyed>>,
    /// For each key with several rows, where its last one is, unless that is a tombstone: its group,
    /// its position there, and how many rows are like it.
    contested: HashMap<u128, Option<(usize, usize, u64)>>,
}

/// Which landed rows make up a window, and how they are read.
#[derive(Clone)]
pub struct WindowScan {
    pub span: Span,
    pub fit: Arc<Fit>,
    pub keyed: Option<Arc<Keyed>>,
    /// Keys to leave out.
    pub returned: Arc<HashSet<u128>>,
}

/// The landed rows that one part has matched. Dropping it frees them for another attempt.
pub struct Claims {
    window: Arc<Window>,
    /// For each group, positions in it.
    taken: Vec<Vec<usize>>,
    /// For each contested key: one for each row that came, and one more if it was new.
    sightings: HashMap<u128, u32>,
}

/// The landed rows of one layout.
struct Group {
    layout: usize,
    compared: Compared,
    /// Sorted and distinct.
    hashes: Vec<u128>,
    /// For each hash, how many such rows are still unmatched.
    unmatched: Vec<AtomicU64>,
}

/// The columns that the source has now and had then: their positions in the shape, and for those
/// that were rewritten, the type that they were read as.
#[derive(Clone)]
struct Compared(Vec<(usize, Option<ColumnType>)>);

impl Window {
    pub async fn read(log: &Log, base: &Commit, scan: &WindowScan) -> Result<Self> {
        let mut layouts = BTreeMap::<usize, Vec<DataFile>>::new();
        let from = match scan.span {
            Span::From(from) => Some(from),
            Span::All | Span::Nulls => None,
        };
        for file in log.files_from(base, from).await? {
            layouts.entry(file.layout).or_default().push(file);
        }
        let (mut groups, mut landed) = (Vec::new(), Vec::new());
        for (layout, files) in layouts {
            let compared = Compared::new(&scan.fit, layout);
            let mut hashes = Vec::new();
            let mut batches = stream::iter(files)
                .map(|file| hash_file(&log.folder, file, scan, &compared))
                .buffered(PARALLEL_FILES);
            while let Some(batches) = batches.try_next().await? {
                for (rows, keys) in batches {
                    hashes.extend(rows);
                    landed.extend(keys);
                }
            }
            drop(batches);
            groups.push(compute(move || Ok(Group::new(layout, compared, hashes))).await?);
        }
        groups.sort_by_key(|group| Reverse((group.compared.0.len(), group.layout)));
        let last = compute(move || Ok(last_of_several(landed))).await?;
        let place = |(layout, hash)| {
            let at = groups.iter().position(|group| group.layout == layout)?;
            let position = groups[at].hashes.binary_search(&hash).ok()?;
            Some((at, position, groups[at].unmatched[position].load(Relaxed)))
        };
        Ok(Self {
            contested: last
                .into_iter()
                .map(|(key, last)| (key, last.row.and_then(place)))
                .collect(),
            keyed: scan.keyed.clone(),
            groups,
        })
    }

    pub fn unmatched_rows(&self) -> u64 {
        let counts = self.groups.iter().flat_map(|group| &group.unmatched);
        counts.map(|count| count.load(Relaxed)).sum()
    }
}

impl Claims {
    pub fn new(window: Arc<Window>) -> Self {
        let taken = vec![Vec::new(); window.groups.len()];
        Self {
            window,
            taken,
            sightings: HashMap::new(),
        }
    }

    /// The keys of which these claims, on one window, saw just one row: a landed one, but not the last.
    pub fn returned(all: &[&Self]) -> HashSet<u128> {
        let Some(window) = all.first().map(|claims| &claims.window) else {
            return HashSet::new();
        };
        let sightings = |key| {
            all.iter()
                .filter_map(|claims| claims.sightings.get(key))
                .sum::<u32>()
        };
        let is_unmatched = |(group, at, rows): (usize, usize, u64)| {
            window.groups[group].unmatched[at].load(Relaxed) == rows
        };
        let returned = window
            .contested
            .iter()
            .filter(|(key, last)| sightings(*key) == 1 && last.is_none_or(is_unmatched));
        returned.map(|(key, _)| *key).collect()
    }

    fn sight(&mut self, batch: &RecordBatch) -> Result<()> {
        if let Some(keyed) = self
            .window
            .keyed
            .as_ref()
            .filter(|_| !self.window.contested.is_empty())
        {
            for key in keyed.keys(batch)? {
                if self.window.contested.contains_key(&key) {
                    *self.sightings.entry(key).or_default() += 1;
                }
            }
        }
        Ok(())
    }

    /// The rows of an arranged batch that have not been landed.
    pub fn subtract(&mut self, mut batch: RecordBatch) -> Result<RecordBatch> {
        self.sight(&batch)?;
        for (group, taken) in self.window.groups.iter().zip(&mut self.taken) {
            let is_new = group.compared.hash(&batch)?.into_iter().map(|hash| {
                let matched = group.take(hash);
                taken.extend(matched);
                Some(matched.is_none())
            });
            batch = filter_record_batch(&batch, &is_new.collect::<BooleanArray>())?;
        }
        self.sight(&batch)?;
        Ok(batch)
    }
}

impl Drop for Claims {
    fn drop(&mut self) {
        for (group, taken) in self.window.groups.iter().zip(&self.taken) {
            for &position in taken {
                group.unmatched[position].fetch_add(1, Relaxed);
            }
        }
    }
}

impl Group {
    fn new(layout: usize, compared: Compared, mut hashes: Vec<u128>) -> Self {
        hashes.sort_unstable();
        let equal = hashes.chunk_by(u128::eq);
        let unmatched = equal.map(|rows| (rows.len() as u64).into()).collect();
        hashes.dedup();
        hashes.shrink_to_fit();
        Self {
            layout,
            compared,
            hashes,
            unmatched,
        }
    }

    fn take(&self, hash: u128) -> Option<usize> {
        let position = self.hashes.binary_search(&hash).ok()?;
        let unmatched = &self.unmatched[position];
        let mut left = unmatched.load(Relaxed);
        while let Err(now) =
            unmatched.compare_exchange(left, left.checked_sub(1)?, Relaxed, Relaxed)
        {
            left = now;
        }
        Some(position)
    }
}

impl Compared {
    fn new(fit: &Fit, layout: usize) -> Self {
        let shape = &fit.shape;
        let (then, now) = (
            &shape.layouts[layout],
            &shape.layouts[shape.latest_layout()],
        );
        let names = shape.columns.iter().map(|column| &column.name).enumerate();
        let shared = names.filter(|(_, n)| !then.absent.contains(*n) && !now.absent.contains(*n));
        let compared = shared.map(|(at, name)| (at, then.read_as.get(name).copied()));
        Self(compared.collect())
    }

    fn hash(&self, batch: &RecordBatch) -> Result<Vec<u128>> {
        let columns = self.0.iter().map(|&(at, read_as)| match read_as {
            Some(read_as) => retype::comparable(batch.column(at), read_as),
            None => Ok(batch.column(at).clone()),
        });
        hash_rows(&columns.collect::<Result<Vec<_>>>()?)
    }
}

/// For each batch: the hashes of its rows and, if there is a key, what is known of their records.
async fn hash_file(
    folder: &Folder,
    file: DataFile,
    scan: &WindowScan,
    compared: &Compared,
) -> Result<Vec<(Vec<u128>, Vec<Landed>)>> {
    check_sum_if_small(folder, &file).await?;
    let rows = FileReader::open(folder, &file).await?.rows(scan.span)?;
    let (reading, compared, layout) = (scan.clone(), compared.clone(), file.layout);
    let hash = move |batch| {
        let WindowScan {
            fit,
            keyed,
            returned,
            ..
        } = &reading;
        let batch = retype::conform(&batch, &fit.schema)?;
        let tombstones = batch
            .column_by_name(TOMBSTONE)
            .filter(|_| fit.shape.has_tombstones());
        let keys = keyed.as_ref().map(|keyed| keyed.keys(&batch)).transpose()?;
        let (mut hashes, mut landed) = (Vec::new(), Vec::new());
        for (at, hash) in compared.hash(&batch)?.into_iter().enumerate() {
            let key = keys.as_ref().map(|keys| keys[at]);
            if key.is_none_or(|key| !returned.contains(&key)) {
                let hash = Some(hash).filter(|_| tombstones.is_none_or(|marks| marks.is_null(at)));
                hashes.extend(hash);
                landed.extend(key.map(|key| Landed {
                    key,
                    row: hash.map(|hash| (layout, hash)),
                }));
            }
        }
        Ok(vec![(hashes, landed)])
    };
    rows.flat_map(hash).await
}
