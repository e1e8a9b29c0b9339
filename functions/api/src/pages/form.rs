//! The fields of a query or of a posted form, kept as typed so that a refused form can be shown again.

use hookledger_wire::problem::Problem;
use hookledger_wire::queries::{self, Paging};
use serde::de::{self, DeserializeOwned, Visitor};
use std::{collections::BTreeMap, fmt::Display};

#[derive(Clone, Default)]
pub struct Form(BTreeMap<String, String>);

impl Form {
    pub fn read(encoded: &[u8]) -> Self {
        Self(form_urlencoded::parse(encoded).map(|(name, value)| (name.into(), plain_line_breaks(&value))).collect())
    }

    pub fn get(&self, name: &str) -> &str {
        self.0.get(name).map_or("", String::as_str)
    }

    /// The value without its padding, unless that leaves nothing.
    pub fn filled(&self, name: &str) -> Option<&str> {
        Some(self.get(name).trim()).filter(|value| !value.is_empty())
    }

    pub fn filled_fields(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().filter(|(_, value)| !value.is_empty()).map(|(name, value)| (name.as_str(), value.as_str()))
    }

    pub fn is(&self, name: &str, value: impl Display) -> bool {
        self.get(name) == value.to_string()
    }

    pub fn set(&mut self, name: &str, value: impl Display) {
        self.0.insert(name.to_owned(), plain_line_breaks(&value.to_string()));
    }

    pub fn take(&mut self, name: &str) -> String {
        self.0.remove(name).unwrap_or_default()
    }

    pub fn json<T: DeserializeOwned>(&self, name: &str) -> Result<Option<T>, Problem> {
        let value = self.filled(name).map(serde_json::from_str).transpose();
        value.map_err(|error| Problem::invalid(name, format_args!("is not valid JSON: {error}")))
    }

    /// Reads the form as one of the API's own requests. Other fields are ignored: links gain some, such as
    /// `utm_source`.
    pub fn parse<T: DeserializeOwned>(&self) -> Result<T, Problem> {
        let mut known = self.clone();
        if let Some(fields) = field_names::<T>() {
            known.0.retain(|name, _| fields.contains(&name.as_str()));
        }
        queries::parse(&known.encode())
    }

    pub fn listing<T: DeserializeOwned>(&self) -> Result<(T, Paging), Problem> {
        Ok((self.parse()?, self.parse()?))
    }

    /// The query of another page of the same list. An empty cursor is the first page.
    pub fn at_cursor(&self, cursor: &str) -> String {
        let mut query = self.clone();
        query.set("cursor", cursor);
        query.encode()
    }

    pub fn encode(&self) -> String {
        form_urlencoded::Serializer::new(String::new()).extend_pairs(self.filled_fields()).finish()
    }
}

/// Browsers send every line break as CRLF, whichever kind the page held.
fn plain_line_breaks(text: &str) -> String {
    text.replace("\r\n", "\n").replace('\r', "\n")
}

/// The names, with their aliases, that a struct asks its deserializer for.
fn field_names<T: DeserializeOwned>() -> Option<&'static [&'static str]> {
    let mut names = None;
    let _ = T::deserialize(FieldNames(&mut names));
    names
}

struct FieldNames<'a>(&'a mut Option<&'static [&'static str]>);

impl<'de> de::Deserializer<'de> for FieldNames<'_> {
    type Error = de::value::Error;

    fn deserialize_any<V: Visitor<'de>>(self, _: V) -> Result<V::Value, Self::Error> {
        Err(de::Error::custom("there are no values"))
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Self::Error> {
        *self.0 = Some(fields);
        self.deserialize_any(visitor)
    }

    serde::forward_to_deserialize_any! {
        bool i8 i16 i32 i64 u8 u16 u32 u64 f32 f64 char str string bytes byte_buf option unit unit_struct
        newtype_struct seq tuple tuple_struct map enum identifier ignored_any
    }
}
