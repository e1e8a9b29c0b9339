//! The rules of hookledger. Nothing here does I/O or reads a clock: callers pass `now` in.
//!
//! - An **event** is what a publisher sent, stored once.
//! - A **webhook** is one merchant's subscription: a URL, a secret and the event types it wants.
//! - A **dispatch**, or **row**, is one event on its way to one webhook. Merchants call it a delivery.
//! - An **attempt** is one POST of a row.
//! - A **replay** is an attempt that an operator asked for.

pub mod access;
pub mod address;
pub mod advice;
pub mod allowance;
pub mod audit;
pub mod backoff;
pub mod bounded;
pub mod breaker;
pub mod cause;
pub mod controls;
pub mod credentials;
pub mod digest;
pub mod dispatch;
pub mod endpoint;
pub mod envelope;
pub mod event;
pub mod filter;
pub mod id;
pub mod job;
pub mod merchant;
pub mod named;
pub mod outbound;
pub mod rate_limit;
pub mod rejected;
pub mod replay_policy;
pub mod routing;
pub mod seal;
pub mod signing;
pub mod subscription;
pub mod tally;
pub mod time;
pub mod token;
pub mod transition;
pub mod verdict;
pub mod webhook;

#[cfg(test)]
mod tests;

/// Lets serde leave a default value out of a stored item, which is billed by size.
fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
