//! End-to-end tests: the real handlers and SDK clients, the local cloud, and subscribers on loopback.

mod results;

/// What every test module uses.
mod prelude {
    pub use hookledger_core::time::Time;
    pub use hookledger_local::functions::Function;
    pub use hookledger_tests::client::{assert_has, text};
    pub use hookledger_tests::faults::Fault;
    pub use hookledger_tests::receiver::{Answer, Gate, Receiver};
    pub use hookledger_tests::world::World;
    pub use serde_json::{Value, json};

    pub fn time(value: &Value) -> Time {
        text(value).parse().unwrap()
    }

    /// One member of each item.
    pub fn column(items: &[Value], name: &str) -> Value {
        items.iter().map(|item| item[name].clone()).collect()
    }
}
