//! Mounts pages, and keeps the list of them.

use super::area::Area;
use super::visit::{Page, Visit, serve};
use crate::App;
use axum::Router;
use axum::extract::{Request, State};
use axum::handler::Handler;
use axum::http::{Method, Uri};
use axum::response::Redirect;
use axum::routing::{get, on};
use hookledger_core::access::Permission;

/// A page for those who are signed in and have the permission `P`.
pub trait PageHandler<P>: Fn(Visit<P>) -> Self::Answer + Copy + Send + Sync + 'static {
    type Answer: Future<Output = Page> + Send;
}

impl<P, F, A> PageHandler<P> for F
where
    F: Fn(Visit<P>) -> A + Copy + Send + Sync + 'static,
    A: Future<Output = Page> + Send,
{
    type Answer = A;
}

#[derive(Default)]
pub struct Table {
    /// Paths are added below this area's base.
    pub area: Area,
    router: Router<App>,
    pub routes: Vec<(Method, String)>,
}

impl Table {
    pub fn get<P: Permission + 'static>(&mut self, path: &str, page: impl PageHandler<P>) {
        self.guarded(Method::GET, path, page);
    }

    pub fn post<P: Permission + 'static>(&mut self, path: &str, page: impl PageHandler<P>) {
        self.guarded(Method::POST, path, page);
    }

    fn guarded<P: Permission + 'static>(&mut self, method: Method, path: &str, page: impl PageHandler<P>) {
        self.open(method, path, move |State(service): State<App>, request: Request| serve(service, request, page));
    }

    /// A route that needs no session.
    pub fn open<T: 'static>(&mut self, method: Method, path: &str, handler: impl Handler<T, App>) {
        let (path, filter) = (self.area.path(path), method.clone().try_into().expect("a standard method"));
        self.router = std::mem::take(&mut self.router).route(&path, on(filter, handler));
        self.routes.push((method, path));
    }

    /// A form's answer leaves its action in the address bar. Opening that address leads to the nearest page above it.
    pub fn into_router(self) -> Router<App> {
        let is_page = |path: &str| self.routes.iter().any(|(method, known)| method == Method::GET && known == path);
        let mut router = self.router.clone();
        for (_, action) in self.routes.iter().filter(|(_, path)| !is_page(path)) {
            let levels = (1..).find(|levels| is_page(above(action, *levels))).expect("an area's base is a page");
            router = router.route(action, get(async move |uri: Uri| Redirect::to(above(uri.path(), levels))));
        }
        router
    }
}

fn above(path: &str, levels: usize) -> &str {
    path.rsplitn(levels + 1, '/').last().unwrap_or(path)
}
