//! What a merchant may see. Each field is copied by name, so a new stored field stays hidden until it is added here.

mod delivery;
mod endpoint;

pub use delivery::*;
pub use endpoint::*;
