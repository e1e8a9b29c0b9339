//! Creating and editing a webhook and rotating its secret, for operators and merchant admins alike.

use super::frame::{Done, Frame};
use super::visit::{Page, Visit};
use super::{form::Form, settings, table::Table};
use crate::extract::{Answer, Failure};
use askama::Template;
use hookledger_core::access::Configure;
use hookledger_core::id::WebhookId;
use hookledger_wire::merchant_views::Endpoint;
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
    Ok(visit.service.webhook(&visit.by.grant()?, visit.id()?).await?)
}

#[derive(Template)]
#[template(path = "settings.html")]
struct Settings<'a> {
    frame: &'a Frame,
    /// `None` for a new webhook.
    existing: Option<WebhookId>,
}

#[derive(Template)]
#[template(path = "secret.html")]
struct SecretPage<'a> {
    frame: &'a Frame,
    webhook: WebhookId,
    secret: String,
}

async fn new(visit: Visit<Configure>) -> Page {
    Ok(visit.frame.show(Settings { frame: &visit.frame, existing: None }))
}

async fn create(visit: Visit<Configure>) -> Page {
    let blank = Form::default();
    let created =
        async { Ok(visit.service.create_webhook(&visit.by, &settings::changes(visit.form(), &blank)?).await?) };
    match created.await {
        Ok(WebhookView { endpoint, secret, .. }) => {
            let secret = secret.unwrap_or_default();
            Ok(visit.frame.show(SecretPage { frame: &visit.frame, webhook: endpoint.id, secret }))
        }
        Err(failure) => settings_refused(visit, failure, &blank, None),
    }
}

async fn edit(mut visit: Visit<Configure>) -> Page {
    visit.frame.form = settings::as_form(&named(&visit).await?);
    Ok(visit.frame.show(Settings { frame: &visit.frame, existing: Some(visit.id()?) }))
}

async fn update(visit: Visit<Configure>) -> Page {
    let (id, shown) = (visit.id()?, settings::as_form(&named(&visit).await?));
    let updated =
        async { Ok(visit.service.update_webhook(&visit.by, id, &settings::changes(visit.form(), &shown)?).await?) };
    match updated.await {
        Ok(webhook) if webhook.endpoint.is_actived => visit.done(format!("/webhooks/{id}"), Done::Saved),
        Ok(_) => visit.done(format!("/webhooks/{id}/repair"), Done::Saved),
        Err(failure) => settings_refused(visit, failure, &shown, Some(id)),
    }
}

fn settings_refused(visit: Visit<Configure>, failure: Failure, shown: &Form, existing: Option<WebhookId>) -> Page {
    let mut frame = visit.refused(failure).frame;
    settings::forget_credentials(&mut frame.form, shown);
    Ok(frame.show(Settings { frame: &frame, existing }))
}

#[derive(Template)]
#[template(path = "rotate.html")]
struct Rotation<'a> {
    frame: &'a Frame,
    endpoint: Endpoint,
}

async fn rotation(visit: Visit<Configure>) -> Page {
    let endpoint = named(&visit).await?.endpoint;
    Ok(visit.frame.show(Rotation { frame: &visit.frame, endpoint }))
}

async fn rotate(visit: Visit<Configure>) -> Page {
    let webhook = visit.id()?;
    let rotated = async { Ok(visit.service.rotate_secret(&visit.by, webhook, visit.form().parse()?).await?) };
    match rotated.await {
        Ok(new) => Ok(visit.frame.show(SecretPage { frame: &visit.frame, webhook, secret: new.secret })),
        Err(failure) => rotation(visit.refused(failure)).await,
    }
}
