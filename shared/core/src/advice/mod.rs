//! Words for support and merchants: what happened, what comes next, and what can be done.
//!
//! The API, the pages, the command line and the service's own events all take their sentences from here.
//! They hold only fixed text, counts and times, so nothing can leak through them.
//!
//! It uses the other folders, and none of them uses it.

mod delivery;
mod failure;
mod job;
mod webhook;

pub use delivery::{Advice, Offer};
pub use failure::Failure;
pub use job::{job_has_failures, job_shortfalls, skip_explanation};
pub use webhook::{WebhookLookup, WebhookStatus};
