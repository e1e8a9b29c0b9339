//! Lists a payload's values.
//!
//! A payload is any JSON, and `serde_json::Value` cannot stand for that: it refuses `1e999` and lone surrogates,
//! rounds long numbers, and drops one of two fields with the same name.

use super::elements::{Elements, OUTSIDE};
use super::field::{Field, FieldId};
use super::key::{self, Keys, Order};
use serde::Deserializer;
use std::borrow::Cow;

/// A string, number, boolean or null.
pub struct Scalar {
    pub field: FieldId,
    pub element: u32,
    /// Its place in [`Scan::keys`].
    pub key: u32,
}

/// A payload's values, in the order of its text.
pub struct Scan {
    pub scalars: Vec<Scalar>,
    pub keys: Keys,
    pub elements: Elements,
}

/// Where a value stands. A list within a list counts as part of the outer one.
#[derive(Clone, Copy)]
struct Place {
    field: Field,
    element: u32,
    in_list: bool,
}

/// An object or list that has not ended yet.
struct Open {
    place: Place,
    scalars_before: usize,
}

impl Scan {
    /// The text was checked to be JSON when its event was accepted.
    pub fn of(json: &str) -> Self {
        let mut scan = Self { scalars: Vec::new(), keys: Keys::default(), elements: Elements::new() };
        let mut place = Place { field: Field::PAYLOAD, element: OUTSIDE, in_list: false };
        let mut open: Vec<Open> = Vec::new();
        for token in Tokens(json.as_bytes()) {
            match token {
                Token::StartList => {
                    open.push(Open { place, scalars_before: scan.scalars.len() });
                    place.in_list = true;
                }
                Token::StartObject => {
                    open.push(Open { place, scalars_before: scan.scalars.len() });
                    if place.in_list {
                        place.element = scan.elements.open(place.element, place.field.depth);
                    }
                    place.in_list = false;
                }
                Token::End => {
                    let Some(ended) = open.pop() else { break };
                    if place.element != ended.place.element {
                        scan.end_element(place.element, ended.scalars_before);
                    }
                    place = ended.place;
                }
                Token::Name(quoted) => {
                    let object = open.last().map_or(Field::PAYLOAD, |object| object.place.field);
                    place.field = object.descend(&unquote(quoted)).last().unwrap_or(object);
                }
                Token::String(quoted) => scan.add(place, |key| Order::Exact.write(&unquote(quoted), key)),
                Token::Literal(json) => scan.add(place, |key| key::write_literal(json, key)),
            }
        }
        scan.elements.close(OUTSIDE);
        scan
    }

    fn add(&mut self, place: Place, write_key: impl FnOnce(&mut Vec<u8>)) {
        self.scalars.push(Scalar { field: place.field.id, element: place.element, key: self.keys.len() as u32 });
        self.keys.push_with(write_key);
    }

    fn end_element(&mut self, element: u32, scalars_before: usize) {
        if self.scalars.len() == scalars_before {
            self.elements.discard(element);
        } else {
            self.elements.close(element);
        }
    }
}

enum Token<'a> {
    StartList,
    StartObject,
    End,
    Name(&'a [u8]),
    String(&'a [u8]),
    Literal(&'a [u8]),
}

/// The text that is still to be read.
struct Tokens<'a>(&'a [u8]);

impl<'a> Iterator for Tokens<'a> {
    type Item = Token<'a>;

    fn next(&mut self) -> Option<Token<'a>> {
        let separates = |byte: &u8| byte.is_ascii_whitespace() || matches!(byte, b',' | b':');
        let text = &self.0[self.0.iter().position(|byte| !separates(byte))?..];
        let length = match text[0] {
            b'[' | b'{' | b']' | b'}' => 1,
            b'"' => quoted_length(text)?,
            _ => text.iter().position(|byte| separates(byte) || matches!(byte, b']' | b'}')).unwrap_or(text.len()),
        };
        let (token, rest) = text.split_at(length);
        self.0 = rest.trim_ascii_start();
        Some(match token[0] {
            b'[' => Token::StartList,
            b'{' => Token::StartObject,
            b']' | b'}' => Token::End,
            b'"' if self.0.starts_with(b":") => Token::Name(token),
            b'"' => Token::String(token),
            _ => Token::Literal(token),
        })
    }
}

/// The length of the string that the text starts with, with both its quotes.
fn quoted_length(text: &[u8]) -> Option<usize> {
    let mut at = 1;
    loop {
        at += memchr::memchr2(b'"', b'\\', text.get(at..)?)?;
        if text[at] == b'"' {
            return Some(at + 1);
        }
        at += 2;
    }
}

/// Read as bytes, a lone surrogate is no error. It becomes three bytes that no other character has.
fn unquote(quoted: &[u8]) -> Cow<'_, [u8]> {
    if !quoted.contains(&b'\\') {
        return Cow::Borrowed(&quoted[1..quoted.len() - 1]);
    }
    Cow::Owned(serde_json::Deserializer::from_slice(quoted).deserialize_bytes(Bytes).unwrap_or_default())
}

struct Bytes;

impl serde::de::Visitor<'_> for Bytes {
    type Value = Vec<u8>;

    fn expecting(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.write_str("a string")
    }

    fn visit_bytes<E>(self, bytes: &[u8]) -> Result<Vec<u8>, E> {
        Ok(bytes.to_vec())
    }
}

/// The numbers in a JSON text, as they are written.
pub fn numbers(json: &str) -> impl Iterator<Item = &str> {
    Tokens(json.as_bytes()).filter_map(|token| match token {
        Token::Literal(number @ [b'-' | b'0'..=b'9', ..]) => str::from_utf8(number).ok(),
        _ => None,
    })
}
