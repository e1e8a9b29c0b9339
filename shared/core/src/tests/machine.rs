use super::{delivery_for, seeded, start};
use crate::access::Actor;
use crate::attempt::{ErrorClass, Outcome};
use crate::delivery::replay::{Reason, Replay};
use crate::delivery::transition::{Report, Step};
use crate::delivery::{Effect, State};
use crate::id::Uid;
use crate::time::{DAY, SECOND};
use crate::webhook::{DisabledReason, Webhook};
use proptest::prelude::*;

#[derive(Clone, Debug)]
enum Move {
    Wake,
    Answer(Outcome),
    Release,
    Wait(u32),
    Replay,
    StatusChange(bool),
}

fn moves() -> impl Strategy<Value = Vec<Move>> {
    let statuses = prop::sample::select(vec![200, 301, 400, 401, 404, 429, 500, 500, 500]).prop_map(Outcome::Status);
    let one = prop_oneof![
        6 => Just(Move::Wake),
        4 => statuses.prop_map(Move::Answer),
        1 => Just(Move::Answer(Outcome::NoAnswer(ErrorClass::Timeout))),
        1 => Just(Move::Release),
        4 => (0..20_000u32).prop_map(Move::Wait),
        2 => Just(Move::Replay),
        1 => prop::bool::weighted(0.8).prop_map(Move::StatusChange),
    ];
    prop::collection::vec(one, 0..300)
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn any_life_of_a_delivery_keeps_the_rules(moves in moves(), budget in 0..=4u8) {
        let (mut now, mut webhook) = (start(), Webhook::new("m".into(), start()));
        webhook.controls.client_error_retries = budget;
        let (mut delivery, mut replays) = (delivery_for(&webhook), Vec::new());
        let replay = Replay { reason: Reason::EndpointFixed, confirm_duplicate: true, confirm_early: true, ..Replay::default() };
        for next in moves {
            let (due, delivered, counted) = (delivery.next_retry_at(), delivery.delivered_at.is_some(), delivery.counted);
            match next {
                Move::Wake => match delivery.step(delivery.generation, Some(&webhook), now) {
                    Step::Send => {
                        prop_assert!(webhook.is_active() && due.is_none_or(|at| at <= now));
                        delivery.claim(Uid::random(), &webhook, now);
                    }
                    Step::RecordInterruption => delivery.interrupt(Some(&webhook), now),
                    Step::Close(class) => delivery.close(class, now),
                    Step::Nothing | Step::ComeBackAt(_) => {}
                },
                Move::Answer(outcome) => {
                    let report = Report::new(outcome, now);
                    delivery.finish(report, Some(&webhook), now);
                }
                Move::Release if matches!(delivery.state, State::Delivering(_)) => delivery.release(now),
                Move::Release => {}
                Move::Wait(seconds) => now = now + SECOND * seconds,
                Move::Replay => replays.extend(delivery.replay(&replay, &Actor::system(), Some(&webhook), now).map(|_| now)),
                Move::StatusChange(true) => webhook.activate(now),
                Move::StatusChange(false) => webhook.disable(DisabledReason::Manual, now),
            }
            prop_assert!(delivery.generation == 0 || !delivery.is_unfinished() || delivery.sweep_at.is_some(), "a later send is unwatched");
            prop_assert!(delivery.outbox.is_empty() || delivery.sweep_at.is_some());
            prop_assert!(counted == delivery.counted || !delivered);
        }

        prop_assert!(delivery.history.iter().zip(1..).all(|(attempt, number)| attempt.number == number));
        prop_assert!(delivery.history.iter().all(|attempt| attempt.manual || attempt.number <= 5));
        prop_assert!(replays.windows(4).all(|four| four[3].since(four[0]) >= DAY));
        let entries = |kind: fn(&Effect) -> bool| delivery.outbox.entries().iter().filter(|effect| kind(effect)).count();
        let (counts, audits) = (entries(|effect| matches!(effect, Effect::Count { .. })), entries(|effect| matches!(effect, Effect::Audit(_))));
        prop_assert!(counts <= 1);
        prop_assert_eq!(audits + usize::from(delivery.manual.open.is_some()), replays.len());
        let stored = serde_json::to_string(&delivery).unwrap();
        prop_assert_eq!(serde_json::to_string(&serde_json::from_str::<crate::delivery::Delivery>(&stored).unwrap()).unwrap(), stored);
    }
}

#[test]
fn a_row_keeps_its_first_five_attempts_and_does_not_grow_without_bound() {
    let (mut now, webhook) = (start(), Webhook::new("m".into(), start()));
    let mut delivery = delivery_for(&webhook);
    for _ in 0..80 {
        delivery.claim(Uid::random(), &webhook, now);
        let report = Report::new(Outcome::Status(200), now);
        delivery.finish(report, Some(&webhook), now);
        now = now + DAY / 3;
        delivery
            .replay(&Replay { confirm_duplicate: true, ..Replay::default() }, &Actor::system(), Some(&webhook), now)
            .unwrap();
    }
    assert!(delivery.history.iter().map(|attempt| attempt.number).eq((1..=5).chain(36..=80)));
}
