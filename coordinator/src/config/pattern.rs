//! Naming tables.

use std::fmt;
use std::str::FromStr;

use serde::Deserialize;
use wildmatch::WildMatch;

use crate::secret;
use crate::table::TableName;

/// A table's name, or a glob with `*` and `?`. Either may be typed in any case.
#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "String")]
pub struct Pattern {
    typed: String,
    glob: WildMatch,
}

impl Pattern {
    /// For a message about a pattern that matches nothing, and so may be anything.
    pub fn shown(&self) -> &str {
        secret::shown(&self.typed)
    }

    pub fn is_glob(&self) -> bool {
        self.typed.contains(['*', '?'])
    }

    /// Where tables differ only in case, a plain name means the one that is spelled so.
    pub fn means(&self, table: &TableName, catalog: &[TableName]) -> bool {
        let quoted = self.typed.starts_with('"') && self.glob.matches(&table.quoted());
        (quoted || self.glob.matches(&table.to_string()))
            && (self.is_glob() || TableName::find(catalog, &self.typed).contains(&table))
    }
}

impl FromStr for Pattern {
    type Err = String;

    fn from_str(typed: &str) -> Result<Self, String> {
        if typed.is_empty() {
            return Err("a table's name cannot be empty; use \"*\" for every table".to_owned());
        }
        Ok(Self {
            typed: typed.to_owned(),
            glob: WildMatch::new_case_insensitive(typed),
        })
    }
}

impl TryFrom<String> for Pattern {
    type Error = String;

    fn try_from(typed: String) -> Result<Self, String> {
        typed.parse()
    }
}

impl fmt::Display for Pattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.typed)
    }
}

/// An entry's `match`: one pattern, or a list.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(try_from = "toml::Value")]
pub struct Patterns(Vec<Pattern>);

impl Patterns {
    pub fn iter(&self) -> impl Iterator<Item = &Pattern> {
        self.0.iter()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn means(&self, table: &TableName, catalog: &[TableName]) -> bool {
        self.iter().any(|pattern| pattern.means(table, catalog))
    }
}

impl From<Pattern> for Patterns {
    fn from(pattern: Pattern) -> Self {
        Self(vec![pattern])
    }
}

impl TryFrom<toml::Value> for Patterns {
    type Error = String;

    fn try_from(typed: toml::Value) -> Result<Self, String> {
        const CURE: &str = "`match` takes a name or a glob, or a list of them, as in [\"ln_td*\", \"ln_tfgld106\"]";
        let members = match typed {
            toml::Value::Array(members) if !members.is_empty() => members,
            one => vec![one],
        };
        let patterns = members
            .iter()
            .map(|member| member.as_str().ok_or(CURE)?.parse());
        patterns.collect::<Result<_, _>>().map(Self)
    }
}

impl fmt::Display for Patterns {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&Vec::from_iter(self.iter().map(Pattern::shown)).join("`, `"))
    }
}
