//! OAuth 2.0 client credentials. Tokens live only in memory.

use crate::Service;
use base64::{Engine, prelude::BASE64_STANDARD};
use hookledger_core::controls::OAuth2;
use hookledger_core::id::WebhookId;
use hookledger_core::outbound::Post;
use hookledger_core::time::{HOUR, MINUTE, Time};
use hookledger_core::verdict::{ErrorClass, Outcome, Verdict};
use hookledger_transport::Failure;
use serde_json::Value;
use std::{collections::HashMap, sync::Arc, time::Duration};
use tokio::{sync::Mutex, time::timeout};

const TOKEN_TIMEOUT: Duration = Duration::from_secs(5);
const MAX_CACHED: usize = 1000;

struct Token {
    client: OAuth2,
    value: String,
    good_until: Time,
}

/// Each webhook has its own lock, so that a batch asks for one token and a slow issuer holds up nobody else.
#[derive(Default)]
pub(crate) struct Tokens(parking_lot::Mutex<HashMap<WebhookId, Arc<Mutex<Option<Token>>>>>);

impl Tokens {
    fn slot(&self, webhook: WebhookId) -> Arc<Mutex<Option<Token>>> {
        let mut slots = self.0.lock();
        if slots.len() >= MAX_CACHED && !slots.contains_key(&webhook) {
            slots.clear();
        }
        slots.entry(webhook).or_default().clone()
    }

    pub(super) fn forget(&self, webhook: WebhookId, refused: &str) {
        // A slot that is locked is being refilled.
        if let Ok(mut slot) = self.slot(webhook).try_lock() {
            slot.take_if(|token| token.value == refused);
        }
    }
}

impl Service {
    pub(super) async fn access_token(&self, webhook: WebhookId, client: &OAuth2) -> Result<String, Failure> {
        let slot = self.tokens.slot(webhook);
        let cached_or_new = async {
            let mut slot = slot.lock().await;
            let token = match slot.take().filter(|token| token.client == *client && token.good_until > self.now()) {
                Some(token) => token,
                None => self.request_token(client).await?,
            };
            Ok(slot.insert(token).value.clone())
        };
        let late = |_| Err(Failure::Theirs(ErrorClass::Timeout, "no answer in time".into()));
        timeout(TOKEN_TIMEOUT, cached_or_new).await.unwrap_or_else(late).map_err(|failure| match failure {
            Failure::Theirs(class, why) => Failure::Theirs(class, format!("OAuth token endpoint: {why}")),
            ours => ours,
        })
    }

    async fn request_token(&self, client: &OAuth2) -> Result<Token, Failure> {
        let answer = self.transport.post(token_request(client)?, TOKEN_TIMEOUT).await?;
        let refusal = match Outcome::Status(answer.status).verdict() {
            Verdict::Delivered => None,
            Verdict::Retry(class) => Some(class),
            Verdict::RetryOnBudget(_) | Verdict::Terminal(_) => Some(ErrorClass::Auth),
        };
        if let Some(class) = refusal {
            return Err(Failure::Theirs(class, format!("HTTP {}", answer.status)));
        }
        let body: Value = serde_json::from_slice(&answer.body).unwrap_or_default();
        let value = body["access_token"]
            .as_str()
            .filter(|token| !token.is_empty() && http::HeaderValue::from_str(token).is_ok());
        let value = value.ok_or(Failure::Theirs(ErrorClass::Auth, "its answer has no access_token".into()))?;
        let seconds = body["expires_in"].as_u64().or_else(|| body["expires_in"].as_str()?.parse().ok());
        let life = seconds.map_or(HOUR, Duration::from_secs);
        Ok(Token {
            client: client.clone(),
            value: value.into(),
            good_until: self.now() + (life - MINUTE.min(life / 10)),
        })
    }
}

fn token_request(client: &OAuth2) -> Result<Post, Failure> {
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
    let mut post = Post::new(url, "application/x-www-form-urlencoded", form.finish().into_bytes());
    post.set("accept", "application/json");
    if !client.credentials_in_body {
        let pair =
            secrets.map(|(_, text)| form_urlencoded::byte_serialize(text.as_bytes()).collect::<String>()).join(":");
        post.set("authorization", &format!("Basic {}", BASE64_STANDARD.encode(pair)));
    }
    Ok(post)
}
