//! Saves a webhook together with its merchant's item, the counts and the audit, in one transaction.

use crate::{Result, Service};
use hookledger_core::id::WebhookId;
use hookledger_core::time::Time;
use hookledger_core::webhook::Webhook;
use hookledger_core::webhook::merchant::{Census, MAX_WEBHOOKS, Merchant, Unwelcome};
use hookledger_store::{Key, MAX_ROUNDS, StoreError, Stored, Write, pause};
use hookledger_wire::problem::Problem;

pub(super) const EXTERNAL_ID_TAKEN: &str = "external_id_taken";

impl Service {
    /// `change` returns what must be written with the webhook, or `None` to leave it. It may run several times.
    pub(crate) async fn change_webhook(
        &self,
        id: WebhookId,
        mut change: impl FnMut(&mut Webhook, Time) -> Result<Option<Vec<Write>>>,
    ) -> Result<Stored<Webhook>> {
        for round in 0..MAX_ROUNDS {
            pause(round).await;
            let old = self.store.get::<Webhook>(id).await?.ok_or(Problem::not_found("webhook"))?;
            let (mut new, now) = (old.value.clone(), self.now());
            let Some(alongside) = change(&mut new, now)? else { return Ok(old) };
            new.updated_at = now;
            if let Some(saved) = self.commit(Some(&old), new, alongside).await? {
                return Ok(saved);
            }
        }
        Err(StoreError::Contended.into())
    }

    /// `None` means that something changed meanwhile.
    pub(super) async fn commit(
        &self,
        old: Option<&Stored<Webhook>>,
        new: Webhook,
        alongside: Vec<Write>,
    ) -> Result<Option<Stored<Webhook>>> {
        let shard = new.id.0.shard(Census::SHARDS);
        let keys = [Key::merchant(&new.merchant_id), Key::census(shard)];
        let found = self.store.read(&keys).await?;
        let [merchant_key, census_key] = keys;
        let (old_merchant, old_census) = (found.open::<Merchant>(merchant_key)?, found.open::<Census>(census_key));

        let mut merchant =
            old_merchant.as_ref().map_or_else(|| Merchant::new(new.merchant_id.clone()), |old| old.value.clone());
        merchant.record(&new, self.now()).map_err(refusal)?;
        let mut writes = vec![Write::save(old, &new), Write::save(old_merchant.as_ref(), &merchant)];
        let before = old.map(|old| old.standing);
        // Counts that cannot be read are left out, rather than keep a sixteenth of all webhooks from changing.
        if let (Ok(old_census), true) = (old_census, before != Some(new.standing)) {
            let mut census = old_census.as_ref().map_or(Census { shard, ..Census::default() }, |old| old.value.clone());
            census.record(before, new.standing);
            writes.push(Write::save(old_census.as_ref(), &census));
        }
        writes.extend(alongside);
        Ok(self.store.transact(&writes).await?.then(|| writes[0].stored(new)))
    }

    /// DynamoDB throttled this webhook's rows: spread the next ones over more partitions.
    pub(crate) async fn widen(&self, id: WebhookId) -> Result<()> {
        self.change_webhook(id, |webhook, now| Ok(webhook.widen(now).then(Vec::new))).await.map(drop)
    }
}

pub(super) fn refusal(unwelcome: Unwelcome) -> Problem {
    match unwelcome {
        Unwelcome::ExternalIdTaken(holder) => Problem::conflict(
            EXTERNAL_ID_TAKEN,
            format_args!("this merchant's webhook {holder} already has that `external_id`"),
        ),
        Unwelcome::Full => Problem::conflict(
            "too_many_webhooks",
            format_args!("a merchant may have {MAX_WEBHOOKS} webhooks; delete one first"),
        ),
    }
}
