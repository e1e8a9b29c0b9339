//! Creating and editing a webhook and rotating its secret, for operators and merchant admins alike.

use super::edit::{Clash, Current};
use super::frame::{Done, Frame};
use super::version::{Aspect, Version};
use super::visit::{Page, Visit};
use super::{settings, table::Table};
use crate::extract::Answer;
use askama::Template;
use axum::Extension;
use axum::response::IntoResponse;
use hookledger_core::access::Configure;
use hookledger_core::{id::WebhookId, time::Time};
use hookledger_wire::merchant_views::Endpoint;
use hookledger_wire::problem::Problem;
use hookledger_wire::views::WebhookView;

pub fn add(table: &mut Table) {
    table.get("/webhooks/new", new);
    table.post("/webhooks/new", create);
    table.get("/webhooks/{id}/edit", edit);
    table.post("/webhooks/{id}/edit", update);
    table.get("/webhooks/{id}/rotate", rotation);
    table.post("/webhooks/{id}/rotate", rotate);
}

/// The webhook in the path.
pub async fn named<P>(visit: &Visit<P>) -> Answer<WebhookView> {
    Ok(visit.service.ledger().webhook(&visit.by.grant()?, visit.id()?).await?)
}

#[derive(Template)]
#[template(path = "settings.html")]
struct Settings<'a> {
    frame: &'a Frame,
    /// `None` for a new webhook.
    existing: Option<WebhookId>,
    clashes: Vec<Clash>,
}

#[derive(Template)]
#[template(path = "secret.html")]
struct SecretPage<'a> {
    frame: &'a Frame,
    webhook: WebhookId,
    secret: String,
    /// The webhook after a rotation.
    rotated: Option<Endpoint>,
    grace_end: Option<Time>,
}

async fn new(visit: Visit<Configure>) -> Page {
    Ok(visit.frame.show(Settings { frame: &visit.frame, existing: None, clashes: Vec::new() }))
}

async fn create(visit: Visit<Configure>) -> Page {
    let created = async {
        Ok(visit.service.webhooks().create_webhook(&visit.by, &settings::changes(visit.form(), None)?).await?)
    };
    match created.await {
        Ok(WebhookView { endpoint, secret, .. }) => {
            let secret = secret.unwrap_or_default();
            Ok(visit.frame.show(SecretPage {
                frame: &visit.frame,
                webhook: endpoint.id,
                secret,
                rotated: None,
                grace_end: None,
            }))
        }
        Err(failure) => {
            let mut visit = visit.refused(failure);
            settings::forget_credentials(&mut visit.frame.form, &visit.seen);
            new(visit).await
        }
    }
}

async fn current(visit: &Visit<Configure>) -> Answer<Current> {
    Ok(Current::of(visit.service.forms().webhook_to_edit(&visit.by, visit.id()?).await?))
}

async fn edit(mut visit: Visit<Configure>) -> Page {
    let current = current(&visit).await?;
    visit.frame.form = current.form.clone();
    edit_page(visit.frame, &current, Vec::new())
}

/// `frame.form` holds the `current` settings, with any changes that were refused.
fn edit_page(mut frame: Frame, current: &Current, clashes: Vec<Clash>) -> Page {
    let seen = current.seen();
    settings::forget_credentials(&mut frame.form, &seen);
    *frame.seen() = seen;
    Ok(frame.show(Settings { frame: &frame, existing: Some(current.webhook.view.endpoint.id), clashes }))
}

async fn update(visit: Visit<Configure>) -> Page {
    // Read before the lock too, so that nobody locks what they may not see.
    let id = named(&visit).await?.endpoint.id;
    visit.service.clone().forms().exclusively(id.0, merge_and_save(visit, id)).await?
}

async fn merge_and_save(mut visit: Visit<Configure>, id: WebhookId) -> Page {
    let before = current(&visit).await?;
    let merged = before.merge(visit.form(), &visit.seen);
    visit.frame.form = merged.form;
    if !merged.clashes.is_empty() {
        let detail = "someone else changed the same settings since you opened this form, so nothing was saved";
        let visit = visit.refused(Problem::conflict("changed_meanwhile", detail).into());
        return edit_page(visit.frame, &before, merged.clashes);
    }
    let saved: Answer<WebhookView> = async {
        let changes = settings::changes(visit.form(), Some(&before.webhook.view))?;
        Ok(visit.service.webhooks().update_webhook(&visit.by, id, &changes).await?)
    }
    .await;
    let next_page = match saved {
        Ok(webhook) if webhook.endpoint.is_actived => format!("/webhooks/{id}"),
        Ok(_) => format!("/webhooks/{id}/repair"),
        Err(failure) => return edit_page(visit.refused(failure).frame, &before, Vec::new()),
    };
    // Someone who goes back to this form and changes it again has seen what they just saved.
    if let Ok(after) = current(&visit).await {
        visit.seen.follow(&before.seen(), &after.seen());
    }
    let done = visit.done(next_page, Done::Saved)?;
    Ok((Extension(visit.seen), done).into_response())
}

#[derive(Template)]
#[template(path = "rotate.html")]
struct Rotation<'a> {
    frame: &'a Frame,
    endpoint: Endpoint,
    grace_end: Option<Time>,
}

/// Until when the secret from before the last rotation signs, if it still does.
fn grace_end(endpoint: &Endpoint, now: Time) -> Option<Time> {
    endpoint.old_secret_signs_until.filter(|until| *until > now)
}

async fn rotation(mut visit: Visit<Configure>) -> Page {
    let webhook = visit.service.forms().webhook_to_edit(&visit.by, visit.id()?).await?;
    visit.frame.bind(Version::of_secret(&webhook));
    let endpoint = webhook.view.endpoint;
    Ok(visit.frame.show(Rotation { frame: &visit.frame, grace_end: grace_end(&endpoint, visit.frame.now), endpoint }))
}

async fn rotate(visit: Visit<Configure>) -> Page {
    let webhook = visit.id()?;
    let rotated = async { visit.service.webhooks().rotate_secret(&visit.by, webhook, visit.form().parse()?).await };
    match visit.if_unchanged(Aspect::Secret, rotated).await {
        Ok(new) => {
            // The secret must be shown even if this read fails.
            let rotated = named(&visit).await.ok().map(|webhook| webhook.endpoint);
            let grace_end = rotated.as_ref().and_then(|endpoint| grace_end(endpoint, visit.service.now()));
            Ok(visit.frame.show(SecretPage { frame: &visit.frame, webhook, secret: new.secret, rotated, grace_end }))
        }
        Err(failure) => rotation(visit.refused(failure)).await,
    }
}
