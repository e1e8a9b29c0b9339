//! The ledger and the audit, in DynamoDB. `docs/storage.md` describes the format.
//!
//! - A **document** is one value of the core, kept as JSON in one item.
//! - Its **version** changes with every write. Replacing a document is conditional on the version that was read.
//! - A **partition** is a list of documents that one query can read, sorted by identifier and so by time.
//! - A **shard** is one of several partitions that share a list, so that no single key limits the write rate.
//!
//! This crate calls only DynamoDB. The rules for changing a document are in the core.

mod counters;
mod document;
mod item;
mod journal;
mod page;
mod partition;
mod read;
mod write;

pub use document::{Document, Key, Stored};
pub use item::{Found, Item};
pub use journal::Journal;
pub use page::{Entry, Page, Window};
pub use partition::Partition;
pub use write::{Absence, Write, Written};

use aws_sdk_dynamodb::error::DisplayErrorContext;
use document::Table;
use hookledger_core::id::Uid;
use std::time::Duration;

/// Why a read or a write failed. A write whose condition does not hold is no error: see [`Written`].
#[derive(Clone, Debug, thiserror::Error)]
pub enum StoreError {
    #[error("DynamoDB is throttling: {0}")]
    Throttled(String),
    #[error("DynamoDB failed: {0}")]
    Unavailable(String),
    #[error("an item kept changing while it was being updated")]
    Contended,
    #[error("a stored item cannot be read: {0}")]
    Unreadable(String),
}

impl StoreError {
    fn from_sdk(error: impl std::error::Error + aws_sdk_dynamodb::error::ProvideErrorMetadata) -> Self {
        match (error.code(), error.message()) {
            (Some(code), message) => Self::from_code(code, message.unwrap_or_default()),
            (None, _) => Self::Unavailable(DisplayErrorContext(&error).to_string()),
        }
    }

    fn from_code(code: &str, message: &str) -> Self {
        let throttled =
            ["Throttling", "ProvisionedThroughput", "RequestLimit"].iter().any(|name| code.starts_with(name));
        if throttled { Self::Throttled(code.into()) } else { Self::Unavailable(format!("{code}: {message}")) }
    }
}

/// The result of a call to the store.
pub type Result<T> = std::result::Result<T, StoreError>;

/// The client for the ledger and audit tables.
pub struct Store {
    client: aws_sdk_dynamodb::Client,
    ledger_table: String,
    audit_table: String,
}

impl Store {
    /// Builds the client for the tables with these names. It makes no call.
    pub fn new(config: &aws_types::SdkConfig, ledger_table: String, audit_table: String) -> Self {
        Self { client: aws_sdk_dynamodb::Client::new(config), ledger_table, audit_table }
    }

    fn table(&self, table: Table) -> &str {
        match table {
            Table::Ledger => &self.ledger_table,
            Table::Audit => &self.audit_table,
        }
    }
}

/// How often an optimistic update is tried before it gives up.
const MAX_ROUNDS: u32 = 24;

/// Paces a loop that reads, changes and writes until no rival has come between.
///
/// ```text
/// let mut retries = Retries::default();
/// loop {
///     retries.wait().await?;
///     // Read and change, and return if the conditional write is taken.
/// }
/// ```
#[derive(Default)]
pub struct Retries {
    round: u32,
}

impl Retries {
    /// Returns at once the first time. Fails with [`StoreError::Contended`] when the rounds are used up.
    pub async fn wait(&mut self) -> Result<()> {
        if self.round == MAX_ROUNDS {
            return Err(StoreError::Contended);
        }
        pause(self.round).await;
        self.round += 1;
        Ok(())
    }
}

/// Waits before the `round`th try, with jitter so that rivals separate.
pub async fn pause(round: u32) {
    if round > 0 {
        let millis = Uid::random().number() as u64 % (4 << round.min(6));
        tokio::time::sleep(Duration::from_millis(millis)).await;
    }
}
