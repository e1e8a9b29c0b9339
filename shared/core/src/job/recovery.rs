//! Which deliveries a recovery sends, in what order, and when it gives up.
//!
//! A recovery stops after twenty failures in a row, and what the endpoint once refused is likely to be refused again.
//! So refused deliveries go last, after those that failed because of an outage.

use super::{Counts, Job, JobStatus, Plan};
use crate::attempt::{ErrorClass, Outcome, Verdict};
use crate::delivery::replay::{Refusal, Replay};
use crate::delivery::{Delivery, State};
use crate::id::Uid;
use crate::time::{MINUTE, Time};
use crate::webhook::Webhook;
use crate::webhook::breaker::THRESHOLD;
use serde::{Deserialize, Serialize};
use std::time::Duration;

/// Running a costly filter takes a while, so a page has at most this many markers that need one.
const UNDECIDED_PER_PAGE: usize = 5;
/// A job does not wait for the result of a delivery that a rate limit holds back for longer.
const MAX_WAIT_FOR_SLOT: Duration = MINUTE;

/// A recovery goes through a webhook's deliveries up to three times. This says which time it is.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Pass {
    /// Oldest first: what was never tried, and what the latest outage kept from arriving.
    #[default]
    Outage,
    /// Newest first: what the endpoint refused, what failed at other times, and whatever the first pass did not see.
    Rest,
    /// The same, oldest first, once ten of the newest have failed again. The newest may all be bad events.
    RestFromOldest,
}

/// The next page of a job.
#[derive(Debug, Default)]
pub struct Selection {
    pub ids: Vec<Uid>,
    /// The last entry that was looked at.
    pub cursor: Option<Uid>,
    /// What was skipped on the way. In a dry run, also what would have been sent.
    pub counts: Counts,
}

enum Choice {
    Take,
    Skip(&'static str),
    /// It belongs to the other pass, or was dealt with there.
    Ignore,
}

impl Plan {
    /// `None` for what a reactivation leaves alone, because it is older than the outage.
    fn pass_of(&self, delivery: &Delivery) -> Option<Pass> {
        let (class, ended_at) = (delivery.last_error, delivery.updated_at);
        let never_tried = delivery.is_marker() || class == Some(ErrorClass::WebhookDisabled);
        let refused = !never_tried
            && class.is_some_and(|class| matches!(Outcome::NoAnswer(class).verdict(), Verdict::Terminal(_)));
        let outage = self.outage.filter(|outage| ended_at >= outage.after);

        if let Some(since) = self.outage_only_since {
            // A refused payload is the event's own fault, unless the outage consisted of such refusals.
            let is_bad_event = class == Some(ErrorClass::PayloadRejected)
                && self.outage.and_then(|outage| outage.class).is_some_and(|usual| Some(usual) != class);
            let is_part_of_it = ended_at >= since || !refused && outage.is_some();
            if is_bad_event || !is_part_of_it {
                return None;
            }
        }
        let lost_in_outage = !refused && outage.is_some_and(|outage| ended_at <= outage.until);
        Some(if never_tried || lost_in_outage { Pass::Outage } else { Pass::Rest })
    }
}

impl Job {
    /// Whether this recovery was asked to send the missed event.
    pub fn covers(&self, marker: &Delivery) -> bool {
        self.status != JobStatus::Stopped
            && (self.plan.since..=self.plan.until).contains(&marker.created_at())
            && self.plan.pass_of(marker).is_some()
    }

    /// The replay that it makes of each failed delivery.
    pub fn replay(&self) -> Replay {
        Replay {
            reason: self.plan.reason,
            trigger_source: "recover".into(),
            job_id: Some(self.id),
            ..Replay::default()
        }
    }

    /// Why a recovery may not send the delivery. It never sends a duplicate, nor takes the place of a retry.
    pub fn refusal(&self, delivery: &Delivery, webhook: Option<&Webhook>, now: Time) -> Option<Refusal> {
        if delivery.is_marker() {
            delivery.is_expired(now).then_some(Refusal::EventExpired)
        } else if delivery.delivered_at.is_some() {
            Some(Refusal::AlreadyDelivered)
        } else if delivery.next_retry_at().is_some() {
            Some(Refusal::RetryScheduled)
        } else {
            delivery.refusal(&self.replay(), webhook, now)
        }
    }

