//! Landing one table once: `Lake::begin`, a `Part` for each stream, then `Load::commit`.

mod clear;
mod cursor_kind;
mod definition;
mod drift;
mod finish;
mod overlap;
mod part;
mod returns;
mod same;
mod shrink;
mod target;
mod watermark;
mod widen;
mod window;
mod zoneless;

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::sync::{Arc, Mutex};

use anyhow::{Result, bail, ensure};
use arrow::datatypes::SchemaRef;
use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};

use super::Lake;
use super::commit::{Change, Commit, Keeps, Progress, State};
use super::data::Erasures;
use super::data::cursor::CURSOR;
use super::data::{Keyed, Output};
use super::opening::{Opened, Search};
use crate::proto::{CursorValue, SourceClock};
use crate::table::{ColumnType, Lookback, Records, TableName, TableSettings};
pub(super) use clear::refuse_clear_columns;
use cursor_kind::CursorKind;
use drift::Fit;
pub(super) use drift::between as drift_between;
pub use finish::{Again, Committed, Outcome};
pub use part::{Finished, Part};
use target::{Overlap, Target};
use watermark::Reach;

/// One table being landed. Nothing that it writes is current until `commit` succeeds.
pub struct Load {
    request: LoadRequest,
    began: DateTime<Utc>,
    opened: Opened,
    output: Output,
    lake: Lake,
    current: Option<Arc<Commit>>,
    /// The current commit, if this load adds to it.
    base: Option<Arc<Commit>>,
    erasures: Erasures,
    /// What an increment goes on from, and where it starts to read.
    progress: Progress,
    from: Option<(CursorKind, i64)>,
    /// One for each set of columns that an attempt has come with.
    targets: Mutex<Vec<Arc<Target>>>,
}

#[derive(Clone, Debug, Default)]
pub struct LoadRequest {
    pub table: TableName,
    pub settings: TableSettings,
    pub run_id: String,
    /// Which source it is, if the sidecar tells.
    pub source: Option<String>,
    pub is_view: bool,
    /// The source's columns, once `include` and `exclude` have been checked against them.
    pub columns: Option<Vec<String>>,
    pub clock: SourceClock,
    /// By column. `None` keeps those that the table has.
    pub labels: Option<Arc<HashMap<String, String>>>,
    /// From the table's last increment, if that was idle.
    pub idle: Option<IdleRead>,
    /// Reads at least this far back.
    pub lookback: Option<Lookback>,
    /// An increment reads every row.
    pub reread: bool,
    /// Keys whose landed rows cancel none that is read.
    pub returned: Arc<HashSet<u128>>,
    /// Makes it an increment that moves no watermark, and lands just this many rows at each cursor.
    pub surplus: Option<Arc<BTreeMap<i64, u64>>>,
    /// The table has a current table.
    pub keeps_current: bool,
    pub full_refresh: bool,
    pub accept_source: bool,
    pub accept_shrink: bool,
}

/// How far an increment got that had nothing to commit. It spares the next one some reading, and
/// losing it loses no row.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct IdleRead {
    /// Names the load that it came after, through any compaction.
    loaded_at: DateTime<Utc>,
    #[serde(flatten)]
    progress: Progress,
}

/// The size of the table as it was last committed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Previous {
    pub rows: u64,
    pub bytes: u64,
    pub is_history: bool,
}

/// The request must be made again with the source's `columns`.
#[derive(Debug, thiserror::Error)]
#[error("the source does not list the table's columns; check that the login may read it")]
pub struct NeedsColumns;

/// The source or the settings no longer fit what was landed, and a full refresh would cure it. It
/// can come from `begin`, `part`, or `commit`, which is when landed values are converted.
#[derive(Debug, thiserror::Error)]
#[error("{cause}; {cure}, or run with --full-refresh to replace the table and its history")]
pub struct Incompatible {
    pub cause: String,
    /// How to carry on and keep the history.
    pub cure: String,
}

