//! Someone with a cookie, who opens pages and sends forms as a browser would.

use crate::prelude::*;
use hookledger_tests::client::Client;
use reqwest::{Method, RequestBuilder};

pub type Fields<'a> = &'a [(&'a str, &'a str)];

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

    pub async fn send(&self, method: Method, path: &str, fields: Fields<'_>) -> Response {
        Response::of(self.request(method, path, fields).header("origin", &self.client.url)).await
    }

    pub async fn get(&self, path: &str) -> Response {
        self.send(Method::GET, path, &[]).await
    }

    pub async fn post(&self, path: &str, fields: Fields<'_>) -> Response {
        self.send(Method::POST, path, fields).await
    }

    /// Posts a form that must be accepted, and opens the page that it leads to.
    pub async fn submit(&self, path: &str, fields: Fields<'_>) -> Response {
        self.get(self.post(path, fields).await.redirect()).await
    }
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
        found.map(|text| text.replace("&#34;", "\"").replace("&#38;", "&").replace("&amp;", "&")).collect()
    }
}
