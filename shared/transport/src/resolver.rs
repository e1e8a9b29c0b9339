//! Name lookup that lets only permitted addresses through, so the address checked is the address dialled.

use hookledger_core::address::Networks;
use reqwest::dns::{Addrs, Name, Resolve, Resolving};
use std::net::{IpAddr, SocketAddr};
use std::{io, sync::Arc};

#[async_trait::async_trait]
pub trait Lookup: Send + Sync {
    async fn addresses(&self, host: &str) -> io::Result<Vec<IpAddr>>;
}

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
        Ok(Box::new(addresses.into_iter().map(|address| SocketAddr::new(address, 0))))
    }
}

impl Resolve for GuardedResolver {
    fn resolve(&self, name: Name) -> Resolving {
        let addresses = self.clone().permitted(name);
        Box::pin(async { Ok(addresses.await?) })
    }
}
