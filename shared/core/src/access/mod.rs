//! Who may do what.
//!
//! - An **actor** is whoever a key, a session or a portal link stands for. Its **party** is staff or a merchant.
//! - A **grant** proves that an actor has a permission. Only a role check can make one.
//!
//! It uses no other folder.

pub mod allowance;
pub mod receipt;

use crate::digest::fingerprint;
use crate::id::{KeyId, Uid};
use crate::time::Time;
use serde::{Deserialize, Serialize};
use std::{marker::PhantomData, ops::Deref};

crate::named_enum! {
    /// What a credential is for. Each [`Permission`] lists the roles that have it.
    pub enum Role {
        Publisher = "publisher",
        Merchant = "merchant",
        MerchantAdmin = "merchant_admin",
        Viewer = "viewer",
        Operator = "operator",
        IncidentOwner = "incident_owner",
        Admin = "admin",
    }
}

crate::named_enum! {
    /// Who did something to a webhook.
    #[derive(Default)]
    pub enum Party {
        #[default]
        Staff = "staff",
        Merchant = "merchant",
    }
}

impl Role {
    /// Whether the role is confined to one merchant.
    pub fn is_merchant(self) -> bool {
        matches!(self, Self::Merchant | Self::MerchantAdmin)
    }
}

/// An API key as stored. The key itself is shown once and never kept.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ApiKey {
    pub id: KeyId,
    pub hash: String,
    pub name: String,
    pub role: Role,
    pub merchant_id: Option<String>,
    pub created_at: Time,
}

impl ApiKey {
    /// Makes the secret text of a new key, which its holder sends as a bearer token.
    pub fn generate_token() -> String {
        format!("hlk_{}{}", Uid::random(), Uid::random())
    }

    /// The id under which the token's key is stored, if there is such a key.
    pub fn id_of(token: &str) -> KeyId {
        KeyId(Uid::hash(&[b"key", token.as_bytes()]))
    }

    /// The record to store for `token`. It keeps only hashes of the token.
    pub fn new(token: &str, name: String, role: Role, merchant_id: Option<String>, now: Time) -> Self {
        Self { id: Self::id_of(token), hash: fingerprint(token.as_bytes()), name, role, merchant_id, created_at: now }
    }

    /// Whether `token` is this key's secret.
    pub fn accepts(&self, token: &str) -> bool {
        self.hash == fingerprint(token.as_bytes())
    }

    /// The actor that a request with this key acts as.
    pub fn actor(&self) -> Actor {
        Actor { name: self.name.clone(), role: self.role, merchant_id: self.merchant_id.clone(), key: Some(self.id) }
    }
}

/// Reserves a key's name, which is the audit's `operator_id`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct KeyName {
    pub name: String,
    pub key: KeyId,
}

/// Says that a session was signed out, until it would have expired anyway.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct EndedSession {
    pub id: Uid,
    pub expires_at: Time,
}

impl EndedSession {
    /// The id under which the end of the session with this token is stored.
    pub fn id_of(token: &str) -> Uid {
        Uid::hash(&[b"session", token.as_bytes()])
    }
}

/// What to do when the key to revoke is the only one that can create keys.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum LastAdmin {
    Keep,
    Revoke,
}

/// Whoever is acting, as their credential says.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Actor {
    pub name: String,
    pub role: Role,
    pub merchant_id: Option<String>,
    pub key: Option<KeyId>,
}

impl Actor {
    /// The name under which the service audits its own actions. No key may take it.
    pub const SYSTEM: &str = "system";

    /// The service itself, with an admin's permissions.
    pub fn system() -> Self {
        Self { name: Self::SYSTEM.into(), role: Role::Admin, merchant_id: None, key: None }
    }

    /// Whether the actor is a merchant or staff. Publishers count as staff.
    pub fn party(&self) -> Party {
        if self.role.is_merchant() { Party::Merchant } else { Party::Staff }
    }

    /// Whether that merchant's data is in the actor's scope. Staff see every merchant, and a merchant only itself.
    pub fn sees(&self, merchant_id: &str) -> bool {
        !self.role.is_merchant() || self.merchant_id.as_deref() == Some(merchant_id)
    }

    /// Whether the actor's role has the permission. To act on it, use [`Self::grant`].
    pub fn can<P: Permission>(&self) -> bool {
        P::ROLES.contains(&self.role)
    }

    /// Checks the actor's role, and returns the proof that a use case asks for.
    pub fn grant<P: Permission>(&self) -> Result<Grant<P>, Forbidden> {
        if self.can::<P>() {
            Ok(Grant(self.clone(), PhantomData))
        } else {
            Err(Forbidden { role: self.role, allowed: P::ROLES })
        }
    }
}

/// The actor's role lacks a permission. The message names the roles that have it.
#[derive(Debug, thiserror::Error)]
#[error("the role {role} may not do this; use a key with one of these roles: {}", .allowed.iter().map(|role| role.as_str()).collect::<Vec<_>>().join(", "))]
pub struct Forbidden {
    role: Role,
    allowed: &'static [Role],
}

/// Something that only some roles may do. It is a type, so that a signature can demand a [`Grant`] of it.
pub trait Permission: Send + Sync {
    /// The roles that have this permission.
    const ROLES: &[Role];
}

/// Proof that an actor has a permission. Every use case takes one, so none can skip the check.
pub struct Grant<P>(Actor, PhantomData<P>);

impl<P> Deref for Grant<P> {
    type Target = Actor;

    fn deref(&self) -> &Actor {
        &self.0
    }
}

macro_rules! permissions {
    ($($(#[$meta:meta])* $name:ident: $($role:ident)|+;)+) => {$(
        $(#[$meta])*
        pub struct $name;

        impl Permission for $name {
            const ROLES: &[Role] = &[$(Role::$role),+];
        }
    )+};
}

permissions! {
    /// Publish events.
    Publish: Publisher | Admin;
    /// Read what a merchant may see.
    ViewSafe: Merchant | MerchantAdmin | Viewer | Operator | IncidentOwner | Admin;
    /// Read events' payloads.
    ViewPayload: MerchantAdmin | Viewer | Operator | IncidentOwner | Admin;
    /// Read what only staff may see, such as the ledger view.
    View: Viewer | Operator | IncidentOwner | Admin;
    /// Create, edit, test, rotate and activate webhooks.
    Configure: MerchantAdmin | Operator | IncidentOwner | Admin;
    /// Replay and recover, hold or delete webhooks, read forensics, and handle rejected messages.
    Operate: Operator | IncidentOwner | Admin;
    /// Approve a replay beyond the daily cap.
    Approve: IncidentOwner | Admin;
    /// Do what only an admin may, such as managing API keys, importing webhooks and reactivating in bulk.
    Administer: Admin;
}
