//! Sessions and portal links: sealed claims, which are stored only once someone signs out.

use super::Access;
use super::authenticate::unknown;
use crate::Result;
use crate::webhooks::text;
use hookledger_core::access::{Actor, ApiKey, EndedSession, Grant, Operate, Role};
use hookledger_core::audit::{Action, AuditEntry};
use hookledger_core::id::KeyId;
use hookledger_core::time::{DAY, HOUR, Time};
use hookledger_store::{Key, Write};
use hookledger_wire::problem::Problem;
use hookledger_wire::requests::NewPortalLink;
use serde::{Deserialize, Serialize};
use std::time::Duration;

pub(super) const SESSION_PREFIX: &str = "hls_";
const SESSION_LIFE: Duration = Duration::from_secs(12 * 3600);

/// A credential that expires, for a cookie or a portal link. It also dies with the key that it came from.
pub struct Session {
    pub token: String,
    pub expires_at: Time,
}

/// Older tokens hold the first four fields as a list, so their order is fixed.
#[derive(Serialize, Deserialize)]
pub(super) struct Claims {
    key: KeyId,
    key_created_at: Time,
    expires_at: Time,
    /// Whom a portal link admits, and in which role.
    merchant: Option<(String, Role)>,
    /// This is not a link, but a session that began with one.
    #[serde(default)]
    entered: bool,
}

impl Claims {
    fn of(key: &ApiKey, expires_at: Time) -> Self {
        Self { key: key.id, key_created_at: key.created_at, expires_at, merchant: None, entered: false }
    }

    fn is_link(&self) -> bool {
        self.merchant.is_some() && !self.entered
    }
}

impl Access<'_> {
    /// Trades a key or a portal link for what a cookie holds. A link's session ends when the link does.
    pub async fn sign_in(&self, token: &str) -> Result<(Actor, Session)> {
        let actor = self.authenticate(token).await?;
        let session = match self.open_session(token).await? {
            Some(link) if link.is_link() => self.seal_session(&Claims { entered: true, ..link }).await?,
            // A session is not traded for another, which would outlive its sign-out.
            Some(session) => Session { token: token.to_owned(), expires_at: session.expires_at },
            None => self.seal_session(&Claims::of(&self.key_of(token).await?, self.clock.now() + SESSION_LIFE)).await?,
        };
        Ok((actor, session))
    }

    /// Ends the session wherever its token is used. The key or link that began it stays valid.
    pub async fn sign_out(&self, token: &str) -> Result<()> {
        if let Some(claims) = self.open_session(token).await? {
            let ended = EndedSession { id: EndedSession::id_of(token), expires_at: claims.expires_at };
            self.store.write_each(&[Write::insert(&ended)]).await.remove(0)?;
        }
        Ok(())
    }

    /// A link that signs a merchant in to the portal. Revoking the caller's key ends it.
    pub async fn portal_link(&self, by: &Grant<Operate>, request: NewPortalLink) -> Result<Session> {
        let merchant_id = text("merchant_id", &request.merchant_id.0)?;
        let role = Some(request.role.unwrap_or(Role::Merchant)).filter(|role| role.is_merchant());
        let role = role.ok_or(Problem::invalid("role", "must be merchant or merchant_admin"))?;
        let life = request.expires_in_seconds.map_or(HOUR, |seconds| Duration::from_secs(seconds.into()));
        if life.is_zero() || life > 7 * DAY {
            return Err(Problem::invalid("expires_in_seconds", "must be from 1 to 604800").into());
        }
        let key = self.store.get_all::<ApiKey>(by.key).await?.pop().ok_or(unknown())?;
        let claims =
            Claims { merchant: Some((merchant_id.clone(), role)), ..Claims::of(&key, self.clock.now() + life) };
        let session = self.seal_session(&claims).await?;
        let entry = AuditEntry {
            merchant_id: Some(merchant_id),
            ..AuditEntry::new(Action::PortalLinkCreated, by, self.clock.now())
        };
        let entry = entry.with_detail(format!("role {role}, until {}", session.expires_at));
        self.store.write_each(&[Write::insert(&entry)]).await.remove(0)?;
        Ok(session)
    }

    /// `None` unless the token is a session or a link that has not expired.
    pub(super) async fn open_session(&self, token: &str) -> Result<Option<Claims>> {
        let Some(sealed) = token.strip_prefix(SESSION_PREFIX) else { return Ok(None) };
        let claims: Option<Claims> = self.key.get().await?.open(SESSION_PREFIX, sealed);
        Ok(claims.filter(|claims| claims.expires_at > self.clock.now()))
    }

    pub(super) async fn actor_of_session(&self, token: &str, claims: &Claims) -> Result<Actor> {
        let ended = Key::ended_session(EndedSession::id_of(token));
        let found = self.store.read(&[claims.key.into(), ended.clone()]).await?;
        if found.item(ended).is_some() {
            return Err(Problem::unauthorized("this session was signed out; sign in again").into());
        }
        let key = found.open::<ApiKey>(claims.key)?;
        let key = key.filter(|key| key.created_at == claims.key_created_at).ok_or(unknown())?;
        Ok(match claims.merchant.clone() {
            Some((merchant_id, role)) => Actor {
                name: format!("portal link by {}", key.name),
                role,
                merchant_id: Some(merchant_id),
                key: Some(key.id),
            },
            None => key.actor(),
        })
    }

    async fn seal_session(&self, claims: &Claims) -> Result<Session> {
        let sealed = self.key.get().await?.seal(SESSION_PREFIX, claims);
        Ok(Session { token: format!("{SESSION_PREFIX}{sealed}"), expires_at: claims.expires_at })
    }
}
