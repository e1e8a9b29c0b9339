//! Query strings and forms.

use crate::problem::Problem;
use crate::requests::field_problem;
use hookledger_core::access::LastAdmin;
use hookledger_core::attempt::{DeliveryStatus, ErrorClass, FailureClass, LedgerStatus};
use hookledger_core::audit::Action;
use hookledger_core::id::{DeliveryId, Uid, WebhookId};
use hookledger_core::time::Moment;
use hookledger_core::webhook::DisabledReason;
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use utoipa::IntoParams;

pub const DEFAULT_LIMIT: usize = 50;
pub const MAX_LIMIT: usize = 200;

/// Reads URL-encoded pairs. An empty value counts as absent, which is how forms send it.
pub fn parse<T: DeserializeOwned>(pairs: &str) -> Result<T, Problem> {
    let filled: Vec<_> =
        pairs.split('&').filter(|pair| pair.split_once('=').is_some_and(|(_, value)| !value.is_empty())).collect();
    let filled = filled.join("&");
    let deserializer = serde_urlencoded::Deserializer::new(form_urlencoded::parse(filled.as_bytes()));
    serde_path_to_error::deserialize(deserializer)
        .map_err(|error| field_problem(error.path(), &error.inner().to_string()))
}

/// Reads the query of a list: its paging, and the rest as its filter.
pub fn parse_list<T: DeserializeOwned>(pairs: &str) -> Result<(T, Paging), Problem> {
    let (paging, filter): (Vec<_>, Vec<_>) =
        pairs.split('&').partition(|pair| pair.starts_with("limit=") || pair.starts_with("cursor="));
    Ok((parse(&filter.join("&"))?, parse(&paging.join("&"))?))
}

/// Which page of a list to answer with.
#[derive(Clone, Debug, Default, Serialize, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct Paging {
    /// Default 50.
    #[param(minimum = 1, maximum = 200)]
    pub limit: Option<usize>,
    /// The `next_cursor` of the page before.
    pub cursor: Option<String>,
}

impl Paging {
    pub fn first(limit: usize) -> Self {
        Self { limit: Some(limit), cursor: None }
    }

    pub fn limit(&self) -> Result<usize, Problem> {
        let limit = Some(self.limit.unwrap_or(DEFAULT_LIMIT)).filter(|limit| (1..=MAX_LIMIT).contains(limit));
        limit.ok_or_else(|| Problem::invalid("limit", format_args!("must be from 1 to {MAX_LIMIT}")))
    }

    pub fn position(&self) -> Result<Option<Uid>, Problem> {
        self.cursor.as_deref().map(|cursor| cursor.trim().parse().map_err(|_| Problem::bad_cursor())).transpose()
    }

    /// For a list whose entries hold several items: the entry, and how many of its items were shown.
    pub fn position_within(&self) -> Result<Option<(Uid, usize)>, Problem> {
        let parse = |cursor: &str| {
            let (entry, shown) = cursor.trim().split_once('.')?;
            Some((entry.parse().ok()?, shown.parse::<u16>().ok()?.into()))
        };
        self.cursor.as_deref().map(|cursor| parse(cursor).ok_or_else(Problem::bad_cursor)).transpose()
    }
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct NoFilter {}

/// A status in the names of either view.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum AnyStatus {
    Ledger(LedgerStatus),
    Delivery(DeliveryStatus),
}

impl std::str::FromStr for AnyStatus {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        text.parse().map(Self::Ledger).or_else(|ledger| {
            text.parse().map(Self::Delivery).map_err(|delivery: String| format!("{ledger}; or {delivery}"))
        })
    }
}

impl std::fmt::Display for AnyStatus {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Ledger(status) => status.fmt(f),
            Self::Delivery(status) => status.fmt(f),
        }
    }
}

hookledger_core::as_text!(AnyStatus, |schema| {
    let ledger = LedgerStatus::ALL.iter().map(|status| status.as_str());
    schema.enum_values(Some(ledger.chain(DeliveryStatus::ALL.iter().map(|status| status.as_str()))))
});

