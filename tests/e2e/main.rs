//! End-to-end tests: the real handlers and SDK clients, the local cloud, and subscribers on loopback.

mod advice;
mod aws_rules;
mod budget;
mod controls;
mod crashes;
mod deactivation;
mod filters;
mod format;
mod intake;
mod isolation;
mod leaks;
mod limits;
mod lists;
mod powers;
mod rate_limit;
mod recover;
mod replay;
mod results;
mod roles;
mod sharing;
mod subscribers;
mod tables;
mod webhooks;

/// What every test module uses.
mod prelude {
    pub use hookledger_core::time::Time;
    pub use hookledger_local::functions::Function;
    pub use hookledger_tests::client::{Response, assert_has, text};
    pub use hookledger_tests::faults::Fault;
    pub use hookledger_tests::receiver::{Answer, Gate, Receiver};
    pub use hookledger_tests::world::{Hook, World};
    pub use serde_json::{Value, json};

    pub fn time(value: &Value) -> Time {
        text(value).parse().unwrap()
    }

    /// One member of each item.
    pub fn column(items: &[Value], name: &str) -> Value {
        items.iter().map(|item| item[name].clone()).collect()
    }
}
