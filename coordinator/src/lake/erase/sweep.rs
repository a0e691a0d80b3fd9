//! Finding the erased rows in every file of a table's folder, and writing those files without them.

use std::collections::{BTreeMap, HashSet};

use anyhow::{Context, Result};

use super::patch::{Plan, Replacement};
use crate::lake::Lake;
use crate::lake::commit::{Column, Commit, DataFile, Log, paths, unless_broken};
use crate::lake::data::{Erasures, FileReader, Output, Rows};
use crate::lake::opening::Search;
use crate::lake::store::Lock;
use crate::lake::store::{Folder, Object};
use crate::table::TableName;

const PLAN: &str = "plan.json";

/// What an erasure removes from one table's folder.
#[derive(Clone, Debug, Default, serde::Serialize)]
pub struct Swept {
    /// From the table as it is now.
    pub rows: u64,
    /// That held any such row, whether current or not.
    pub files: u64,
    pub pins: Vec<String>,
    /// Files in the folder that Landfall did not write, and does not look into.
    pub foreign_files: u64,
}

/// The data files in a table's folder, and who lists them.
pub(super) struct Stock {
    pub files: Vec<DataFile>,
    pub current: HashSet<String>,
    /// By the pin's name.
    pub pinned: BTreeMap<String, HashSet<String>>,
    /// Those of every stored state, the newest state's first.
    pub columns: Vec<Column>,
    listed: HashSet<String>,
    pub foreign: u64,
}

impl Lake {
    /// Leaves no erased row in the table's folder, and marks its commit with `revision`.
    pub(in crate::lake) async fn sweep(
        &self,
        table: &TableName,
        erasures: &Erasures,
        revision: Option<String>,
        lock: &Lock,
    ) -> Result<Swept> {
        let log = self.log(table);
        // Their writers began before the erasure, and so cannot commit.
        let unfinished = log.folder.unfinished().await?;
        let (mut swept, mut clean) = (Swept::default(), HashSet::new());
        // What lands meanwhile is met in the next round, and nothing erased lands after the first.
        loop {
            if let Some(stored) = lock.folder.get(PLAN).await? {
                let plan: Plan = serde_json::from_slice(&stored).context("its plan is damaged")?;
                let current = log.files(&log.require(table).await?).await?;
                let lost = current
                    .iter()
                    .filter_map(|f| plan.replacements.get(&f.path));
                swept.rows += lost.map(|new| new.removed.len() as u64).sum::<u64>();
                swept.files += plan.replacements.len() as u64;
                self.carry_out(table, &plan, lock).await?;
                clean.extend(plan.replacements.into_values().map(|new| new.file.path));
                lock.folder.delete(PLAN).await?;
            }
            let (_, mirror, newest) = self.open_table(table, Search::Quick).await?.landed(table)?;
            let stock = Stock::of(&log, table).await?;
            let mut plan = Plan {
                format_version: 1,
                run_id: paths::upkeep_run("erase"),
                revision: revision.clone(),
                replacements: BTreeMap::new(),
            };
            let strays = self
                .replace(&log, &stock, erasures, &mut clean, &mut plan)
                .await?;
            if !plan.replacements.is_empty() || newest.lineage.erasures != revision {
                lock.check().await?;
                lock.folder
                    .put(PLAN, serde_json::to_vec(&plan)?.into())
                    .await?;
                continue;
            }
            lock.check().await?;
            swept.files += strays.len() as u64;
            let halves = unfinished.iter().map(|half| &half.path);
            for path in strays
                .iter()
                .chain(halves.filter(|path| paths::holds_rows(path)))
            {
                log.folder.remove(path).await?;
            }
            mirror.scrub(&Default::default(), || lock.check()).await?;
            let pins = log.pins().await?.into_iter();
            let altered =
                pins.filter(|p| p.erased_rows > 0 && p.commit.lineage.erasures == revision);
            swept.pins = altered.map(|pinned| pinned.name).collect();
            swept.foreign_files = stock.foreign;
            return Ok(swept);
        }
    }

