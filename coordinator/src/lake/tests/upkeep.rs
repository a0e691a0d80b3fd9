use std::fs;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use arrow::array::{ArrayRef, Int64Array, RecordBatch};
use chrono::{TimeDelta, Utc};
use serde_json::json;

use super::fixture::*;
use super::spy::{Fault, Spy};
use crate::lake::*;

const COLUMNS: &str = "id:text _cursor:int64";
const HOUR: u64 = 3600;

pub async fn prune(t: &Fixture, retention: u64, silence: u64) -> Pruned {
    let mut outcomes = Vec::new();
    for dry_run in [true, false] {
        let options = PruneOptions {
            retention: Duration::from_secs(retention),
            silence: Duration::from_secs(silence),
            dry_run,
        };
        outcomes.push(t.lake.prune(&table(), options).await.unwrap());
    }
    assert_eq!(
        outcomes[0], outcomes[1],
        "the dry run foretells the real one"
    );
    outcomes.remove(1)
}

async fn report(t: &Fixture, run: &str, status: &str, hours_ago: i64, table_status: &str) {
    let report = json!({
        "status": status,
        "updated_at": Utc::now() - TimeDelta::hours(hours_ago),
        "tables": [{"name": "t", "status": table_status}],
    });
    t.lake
        .put_report(run, report.to_string().into())
        .await
        .unwrap();
}

/// Has the store date a file, or all that are in a folder, two hours back.
fn age(path: &Path) {
    match fs::read_dir(path) {
        Ok(entries) => entries.for_each(|entry| age(&entry.unwrap().path())),
        Err(_) => {
            let then = SystemTime::now() - Duration::from_secs(2 * HOUR);
            fs::File::open(path).unwrap().set_modified(then).unwrap();
        }
    }
}

#[tokio::test]
async fn superseded_files_stay_for_the_retention_however_old_they_are() {
    let t = Fixture::full();
    for rows in ["a", "b", "c"] {
        t.land("id:text", rows).await;
    }
    for number in [1, 2] {
        let path = t.path(&format!("_commits/{number:020}.json"));
        let mut commit: serde_json::Value =
            serde_json::from_slice(&fs::read(&path).unwrap()).unwrap();
        commit["committed_at"] = json!("2020-01-01T00:00:00Z");
        commit.as_object_mut().unwrap().remove("checksum");
        fs::write(path, commit.to_string()).unwrap();
    }
    assert_eq!(prune(&t, HOUR, 0).await, Pruned::default());
    age(t.folder.path());
    assert_eq!(prune(&t, u64::MAX, 0).await, Pruned::default());
    let pruned = prune(&t, HOUR, 0).await;
    assert_eq!((pruned.files.len(), pruned.records), (1, 2));
    assert!(!t.path("1").exists() && t.path("2").exists());
    assert_eq!(prune(&t, 0, 0).await.records, 2);
    assert_eq!((t.stored(), t.rows("id").await.as_str()), (1, "c"));
}

#[tokio::test]
async fn a_writer_that_stalled_past_a_prune_cannot_commit() {
    let t = Fixture::full();
    t.land("id:text", "a").await;
    let stalled = t.begin().await.unwrap();
    t.land("id:text", "b").await;
    t.land("id:text", "c").await;
    prune(&t, 0, 0).await;
    assert!(message(commit(&stalled, "id:text", "stale").await).contains("another writer"));
}

/// Lands a row, but stalls between its last check and its commit while `meanwhile` happens.
async fn stall_at_commit(t: &mut Fixture, meanwhile: impl AsyncFnOnce(&Fixture)) -> String {
    let spy = Arc::new(Spy::default());
    let gate = Arc::new(tokio::sync::Barrier::new(2));
    *spy.faults.lock().unwrap() = vec![Fault::Hold(gate.clone())];
    t.lake = spy.watch(&t.lake);
    let (stalled, ()) = tokio::join!(t.try_land("id:text", "stale"), async {
        gate.wait().await;
        meanwhile(t).await;
        gate.wait().await;
    });
    message(stalled)
}

#[tokio::test]
async fn a_commit_under_a_freed_number_is_never_current_and_is_taken_back() {
    let mut t = Fixture::full();
    t.land("id:text", "a").await;
    let error = stall_at_commit(&mut t, async |t| {
        t.land("id:text", "b").await;
        t.land("id:text", "c").await;
        prune(t, 0, HOUR).await;
    });
    assert!(error.await.contains("another writer"));
    assert_eq!(fs::read_dir(t.path("_commits")).unwrap().count(), 1);
    assert_eq!(t.rows("id").await, "c");
}

#[tokio::test]
async fn a_writer_that_was_taken_for_dead_cannot_commit_its_deleted_files() {
    let mut t = Fixture::full();
    t.land("id:text", "a").await;
    let error = stall_at_commit(&mut t, async |t| {
        assert_eq!(prune(t, 0, 0).await.files.len(), 1)
    });
    assert!(error.await.contains("Overtaken"));
    assert_eq!(t.rows("id").await, "a");
}

#[tokio::test]
async fn a_writer_from_before_a_drop_commits_neither_in_the_gap_nor_on_the_next_life() {
    for is_landed_anew in [false, true] {
        let t = Fixture::full();
        t.land("id:text", "a").await;
        let stalled = t.begin().await.unwrap();
        t.lake.begin_drop(&table()).await.unwrap();
        t.lake.finish_work(&table()).await.unwrap();
        if is_landed_anew {
            t.land("id:text", "b").await;
        }
        assert!(commit(&stalled, "id:text", "stale").await.is_err());
        assert_eq!(t.stored(), usize::from(is_landed_anew));
    }
}

