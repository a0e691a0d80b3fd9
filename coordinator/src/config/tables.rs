//! The `[[tables]]` entries, and the settings that they add up to for one table.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::io::Read;
use std::path::PathBuf;
use std::str::FromStr;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use serde::Deserialize;

use super::pattern::{Pattern, Patterns};
use super::values::{Word, parse_cadence, parse_duration};
use crate::proto::SidecarInfo;
use crate::proto::{Catalog, CatalogTable, TableId};
use crate::table::{
    ColumnType, Increment, Lookback, MaxShrink, OnIncompatible, Records, Split, TableName,
    TableSettings, VerifyEvery,
};
use crate::table::{HashKey, Hidden};

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(transparent)]
pub struct TableRules {
    entries: Vec<Entry>,
    /// These two are keys of the whole file.
    #[serde(skip)]
    pub(super) exclude_everywhere: Vec<String>,
    #[serde(skip)]
    pub(super) hash_key_file: Option<PathBuf>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
struct Entry {
    #[serde(rename = "match", default)]
    pattern: Patterns,
    name: Option<String>,
    query: Option<String>,
    every: Option<TypedEvery>,
    hash: Option<Vec<String>>,
    skip: Option<bool>,
    mode: Option<Word<Mode>>,
    cursor: Option<String>,
    lookback: Option<TypedLookback>,
    key: Option<Vec<String>>,
    include: Option<Vec<String>>,
    exclude: Option<Vec<String>>,
    #[serde(rename = "where")]
    filter: Option<String>,
    #[serde(default)]
    types: BTreeMap<String, ColumnType>,
    records: Option<Word<Records>>,
    on_incompatible: Option<Word<OnIncompatible>>,
    split: Option<bool>,
    split_by: Option<String>,
    max_shrink: Option<MaxShrink>,
    row_security: Option<bool>,
    version: Option<String>,
    deleted: Option<Vec<String>>,
    current_table: Option<bool>,
    verify_every: Option<TypedVerifyEvery>,
    repair: Option<bool>,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Mode {
    Full,
    Incremental,
}

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(try_from = "toml::Value")]
pub struct TypedLookback(pub Lookback);

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(try_from = "String")]
struct TypedVerifyEvery(VerifyEvery);

/// Zero undoes an earlier entry's.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(try_from = "String")]
struct TypedEvery(Duration);

/// That of `Read.query`. A sidecar that knows fewer would ignore what hides a column.
const READ_FIELDS: u32 = 17;
const LONGEST_KEY: u64 = 1 << 20;

const MODE_CURE: &str = "add mode = \"incremental\", or mode = \"full\" to land it whole each time";

const KEY_CURE: &str = "make one with `head -c 32 /dev/urandom > hash.key`, keep it safe, and set \
                        hash_key_file = \"hash.key\" above the first entry";

impl Entry {
    /// An entry that makes a table matches just that table.
    fn settle(&mut self) -> Result<(), String> {
        let query = self.query.as_ref().filter(|sql| !sql.trim().is_empty());
        let problem = match (&self.name, query, self.pattern.is_empty()) {
            (None, None, false) => return Ok(()),
            (Some(name), Some(_), true) if !name.contains(['*', '?', '"']) => {
                self.pattern = Patterns::from(name.parse::<Pattern>()?);
                return Ok(());
            }
            (Some(_), Some(_), true) => "a table's `name` cannot hold *, ? or a quote",
            (None, None, true) => {
                "an entry has no `match`; name its tables, as in match = \"ln_*\""
            }
            (Some(_), None, _) => {
                "an entry has a `name` but no `query`; to choose a table of the source, use `match`"
            }
            (_, Some(_), _) => {
                "an entry with a `query` needs a `name` for its table, and takes no `match`"
            }
        };
        Err(problem.to_owned())
    }
}

