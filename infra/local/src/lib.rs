//! The whole service in one process, for `hookledger dev` and the tests.
//!
//! The real handlers get real Lambda events, and call AWS through the real SDK clients. Those calls end in the
//! [`cloud`], which builds its tables, queues and mappings from the embedded `template.yaml`.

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