    /// Goes through the index's next entries until there is no `room` for one that is to be sent.
    /// An entry's delivery is `None` if it cannot be read.
    pub fn select(&self, entries: &[(Uid, Option<Delivery>)], webhook: &Webhook, room: usize, now: Time) -> Selection {
        let (mut selection, mut undecided) = (Selection { cursor: self.cursor, ..Selection::default() }, 0);
        for (position, delivery) in entries {
            match (self.choose(delivery.as_ref(), webhook, now), delivery) {
                (Choice::Take, Some(delivery)) if self.plan.dry_run && delivery.is_marker() => {
                    selection.counts.backfilled += 1
                }
                (Choice::Take, _) if self.plan.dry_run => selection.counts.replayed += 1,
                (Choice::Take, _) if selection.ids.len() == room || undecided == UNDECIDED_PER_PAGE => break,
                (Choice::Take, _) => {
                    selection.ids.push(*position);
                    undecided += usize::from(delivery.as_ref().is_some_and(|delivery| delivery.undecided));
                }
                (Choice::Skip(why), _) => selection.counts.skip(why),
                (Choice::Ignore, _) => {}
            }
            selection.cursor = Some(*position);
        }
        selection
    }

    fn choose(&self, delivery: Option<&Delivery>, webhook: &Webhook, now: Time) -> Choice {
        let first_look = |why| if self.pass == Pass::Outage { Choice::Skip(why) } else { Choice::Ignore };
        let Some(delivery) = delivery else { return first_look("unreadable") };
        if delivery.queued_by(self.id).is_some() || delivery.unwanted {
            return Choice::Ignore;
        }
        let Some(pass) = self.plan.pass_of(delivery) else { return first_look("failed_before_outage") };
        match self.refusal(delivery, Some(webhook), now) {
            // A disabled webhook stops the job, and is no reason to skip.
            Some(refusal) if refusal != Refusal::WebhookDisabled || self.plan.dry_run => first_look(refusal.as_str()),
            _ if self.plan.dry_run => Choice::Take,
            _ if self.pass == Pass::Outage && pass == Pass::Rest => Choice::Ignore,
            _ if delivery.last_error.is_some_and(|class| self.given_up.contains(&class)) => {
                Choice::Skip("refused_again")
            }
            _ => Choice::Take,
        }
    }

    /// Starts a pass from its beginning. If anything has been delivered, earlier failures no longer count against it.
    pub fn begin(&mut self, pass: Pass) {
        (self.pass, self.cursor) = (pass, None);
        if self.results.delivered > 0 {
            self.watched.clear();
        }
    }

    /// From now on, skips the deliveries that last failed with one of these classes.
    pub fn give_up_on(&mut self, classes: &[ErrorClass]) {
        self.given_up.extend(classes);
        self.watched.clear();
    }
}

/// What the deliveries queued last say about the endpoint.
#[derive(Clone, Debug, PartialEq)]
pub enum Outlook {
    Working,
    /// Only this many more may be tried before one is delivered.
    Unproven(usize),
    /// The newest deliveries of [`Pass::Rest`] keep failing, so the oldest should be tried next.
    NewestFailing,
    /// Twenty failed, each as it had before. The events may be at fault, so other error classes deserve a try.
    FailingAlike(Vec<ErrorClass>),
    Failing,
}

/// Judges whether a recovery should go on. `watched` is the deliveries that it queued last, oldest first.
pub fn outlook(watched: &[&Delivery], pass: Pass, now: Time) -> Outlook {
    let waits_long = |delivery: &Delivery| delivery.slot.is_some_and(|slot| slot.at > now + MAX_WAIT_FOR_SLOT);
    let watched: Vec<_> = watched.iter().filter(|delivery| !delivery.is_stuck() && !waits_long(delivery)).collect();
    let tries = if pass == Pass::Rest { THRESHOLD / 2 } else { THRESHOLD };
    let since_success = watched.rsplit(|delivery| delivery.state == State::Delivered).next().unwrap_or_default();
    let mut classes: Vec<_> = since_success.iter().filter_map(|delivery| delivery.last_error).collect();
    let alike = since_success.iter().all(|delivery| delivery.manual.failed_alike_at.is_some());
    match classes.len() {
        0 if since_success.len() < watched.len() => Outlook::Working,
        failed if pass == Pass::Rest && failed >= tries && (alike || failed < THRESHOLD) => Outlook::NewestFailing,
        THRESHOLD.. if alike && pass == Pass::RestFromOldest => {
            classes.sort_unstable();
            classes.dedup();
            Outlook::FailingAlike(classes)
        }
        THRESHOLD.. => Outlook::Failing,
        _ => Outlook::Unproven(tries.saturating_sub(since_success.len())),
    }
}
