//! SHA-256, for fingerprints and for keeping publishers' text out of keys.

use data_encoding::HEXLOWER;
use sha2::{Digest as _, Sha256};

/// `sha256:` and the hex digest of `bytes`.
pub fn fingerprint(bytes: &[u8]) -> String {
    format!("sha256:{}", HEXLOWER.encode(&Sha256::digest(bytes)))
}

/// Each part is prefixed with its length, so that `("ab", "c")` and `("a", "bc")` differ.
pub fn of_parts(parts: &[&[u8]]) -> [u8; 32] {
    let mut hasher = Sha256::new();
    for part in parts {
        hasher.update((part.len() as u64).to_be_bytes());
        hasher.update(part);
    }
    hasher.finalize().into()
}
