//! The hidden token of every posted form: which copy of the form it is, whom it was shown to, and what they saw.

use super::area::Area;
use hookledger_core::access::Actor;
use hookledger_core::id::Uid;
use hookledger_core::time::Time;
use serde::{Deserialize, Serialize};
use std::{collections::BTreeMap, time::Duration};

/// The name of the hidden field.
pub const FIELD: &str = "form_token";
const LIFE: Duration = Duration::from_secs(7 * 86_400);

#[derive(Clone, Serialize, Deserialize)]
pub struct Token {
    /// New each time a page is shown.
    pub nonce: Uid,
    pub expires_at: Time,
    area: Area,
    /// A staff key's name, or the merchant.
    pub shown_to: String,
    pub seen: Seen,
}

impl Token {
    pub fn new(area: Area, actor: &Actor, now: Time) -> Self {
        let shown_to = visitor_name(actor).to_owned();
        Self { nonce: Uid::random(), expires_at: now + LIFE, area, shown_to, seen: Seen::default() }
    }

    /// Any session of the same staff key or merchant will do, so a form outlives a sign-in.
    pub fn was_shown_to(&self, area: Area, actor: &Actor) -> bool {
        self.area == area && self.shown_to == visitor_name(actor)
    }
}

/// A portal link's actor names an operator, whom the merchant must not see.
pub fn visitor_name(actor: &Actor) -> &str {
    actor.merchant_id.as_ref().unwrap_or(&actor.name)
}

/// What a page showed, as a digest for each name. A name that was not recorded was blank.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Seen(BTreeMap<String, Uid>);

impl Seen {
    pub fn record(&mut self, name: &str, text: &str) {
        self.0.extend(digest(text).map(|digest| (name.to_owned(), digest)));
    }

    pub fn has(&self, name: &str) -> bool {
        self.0.contains_key(name)
    }

    pub fn matches(&self, name: &str, text: &str) -> bool {
        self.0.get(name).copied() == digest(text)
    }

    /// Takes over whatever differs between `before` and `after`.
    pub fn follow(&mut self, before: &Self, after: &Self) {
        self.0.retain(|name, _| !before.has(name) || after.has(name));
        let changed = after.0.iter().filter(|(name, digest)| before.0.get(*name) != Some(digest));
        self.0.extend(changed.map(|(name, digest)| (name.clone(), *digest)));
    }
}

fn digest(text: &str) -> Option<Uid> {
    Some(text.trim()).filter(|text| !text.is_empty()).map(|text| Uid::hash(&[text.as_bytes()]))
}
