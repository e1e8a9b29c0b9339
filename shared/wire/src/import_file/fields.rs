//! The fields of a row, and the ways people spell their names and values.

use super::Settings;
use crate::requests::{Kind, SETTINGS, Setting};
use hookledger_core::webhook::rate_limit::RateLimit;
use hookledger_core::webhook::typed_events;
use serde_json::{Value, json};

/// Not settings, but a list of webhooks shows them, and they bear on how a row is imported.
const LISTED: &[Setting] = &[
    Setting { name: "id", kind: Kind::Id },
    Setting { name: "is_actived", kind: Kind::Flag },
    Setting { name: "disabled_reason", kind: Kind::Text },
];

/// The rest of what a list of webhooks shows.
const IGNORED: &[&str] = &[
    "consecutive_failures",
    "failing_since",
    "disabled_at",
    "disabled_by",
    "disabled_by_name",
    "last_failure",
    "needs_rotation",
    "old_secret_signs_until",
    "created_at",
    "updated_at",
];

pub(super) const REQUIRED: [&str; 2] = ["merchant_id", "url"];

/// The field that a name spells, whatever its case, padding and word separators.
pub(super) fn named(typed: &str) -> Option<Setting> {
    let letters = |name: &str| name.to_lowercase().replace(|c: char| !c.is_alphanumeric(), "");
    let typed = Some(letters(typed)).filter(|name| name != "isactive").unwrap_or("isactived".into());
    let ignored = IGNORED.iter().map(|name| Setting { name, kind: Kind::Text });
    let mut fields = SETTINGS.iter().chain(LISTED).copied().chain(ignored);
    fields.find(|field| field.name.chars().filter(|c| *c != '_').eq(typed.chars()))
}

/// Refuses a name that is unknown, or among the `earlier` ones. `what` is "column" or "field".
pub(super) fn checked(what: &str, typed: &str, mut earlier: impl Iterator<Item = Setting>) -> Result<Setting, String> {
    let field = named(typed).ok_or_else(|| {
        let known: Vec<_> = SETTINGS.iter().map(|field| field.name).collect();
        let typed: String = typed.chars().take(40).collect();
        format!("the {what} {typed:?} is unknown; remove it, or rename it to one of {}", known.join(", "))
    })?;
    match earlier.any(|other| other == field) {
        true => Err(format!("the {what} `{}` appears twice; keep one", field.name)),
        false => Ok(field),
    }
}

/// Blank and `null` are the same as absent.
pub(super) fn settings(values: Vec<(Setting, Value)>) -> Result<Settings, String> {
    let mut settings = Settings::new();
    for (Setting { name, kind }, value) in values.into_iter().filter(|(field, _)| !IGNORED.contains(&field.name)) {
        let value = match (kind, value) {
            (_, Value::Null) => continue,
            (_, Value::String(text)) if text.trim().is_empty() => continue,
            (_, Value::String(text)) => read(kind, text.trim()).map_err(|why| format!("`{name}` {why}"))?,
            (Kind::Id, Value::Number(number)) if !number.is_f64() => number.to_string().into(),
            (Kind::Count, value) => whole(value),
            (Kind::RateLimit, Value::Object(parts)) => {
                parts.into_iter().map(|(name, part)| (name, whole(part))).collect()
            }
            (_, value) => value,
        };
        settings.insert(name.into(), value);
    }
    if let Some(name) = REQUIRED.iter().find(|name| !settings.contains_key(**name)) {
        return Err(format!("`{name}` is missing"));
    }
    let has_reason_to_be_off = settings.remove("disabled_reason").is_some();
    if settings.remove("is_actived").map_or(has_reason_to_be_off, |active| active != true)
        && settings.contains_key("secret")
    {
        return Err(
            "is marked inactive, but a row with a secret is imported active; remove the row or its `secret`".into()
        );
    }
    if let Some(id) = settings.remove("id") {
        settings.entry("external_id").or_insert(id);
    }
    Ok(settings)
}

