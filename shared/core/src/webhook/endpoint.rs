//! Subscribers' URLs: which are accepted, and how they are shown.

use crate::webhook::address::Networks;
use base64::{Engine, prelude::BASE64_STANDARD};
use percent_encoding::percent_decode_str;
use std::net::IpAddr;
use url::{Host, Position, Url};

/// The longest URL that is accepted, both as typed and once normalized.
pub const MAX_URL_BYTES: usize = 2048;
const MASK: &str = "***";
const INTERNAL_SUFFIXES: &[&str] = &[
    "internal",
    "local",
    "localhost",
    "localdomain",
    "lan",
    "home",
    "corp",
    "intranet",
    "private",
    "arpa",
    "svc",
    "consul",
];

/// Why a URL was refused. Each message continues a sentence that starts with the field's name.
#[derive(Debug, PartialEq, thiserror::Error)]
pub enum UrlError {
    #[error("is longer than {MAX_URL_BYTES} bytes")]
    TooLong,
    #[error("is not a URL ({0}); write it like https://example.com/webhooks")]
    Malformed(url::ParseError),
    #[error("contains a line break or another control character")]
    Control,
    #[error("has a second https:// or http://; give one URL, and make another webhook for any other")]
    Doubled,
    #[error("must start with https:// (plain http reaches only the deployment's allowed networks)")]
    Scheme,
    #[error("points to an address that is not public; use a public host, or add its network to the allowed networks")]
    Forbidden,
    #[error("still contains the mask {MASK}; write out the whole URL, with its credentials")]
    Masked,
    #[error(
        "seems to have `#`, `/`, `?` or `\\` in its user or password; write them there as %23, %2F, %3F and %5C, \
         or write an `@` that follows the host as %40"
    )]
    UnescapedCredentials,
}

/// Checks all that can be known without DNS. Names are checked again when they resolve.
pub fn parse(text: &str, allowed: &Networks) -> Result<Url, UrlError> {
    let text = text.trim();
    if text.len() > MAX_URL_BYTES {
        return Err(UrlError::TooLong);
    }
    if text.contains(char::is_control) {
        return Err(UrlError::Control);
    }
    if is_doubled(text) {
        return Err(UrlError::Doubled);
    }
    if has_unescaped_credentials(text) {
        return Err(UrlError::UnescapedCredentials);
    }
    let mut url = Url::parse(text).map_err(UrlError::Malformed)?;
    url.set_fragment(None);
    if !(is_tls(&url) || url.scheme() == "http" && !allowed.is_empty()) {
        return Err(UrlError::Scheme);
    }
    if url.as_str().len() > MAX_URL_BYTES {
        return Err(UrlError::TooLong);
    }
    if url.username() == MASK || url.host_str() == Some(MASK) || url.query().is_some_and(|query| query.contains(MASK)) {
        return Err(UrlError::Masked);
    }
    let loopback = (url.domain() == Some("localhost")).then_some(IpAddr::from([127, 0, 0, 1]));
    match literal_address(&url).or(loopback) {
        Some(address) if allowed.permit(address, is_tls(&url)) => Ok(url),
        Some(address) if allowed.permit(address, true) => Err(UrlError::Scheme),
        Some(_) => Err(UrlError::Forbidden),
        None if allowed.is_empty() && is_internal(&url) => Err(UrlError::Forbidden),
        None => Ok(url),
    }
}

/// `https://https://host`, or two URLs side by side. One in a path, as in `/proxy/https://host`, may be meant.
fn is_doubled(text: &str) -> bool {
    let address = text.split('?').next().unwrap_or_default().to_ascii_lowercase();
    let mut schemes = address.match_indices("https://").chain(address.match_indices("http://"));
    schemes.any(|(at, _)| address[..at].ends_with([' ', ',', ';']) || address[..at].ends_with("://"))
}

/// The characters that end a URL's user, password, host and port.
const AUTHORITY_ENDS: [char; 4] = ['/', '?', '#', '\\'];

