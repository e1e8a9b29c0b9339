//! From a credential to an actor.

use crate::webhooks::text;
use crate::{Result, Service};
use hookledger_core::access::{Actor, ApiKey, Grant, Operate, Role};
use hookledger_core::audit::{Action, AuditEntry};
use hookledger_core::id::KeyId;
use hookledger_core::time::{DAY, HOUR, Time};
use hookledger_store::Write;
use hookledger_wire::problem::Problem;
use hookledger_wire::requests::NewPortalLink;
use serde::{Deserialize, Serialize};
use std::{collections::HashMap, time::Duration};

const SESSION_PREFIX: &str = "hls_";
const SESSION_LIFE: Duration = Duration::from_secs(12 * 3600);
/// Publishing is the busy route, so it trusts a key for this long after reading it.
const PUBLISHER_CACHE: Duration = Duration::from_secs(5);

#[derive(Default)]
pub(crate) struct RecentKeys(pub(super) parking_lot::Mutex<HashMap<KeyId, (ApiKey, Time)>>);

/// A credential that expires, for a cookie or a portal link. It also dies with the key that it came from.
pub struct Session {
    pub token: String,
    pub expires_at: Time,
}

#[derive(Serialize, Deserialize)]
struct Claims(KeyId, Time, Time, Option<(String, Role)>);

fn unknown() -> Problem {
    Problem::unauthorized("this key or link is unknown, revoked or expired")
}

impl Service {
    pub async fn authenticate(&self, token: &str) -> Result<Actor> {
        let Some(Claims(id, created_at, _, merchant)) = self.open_session(token).await? else {
            return Ok(self.key_of(token).await?.actor());
        };
        let key = self.store.get::<ApiKey>(id).await?.filter(|key| key.created_at == created_at).ok_or(unknown())?;
        Ok(match merchant {
            Some((merchant_id, role)) => Actor {
                name: format!("portal link by {}", key.name),
                role,
                merchant_id: Some(merchant_id),
                key: Some(id),
            },
            None => key.actor(),
        })
    }

    /// As [`Self::authenticate`], but a key that another instance revoked works for a few seconds more.
    pub async fn authenticate_publisher(&self, token: &str) -> Result<Actor> {
        if token.starts_with(SESSION_PREFIX) {
            return self.authenticate(token).await;
        }
        let (id, now) = (ApiKey::id_of(token), self.now());
        if let Some((key, _)) =
            self.publishers.0.lock().get(&id).filter(|(key, until)| *until > now && key.accepts(token))
        {
            return Ok(key.actor());
        }
        let key = self.key_of(token).await?;
        let actor = key.actor();
        let mut recent = self.publishers.0.lock();
        recent.retain(|_, (_, until)| *until > now);
        recent.insert(id, (key, now + PUBLISHER_CACHE));
        Ok(actor)
    }

    async fn key_of(&self, token: &str) -> Result<ApiKey> {
        Ok(self
            .store
            .get::<ApiKey>(ApiKey::id_of(token))
            .await?
            .filter(|key| key.accepts(token))
            .ok_or(unknown())?
            .value)
    }

    async fn open_session(&self, token: &str) -> Result<Option<Claims>> {
        let Some(sealed) = token.strip_prefix(SESSION_PREFIX) else { return Ok(None) };
        let claims: Option<Claims> = self.data_key().await?.open(SESSION_PREFIX, sealed);
        Ok(claims.filter(|Claims(_, _, expires_at, _)| *expires_at > self.now()))
    }

    /// Trades a key or a portal link for what a cookie holds. A link's session ends when the link does.
    pub async fn sign_in(&self, token: &str) -> Result<(Actor, Session)> {
        let actor = self.authenticate(token).await?;
        let session = match self.open_session(token).await? {
            Some(Claims(_, _, expires_at, _)) => Session { token: token.to_owned(), expires_at },
            None => self.new_session(&self.key_of(token).await?, SESSION_LIFE, None).await?,
        };
        Ok((actor, session))
    }

    pub async fn portal_link(&self, by: &Grant<Operate>, request: NewPortalLink) -> Result<Session> {
        let merchant_id = text("merchant_id", &request.merchant_id.0)?;
        let role = Some(request.role.unwrap_or(Role::Merchant)).filter(|role| role.is_merchant());
        let role = role.ok_or(Problem::invalid("role", "must be merchant or merchant_admin"))?;
        let life = request.expires_in_seconds.map_or(HOUR, |seconds| Duration::from_secs(seconds.into()));
        if life.is_zero() || life > 7 * DAY {
            return Err(Problem::invalid("expires_in_seconds", "must be from 1 to 604800").into());
        }
        let key = self.store.get_all::<ApiKey>(by.key).await?.pop().ok_or(unknown())?;
        let session = self.new_session(&key, life, Some((merchant_id.clone(), role))).await?;
        let entry =
            AuditEntry { merchant_id: Some(merchant_id), ..AuditEntry::new(Action::PortalLinkCreated, by, self.now()) };
        let entry = entry.with_detail(format!("role {role}, until {}", session.expires_at));
        self.store.write_blind(&[Write::insert(&entry)]).await.remove(0)?;
        Ok(session)
    }

    async fn new_session(&self, key: &ApiKey, life: Duration, merchant: Option<(String, Role)>) -> Result<Session> {
        let expires_at = self.now() + life;
        let sealed = self.data_key().await?.seal(SESSION_PREFIX, &Claims(key.id, key.created_at, expires_at, merchant));
        Ok(Session { token: format!("{SESSION_PREFIX}{sealed}"), expires_at })
    }
}
