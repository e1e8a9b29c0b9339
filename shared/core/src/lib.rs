//! The rules of hookledger. Nothing here does I/O or reads a clock: callers pass `now` in.
//!
//! Each folder is one concept, and uses only those above it:
//!
//! | Folder | Concept |
//! |---|---|
//! | [`access`] | Who may do what |
//! | [`attempt`] | One POST, and what its result means |
//! | [`webhook`] | One merchant's subscription |
//! | [`event`] | What a publisher sent |
//! | [`audit`] | The record of what people did |
//! | [`delivery`] | One event on its way to one webhook |
//! | [`job`] | Work that is too long for one request |
//! | [`advice`] | Sentences about all of these, for support and merchants |
//!
//! The other modules are plain tools, which any folder may use.

pub mod access;
pub mod advice;
pub mod attempt;
pub mod audit;
pub mod delivery;
pub mod digest;
pub mod event;
pub mod id;
pub mod input;
pub mod job;
pub mod named;
pub mod outbox;
pub mod seal;
pub mod time;
pub mod webhook;

#[cfg(test)]
mod tests;

/// Lets serde leave a default value out of a stored item, which is billed by size.
fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