/// Whether an `@` after the host is more likely the end of a password. By the standard, the host of
/// `https://user:P@ss.example/1@host.example/` is `ss.example`, which would get the events and half the password.
fn has_unescaped_credentials(text: &str) -> bool {
    let Some((_, rest)) = text.split_once(':') else { return false };
    let rest = rest.trim_start_matches(['/', '\\']);
    let (authority, tail) = rest.split_at(rest.find(AUTHORITY_ENDS).unwrap_or(rest.len()));
    if tail.split_once('#').is_some_and(|(_, fragment)| fragment.contains('@')) {
        return true;
    }
    // An `@` in a query's value, as in `?to=a@example.com`, is data.
    let first_value = tail.find('?').and_then(|query| Some(query + tail[query..].find('=')?));
    let Some(at) = tail[..first_value.unwrap_or(tail.len())].rfind('@') else { return false };
    let (before, after) = (&tail[..at], &tail[at + 1..]);

    let (has_user, host_and_port) = authority.rsplit_once('@').map_or((false, authority), |(_, host)| (true, host));
    let Some(host) = host_of(host_and_port) else { return true };
    let has_port = host_and_port.rsplit_once(':').is_some_and(|(_, port)| port.parse::<u16>().is_ok());
    let host_follows = after.split(AUTHORITY_ENDS).next().and_then(host_of).is_some_and(|host| is_qualified(&host));
    let is_doubtful = match host {
        // `user:123/4@host` and `user:P@ss/4@host`
        Host::Domain(_) if !is_qualified(&host) => has_user || has_port,
        // `user:P@ss.example/4@host`, but not `user:secret@example.com/@jo.doe` or `.../to/jo@example.com`
        Host::Domain(_) => has_user && !has_port && before != "/" && before.matches('/').count() < 2,
        // `user:P@55/4@host`, where a URL parser reads 55 as an address
        _ => has_user && !host_and_port.contains(['.', '[']),
    };
    is_doubtful && host_follows
}

/// The host of `host` or `host:port`, if that is well formed.
fn host_of(host_and_port: &str) -> Option<Host> {
    let url = Url::parse(&format!("https://{host_and_port}")).ok().filter(|_| !host_and_port.ends_with(':'))?;
    url.host().map(|host| host.to_owned())
}

/// An address, a name with a dot, or `localhost`.
fn is_qualified(host: &Host) -> bool {
    !matches!(host, Host::Domain(name) if !name.contains('.') && name != "localhost")
}

/// Whether the scheme is `https`.
pub fn is_tls(url: &Url) -> bool {
    url.scheme() == "https"
}

/// The URL's host if it is an IP address, and `None` if it is a name.
pub fn literal_address(url: &Url) -> Option<IpAddr> {
    match url.host()? {
        Host::Ipv4(address) => Some(address.into()),
        Host::Ipv6(address) => Some(address.into()),
        Host::Domain(_) => None,
    }
}

/// Plain `http` to a name that may be public: only DNS can tell whether it lies in an allowed network.
pub fn needs_lookup(url: &Url) -> bool {
    let never_public = |name: &str| name.ends_with(".test") || name.ends_with(".invalid");
    !is_tls(url) && !is_internal(url) && !url.domain().is_some_and(never_public)
}

fn is_internal(url: &Url) -> bool {
    let suffix = url.domain().and_then(|name| name.trim_end_matches('.').rsplit_once('.'));
    suffix.is_none_or(|(_, suffix)| INTERNAL_SUFFIXES.contains(&suffix))
}

/// Removes the URL's user and password, and returns them as an `authorization` value.
pub fn take_basic_auth(url: &mut Url) -> Option<String> {
    if url.username().is_empty() && url.password().is_none() {
        return None;
    }
    let pair = format!("{}:{}", url.username(), url.password().unwrap_or_default());
    url.set_username("").and_then(|()| url.set_password(None)).ok()?;
    Some(format!("Basic {}", BASE64_STANDARD.encode(percent_decode_str(&pair).collect::<Vec<_>>())))
}

/// The URL as staff see it: credentials and query values are masked.
pub fn for_staff(url: &Url) -> String {
    let user = if url.username().is_empty() && url.password().is_none() { String::new() } else { format!("{MASK}@") };
    format!("{}://{user}{}{}", url.scheme(), &url[Position::BeforeHost..Position::AfterPath], masked_query(url))
}

/// The URL as merchants see it: an IP address or an internal host name is masked too.
pub fn for_merchant(shown_to_staff: &str) -> String {
    let Ok(url) = Url::parse(shown_to_staff) else { return MASK.into() };
    let host = if is_internal(&url) { MASK } else { &url[Position::BeforeHost..Position::AfterPort] };
    format!("{}://{host}{}{}", url.scheme(), url.path(), masked_query(&url))
}

fn masked_query(url: &Url) -> String {
    let Some(query) = url.query() else { return String::new() };
    // A bare word, or one padded like base64, is itself the credential.
    let mask = |pair: &str| match pair.split_once('=') {
        Some((name, value)) if !value.trim_matches('=').is_empty() => format!("{name}={MASK}"),
        _ => MASK.to_owned(),
    };
    format!("?{}", query.split('&').map(mask).collect::<Vec<_>>().join("&"))
}

/// What makes two URLs related: the address, or the last two labels of the name.
pub fn site(shown_to_staff: &str) -> Option<String> {
    let url = Url::parse(shown_to_staff).ok()?;
    let Some(name) = url.domain() else { return url.host_str().map(str::to_owned) };
    let labels: Vec<_> = name.trim_end_matches('.').rsplit('.').collect();
    // Registries such as co.uk and com.br sell the third label.
    let sold_below = matches!(labels[..], [country, "co" | "com" | "net" | "org", ..] if country.len() == 2);
    Some(labels[..labels.len().min(2 + usize::from(sold_below))].join("."))
}