hookledger_core::named_enum! {
    pub enum Flag {
        True = "true",
        False = "false",
    }
}

/// Narrows a list of deliveries, in either view.
#[derive(Clone, Debug, Default, Serialize, Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct DeliveryFilter {
    #[param(inline)]
    pub webhook_id: Option<WebhookId>,
    pub merchant_id: Option<String>,
    #[param(inline)]
    pub status: Option<AnyStatus>,
    /// An event type, or a prefix such as `invoice.*`.
    #[serde(alias = "event_type")]
    pub event: Option<String>,
    #[param(inline)]
    pub error_class: Option<ErrorClass>,
    #[param(inline)]
    pub failure_class: Option<FailureClass>,
    #[param(inline)]
    pub from: Option<Moment>,
    #[param(inline)]
    pub to: Option<Moment>,
    /// `true` leaves out what was ever delivered, and the deliveries of deleted webhooks.
    #[param(value_type = Option<bool>)]
    pub unresolved: Option<Flag>,
}

/// One webhook's, one merchant's, or with neither, all that the key may see.
#[derive(Clone, Debug, Default, Serialize, Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct Owner {
    #[param(inline)]
    pub webhook_id: Option<WebhookId>,
    pub merchant_id: Option<String>,
}

impl From<WebhookId> for Owner {
    fn from(id: WebhookId) -> Self {
        Self { webhook_id: Some(id), merchant_id: None }
    }
}

impl From<&Owner> for DeliveryFilter {
    fn from(owner: &Owner) -> Self {
        Self { webhook_id: owner.webhook_id, merchant_id: owner.merchant_id.clone(), ..Self::default() }
    }
}

/// Narrows the list of webhooks.
#[derive(Clone, Debug, Default, Serialize, Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct WebhookFilter {
    pub merchant_id: Option<String>,
    #[serde(alias = "is_active")]
    #[param(value_type = Option<bool>)]
    pub is_actived: Option<Flag>,
    #[param(inline)]
    pub disabled_reason: Option<DisabledReason>,
}

/// Narrows the audit.
#[derive(Clone, Debug, Default, Serialize, Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct AuditFilter {
    #[serde(alias = "dispatch_id")]
    #[param(inline)]
    pub delivery_id: Option<DeliveryId>,
    #[param(inline)]
    pub webhook_id: Option<WebhookId>,
    pub merchant_id: Option<String>,
    #[param(inline)]
    pub action: Option<Action>,
    pub operator_id: Option<String>,
    #[param(inline)]
    pub from: Option<Moment>,
    #[param(inline)]
    pub to: Option<Moment>,
}

/// Names an event by its publisher's id.
#[derive(Clone, Debug, Serialize, Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct EventQuery {
    pub merchant_id: String,
    pub id: String,
    /// Needed only when CloudEvents from several sources share the id.
    pub source: Option<String>,
}

/// What to search for.
#[derive(Clone, Debug, Serialize, Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct SearchQuery {
    /// A session, request, delivery, attempt, webhook or merchant id. With `merchant_id`, also an event id.
    pub q: String,
    pub merchant_id: Option<String>,
}

/// The period that a summary covers.
#[derive(Clone, Debug, Default, Serialize, Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct SummaryQuery {
    /// How far back to count. Default 24.
    #[param(minimum = 1, maximum = 168)]
    pub hours: Option<u32>,
}

/// The confirmation that revoking a key may need.
#[derive(Clone, Debug, Default, Serialize, Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct RevokeKey {
    /// Needed to revoke the only admin key.
    pub confirm_last_admin: Option<bool>,
}

impl RevokeKey {
    pub fn last_admin(&self) -> LastAdmin {
        if self.confirm_last_admin == Some(true) { LastAdmin::Revoke } else { LastAdmin::Keep }
    }
}
