//! The state machine. First sends, retries and replays all take these steps.

use crate::attempt::{Attempt, Cause, DeliveryStatus, ErrorClass, Evidence, Outcome, Verdict};
use crate::delivery::backoff::{self, MAX_ATTEMPTS, SWEEP_GRACE};
use crate::delivery::{Delivery, Effect, Lease, State};
use crate::id::Uid;
use crate::time::Time;
use crate::webhook::Webhook;
use crate::webhook::breaker::FailedDelivery;
use crate::webhook::merchant::OPERATIONS;
use crate::webhook::rate_limit::Slot;
use std::time::Duration;

/// The first five attempts and the latest ones stay in the delivery. The audit keeps every replay.
const MAX_HISTORY: usize = 50;

/// What a wake-up should do with a delivery.
#[derive(Debug, PartialEq)]
pub enum Step {
    /// The delivery is finished, or a newer wake-up is responsible for it.
    Nothing,
    /// Too early, or another sender holds the lease.
    ComeBackAt(Time),
    /// A sender died holding the lease.
    RecordInterruption,
    /// End it without a POST.
    Close(ErrorClass),
    Send,
}

/// What became of a POST.
#[derive(Clone, Debug)]
pub struct Report {
    pub outcome: Outcome,
    pub cause: Option<Cause>,
    pub started_at: Time,
    pub ended_at: Time,
    pub retry_after: Option<String>,
    pub evidence: Evidence,
}

impl Report {
    /// An outcome that took no time, with nothing more known about it.
    pub fn new(outcome: Outcome, at: Time) -> Self {
        Self { outcome, cause: None, started_at: at, ended_at: at, retry_after: None, evidence: Evidence::default() }
    }

    /// How long the POST took.
    pub fn latency_ms(&self) -> u32 {
        self.ended_at.since(self.started_at).as_millis().try_into().unwrap_or(u32::MAX)
    }
}

impl Delivery {
    /// Decides what a wake-up of that `generation` should do. With no `webhook`, a delivery that is due is closed.
    pub fn step(&self, generation: u32, webhook: Option<&Webhook>, now: Time) -> Step {
        if generation != self.generation || !self.is_unfinished() {
            return Step::Nothing;
        }
        if let State::Delivering(lease) = &self.state {
            return if lease.is_live(now) { Step::ComeBackAt(lease.ends_at()) } else { Step::RecordInterruption };
        }
        let limit = webhook.and_then(|webhook| webhook.controls.rate_limit);
        let slot = self.slot.filter(|slot| Some(slot.limit) == limit).map(|slot| slot.at);
        let retry = if let State::RetryScheduled { at } = self.state { Some(at) } else { None };
        match slot.max(retry) {
            Some(due) if due > now => Step::ComeBackAt(due),
            _ if !webhook.is_some_and(Webhook::is_active) => Step::Close(ErrorClass::WebhookDisabled),
            _ if self.is_expired(now) => Step::Close(ErrorClass::EventExpired),
            _ => Step::Send,
        }
    }

    /// When its current generation should be woken, if it is waiting.
    pub fn wake_at(&self) -> Option<Time> {
        match self.state {
            State::Pending => Some(self.slot.map_or(self.updated_at, |slot| slot.at)),
            _ => self.next_retry_at(),
        }
    }

    /// Whether the delivery is still under the lease taken with `token`, even if that lease has run out.
    pub fn holds(&self, token: Uid) -> bool {
        matches!(&self.state, State::Delivering(lease) if lease.token == token)
    }

    /// Takes the lease and counts the attempt. Call it after [`Step::Send`], and store the result before the POST.
    pub fn claim(&mut self, token: Uid, webhook: &Webhook, now: Time) {
        self.state =
            State::Delivering(Lease { token, started_at: now, epoch: webhook.epoch, url: webhook.url.clone() });
        self.attempts += 1;
        self.automatic_attempts += u32::from(self.manual.open.is_none());
        (self.slot, self.updated_at) = (None, now);
    }

