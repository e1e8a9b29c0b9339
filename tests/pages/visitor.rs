//! Someone with a cookie, who opens pages and sends forms as a browser would.

use crate::prelude::*;
use hookledger_tests::client::Client;
use reqwest::{Method, RequestBuilder};

pub type Fields<'a> = &'a [(&'a str, &'a str)];

pub const TOKEN: &str = "form_token";

pub struct Visitor {
    client: Client,
    pub cookie: String,
}

impl Visitor {
    pub fn anonymous(w: &World) -> Self {
        Self { client: w.with_key(None), cookie: String::new() }
    }

    /// Signs in at `area`, which is `/console` or `/portal`.
    pub async fn with_key(w: &World, area: &str, holder: &Client) -> Self {
        let key = holder.key.as_deref().unwrap();
        Self::admitted(w, Self::anonymous(w).post(&format!("{area}/login"), &[("key", key)]).await)
    }

    pub async fn admin(w: &World) -> Self {
        Self::with_key(w, "/console", w).await
    }

    /// With a new key, which is named after its role.
    pub async fn with_role(w: &World, role: &str) -> Self {
        let merchant = role.starts_with("merchant").then_some(MERCHANT);
        Self::with_key(
            w,
            merchant.map_or("/console", |_| "/portal"),
            &w.key(&format!("the {role}"), role, merchant).await,
        )
        .await
    }

    pub async fn by_link(w: &World, url: &str) -> Self {
        Self::admitted(w, Self::anonymous(w).get(url.strip_prefix(&w.url).unwrap()).await)
    }

    fn admitted(w: &World, answer: Response) -> Self {
        assert_eq!(answer.status, 303, "{}", answer.text);
        Self { cookie: answer.header("set-cookie").split(';').next().unwrap().into(), ..Self::anonymous(w) }
    }

    /// Says nothing about its origin.
    pub fn request(&self, method: Method, path: &str, fields: Fields) -> RequestBuilder {
        let body = form_urlencoded::Serializer::new(String::new()).extend_pairs(fields).finish();
        self.client.http.request(method, format!("{}{path}", self.client.url)).header("cookie", &self.cookie).body(body)
    }

    /// Sends these fields and no others.
    pub async fn send_bare(&self, method: Method, path: &str, fields: Fields<'_>) -> Response {
        Response::of(self.request(method, path, fields).header("origin", &self.client.url)).await
    }

    pub async fn send(&self, method: Method, path: &str, fields: Fields<'_>) -> Response {
        if method == Method::POST { self.post(path, fields).await } else { self.send_bare(method, path, fields).await }
    }

    pub async fn get(&self, path: &str) -> Response {
        self.send_bare(Method::GET, path, &[]).await
    }

    /// Posts `fields` with the token of a page that was opened just now.
    pub async fn post(&self, path: &str, fields: Fields<'_>) -> Response {
        let token = self.token_for(path).await;
        self.send_bare(Method::POST, path, &[&[(TOKEN, &*token)], fields].concat()).await
    }

    /// The page that holds the form which is posted to `action`.
    pub fn page_of(action: &str) -> String {
        match action.rsplit_once('/').unwrap() {
            (webhook, "test" | "activate" | "recover") => format!("{webhook}/repair"),
            (delivery, "approve") => format!("{delivery}/replay"),
            (subject, "disable" | "delete" | "cancel") => subject.into(),
            (item, "revoke" | "redrive" | "discard") => item.rsplit_once('/').unwrap().0.into(),
            _ => action.into(),
        }
    }

