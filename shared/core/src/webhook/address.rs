//! The address guard: which IP addresses a subscriber may have.

use crate::access::Party;
use ipnet::IpNet;
use std::{fmt, net::IpAddr, str::FromStr, sync::LazyLock};

/// IANA's special-purpose blocks, and multicast. IPv6 outside `2000::/3` is refused as a whole,
/// which covers the mapped and NAT64 spellings of IPv4 addresses.
static NOT_PUBLIC: LazyLock<Networks> = LazyLock::new(|| {
    "0.0.0.0/8 10.0.0.0/8 100.64.0.0/10 127.0.0.0/8 169.254.0.0/16 172.16.0.0/12 192.0.0.0/24 192.0.2.0/24 \
     192.88.99.0/24 192.168.0.0/16 198.18.0.0/15 198.51.100.0/24 203.0.113.0/24 224.0.0.0/3 \
     ::/3 4000::/2 8000::/1 2001::/23 2001:db8::/32 2002::/16 3fff::/20"
        .parse()
        .expect("the built-in networks are valid")
});

/// Networks that a deployment allows although they are not public. Plain `http` may reach only these.
#[derive(Clone, Debug, Default)]
pub struct Networks(Vec<IpNet>);

/// The private networks that a URL may lead to. They depend on who set the URL.
#[derive(Clone, Debug, Default)]
pub struct AddressPolicy {
    staff: Networks,
    merchants: Networks,
}

impl AddressPolicy {
    /// Staff may also use the merchants' networks.
    pub fn new(staff: Networks, merchants: Networks) -> Self {
        Self { staff: Networks([&staff.0[..], &merchants.0].concat()), merchants }
    }

    /// The private networks that a URL set by `party` may lead to.
    pub fn of(&self, party: Party) -> &Networks {
        match party {
            Party::Staff => &self.staff,
            Party::Merchant => &self.merchants,
        }
    }
}

impl Networks {
    /// Whether no network is listed, so that only public addresses can be reached.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Whether the address lies in a listed network. To decide on a request, use [`Self::permit`].
    pub fn contains(&self, address: IpAddr) -> bool {
        self.0.iter().any(|network| network.contains(&address))
    }

    /// Only those of the networks that are loopback addresses.
    pub fn loopback(&self) -> Self {
        let is_loopback = |network: &IpNet| network.network().is_loopback() && network.broadcast().is_loopback();
        Self(self.0.iter().copied().filter(is_loopback).collect())
    }

    /// Whether a request may go to the address: always in a listed network, and with TLS if the address is public.
    pub fn permit(&self, address: IpAddr, tls: bool) -> bool {
        self.contains(address) || tls && !NOT_PUBLIC.contains(address)
    }
}

impl fmt::Display for Networks {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let networks: Vec<_> = self.0.iter().map(IpNet::to_string).collect();
        f.write_str(&if networks.is_empty() { "none".into() } else { networks.join(",") })
    }
}

impl FromStr for Networks {
    type Err = String;

    /// CIDR blocks or single addresses, between commas or spaces; or `none`.
    fn from_str(text: &str) -> Result<Self, String> {
        let words = text.split([',', ';', ' ']).filter(|word| !word.is_empty() && !word.eq_ignore_ascii_case("none"));
        let network = |word: &str| {
            let parsed = word.parse::<IpNet>().or_else(|_| word.parse::<IpAddr>().map(IpNet::from));
            parsed.map_err(|_| format!("{word:?} is not a network; write it like 10.20.0.0/16"))
        };
        words.map(network).collect::<Result<_, _>>().map(Self)
    }
}
