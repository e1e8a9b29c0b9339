//! Acts on a posted form once, and gives a repeat of it the same answer.
//!
//! A browser shows only the second answer of a double click, so that one too must hold the new secret.

use super::token::{Seen, Token};
use super::visit::{Page, Visit};
use super::{frame::Frame, table::PageHandler, unsent};
use axum::body::{self, Body};
use axum::http::{StatusCode, header::LOCATION};
use axum::response::{Html, IntoResponse, Redirect, Response};
use hookledger_core::access::receipt::{Claim, Ending, Kept};
use hookledger_core::{id::Uid, seal::DataKey};
use hookledger_service::Submission;
use hookledger_wire::problem::Problem;
use serde::{Deserialize, Serialize};

/// A larger page would not fit in the receipt's item. Its repeat is only told that it was done.
const MAX_KEPT_BYTES: usize = 128 * 1024;
const ANSWER: &str = "answer";
const SEEN: &str = "seen";
/// The layout has it.
const PLACE_FOR_NOTICE: &str = "<!--notice-->";
const EARLIER_ANSWER: &str = r#"<p class="note warn" role="status">This form was sent before, so nothing was done now. This is its earlier answer. <a href="">Open the page anew</a> to do it once more.</p>"#;

pub const OUTCOME_UNKNOWN: &str = "something failed on our side while this form was being carried out, so it may or \
                                   may not have taken effect; look at the result before you send it again";

#[derive(Serialize, Deserialize)]
enum KeptAnswer {
    Redirect(String),
    Page(String),
}

pub async fn act<P>(mut visit: Visit<P>, token: Token, page: impl PageHandler<P>) -> Page {
    let (service, nonce) = (visit.service.clone(), token.nonce.bytes());
    let submission = Submission {
        // The forms of one page share a nonce.
        form: Uid::hash(&[&nonce, visit.frame.path.as_bytes()]),
        values: Uid::hash(&[&nonce, visit.form().encode().as_bytes()]),
        form_expires_at: token.expires_at,
    };
    // The nonce is never stored, so only the browser that holds the form can have its answer opened.
    let key = DataKey::new(&token.nonce.to_string());
    let seen_since = match service.forms().claim_form(&submission).await? {
        Claim::Granted { seen } => seen.and_then(|sealed| key.open(SEEN, &sealed)),
        repeat => return Ok(answer_repeat(visit.frame, &token, &key, repeat)),
    };
    visit.seen = seen_since.unwrap_or(token.seen);
    visit.frame.is_acting = true;
    let frame = visit.frame.clone();
    let response = page(visit).await.unwrap_or_else(|failure| frame.error_page(*failure.0));
    let (response, ending) = ending_of(response, &key).await;
    service.forms().finish_form(&submission, ending).await;
    Ok(response)
}

fn answer_repeat(frame: Frame, token: &Token, key: &DataKey, claim: Claim) -> Response {
    let answer = match &claim {
        Claim::Answered(sealed) | Claim::AnsweredEarlier(sealed) => key.open(ANSWER, sealed),
        _ => None,
    };
    match (answer, claim) {
        (Some(KeptAnswer::Redirect(location)), _) => Redirect::to(&location).into_response(),
        (Some(KeptAnswer::Page(html)), Claim::AnsweredEarlier(_)) => {
            Html(html.replacen(PLACE_FOR_NOTICE, EARLIER_ANSWER, 1)).into_response()
        }
        (Some(KeptAnswer::Page(html)), _) => Html(html).into_response(),
        (None, Claim::InProgress) => {
            let detail = "this form was sent already, and has not finished; reload this page to see its result";
            frame.error_page(Problem::conflict("still_in_progress", detail))
        }
        (None, Claim::OutcomeUnknown) => {
            unsent::to_copy(frame, &token.seen, Problem::conflict("outcome_unknown", OUTCOME_UNKNOWN))
        }
        (None, Claim::TooManySubmissions) => unsent::to_copy(frame, &token.seen, unsent::outdated()),
        (None, _) => {
            let detail = "this form was sent and carried out earlier, so nothing was done now, and no secret is shown \
                          again; to do it once more, open its page anew";
            frame.error_page(Problem::conflict("already_done", detail))
        }
    }
}

/// A handler whose action changes what its user knows says so with a [`Seen`] among the response's extensions.
async fn ending_of(response: Response, key: &DataKey) -> (Response, Ending) {
    if response.status().is_client_error() {
        return (response, Ending::Refused);
    }
    if response.status().is_server_error() {
        return (response, Ending::Failed);
    }
    let (head, body) = response.into_parts();
    let bytes = body::to_bytes(body, usize::MAX).await.expect("pages are rendered in memory");
    let answer = match head.headers.get(LOCATION).and_then(|location| location.to_str().ok()) {
        Some(location) => Some(KeptAnswer::Redirect(location.to_owned())),
        None if head.status == StatusCode::OK && bytes.len() <= MAX_KEPT_BYTES => {
            Some(KeptAnswer::Page(String::from_utf8_lossy(&bytes).into_owned()))
        }
        None => None,
    };
    let kept = Kept {
        answer: answer.map(|answer| key.seal(ANSWER, &answer)),
        seen: head.extensions.get::<Seen>().map(|seen| key.seal(SEEN, seen)),
    };
    (Response::from_parts(head, Body::from(bytes)), Ending::Succeeded(kept))
}
