//! Authenticated encryption under the deployment's data key.

use crate::digest;
use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use chacha20poly1305::aead::{Aead, KeyInit, Payload};
use chacha20poly1305::{XChaCha20Poly1305, XNonce};
use serde::{Serialize, de::DeserializeOwned};

/// The key that seals credentials, sessions and portal links.
#[derive(Clone)]
pub struct DataKey(XChaCha20Poly1305);

impl DataKey {
    /// `secret` is long random text, as Secrets Manager generates it.
    pub fn new(secret: &str) -> Self {
        Self(XChaCha20Poly1305::new(&digest::of_parts(&[b"hookledger data key", secret.as_bytes()]).into()))
    }

    /// The result opens only for the same `purpose`, so one kind of sealed text cannot stand in for another.
    pub fn seal(&self, purpose: &str, value: &impl Serialize) -> String {
        let nonce: [u8; 24] = rand::random();
        let plain = serde_json::to_vec(value).expect("sealed values are plain data");
        let sealed = self.0.encrypt(&XNonce::from(nonce), Payload { msg: &plain, aad: purpose.as_bytes() });
        BASE64_URL_SAFE_NO_PAD
            .encode([&nonce[..], &sealed.expect("the message is far below the cipher's limit")].concat())
    }

    /// Decrypts what [`Self::seal`] made. `None` if the key or the purpose differs, or the text is damaged or no `T`.
    pub fn open<T: DeserializeOwned>(&self, purpose: &str, sealed: &str) -> Option<T> {
        let bytes = BASE64_URL_SAFE_NO_PAD.decode(sealed).ok()?;
        let (nonce, msg) = bytes.split_first_chunk::<24>()?;
        serde_json::from_slice(&self.0.decrypt(&XNonce::from(*nonce), Payload { msg, aad: purpose.as_bytes() }).ok()?)
            .ok()
    }
}
