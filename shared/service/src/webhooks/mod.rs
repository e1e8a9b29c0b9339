//! Managing webhooks.

mod commit;
mod directory;
mod import;
mod list;
mod manage;
mod settings;

pub(crate) use directory::Directory;
pub(crate) use settings::{note, text};

use crate::{Error, Result};
use hookledger_core::seal::DataKey;
use hookledger_core::webhook::{Credentials, Webhook};

pub(crate) fn credentials(webhook: &Webhook, key: &DataKey) -> Result<Credentials> {
    webhook
        .credentials(key)
        .ok_or_else(|| Error::Fault(format!("the data key does not open the credentials of {}", webhook.id)))
}
