//! The data key, which seals credentials, sessions and messages.

use crate::{Error, Result};
use hookledger_core::seal::DataKey;
use tokio::sync::OnceCell;

/// Fetches the secret from which the data key is derived.
#[async_trait::async_trait]
pub trait KeySource: Send + Sync {
    /// The secret, or why it could not be had.
    async fn secret(&self) -> std::result::Result<String, String>;
}

/// Fetches the key when it is first needed.
pub(crate) struct LazyKey {
    source: Box<dyn KeySource>,
    key: OnceCell<DataKey>,
}

impl LazyKey {
    pub fn new(source: Box<dyn KeySource>) -> Self {
        Self { source, key: OnceCell::new() }
    }

    pub async fn get(&self) -> Result<&DataKey> {
        let fetch = || async { self.source.secret().await.map(|secret| DataKey::new(&secret)) };
        self.key.get_or_try_init(fetch).await.map_err(|cause| Error::Fault(format!("no data key: {cause}")))
    }
}
