//! Create, change, switch, rotate, test and delete.

use super::credentials;
use super::settings::{Draft, text};
use crate::error::reported;
use crate::sending::Destination;
use crate::{Result, Service};
use hookledger_core::access::{Actor, Configure, Grant, Operate};
use hookledger_core::audit::{Action, AuditEntry};
use hookledger_core::envelope::check_payload;
use hookledger_core::id::{Uid, WebhookId};
use hookledger_core::job::{JobKind, Plan};
use hookledger_core::outbound::Message;
use hookledger_core::signing::Secret;
use hookledger_core::time::{DAY, Time};
use hookledger_core::webhook::{Credentials, DisabledReason, Standing, Webhook};
use hookledger_store::{MAX_ROUNDS, StoreError, Write, pause};
use hookledger_wire::merchant_views::{NewSecret, TestResult};
use hookledger_wire::problem::Problem;
use hookledger_wire::requests::{RotateSecret, SendTest, WebhookSettings};
use hookledger_wire::views::WebhookView;
use std::time::Duration;

const MAX_GRACE: Duration = Duration::from_secs(30 * 86_400);

/// Another merchant's webhook looks like none at all.
pub(super) fn check_visible(webhook: &Webhook, actor: &Actor) -> Result<()> {
    if webhook.is_deleted() || !actor.sees(&webhook.merchant_id) {
        Err(Problem::not_found("webhook").into())
    } else {
        Ok(())
    }
}

fn audited(action: Action, actor: &Actor, webhook: &Webhook, now: Time, detail: Option<String>) -> Vec<Write> {
    vec![Write::insert(&AuditEntry { detail, ..AuditEntry::about_webhook(action, actor, webhook, now) })]
}

impl Service {
    pub async fn create_webhook(&self, by: &Grant<Configure>, settings: &WebhookSettings) -> Result<WebhookView> {
        let secret =
            settings.secret.as_deref().map(str::parse).transpose().map_err(|why| Problem::invalid("secret", why))?;
        let secret = secret.unwrap_or_else(Secret::generate);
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
        let mut webhook = Webhook::new(merchant_id, self.now());
        let mut draft = Draft { webhook: &mut webhook, credentials: Credentials::new(secret), given: Vec::new() };
        draft.apply(settings, actor, self.allowed_networks.of(actor.party()))?;
        self.check_hosts(settings, actor.party()).await?;
        draft.webhook.seal(&draft.credentials, self.data_key().await?);
        Ok(webhook)
    }

    pub(super) async fn insert_webhook(&self, actor: &Actor, webhook: &Webhook) -> Result<()> {
        for round in 0..MAX_ROUNDS {
            pause(round).await;
            let entry =
                audited(Action::WebhookCreated, actor, webhook, self.now(), Some(format!("url: {}", webhook.url)));
            if self.commit(None, webhook.clone(), entry).await?.is_some() {
                return Ok(());
            }
        }
        Err(StoreError::Contended.into())
    }

    pub async fn update_webhook(
        &self,
        by: &Grant<Configure>,
        id: WebhookId,
        settings: &WebhookSettings,
    ) -> Result<WebhookView> {
        if settings.secret.is_some() {
            return Err(Problem::invalid("secret", "changes only by rotation; use rotate-secret").into());
        }
        self.check_hosts(settings, by.party()).await?;
        let (key, mut release) = (self.data_key().await?, None);
        let update = |webhook: &mut Webhook, now| {
            check_visible(webhook, by)?;
            if settings.merchant_id.as_ref().is_some_and(|id| id.0.trim() != webhook.merchant_id) {
                return Err(
                    Problem::invalid("merchant_id", "cannot change; create a webhook for the other merchant").into()
                );
            }
            let (before, old_limit) = (credentials(webhook, key)?, webhook.controls.rate_limit);
            let mut draft = Draft { credentials: before.clone(), webhook, given: Vec::new() };
            draft.apply(settings, by, self.allowed_networks.of(by.party()))?;
            let Draft { webhook, credentials, given } = draft;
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
            let limit_changed = old_limit.is_some() && old_limit != webhook.controls.rate_limit;
            release =
                limit_changed.then(|| self.new_job(Plan::new(JobKind::Release, Some(id), now), by, Some(webhook)));
            writes.extend(release.as_ref().map(Write::insert));
            Ok((!given.is_empty()).then_some(writes))
        };
        let webhook = self.change_webhook(id, update).await?;
        if let Some(job) = release {
            self.kick_off(&job, 0).await;
        }
        Ok(WebhookView::of(&webhook, by))
    }

