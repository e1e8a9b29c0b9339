//! Keys, sessions, portal links, and the tokens of forms.

mod authenticate;
mod forms;
mod keys;
mod sessions;

pub(crate) use authenticate::RecentKeys;
pub use forms::{EditableWebhook, FormKey, Submission};
pub use sessions::Session;
