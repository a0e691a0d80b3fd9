//! Giving tables the source's primary keys.

use std::collections::HashMap;

use anyhow::{Context, Result};
use tracing::debug;

use super::source::Source;
use super::{Choice, Chosen, Runner};
use crate::proto::{SidecarInfo, TableList};
use crate::table::{TableName, TableSettings};

/// With one question for all. A table's records go by the key only if it comes with `true`; a key
/// that the config names stays even then, and is later held against it.
pub async fn learn_keys(
    source: &Source,
    mut tables: Vec<(&TableName, &mut TableSettings, bool)>,
) -> Result<()> {
    tables.retain(|(_, settings, _)| settings.query.is_none());
    if tables.is_empty() {
        return Ok(());
    }
    let names = tables
        .iter()
        .map(|(name, ..)| TableName::clone(name).into());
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
    for (name, settings, is_needed) in tables {
        settings.primary_key = keys.remove(name).unwrap_or_default();
        if is_needed {
            settings.adopt_primary_key();
        }
    }
    Ok(())
}

impl Runner {
    /// Where asking is slow, only a current table's key is asked for, and one that the config names
    /// is held against the source's only once.
    pub(super) async fn learn_keys(
        &self,
        choice: &mut Choice,
        source: &SidecarInfo,
        asked: &Source,
    ) -> Result<()> {
        let mut has_folder = None;
        if let Some(current) = self.current.as_ref().filter(|_| source.slow_queries) {
            has_folder = current.has_folders().await.ok();
        }
        let needs_key = |table: &Chosen| {
            let settings = &table.settings;
            let is_told = (settings.catalog.as_ref()).is_some_and(|told| !told.key.is_empty());
            let is_known = is_told
                || !settings.key.is_empty()
                    && has_folder.as_ref().is_some_and(|has| has(&table.name));
            let has_current = self.current.is_some() && !settings.skips_current;
            has_current && settings.increment.is_some() && !is_known
        };
        let is_any_needed = choice.tables.iter().any(needs_key);
        let tables = choice.tables.iter_mut().filter_map(|table| {
            let is_needed = needs_key(table);
            let is_asked = is_needed || table.is_due && !source.slow_queries;
            is_asked.then_some((&table.name, &mut table.settings, is_needed))
        });
        match learn_keys(asked, tables.collect()).await {
            Err(error) if !is_any_needed => debug!("{error:#}"),
            learnt => learnt?,
        }
        Ok(())
    }
}