#[tokio::test]
async fn a_runs_files_are_kept_until_it_ends_or_falls_silent() {
    for (status, hours_ago) in [("failed", 0), ("running", 2)] {
        let t = Fixture::full();
        t.land("id:text", "a").await;
        let load = t.begin().await.unwrap();
        let _uncommitted = finished(&load, "id:text", "b").await.unwrap();
        fs::write(t.path("2/part-0.parquet#1"), "half").unwrap();
        fs::write(t.path("2/notes.txt"), "someone else's").unwrap();

        assert_eq!(prune(&t, 0, HOUR).await.files.len(), 0);
        report(&t, "2", "running", 0, "running").await;
        assert_eq!(prune(&t, 0, HOUR).await.files.len(), 0);
        report(&t, "2", status, hours_ago, "running").await;
        if status == "running" {
            assert_eq!(prune(&t, 0, HOUR).await.files.len(), 0);
            age(t.folder.path());
        }
        assert_eq!(prune(&t, 3 * HOUR, HOUR).await.files.len(), 2);
        assert!(t.stored() == 1 && t.path("2/notes.txt").exists());
    }
}

#[tokio::test]
async fn without_commits_only_files_that_never_were_current_are_pruned() {
    let t = Fixture::full();
    t.land("id:text", "a").await;
    fs::remove_dir_all(t.path("_commits")).unwrap();
    for record in ["_latest_commit", "1/_commit-00000000000000000001.json"] {
        fs::remove_file(t.path(record)).unwrap();
    }
    let refusal = async || message(t.lake.prune(&table(), PruneOptions::default()).await);
    assert!(refusal().await.contains("commits are lost"));
    report(&t, "1", "ok", 2, "ok").await;
    assert!(refusal().await.contains("commits are lost"));
    report(&t, "1", "running", 2, "running").await;
    assert_eq!(prune(&t, 0, 0).await.files.len(), 1);
}

#[tokio::test]
async fn compaction_merges_only_small_files_and_a_dry_run_none() {
    let t = Fixture::incremental();
    for row in ["a,1", "b,2", "c,3", "d,4", "e,5"] {
        t.land(COLUMNS, row).await;
    }
    let landed_at = t.lake.landed_at(&table()).await.unwrap().unwrap();
    let size = fs::metadata(&t.files().await[0]).unwrap().len();
    for (target_bytes, dry_run, planned, left) in [
        (size, false, 5, 5),
        (size * 100, true, 1, 5),
        (size * 5 / 2, false, 3, 3),
    ] {
        let options = CompactOptions {
            target_bytes,
            dry_run,
        };
        let compacted = t.lake.compact(&table(), options).await.unwrap();
        assert_eq!(
            (compacted.files_after, t.files().await.len()),
            (planned, left)
        );
    }
    assert_eq!(t.rows("id").await, "a b c d e");
    assert_eq!(t.lake.landed_at(&table()).await.unwrap(), Some(landed_at));
}

#[tokio::test]
async fn compaction_leaves_a_small_file_that_ended_at_its_footers_limit() {
    // Each batch makes a row group, and one row group has all the chunks that a file may.
    let values: ArrayRef = Arc::new(Int64Array::from_iter_values(0..256));
    let columns = (0..8192).map(|n| (format!("c{n}"), values.clone()));
    let batch = RecordBatch::try_from_iter(columns).unwrap();
    let t = Fixture::full();
    let load = t.begin().await.unwrap();
    let mut part = load.part(batch.schema()).await.unwrap();
    for rows in [256, 1, 1] {
        part.write(batch.slice(0, rows)).await.unwrap();
    }
    let finished = part.finish(258).await.unwrap();
    load.commit(vec![finished]).await.unwrap();

    let files = t.files().await;
    assert_eq!(files.len(), 2);
    let size = fs::metadata(&files[0]).unwrap().len();
    assert!(size < CompactOptions::default().target_bytes / 2);
    assert_eq!((t.compact().await.bytes, t.files().await), (0, files));
}

#[tokio::test]
async fn verify_names_each_file_that_is_not_as_committed() {
    let t = Fixture::incremental();
    for row in ["a,1", "b,2", "c,3", "d,4", "e,5"] {
        t.land(COLUMNS, row).await;
    }
    let files = t.files().await;
    let overwrite = |file: &str, from_end: bool| {
        let mut bytes = fs::read(file).unwrap();
        let at = if from_end { bytes.len() - 8 } else { 4 };
        bytes[at..at + 8].fill(0xff);
        fs::write(file, bytes).unwrap();
    };
    overwrite(&files[0], false);
    overwrite(&files[1], true);
    fs::write(&files[2], "cut").unwrap();
    fs::remove_file(&files[3]).unwrap();

    for (deep, damaged) in [(false, &files[1..4]), (true, &files[..4])] {
        let problems = t.lake.verify(&table(), deep).await.unwrap().problems;
        assert_eq!(problems.len(), damaged.len(), "{problems:?}");
        for (problem, file) in problems.iter().rev().zip(damaged) {
            assert!(problem.contains(file), "{problem}");
        }
    }
}
