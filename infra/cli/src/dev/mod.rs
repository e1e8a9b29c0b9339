//! `hookledger dev`: the whole service in one process, on 127.0.0.1.

mod demo;
mod log;

use anyhow::{Context, Result, ensure};
use hookledger_core::webhook::address::Networks;
use hookledger_local::{Options, Stack};
use hookledger_wire::BASE_PATH;
use std::path::PathBuf;

#[derive(clap::Args)]
pub struct Args {
    /// The port of the API and the console
    #[arg(long, default_value_t = 8080)]
    port: u16,
    /// Where state is kept, queued messages included
    #[arg(long, value_name = "DIR", default_value = ".hookledger")]
    data: PathBuf,
    /// Keep no state
    #[arg(long, conflicts_with = "data")]
    memory: bool,
    /// Any text. Default: one is generated and printed
    #[arg(long, value_name = "KEY")]
    admin_key: Option<String>,
    /// A private network that subscribers may be in. Repeatable. `none` gives the deployed default.
    /// Merchants may aim their own webhooks only at those of them that are loopback
    #[arg(long, value_name = "CIDR", default_values = ["127.0.0.0/8", "::1/128"])]
    allow_net: Vec<String>,
    /// Extra roots for subscribers' certificates
    #[arg(long, value_name = "PEM")]
    ca_file: Option<PathBuf>,
    /// Add sample merchants, built-in receivers and a trickle of events
    #[arg(long)]
    demo: bool,
}

pub async fn run(args: Args) -> Result<()> {
    let allowed = args.allow_net.join(",");
    let networks: Networks = allowed.parse().map_err(anyhow::Error::msg).context("--allow-net")?;
    ensure!(!args.demo || networks.contains([127, 0, 0, 1].into()), "--demo needs loopback among the allowed networks");
    let admin_key = args.admin_key.map(|key| key.trim().to_owned());
    ensure!(admin_key.as_ref().is_none_or(|key| !key.is_empty()), "--admin-key must not be empty");
    let read = |path: &PathBuf| std::fs::read(path).with_context(|| format!("cannot read {}", path.display()));

    // One process holds the connections that AWS spreads over many.
    let _best_effort = rlimit::increase_nofile_limit(65_536);
    log::install();
    let options = Options {
        port: args.port,
        data: (!args.memory).then_some(args.data),
        admin_key: admin_key.clone(),
        parameters: [("AllowedNetworks".into(), allowed), ("MerchantNetworks".into(), networks.loopback().to_string())]
            .into(),
        extra_roots: args.ca_file.as_ref().map(read).transpose()?,
        ..Options::default()
    };
    let state = options.data.as_ref().map_or("in memory".into(), |directory| directory.display().to_string());
    let stack = Stack::start(options).await?;

    let (url, queue) = (&stack.url, stack.ingest_queue_url());
    // A key that the user chose may be a real one, so it stays out of the output.
    let (key, key_in_shell) =
        if admin_key.is_some() { ("as given", "$HOOKLEDGER_KEY") } else { (&*stack.admin_key, &*stack.admin_key) };
    println!(
        "hookledger is running at {url}\n\n  \
           Console       {url}/console\n  \
           Admin key     {key}\n  \
           Ingest queue  {queue}\n  \
           State         {state}\n\n\
         Publish an event:\n\n  \
           curl {url}{BASE_PATH}/event -H \"Authorization: Bearer {key_in_shell}\" \
           -d '{{\"merchant_id\":\"{}\",\"event\":\"invoice.paid\",\"data\":{{\"amount\":4200}}}}'\n",
        demo::HEALTHY_MERCHANT,
    );
    if args.demo {
        demo::start(stack.clone()).await?;
    }
    Ok(tokio::signal::ctrl_c().await?)
}
