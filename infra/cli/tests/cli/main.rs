//! Runs the real binary against a stack in this process.

mod advice;
mod cost;
mod dev;
mod dispatches;
mod events;
mod harness;
mod import;
mod jobs;
mod listen;
mod program;
mod tutorial;
mod webhooks;

mod prelude {
    pub use crate::harness::{Cli, sample, start};
    pub use hookledger_tests::client::{assert_has, text};
    pub use serde_json::{Value, json};
}
