//! How a command ends, and the exit code that says so.

use std::process::ExitCode;

use tracing::error;

use crate::run::BadChoice;

pub type Outcome = Result<(), Exit>;

pub enum Exit {
    /// 1: some of the work failed, and the command has said which.
    Incomplete,
    /// 2: bad usage or configuration.
    Usage(anyhow::Error),
    /// 3: the work could not start.
    NotStarted(anyhow::Error),
}

/// `?` means that the work could not start, unless the error is a [`BadChoice`].
impl<E: Into<anyhow::Error>> From<E> for Exit {
    fn from(error: E) -> Self {
        let error = error.into();
        match error.is::<BadChoice>() {
            true => Self::Usage(error),
            false => Self::NotStarted(error),
        }
    }
}

pub trait Usage<T> {
    /// Blames an error on the flags or the config.
    fn usage(self) -> Result<T, Exit>;
}

impl<T, E: Into<anyhow::Error>> Usage<T> for Result<T, E> {
    fn usage(self) -> Result<T, Exit> {
        self.map_err(|error| Exit::Usage(error.into()))
    }
}

pub fn code(outcome: Outcome) -> ExitCode {
    let (code, error) = match outcome {
        Ok(()) => return ExitCode::SUCCESS,
        Err(Exit::Incomplete) => return ExitCode::from(1),
        Err(Exit::Usage(error)) => (2, error),
        Err(Exit::NotStarted(error)) => (3, error),
    };
    error!("{error:#}");
    ExitCode::from(code)
}
