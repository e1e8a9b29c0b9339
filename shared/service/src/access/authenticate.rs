//! From a credential to an actor.

use super::Access;
use super::sessions::SESSION_PREFIX;
use crate::Result;
use hookledger_core::access::{Actor, ApiKey};
use hookledger_core::id::KeyId;
use hookledger_core::time::Time;
use hookledger_wire::problem::Problem;
use std::{collections::HashMap, time::Duration};

/// Publishing is the busy route, so it trusts a key for this long after reading it.
const PUBLISHER_CACHE: Duration = Duration::from_secs(5);

#[derive(Default)]
pub(crate) struct RecentKeys(pub(super) parking_lot::Mutex<HashMap<KeyId, (ApiKey, Time)>>);

pub(super) fn unknown() -> Problem {
    Problem::unauthorized("this key or link is unknown, revoked or expired")
}

impl Access<'_> {
    /// Whom a key, a session or a portal link stands for.
    pub async fn authenticate(&self, token: &str) -> Result<Actor> {
        match self.open_session(token).await? {
            Some(claims) => self.actor_of_session(token, &claims).await,
            None => Ok(self.key_of(token).await?.actor()),
        }
    }

    /// As [`Self::authenticate`], but a key that another instance revoked works for a few seconds more.
    pub async fn authenticate_publisher(&self, token: &str) -> Result<Actor> {
        if token.starts_with(SESSION_PREFIX) {
            return self.authenticate(token).await;
        }
        let (id, now) = (ApiKey::id_of(token), self.clock.now());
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

    pub(super) async fn key_of(&self, token: &str) -> Result<ApiKey> {
        Ok(self
            .store
            .get::<ApiKey>(ApiKey::id_of(token))
            .await?
            .filter(|key| key.accepts(token))
            .ok_or(unknown())?
            .value)
    }
}
