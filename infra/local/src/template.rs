//! Reads `template.yaml` as CloudFormation would, so that the local stack cannot drift from the deployed one.

use crate::functions::Function;
use anyhow::{Context, Result, bail};
use serde::de::{Deserialize, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_json::{Map, Value, json};
use serde_saphyr::Tagged;
use std::{collections::BTreeMap, sync::LazyLock};

/// The local stack's name, which starts the name of each of its resources.
pub const STACK: &str = "hookledger";
/// The region in the local stack's ARNs.
pub const REGION: &str = "us-east-1";
/// The made-up account id in the local stack's ARNs and queue URLs.
pub const ACCOUNT: &str = "000000000000";

static SOURCE: LazyLock<Value> = LazyLock::new(|| {
    serde_saphyr::from_str::<Node>(include_str!("../../../template.yaml")).expect("the embedded template is valid").0
});

/// The template with its parameters, conditions and functions resolved.
pub struct Template {
    /// By logical id. Each has `Type` and `Properties`.
    pub resources: Map<String, Value>,
    pub environment: BTreeMap<String, String>,
    pub outputs: Value,
}

impl Template {
    /// `endpoint` is where queue URLs point.
    pub fn resolve(parameters: &BTreeMap<String, String>, endpoint: &str) -> Result<Self> {
        let scope = Scope { parameters, endpoint };
        let mut resources = Map::new();
        for (id, resource) in SOURCE["Resources"].as_object().into_iter().flatten() {
            if resource.get("Condition").map_or(Ok(true), |name| scope.holds(name))? {
                resources.insert(id.clone(), scope.evaluate(resource).with_context(|| id.clone())?);
            }
        }
        let variables = scope.evaluate(&SOURCE["Globals"]["Function"]["Environment"]["Variables"])?;
        let environment =
            variables.as_object().into_iter().flatten().map(|(name, value)| (name.clone(), text(value))).collect();
        Ok(Self { resources, environment, outputs: scope.evaluate(&SOURCE["Outputs"])? })
    }

    /// The function's `MemorySize`, or else the one in `Globals`.
    pub fn memory_mb(&self, function: Function) -> Result<u64> {
        number(self.function(function).get("MemorySize").unwrap_or(&SOURCE["Globals"]["Function"]["MemorySize"]))
    }

    /// The function's own `Properties`, without those in `Globals`.
    pub fn function(&self, function: Function) -> &Value {
        &self.resources[&format!("{function}Function")]["Properties"]
    }

    /// The logical id and the properties of each resource of a type.
    pub fn of_type<'a>(&'a self, kind: &'a str) -> impl Iterator<Item = (&'a str, &'a Value)> {
        self.resources
            .iter()
            .filter(move |(_, resource)| resource["Type"] == kind)
            .map(|(id, resource)| (id.as_str(), &resource["Properties"]))
    }
}

/// The name that the local stack gives the resource with that logical id.
pub fn physical_name(logical_id: &str) -> String {
    format!("{STACK}-{logical_id}")
}

/// The last part of a queue's URL or ARN.
pub fn name_in(url_or_arn: &str) -> &str {
    url_or_arn.rsplit(['/', ':']).next().unwrap_or_default()
}

/// A string without its quotes, or any other value as JSON.
pub fn text(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}

/// CloudFormation takes a number as such or as text.
pub fn number(value: &Value) -> Result<u64> {
    text(value).parse().with_context(|| format!("expected a number in the template, found {value}"))
}

struct Scope<'a> {
    parameters: &'a BTreeMap<String, String>,
    endpoint: &'a str,
}

