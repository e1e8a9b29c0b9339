//! A caller of the API, over real HTTP.

use hookledger_wire::BASE_PATH;
use reqwest::{Method, RequestBuilder};
use serde_json::Value;

#[derive(Clone)]
pub struct Client {
    pub http: reqwest::Client,
    pub url: String,
    pub key: Option<String>,
}

#[derive(Debug)]
pub struct Response {
    pub status: u16,
    pub headers: http::HeaderMap,
    pub text: String,
    /// `null` when the body is not JSON.
    pub json: Value,
}

impl Client {
    pub fn new(url: &str, key: Option<&str>) -> Self {
        let tls = hookledger_transport::tls_config(None).unwrap();
        let http = reqwest::Client::builder()
            .tls_backend_preconfigured(tls)
            .no_proxy()
            .redirect(reqwest::redirect::Policy::none());
        Self { http: http.build().unwrap(), url: url.into(), key: key.map(Into::into) }
    }

    pub fn with_key(&self, key: Option<&str>) -> Self {
        Self { key: key.map(Into::into), ..self.clone() }
    }

    /// `path` is below the API's base, unless it is one of the `/_dev` routes.
    pub fn request(&self, method: &str, path: &str) -> RequestBuilder {
        let base = if path.starts_with("/_dev") { "" } else { BASE_PATH };
        let request =
            self.http.request(Method::from_bytes(method.as_bytes()).unwrap(), format!("{}{base}{path}", self.url));
        self.key.iter().fold(request, RequestBuilder::bearer_auth)
    }

    pub async fn send(&self, method: &str, path: &str, body: impl ToString) -> Response {
        Response::of(self.request(method, path).body(body.to_string())).await
    }

    pub async fn get(&self, path: &str) -> Response {
        self.send("GET", path, "").await
    }

    pub async fn post(&self, path: &str, body: impl ToString) -> Response {
        self.send("POST", path, body).await
    }

    pub async fn patch(&self, path: &str, body: impl ToString) -> Response {
        self.send("PATCH", path, body).await
    }

    pub async fn delete(&self, path: &str) -> Response {
        self.send("DELETE", path, "").await
    }

    /// Every item of a list, following its cursors.
    pub async fn all(&self, path: &str) -> Vec<Value> {
        let (mut items, mut cursor) = (Vec::new(), String::new());
        loop {
            let page = self
                .get(&format!("{path}{}cursor={cursor}", if path.contains('?') { '&' } else { '?' }))
                .await
                .expect(200);
            items.extend(page["data"].as_array().unwrap().iter().cloned());
            match page["next_cursor"].as_str() {
                Some(next) => cursor = next.into(),
                None => return items,
            }
        }
    }
}

impl Response {
    pub async fn of(request: RequestBuilder) -> Self {
        let response = request.send().await.unwrap();
        let (status, headers) = (response.status().as_u16(), response.headers().clone());
        let text = response.text().await.unwrap();
        Self { status, headers, json: serde_json::from_str(&text).unwrap_or_default(), text }
    }

    #[track_caller]
    pub fn expect(self, status: u16) -> Value {
        assert_eq!(self.status, status, "{}", self.text);
        self.json
    }

    /// Asserts a problem document, and returns its detail.
    #[track_caller]
    pub fn problem(self, status: u16, code: &str) -> String {
        assert_eq!((self.status, self.json["code"].as_str()), (status, Some(code)), "{}", self.text);
        assert_eq!(self.headers["content-type"], "application/problem+json");
        text(&self.json["detail"])
    }
}

#[track_caller]
pub fn text(value: &Value) -> String {
    value.as_str().unwrap_or_else(|| panic!("expected a string, found {value}")).to_owned()
}

/// Asserts that `actual` has each of the members of `expected`.
#[track_caller]
pub fn assert_has(actual: &Value, expected: Value) {
    for (name, value) in expected.as_object().unwrap() {
        assert_eq!(actual.get(name), Some(value), "`{name}` in {actual:#}");
    }
}
