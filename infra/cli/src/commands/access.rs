//! `hookledger key` and `hookledger portal-link`.

use crate::api::{Api, Extent, NO_QUERY};
use crate::exit::Failure;
use crate::output::{Output, cell};
use anyhow::Result;
use hookledger_core::{access::Role, id::KeyId};
use serde::Serialize;

#[derive(clap::Subcommand)]
pub enum KeyCommand {
    /// List keys
    List(Extent),
    /// Create a key. It is shown only this once
    Create(NewKey),
    /// Revoke a key, with its sessions and portal links
    Delete {
        id: KeyId,
        /// Revoke it even if it is the last admin key
        #[arg(long)]
        confirm_last_admin: bool,
    },
}

#[derive(clap::Args, Serialize)]
pub struct NewKey {
    /// Unique. The audit names the key by it
    #[arg(long)]
    name: String,
    /// viewer, operator, incident_owner, admin, publisher, merchant or merchant_admin
    #[arg(long)]
    role: Role,
    /// For the two merchant roles
    #[arg(long = "merchant", alias = "merchant-id")]
    merchant_id: Option<String>,
}

impl KeyCommand {
    pub async fn run(self, api: &Api, out: Output) -> Result<()> {
        const FIELDS: &str = "id name role merchant=merchant_id created_at";
        match self {
            Self::List(extent) => out.list(&api.list("/key", NO_QUERY, &extent).await?, FIELDS),
            Self::Create(key) => {
                out.details(&api.post("/key", &key).await?, &format!("{FIELDS} key"))?;
                out.hint("Store the key now: it is not shown again.");
                Ok(())
            }
            Self::Delete { id, confirm_last_admin } => {
                let path = format!("/key/{id}?confirm_last_admin={confirm_last_admin}");
                out.show(&api.delete(&path).await.map_err(with_flag_name)?, |_| format!("Revoked {id}"))
            }
        }
    }
}

fn with_flag_name(mut error: anyhow::Error) -> anyhow::Error {
    if let Some(Failure::Refused(problem)) = error.downcast_mut() {
        problem.detail = problem.detail.replace("set `confirm_last_admin`", "add --confirm-last-admin");
    }
    error
}

#[derive(clap::Args, Serialize)]
pub struct PortalLink {
    /// Whose portal
    #[arg(long = "merchant", alias = "merchant-id")]
    merchant_id: String,
    /// merchant (the default), or merchant_admin to let them change their webhooks
    #[arg(long)]
    role: Option<Role>,
    /// Default 3600
    #[arg(long = "expires-in", value_name = "SECONDS")]
    expires_in_seconds: Option<u32>,
}

impl PortalLink {
    pub async fn run(self, api: &Api, out: Output) -> Result<()> {
        let link = api.post("/portal-link", &self).await?;
        out.show(&link, |link| cell(&link["url"]))?;
        out.hint(format_args!("It expires at {}.", cell(&link.value["expires_at"])));
        Ok(())
    }
}
