//! Saves a webhook together with its merchant's item, the counts and the audit, in one transaction.

use super::Registry;
use crate::Result;
use hookledger_core::id::WebhookId;
use hookledger_core::time::Time;
use hookledger_core::webhook::Webhook;
use hookledger_core::webhook::merchant::{AddError, CountShard, MAX_WEBHOOKS, Merchant};
use hookledger_store::{Key, Retries, Stored, Write};
use hookledger_wire::problem::Problem;

pub(crate) const EXTERNAL_ID_TAKEN: &str = "external_id_taken";

impl Registry<'_> {
    /// `change` returns what must be written with the webhook, or `None` to leave it. It may run several times.
    pub(crate) async fn change_webhook(
        &self,
        id: WebhookId,
        mut change: impl FnMut(&mut Webhook, Time) -> Result<Option<Vec<Write>>>,
    ) -> Result<Stored<Webhook>> {
        let mut retries = Retries::default();
        loop {
            retries.wait().await?;
            let old = self.store.get::<Webhook>(id).await?.ok_or(Problem::not_found("webhook"))?;
            let (mut new, now) = (old.value.clone(), self.clock.now());
            let Some(alongside) = change(&mut new, now)? else { return Ok(old) };
            new.updated_at = now;
            if let Some(saved) = self.commit(Some(&old), new, alongside).await? {
                return Ok(saved);
            }
        }
    }

    /// `None` means that something changed meanwhile.
    pub(crate) async fn commit(
        &self,
        old: Option<&Stored<Webhook>>,
        new: Webhook,
        alongside: Vec<Write>,
    ) -> Result<Option<Stored<Webhook>>> {
        let shard = new.id.0.shard(CountShard::SHARDS);
        let keys = [Key::merchant(&new.merchant_id), Key::counts(shard)];
        let found = self.store.read(&keys).await?;
        let [merchant_key, counts_key] = keys;
        let (old_merchant, old_counts) = (found.open::<Merchant>(merchant_key)?, found.open::<CountShard>(counts_key));

        let mut merchant =
            old_merchant.as_ref().map_or_else(|| Merchant::new(new.merchant_id.clone()), |old| old.value.clone());
        merchant.record(&new, self.clock.now()).map_err(refusal)?;
        let mut writes = vec![Write::save(old, &new), Write::save(old_merchant.as_ref(), &merchant)];
        let before = old.map(|old| old.status);
        // Counts that cannot be read are left out, rather than keep a sixteenth of all webhooks from changing.
        if let (Ok(old_counts), true) = (old_counts, before != Some(new.status)) {
            let mut counts =
                old_counts.as_ref().map_or(CountShard { shard, ..CountShard::default() }, |old| old.value.clone());
            counts.record(before, new.status);
            writes.push(Write::save(old_counts.as_ref(), &counts));
        }
        writes.extend(alongside);
        Ok(self.store.transact(&writes).await?.then(|| writes[0].stored(new)))
    }

    /// DynamoDB throttled this webhook's deliveries: spread the next ones over more partitions.
    pub(crate) async fn widen(&self, id: WebhookId) -> Result<()> {
        self.change_webhook(id, |webhook, now| Ok(webhook.widen(now).then(Vec::new))).await.map(drop)
    }
}

pub(crate) fn refusal(error: AddError) -> Problem {
    match error {
        AddError::ExternalIdTaken(holder) => Problem::conflict(
            EXTERNAL_ID_TAKEN,
            format_args!("this merchant's webhook {holder} already has that `external_id`"),
        ),
        AddError::Full => Problem::conflict(
            "too_many_webhooks",
            format_args!("a merchant may have {MAX_WEBHOOKS} webhooks; delete one first"),
        ),
    }
}
