//! Sends a group at once, and records results as they come. No result waits for a slow POST, or for what follows
//! from another result.

use super::claim::Leased;
use super::follow_up::FollowUp;
use super::update::Update;
use super::{Sender, Webhooks};
use crate::error::reported;
use crate::posting::KeepEvidence;
use futures::future::{join, join_all};
use futures::{FutureExt, StreamExt, stream, stream::FuturesUnordered};
use hookledger_core::delivery::Delivery;
use hookledger_core::delivery::outbound::Message;
use hookledger_core::delivery::transition::Report;
use hookledger_core::time::Time;
use hookledger_core::webhook::rate_limit::Window;
use hookledger_queue::Wake;
use std::{collections::BTreeMap, time::Duration};
use tokio::sync::mpsc;
use tokio::time::{sleep, timeout};

/// How long a result waits for others, to be written with them.
const LINGER: Duration = Duration::from_millis(15);
/// The POST at its slowest, and the write of its result.
const TIME_TO_POST: Duration = Duration::from_secs(14);
/// How long a failure waits to learn whether its webhook is still active.
const TIME_TO_READ: Duration = Duration::from_secs(2);

struct Attempted {
    lease: Leased,
    ending: Ending,
}

enum Ending {
    Posted(Report),
    /// Nothing left, because the rate limit's window had closed.
    TooLate(Window),
    /// Nothing left, for a fault of ours or for want of time.
    NotSent,
}

impl Attempted {
    fn succeeded(&self) -> bool {
        matches!(&self.ending, Ending::Posted(report) if report.outcome.class().is_none())
    }

    /// Says whether it changed anything. Only the lease's holder may.
    fn apply(&self, delivery: &mut Delivery, webhooks: &Webhooks, now: Time) -> bool {
        if !delivery.holds(self.lease.token) {
            return false;
        }
        match &self.ending {
            Ending::Posted(report) => {
                delivery.finish(report.clone(), webhooks.get(&delivery.webhook).map(|stored| &stored.value), now)
            }
            Ending::TooLate(window) => {
                delivery.release(now);
                delivery.wait_for(window.missed(now), now);
            }
            Ending::NotSent => delivery.release(now),
        }
        true
    }
}

impl Sender<'_> {
    pub(super) async fn send(&self, leases: Vec<Leased>, webhooks: &Webhooks) {
        let (results, arrivals) = mpsc::unbounded_channel();
        let posts: FuturesUnordered<_> = leases.into_iter().map(|lease| self.attempt(lease)).collect();
        let posting = posts.for_each(move |attempted| {
            let _ = results.send(attempted);
            std::future::ready(())
        });
        let bunches = stream::unfold(arrivals, |mut arrivals| async move {
            let mut ready = vec![arrivals.recv().await?];
            let _lingered = timeout(LINGER, async { while arrivals.recv_many(&mut ready, 100).await > 0 {} }).await;
            Some((ready, arrivals))
        });
        let recording = bunches.for_each_concurrent(None, |ready| self.record(ready, webhooks)).boxed();
        join(posting, recording).await;
    }

    async fn attempt(&self, lease: Leased) -> Attempted {
        let Leased { delivery, outgoing, .. } = &lease;
        let authorization = match &outgoing.authorization {
            Some(fetched) => fetched.clone(),
            None => self.poster.authorize(&outgoing.destination).await,
        };
        let id = delivery.id.to_string();
        let message = Message::new(&id, &delivery.event, delivery.created_at(), delivery.attempts, &outgoing.payload);
        let signed = self.poster.sign(&outgoing.destination, authorization, &message);

        if let Some(window) = outgoing.window.filter(|_| signed.will_leave()) {
            if self.clock.now() < window.opens_at {
                sleep(window.opens_at.since(self.clock.now())).await;
            }
            if self.clock.now() >= window.closes_at {
                return Attempted { lease, ending: Ending::TooLate(window) };
            }
        }
        if !self.invocation.has(TIME_TO_POST) {
            return Attempted { lease, ending: Ending::NotSent };
        }
        let keep = if delivery.manual.open.is_some() { KeepEvidence::Always } else { KeepEvidence::OfFailure };
        let ending = match reported(self.poster.post(signed, keep).await) {
            Some(mut report) => {
                report.evidence.request_id = Some(self.invocation.request_id.clone());
                report.evidence.trace_id = self.invocation.trace_id.clone();
                Ending::Posted(report)
            }
            None => Ending::NotSent,
        };
        Attempted { lease, ending }
    }

    async fn record(&self, attempts: Vec<Attempted>, before: &Webhooks) {
        let reading = self.read_again(&attempts, before);
        // A success is written the same whatever became of its webhook, so it need not wait for that.
        let (webhooks, finished) = if attempts.iter().all(Attempted::succeeded) {
            join(reading, self.write_results(&attempts, before)).await
        } else {
            let webhooks = reading.await;
            let (finished, ()) = join(self.write_results(&attempts, &webhooks), self.refund_missed(&attempts)).await;
            (webhooks, finished)
        };
        self.follow_up(finished, &webhooks).await;
    }

    /// A webhook may have been disabled, or begun to fail, during the POST. One that cannot be read now is taken as it
    /// was, and the messages of its deliveries come back, since a success may have a streak to reset.
    async fn read_again(&self, attempts: &[Attempted], before: &Webhooks) -> Webhooks {
        let deliveries = || attempts.iter().map(|attempted| &attempted.lease.delivery);
        let reading = timeout(
            TIME_TO_READ,
            self.registry.webhooks_by_id(deliveries().map(|delivery| delivery.webhook).collect()),
        );
        let mut webhooks = Webhooks::from_iter(reading.await.ok().and_then(reported).unwrap_or_default());
        let stale: Vec<_> = deliveries().filter(|delivery| !webhooks.contains_key(&delivery.webhook)).collect();
        for delivery in stale {
            self.bring_back([delivery.id]);
            webhooks.insert(delivery.webhook, before[&delivery.webhook].clone());
        }
        webhooks
    }

    /// A result that is not written means another POST.
    async fn write_results(&self, attempts: &[Attempted], webhooks: &Webhooks) -> Vec<FollowUp> {
        let mut updates: Vec<_> =
            attempts.iter().map(|attempted| Update::new(attempted.lease.delivery.clone(), attempted)).collect();
        self.update_in_time(&mut updates, |attempted, delivery| attempted.apply(delivery, webhooks, self.clock.now()))
            .await;

        let mut finished = Vec::new();
        for Update { change: Attempted { lease, ending }, written, .. } in updates {
            match (written, ending) {
                (None, _) | (_, Ending::NotSent) => self.bring_back([lease.delivery.id]),
                (Some(delivery), _) => {
                    self.note_attempt(&delivery, lease.delivery.attempts);
                    let wake = delivery.wake_at().map(|at| Wake::delivery(&delivery, at));
                    finished.push(FollowUp { wake, delivery });
                }
            }
        }
        finished
    }

    async fn refund_missed(&self, attempts: &[Attempted]) {
        let mut missed = BTreeMap::<_, Vec<Window>>::new();
        for Attempted { lease, ending } in attempts {
            if let (Ending::TooLate(_) | Ending::NotSent, Some(window)) = (ending, lease.outgoing.window) {
                missed.entry(lease.delivery.webhook).or_default().push(window);
            }
        }
        let refunds: Vec<_> = missed.into_iter().map(|(webhook, windows)| self.refund(webhook, windows)).collect();
        for refunded in join_all(refunds).await {
            reported(refunded);
        }
    }
}
