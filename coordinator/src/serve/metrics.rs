//! Prometheus metrics. docs/operations.md lists them, and compose/alerts.yaml depends on them.

use std::sync::atomic::AtomicU64;

use chrono::{DateTime, Utc};
use prometheus_client::encoding::text::{encode_eof, encode_registry};
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::registry::Registry;

use super::state::State;
use super::view::{RunView, TableState, word};
use crate::report::{Report, RunStatus};

type Label = [(&'static str, String); 1];
type Reading = Gauge<f64, AtomicU64>;

/// What this process has counted. A run's figures are added when it ends.
pub struct Counters {
    registry: Registry,
    runs: Family<Label, Counter>,
    rows: Counter,
    bytes: Counter,
    table_failures: Counter,
    fallbacks: Counter,
    stream_retries: Counter,
    logins: Counter,
    login_retries: Counter,
    last_run_seconds: Reading,
    pub skipped_ticks: Counter,
    pub compactions: Counter,
    pub pruned_files: Counter,
    pub upkeep_failures: Counter,
}

impl Default for Counters {
    fn default() -> Self {
        let mut registry = Registry::with_prefix("landfall");
        let runs = Family::<Label, Counter>::default();
        // From zero, or `increase` would miss the first of each.
        use RunStatus::{Cancelled, Failed, NotStarted, Ok};
        for status in [Ok, Failed, Cancelled, NotStarted] {
            runs.get_or_create(&[("status", word(status))]).inc_by(0);
        }
        registry.register("runs", "Runs that have ended", runs.clone());
        let last_run_seconds = Reading::default();
        let help = "How long the last run took";
        registry.register("last_run_duration_seconds", help, last_run_seconds.clone());
        let mut counter = |name: &str, help: &str| {
            let counter: Counter = Counter::default();
            registry.register(name, help, counter.clone());
            counter
        };
        Self {
            rows: counter("rows", "Rows landed"),
            bytes: counter("bytes", "Bytes of Parquet landed"),
            table_failures: counter("table_failures", "Tables that a run did not land"),
            fallbacks: counter("fallbacks", "Tables that left the Arrow path"),
            stream_retries: counter("stream_retries", "Streams that were started again"),
            logins: counter("logins", "Logins that succeeded"),
            login_retries: counter("login_retries", "Attempts at a login beyond its first"),
            skipped_ticks: counter("skipped_ticks", "Ticks that fell within a run"),
            compactions: counter("compactions", "Tables compacted"),
            pruned_files: counter("pruned_files", "Files pruned"),
            upkeep_failures: counter("upkeep_failures", "Failures to compact or prune"),
            runs,
            last_run_seconds,
            registry,
        }
    }
}

impl Counters {
    pub fn add_run(&self, report: &Report) {
        let totals = &report.totals;
        self.rows.inc_by(totals.rows);
        self.bytes.inc_by(totals.bytes);
        self.table_failures.inc_by(totals.failed as u64);
        self.fallbacks.inc_by(totals.fallbacks as u64);
        self.stream_retries.inc_by(totals.retries.into());
        self.logins.inc_by(totals.logins as u64);
        self.login_retries.inc_by(totals.login_retries as u64);
        self.last_run_seconds.set(report.elapsed_seconds());
        self.runs
            .get_or_create(&[("status", word(report.status))])
            .inc();
    }
}

/// In the OpenMetrics text format.
pub fn encode(state: &State) -> Result<String, std::fmt::Error> {
    let mut text = String::new();
    encode_registry(&mut text, &state.counters.registry)?;
    encode_registry(&mut text, &readings(state, Utc::now()))?;
    encode_eof(&mut text)?;
    Ok(text)
}

/// Made anew for each scrape, so that a table which is no longer watched has no series.
fn readings(state: &State, now: DateTime<Utc>) -> Registry {
    let mut registry = Registry::with_prefix("landfall");
    let live = state.live_report();
    let view = live.as_ref().map(|report| RunView::new(report, now));
    let states = view
        .iter()
        .flat_map(|v| v.report.tables.iter().map(|t| v.state(t)));
    let stuck = states.filter(|state| *state == TableState::Stuck).count();
    let next_run = state.next_run().map_or(0, |tick| tick.timestamp());
    let is_readable = state.archive.known().look == Some(Ok(()));
    for (name, help, value) in [
        ("running", "1 while a run lasts", f64::from(live.is_some())),
        (
            "stuck_tables",
            "Tables of the live run that give no rows",
            stuck as f64,
        ),
        (
            "next_run_timestamp_seconds",
            "The next tick",
            next_run as f64,
        ),
        (
            "destination_up",
            "1 if the destination can be read",
            is_readable.into(),
        ),
    ] {
        let reading = Reading::default();
        reading.set(value);
        registry.register(name, help, reading);
    }

    let mut family = |name: &str, help: &str| {
        let family = Family::<Label, Reading>::default();
        registry.register(name, help, family.clone());
        family
    };
    let sidecar_up = family("sidecar_up", "1 if the sidecar answers and is ready");
    for sidecar in state.sidecars() {
        let label = [("sidecar", sidecar.address)];
        sidecar_up
            .get_or_create(&label)
            .set(sidecar.problem.is_none().into());
    }
    let age = family("table_age_seconds", "Time since the table last landed");
    let failing = family(
        "table_failing",
        "1 if the table has failed since it last landed",
    );
    for (table, freshness) in &state.archive.known().tables {
        let label = [("table", table.to_string())];
        let is_failing = freshness.last_failure > freshness.last_success;
        failing.get_or_create(&label).set(is_failing.into());
        if let Some(landed) = freshness.last_success {
            age.get_or_create(&label)
                .set((now - landed).as_seconds_f64());
        }
    }
    registry
}
