//! `hookledger rejected`.

use crate::api::{Api, Extent, NO_QUERY};
use crate::{input, output::Output};
use anyhow::Result;
use hookledger_core::id::RejectedId;
use hookledger_wire::requests::Redrive;
use hookledger_wire::views::{Published, RejectedView};
use serde_json::value::to_raw_value;

#[derive(clap::Subcommand)]
pub enum Command {
    /// List them with the reason. --json shows their bodies too
    List(Extent),
    /// Publish a rejected message, or a correction of it
    Redrive {
        id: RejectedId,
        /// The corrected event, or @FILE. Default: the message as it came
        #[arg(long, value_name = "JSON", value_parser = input::text)]
        body: Option<String>,
    },
    /// Delete a rejected message for good, without publishing it
    #[command(visible_alias = "delete")]
    Discard { id: RejectedId },
}

impl Command {
    pub async fn run(self, api: &Api, out: Output) -> Result<()> {
        match self {
            Self::List(extent) => {
                out.list::<RejectedView>(&api.list("/rejected", NO_QUERY, &extent).await?, "id created_at code reason")
            }
            Self::Redrive { id, body } => {
                let request = Redrive { body: body.as_ref().map(to_raw_value).transpose()? };
                out.details::<Published>(&api.post(&format!("/rejected/{id}/redrive"), &request).await?, "id duplicate")
            }
            Self::Discard { id } => {
                out.show(&api.delete(&format!("/rejected/{id}")).await?, |_| format!("Discarded {id}"))
            }
        }
    }
}
