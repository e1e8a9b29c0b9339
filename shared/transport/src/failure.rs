//! From a client error to a failure class. The client's own text is never kept, since it holds the URL.

use crate::Failure;
use crate::resolver::LookupError;
use hookledger_core::attempt::{Cause, ErrorClass};
use hookledger_core::webhook::endpoint::is_tls;
use rustls::{AlertDescription, CertificateError, InvalidMessage, PeerIncompatible};
use std::{error::Error, io, iter::successors};

/// ENFILE and EMFILE, on Linux and macOS alike.
const OUT_OF_DESCRIPTORS: [i32; 2] = [23, 24];

pub(crate) fn classify(error: &reqwest::Error, url: &reqwest::Url) -> Failure {
    if sources::<io::Error>(error)
        .any(|error| error.raw_os_error().is_some_and(|code| OUT_OF_DESCRIPTORS.contains(&code)))
    {
        return Failure::Ours("no file descriptor is free".into());
    }
    if let Some(lookup) = sources::<LookupError>(error).next() {
        let class = if matches!(lookup, LookupError::Blocked) { ErrorClass::BlockedAddress } else { ErrorClass::Dns };
        return Failure::theirs(class, lookup.to_string());
    }
    if let Some(tls) = sources::<rustls::Error>(error).next() {
        return tls_failure(tls);
    }
    if error.is_connect() && is_tls(url) && sources::<io::Error>(error).any(is_cut) {
        return Failure::because(ErrorClass::Tls, Cause::HandshakeCut);
    }
    if sources::<hyper::Error>(error).any(hyper::Error::is_parse) {
        return Failure::because(ErrorClass::Connection, Cause::MalformedAnswer);
    }
    if error.is_timeout() {
        return Failure::theirs(ErrorClass::Timeout, "the connection timed out".into());
    }
    match sources::<io::Error>(error).next().map(io::Error::kind) {
        Some(kind) if kind != io::ErrorKind::Other => Failure::theirs(ErrorClass::Connection, kind.to_string()),
        _ => Failure::theirs(ErrorClass::Connection, "the connection ended without an HTTP answer".into()),
    }
}

/// Whether an open connection was closed or reset before the answer's head was complete.
pub(crate) fn is_closed_connection(error: &reqwest::Error) -> bool {
    let ended = |error: &hyper::Error| error.is_incomplete_message() || error.is_canceled() || error.is_closed();
    !error.is_connect() && (sources::<io::Error>(error).any(is_cut) || sources::<hyper::Error>(error).any(ended))
}

fn is_cut(error: &io::Error) -> bool {
    use io::ErrorKind::{BrokenPipe, ConnectionAborted, ConnectionReset, NotConnected, UnexpectedEof};
    matches!(error.kind(), BrokenPipe | ConnectionAborted | ConnectionReset | NotConnected | UnexpectedEof)
}

/// The errors of type `E` that led to `error`, outermost first.
fn sources<E: Error + 'static>(error: &reqwest::Error) -> impl Iterator<Item = &E> {
    // An `io::Error` skips what it wraps when asked for its source.
    let chain = successors(Some(error as &(dyn Error + 'static)), |cause| match cause.downcast_ref::<io::Error>() {
        Some(wrapper) => wrapper.get_ref().map(|inner| inner as _),
        None => (*cause).source(),
    });
    chain.filter_map(|cause| cause.downcast_ref())
}

fn tls_failure(error: &rustls::Error) -> Failure {
    match tls_cause(error) {
        cause @ (None | Some(Cause::CertificateInvalid)) => {
            // Our own words say too little here, so give the variant's name, without the host names in its fields.
            let name = format!("{error:?}");
            let name = name.split([' ', '{']).next().unwrap_or_default().trim_end_matches(')').replace('(', ": ");
            Failure::Theirs { class: ErrorClass::Tls, cause, detail: format!("TLS failed: {name}") }
        }
        Some(cause) => Failure::because(ErrorClass::Tls, cause),
    }
}

fn tls_cause(error: &rustls::Error) -> Option<Cause> {
    use AlertDescription as Alert;
    use rustls::Error::{AlertReceived, InvalidCertificate, InvalidMessage as Message, PeerIncompatible as Peer};
    Some(match error {
        InvalidCertificate(certificate) => certificate_cause(certificate),
        Message(InvalidMessage::InvalidContentType | InvalidMessage::UnknownProtocolVersion) => Cause::NotTls,
        AlertReceived(Alert::ProtocolVersion) | Peer(PeerIncompatible::ServerDoesNotSupportTls12Or13) => {
            Cause::NoSharedProtocol
        }
        AlertReceived(Alert::HandshakeFailure | Alert::InsufficientSecurity) | Peer(_) => Cause::NoSharedCipher,
        AlertReceived(Alert::CertificateRequired | Alert::BadCertificate) => Cause::ClientCertificateRequired,
        AlertReceived(Alert::UnrecognisedName) => Cause::CertificateMisnamed,
        AlertReceived(Alert::CloseNotify | Alert::InternalError) => Cause::HandshakeCut,
        _ => return None,
    })
}

fn certificate_cause(error: &CertificateError) -> Cause {
    use CertificateError::*;
    match error {
        Expired | ExpiredContext { .. } => Cause::CertificateExpired,
        NotValidYet | NotValidYetContext { .. } => Cause::CertificateNotYetValid,
        NotValidForName | NotValidForNameContext { .. } => Cause::CertificateMisnamed,
        UnknownIssuer | BadSignature => Cause::CertificateUntrusted,
        // What `openssl req -x509` makes: a self-signed certificate that is marked as an authority.
        Other(other) if format!("{other:?}").contains("CaUsedAsEndEntity") => Cause::CertificateUntrusted,
        _ => Cause::CertificateInvalid,
    }
}
