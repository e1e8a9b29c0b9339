//! Commands that act on a deployed stack directly, with the deployer's AWS credentials.

use anyhow::{Context, Result, anyhow, bail};
use aws_config::{BehaviorVersion, Region};
use aws_sdk_cloudformation::error::{DisplayErrorContext, ProvideErrorMetadata};
use hookledger_core::access::{Actor, Role};
use hookledger_runtime::{Settings, Wiring, aws};
use hookledger_service::{Repaired, Service};
use hookledger_transport::tls_config;
use hookledger_wire::requests::NewKey;
use indicatif::ProgressBar;
use std::collections::HashMap;

#[derive(clap::Args)]
pub struct StackArgs {
    /// The CloudFormation stack's name
    #[arg(long)]
    stack: String,
    /// Default: the region of your AWS configuration
    #[arg(long)]
    region: Option<String>,
    /// A profile of your AWS configuration
    #[arg(long)]
    profile: Option<String>,
}

#[derive(clap::Args)]
pub struct BootstrapArgs {
    #[command(flatten)]
    stack: StackArgs,
    /// The key's name, which the audit shows
    #[arg(long, default_value = "admin")]
    name: String,
}

pub async fn bootstrap(args: BootstrapArgs) -> Result<()> {
    let (service, url) = connect(&args.stack).await?;
    let by = deployer("bootstrap").grant()?;
    if service.access().key_named(&by, args.name.trim()).await?.is_some() {
        bail!("the stack already has a key named {:?}; if it is lost, create another with --name", args.name);
    }
    let key =
        service.access().create_key(&by, NewKey { name: args.name, role: Role::Admin, merchant_id: None }).await?;
    eprintln!("Created the admin key {:?}. It is shown only this once. The console is at {url}/console", key.name);
    println!("export HOOKLEDGER_URL={url}\nexport HOOKLEDGER_KEY={}", key.key.unwrap_or_default());
    Ok(())
}

pub async fn repair(args: StackArgs) -> Result<()> {
    let (service, _) = connect(&args).await?;
    let describe = |done: &Repaired| {
        let Repaired { items_scanned, rows_woken, events_routed, unreadable } = done;
        let passed_over =
            if *unreadable > 0 { format!(" Passed over {unreadable} unreadable items.") } else { String::new() };
        format!(
            "Scanned {items_scanned} items, woke {rows_woken} deliveries, routed {events_routed} events.{passed_over}"
        )
    };
    let spinner = ProgressBar::new_spinner();
    let repaired =
        service.sweeper().repair(&deployer("repair").grant()?, |done| spinner.set_message(describe(done))).await;
    spinner.finish_and_clear();
    println!("{}", describe(&repaired.context("the repair stopped; it is safe to run again")?));
    Ok(())
}

fn deployer(command: &str) -> Actor {
    Actor { name: format!("hookledger {command}"), ..Actor::system() }
}

/// Returns the service and the API's URL.
async fn connect(args: &StackArgs) -> Result<(Service, String)> {
    let mut loader = aws_config::defaults(BehaviorVersion::latest())
        .http_client(aws::http_client(&tls_config(None).map_err(anyhow::Error::msg)?));
    if let Some(region) = &args.region {
        loader = loader.region(Region::new(region.clone()));
    }
    if let Some(profile) = &args.profile {
        loader = loader.profile_name(profile);
    }
    let sdk = loader.load().await;
    sdk.region().context("no AWS region is configured; pass --region")?;

    let described = aws_sdk_cloudformation::Client::new(&sdk).describe_stacks().stack_name(&args.stack).send().await;
    let described = described.map_err(|error| match error.message() {
        Some(message) => anyhow!("{message}"),
        None => anyhow!("{}", DisplayErrorContext(error)),
    });
    let stacks = described.with_context(|| format!("cannot read the stack {}", args.stack))?.stacks.unwrap_or_default();
    let outputs = stacks.into_iter().flat_map(|stack| stack.outputs.unwrap_or_default());
    // An output is named like its environment variable: LedgerTable for LEDGER_TABLE.
    let mut outputs: HashMap<_, _> =
        outputs.filter_map(|output| Some((output.output_key?.to_uppercase(), output.output_value?))).collect();
    outputs.insert("STACKNAME".into(), args.stack.clone());
    let settings = Settings::read(&|name| outputs.get(&name.replace('_', "")).cloned());
    let settings =
        settings.with_context(|| format!("{} is not a hookledger stack, or has not finished deploying", args.stack))?;
    let wiring = Wiring::real(&settings, |_| Ok(sdk))?;
    Ok((hookledger_runtime::service(settings, wiring), outputs.remove("APIURL").unwrap_or_default()))
}