impl Lake {
    /// Reads the table's current commit and chooses between a full load and an increment. It writes
    /// nothing.
    pub async fn begin(&self, mut request: LoadRequest) -> Result<Load> {
        let search = match request.full_refresh {
            true => Search::Forgiving,
            false => Search::Quick,
        };
        let opened = self.open_table(&request.table, search).await?;
        let current = opened.commit().cloned().map(Arc::new);
        if let Some(current) = &current {
            check_source(current, &request)?;
            self.refuse_current_table(current)?;
            clear::check_hashes(current, &request)?;
        }
        request.settings.check_hidden()?;
        refuse_clear_columns(&opened, &request.settings.hidden).await?;
        let erasures = self.erasures(&request.table).await?;
        let stored_keys = current.as_ref().and_then(|c| c.lineage.catalog.as_ref());
        (request.settings).adopt_keys(stored_keys, request.full_refresh)?;
        if request.columns.is_none()
            && definition::needs_columns(current.as_deref(), &request.settings)
        {
            bail!(NeedsColumns);
        }
        let base = current.clone();
        let base = base.filter(|commit| commit.increment.is_some() && !request.full_refresh);
        let widens = definition::choose_records(&mut request, current.as_deref(), base.as_deref())?;
        request.reread |= widens;
        let (began, mut progress, mut from) = (self.root.now(), Progress::default(), None);
        if let Some(base) = &base {
            let columns = request.columns.as_deref().unwrap_or_default();
            definition::check(base, &request.settings, columns, widens)?;
            if let Some(reach) = Reach::of(&base.shape, &request, began)?
                && !request.reread
            {
                let idle = request.idle.as_ref();
                let idle = idle.filter(|idle| idle.loaded_at == base.loaded_at);
                progress = reach.resume(base, idle.map(|idle| &idle.progress));
                let start = match &request.surplus {
                    Some(surplus) => surplus.keys().next().copied(),
                    None => reach.start(&progress),
                };
                from = start.map(|from| (reach.kind, from));
            }
        }
        Ok(Load {
            output: self.output(
                &opened,
                &request.run_id,
                request.settings.increment.is_some(),
            ),
            lake: self.clone(),
            request,
            began,
            progress,
            opened,
            current,
            base,
            erasures,
            from,
            targets: Mutex::default(),
        })
    }

    /// `None` if the table has no commit, and empty if that names no source.
    pub async fn source_of(&self, table: &TableName) -> Result<Option<String>> {
        let commit = self.commit_of(table).await?;
        Ok(commit.map(|commit| commit.state.lineage.source.unwrap_or_default()))
    }

    /// Gives a history's own settings to those that say nothing of them.
    pub async fn fill_in(
        &self,
        table: &TableName,
        settings: &mut TableSettings,
        clock_cursor: &str,
    ) -> Result<()> {
        let opened = self.open_table(table, Search::Quick).await?;
        if let Some(landed) = opened.landed()?.increment.clone() {
            definition::fill_in(settings, landed, clock_cursor);
        }
        Ok(())
    }

    /// Gives settings the keys that are stored with the table.
    pub async fn fill_in_keys(
        &self,
        table: &TableName,
        settings: &mut TableSettings,
    ) -> Result<()> {
        let commit = self.commit_of(table).await?;
        settings.adopt_keys(commit.and_then(|c| c.state.lineage.catalog).as_ref(), false)
    }

    /// In lower case, the names that are known to have fitted a column of the table, or of another
    /// that shared its `include` or `exclude`.
    pub async fn names_known_to(&self, table: &TableName) -> Result<BTreeSet<String>> {
        let Some(commit) = self.commit_of(table).await? else {
            return Ok(BTreeSet::new());
        };
        let mut names = commit.lineage.fitted.clone();
        names.extend(commit.shape.columns.iter().map(|c| c.name.to_lowercase()));
        Ok(names)
    }
}

/// As people read it.
pub(super) fn watermark_of(commit: &Commit) -> Option<String> {
    Some(
        CursorKind::of(&commit.shape)
            .ok()?
            .show(commit.progress.watermark?),
    )
}

