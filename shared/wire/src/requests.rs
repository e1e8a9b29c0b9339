//! Request bodies, which the command line writes and the API reads. All refuse unknown fields.
//!
//! A doc comment on one of these types, or on a field, is published in the OpenAPI document.

mod settings;

pub use settings::{Kind, SETTINGS, Setting, WebhookSettings};

use crate::problem::Problem;
use hookledger_core::access::Role;
use hookledger_core::delivery::replay::Reason;
use hookledger_core::id::ApprovalId;
use hookledger_core::input::{FirstElements, without_bom};
use hookledger_core::time::Moment;
use hookledger_core::webhook::signing::Secret;
use serde::de::{Error, Visitor};
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::value::RawValue;
use utoipa::ToSchema;

pub const MAX_IMPORT: usize = 100;

/// Reads a request body. An empty one is an object with no fields.
pub fn parse<'a, T: Deserialize<'a>>(body: &'a str) -> Result<T, Problem> {
    let body = Some(without_bom(body).trim()).filter(|body| !body.is_empty()).unwrap_or("{}");
    let whole: &RawValue = serde_json::from_str(body)
        .map_err(|error| Problem::malformed(format_args!("the body is not valid JSON: {error}")))?;
    if !body.starts_with('{') {
        return Err(Problem::new(422, "invalid_field", "expected a JSON object"));
    }
    serde_path_to_error::deserialize(whole).map_err(|error| {
        let cause = error.inner().to_string();
        field_problem(error.path(), cause.rsplit_once(" at line ").map_or(&cause, |(cause, _)| cause))
    })
}

/// serde quotes a value of the wrong type, and that value may be a credential.
pub(crate) fn field_problem(path: &serde_path_to_error::Path, cause: &str) -> Problem {
    let expected = cause.rsplit_once(", expected ").filter(|_| cause.starts_with("invalid "));
    match (path.to_string().as_str(), expected.map(|(_, expected)| expected)) {
        (".", _) => Problem::new(422, "invalid_field", cause),
        (field, Some("u8" | "u32" | "u64" | "usize")) => {
            Problem::invalid(field, "must be a whole number within its range")
        }
        (field, Some(kind)) if kind.starts_with("struct") || kind == "a map" => {
            Problem::invalid(field, "must be an object")
        }
        (field, Some("a sequence")) => Problem::invalid(field, "must be a list"),
        (field, Some(kind)) => Problem::invalid(field, format_args!("must be {kind}")),
        (field, None) => Problem::invalid(field, format_args!("is not accepted: {cause}")),
    }
}

/// Tells `null`, which clears a setting, from an absent field, which leaves it.
fn present<'de, T: Deserialize<'de>, D: Deserializer<'de>>(deserializer: D) -> Result<Option<T>, D::Error> {
    T::deserialize(deserializer).map(Some)
}

fn import_entries<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<Box<RawValue>>, D::Error> {
    let entries = FirstElements::<MAX_IMPORT>::deserialize(deserializer)?;
    if entries.count > MAX_IMPORT {
        return Err(Error::custom(format_args!("it may hold at most {MAX_IMPORT}; split the list")));
    }
    Ok(entries.first.into_iter().map(ToOwned::to_owned).collect())
}

/// Text, or an integer that stands for its digits.
#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct Identifier(pub String);

impl<'de> Deserialize<'de> for Identifier {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(IdentifierVisitor)
    }
}

struct IdentifierVisitor;

impl Visitor<'_> for IdentifierVisitor {
    type Value = Identifier;

    fn expecting(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str("a string or an integer")
    }

    fn visit_str<E: Error>(self, text: &str) -> Result<Identifier, E> {
        Ok(Identifier(text.into()))
    }

    fn visit_u64<E: Error>(self, number: u64) -> Result<Identifier, E> {
        Ok(Identifier(number.to_string()))
    }

    fn visit_i64<E: Error>(self, number: i64) -> Result<Identifier, E> {
        Ok(Identifier(number.to_string()))
    }
}

