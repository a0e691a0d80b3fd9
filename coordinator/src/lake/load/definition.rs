//! Noticing settings that would mix unlike rows in one table.

use std::collections::BTreeSet;

use super::Incompatible;
use crate::lake::commit::{Commit, Definition};
use crate::table::TableSettings;

/// `None` for a table that is landed whole.
pub fn of(settings: &TableSettings) -> Option<Definition> {
    let filter = settings.filter.as_deref().map(str::trim);
    Some(Definition {
        cursor: settings.increment.as_ref()?.cursor.trim().to_owned(),
        filter: filter.filter(|sql| !sql.is_empty()).map(str::to_owned),
        include: settings.include.iter().cloned().collect(),
        exclude: settings.exclude.iter().cloned().collect(),
        records: settings.records,
    })
}

pub fn check(base: &Commit, settings: &TableSettings) -> Result<(), Incompatible> {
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
    let (setting, was) = if fold_sql(&landed.cursor) != fold_sql(&now.cursor) {
        ("cursor", format!("{:?}", landed.cursor))
    } else if landed.filter != now.filter {
        let quoted = landed.filter.as_ref().map(|sql| format!("{sql:?}"));
        ("filter", quoted.unwrap_or("none".into()))
    } else if fold_names(&landed.include) != fold_names(&now.include) {
        let names = Vec::from_iter(&landed.include);
        ("list of columns to include", format!("{names:?}"))
    } else if fold_names(&landed.exclude) != fold_names(&now.exclude) {
        let names = Vec::from_iter(&landed.exclude);
        ("list of columns to exclude", format!("{names:?}"))
    } else if landed.records != now.records {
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

fn fold_names(names: &BTreeSet<String>) -> BTreeSet<String> {
    names.iter().map(|name| name.to_lowercase()).collect()
}
