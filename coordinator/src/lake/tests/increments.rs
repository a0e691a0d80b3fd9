use std::time::Duration;

use super::fixture::*;
use crate::proto::cursor_value::Value;
use crate::proto::{OpenTransaction, SourceClock};
use crate::table::{Lookback, Records, TableSettings};

const COLUMNS: &str = "id:text _cursor:int64";
const HOUR: i64 = 3_600_000_000;

async fn start(t: &Fixture) -> Option<Value> {
    t.begin().await.unwrap().cursor_from()?.value
}

#[tokio::test]
async fn ties_and_late_rows_land_once_and_identical_rows_keep_their_number() {
    let mut t = Fixture::incremental();
    t.look_back(2);
    t.land(COLUMNS, "old,1 a,10 a,10").await;
    assert_eq!(start(&t).await, Some(Value::Integer(8)));
    let source = "a,10 tie,10 a,10 late,8 a,10";
    assert_eq!(t.land(COLUMNS, source).await.rows, 3);
    assert_eq!(t.land(COLUMNS, source).await.rows, 0);
    assert_eq!(t.rows("id").await, "a a a late old tie");
    assert_eq!(t.stored(), 2);
}

#[tokio::test]
async fn a_raised_lookback_finds_what_was_missed_and_doubles_nothing() {
    let mut t = Fixture::incremental();
    t.look_back(0);
    t.land(COLUMNS, "a,1").await;
    t.land(COLUMNS, "a,1 b,5").await;
    t.land(COLUMNS, "b,5 c,9").await;
    t.compact().await;
    t.look_back(u64::MAX);
    t.land(COLUMNS, "a,1 missed,2 b,5 c,9").await;
    assert_eq!(t.rows("id").await, "a b c missed");
}

#[tokio::test]
async fn rows_from_below_the_window_are_not_doubled() {
    let mut t = Fixture::incremental();
    t.look_back(0);
    let columns = "changed:timestamptz _cursor:timestamptz";
    let times = ["09", "11", "15"].map(|end| format!("1970-01-01T00:00:00.00{end}"));
    let source = &times.map(|time| format!("{time},{time}")).join(" ");
    t.land(columns, source).await;
    assert_eq!(start(&t).await, Some(Value::Instant(1000)));
    assert_eq!(t.land(columns, source).await.rows, 0);
}

#[tokio::test]
async fn an_attempt_that_ends_early_takes_nothing_from_the_window() {
    let t = Fixture::incremental();
    t.land(COLUMNS, "a,1 a,1 b,2").await;
    let load = t.begin().await.unwrap();
    let rows = batch(COLUMNS, "a,1 b,2");
    let mut aborted = load.part(rows.schema()).await.unwrap();
    aborted.write(rows.clone()).await.unwrap();
    aborted.abort().await;
    let mut dropped = load.part(rows.schema()).await.unwrap();
    dropped.write(rows).await.unwrap();
    drop(dropped);
    load.discard(vec![finished(&load, COLUMNS, "b,2").await.unwrap()])
        .await;

    let ranges = tokio::join!(
        finished(&load, COLUMNS, "a,1 a,1"),
        finished(&load, COLUMNS, "a,1 b,2")
    );
    load.commit(vec![ranges.0.unwrap(), ranges.1.unwrap()])
        .await
        .unwrap();
    assert_eq!(t.rows("id").await, "a a a b");
}

#[tokio::test]
async fn rows_with_no_cursor_land_once_whenever_they_come() {
    let t = Fixture::incremental();
    t.land(COLUMNS, "a,-").await;
    assert_eq!(start(&t).await, None);
    for source in ["a,- b,1", "a,- a,- b,1", "c,- b,1 a,- a,-"] {
        assert_eq!(t.land(COLUMNS, source).await.rows, 1);
        t.compact().await;
    }
    assert_eq!(t.rows("id").await, "a a b c");
}

#[tokio::test]
async fn the_watermark_is_a_cursor_that_was_read_and_that_no_clock_calls_future() {
    let clock = |instant, local| SourceClock { instant, local };
    let west = clock(Some(25 * HOUR), Some(20 * HOUR));
    let source = "1970-01-01 1970-01-02 1970-01-05 2199-01-01";
    for (cursor, clock, expected) in [
        ("timestamptz", west, "1970-01-02T00:00:00Z"),
        ("timestamp", west, "1970-01-01T00:00:00"),
        ("date", west, "1970-01-01"),
        ("text", west, "1970-01-01"),
        ("timestamptz", clock(None, None), "1970-01-05T00:00:00Z"),
        (
            "timestamptz",
            clock(Some(i64::MAX), None),
            "1970-01-05T00:00:00Z",
        ),
    ] {
        let mut t = Fixture::incremental();
        t.clock = clock;
        let columns = format!("_cursor:{cursor}");
        for is_idle in [false, true] {
            let landed = t.land(&columns, source).await;
            assert_eq!(landed.watermark.unwrap(), expected);
            assert_eq!(landed.idle.is_some(), is_idle);
        }
    }
}

