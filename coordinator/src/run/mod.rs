//! One pass over the chosen tables: attach, plan, pre-warm, land each, report.

mod after;
mod cadence;
mod choose;
mod columns;
mod gateway;
mod journal;
mod keys;
mod landing;
mod memory;
mod misfits;
mod plan;
mod policy;
mod read;
mod recall;
mod sequel;
mod source;
mod split;
mod stream;
mod table;
#[cfg(test)]
mod tests;
mod watchdog;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use futures::future::join_all;
use tokio::sync::Semaphore;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;
use tracing::{info, warn};

pub use self::after::AfterRun;
pub use self::choose::{BadChoice, Choice, Chosen, Selection, find_table};
pub use self::columns::{list_columns, whole_read};
pub use self::gateway::{consult, facts_of, questions};
pub use self::journal::Journal;
pub use self::keys::learn_keys;
use self::landing::{Landing, Run};
pub use self::memory::MemoryBudget;
pub use self::plan::{Plan, PlannedTable, Planner};
pub use self::read::{read_for, read_of};
pub use self::sequel::{Checked, Checker, Subject};
pub use self::source::{Reading, Sessions, Source};
use crate::config::JobName;
use crate::dispatch::{Account, Fleet};
use crate::lake::Lake;
use crate::lake::Lock;
use crate::proto::SourceClock;
use crate::report::{PastRuns, Recorder, Report, RunStatus, Standing, TableReport, TableStatus};
use crate::table::Shard;
use crate::table::{Lookback, PathChoice};
use crate::words::counted;

/// Earlier runs that are read to order the tables.
const RUNS_RECALLED: usize = 6;
/// Each holds an eighth of the memory budget in keys.
const MERGES_AT_ONCE: usize = 2;
const IDLE_AT_ONCE: usize = 16;
const CHECKS_AT_ONCE: usize = 4;
const REPORT_INTERVAL: Duration = Duration::from_secs(3);
const LEAST_SESSION_LIFE: Duration = Duration::from_secs(10 * 60);

/// Makes runs, and holds all that they are told.
#[derive(Clone)]
pub struct Runner {
    pub account: Account,
    pub lake: Lake,
    /// Where current tables are kept, if any are.
    pub current: Option<Lake>,
    pub checker: Checker,
    /// Ask Infor's gateway for keys, labels and idle tables.
    pub gateway: bool,
    pub job: JobName,
    pub selection: Selection,
    pub shard: Option<Shard>,
    pub after_run: Option<AfterRun>,
    pub retry_failed: bool,
    pub full_refresh: bool,
    pub accept_source: bool,
    pub accept_shrink: bool,
    /// Increments read at least this far back.
    pub lookback: Option<Lookback>,
    pub path: PathChoice,
    pub sessions: u32,
    /// `None` goes by the length of earlier runs.
    pub min_session_life: Option<Duration>,
    pub limits: Limits,
    /// The fewest rows that are worth a range of their own. `None` goes by the source.
    pub split_rows: Option<u64>,
    /// The most ranges of one table. `None` goes by the source.
    pub split_ways: Option<u32>,
    /// Where to keep a copy of the report.
    pub report_file: Option<PathBuf>,
}

#[derive(Clone, Copy)]
pub struct Limits {
    /// How often a stream is started again after a lost session, a lost link or a stall.
    pub retries: u32,
    pub first_row: Duration,
    pub stall: Duration,
    pub table: Duration,
}