    /// Writes a successor for each listed file that has erased rows. Gives those that are simply to
    /// go: orphans that have any, and superseded files too damaged to tell.
    async fn replace(
        &self,
        log: &Log,
        stock: &Stock,
        erasures: &Erasures,
        clean: &mut HashSet<String>,
        plan: &mut Plan,
    ) -> Result<Vec<String>> {
        let mut strays = Vec::new();
        for file in &stock.files {
            if clean.contains(&file.path) {
                continue;
            }
            let output = Output {
                folder: log.folder.clone(),
                run_id: plan.run_id.clone(),
                encoder: self.options.encoder.clone(),
                has_cursor: file.highest_cursor.is_some(),
            };
            let replacing = async {
                let removed = erased_places(&log.folder, file, erasures).await?;
                if removed.is_empty() {
                    clean.insert(file.path.clone());
                } else if stock.listed.contains(&file.path) {
                    let successor = without(&output, file, &removed).await?;
                    let new = Replacement {
                        file: successor,
                        removed,
                    };
                    plan.replacements.insert(file.path.clone(), new);
                } else {
                    strays.push(file.path.clone());
                }
                anyhow::Ok(())
            };
            if let Err(error) = replacing.await {
                stock.excuse(&log.folder, file, error).await?;
                strays.push(file.path.clone());
            }
        }
        Ok(strays)
    }
}

impl Stock {
    /// The files are listed before the records are read, so none is newer than its commit.
    pub async fn of(log: &Log, table: &TableName) -> Result<Self> {
        let objects = log.folder.list().await?;
        let paths_of = |files: &[DataFile]| files.iter().map(|file| file.path.clone()).collect();
        let newest = log.require(table).await?;
        let mut columns = newest.shape.columns.clone();
        let mut note_columns = |commit: &Commit| {
            for column in &commit.shape.columns {
                if columns.iter().all(|known| known.name != column.name) {
                    columns.push(column.clone());
                }
            }
        };
        let mut listed = log.files(&newest).await?;
        let (current, mut pinned) = (paths_of(&listed), BTreeMap::new());
        for pin in log.pins().await? {
            note_columns(&pin.commit);
            let files = log.files(&pin.commit).await?;
            pinned.insert(pin.name, paths_of(&files));
            listed.extend(files);
        }
        let by_path = |file: DataFile| (file.path.clone(), file);
        let mut listed = BTreeMap::from_iter(listed.into_iter().map(by_path));
        for (number, _) in log.records().await? {
            if let Some(commit) = unless_broken(log.read(number).await)?.flatten() {
                note_columns(&commit);
                let files = unless_broken(log.files(&commit).await)?;
                listed.extend(files.into_iter().flatten().map(by_path));
            }
        }
        let is_data = |o: &&Object| paths::is_data(&o.path) || listed.contains_key(&o.path);
        let files = objects.iter().filter(is_data).map(|object| {
            listed.get(&object.path).cloned().unwrap_or(DataFile {
                path: object.path.clone(),
                bytes: object.bytes,
                ..DataFile::default()
            })
        });
        Ok(Self {
            files: files.collect(),
            current,
            pinned,
            columns,
            listed: listed.into_keys().collect(),
            foreign: objects.iter().filter(|o| !paths::is_own(&o.path)).count() as u64,
        })
    }

    /// Passes if a file that cannot be read is gone, or is damaged and needed by nobody.
    pub async fn excuse(
        &self,
        folder: &Folder,
        file: &DataFile,
        error: anyhow::Error,
    ) -> Result<()> {
        let mut needers = self.pinned.values().chain([&self.current]);
        let is_needed = needers.any(|paths| paths.contains(&file.path));
        let is_outage =
            (error.chain()).any(|e| e.is::<object_store::Error>() || e.is::<std::io::Error>());
        match (is_needed || is_outage) && folder.size(&file.path).await?.is_some() {
            true => Err(error),
            false => Ok(()),
        }
    }
}

/// The places in the file of its erased rows.
pub(super) async fn erased_places(
    folder: &Folder,
    file: &DataFile,
    erasures: &Erasures,
) -> Result<Vec<u64>> {
    let reader = FileReader::open(folder, file).await?;
    let reader = reader.only_like(erasures.columns());
    let erasures = erasures.clone();
    let found = reader
        .all_rows()?
        .flat_map(move |batch| erasures.find(&batch));
    let found = (0..).zip(found.await?);
    Ok(found
        .filter_map(|(at, erased)| erased.then_some(at))
        .collect())
}

/// Exactly one file, even for no rows, so that it can stand wherever the old one is named.
async fn without(output: &Output, file: &DataFile, removed: &[u64]) -> Result<DataFile> {
    let schema = FileReader::open(&output.folder, file)
        .await?
        .schema()
        .clone();
    let all = Rows::all(&output.folder, vec![file.clone()]);
    let kept = all.only(!&all.at(removed.iter().copied()).chosen);
    let mut staged = output.write_one(&kept, schema, file.layout).await?;
    staged.confirm().await?;
    Ok(DataFile {
        full: file.full,
        ..staged.files.remove(0)
    })
}
