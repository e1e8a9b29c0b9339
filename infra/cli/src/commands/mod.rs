//! The commands that call the API. Each makes one of `hookledger_wire`'s requests from its arguments.

mod access;
mod audit;
mod dispatch;
mod event;
mod event_file;
mod import;
mod job;
mod overview;
mod rejected;
mod webhook;
mod webhook_settings;

use crate::{api::Api, output::Output};
use anyhow::Result;
use hookledger_core::id::WebhookId;
use hookledger_core::time::Moment;
use hookledger_wire::queries;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Manage webhooks: where a merchant's events are sent
    #[command(subcommand)]
    Webhook(Box<webhook::Command>),
    /// Publish events, and see where they went
    #[command(subcommand)]
    Event(event::Command),
    /// Look into deliveries, and replay them
    #[command(subcommand, visible_alias = "delivery")]
    Dispatch(dispatch::Command),
    /// Read and export the audit
    #[command(subcommand)]
    Audit(audit::Command),
    /// Manage keys
    #[command(subcommand)]
    Key(access::KeyCommand),
    /// Queue messages that could not be routed
    #[command(subcommand)]
    Rejected(rejected::Command),
    /// Watch and cancel recoveries
    #[command(subcommand)]
    Job(job::Command),
    /// Find deliveries by whatever a ticket quotes
    Search(overview::Search),
    /// Count webhooks, outcomes and failure classes
    Summary(overview::Summary),
    /// Show the service's status. Exits with 1 unless it is ok
    Health,
    /// Create an expiring link to a merchant's portal
    PortalLink(access::PortalLink),
}

impl Command {
    pub async fn run(self, api: &Api, out: Output) -> Result<()> {
        match self {
            Self::Webhook(command) => command.run(api, out).await,
            Self::Event(command) => command.run(api, out).await,
            Self::Dispatch(command) => command.run(api, out).await,
            Self::Audit(command) => command.run(api, out).await,
            Self::Key(command) => command.run(api, out).await,
            Self::Rejected(command) => command.run(api, out).await,
            Self::Job(command) => command.run(api, out).await,
            Self::Search(search) => search.run(api, out).await,
            Self::Summary(summary) => summary.run(api, out).await,
            Self::Health => overview::health(api, out).await,
            Self::PortalLink(link) => link.run(api, out).await,
        }
    }
}

#[derive(clap::Args)]
pub struct Owner {
    /// Only this webhook's
    #[arg(long = "webhook", alias = "webhook-id")]
    webhook_id: Option<WebhookId>,
    /// Only this merchant's
    #[arg(long = "merchant", alias = "merchant-id")]
    merchant_id: Option<String>,
}

impl Owner {
    fn query(self) -> queries::Owner {
        queries::Owner { webhook_id: self.webhook_id, merchant_id: self.merchant_id }
    }
}

// The filters that deliveries and the audit share.
#[derive(clap::Args)]
struct Scope {
    #[command(flatten)]
    owner: Owner,
    /// A time such as 2027-01-31T09:30:00Z, or a UTC day
    #[arg(long, alias = "since", value_name = "TIME")]
    from: Option<Moment>,
    /// A time, or a UTC day, which is included
    #[arg(long, alias = "until", value_name = "TIME")]
    to: Option<Moment>,
}
