//! Mending a history by key. Each suspect is read again, so that a repair rests on two reads.

use std::collections::HashSet;

use anyhow::{Result, ensure};
use arrow::array::BooleanArray;
use arrow::compute::filter_record_batch;

use super::cells::Suspects;
use super::pair::Pair;
use crate::proto::{Count, Read};
use crate::words::counted;

/// Gives any drift and warnings, in words.
pub async fn repair(pair: &Pair<'_>, suspects: &Suspects) -> Result<Vec<String>> {
    let (live, request) = (&pair.live, pair.load.request());
    let gone = &surely_gone(pair, &suspects.extra).await?;
    let landed = live.count();
    let missing = suspects.wrong.len() as u64;
    let after = (landed - gone.len() as u64).max(missing.min(landed));
    let shrunk = request.judge_shrink(landed, "live record", after)?;

    let cursors = || suspects.wrong.values().flatten().copied();
    let (lowest, highest) = (cursors().min().or(pair.from), cursors().max().or(pair.from));
    let begin = || pair.subject.lake.repair(live, gone, &request.run_id);
    let repair = match suspects.wrong.is_empty() {
        true => begin().await?,
        false => {
            let read = pair.between(lowest.unwrap_or(i64::MIN), highest.unwrap_or(i64::MAX));
            let begin = &begin;
            let reading = pair.read(&read, |mut reading| async move {
                let mut repair = begin().await?;
                while let Some(batch) = reading.next().await? {
                    let rows = live.arrange(&batch)?;
                    let keys = live.keys(&rows)?.into_iter();
                    let is_wrong = keys.map(|key| Some(suspects.wrong.contains_key(&key)));
                    repair
                        .write(&filter_record_batch(
                            &rows,
                            &BooleanArray::from_iter(is_wrong),
                        )?)
                        .await?;
                }
                Ok(repair)
            });
            reading.await?
        }
    };
    Ok(repair.commit().await?.into_iter().chain(shrunk).collect())
}

/// Those that a second scan of all keys lacks too, provided that the scan was complete.
async fn surely_gone(pair: &Pair<'_>, extra: &HashSet<u128>) -> Result<HashSet<u128>> {
    let Some(keying) = pair.live.keying().filter(|_| !extra.is_empty()) else {
        return Ok(HashSet::new());
    };
    let mut erased_by = pair.load.erased_by();
    erased_by.retain(|name| pair.live.columns.index_of(name).is_ok());
    let read = Read {
        include: [keying.key.clone(), keying.deleted.clone(), erased_by].concat(),
        exclude: Vec::new(),
        ..pair.whole()
    };
    // Rows only ever leave the rest for the window, so a later count cannot be higher than a scan.
    let (counted_read, is_all) = pair
        .rest()
        .map_or((pair.whole(), true), |rest| (rest, false));
    let count = &Count {
        read: Some(counted_read),
        key: Vec::new(),
    };
    let counting = || {
        pair.subject
            .source
            .ask(|client| async move { client.count(count.clone()).await })
    };
    let earlier = if is_all {
        counting().await?.count
    } else {
        u64::MAX
    };
    let scanning = pair.read(&read, |mut reading| async move {
        let (mut gone, mut scanned) = (extra.clone(), 0);
        while let Some(batch) = reading.next().await? {
            let rows = pair.live.arrange(&batch)?;
            scanned += (batch.num_rows() - rows.num_rows()) as u64;
            let cursors = pair.live.cursors(&rows)?;
            for (digest, cursor) in pair.live.digests(&rows)?.into_iter().zip(&cursors) {
                scanned += u64::from(is_all || !pair.is_in_window(cursor));
                if !digest.is_gone {
                    gone.remove(&digest.key);
                }
            }
        }
        Ok((gone, scanned))
    });
    let (gone, scanned) = scanning.await?;
    let expected = counting().await?.count.min(earlier);
    ensure!(
        scanned >= expected,
        "the source counts {} but sent {scanned}, so nothing was removed; try again",
        counted(expected, "row")
    );
    Ok(gone)
}
