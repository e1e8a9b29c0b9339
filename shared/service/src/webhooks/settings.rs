//! Checks a webhook's settings and applies them.

use super::Webhooks;
use crate::Result;
use hookledger_core::access::{Actor, Party};
use hookledger_core::event::envelope::checked_text;
use hookledger_core::webhook::Webhook;
use hookledger_core::webhook::address::Networks;
use hookledger_core::webhook::controls::{self, LegacySummary, OAuth2, OAuth2Summary};
use hookledger_core::webhook::credentials::Credentials;
use hookledger_core::webhook::endpoint::{self, UrlError};
use hookledger_core::webhook::signing::LegacySignature;
use hookledger_core::webhook::subscription::Subscription;
use hookledger_wire::merchant_views::HIDDEN;
use hookledger_wire::problem::Problem;
use hookledger_wire::requests::WebhookSettings;
use std::collections::BTreeMap;
use url::{Origin, Url};

const MAX_NOTE_CHARS: usize = 2000;

/// A name or an id, without the spaces around it.
pub(crate) fn text(field: &'static str, typed: &str) -> Result<String> {
    Ok(checked_text(field, typed.trim().to_owned())?)
}

/// Free text. Blank is the same as absent.
pub(crate) fn note(field: &str, typed: Option<&str>) -> Result<Option<String>> {
    match typed.map(str::trim).filter(|text| !text.is_empty()) {
        Some(text) if text.chars().count() > MAX_NOTE_CHARS => {
            Err(Problem::invalid(field, format_args!("is longer than {MAX_NOTE_CHARS} characters")).into())
        }
        text => Ok(text.map(str::to_owned)),
    }
}

fn optional_text(field: &'static str, typed: Option<&str>) -> Result<Option<String>> {
    typed.filter(|typed| !typed.trim().is_empty()).map(|typed| text(field, typed)).transpose()
}

fn url(field: &str, typed: &str, allowed: &Networks) -> Result<Url> {
    endpoint::parse(typed, allowed).map_err(|error| url_problem(field, error).into())
}

fn url_problem(field: &str, error: UrlError) -> Problem {
    let code = if matches!(error, UrlError::Scheme | UrlError::Forbidden) { "forbidden_url" } else { "invalid_url" };
    Problem::new(422, code, format_args!("`{field}` {error}"))
}

/// A webhook being edited, with its credentials open.
pub(super) struct Draft<'a> {
    pub webhook: &'a mut Webhook,
    pub credentials: Credentials,
    /// The names of the settings that were given, for the audit.
    pub given: Vec<&'static str>,
}

impl Webhooks<'_> {
    /// The one check of settings that needs DNS.
    pub(super) async fn check_hosts(&self, settings: &WebhookSettings, party: Party) -> Result<()> {
        let token_url = settings.oauth2.iter().flatten().map(|client| ("oauth2.token_url", &client.token_url));
        let typed: Vec<_> = settings.url.iter().map(|url| ("url", url)).chain(token_url).collect();
        for (field, typed) in typed {
            if let Some(url) =
                endpoint::parse(typed, self.allowed_networks.of(party)).ok().filter(endpoint::needs_lookup)
                && !self.transport.reaches_without_tls(url.host_str().unwrap_or_default(), party).await
            {
                return Err(url_problem(field, UrlError::Scheme).into());
            }
        }
        Ok(())
    }
}

