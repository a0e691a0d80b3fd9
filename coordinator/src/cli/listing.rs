//! What the commands that look at the source's catalog share.

use std::collections::HashMap;

use clap::Args;
use clap::builder::BoolishValueParser;
use serde::Serialize;

use super::output::say;
use crate::config::closest;
use crate::proto::Catalog;
use crate::run::BadChoice;
use crate::table::{TableName, TableSettings};

#[derive(Args)]
pub struct JsonFlag {
    /// Print the result as JSON
    #[arg(long, env = "LANDFALL_JSON", value_parser = BoolishValueParser::new())]
    pub json: bool,
}

pub fn say_json(result: &impl Serialize) {
    say(serde_json::to_string_pretty(result).expect("every key is text"));
}

pub fn names_in(catalog: &Catalog) -> Vec<TableName> {
    let ids = catalog
        .tables
        .iter()
        .filter_map(|entry| entry.table.clone());
    ids.map(TableName::from).collect()
}

/// The one table that a typed name means.
pub fn find_table(names: &[TableName], typed: &str) -> Result<TableName, BadChoice> {
    Err(BadChoice(match TableName::find(names, typed)[..] {
        [table] => return Ok(table.clone()),
        [] => match closest(typed, names.iter().map(TableName::to_string)) {
            Some(meant) => format!("the source has no table `{typed}`; did you mean `{meant}`?"),
            None => format!("the source has no table `{typed}`; `landfall tables` lists them"),
        },
        ref several => {
            let quoted: Vec<_> = several.iter().map(|table| table.quoted()).collect();
            let choices = quoted.join(" or ");
            format!("`{typed}` could be {choices}; type one of these, quotes included")
        }
    }))
}

/// What to type for each table: its plain name, unless that is also another's.
pub fn spellings(names: &[TableName]) -> HashMap<TableName, String> {
    let mut uses = HashMap::<String, usize>::new();
    for spelling in names.iter().flat_map(|n| [n.to_string(), n.quoted()]) {
        *uses.entry(spelling).or_default() += 1;
    }
    let spell = |name: &TableName| match uses[&name.to_string()] {
        1 => name.to_string(),
        _ => name.quoted(),
    };
    names.iter().map(|n| (n.clone(), spell(n))).collect()
}

/// The config's word for it.
pub fn mode_of(settings: &TableSettings) -> &'static str {
    match settings.increment {
        Some(_) => "incremental",
        None => "full",
    }
}

/// A name from the source, kept to one line and from steering the terminal.
pub fn printable(name: &str) -> String {
    let show = |c: char| match c.is_control() {
        true => c.escape_default().to_string(),
        false => c.to_string(),
    };
    name.chars().map(show).collect()
}
