//! How large a request may be. The gateway applies these limits to every route and form, before anything is parsed.

use crate::MAX_BODY_BYTES;
use hookledger_wire::{BASE_PATH, problem::Problem};

const KIB: usize = 1024;
const MIB: usize = 1024 * KIB;

const MAX_ADDRESS_BYTES: usize = 32 * KIB;
const MAX_HEADER_BYTES: usize = 32 * KIB;
/// Of a query or a form. Each field costs a hundred bytes or so, however short it is.
const MAX_FIELDS: usize = 200;

/// Room for a note of 2,000 characters and a few ids, at 12 bytes for an escaped character.
const DEFAULT_BODY_BYTES: usize = 64 * KIB;
/// Every setting at its largest, escaped, with the filter indented.
const SETTINGS_BYTES: usize = 512 * KIB;
/// A payload of 256 KiB. In a form, a line break takes six bytes.
const PAYLOAD_BYTES: usize = 2 * MIB;

/// The routes whose legal input needs more than the default, below [`BASE_PATH`].
const LARGER_ROUTES: &[(&str, &str, usize)] = &[
    // It also takes a batch of CloudEvents.
    ("POST", "/event", MAX_BODY_BYTES),
    ("POST", "/event/batch", MAX_BODY_BYTES),
    ("POST", "/rejected/{id}/redrive", MAX_BODY_BYTES),
    ("POST", "/webhook", SETTINGS_BYTES),
    ("POST", "/webhook/import", MAX_BODY_BYTES),
    ("PATCH", "/webhook/{id}", SETTINGS_BYTES),
    ("POST", "/webhook/{id}/test", PAYLOAD_BYTES),
];

const PAGE_BASES: [&str; 2] = ["/console", "/portal"];

/// The same for forms, below each of [`PAGE_BASES`].
const LARGER_FORMS: &[(&str, &str, usize)] = &[
    // It holds a whole queue message, of up to 1 MiB before it is escaped.
    ("POST", "/rejected/{id}/redrive", MAX_BODY_BYTES),
    ("POST", "/webhooks/new", SETTINGS_BYTES),
    ("POST", "/webhooks/{id}/edit", SETTINGS_BYTES),
    ("POST", "/webhooks/{id}/test", PAYLOAD_BYTES),
];

/// What one route or form takes as its body.
pub(crate) struct Limits {
    pub body_bytes: usize,
    is_form: bool,
}

impl Limits {
    pub fn of(method: &str, path: &str) -> Self {
        let (larger, below) = match page_base(path) {
            Some(base) => (LARGER_FORMS, &path[base.len()..]),
            None => (LARGER_ROUTES, path.strip_prefix(BASE_PATH).unwrap_or_default()),
        };
        let listed = larger.iter().find(|(wanted, pattern, _)| *wanted == method && fits(pattern, below));
        Self { body_bytes: listed.map_or(DEFAULT_BODY_BYTES, |(.., bytes)| *bytes), is_form: page_base(path).is_some() }
    }

    pub fn check_size(&self, bytes: usize) -> Result<(), Problem> {
        if bytes <= self.body_bytes {
            return Ok(());
        }
        let what = if self.is_form { "form" } else { "body" };
        Err(Problem::too_large(format_args!("the {what} has {bytes} bytes, and the limit here is {}", self.body_bytes)))
    }

    pub fn check_fields(&self, body: &[u8]) -> Result<(), Problem> {
        if self.is_form && has_too_many_fields(body) {
            return Err(Problem::too_large(format_args!("the form has more than {MAX_FIELDS} fields")));
        }
        Ok(())
    }
}

pub(crate) fn check_address(path: &str, query: &str) -> Result<(), Problem> {
    if path.len() + query.len() > MAX_ADDRESS_BYTES || has_too_many_fields(query.as_bytes()) {
        let detail = format!("the path and its query exceed {MAX_ADDRESS_BYTES} bytes or {MAX_FIELDS} parameters");
        return Err(Problem::new(414, "uri_too_long", detail));
    }
    Ok(())
}

pub(crate) fn check_headers(headers: &[(String, String)]) -> Result<(), Problem> {
    if headers.iter().map(|(name, value)| name.len() + value.len()).sum::<usize>() > MAX_HEADER_BYTES {
        let detail = format!("the headers and cookies exceed {MAX_HEADER_BYTES} bytes together");
        return Err(Problem::new(431, "headers_too_large", detail));
    }
    Ok(())
}

/// The area of the pages that `path` lies in, if any.
pub(crate) fn page_base(path: &str) -> Option<&'static str> {
    PAGE_BASES.into_iter().find(|base| path.starts_with(base))
}

fn fits(pattern: &str, path: &str) -> bool {
    let mut segments = path.split('/');
    pattern.split('/').all(|wanted| segments.next().is_some_and(|segment| wanted == "{id}" || wanted == segment))
        && segments.next().is_none()
}

fn has_too_many_fields(encoded: &[u8]) -> bool {
    encoded.split(|byte| *byte == b'&').nth(MAX_FIELDS).is_some()
}
