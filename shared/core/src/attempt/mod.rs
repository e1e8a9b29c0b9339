//! One POST of a delivery, and what its result means.
//!
//! - The **outcome** is what happened: an HTTP status, or a reason why none came.
//! - Its **error class** groups outcomes that have the same fix, and a **cause** may say more.
//! - The **verdict** is what to do about it: nothing, retry, or give up.
//!
//! It uses no other folder.

mod cause;
pub mod counters;
mod status;
mod verdict;

pub use cause::Cause;
pub use status::{DeliveryStatus, LedgerStatus};
pub use verdict::{ErrorClass, FailureClass, Outcome, ResponseCode, Verdict};

use crate::is_default;
use crate::time::Time;
use serde::{Deserialize, Serialize};
use std::{collections::BTreeMap, time::Duration};

/// An attempt, and the delivery as it stood when the attempt ended.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Attempt {
    #[serde(rename = "n")]
    pub number: u32,
    #[serde(rename = "at")]
    pub started_at: Time,
    #[serde(rename = "ms")]
    pub latency_ms: u32,
    #[serde(rename = "got")]
    pub outcome: Outcome,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cause: Option<Cause>,
    pub url: String,
    pub status: DeliveryStatus,
    #[serde(rename = "next", default, skip_serializing_if = "Option::is_none")]
    pub next_retry_at: Option<Time>,
    #[serde(rename = "auto")]
    pub automatic_attempts: u32,
    #[serde(default, skip_serializing_if = "is_default")]
    pub replays: u32,
    #[serde(default, skip_serializing_if = "is_default")]
    pub manual: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub evidence: Option<Evidence>,
}

impl Attempt {
    /// Its start plus its latency.
    pub fn ended_at(&self) -> Time {
        self.started_at + Duration::from_millis(self.latency_ms.into())
    }
}

/// Transport details of a failed or manual attempt, for operators only.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, utoipa::ToSchema)]
#[serde(default)]
pub struct Evidence {
    /// Why no answer came.
    pub error: Option<String>,
    /// A hash of the body's first 64 KiB.
    pub response_body_hash: Option<String>,
    /// Only allow-listed headers keep their value.
    pub response_headers: BTreeMap<String, String>,
    /// The sender invocation's ids, to find its logs.
    pub request_id: Option<String>,
    pub trace_id: Option<String>,
}
