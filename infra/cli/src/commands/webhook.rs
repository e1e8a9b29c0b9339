//! `hookledger webhook`.

use super::import::Import;
use super::job::{Reactivate, Recover};
use super::webhook_settings::{Clearable, Settings};
use crate::api::{Api, Extent, NO_QUERY, Reply};
use crate::exit::Failure;
use crate::input;
use crate::output::{Output, cell, plain};
use anyhow::{Result, ensure};
use hookledger_core::{id::WebhookId, webhook::DisabledReason};
use hookledger_wire::merchant_views::{NewSecret, TestResult};
use hookledger_wire::problem::Problem;
use hookledger_wire::queries::{Flag, WebhookFilter};
use hookledger_wire::requests::{Identifier, RotateSecret, SETTINGS, SendTest, SetActive, WebhookSettings};
use hookledger_wire::views::WebhookView;
use serde_json::{json, value::RawValue};

pub const COLUMNS: &str = "id merchant=merchant_id url events active=is_actived failures=consecutive_failures \
                           failing_since disabled_reason";
const FIRST_FIELDS: &str = "id merchant_id merchant_name url events active=is_actived disabled_reason disabled_at \
                            disabled_by disabled_by_name old_secret_signs_until consecutive_failures failing_since \
                            description external_id";
const LAST_FIELDS: &str = "created_at updated_at secret";
const SHOWN_ONCE: &str = "Give the secret to the subscriber now: it is not shown again.";

#[derive(clap::Subcommand)]
pub enum Command {
    /// List webhooks, newest first
    List {
        /// Only this merchant's
        #[arg(long = "merchant", alias = "merchant-id")]
        merchant_id: Option<String>,
        /// Only those that are on, or with false those that are off
        #[arg(long = "active", value_name = "BOOL", num_args = 0..=1, default_missing_value = "true")]
        is_actived: Option<bool>,
        /// consecutive-failures, manual or legacy-secret-rotation-required
        #[arg(long, value_name = "REASON")]
        disabled_reason: Option<DisabledReason>,
        #[command(flatten)]
        extent: Extent,
    },
    /// Show a webhook
    #[command(visible_alias = "show")]
    Get { id: WebhookId },
    /// Create a webhook. Its secret is shown only this once
    #[command(mut_arg("url", |url| url.required(true)))]
    Create {
        /// Whose events it gets. A merchant's own key may leave it out
        #[arg(long, alias = "merchant-id", value_name = "MERCHANT_ID")]
        merchant: Option<String>,
        /// whsec_ and base64, or @FILE. Default: one is generated
        #[arg(long, value_parser = input::text)]
        secret: Option<String>,
        #[command(flatten)]
        settings: Settings,
    },
    /// Change the settings that are given, and leave the rest
    Update {
        id: WebhookId,
        /// Remove these settings
        #[arg(long, value_name = "SETTING", value_delimiter = ',')]
        clear: Vec<Clearable>,
        #[command(flatten)]
        settings: Settings,
    },
    /// Delete a webhook. Its deliveries stay in the ledger
    Delete { id: WebhookId },
    /// Switch a webhook on
    #[command(alias = "enable")]
    Activate { id: WebhookId },
    /// Switch a webhook off. Its events are kept for `recover`
    #[command(alias = "deactivate")]
    Disable { id: WebhookId },
    /// Send one signed POST now, even when disabled. Exits with 1 if it fails
    Test {
        id: WebhookId,
        /// Default webhook.test
        #[arg(long, value_name = "TYPE")]
        event: Option<String>,
        /// The payload, or @FILE
        #[arg(long, value_name = "JSON", value_parser = input::json)]
        data: Option<Box<RawValue>>,
    },
    /// Replace the signing secret
    RotateSecret {
        id: WebhookId,
        /// How long the old secret signs too. Default 86400; 0 revokes it at once
        #[arg(long, value_name = "N")]
        grace_seconds: Option<u32>,
        /// whsec_ and base64, or @FILE. Default: one is generated
        #[arg(long, value_parser = input::text)]
        secret: Option<String>,
    },
    /// Create webhooks from a CSV or JSON file. Importing it again creates nothing new
    Import(Import),
    /// Replay a webhook's failed deliveries, and send the events that it missed
    Recover(Recover),
    /// Activate and recover every webhook that was disabled automatically since a time
    Reactivate(Reactivate),
}

