//! One signed POST, and what is kept of its answer. Only this folder sends anything to a subscriber.
//!
//! A **destination** is a webhook with its credentials open. A **report** says what became of one POST.

mod oauth;

pub(crate) use oauth::Tokens;

use crate::{Clock, Error, Result, Service, SystemClock};
use hookledger_core::access::Party;
use hookledger_core::attempt::{Evidence, Outcome};
use hookledger_core::delivery::outbound::{Message, Post};
use hookledger_core::delivery::transition::Report;
use hookledger_core::digest::fingerprint;
use hookledger_core::id::WebhookId;
use hookledger_core::seal::DataKey;
use hookledger_core::time::Time;
use hookledger_core::webhook::Webhook;
use hookledger_core::webhook::controls::BodyStyle;
use hookledger_core::webhook::credentials::Credentials;
use hookledger_transport::{Answer, Failure, TIMEOUT, Transport};
use url::Url;

const MAX_HEADERS_KEPT: usize = 24;
const MAX_HEADER_CHARS: usize = 128;
const SHOWN_HEADERS: &[&str] = &[
    "content-type",
    "content-length",
    "date",
    "server",
    "retry-after",
    "request-id",
    "x-request-id",
    "x-correlation-id",
    "x-amzn-requestid",
    "x-amzn-trace-id",
    "traceparent",
    "cf-ray",
];

/// A webhook with its credentials opened.
pub(crate) struct Destination {
    webhook: WebhookId,
    url: Url,
    style: BodyStyle,
    credentials: Credentials,
}

impl Destination {
    pub fn of(webhook: &Webhook, key: &DataKey) -> Result<Self> {
        let credentials = crate::webhooks::credentials(webhook, key)?;
        let url = credentials.url.parse().map_err(|_| Error::Fault(format!("the URL of {} is damaged", webhook.id)))?;
        Ok(Self { webhook: webhook.id, url, style: webhook.controls.body, credentials })
    }

    /// Lets it reach only the addresses that a merchant could have chosen.
    pub fn confine_to_merchants(&mut self) {
        self.credentials.set_by.url = Party::Merchant;
    }
}

/// The OAuth token of a webhook that has a client, or why none came.
#[derive(Clone)]
pub(crate) struct Authorization {
    token: std::result::Result<Option<String>, Failure>,
    asked_at: Time,
}

/// When the answer's headers and the hash of its body go into the report.
#[derive(PartialEq)]
pub(crate) enum KeepEvidence {
    OfFailure,
    Always,
}

/// A POST that is ready to leave, unless its token request failed.
pub(crate) struct Signed {
    webhook: WebhookId,
    authorization: Authorization,
    post: Post,
}

impl Signed {
    pub fn will_leave(&self) -> bool {
        self.authorization.token.is_ok()
    }
}

/// Signs and POSTs. It stores nothing.
pub(crate) struct Poster<'a> {
    clock: &'a dyn Clock,
    transport: &'a dyn Transport,
    tokens: &'a Tokens,
}

impl<'a> Poster<'a> {
    pub(crate) fn new(service: &'a Service) -> Self {
        Self { clock: &*service.clock, transport: &*service.transport, tokens: &service.tokens }
    }

    pub(crate) async fn authorize(&self, to: &Destination) -> Authorization {
        let asked_at = self.clock.now();
        let token = match &to.credentials.oauth2 {
            Some(client) => self.access_token(to.webhook, client, to.credentials.set_by.oauth2).await.map(Some),
            None => Ok(None),
        };
        Authorization { token, asked_at }
    }

    pub(crate) fn sign(&self, to: &Destination, authorization: Authorization, message: &Message<'_>) -> Signed {
        let mut post =
            message.sign(to.url.clone(), &to.credentials, to.style, self.clock.now(), SystemClock.now().seconds());
        if let Ok(Some(token)) = &authorization.token {
            post.set("authorization", &format!("Bearer {token}"));
        }
        Signed { webhook: to.webhook, authorization, post }
    }

    /// An error is a fault of ours: nothing was sent.
    pub(crate) async fn post(&self, signed: Signed, keep: KeepEvidence) -> Result<Report> {
        let Signed { webhook, authorization, post } = signed;
        let token = match authorization.token {
            Ok(token) => token,
            Err(failure) => return self.report_failure(failure, authorization.asked_at),
        };
        let started_at = self.clock.now();
        let answer = match self.transport.post(post, TIMEOUT).await {
            Ok(answer) => answer,
            Err(failure) => return self.report_failure(failure, started_at),
        };
        if let (401, Some(token)) = (answer.status, token) {
            self.tokens.forget(webhook, &token);
        }

        let mut report = Report::new(Outcome::Status(answer.status), started_at);
        report.ended_at = started_at + answer.latency;
        if keep == KeepEvidence::Always || report.outcome.class().is_some() {
            report.retry_after = answer.headers.get("retry-after").and_then(|value| Some(value.to_str().ok()?.into()));
            report.evidence = evidence_of(&answer);
        }
        Ok(report)
    }

    fn report_failure(&self, failure: Failure, started_at: Time) -> Result<Report> {
        match failure {
            Failure::Ours(cause) => Err(Error::Fault(cause)),
            Failure::Theirs { class, cause, detail } => Ok(Report {
                cause,
                ended_at: self.clock.now(),
                evidence: Evidence { error: Some(detail), ..Evidence::default() },
                ..Report::new(Outcome::NoAnswer(class), started_at)
            }),
        }
    }
}

fn evidence_of(answer: &Answer) -> Evidence {
    let clip = |text: &str| text.chars().take(MAX_HEADER_CHARS).collect::<String>();
    let mut headers: Vec<_> =
        answer.headers.iter().map(|(name, value)| (!SHOWN_HEADERS.contains(&name.as_str()), name, value)).collect();
    headers.sort_by_key(|(hidden, ..)| *hidden);
    let kept = headers.into_iter().take(MAX_HEADERS_KEPT).map(|(hidden, name, value)| {
        (clip(name.as_str()), clip(value.to_str().ok().filter(|_| !hidden).unwrap_or("[redacted]")))
    });
    Evidence {
        response_body_hash: Some(fingerprint(&answer.body)),
        response_headers: kept.collect(),
        ..Evidence::default()
    }
}
