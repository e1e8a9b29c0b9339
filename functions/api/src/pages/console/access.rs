//! Keys and portal links.

use crate::pages::frame::{Done, Frame};
use crate::pages::table::Table;
use crate::pages::visit::{Page, Visit};
use askama::Template;
use hookledger_core::access::{Administer, Operate};
use hookledger_wire::queries::Paging;
use hookledger_wire::views::{KeyView, List, PortalLink};

pub fn add(table: &mut Table) {
    table.get("/keys", |visit| keys_page(visit, None));
    table.post("/keys", create_key);
    table.post("/keys/{id}/revoke", revoke_key);
    table.get("/portal-link", |visit| link_page(visit, None));
    table.post("/portal-link", create_link);
}

#[derive(Template)]
#[template(path = "console/keys.html")]
struct Keys<'a> {
    frame: &'a Frame,
    keys: List<KeyView>,
    new_key: Option<String>,
}

async fn keys_page(visit: Visit<Administer>, new_key: Option<String>) -> Page {
    let paging = Paging { cursor: visit.form().filled("cursor").map(Into::into), limit: None };
    let keys = visit.service.list_keys(&visit.by, &paging).await?;
    Ok(visit.frame.show(Keys { frame: &visit.frame, keys, new_key }))
}

async fn create_key(mut visit: Visit<Administer>) -> Page {
    let created = async { Ok(visit.service.create_key(&visit.by, visit.form().parse()?).await?) };
    match created.await {
        Ok(created) => {
            visit.frame.form = Default::default();
            keys_page(visit, created.key).await
        }
        Err(failure) => keys_page(visit.refused(failure), None).await,
    }
}

async fn revoke_key(visit: Visit<Administer>) -> Page {
    visit.service.delete_key(&visit.by, visit.id()?).await?;
    visit.done("/keys", Done::Revoked)
}

#[derive(Template)]
#[template(path = "console/portal_link.html")]
struct LinkPage<'a> {
    frame: &'a Frame,
    link: Option<PortalLink>,
}

async fn link_page(visit: Visit<Operate>, link: Option<PortalLink>) -> Page {
    Ok(visit.frame.show(LinkPage { frame: &visit.frame, link }))
}

async fn create_link(visit: Visit<Operate>) -> Page {
    let created = async { Ok(visit.service.portal_link(&visit.by, visit.form().parse()?).await?) };
    match created.await {
        Ok(session) => {
            let link = PortalLink::new(&visit.origin, &session.token, session.expires_at);
            link_page(visit, Some(link)).await
        }
        Err(failure) => link_page(visit.refused(failure), None).await,
    }
}
