//! `hookledger event`.

use super::event_file;
use crate::api::{Api, NO_QUERY};
use crate::input;
use crate::output::{Output, details, member, plain_json, table};
use anyhow::Result;
use hookledger_core::id::{DeliveryId, Uid};
use hookledger_wire::queries::EventQuery;
use hookledger_wire::requests::{self, Identifier};
use hookledger_wire::views::{EventView, Published, Routing};
use reqwest::Method;
use serde_json::value::RawValue;
use std::path::PathBuf;

const FIELDS: &str = "id source merchant_id event request_id session_id payload_hash created_at expires_at";
const ROUTING_COLUMNS: &str =
    "webhook=webhook_id url=webhook_url now=webhook_status delivery=dispatch_id not_sent_because=reason";

#[derive(clap::Subcommand)]
pub enum Command {
    /// Publish one event from flags, or a JSON Lines file of them
    Publish(Publish),
    /// Show an event, its payload, and for each webhook its delivery or why it has none
    #[command(visible_alias = "show")]
    Get(Get),
}

#[derive(clap::Args)]
#[command(group(clap::ArgGroup::new("input").required(true).args(["path", "file", "merchant_id"])))]
pub struct Publish {
    /// JSON Lines, one event on each; - is standard input
    #[arg(value_name = "FILE", conflicts_with = "NativeEvent")]
    path: Option<PathBuf>,
    /// The same as FILE
    #[arg(long, short, conflicts_with = "NativeEvent")]
    file: Option<PathBuf>,
    #[command(flatten)]
    event: NativeEvent,
    /// Identifies events that have no id, so that the same input with the same key publishes nothing twice
    #[arg(long, value_name = "KEY", value_parser = header_safe)]
    idempotency_key: Option<String>,
}

#[derive(clap::Args)]
struct NativeEvent {
    /// Whose event it is
    #[arg(long = "merchant", alias = "merchant-id", requires = "event")]
    merchant_id: Option<String>,
    /// Such as invoice.paid
    #[arg(long, alias = "type", value_name = "TYPE")]
    event: Option<String>,
    /// The payload, or @FILE
    #[arg(long, value_name = "JSON", default_value = "{}", allow_negative_numbers = true, value_parser = input::json)]
    data: Box<RawValue>,
    /// The same id again creates nothing new
    #[arg(long)]
    id: Option<String>,
    /// Found by search
    #[arg(long)]
    request_id: Option<String>,
    /// Found by search
    #[arg(long)]
    session_id: Option<String>,
}

#[derive(clap::Args)]
pub struct Get {
    /// The publisher's id for it
    #[arg(required_unless_present = "delivery", requires = "merchant_id")]
    id: Option<String>,
    /// Whose event it is
    #[arg(long = "merchant", alias = "merchant-id")]
    merchant_id: Option<String>,
    /// Needed only when CloudEvents from several sources share the id
    #[arg(long)]
    source: Option<String>,
    /// Find it by one of its deliveries instead
    #[arg(long, value_name = "ID", conflicts_with_all = ["id", "merchant_id", "source"])]
    delivery: Option<DeliveryId>,
}

fn header_safe(key: &str) -> Result<String, &'static str> {
    let fits = (1..=200).contains(&key.len()) && key.bytes().all(|byte| byte.is_ascii_graphic());
    fits.then(|| key.into()).ok_or("use up to 200 ASCII characters, without spaces")
}

impl Command {
    pub async fn run(self, api: &Api, out: Output) -> Result<()> {
        match self {
            Self::Publish(publish) => publish.run(api, out).await,
            Self::Get(get) => get.run(api, out).await,
        }
    }
}

impl Publish {
    async fn run(self, api: &Api, out: Output) -> Result<()> {
        let key = self.idempotency_key.unwrap_or_else(|| Uid::random().to_string());
        if let Some(path) = self.path.or(self.file) {
            return event_file::publish(api, out, path, &key).await;
        }
        let NativeEvent { merchant_id, event, data, id, request_id, session_id } = self.event;
        let event = requests::NativeEvent {
            merchant_id: Identifier(merchant_id.unwrap_or_default()),
            event: event.unwrap_or_default(),
            data,
            id: id.map(Identifier),
            request_id: request_id.map(Identifier),
            session_id: session_id.map(Identifier),
        };
        let request = || api.request(Method::POST, "/event").header("idempotency-key", &key).json(&event);
        out.details::<Published>(&api.retrying(async || Ok(api.send(request()).await?)).await?, "id duplicate")
    }
}

impl Get {
    async fn run(self, api: &Api, out: Output) -> Result<()> {
        let (merchant_id, id) = (self.merchant_id.unwrap_or_default(), self.id.unwrap_or_default());
        let reply = match self.delivery {
            Some(id) => api.get(&format!("/delivery/{id}/event"), NO_QUERY).await?,
            None => api.get("/event", &EventQuery { merchant_id, id, source: self.source }).await?,
        };
        out.show(&reply, |event| {
            let routing = table::<Routing>(member::<EventView>(event, "routing"), ROUTING_COLUMNS);
            let payload = plain_json(reply.raw("data").unwrap_or_default());
            format!("{}\n\nRouting\n{routing}\n\nPayload\n{payload}", details::<EventView>(event, FIELDS))
        })
    }
}
