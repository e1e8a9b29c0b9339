//! A posted form that was not acted on, shown again so that nothing typed is lost.

use super::token::{Seen, Token};
use super::{choices, frame::Frame, settings, words};
use askama::Template;
use axum::response::Response;
use hookledger_service::FormKey;
use hookledger_wire::problem::Problem;

#[derive(Template)]
#[template(path = "unsent.html")]
struct Unsent<'a> {
    frame: &'a Frame,
    fields: Vec<Field>,
    /// `None` when the form cannot be sent again.
    resend: Option<Resend<'a>>,
}

struct Resend<'a> {
    sealed_token: String,
    shown_to: &'a str,
}

struct Field {
    name: String,
    label: String,
    control: Control,
}

enum Control {
    Line,
    Lines,
    Check,
    Select(choices::Choices),
    /// It held a secret, which must be typed again.
    Secret,
}

pub fn outdated() -> Problem {
    let detail = "this form is too old, or did not come from its page, so nothing was done; open the page again";
    Problem::new(400, "outdated_form", detail)
}

pub fn signed_out() -> Problem {
    Problem::new(401, "signed_out", "your sign-in has expired, so nothing was done now; sign in again to send the form")
}

pub fn other_visitor(token: &Token, visitor: &str) -> Problem {
    let detail = format!(
        "this form was opened as {}, but this browser is now signed in as {visitor}, so nothing was done",
        token.shown_to
    );
    Problem::conflict("signed_in_as_another", detail)
}

/// With a field for the key. It keeps its token, so it still acts once, on what its user first saw.
pub fn to_resend(frame: Frame, token: &Token, key: &FormKey, problem: Problem) -> Response {
    show(frame, &token.seen, problem, Some(Resend { sealed_token: key.seal(token), shown_to: &token.shown_to }))
}

pub fn to_copy(frame: Frame, seen: &Seen, problem: Problem) -> Response {
    show(frame, seen, problem, None)
}

fn show(mut frame: Frame, seen: &Seen, problem: Problem, resend: Option<Resend>) -> Response {
    let fields = frame.form.filled_fields().map(|(name, value)| Field::of(name, value)).collect();
    settings::forget_credentials(&mut frame.form, seen);
    frame.problem = Some(problem);
    frame.show(Unsent { frame: &frame, fields, resend })
}

impl Field {
    fn of(name: &str, value: &str) -> Self {
        let options = choices::of_field(name).filter(|options| options.iter().any(|(option, _)| option == value));
        let control = match options {
            _ if name.ends_with("secret") => Control::Secret,
            Some(options) => Control::Select(options),
            None if value == "true" => Control::Check,
            None if name == "headers" || value.contains('\n') => Control::Lines,
            None => Control::Line,
        };
        Self { name: name.to_owned(), label: words::label(name.replace("url", "URL")), control }
    }
}
