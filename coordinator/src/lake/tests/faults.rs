//! Racing writers, and a store that misbehaves.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures::future::join_all;
use tokio::sync::Barrier;
use tokio::time::{sleep, timeout};

use super::fixture::*;
use super::spy::{Fault, Spy};
use crate::lake::{CompactOptions, Part};

const COLUMNS: &str = "id:text _cursor:int64";

#[tokio::test(flavor = "multi_thread")]
async fn of_many_racing_increments_one_lands_and_the_rest_leave_nothing() {
    let t = Fixture::incremental();
    t.land(COLUMNS, "a,1").await;
    let loads = join_all((0..8).map(|_| t.begin())).await;
    let commits = loads
        .iter()
        .map(|load| commit(load.as_ref().unwrap(), COLUMNS, "a,1 b,2"));
    let (won, lost): (Vec<_>, Vec<_>) =
        join_all(commits).await.into_iter().partition(Result::is_ok);
    assert_eq!(won.len(), 1);
    for loser in lost {
        assert!(message(loser).contains("another writer"));
    }
    assert_eq!((t.stored(), t.rows("id").await.as_str()), (2, "a b"));
}

#[tokio::test]
async fn an_increment_carries_on_over_a_compaction_but_not_over_a_refresh() {
    let mut t = Fixture::incremental();
    t.land(COLUMNS, "a,1").await;
    t.land(COLUMNS, "b,2").await;
    let load = t.begin().await.unwrap();
    t.compact().await;
    commit(&load, COLUMNS, "b,2 c,3").await.unwrap();
    assert_eq!(
        (t.files().await.len(), t.rows("id").await.as_str()),
        (2, "a b c")
    );

    let load = t.begin().await.unwrap();
    t.full_refresh = true;
    t.land(COLUMNS, "d,4").await;
    assert!(commit(&load, COLUMNS, "d,4").await.is_err());
    assert_eq!(t.rows("id").await, "d");
}

#[tokio::test]
async fn a_compaction_keeps_an_increment_that_overtakes_it_and_starts_again_after_a_rewrite() {
    for (columns, files_seen) in [(COLUMNS, 2), ("id:text _cursor:decimal(30,0)", 3)] {
        let t = Fixture::incremental();
        t.land(COLUMNS, "a,1").await;
        t.land(COLUMNS, "b,2").await;
        let spy = Arc::new(Spy::default());
        let gate = Arc::new(Barrier::new(2));
        *spy.faults.lock().unwrap() = vec![Fault::Hold(gate.clone())];
        let options = CompactOptions::default();
        let (held, table) = (spy.watch(&t.lake), table());
        let (compacted, _) = tokio::join!(held.compact(&table, options), async {
            gate.wait().await;
            t.land(columns, "b,2 c,3").await;
            gate.wait().await;
        });
        assert_eq!(compacted.unwrap().files_before, files_seen);
        assert_eq!(t.files().await.len(), 2);
        assert_eq!(t.rows("id").await, "a b c");
    }
}

#[tokio::test]
async fn a_commit_is_made_once_whatever_the_store_replies() {
    use Fault::*;
    for faults in [
        vec![LandThenFail],
        vec![LandThenRefuse],
        vec![Refuse, Fail],
        vec![Fail, LandThenRefuse],
    ] {
        let mut t = Fixture::incremental();
        t.land(COLUMNS, "a,1").await;
        let spy = Arc::new(Spy {
            faults: Mutex::new(faults),
            ..Spy::default()
        });
        t.lake = spy.watch(&t.lake);
        assert_eq!(t.land(COLUMNS, "a,1 b,2").await.rows, 1);
        assert!(spy.faults.lock().unwrap().is_empty());
        assert_eq!(t.rows("id").await, "a b");
        assert!(!t.path("_commits/00000000000000000003.json").exists());
    }
}

#[tokio::test]
async fn files_are_kept_while_it_is_unknown_whether_their_commit_landed() {
    let mut t = Fixture::incremental();
    t.land(COLUMNS, "a,1").await;
    let spy = Arc::new(Spy::default());
    *spy.faults.lock().unwrap() = vec![Fault::LandThenGoDark];
    let healthy = t.lake.clone();
    t.lake = spy.watch(&healthy);
    assert!(message(t.try_land(COLUMNS, "a,1 b,2").await).contains("not confirmed"));

    t.lake = healthy;
    assert_eq!(t.land(COLUMNS, "a,1 b,2").await.rows, 0);
    assert_eq!(t.rows("id").await, "a b");
}

/// A part whose `close` was cancelled while its file was on the way. The barrier lets it land.
async fn cut_short(t: &mut Fixture) -> (Part, Arc<Barrier>) {
    let (spy, gate) = (Arc::new(Spy::default()), Arc::new(Barrier::new(2)));
    *spy.late_put.lock().unwrap() = Some(gate.clone());
    t.lake = spy.watch(&t.lake);
    let (load, rows) = (t.begin().await.unwrap(), batch(COLUMNS, "a,1"));
    let mut part = load.part(rows.schema()).await.unwrap();
    part.write(rows).await.unwrap();
    tokio::select! {
        _ = part.close() => panic!("the put was not held"),
        _ = gate.wait() => (part, gate),
    }
}

/// Paused time passes only once no task can go on.
async fn all_is_idle() {
    sleep(Duration::from_millis(1)).await;
}

#[tokio::test(start_paused = true)]
async fn a_file_that_lands_after_its_stream_was_stopped_is_deleted() {
    for is_dropped in [false, true] {
        let mut t = Fixture::incremental();
        let (part, gate) = cut_short(&mut t).await;
        let stopping = async {
            match is_dropped {
                true => drop(part),
                false => part.abort().await,
            }
        };
        tokio::join!(stopping, async {
            all_is_idle().await;
            gate.wait().await;
        });
        all_is_idle().await;
        assert_eq!(t.stored(), 0);
    }
}

#[tokio::test(start_paused = true)]
async fn a_silent_store_does_not_hold_a_stopped_stream_and_is_tidied_once_it_answers() {
    let mut t = Fixture::incremental();
    let (part, gate) = cut_short(&mut t).await;
    let aborted = timeout(Duration::from_secs(30), part.abort()).await;
    assert!(aborted.is_ok());
    gate.wait().await;
    all_is_idle().await;
    assert_eq!(t.stored(), 0);
}