fn check_source(current: &Commit, request: &LoadRequest) -> Result<()> {
    match (&current.lineage.source, &request.source) {
        (Some(was), Some(now)) if was != now && !request.accept_source => bail!(
            "it was landed from {was}, but the source is now {now}; correct the source or the \
             destination or, if the data has moved there, run with --accept-source"
        ),
        _ => Ok(()),
    }
}

impl Load {
    pub fn request(&self) -> &LoadRequest {
        &self.request
    }

    /// Whether the load adds to what was landed, instead of replacing it.
    pub fn is_increment(&self) -> bool {
        self.base.is_some()
    }

    /// The lowest cursor to read. `None` means every row.
    pub fn cursor_from(&self) -> Option<CursorValue> {
        self.from.map(|(kind, from)| kind.to_proto(from))
    }

    /// The same, in the cursor's own unit.
    pub fn window_start(&self) -> Option<i64> {
        self.from.map(|(_, from)| from)
    }

    /// Bounds for a history's cursor that take in these two: from, and below.
    pub fn bounds(&self, lowest: i64, highest: i64) -> (Option<CursorValue>, Option<CursorValue>) {
        let kind = self
            .base
            .as_ref()
            .and_then(|base| CursorKind::of(&base.shape).ok());
        let bound = |value: Option<i64>| Some(kind?.to_proto(kind?.bound(value?)?));
        let above = highest.checked_add(kind.map_or(1, CursorKind::step));
        (bound(Some(lowest)), bound(above))
    }

    /// The table as it was when the load began.
    pub(super) fn landed(&self) -> Result<(&Opened, &Commit)> {
        let commit = self.opened.landed()?;
        ensure!(
            commit.increment.is_some() == self.request.settings.increment.is_some(),
            "the config lands it in increments, but it was last landed whole; run it first"
        );
        Ok((&self.opened, commit))
    }

    /// The types to ask the source for: the overrides, the widened columns and, in an increment,
    /// text for each column that was landed as text.
    pub fn types(&self) -> BTreeMap<String, ColumnType> {
        let settings = &self.request.settings;
        let mut types = settings.types.clone();
        types.extend(self.widened_types());
        if let Some(base) = &self.base {
            let overrides = drift::overrides(settings, &base.shape.columns);
            for (column, chosen) in base.shape.columns.iter().zip(overrides) {
                if column.column_type == ColumnType::Text && chosen.is_none() {
                    types.insert(column.name.clone(), ColumnType::Text);
                }
            }
        }
        types
    }

    pub fn times_as_text(&self) -> bool {
        self.opened.mirror.lacks_times()
    }

    pub fn previous(&self) -> Option<Previous> {
        self.current.as_ref().map(|commit| Previous {
            rows: commit.rows,
            bytes: commit.bytes,
            is_history: commit.increment.is_some(),
        })
    }