fn read(kind: Kind, text: &str) -> Result<Value, String> {
    let json = |example| serde_json::from_str(text).map_err(|_| format!("must be JSON, such as {example}"));
    match kind {
        Kind::Id if is_rewritten_number(text) => Err(format!(
            "is {text}, which looks like an id that a spreadsheet rewrote as a number; \
             format the column as text and fill it in again"
        )),
        Kind::Id | Kind::Events if is_placeholder(text) => {
            Err(format!("is {text}, which an export writes for a missing value; fill it in, or leave it empty"))
        }
        Kind::Id if is_marked_as_text(text) => {
            Err(format!("is {text}, with a spreadsheet's marks around it; write the id alone"))
        }
        Kind::Id | Kind::Text => Ok(text.into()),
        Kind::Events if text.starts_with('[') && !text.ends_with(']') => json(r#"["invoice.*"]"#),
        Kind::Events => Ok(typed_events::split(text, &[]).into()),
        Kind::Count => Ok(whole(text.strip_suffix(",0").or(text.strip_suffix(",00")).unwrap_or(text).into())),
        Kind::Flag => match text.to_lowercase().as_str() {
            "true" | "t" | "yes" | "y" | "on" | "1" => Ok(true.into()),
            "false" | "f" | "no" | "n" | "off" | "0" => Ok(false.into()),
            _ => Err("must be true or false".into()),
        },
        Kind::RateLimit if text.starts_with('{') => json(r#"{"count": 100, "per_seconds": 60}"#),
        Kind::RateLimit => Ok(json!(rate_limit(text)?)),
        Kind::Json | Kind::Headers | Kind::OAuth2 | Kind::LegacySignature => json(r#"{"name": "value"}"#),
    }
}

/// Reads `100/60`, `100/60s`, `100/m` and the like.
pub fn rate_limit(text: &str) -> Result<RateLimit, &'static str> {
    let read = || {
        let (count, period) = text.split_once('/')?;
        let period = period.trim().to_lowercase();
        let (number, unit) = period.split_at(period.find(|c: char| !c.is_ascii_digit()).unwrap_or(period.len()));
        let seconds = match unit.trim() {
            "" if number.is_empty() => return None,
            "" | "s" | "sec" | "second" | "seconds" => 1,
            "m" | "min" | "minute" | "minutes" => 60,
            "h" | "hour" | "hours" => 3600,
            "d" | "day" => 86_400,
            _ => return None,
        };
        let periods: u32 = if number.is_empty() { 1 } else { number.parse().ok()? };
        Some(RateLimit { count: count.trim().parse().ok()?, per_seconds: periods.checked_mul(seconds)? })
    };
    read().ok_or("must be a count and a period, such as 10/s, 100/5m or 1000/h")?.check()
}

fn is_placeholder(text: &str) -> bool {
    matches!(text, "NULL" | r"\N" | "#N/A" | "#REF!" | "#VALUE!" | "#NAME?")
}

/// `="0042"` or `'0042`.
fn is_marked_as_text(text: &str) -> bool {
    text.starts_with("=\"") && text.ends_with('"') || text.strip_prefix('\'').is_some_and(is_digits)
}

fn is_digits(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}

/// Spreadsheets and data frames write 2 as `"2"`, `2.0` or `2.00E+00`. Anything else is left for the service to refuse.
fn whole(value: Value) -> Value {
    let number = value.as_f64().or_else(|| value.as_str()?.trim().parse().ok());
    number.filter(|number| f64::from(*number as u32) == *number).map_or(value, |number| (number as u32).into())
}

/// `1.23E+11`, `1234.0` or `1,234,567`.
fn is_rewritten_number(text: &str) -> bool {
    let scientific = text
        .to_ascii_uppercase()
        .split_once("E+")
        .is_some_and(|(mantissa, exponent)| mantissa.splitn(2, ['.', ',']).all(is_digits) && is_digits(exponent));
    let grouped = text.split_once(',').is_some_and(|(first, rest)| {
        is_digits(first) && first.len() <= 3 && rest.split(',').all(|group| is_digits(group) && group.len() == 3)
    });
    let padded =
        text.split_once(['.', ',']).is_some_and(|(digits, zeros)| is_digits(digits) && matches!(zeros, "0" | "00"));
    scientific || grouped || padded
}
