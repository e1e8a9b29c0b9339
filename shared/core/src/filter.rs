//! Payload filters, in EventBridge's pattern syntax.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Number, Value};
use std::cmp::Ordering;

const MAX_BYTES: usize = 4096;
const MAX_DEPTH: usize = 16;
const OPERATORS: &str = "prefix, suffix, equals-ignore-case, anything-but, numeric, exists";

/// A pattern that is known to be valid. It is stored as it was written.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(try_from = "Value", into = "Value")]
pub struct Filter {
    source: Value,
    root: Node,
}

#[derive(Clone, Debug)]
enum Node {
    All(Vec<Node>),
    Any(Vec<Node>),
    Field(String, Box<Node>),
    Leaf(Vec<Test>),
}

#[derive(Clone, Debug)]
enum Test {
    Equals(Value),
    Text { part: Part, text: String, any_case: bool },
    AnythingBut(Vec<Test>),
    Numeric(Vec<(&'static [Ordering], Number)>),
    Exists(bool),
}

#[derive(Clone, Copy, Debug)]
enum Part {
    Start,
    End,
    Whole,
}

/// An event's payload, read once for all the filters that look at it.
pub struct Payload(Option<Value>);

impl Payload {
    /// `filters` is how many will look at it.
    pub fn new(json: &str, filters: usize) -> Self {
        Self(if filters == 0 { None } else { serde_json::from_str(json).ok() })
    }
}

impl Filter {
    /// `None` when it could not be decided.
    pub fn matches(&self, payload: &Payload) -> Option<bool> {
        payload.0.as_ref().map(|value| self.root.matches(Some(value)))
    }

    pub fn source(&self) -> Value {
        self.source.clone()
    }

    /// The most memory that it keeps.
    pub fn heap_bytes(&self) -> usize {
        self.source.to_string().len() * 128
    }
}

impl TryFrom<Value> for Filter {
    type Error = String;

    fn try_from(source: Value) -> Result<Self, String> {
        if source.to_string().len() > MAX_BYTES {
            return Err(format!("is longer than {MAX_BYTES} bytes"));
        }
        let object = source.as_object().ok_or(r#"must be a JSON object, such as {"status": ["paid"]}"#)?;
        Ok(Self { root: Node::parse(object, 1)?, source })
    }
}

impl From<Filter> for Value {
    fn from(filter: Filter) -> Self {
        filter.source
    }
}

impl Node {
    fn parse(object: &Map<String, Value>, depth: usize) -> Result<Self, String> {
        if object.is_empty() || depth > MAX_DEPTH {
            return Err(format!("has an empty object, or is nested deeper than {MAX_DEPTH} levels"));
        }
        let member = |(name, value): (&String, &Value)| {
            let node = match value {
                Value::Array(branches) if name == "$or" => {
                    let objects: Option<Vec<_>> = branches.iter().map(Value::as_object).collect();
                    let objects = objects.filter(|all| !all.is_empty()).ok_or("needs a list of patterns in `$or`")?;
                    let branches = objects.into_iter().map(|branch| Self::parse(branch, depth + 1));
                    return branches.collect::<Result<_, _>>().map(Self::Any);
                }
                _ if name == "$or" => return Err("needs a list of patterns in `$or`".to_owned()),
                Value::Object(nested) => Self::parse(nested, depth + 1)?,
                Value::Array(tests) if !tests.is_empty() => {
                    let tests = tests.iter().map(Test::parse).collect::<Result<_, _>>();
                    Self::Leaf(tests.map_err(|why| format!("at `{name}`: {why}"))?)
                }
                _ => return Err(format!("at `{name}`: give a list of values, such as [\"paid\"]")),
            };
            Ok(Self::Field(name.clone(), Box::new(node)))
        };
        object.iter().map(member).collect::<Result<_, _>>().map(Self::All)
    }

    /// As in EventBridge, "a.b" also names the field b inside a.
    fn matches_at(&self, name: &str, parent: Option<&Value>) -> bool {
        let field = |name| parent.and_then(|object| object.get(name));
        match (parent, field(name), name.split_once('.')) {
            (Some(Value::Array(items)), ..) if !items.is_empty() => {
                items.iter().any(|item| self.matches_at(name, Some(item)))
            }
            (Some(_), None, Some((outer, inner))) => self.matches_at(inner, field(outer)),
            (_, value, _) => self.matches(value),
        }
    }

    /// `None` is an absent field. An array matches when one of its elements does.
    fn matches(&self, value: Option<&Value>) -> bool {
        match (self, value) {
            (Self::Leaf(_) | Self::All(_), Some(Value::Array(items))) if !items.is_empty() => {
                items.iter().any(|item| self.matches(Some(item)))
            }
            (Self::All(nodes), _) => nodes.iter().all(|node| node.matches(value)),
            (Self::Any(nodes), _) => nodes.iter().any(|node| node.matches(value)),
            (Self::Field(name, node), _) => node.matches_at(name, value),
            (Self::Leaf(tests), _) => {
                let leaf = value.filter(|value| !value.is_object() && !value.is_array());
                tests.iter().any(|test| test.passes(leaf))
            }
        }
    }
}

impl Test {
    fn parse(test: &Value) -> Result<Self, String> {
        let operation = match test {
            Value::Object(object) if object.len() == 1 => object.iter().next(),
            Value::Object(_) | Value::Array(_) => None,
            exact => return Ok(Self::Equals(exact.clone())),
        };
        let (operator, operand) = operation.ok_or("each entry is a value, or an object with one operator")?;
        match operator.as_str() {
            "exists" => operand.as_bool().map(Self::Exists).ok_or("`exists` takes true or false".into()),
            "numeric" => Self::numeric(operand).ok_or(r#"`numeric` takes comparisons, as in [">", 0, "<=", 5]"#.into()),
            "anything-but" => Self::exclusions(operand).map(Self::AnythingBut),
            _ => Self::text(operator, operand),
        }
    }

    fn text(operator: &str, operand: &Value) -> Result<Self, String> {
        let part = match operator {
            "prefix" => Part::Start,
            "suffix" => Part::End,
            "equals-ignore-case" => Part::Whole,
            _ => return Err(format!("the operator `{operator}` is not supported; use one of {OPERATORS}")),
        };
        let inner = operand.as_object().filter(|only| only.len() == 1).and_then(|only| only.get("equals-ignore-case"));
        let any_case = inner.is_some() || matches!(part, Part::Whole);
        let text = inner.unwrap_or(operand).as_str().ok_or(format!("`{operator}` takes a string"))?;
        Ok(Self::Text { part, text: if any_case { text.to_lowercase() } else { text.to_owned() }, any_case })
    }

    fn exclusions(operand: &Value) -> Result<Vec<Self>, String> {
        fn each(value: &Value) -> &[Value] {
            value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice)
        }
        let scalar = |value: &Value| !value.is_object() && !value.is_array();
        let tests: Vec<_> = match operand.as_object().filter(|object| object.len() == 1).and_then(|o| o.iter().next()) {
            Some((operator, texts)) => {
                each(texts).iter().map(|text| Self::text(operator, text)).collect::<Result<_, _>>()?
            }
            None if each(operand).iter().all(scalar) => each(operand).iter().cloned().map(Self::Equals).collect(),
            None => Vec::new(),
        };
        if tests.is_empty() {
            Err("`anything-but` takes a value, a list, or one text operator".into())
        } else {
            Ok(tests)
        }
    }

    fn numeric(operand: &Value) -> Option<Self> {
        let words = operand.as_array().filter(|words| matches!(words.len(), 2 | 4))?;
        let comparison = |pair: &[Value]| {
            let accepted: &[Ordering] = match pair[0].as_str()? {
                "<" => &[Ordering::Less],
                "<=" => &[Ordering::Less, Ordering::Equal],
                "=" => &[Ordering::Equal],
                ">=" => &[Ordering::Greater, Ordering::Equal],
                ">" => &[Ordering::Greater],
                _ => return None,
            };
            Some((accepted, pair[1].as_number()?.clone()))
        };
        words.chunks(2).map(comparison).collect::<Option<_>>().map(Self::Numeric)
    }

    fn passes(&self, value: Option<&Value>) -> bool {
        match (self, value) {
            (Self::Exists(wanted), _) => value.is_some() == *wanted,
            (Self::Equals(Value::Number(wanted)), Some(Value::Number(found))) => {
                compare(found, wanted) == Some(Ordering::Equal)
            }
            (Self::Equals(wanted), Some(found)) => wanted == found,
            (Self::AnythingBut(excluded), Some(_)) => !excluded.iter().any(|test| test.passes(value)),
            (Self::Numeric(bounds), Some(Value::Number(found))) => {
                bounds.iter().all(|(accepted, bound)| compare(found, bound).is_some_and(|is| accepted.contains(&is)))
            }
            (Self::Text { part, text, any_case }, Some(Value::String(found))) => {
                let found = if *any_case { &found.to_lowercase() } else { found };
                match part {
                    Part::Start => found.starts_with(text),
                    Part::End => found.ends_with(text),
                    Part::Whole => found == text,
                }
            }
            _ => false,
        }
    }
}

/// Integers compare exactly, since ids often exceed a float's precision.
fn compare(left: &Number, right: &Number) -> Option<Ordering> {
    match (left.as_i128(), right.as_i128()) {
        (Some(left), Some(right)) => Some(left.cmp(&right)),
        _ => left.as_f64()?.partial_cmp(&right.as_f64()?),
    }
}
