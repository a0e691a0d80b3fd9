//! Giving tables the source's primary keys.

use std::collections::HashMap;

use anyhow::{Context, Result};

use super::source::Source;
use crate::proto::TableList;
use crate::table::{TableName, TableSettings};

/// With one question for all. A key that the config names stays, and is later held against it.
pub async fn learn_keys(
    source: &Source,
    mut tables: Vec<(&TableName, &mut TableSettings)>,
) -> Result<()> {
    tables.retain(|(_, settings)| settings.query.is_none());
    if tables.is_empty() {
        return Ok(());
    }
    let names = tables.iter().map(|(name, _)| TableName::clone(name).into());
    let list = &TableList {
        tables: names.collect(),
    };
    let keys = source.ask(|client| async move { client.keys(list.clone()).await });
    let keys = keys
        .await
        .context("cannot read the source's primary keys")?
        .tables;
    let keys = keys
        .into_iter()
        .map(|t| (t.table.unwrap_or_default().into(), t.names));
    let mut keys = HashMap::<TableName, _>::from_iter(keys);
    for (name, settings) in tables {
        settings.source_key = keys.remove(name).unwrap_or_default();
        settings.adopt_source_key();
    }
    Ok(())
}
