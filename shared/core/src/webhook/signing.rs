//! Signatures: Standard Webhooks, and the styles that subscribers of other senders already verify.

use base64::prelude::{BASE64_STANDARD, BASE64_STANDARD_NO_PAD, Engine};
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
    /// A new secret of 32 random bytes.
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
        let key = text.trim().strip_prefix(PREFIX).and_then(decode);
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
    /// Another sender's signature format, which a subscriber already verifies.
    pub enum LegacyStyle {
        GitHub = "github",
        Stripe = "stripe",
        Svix = "svix",
    }
}

impl LegacyStyle {
    /// Whether the signature covers the message's id as well as its body.
    pub fn signs_the_id(self) -> bool {
        self == Self::Svix
    }

    /// The header in which that sender puts its signature.
    pub fn default_header(self) -> &'static str {
        match self {
            Self::GitHub => "x-hub-signature-256",
            Self::Stripe => "stripe-signature",
            Self::Svix => "svix-signature",
        }
    }
}

/// An extra signature in another sender's format, made with the secret that the subscriber had there.
#[derive(Clone, Serialize, Deserialize, utoipa::ToSchema)]
#[serde(deny_unknown_fields)]
pub struct LegacySignature {
    pub style: LegacyStyle,
    pub secret: String,
    /// The signature header's name, where it is not the style's own.
    pub header: Option<String>,
}

impl LegacySignature {
    /// The header that carries the signature: the configured one, or else the style's own.
    pub fn header_name(&self) -> &str {
        self.header.as_deref().unwrap_or(self.style.default_header())
    }

    /// Whether the secret gives a key of 1 to 1,024 bytes. For Svix it must be base64.
    pub fn has_valid_secret(&self) -> bool {
        self.key(&self.secret).is_some()
    }

    /// The HMAC key: Svix decodes its secrets, the others use them as typed.
    fn key(&self, secret: &str) -> Option<Vec<u8>> {
        let key = match self.style {
            LegacyStyle::Svix => decode(secret.trim_start_matches(PREFIX))?,
            LegacyStyle::GitHub | LegacyStyle::Stripe => secret.into(),
        };
        (1..=1024).contains(&key.len()).then_some(key)
    }

    /// The `earlier` secrets, newest first, sign too. GitHub's header has room for one signature, so it keeps the
    /// oldest secret for as long as that signs.
    pub fn headers(&self, earlier: &[&str], id: &str, timestamp: u64, body: &[u8]) -> Vec<(&str, String)> {
        let name = self.header_name();
        let keys = std::iter::once(self.secret.as_str()).chain(earlier.iter().copied());
        let mut keys = keys.map(|secret| self.key(secret).unwrap_or_default());
        match self.style {
            LegacyStyle::GitHub => {
                let key = keys.next_back().unwrap_or_default();
                vec![(name, format!("sha256={}", HEXLOWER.encode(&hmac(&key, "", body))))]
            }
            LegacyStyle::Stripe => {
                let sign =
                    |key: Vec<u8>| format!("v1={}", HEXLOWER.encode(&hmac(&key, &format!("{timestamp}."), body)));
                vec![(name, format!("t={timestamp},{}", keys.map(sign).collect::<Vec<_>>().join(",")))]
            }
            LegacyStyle::Svix => {
                let signatures: Vec<_> = keys.map(|key| standard_signature(&key, id, timestamp, body)).collect();
                vec![("svix-id", id.into()), ("svix-timestamp", timestamp.to_string()), (name, signatures.join(" "))]
            }
        }
    }
}

/// Decodes base64 with or without its padding, which exports, shells and people often drop.
fn decode(base64: &str) -> Option<Vec<u8>> {
    BASE64_STANDARD_NO_PAD.decode(base64.trim_end_matches('=')).ok()
}

fn standard_signature(key: &[u8], id: &str, timestamp: u64, body: &[u8]) -> String {
    format!("v1,{}", BASE64_STANDARD.encode(hmac(key, &format!("{id}.{timestamp}."), body)))
}

fn hmac(key: &[u8], prefix: &str, body: &[u8]) -> [u8; 32] {
    let mac = Hmac::<Sha256>::new_from_slice(key).expect("HMAC takes a key of any length");
    mac.chain_update(prefix).chain_update(body).finalize().into_bytes().into()
}