#[tokio::test]
async fn an_open_transaction_holds_the_start_back_until_a_read_has_begun_after_its_end() {
    let mut t = Fixture::incremental();
    t.look_back(0);
    let mut source = String::new();
    for (cursor, open, expected) in [
        (10, "a", None),
        (20, "", Some(20)),
        (30, "b", Some(20)),
        (40, "b c", Some(20)),
        (50, "c", Some(30)),
        (60, "", Some(60)),
    ] {
        source += &format!(" x,{cursor}");
        let load = t.begin().await.unwrap();
        let mut part = finished(&load, COLUMNS, &source).await.unwrap();
        let open = open.split_whitespace().map(|id| OpenTransaction {
            id: id.into(),
            ..OpenTransaction::default()
        });
        part.circumstances.open = open.collect();
        assert_eq!(
            landed(load.commit(vec![part]).await.unwrap()).unwrap().rows,
            1
        );
        assert_eq!(start(&t).await, expected.map(Value::Integer));
    }
}

#[tokio::test]
async fn each_kind_of_cursor_has_its_own_lookback() {
    let hours = |n: u64| Some(Lookback::Time(Duration::from_secs(n * 3600)));
    for (cursor, value, lookback, expected) in [
        ("int16", "5000", None, Value::Integer(4000)),
        (
            "decimal(38,15)",
            "-2.5",
            Some(Lookback::Count(1)),
            Value::Integer(-4),
        ),
        ("date", "1970-01-11", None, Value::Date(9)),
        ("date", "1970-01-11", hours(25), Value::Date(8)),
        (
            "text",
            "1970-01-11T05:00",
            None,
            Value::Text("1970-01-10".into()),
        ),
        (
            "decimal(20,0)",
            "99999999999999999999",
            None,
            Value::Integer(i64::MAX - 1000),
        ),
        ("timestamp", "1970-01-01T01:10", None, Value::Timestamp(0)),
        (
            "timestamptz",
            "1970-01-01T03:00",
            hours(2),
            Value::Instant(HOUR),
        ),
    ] {
        let mut t = Fixture::incremental();
        t.increment().lookback = lookback;
        let columns = format!("changed:{cursor} _cursor:{cursor}");
        t.land(&columns, &format!("{value},{value}")).await;
        assert_eq!(start(&t).await, Some(expected));
    }
    for (cursor, lookback, cure) in [
        ("int32", hours(1), "lookback = 1000"),
        ("date", Some(Lookback::Count(5)), "needs a unit"),
        ("float64", None, "an integer, a date or a timestamp"),
    ] {
        let mut t = Fixture::incremental();
        t.increment().lookback = lookback;
        assert!(message(t.try_land(&format!("_cursor:{cursor}"), "").await).contains(cure));
    }
}

#[tokio::test]
async fn changed_settings_are_refused_until_a_full_refresh() {
    type Change = fn(&mut TableSettings);
    let changes: [(Change, &str); 6] = [
        (
            |s| s.increment.as_mut().unwrap().cursor = "made".into(),
            "cursor",
        ),
        (|s| s.filter = Some("id > 1".into()), "filter"),
        (|s| s.include = vec!["id".into()], "include"),
        (|s| s.exclude = vec!["note".into()], "exclude"),
        (|s| s.records = Records::WithDeleted, "records"),
        (|s| s.increment = None, "landed whole"),
    ];
    for (change, named) in changes {
        let mut t = Fixture::incremental();
        t.land(COLUMNS, "a,1").await;
        t.increment().cursor = " CHANGED".into();
        assert!(t.begin().await.unwrap().is_increment());
        change(&mut t.settings);
        assert!(incompatibility(t.begin().await).contains(named));
        t.full_refresh = true;
        t.land(COLUMNS, "b,1").await;
        assert_eq!(t.rows("id").await, "b");
    }
}

#[tokio::test]
async fn a_full_table_that_turns_incremental_is_loaded_anew() {
    let mut t = Fixture::full();
    t.land("id:text", "a").await;
    t.settings = Fixture::incremental().settings;
    t.land(COLUMNS, "a,1").await;
    assert_eq!(t.rows("id _cursor").await, "a,1");
}
