//! The objects that are elements of a payload's lists. Tests on one list must all hold in the same element.

use fixedbitset::FixedBitSet;

/// Numbered in the order of the text, so those within an element directly follow it.
pub struct Elements(Vec<Element>);

/// The elements in which something holds. With each element it has all those within it.
pub type ElementSet = FixedBitSet;

/// Stands for whatever is in no list. What holds there holds for every element.
pub const OUTSIDE: u32 = 0;

#[derive(Clone, Copy)]
struct Element {
    parent: u32,
    /// The number that follows the last element within this one.
    end: u32,
    /// The depth of the list's field.
    depth: u32,
}

impl Elements {
    pub fn new() -> Self {
        Self(vec![Element { parent: OUTSIDE, end: 1, depth: 0 }])
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    /// Starts an element within `parent`, and returns its number.
    pub fn open(&mut self, parent: u32, depth: u32) -> u32 {
        let number = self.0.len() as u32;
        self.0.push(Element { parent, end: number + 1, depth });
        number
    }

    /// Ends an element, after all those within it.
    pub fn close(&mut self, element: u32) {
        self.0[element as usize].end = self.0.len() as u32;
    }

    /// Forgets the latest element, and those within it.
    pub fn discard(&mut self, element: u32) {
        self.0.truncate(element as usize);
    }

    /// An empty set, with room for every element.
    pub fn none(&self) -> ElementSet {
        ElementSet::with_capacity(self.0.len())
    }

    /// Adds the element, or if its list is deeper than `depth`, the nearest one around it that is not.
    /// Returns how many it looked at.
    pub fn add(&self, set: &mut ElementSet, mut element: u32, depth: u32) -> usize {
        let mut looked_at = 1;
        while self.0[element as usize].depth > depth {
            element = self.0[element as usize].parent;
            looked_at += 1;
        }
        match self.0[element as usize].end {
            end if end == element + 1 => set.insert(element as usize),
            end => set.insert_range(element as usize..end as usize),
        }
        looked_at
    }

    /// Stops telling apart the elements of lists deeper than `depth`: any one of them now counts for all.
    /// Returns how many it looked at.
    pub fn widen(&self, set: &mut ElementSet, depth: u32) -> usize {
        let mut looked_at = 0;
        for number in set.clone().ones() {
            let element = self.0[number];
            looked_at += 1;
            if element.depth > depth && !set.contains(element.parent as usize) {
                looked_at += self.add(set, element.parent, depth);
                if set.contains(OUTSIDE as usize) && set.is_full() {
                    break;
                }
            }
        }
        looked_at
    }
}
