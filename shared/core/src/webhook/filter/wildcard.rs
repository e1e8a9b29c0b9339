//! The `wildcard` operator: `*` stands for any text, `\*` for a star and `\\` for a backslash.

use super::budget::Budget;
use super::key::Keys;
use memchr::{arch::all::packedpair::Pair, memmem};
use std::ops::Range;

const ENDS_COST: usize = 4;
const SHORT_SEARCH_COST: usize = 8;
const LONG_SEARCH_COST: usize = 80;
const STOP_COST: usize = 8;
/// From this length, a search is worth preparing.
const LONG_TEXT: usize = 64;

/// The texts before, between and after the stars.
pub fn parse(pattern: &str) -> Result<Vec<String>, String> {
    let (mut parts, mut part) = (Vec::new(), String::new());
    let mut characters = pattern.chars();
    while let Some(character) = characters.next() {
        match character {
            '*' if part.is_empty() && !parts.is_empty() => return Err("`wildcard` has two `*` in a row".into()),
            '*' => parts.push(std::mem::take(&mut part)),
            '\\' => match characters.next() {
                Some(escaped @ ('*' | '\\')) => part.push(escaped),
                _ => return Err(r"in `wildcard`, `\` must be followed by `*` or `\`".into()),
            },
            _ => part.push(character),
        }
    }
    parts.push(part);
    Ok(parts)
}

/// `parts` says which of `keys` are the pattern's texts. There are at least two.
pub fn matches(keys: &Keys, parts: Range<usize>, text: &[u8], budget: &mut Budget) -> bool {
    let (first, last) = (keys.get(parts.start), keys.get(parts.end - 1));
    budget.spend(ENDS_COST + (first.len() + last.len()).min(text.len()) / 16);
    let Some(mut rest) = text.strip_prefix(first).and_then(|rest| rest.strip_suffix(last)) else { return false };
    // The earliest place for a part leaves the most room for the others, so no choice is ever undone.
    for part in (parts.start + 1..parts.end - 1).map(|at| keys.get(at)) {
        let Some(at) = find(rest, part, budget) else { return false };
        rest = &rest[at + part.len()..];
    }
    true
}

fn find(text: &[u8], part: &[u8], budget: &mut Budget) -> Option<usize> {
    let last_start = text.len().checked_sub(part.len())?;
    if text.len() < LONG_TEXT {
        budget.spend(SHORT_SEARCH_COST);
        let mut stops = memchr::memchr_iter(*part.first()?, &text[..=last_start]);
        return stops.find(|at| budget.spend(STOP_COST) && text[*at..].starts_with(part));
    }
    // This search cannot be interrupted, so it is paid for first. It slows down only at the part's rarest byte.
    let rarest = Pair::new(part).map(|pair| part[usize::from(pair.index1())]);
    let stops = rarest.map_or(0, |byte| memchr::memchr_iter(byte, text).count());
    let cost = LONG_SEARCH_COST + 8 * part.len() + text.len() / 12 + STOP_COST * stops;
    budget.spend(cost).then(|| memmem::find(text, part))?
}
