//! How long to wait: before a retry, and before the sweeper looks again.

use crate::time::{HOUR, MINUTE, Time};
use jiff::{civil, fmt::rfc2822::DateTimeParser, tz::Offset};
use std::time::Duration;

/// After this many attempts, replays included, a delivery gets no more automatic retries.
pub const MAX_ATTEMPTS: u32 = 5;
const MAX_RETRY_AFTER: Duration = Duration::from_secs(2 * 3600);

/// Scheduler fires up to a minute late, so a wake-up counts as lost only after this.
pub const SWEEP_GRACE: Duration = Duration::from_secs(120);

/// The wait after a delivery's `attempt`th POST, or `None` when no automatic one may follow.
pub fn wait_after(attempt: u32) -> Option<Duration> {
    match attempt {
        1 => Some(MINUTE),
        2 => Some(5 * MINUTE),
        3 => Some(30 * MINUTE),
        4 => Some(2 * HOUR),
        _ => None,
    }
}

/// The wait that a `Retry-After` header asks for, capped. Nonsense gives `None`.
pub fn retry_after(header: &str, now: Time) -> Option<Duration> {
    let header = header.trim();
    let wait = if !header.is_empty() && header.bytes().all(|byte| byte.is_ascii_digit()) {
        Duration::from_secs(header.parse().unwrap_or(u64::MAX))
    } else {
        http_date(header)?.since(now)
    };
    Some(wait.min(MAX_RETRY_AFTER))
}

fn http_date(text: &str) -> Option<Time> {
    let obsolete = |format| Offset::UTC.to_timestamp(civil::DateTime::strptime(format, text)?);
    let parsed = DateTimeParser::new().relaxed_weekday(true).parse_timestamp(text);
    parsed.or_else(|_| obsolete("%A, %d-%b-%y %T GMT")).or_else(|_| obsolete("%a %b %e %T %Y")).ok().map(Time::from)
}

/// Doubles with each sweep that found the same work unfinished, up to an hour.
pub fn sweep_wait(sweeps: u32) -> Duration {
    (SWEEP_GRACE * (1 << sweeps.min(5))).min(HOUR)
}
