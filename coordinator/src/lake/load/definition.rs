//! Noticing settings that would mix unlike rows in one table.

use std::collections::BTreeSet;

use anyhow::bail;

use super::{Incompatible, LoadRequest, NeedsColumns};
use crate::lake::commit::{Commit, Definition};
use crate::lake::data::ARCHIVED;
use crate::table::{Increment, Records, TableSettings};

/// `None` for a table that is landed whole.
pub fn of(settings: &TableSettings) -> Option<Definition> {
    let filter = settings.filter.as_deref().map(str::trim);
    Some(Definition {
        cursor: settings.increment.as_ref()?.cursor.trim().to_owned(),
        filter: filter.filter(|sql| !sql.is_empty()).map(str::to_owned),
        include: settings.include.iter().cloned().collect(),
        exclude: settings.exclude.iter().cloned().collect(),
        records: settings.records,
        query: settings.query.clone(),
    })
}

pub fn fill_in(settings: &mut TableSettings, landed: Definition, clock_cursor: &str) {
    settings.increment = Some(Increment {
        follows_clock: landed.cursor.eq_ignore_ascii_case(clock_cursor),
        cursor: landed.cursor,
        lookback: None,
    });
    settings.filter = settings.filter.take().or(landed.filter);
    if settings.include.is_empty() && settings.exclude.is_empty() {
        settings.include = Vec::from_iter(landed.include);
        settings.exclude = Vec::from_iter(landed.exclude);
    }
    (settings.records, settings.records_by_default) = (landed.records, false);
}

/// Where the config leaves it open, reads archived records if a current table needs to see them go,
/// and from then on. True if that is more than the history has held so far.
pub fn choose_records(
    request: &mut LoadRequest,
    current: Option<&Commit>,
    base: Option<&Commit>,
) -> anyhow::Result<bool> {
    if !request.settings.records_by_default {
        return Ok(false);
    }
    let landed = current.and_then(|commit| Some(commit.increment.as_ref()?.records));
    let told = request.settings.catalog.as_ref();
    let marker = told
        .and_then(|keys| keys.archived.as_deref())
        .unwrap_or(ARCHIVED);
    let has_marker = match (base, &request.columns) {
        _ if landed == Some(Records::WithArchived) => true,
        _ if !request.keeps_current => false,
        (Some(base), _) => base.shape.spelling(marker).is_some(),
        (None, None) => bail!(NeedsColumns),
        (None, Some(columns)) => columns
            .iter()
            .any(|name| name.eq_ignore_ascii_case(marker) && request.settings.lands(name)),
    };
    request.settings.records = match has_marker {
        true => Records::WithArchived,
        false => Records::WithDeleted,
    };
    Ok(has_marker && base.is_some() && landed == Some(Records::WithDeleted))
}

/// The names in `include`, `exclude` and `hash`, in lower case.
pub fn column_names(settings: &TableSettings) -> BTreeSet<String> {
    fold_names(
        settings
            .include
            .iter()
            .chain(&settings.exclude)
            .chain(&settings.hidden.hashed),
    )
}

/// Whether only the source's columns can tell that `include` and `exclude` are in order.
pub fn needs_columns(current: Option<&Commit>, settings: &TableSettings) -> bool {
    let fitted = current.map(|commit| commit.lineage.fitted.clone());
    let landed = current.and_then(|commit| commit.increment.as_ref());
    let is_changed = |landed: &Definition| {
        !landed.include.is_empty() || fold_names(&landed.exclude) != fold_names(&settings.exclude)
    };
    !settings.include.is_empty()
        || !column_names(settings).is_subset(&fitted.unwrap_or_default())
        || landed.is_some_and(is_changed)
}

/// Lists of columns count only for what they choose among `columns`, the source's.
pub fn check(
    base: &Commit,
    settings: &TableSettings,
    columns: &[String],
    widens: bool,
) -> Result<(), Incompatible> {
    let Some(landed) = &base.increment else {
        return Ok(());
    };
    let Some(now) = of(settings) else {
        return Err(Incompatible {
            cause: "the table was landed in increments, and is now set to be landed whole".into(),
            cure: format!(
                "set mode = \"incremental\" and cursor = {:?} for it",
                landed.cursor
            ),
        });
    };
    let chosen = |by: &Definition| {
        let (include, exclude) = (fold_names(&by.include), fold_names(&by.exclude));
        let mut names = fold_names(columns);
        names.retain(|n| (include.is_empty() || include.contains(n)) && !exclude.contains(n));
        names
    };
    let chooses_others = chosen(landed) != chosen(&now);
    let (setting, was) = if fold_sql(&landed.cursor) != fold_sql(&now.cursor) {
        ("cursor", format!("{:?}", landed.cursor))
    } else if fold_spaces(&landed.query) != fold_spaces(&now.query) {
        (
            "query",
            format!("{:?}", landed.query.clone().unwrap_or_default()),
        )
    } else if landed.filter != now.filter {
        let quoted = landed.filter.as_ref().map(|sql| format!("{sql:?}"));
        ("filter", quoted.unwrap_or("none".into()))
    } else if chooses_others && fold_names(&landed.include) != fold_names(&now.include) {
        let names = Vec::from_iter(&landed.include);
        ("list of columns to include", format!("{names:?}"))
    } else if chooses_others {
        let names = Vec::from_iter(&landed.exclude);
        ("list of columns to exclude", format!("{names:?}"))
    } else if landed.records != now.records && !widens {
        let name = serde_json::json!(landed.records);
        ("choice of records", name.to_string())
    } else {
        return Ok(());
    };
    Err(Incompatible {
        cause: format!("the table's {setting} has changed since it was landed"),
        cure: format!("set it back to {was}"),
    })
}

/// Letter case matters in SQL only between quotes.
fn fold_sql(sql: &str) -> String {
    if sql.contains(['\'', '"', '`']) {
        sql.to_owned()
    } else {
        sql.to_lowercase()
    }
}

/// A query that is only laid out anew, or saved with other line ends, is the same.
fn fold_spaces(sql: &Option<String>) -> Vec<Vec<&str>> {
    let parts = sql.iter().flat_map(|sql| sql.split('\''));
    let fold = |(at, part): (usize, _)| match at % 2 {
        0 => str::split_whitespace(part).collect(),
        _ => vec![part],
    };
    parts.enumerate().map(fold).collect()
}

fn fold_names<'a>(names: impl IntoIterator<Item = &'a String>) -> BTreeSet<String> {
    names.into_iter().map(|name| name.to_lowercase()).collect()
}
