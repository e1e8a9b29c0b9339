//! Merges an edit of a webhook with what others have saved since its form was opened.
//!
//! A setting that the user left alone keeps its current value. One that both sides changed is a **clash**.

use super::{form::Form, settings, token::Seen};
use hookledger_service::EditableWebhook;
use hookledger_wire::merchant_views::HIDDEN;
use hookledger_wire::requests::{Kind, SETTINGS, Setting};

/// A webhook's settings as they are stored now.
pub struct Current {
    pub form: Form,
    pub webhook: EditableWebhook,
}

pub struct Merged {
    /// The current settings, with the user's changes.
    pub form: Form,
    pub clashes: Vec<Clash>,
}

pub struct Clash {
    pub setting: &'static str,
    /// What the other person saved, as far as it may be shown.
    pub theirs: String,
}

/// Under this name a form's token records the fingerprint of a value that the form hides.
fn hidden_setting(name: &str) -> String {
    format!("hidden {name}")
}

fn hidden_header(name: &str) -> String {
    format!("header {name}")
}

impl Current {
    pub fn of(webhook: EditableWebhook) -> Self {
        Self { form: settings::as_form(&webhook.view), webhook }
    }

    /// What someone has seen who opens the form now.
    pub fn seen(&self) -> Seen {
        let mut seen = Seen::default();
        for (name, value) in self.form.filled_fields() {
            seen.record(name, value);
        }
        for (name, fingerprint) in &self.webhook.hidden_settings {
            seen.record(&hidden_setting(name), fingerprint);
        }
        for (name, fingerprint) in &self.webhook.hidden_headers {
            seen.record(&hidden_header(name), fingerprint);
        }
        seen
    }

    pub fn merge(&self, typed: &Form, seen: &Seen) -> Merged {
        let mut merged = Merged { form: self.form.clone(), clashes: Vec::new() };
        for setting in SETTINGS.iter().filter(|setting| !is_as_seen(setting, typed, seen)) {
            if setting.kind == Kind::Headers {
                self.merge_headers(typed.get("headers"), seen, &mut merged);
                continue;
            }
            if self.has_changed(setting, seen) && settings::differs(setting, typed, &self.form) {
                let values: Vec<_> =
                    settings::fields(setting).iter().filter_map(|field| self.form.filled(field)).collect();
                merged.clashes.push(Clash { setting: setting.name, theirs: values.join("\n") });
            }
            for field in settings::fields(setting) {
                merged.form.set(field, typed.get(field));
            }
        }
        merged
    }

    fn has_changed(&self, setting: &Setting, seen: &Seen) -> bool {
        let fingerprint = self.webhook.hidden_settings.get(setting.name).map_or("", String::as_str);
        !is_as_seen(setting, &self.form, seen) || !seen.matches(&hidden_setting(setting.name), fingerprint)
    }

    /// Each header is a setting of its own.
    fn merge_headers(&self, typed: &str, seen: &Seen, merged: &mut Merged) {
        let stored = &self.webhook.hidden_headers;
        let (mut lines, mut typed_names, mut edited) = (Vec::new(), Vec::new(), Vec::new());
        for line in settings::lines(typed) {
            let (name, value) = line.split_once(':').unwrap_or((line, ""));
            let name = name.trim().to_lowercase();
            let left_alone = value.trim() == HIDDEN && seen.has(&hidden_header(&name));
            if !left_alone {
                edited.push(name.clone());
            }
            if !left_alone || stored.contains_key(&name) {
                lines.push(line.to_owned());
            }
            typed_names.push(name);
        }
        for name in stored.keys().filter(|name| !typed_names.contains(name)) {
            let was_deleted_by_user = seen.has(&hidden_header(name));
            if was_deleted_by_user {
                edited.push(name.clone());
            } else {
                lines.push(format!("{name}: {HIDDEN}"));
            }
        }
        for name in edited {
            let fingerprint = stored.get(&name).map_or("", String::as_str);
            if !seen.matches(&hidden_header(&name), fingerprint) {
                let change = if fingerprint.is_empty() { "was removed" } else { "has a new value" };
                merged.clashes.push(Clash { setting: "headers", theirs: format!("{name} {change}") });
            }
        }
        merged.form.set("headers", lines.join("\n"));
    }
}

fn is_as_seen(setting: &Setting, form: &Form, seen: &Seen) -> bool {
    settings::fields(setting).iter().all(|field| seen.matches(field, form.get(field)))
}
