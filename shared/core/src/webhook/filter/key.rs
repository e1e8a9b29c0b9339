//! Values as byte strings that sort as the values do. Equality, prefixes, intervals and networks are then all ranges.

use super::allocation;
use std::net::IpAddr;
use std::ops::Range;

// A key's first byte gives its type. `true`, `false` and `null` are their own keys.
const NEGATIVE: u8 = 1;
const ZERO: u8 = 2;
const POSITIVE: u8 = 3;
const IPV4: u8 = 4;
const IPV6: u8 = 6;
const STRING: u8 = b'"';

/// An order in which values can be sorted. All but the first tell only strings apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Order {
    Exact,
    Backwards,
    AnyCase,
    AnyCaseBackwards,
    Address,
}

impl Order {
    pub const COUNT: usize = Self::Address as usize + 1;

    /// Appends a string's key. The text is UTF-8, but for lone surrogates.
    pub fn write(self, text: &[u8], key: &mut Vec<u8>) {
        if self == Self::Address {
            return key.extend(parse_address(text).map(address).unwrap_or_default());
        }
        key.push(STRING);
        let start = key.len();
        match self {
            Self::AnyCase | Self::AnyCaseBackwards => write_folded(text, key),
            _ => key.extend_from_slice(text),
        }
        if matches!(self, Self::Backwards | Self::AnyCaseBackwards) {
            key[start..].reverse();
        }
    }

    pub fn key(self, text: &str) -> Vec<u8> {
        let mut key = Vec::with_capacity(text.len() + 1);
        self.write(text.as_bytes(), &mut key);
        key
    }
}

/// The text of a string's exact key.
pub fn text_of(key: &[u8]) -> Option<&[u8]> {
    key.strip_prefix(&[STRING])
}

/// Lower case and then upper, so that `ß`, `ẞ` and `SS` all end the same.
fn write_folded(text: &[u8], key: &mut Vec<u8>) {
    for chunk in text.utf8_chunks() {
        for character in chunk.valid().chars() {
            if character.is_ascii() {
                key.push(character.to_ascii_uppercase() as u8);
                continue;
            }
            for folded in character.to_lowercase().flat_map(char::to_uppercase) {
                key.extend_from_slice(folded.encode_utf8(&mut [0; 4]).as_bytes());
            }
        }
        key.extend_from_slice(chunk.invalid());
    }
}

/// As EventBridge reads one: IPv4 may have leading zeros, and IPv6 is in hexadecimal only.
pub fn parse_address(text: &[u8]) -> Option<IpAddr> {
    if text.iter().all(|byte| byte.is_ascii_digit() || *byte == b'.') {
        let mut parts = str::from_utf8(text).ok()?.split('.');
        let mut octet = || parts.next()?.parse::<u8>().ok();
        let octets = [octet()?, octet()?, octet()?, octet()?];
        parts.next().is_none().then(|| octets.into())
    } else if text.contains(&b':') && !text.contains(&b'.') {
        Some(str::from_utf8(text).ok()?.parse::<IpAddr>().ok()?.to_canonical())
    } else {
        None
    }
}

pub fn address(address: IpAddr) -> Vec<u8> {
    match address {
        IpAddr::V4(address) => [&[IPV4][..], &address.octets()].concat(),
        IpAddr::V6(address) => [&[IPV6][..], &address.octets()].concat(),
    }
}

/// Appends the key of a number, `true`, `false` or `null`, given as JSON.
pub fn write_literal(json: &[u8], key: &mut Vec<u8>) {
    match json {
        [b'-', magnitude @ ..] => write_number(NEGATIVE, magnitude, key),
        [b'0'..=b'9', ..] => write_number(POSITIVE, json, key),
        _ => key.extend_from_slice(json),
    }
}

pub fn literal(json: &str) -> Vec<u8> {
    let mut key = Vec::new();
    write_literal(json.as_bytes(), &mut key);
    key
}

/// The sign, the power of ten, then every significant digit. Nothing is rounded.
fn write_number(sign: u8, magnitude: &[u8], key: &mut Vec<u8>) {
    let mut halves = magnitude.splitn(2, |byte| matches!(byte, b'e' | b'E'));
    let (mantissa, exponent) = (halves.next().unwrap_or_default(), halves.next().unwrap_or_default());
    let significant = |byte: &u8| matches!(byte, b'1'..=b'9');
    let (Some(first), Some(last)) = (mantissa.iter().position(significant), mantissa.iter().rposition(significant))
    else {
        return key.push(ZERO);
    };
    let point = mantissa.iter().position(|byte| *byte == b'.').unwrap_or(mantissa.len());
    let shift = point as i64 - first as i64 + i64::from(first > point);
    // A pattern's powers stay within ±324, so every comparison with a clamped one comes out right.
    let power = parse_exponent(exponent).saturating_add(shift).saturating_add(1 << 15).clamp(0, u16::MAX.into()) as u16;

    key.push(sign);
    let start = key.len();
    key.extend(power.to_be_bytes());
    key.extend(mantissa[first..=last].iter().filter(|byte| **byte != b'.'));
    if sign == NEGATIVE {
        // Inverted, a larger magnitude sorts first. The last byte puts -1 after -1.5.
        key.push(0);
        key[start..].iter_mut().for_each(|byte| *byte = !*byte);
    }
}

fn parse_exponent(text: &[u8]) -> i64 {
    let digits = text.iter().filter(|byte| byte.is_ascii_digit());
    let size = digits.fold(0i64, |size, digit| size.saturating_mul(10).saturating_add((digit - b'0').into()));
    if text.starts_with(b"-") { -size } else { size }
}

/// The keys from `start`, up to but without `end`.
pub type KeyRange = Range<Vec<u8>>;

pub fn all_numbers() -> KeyRange {
    vec![NEGATIVE]..vec![POSITIVE + 1]
}

/// The first key that sorts after `key`.
pub fn successor(key: &[u8]) -> Vec<u8> {
    [key, &[0]].concat()
}

/// The range that holds just this key.
pub fn only(key: Vec<u8>) -> KeyRange {
    let end = successor(&key);
    key..end
}

/// The range of the strings' keys that have this prefix.
pub fn starting_with(key: Vec<u8>) -> KeyRange {
    // UTF-8 never uses this byte.
    let end = [&key[..], &[0xff]].concat();
    key..end
}

/// A list of keys in two allocations.
#[derive(Debug, Default)]
pub struct Keys {
    bytes: Vec<u8>,
    ends: Vec<u32>,
}

impl Keys {
    pub fn len(&self) -> usize {
        self.ends.len()
    }

    pub fn get(&self, at: usize) -> &[u8] {
        let start = at.checked_sub(1).map_or(0, |before| self.ends[before]);
        &self.bytes[start as usize..self.ends[at] as usize]
    }

    pub fn push(&mut self, key: &[u8]) {
        self.push_with(|bytes| bytes.extend_from_slice(key));
    }

    pub fn push_with(&mut self, write: impl FnOnce(&mut Vec<u8>)) {
        write(&mut self.bytes);
        self.ends.push(self.bytes.len() as u32);
    }

    /// Copies, since an allocator may keep the whole of a block that is shrunk in place.
    pub fn compacted(&self) -> Self {
        Self { bytes: self.bytes.clone(), ends: self.ends.clone() }
    }

    pub fn heap_bytes(&self) -> usize {
        allocation(self.bytes.capacity()) + allocation(self.ends.capacity() * size_of::<u32>())
    }
}
