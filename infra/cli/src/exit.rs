//! How a command ends: its message and its exit code.

use crate::output;
use hookledger_wire::problem::Problem;
use std::{io, process::ExitCode};

pub const HELP: &str = "Exit codes: 0 success, 1 refused or some rows failed, 2 usage, 3 key missing, wrong or too weak, \
                        4 not found, 5 service unreachable.";

#[derive(Debug, thiserror::Error)]
pub enum Failure {
    /// The arguments, or a file that they name, cannot be used.
    #[error("{0}")]
    Usage(String),
    #[error("{}: {}", .0.code, .0.detail)]
    Refused(Problem),
    /// No answer from the service itself. `transient` when another try may get one.
    #[error("{why}")]
    Unreachable { why: String, transient: bool },
}

impl Failure {
    pub fn usage(why: impl ToString) -> anyhow::Error {
        Self::Usage(why.to_string()).into()
    }

    pub fn is_transient(&self) -> bool {
        match self {
            Self::Usage(_) => false,
            Self::Refused(problem) => is_transient_status(problem.status),
            Self::Unreachable { transient, .. } => *transient,
        }
    }

    fn code(&self) -> u8 {
        match self {
            Self::Usage(_) => 2,
            Self::Refused(Problem { status: 401 | 403, .. }) => 3,
            Self::Refused(Problem { status: 404, .. }) => 4,
            Self::Refused(_) if !self.is_transient() => 1,
            Self::Refused(_) | Self::Unreachable { .. } => 5,
        }
    }
}

pub fn is_transient_status(status: u16) -> bool {
    status == 429 || status >= 500
}

pub fn report(result: anyhow::Result<()>) -> ExitCode {
    let Err(error) = result else { return ExitCode::SUCCESS };
    if error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe) {
        return ExitCode::SUCCESS;
    }
    output::note(format_args!("error: {error:#}"));
    ExitCode::from(error.downcast_ref().map_or(1, Failure::code))
}
