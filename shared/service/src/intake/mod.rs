//! Events coming in: stored once, then turned into rows.

mod accept;
mod fan_out;
mod http;
mod queue;
mod rejected;

pub(crate) use accept::Accepted;
