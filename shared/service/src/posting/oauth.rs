//! OAuth 2.0 client credentials. Tokens live only in memory.

use super::Poster;
use base64::{Engine, prelude::BASE64_STANDARD};
use hookledger_core::access::Party;
use hookledger_core::attempt::{Cause, ErrorClass, Outcome, Verdict};
use hookledger_core::delivery::outbound::Post;
use hookledger_core::id::WebhookId;
use hookledger_core::time::Time;
use hookledger_core::webhook::controls::OAuth2;
use hookledger_core::webhook::token::{Token, TokenAnswer};
use hookledger_transport::Failure;
use quick_cache::{Weighter, unsync::Cache};
use std::{sync::Arc, time::Duration};
use tokio::sync::OnceCell;

const TOKEN_TIMEOUT: Duration = Duration::from_secs(5);
const MAX_CACHED_BYTES: u64 = 8 << 20;
/// What an entry takes beside its texts.
const ENTRY_OVERHEAD_BYTES: usize = 512;
/// Sizes the cache's own table. More entries fit if they are small.
const EXPECTED_ENTRIES: usize = 4000;

/// One request for a token. The deliveries that wait for it share its result, good or bad.
struct TokenRequest {
    client: OAuth2,
    set_by: Party,
    result: OnceCell<Result<Token, Failure>>,
}

impl TokenRequest {
    fn token(&self) -> Option<&Token> {
        self.result.get()?.as_ref().ok()
    }

    fn is_usable(&self, now: Time) -> bool {
        !self.result.initialized() || self.token().is_some_and(|token| token.good_until > now)
    }
}

/// The cache needs a weight that does not change, so a request is stored again once it has its token.
struct Entry {
    request: Arc<TokenRequest>,
    bytes: usize,
}

impl Entry {
    fn of(request: &Arc<TokenRequest>) -> Self {
        let OAuth2 { token_url, client_id, client_secret, scope, audience, .. } = &request.client;
        let token = request.token().map(|token| &token.value);
        let texts = [token_url, client_id, client_secret].into_iter().chain(scope).chain(audience).chain(token);
        Self { request: request.clone(), bytes: ENTRY_OVERHEAD_BYTES + texts.map(String::len).sum::<usize>() }
    }
}

#[derive(Clone)]
struct ByBytes;

impl Weighter<WebhookId, Entry> for ByBytes {
    fn weight(&self, _: &WebhookId, entry: &Entry) -> u64 {
        entry.bytes as u64
    }
}

/// Each webhook's latest request, so that a slow issuer holds up nobody else.
pub(crate) struct Tokens(parking_lot::Mutex<Cache<WebhookId, Entry, ByBytes>>);

impl Default for Tokens {
    fn default() -> Self {
        Self(Cache::with_weighter(EXPECTED_ENTRIES, MAX_CACHED_BYTES, ByBytes).into())
    }
}

impl Tokens {
    fn current(&self, webhook: WebhookId, client: &OAuth2, set_by: Party, now: Time) -> Arc<TokenRequest> {
        let mut cache = self.0.lock();
        if let Some(Entry { request, .. }) = cache.get(&webhook)
            && request.client == *client
            && request.set_by == set_by
            && request.is_usable(now)
        {
            return request.clone();
        }
        let request = Arc::new(TokenRequest { client: client.clone(), set_by, result: OnceCell::new() });
        cache.insert(webhook, Entry::of(&request));
        request
    }

    fn weigh_again(&self, webhook: WebhookId, request: &Arc<TokenRequest>) {
        let (mut cache, weighed) = (self.0.lock(), Entry::of(request));
        if cache.peek(&webhook).is_some_and(|old| Arc::ptr_eq(&old.request, request) && old.bytes != weighed.bytes) {
            cache.insert(webhook, weighed);
        }
    }

    pub(super) fn forget(&self, webhook: WebhookId, refused: &str) {
        self.0.lock().remove_if(&webhook, |entry| entry.request.token().is_some_and(|token| token.value == refused));
    }
}

impl Poster<'_> {
    pub(super) async fn access_token(
        &self,
        webhook: WebhookId,
        client: &OAuth2,
        set_by: Party,
    ) -> Result<String, Failure> {
        let request = self.tokens.current(webhook, client, set_by, self.clock.now());
        let result = request.result.get_or_init(|| self.request_token(client, set_by)).await;
        self.tokens.weigh_again(webhook, &request);
        match result {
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
        let asked_at = self.clock.now();
        let ask = async || self.transport.post_for_body(token_request(client, set_by)?, TOKEN_TIMEOUT).await;
        let answer = match ask().await {
            // Asking twice does no harm, and the transport now opens a new connection.
            Err(Failure::Theirs { cause: Some(Cause::StaleConnection), .. }) => ask().await?,
            answer => answer?,
        };
        let fields = TokenAnswer::read(&answer.body);
        let code = fields.error_code().map(|code| format!(" ({code})")).unwrap_or_default();
        let refusal = |class| Failure::theirs(class, format!("HTTP {}{code}", answer.status));
        match Outcome::Status(answer.status).verdict() {
            Verdict::Delivered => fields
                .token(asked_at)
                .ok_or_else(|| Failure::theirs(ErrorClass::Auth, format!("its answer has no access_token{code}"))),
            Verdict::Retry(class) => Err(refusal(class)),
            Verdict::RetryOnBudget(_) | Verdict::Terminal(_) => Err(refusal(ErrorClass::Auth)),
        }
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
