//! Reads the forms in which events arrive. The payload is never parsed into values, so its bytes stay as sent.

mod fields;
mod http_binding;

pub use http_binding::{ContentMode, parse_binary};

use crate::input::{FirstElements, MAX_TEXT_CHARS, punctuation, without_bom};
use crate::webhook::merchant::OPERATIONS;
use base64::{Engine, prelude::BASE64_STANDARD};
use fields::Fields;
use serde_json::value::RawValue;

/// The largest payload that is accepted, measured as JSON text.
pub const MAX_PAYLOAD_BYTES: usize = 256 * 1024;
/// How deeply a payload's objects and lists may nest.
pub const MAX_DEPTH: usize = 127;
/// The most events that one batch may hold.
pub const MAX_BATCH: usize = 100;
/// How a gzip stream starts. No UTF-8 text does.
pub const GZIP_MAGIC: &[u8] = &[0x1f, 0x8b];

/// An event as its publisher wrote it, whatever the form.
#[derive(Clone, Debug, PartialEq)]
pub struct Envelope {
    pub merchant_id: String,
    pub event_type: String,
    pub id: Option<String>,
    /// Part of a CloudEvent's identity.
    pub source: Option<String>,
    /// The id of the innermost message that it came in. It is the identity of an event that has no `id`.
    pub message_id: Option<String>,
    pub request_id: Option<String>,
    pub session_id: Option<String>,
    pub payload: String,
}

impl Envelope {
    /// Records the id of the queue message that it came in, unless it already has an SNS notification's id.
    pub fn in_message(self, id: &str) -> Self {
        Self { message_id: self.message_id.or_else(|| Some(id.to_owned())), ..self }
    }
}

/// Why an event or a batch was refused. The message tells the publisher what to change.
#[derive(Debug, PartialEq, thiserror::Error)]
pub enum EnvelopeError {
    #[error("{0} is not valid JSON: {1}")]
    Malformed(&'static str, String),
    #[error("`{0}` {1}")]
    Field(&'static str, &'static str),
    #[error("{0}")]
    Shape(&'static str),
    #[error("the payload has {0} bytes, and the limit is {MAX_PAYLOAD_BYTES}; send a reference to the large part")]
    TooLarge(usize),
    #[error("the payload is nested deeper than {MAX_DEPTH} levels; flatten it")]
    TooDeep,
    #[error("the batch has {0} events, and the limit is {MAX_BATCH}; split it")]
    TooMany(usize),
    #[error("`merchant_id` {OPERATIONS} is reserved for the service's own events")]
    Reserved,
}

use EnvelopeError::{Field, Malformed, Shape};
type Result<T> = std::result::Result<T, EnvelopeError>;

/// Reads one event: native, CloudEvents or EventBridge, bare or inside an SNS notification.
pub fn parse(body: &str) -> Result<Envelope> {
    let fields = Fields::of_event("the event", body)?;
    if fields.get("Type")?.is_none_or(|kind| kind.get() != r#""Notification""#) || fields.get("Message")?.is_none() {
        return parse_bare(&fields);
    }
    let message = fields.string("Message")?;
    let envelope = parse_bare(&Fields::of_event("the SNS `Message`", &message)?)?;
    Ok(Envelope { message_id: fields.text("MessageId")?, ..envelope })
}

/// Splits a JSON array into its events, unread, so that a bad one spoils only itself.
pub fn split_batch(body: &str) -> Result<Vec<&str>> {
    let events: FirstElements<MAX_BATCH> =
        serde_json::from_str(without_bom(body)).map_err(|error| match error.is_data() {
            true => Shape("a batch must be a JSON array of events"),
            false => Malformed("the batch", error.to_string()),
        })?;
    if events.count > MAX_BATCH {
        return Err(EnvelopeError::TooMany(events.count));
    }
    Ok(events.first.into_iter().map(RawValue::get).collect())
}

fn parse_bare(fields: &Fields) -> Result<Envelope> {
    if let Some(version) = fields.text("specversion")? {
        check_version("specversion", &version)?;
        parse_cloud_event(fields)
    } else if fields.get("detail-type")?.is_some() {
        parse_event_bridge(fields)
    } else {
        Draft {
            merchant_id: Some(fields.required("merchant_id")?),
            merchant_field: "merchant_id",
            event_type: fields.required("event")?,
            id: fields.text("id")?,
            source: None,
            request_id: fields.text("request_id")?,
            session_id: fields.text("session_id")?,
            payload: fields.payload("data")?,
        }
        .finish()
    }
}

fn parse_cloud_event(fields: &Fields) -> Result<Envelope> {
    let decoded;
    let payload = match (fields.get("data")?, fields.get("data_base64")?.filter(|raw| raw.get() != "null")) {
        (Some(data), Some(_)) if data.get() != "null" => return Err(Shape("send `data` or `data_base64`, not both")),
        (_, Some(_)) => {
            let bytes = BASE64_STANDARD.decode(fields.string("data_base64")?).ok();
            let text = bytes.and_then(|bytes| String::from_utf8(bytes).ok());
            decoded = text.ok_or(Field("data_base64", "must be the base64 of UTF-8 JSON"))?;
            cloud_event_data("the content of `data_base64`", &decoded)?
        }
        (data, None) => data.map_or(NO_DATA, RawValue::get),
    };
    Draft {
        merchant_id: fields.text("merchantid")?,
        merchant_field: "merchantid` or `data.merchant_id",
        event_type: fields.required("type")?,
        id: Some(fields.required("id")?),
        source: Some(fields.required("source")?),
        request_id: fields.text("requestid")?,
        session_id: fields.text("sessionid")?,
        payload,
    }
    .finish()
}

fn parse_event_bridge(fields: &Fields) -> Result<Envelope> {
    let payload = fields.payload("detail")?;
    let key = Fields::of_payload(payload).text("idempotency_key")?;
    Draft {
        merchant_id: None,
        merchant_field: "detail.merchant_id",
        event_type: fields.required("detail-type")?,
        id: if key.is_some() { key } else { fields.text("id")? },
        source: None,
        request_id: None,
        session_id: None,
        payload,
    }
    .finish()
}

/// What the envelope said. The payload's top level fills the gaps.
struct Draft<'a> {
    merchant_id: Option<String>,
    merchant_field: &'static str,
    event_type: String,
    id: Option<String>,
    source: Option<String>,
    request_id: Option<String>,
    session_id: Option<String>,
    payload: &'a str,
}

impl Draft<'_> {
    fn finish(self) -> Result<Envelope> {
        check_payload(self.payload)?;
        let inner = Fields::of_payload(self.payload);
        let merchant_id = match self.merchant_id {
            Some(merchant_id) => merchant_id,
            None => inner.text("merchant_id")?.ok_or(Field(self.merchant_field, MISSING))?,
        };
        if merchant_id.trim() == OPERATIONS {
            return Err(EnvelopeError::Reserved);
        }
        Ok(Envelope {
            merchant_id: merchant_id.trim().to_owned(),
            event_type: self.event_type,
            id: self.id,
            source: self.source,
            message_id: None,
            // The payload is the publisher's business: an odd value there is just not searchable.
            request_id: self.request_id.or_else(|| inner.text("request_id").ok()?),
            session_id: self.session_id.or_else(|| inner.text("session_id").ok()?),
            payload: self.payload.to_owned(),
        })
    }
}

