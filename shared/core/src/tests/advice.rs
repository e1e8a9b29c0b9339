use super::{delivery_for, seeded, start};
use crate::access::{Actor, Party, Role};
use crate::advice::{Advice, Offer, WebhookLookup, job_shortfalls};
use crate::attempt::{Cause, Outcome};
use crate::delivery::Delivery;
use crate::delivery::replay::{Reason, Refusal, Replay};
use crate::delivery::transition::{Report, Step};
use crate::id::Uid;
use crate::job::Results;
use crate::time::{DAY, HOUR, SECOND, Time};
use crate::webhook::merchant::Merchant;
use crate::webhook::rate_limit::{RateLimit, Slot};
use crate::webhook::{DisabledReason, Disabler, Status, Webhook};
use proptest::prelude::*;

const LIMIT: RateLimit = RateLimit { count: 1, per_seconds: 3600 };

fn webhook() -> Webhook {
    Webhook::new("m".into(), start())
}

fn answer(delivery: &mut Delivery, webhook: &Webhook, status: u16, now: Time) {
    delivery.claim(Uid::random(), webhook, now);
    delivery.finish(Report::new(Outcome::Status(status), now), Some(webhook), now);
}

fn answered(webhook: &Webhook, status: u16) -> Delivery {
    let mut delivery = delivery_for(webhook);
    answer(&mut delivery, webhook, status, start());
    delivery
}

fn advice<'a>(delivery: &'a Delivery, webhook: &'a Webhook) -> Advice<'a> {
    Advice::new(delivery, WebhookLookup::Found(webhook), start())
}

fn disabled_by(party: Party) -> Webhook {
    let webhook_status = Status::Disabled { at: start(), reason: DisabledReason::Manual };
    Webhook { status: webhook_status, disabler: Some(Disabler { party, name: "sam".into() }), ..webhook() }
}

fn deleted(webhook: Webhook) -> Webhook {
    Webhook { status: Status::Deleted { at: start(), keep_until: start() + 30 * DAY }, ..webhook }
}

fn slot(at: Time) -> Slot {
    Slot { at, limit: LIMIT, postponed: false, missed: 0 }
}

#[test]
fn only_an_active_webhook_is_promised_a_retry_and_only_a_disabled_one_offers_activation() {
    let delivery = answered(&webhook(), 503);
    let (staff, merchant) = (Actor::system(), Actor { role: Role::MerchantAdmin, ..Actor::system() });
    let (active, off, held, deleted) =
        (webhook(), disabled_by(Party::Merchant), disabled_by(Party::Staff), deleted(webhook()));
    let activate = &[Offer::ActivateWebhook][..];
    let cases = [
        (WebhookLookup::Found(&active), "A retry is scheduled", &[Offer::Replay][..], &[][..]),
        (WebhookLookup::Found(&off), "the webhook is disabled", activate, activate),
        (WebhookLookup::Found(&held), "support disabled the webhook", activate, &[]),
        (WebhookLookup::Found(&deleted), "the webhook was deleted", &[], &[]),
        (WebhookLookup::Gone, "the webhook was deleted", &[], &[]),
        (WebhookLookup::Unreadable, "cannot be read", &[], &[]),
    ];
    for (at, (lookup, words, for_staff, for_merchant)) in cases.into_iter().enumerate() {
        let advice = Advice::new(&delivery, lookup, start());
        assert!(advice.summary().contains(words), "{}", advice.summary());
        assert_eq!(advice.next_retry_at().is_some(), at == 0);
        assert_eq!(advice.next_action().contains("Retries continue"), at == 0);
        assert_eq!(advice.next_action().contains("activate"), !for_staff.is_empty() && at > 0);
        assert_eq!((&*advice.offers(&staff), &*advice.offers(&merchant)), (for_staff, for_merchant));
    }
}

#[test]
fn what_was_ever_delivered_says_so_and_is_replayed_only_with_a_confirmation() {
    let webhook = webhook();
    for status in [409, 503] {
        let mut delivery = answered(&webhook, 200);
        let confirmed = Replay { confirm_duplicate: true, confirm_early: true, ..Replay::default() };
        delivery.replay(&confirmed, &Actor::system(), Some(&webhook), start()).unwrap();
        answer(&mut delivery, &webhook, status, start());
        let summary = advice(&delivery, &webhook).summary();
        assert!(summary.starts_with("Delivered on Jan 4, 2027") && !summary.contains("Failed"), "{summary}");
        assert!(advice(&delivery, &webhook).next_action().starts_with("No action"));
        let unconfirmed = Replay { confirm_duplicate: false, ..confirmed.clone() };
        assert_eq!(delivery.refusal(&unconfirmed, Some(&webhook), start()), Some(Refusal::AlreadyDelivered));
        assert_eq!(delivery.refusal(&confirmed, Some(&webhook), start()), None);
    }
}

