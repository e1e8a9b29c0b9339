//! Takes the lease of each delivery that is to be sent, and moves the others on, in one write.

use super::load::{Intent, Outgoing, WakeUp, Woken};
use super::settle::FollowUp;
use super::{Run, Webhooks};
use crate::Service;
use hookledger_core::attempt::ErrorClass;
use hookledger_core::delivery::Dispatch;
use hookledger_core::delivery::transition::Step;
use hookledger_core::id::Uid;
use hookledger_core::time::Time;
use hookledger_core::webhook::Webhook;
use hookledger_queue::{MAX_HOPS, Wake};
use hookledger_store::Stored;
use std::time::Duration;

/// An OAuth token or the wait for a rate limit's window, the POST itself, and the writes after it.
pub(super) const TIME_TO_SEND: Duration = Duration::from_secs(20);

#[derive(Default)]
pub(super) struct Claimed {
    pub leases: Vec<Leased>,
    pub passed_over: Vec<FollowUp>,
}

/// A delivery whose lease we hold.
pub(super) struct Leased {
    pub row: Stored<Dispatch>,
    pub token: Uid,
    pub outgoing: Outgoing,
}

/// One delivery's part in the write.
struct Claim<'a> {
    wake_up: WakeUp,
    intent: Intent,
    webhook: Option<&'a Webhook>,
    /// Some try of the write changed it.
    moved: bool,
    /// The number of the attempt that the last try recorded as interrupted.
    interrupted: Option<u32>,
}

impl Claim<'_> {
    fn step(&self, row: &Dispatch, now: Time) -> Step {
        row.step(self.wake_up.wake.generation, self.webhook, now)
    }

    /// Runs again if someone else wrote the delivery first. Says whether it changed anything.
    fn apply(&mut self, row: &mut Dispatch, token: Uid, now: Time) -> bool {
        let step = self.step(row, now);
        self.interrupted = (step == Step::RecordInterruption).then_some(row.attempts);
        match (step, &self.intent, self.webhook) {
            (Step::RecordInterruption, _, webhook) => row.interrupt(webhook, now),
            (Step::Close(class), ..) => row.close(class, now),
            (Step::Send, Intent::Expire, _) => row.close(ErrorClass::EventExpired, now),
            (Step::Send, Intent::Wait(turn), _) => row.wait_for(*turn, now),
            (Step::Send, Intent::Send(_), Some(webhook)) => row.claim(token, webhook, now),
            _ => return false,
        }
        self.moved = true;
        true
    }

    /// The next wake-up of a delivery that is not sent now.
    fn next_wake(&self, row: &Dispatch, now: Time, run: &Run<'_>) -> Option<Wake> {
        match (&self.intent, self.step(row, now)) {
            (Intent::Regroup, Step::Send) => Some(Wake::row(row, now)),
            (_, Step::ComeBackAt(at)) if row.sweep_at.is_some() || run.hops < MAX_HOPS => {
                Some(Wake::row(row, at).again())
            }
            // A message that comes again may have been handled up to the write, but not the wake-up.
            (_, Step::Nothing) => {
                row.wake_at().filter(|_| self.moved || self.wake_up.redelivered).map(|at| Wake::row(row, at))
            }
            _ => {
                run.bring_back([row.id]);
                None
            }
        }
    }
}

impl Service {
    pub(super) async fn claim(&self, group: Vec<Woken>, webhooks: &Webhooks, run: &Run<'_>) -> Claimed {
        let (mut rows, mut claims) = (Vec::new(), Vec::new());
        for Woken { row, wake_up, mut intent } in group {
            if matches!(intent, Intent::Send(_)) && !run.invocation.has(TIME_TO_SEND) {
                intent = Intent::Leave;
            }
            let webhook = webhooks.get(&row.webhook).map(|webhook| &webhook.value);
            claims.push(Claim { wake_up, intent, webhook, moved: false, interrupted: None });
            rows.push(row);
        }

        // A claim that got no answer may have been applied. Left at that, it would cost an attempt.
        let token = Uid::random();
        let results = self.update_in_time(rows, |at, row| claims[at].apply(row, token, self.now()), run).await;

        let (mut claimed, now) = (Claimed::default(), self.now());
        for (claim, result) in claims.into_iter().zip(results) {
            let Some(row) = result else {
                run.bring_back(claim.wake_up.wake.row_id());
                continue;
            };
            if row.holds(token)
                && let Intent::Send(outgoing) = claim.intent
            {
                claimed.leases.push(Leased { row, token, outgoing });
                continue;
            }
            if let Some(number) = claim.interrupted {
                run.note_attempt(&row, number);
            } else if claim.moved && !row.is_unfinished() {
                let result = row.last_error.map(ErrorClass::as_str);
                tracing::info!(delivery_id = %row.id, status = %row.delivery_status(), result, "closed");
            }
            claimed.passed_over.push(FollowUp { wake: claim.next_wake(&row, now, run), row });
        }
        claimed
    }
}
