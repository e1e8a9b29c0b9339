//! Sends a batch at once, and records results as they come. A slow POST holds up nobody's result.

use super::claim::Send;
use super::settle::FollowUp;
use super::{Batch, Webhooks};
use crate::error::reported;
use crate::{Result, Service, metrics};
use futures::{FutureExt, StreamExt, future::join, stream::FuturesUnordered};
use hookledger_core::audit::ResponseCode;
use hookledger_core::dispatch::{DeliveryStatus, Dispatch};
use hookledger_core::id::DispatchId;
use hookledger_core::outbound::Message;
use hookledger_core::tally::Tally;
use hookledger_core::transition::Report;
use hookledger_core::webhook::Webhook;
use hookledger_queue::Wake;
use hookledger_store::{Stored, pause};
use std::time::Duration;
use tokio::{sync::mpsc, time::sleep, time::timeout};

/// How long a result waits for others, to be written with them.
const LINGER: Duration = Duration::from_millis(15);
const TIME_TO_WRITE: Duration = Duration::from_secs(1);

struct Sent {
    send: Send,
    /// An error means that nothing left.
    report: Result<Report>,
}

impl Sent {
    fn succeeded(&self) -> bool {
        self.report.as_ref().is_ok_and(|report| report.outcome.class().is_none())
    }
}

impl Service {
    /// Returns the rows whose messages must come back.
    pub(super) async fn send(&self, sends: Vec<Send>, webhooks: &Webhooks, batch: &Batch<'_>) -> Vec<DispatchId> {
        let (results, mut arrivals) = mpsc::unbounded_channel();
        let posts: FuturesUnordered<_> = sends.into_iter().map(|send| self.attempt(send, batch)).collect();
        let posting = posts.for_each(move |sent| {
            let _ = results.send(sent);
            std::future::ready(())
        });
        let recording = async {
            let (mut undone, mut tally) = (Vec::new(), Tally::default());
            while let Some(first) = arrivals.recv().await {
                let mut ready = vec![first];
                let _lingered = timeout(LINGER, async { while arrivals.recv_many(&mut ready, 100).await > 0 {} }).await;
                undone.extend(self.record(ready, webhooks, batch, &mut tally).await);
            }
            (undone, tally)
        };
        let ((), (undone, tally)) = join(posting, recording).await;
        if !tally.0.is_empty() {
            use DeliveryStatus::*;
            let failed = tally.ended_as(Failed) + tally.ended_as(Undeliverable);
            metrics::count(&[
                ("Delivered", tally.ended_as(Delivered)),
                ("Retried", tally.ended_as(RetryScheduled)),
                ("Failed", failed),
            ]);
            reported(self.store.add_tally(&tally, self.now(), self.now() + self.retention).await);
        }
        undone
    }

    async fn attempt(&self, send: Send, batch: &Batch<'_>) -> Sent {
        let nap = send.not_before.since(self.now());
        if !nap.is_zero() {
            sleep(nap.min(hookledger_core::rate_limit::MAX_NAP)).await;
        }
        let (row, id) = (&send.row, send.row.id.to_string());
        let message = Message::new(&id, &row.event, row.created_at(), row.attempts, &send.supplies.payload);
        let mut report = self.post(&send.supplies.destination, &message, row.manual.open.is_some()).await;
        if let Ok(Report { evidence, .. }) = &mut report {
            evidence.request_id = Some(batch.invocation.request_id.clone());
            evidence.trace_id = batch.invocation.trace_id.clone();
        }
        Sent { send, report }
    }

    async fn record(
        &self,
        sent: Vec<Sent>,
        before: &Webhooks,
        batch: &Batch<'_>,
        tally: &mut Tally,
    ) -> Vec<DispatchId> {
        // Read again, because a webhook may have been disabled, or begun to fail, during the POST.
        let reading = self.webhooks_by_id(sent.iter().map(|sent| sent.send.row.webhook).collect()).map(reported);
        // A success is written the same whatever became of its webhook, so it need not wait for that.
        let (fresh, (finished, mut undone)) = if sent.iter().all(Sent::succeeded) {
            join(reading, self.write_results(sent, before, batch, tally)).await
        } else {
            let fresh = reading.await;
            let written = self.write_results(sent, fresh.as_ref().unwrap_or(before), batch, tally).await;
            (fresh, written)
        };
        if fresh.is_none() {
            // Their successes may have a streak to reset, which the next delivery of the message does.
            undone.extend(finished.iter().map(|follow_up| follow_up.row.id));
        }
        undone.extend(Box::pin(self.follow_up(finished, fresh.as_ref().unwrap_or(before), batch)).await);
        undone
    }

    /// A result that is not written means another POST, so this keeps trying for as long as there is time.
    async fn write_results(
        &self,
        mut open: Vec<Sent>,
        webhooks: &Webhooks,
        batch: &Batch<'_>,
        tally: &mut Tally,
    ) -> (Vec<FollowUp>, Vec<DispatchId>) {
        let (mut finished, mut undone) = (Vec::new(), Vec::new());
        for round in 0.. {
            let rows = open.iter().map(|sent| sent.send.row.clone()).collect();
            let finish = |at: usize, row: &mut Dispatch| self.finish(&open[at], row, webhooks.get(&row.webhook));
            let results = self.store.update_all(rows, finish).await;
            for (sent, result) in std::mem::take(&mut open).into_iter().zip(results) {
                match reported(result) {
                    Some(row) if reported(sent.report.as_ref().map_err(Clone::clone)).is_none() => undone.push(row.id),
                    Some(row) => {
                        log(&row, sent.send.row.attempts, tally);
                        finished.push(FollowUp { wake: row.wake_at().map(|at| Wake::row(&row, at)), row });
                    }
                    None => open.push(sent),
                }
            }
            if open.is_empty() || !batch.invocation.has(TIME_TO_WRITE) {
                break;
            }
            pause(round + 2).await;
        }
        undone.extend(open.iter().map(|sent| sent.send.row.id));
        (finished, undone)
    }

    fn finish(&self, sent: &Sent, row: &mut Dispatch, webhook: Option<&Stored<Webhook>>) -> bool {
        if !row.holds(sent.send.token) {
            return false;
        }
        match &sent.report {
            Ok(report) => row.finish(report.clone(), webhook.map(|webhook| &webhook.value), self.now()),
            Err(_) => row.release(self.now()),
        }
        true
    }
}

fn log(row: &Dispatch, number: u32, tally: &mut Tally) {
    let Some(attempt) = row.history.iter().rfind(|attempt| attempt.number == number) else { return };
    tally.count(attempt);
    tracing::info!(
        delivery_id = %row.id,
        event = row.event.event_type,
        attempt = number,
        result = %ResponseCode::from(attempt.outcome),
        ms = attempt.latency_ms,
        status = attempt.status.as_str(),
        retry_at = attempt.next_retry_at.map(tracing::field::display),
    );
}
