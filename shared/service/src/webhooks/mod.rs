//! Managing webhooks.

mod allowance;
mod commit;
mod directory;
mod import;
mod list;
mod manage;
mod rotate;
mod send_test;
mod settings;
mod switch;

pub(crate) use directory::{Directory, Roster};
pub(crate) use settings::{note, text};

use crate::{Error, Result};
use hookledger_core::seal::DataKey;
use hookledger_core::webhook::Webhook;
use hookledger_core::webhook::credentials::Credentials;

pub(crate) fn credentials(webhook: &Webhook, key: &DataKey) -> Result<Credentials> {
    webhook
        .credentials(key)
        .ok_or_else(|| Error::Fault(format!("the data key does not open the credentials of {}", webhook.id)))
}
