//! Reading text and JSON that people send. Memory stays near the size of the text, however many tiny values it holds.

use serde::de::{Deserialize, Deserializer, SeqAccess, Visitor};
use serde_json::value::RawValue;

/// The longest id, type or name that people may choose.
pub const MAX_TEXT_CHARS: usize = 256;

/// An array's first `N` elements, unread. The others are only counted.
pub struct FirstElements<'a, const N: usize> {
    pub first: Vec<&'a RawValue>,
    pub count: usize,
}

impl<'de, const N: usize> Deserialize<'de> for FirstElements<'de, N> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_seq(Self { first: Vec::new(), count: 0 })
    }
}

impl<'de, const N: usize> Visitor<'de> for FirstElements<'de, N> {
    type Value = Self;

    fn expecting(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str("a sequence")
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut elements: A) -> Result<Self, A::Error> {
        while let Some(element) = elements.next_element()? {
            self.count += 1;
            if self.count <= N {
                self.first.push(element);
            }
        }
        Ok(self)
    }
}

/// The brackets, commas and colons of valid JSON, leaving out those within strings.
pub fn punctuation(json: &str) -> impl Iterator<Item = u8> {
    let (mut bytes, mut in_string) = (json.bytes(), false);
    std::iter::from_fn(move || {
        loop {
            match bytes.next()? {
                b'\\' => drop(bytes.next()),
                b'"' => in_string = !in_string,
                mark @ (b'[' | b']' | b'{' | b'}' | b',' | b':') if !in_string => return Some(mark),
                _ => {}
            }
        }
    })
}

/// Drops the byte order mark that some editors put at the start of a file.
pub fn without_bom(text: &str) -> &str {
    text.trim_start_matches('\u{feff}')
}
