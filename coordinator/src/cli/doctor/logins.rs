//! `doctor --logins`: which overlaps the source refuses.

use std::io::{IsTerminal, stderr, stdin};

use anyhow::{Result, anyhow, ensure};
use serde::Serialize;
use serde_json::{Value, json};
use tracing::{info, warn};

use crate::admission::{Account, Fleet, Visit};
use crate::cli::exit::{Exit, Outcome, Usage};
use crate::cli::listing::{find_table, names_in, say_json};
use crate::cli::output::{say, say_table};
use crate::proto::{Catalog, Collide, Collided, Diagnosis, Tally};
use crate::run::{BadChoice, read_of};
use crate::sidecar::Client;
use crate::table::{TableName, TableSettings};

const WARNING: &str = "This makes logins collide on purpose. Nine or so may fail, which could count \
    toward locking the account, and any other program on the account may have its own logins fail.";

/// The shape of the source's limit.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
enum Limit {
    None,
    /// A login fails beside another login.
    Logins,
    /// A login fails beside a query.
    Queries,
    LoginsAndQueries,
    /// Only so many sessions may be open.
    Sessions,
    /// Only so many queries may be open.
    ParallelQueries,
    Unclear,
}

/// Asks the person at the terminal, before anything is contacted.
pub fn ask_first() -> Result<()> {
    ensure!(
        stdin().is_terminal() && stderr().is_terminal(),
        "{WARNING} There is no terminal to ask on; add --yes to go ahead"
    );
    eprint!("{WARNING}\nGo ahead? [y/N] ");
    let mut answer = String::new();
    stdin().read_line(&mut answer)?;
    let agreed = matches!(answer.trim().to_lowercase().as_str(), "y" | "yes");
    ensure!(agreed, "nothing was tried");
    Ok(())
}

pub async fn experiment(account: &Account, table: Option<&str>, json: bool) -> Outcome {
    let visit = Visit::open(account).await?;
    let client = allowing_sidecar(account).await?;
    let catalog = client.catalog().await?;
    let table = match table {
        Some(typed) => find_table(&names_in(&catalog), typed)?,
        None => largest(catalog)?,
    };
    let request = Collide {
        read: Some(read_of(&table, &TableSettings::default())),
        sessions: visit.info.max_sessions.clamp(2, 8),
    };
    drop(visit);

    // Attaching waits for a run to finish, and keeps the next one waiting.
    let name = format!("doctor-{:08x}", rand::random::<u32>());
    let fleet = Fleet::attach(account, &name, Box::new(|_, _| ())).await?;
    info!("running experiments A, B and C, with queries on {table}");
    let collided = client.act::<Collided>("collide", request).await;
    fleet.close().await;
    let found = collided?;

    let limit = Limit::of(&found);
    let errors = parts(&found).map(|(_, name, _, tally)| (name, tally));
    for (name, tally) in errors.iter().filter(|(_, tally)| tally.failed > 0) {
        info!("{name} failed with: {}", tally.error);
    }
    if !found.query_error.is_empty() {
        warn!("the query in C failed: {}", found.query_error);
    }
    match json {
        true => say_json(&as_json(&found, limit)),
        false => show(&found, limit),
    }
    match limit {
        Limit::Unclear => Err(Exit::Incomplete),
        _ => Ok(()),
    }
}

async fn allowing_sidecar(account: &Account) -> Result<Client, Exit> {
    for address in &account.sidecars {
        let client = Client::new(address, &account.credentials)?;
        let diagnosis = client.act::<Diagnosis>("diagnose", ()).await;
        if diagnosis.is_ok_and(|diagnosis| diagnosis.allows_login_experiments) {
            return Ok(client);
        }
    }
    Err(anyhow!(
        "no sidecar allows this; start one with --allow-login-experiments, or with \
         LANDFALL_ALLOW_LOGIN_EXPERIMENTS=true"
    ))
    .usage()
}

