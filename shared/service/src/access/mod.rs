//! Keys, sessions and portal links.

mod authenticate;
mod keys;

pub(crate) use authenticate::RecentKeys;
pub use authenticate::Session;
