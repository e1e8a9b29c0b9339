//! A payload's values, grouped by field and sorted, so that a filter looks them up and need not visit each.

use super::elements::Elements;
use super::field::FieldId;
use super::key::{self, Keys, Order};
use super::scan::{Scalar, Scan};
use std::ops::Range;
use std::sync::OnceLock;

/// Values are numbered by field, and within a field in the exact order.
pub struct Document {
    columns: Vec<Column>,
    exact: Index,
    /// The other orders are sorted when a filter first needs them.
    others: [OnceLock<Index>; Order::COUNT - 1],
    /// The element that each value is in.
    pub element_of: Vec<u32>,
    pub elements: Elements,
}

struct Column {
    field: FieldId,
    values: Range<u32>,
}

/// Every value in one order. A field's values take the same positions in every order.
pub struct Index {
    pub keys: Keys,
    /// The number of the value at each position.
    pub values: Vec<u32>,
}

impl Document {
    /// Scans and sorts a payload, which must be valid JSON.
    pub fn read(json: &str) -> Self {
        let Scan { mut scalars, keys, elements } = Scan::of(json);
        let identity = |scalar: &Scalar| (scalar.field, keys.get(scalar.key as usize), scalar.element);
        scalars.sort_unstable_by(|a, b| a.field.cmp(&b.field).then_with(|| identity(a).cmp(&identity(b))));
        scalars.dedup_by(|a, b| identity(a) == identity(b));

        let mut columns = Vec::new();
        let mut exact = Index { keys: Keys::default(), values: (0..scalars.len() as u32).collect() };
        for column in scalars.chunk_by(|a, b| a.field == b.field) {
            let start = exact.keys.len() as u32;
            columns.push(Column { field: column[0].field, values: start..start + column.len() as u32 });
            column.iter().for_each(|scalar| exact.keys.push(keys.get(scalar.key as usize)));
        }
        let element_of = scalars.iter().map(|scalar| scalar.element).collect();
        Self { columns, exact, others: Default::default(), element_of, elements }
    }

    /// The positions of a field's values.
    pub fn column(&self, field: FieldId) -> Option<Range<usize>> {
        let values = &self.columns[self.columns.binary_search_by_key(&field, |column| column.field).ok()?].values;
        Some(values.start as usize..values.end as usize)
    }

    /// The values in that order, sorted on first use.
    pub fn index(&self, order: Order) -> &Index {
        match (order as usize).checked_sub(1) {
            None => &self.exact,
            Some(other) => self.others[other].get_or_init(|| self.sort(order)),
        }
    }

    /// A value that is no string gets the empty key, which is in no range.
    fn sort(&self, order: Order) -> Index {
        let mut unsorted = Keys::default();
        for value in 0..self.exact.keys.len() {
            match key::text_of(self.exact.keys.get(value)) {
                Some(text) => unsorted.push_with(|key| order.write(text, key)),
                None => unsorted.push(&[]),
            }
        }
        let mut values = self.exact.values.clone();
        for Column { values: column, .. } in &self.columns {
            let column = &mut values[column.start as usize..column.end as usize];
            column.sort_unstable_by_key(|value| unsorted.get(*value as usize));
        }
        let mut keys = Keys::default();
        values.iter().for_each(|value| keys.push(unsorted.get(*value as usize)));
        Index { keys, values }
    }
}
