//! Events coming in: stored once, then turned into deliveries.

mod accept;
mod fan_out;
mod http;
mod missed;
mod queue;
mod rejected;
mod route;

pub(crate) use accept::Accepted;
pub(crate) use fan_out::Targets;
