//! The options of the forms' drop-down lists, as values with their labels.

use super::words::label;
use hookledger_core::access::Role;
use hookledger_core::attempt::{DeliveryStatus, ErrorClass, FailureClass};
use hookledger_core::audit::Action;
use hookledger_core::delivery::replay::Reason;
use hookledger_core::webhook::DisabledReason;
use hookledger_core::webhook::signing::LegacyStyle;
use std::fmt::Display;

pub type Choices = Vec<(String, String)>;

fn labelled(values: &[impl Display]) -> Choices {
    values.iter().map(|value| (value.to_string(), label(value))).collect()
}

fn verbatim(values: &[impl Display]) -> Choices {
    values.iter().map(|value| (value.to_string(), value.to_string())).collect()
}

fn worded(pairs: &[(&str, &str)]) -> Choices {
    pairs.iter().map(|(value, words)| (value.to_string(), words.to_string())).collect()
}

/// The options of a posted field, if it is a list.
pub fn of_field(name: &str) -> Option<Choices> {
    Some(match name {
        "reason" => reasons(),
        "role" => roles(),
        "body" => body_styles(),
        "legacy_style" => legacy_styles(),
        "grace_seconds" => grace_periods(),
        "expires_in_seconds" => link_lives(),
        _ => return None,
    })
}

pub fn statuses() -> Choices {
    labelled(DeliveryStatus::ALL)
}

pub fn error_classes() -> Choices {
    verbatim(ErrorClass::ALL)
}

pub fn failure_classes() -> Choices {
    verbatim(FailureClass::ALL)
}

pub fn reasons() -> Choices {
    labelled(Reason::ALL)
}

pub fn actions() -> Choices {
    verbatim(Action::ALL)
}

pub fn roles() -> Choices {
    labelled(Role::ALL)
}

pub fn disabled_reasons() -> Choices {
    labelled(DisabledReason::ALL)
}

pub fn legacy_styles() -> Choices {
    verbatim(LegacyStyle::ALL)
}

pub fn states() -> Choices {
    worded(&[("true", "Active"), ("false", "Disabled")])
}

pub fn body_styles() -> Choices {
    worded(&[("envelope", "The envelope, with the payload in data"), ("raw", "The payload alone")])
}

pub fn grace_periods() -> Choices {
    worded(&[("86400", "For 24 hours"), ("3600", "For 1 hour"), ("604800", "For 7 days"), ("0", "Not at all")])
}

pub fn link_roles() -> Choices {
    worded(&[("merchant", "Read deliveries"), ("merchant_admin", "Also manage webhooks and read payloads")])
}

pub fn link_lives() -> Choices {
    worded(&[("3600", "1 hour"), ("86400", "24 hours"), ("604800", "7 days")])
}
