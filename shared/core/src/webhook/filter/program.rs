//! A compiled pattern, and how it runs. Each step yields the elements in which it holds.

use super::allocation;
use super::budget::Budget;
use super::document::Document;
use super::elements::{ElementSet, OUTSIDE};
use super::field::FieldId;
use super::key::Keys;
use super::matcher::Matcher;
use fixedbitset::FixedBitSet;
use std::ops::Range;

const STEP_COST: usize = 50;
const VALUE_COST: usize = 2;
const ELEMENT_COST: usize = 2;

/// A pattern that is ready to run.
#[derive(Debug)]
pub struct Program {
    pub root: Step,
    pub matchers: Box<[Matcher]>,
    pub keys: Keys,
}

/// A node of a program's tree.
#[derive(Debug)]
pub enum Step {
    /// The field has a value that one of the matchers finds.
    OneOf {
        field: FieldId,
        matchers: Range<u32>,
    },
    /// The field has a value that none of them finds.
    AnythingBut {
        field: FieldId,
        matchers: Range<u32>,
    },
    /// The field has no value, anywhere within one element of the lists down to `depth`.
    Absent {
        field: FieldId,
        depth: u32,
    },
    /// All hold, in the same element of each list down to `depth`.
    All {
        steps: Box<[Step]>,
        depth: u32,
    },
    Any {
        steps: Box<[Step]>,
    },
}

impl Program {
    /// Whether the payload matches, or `None` if the budget ran out first.
    pub fn run(&self, document: &Document, budget: Budget) -> Option<bool> {
        let mut run = Run { program: self, document, budget };
        let holds = run.step(&self.root, 0).contains(OUTSIDE as usize);
        (!run.budget.ran_out()).then_some(holds)
    }

    pub fn heap_bytes(&self) -> usize {
        self.root.heap_bytes() + allocation(size_of_val(&*self.matchers)) + self.keys.heap_bytes()
    }
}

impl Step {
    fn heap_bytes(&self) -> usize {
        let (Self::All { steps, .. } | Self::Any { steps }) = self else { return 0 };
        allocation(size_of_val(&**steps)) + steps.iter().map(Self::heap_bytes).sum::<usize>()
    }
}

struct Run<'a> {
    program: &'a Program,
    document: &'a Document,
    budget: Budget,
}

impl<'a> Run<'a> {
    /// Only the elements of lists down to `depth` are told apart in the result.
    fn step(&mut self, step: &Step, depth: u32) -> ElementSet {
        let mut holds = self.document.elements.none();
        if !self.budget.spend(STEP_COST + self.document.elements.len() / 64) {
            return holds;
        }
        match step {
            Step::OneOf { field, matchers } => self.one_of(*field, self.matchers(matchers), depth, &mut holds),
            Step::AnythingBut { field, matchers } => {
                self.anything_but(*field, self.matchers(matchers), depth, &mut holds);
            }
            Step::Absent { field, depth } => {
                self.anything_but(*field, &[], *depth, &mut holds);
                holds.toggle_range(..);
            }
            Step::All { steps, depth: shared } => {
                holds.insert_range(..);
                for step in steps {
                    holds &= self.step(step, *shared);
                    if holds.is_clear() {
                        return holds;
                    }
                }
                if *shared > depth && !holds.is_full() {
                    self.budget.spend(ELEMENT_COST * self.document.elements.widen(&mut holds, depth));
                }
            }
            Step::Any { steps } => {
                for step in steps {
                    holds |= self.step(step, depth);
                    if holds.is_full() || self.budget.ran_out() {
                        break;
                    }
                }
            }
        }
        holds
    }

    fn matchers(&self, range: &Range<u32>) -> &'a [Matcher] {
        &self.program.matchers[range.start as usize..range.end as usize]
    }

    fn one_of(&mut self, field: FieldId, matchers: &[Matcher], depth: u32, holds: &mut ElementSet) {
        let Some(column) = self.document.column(field) else { return };
        for matcher in matchers {
            let mut search = matcher.search(&self.program.keys, self.document, column.clone());
            while let Some(values) = search.next(&mut self.budget) {
                self.add_elements(values.iter().map(|value| *value as usize), depth, holds);
                if holds.contains(OUTSIDE as usize) {
                    return;
                }
            }
        }
    }

    fn anything_but(&mut self, field: FieldId, matchers: &[Matcher], depth: u32, holds: &mut ElementSet) {
        let Some(column) = self.document.column(field) else { return };
        let mut excluded = FixedBitSet::with_capacity(column.len());
        self.budget.spend(STEP_COST + column.len() / 64);
        for matcher in matchers {
            let mut search = matcher.search(&self.program.keys, self.document, column.clone());
            while let Some(values) = search.next(&mut self.budget) {
                if self.budget.spend(VALUE_COST * values.len()) {
                    values.iter().for_each(|value| excluded.insert(*value as usize - column.start));
                }
            }
        }
        self.add_elements(excluded.zeroes().map(|offset| column.start + offset), depth, holds);
    }

    fn add_elements(&mut self, values: impl Iterator<Item = usize>, depth: u32, holds: &mut ElementSet) {
        for element in values.map(|value| self.document.element_of[value]) {
            let mut cost = VALUE_COST;
            if !holds.contains(element as usize) {
                cost += ELEMENT_COST * self.document.elements.add(holds, element, depth);
            }
            if !self.budget.spend(cost) || holds.contains(OUTSIDE as usize) {
                return;
            }
        }
    }
}