    /// Gives a claim back, for a fault of ours that kept the POST from leaving.
    pub fn release(&mut self, now: Time) {
        self.attempts -= 1;
        self.automatic_attempts -= u32::from(self.manual.open.is_none());
        self.state = if self.last_error.is_some() { State::RetryScheduled { at: now } } else { State::Pending };
        self.updated_at = now;
    }

    /// Puts the delivery in a rate limit's queue. It spends no attempt.
    pub fn wait_for(&mut self, slot: Slot, now: Time) {
        let slot = Slot { at: slot.at.min(self.event.expires_at), ..slot };
        self.slot = Some(slot);
        self.rearm(slot.at, now);
    }

    /// Ends the delivery without a POST.
    pub fn close(&mut self, class: ErrorClass, now: Time) {
        self.state = State::Failed { repeated: false };
        (self.last_error, self.slot) = (Some(class), None);
        self.conclude(None, now);
    }

    /// Records the attempt of a sender that died. Nobody knows whether the POST arrived.
    pub fn interrupt(&mut self, webhook: Option<&Webhook>, now: Time) {
        let State::Delivering(lease) = &self.state else { return };
        let evidence =
            Evidence { error: Some("the sender stopped before it recorded a result".into()), ..Evidence::default() };
        let report = Report::new(Outcome::NoAnswer(ErrorClass::Interrupted), lease.started_at);
        self.finish(Report { evidence, ..report }, webhook, now);
    }

    /// Records the result of the POST in flight. `webhook` is as it stands after the POST.
    pub fn finish(&mut self, report: Report, webhook: Option<&Webhook>, now: Time) {
        let State::Delivering(lease) = self.state.clone() else { return };
        let class = report.outcome.class();
        let repeated = class.is_some() && self.history.last().is_some_and(|last| last.outcome.class() == class);
        let active = webhook.filter(|webhook| webhook.is_active());
        self.state = self.state_after(&report, active, repeated);
        self.last_error = class;
        if class.is_none() {
            self.delivered_at = Some(report.ended_at);
        }

        let lost =
            matches!(self.state, State::Failed { .. } | State::Exhausted) && class != Some(ErrorClass::Interrupted);
        let current = active.is_some_and(|webhook| webhook.epoch == lease.epoch);
        if lost && current && !self.counted && self.delivered_at.is_none() {
            self.counted = true;
            let failed = FailedDelivery { id: self.id, started_at: report.started_at, ended_at: report.ended_at };
            self.outbox.push(Effect::Count { failed, epoch: lease.epoch });
        }

        let manual = self.manual.open.is_some();
        if manual || class.is_none() {
            // Our own crash says nothing about the endpoint.
            let alike = manual && repeated && class != Some(ErrorClass::Interrupted);
            self.manual.failed_alike_at = alike.then_some(report.started_at);
        }
        if manual && self.manual.failed_alike_at.is_some() {
            self.outbox.push(Effect::FailedReplay { at: report.started_at });
        }

        let attempt = Attempt {
            number: self.attempts,
            started_at: report.started_at,
            latency_ms: report.latency_ms(),
            outcome: report.outcome,
            cause: report.cause,
            url: lease.url,
            status: self.delivery_status(),
            next_retry_at: self.next_retry_at(),
            automatic_attempts: self.automatic_attempts,
            replays: self.manual.replays,
            manual,
            evidence: (manual || class.is_some()).then_some(report.evidence),
        };
        self.conclude(Some(&attempt), now);
        if self.history.len() == MAX_HISTORY {
            self.history.remove(MAX_ATTEMPTS as usize);
        }
        self.history.push(attempt);
    }

