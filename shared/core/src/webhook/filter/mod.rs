//! Payload filters, in EventBridge's pattern syntax.
//!
//! A payload is read once (`scan`) and its values are sorted by field (`document`). A pattern is parsed (`pattern`)
//! into tests, most of which are ranges in one of those sort orders (`key`). `plan` arranges the tests so that those
//! on one list must hold in the same element, and `program` runs them within a share of the event's `budget`.
//!
//! It uses no other folder.

mod budget;
mod document;
mod elements;
mod field;
mod key;
mod matcher;
mod operator;
mod pattern;
mod plan;
mod program;
mod scan;
mod wildcard;

use budget::Budget;
use document::Document;
use pattern::Pattern;
use program::Program;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::{Number, Value, value::RawValue};
use std::sync::{Arc, OnceLock};

const MAX_BYTES: usize = 4096;

/// A pattern, kept as its text and compiled on first use. Clones share both.
///
/// `TryFrom<Value>` is for input, and checks every limit. `Deserialize` is for what was stored, and checks nothing.
#[derive(Clone, Debug)]
pub struct Filter(Arc<Shared>);

#[derive(Debug)]
struct Shared {
    text: Box<RawValue>,
    /// `None` for a stored text that is no pattern.
    program: OnceLock<Option<Program>>,
}

/// An event's payload, read once for all the filters that look at it.
pub struct Payload {
    document: Option<Document>,
    share: Budget,
}

impl Payload {
    /// `filters` is how many will look at it. Each gets an equal share of the event's budget.
    pub fn new(json: &str, filters: usize) -> Self {
        Self { document: (filters > 0).then(|| Document::read(json)), share: Budget::share(json.len(), filters) }
    }
}

impl Filter {
    /// `None` when the filter needs more than its share of the work, which never happens to a payload's only filter.
    /// A stored text that is no pattern decides nothing either.
    pub fn matches(&self, payload: &Payload) -> Option<bool> {
        self.program()?.run(payload.document.as_ref()?, payload.share)
    }

    /// The pattern as JSON, to show it.
    pub fn source(&self) -> Value {
        let text = self.0.text.get();
        serde_json::from_str(text).unwrap_or_else(|_| text.into())
    }

    /// The most memory that it will ever keep. To know that, it compiles the pattern.
    pub fn heap_bytes(&self) -> usize {
        let shared = allocation(2 * size_of::<usize>() + size_of::<Shared>());
        shared + allocation(self.0.text.get().len()) + self.program().map_or(0, Program::heap_bytes)
    }

    fn program(&self) -> Option<&Program> {
        let compile = || Pattern::parse(&self.source()).ok().map(|pattern| plan::for_stored(&pattern));
        self.0.program.get_or_init(compile).as_ref()
    }
}

impl TryFrom<Value> for Filter {
    type Error = String;

    fn try_from(source: Value) -> Result<Self, String> {
        let text = source.to_string();
        if text.len() > MAX_BYTES {
            return Err(format!("is longer than {MAX_BYTES} bytes"));
        }
        plan::check_limits(&Pattern::parse(&source)?)?;
        // It is read as it will be from the table. serde_json cannot read back `$serde_json::private::RawValue`.
        let read_back = serde_json::from_str(&text).ok().filter(|filter: &Self| filter.source() == source);
        read_back.ok_or_else(|| "has a field name that is reserved".to_owned())
    }
}

impl Serialize for Filter {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.0.text.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Filter {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Ok(Self(Arc::new(Shared { text: Box::deserialize(deserializer)?, program: OnceLock::new() })))
    }
}

/// Reads a pattern as it was typed. A number that a `Value` would round is refused, since it would match another.
pub fn parse_json(text: &str) -> Result<Value, String> {
    let pattern = serde_json::from_str(text).map_err(|error| format!("is not valid JSON: {error}"))?;
    for typed in scan::numbers(text) {
        let kept = typed.parse::<Number>().map_err(|error| error.to_string())?.to_string();
        if key::literal(typed) != key::literal(&kept) {
            return Err(format!("has the number {typed:.40}, which cannot be kept exactly; the nearest is {kept}"));
        }
    }
    Ok(pattern)
}

/// The most that an allocator takes for a block, with its header and rounding.
fn allocation(bytes: usize) -> usize {
    bytes + bytes / 4 + 16
}
