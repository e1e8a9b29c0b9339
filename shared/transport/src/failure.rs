//! From a client error to a failure class. The client's own text is never kept, since it holds the URL.

use crate::Failure;
use crate::resolver::LookupError;
use hookledger_core::verdict::ErrorClass;
use std::{error::Error, io, iter::successors};

/// ENFILE and EMFILE, on Linux and macOS alike.
const OUT_OF_DESCRIPTORS: [i32; 2] = [23, 24];

pub(crate) fn classify(error: &reqwest::Error) -> Failure {
    // An `io::Error` skips what it wraps when asked for its source.
    let causes = || {
        successors(Some(error as &(dyn Error + 'static)), |cause| match cause.downcast_ref::<io::Error>() {
            Some(wrapper) => wrapper.get_ref().map(|inner| inner as _),
            None => (*cause).source(),
        })
    };
    let io_errors = || causes().filter_map(|cause| cause.downcast_ref::<io::Error>());
    if io_errors().any(|error| error.raw_os_error().is_some_and(|code| OUT_OF_DESCRIPTORS.contains(&code))) {
        return Failure::Ours("no file descriptor is free".into());
    }
    if let Some(lookup) = causes().find_map(|cause| cause.downcast_ref::<LookupError>()) {
        let class = if matches!(lookup, LookupError::Blocked) { ErrorClass::BlockedAddress } else { ErrorClass::Dns };
        return Failure::theirs(class, lookup.to_string());
    }
    if let Some(tls) = causes().find_map(|cause| cause.downcast_ref::<rustls::Error>()) {
        // The variant's name, without the host names that its fields hold.
        let name = format!("{tls:?}");
        let name = name.split([' ', '{']).next().unwrap_or_default().trim_end_matches(')').replace('(', ": ");
        return Failure::theirs(ErrorClass::Tls, format!("TLS failed: {name}"));
    }
    match io_errors().next().map(io::Error::kind) {
        Some(io::ErrorKind::TimedOut) => Failure::theirs(ErrorClass::Timeout, "the connection timed out".into()),
        Some(kind) if kind != io::ErrorKind::Other => Failure::theirs(ErrorClass::Connection, kind.to_string()),
        _ => Failure::theirs(ErrorClass::Connection, "the connection ended without an HTTP answer".into()),
    }
}
