//! The fields of a query or of a posted form, kept as typed so that a refused form can be shown again.

use hookledger_wire::problem::Problem;
use hookledger_wire::queries::{self, Paging};
use serde::de::DeserializeOwned;
use std::{collections::BTreeMap, fmt::Display};

#[derive(Clone, Default)]
pub struct Form(BTreeMap<String, String>);

impl Form {
    /// Browsers send every line break as CRLF.
    pub fn read(encoded: &[u8]) -> Self {
        Self(form_urlencoded::parse(encoded).map(|(name, value)| (name.into(), value.replace("\r\n", "\n"))).collect())
    }

    pub fn get(&self, name: &str) -> &str {
        self.0.get(name).map_or("", String::as_str)
    }

    /// The value without its padding, unless that leaves nothing.
    pub fn filled(&self, name: &str) -> Option<&str> {
        Some(self.get(name).trim()).filter(|value| !value.is_empty())
    }

    pub fn is(&self, name: &str, value: impl Display) -> bool {
        self.get(name) == value.to_string()
    }

    pub fn set(&mut self, name: &str, value: impl Display) {
        self.0.insert(name.to_owned(), value.to_string());
    }

    pub fn take(&mut self, name: &str) -> String {
        self.0.remove(name).unwrap_or_default()
    }

    pub fn json<T: DeserializeOwned>(&self, name: &str) -> Result<Option<T>, Problem> {
        let value = self.filled(name).map(serde_json::from_str).transpose();
        value.map_err(|error| Problem::invalid(name, format_args!("is not valid JSON: {error}")))
    }

    /// Reads the form as one of the API's own requests.
    pub fn parse<T: DeserializeOwned>(&self) -> Result<T, Problem> {
        queries::parse(&self.encode())
    }

    pub fn listing<T: DeserializeOwned>(&self) -> Result<(T, Paging), Problem> {
        queries::parse_list(&self.encode())
    }

    /// The query of another page of the same list. An empty cursor is the first page.
    pub fn at_cursor(&self, cursor: &str) -> String {
        let mut query = self.clone();
        query.set("cursor", cursor);
        query.encode()
    }

    fn encode(&self) -> String {
        let filled = self.0.iter().filter(|(_, value)| !value.is_empty());
        form_urlencoded::Serializer::new(String::new()).extend_pairs(filled).finish()
    }
}