    fn state_after(&mut self, report: &Report, active: Option<&Webhook>, repeated: bool) -> State {
        let controls = active.map(|webhook| &webhook.controls);
        let scheduled = backoff::wait_after(self.attempts);
        let wait = match report.outcome.verdict() {
            Verdict::Delivered => return State::Delivered,
            Verdict::Retry(ErrorClass::Interrupted) => scheduled.map(|_| Duration::ZERO),
            Verdict::Retry(_) if report.cause == Some(Cause::StaleConnection) => scheduled.map(|_| Duration::ZERO),
            Verdict::Retry(_) => {
                let honored = controls.is_some_and(|controls| controls.honor_retry_after)
                    && matches!(report.outcome, Outcome::Status(429 | 503));
                let header = report.retry_after.as_deref().filter(|_| honored);
                let asked = header.and_then(|header| backoff::retry_after(header, report.ended_at));
                scheduled.map(|wait| wait.max(asked.unwrap_or_default()))
            }
            Verdict::RetryOnBudget(_) if controls.is_some_and(|set| self.client_errors < set.client_error_retries) => {
                self.client_errors += 1;
                scheduled
            }
            // The cached OAuth token may have been revoked: try once more with a new one.
            Verdict::Terminal(_)
                if report.outcome == Outcome::Status(401)
                    && !repeated
                    && scheduled.is_some()
                    && controls.is_some_and(|controls| controls.oauth2.is_some()) =>
            {
                Some(Duration::ZERO)
            }
            Verdict::RetryOnBudget(_) | Verdict::Terminal(_) => return State::Failed { repeated },
        };
        match wait {
            None => State::Exhausted,
            Some(wait) if active.is_some() => State::RetryScheduled { at: report.ended_at + wait },
            Some(_) => State::Failed { repeated: false },
        }
    }

    /// Notes what follows from the new state, so that one write covers all of it.
    fn conclude(&mut self, attempt: Option<&Attempt>, now: Time) {
        let status = self.delivery_status();
        if let Some(requested) = self.manual.open.take() {
            self.outbox.push(Effect::Audit(Box::new(requested.completed(self, attempt, now))));
        }
        if let (DeliveryStatus::Failed | DeliveryStatus::Undeliverable, Some(class)) = (status, self.last_error)
            && self.event.merchant_id != OPERATIONS
            && !self.announced.contains(&status)
        {
            self.announced.push(status);
            self.outbox.push(Effect::Announce { status, class, attempts: self.attempts });
        }
        self.updated_at = now;
        match self.next_retry_at() {
            Some(at) => self.rearm(at, now),
            None => (self.sweep_at, self.sweeps) = ((!self.outbox.is_empty()).then_some(now + SWEEP_GRACE), 0),
        }
    }

    /// Starts a new generation, due at `at`, and puts the delivery under the sweeper's watch.
    pub(crate) fn rearm(&mut self, at: Time, now: Time) {
        self.generation += 1;
        let watch_from = if self.outbox.is_empty() { at } else { now };
        (self.sweep_at, self.sweeps, self.updated_at) = (Some(watch_from + SWEEP_GRACE), 0, now);
    }

    /// Takes what was carried out off the outbox, and says whether anything was.
    pub fn flushed(&mut self, done: &[Effect]) -> bool {
        let removed = self.outbox.remove(done);
        if self.outbox.is_empty() && !self.is_unfinished() {
            self.sweep_at = None;
        } else if let (true, Some(at)) = (self.outbox.is_empty(), self.wake_at()) {
            self.sweep_at = self.sweep_at.max(Some(at + SWEEP_GRACE));
        }
        removed
    }

    /// The sweeper has seen the delivery, and will look again later.
    pub fn swept(&mut self, now: Time) {
        let waits_until = self.wake_at().filter(|_| self.outbox.is_empty()).map(|at| at + SWEEP_GRACE);
        let again = (now + backoff::sweep_wait(self.sweeps)).max(waits_until.unwrap_or(now));
        self.sweep_at = (self.is_unfinished() || !self.outbox.is_empty()).then_some(again);
        self.sweeps += 1;
    }
}
