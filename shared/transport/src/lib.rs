//! HTTP requests to subscribers, behind the address guard.
//!
//! The **address guard** lets a request reach only public addresses, and the private networks that the deployment
//! allows. This crate touches DNS and those addresses, and no AWS service. It neither signs nor retries.

mod client;
mod failure;
mod pools;
mod resolver;
mod tls;

pub use client::HttpTransport;
pub use resolver::{Lookup, SystemLookup};
pub use tls::tls_config;

use hookledger_core::access::Party;
use hookledger_core::attempt::{Cause, ErrorClass};
use hookledger_core::delivery::outbound::Post;
use std::time::Duration;

/// For the whole exchange, from the name lookup to the last byte read.
pub const TIMEOUT: Duration = Duration::from_secs(10);
/// How much of an answer's body is read.
pub const MAX_BODY_BYTES: usize = 64 * 1024;

/// What an endpoint answered, whatever its status.
pub struct Answer {
    pub status: u16,
    pub headers: http::HeaderMap,
    /// As much as came promptly, up to [`MAX_BODY_BYTES`]. Never store or log it.
    pub body: Vec<u8>,
    /// Until the status line.
    pub latency: Duration,
}

/// Why a POST got no answer.
#[derive(Clone, Debug)]
pub enum Failure {
    /// The subscriber gave no answer. The text names no URL or address.
    Theirs { class: ErrorClass, cause: Option<Cause>, detail: String },
    /// The request never left, for want of something on our side. It must not cost an attempt.
    Ours(String),
}

impl Failure {
    /// A failure on the subscriber's side, with no known cause. `detail` must name no URL or address.
    pub fn theirs(class: ErrorClass, detail: String) -> Self {
        Self::Theirs { class, cause: None, detail }
    }

    fn because(class: ErrorClass, cause: Cause) -> Self {
        Self::Theirs { class, cause: Some(cause), detail: cause.explanation().into() }
    }
}

/// Sends POSTs to subscribers. Simulations put their own in place of [`HttpTransport`].
#[async_trait::async_trait]
pub trait Transport: Send + Sync {
    /// Sends the POST once, and waits at most `timeout`. Any HTTP status is an answer, even if its body is cut short.
    async fn post(&self, post: Post, timeout: Duration) -> Result<Answer, Failure>;

    /// As [`Self::post`], for a caller that needs the body: a `2xx` whose body is late or cut is a failure.
    async fn post_for_body(&self, post: Post, timeout: Duration) -> Result<Answer, Failure> {
        self.post(post, timeout).await
    }

    /// Whether `host` resolves into a network that plain `http` may reach.
    async fn reaches_without_tls(&self, host: &str, set_by: Party) -> bool;
}
