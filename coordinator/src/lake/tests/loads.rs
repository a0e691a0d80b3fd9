use std::fs;

use super::fixture::*;
use crate::lake::*;

const COLUMNS: &str = "id:int32";

#[tokio::test]
async fn a_full_load_of_no_rows_leaves_an_empty_table_with_its_columns() {
    let t = Fixture::full();
    t.land(COLUMNS, "1 2 3").await;
    let committed = t.land("id:int64 note:text", "").await;
    assert_eq!((committed.rows, committed.total_rows), (0, 0));
    let drift = [
        "column `id` changed from int32 to int64",
        "column `note` (text) is new",
    ];
    assert_eq!(committed.drift, drift);
    assert_eq!(
        (t.files().await.len(), t.rows("id").await.as_str()),
        (1, "")
    );
}

#[tokio::test]
async fn parts_that_fail_leave_nothing_and_the_old_rows_stay_current() {
    let t = Fixture::full();
    t.land(COLUMNS, "1").await;
    let load = t.begin().await.unwrap();
    let rows = batch(COLUMNS, "2 3");

    let mut aborted = load.part(rows.schema()).await.unwrap();
    aborted.write(rows.clone()).await.unwrap();
    aborted.abort().await;
    let mut short = load.part(rows.schema()).await.unwrap();
    short.write(rows.clone()).await.unwrap();
    assert!(message(short.finish(3).await).contains("sent 3 rows, but 2 arrived"));
    let mut broken = load.part(rows.schema()).await.unwrap();
    assert!(broken.write(batch("id:text", "x")).await.is_err());
    assert!(message(broken.finish(1).await).contains("not written"));
    load.discard(vec![finished(&load, COLUMNS, "4").await.unwrap()])
        .await;

    assert_eq!((t.stored(), t.rows("id").await.as_str()), (1, "1"));
}

#[tokio::test]
async fn parts_are_committed_together_and_must_share_their_types() {
    let t = Fixture::full();
    for (second, is_committed) in [(COLUMNS, true), ("id:text", false)] {
        let load = t.begin().await.unwrap();
        let (a, b) = tokio::join!(
            finished(&load, COLUMNS, "1 2"),
            finished(&load, second, "-")
        );
        let committed = load.commit(vec![a.unwrap(), b.unwrap()]).await;
        assert_eq!(committed.is_ok(), is_committed);
        assert_eq!((t.stored(), t.rows("id").await.as_str()), (2, "- 1 2"));
    }
}

#[tokio::test]
async fn a_file_that_vanished_is_never_committed() {
    let t = Fixture::full();
    let load = t.begin().await.unwrap();
    let part = finished(&load, COLUMNS, "1").await.unwrap();
    fs::remove_dir_all(t.path("1")).unwrap();
    assert!(message(load.commit(vec![part]).await).contains("was removed"));
    assert!(message(t.lake.files(&table()).await).contains("has not been landed"));
}

#[tokio::test]
async fn reading_and_planning_create_nothing() {
    let mut t = Fixture::full();
    let to = t.folder.path().join("a/../new lake");
    t.lake = Lake::open(to.to_str().unwrap(), LakeOptions::default()).unwrap();
    assert!(t.lake.tables().await.unwrap().is_empty());
    assert!(t.lake.runs().await.unwrap().is_empty());
    assert!(t.begin().await.unwrap().previous().is_none());
    assert_eq!(fs::read_dir(t.folder.path()).unwrap().count(), 0);

    t.lake.check_writable().await.unwrap();
    let created = t.folder.path().join("new lake");
    assert_eq!(t.lake.location(), created.to_str().unwrap());
    assert_eq!(fs::read_dir(created).unwrap().count(), 0);
}

#[tokio::test]
async fn reports_are_replaced_and_listed_oldest_first() {
    let t = Fixture::full();
    for (run, json) in [("2", "a"), ("1", "b"), ("2", "c")] {
        t.lake.put_report(run, json.into()).await.unwrap();
    }
    t.land(COLUMNS, "1").await;
    assert_eq!(t.lake.runs().await.unwrap().len(), 2);
    assert_eq!(t.lake.report("2").await.unwrap(), "c");
    assert!(message(t.lake.report("../t/_commits/00000000000000000001").await).contains("no run"));
    assert_eq!(t.lake.tables().await.unwrap(), [table()]);
}

#[test]
fn a_bad_destination_is_refused_without_repeating_its_secret() {
    for to in [
        "",
        "gs://bucket/hunter2",
        "s3://id:hunter2@bucket/x",
        "s3://hunter2@bucket/x",
        "az://container/x?sig=hunter2",
        "file://host/hunter2",
    ] {
        assert!(!message(Lake::open(to, LakeOptions::default())).contains("hunter2"));
    }
}

#[tokio::test]
async fn commits_of_another_table_or_a_later_release_are_refused() {
    let t = Fixture::full();
    t.land(COLUMNS, "1").await;
    let path = t.path("_commits/00000000000000000001.json");
    let json = fs::read_to_string(&path).unwrap();
    let json = json.replace(r#","checksum""#, r#","unchecked""#);
    for (from, to, expected) in [
        (r#""name":"t""#, r#""name":"T""#, r#"holds the table "T""#),
        (r#""format_version":4"#, r#""format_version":9"#, "upgrade"),
        (r#""files""#, r#""fi"#, "damaged"),
    ] {
        fs::write(&path, json.replace(from, to)).unwrap();
        assert!(message(t.begin().await).contains(expected), "{expected}");
    }
}

#[tokio::test]
async fn a_commit_of_format_1_opens() {
    let t = Fixture::incremental();
    fs::create_dir_all(t.path("_commits")).unwrap();
    let json = r#"{"format_version":1,"number":7,"id":"0f","table":{"schema":"","name":"t"},
        "run_id":"1","committed_at":"2026-01-31T12:00:00Z","operation":"increment","last_load":7,
        "loaded_at":"2026-01-31T12:00:00Z",
        "increment":{"cursor":"changed","filter":null,"include":[],"exclude":[],"records":"current"},
        "watermark":1500,"columns":[{"name":"a","type":"text"},{"name":"_cursor","type":"int64"}],
        "layouts":[{"read_as":{"a":"decimal(9,2)"}},{"absent":["a"]}],"rows":3,"bytes":30,
        "manifests":[{"path":"1/manifest-0.json","files":1,"highest_cursor":4}],
        "files":[{"path":"1/part-b.parquet","rows":2,"bytes":20,"layout":1,"highest_cursor":1500}]}"#;
    let manifest = r#"{"format_version":1,
        "files":[{"path":"1/part-a.parquet","rows":1,"bytes":10,"layout":0}]}"#;
    fs::write(t.path("_commits/00000000000000000007.json"), json).unwrap();
    fs::create_dir(t.path("1")).unwrap();
    fs::write(t.path("1/manifest-0.json"), manifest).unwrap();
    fs::write(t.path("1/part-a.parquet"), [0; 10]).unwrap();
    fs::write(t.path("1/part-b.parquet"), [0; 20]).unwrap();

    let files = ["1/part-b.parquet", "1/part-a.parquet"].map(|f| t.path(f).display().to_string());
    assert_eq!(t.files().await, files);
    assert!(t.begin().await.unwrap().is_increment());
}
