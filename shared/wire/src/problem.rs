//! Errors, as RFC 9457 problem documents.

use hookledger_core::access::Forbidden;
use hookledger_core::delivery::replay::Refusal;
use hookledger_core::event::envelope::EnvelopeError;
use serde::{Deserialize, Serialize};
use std::fmt::Display;

const MAX_DETAIL_BYTES: usize = 4000;

#[derive(Clone, Debug, Serialize, Deserialize, utoipa::ToSchema, thiserror::Error)]
#[error("{detail}")]
pub struct Problem {
    #[serde(rename = "type")]
    pub kind: String,
    pub title: String,
    pub status: u16,
    /// Stable. Programs should test this.
    pub code: String,
    /// Names the cause and the fix.
    pub detail: String,
}

impl Problem {
    pub const LAST_ADMIN_KEY: &str = "last_admin_key";

    pub fn new(status: u16, code: &str, detail: impl Display) -> Self {
        let title = code[..1].to_uppercase() + &code[1..].replace('_', " ");
        Self {
            kind: format!("urn:hookledger:problem:{code}"),
            title,
            status,
            code: code.into(),
            detail: shortened(detail.to_string()),
        }
    }

    pub fn malformed(detail: impl Display) -> Self {
        Self::new(400, "malformed_json", detail)
    }

    pub fn unauthorized(detail: impl Display) -> Self {
        Self::new(401, "unauthorized", detail)
    }

    pub fn forbidden(detail: impl Display) -> Self {
        Self::new(403, "forbidden", detail)
    }

    pub fn not_found(what: &str) -> Self {
        Self::new(404, "not_found", format_args!("there is no such {what}; check the id"))
    }

    pub fn conflict(code: &str, detail: impl Display) -> Self {
        Self::new(409, code, detail)
    }

    pub fn too_large(detail: impl Display) -> Self {
        Self::new(413, "payload_too_large", detail)
    }

    /// `why` continues a sentence that starts with the field's name.
    pub fn invalid(field: &str, why: impl Display) -> Self {
        Self::new(422, "invalid_field", format_args!("`{field}` {why}"))
    }

    pub fn bad_cursor() -> Self {
        Self::new(
            422,
            "invalid_cursor",
            "`cursor` is not one that this list issued; pass `next_cursor` unchanged, or leave it out",
        )
    }

    pub fn last_admin_key() -> Self {
        let detail = "this is the last admin key, and without one only `hookledger bootstrap` can create keys; \
                      create another admin key first, or set `confirm_last_admin`";
        Self::conflict(Self::LAST_ADMIN_KEY, detail)
    }

    /// Our own fault. The cause goes to the log, not to the caller.
    pub fn unavailable() -> Self {
        Self::new(503, "unavailable", "the service could not reach its storage or queues; try again")
    }
}

/// A detail may quote input of any size. Its start names the field and its end the fix, so the middle goes.
fn shortened(detail: String) -> String {
    if detail.len() <= MAX_DETAIL_BYTES {
        return detail;
    }
    let kept = MAX_DETAIL_BYTES / 4;
    let (start, end) = (detail.floor_char_boundary(kept), detail.ceil_char_boundary(detail.len() - kept));
    format!("{}...{}", &detail[..start], &detail[end..])
}

impl From<Forbidden> for Problem {
    fn from(forbidden: Forbidden) -> Self {
        Self::forbidden(forbidden)
    }
}

impl From<Refusal> for Problem {
    fn from(refusal: Refusal) -> Self {
        Self::conflict(refusal.as_str(), refusal.explanation())
    }
}

impl From<EnvelopeError> for Problem {
    fn from(error: EnvelopeError) -> Self {
        match error {
            EnvelopeError::Malformed(..) => Self::malformed(error),
            EnvelopeError::Field(field, why) => Self::invalid(field, why),
            EnvelopeError::Shape(_) => Self::new(422, "invalid_event", error),
            EnvelopeError::TooLarge(_) => Self::too_large(error),
            EnvelopeError::TooDeep => Self::new(422, "payload_too_deep", error),
            EnvelopeError::TooMany(_) => Self::new(413, "batch_too_large", error),
            EnvelopeError::Reserved => Self::new(422, "reserved_merchant", error),
        }
    }
}
