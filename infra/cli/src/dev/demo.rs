//! Sample merchants, receivers for them, and a trickle of events.

use anyhow::Result;
use axum::http::StatusCode;
use axum::{Json, Router, routing::post};
use hookledger_core::access::Actor;
use hookledger_core::event::envelope;
use hookledger_core::id::Uid;
use hookledger_local::Stack;
use hookledger_wire::queries::{Paging, WebhookFilter};
use hookledger_wire::requests::{Identifier, WebhookSettings};
use serde_json::{Value, json};
use std::{sync::Arc, time::Duration};

pub const HEALTHY_MERCHANT: &str = "demo-books";
/// Id, name and receiver.
const MERCHANTS: [(&str, &str, &str); 4] = [
    (HEALTHY_MERCHANT, "Demo Books", "healthy"),
    ("demo-cycles", "Demo Cycles", "flaky"),
    ("demo-florist", "Demo Florist", "moved"),
    ("demo-garage", "Demo Garage", "down"),
];
const EVENT_TYPES: [&str; 3] = ["invoice.paid", "payment.completed", "refund.created"];
/// Indexes into `MERCHANTS`. Most events go to the healthy one.
const ROTA: [usize; 10] = [0, 1, 2, 3, 0, 0, 1, 0, 0, 0];

pub async fn start(stack: Arc<Stack>) -> Result<()> {
    let flaky = async |Json(body): Json<Value>| {
        if body["attempt"] == 1 { StatusCode::SERVICE_UNAVAILABLE } else { StatusCode::OK }
    };
    let receivers = Router::new()
        .route("/healthy", post(async || StatusCode::NO_CONTENT))
        .route("/flaky", post(flaky))
        .route("/moved", post(async || StatusCode::GONE))
        .route("/down", post(async || StatusCode::INTERNAL_SERVER_ERROR));
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await?;
    let address = listener.local_addr()?;
    tokio::spawn(async { axum::serve(listener, receivers).await });

    for (id, name, receiver) in MERCHANTS {
        subscribe(&stack, id, name, format!("http://{address}/{receiver}")).await?;
    }
    tokio::spawn(async move {
        for count in 0.. {
            if let Err(error) = publish(&stack, count).await {
                tracing::error!(cause = %error, "the demo could not publish");
            }
            tokio::time::sleep(Duration::from_millis(if count < MERCHANTS.len() { 200 } else { 2000 })).await;
        }
    });
    Ok(())
}

fn actor() -> Actor {
    Actor { name: "demo".into(), ..Actor::system() }
}

/// The receivers have a new port on each start, so a webhook from an earlier run is pointed there.
async fn subscribe(stack: &Stack, merchant_id: &str, name: &str, url: String) -> Result<()> {
    let (service, by) = (&stack.deployer, actor().grant()?);
    let settings = WebhookSettings {
        merchant_id: Some(Identifier(merchant_id.into())),
        merchant_name: Some(Some(name.into())),
        external_id: Some(Some(Identifier("demo".into()))),
        url: Some(url),
        ..WebhookSettings::default()
    };
    let filter = WebhookFilter { merchant_id: Some(merchant_id.into()), ..WebhookFilter::default() };
    let known = service.ledger().list_webhooks(&actor().grant()?, &filter, &Paging::first(200)).await?.data;
    match known.iter().find(|webhook| webhook.external_id == Some(Some("demo".into()))) {
        Some(webhook) => service.webhooks().update_webhook(&by, webhook.endpoint.id, &settings).await?,
        None => service.webhooks().create_webhook(&by, &settings).await?,
    };
    Ok(())
}

async fn publish(stack: &Stack, count: usize) -> Result<()> {
    let event = json!({
        "merchant_id": MERCHANTS[ROTA[count % ROTA.len()]].0,
        "event": EVENT_TYPES[count % EVENT_TYPES.len()],
        "session_id": format!("cs_{}", &Uid::random().to_string()[..10]),
        "data": {"order": 1000 + count, "amount": 500 + count * 137 % 9000, "currency": "eur"},
    });
    stack.deployer.intake().publish(&actor().grant()?, envelope::parse(&event.to_string())?, None).await?;
    Ok(())
}
