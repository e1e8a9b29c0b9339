//! One signed POST, and what is kept of its answer.

use crate::{Clock, Error, Result, Service, SystemClock};
use hookledger_core::controls::BodyStyle;
use hookledger_core::digest::fingerprint;
use hookledger_core::dispatch::Evidence;
use hookledger_core::id::WebhookId;
use hookledger_core::outbound::Message;
use hookledger_core::seal::DataKey;
use hookledger_core::transition::Report;
use hookledger_core::verdict::Outcome;
use hookledger_core::webhook::{Credentials, Webhook};
use hookledger_transport::{Answer, Failure, TIMEOUT};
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
}

impl Service {
    /// An error is a fault of ours: nothing was sent.
    pub(crate) async fn post(&self, to: &Destination, message: &Message<'_>, keep_evidence: bool) -> Result<Report> {
        let mut report = Report::new(Outcome::Status(0), self.now());
        match self.exchange(to, message).await {
            Ok((answer, sent_at)) => {
                (report.outcome, report.ended_at) = (Outcome::Status(answer.status), sent_at + answer.latency);
                if keep_evidence || report.outcome.class().is_some() {
                    report.retry_after =
                        answer.headers.get("retry-after").and_then(|value| Some(value.to_str().ok()?.to_owned()));
                    report.evidence = evidence_of(&answer);
                }
            }
            Err(Failure::Theirs { class, cause, detail: error }) => {
                report.cause = cause;
                (report.outcome, report.ended_at, report.evidence.error) =
                    (Outcome::NoAnswer(class), self.now(), Some(error));
            }
            Err(Failure::Ours(cause)) => return Err(Error::Fault(cause)),
        }
        Ok(report)
    }

    async fn exchange(
        &self,
        to: &Destination,
        message: &Message<'_>,
    ) -> std::result::Result<(Answer, hookledger_core::time::Time), Failure> {
        let token = match &to.credentials.oauth2 {
            Some(client) => Some(self.access_token(to.webhook, client, to.credentials.set_by.oauth2).await?),
            None => None,
        };
        let now = self.now();
        let mut post = message.sign(to.url.clone(), &to.credentials, to.style, now, SystemClock.now().seconds());
        if let Some(token) = &token {
            post.set("authorization", &format!("Bearer {token}"));
        }
        let answer = self.transport.post(post, TIMEOUT).await?;
        if let (401, Some(token)) = (answer.status, token) {
            self.tokens.forget(to.webhook, &token);
        }
        Ok((answer, now))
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
