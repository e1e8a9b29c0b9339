//! The request that a subscriber receives.

use crate::access::Party;
use crate::event::Header;
use crate::time::Time;
use crate::webhook::controls::BodyStyle;
use crate::webhook::credentials::Credentials;
use crate::webhook::endpoint;
use http::{HeaderMap, HeaderName, HeaderValue, header};
use serde::Serialize;
use url::Url;

const USER_AGENT: &str = concat!("hookledger/", env!("CARGO_PKG_VERSION"));

/// The envelope around a payload, in the order it is written.
#[derive(Serialize)]
pub struct Message<'a> {
    pub id: &'a str,
    pub event: &'a str,
    pub event_id: &'a str,
    pub merchant_id: &'a str,
    pub created_at: Time,
    /// Someone asked for a test. No such event was published.
    #[serde(skip_serializing_if = "crate::is_default")]
    pub test: bool,
    pub attempt: u32,
    #[serde(skip)]
    pub payload: &'a str,
}

/// A POST, ready to leave.
pub struct Post {
    /// Without user and password.
    pub url: Url,
    /// Who set the URL, which decides the networks that it may lead to.
    pub set_by: Party,
    pub headers: HeaderMap,
    pub body: Vec<u8>,
}

impl Post {
    /// An unsigned POST. A user and password in `url` move into the `authorization` header.
    pub fn new(mut url: Url, set_by: Party, content_type: &'static str, body: Vec<u8>) -> Self {
        let basic = endpoint::take_basic_auth(&mut url);
        let mut headers = HeaderMap::with_capacity(8);
        headers.insert(header::CONTENT_TYPE, HeaderValue::from_static(content_type));
        headers.insert(header::USER_AGENT, HeaderValue::from_static(USER_AGENT));
        let mut post = Self { url, set_by, headers, body };
        if let Some(basic) = basic {
            post.set("authorization", &basic);
        }
        post
    }

    /// Sets a header. An invalid name or value is ignored, since both are checked where they enter the service.
    pub fn set(&mut self, name: &str, value: &str) {
        if let (Ok(name), Ok(value)) = (HeaderName::try_from(name), HeaderValue::try_from(value)) {
            self.headers.insert(name, value);
        }
    }
}

impl<'a> Message<'a> {
    /// A message that is not a test. `id` becomes the `webhook-id` header, and `payload` must be JSON.
    pub fn new(id: &'a str, event: &'a Header, created_at: Time, attempt: u32, payload: &'a str) -> Self {
        Self {
            id,
            event: &event.event_type,
            event_id: &event.id,
            merchant_id: &event.merchant_id,
            created_at,
            test: false,
            attempt,
            payload,
        }
    }

    /// A raw test is marked by its id, which starts with `test_`. Where a signature leaves the id out, the body must
    /// carry the mark: an object gets one more member, and any other payload goes in the envelope.
    fn body(&self, style: BodyStyle, credentials: &Credentials) -> Vec<u8> {
        let id_is_signed = credentials.legacy_signature.as_ref().is_none_or(|legacy| legacy.style.signs_the_id());
        if style == BodyStyle::Raw && (!self.test || id_is_signed) {
            return self.payload.into();
        }
        if let (BodyStyle::Raw, Some(members)) = (style, self.payload.trim().strip_suffix('}')) {
            let separator = if members.trim_end() == "{" { "" } else { "," };
            return format!(r#"{members}{separator}"test":true}}"#).into();
        }
        let mut body = Vec::with_capacity(self.payload.len() + 256);
        serde_json::to_writer(&mut body, self).expect("the envelope is plain data");
        body.pop();
        for part in [r#","data":"#, self.payload, "}"] {
            body.extend_from_slice(part.as_bytes());
        }
        body
    }

    /// Builds the signed POST. `now` decides which secrets sign. `timestamp` is the real Unix time in seconds, which
    /// the subscriber checks.
    pub fn sign(&self, url: Url, credentials: &Credentials, style: BodyStyle, now: Time, timestamp: u64) -> Post {
        let mut post = Post::new(url, credentials.set_by.url, "application/json", self.body(style, credentials));
        for (name, value) in &credentials.headers {
            post.set(name, value);
        }
        for (name, value) in credentials.legacy_headers(self.id, timestamp, &post.body, now) {
            post.set(name, &value);
        }
        let signatures: Vec<_> =
            credentials.signing_secrets(now).map(|secret| secret.sign(self.id, timestamp, &post.body)).collect();
        post.set("webhook-id", self.id);
        post.set("webhook-timestamp", &timestamp.to_string());
        post.set("webhook-signature", &signatures.join(" "));
        post
    }
}
