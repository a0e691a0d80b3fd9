//! Merging a history's new rows into its current table.
//!
//! A record that changes leaves its file for a new one. So records that change together come to lie
//! together, and a file whose records are at rest is not written again.

use std::collections::{HashMap, HashSet};

use anyhow::{Result, bail};
use arrow::datatypes::SchemaRef;
use arrow::util::display::array_value_to_string;
use futures::{StreamExt, TryStreamExt, stream};

use super::Draft;
use crate::lake::commit::DataFile;
use crate::lake::data::{KeyedHistory, Newest, Output, Rows, Share, Staged, hash_rows};

const FILES_AT_ONCE: usize = 2;
/// Small files are joined once there are this many.
const MOST_SMALL_FILES: usize = 8;

pub(super) struct Merge<'a> {
    pub records: KeyedHistory,
    /// The current table's.
    pub schema: SchemaRef,
    pub output: &'a Output,
    pub memory: u64,
}

/// The size of a current table's files: a sixteenth of the table, within limits.
pub fn file_size(table_bytes: u64) -> u64 {
    (table_bytes / 16).clamp(256 << 10, 8 << 20)
}

impl Merge<'_> {
    /// `base` is the current table, and how many of the history's rows it has taken in.
    pub async fn apply(&self, base: Option<(Rows, u64)>, staged: &mut Staged) -> Result<Draft> {
        let history = &self.records.rows;
        let nothing = || (Rows::all(&self.output.folder, Vec::new()), 0);
        let (current, merged_rows) = base.unwrap_or_else(nothing);
        let new = history.within(merged_rows..u64::MAX);
        let (mut arriving, mut leaving) = (history.blank(), current.blank());
        let mut draft = Draft::default();
        for share in Share::all(new.count(), self.memory) {
            let mut newest = self.newest_of(&new, share).await?;
            self.check_ties(&newest).await?;
            // The source's answer has lost to an older row, as when a table is made anew.
            draft.raises_doubt |= newest
                .values()
                .any(|row| row.position < merged_rows || row.has_outranked);
            newest.retain(|_, row| row.position >= merged_rows);
            for row in newest.values().filter(|row| !row.is_gone) {
                arriving.set_bit(row.position as usize, true);
            }
            let (mut batches, mut position) = (self.keys_of(&current), 0);
            while let Some(keys) = batches.try_next().await? {
                for key in keys {
                    if let Some(row) = newest.get(&key) {
                        leaving.set_bit(position, true);
                        draft.merged.deleted += u64::from(row.is_gone);
                        draft.merged.updated += u64::from(!row.is_gone);
                    }
                    position += 1;
                }
            }
        }
        let (arriving, staying) = (
            history.only(arriving.finish()),
            current.only(!&leaving.finish()),
        );
        draft.merged.inserted = arriving.count() - draft.merged.updated;
        draft.files = self.write(&staying, arriving, staged).await?;
        Ok(draft)
    }

    async fn newest_of(&self, new: &Rows, share: Share) -> Result<HashMap<u128, Newest>> {
        if new.count() == self.records.rows.count() {
            return self.records.newest(move |key| share.holds(key)).await;
        }
        let (mut changed, mut batches) = (HashSet::new(), self.keys_of(new));
        while let Some(keys) = batches.try_next().await? {
            changed.extend(keys.into_iter().filter(|key| share.holds(*key)));
        }
        self.records.newest(move |key| changed.contains(&key)).await
    }

    fn keys_of(&self, rows: &Rows) -> stream::BoxStream<'static, Result<Vec<u128>>> {
        let keyed = self.records.keyed.clone();
        rows.scan(&self.records.keyed.schema, move |batch| keyed.keys(&batch))
    }

    /// Identical rows may tie, as a source with no primary key can hold one twice.
    async fn check_ties(&self, newest: &HashMap<u128, Newest>) -> Result<()> {
        let pairs = Vec::from_iter(
            newest
                .values()
                .filter_map(|row| Some([row.tie?, row.position])),
        );
        if pairs.is_empty() {
            return Ok(());
        }
        let tied = self.records.rows.at(pairs.iter().flatten().copied());
        let hashes = tied.scan(&self.schema, |batch| hash_rows(batch.columns()));
        let hashes = hashes.try_concat().await?;
        let hashes = HashMap::<_, _>::from_iter(tied.positions().zip(hashes));
        let Some([position, _]) = pairs.iter().find(|[a, b]| hashes[a] != hashes[b]) else {
            return Ok(());
        };
        let keyed = self.records.keyed.clone();
        let mut named = tied.at([*position]).scan(&self.schema, move |row| {
            let cells = keyed.keying.key.iter().map(|name| {
                Ok(format!(
                    "{name} = {}",
                    array_value_to_string(&row[name.as_str()], 0)?
                ))
            });
            Ok(cells.collect::<Result<Vec<_>>>()?.join(", "))
        });
        bail!(
            "the source gave unlike rows of one version for the key {}; add the columns that tell \
             them apart to `key`, or set `version`",
            named.try_next().await?.unwrap_or_default()
        )
    }

    /// Gives all of the table's files, oldest first.
    async fn write(
        &self,
        staying: &Rows,
        arriving: Rows,
        staged: &mut Staged,
    ) -> Result<Vec<DataFile>> {
        let history_bytes: u64 = arriving.files.iter().map(|file| file.bytes).sum();
        let row_bytes = (history_bytes / arriving.chosen.len().max(1) as u64).max(1);
        let file_rows = file_size((staying.count() + arriving.count()) * row_bytes) / row_bytes;
        let is_small = |rows: usize| (rows as u64) < file_rows / 4;
        let pieces = staying
            .by_file()
            .filter(|(_, bits)| bits.count_set_bits() > 0);
        let pieces = Vec::from_iter(pieces);
        let small = pieces
            .iter()
            .filter(|(_, bits)| is_small(bits.count_set_bits()));
        let joins_small = small.count() >= MOST_SMALL_FILES;

        let (mut files, mut jobs, mut last) = (Vec::new(), Vec::new(), Vec::new());
        for (file, bits) in pieces {
            let left = bits.count_set_bits();
            let is_touched = left < bits.len();
            let rest = Rows::all(&staying.folder, vec![file.clone()]).only(bits);
            match is_touched {
                _ if is_small(left) && (is_touched || joins_small) => last.push(rest),
                true => jobs.push((vec![rest], u64::MAX)),
                false => files.push(file.clone()),
            }
        }
        last.push(arriving);
        jobs.push((last, file_rows));

        let mut writes = Vec::new();
        for (sources, file_rows) in jobs {
            let (output, schema) = (self.output.clone(), self.schema.clone());
            writes.push(async move { output.write_rows(&sources, schema, 0, file_rows).await });
        }
        // Each has a task of its own, as one that holds memory must go on while another is awaited.
        let tasks = stream::iter(writes)
            .map(|write| tokio_util::task::AbortOnDropHandle::new(tokio::spawn(write)));
        let mut written = tasks.buffered(FILES_AT_ONCE).boxed();
        while let Some(part) = written.next().await {
            staged.absorb(part??);
        }
        if files.is_empty() && staged.files.is_empty() {
            staged.absorb(self.output.empty_file(self.schema.clone(), 0).await?);
        }
        files.extend(staged.files.iter().cloned());
        Ok(files)
    }
}
