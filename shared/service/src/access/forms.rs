//! What the pages need so that a form acts once, on what its user saw.

use crate::error::reported;
use crate::key::LazyKey;
use crate::registry::Registry;
use crate::webhooks::credentials;
use crate::{Clock, Result, Service};
use hookledger_core::access::receipt::{Claim, Ending, MAX_ACTION_TIME, Receipt, SubjectLock};
use hookledger_core::access::{Configure, Grant};
use hookledger_core::digest::fingerprint;
use hookledger_core::id::{Uid, WebhookId};
use hookledger_core::seal::DataKey;
use hookledger_core::time::Time;
use hookledger_store::{Key, Store, Stored, Write, Written};
use hookledger_wire::problem::Problem;
use hookledger_wire::views::WebhookView;
use serde::{Serialize, de::DeserializeOwned};
use std::{collections::BTreeMap, time::Duration};
use tokio::time::{Instant, sleep};

/// How long a request waits for another one that is acting on the same form or subject.
const PATIENCE: Duration = Duration::from_secs(5);
const POLL_INTERVAL: Duration = Duration::from_millis(100);

/// Seals the tokens of forms, and nothing else.
#[derive(Clone)]
pub struct FormKey(DataKey);

impl FormKey {
    const PURPOSE: &str = "form";

    /// Text that only this stack can read or have made.
    pub fn seal(&self, value: &impl Serialize) -> String {
        self.0.seal(Self::PURPOSE, value)
    }

    /// `None` unless this stack sealed the text.
    pub fn open<T: DeserializeOwned>(&self, sealed: &str) -> Option<T> {
        self.0.open(Self::PURPOSE, sealed)
    }
}

/// One set of values, sent with one form.
pub struct Submission {
    pub form: Uid,
    pub values: Uid,
    pub form_expires_at: Time,
}

/// A webhook, with fingerprints of what its view hides, so that an editor can tell when that has changed.
pub struct EditableWebhook {
    pub view: WebhookView,
    pub secret_fingerprint: String,
    /// By the setting's name.
    pub hidden_settings: BTreeMap<&'static str, String>,
    /// By the header's name.
    pub hidden_headers: BTreeMap<String, String>,
}

/// Lets a posted form act once, on what its user saw.
pub struct Forms<'a> {
    store: &'a Store,
    clock: &'a dyn Clock,
    key: &'a LazyKey,
    registry: Registry<'a>,
}

impl<'a> Forms<'a> {
    pub(crate) fn new(service: &'a Service) -> Self {
        Self { store: &service.store, clock: &*service.clock, key: &service.key, registry: Registry::new(service) }
    }

    /// The key for the tokens of forms.
    pub async fn form_key(&self) -> Result<FormKey> {
        Ok(FormKey(self.key.get().await?.clone()))
    }

    /// Waits briefly while another submission of the form is in progress.
    pub async fn claim_form(&self, submission: &Submission) -> Result<Claim> {
        let deadline = Instant::now() + PATIENCE;
        while Instant::now() < deadline {
            let old = self.store.get::<Receipt>(Key::receipt(submission.form)).await?;
            let blank = || Receipt::new(submission.form, submission.form_expires_at);
            let mut receipt = old.as_ref().map_or_else(blank, |old| old.value.clone());
            match receipt.claim(submission.values, self.clock.now()) {
                Claim::InProgress => {}
                granted @ Claim::Granted { .. } => {
                    if self.wins(&Write::save(old.as_ref(), &receipt)).await? {
                        return Ok(granted);
                    }
                }
                repeat => return Ok(repeat),
            }
            sleep(POLL_INTERVAL).await;
        }
        Ok(Claim::InProgress)
    }

    /// If this fails, a repeat is told that the outcome is unknown.
    pub async fn finish_form(&self, submission: &Submission, ending: Ending) {
        let Some(Some(receipt)) = reported(self.store.get(Key::receipt(submission.form)).await) else { return };
        let finish = |receipt: &mut Receipt| {
            receipt.finish(submission.values, ending.clone());
            true
        };
        reported(self.store.update(receipt, finish).await);
    }

    /// Runs `action` while no other form acts on `subject`.
    pub async fn exclusively<T>(&self, subject: Uid, action: impl Future<Output = T>) -> Result<T> {
        let lock = self.lock(subject).await?;
        let outcome = action.await;
        // A lock that is left behind expires.
        reported(self.wins(&Write::delete(&lock)).await);
        Ok(outcome)
    }

    async fn lock(&self, subject: Uid) -> Result<Stored<SubjectLock>> {
        let deadline = Instant::now() + PATIENCE;
        while Instant::now() < deadline {
            let (old, now) = (self.store.get::<SubjectLock>(Key::subject_lock(subject)).await?, self.clock.now());
            if old.as_ref().is_none_or(|held| held.expires_at <= now) {
                let lock = SubjectLock { subject, expires_at: now + MAX_ACTION_TIME };
                let write = Write::save(old.as_ref(), &lock);
                if self.wins(&write).await? {
                    return Ok(write.stored(lock));
                }
            }
            sleep(POLL_INTERVAL).await;
        }
        let detail = "someone else is changing this right now, so nothing was done; try again in half a minute";
        Err(Problem::conflict("busy", detail).into())
    }

    /// Whether the write's condition held.
    async fn wins(&self, write: &Write) -> Result<bool> {
        Ok(matches!(self.store.write(std::slice::from_ref(write)).await.remove(0)?, Written::Done))
    }

    /// What the form that edits the webhook starts from.
    pub async fn webhook_to_edit(&self, by: &Grant<Configure>, id: WebhookId) -> Result<EditableWebhook> {
        let webhook = self.registry.visible_webhook(by, id).await?;
        let secrets = credentials(&webhook, self.key.get().await?)?;
        Ok(EditableWebhook {
            view: WebhookView::of(&webhook, by),
            secret_fingerprint: fingerprint_of(&secrets.secret),
            hidden_settings: BTreeMap::from([
                ("url", fingerprint_of(&secrets.url)),
                ("oauth2", fingerprint_of(&secrets.oauth2)),
                ("legacy_signature", fingerprint_of(&secrets.legacy_signature)),
            ]),
            hidden_headers: secrets.headers.iter().map(|(name, value)| (name.clone(), fingerprint_of(value))).collect(),
        })
    }
}

fn fingerprint_of(value: &impl Serialize) -> String {
    fingerprint(&serde_json::to_vec(value).expect("credentials are plain data"))
}