impl Command {
    pub async fn run(self, api: &Api, out: Output) -> Result<()> {
        match self {
            Self::List { merchant_id, is_actived, disabled_reason, extent } => {
                let is_actived = is_actived.map(|active| if active { Flag::True } else { Flag::False });
                let filter = WebhookFilter { merchant_id, is_actived, disabled_reason };
                out.list::<WebhookView>(&api.list("/webhook", &filter, &extent).await?, COLUMNS)
            }
            Self::Get { id } => show(out, &api.get(&format!("/webhook/{id}"), NO_QUERY).await?),
            Self::Create { merchant, secret, settings } => {
                let body = WebhookSettings { merchant_id: merchant.map(Identifier), secret, ..settings.request()? };
                show(out, &api.post("/webhook", &body).await?).inspect(|()| out.hint(SHOWN_ONCE))
            }
            Self::Update { id, clear, settings } => {
                let body = settings.changes(&clear)?;
                ensure!(!body.is_empty(), Failure::Usage("name a setting to change; --help lists them".into()));
                show(out, &api.patch(&format!("/webhook/{id}"), &body).await?)
            }
            Self::Delete { id } => out.show(&api.delete(&format!("/webhook/{id}")).await?, |_| format!("Deleted {id}")),
            Self::Activate { id } => {
                show(out, &switch(api, id, true).await?)?;
                out.hint(format_args!("To send what it missed: hookledger webhook recover {id}"));
                Ok(())
            }
            Self::Disable { id } => show(out, &switch(api, id, false).await?),
            Self::Test { id, event, data } => {
                let reply = api.post(&format!("/webhook/{id}/test"), &SendTest { event, data }).await?;
                let shown = out.details::<TestResult>(&reply, "ok response_code latency_ms error_class cause");
                let result: TestResult = reply.view()?;
                ensure!(result.ok, "the test failed: {}", cell(&json!(result.error_class)));
                shown
            }
            Self::RotateSecret { id, grace_seconds, secret } => {
                // Refused as the API would, because clap's error would repeat the secret.
                let refused =
                    |why| Failure::Refused(Problem::invalid("secret", format_args!("is not accepted: {why}")));
                let request = RotateSecret {
                    grace_seconds,
                    secret: secret.map(|typed| typed.parse()).transpose().map_err(refused)?,
                };
                let reply = api.post(&format!("/webhook/{id}/rotate-secret"), &request).await?;
                let NewSecret { secret } = reply.view()?;
                out.show(&reply, |_| plain(&secret)).inspect(|()| out.hint(SHOWN_ONCE))
            }
            Self::Import(import) => import.run(api, out).await,
            Self::Recover(recover) => recover.run(api, out).await,
            Self::Reactivate(reactivate) => reactivate.run(api, out).await,
        }
    }
}

/// Shows every setting. Those that have no place among the first or last fields go between them.
fn show(out: Output, webhook: &Reply) -> Result<()> {
    let is_placed = |name: &&str| FIRST_FIELDS.split(' ').chain(LAST_FIELDS.split(' ')).any(|field| field == *name);
    let others: Vec<_> = SETTINGS.iter().map(|setting| setting.name).filter(|name| !is_placed(name)).collect();
    out.details::<WebhookView>(webhook, &format!("{FIRST_FIELDS} {} {LAST_FIELDS}", others.join(" ")))
}

async fn switch(api: &Api, id: WebhookId, active: bool) -> Result<Reply> {
    api.patch(&format!("/webhook/{id}/active"), &SetActive { is_actived: active }).await
}
