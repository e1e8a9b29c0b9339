//! Identifiers: 128 bits, written so that text order is numeric order.
//!
//! Most start with 48 bits of time, so a list by id is a list by age.

use crate::{digest, time::Time};
use data_encoding::BASE32_DNSSEC;
use std::{fmt, str::FromStr};

const TAIL_BITS: u32 = 80;
const TAIL: u128 = (1 << TAIL_BITS) - 1;

/// An identifier without a prefix: a hash, a token or a position in a list.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Uid(u128);

impl Uid {
    /// Sorts before every other identifier.
    pub const MIN: Self = Self(0);
    /// Sorts after every other identifier.
    pub const MAX: Self = Self(u128::MAX);

    /// A random identifier. All randomness outside cryptography comes from here, so that a simulation can be repeated.
    pub fn random() -> Self {
        #[cfg(feature = "seeded-ids")]
        if let Some(seeded) = seeded::next() {
            return seeded;
        }
        Self(rand::random())
    }

    /// Derives an identifier from `parts`. The same parts always give the same one.
    pub fn hash(parts: &[&[u8]]) -> Self {
        Self(u128::from_be_bytes(*digest::of_parts(parts).first_chunk().expect("a digest has 32 bytes")))
    }

    /// The same identifier, moved to sort at `time`.
    pub fn at(self, time: Time) -> Self {
        Self(u128::from(time.millis()) << TAIL_BITS | self.0 & TAIL)
    }

    /// The lowest identifier of that millisecond, to start a range with.
    pub fn first_at(time: Time) -> Self {
        Self(0).at(time)
    }

    /// The highest identifier of that millisecond, to end a range with.
    pub fn last_at(time: Time) -> Self {
        Self::MAX.at(time)
    }

    /// The time that it sorts at. This means nothing for a plain hash or random value, before [`Self::at`].
    pub fn time(self) -> Time {
        Time::from_millis((self.0 >> TAIL_BITS) as u64)
    }

    /// The identifier just below this one. It stops at [`Self::MIN`].
    pub fn previous(self) -> Self {
        Self(self.0.saturating_sub(1))
    }

    /// The identifier just above this one. It stops at [`Self::MAX`].
    pub fn next(self) -> Self {
        Self(self.0.saturating_add(1))
    }

    /// An even spread over `0..count`.
    pub fn shard(self, count: u8) -> u8 {
        (self.0 as u32 % u32::from(count.max(1))) as u8
    }

    /// Its 128 bits as an integer.
    pub fn number(self) -> u128 {
        self.0
    }

    /// Its 128 bits, most significant first.
    pub fn bytes(self) -> [u8; 16] {
        self.0.to_be_bytes()
    }
}

/// Repeatable identifiers, for simulations.
#[cfg(feature = "seeded-ids")]
pub mod seeded {
    use rand::{RngExt, SeedableRng, rngs::StdRng};
    use std::cell::RefCell;

    thread_local!(static DICE: RefCell<Option<StdRng>> = const { RefCell::new(None) });

    /// From now on, this thread's random identifiers follow from `seed`.
    pub fn start(seed: u64) {
        DICE.set(Some(StdRng::seed_from_u64(seed)));
    }

    pub(super) fn next() -> Option<super::Uid> {
        DICE.with_borrow_mut(|dice| Some(super::Uid(dice.as_mut()?.random())))
    }
}

impl fmt::Display for Uid {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(BASE32_DNSSEC.encode_mut_str(&self.bytes(), &mut [0; 26]))
    }
}

impl FromStr for Uid {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let mut bytes = [0; 16];
        if text.len() == 26 && BASE32_DNSSEC.decode_mut(text.as_bytes(), &mut bytes).is_ok() {
            Ok(Self(u128::from_be_bytes(bytes)))
        } else {
            Err("not an identifier that this service issued")
        }
    }
}

crate::as_text!(Uid, |schema| schema);

macro_rules! prefixed {
    ($($(#[$meta:meta])* $name:ident $prefix:literal $(as $public_name:literal)?;)+) => {$(
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $name(pub Uid);

        impl $name {
            /// A new random id that sorts at `now`.
            pub fn new(now: Time) -> Self {
                Self(Uid::random().at(now))
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str($prefix)?;
                self.0.fmt(f)
            }
        }

        impl FromStr for $name {
            type Err = &'static str;

            fn from_str(text: &str) -> Result<Self, Self::Err> {
                let parts = text.trim().split_at_checked($prefix.len());
                let rest = parts.filter(|(prefix, _)| prefix.eq_ignore_ascii_case($prefix));
                let uid = rest.and_then(|(_, rest)| rest.parse().ok());
                uid.map(Self).ok_or(concat!("expected an id: `", $prefix, "` and 26 letters and digits"))
            }
        }

        crate::as_text!($name, |schema| schema.pattern(Some(concat!("^", $prefix, "[0-9a-v]{25}[048cgkos]$"))) $(, as $public_name)?);
    )+};
}

prefixed! {
    /// Derived from the event and the webhook, so that routing twice finds the same delivery.
    DeliveryId "dlv_" as "DispatchId";
    /// Names a webhook, and sorts by the time of its creation.
    WebhookId "wh_";
    /// Names an approval of one replay beyond the daily cap.
    ApprovalId "apr_";
    /// Names an audit entry, and sorts by the entry's time.
    AuditId "aud_";
    /// Names a job.
    JobId "job_";
    /// A hash of the key itself, so that one read authenticates.
    KeyId "key_";
    /// Names a queue message that ingest rejected.
    RejectedId "rej_";
}
