//! `hookledger key` and `hookledger portal-link`.

use crate::api::{Api, Extent, NO_QUERY};
use crate::exit::Failure;
use crate::output::{Output, plain};
use anyhow::Result;
use hookledger_core::{access::Role, id::KeyId};
use hookledger_wire::queries::RevokeKey;
use hookledger_wire::requests::{Identifier, NewKey, NewPortalLink};
use hookledger_wire::views::{self, KeyView};
use reqwest::Method;

#[derive(clap::Subcommand)]
pub enum KeyCommand {
    /// List keys
    List(Extent),
    /// Create a key. It is shown only this once
    Create {
        /// Unique. The audit names the key by it
        #[arg(long)]
        name: String,
        /// viewer, operator, incident_owner, admin, publisher, merchant or merchant_admin
        #[arg(long)]
        role: Role,
        /// For the two merchant roles
        #[arg(long = "merchant", alias = "merchant-id")]
        merchant_id: Option<String>,
    },
    /// Revoke a key, with its sessions and portal links
    Delete {
        id: KeyId,
        /// Revoke it even if it is the last admin key
        #[arg(long)]
        confirm_last_admin: bool,
    },
}

impl KeyCommand {
    pub async fn run(self, api: &Api, out: Output) -> Result<()> {
        const FIELDS: &str = "id name role merchant=merchant_id created_at";
        match self {
            Self::List(extent) => out.list::<KeyView>(&api.list("/key", NO_QUERY, &extent).await?, FIELDS),
            Self::Create { name, role, merchant_id } => {
                let key = NewKey { name, role, merchant_id: merchant_id.map(Identifier) };
                out.details::<KeyView>(&api.post("/key", &key).await?, &format!("{FIELDS} key"))?;
                out.hint("Store the key now: it is not shown again.");
                Ok(())
            }
            Self::Delete { id, confirm_last_admin } => {
                let query = RevokeKey { confirm_last_admin: Some(confirm_last_admin) };
                let revoked = api.send(api.request(Method::DELETE, &format!("/key/{id}")).query(&query)).await;
                out.show(&revoked.map_err(with_flag_name)?, |_| format!("Revoked {id}"))
            }
        }
    }
}

fn with_flag_name(mut error: Failure) -> Failure {
    if let Failure::Refused(problem) = &mut error {
        problem.detail = problem.detail.replace("set `confirm_last_admin`", "add --confirm-last-admin");
    }
    error
}

#[derive(clap::Args)]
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
        let Self { merchant_id, role, expires_in_seconds } = self;
        let reply = api
            .post("/portal-link", &NewPortalLink { merchant_id: Identifier(merchant_id), role, expires_in_seconds })
            .await?;
        let link: views::PortalLink = reply.view()?;
        out.show(&reply, |_| plain(&link.url))?;
        out.hint(format_args!("It expires at {}.", link.expires_at));
        Ok(())
    }
}
