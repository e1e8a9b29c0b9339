//! The entries of a field's list, such as `"paid"` or `{"prefix": "in"}`.

use super::key::{self, KeyRange, Order};
use super::wildcard;
use ipnet::IpNet;
use serde_json::Value;
use std::collections::BTreeMap;

const OPERATORS: &str = "prefix, suffix, equals-ignore-case, wildcard, anything-but, numeric, cidr, exists, exactly";

/// What a test asks of its field.
pub enum Demand {
    OneOf(Values),
    AnythingBut(Values),
    Absent,
}

/// A set of values.
#[derive(Default)]
pub struct Values {
    pub ranges: BTreeMap<Order, Vec<KeyRange>>,
    /// Each is the texts around its stars.
    pub wildcards: Vec<Vec<String>>,
}

/// One of the demands must be met. All the entries that name wanted values make one demand.
pub fn parse_list(entries: &[Value]) -> Result<Vec<Demand>, String> {
    let (mut wanted, mut demands) = (Values::default(), Vec::new());
    for entry in entries {
        if is_scalar(entry) {
            wanted.add_scalar(entry);
            // An address matches however it is spelled.
            if let Some(address) = entry.as_str().and_then(|text| key::parse_address(text.as_bytes())) {
                wanted.add(Order::Address, key::only(key::address(address)));
            }
            continue;
        }
        match operation(entry).ok_or("each entry is a value, or an object with one operator")? {
            ("exists", Value::Bool(true)) => demands.push(Demand::AnythingBut(Values::default())),
            ("exists", Value::Bool(false)) => demands.push(Demand::Absent),
            ("exists", _) => return Err("`exists` takes true or false".into()),
            ("anything-but", operand) => demands.push(Demand::AnythingBut(exclusions(operand)?)),
            ("numeric", operand) => {
                let interval = interval(operand).ok_or(r#"`numeric` takes comparisons, as in [">", 0, "<=", 5]"#)?;
                wanted.add(Order::Exact, interval);
            }
            ("cidr", operand) => {
                wanted.add(Order::Address, network(operand).ok_or(r#"`cidr` takes a network, as in "192.0.2.0/24""#)?);
            }
            (operator, operand) => wanted.add_text(operator, operand)?,
        }
    }
    if !wanted.ranges.is_empty() || !wanted.wildcards.is_empty() {
        demands.insert(0, Demand::OneOf(wanted));
    }
    Ok(demands)
}

impl Values {
    fn add(&mut self, order: Order, range: KeyRange) {
        self.ranges.entry(order).or_default().push(range);
    }

    fn add_scalar(&mut self, value: &Value) {
        let key = value.as_str().map_or_else(|| key::literal(&value.to_string()), |text| Order::Exact.key(text));
        self.add(Order::Exact, key::only(key));
    }

    fn add_whole(&mut self, order: Order, text: &str) {
        self.add(order, key::only(order.key(text)));
    }

    /// In an order that goes backwards, this is a suffix.
    fn add_prefix(&mut self, order: Order, text: &str) {
        self.add(order, key::starting_with(order.key(text)));
    }

    fn add_text(&mut self, operator: &str, operand: &Value) -> Result<(), String> {
        let text = |value| Value::as_str(value).ok_or_else(|| format!("`{operator}` takes a string"));
        let any_case = operation(operand).filter(|(inner, _)| *inner == "equals-ignore-case").map(|(_, text)| text);
        match (operator, any_case) {
            ("exactly", _) => self.add_whole(Order::Exact, text(operand)?),
            ("equals-ignore-case", _) => self.add_whole(Order::AnyCase, text(any_case.unwrap_or(operand))?),
            ("prefix", None) => self.add_prefix(Order::Exact, text(operand)?),
            ("prefix", Some(inner)) => self.add_prefix(Order::AnyCase, text(inner)?),
            ("suffix", None) => self.add_prefix(Order::Backwards, text(operand)?),
            ("suffix", Some(inner)) => self.add_prefix(Order::AnyCaseBackwards, text(inner)?),
            ("wildcard", _) => self.add_wildcard(wildcard::parse(text(operand)?)?),
            ("anything-but" | "numeric" | "cidr" | "exists", _) => {
                return Err(format!("`{operator}` is not supported inside `anything-but`"));
            }
            _ => return Err(format!("the operator `{operator}` is not supported; use one of {OPERATORS}")),
        }
        Ok(())
    }

    /// The simplest shapes can be looked up.
    fn add_wildcard(&mut self, parts: Vec<String>) {
        match parts.as_slice() {
            [whole] => self.add_whole(Order::Exact, whole),
            [start, end] if end.is_empty() => self.add_prefix(Order::Exact, start),
            [start, end] if start.is_empty() => self.add_prefix(Order::Backwards, end),
            _ => self.wildcards.push(parts),
        }
    }
}

fn is_scalar(value: &Value) -> bool {
    !value.is_object() && !value.is_array()
}

/// The name and the operand of an object with one member.
fn operation(value: &Value) -> Option<(&str, &Value)> {
    let (operator, operand) = value.as_object().filter(|object| object.len() == 1)?.iter().next()?;
    Some((operator, operand))
}

fn exclusions(operand: &Value) -> Result<Values, String> {
    let (operator, operand) = operation(operand).map_or((None, operand), |(name, texts)| (Some(name), texts));
    let entries = operand.as_array().map_or(std::slice::from_ref(operand), Vec::as_slice);
    if entries.is_empty() || (operator.is_none() && !entries.iter().all(is_scalar)) {
        return Err("`anything-but` takes a value, a list, or one text operator".into());
    }
    let mut excluded = Values::default();
    for entry in entries {
        match operator {
            Some(operator) => excluded.add_text(operator, entry)?,
            None => excluded.add_scalar(entry),
        }
    }
    Ok(excluded)
}

fn interval(operand: &Value) -> Option<KeyRange> {
    let words = operand.as_array().filter(|words| matches!(words.len(), 2 | 4))?;
    let mut interval = key::all_numbers();
    for comparison in words.chunks(2) {
        let all = key::all_numbers();
        let bound = key::only(key::literal(&comparison[1].as_number()?.to_string()));
        let allowed = match comparison[0].as_str()? {
            "<" => all.start..bound.start,
            "<=" => all.start..bound.end,
            "=" => bound,
            ">=" => bound.start..all.end,
            ">" => bound.end..all.end,
            _ => return None,
        };
        interval = interval.start.max(allowed.start)..interval.end.min(allowed.end);
    }
    Some(interval)
}

fn network(operand: &Value) -> Option<KeyRange> {
    let (address, bits) = operand.as_str()?.split_once('/')?;
    let network = IpNet::new(key::parse_address(address.as_bytes())?, bits.parse().ok()?).ok()?;
    Some(key::address(network.network())..key::successor(&key::address(network.broadcast())))
}
