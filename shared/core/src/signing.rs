//! Signatures: Standard Webhooks, and the styles that subscribers of other senders already verify.

use base64::{Engine, prelude::BASE64_STANDARD};
use data_encoding::HEXLOWER;
use hmac::{Hmac, KeyInit, Mac};
use serde::{Deserialize, Serialize};
use sha2::Sha256;
use std::{fmt, str::FromStr};

const PREFIX: &str = "whsec_";

/// A Standard Webhooks secret. It has no `Debug`, so that it cannot be logged by accident.
#[derive(Clone, PartialEq)]
pub struct Secret(Vec<u8>);

impl Secret {
    pub fn generate() -> Self {
        Self(rand::random::<[u8; 32]>().into())
    }

    /// One entry of the `webhook-signature` header.
    pub fn sign(&self, id: &str, timestamp: u64, body: &[u8]) -> String {
        standard_signature(&self.0, id, timestamp, body)
    }
}

impl FromStr for Secret {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let key = text.trim().strip_prefix(PREFIX).and_then(|encoded| BASE64_STANDARD.decode(encoded).ok());
        let key = key.filter(|key| (24..=64).contains(&key.len()));
        key.map(Self).ok_or("must be `whsec_` and the base64 of 24 to 64 bytes; leave it out to have one generated")
    }
}

impl fmt::Display for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{PREFIX}{}", BASE64_STANDARD.encode(&self.0))
    }
}

crate::as_text!(Secret, |schema| schema.description(Some("`whsec_` and the base64 of 24 to 64 bytes")));

crate::named_enum! {
    pub enum LegacyStyle {
        GitHub = "github",
        Stripe = "stripe",
        Svix = "svix",
    }
}

impl LegacyStyle {
    pub fn default_header(self) -> &'static str {
        match self {
            Self::GitHub => "x-hub-signature-256",
            Self::Stripe => "stripe-signature",
            Self::Svix => "svix-signature",
        }
    }
}

/// One more signature, made with the secret that a subscriber had before the move.
#[derive(Clone, Serialize, Deserialize, utoipa::ToSchema)]
#[serde(deny_unknown_fields)]
pub struct LegacySignature {
    pub style: LegacyStyle,
    pub secret: String,
    /// The signature header's name, where it is not the style's own.
    pub header: Option<String>,
}

impl LegacySignature {
    pub fn header_name(&self) -> &str {
        self.header.as_deref().unwrap_or(self.style.default_header())
    }

    /// The HMAC key: Svix decodes its secrets, the others use them as typed.
    pub fn key(&self) -> Option<Vec<u8>> {
        let key = match self.style {
            LegacyStyle::Svix => BASE64_STANDARD.decode(self.secret.trim_start_matches(PREFIX)).ok()?,
            LegacyStyle::GitHub | LegacyStyle::Stripe => self.secret.clone().into_bytes(),
        };
        (1..=1024).contains(&key.len()).then_some(key)
    }

    pub fn headers(&self, id: &str, timestamp: u64, body: &[u8]) -> Vec<(&str, String)> {
        let (name, key) = (self.header_name(), self.key().unwrap_or_default());
        match self.style {
            LegacyStyle::GitHub => vec![(name, format!("sha256={}", HEXLOWER.encode(&hmac(&key, "", body))))],
            LegacyStyle::Stripe => {
                let signature = HEXLOWER.encode(&hmac(&key, &format!("{timestamp}."), body));
                vec![(name, format!("t={timestamp},v1={signature}"))]
            }
            LegacyStyle::Svix => vec![
                ("svix-id", id.to_owned()),
                ("svix-timestamp", timestamp.to_string()),
                (name, standard_signature(&key, id, timestamp, body)),
            ],
        }
    }
}

fn standard_signature(key: &[u8], id: &str, timestamp: u64, body: &[u8]) -> String {
    format!("v1,{}", BASE64_STANDARD.encode(hmac(key, &format!("{id}.{timestamp}."), body)))
}

fn hmac(key: &[u8], prefix: &str, body: &[u8]) -> [u8; 32] {
    let mac = Hmac::<Sha256>::new_from_slice(key).expect("HMAC takes a key of any length");
    mac.chain_update(prefix).chain_update(body).finalize().into_bytes().into()
}
