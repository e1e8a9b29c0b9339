//! Takes the lease of each delivery that is to be sent, and moves the others on, in one write.

use super::follow_up::FollowUp;
use super::load::{Intent, Outgoing, WakeUp, Woken};
use super::update::Update;
use super::{Sender, Webhooks};
use hookledger_core::attempt::ErrorClass;
use hookledger_core::delivery::Delivery;
use hookledger_core::delivery::transition::Step;
use hookledger_core::id::Uid;
use hookledger_core::time::Time;
use hookledger_core::webhook::Webhook;
use hookledger_queue::Wake;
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
    pub delivery: Stored<Delivery>,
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
    fn step(&self, delivery: &Delivery, now: Time) -> Step {
        delivery.step(self.wake_up.wake.generation, self.webhook, now)
    }

    /// Runs again if someone else wrote the delivery first. Says whether it changed anything.
    fn apply(&mut self, delivery: &mut Delivery, token: Uid, now: Time) -> bool {
        let step = self.step(delivery, now);
        self.interrupted = (step == Step::RecordInterruption).then_some(delivery.attempts);
        match (step, &self.intent, self.webhook) {
            (Step::RecordInterruption, _, webhook) => delivery.interrupt(webhook, now),
            (Step::Close(class), ..) => delivery.close(class, now),
            (Step::Send, Intent::Expire, _) => delivery.close(ErrorClass::EventExpired, now),
            (Step::Send, Intent::Wait(slot), _) => delivery.wait_for(*slot, now),
            (Step::Send, Intent::Send(_), Some(webhook)) => delivery.claim(token, webhook, now),
            _ => return false,
        }
        self.moved = true;
        true
    }

    /// The next wake-up of a delivery that is not sent now.
    fn next_wake(&self, delivery: &Delivery, now: Time, sender: &Sender) -> Option<Wake> {
        match (&self.intent, self.step(delivery, now)) {
            (Intent::Regroup, Step::Send) => Some(Wake::delivery(delivery, now)),
            (_, Step::ComeBackAt(at)) if delivery.sweep_at.is_some() || sender.chain.has_room() => {
                Some(Wake::delivery(delivery, at).again())
            }
            // A message that comes again may have been handled up to the write, but not the wake-up.
            (_, Step::Nothing) => delivery
                .wake_at()
                .filter(|_| self.moved || self.wake_up.redelivered)
                .map(|at| Wake::delivery(delivery, at)),
            _ => {
                sender.bring_back([delivery.id]);
                None
            }
        }
    }
}

impl Sender<'_> {
    pub(super) async fn claim(&self, group: Vec<Woken>, webhooks: &Webhooks) -> Claimed {
        let mut claims = Vec::new();
        for Woken { delivery, wake_up, mut intent } in group {
            if matches!(intent, Intent::Send(_)) && !self.invocation.has(TIME_TO_SEND) {
                intent = Intent::Leave;
            }
            let webhook = webhooks.get(&delivery.webhook).map(|webhook| &webhook.value);
            claims.push(Update::new(delivery, Claim { wake_up, intent, webhook, moved: false, interrupted: None }));
        }

        // A claim that got no answer may have been applied. Left at that, it would cost an attempt.
        let token = Uid::random();
        self.update_in_time(&mut claims, |claim, delivery| claim.apply(delivery, token, self.clock.now())).await;

        let (mut claimed, now) = (Claimed::default(), self.clock.now());
        for Update { change: claim, written, .. } in claims {
            let Some(delivery) = written else {
                self.bring_back(claim.wake_up.wake.delivery_id());
                continue;
            };
            if delivery.holds(token)
                && let Intent::Send(outgoing) = claim.intent
            {
                claimed.leases.push(Leased { delivery, token, outgoing });
                continue;
            }
            if let Some(number) = claim.interrupted {
                self.note_attempt(&delivery, number);
            } else if claim.moved && !delivery.is_unfinished() {
                let result = delivery.last_error.map(ErrorClass::as_str);
                tracing::info!(delivery_id = %delivery.id, status = %delivery.delivery_status(), result, "closed");
            }
            claimed.passed_over.push(FollowUp { wake: claim.next_wake(&delivery, now, self), delivery });
        }
        claimed
    }
}
