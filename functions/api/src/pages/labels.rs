//! Puts a problem in the words of its page: the labels that the form shows, in place of the API's names.

use super::once::OUTCOME_UNKNOWN;
use hookledger_core::delivery::replay::Refusal;
use hookledger_wire::problem::Problem;
use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

/// How the start of a name in the API becomes that of the form's field.
const FIELD_NAMES: [(&str, &str); 6] = [
    ("oauth2.", ""),
    ("legacy_signature.", "legacy_"),
    ("rate_limit.", "rate_"),
    ("count", "rate_count"),
    ("per_seconds", "rate_per_seconds"),
    ("reason", "justification"),
];

/// The label of each field of a page. Its controls fill this in as they are rendered.
#[derive(Clone, Default)]
pub struct Labels(Arc<Mutex<BTreeMap<String, String>>>);

impl Labels {
    fn all(&self) -> MutexGuard<'_, BTreeMap<String, String>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn insert(&self, name: String, label: &str) {
        self.all().insert(name, label.trim_end_matches(" (optional)").to_owned());
    }

    pub fn of(&self, name: &str) -> Option<String> {
        let renamed = FIELD_NAMES.iter().filter_map(|(api, form)| Some(format!("{form}{}", name.strip_prefix(api)?)));
        let labels = self.all();
        std::iter::once(name.to_owned()).chain(renamed).find_map(|name| labels.get(&name).cloned())
    }

    /// A name between backticks that is no field of the page stays, such as one inside a message being corrected.
    pub fn apply(&self, detail: &str) -> String {
        let part = |(at, text): (usize, &str)| match at % 2 {
            0 => text.to_owned(),
            _ => self.of(text).map_or_else(|| format!("`{text}`"), |label| format!("“{label}”")),
        };
        detail.split('`').enumerate().map(part).collect()
    }
}

/// The problem's detail, unless that tells a program what to send. `is_acting` says that a form was being carried out.
pub fn advice(problem: &Problem, is_acting: bool) -> &str {
    match (problem.code.parse(), problem.code.as_str()) {
        _ if is_acting && problem.status >= 500 => OUTCOME_UNKNOWN,
        (Ok(Refusal::AlreadyDelivered), _) => {
            "this was delivered, so the subscriber would see it twice; tick the confirmation to send it anyway"
        }
        (Ok(Refusal::RetryScheduled), _) => {
            "an automatic retry is scheduled; tick the confirmation to send now instead"
        }
        (Ok(Refusal::Limit), _) => "no replays are left for now; another needs an incident owner's approval",
        (Ok(Refusal::StillFailing), _) => {
            "the last replay failed like the attempt before it, and nothing shows a fix; send a passing test, or \
             choose a reason that says what was fixed"
        }
        (_, Problem::LAST_ADMIN_KEY) => "this is the last admin key, so it was not revoked",
        (_, "invalid_cursor") => "this link to a later page is damaged; start again from the list's first page",
        _ => &problem.detail,
    }
}
