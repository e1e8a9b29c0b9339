//! The HTTP clients, and which of them carries a request.

use crate::resolver::{CONNECT_TIMEOUT, GuardedResolver, Lookup};
use hookledger_core::access::Party;
use hookledger_core::delivery::outbound::Post;
use hookledger_core::webhook::address::AddressPolicy;
use hookledger_core::webhook::endpoint::is_tls;
use quick_cache::sync::Cache;
use reqwest::{Client, Url, redirect, retry};
use std::{cell::Cell, collections::HashMap, sync::Arc, time::Duration};
use tokio::time::Instant;
use tower::util::MapResponseLayer;

/// Shorter than any common server's keep-alive, and than the idle time after which Lambda purges a connection.
const MAX_IDLE: Duration = Duration::from_millis(1500);
/// An answer's head may also take no more than hyper's buffer of about 400 KB.
const MAX_HEADERS: usize = 5000;
/// How long a server that closed a kept connection gets a new one for each request.
const NO_REUSE_PERIOD: Duration = Duration::from_secs(60);
const MAX_NO_REUSE_ORIGINS: usize = 1000;

/// Each party and scheme may reach other addresses, so they share neither a resolver nor a connection.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct PoolKey {
    party: Party,
    tls: bool,
    reuses_connections: bool,
}

pub(crate) struct Pools {
    clients: HashMap<PoolKey, Client>,
    /// When each origin last closed a kept connection. Its other kept connections are likely to be dead too.
    stale_at: Cache<String, Instant>,
}

impl Pools {
    pub fn new(
        config: &rustls::ClientConfig,
        allowed: &AddressPolicy,
        lookup: &Arc<dyn Lookup>,
    ) -> reqwest::Result<Self> {
        let mut clients = HashMap::new();
        for &party in Party::ALL {
            for tls in [true, false] {
                let resolver = GuardedResolver { lookup: lookup.clone(), allowed: allowed.of(party).clone(), tls };
                for reuses_connections in [true, false] {
                    let client = client(config, resolver.clone(), reuses_connections)?;
                    clients.insert(PoolKey { party, tls, reuses_connections }, client);
                }
            }
        }
        Ok(Self { clients, stale_at: Cache::new(MAX_NO_REUSE_ORIGINS) })
    }

    /// The client for the POST's party and scheme. It opens a new connection if the origin lately closed a kept one.
    pub fn client_for(&self, post: &Post) -> &Client {
        let stale_at = self.stale_at.get(&post.url.origin().ascii_serialization());
        let reuses_connections = stale_at.is_none_or(|at| at.elapsed() > NO_REUSE_PERIOD);
        &self.clients[&PoolKey { party: post.set_by, tls: is_tls(&post.url), reuses_connections }]
    }

    /// Gives the URL's origin a new connection for each request, for [`NO_REUSE_PERIOD`].
    pub fn stop_reusing(&self, url: &Url) {
        self.stale_at.insert(url.origin().ascii_serialization(), Instant::now());
    }
}

fn client(
    config: &rustls::ClientConfig,
    resolver: GuardedResolver,
    reuses_connections: bool,
) -> reqwest::Result<Client> {
    Client::builder()
        .tls_backend_preconfigured(config.clone())
        .dns_resolver(resolver)
        .connect_timeout(CONNECT_TIMEOUT)
        .connector_layer(MapResponseLayer::new(note_new_connection))
        .redirect(redirect::Policy::none())
        .retry(retry::never())
        .no_proxy()
        .pool_idle_timeout(MAX_IDLE)
        .pool_max_idle_per_host(if reuses_connections { usize::MAX } else { 0 })
        // A subscriber that has said 200 has the event, however untidy the lines that follow.
        .http1_allow_obsolete_multiline_headers_in_responses(true)
        .http1_allow_spaces_after_header_name_in_responses(true)
        .http1_ignore_invalid_headers_in_responses(true)
        .http1_max_headers(MAX_HEADERS)
        .build()
}

/// What a request travelled on.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Connection {
    Kept,
    New,
}

tokio::task_local! {
    static CONNECTION: Cell<Connection>;
}

/// reqwest does not say whether it reused a connection, but it opens a new one within the request's own future.
pub(crate) async fn with_connection<T>(request: impl Future<Output = T>) -> (T, Connection) {
    CONNECTION.scope(Cell::new(Connection::Kept), async { (request.await, CONNECTION.with(Cell::get)) }).await
}

fn note_new_connection<C>(connection: C) -> C {
    // When a kept connection came free first, this one is finished in the background, for no request.
    let _in_background = CONNECTION.try_with(|used| used.set(Connection::New));
    connection
}
