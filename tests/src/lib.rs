//! What the end-to-end tests, the fault simulation and the benchmarks share.

pub mod client;
pub mod faults;
pub mod iam;
pub mod receiver;
pub mod world;

/// An event of about 1 KB, on which the billing budget is defined.
pub const EVENT_1K: &str = include_str!("../events/payment-1k.json");