impl TableRules {
    /// An error comes with where its entry starts in the file.
    pub(super) fn name_entries(
        &mut self,
        starts: impl Iterator<Item = usize>,
    ) -> Result<(), (usize, String)> {
        let mut entries = self.entries.iter_mut().zip(starts);
        entries.try_for_each(|(entry, start)| entry.settle().map_err(|why| (start, why)))
    }

    /// Finds, with no catalog at hand, settings that cannot apply to any table.
    pub(super) fn check(&self) -> Result<(), String> {
        let mut names = BTreeSet::new();
        if let Some(twice) = self
            .queries()
            .find(|name| !names.insert(name.to_lowercase()))
        {
            return Err(format!(
                "two entries have the name `{twice}`; keep one, or use `match` to add settings to it"
            ));
        }
        for name in self.queries() {
            let (schema, name) = (String::new(), name.clone());
            let table = TableName { schema, name };
            let own = self.of(&table, std::slice::from_ref(&table));
            if own
                .last(|entry| entry.mode)
                .is_some_and(|mode| mode.0 == Mode::Incremental)
                && own.last(|entry| entry.skip) != Some(true)
            {
                let increment = own.increment(&table, &SidecarInfo::default());
                increment.map_err(|error| error.to_string())?;
            }
        }
        let hashes = |entry: &Entry| entry.hash.as_ref().is_some_and(|names| !names.is_empty());
        if self.hash_key_file.is_none() && self.entries.iter().any(hashes) {
            return Err(format!("`hash` needs a key; {KEY_CURE}"));
        }
        let is_for_increments =
            |e: &&Entry| e.lookback.is_some() || e.cursor.as_ref().is_some_and(|c| !c.is_empty());
        match self.entries.iter().find(is_for_increments) {
            Some(entry) if self.last(|entry| entry.mode).is_none() => Err(format!(
                "the entry for `{}` has a `cursor` or `lookback` but no `mode`; {MODE_CURE}",
                entry.pattern
            )),
            _ => Ok(()),
        }
    }

    /// The patterns of the entries that choose tables.
    pub fn patterns(&self) -> impl Iterator<Item = &Pattern> {
        let choosing = self.entries.iter().filter(|entry| entry.skip != Some(true));
        choosing.flat_map(|entry| entry.pattern.iter())
    }

    /// The entries that apply to a table.
    pub fn of(&self, table: &TableName, catalog: &[TableName]) -> Self {
        let applies = |entry: &&Entry| entry.pattern.means(table, catalog);
        Self {
            entries: self.entries.iter().filter(applies).cloned().collect(),
            exclude_everywhere: self.exclude_everywhere.clone(),
            hash_key_file: self.hash_key_file.clone(),
        }
    }

    /// The source's tables, and those that queries make.
    pub fn with_queries(&self, mut catalog: Catalog) -> Result<Catalog> {
        let listed = TableName::all_in(&catalog);
        for name in self.queries() {
            ensure!(
                TableName::find(&listed, name).is_empty(),
                "the source has a table `{name}` too; give the query another `name`"
            );
            catalog.tables.push(CatalogTable {
                table: Some(TableId {
                    schema: String::new(),
                    name: name.clone(),
                }),
                view: true,
                ..CatalogTable::default()
            });
        }
        Ok(catalog)
    }

    fn queries(&self) -> impl Iterator<Item = &String> {
        self.entries.iter().filter_map(|entry| entry.name.as_ref())
    }

    pub fn query(&self) -> Option<String> {
        self.last_text(|entry| &entry.query)
    }

    pub fn key(&self) -> Vec<String> {
        self.last(|entry| entry.key.clone()).unwrap_or_default()
    }

    pub fn check_hash_key(&self) -> Result<()> {
        self.hash_key_file
            .iter()
            .try_for_each(|_| self.hash_key().map(drop))
    }