    /// Starts to land one stream. Several may be open at once, and each attempt needs its own.
    pub async fn part(&self, schema: SchemaRef) -> Result<Part> {
        let mut incoming = drift::columns_of(&schema)?;
        self.mark_widened(&mut incoming);
        clear::mark_hashed(&mut incoming, &self.request.settings)?;
        let (table, run_id) = (&self.request.table, &self.request.run_id);
        if !self.opened.head.has_hint && self.lake.reported(run_id, table).await?.is_none() {
            self.opened.ensure_hint().await?;
        }
        let mut targets = self.targets.lock().expect("fitting does not panic");
        if let Some(target) = targets.iter().find(|t| t.fit.incoming == incoming) {
            return Ok(Part::new(target.clone(), &self.output));
        }
        let settings = &self.request.settings;
        let landed = self.base.as_ref().map(|base| &base.shape);
        let mut fit = match landed {
            Some(shape) => Fit::onto(&shape.as_read(), incoming, settings, self.times_as_text())?,
            None => Fit::fresh(incoming),
        };
        fit.land_zoneless(self.lands_zoneless_as_utc(), landed);
        fit.shape.labels = self.labels();
        fit.schema = fit.shape.schema();
        self.opened.mirror.admit(&fit.shape)?;
        self.erasures.check(&fit.incoming)?;
        if self.output.has_cursor {
            let last = fit.incoming.last().map(|column| column.name.as_str());
            ensure!(last == Some(CURSOR), "the sidecar sent no `{CURSOR}`");
        }
        let from = self.window_start();
        // A key that does not fit is for the current table to report.
        let keyed = Keyed::of(&fit.shape, settings).unwrap_or(None);
        let overlaps = self
            .base
            .as_ref()
            .map(|base| Overlap::all(&self.opened.log, base, from));
        let target = Arc::new(Target {
            reach: Reach::of(&fit.shape, &self.request, self.began)?,
            fit: Arc::new(fit),
            watermark: self.progress.watermark,
            keyed: keyed.filter(|_| settings.records != Records::AllVariations),
            erasures: self.erasures.clone(),
            returned: self.request.returned.clone(),
            surplus: self.request.surplus.clone(),
            overlaps: overlaps.unwrap_or_default(),
        });
        targets.push(target.clone());
        Ok(Part::new(target, &self.output))
    }

    fn labels(&self) -> BTreeMap<String, String> {
        let Some(told) = &self.request.labels else {
            let landed = self.current.as_ref().map(|c| c.shape.labels.clone());
            return landed.unwrap_or_default();
        };
        let landing = told
            .iter()
            .filter(|(name, _)| self.request.settings.lands(name));
        landing
            .map(|(name, label)| (name.to_lowercase(), label.clone()))
            .collect()
    }

    /// All that decides what a read would land, but for the source's rows.
    pub fn terms(&self) -> String {
        let (settings, zoneless) = (&self.request.settings, self.lake.options.zoneless_as_utc);
        format!("{settings:?} {zoneless:?} {}", self.times_as_text())
    }

    /// The columns by which erased records are kept out; none if there are no such records.
    pub fn erased_by(&self) -> Vec<String> {
        self.erasures.columns().cloned().collect()
    }

    /// Sees to what dead commands have left. If that took commits, the load must begin again.
    pub async fn clear_the_way(&self) -> Result<bool> {
        match self.opened.head.newest.is_unfinished() {
            true => (self.lake.finish_work(&self.opened.table).await).map(|()| true),
            false => self.opened.signpost().await.map(|()| false),
        }
    }

    pub(super) fn erasures(&self) -> &Erasures {
        &self.erasures
    }

    /// The rows of the table that a whole load is to replace.
    pub fn rows_replaced(&self) -> u64 {
        let replaced = self.current.as_ref().filter(|_| self.base.is_none());
        replaced.map_or(0, |commit| commit.rows)
    }

    pub fn restored_at(&self) -> Option<DateTime<Utc>> {
        self.current.as_ref()?.lineage.restored_at
    }

    /// Whether an erasure, a restore, a drop or `prune` has since made it impossible to commit.
    pub async fn is_overtaken(&self) -> bool {
        let Opened { log, head, .. } = &self.opened;
        let author = self.opened.author(&self.request.run_id);
        let now = log.newest_since(head.newest.clone()).await;
        let change = Change::Load(State::default(), Keeps::All);
        now.is_ok_and(|now| (change.conflict(&author, &now.newest)).is_some_and(|c| !c.is_rival()))
    }

    pub fn last_loaded_at(&self) -> Option<DateTime<Utc>> {
        self.base.as_ref().map(|base| base.loaded_at)
    }

    /// Deletes the files of parts that will not be committed.
    pub async fn discard(&self, parts: Vec<Finished>) {
        for part in parts {
            part.staged.delete().await;
        }
    }
}

impl Drop for Load {
    fn drop(&mut self) {
        if self.targets.get_mut().is_ok_and(|used| !used.is_empty()) {
            let run_folder = self.output.folder.child(&self.request.run_id);
            run_folder.remove_if_empty();
            self.output.folder.remove_if_empty();
        }
    }
}
