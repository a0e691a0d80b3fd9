//! Checking the names in `include`, `exclude` and `hash`. A mistyped one would land what was meant
//! to stay out.

use std::collections::{BTreeSet, HashMap};

use anyhow::{Result, bail, ensure};

use super::read::read_of;
use super::source::Source;
use crate::config::{Patterns, TableRules, closest};
use crate::lake::Lake;
use crate::proto::ColumnNames;
use crate::proto::{Read, TableList};
use crate::sidecar::{CallError, Client};
use crate::table::{TableName, TableSettings};

pub struct ColumnCheck<'a> {
    rules: &'a TableRules,
    listed: &'a [TableName],
    columns: HashMap<TableName, Vec<String>>,
    /// Those with further columns, which the login can neither see nor read.
    partial: Vec<TableName>,
    /// By an entry's pattern and a name in it: why the name is wrong, if it is.
    verdicts: HashMap<(String, String), Option<String>>,
}

impl<'a> ColumnCheck<'a> {
    /// Asks once for the columns of these tables, and of all that share an entry with one.
    pub async fn of(
        tables: impl Iterator<Item = &TableName>,
        rules: &'a TableRules,
        listed: &'a [TableName],
        source: &Source,
    ) -> Result<Self, CallError> {
        let (mut wanted, mut patterns) = (BTreeSet::new(), BTreeSet::new());
        for table in tables {
            wanted.insert(table);
            for (_, pattern, _) in rules.of(table, listed).column_lists() {
                if patterns.insert(pattern.to_string()) {
                    wanted.extend(listed.iter().filter(|other| pattern.means(other, listed)));
                }
            }
        }
        let queries = Vec::from_iter(wanted.iter().map(|table| rules.of(table, listed).query()));
        let found = list_columns(
            source,
            wanted.into_iter().zip(queries.iter().map(Option::as_ref)),
        )
        .await?;
        let partial = found.iter().filter(|t| t.partial);
        Ok(Self {
            partial: partial
                .filter_map(|t| Some(t.table.clone()?.into()))
                .collect(),
            rules,
            listed,
            columns: found
                .into_iter()
                .map(|t| (t.table.unwrap_or_default().into(), t.names))
                .collect(),
            verdicts: HashMap::new(),
        })
    }

    /// The table's columns, if the source lists them, provided that every name is in order.
    pub async fn pass(&mut self, table: &TableName, lake: &Lake) -> Result<Option<Vec<String>>> {
        let Some(columns) = self.columns.get(table).cloned() else {
            return Ok(None);
        };
        let rules = self.rules.of(table, self.listed);
        for (key, pattern, names) in Vec::from_iter(rules.column_lists()) {
            let may_be_hidden = key != "include" && self.partial.contains(table);
            for name in names.iter().filter(|_| !may_be_hidden) {
                let case = (pattern.to_string(), name.clone());
                if !self.verdicts.contains_key(&case) {
                    let verdict = self.judge(name, &pattern, lake).await;
                    self.verdicts.insert(case.clone(), verdict);
                }
                if let Some(fault) = &self.verdicts[&case] {
                    bail!("`{key}` names `{name}`, {fault}");
                }
            }
            ensure!(
                key != "include" || names.is_empty() || names.iter().any(|n| fits(n, &columns)),
                "`include` names none of this table's columns; give it an entry of its own, or \
                 skip it"
            );
        }
        Ok(Some(columns))
    }

    async fn judge(&self, name: &str, pattern: &Patterns, lake: &Lake) -> Option<String> {
        let mut tables = Vec::from_iter(self.listed);
        tables.retain(|table| pattern.means(table, self.listed));
        let lists = Vec::from_iter(tables.iter().filter_map(|table| self.columns.get(table)));
        if lists.iter().any(|columns| fits(name, columns)) {
            return None;
        }
        // A column that the source has dropped since is drift.
        for table in tables {
            let known = lake.names_known_to(table).await;
            if known.is_ok_and(|known| known.contains(&name.to_lowercase())) {
                return None;
            }
        }
        let all = || lists.iter().copied().flatten();
        let nearest = closest(name, all()).or_else(|| {
            all().min_by_key(|other| {
                strsim::levenshtein(&name.to_lowercase(), &other.to_lowercase())
            })
        });
        let advice = nearest.map(|nearest| format!("did you mean `{nearest}`? "));
        Some(format!(
            "which is no column of `{pattern}`; {}`landfall schema` lists the columns",
            advice.unwrap_or_default()
        ))
    }
}

/// With one question for all of the source's own tables. Each of the others comes with its query.
pub async fn list_columns<'t>(
    source: &Source,
    tables: impl Iterator<Item = (&'t TableName, Option<&'t String>)>,
) -> Result<Vec<ColumnNames>, CallError> {
    let (mut list, mut found) = (TableList::default(), Vec::new());
    for (table, query) in Vec::from_iter(tables) {
        let Some(query) = query else {
            list.tables.push(table.clone().into());
            continue;
        };
        let read = &Read {
            table: Some(table.clone().into()),
            query: query.clone(),
            ..Read::default()
        };
        // A query that is wrong fails alone, when it is read.
        if let Ok(described) = source
            .ask(|client| async move { client.describe(read.clone()).await })
            .await
        {
            found.push(ColumnNames {
                table: read.table.clone(),
                names: described
                    .columns
                    .into_iter()
                    .map(|column| column.name)
                    .collect(),
                partial: false,
            });
        }
    }
    if !list.tables.is_empty() {
        let list = &list;
        found.extend(
            source
                .ask(|client| async move { client.columns(list.clone()).await })
                .await?
                .tables,
        );
    }
    Ok(found)
}

/// The whole of a table with the columns that a run would land.
pub async fn whole_read(
    client: &Client,
    table: &TableName,
    settings: &TableSettings,
) -> Result<Read, CallError> {
    let mut read = read_of(table, settings);
    if !read.include.is_empty() {
        let tables = vec![table.clone().into()];
        let listed = client.columns(TableList { tables }).await?.tables.pop();
        let included = listed.map(|listed| settings.included_among(&listed.names));
        read.include = included
            .filter(|names| !names.is_empty())
            .unwrap_or(read.include);
    }
    Ok(read)
}

fn fits(name: &str, columns: &[String]) -> bool {
    let name = name.to_lowercase();
    columns.iter().any(|column| column.to_lowercase() == name)
}