    /// Read only where it is used, so that those who only read the lake need not have it.
    pub fn hash_key(&self) -> Result<HashKey> {
        let path = self
            .hash_key_file
            .as_ref()
            .context("no `hash_key_file` is set")?;
        let (shown, mut bytes) = (path.display(), Vec::new());
        let read =
            File::open(path).and_then(|file| file.take(LONGEST_KEY + 1).read_to_end(&mut bytes));
        let length = read.with_context(|| format!("cannot read the `hash_key_file` {shown}"))?;
        ensure!(
            (1..=LONGEST_KEY).contains(&(length as u64)),
            "the `hash_key_file` {shown} is empty, or over 1 MiB; {KEY_CURE}"
        );
        Ok(HashKey::new(bytes))
    }

    /// One table's `include`, `exclude` and `hash`, each with its key and the pattern of its entry.
    pub fn column_lists(&self) -> impl Iterator<Item = (&'static str, Patterns, Vec<String>)> {
        let list = |key, names: fn(&Entry) -> &Option<Vec<String>>| {
            self.last(|entry| Some((key, entry.pattern.clone(), names(entry).clone()?)))
        };
        let lists = [
            list("include", |e| &e.include),
            list("exclude", |e| &e.exclude),
            list("hash", |e| &e.hash),
        ];
        lists.into_iter().flatten()
    }

    pub fn sets_mode(&self) -> bool {
        self.last(|entry| entry.mode).is_some()
    }

    pub fn skips(&self) -> bool {
        self.last(|entry| entry.skip).unwrap_or(false)
    }

    /// Merges one table's entries, a later one overriding an earlier one key by key.
    pub fn settings(&self, table: &TableName, source: &SidecarInfo) -> Result<TableSettings> {
        let lower = |names: &[String]| names.iter().map(|name| name.to_lowercase()).collect();
        let (query, hidden) = (
            self.query(),
            Hidden {
                excluded: lower(&self.exclude_everywhere),
                hashed: lower(&self.last(|entry| entry.hash.clone()).unwrap_or_default()),
            },
        );
        ensure!(
            source.read_fields >= READ_FIELDS || (hidden.is_empty() && query.is_none()),
            "a sidecar is too old for `exclude_everywhere`, `hash` and `query`; upgrade every sidecar"
        );
        // A query's rows are what it selects: they have no variations, and no stamp of the source's.
        let keeps_variations = source.keeps_variations && query.is_none();
        let increment = match self.last(|entry| entry.mode) {
            Some(Word(Mode::Incremental)) => Some(self.increment(table, source)?),
            None if self.last_text(|entry| &entry.cursor).is_some() => {
                bail!("{table} has a `cursor` but no `mode`; {MODE_CURE}")
            }
            _ => None,
        };
        let records = match self.last(|entry| entry.records) {
            Some(Word(records)) if query.is_none() => records,
            None if increment.is_some() && keeps_variations => Records::WithDeleted,
            _ => Records::Current,
        };
        if records != Records::Current && !keeps_variations {
            bail!("only Compass keeps variations of records; remove `records` for {table}");
        }
        let split = match self.last(|entry| entry.split) {
            Some(false) => Split::Never,
            _ => match self.last_text(|entry| &entry.split_by) {
                Some(expression) => Split::By(expression),
                // Each range would run the whole query.
                None if query.is_some() => Split::Never,
                None => Split::Auto,
            },
        };
        let on_incompatible = self.last(|entry| entry.on_incompatible);
        let key = self.key();
        let verify_every = self.last(|entry| entry.verify_every);
        Ok(TableSettings {
            records_by_default: increment.is_some()
                && keeps_variations
                && self.last(|entry| entry.records).is_none(),
            has_variations: keeps_variations,
            source_key: Vec::new(),
            primary_key: Vec::new(),
            names_key: !key.is_empty(),
            catalog: None,
            version: self.last_text(|entry| &entry.version),
            deleted: self.last(|entry| entry.deleted.clone()),
            skips_current: self.last(|entry| entry.current_table) == Some(false),
            verify_every: verify_every.map(|typed| typed.0).unwrap_or_default(),
            skips_repair: self.last(|entry| entry.repair) == Some(false),
            hash_key: (!hidden.hashed.is_empty())
                .then(|| self.hash_key())
                .transpose()?,
            every: self
                .last(|entry| entry.every)
                .map(|typed| typed.0)
                .filter(|every| !every.is_zero()),
            hidden,
            query,
            increment,
            records,
            split,
            key,
            include: self.last(|entry| entry.include.clone()).unwrap_or_default(),
            exclude: self.last(|entry| entry.exclude.clone()).unwrap_or_default(),
            filter: self.last_text(|entry| &entry.filter),
            types: self.types(),
            max_shrink: self.last(|entry| entry.max_shrink).unwrap_or_default(),
            row_security: self.last(|entry| entry.row_security).unwrap_or(false),
            on_incompatible: on_incompatible.map(|word| word.0).unwrap_or_default(),
        })
    }

