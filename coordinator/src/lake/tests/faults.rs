//! Racing writers, and a store that misbehaves at the commit.

use std::sync::{Arc, Mutex};

use futures::future::join_all;

use super::fixture::*;
use super::spy::{Fault, Spy};
use crate::lake::CompactOptions;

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
async fn a_compaction_keeps_an_increment_that_overtakes_it_and_yields_to_a_rewrite() {
    for (columns, is_compacted) in [(COLUMNS, true), ("id:text _cursor:decimal(30,0)", false)] {
        let t = Fixture::incremental();
        t.land(COLUMNS, "a,1").await;
        t.land(COLUMNS, "b,2").await;
        let spy = Arc::new(Spy::default());
        let gate = Arc::new(tokio::sync::Barrier::new(2));
        *spy.faults.lock().unwrap() = vec![Fault::Hold(gate.clone())];
        let options = CompactOptions::default();
        let (held, table) = (spy.watch(&t.lake), table());
        let (compacted, _) = tokio::join!(held.compact(&table, options), async {
            gate.wait().await;
            t.land(columns, "b,2 c,3").await;
            gate.wait().await;
        });
        assert_eq!(compacted.is_ok(), is_compacted);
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
