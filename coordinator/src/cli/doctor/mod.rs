//! `landfall doctor`: each link from the sidecar to the destination, in the order a run needs them.

mod bug_report;
mod checklist;
mod logins;
mod setup;
mod source;

use std::time::Duration;

use clap::Args;
use serde_json::json;

use self::bug_report::BugReport;
use self::checklist::{Check, Checklist, Trouble};
use self::setup::Examined;
use super::exit::{Exit, Outcome, Usage};
use super::flags::{LakeFlags, SourceFlags};
use super::listing::{JsonFlag, find_table, names_in, say_json};
use crate::admission::{Account, Visit};
use crate::config::{Config, Period};
use crate::proto::{Catalog, Probed};
use crate::run::{Selection, read_of};
use crate::sidecar::Client;
use crate::table::TableName;

const DEFAULT_CHECK_TIMEOUT: Duration = Duration::from_secs(5 * 60);

/// Check the sidecar, driver, credentials, a login, a query and the destination
#[derive(Args)]
pub struct Doctor {
    /// Also time a count and a first row of this table; with --logins, the table to query
    table: Option<String>,
    /// Instead, make logins collide on purpose, and report which overlaps the source refuses
    #[arg(long)]
    logins: bool,
    // Consent has no variable: one left in a shell would give it unasked.
    /// With --logins, do not ask first
    #[arg(long, requires = "logins")]
    yes: bool,
    /// How long each check may take [default: 5m]
    #[arg(long, env = "LANDFALL_CHECK_TIMEOUT", value_name = "TIME")]
    check_timeout: Option<Period>,
    #[command(flatten)]
    format: JsonFlag,
    #[command(flatten)]
    source: SourceFlags,
    #[command(flatten)]
    lake: LakeFlags,
}

impl Doctor {
    pub async fn execute(self, config: Config) -> Outcome {
        if self.logins && !self.yes {
            logins::ask_first().usage()?;
        }
        let account = self.source.account(&config)?;
        if self.logins {
            return logins::experiment(&account, self.table.as_deref(), self.format.json).await;
        }

        let patience = self.check_timeout.map_or(DEFAULT_CHECK_TIMEOUT, |p| p.0);
        let mut list = Checklist::new(patience, !self.format.json);
        let mut sidecars = Vec::new();
        for address in &account.sidecars {
            let client = Client::new(address, &account.credentials).usage()?;
            sidecars.extend(setup::examine(&mut list, &account, client).await);
        }
        let probed = match log_in(&mut list, &account, &sidecars).await {
            Some(visit) => self.check_source(&mut list, &visit, &config).await,
            None => {
                list.skip(&["query"], "needs a login");
                None
            }
        };
        self.check_destination(&mut list, &config).await;

        let shown = sidecars.iter().find(|sidecar| sidecar.is_ready());
        let report = BugReport::new(&list, shown.or(sidecars.first()), probed);
        match self.format.json {
            true => say_json(&json!({
                "ok": list.passed(),
                "checks": list.checks,
                "bug_report": report,
            })),
            false => report.show(),
        }
        match list.passed() {
            true => Ok(()),
            false => Err(Exit::Incomplete),
        }
    }

    async fn check_source(
        &self,
        list: &mut Checklist,
        visit: &Visit,
        config: &Config,
    ) -> Option<Probed> {
        let catalog = source::check_query(list, visit).await?;
        let tables = match &self.table {
            Some(typed) => vec![check_table(list, visit, config, &catalog, typed).await?],
            None => check_config(list, visit, config, catalog),
        };
        let (table, probed) = source::check_sample(list, &visit.client, &tables).await?;
        if !visit.info.clock_cursor.is_empty() {
            source::check_increments(list, visit, &table).await;
        }
        Some(probed)
    }

    async fn check_destination(&self, list: &mut Checklist, config: &Config) {
        const NAME: &str = "destination";
        if self.lake.to.is_none() && config.to.is_none() {
            return list.skip(
                &[NAME],
                "there is none; give --to, or set `to` in the config",
            );
        }
        let lake = match self.lake.lake(config) {
            Ok(lake) => lake,
            Err(Exit::Usage(error) | Exit::NotStarted(error)) => {
                let cure = "Correct --to, or `to` in the config.";
                return list.add(Check::failed(NAME, format!("{error:#}"), cure));
            }
            Err(Exit::Incomplete) => unreachable!("opening a lake does no work"),
        };
        let check = match list.time("the destination", lake.check_writable()).await {
            Ok(((), seconds)) => {
                let detail = format!("wrote and deleted a small file in {}", lake.location());
                Check::ok(NAME, detail).after(seconds)
            }
            Err(Trouble::Error(error)) => {
                Check::failed(NAME, error.root_cause().to_string(), error.to_string())
            }
            Err(Trouble::Silence(waited)) => {
                Check::silent(NAME, waited, "Check the network and the store's endpoint.")
            }
        };
        list.add(check);
    }
}

/// Tries a login on each sidecar that is ready, and gives a visit to one where it worked.
async fn log_in(list: &mut Checklist, account: &Account, sidecars: &[Examined]) -> Option<Visit> {
    let ready: Vec<_> = sidecars.iter().filter(|s| s.is_ready()).collect();
    if ready.is_empty() {
        list.skip(&["login"], "needs a sidecar that is ready");
        return None;
    }
    let mut visit = match Visit::open(account).await {
        Ok(visit) => visit,
        Err(error) => {
            let cure = "Mend the sidecar that failed above, or leave it out of --sidecar.";
            list.add(Check::failed("login", format!("{error:#}"), cure));
            return None;
        }
    };
    let mut working = None;
    for sidecar in ready {
        if sidecar.check_login(list).await {
            working.get_or_insert(sidecar);
        }
    }
    visit.client = working?.client.clone();
    Some(visit)
}

/// Times the table as the config reads it.
async fn check_table(
    list: &mut Checklist,
    visit: &Visit,
    config: &Config,
    catalog: &Catalog,
    typed: &str,
) -> Option<TableName> {
    let names = names_in(catalog);
    let found = find_table(&names, typed).map_err(anyhow::Error::from);
    let settled = found.and_then(|table| {
        let rules = config.tables.of(&table, &names);
        Ok((rules.settings(&table, &visit.info)?, table))
    });
    match settled {
        Ok((settings, table)) => {
            source::time_table(list, &visit.client, &table, read_of(&table, &settings)).await;
            Some(table)
        }
        Err(error) => {
            let cure = "Correct the table's name, or its entries in the config.";
            list.add(Check::failed("count", error.to_string(), cure));
            None
        }
    }
}

/// Gives the tables that a run would land or, if it would not start, all of them.
fn check_config(
    list: &mut Checklist,
    visit: &Visit,
    config: &Config,
    catalog: Catalog,
) -> Vec<TableName> {
    const CURE: &str = "Correct the config's [[tables]] entries.";
    let all = names_in(&catalog);
    let selection = Selection {
        globs: Vec::new(),
        rules: config.tables.clone(),
    };
    match selection.choose(catalog, &visit.info) {
        Ok(choice) => {
            let chosen = choice.tables.len();
            list.add(match choice.missing.into_iter().next() {
                Some((_, why)) => Check::failed("tables", why, CURE),
                None => Check::ok("tables", format!("a run would land {chosen} of them")),
            });
            choice.tables.into_iter().map(|table| table.name).collect()
        }
        Err(error) => {
            list.add(Check::failed("tables", error.0, CURE));
            all
        }
    }
}