#[derive(Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Import {
    /// Up to 100. Each is read on its own, so a bad one spoils only itself.
    #[schema(value_type = Vec<WebhookSettings>)]
    #[serde(deserialize_with = "import_entries")]
    pub webhooks: Vec<Box<RawValue>>,
    /// Check everything and create nothing.
    #[serde(default)]
    pub dry_run: bool,
}

#[derive(Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct SetActive {
    /// `is_active` is read too.
    #[serde(alias = "is_active")]
    pub is_actived: bool,
}

#[derive(Default, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct SendTest {
    /// Default `webhook.test`.
    pub event: Option<String>,
    #[serde(deserialize_with = "present", skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<serde_json::Value>)]
    pub data: Option<Box<RawValue>>,
}

#[derive(Default, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct RotateSecret {
    /// How long the old secret signs too. Default 86400; 0 revokes it at once.
    #[schema(maximum = 2_592_000)]
    pub grace_seconds: Option<u32>,
    pub secret: Option<Secret>,
}

#[derive(Default, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct ReplayRequest {
    pub reason: Option<Reason>,
    pub note: Option<String>,
    pub incident_id: Option<Identifier>,
    /// Default `api`.
    pub trigger_source: Option<String>,
    pub confirm_duplicate: Option<bool>,
    pub confirm_early: Option<bool>,
    pub approval_id: Option<ApprovalId>,
}

#[derive(Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct ApprovalRequest {
    /// Why this delivery may pass the cap.
    pub reason: String,
    pub incident_id: Option<Identifier>,
}

#[derive(Default, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct RecoverRequest {
    pub since: Option<Moment>,
    pub until: Option<Moment>,
    pub reason: Option<Reason>,
    /// Default 50.
    #[schema(minimum = 1, maximum = 10_000)]
    pub rate_per_second: Option<u32>,
    /// Count, and send nothing.
    pub dry_run: Option<bool>,
}

#[derive(Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct ReactivateRequest {
    /// Webhooks disabled automatically at or after this time.
    pub since: Moment,
    /// For each webhook. Default 50.
    #[schema(minimum = 1, maximum = 10_000)]
    pub rate_per_second: Option<u32>,
    pub dry_run: Option<bool>,
}

#[derive(Default, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Redrive {
    /// The corrected event, as JSON or as a string that holds it. Default: the message as it came.
    #[schema(value_type = Option<serde_json::Value>)]
    pub body: Option<Box<RawValue>>,
}

#[derive(Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewKey {
    /// Unique. The audit shows it as `operator_id`.
    pub name: String,
    pub role: Role,
    /// For the roles `merchant` and `merchant_admin`.
    pub merchant_id: Option<Identifier>,
}

#[derive(Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewPortalLink {
    pub merchant_id: Identifier,
    /// `merchant` (the default) or `merchant_admin`.
    pub role: Option<Role>,
    /// Default 3600.
    #[serde(alias = "expires_in", alias = "ttl_seconds")]
    #[schema(minimum = 1, maximum = 604_800)]
    pub expires_in_seconds: Option<u32>,
}

/// The native form of an event. It is here for the OpenAPI document: `hookledger_core::event::envelope` reads all the
/// forms.
#[derive(Serialize, ToSchema)]
pub struct NativeEvent {
    pub merchant_id: Identifier,
    /// The event's type.
    #[schema(min_length = 1, max_length = 256, example = "invoice.paid")]
    pub event: String,
    /// Any JSON value up to 256 KiB. Its bytes reach the subscriber unchanged.
    #[schema(value_type = serde_json::Value)]
    pub data: Box<RawValue>,
    /// The same id again creates nothing new.
    pub id: Option<Identifier>,
    pub request_id: Option<Identifier>,
    pub session_id: Option<Identifier>,
}
