//! Reads a file of webhooks, in CSV or JSON, into what `POST /webhook/import` takes.

mod fields;
mod json;
mod table;

pub use fields::rate_limit;

use hookledger_core::id::Uid;
use hookledger_core::input::without_bom;
use serde_json::{Map, Value};
use std::collections::HashMap;
use std::fmt;

/// A webhook's settings, under the API's names.
pub type Settings = Map<String, Value>;

/// Where a row is in its file, counted from 1.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Place {
    Line(usize),
    /// In a JSON array, which may be all on one line.
    Entry(usize),
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Line(number) => write!(f, "line {number}"),
            Self::Entry(number) => write!(f, "entry {number}"),
        }
    }
}

/// It has no `Debug`, because it holds secrets.
#[derive(Clone, PartialEq)]
pub struct Row {
    pub place: Place,
    /// Settings that always have `merchant_id`, `url` and `external_id`, or why this row cannot be imported.
    pub settings: Result<Settings, String>,
}

/// Why no row of the file can be trusted.
#[derive(Debug, PartialEq, thiserror::Error)]
#[error("{0}")]
pub struct Unreadable(String);

/// A bad row spoils only itself. The service checks the values, such as the URL and the filter.
pub fn parse(text: &str) -> Result<Vec<Row>, Unreadable> {
    let text = without_bom(text).replace("\r\n", "\n").replace('\r', "\n");
    // DOS tools end a file with Ctrl-Z.
    let text = text.trim_end_matches('\u{1a}');
    if text.trim().is_empty() {
        return Err(Unreadable("the file is empty".into()));
    }
    let mut rows = if text.trim_start().starts_with(['[', '{']) { json::rows(text)? } else { table::rows(text)? };
    if rows.is_empty() {
        return Err(Unreadable("the file holds no webhooks".into()));
    }
    identify(&mut rows);
    Ok(rows)
}

/// The service knows a repeated row by its `external_id`, so every row gets one, and no two share it.
fn identify(rows: &mut [Row]) {
    let mut seen = HashMap::new();
    for row in rows {
        let Ok(settings) = &mut row.settings else { continue };
        let same = if settings.contains_key("external_id") { "`external_id`" } else { "`url` and `events`" };
        let derived = derived_id(settings);
        let external_id = settings.entry("external_id").or_insert(derived.into()).to_string();
        let first = *seen.entry((settings["merchant_id"].to_string(), external_id)).or_insert(row.place);
        if first != row.place {
            row.settings = Err(format!(
                "has the same merchant and {same} as {first}; remove one, or give each its own `external_id`"
            ));
        }
    }
}

fn derived_id(settings: &Settings) -> String {
    let typed = settings["url"].as_str().unwrap_or_default();
    // Staff see this id, and could guess a password from its hash.
    let url = url::Url::parse(typed).map_or(typed.to_owned(), |mut url| {
        let _has_no_host = url.set_password(None);
        url.into()
    });
    let events = settings.get("events").and_then(Value::as_array);
    let mut events: Vec<_> = events.map_or(vec!["*"], |events| events.iter().filter_map(Value::as_str).collect());
    events.sort_unstable();
    let parts: Vec<_> = [url.as_str()].into_iter().chain(events).map(str::as_bytes).collect();
    format!("import-{}", Uid::hash(&parts))
}

/// Gives the line numbers of rising byte offsets, in one pass.
struct LineCounter<'a> {
    bytes: &'a [u8],
    offset: usize,
    line: usize,
}

impl<'a> LineCounter<'a> {
    fn new(text: &'a str) -> Self {
        Self { bytes: text.as_bytes(), offset: 0, line: 1 }
    }

    fn line_at(&mut self, offset: usize) -> usize {
        let passed = self.bytes.get(self.offset..offset).unwrap_or_default();
        self.line += passed.iter().filter(|byte| **byte == b'\n').count();
        self.offset += passed.len();
        self.line
    }
}
