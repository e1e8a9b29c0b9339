//! The address guard: which IP addresses a subscriber may have.

use ipnet::IpNet;
use std::{net::IpAddr, str::FromStr, sync::LazyLock};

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

impl Networks {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn contains(&self, address: IpAddr) -> bool {
        self.0.iter().any(|network| network.contains(&address))
    }

    pub fn permit(&self, address: IpAddr, tls: bool) -> bool {
        self.contains(address) || tls && !NOT_PUBLIC.contains(address)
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
