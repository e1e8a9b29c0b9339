//! `hookledger dispatch`.

use super::{Owner, Scope, audit};
use crate::api::{Api, Extent, NO_QUERY};
use crate::exit::Failure;
use crate::output::{Output, details, member, table};
use anyhow::Result;
use hookledger_core::attempt::{ErrorClass, FailureClass};
use hookledger_core::audit::{AuditEntry, Forensics};
use hookledger_core::delivery::replay::Reason;
use hookledger_core::id::{ApprovalId, DeliveryId};
use hookledger_wire::merchant_views::{DeliveryDetail, DeliveryView, MissedEvent};
use hookledger_wire::overview::{Count, Unresolved};
use hookledger_wire::queries::{AnyStatus, DeliveryFilter, Flag};
use hookledger_wire::requests::{ApprovalRequest, Identifier, ReplayRequest};
use hookledger_wire::views::{Approval, DispatchView, ForensicsView};
use serde::Deserialize;
use serde_json::Value;

pub const LEDGER_COLUMNS: &str = "id merchant=merchant_id event status attempts http=last_http_status \
                                  error=last_error_class next_retry_at delivered_at created_at";
const LEDGER_FIELDS: &str = "id status webhook_id webhook_url webhook_status merchant_id event event_id attempts last_http_status \
                             last_error_class last_error next_retry_at rate_limited_until delivered_at \
                             created_at updated_at";
const RUNBOOK_COLUMNS: &str = "id=delivery_id merchant=merchant_id event=event_type status response=response_code \
                               latency_ms retry_count next_retry_at delivered_at created_at";
const RUNBOOK_FIELDS: &str = "delivery_id status summary next_action event_type event_id merchant_id merchant_name \
                              webhook_id webhook_url webhook_status response_code latency_ms last_error_class cause \
                              failure_class rate_limited_until delivered_at actions \
                              retry_count manual_retry_count next_retry_at request_id session_id payload_hash \
                              created_at updated_at";
const MISSED_COLUMNS: &str = "event_id merchant=merchant_id event=event_type webhook=webhook_id url=webhook_url \
                              undecided created_at expires_at";
const ATTEMPT_COLUMNS: &str = "attempt=attempt_number started_at=last_attempt_at status response=response_code \
                               latency_ms error=last_error_class next_retry_at";
const EVIDENCE_FIELDS: &str = "attempt_id attempt_number manual started_at url response_code latency_ms error \
                               response_body_hash response_headers request_id trace_id";
const APPROVAL_FIELDS: &str = "id approved_by reason incident_id expires_at spent_at spent_by";

#[derive(clap::Subcommand)]
pub enum Command {
    /// List deliveries, newest first
    List {
        #[command(flatten)]
        filter: Filter,
        /// Use the merchant view, which has latencies and which merchants' keys may read
        #[arg(long)]
        runbook: bool,
        #[command(flatten)]
        extent: Extent,
    },
    /// List the events that webhooks missed, and that no recovery has sent yet
    Missed {
        #[command(flatten)]
        owner: Owner,
        #[command(flatten)]
        extent: Extent,
    },
    /// Count the failed deliveries and missed events that have never arrived
    Unresolved(Owner),
    /// Show a delivery, what to do next, and its attempts
    #[command(visible_alias = "show")]
    Get {
        id: DeliveryId,
        /// Show the ledger view instead
        #[arg(long)]
        ledger: bool,
    },
    /// Send a delivery again
    Replay(Replay),
    /// Allow one replay beyond the cap, within 24 hours
    Approve {
        id: DeliveryId,
        /// Why this delivery may pass the cap
        #[arg(long)]
        reason: String,
        /// For the audit
        #[arg(long = "incident", alias = "incident-id")]
        incident_id: Option<String>,
    },
    /// Show the transport details of failed and manual attempts, and the approvals
    Forensics { id: DeliveryId },
    /// List a delivery's audit entries
    Audit {
        id: DeliveryId,
        #[command(flatten)]
        extent: Extent,
    },
}

#[derive(clap::Args)]
pub struct Filter {
    #[command(flatten)]
    scope: Scope,
    /// In the names of either view, such as error, exhausted, failed or delivered
    #[arg(long)]
    status: Option<AnyStatus>,
    /// An event type, or a prefix such as 'invoice.*'
    #[arg(long, value_name = "TYPE")]
    event: Option<String>,
    /// Such as timeout, 5xx, auth or stale_url
    #[arg(long, value_name = "CLASS")]
    error_class: Option<ErrorClass>,
    /// The class that merchants see, such as network or configuration
    #[arg(long, value_name = "CLASS")]
    failure_class: Option<FailureClass>,
    /// Leave out what was ever delivered, and the deliveries of deleted webhooks
    #[arg(long)]
    unresolved: bool,
}

#[derive(clap::Args)]
pub struct Replay {
    id: DeliveryId,
    /// endpoint_fixed, secret_rotated, transient_outage or support_replay (the default)
    #[arg(long)]
    reason: Option<Reason>,
    /// For the audit
    #[arg(long, allow_hyphen_values = true)]
    note: Option<String>,
    /// For the audit
    #[arg(long = "incident", alias = "incident-id")]
    incident_id: Option<String>,
    /// For the audit
    #[arg(long, value_name = "SOURCE", default_value = "cli")]
    trigger_source: String,
    /// Replay although it was delivered
    #[arg(long)]
    confirm_duplicate: bool,
    /// Replay now, in place of the scheduled retry
    #[arg(long)]
    confirm_early: bool,
    /// From `dispatch approve`, to pass the cap
    #[arg(long = "approval", alias = "approval-id")]
    approval_id: Option<ApprovalId>,
}