impl Runner {
    /// Runs to the end, or until `stop`, keeping `recorder` current. An error means that the run
    /// could not start; a [`BadChoice`] among them, that it was asked for the wrong thing.
    pub async fn run(&self, recorder: &Recorder, stop: &CancellationToken) -> Result<Report> {
        let writable = stop.run_until_cancelled(self.lake.check_writable()).await;
        let writable = writable.unwrap_or_else(|| Err(stopped()));
        let can_store = writable.is_ok();
        let mut shards_turn = None;
        let outcome = match writable {
            Ok(()) => self.attach_and_land(recorder, &mut shards_turn, stop).await,
            Err(error) => Err(error),
        };
        recorder.set_usage(self.account.credentials.meter.take());
        let fleet = match outcome {
            Ok(fleet) => fleet,
            Err(error) => {
                self.journal(stop)
                    .give_up(recorder, &error, can_store)
                    .await;
                give_up_turn(shards_turn).await;
                return Err(error);
            }
        };
        let status = match recorder.snapshot().totals.failed {
            0 => RunStatus::Ok,
            _ if stop.is_cancelled() => RunStatus::Cancelled,
            _ => RunStatus::Failed,
        };
        recorder.finish(status, None);
        let report = recorder.snapshot();
        self.journal(stop).close(&report).await;
        // Last of all, so that the run which takes the next turn finds this report.
        fleet.close().await;
        give_up_turn(shards_turn).await;
        Ok(report)
    }

    pub fn journal<'a>(&'a self, stop: &'a CancellationToken) -> Journal<'a> {
        Journal {
            lake: &self.lake,
            job: &self.job,
            shard: self.shard,
            stop,
            report_file: self.report_file.as_deref(),
            owed: (!self.retry_failed).then_some(&self.selection),
        }
    }

    /// Reads the reports that the plan goes by.
    pub async fn past_runs(&self) -> Result<PastRuns> {
        let shards = self.shard.map_or(1, |shard| shard.count as usize);
        PastRuns::load(&self.lake, Some(&self.job), RUNS_RECALLED * shards).await
    }

    async fn attach_and_land(
        &self,
        recorder: &Recorder,
        shards_turn: &mut Option<Lock>,
        stop: &CancellationToken,
    ) -> Result<Fleet> {
        recorder.set_activity(Some("waiting for a sidecar, or for another run to finish"));
        let (run_id, logins) = (recorder.run_id(), recorder.clone());
        let on_login = Box::new(move |sidecar: &_, login| logins.add_login(sidecar, login));
        let attaching = Fleet::attach(&self.account, &run_id, on_login);
        let fleet = stop
            .run_until_cancelled(attaching)
            .await
            .ok_or_else(stopped)??;
        info!("run {run_id} is attached");

        let preparing = async {
            if self.shard.is_some() && fleet.info()?.logins_collide {
                recorder.set_activity(Some("waiting for another shard to finish"));
                let turn = timeout(self.account.turn_wait, self.lake.take_shards_turn()).await;
                *shards_turn = Some(turn.context(
                    "other shards have kept the turn for too long; raise --turn-wait",
                )??);
            }
            recorder.set_activity(Some("logging in, and listing the tables"));
            self.prepare(&fleet, recorder).await
        };
        let prepared = stop.run_until_cancelled(preparing).await;
        match prepared.unwrap_or_else(|| Err(stopped())) {
            Ok(plan) => self.land(&fleet, plan, recorder, stop).await,
            Err(error) => {
                fleet.close().await;
                return Err(error);
            }
        }
        Ok(fleet)
    }

