//! The command line: a file per command, and what they share.

mod compact;
mod completions;
mod dry_run;
mod exit;
mod files;
mod flags;
mod logging;
mod memory;
mod output;
mod prune;
mod run;
mod runs;
mod serve;
mod signals;
mod status;
mod upkeep;
mod verify;

use std::path::PathBuf;
use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};

use self::exit::{Outcome, Usage};
use self::logging::LogFlags;
use crate::config::Config;

/// Lands JDBC tables as Parquet on object storage.
#[derive(Parser)]
#[command(name = "landfall", version, max_term_width = 100)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    /// The config file [default: landfall.toml, if there is one]
    #[arg(
        short,
        long,
        global = true,
        env = "LANDFALL_CONFIG",
        value_name = "FILE"
    )]
    config: Option<PathBuf>,
    #[command(flatten)]
    log: LogFlags,
}

#[derive(Subcommand)]
enum Command {
    Run(Box<run::Run>),
    Serve(Box<serve::Serve>),
    Status(status::Status),
    Runs(runs::Runs),
    Files(files::Files),
    Verify(Box<verify::Verify>),
    Compact(compact::Compact),
    Prune(prune::Prune),
    Completions(completions::Completions),
}

pub async fn main() -> ExitCode {
    let cli = Cli::parse();
    cli.log.start();
    let code = exit::code(cli.execute().await);
    crate::sidecar::stop_private_sidecars().await;
    code
}

impl Cli {
    async fn execute(self) -> Outcome {
        // A shell reads its completions in any folder, whatever config lies there.
        let config = match self.command {
            Command::Completions(_) => Config::default(),
            _ => Config::load(self.config.as_deref()).usage()?,
        };
        match self.command {
            Command::Run(command) => command.execute(config).await,
            Command::Verify(command) => command.execute(config).await,
            Command::Compact(command) => command.execute(config).await,
            Command::Prune(command) => command.execute(config).await,
            Command::Serve(command) => command.execute(config).await,
            Command::Status(command) => command.execute(config).await,
            Command::Runs(command) => command.execute(config).await,
            Command::Completions(command) => command.execute(Self::command()),
            Command::Files(command) => command.execute(config).await,
        }
    }
}