    fn increment(&self, table: &TableName, source: &SidecarInfo) -> Result<Increment> {
        let cursor = self.last_text(|entry| &entry.cursor);
        let stamp = self.query().is_none().then(|| source.clock_cursor.clone());
        let cursor = cursor.or(stamp).unwrap_or_default();
        if cursor.is_empty() {
            bail!(
                "{table} is incremental but has no cursor; add one to its [[tables]] entry, as \
                 in cursor = \"changed_at\""
            );
        }
        Ok(Increment {
            follows_clock: cursor.trim().eq_ignore_ascii_case(&source.clock_cursor),
            cursor,
            lookback: self.last(|entry| entry.lookback).map(|typed| typed.0),
        })
    }

    /// Types add up column by column, and a later entry wins whatever its letter case.
    fn types(&self) -> BTreeMap<String, ColumnType> {
        let mut types = BTreeMap::<String, ColumnType>::new();
        for entry in &self.entries {
            let typed: Vec<_> = entry.types.keys().map(|name| name.to_lowercase()).collect();
            types.retain(|earlier, _| !typed.contains(&earlier.to_lowercase()));
            types.extend(entry.types.clone());
        }
        types
    }

    fn last<T>(&self, key: impl Fn(&Entry) -> Option<T>) -> Option<T> {
        self.entries.iter().rev().find_map(key)
    }

    /// An empty text undoes an earlier entry's.
    fn last_text(&self, key: fn(&Entry) -> &Option<String>) -> Option<String> {
        let text = self.last(|entry| key(entry).clone());
        text.filter(|text| !text.trim().is_empty())
    }
}

impl TryFrom<toml::Value> for TypedLookback {
    type Error = String;

    fn try_from(value: toml::Value) -> Result<Self, String> {
        match value {
            toml::Value::String(typed) => Ok(Self(Lookback::Time(parse_duration(&typed)?))),
            toml::Value::Integer(count @ 0..) => Ok(Self(Lookback::Count(count as u64))),
            other => Err(format!(
                "`{other}` is not a lookback; write a length of time such as \"10m\" or, for an \
                 integer cursor, a number such as 1000"
            )),
        }
    }
}

impl TryFrom<String> for TypedEvery {
    type Error = String;

    fn try_from(typed: String) -> Result<Self, String> {
        parse_cadence(&typed).map(Self)
    }
}

impl TryFrom<String> for TypedVerifyEvery {
    type Error = String;

    fn try_from(typed: String) -> Result<Self, String> {
        let is_never = typed.trim().eq_ignore_ascii_case("never");
        let period = (!is_never).then(|| parse_cadence(&typed)).transpose();
        Ok(Self(VerifyEvery(
            period.map_err(|error| format!("{error}, or \"never\""))?,
        )))
    }
}

impl FromStr for TypedLookback {
    type Err = String;

    fn from_str(typed: &str) -> Result<Self, String> {
        let number = typed.trim().parse().map(toml::Value::Integer);
        Self::try_from(number.unwrap_or_else(|_| typed.into()))
    }
}
