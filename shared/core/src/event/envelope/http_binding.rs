//! The HTTP binding of CloudEvents 1.0.

use super::EnvelopeError::{Field, Shape};
use super::{Draft, Envelope, Result, check_version, checked_text, cloud_event_data};
use http::{HeaderMap, header::CONTENT_TYPE};
use percent_encoding::percent_decode_str;

/// How an HTTP request carries its events.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ContentMode {
    /// The body is one event, in any of the forms.
    Structured,
    /// The body is an array of events.
    Batched,
    /// The attributes are in `ce-` headers, and the body is the payload.
    Binary,
}

impl ContentMode {
    /// The content type decides first, because a structured event may repeat its attributes as headers.
    pub fn of(headers: &HeaderMap) -> Result<Self> {
        let content_type = headers.get(CONTENT_TYPE).and_then(|value| value.to_str().ok()).unwrap_or_default();
        let media_type = content_type.split(';').next().unwrap_or_default().trim().to_ascii_lowercase();
        match media_type.split_once('+').unwrap_or((&media_type, "json")) {
            ("application/cloudevents", "json") => Ok(Self::Structured),
            ("application/cloudevents-batch", "json") => Ok(Self::Batched),
            ("application/cloudevents" | "application/cloudevents-batch", _) => {
                Err(Shape("of the CloudEvents formats only JSON is read; send application/cloudevents+json"))
            }
            _ if headers.contains_key("ce-specversion") => Ok(Self::Binary),
            _ => Ok(Self::Structured),
        }
    }
}

/// Reads a CloudEvent in [`ContentMode::Binary`].
pub fn parse_binary(headers: &HeaderMap, body: &str) -> Result<Envelope> {
    let header = |name: &'static str| {
        let Some(value) = headers.get(name) else { return Ok(None) };
        let typed = String::from_utf8_lossy(value.as_bytes());
        let text = unquoted(typed.trim_ascii()).unwrap_or_else(|| typed.trim_ascii().to_owned());
        let decoded =
            percent_decode_str(&text).decode_utf8().map_err(|_| Field(name, "is not percent-encoded UTF-8"))?;
        checked_text(name, decoded.into_owned()).map(Some)
    };
    let required = |name| header(name)?.ok_or(Field(name, "is missing; send it as a header"));
    check_version("ce-specversion", &required("ce-specversion")?)?;
    Draft {
        merchant_id: header("ce-merchantid")?,
        merchant_field: "ce-merchantid` or `merchant_id",
        event_type: required("ce-type")?,
        id: Some(required("ce-id")?),
        source: Some(required("ce-source")?),
        request_id: header("ce-requestid")?,
        session_id: header("ce-sessionid")?,
        payload: cloud_event_data("the body, which is the event's payload,", body)?,
    }
    .finish()
}

/// Undoes HTTP's quoted strings: `"a \"b\""` is `a "b"`. `None` when a quote is never closed.
fn unquoted(value: &str) -> Option<String> {
    let (mut text, mut in_quotes, mut characters) = (String::new(), false, value.chars());
    while let Some(character) = characters.next() {
        match character {
            '"' => in_quotes = !in_quotes,
            '\\' if in_quotes => text.push(characters.next()?),
            _ => text.push(character),
        }
    }
    (!in_quotes).then_some(text)
}
