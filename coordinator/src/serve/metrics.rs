//! Prometheus metrics. docs/operations.md lists them, and compose/alerts.yaml depends on them.

use chrono::{DateTime, Utc};
use prometheus_client::encoding::text::{encode_eof, encode_registry};
use prometheus_client::metrics::family::Family;
use prometheus_client::registry::Registry;

use super::counters::{Label, Reading};
use super::state::State;
use super::view::{RunView, TableState};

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
    let view = live.as_ref().map(|report| RunView::new(report, false));
    let states = view
        .iter()
        .flat_map(|v| v.report.tables.iter().map(|t| v.state(t)));
    let stuck = states.filter(|state| *state == TableState::Stuck).count();
    let next_run = state.next_run().map_or(0, |tick| tick.timestamp());
    let archive = state.setup().archive;
    let is_readable = archive.known().look == Some(Ok(()));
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
            "config_ok",
            "0 if the config was last read in vain",
            state.config_problem().is_none().into(),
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
    let every = family(
        "table_every_seconds",
        "The table's own cadence, if it has one",
    );
    for (table, last) in archive.known().watched() {
        let label = [("table", table.to_string())];
        failing.get_or_create(&label).set(last.failing.into());
        if let Some(landed) = last.landed_at {
            // A time to come is a fast clock's, and lasts only until the table next lands.
            let seconds = (now - landed).as_seconds_f64().max(0.0);
            age.get_or_create(&label).set(seconds);
        }
        if let Some(seconds) = last.every_seconds {
            every.get_or_create(&label).set(seconds);
        }
    }
    registry
}
