//! JSON: an array, an object that holds one as `webhooks` or `data`, or one webhook after another.

use super::fields;
use super::{LineCounter, Place, Row, Settings, Unreadable};
use crate::requests::Setting;
use serde::de::{Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;

pub(super) fn rows(text: &str) -> Result<Vec<Row>, Unreadable> {
    let (mut rows, mut lines) = (Vec::new(), LineCounter::new(text));
    let mut documents = serde_json::Deserializer::from_str(text).into_iter::<&RawValue>();
    while let Some(document) = documents.next() {
        let document = match document {
            Ok(document) => document.get(),
            Err(_) if is_json_lines(text) => return Ok(line_by_line(text)),
            Err(error) => return Err(Unreadable(format!("the file is not valid JSON: {error}"))),
        };
        let line = lines.line_at(documents.byte_offset() - document.len());
        match list_in(document)? {
            Some(entries) => {
                let numbered = (rows.len() + 1..).zip(entries);
                rows.extend(
                    numbered.map(|(at, entry)| Row { place: Place::Entry(at), settings: settings(entry.get()) }),
                );
            }
            None => rows.push(Row { place: Place::Line(line), settings: settings(document) }),
        }
    }
    Ok(rows)
}

/// Whether the file starts with whole objects on lines of their own, of which the first may be the broken one.
fn is_json_lines(text: &str) -> bool {
    let mut first = text.lines().map(str::trim).filter(|line| !line.is_empty()).take(2);
    first.clone().all(|line| line.starts_with('{') && !line.ends_with('[')) && first.any(|line| members(line).is_ok())
}

fn line_by_line(text: &str) -> Vec<Row> {
    let filled = (1..).zip(text.lines()).filter(|(_, line)| !line.trim().is_empty());
    filled.map(|(number, line)| Row { place: Place::Line(number), settings: settings(line) }).collect()
}

fn list_in(document: &str) -> Result<Option<Vec<&RawValue>>, Unreadable> {
    let Ok(members) = members(document) else { return Ok(serde_json::from_str(document).ok()) };
    let mut lists = members.iter().filter(|(name, _)| matches!(name.as_str(), "webhooks" | "data"));
    let Some((name, list)) = lists.next() else { return Ok(None) };
    if lists.next().is_some() {
        return Err(Unreadable("the file has two lists of webhooks; keep one `webhooks` or `data`".into()));
    }
    let is_set =
        |wanted: &str| members.iter().any(|(name, value)| name == wanted && !matches!(value.get(), "null" | "false"));
    if is_set("next_cursor") {
        return Err(Unreadable(
            "the file is one page of a longer list; list with --all, or remove `next_cursor`".into(),
        ));
    }
    if is_set("dry_run") {
        return Err(Unreadable("the file sets `dry_run`; remove it, and pass --dry-run".into()));
    }
    serde_json::from_str(list.get()).map(Some).map_err(|_| Unreadable(format!("`{name}` must be an array of webhooks")))
}

fn settings(entry: &str) -> Result<Settings, String> {
    let members = members(entry).map_err(|error| match error.is_data() {
        true => "a webhook must be a JSON object".to_owned(),
        false => format!("is not valid JSON, at column {}", error.column()),
    })?;
    let mut values: Vec<(Setting, _)> = Vec::new();
    for (name, value) in members {
        let field = fields::checked("field", &name, values.iter().map(|(field, _)| *field))?;
        let value =
            serde_json::from_str(value.get()).map_err(|error| format!("`{}` cannot be read: {error}", field.name))?;
        values.push((field, value));
    }
    fields::settings(values)
}

/// An object's members in order. A map would hide a repeated name.
fn members(object: &str) -> serde_json::Result<Vec<(String, &RawValue)>> {
    struct Members;

    impl<'de> Visitor<'de> for Members {
        type Value = Vec<(String, &'de RawValue)>;

        fn expecting(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
            f.write_str("an object")
        }

        fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
            std::iter::from_fn(|| map.next_entry().transpose()).collect()
        }
    }

    let mut deserializer = serde_json::Deserializer::from_str(object);
    let members = deserializer.deserialize_map(Members)?;
    deserializer.end().map(|()| members)
}
