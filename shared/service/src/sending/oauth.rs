//! OAuth 2.0 client credentials. Tokens live only in memory.

use crate::Service;
use base64::{Engine, prelude::BASE64_STANDARD};
use hookledger_core::address::Party;
use hookledger_core::cause::Cause;
use hookledger_core::controls::OAuth2;
use hookledger_core::id::WebhookId;
use hookledger_core::outbound::Post;
use hookledger_core::time::{HOUR, MINUTE, Time};
use hookledger_core::verdict::{ErrorClass, Outcome, Verdict};
use hookledger_transport::Failure;
use serde_json::Value;
use std::{collections::HashMap, sync::Arc, time::Duration};
use tokio::sync::OnceCell;

const TOKEN_TIMEOUT: Duration = Duration::from_secs(5);
const MAX_CACHED: usize = 1000;

struct Token {
    value: String,
    good_until: Time,
}

/// One request for a token. The rows that wait for it share its result, good or bad.
struct Asked {
    client: OAuth2,
    result: OnceCell<Result<Token, Failure>>,
}

/// Each webhook's latest request, so that a slow issuer holds up nobody else.
#[derive(Default)]
pub(crate) struct Tokens(parking_lot::Mutex<HashMap<WebhookId, Arc<Asked>>>);

impl Tokens {
    fn current(&self, webhook: WebhookId, client: &OAuth2, now: Time) -> Arc<Asked> {
        let mut latest = self.0.lock();
        let good = |result: &Result<Token, _>| result.as_ref().is_ok_and(|token| token.good_until > now);
        let usable = |asked: &&Arc<Asked>| asked.client == *client && asked.result.get().is_none_or(good);
        if let Some(asked) = latest.get(&webhook).filter(usable) {
            return asked.clone();
        }
        if latest.len() >= MAX_CACHED && !latest.contains_key(&webhook) {
            latest.clear();
        }
        let asked = Arc::new(Asked { client: client.clone(), result: OnceCell::new() });
        latest.insert(webhook, asked.clone());
        asked
    }

    pub(super) fn forget(&self, webhook: WebhookId, refused: &str) {
        let mut latest = self.0.lock();
        if matches!(latest.get(&webhook).and_then(|asked| asked.result.get()), Some(Ok(token)) if token.value == refused)
        {
            latest.remove(&webhook);
        }
    }
}

impl Service {
    pub(super) async fn access_token(
        &self,
        webhook: WebhookId,
        client: &OAuth2,
        set_by: Party,
    ) -> Result<String, Failure> {
        let asked = self.tokens.current(webhook, client, self.now());
        match asked.result.get_or_init(|| self.request_token(client, set_by)).await {
            Ok(token) => Ok(token.value.clone()),
            Err(Failure::Theirs { class, detail, .. }) => Err(Failure::Theirs {
                class: *class,
                cause: Some(Cause::TokenRequest),
                detail: format!("OAuth token endpoint: {detail}"),
            }),
            Err(ours) => Err(ours.clone()),
        }
    }

    async fn request_token(&self, client: &OAuth2, set_by: Party) -> Result<Token, Failure> {
        let answer = self.transport.post(token_request(client, set_by)?, TOKEN_TIMEOUT).await?;
        let refusal = match Outcome::Status(answer.status).verdict() {
            Verdict::Delivered => None,
            Verdict::Retry(class) => Some(class),
            Verdict::RetryOnBudget(_) | Verdict::Terminal(_) => Some(ErrorClass::Auth),
        };
        if let Some(class) = refusal {
            return Err(Failure::theirs(class, format!("HTTP {}", answer.status)));
        }
        let body: Value = serde_json::from_slice(&answer.body).unwrap_or_default();
        let value = body["access_token"]
            .as_str()
            .filter(|token| !token.is_empty() && http::HeaderValue::from_str(token).is_ok());
        let value = value.ok_or(Failure::theirs(ErrorClass::Auth, "its answer has no access_token".into()))?;
        let seconds = body["expires_in"].as_u64().or_else(|| body["expires_in"].as_str()?.parse().ok());
        let life = seconds.map_or(HOUR, Duration::from_secs);
        Ok(Token { value: value.into(), good_until: self.now() + (life - MINUTE.min(life / 10)) })
    }
}

fn token_request(client: &OAuth2, set_by: Party) -> Result<Post, Failure> {
    let url = client.token_url.parse().map_err(|_| Failure::Ours("a token URL is damaged".into()))?;
    let secrets = [("client_id", &client.client_id), ("client_secret", &client.client_secret)];
    let mut form = form_urlencoded::Serializer::new(String::new());
    form.append_pair("grant_type", "client_credentials");
    form.extend_pairs(
        [("scope", &client.scope), ("audience", &client.audience)]
            .iter()
            .filter_map(|(name, value)| Some((name, value.as_ref()?))),
    );
    form.extend_pairs(secrets.iter().filter(|_| client.credentials_in_body));
    let mut post = Post::new(url, set_by, "application/x-www-form-urlencoded", form.finish().into_bytes());
    post.set("accept", "application/json");
    if !client.credentials_in_body {
        let pair =
            secrets.map(|(_, text)| form_urlencoded::byte_serialize(text.as_bytes()).collect::<String>()).join(":");
        post.set("authorization", &format!("Basic {}", BASE64_STANDARD.encode(pair)));
    }
    Ok(post)
}
