//! Comparing every cell: by key, or as whole rows where there is none.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use anyhow::{Result, ensure};
use arrow::array::{Int64Array, RecordBatch};
use futures::TryStreamExt;
use tokio::sync::mpsc;

use super::examples::{Example, MOST_EXAMPLES, example, labels};
use super::figures::{Figures, has_exact_sum};
use super::pair::Pair;
use super::window::{PendingRows, Tally};
use crate::lake::{Digest, Live, compute};
use crate::report::{CheckReport, CheckStatus, Depth};
use crate::run::Reading;

/// The records that a repair is to look at again.
#[derive(Default)]
pub struct Suspects {
    /// Those that the lake lacks or has otherwise, each with the source's cursor.
    pub wrong: HashMap<u128, Option<i64>>,
    /// Those that only the lake has.
    pub extra: HashSet<u128>,
}

/// One batch of the source's rows.
struct Digested {
    digests: Vec<Digest>,
    cursors: Int64Array,
    /// Which of them are set aside.
    in_window: Vec<bool>,
    labels: RecordBatch,
    rest: Figures,
}

/// What one scan of the source has found.
#[derive(Default)]
struct Scanned {
    lake: Tally,
    /// For each row of the lake's index.
    is_matched: Vec<bool>,
    /// The source's rows that matched none, with their cursors.
    strays: Vec<(Digest, Option<i64>)>,
    /// By key, the source's newest row that marks a record as gone.
    marked: HashMap<u128, (Digest, Option<i64>)>,
    examples: HashMap<u128, Example>,
    window: PendingRows,
    rest: Figures,
    columns: Vec<String>,
}

/// Fills in the report. One query gives all the rows, so each is from the same moment.
pub async fn compare(
    pair: &Pair<'_>,
    before: &PendingRows,
    report: &mut CheckReport,
) -> Result<Suspects> {
    let read = pair.whole();
    let mut scan = pair
        .read(&read, |reading| scan(pair, before, reading))
        .await?;
    // A plain SELECT does not show that a record has just been deleted. The window does.
    if pair.is_history() && !pair.markers().is_empty() && scan.has_unmatched() {
        for (digest, cursor) in PendingRows::read(pair).await?.0.rows.into_values() {
            if digest.is_gone && !scan.has_matched(digest.key) {
                scan.window.add(digest, cursor);
            }
        }
    }
    let strays = scan.take_strays(pair).await?;

    let (mut suspects, mut missing, mut unequal) = (Suspects::default(), 0, 0);
    for (digest, cursor) in strays {
        let places = scan.places_of(digest.key);
        let twin = places.clone().find(|at| !scan.is_matched[*at]);
        twin.into_iter().for_each(|at| scan.is_matched[at] = true);
        let is_landed = twin.is_some()
            || (!places.is_empty() && pair.live.keying().is_some() && pair.is_history());
        *(if is_landed {
            &mut unequal
        } else {
            &mut missing
        }) += 1;
        suspects.wrong.insert(digest.key, cursor);
    }
    let extra = Vec::from_iter(scan.unmatched());
    let (mut extra_rows, has_old_versions) = (extra.len() as u64, pair.live.is_keyless_history());
    if has_old_versions {
        report.gone = extra_rows;
        // Each old version has a later row, so only those beyond that many were surely removed.
        let later = pair.live.count() - pair.live.whole_rows().unwrap_or(0).min(pair.live.count());
        let unlanded = scan.window.pending(&scan.lake);
        extra_rows = extra_rows.saturating_sub(later + unlanded);
    }
    if extra_rows > 0 {
        suspects.extra.extend(&extra);
    }

    if scan.window.rows != before.rows {
        scan.lake = scan.window.tally(pair, false).await?;
    }
    // An increment would land a new column. A whole table has no pending change.
    let is_landed = |name: &str| {
        pair.live
            .columns
            .fields()
            .iter()
            .any(|f| f.name().eq_ignore_ascii_case(name))
    };
    let lacked = Vec::from_iter(
        scan.columns
            .iter()
            .filter(|name| !pair.is_history() && !is_landed(name)),
    );
    let lacks = |name| format!("the source has the column `{name}`, which the lake lacks");
    report.notes.extend(lacked.iter().map(lacks));
    let is_equal = missing + unequal + extra_rows == 0 && lacked.is_empty();
    report.status = if is_equal {
        CheckStatus::Equal
    } else {
        CheckStatus::Differs
    };
    report.depth = Some(Depth::Cells);
    report.pending = pair.is_history().then(|| scan.window.pending(&scan.lake));
    (report.missing, report.unequal, report.extra) =
        (Some(missing), Some(unequal), Some(extra_rows));
    report.examples = Some(examples(&pair.live, &suspects, scan.examples).await?);
    let (source, lake) = scan.lake.sides(scan.rest);
    let exact = pair
        .live
        .columns
        .fields()
        .iter()
        .filter(|f| has_exact_sum(f.data_type()));
    let summed = Vec::from_iter(exact.map(|field| field.name().clone()));
    if is_equal && !source.agree(&lake, &summed) {
        let cure = if has_old_versions {
            "; set `key` to compare records"
        } else {
            ""
        };
        report.notes.push(format!(
            "one side also has older versions of rows, so there are no totals{cure}"
        ));
    } else {
        Figures::report(&source, &lake, &pair.live.columns, &summed, report);
    }
    Ok(suspects)
}

