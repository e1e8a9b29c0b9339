//! Keys and portal links.

use crate::pages::frame::{Done, Frame};
use crate::pages::table::Table;
use crate::pages::visit::{Page, Visit};
use askama::Template;
use hookledger_core::access::{Administer, Operate};
use hookledger_core::id::KeyId;
use hookledger_wire::problem::Problem;
use hookledger_wire::queries::RevokeKey;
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
    /// `None` if they could not be read.
    keys: Option<List<KeyView>>,
    notice: Option<Notice>,
}

enum Notice {
    NewKey(String),
    ConfirmLastAdmin(KeyId),
}

async fn keys_page(mut visit: Visit<Administer>, notice: Option<Notice>) -> Page {
    // The pager links to this, and a revocation is posted to another path.
    visit.frame.path = visit.frame.area.path("/keys");
    let keys = match visit.service.access().list_keys(&visit.by, &visit.form().parse()?).await {
        Ok(keys) => Some(keys),
        Err(_) if matches!(notice, Some(Notice::NewKey(_))) => None,
        Err(error) => return Err(error.into()),
    };
    Ok(visit.frame.show(Keys { frame: &visit.frame, keys, notice }))
}

async fn create_key(mut visit: Visit<Administer>) -> Page {
    let created = async { Ok(visit.service.access().create_key(&visit.by, visit.form().parse()?).await?) };
    match created.await {
        Ok(created) => {
            visit.frame.form = Default::default();
            keys_page(visit, created.key.map(Notice::NewKey)).await
        }
        Err(failure) => keys_page(visit.refused(failure), None).await,
    }
}

async fn revoke_key(visit: Visit<Administer>) -> Page {
    let (id, request) = (visit.id()?, visit.form().parse::<RevokeKey>()?);
    let Err(error) = visit.service.access().revoke_key(&visit.by, id, request.last_admin()).await else {
        return visit.done("/keys", Done::Revoked);
    };
    let mut problem = error.into_problem();
    if problem.status == 404 {
        problem.detail = "that key no longer exists; it may have been revoked already".into();
    }
    let notice = (problem.code == Problem::LAST_ADMIN_KEY).then_some(Notice::ConfirmLastAdmin(id));
    keys_page(visit.refused(problem.into()), notice).await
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
    let created = async { Ok(visit.service.access().portal_link(&visit.by, visit.form().parse()?).await?) };
    match created.await {
        Ok(session) => {
            let link = PortalLink::new(&visit.origin, &session.token, session.expires_at);
            link_page(visit, Some(link)).await
        }
        Err(failure) => link_page(visit.refused(failure), None).await,
    }
}
