use std::io::{self, IsTerminal, Write};

use clap::{Args, ValueEnum};
use tracing::level_filters::LevelFilter;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;
use tracing_subscriber::{fmt, registry};

use crate::report::BARS;

#[derive(Args)]
#[command(next_help_heading = "Logging")]
pub struct LogFlags {
    /// error, warn, info or debug
    #[arg(
        long,
        global = true,
        env = "LANDFALL_LOG_LEVEL",
        default_value = "info",
        value_name = "LEVEL"
    )]
    log_level: LevelFilter,
    /// Lines of text, or one JSON object a line
    #[arg(
        long,
        global = true,
        env = "LANDFALL_LOG_FORMAT",
        default_value = "text",
        ignore_case = true,
        value_name = "FORMAT"
    )]
    log_format: LogFormat,
}

#[derive(Clone, Copy, ValueEnum)]
enum LogFormat {
    Text,
    Json,
}

impl LogFlags {
    pub fn start(&self) {
        // Libraries stay silent: they can log signed URLs, and their errors reach our own lines.
        let ours = Targets::new().with_target(env!("CARGO_CRATE_NAME"), self.log_level);
        let lines = fmt::layer().with_writer(|| AboveBars).with_target(false);
        let lines = match self.log_format {
            LogFormat::Text => lines.with_ansi(io::stderr().is_terminal()).boxed(),
            LogFormat::Json => lines.json().flatten_event(true).boxed(),
        };
        registry().with(lines.with_filter(ours)).init();
    }
}

/// Standard error, without tearing the progress bars.
struct AboveBars;

impl Write for AboveBars {
    /// A log that cannot be written, as on a full disk, must not stop the run.
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        let _ = BARS.suspend(|| io::stderr().write_all(line));
        Ok(line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
