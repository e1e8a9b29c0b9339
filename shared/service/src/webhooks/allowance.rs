//! Holds merchants to their allowance. Staff have none.

use super::Webhooks;
use crate::Result;
use hookledger_core::access::Actor;
use hookledger_core::access::allowance::{Allowance, Exceeded};
use hookledger_core::id::Uid;
use hookledger_store::Key;

impl Webhooks<'_> {
    pub(super) async fn spend_allowance(&self, actor: &Actor) -> Result<()> {
        self.change_allowance(actor, |allowance| allowance.spend(self.clock.now())).await
    }

    pub(super) async fn begin_test(&self, actor: &Actor, test: Uid) -> Result<()> {
        self.change_allowance(actor, |allowance| allowance.begin_test(test, self.clock.now())).await
    }

    pub(super) async fn end_test(&self, actor: &Actor, test: Uid) -> Result<()> {
        let end = |allowance: &mut Allowance| {
            allowance.end_test(test);
            Ok(())
        };
        self.change_allowance(actor, end).await
    }

    async fn change_allowance(
        &self,
        actor: &Actor,
        change: impl FnMut(&mut Allowance) -> std::result::Result<(), Exceeded>,
    ) -> Result<()> {
        let Some(merchant_id) = &actor.merchant_id else { return Ok(()) };
        let new = |_| Allowance::new(merchant_id.clone(), self.clock.now());
        match self.store.update_counter(Key::allowance(merchant_id), new, change).await {
            Err(hookledger_store::StoreError::Contended) => Err(Exceeded::Requests.into()),
            changed => Ok(changed??),
        }
    }
}
