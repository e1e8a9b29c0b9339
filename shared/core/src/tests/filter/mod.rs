mod cost;
mod matching;
mod saving;

use crate::webhook::filter::{Filter, Payload};
use serde_json::Value;

#[track_caller]
fn filter(pattern: Value) -> Filter {
    Filter::try_from(pattern).unwrap()
}

#[track_caller]
fn decide(filter: &Filter, payload: &str) -> bool {
    filter.matches(&Payload::new(payload, 1)).unwrap()
}
