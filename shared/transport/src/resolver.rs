//! Name lookup that lets only permitted addresses through, so the address checked is the address dialled.

use hookledger_core::webhook::address::Networks;
use reqwest::dns::{Addrs, Name, Resolve, Resolving};
use std::net::{IpAddr, SocketAddr};
use std::{io, sync::Arc, time::Duration};

/// hyper tries the addresses of one family in turn, and divides this time evenly among them.
pub(crate) const CONNECT_TIMEOUT: Duration = Duration::from_secs(12);
/// With this many tries, each has 1.5 s, which leaves time to repeat one lost SYN.
const TRIES_PER_FAMILY: usize = 8;

/// Resolves host names. Tests put their own in place of DNS.
#[async_trait::async_trait]
pub trait Lookup: Send + Sync {
    /// All of the host's addresses, the preferred one first. The caller drops those that are not permitted.
    async fn addresses(&self, host: &str) -> io::Result<Vec<IpAddr>>;
}

/// Resolves names through the operating system.
pub struct SystemLookup;

#[async_trait::async_trait]
impl Lookup for SystemLookup {
    async fn addresses(&self, host: &str) -> io::Result<Vec<IpAddr>> {
        Ok(tokio::net::lookup_host((host, 0)).await?.map(|socket| socket.ip()).collect())
    }
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum LookupError {
    #[error("the host resolves only to addresses that are not allowed")]
    Blocked,
    #[error("the host name did not resolve")]
    Failed(#[source] io::Error),
}

#[derive(Clone)]
pub(crate) struct GuardedResolver {
    pub lookup: Arc<dyn Lookup>,
    pub allowed: Networks,
    pub tls: bool,
}

impl GuardedResolver {
    async fn permitted(self, name: Name) -> Result<Addrs, LookupError> {
        let mut addresses = self.lookup.addresses(name.as_str()).await.map_err(LookupError::Failed)?;
        if addresses.is_empty() {
            return Err(LookupError::Failed(io::ErrorKind::NotFound.into()));
        }
        addresses.retain(|address| self.allowed.permit(*address, self.tls));
        if addresses.is_empty() {
            return Err(LookupError::Blocked);
        }
        Ok(Box::new(tries(addresses).into_iter().map(|address| SocketAddr::new(address, 0))))
    }
}

/// The addresses to dial, in order. Two become `a b a b ...`, so that a silent `a` costs an eighth of the time and
/// not half of it. A family's only address keeps all the time, since hyper dials the other family beside it.
fn tries(addresses: Vec<IpAddr>) -> Vec<IpAddr> {
    let prefers_ipv4 = addresses.first().is_some_and(IpAddr::is_ipv4);
    let (preferred, others): (Vec<_>, Vec<_>) =
        addresses.into_iter().partition(|address| address.is_ipv4() == prefers_ipv4);
    let repeated = |family: Vec<IpAddr>| {
        let count = if family.len() > 1 { TRIES_PER_FAMILY } else { 1 };
        family.into_iter().cycle().take(count)
    };
    repeated(preferred).chain(repeated(others)).collect()
}

impl Resolve for GuardedResolver {
    fn resolve(&self, name: Name) -> Resolving {
        let addresses = self.clone().permitted(name);
        Box::pin(async { Ok(addresses.await?) })
    }
}
