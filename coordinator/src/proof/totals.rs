//! Comparing totals, for which the source sends no row but the window's.

use std::cmp::Reverse;

use anyhow::Result;
use tracing::info;

use super::figures::{Figures, has_exact_sum};
use super::pair::Pair;
use super::window::{PendingRows, Tally};
use crate::lake::says_gone;
use crate::proto::{Count, Failure, Read, TotalsRequest};
use crate::report::{CheckReport, CheckStatus, Depth};
use crate::table::ColumnType;

/// The source's figures for the rows that are not in the window.
struct Totals {
    figures: Figures,
    summed: Vec<String>,
}

/// Fills in the report, or gives false if totals cannot settle it and cells must.
///
/// The totals and the window are two queries. A record that enters the window between them is in
/// neither, or in both, so a disagreement counts only if no landed record has entered meanwhile.
pub async fn compare(
    pair: &Pair<'_>,
    window: &mut PendingRows,
    report: &mut CheckReport,
) -> Result<bool> {
    let mut tally = window.tally(pair, false).await?;
    for _ in 0..2 {
        let Some(totals) = ask(pair).await? else {
            return Ok(false);
        };
        let agrees = |tally: &Tally| totals.figures.agree(&tally.rest, &totals.summed);
        let mut entered = Vec::new();
        if !agrees(&tally) && pair.is_history() {
            let (later, _) = PendingRows::read(pair).await?;
            if later.rows != window.rows {
                tally = later.tally(pair, false).await?;
                entered.extend(
                    tally
                        .met
                        .keys()
                        .filter(|key| !window.rows.contains_key(key)),
                );
            }
            *window = later;
        }
        let counted_twice = totals.figures.rows.saturating_sub(tally.rest.rows) as usize;
        if !agrees(&tally) && (1..=entered.len()).contains(&counted_twice) {
            // Those with the highest cursors are the ones that came after the totals.
            entered.sort_by_key(|key: &u128| Reverse(window.rows[key].1));
            let mut then = window.clone();
            then.rows
                .retain(|key, _| !entered[..counted_twice].contains(key));
            let tally_then = then.tally(pair, false).await?;
            if agrees(&tally_then) {
                (*window, tally) = (then, tally_then);
            }
        }
        let is_equal = agrees(&tally);
        let has_old_versions =
            pair.live.is_keyless_history() && tally.rest.rows > totals.figures.rows;
        if !is_equal && !has_old_versions && !entered.is_empty() {
            continue;
        }
        if !is_equal
            && (!window.beyond_runs.is_empty() || keeps_versions(pair, &totals, &tally).await?)
        {
            return Ok(false);
        }
        let pending = window.pending(&tally);
        let (source, lake) = tally.sides(totals.figures);
        report.status = if is_equal {
            CheckStatus::Equal
        } else {
            CheckStatus::Differs
        };
        (report.depth, report.pending) =
            (Some(Depth::Totals), pair.is_history().then_some(pending));
        // Each old version has a later row, so the source cannot have fewer than the first load.
        if has_old_versions && Some(source.rows + pending) >= pair.live.whole_rows() {
            (report.status, report.gone) = (CheckStatus::Equal, lake.rows - source.rows);
            report.notes.push(format!(
                "the lake has {} rows that the source has changed or removed since, so only its \
                 counts by cursor were compared; set `key` to compare records",
                lake.rows - source.rows
            ));
        } else {
            Figures::report(&source, &lake, &pair.live.columns, &totals.summed, report);
            let numbers = pair
                .live
                .columns
                .fields()
                .iter()
                .filter(|f| f.data_type().is_numeric());
            let unsummed = numbers
                .map(|f| f.name().as_str())
                .filter(|name| !report.sums.contains_key(*name));
            if let names @ [_, ..] = &Vec::from_iter(unsummed)[..] {
                let names = names.join("`, `");
                report.notes.push(format!(
                    "totals leave out `{names}`, of which the source gives no exact sum"
                ));
            }
        }
        return Ok(true);
    }
    info!(
        "{}: its records keep changing, so they are compared one by one",
        report.name
    );
    Ok(false)
}

/// `None` if the source rejects the question, or spells a marker in a way of its own.
async fn ask(pair: &Pair<'_>) -> Result<Option<Totals>> {
    let mut summed = summable(pair).await?;
    let Some(read) = pair.rest() else {
        return Ok(Some(Totals {
            figures: Figures::default(),
            summed,
        }));
    };
    let request = &TotalsRequest {
        read: Some(read),
        counted: pair
            .live
            .columns
            .fields()
            .iter()
            .map(|f| f.name().clone())
            .collect(),
        summed: summed.clone(),
        by: pair.markers().to_vec(),
    };
    let asking = pair
        .subject
        .source
        .ask(|client| async move { client.totals(request.clone()).await });
    let totals = match asking.await {
        Ok(totals) => totals,
        Err(error)
            if matches!(
                error.failure,
                Failure::BadRequest | Failure::NotFound | Failure::Other
            ) =>
        {
            info!(
                "{}: the source gives no totals: {error}",
                pair.subject.request.table
            );
            return Ok(None);
        }
        Err(error) => return Err(error.into()),
    };
    summed.retain(|name| !totals.not_summed.contains(name));
    let mut figures = Figures::default();
    for group in totals.groups {
        let markers = group.by.iter().map(|marker| says_gone(marker));
        match markers.collect::<Option<Vec<_>>>() {
            Some(markers) if markers.contains(&true) => {}
            Some(_) => figures += Figures::of_group(group)?,
            None => return Ok(None),
        }
    }
    Ok(Some(Totals { figures, summed }))
}

/// The columns that are exact numbers on both sides, and not just by an override.
async fn summable(pair: &Pair<'_>) -> Result<Vec<String>> {
    let exact = pair
        .live
        .columns
        .fields()
        .iter()
        .filter(|f| has_exact_sum(f.data_type()));
    let mut names = Vec::from_iter(exact.map(|field| field.name().clone()));
    let is_typed = |name: &String| {
        pair.settings()
            .types
            .keys()
            .any(|t| t.eq_ignore_ascii_case(name))
    };
    if names.iter().any(is_typed) {
        let read = &Read {
            types: Default::default(),
            ..pair.whole()
        };
        let described = pair
            .subject
            .source
            .ask(|client| async move { client.describe(read.clone()).await });
        let mut own = described.await?.columns;
        own.retain(|c| {
            c.lands_as
                .parse()
                .is_ok_and(|t: ColumnType| has_exact_sum(&t.to_arrow()))
        });
        names.retain(|name| {
            own.iter()
                .any(|column| column.name.eq_ignore_ascii_case(name))
        });
    }
    Ok(names)
}

/// Whether the source itself holds several versions of a record, which totals would all add up.
async fn keeps_versions(pair: &Pair<'_>, totals: &Totals, tally: &Tally) -> Result<bool> {
    let keying = pair
        .live
        .keying()
        .filter(|keying| keying.version.is_some() && pair.is_history());
    let Some(keying) = keying.filter(|_| totals.figures.rows > tally.rest.rows) else {
        return Ok(false);
    };
    let count = |key: Vec<String>| async move {
        let count = &Count {
            read: Some(pair.whole()),
            key,
        };
        let counting = pair
            .subject
            .source
            .ask(|client| async move { client.count(count.clone()).await });
        counting.await.map(|counted| counted.count)
    };
    Ok(count(Vec::new()).await? > count(keying.key.clone()).await?)
}