/// The source's rows wait, as digests, until the lake has been read beside them.
async fn scan(pair: &Pair<'_>, before: &PendingRows, mut reading: Reading) -> Result<Scanned> {
    let (sender, mut digested) = mpsc::unbounded_channel();
    let (live, beyond_runs) = (
        Arc::new(pair.live.clone()),
        Arc::new(before.beyond_runs.clone()),
    );
    let window_start = pair.is_history().then_some(pair.from);
    let columns = Vec::from_iter(reading.schema.fields().iter().map(|f| f.name().clone()));
    let receiving = async move {
        let mut previous = None;
        loop {
            let batch = reading.next().await?;
            // Each batch is digested while the next arrives.
            if let Some(digesting) = previous.take() {
                let digested: Result<Result<Digested>, _> = digesting.await;
                let _ = sender.send(digested??);
            }
            let Some(batch) = batch else {
                return anyhow::Ok(());
            };
            let (live, beyond_runs) = (live.clone(), beyond_runs.clone());
            previous = Some(tokio::spawn(compute(move || {
                digest(&live, &batch, window_start, &beyond_runs)
            })));
        }
    };
    let matching = async {
        let lake = before.tally(pair, true).await?;
        let mut scanned = Scanned {
            is_matched: vec![false; lake.index.len()],
            lake,
            columns,
            ..Scanned::default()
        };
        while let Some(batch) = digested.recv().await {
            scanned.add(batch)?;
        }
        Ok(scanned)
    };
    Ok(tokio::try_join!(receiving, matching)?.1)
}

fn digest(
    live: &Live,
    batch: &RecordBatch,
    window_start: Option<Option<i64>>,
    beyond_runs: &HashSet<u128>,
) -> Result<Digested> {
    let rows = live.arrange(batch)?;
    let (digests, cursors) = (live.digests(&rows)?, live.cursors(&rows)?);
    let in_window = Vec::from_iter(digests.iter().zip(&cursors).map(|(digest, cursor)| {
        window_start.is_some_and(|from| cursor.is_none() || cursor >= from)
            && !beyond_runs.contains(&digest.key)
    }));
    let rest =
        Vec::from_iter((0..digests.len()).filter(|at| !in_window[*at] && !digests[*at].is_gone));
    Ok(Digested {
        rest: Figures::of_rows(&rows, &live.columns, &rest)?,
        labels: labels(live, &rows)?,
        digests,
        cursors,
        in_window,
    })
}

impl Scanned {
    fn add(&mut self, batch: Digested) -> Result<()> {
        self.rest += batch.rest;
        for (at, (digest, cursor)) in batch.digests.into_iter().zip(&batch.cursors).enumerate() {
            if batch.in_window[at] {
                self.window.add(digest, cursor);
            } else if digest.is_gone {
                let newest = self.marked.entry(digest.key).or_insert((digest, cursor));
                if digest.version > newest.0.version {
                    *newest = (digest, cursor);
                }
            } else if !self.take(digest) {
                self.strays.push((digest, cursor));
                if self.examples.len() < MOST_EXAMPLES {
                    self.examples
                        .insert(digest.key, example(&batch.labels, at)?);
                }
            }
        }
        Ok(())
    }

    /// Marks one unmatched row of the lake that is the same, if there is one.
    fn take(&mut self, digest: Digest) -> bool {
        let (index, row) = (&self.lake.index, (digest.key, digest.row));
        let same = index.partition_point(|other| *other < row)
            ..index.partition_point(|other| *other <= row);
        // Equal rows are taken from the front, so the first that is free can be searched for.
        let free =
            same.start + self.is_matched[same.clone()].partition_point(|is_matched| *is_matched);
        let is_free = same.contains(&free);
        if is_free {
            self.is_matched[free] = true;
        }
        is_free
    }

