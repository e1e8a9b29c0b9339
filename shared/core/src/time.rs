//! Instants, to the millisecond, and the ways people write them.

use jiff::{Timestamp, civil, tz::Offset};
use std::fmt;
use std::ops::{Add, Sub};
use std::str::FromStr;
use std::time::Duration;
use utoipa::openapi::{KnownFormat, SchemaFormat};

/// One second, for arithmetic such as `now + 5 * SECOND`.
pub const SECOND: Duration = Duration::from_secs(1);
/// Sixty seconds.
pub const MINUTE: Duration = Duration::from_secs(60);
/// Sixty minutes.
pub const HOUR: Duration = Duration::from_secs(3600);
/// Twenty-four hours.
pub const DAY: Duration = Duration::from_secs(86_400);

/// Milliseconds since 1970, written as RFC 3339 in UTC.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Time(u64);

impl Time {
    /// The start of the year 9999. Arithmetic saturates here, so that every value can be written.
    pub const MAX: Self = Self(253_370_764_800_000);

    /// From milliseconds since 1970, capped at [`Self::MAX`].
    pub fn from_millis(millis: u64) -> Self {
        Self(millis).min(Self::MAX)
    }

    /// Milliseconds since 1970.
    pub fn millis(self) -> u64 {
        self.0
    }

    /// Whole seconds since 1970, rounded down.
    pub fn seconds(self) -> u64 {
        self.0 / 1000
    }

    /// The time that has passed since `earlier`. Zero when `earlier` is in fact later.
    pub fn since(self, earlier: Self) -> Duration {
        Duration::from_millis(self.0.saturating_sub(earlier.0))
    }

    /// Rounds down to a multiple of `unit`, which must be at least a millisecond.
    pub fn floor(self, unit: Duration) -> Self {
        Self(self.0 - self.0 % unit.as_millis() as u64)
    }

    /// Rounds up to a multiple of `unit`, which must be at least a millisecond.
    pub fn ceil(self, unit: Duration) -> Self {
        Self::from_millis(self.0.next_multiple_of(unit.as_millis() as u64))
    }

    /// Formats in UTC, with `strftime` directives.
    pub fn format(self, pattern: &str) -> String {
        self.timestamp().strftime(pattern).to_string()
    }

    fn timestamp(self) -> Timestamp {
        Timestamp::from_millisecond(self.0 as i64).unwrap_or(Timestamp::MAX)
    }
}

impl From<Timestamp> for Time {
    fn from(timestamp: Timestamp) -> Self {
        Self::from_millis(timestamp.as_millisecond().max(0) as u64)
    }
}

impl Add<Duration> for Time {
    type Output = Self;

    fn add(self, duration: Duration) -> Self {
        Self::from_millis(self.0.saturating_add(duration.as_millis().try_into().unwrap_or(u64::MAX)))
    }
}

impl Sub<Duration> for Time {
    type Output = Self;

    fn sub(self, duration: Duration) -> Self {
        Self(self.0.saturating_sub(duration.as_millis().try_into().unwrap_or(u64::MAX)))
    }
}

impl fmt::Display for Time {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:.3}", self.timestamp())
    }
}

impl FromStr for Time {
    type Err = jiff::Error;

    fn from_str(text: &str) -> Result<Self, jiff::Error> {
        text.parse::<Timestamp>().map(Self::from)
    }
}

crate::as_text!(Time, |schema| schema.format(Some(SchemaFormat::KnownFormat(KnownFormat::DateTime))));

/// One end of a time filter: an instant, or a whole UTC day.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Moment {
    pub first: Time,
    pub last: Time,
}

impl FromStr for Moment {
    type Err = String;

    fn from_str(typed: &str) -> Result<Self, String> {
        let text = typed.trim().to_ascii_uppercase().replace(['/'], "-");
        let text = text.strip_suffix("UTC").unwrap_or(&text).trim_end();
        // An unescaped `+` in a query string arrives as a space.
        let with_plus = text.rsplit_once(' ').map(|(time, offset)| format!("{time}+{offset}"));
        let exact = [Some(text.to_owned()), with_plus, Some(text.replace(" +", "+").replace(" -", "-"))];
        if let Some(time) = exact.iter().flatten().find_map(|text| text.parse().ok()) {
            return Ok(Self { first: time, last: time });
        }
        let unreadable =
            |_| "write the year first: a UTC day such as 2027-01-31, or a time such as 2027-01-31T09:30:00Z".to_owned();
        let civil: civil::DateTime = text.parse().map_err(unreadable)?;
        let first = Time::from(Offset::UTC.to_timestamp(civil).map_err(unreadable)?);
        let whole_day = !text.contains(['T', ' ']);
        Ok(Self { first, last: if whole_day { first + (DAY - Duration::from_millis(1)) } else { first } })
    }
}

impl fmt::Display for Moment {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.first == self.last { self.first.fmt(f) } else { f.write_str(&self.first.format("%F")) }
    }
}

crate::as_text!(Moment, |schema| schema.description(Some("An RFC 3339 time, or a whole UTC day such as 2027-01-31")));
