//! What reaches the terminal. Users' text passes through [`plain`] on its way.
//!
//! Columns are picked by name from the view `V` that the reply holds. A debug build, and so every test, panics at a
//! name that `V` does not have.

use crate::api::Reply;
use anyhow::Result;
use comfy_table::{Table, presets};
use hookledger_wire::views::View;
use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};
use serde_json::Value;
use std::fmt::Display;
use std::io::{self, IsTerminal, Write};

#[derive(Clone, Copy)]
pub struct Output {
    pub json: bool,
}

impl Output {
    /// Prints the reply's JSON for a script, or what `for_people` makes of it.
    pub fn show(self, reply: &Reply, for_people: impl FnOnce(&Value) -> String) -> Result<()> {
        if !self.json {
            return print(&for_people(&reply.value));
        }
        match (reply.text.is_empty(), io::stdout().is_terminal()) {
            (true, _) => Ok(()),
            (_, true) => print(&plain_json(&reply.text)),
            (_, false) => print(&reply.text),
        }
    }

    pub fn details<V: View>(self, reply: &Reply, fields: &str) -> Result<()> {
        let details = details::<V>(&reply.value, fields);
        self.show(reply, |_| details)
    }

    pub fn list<V: View>(self, reply: &Reply, columns: &str) -> Result<()> {
        self.show(reply, |list| table::<V>(&list["data"], columns))?;
        self.note_more(reply);
        Ok(())
    }

    pub fn note_more(self, list: &Reply) {
        if let Some(cursor) = list.value["next_cursor"].as_str() {
            self.hint(format_args!("There may be more: use --all, a higher --limit, or --cursor {cursor}"));
        }
    }

    /// Advice for people, which scripts are spared.
    pub fn hint(self, text: impl Display) {
        if !self.json {
            note(text);
        }
    }
}

/// Unlike `println!`, it returns a closed pipe as an error.
pub fn print(text: &str) -> Result<()> {
    Ok(writeln!(io::stdout(), "{text}")?)
}

/// One line on stderr.
pub fn note(text: impl Display) {
    let _nobody_listens = writeln!(io::stderr(), "{}", plain(&text.to_string()));
}

/// Control characters, and those that reorder or break a line.
fn steers_terminal(c: char) -> bool {
    c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// Spells out whatever a terminal would obey, as a JSON string would.
pub fn plain(text: &str) -> String {
    let mut plain = String::with_capacity(text.len());
    for c in text.chars() {
        match c {
            '\n' | '\r' | '\t' => plain.extend(c.escape_default()),
            c if steers_terminal(c) => plain += &format!("\\u{:04x}", u32::from(c)),
            c => plain.push(c),
        }
    }
    plain
}

/// The same JSON value on one line. Raw breaks and tabs can only be between its tokens.
pub fn plain_json(json: &str) -> String {
    plain(&json.replace(['\n', '\r', '\t'], " "))
}

/// A value as text, not yet made plain.
pub fn text(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        Value::Array(items) => items.iter().map(text).collect::<Vec<_>>().join(", "),
        other => other.to_string(),
    }
}

pub fn cell(value: &Value) -> String {
    if value.is_null() { "-".into() } else { plain(&text(value)) }
}

/// `fields` is a list of members' names, each of which may have a shorter label: `id label=member`.
pub fn labelled<V: View>(fields: &str) -> Vec<(&str, &str)> {
    let fields: Vec<_> =
        fields.split_whitespace().map(|field| field.split_once('=').unwrap_or((field, field))).collect();
    if cfg!(debug_assertions) {
        let known = V::fields();
        for (_, name) in &fields {
            assert!(known.iter().any(|known| known == name), "{} has no `{name}`", std::any::type_name::<V>());
        }
    }
    fields
}

/// One field of a `V`.
pub fn member<'a, V: View>(object: &'a Value, name: &str) -> &'a Value {
    &object[labelled::<V>(name)[0].1]
}

/// A line for each of `fields` that has a value.
pub fn details<V: View>(object: &Value, fields: &str) -> String {
    let filled = labelled::<V>(fields).into_iter().filter(|(_, name)| !object[name].is_null());
    aligned(filled.map(|(label, name)| vec![label.to_owned(), cell(&object[name])]))
}

/// A row for each object in the array.
pub fn table<V: View>(rows: &Value, columns: &str) -> String {
    let columns = labelled::<V>(columns);
    let Some(rows) = rows.as_array().filter(|rows| !rows.is_empty()) else { return "(none)".into() };
    let header = columns.iter().map(|(label, _)| label.to_uppercase()).collect();
    let rows = rows.iter().map(|row| columns.iter().map(|(_, name)| cell(&row[name])).collect());
    aligned([header].into_iter().chain(rows))
}

fn aligned(rows: impl Iterator<Item = Vec<String>>) -> String {
    let mut table = Table::new();
    table.load_preset(presets::NOTHING).add_rows(rows);
    for column in table.column_iter_mut() {
        column.set_padding((0, 2));
    }
    table.trim_fmt()
}

/// Drawn on stderr, and only when that is a terminal. Without a length it is a spinner.
pub fn progress(length: Option<u64>) -> ProgressBar {
    let template =
        if length.is_some() { "{bar:30} {percent:>3}%  {msg}  ({eta} left)" } else { "{spinner} {msg}  ({elapsed})" };
    let style = ProgressStyle::with_template(template).expect("both templates are valid");
    ProgressBar::with_draw_target(length, ProgressDrawTarget::stderr()).with_style(style)
}
