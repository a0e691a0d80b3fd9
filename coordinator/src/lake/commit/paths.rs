//! Where things lie in a table's folder. Every name here is part of the stored format.

use chrono::Utc;

pub const COMMITS: &str = "_commits";
/// The number of a commit that was made. It may lag or be missing, but is never ahead.
pub const HINT: &str = "_latest_commit";
const COPY: &str = "_commit-";
pub const PINS: &str = "_pins";
/// An erasure's lock and plan.
pub const ERASING: &str = "_erasing";
pub const DELTA_LOG: &str = "_delta_log";

pub fn commit(number: u64) -> String {
    format!("{COMMITS}/{number:020}.json")
}

/// In a table's folder, and in the lake's own.
pub fn pin(name: &str) -> String {
    format!("{PINS}/{name}.json")
}

pub fn number_of_commit(path: &str) -> Option<u64> {
    number_in(path.strip_prefix(COMMITS)?.strip_prefix('/')?)
}

/// A commit's copy lies beside the files that it made current, so that whatever keeps or restores
/// those also keeps the proof that they landed. Parquet readers pass over its leading `_`.
pub fn copy(run: &str, number: u64) -> String {
    format!("{run}/{COPY}{number:020}.json")
}

pub fn number_of_copy(path: &str) -> Option<u64> {
    let (_, name) = path.split_once('/').filter(|(run, _)| is_run(run))?;
    number_in(name.strip_prefix(COPY)?)
}

/// Of a commit or a copy.
pub fn number_of(path: &str) -> Option<u64> {
    number_of_commit(path).or(number_of_copy(path))
}

/// The run that wrote a data file, a manifest or a copy, finished or not. `None` for anything else.
pub fn run_of(path: &str) -> Option<&str> {
    let (run, name) = path.split_once('/')?;
    let name = name.split('#').next()?;
    let kinds = [
        ("part-", ".parquet"),
        ("manifest-", ".json"),
        (COPY, ".json"),
    ];
    let is_ours = |(start, end): &(&str, &str)| name.starts_with(start) && name.ends_with(end);
    (is_run(run) && !name.contains('/') && kinds.iter().any(is_ours)).then_some(run)
}

/// Stricter than `run_of`, since other programs name their files `part-` too.
pub fn is_data(path: &str) -> bool {
    let name = path.split_once("/part-").map(|(_, name)| name);
    let id = name.and_then(|name| name.strip_suffix(".parquet"));
    run_of(path).is_some() && id.is_some_and(|id| id.len() == 16)
}

/// Whether it is a commit or the hint, finished or not.
pub fn is_record(path: &str) -> bool {
    let name = path.split('#').next().unwrap_or(path);
    name == HINT || number_of_commit(name).is_some()
}

/// Whether Landfall has written it, finished or not.
pub fn is_own(path: &str) -> bool {
    let folder = path.split_once('/').map(|(folder, _)| folder);
    run_of(path).is_some()
        || is_record(path)
        || [PINS, ERASING, DELTA_LOG].map(Some).contains(&folder)
}

/// Whether it is a file of ours that can hold a row's values, finished or not.
pub fn holds_rows(path: &str) -> bool {
    is_data(path.split('#').next().unwrap_or(path)) || path.starts_with(DELTA_LOG)
}

pub fn is_run(folder: &str) -> bool {
    folder.starts_with(|first: char| first.is_ascii_digit())
}

/// A run id for work that has no report. It sorts by time, like any other.
pub fn upkeep_run(work: &str) -> String {
    format!("{}-{work}", Utc::now().format("%Y%m%dT%H%M%S%.3fZ"))
}

/// For a run with no report, what it did. Another run has a random part in that place.
pub fn upkeep_of(run: &str) -> Option<&str> {
    let (_, work) = run.split_once('-')?;
    ["compact", "erase", "restore", "derive"]
        .contains(&work)
        .then_some(work)
}

pub fn is_compaction(run: &str) -> bool {
    upkeep_of(run) == Some("compact")
}

fn number_in(name: &str) -> Option<u64> {
    name.strip_suffix(".json")?.parse().ok()
}
