//! Values as people read them.

use hookledger_core::advice::WebhookStatus;
use hookledger_core::attempt::DeliveryStatus;
use hookledger_core::time::Time;
use hookledger_wire::merchant_views::DeliveryView;
use std::fmt::Display;

/// A larger payload is shown as it came, because indenting could outgrow Lambda's answer.
const MAX_INDENTED_BYTES: usize = 32 * 1024;
const MAX_INDENT: usize = 12;

/// `retry_scheduled` becomes "Retry scheduled".
pub fn label(name: impl Display) -> String {
    sentence(name.to_string().replace(['_', '-'], " "))
}

pub fn sentence(text: impl Display) -> String {
    let mut text = text.to_string();
    text.get_mut(..1).into_iter().for_each(str::make_ascii_uppercase);
    text
}

/// With its thousands apart.
pub fn number(count: impl Display) -> String {
    let mut digits = count.to_string();
    for at in (1..digits.len().saturating_sub(2)).rev().step_by(3) {
        digits.insert(at, ',');
    }
    digits
}

pub fn eta(at: &Time, now: &Time) -> String {
    match at.since(*now).as_secs() {
        0 => "due now".into(),
        seconds @ ..60 => format!("in {seconds} s"),
        seconds @ ..3600 => format!("in {} min", seconds.div_ceil(60)),
        seconds @ ..86_400 => format!("in {} h {} min", seconds / 3600, seconds % 3600 / 60),
        seconds => format!("in {} d {} h", seconds / 86_400, seconds % 86_400 / 3600),
    }
}

/// A status as a badge shows it. `tone` is a class of the style sheet.
pub struct Badge {
    pub text: String,
    pub tone: &'static str,
    pub remark: Option<String>,
}

/// A delivery's own status does not say that it arrived earlier, or that its webhook takes nothing.
pub fn delivery_badge(delivery: &DeliveryView) -> Badge {
    use DeliveryStatus::{Delivered, Queued, RetryScheduled};
    let (status, webhook) = (delivery.status, delivery.webhook_status);
    let plain = |status: DeliveryStatus, remark| Badge { text: label(status), tone: status.as_str(), remark };
    let of_webhook = (webhook != WebhookStatus::Active).then(|| format!("Webhook {webhook}").replace('_', " "));
    let stalled = |text: &str| Badge { text: text.into(), tone: "stopped", remark: of_webhook.clone() };
    match status {
        Delivered => plain(status, None),
        _ if delivery.delivered_at.is_some() => plain(Delivered, Some(format!("Replay {status}").replace('_', " "))),
        RetryScheduled if delivery.next_retry_at.is_none() => stalled("Not retrying"),
        Queued if of_webhook.is_some() => stalled("Not sending"),
        _ if delivery.rate_limited_until.is_some() => plain(status, Some("Waits for the rate limit".into())),
        _ => plain(status, of_webhook),
    }
}

/// Changes only the white space. Parsing would reorder keys and round large numbers.
pub fn indented(json: &str) -> String {
    if json.len() > MAX_INDENTED_BYTES {
        return json.to_owned();
    }
    let (mut out, mut depth, mut quoted, mut escaped, mut previous) = (String::new(), 0, false, false, ' ');
    for c in json.chars() {
        if quoted {
            (quoted, escaped) = (escaped || c != '"', !escaped && c == '\\');
            out.push(c);
        } else if !c.is_whitespace() {
            let (opened, closing) = (matches!(previous, '{' | '['), matches!(c, '}' | ']'));
            depth = depth + usize::from(opened) - usize::from(closing);
            if opened != closing || previous == ',' {
                out.push('\n');
                out.push_str(&"  ".repeat(depth.min(MAX_INDENT)));
            }
            out.push(c);
            out.extend((c == ':').then_some(' '));
            (quoted, previous) = (c == '"', c);
        }
    }
    out
}

/// The hint under a secret's field, which is empty even if the secret `was_typed` before.
pub fn secret_hint(usual: &str, was_typed: bool) -> &str {
    if was_typed { "What you typed here was not kept. Enter it again." } else { usual }
}