    /// The catalog comes before the other logins, so that a mistyped name costs only one.
    async fn prepare(&self, fleet: &Fleet, recorder: &Recorder) -> Result<(Plan, Standing)> {
        let past = self.past_runs().await?;
        let expected = Duration::from_secs_f64(past.longest_seconds() * 1.5);
        let min_life = self
            .min_session_life
            .unwrap_or(expected.max(LEAST_SESSION_LIFE));
        fleet.prewarm(1, Duration::ZERO).await?;
        fleet.keep_warm(min_life);
        let source = fleet.info()?;
        let asked = self.source(Sessions::Attached(fleet.clone(), 0));
        let catalog = asked.ask(|client| async move { client.catalog().await });
        let catalog = catalog.await.context("cannot list the source's tables")?;
        let recalled = self.choose(catalog, &source, &recorder.run_id()).await?;
        journal::warn_unless_stored(
            recalled
                .standing
                .clone()
                .store(&self.lake, &self.job, self.shard)
                .await,
        );
        let (mut choice, mut warnings) = (recalled.choice, Vec::from_iter(recalled.warning));
        if self.gateway {
            warnings.extend(consult(&asked, &mut choice, &recalled.standing).await);
        }
        for warning in warnings {
            warn!("{warning}");
            recorder.add_warning(warning);
        }
        self.learn_keys(&mut choice, &source, &asked).await?;

        let mut clock = SourceClock::default();
        if !choice.tables.is_empty() {
            let is_any_due = choice.tables.iter().any(|table| table.is_due);
            let sessions = fleet
                .prewarm(if is_any_due { self.sessions } else { 1 }, min_life)
                .await?;
            recorder.set_sessions(sessions);
            let tables = counted(choice.tables.len() as u64, "table");
            info!(
                "landing {tables} on {}",
                counted(sessions.into(), "session")
            );
        }
        if choice.needs_clock() {
            let asking = asked.ask(|client| async move { client.clock().await });
            clock = asking.await.context("cannot read the source's clock")?;
        }
        let planner = Planner {
            runner: self,
            source: &source,
            past: &past,
            standing: &recalled.standing,
            run_id: &recorder.run_id(),
            clock,
        };
        let plan = planner.plan(choice, &asked).await;
        Ok((plan, recalled.standing))
    }

    /// For the run's questions, which are retried like its streams.
    pub fn source(&self, sessions: Sessions) -> Source {
        Source {
            sessions,
            retries: self.limits.retries,
            patience: self.limits.first_row,
        }
    }

    async fn land(
        &self,
        fleet: &Fleet,
        (plan, standing): (Plan, Standing),
        recorder: &Recorder,
        stop: &CancellationToken,
    ) {
        let run = Arc::new(Run {
            runner: self.clone(),
            fleet: fleet.clone(),
            snapshots: Semaphore::new(fleet.usable_sessions().saturating_sub(1) as usize / 2),
            idle: Semaphore::new(IDLE_AT_ONCE),
            merges: Semaphore::new(MERGES_AT_ONCE),
            checks: Semaphore::new(CHECKS_AT_ONCE),
            standing,
            stop: stop.clone(),
        });
        let pending = |table| TableReport::pending(table, self.path.first());
        let mut landings = Vec::new();
        for (rank, planned) in plan.tables.into_iter().enumerate() {
            let record = recorder.add_table(TableReport {
                increment: planned.load.is_increment,
                every_seconds: planned.every.map(|every| every.as_secs_f64()),
                ..pending(planned.name.clone())
            });
            // Queued here and not in the task, so that sessions go out in the plan's order.
            let slot = planned.unread.is_none().then(|| fleet.slot(rank));
            let landing = Landing::run(run.clone(), rank, planned, record.clone(), slot);
            landings.push((record, Box::pin(landing)));
        }
        for (table, error) in plan.refused {
            table::fail(
                &recorder.add_table(pending(table)),
                TableStatus::Failed,
                error,
            );
        }
        let publish = || async {
            recorder.set_activity(fleet.hold_up());
            self.journal(stop).publish(&recorder.snapshot()).await;
        };
        // Before any file is written, since the report is what tells `prune` of the run.
        publish().await;
        let all_landed = join_all(landings.into_iter().map(|(record, landing)| async move {
            if let Err(panic) = tokio::spawn(landing).await {
                let error = format!("a fault in Landfall, please report it: {panic}");
                table::fail(&record, TableStatus::Failed, error);
            }
        }));
        // A report in flight is not cut short, or it could arrive after the last one.
        let done = CancellationToken::new();
        let publishing = async {
            while timeout(REPORT_INTERVAL, done.cancelled()).await.is_err() {
                publish().await;
            }
        };
        let landing = async {
            all_landed.await;
            done.cancel();
        };
        tokio::join!(landing, publishing);
    }
}

async fn give_up_turn(turn: Option<Lock>) {
    if let Some(turn) = turn
        && let Err(error) = turn.release().await
    {
        warn!("the next shard will wait a little for its turn: {error:#}");
    }
}

fn stopped() -> anyhow::Error {
    anyhow!("stopped before any table started")
}