    fn places_of(&self, key: u128) -> std::ops::Range<usize> {
        let index = &self.lake.index;
        index.partition_point(|row| row.0 < key)..index.partition_point(|row| row.0 <= key)
    }

    fn has_matched(&self, key: u128) -> bool {
        self.places_of(key).any(|at| self.is_matched[at])
    }

    fn unmatched(&self) -> impl Iterator<Item = u128> {
        let rows = self.lake.index.iter().zip(&self.is_matched);
        let keys = rows
            .filter(|(_, is_matched)| !**is_matched)
            .map(|(row, _)| row.0);
        keys.filter(|key| !self.window.rows.contains_key(key))
    }

    fn has_unmatched(&self) -> bool {
        self.unmatched().next().is_some()
    }

    /// The strays that are differences. A history holds one row for a key where the source may hold
    /// older versions too, or the same row twice.
    async fn take_strays(&mut self, pair: &Pair<'_>) -> Result<Vec<(Digest, Option<i64>)>> {
        let mut strays = std::mem::take(&mut self.strays);
        let Some(keying) = pair.live.keying().filter(|_| pair.is_history()) else {
            return Ok(strays);
        };
        let is_twice = |row: &Digest| self.lake.index.binary_search(&(row.key, row.row)).is_ok();
        let is_outlived = |row: &Digest| {
            (self.marked.get(&row.key)).is_some_and(|(marker, _)| marker.version > row.version)
        };
        strays.retain(|(row, _)| !is_twice(row) && !is_outlived(row));
        strays.sort_by_key(|(row, _)| (row.key, std::cmp::Reverse(row.version)));
        let has_other = |key| self.has_matched(key) || self.window.rows.contains_key(&key);
        let shares_key = strays.iter().any(|(row, _)| has_other(row.key))
            || strays
                .windows(2)
                .any(|two| two[0].0.key == two[1].0.key && two[0].0.row != two[1].0.row);
        ensure!(
            !shares_key || keying.version.is_some(),
            "the source has unlike rows with one key; add the columns that tell them apart to \
             `key`, or set `version` if they are versions of a record"
        );
        strays.dedup_by_key(|(row, _)| row.key);
        strays.retain(|(row, _)| !self.window.rows.contains_key(&row.key));
        let beside = strays.iter().filter(|(row, _)| self.has_matched(row.key));
        let versions = beside.map(|(row, _)| (row.key, row.version)).collect();
        let older = pair.live.outranked(&versions).await?;
        strays.retain(|(row, _)| !older.contains(&row.key));

        // The lake may have a live version that the source has, but not the marker that follows it.
        let mut markers = self.marked.clone();
        markers.retain(|key, _| self.has_matched(*key) && !self.window.rows.contains_key(key));
        for (row, _) in &strays {
            markers.remove(&row.key);
        }
        let versions = markers
            .iter()
            .map(|(key, (row, _))| (*key, row.version.saturating_sub(1)));
        let outlived = pair.live.outranked(&versions.collect()).await?;
        strays.extend(
            markers
                .into_values()
                .filter(|(row, _)| !outlived.contains(&row.key)),
        );
        Ok(strays)
    }
}

async fn examples(
    live: &Live,
    suspects: &Suspects,
    mut named: HashMap<u128, Example>,
) -> Result<Vec<Example>> {
    named.retain(|key, _| suspects.wrong.contains_key(key));
    let mut examples = Vec::from_iter(named.into_values());
    let wanted = HashSet::<u128>::from_iter(suspects.extra.iter().copied().take(MOST_EXAMPLES));
    if !wanted.is_empty() {
        let reader = live.clone();
        let found = live.scan(move |batch| {
            let keys = reader.keys(&batch)?.into_iter().enumerate();
            let places = keys
                .filter(|(_, key)| wanted.contains(key))
                .take(MOST_EXAMPLES);
            let named = places.map(|(at, _)| example(&labels(&reader, &batch.slice(at, 1))?, 0));
            named.collect::<Result<Vec<_>>>()
        });
        examples.extend(found.try_concat().await?.into_iter().take(MOST_EXAMPLES));
    }
    examples.sort_by_cached_key(|example| serde_json::Value::from(example.clone()).to_string());
    Ok(examples)
}