    pub async fn delete_webhook(&self, by: &Grant<Operate>, id: WebhookId) -> Result<()> {
        let key = self.data_key().await?;
        let delete = |webhook: &mut Webhook, now| {
            check_visible(webhook, by)?;
            webhook.standing = Standing::Deleted { at: now, keep_until: now + self.retention };
            webhook.seal(&Credentials::new(Secret::generate()), key);
            Ok(Some(audited(Action::WebhookDeleted, by, webhook, now, None)))
        };
        self.change_webhook(id, delete).await.map(drop)
    }

    pub async fn set_active(&self, by: &Grant<Configure>, id: WebhookId, active: bool) -> Result<WebhookView> {
        let switch = |webhook: &mut Webhook, now| {
            check_visible(webhook, by)?;
            let action = match (active, webhook.is_active()) {
                (true, _) if webhook.needs_rotation => {
                    let detail =
                        "this webhook was imported without a valid secret; rotate its secret, then activate it";
                    return Err(Problem::conflict("secret_rotation_required", detail).into());
                }
                (true, _) => {
                    webhook.activate(now);
                    Action::WebhookActivated
                }
                (false, true) => {
                    webhook.disable(DisabledReason::Manual, now);
                    Action::WebhookDisabled
                }
                (false, false) => return Ok(None),
            };
            Ok(Some(audited(action, by, webhook, now, None)))
        };
        let webhook = self.change_webhook(id, switch).await?;
        let view = WebhookView::of(&webhook, by);
        reported(self.announce_switches(webhook, 0).await);
        Ok(view)
    }

    pub async fn rotate_secret(
        &self,
        by: &Grant<Configure>,
        id: WebhookId,
        request: RotateSecret,
    ) -> Result<NewSecret> {
        let grace = request.grace_seconds.map_or(DAY, |seconds| Duration::from_secs(seconds.into()));
        if grace > MAX_GRACE {
            return Err(
                Problem::invalid("grace_seconds", format_args!("must be at most {}", MAX_GRACE.as_secs())).into()
            );
        }
        let (key, secret) = (self.data_key().await?, request.secret.unwrap_or_else(Secret::generate));
        let rotate = |webhook: &mut Webhook, now| {
            check_visible(webhook, by)?;
            // Nobody has the placeholder secret of an import.
            let grace = if webhook.needs_rotation { Duration::ZERO } else { grace };
            let mut credentials = credentials(webhook, key)?;
            credentials.rotate(secret.clone(), grace, now);
            webhook.seal(&credentials, key);
            webhook.needs_rotation = false;
            webhook.reconfigured(now);
            let detail = format!("the old secret signs for {} s more", grace.as_secs());
            Ok(Some(audited(Action::SecretRotated, by, webhook, now, Some(detail))))
        };
        self.change_webhook(id, rotate).await?;
        Ok(NewSecret { secret: secret.to_string() })
    }

    pub async fn test_webhook(&self, by: &Grant<Configure>, id: WebhookId, request: SendTest) -> Result<TestResult> {
        let webhook = self.visible_webhook(by, id).await?;
        let event = text("event", request.event.as_deref().unwrap_or("webhook.test"))?;
        let payload = request.data.as_ref().map_or(r#"{"test":true}"#, |data| data.get());
        check_payload(payload)?;
        let (message_id, created_at) = (format!("test_{}", Uid::random()), self.now());
        let merchant_id = &webhook.merchant_id;
        let message = Message {
            id: &message_id,
            event: &event,
            event_id: &message_id,
            merchant_id,
            created_at,
            attempt: 1,
            payload,
        };
        let report = self.post(&Destination::of(&webhook, self.data_key().await?)?, &message, false).await?;
        let error_class = report.outcome.class();
        if error_class.is_none() {
            let note_fix = |webhook: &mut Webhook| {
                webhook.breaker.note_fix(report.ended_at);
                true
            };
            self.store.update(webhook, note_fix).await?;
        }
        Ok(TestResult {
            ok: error_class.is_none(),
            response_code: report.outcome.into(),
            latency_ms: report.latency_ms(),
            error_class,
        })
    }
}
