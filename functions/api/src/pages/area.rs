//! The two sets of pages, and the cookie that opens each.

use crate::extract::{header_text, own_origin};
use axum::http::HeaderMap;
use hookledger_core::access::{Actor, View};
use serde::{Deserialize, Serialize};
use std::{fmt::Display, time::Duration};

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub enum Area {
    #[default]
    Console,
    Portal,
}

impl Area {
    pub const BOTH: [Self; 2] = [Self::Console, Self::Portal];

    pub fn of(path: &str) -> Self {
        if path.starts_with(Self::Portal.base()) { Self::Portal } else { Self::Console }
    }

    pub fn base(self) -> &'static str {
        match self {
            Self::Console => "/console",
            Self::Portal => "/portal",
        }
    }

    pub fn path(self, rest: impl Display) -> String {
        format!("{}{rest}", self.base())
    }

    pub fn admits(self, actor: &Actor) -> bool {
        match self {
            Self::Console => actor.can::<View>(),
            Self::Portal => actor.role.is_merchant(),
        }
    }

    fn cookie_name(self) -> &'static str {
        match self {
            Self::Console => "hookledger_console",
            Self::Portal => "hookledger_portal",
        }
    }

    pub fn token(self, headers: &HeaderMap) -> Option<&str> {
        let mut cookies = header_text(headers, "cookie")?.split(';').filter_map(|pair| pair.trim().split_once('='));
        cookies.find(|(name, _)| *name == self.cookie_name()).map(|(_, token)| token)
    }

    /// Lax, because a link in a ticket or an email should open its page signed in.
    pub fn cookie(self, token: &str, life: Duration, headers: &HeaderMap) -> String {
        let secure = if own_origin(headers).starts_with("https:") { "; Secure" } else { "" };
        let (name, path, seconds) = (self.cookie_name(), self.base(), life.as_millis().div_ceil(1000));
        format!("{name}={token}; Path={path}; Max-Age={seconds}; HttpOnly; SameSite=Lax{secure}")
    }
}
