//! Creating, listing and revoking keys.

use super::Access;
use crate::Result;
use crate::webhooks::text;
use hookledger_core::access::{Actor, Administer, ApiKey, Grant, KeyName, LastAdmin, Role};
use hookledger_core::audit::{Action, AuditEntry};
use hookledger_core::id::KeyId;
use hookledger_store::{Key, Partition, Retries, Stored, Window, Write};
use hookledger_wire::problem::Problem;
use hookledger_wire::queries::Paging;
use hookledger_wire::requests::NewKey;
use hookledger_wire::views::{KeyView, List};

const KEYS_PER_READ: usize = 100;

impl Access<'_> {
    /// The view holds the key itself, which is never shown again.
    pub async fn create_key(&self, by: &Grant<Administer>, request: NewKey) -> Result<KeyView> {
        self.install_key(by, request, ApiKey::generate_token()).await
    }

    /// Creates a key whose token the caller chose. The API never does: its keys are always random.
    pub async fn install_key(&self, by: &Grant<Administer>, request: NewKey, token: String) -> Result<KeyView> {
        let name = text("name", &request.name)?;
        let merchant_id = request.merchant_id.map(|id| text("merchant_id", &id.0)).transpose()?;
        if merchant_id.is_some() != request.role.is_merchant() {
            return Err(Problem::invalid(
                "merchant_id",
                "is needed by the roles merchant and merchant_admin, and by no other",
            )
            .into());
        }
        let key = ApiKey::new(&token, name, request.role, merchant_id, self.clock.now());
        let reservation = KeyName { name: key.name.clone(), key: key.id };
        let mut retries = Retries::default();
        loop {
            retries.wait().await?;
            if key.name.eq_ignore_ascii_case(Actor::SYSTEM) || self.key_named(by, &key.name).await?.is_some() {
                return Err(
                    Problem::conflict("key_name_taken", "a key with this `name` exists; choose another name").into()
                );
            }
            let entry = self.key_entry(Action::KeyCreated, by, &key);
            if self.store.transact(&[Write::insert(&key), Write::insert(&reservation), entry]).await? {
                return Ok(KeyView { key: Some(token), ..KeyView::of(key) });
            }
        }
    }

    /// The key that has the name, if any.
    pub async fn key_named(&self, _: &Grant<Administer>, name: &str) -> Result<Option<KeyId>> {
        Ok(self.store.get::<KeyName>(Key::key_name(name)).await?.map(|reservation| reservation.key))
    }

    /// Newest first.
    pub async fn list_keys(&self, _: &Grant<Administer>, paging: &Paging) -> Result<List<KeyView>> {
        let limit = paging.limit()?;
        let page = self.store.page(&[Partition::keys()], Window::ALL.after(paging.position()?), limit).await?;
        Ok(self.lists.fill(page, limit, |_: &ApiKey| true).await?.map(KeyView::of))
    }

    /// Its sessions and portal links end with it.
    pub async fn revoke_key(&self, by: &Grant<Administer>, id: KeyId, last_admin: LastAdmin) -> Result<()> {
        let mut retries = Retries::default();
        loop {
            retries.wait().await?;
            let key = self.store.get::<ApiKey>(id).await?.ok_or(Problem::not_found("key"))?;
            let reservation = self.store.get::<KeyName>(Key::key_name(&key.name)).await?.filter(|name| name.key == id);
            let mut writes = vec![self.key_entry(Action::KeyDeleted, by, &key), Write::delete(&key)];
            writes.extend(reservation.as_ref().map(Write::delete));
            if key.role == Role::Admin && last_admin == LastAdmin::Keep {
                let other = self.admin_key_other_than(id).await?.ok_or_else(Problem::last_admin_key)?;
                // Rewritten unchanged, so that two admins who revoke each other cannot both succeed.
                writes.push(Write::replace(&other, &other.value));
            }
            if self.store.transact(&writes).await? {
                self.publishers.0.lock().remove(&id);
                return Ok(());
            }
        }
    }

    /// Reads from the oldest key on, since admins' keys tend to be the first.
    async fn admin_key_other_than(&self, id: KeyId) -> Result<Option<Stored<ApiKey>>> {
        let mut window = Window::ALL.oldest_first();
        loop {
            let page = self.store.page(&[Partition::keys()], window, KEYS_PER_READ).await?;
            let found = self.store.read(&page.keys()).await?;
            let mut keys = page.keys().into_iter().filter_map(|key| found.readable::<ApiKey>(key));
            let other = keys.find(|key| key.role == Role::Admin && key.id != id);
            if other.is_some() || page.cursor.is_none() {
                return Ok(other);
            }
            window = window.after(page.cursor);
        }
    }

    fn key_entry(&self, action: Action, actor: &Actor, key: &ApiKey) -> Write {
        let entry =
            AuditEntry { merchant_id: key.merchant_id.clone(), ..AuditEntry::new(action, actor, self.clock.now()) };
        Write::insert(&entry.with_detail(format!("{} ({}), role {}", key.name, key.id, key.role)))
    }
}
