//! Finds the values of a field that a test names.

use super::budget::Budget;
use super::document::{Document, Index};
use super::key::{self, Keys, Order};
use super::wildcard;
use std::ops::Range;

const COMPARISON_COST: usize = 6;

/// One search for values. `keys` says which of the program's keys it looks for.
#[derive(Clone, Debug)]
pub struct Matcher {
    pub kind: Kind,
    pub keys: Range<u32>,
}

/// How a matcher's keys are to be read.
#[derive(Clone, Copy, Debug)]
pub enum Kind {
    /// The keys ascend, and alternate between the start and the end of a range.
    Ranges(Order),
    /// The keys are the texts around the stars.
    Wildcard,
}

/// A matcher's progress through one field's values.
pub struct Search<'a> {
    kind: Kind,
    keys: &'a Keys,
    keys_left: Range<usize>,
    index: &'a Index,
    positions_left: Range<usize>,
}

impl Matcher {
    pub fn search<'a>(&self, keys: &'a Keys, document: &'a Document, column: Range<usize>) -> Search<'a> {
        let index = match self.kind {
            Kind::Ranges(order) => document.index(order),
            Kind::Wildcard => document.index(Order::Exact),
        };
        let keys_left = self.keys.start as usize..self.keys.end as usize;
        Search { kind: self.kind, keys, keys_left, index, positions_left: column }
    }
}

impl<'a> Search<'a> {
    /// The numbers of some more values that match.
    pub fn next(&mut self, budget: &mut Budget) -> Option<&'a [u32]> {
        let positions = match self.kind {
            Kind::Ranges(_) => self.next_in_range(budget)?,
            Kind::Wildcard => self.next_like_pattern(budget)?,
        };
        Some(&self.index.values[positions])
    }

    /// Both lists are sorted, so each leaps to the other's next key. The shorter one sets the cost.
    fn next_in_range(&mut self, budget: &mut Budget) -> Option<Range<usize>> {
        while !self.positions_left.is_empty() && !budget.ran_out() {
            let start = self.positions_left.start;
            let value = self.index.keys.get(start);
            skip_while(self.keys, &mut self.keys_left, budget, |bound| bound <= value);
            let next_bound = self.keys.get(self.keys_left.clone().next()?);
            self.positions_left.start += 1;
            skip_while(&self.index.keys, &mut self.positions_left, budget, |value| value < next_bound);
            let ends_a_range = self.keys_left.len() % 2 == 1;
            self.keys_left.start += 1;
            if ends_a_range {
                return Some(start..self.positions_left.start);
            }
        }
        None
    }

    fn next_like_pattern(&mut self, budget: &mut Budget) -> Option<Range<usize>> {
        while budget.spend(COMPARISON_COST) {
            let position = self.positions_left.next()?;
            let text = key::text_of(self.index.keys.get(position));
            if text.is_some_and(|text| wildcard::matches(self.keys, self.keys_left.clone(), text, budget)) {
                return Some(position..position + 1);
            }
        }
        None
    }
}

/// Drops the leading keys that pass. Steps double and then halve, so a short skip is cheap and a long one is too.
fn skip_while(keys: &Keys, left: &mut Range<usize>, budget: &mut Budget, passes: impl Fn(&[u8]) -> bool) {
    let (mut end, mut step) = (left.end, 1);
    while left.start < end {
        let probe = left.start + (step - 1).min((end - left.start) / 2);
        let key = keys.get(probe);
        // A comparison ends with the shorter key, and a pattern's keys are shorter than the pattern.
        budget.spend(COMPARISON_COST + key.len().min(super::MAX_BYTES) / 32);
        if passes(key) {
            left.start = probe + 1;
            step *= 2;
        } else {
            end = probe;
        }
    }
}
