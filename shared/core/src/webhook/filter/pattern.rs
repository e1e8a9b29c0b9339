//! Parses a pattern into tests on fields, joined by "and" and "or".

use super::field::{Field, FieldId};
use super::key::{KeyRange, Keys};
use super::matcher::{Kind, Matcher};
use super::operator::{self, Demand, Values};
use serde_json::{Map, Value};
use std::ops::Range;
use std::rc::Rc;

const MAX_DEPTH: usize = 16;

/// A parsed pattern, before it is planned.
#[derive(Default)]
pub struct Pattern {
    /// All must hold.
    pub clauses: Vec<Clause>,
    pub tests: Vec<Test>,
    pub matchers: Vec<Matcher>,
    pub keys: Keys,
}

/// One test, or a choice between branches.
pub struct Clause {
    /// All the tests in it, as a stretch of the pattern's.
    pub tests: Range<usize>,
    /// Empty for one test. Otherwise all the clauses of one branch must hold.
    pub branches: Vec<Vec<Clause>>,
}

/// One check of one field.
pub struct Test {
    pub path: Rc<Path>,
    pub check: Check,
}

/// Its matchers are a stretch of the pattern's.
pub enum Check {
    OneOf(Range<u32>),
    AnythingBut(Range<u32>),
    Absent,
}

/// The way to a field.
pub struct Path {
    /// The full name, with a dot before each part.
    pub name: String,
    /// The payload, each field around this one, and this one.
    pub fields: Vec<FieldId>,
    pub last: Field,
}

impl Path {
    fn join(&self, name: &str) -> Self {
        let mut path = Self { name: [&self.name, name].join("."), fields: self.fields.clone(), last: self.last };
        for field in self.last.descend(name.as_bytes()) {
            path.fields.push(field.id);
            path.last = field;
        }
        path
    }
}

impl Pattern {
    pub fn parse(source: &Value) -> Result<Self, String> {
        let object = source.as_object().ok_or(r#"must be a JSON object, such as {"status": ["paid"]}"#)?;
        let payload = Path { name: String::new(), fields: vec![Field::PAYLOAD.id], last: Field::PAYLOAD };
        let mut pattern = Self::default();
        pattern.clauses = pattern.object(object, &payload, 1)?;
        Ok(pattern)
    }

    fn object(&mut self, object: &Map<String, Value>, path: &Path, depth: usize) -> Result<Vec<Clause>, String> {
        if object.is_empty() || depth > MAX_DEPTH {
            return Err(format!("has an empty object, or is nested deeper than {MAX_DEPTH} levels"));
        }
        let mut clauses = Vec::new();
        for (name, value) in object {
            match value {
                _ if name == "$or" => clauses.push(self.choice(value, path, depth)?),
                Value::Object(nested) => clauses.extend(self.object(nested, &path.join(name), depth + 1)?),
                Value::Array(entries) if !entries.is_empty() => {
                    let demands = operator::parse_list(entries).map_err(|why| format!("at `{name}`: {why}"))?;
                    clauses.push(self.field(demands, Rc::new(path.join(name))));
                }
                _ => return Err(format!("at `{name}`: give a list of values, such as [\"paid\"]")),
            }
        }
        Ok(clauses)
    }

    fn choice(&mut self, value: &Value, path: &Path, depth: usize) -> Result<Clause, String> {
        let objects = value.as_array().and_then(|list| list.iter().map(Value::as_object).collect::<Option<Vec<_>>>());
        let objects = objects.filter(|all| !all.is_empty()).ok_or("needs a list of patterns in `$or`")?;
        let first = self.tests.len();
        let branches = objects.into_iter().map(|object| self.object(object, path, depth + 1));
        let branches = branches.collect::<Result<_, _>>()?;
        Ok(Clause { tests: first..self.tests.len(), branches })
    }

    fn field(&mut self, demands: Vec<Demand>, path: Rc<Path>) -> Clause {
        let first = self.tests.len();
        for demand in demands {
            let check = match demand {
                Demand::OneOf(values) => Check::OneOf(self.add_matchers(values)),
                Demand::AnythingBut(values) => Check::AnythingBut(self.add_matchers(values)),
                Demand::Absent => Check::Absent,
            };
            self.tests.push(Test { path: path.clone(), check });
        }
        let tests = first..self.tests.len();
        let branch = |test| vec![Clause { tests: test..test + 1, branches: Vec::new() }];
        let branches = if tests.len() == 1 { Vec::new() } else { tests.clone().map(branch).collect() };
        Clause { tests, branches }
    }

    fn add_matchers(&mut self, values: Values) -> Range<u32> {
        let first = self.matchers.len() as u32;
        for (order, ranges) in values.ranges {
            let bounds = merged(ranges).into_iter().flat_map(|range| [range.start, range.end]);
            self.add_matcher(Kind::Ranges(order), bounds);
        }
        for parts in values.wildcards {
            self.add_matcher(Kind::Wildcard, parts.into_iter().map(String::into_bytes));
        }
        first..self.matchers.len() as u32
    }

    fn add_matcher(&mut self, kind: Kind, keys: impl Iterator<Item = Vec<u8>>) {
        let first = self.keys.len() as u32;
        keys.for_each(|key| self.keys.push(&key));
        self.matchers.push(Matcher { kind, keys: first..self.keys.len() as u32 });
    }
}

/// The same keys, in ranges that ascend and do not touch.
fn merged(mut ranges: Vec<KeyRange>) -> Vec<KeyRange> {
    ranges.retain(|range| !range.is_empty());
    ranges.sort_unstable_by(|a, b| a.start.cmp(&b.start));
    ranges.dedup_by(|next, kept| {
        let touches = next.start <= kept.end;
        if touches && next.end > kept.end {
            kept.end = std::mem::take(&mut next.end);
        }
        touches
    });
    ranges
}
