//! One bounded POST.

use crate::failure::{classify, is_closed_connection};
use crate::pools::{Connection, Pools, with_connection};
use crate::resolver::Lookup;
use crate::{Answer, Failure, MAX_BODY_BYTES, Transport};
use hookledger_core::access::Party;
use hookledger_core::attempt::{Cause, ErrorClass};
use hookledger_core::delivery::outbound::Post;
use hookledger_core::webhook::address::AddressPolicy;
use hookledger_core::webhook::endpoint::{is_tls, literal_address};
use reqwest::{Method, Request, Response};
use std::{sync::Arc, time::Duration};
use tokio::time::{Instant, timeout_at};

/// The status line has decided the result, so a body that stalls is not waited for.
const BODY_PATIENCE: Duration = Duration::from_secs(1);
const LOOKUP_PATIENCE: Duration = Duration::from_secs(2);
/// A close that crosses the request arrives within a round trip. A later one came while the server was at work.
const MAX_ROUND_TRIP: Duration = Duration::from_secs(1);

/// The real [`Transport`]. It follows no redirect, uses no proxy, and dials only permitted addresses.
pub struct HttpTransport {
    pools: Pools,
    allowed: AddressPolicy,
    lookup: Arc<dyn Lookup>,
}

impl HttpTransport {
    /// `allowed` lists the private networks that may be reached, and `lookup` resolves host names.
    pub fn new(tls: &rustls::ClientConfig, allowed: AddressPolicy, lookup: Arc<dyn Lookup>) -> reqwest::Result<Self> {
        Ok(Self { pools: Pools::new(tls, &allowed, &lookup)?, allowed, lookup })
    }

    /// Sends the request, and waits for the answer's head.
    async fn send(&self, post: Post, timeout: Duration) -> Result<Incoming, Failure> {
        let tls = is_tls(&post.url);
        // An address in the URL never reaches the resolver.
        if literal_address(&post.url).is_some_and(|address| !self.allowed.of(post.set_by).permit(address, tls)) {
            return Err(Failure::theirs(ErrorClass::BlockedAddress, "the address is not allowed".into()));
        }
        let client = self.pools.client_for(&post);
        let mut request = Request::new(Method::POST, post.url.clone());
        *request.headers_mut() = post.headers;
        *request.body_mut() = Some(post.body.into());

        let started = Instant::now();
        let sent = timeout_at(started + timeout, with_connection(client.execute(request))).await;
        let (result, connection) = sent.map_err(|_| late(timeout))?;
        let latency = started.elapsed();
        match result {
            Ok(response) => Ok(Incoming { response, started, latency, body: Vec::new() }),
            Err(error)
                if connection == Connection::Kept && latency < MAX_ROUND_TRIP && is_closed_connection(&error) =>
            {
                self.pools.stop_reusing(&post.url);
                Err(Failure::because(ErrorClass::Connection, Cause::StaleConnection))
            }
            Err(error) => Err(classify(&error, &post.url)),
        }
    }
}

#[async_trait::async_trait]
impl Transport for HttpTransport {
    async fn post(&self, post: Post, timeout: Duration) -> Result<Answer, Failure> {
        let mut incoming = self.send(post, timeout).await?;
        let deadline = incoming.started + timeout.min(incoming.latency + BODY_PATIENCE);
        let _stalled_or_cut = timeout_at(deadline, incoming.read_body()).await;
        Ok(incoming.into_answer())
    }

    async fn post_for_body(&self, post: Post, timeout: Duration) -> Result<Answer, Failure> {
        let mut incoming = self.send(post, timeout).await?;
        let read = timeout_at(incoming.started + timeout, incoming.read_body()).await;
        if incoming.response.status().is_success() {
            read.map_err(|_| late(timeout))?.map_err(|error| classify(&error, incoming.response.url()))?;
        }
        Ok(incoming.into_answer())
    }

    async fn reaches_without_tls(&self, host: &str, set_by: Party) -> bool {
        let found = tokio::time::timeout(LOOKUP_PATIENCE, self.lookup.addresses(host)).await;
        matches!(found, Ok(Ok(addresses)) if addresses.iter().any(|address| self.allowed.of(set_by).contains(*address)))
    }
}

fn late(timeout: Duration) -> Failure {
    Failure::theirs(ErrorClass::Timeout, format!("no answer within {} s", timeout.as_secs()))
}

/// An answer whose head has arrived.
struct Incoming {
    response: Response,
    started: Instant,
    latency: Duration,
    body: Vec<u8>,
}

impl Incoming {
    async fn read_body(&mut self) -> reqwest::Result<()> {
        while let room @ 1.. = MAX_BODY_BYTES - self.body.len()
            && let Some(chunk) = self.response.chunk().await?
        {
            self.body.extend_from_slice(&chunk[..chunk.len().min(room)]);
        }
        Ok(())
    }

    fn into_answer(mut self) -> Answer {
        let headers = std::mem::take(self.response.headers_mut());
        Answer { status: self.response.status().as_u16(), headers, body: self.body, latency: self.latency }
    }
}
