use super::{delivery_for, start};
use crate::id::{DeliveryId, Uid};
use crate::time::{MINUTE, SECOND};
use crate::webhook::Webhook;
use crate::webhook::breaker::{Breaker, FailedDelivery, Review};

fn failed(second: u32) -> FailedDelivery {
    let at = start() + SECOND * second;
    FailedDelivery { id: DeliveryId(Uid::first_at(at)), started_at: at, ended_at: at }
}

#[test]
fn a_loss_counts_once_and_not_after_a_later_success() {
    let mut breaker = Breaker::default();
    breaker.note_success(start());
    assert_eq!(breaker, Breaker::default(), "a healthy webhook must need no write");
    [1, 1, 2, 9].into_iter().for_each(|second| breaker.note_failed_delivery(failed(second)));
    assert_eq!(breaker.consecutive_failures(), 3);
    breaker.note_success(start() + 5 * SECOND);
    breaker.note_failed_delivery(failed(2));
    assert_eq!((breaker.consecutive_failures(), breaker.failing_since()), (1, Some(failed(9).ended_at)));
}

#[test]
fn a_full_streak_is_judged_by_the_rows_sent_alongside() {
    let (mut breaker, webhook, now) = (Breaker::default(), Webhook::new("m".into(), start()), start() + 30 * SECOND);
    (1..=25).for_each(|second| breaker.note_failed_delivery(failed(second)));
    assert_eq!(breaker.full_span(), Some((failed(1).id, failed(20).id)));

    let mut delivery = delivery_for(&webhook);
    assert_eq!(breaker.review(&[delivery.as_neighbour(now)], now), Review::Dead);
    delivery.claim(Uid::random(), &webhook, start() + 10 * SECOND);
    assert_eq!(breaker.review(&[delivery.as_neighbour(now)], now), Review::Undecided);
    assert_eq!(breaker.review(&[delivery.as_neighbour(now + MINUTE)], now + MINUTE), Review::Dead);
    delivery.delivered_at = Some(now);
    assert_eq!(breaker.review(&[delivery.as_neighbour(now)], now), Review::Alive { succeeded_at: now });
}
