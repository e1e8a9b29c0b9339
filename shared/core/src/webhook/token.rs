//! Reads an OAuth 2.0 token endpoint's answer, as RFC 6749 defines it and as providers really write it.

use crate::input::without_bom;
use crate::time::{DAY, HOUR, MINUTE, Time};
use serde_json::value::RawValue;
use std::{collections::BTreeMap, time::Duration};

/// For an answer that names no expiry. A token that dies sooner is replaced after its first `401`.
const DEFAULT_LIFE: Duration = HOUR;
const MAX_LIFE: Duration = DAY;
/// September 2001. A number of seconds above this is a time, and not a duration.
const FIRST_UNIX_TIME: f64 = 1e9;
/// The names of an expiry, best first, without their case and separators.
const EXPIRY_NAMES: [&str; 4] = ["expiresin", "expires", "expireson", "expiresat"];
/// RFC 6749's error codes. Nothing else of a refusal is repeated, since it may quote the client's secret.
const ERROR_CODES: [&str; 6] = [
    "invalid_request",
    "invalid_client",
    "invalid_grant",
    "unauthorized_client",
    "unsupported_grant_type",
    "invalid_scope",
];

/// An OAuth access token. It has no `Debug`, because it is a credential.
pub struct Token {
    pub value: String,
    /// When to stop using it: a little before it expires.
    pub good_until: Time,
}

/// An answer's fields as text, by their names in lower case and without separators: `accessToken` is `accesstoken`.
pub struct TokenAnswer(BTreeMap<String, String>);

impl TokenAnswer {
    /// Takes JSON or a URL-encoded form, whatever the content type says.
    pub fn read(body: &[u8]) -> Self {
        let text = String::from_utf8_lossy(body);
        let text = without_bom(&text).trim();
        let fields: Vec<(String, String)> = match serde_json::from_str::<BTreeMap<String, &RawValue>>(text) {
            Ok(members) => members.into_iter().filter_map(|(name, value)| Some((name, scalar(value)?))).collect(),
            Err(_) => url::form_urlencoded::parse(text.as_bytes()).into_owned().collect(),
        };
        // `access_token` sorts after `accessToken`, so the standard name wins where both are given.
        let plain = |name: String| name.to_ascii_lowercase().replace(['_', '-'], "");
        Self(fields.into_iter().map(|(name, value)| (plain(name), value)).collect())
    }

    /// The token, or `None` if the answer has no usable one. Its life counts from `asked_at`, when the request left.
    pub fn token(&self, asked_at: Time) -> Option<Token> {
        let typed = self.0.get("accesstoken")?.trim();
        let value = match typed.split_once(' ') {
            Some((scheme, value)) if scheme.eq_ignore_ascii_case("bearer") => value.trim_start(),
            _ => typed,
        };
        if value.is_empty() || http::HeaderValue::from_str(value).is_err() {
            return None;
        }
        let life = EXPIRY_NAMES.iter().find_map(|name| life(self.0.get(*name)?.trim(), asked_at));
        let life = life.unwrap_or(DEFAULT_LIFE).min(MAX_LIFE);
        Some(Token { value: value.into(), good_until: asked_at + (life - MINUTE.min(life / 10)) })
    }

    /// The answer's `error`, but only if it is one of RFC 6749's codes, which are safe to show.
    pub fn error_code(&self) -> Option<&'static str> {
        let error = self.0.get("error")?;
        ERROR_CODES.into_iter().find(|code| code == error)
    }
}

/// A string's content or a number's digits.
fn scalar(value: &RawValue) -> Option<String> {
    let json = value.get();
    let is_number = json.starts_with(|first: char| first == '-' || first.is_ascii_digit());
    if is_number { Some(json.to_owned()) } else { serde_json::from_str(json).ok() }
}

/// From a number of seconds, a Unix time in seconds or milliseconds, or an RFC 3339 time.
fn life(expiry: &str, now: Time) -> Option<Duration> {
    let Ok(number) = expiry.parse::<f64>() else {
        return Some(Time::from(expiry.parse::<jiff::Timestamp>().ok()?).since(now));
    };
    if number < FIRST_UNIX_TIME {
        // A negative one means "never" to the providers that send it.
        return Duration::try_from_secs_f64(number).ok();
    }
    let millis = if number < FIRST_UNIX_TIME * 1000.0 { number * 1000.0 } else { number };
    // In the past, it is more likely a very long duration than a token that was issued dead.
    Some(Time::from_millis(millis as u64).since(now)).filter(|life| !life.is_zero())
}