impl Draft<'_> {
    pub fn apply(&mut self, settings: &WebhookSettings, actor: &Actor, allowed: &Networks) -> Result<()> {
        if actor.role.is_merchant() && (settings.description.is_some() || settings.external_id.is_some()) {
            return Err(Problem::invalid("description` or `external_id", "can be set only by staff").into());
        }
        // What was shown, sent back, leaves the stored URL as it is.
        let shown =
            if actor.role.is_merchant() { endpoint::for_merchant(&self.webhook.url) } else { self.webhook.url.clone() };
        let origin_before = self.origin();
        let typed_url = settings.url.as_ref().filter(|typed| self.webhook.url.is_empty() || typed.trim() != shown);
        if let Some(typed) = self.take("url", typed_url) {
            let url = url("url", typed, allowed)?;
            (self.webhook.url, self.credentials.url) = (endpoint::for_staff(&url), url.into());
            self.credentials.set_by.url = actor.party();
        }
        if let Some(patterns) = self.take("events", settings.events.clone()) {
            self.webhook.events = Subscription::new(patterns).map_err(|why| Problem::invalid("events", why))?;
        }
        if let Some(name) = self.take("merchant_name", settings.merchant_name.as_ref()) {
            self.webhook.merchant_name = optional_text("merchant_name", name.as_deref())?;
        }
        if let Some(description) = self.take("description", settings.description.as_ref()) {
            self.webhook.description = note("description", description.as_deref())?;
        }
        if let Some(id) = self.take("external_id", settings.external_id.as_ref()) {
            self.webhook.external_id = optional_text("external_id", id.as_ref().map(|id| id.0.as_str()))?;
        }
        self.apply_controls(settings, actor.party(), allowed)?;
        if actor.role.is_merchant() && origin_before != self.origin() {
            self.check_nothing_of_staff_follows()?;
        }
        self.check_header_clashes()
    }

    fn origin(&self) -> Option<Origin> {
        Url::parse(&self.credentials.url).ok().map(|url| url.origin())
    }

    /// Otherwise a merchant could read staff's secrets by moving the webhook to a server of its own.
    fn check_nothing_of_staff_follows(&self) -> Result<()> {
        let secrets = self.credentials.given_by_staff();
        if secrets.is_empty() {
            return Ok(());
        }
        let detail = format!(
            "`url` cannot move to another host, port or scheme with credentials that staff set; in the same change, \
             remove or replace {}, or ask support to move it",
            secrets.join(" and ")
        );
        Err(Problem::conflict("staff_credentials", detail).into())
    }

    fn apply_controls(&mut self, settings: &WebhookSettings, party: Party, allowed: &Networks) -> Result<()> {
        if let Some(retries) = self.take("client_error_retries", settings.client_error_retries) {
            let retries = Some(retries.unwrap_or_default()).filter(|retries| *retries <= 4);
            self.webhook.controls.client_error_retries =
                retries.ok_or(Problem::invalid("client_error_retries", "must be from 0 to 4"))?;
        }
        if let Some(honor) = self.take("honor_retry_after", settings.honor_retry_after) {
            self.webhook.controls.honor_retry_after = honor.unwrap_or_default();
        }
        if let Some(style) = self.take("body", settings.body) {
            self.webhook.controls.body = style.unwrap_or_default();
        }
        if let Some(limit) = self.take("rate_limit", settings.rate_limit) {
            let limit = limit.map(|limit| limit.check()).transpose();
            self.webhook.controls.rate_limit = limit.map_err(|why| Problem::invalid("rate_limit", why))?;
        }
        if let Some(pattern) = self.take("filter", settings.filter.clone()) {
            let filter = pattern.map(TryInto::try_into).transpose();
            self.webhook.controls.filter = filter.map_err(|why: String| Problem::invalid("filter", why))?;
        }
        if let Some(headers) = self.take("headers", settings.headers.clone()) {
            self.set_headers(headers.unwrap_or_default(), party)?;
        }
        if let Some(client) = self.take("oauth2", settings.oauth2.clone()) {
            (self.credentials.oauth2, self.webhook.controls.oauth2) =
                client.map(|client| checked_oauth2(client, allowed)).transpose()?.unzip();
            self.credentials.set_by.oauth2 = party;
        }
        if let Some(old) = self.take("legacy_signature", settings.legacy_signature.clone()) {
            (self.credentials.legacy_signature, self.webhook.controls.legacy_signature) =
                old.map(checked_legacy).transpose()?.unzip();
            self.credentials.retiring_legacy.clear();
        }
        Ok(())
    }

    fn take<T>(&mut self, name: &'static str, setting: Option<T>) -> Option<T> {
        setting.inspect(|_| self.given.push(name))
    }

    fn set_headers(&mut self, typed: BTreeMap<String, String>, party: Party) -> Result<()> {
        let mut headers = controls::check_headers(typed).map_err(|why| Problem::invalid("headers", why))?;
        let known = &self.credentials.set_by.merchant_headers;
        let is_merchants = |(name, value): &(&String, &String)| match value.as_str() {
            HIDDEN => known.contains(name),
            _ => party == Party::Merchant,
        };
        self.credentials.set_by.merchant_headers =
            headers.iter().filter(is_merchants).map(|(name, _)| name.clone()).collect();
        for (name, value) in headers.iter_mut().filter(|(_, value)| *value == HIDDEN) {
            let stored = self.credentials.headers.remove(name);
            *value = stored
                .ok_or_else(|| Problem::invalid("headers", format_args!("has no stored value for {name}; give one")))?;
        }
        self.webhook.controls.header_names = headers.keys().cloned().collect();
        self.credentials.headers = headers;
        Ok(())
    }

    /// Two settings that write one header would silently cancel each other.
    fn check_header_clashes(&self) -> Result<()> {
        let Credentials { url, headers, oauth2, legacy_signature, .. } = &self.credentials;
        let basic = Url::parse(url).ok().and_then(|mut url| endpoint::take_basic_auth(&mut url));
        let legacy = legacy_signature
            .iter()
            .flat_map(|old| old.headers(&[], "", 0, &[]))
            .map(|(name, _)| ("legacy_signature", name));
        let writers: Vec<_> = (basic.iter().map(|_| ("url", "authorization")))
            .chain(oauth2.iter().map(|_| ("oauth2", "authorization")))
            .chain(legacy)
            .chain(headers.keys().map(|name| ("headers", name.as_str())))
            .collect();
        for (at, (field, name)) in writers.iter().enumerate() {
            if let Some((other, _)) = writers[..at].iter().find(|(_, earlier)| earlier == name) {
                return Err(Problem::invalid(
                    field,
                    format_args!("sets the header {name}, and so does `{other}`; keep one"),
                )
                .into());
            }
        }
        Ok(())
    }
}

