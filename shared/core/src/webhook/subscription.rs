//! Which event types a webhook wants.

use crate::input::MAX_TEXT_CHARS;
use serde::{Deserialize, Serialize};

const MAX_PATTERNS: usize = 100;
/// Keeps a full page of webhooks inside Lambda's response limit.
const MAX_BYTES: usize = 6000;

/// Exact types, prefixes such as `invoice.*`, or `*`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Subscription(Vec<String>);

impl Subscription {
    /// Checks, trims and deduplicates patterns. The error continues a sentence that starts with the field's name.
    pub fn new(typed: Vec<String>) -> Result<Self, String> {
        if typed.is_empty() || typed.len() > MAX_PATTERNS || serde_json::json!(typed).to_string().len() > MAX_BYTES {
            return Err(format!(
                "needs 1 to {MAX_PATTERNS} entries, in at most {MAX_BYTES} bytes; use [\"*\"] for every event"
            ));
        }
        let mut patterns: Vec<String> = Vec::new();
        for pattern in typed.iter().map(|pattern| pattern.trim()) {
            if pattern.is_empty() || pattern.chars().count() > MAX_TEXT_CHARS {
                return Err(format!("has an entry that is empty or longer than {MAX_TEXT_CHARS} characters"));
            }
            if pattern.strip_suffix('*').unwrap_or(pattern).contains('*') {
                return Err(format!("has {pattern:?}, but `*` may only come last, as in invoice.*"));
            }
            if !patterns.iter().any(|known| known == pattern) {
                patterns.push(pattern.to_owned());
            }
        }
        Ok(Self(patterns))
    }

    /// Whether any of its patterns matches the type.
    pub fn matches(&self, event_type: &str) -> bool {
        self.0.iter().any(|pattern| type_matches(pattern, event_type))
    }

    /// Its patterns, in the order they were given.
    pub fn patterns(&self) -> &[String] {
        &self.0
    }
}

/// Whether the type equals the pattern, or starts with what comes before the pattern's final `*`. Case matters.
pub fn type_matches(pattern: &str, event_type: &str) -> bool {
    match pattern.strip_suffix('*') {
        Some(prefix) => event_type.trim().starts_with(prefix),
        None => event_type.trim() == pattern,
    }
}

impl Default for Subscription {
    fn default() -> Self {
        Self(vec!["*".into()])
    }
}