fn largest(catalog: Catalog) -> Result<TableName, BadChoice> {
    let entries = catalog.tables.into_iter().rev();
    let largest = entries.max_by_key(|entry| (!entry.view, entry.estimated_rows));
    let none = || BadChoice("the source lists no tables; check the account's permissions".into());
    Ok(largest.and_then(|e| e.table).ok_or_else(none)?.into())
}

/// Each part's experiment, JSON key and description.
fn parts(found: &Collided) -> [(&'static str, &'static str, &'static str, Tally); 5] {
    [
        (
            "A",
            "logins_in_turn",
            "logins in turn",
            &found.logins_in_turn,
        ),
        (
            "A",
            "parallel_queries",
            "queries at once",
            &found.parallel_queries,
        ),
        ("B", "login_pairs", "two logins at once", &found.login_pairs),
        (
            "C",
            "logins_during_query",
            "a login during a query",
            &found.logins_during_query,
        ),
        ("", "controls", "a lone login after each", &found.controls),
    ]
    .map(|(letter, key, words, tally)| (letter, key, words, tally.clone().unwrap_or_default()))
}

impl Limit {
    fn of(found: &Collided) -> Self {
        let [in_turn, queries, pairs, during, controls] = parts(found).map(|part| part.3);
        if in_turn.failed > 0 {
            return Self::Sessions;
        }
        if (1..queries.tried).contains(&queries.failed) {
            return Self::ParallelQueries;
        }
        if pairs.tried == 0 || during.tried == 0 || controls.failed > 0 {
            return Self::Unclear;
        }
        match (pairs.failed > 0, during.failed > 0) {
            (false, false) => Self::None,
            (true, false) => Self::Logins,
            (false, true) => Self::Queries,
            (true, true) => Self::LoginsAndQueries,
        }
    }

    fn meaning(self) -> &'static str {
        match self {
            Self::None => "none. Logins may overlap each other and queries.",
            Self::Logins => {
                "a login fails beside another login, but not beside a query. Landfall keeps its \
                 own logins apart; give other programs an account of their own."
            }
            Self::Queries => {
                "a login fails beside a query, but not beside another login. Landfall logs in \
                 only while none of its queries is open; give other programs an account of their \
                 own."
            }
            Self::LoginsAndQueries => {
                "a login fails beside another login and beside a query. Landfall keeps its own \
                 apart; give other programs an account of their own."
            }
            Self::Sessions => {
                "a login failed with nothing beside it, so the account's sessions are capped, or \
                 another program is using it. Keep --sessions to the logins that passed."
            }
            Self::ParallelQueries => {
                "some queries fail when many are open. Keep --sessions to the number that passed."
            }
            Self::Unclear => {
                "unclear, because a step that should pass did not. Stop other programs on the \
                 account, name a table that it may read, and try again."
            }
        }
    }
}

fn show(found: &Collided, limit: Limit) {
    let rows = parts(found).map(|(letter, _, words, tally)| {
        let outcome = match tally.tried {
            0 => "not tried".to_owned(),
            tried => format!("{} of {tried} failed", tally.failed),
        };
        vec![letter.to_owned(), words.to_owned(), outcome]
    });
    say_table(&["", "EXPERIMENT", "OUTCOME"], rows);
    let seconds = f64::from(found.login_ms) / 1000.0;
    say(format_args!("\nA login takes {seconds:.1}s."));
    say(format_args!("Limit: {}", limit.meaning()));
    if found.query_ran_dry && matches!(limit, Limit::None | Limit::Logins) {
        say("C's query was open but out of rows. To be sure of C, name a bigger table.");
    }
}

/// Like the text, it holds no message from the source.
fn as_json(found: &Collided, limit: Limit) -> Value {
    let mut result = json!({
        "limit": limit,
        "login_seconds": f64::from(found.login_ms) / 1000.0,
        "query_ran_dry": found.query_ran_dry,
        "query_failed": !found.query_error.is_empty(),
    });
    for (_, key, _, tally) in parts(found) {
        result[key] = json!({"tried": tally.tried, "failed": tally.failed});
    }
    result
}
