//! Checking and mending a history with no key, by its rows at each value of the cursor. An update
//! moves a row to a higher cursor, so it cannot hide a row that was missed at another.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::{Context, Result, bail};
use arrow::array::AsArray;
use arrow::datatypes::Int64Type;
use futures::TryStreamExt;

use super::pair::Pair;
use crate::lake::{Again, LoadRequest, Outcome, PartialRows, compute};
use crate::proto::{Failure, Read};
use crate::report::{CheckReport, CheckStatus, Depth};
use crate::run::read_for;
use crate::sidecar::CallError;

/// By cursor, how many more rows the source has than the lake.
pub type Surplus = BTreeMap<i64, u64>;

/// Fills in the report. By cells, a row that the lake lacks and no surplus explains has changed.
pub async fn compare(pair: &Pair<'_>, by_cells: bool, report: &mut CheckReport) -> Result<Surplus> {
    let (counts, mut unlanded) = match by_cells {
        true => read_rows(pair).await?,
        false => (read_counts(pair).await?, Vec::new()),
    };
    let (surplus, gone) = weigh(pair, counts).await?;
    unlanded.sort_unstable();
    let unexplained =
        |same: &[i64]| (same.len() as u64).saturating_sub(*surplus.get(&same[0]).unwrap_or(&0));
    let changed: u64 = unlanded.chunk_by(i64::eq).map(unexplained).sum();
    (report.surplus, report.gone) = (surplus.values().sum(), gone);
    report.unequal = by_cells.then_some(changed);
    report.depth = Some(if by_cells {
        Depth::Cells
    } else {
        Depth::Totals
    });
    report.status = match report.surplus + changed {
        0 => CheckStatus::Equal,
        _ => CheckStatus::Differs,
    };
    Ok(surplus)
}

pub async fn find(pair: &Pair<'_>) -> Result<Surplus> {
    Ok(weigh(pair, read_counts(pair).await?).await?.0)
}

/// The source's counts by cursor, and the cursor of each row that has not landed. A row is matched on
/// the columns that it landed with.
async fn read_rows(pair: &Pair<'_>) -> Result<(Vec<(i64, u64)>, Vec<i64>)> {
    let Some(rest) = pair.rest() else {
        return Ok(Default::default());
    };
    let reading = pair.read(&rest, |mut reading| async move {
        let mut live = pair.live.clone();
        live.narrow_to(&reading.schema);
        let partial = PartialRows::read(&live, &reading.schema, None).await?;
        let (lake, mut sent) = (Arc::new((live, partial)), Vec::new());
        while let Some(batch) = reading.next().await? {
            let lake = lake.clone();
            let digesting = compute(move || {
                let (live, partial) = &*lake;
                let rows = live.arrange(&batch)?;
                let mut hashes = Vec::from_iter(live.keys(&rows)?.into_iter().map(Some));
                (partial.find(&rows)?.into_iter()).for_each(|at| hashes[at] = None);
                Ok(Vec::from_iter(live.cursors(&rows)?.iter().zip(hashes)))
            });
            let rows = digesting.await?.into_iter();
            let rows = rows.filter(|(cursor, _)| !pair.is_in_window(*cursor));
            sent.extend(rows.filter_map(|(cursor, hash)| Some((cursor?, hash.map(|h| h as u64)))));
        }
        Ok((lake.0.clone(), sent))
    });
    let (live, sent) = reading.await?;
    let hasher = live.clone();
    let hashing = live.scan(move |batch| {
        Ok(Vec::from_iter(
            hasher.keys(&batch)?.iter().map(|h| *h as u64),
        ))
    });
    let mut landed = hashing.try_concat().await?;
    landed.sort_unstable();
    let is_unlanded =
        |(_, hash): &&(i64, Option<u64>)| hash.is_some_and(|h| landed.binary_search(&h).is_err());
    let unlanded = sent.iter().filter(is_unlanded).map(|row| row.0).collect();
    Ok((sent.into_iter().map(|row| (row.0, 1)).collect(), unlanded))
}