impl Scope<'_> {
    /// `AWS::NoValue` is `null`, and is left out of lists and maps.
    fn evaluate(&self, value: &Value) -> Result<Value> {
        Ok(match value {
            Value::Array(items) => {
                let items = items.iter().map(|item| self.evaluate(item)).collect::<Result<Vec<_>>>()?;
                items.into_iter().filter(|item| !item.is_null()).collect()
            }
            Value::Object(members) => match members.iter().next() {
                Some((tag, argument)) if tag.starts_with('!') => self.call(tag, argument)?,
                _ => {
                    let members = members.iter().map(|(name, value)| Ok((name.clone(), self.evaluate(value)?)));
                    members.collect::<Result<Vec<_>>>()?.into_iter().filter(|(_, value)| !value.is_null()).collect()
                }
            },
            scalar => scalar.clone(),
        })
    }

    fn holds(&self, condition: &Value) -> Result<bool> {
        self.evaluate(&SOURCE["Conditions"][text(condition)])?
            .as_bool()
            .with_context(|| format!("no condition {condition}"))
    }

    fn call(&self, tag: &str, argument: &Value) -> Result<Value> {
        if tag == "!If" {
            return self.evaluate(&argument[if self.holds(&argument[0])? { 1 } else { 2 }]);
        }
        let argument = self.evaluate(argument)?;
        Ok(match tag {
            "!Ref" | "!GetAtt" => self.lookup(&text(&argument))?,
            "!Condition" => self.holds(&argument)?.into(),
            "!Equals" => (argument[0] == argument[1]).into(),
            "!Not" => (argument[0] == false).into(),
            "!Or" => argument.as_array().is_some_and(|any| any.contains(&true.into())).into(),
            "!Join" => argument[1]
                .as_array()
                .into_iter()
                .flatten()
                .map(text)
                .collect::<Vec<_>>()
                .join(&text(&argument[0]))
                .into(),
            "!Sub" => {
                let pattern = text(argument.get(0).unwrap_or(&argument));
                let mut parts = pattern.split("${");
                let mut result = parts.next().unwrap_or_default().to_owned();
                for (name, rest) in parts.filter_map(|part| part.split_once('}')) {
                    result += &(text(&argument[1].get(name).cloned().map_or_else(|| self.lookup(name), Ok)?) + rest);
                }
                result.into()
            }
            _ => bail!("the local stack does not know {tag}"),
        })
    }

    fn lookup(&self, reference: &str) -> Result<Value> {
        if let Some(parameter) = SOURCE["Parameters"].get(reference) {
            let value = self.parameters.get(reference).cloned().unwrap_or_else(|| text(&parameter["Default"]));
            return Ok(if parameter["Type"] == "CommaDelimitedList" {
                value.split(',').collect()
            } else {
                value.into()
            });
        }
        let (id, attribute) = reference.split_once('.').unwrap_or((reference, ""));
        let kind = SOURCE["Resources"][id]["Type"].as_str().unwrap_or(reference);
        let name = physical_name(id);
        let arn = |service: &str, prefix: &str| format!("arn:aws:{service}:{REGION}:{ACCOUNT}:{prefix}{name}");
        Ok(json!(match (kind, attribute) {
            ("AWS::NoValue", _) => return Ok(Value::Null),
            ("AWS::StackName", _) => STACK.into(),
            ("AWS::Region", _) => REGION.into(),
            ("AWS::AccountId", _) => ACCOUNT.into(),
            ("AWS::Partition", _) => "aws".into(),
            ("AWS::SQS::Queue", "") => format!("{}/{ACCOUNT}/{name}", self.endpoint),
            ("AWS::SQS::Queue", "Arn") => arn("sqs", ""),
            ("AWS::SNS::Topic", "") => arn("sns", ""),
            ("AWS::SecretsManager::Secret", "Id") => arn("secretsmanager", "secret:"),
            ("AWS::DynamoDB::Table", "Arn") => arn("dynamodb", "table/"),
            ("AWS::Scheduler::ScheduleGroup", "Arn") => arn("scheduler", "schedule-group/"),
            ("AWS::IAM::Role", "Arn") => format!("arn:aws:iam::{ACCOUNT}:role/{name}"),
            _ if SOURCE["Resources"].get(id).is_some() => name,
            _ => bail!("nothing is called {reference}"),
        }))
    }
}

/// A YAML value as JSON, where `!Tag x` becomes `{"!Tag": x}`.
struct Node(Value);
struct Untagged(Value);

impl<'de> Deserialize<'de> for Node {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let Tagged(Untagged(value), tag) = Tagged::deserialize(deserializer)?;
        Ok(Self(match tag {
            Some(tag) => json!({tag: value}),
            None => value,
        }))
    }
}

impl<'de> Deserialize<'de> for Untagged {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Untagged(Value::Null)).map(Self)
    }
}

impl<'de> Visitor<'de> for Untagged {
    type Value = Value;

    fn expecting(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str("a template value")
    }

    fn visit_bool<E>(self, value: bool) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_u64<E>(self, value: u64) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_str<E>(self, value: &str) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Value, A::Error> {
        std::iter::from_fn(|| items.next_element::<Node>().transpose()).map(|item| Ok(item?.0)).collect()
    }

    fn visit_map<A: MapAccess<'de>>(self, mut members: A) -> Result<Value, A::Error> {
        std::iter::from_fn(|| members.next_entry::<String, Node>().transpose())
            .map(|entry| entry.map(|(name, node)| (name, node.0)))
            .collect()
    }
}
