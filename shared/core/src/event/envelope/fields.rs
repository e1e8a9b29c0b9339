//! The top level of an event or a payload.

use super::EnvelopeError::{Field, Malformed, Shape};
use super::{MISSING, Result, checked_text, without_bom};
use serde::de::{Deserialize, Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;
use std::borrow::Cow;

/// Every name that some form reads. Other members are skipped, so a million of them cost no memory.
const NAMES: &[&str] = &[
    "merchant_id",
    "event",
    "id",
    "data",
    "request_id",
    "session_id",
    "specversion",
    "type",
    "source",
    "data_base64",
    "merchantid",
    "requestid",
    "sessionid",
    "detail-type",
    "detail",
    "idempotency_key",
    "Type",
    "Message",
    "MessageId",
];

fn position(name: &str) -> Option<usize> {
    NAMES.iter().position(|known| *known == name)
}

/// The members of an object that are in [`NAMES`], with their values unread.
#[derive(Default)]
pub(super) struct Fields<'a>([Member<'a>; NAMES.len()]);

#[derive(Clone, Copy, Default)]
enum Member<'a> {
    #[default]
    Absent,
    Once(&'a RawValue),
    Repeated,
}

impl<'a> Fields<'a> {
    pub fn of_event(what: &'static str, text: &'a str) -> Result<Self> {
        serde_json::from_str(without_bom(text)).map_err(|error| match error.is_data() {
            true => Shape("an event must be one JSON object, with `merchant_id`, `event` and `data`"),
            false => Malformed(what, error.to_string()),
        })
    }

    pub fn of_payload(payload: &'a str) -> Self {
        serde_json::from_str(payload).unwrap_or_default()
    }

    pub fn get(&self, name: &'static str) -> Result<Option<&'a RawValue>> {
        match self.0[position(name).expect("every name that is read is listed")] {
            Member::Absent => Ok(None),
            Member::Once(value) => Ok(Some(value)),
            Member::Repeated => Err(Field(name, "appears twice")),
        }
    }

    pub fn payload(&self, name: &'static str) -> Result<&'a str> {
        self.get(name)?.map(RawValue::get).ok_or(Field(name, "is missing; it holds the payload, any JSON value"))
    }

    pub fn string(&self, name: &'static str) -> Result<String> {
        let raw = self.get(name)?.ok_or(Field(name, MISSING))?;
        serde_json::from_str(raw.get()).map_err(|_| Field(name, "must be a string"))
    }

    /// A string or an integer, as checked text. `None` if the member is absent or `null`.
    pub fn text(&self, name: &'static str) -> Result<Option<String>> {
        let Some(raw) = self.get(name)?.map(RawValue::get).filter(|raw| *raw != "null") else { return Ok(None) };
        let is_integer = raw.trim_start_matches('-').bytes().all(|byte| byte.is_ascii_digit());
        let text = if is_integer { Ok(raw.to_owned()) } else { serde_json::from_str(raw) };
        checked_text(name, text.map_err(|_| Field(name, "must be a string or an integer"))?).map(Some)
    }

    pub fn required(&self, name: &'static str) -> Result<String> {
        self.text(name)?.ok_or(Field(name, MISSING))
    }
}

impl<'de> Deserialize<'de> for Fields<'de> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> std::result::Result<Self, D::Error> {
        deserializer.deserialize_map(Self::default())
    }
}

impl<'de> Visitor<'de> for Fields<'de> {
    type Value = Self;

    fn expecting(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> std::result::Result<Self, A::Error> {
        while let Some((name, value)) = map.next_entry::<&RawValue, _>()? {
            // A name that is not Unicode, such as "\ud83d", is simply not one of ours.
            let name = match name.get() {
                escaped if escaped.contains('\\') => Cow::Owned(serde_json::from_str(escaped).unwrap_or_default()),
                plain => Cow::Borrowed(plain.trim_matches('"')),
            };
            if let Some(member) = position(&name).map(|at| &mut self.0[at]) {
                *member = if matches!(member, Member::Absent) { Member::Once(value) } else { Member::Repeated };
            }
        }
        Ok(self)
    }
}
