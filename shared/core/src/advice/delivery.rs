//! Advice about a delivery, derived from it and from its webhook as both stand now.

use super::{Failure, WebhookLookup, WebhookStatus};
use crate::access::{Actor, Operate};
use crate::attempt::{Attempt, DeliveryStatus, ErrorClass};
use crate::delivery::{Delivery, State};
use crate::time::Time;

const NO_ACTION: &str = "No action is needed.";

crate::named_enum! {
    /// Something that can be done about a delivery.
    pub enum Offer {
        /// It may still need a confirmation, a reason or an approval.
        Replay = "replay",
        ActivateWebhook = "activate_webhook",
    }
}

/// Explains one delivery at one moment: what happened, what comes next, and what to do.
#[derive(Clone, Copy)]
pub struct Advice<'a> {
    delivery: &'a Delivery,
    webhook: WebhookLookup<'a>,
    now: Time,
}

/// What happens to a delivery if nobody acts.
#[derive(Clone, Copy, PartialEq)]
enum Prospect {
    /// It has ended.
    Nothing,
    InFlight,
    /// It is sent as soon as a sender is free.
    Queued,
    Retry(Time),
    RateLimited(Time),
    /// It is waiting, but its webhook takes nothing.
    Blocked(&'static str),
    /// It is waiting, but its event expires before its time comes.
    Expires,
}

impl<'a> Advice<'a> {
    /// Advice as of `now`. `webhook` is the result of reading the delivery's own webhook.
    pub fn new(delivery: &'a Delivery, webhook: WebhookLookup<'a>, now: Time) -> Self {
        Self { delivery, webhook, now }
    }

    /// The latest result, if it is a failure. A delivery can end without an attempt, and then has no cause.
    pub fn failure(self) -> Option<Failure> {
        let class = self.delivery.last_error?;
        let of_attempt = self.delivery.history.last().and_then(Failure::of);
        Some(of_attempt.filter(|failure| failure.class == class).unwrap_or(class.into()))
    }

    /// The time of the automatic retry, if one is really coming.
    pub fn next_retry_at(self) -> Option<Time> {
        match self.prospect() {
            Prospect::Retry(at) => Some(at),
            Prospect::RateLimited(_) => self.delivery.next_retry_at(),
            _ => None,
        }
    }

    /// When its slot under the webhook's rate limit comes, if it is going to be sent then.
    pub fn rate_limited_until(self) -> Option<Time> {
        match self.prospect() {
            Prospect::RateLimited(at) => Some(at),
            _ => None,
        }
    }

    /// A few sentences on what has happened to the delivery, and what happens next if nobody acts.
    pub fn summary(self) -> String {
        let delivery = self.delivery;
        if delivery.state == State::Delivered {
            return "Delivered.".into();
        }
        let earlier =
            delivery.delivered_at.map(|at| format!("Delivered on {}. What follows is about a replay.", clock(at)));
        let prospect = self.prospect();
        let past = self.failure().filter(|_| prospect != Prospect::InFlight).map(|failure| {
            failure.after(match (prospect, delivery.delivery_status()) {
                (Prospect::Retry(_), _) => "A retry is scheduled",
                _ if delivery.delivered_at.is_some() => "It did not get through",
                (Prospect::Nothing, DeliveryStatus::Undeliverable) => "Undeliverable after repeated failures",
                (Prospect::Nothing, _) => "Failed",
                _ => "The last attempt failed",
            })
        });
        let future = match prospect {
            Prospect::Nothing | Prospect::Retry(_) => None,
            Prospect::InFlight => Some("Being sent now.".into()),
            Prospect::Queued => Some("Queued for sending.".into()),
            Prospect::RateLimited(at) => Some(format!("Waiting under the webhook's rate limit until {}.", clock(at))),
            Prospect::Blocked(obstacle) => Some(format!("It is not being sent, because {obstacle}.")),
            Prospect::Expires if self.rate_limit_slot().is_some() => Some(format!(
                "Its event expires on {}, before its turn under the webhook's rate limit.",
                clock(delivery.event.expires_at)
            )),
            Prospect::Expires => Some("Its event expires before it can be sent.".into()),
        };
        sentences([earlier, past, future])
    }