    /// Where the page offers no form, any other token stands in, so that the post still reaches its handler.
    pub async fn token_for(&self, action: &str) -> String {
        if action.ends_with("/login") || action.ends_with("/logout") {
            return String::new();
        }
        let area = action.split('/').nth(1).unwrap();
        for page in [Self::page_of(action), format!("/{area}/webhooks/new")] {
            if let Some(token) = self.get(&page).await.between(&format!(r#"name="{TOKEN}" value=""#), "\"").pop() {
                return token;
            }
        }
        String::new()
    }

    /// Opens the page that holds the form, as in a new tab.
    pub async fn open_form(&self, action: &str) -> OpenForm {
        OpenForm::on(self.get(&Self::page_of(action)).await.shows(200, &[]), action)
    }

    pub async fn send_form(&self, form: &OpenForm) -> Response {
        let fields: Vec<_> = form.fields.iter().map(|(name, value)| (&**name, &**value)).collect();
        self.send_bare(Method::POST, &form.action, &fields).await
    }

    /// Posts a form that must be accepted, and opens the page that it leads to.
    pub async fn submit(&self, path: &str, fields: Fields<'_>) -> Response {
        self.get(self.post(path, fields).await.redirect()).await
    }
}

/// A form, with the fields that a browser would send.
#[derive(Clone)]
pub struct OpenForm {
    action: String,
    fields: Vec<(String, String)>,
}

impl OpenForm {
    #[track_caller]
    pub fn on(page: &Response, action: &str) -> Self {
        let opening = format!(r#"method="post" action="{action}""#);
        let (_, rest) = page.text.split_once(&opening).unwrap_or_else(|| panic!("no {opening} in {}", page.text));
        let form = rest.split("</form>").next().unwrap();
        let elements = |start, end| form.split(start).skip(1).map(move |rest| rest.split(end).next().unwrap());
        let attribute = |tag: &str, name| Some(unescape(tag.split_once(&format!(" {name}=\""))?.1.split('"').next()?));
        let mut fields = Vec::new();
        for tag in elements("<input", ">").filter(|tag| !tag.contains("checkbox") || tag.contains(" checked")) {
            fields.extend(attribute(tag, "name").zip(attribute(tag, "value")));
        }
        for area in elements("<textarea", "</textarea>") {
            let text = area.split_once(">\n").map(|(_, text)| unescape(text).replace('\n', "\r\n"));
            fields.extend(attribute(area, "name").zip(text));
        }
        for list in elements("<select", "</select>") {
            let mut options = list.split("<option").skip(1);
            let chosen = options.clone().find(|option| option.contains(" selected")).or(options.next());
            fields.extend(attribute(list, "name").zip(chosen.and_then(|option| attribute(option, "value"))));
        }
        Self { action: action.into(), fields }
    }

    pub fn with(&self, changes: Fields) -> Self {
        let mut form = self.clone();
        form.fields.retain(|(name, _)| changes.iter().all(|(changed, _)| changed != name));
        form.fields.extend(changes.iter().map(|(name, value)| (name.to_string(), value.to_string())));
        form
    }

    pub fn value(&self, name: &str) -> &str {
        self.fields.iter().find(|(known, _)| known == name).map_or("", |(_, value)| value)
    }
}

fn unescape(html: &str) -> String {
    html.replace("&#34;", "\"").replace("&#38;", "&").replace("&amp;", "&")
}

pub trait Shown {
    fn header(&self, name: &str) -> &str;
    fn redirect(&self) -> &str;
    fn shows(&self, status: u16, words: &[&str]) -> &Self;
    fn lacks(&self, words: &[&str]) -> &Self;
    /// The text between each `before` and the next `after`, unescaped.
    fn between(&self, before: &str, after: &str) -> Vec<String>;
    /// The secret, key or link that the page shows once.
    fn shown_once(&self) -> String {
        self.between(r#"<code id="once">"#, "<").remove(0)
    }
}

impl Shown for Response {
    fn header(&self, name: &str) -> &str {
        self.headers.get(name).map_or("", |value| value.to_str().unwrap())
    }

    #[track_caller]
    fn redirect(&self) -> &str {
        self.shows(303, &[]).header("location")
    }

    #[track_caller]
    fn shows(&self, status: u16, words: &[&str]) -> &Self {
        assert_eq!(self.status, status, "{}", self.text);
        for word in words {
            assert!(self.text.contains(word), "{word:?} is not in {}", self.text);
        }
        self
    }

    #[track_caller]
    fn lacks(&self, words: &[&str]) -> &Self {
        for word in words {
            assert!(!self.text.contains(word), "{word:?} is in {}", self.text);
        }
        self
    }

    fn between(&self, before: &str, after: &str) -> Vec<String> {
        let found = self.text.split(before).skip(1).map(|rest| rest.split(after).next().unwrap());
        found.map(unescape).collect()
    }
}
