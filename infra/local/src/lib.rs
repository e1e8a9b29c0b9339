//! The whole service in one process, for `hookledger dev` and the tests.
//!
//! The real handlers get real Lambda events, and call AWS through the real SDK clients. Those calls end in the
//! [`cloud`], which builds its tables, queues and mappings from the embedded `template.yaml`.
//!
//! It listens only on loopback, writes only to its data directory, and never reads the user's AWS configuration. Its
//! POSTs to subscribers are real, unless the stack is **simulated**. No Lambda links this crate.

mod clock;
pub mod cloud;
mod control;
mod disk;
pub mod functions;
mod gateway;
pub mod network;
mod poller;
pub mod prices;
mod stack;
pub mod template;

pub use stack::{Options, Stack};
