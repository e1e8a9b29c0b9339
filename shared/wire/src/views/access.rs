//! Keys and portal links.

use hookledger_core::access::{ApiKey, Role};
use hookledger_core::id::KeyId;
use hookledger_core::time::Time;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct KeyView {
    pub id: KeyId,
    pub name: String,
    pub role: Role,
    pub merchant_id: Option<String>,
    pub created_at: Time,
    /// Only in the answer that creates it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub key: Option<String>,
}

impl KeyView {
    pub fn of(key: ApiKey) -> Self {
        Self {
            id: key.id,
            name: key.name,
            role: key.role,
            merchant_id: key.merchant_id,
            created_at: key.created_at,
            key: None,
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct PortalLink {
    pub url: String,
    pub expires_at: Time,
}

impl PortalLink {
    pub fn new(origin: &str, token: &str, expires_at: Time) -> Self {
        Self { url: format!("{origin}/portal/enter?token={token}"), expires_at }
    }
}
