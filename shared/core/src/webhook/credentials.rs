//! The secret half of a webhook, which is stored encrypted.

use crate::access::Party;
use crate::time::Time;
use crate::webhook::controls::OAuth2;
use crate::webhook::signing::{LegacySignature, Secret};
use serde::{Deserialize, Serialize};
use std::{collections::BTreeMap, time::Duration};

const MAX_RETIRING: usize = 4;

/// Everything about a webhook that is never shown.
#[derive(Clone, Serialize, Deserialize)]
pub struct Credentials {
    pub url: String,
    pub secret: Secret,
    /// Earlier secrets, each signing until its time.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub retiring: Vec<(Secret, Time)>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub headers: BTreeMap<String, String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub oauth2: Option<OAuth2>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub legacy_signature: Option<LegacySignature>,
    /// Earlier secrets of the legacy signature, each signing until its time.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub retiring_legacy: Vec<(String, Time)>,
    #[serde(default)]
    pub set_by: SetBy,
}

/// Who set each part of the [`Credentials`]. What was set before this was recorded counts as staff's.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct SetBy {
    pub url: Party,
    pub oauth2: Party,
    /// The custom headers whose values a merchant gave.
    pub merchant_headers: Vec<String>,
}

impl Credentials {
    /// Credentials that hold only a signing secret. The caller sets the URL.
    pub fn new(secret: Secret) -> Self {
        Self {
            url: String::new(),
            secret,
            retiring: vec![],
            headers: BTreeMap::new(),
            oauth2: None,
            legacy_signature: None,
            retiring_legacy: vec![],
            set_by: SetBy::default(),
        }
    }

    /// Replaces every secret that signs, the legacy signature's too.
    pub fn rotate(&mut self, secret: Secret, grace: Duration, now: Time) {
        if let Some(legacy) = &mut self.legacy_signature {
            retire(&mut legacy.secret, secret.to_string(), &mut self.retiring_legacy, grace, now);
        }
        retire(&mut self.secret, secret, &mut self.retiring, grace, now);
    }

    /// The current secret, then the earlier ones that still sign, newest first.
    pub fn signing_secrets(&self, now: Time) -> impl Iterator<Item = &Secret> {
        std::iter::once(&self.secret).chain(still_signing(&self.retiring, now))
    }

    /// The legacy signature's headers, if the webhook has one.
    pub fn legacy_headers(&self, id: &str, timestamp: u64, body: &[u8], now: Time) -> Vec<(&str, String)> {
        let earlier: Vec<_> = still_signing(&self.retiring_legacy, now).map(String::as_str).collect();
        self.legacy_signature.iter().flat_map(|legacy| legacy.headers(&earlier, id, timestamp, body)).collect()
    }

    /// When the last of the earlier secrets stops signing.
    pub fn grace_ends_at(&self) -> Option<Time> {
        let legacy = self.retiring_legacy.iter().map(|(_, until)| *until);
        self.retiring.iter().map(|(_, until)| *until).chain(legacy).max()
    }

    /// The settings that hold a secret from staff and are sent with each POST, as the API names them.
    pub fn given_by_staff(&self) -> Vec<String> {
        let headers = self.headers.keys().filter(|name| !self.set_by.merchant_headers.contains(name));
        let oauth2 = (self.oauth2.is_some() && self.set_by.oauth2 == Party::Staff).then(|| "`oauth2`".to_owned());
        headers.map(|name| format!("{name} in `headers`")).chain(oauth2).collect()
    }
}

/// No earlier secret outlasts the new grace, so a grace of zero revokes them all.
fn retire<S: PartialEq>(current: &mut S, new: S, retiring: &mut Vec<(S, Time)>, grace: Duration, now: Time) {
    retiring.insert(0, (std::mem::replace(current, new), now + grace));
    retiring.iter_mut().for_each(|(_, until)| *until = (now + grace).min(*until));
    retiring.retain(|(secret, until)| *until > now && secret != current);
    retiring.truncate(MAX_RETIRING);
}

fn still_signing<S>(retiring: &[(S, Time)], now: Time) -> impl Iterator<Item = &S> {
    retiring.iter().filter(move |(_, until)| *until > now).map(|(secret, _)| secret)
}
