//! A webhook's optional controls. All are off by default.

use crate::webhook::filter::Filter;
use crate::webhook::rate_limit::RateLimit;
use crate::webhook::signing::LegacyStyle;
use http::{HeaderName, HeaderValue};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

const MAX_HEADERS: usize = 20;
const MAX_HEADER_BYTES: usize = 8192;
const RESERVED_PREFIXES: &[&str] = &["webhook-", "proxy-", "content-"];
const RESERVED_HEADERS: &[&str] =
    &["host", "connection", "keep-alive", "transfer-encoding", "te", "trailer", "upgrade", "expect"];

crate::named_enum! {
    #[derive(Default)]
    pub enum BodyStyle {
        #[default]
        Envelope = "envelope",
        Raw = "raw",
    }
}

/// The settings that may be shown. Their secret halves are in [`crate::webhook::Credentials`].
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Controls {
    #[serde(skip_serializing_if = "crate::is_default")]
    pub client_error_retries: u8,
    #[serde(skip_serializing_if = "crate::is_default")]
    pub honor_retry_after: bool,
    #[serde(skip_serializing_if = "crate::is_default")]
    pub body: BodyStyle,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rate_limit: Option<RateLimit>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub filter: Option<Filter>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub header_names: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub oauth2: Option<OAuth2Summary>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub legacy_signature: Option<LegacySummary>,
}

/// OAuth 2.0 client credentials.
#[derive(Clone, PartialEq, Serialize, Deserialize, utoipa::ToSchema)]
#[serde(deny_unknown_fields)]
pub struct OAuth2 {
    pub token_url: String,
    pub client_id: String,
    pub client_secret: String,
    pub scope: Option<String>,
    pub audience: Option<String>,
    /// Send the client's id and secret in the form, for servers that do not take Basic auth.
    #[serde(default)]
    pub credentials_in_body: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize, utoipa::ToSchema)]
pub struct OAuth2Summary {
    pub token_url: String,
    pub client_id: String,
    pub scope: Option<String>,
    pub audience: Option<String>,
    pub credentials_in_body: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize, utoipa::ToSchema)]
pub struct LegacySummary {
    pub style: LegacyStyle,
    pub header: String,
}

/// Returns the name in lower case, unless HTTP or the signature needs it.
pub fn check_header_name(typed: &str) -> Result<String, String> {
    let name = HeaderName::try_from(typed.trim()).ok().filter(|name| name.as_str().len() <= 128);
    let name = name
        .ok_or_else(|| format!("has {:?}, which is not a header name", typed.chars().take(40).collect::<String>()))?;
    let name = name.as_str();
    if RESERVED_HEADERS.contains(&name) || RESERVED_PREFIXES.iter().any(|prefix| name.starts_with(prefix)) {
        return Err(format!("may not set {name}, which is reserved"));
    }
    Ok(name.to_owned())
}

/// An error names the header and never its value.
pub fn check_headers(typed: BTreeMap<String, String>) -> Result<BTreeMap<String, String>, String> {
    if typed.len() > MAX_HEADERS
        || typed.iter().map(|(name, value)| name.len() + value.len()).sum::<usize>() > MAX_HEADER_BYTES
    {
        return Err(format!("may hold at most {MAX_HEADERS} headers and {MAX_HEADER_BYTES} bytes"));
    }
    let mut headers = BTreeMap::new();
    for (name, value) in typed {
        let name = check_header_name(&name)?;
        if HeaderValue::try_from(&value).is_err() {
            return Err(format!(
                "has a line break, a control character or a character outside ASCII in the value of {name}"
            ));
        }
        if headers.insert(name.clone(), value.trim().to_owned()).is_some() {
            return Err(format!("names {name} twice"));
        }
    }
    Ok(headers)
}
