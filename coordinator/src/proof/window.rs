//! The source's window: the rows that the next run will read. Their records are set aside, since a
//! change among them is pending and no difference.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use anyhow::Result;
use arrow::datatypes::SchemaRef;
use futures::TryStreamExt;

use super::figures::Figures;
use super::pair::Pair;
use crate::lake::{Digest, PartialRows, compute};

#[derive(Clone, Default)]
pub struct PendingRows {
    /// By key, each record's newest row and its cursor.
    pub rows: HashMap<u128, (Digest, Option<i64>)>,
    /// Records whose row would lose to a landed one, or be taken for one. No run will mend those, so
    /// they are not set aside.
    pub beyond_runs: HashSet<u128>,
}

/// The lake's side, as a window parts it.
#[derive(Default)]
pub struct Tally {
    /// The records that are not in the window.
    pub rest: Figures,
    /// Those that are, and are the same on both sides.
    pub unchanged: Figures,
    /// The window's keys that the lake has, and whether each is unchanged.
    pub met: HashMap<u128, bool>,
    /// Every record's key and row, sorted, if that was asked for.
    pub index: Vec<(u128, u64)>,
}

impl PendingRows {
    /// Also gives the source's columns, unless the table is landed whole and so has no window.
    pub async fn read(pair: &Pair<'_>) -> Result<(Self, Option<SchemaRef>)> {
        if !pair.is_history() {
            return Ok((Self::default(), None));
        }
        let live = &Arc::new(pair.live.clone());
        let read = pair.window();
        let reading = pair.read(&read, |mut reading| async move {
            let (mut window, mut in_part) = (Self::default(), Vec::new());
            let partial = Arc::new(PartialRows::read(live, &reading.schema, pair.from).await?);
            while let Some(batch) = reading.next().await? {
                let (live, partial) = (live.clone(), partial.clone());
                let (digests, cursors, places) = compute(move || {
                    let rows = live.arrange(&batch)?;
                    Ok((
                        live.digests(&rows)?,
                        live.cursors(&rows)?,
                        partial.find(&rows)?,
                    ))
                })
                .await?;
                in_part.extend(places.into_iter().map(|at| digests[at]));
                for (digest, cursor) in digests.into_iter().zip(&cursors) {
                    // A source may round the bound down.
                    if pair.is_in_window(cursor) {
                        window.add(digest, cursor);
                    }
                }
            }
            // With no key, totals take a row as it landed, since nothing could mend it.
            let counts = pair.by_cells || !live.is_keyless_history();
            in_part.retain(|row| {
                counts
                    && !row.is_gone
                    && (window.rows.get(&row.key)).is_some_and(|newest| newest.0 == *row)
            });
            window.beyond_runs.extend(in_part.iter().map(|row| row.key));
            Ok((window, reading.schema))
        });
        let (mut window, schema) = reading.await?;
        window.leave_out_those_beyond_runs(pair).await?;
        Ok((window, Some(schema)))
    }

    pub fn add(&mut self, digest: Digest, cursor: Option<i64>) {
        let newest = self.rows.entry(digest.key).or_insert((digest, cursor));
        if digest.version >= newest.0.version {
            *newest = (digest, cursor);
        }
    }

    async fn leave_out_those_beyond_runs(&mut self, pair: &Pair<'_>) -> Result<()> {
        let versions = self.rows.iter().map(|(key, (row, _))| (*key, row.version));
        let outranked = pair.live.outranked(&versions.collect()).await?;
        self.beyond_runs.extend(outranked);
        self.rows.retain(|key, _| !self.beyond_runs.contains(key));
        Ok(())
    }

    /// Reads the lake's side.
    pub async fn tally(&self, pair: &Pair<'_>, with_index: bool) -> Result<Tally> {
        let (live, window) = (pair.live.clone(), self.rows.clone());
        let mut batches = pair.live.scan(move |batch| {
            let keys = live.keys(&batch)?;
            let needs_rows = with_index || keys.iter().any(|key| window.contains_key(key));
            let digests = if needs_rows {
                live.digests(&batch)?
            } else {
                Vec::new()
            };
            let (mut tally, mut rest, mut unchanged) = (Tally::default(), Vec::new(), Vec::new());
            for (at, key) in keys.into_iter().enumerate() {
                let Some((at_source, _)) = window.get(&key) else {
                    rest.push(at);
                    continue;
                };
                let is_unchanged = at_source.row == digests[at].row && !at_source.is_gone;
                unchanged.extend(is_unchanged.then_some(at));
                tally.met.insert(key, is_unchanged);
            }
            tally.rest = Figures::of_rows(&batch, &live.columns, &rest)?;
            tally.unchanged = Figures::of_rows(&batch, &live.columns, &unchanged)?;
            if with_index {
                tally.index = digests
                    .iter()
                    .map(|digest| (digest.key, digest.row))
                    .collect();
            }
            Ok(tally)
        });
        let mut all = Tally::default();
        while let Some(tally) = batches.try_next().await? {
            all.rest += tally.rest;
            all.unchanged += tally.unchanged;
            all.met.extend(tally.met);
            all.index.extend(tally.index);
        }
        compute(move || {
            all.index.sort_unstable();
            Ok(all)
        })
        .await
    }

    /// How many of its records the next run will add, change or remove.
    pub fn pending(&self, tally: &Tally) -> u64 {
        let is_pending = |(key, (row, _)): &(&u128, &(Digest, _))| match tally.met.get(key) {
            Some(is_unchanged) => !is_unchanged,
            None => !row.is_gone,
        };
        self.rows.iter().filter(is_pending).count() as u64
    }
}

impl Tally {
    /// Both sides' figures, given the source's for the records that are not in the window.
    pub fn sides(&self, mut source_rest: Figures) -> (Figures, Figures) {
        let mut lake = self.rest.clone();
        lake += self.unchanged.clone();
        source_rest += self.unchanged.clone();
        (source_rest, lake)
    }
}