impl Filter {
    fn query(self) -> DeliveryFilter {
        let Self { scope, status, event, error_class, failure_class, unresolved } = self;
        let Scope { owner: Owner { webhook_id, merchant_id }, from, to } = scope;
        let unresolved = unresolved.then_some(Flag::True);
        DeliveryFilter { webhook_id, merchant_id, status, event, error_class, failure_class, from, to, unresolved }
    }
}

impl Replay {
    async fn run(self, api: &Api, out: Output) -> Result<()> {
        let request = ReplayRequest {
            reason: self.reason,
            note: self.note,
            incident_id: self.incident_id.map(Identifier),
            trigger_source: Some(self.trigger_source),
            confirm_duplicate: Some(self.confirm_duplicate),
            confirm_early: Some(self.confirm_early),
            approval_id: self.approval_id,
        };
        let replayed = api.post(&format!("/dispatch/{}/replay", self.id), &request).await;
        out.details::<DispatchView>(&replayed.map_err(|error| with_way_on(error, self.id))?, LEDGER_FIELDS)
    }
}

impl Command {
    pub async fn run(self, api: &Api, out: Output) -> Result<()> {
        match self {
            Self::List { filter, runbook: true, extent } => {
                out.list::<DeliveryView>(&api.list("/delivery", &filter.query(), &extent).await?, RUNBOOK_COLUMNS)
            }
            Self::List { filter, runbook: false, extent } => {
                out.list::<DispatchView>(&api.list("/dispatch", &filter.query(), &extent).await?, LEDGER_COLUMNS)
            }
            Self::Missed { owner, extent } => {
                out.list::<MissedEvent>(&api.list("/missed", &owner.query(), &extent).await?, MISSED_COLUMNS)
            }
            Self::Unresolved(owner) => out.show(&api.get("/unresolved", &owner.query()).await?, unresolved),
            Self::Get { id, ledger: true } => {
                out.details::<DispatchView>(&api.get(&format!("/dispatch/{id}"), NO_QUERY).await?, LEDGER_FIELDS)
            }
            Self::Get { id, ledger: false } => {
                out.show(&api.get(&format!("/delivery/{id}"), NO_QUERY).await?, with_attempts)
            }
            Self::Replay(replay) => replay.run(api, out).await,
            Self::Approve { id, reason, incident_id } => {
                let request = ApprovalRequest { reason, incident_id: incident_id.map(Identifier) };
                let reply = api.post(&format!("/dispatch/{id}/approval"), &request).await?;
                out.details::<Approval>(&reply, APPROVAL_FIELDS)?;
                let approval = reply.view::<Approval>()?.id;
                out.hint(format_args!("Use it with: hookledger dispatch replay {id} --approval {approval}"));
                Ok(())
            }
            Self::Forensics { id } => {
                out.show(&api.get(&format!("/dispatch/{id}/forensics"), NO_QUERY).await?, forensics)
            }
            Self::Audit { id, extent } => {
                let entries = api.list(&format!("/dispatch/{id}/audit"), NO_QUERY, &extent).await?;
                out.list::<AuditEntry>(&entries, audit::COLUMNS)
            }
        }
    }
}

fn with_attempts(delivery: &Value) -> String {
    let attempts = table::<DeliveryView>(member::<DeliveryDetail>(delivery, "attempts"), ATTEMPT_COLUMNS);
    format!("{}\n\nAttempts\n{attempts}", details::<DeliveryDetail>(delivery, RUNBOOK_FIELDS))
}

fn unresolved(counts: &Value) -> String {
    let count = |count: &Value| Count::deserialize(count).unwrap_or_default().to_string();
    let counts = counts.as_object().into_iter().flatten().map(|(name, value)| (name.clone(), count(value)));
    details::<Unresolved>(&counts.collect(), "retry_scheduled failed undeliverable missed")
}

fn forensics(view: &Value) -> String {
    let attempts = member::<ForensicsView>(view, "attempts").as_array().into_iter().flatten();
    let attempts: String = attempts.map(|attempt| details::<Forensics>(attempt, EVIDENCE_FIELDS) + "\n\n").collect();
    format!("{attempts}Approvals\n{}", table::<Approval>(member::<ForensicsView>(view, "approvals"), APPROVAL_FIELDS))
}

/// A refusal names the API's fields. This adds the flags that stand for them.
fn with_way_on(mut error: anyhow::Error, id: DeliveryId) -> anyhow::Error {
    if let Some(Failure::Refused(problem)) = error.downcast_mut() {
        problem.detail += &match problem.code.as_str() {
            "already_delivered" => " (add --confirm-duplicate)".into(),
            "retry_already_scheduled" => " (add --confirm-early)".into(),
            "endpoint_still_failing" => " (once it is fixed, add --reason endpoint_fixed)".into(),
            "manual_retry_limit" => format!(" (`hookledger dispatch approve {id} --reason ...` gives an --approval)"),
            _ => String::new(),
        };
    }
    error
}