    /// What the merchant or support should do, in sentences. It may be that no action is needed.
    pub fn next_action(self) -> String {
        let (delivery, status) = (self.delivery, self.webhook.status());
        let prospect = self.prospect();
        if delivery.delivered_at.is_some() {
            return match delivery.state {
                State::Delivered => NO_ACTION.into(),
                _ => format!("{NO_ACTION} The endpoint has the event already."),
            };
        }
        if prospect == Prospect::InFlight {
            return NO_ACTION.into();
        }
        if delivery.is_expired(self.now) || delivery.last_error == Some(ErrorClass::EventExpired) {
            return "The event is past its retention. Ask for it to be published again, with a new id.".into();
        }
        let fix = self.failure().and_then(|failure| self.fix(failure));
        match (prospect, status) {
            (Prospect::Queued, _) => NO_ACTION.into(),
            (Prospect::Retry(_) | Prospect::RateLimited(_), _) if fix.is_some() => {
                sentences([fix, Some("Retries continue automatically.")])
            }
            (Prospect::Retry(_) | Prospect::RateLimited(_), _) => {
                format!("{NO_ACTION} A higher rate limit would send it sooner.")
            }
            (Prospect::Expires, _) if self.rate_limit_slot().is_some() => {
                "Raise or remove the webhook's rate limit, or it will never be sent.".into()
            }
            (Prospect::Expires, _) => sentences([fix, Some("Then support can send it, until it expires.")]),
            (_, WebhookStatus::Deleted) => sentences([status.remedy()]),
            (_, WebhookStatus::Active) if fix.is_none() => {
                sentences([Some(self.recovery_note()), Some("Support can send it again.")])
            }
            (Prospect::Blocked(_), _) => {
                sentences([fix, status.remedy(), Some("If its time has passed by then, support can send it.")])
            }
            _ => sentences([fix, status.remedy(), Some("Then support can send it again.")]),
        }
    }

    /// What `actor` can do about it now.
    pub fn offers(self, actor: &Actor) -> Vec<Offer> {
        let replayable = self.delivery.bar_to_replay(self.webhook.found(), self.now).is_none();
        let replay = replayable && actor.can::<Operate>();
        let activate = self.webhook.status().can_be_activated_by(actor);
        replay.then_some(Offer::Replay).into_iter().chain(activate.then_some(Offer::ActivateWebhook)).collect()
    }

    /// The summary for one of its attempts. Only the latest result's summary also says what happens next.
    pub fn summary_of(self, attempt: &Attempt) -> String {
        let delivery = self.delivery;
        let is_current = attempt.number == delivery.attempts && attempt.outcome.class() == delivery.last_error;
        match Failure::of(attempt) {
            None => "Delivered.".into(),
            Some(_) if is_current => self.summary(),
            Some(failure) => failure.after("The attempt failed"),
        }
    }

    fn prospect(self) -> Prospect {
        let delivery = self.delivery;
        let retry_at = match delivery.state {
            State::Delivered | State::Failed { .. } | State::Exhausted => return Prospect::Nothing,
            State::Delivering(_) => return Prospect::InFlight,
            State::RetryScheduled { at } => Some(at),
            State::Missed | State::Pending => None,
        };
        if let Some(obstacle) = self.webhook.status().obstacle() {
            return Prospect::Blocked(obstacle);
        }
        let slot = self.rate_limit_slot();
        if delivery.is_expired(self.now.max(slot.max(retry_at).unwrap_or_default())) {
            return Prospect::Expires;
        }
        match (slot.filter(|at| *at > self.now), retry_at) {
            (Some(at), _) => Prospect::RateLimited(at),
            (None, Some(at)) => Prospect::Retry(at),
            (None, None) => Prospect::Queued,
        }
    }

    /// A slot that was given under another limit means nothing.
    fn rate_limit_slot(self) -> Option<Time> {
        let limit = self.webhook.found()?.controls.rate_limit?;
        self.delivery.slot.filter(|slot| slot.limit == limit).map(|slot| slot.at)
    }

    /// `None` when the endpoint needs no fix, or shows signs of one.
    fn fix(self, failure: Failure) -> Option<&'static str> {
        let failed_at = self.delivery.history.last().map(Attempt::ended_at);
        let fixed =
            self.webhook.found().zip(failed_at).is_some_and(|(webhook, at)| webhook.breaker.works_again_since(at));
        match failure.class {
            ErrorClass::WebhookDisabled => None,
            // That the endpoint takes other payloads says nothing about this one.
            ErrorClass::PayloadRejected => Some(failure.fix()),
            _ if fixed && !self.delivery.is_unfinished() => None,
            _ => Some(failure.fix()),
        }
    }

    /// Why a failed delivery of an active webhook needs no fix.
    fn recovery_note(self) -> &'static str {
        match self.delivery.last_error {
            Some(ErrorClass::WebhookDisabled) => "The webhook is active again.",
            _ => "Since then the webhook's settings have changed, or its endpoint has worked.",
        }
    }
}

fn clock(at: Time) -> String {
    at.format("%b %-d, %Y, %H:%M:%S UTC")
}

fn sentences<const N: usize>(parts: [Option<impl AsRef<str>>; N]) -> String {
    parts.iter().flatten().map(AsRef::as_ref).collect::<Vec<_>>().join(" ")
}