#[test]
fn a_wait_under_a_rate_limit_has_a_time_unless_the_event_expires_first() {
    let mut limited = webhook();
    limited.controls.rate_limit = Some(LIMIT);
    let mut delivery = delivery_for(&limited);
    delivery.wait_for(slot(start() + HOUR), start());
    assert_eq!(
        advice(&delivery, &limited).summary(),
        "Waiting under the webhook's rate limit until Jan 4, 2027, 01:00:00 UTC."
    );
    assert_eq!(advice(&delivery, &webhook()).summary(), "Queued for sending.");

    delivery.wait_for(slot(start() + 40 * DAY), start());
    assert!(advice(&delivery, &limited).summary().contains("expires on Feb 3, 2027"));
    assert!(advice(&delivery, &limited).next_action().starts_with("Raise or remove"));
    assert_eq!(advice(&delivery, &limited).rate_limited_until(), None);
}

#[test]
fn a_cause_takes_the_place_of_its_class_and_a_fix_ends_the_call_for_one() {
    let mut webhook = webhook();
    for cause in Cause::ALL {
        let mut delivery = delivery_for(&webhook);
        delivery.claim(Uid::random(), &webhook, start());
        delivery.finish(
            Report { cause: Some(*cause), ..Report::new(Outcome::Status(401), start()) },
            Some(&webhook),
            start(),
        );
        let advice = advice(&delivery, &webhook);
        assert!(advice.summary().contains(cause.explanation()) && advice.next_action().starts_with(cause.fix()));
    }
    let delivery = answered(&webhook, 404);
    assert!(advice(&delivery, &webhook).next_action().starts_with("Update the endpoint's URL"));
    webhook.reconfigured(start() + SECOND);
    assert!(advice(&delivery, &webhook).next_action().starts_with("Since then"));
}

#[test]
fn a_job_falls_short_by_whatever_it_did_not_deliver() {
    let skipped = |reason: &str| [(reason.to_owned(), 2)].into();
    let results = Results { delivered: 3, ..Results::default() };
    assert!(job_shortfalls(&results, 3, &skipped("already_delivered")).is_empty());
    assert_eq!(
        job_shortfalls(&Results { failed: 5, ..results }, 8, &skipped("refused_again")),
        ["5 failed", "2 skipped"]
    );
    assert_eq!(job_shortfalls(&results, 4, &skipped("not_wanted")), ["1 queued with no result recorded here"]);
}

#[test]
fn a_deletion_leaves_the_merchants_item_and_keeps_those_of_an_earlier_release() {
    let old = webhook();
    let stored = serde_json::json!({"id": "m", "members": [{"id": old.id, "until": start() + DAY}]});
    let mut merchant: Merchant = serde_json::from_value(stored).unwrap();
    for _ in 0..600 {
        let passing = webhook();
        merchant.record(&passing, start()).unwrap();
        merchant.record(&deleted(passing), start()).unwrap();
    }
    merchant.record(&deleted(old.clone()), start()).unwrap();
    assert_eq!(merchant.members.iter().map(|member| member.id).collect::<Vec<_>>(), [old.id]);
    merchant.record(&deleted(webhook()), start() + DAY).unwrap();
    assert!(merchant.members.is_empty());
}

proptest! {
    #![proptest_config(seeded())]

    /// The advice is held against the state machine and the replay rules themselves.
    #[test]
    fn a_send_is_promised_exactly_when_one_will_be_made(
        statuses in prop::collection::vec(prop::sample::select(vec![200u16, 404, 503, 503]), 0..4),
        age in prop_oneof![0..100u32, 2_585_000..2_595_000u32],
        wait in prop::option::of(1..9000u32),
        limited: bool,
        webhook_status in 0..4usize,
    ) {
        let (active, now) = (webhook(), start() + SECOND * age);
        let mut delivery = delivery_for(&active);
        statuses.iter().for_each(|status| answer(&mut delivery, &active, *status, now));
        if let Some(wait) = wait.filter(|_| delivery.is_unfinished() && limited) {
            delivery.wait_for(slot(now + SECOND * wait), now);
        }
        let mut webhook = [webhook(), webhook(), disabled_by(Party::Staff), deleted(webhook())][webhook_status].clone();
        webhook.controls.rate_limit = limited.then_some(LIMIT);

        let advice = Advice::new(&delivery, WebhookLookup::Found(&webhook), now);
        let due = delivery.wake_at().unwrap_or(now).max(now);
        let will_send = delivery.step(delivery.generation, Some(&webhook), due) == Step::Send;
        let promised = advice.next_retry_at().or(advice.rate_limited_until());
        prop_assert_eq!(promised.is_some() || advice.summary().ends_with("Queued for sending."), will_send);
        prop_assert!(promised.is_none_or(|at| at == due));
        prop_assert!(will_send || !advice.next_action().contains("Retries continue"));
        prop_assert!(will_send || !advice.summary().contains("is scheduled"));

        let replay = Replay { reason: Reason::EndpointFixed, confirm_duplicate: true, confirm_early: true, ..Replay::default() };
        let offered = advice.offers(&Actor::system()).contains(&Offer::Replay);
        prop_assert_eq!(offered, delivery.refusal(&replay, Some(&webhook), now).is_none());
    }
}
