use super::{row_for, seeded, start};
use crate::access::Actor;
use crate::attempt::{ErrorClass, Outcome};
use crate::delivery::replay::{Reason, Replay};
use crate::delivery::transition::{Report, Step};
use crate::delivery::{Owed, State};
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
    Switch(bool),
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
        1 => prop::bool::weighted(0.8).prop_map(Move::Switch),
    ];
    prop::collection::vec(one, 0..300)
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn any_life_of_a_row_keeps_the_rules(moves in moves(), budget in 0..=4u8) {
        let (mut now, mut webhook) = (start(), Webhook::new("m".into(), start()));
        webhook.controls.client_error_retries = budget;
        let (mut row, mut replays) = (row_for(&webhook), Vec::new());
        let replay = Replay { reason: Reason::EndpointFixed, confirm_duplicate: true, confirm_early: true, ..Replay::default() };
        for next in moves {
            let (due, delivered, counted) = (row.next_retry_at(), row.delivered_at.is_some(), row.counted);
            match next {
                Move::Wake => match row.step(row.generation, Some(&webhook), now) {
                    Step::Send => {
                        prop_assert!(webhook.is_active() && due.is_none_or(|at| at <= now));
                        row.claim(Uid::random(), &webhook, now);
                    }
                    Step::RecordInterruption => row.interrupt(Some(&webhook), now),
                    Step::Close(class) => row.close(class, now),
                    Step::Nothing | Step::ComeBackAt(_) => {}
                },
                Move::Answer(outcome) => {
                    let report = Report::new(outcome, now);
                    row.finish(report, Some(&webhook), now);
                }
                Move::Release if matches!(row.state, State::Delivering(_)) => row.release(now),
                Move::Release => {}
                Move::Wait(seconds) => now = now + SECOND * seconds,
                Move::Replay => replays.extend(row.replay(&replay, &Actor::system(), Some(&webhook), now).map(|_| now)),
                Move::Switch(true) => webhook.activate(now),
                Move::Switch(false) => webhook.disable(DisabledReason::Manual, now),
            }
            prop_assert!(row.generation == 0 || !row.is_unfinished() || row.sweep_at.is_some(), "a later send is unwatched");
            prop_assert!(row.owed.is_empty() || row.sweep_at.is_some());
            prop_assert!(counted == row.counted || !delivered);
        }

        prop_assert!(row.history.iter().zip(1..).all(|(attempt, number)| attempt.number == number));
        prop_assert!(row.history.iter().all(|attempt| attempt.manual || attempt.number <= 5));
        prop_assert!(replays.windows(4).all(|four| four[3].since(four[0]) >= DAY));
        let owed = |kind: fn(&Owed) -> bool| row.owed.iter().filter(|owed| kind(owed)).count();
        let (counts, audits) = (owed(|owed| matches!(owed, Owed::Count { .. })), owed(|owed| matches!(owed, Owed::Audit(_))));
        prop_assert!(counts <= 1);
        prop_assert_eq!(audits + usize::from(row.manual.open.is_some()), replays.len());
        let stored = serde_json::to_string(&row).unwrap();
        prop_assert_eq!(serde_json::to_string(&serde_json::from_str::<crate::delivery::Dispatch>(&stored).unwrap()).unwrap(), stored);
    }
}

#[test]
fn a_row_keeps_its_first_five_attempts_and_does_not_grow_without_bound() {
    let (mut now, webhook) = (start(), Webhook::new("m".into(), start()));
    let mut row = row_for(&webhook);
    for _ in 0..80 {
        row.claim(Uid::random(), &webhook, now);
        let report = Report::new(Outcome::Status(200), now);
        row.finish(report, Some(&webhook), now);
        now = now + DAY / 3;
        row.replay(&Replay { confirm_duplicate: true, ..Replay::default() }, &Actor::system(), Some(&webhook), now)
            .unwrap();
    }
    assert!(row.history.iter().map(|attempt| attempt.number).eq((1..=5).chain(36..=80)));
}
