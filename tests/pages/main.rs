//! The console and the portal, over plain HTTP.

mod edits;
mod forms;
mod leaks;
mod lists;
mod once;
mod roles;
mod scene;
mod sessions;
mod truth;
mod visitor;

/// What every test module uses.
mod prelude {
    pub use crate::scene::{MERCHANT, Scene, page_paths};
    pub use crate::visitor::{Shown, Visitor};
    pub use hookledger_tests::client::{Response, assert_has, text};
    pub use hookledger_tests::world::World;
    pub use serde_json::json;
}