async fn read_counts(pair: &Pair<'_>) -> Result<Vec<(i64, u64)>> {
    let Some(rest) = pair.rest() else {
        return Ok(Vec::new());
    };
    let grouped = Read {
        counts_by_cursor: true,
        ..rest.clone()
    };
    let is_rejected =
        |error: &CallError| matches!(error.failure, Failure::BadRequest | Failure::Other);
    let first = if pair.live.has_erasures() {
        &rest
    } else {
        &grouped
    };
    match count(pair, first).await {
        Err(error) if error.downcast_ref().is_some_and(is_rejected) => count(pair, &rest).await,
        counts => counts,
    }
}

/// Also gives how many landed rows from before the window the source no longer has at their cursor.
async fn weigh(pair: &Pair<'_>, mut counts: Vec<(i64, u64)>) -> Result<(Surplus, u64)> {
    counts.sort_unstable();
    let landed = pair.live.landed_cursors().await?;
    let surplus = counts.chunk_by(|a, b| a.0 == b.0).filter_map(|same| {
        let (cursor, at_source) = (same[0].0, same.iter().map(|count| count.1).sum::<u64>());
        let in_lake =
            landed.partition_point(|c| *c <= cursor) - landed.partition_point(|c| *c < cursor);
        (at_source > in_lake as u64).then(|| (cursor, at_source - in_lake as u64))
    });
    let surplus = Surplus::from_iter(surplus);
    let kept = counts.iter().map(|count| count.1).sum::<u64>() - surplus.values().sum::<u64>();
    let before_window = landed.partition_point(|cursor| !pair.is_in_window(Some(*cursor)));
    Ok((surplus, (before_window as u64).saturating_sub(kept)))
}

/// Pairs of a cursor and a number of rows, from groups or from the rows themselves.
async fn count(pair: &Pair<'_>, read: &Read) -> Result<Vec<(i64, u64)>> {
    let counting = pair.read(read, |mut reading| async move {
        let mut counts = Vec::new();
        while let Some(batch) = reading.next().await? {
            let sizes = batch
                .column_by_name("_count")
                .filter(|_| read.counts_by_cursor);
            let sizes = sizes.map(|sizes| {
                sizes
                    .as_primitive_opt::<Int64Type>()
                    .context("the counts are no integers")
            });
            let sizes = sizes.transpose()?;
            let cursors = pair.live.cursors(&pair.live.arrange(&batch)?)?;
            let rest = cursors
                .iter()
                .enumerate()
                .filter(|(_, cursor)| !pair.is_in_window(*cursor));
            counts.extend(rest.filter_map(|(at, cursor)| {
                Some((cursor?, sizes.map_or(1, |s| s.value(at) as u64)))
            }));
        }
        Ok(counts)
    });
    counting.await
}

/// Lands the rows that the lake lacks, and gives their number and any drift. Where other rows at a
/// cursor have changed as well, it cannot tell which are new, and lands none of them.
pub async fn land(pair: &Pair<'_>, mut surplus: Surplus) -> Result<(u64, Vec<String>)> {
    while let Some((lowest, highest)) = surplus.keys().next().zip(surplus.keys().next_back()) {
        let request = LoadRequest {
            surplus: Some(Arc::new(surplus.clone())),
            ..pair.load.request().clone()
        };
        let load = &pair.subject.lake.begin(request).await?;
        let read = Read {
            cursor: pair.between(*lowest, *highest).cursor,
            ..read_for(load)
        };
        match load
            .commit(vec![pair.stream_into(load, &read).await?])
            .await?
        {
            Outcome::Landed(committed) => return Ok((committed.rows, committed.drift)),
            Outcome::Again(Again::UnclearSurplus(cursors)) => {
                surplus.retain(|cursor, _| !cursors.contains(cursor));
            }
            Outcome::Again(_) => bail!("another command changed it as it was repaired; try again"),
        }
    }
    Ok((0, Vec::new()))
}