/// Checks a payload's size and depth. It does not check that the payload is JSON.
pub fn check_payload(payload: &str) -> Result<()> {
    if payload.len() > MAX_PAYLOAD_BYTES {
        return Err(EnvelopeError::TooLarge(payload.len()));
    }
    if memchr::memchr2_iter(b'[', b'{', payload.as_bytes()).nth(MAX_DEPTH).is_none() {
        return Ok(());
    }
    let mut depth = 0usize;
    for mark in punctuation(payload) {
        match mark {
            b'[' | b'{' => depth += 1,
            b']' | b'}' => depth = depth.saturating_sub(1),
            _ => {}
        }
        if depth > MAX_DEPTH {
            return Err(EnvelopeError::TooDeep);
        }
    }
    Ok(())
}

/// The rule for every id, type and name that people choose.
pub fn checked_text(field: &'static str, text: String) -> Result<String> {
    if text.trim().is_empty() {
        Err(Field(field, "must not be empty"))
    } else if text.chars().nth(MAX_TEXT_CHARS).is_some() {
        Err(Field(field, "is longer than 256 characters"))
    } else {
        Ok(text)
    }
}

fn check_version(field: &'static str, version: &str) -> Result<()> {
    if version == "1.0" { Ok(()) } else { Err(Field(field, "must be \"1.0\"")) }
}

/// Data that came as bytes, which must be JSON or nothing.
fn cloud_event_data<'a>(what: &'static str, text: &'a str) -> Result<&'a str> {
    let text = without_bom(text);
    if text.trim().is_empty() {
        return Ok(NO_DATA);
    }
    serde_json::from_str(text).map(|_: &RawValue| text).map_err(|error| Malformed(what, error.to_string()))
}

/// The payload of a CloudEvent that has no data.
const NO_DATA: &str = "null";
const MISSING: &str = "is missing";
