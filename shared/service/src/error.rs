//! How a use case failed, which decides whether to try again.

use hookledger_core::access::Forbidden;
use hookledger_core::access::allowance::Exceeded;
use hookledger_core::delivery::replay::Refusal;
use hookledger_core::event::envelope::EnvelopeError;
use hookledger_queue::QueueError;
use hookledger_store::StoreError;
use hookledger_wire::problem::Problem;

/// Why a use case failed.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    /// The request is at fault, and would be refused again.
    #[error(transparent)]
    Refused(Box<Problem>),
    /// We are at fault, and it may work next time.
    #[error("{0}")]
    Fault(String),
    /// An item that the request needs is damaged, or in a later release's format. The store has raised the alarm.
    #[error("{0}")]
    Unreadable(String),
}

/// The result of a use case.
pub type Result<T> = std::result::Result<T, Error>;

impl Error {
    /// What to tell the caller. A fault is logged instead.
    pub fn into_problem(self) -> Problem {
        match self {
            Self::Refused(problem) => *problem,
            Self::Unreadable(_) => {
                let detail = "a stored item that this request needs cannot be read; the service's logs name it";
                Problem::new(500, "unreadable_item", detail)
            }
            fault => {
                fault.report();
                Problem::unavailable()
            }
        }
    }

    pub(crate) fn report(&self) {
        if !matches!(self, Self::Unreadable(_)) {
            tracing::error!(cause = %self, "fault");
            crate::metrics::count(&[("Faults", 1)]);
        }
    }
}

/// For work that something else will finish if this try fails.
pub(crate) fn reported<T>(result: std::result::Result<T, impl Into<Error>>) -> Option<T> {
    result.map_err(|error| error.into().report()).ok()
}

macro_rules! convert {
    ($($source:ty),+ => $convert:expr) => {$(
        impl From<$source> for Error {
            fn from(source: $source) -> Self {
                let convert: fn($source) -> Self = $convert;
                convert(source)
            }
        }
    )+};
}

convert!(Problem, Forbidden, Refusal, EnvelopeError => |source| Self::Refused(Box::new(Into::into(source))));
convert!(Exceeded => |source| Problem::new(429, "too_many_requests", source).into());
convert!(QueueError => |source| Self::Fault(source.to_string()));
convert!(StoreError => |source| match source {
    StoreError::Unreadable(_) => Self::Unreadable(source.to_string()),
    _ => Self::Fault(source.to_string()),
});
