use std::time::Duration;

use super::Config;
use crate::proto::SidecarInfo;
use crate::table::{ColumnType, Lookback, Records, TableName, TableSettings};

fn table(name: &str) -> TableName {
    TableName {
        schema: String::new(),
        name: name.to_owned(),
    }
}

fn compass() -> SidecarInfo {
    SidecarInfo {
        clock_cursor: "infor.lastmodified()".to_owned(),
        keeps_variations: true,
        ..SidecarInfo::default()
    }
}

fn settings(text: &str, name: &str, source: &SidecarInfo) -> anyhow::Result<TableSettings> {
    let catalog = ["ln_a", "ln_b", "Orders", "orders"].map(table);
    let rules = Config::parse(text).unwrap().tables;
    rules
        .of(&table(name), &catalog)
        .settings(&table(name), source)
}

const LAYERED: &str = r#"
[[tables]]
match = "LN_*"
mode = "Incremental"
lookback = "10M"
where = "compnr = 100"
types = { Amount = "text", qty = "int64" }

[[tables]]
match = "ln_b"
where = ""
types = { amount = "DECIMAL(20, 4)" }
"#;

#[test]
fn a_later_entry_overrides_an_earlier_one_key_by_key() {
    let first = settings(LAYERED, "ln_a", &compass()).unwrap();
    let second = settings(LAYERED, "ln_b", &compass()).unwrap();
    assert_eq!(first.filter.as_deref(), Some("compnr = 100"));
    assert_eq!(second.filter, None);
    assert_eq!(second.increment, first.increment);
    let decimal = ColumnType::Decimal {
        precision: 20,
        scale: 4,
    };
    let types = [
        ("amount".to_owned(), decimal),
        ("qty".to_owned(), ColumnType::Int64),
    ];
    assert_eq!(second.types, types.into());
}

#[test]
fn increments_on_compass_follow_its_clock_and_carry_deletes() {
    let settings = settings(LAYERED, "ln_a", &compass()).unwrap();
    let increment = settings.increment.unwrap();
    assert_eq!(increment.cursor, "infor.lastmodified()");
    assert!(increment.follows_clock);
    assert_eq!(
        increment.lookback,
        Some(Lookback::Time(Duration::from_secs(600)))
    );
    assert_eq!(settings.records, Records::WithDeleted);
}

#[test]
fn increments_elsewhere_need_a_cursor() {
    let error = settings(LAYERED, "ln_a", &SidecarInfo::default()).unwrap_err();
    assert!(
        error
            .to_string()
            .contains("ln_a is incremental but has no cursor")
    );
}

#[test]
fn a_byte_order_mark_and_windows_line_ends_change_nothing() {
    let saved = format!("\u{feff}{}", LAYERED.trim_start().replace('\n', "\r\n"));
    let read = |text| settings(text, "ln_b", &compass()).unwrap();
    assert_eq!(read(&saved), read(LAYERED));
}

#[test]
fn of_tables_that_differ_only_in_case_a_name_means_the_one_spelled_so() {
    let text = "[[tables]]\nmatch = 'Orders'\nkey = ['id']";
    assert_eq!(settings(text, "Orders", &compass()).unwrap().key, ["id"]);
    assert!(settings(text, "orders", &compass()).unwrap().key.is_empty());
}

#[test]
fn a_mistake_is_refused_with_its_line_and_a_suggestion() {
    let entry = |line: &str| format!("[[tables]]\nmatch = 'a'\n{line}\nskip = false");
    let cases = [
        (
            "to = 'x'\nsesions = 8".to_owned(),
            2,
            "did you mean `sessions`?",
        ),
        (
            "sidecar = ['grpc://a:1']".to_owned(),
            1,
            "did you mean `sidecars`?",
        ),
        ("sidecars = 'grpc://a:1'".to_owned(), 1, "write a list"),
        ("\nsidecars = ['a:1']".to_owned(), 2, "grpc://HOST:PORT"),
        ("sessions = 0".to_owned(), 1, "from 1 to 256"),
        ("sessions = '8'".to_owned(), 1, "with no quotes"),
        ("delta = 'yes'".to_owned(), 1, "true or false"),
        ("delta = True".to_owned(), 1, "true"),
        ("compression = 'zstandard'".to_owned(), 1, "zstd"),
        ("stall_timeout = 30".to_owned(), 1, "a number and a unit"),
        ("to = \"C:\\lake\"".to_owned(), 1, "single quotes"),
        ("to\u{a0}= 'lake'".to_owned(), 1, "no-break space"),
        ("to = “lake”".to_owned(), 1, "curly quotes"),
        ("to = lake".to_owned(), 1, "key = \"value\""),
        ("[tables]\nmatch = 'a'".to_owned(), 1, "[[tables]]"),
        ("\n[[tables]]\nmode = 'full'".to_owned(), 2, "match = "),
        (
            entry("mode = 'incrmental'"),
            3,
            "did you mean `incremental`?",
        ),
        (entry("every = '1M'"), 3, "minutes or months"),
        (entry("lookback = -5"), 3, "is not a lookback"),
        (entry("types = { a = 'txt' }"), 3, "did you mean `text`?"),
        (entry("types = { a = 'decimal(50,0)' }"), 3, "from 1 to 38"),
        (entry("delta = true"), 3, "above the first entry"),
    ];
    for (text, line, advice) in cases {
        let error = Config::parse(&text).unwrap_err();
        let is_placed = error.starts_with(&format!("line {line}: "));
        assert!(
            is_placed && error.contains(advice),
            "{text:?} gave {error:?}"
        );
    }
}

#[test]
fn the_reference_has_every_key_and_its_example_parses() {
    let reference = include_str!("../../../docs/configuration.md");
    let example = reference.split("```").nth(1).unwrap();
    Config::parse(example.strip_prefix("toml").unwrap()).unwrap();
    for unknown_key in ["zzz = 1", "[[tables]]\nzzz = 1"] {
        let error = toml::from_str::<Config>(unknown_key).unwrap_err();
        let keys: Vec<_> = error.message().split('`').skip(3).step_by(2).collect();
        assert!(keys.len() > 10, "{error}");
        for key in keys.into_iter().filter(|key| *key != "tables") {
            assert!(
                reference.contains(&format!("`{key}`")),
                "{key} is not documented"
            );
        }
    }
}
