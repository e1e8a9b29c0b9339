//! Creating, changing and deleting a webhook.

use super::settings::{Draft, text};
use super::{Webhooks, credentials};
use crate::Result;
use crate::registry::check_visible;
use hookledger_core::access::{Actor, Configure, Grant, Operate};
use hookledger_core::audit::{Action, AuditEntry};
use hookledger_core::id::WebhookId;
use hookledger_core::job::{JobKind, Plan};
use hookledger_core::time::Time;
use hookledger_core::webhook::credentials::Credentials;
use hookledger_core::webhook::signing::Secret;
use hookledger_core::webhook::{Status, Webhook};
use hookledger_store::{Retries, Write};
use hookledger_wire::problem::Problem;
use hookledger_wire::requests::WebhookSettings;
use hookledger_wire::views::WebhookView;
use serde_json::json;

pub(super) fn audited(
    action: Action,
    actor: &Actor,
    webhook: &Webhook,
    now: Time,
    detail: Option<String>,
) -> Vec<Write> {
    vec![Write::insert(&AuditEntry { detail, ..AuditEntry::about_webhook(action, actor, webhook, now) })]
}

impl Webhooks<'_> {
    /// The view holds the secret, which is never shown again.
    pub async fn create_webhook(&self, by: &Grant<Configure>, settings: &WebhookSettings) -> Result<WebhookView> {
        let secret =
            settings.secret.as_deref().map(str::parse).transpose().map_err(|why| Problem::invalid("secret", why))?;
        let secret = secret.unwrap_or_else(Secret::generate);
        self.spend_allowance(by).await?;
        let webhook = self.draft_webhook(by, settings, secret.clone()).await?;
        self.insert_webhook(by, &webhook).await?;
        Ok(WebhookView { secret: Some(secret.to_string()), ..WebhookView::of(&webhook, by) })
    }

    pub(super) async fn draft_webhook(
        &self,
        actor: &Actor,
        settings: &WebhookSettings,
        secret: Secret,
    ) -> Result<Webhook> {
        let merchant_id = settings.merchant_id.as_ref().map(|id| &id.0).or(actor.merchant_id.as_ref());
        let merchant_id = text("merchant_id", merchant_id.ok_or(Problem::invalid("merchant_id", "is missing"))?)?;
        if !actor.sees(&merchant_id) {
            return Err(Problem::forbidden("`merchant_id` must be your own, or left out").into());
        }
        if settings.url.is_none() {
            return Err(Problem::invalid("url", "is missing").into());
        }
        let mut webhook = Webhook::new(merchant_id, self.clock.now());
        let mut draft = Draft { webhook: &mut webhook, credentials: Credentials::new(secret), given: Vec::new() };
        draft.apply(settings, actor, self.allowed_networks.of(actor.party()))?;
        self.check_hosts(settings, actor.party()).await?;
        draft.webhook.seal(&draft.credentials, self.key.get().await?);
        Ok(webhook)
    }

    pub(super) async fn insert_webhook(&self, actor: &Actor, webhook: &Webhook) -> Result<()> {
        let mut retries = Retries::default();
        loop {
            retries.wait().await?;
            let entry = audited(
                Action::WebhookCreated,
                actor,
                webhook,
                self.clock.now(),
                Some(format!("url: {}", webhook.url)),
            );
            if self.registry.commit(None, webhook.clone(), entry).await?.is_some() {
                return Ok(());
            }
        }
    }

    /// Changes only the settings that are given.
    pub async fn update_webhook(
        &self,
        by: &Grant<Configure>,
        id: WebhookId,
        settings: &WebhookSettings,
    ) -> Result<WebhookView> {
        if settings.secret.is_some() {
            return Err(Problem::invalid("secret", "changes only by rotation; use rotate-secret").into());
        }
        self.spend_allowance(by).await?;
        self.check_hosts(settings, by.party()).await?;
        let (key, mut release) = (self.key.get().await?, None);
        let update = |webhook: &mut Webhook, now| {
            check_visible(webhook, by)?;
            if settings.merchant_id.as_ref().is_some_and(|id| id.0.trim() != webhook.merchant_id) {
                return Err(
                    Problem::invalid("merchant_id", "cannot change; create a webhook for the other merchant").into()
                );
            }
            let (before, old) = (credentials(webhook, key)?, webhook.clone());
            let mut draft = Draft { credentials: before.clone(), webhook, given: Vec::new() };
            draft.apply(settings, by, self.allowed_networks.of(by.party()))?;
            let Draft { webhook, credentials, given } = draft;
            release = None;
            if json!([&credentials, &webhook]) == json!([&before, &old]) {
                return Ok(None);
            }

            let mut detail = format!("set {}", given.join(", "));
            if credentials.url != before.url {
                detail += &format!("; the url is now {}", webhook.url);
            }
            if (&credentials.url, &credentials.headers, &credentials.oauth2)
                != (&before.url, &before.headers, &before.oauth2)
            {
                webhook.reconfigured(now);
            }
            webhook.seal(&credentials, key);
            let mut writes = audited(Action::WebhookUpdated, by, webhook, now, Some(detail));
            if old.controls.rate_limit.is_some_and(|limit| Some(limit) != webhook.controls.rate_limit)
                && let Some(start) = webhook.plan_release(by.party(), now)
            {
                let job = self.jobs.new_job(Plan::new(JobKind::Release, Some(id), now), by, Some(webhook));
                writes.push(Write::insert(release.insert(job.starting_at(start))));
            }
            Ok(Some(writes))
        };
        let webhook = self.registry.change_webhook(id, update).await?;
        if let Some(job) = release {
            self.jobs.kick_off(&job).await;
        }
        Ok(WebhookView::of(&webhook, by))
    }

    /// Destroys its credentials. Its deliveries stay in the ledger.
    pub async fn delete_webhook(&self, by: &Grant<Operate>, id: WebhookId) -> Result<()> {
        let key = self.key.get().await?;
        let delete = |webhook: &mut Webhook, now| {
            check_visible(webhook, by)?;
            webhook.status = Status::Deleted { at: now, keep_until: now + self.retention };
            webhook.seal(&Credentials::new(Secret::generate()), key);
            Ok(Some(audited(Action::WebhookDeleted, by, webhook, now, None)))
        };
        self.registry.change_webhook(id, delete).await.map(drop)
    }
}