fn checked_oauth2(typed: OAuth2, allowed: &Networks) -> Result<(OAuth2, OAuth2Summary)> {
    let token_url = url("oauth2.token_url", &typed.token_url, allowed)?;
    let client_secret = note("oauth2.client_secret", Some(&typed.client_secret))?;
    let summary = OAuth2Summary {
        token_url: endpoint::for_staff(&token_url),
        client_id: text("oauth2.client_id", &typed.client_id)?,
        scope: optional_text("oauth2.scope", typed.scope.as_deref())?,
        audience: optional_text("oauth2.audience", typed.audience.as_deref())?,
        credentials_in_body: typed.credentials_in_body,
    };
    let client = OAuth2 {
        token_url: token_url.into(),
        client_id: summary.client_id.clone(),
        client_secret: client_secret.ok_or(Problem::invalid("oauth2.client_secret", "must not be empty"))?,
        scope: summary.scope.clone(),
        audience: summary.audience.clone(),
        ..typed
    };
    Ok((client, summary))
}

fn checked_legacy(typed: LegacySignature) -> Result<(LegacySignature, LegacySummary)> {
    let header = typed.header.as_deref().map(controls::check_header_name).transpose();
    let header = header.map_err(|why| Problem::invalid("legacy_signature.header", why))?;
    let old = LegacySignature { header, secret: typed.secret.trim().to_owned(), ..typed };
    if !old.has_valid_secret() {
        let why = "must be the old secret, of up to 1024 bytes; for svix, `whsec_` and base64";
        return Err(Problem::invalid("legacy_signature.secret", why).into());
    }
    let summary = LegacySummary { style: old.style, header: old.header_name().to_owned() };
    Ok((old, summary))
}
