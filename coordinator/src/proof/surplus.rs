//! Checking and mending a history with no key, by its number of rows at each value of the cursor. An
//! update moves a row to a higher cursor, so it cannot hide a row that was missed at another.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::{Context, Result, bail};
use arrow::array::AsArray;
use arrow::datatypes::Int64Type;

use super::pair::Pair;
use crate::lake::{Again, LoadRequest, Outcome};
use crate::proto::{Failure, Read};
use crate::run::read_for;
use crate::sidecar::CallError;

/// By cursor, how many more rows the source has than the lake.
pub type Surplus = BTreeMap<i64, u64>;

pub async fn find(pair: &Pair<'_>) -> Result<Surplus> {
    let Some(rest) = pair.rest() else {
        return Ok(Surplus::new());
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
    let mut counts = match count(pair, first).await {
        Err(error) if error.downcast_ref().is_some_and(is_rejected) => count(pair, &rest).await?,
        counts => counts?,
    };
    counts.sort_unstable();
    let landed = pair.live.landed_cursors().await?;
    let surplus = counts.chunk_by(|a, b| a.0 == b.0).filter_map(|same| {
        let (cursor, at_source) = (same[0].0, same.iter().map(|count| count.1).sum::<u64>());
        let in_lake =
            landed.partition_point(|c| *c <= cursor) - landed.partition_point(|c| *c < cursor);
        (at_source > in_lake as u64).then(|| (cursor, at_source - in_lake as u64))
    });
    Ok(surplus.collect())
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
