//! One bounded POST.

use crate::failure::classify;
use crate::resolver::{GuardedResolver, Lookup};
use crate::{Answer, Failure, MAX_BODY_BYTES, Transport};
use hookledger_core::address::{AddressPolicy, Party};
use hookledger_core::endpoint::{is_tls, literal_address};
use hookledger_core::outbound::Post;
use hookledger_core::verdict::ErrorClass;
use reqwest::{Client, Method, Request, redirect, retry};
use std::{collections::HashMap, sync::Arc, time::Duration};
use tokio::time::{Instant, timeout_at};

/// Shorter than any common server's keep-alive, and than the idle time after which Lambda purges a connection.
/// So a pooled connection is not stale, and a reset is the subscriber's doing.
const MAX_IDLE: Duration = Duration::from_millis(1500);
/// The status line has decided the result, so a body that stalls is not waited for.
const BODY_PATIENCE: Duration = Duration::from_secs(1);

const LOOKUP_PATIENCE: Duration = Duration::from_secs(2);

pub struct HttpTransport {
    /// Each scheme and each party may reach other addresses, so each pair has its own resolver and its own pool.
    clients: HashMap<(Party, bool), Client>,
    allowed: AddressPolicy,
    lookup: Arc<dyn Lookup>,
}

impl HttpTransport {
    pub fn new(tls: &rustls::ClientConfig, allowed: AddressPolicy, lookup: Arc<dyn Lookup>) -> reqwest::Result<Self> {
        let mut clients = HashMap::new();
        for (party, is_tls) in Party::ALL.iter().flat_map(|party| [(*party, true), (*party, false)]) {
            let resolver = GuardedResolver { lookup: lookup.clone(), allowed: allowed.of(party).clone(), tls: is_tls };
            let client = Client::builder()
                .tls_backend_preconfigured(tls.clone())
                .dns_resolver(resolver)
                .redirect(redirect::Policy::none())
                .retry(retry::never())
                .no_proxy()
                .pool_idle_timeout(MAX_IDLE);
            clients.insert((party, is_tls), client.build()?);
        }
        Ok(Self { clients, allowed, lookup })
    }
}

#[async_trait::async_trait]
impl Transport for HttpTransport {
    async fn post(&self, post: Post, timeout: Duration) -> Result<Answer, Failure> {
        let tls = is_tls(&post.url);
        // An address in the URL never reaches the resolver.
        if literal_address(&post.url).is_some_and(|address| !self.allowed.of(post.set_by).permit(address, tls)) {
            return Err(Failure::theirs(ErrorClass::BlockedAddress, "the address is not allowed".into()));
        }
        let mut request = Request::new(Method::POST, post.url);
        *request.headers_mut() = post.headers;
        *request.body_mut() = Some(post.body.into());

        let started = Instant::now();
        let sent = timeout_at(started + timeout, self.clients[&(post.set_by, tls)].execute(request)).await;
        let late = |_| Failure::theirs(ErrorClass::Timeout, format!("no answer within {} s", timeout.as_secs()));
        let mut response = sent.map_err(late)?.map_err(|error| classify(&error))?;
        let latency = started.elapsed();

        let mut body = Vec::new();
        let read = async {
            while let (room @ 1.., Ok(Some(chunk))) = (MAX_BODY_BYTES - body.len(), response.chunk().await) {
                body.extend_from_slice(&chunk[..chunk.len().min(room)]);
            }
        };
        let _stalled = timeout_at(started + timeout.min(latency + BODY_PATIENCE), read).await;
        Ok(Answer {
            status: response.status().as_u16(),
            headers: std::mem::take(response.headers_mut()),
            body,
            latency,
        })
    }

    async fn reaches_without_tls(&self, host: &str, set_by: Party) -> bool {
        let found = tokio::time::timeout(LOOKUP_PATIENCE, self.lookup.addresses(host)).await;
        matches!(found, Ok(Ok(addresses)) if addresses.iter().any(|address| self.allowed.of(set_by).contains(*address)))
    }
}
