//! Calls to the service's HTTP API.

use crate::exit::{Failure, is_transient_status};
use anyhow::Result;
use hookledger_wire::BASE_PATH;
use hookledger_wire::queries::{MAX_LIMIT, Paging};
use reqwest::header::{AUTHORIZATION, HeaderMap, HeaderValue};
use reqwest::{Method, RequestBuilder, Url};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::{Value, value::RawValue};
use std::{collections::BTreeMap, num::NonZeroUsize, time::Duration};

pub const HEADING: &str = "Global options";
const DEFAULT_URL: &str = "http://127.0.0.1:8080";
const FIRST_PAUSE: Duration = Duration::from_millis(200);
const LONGEST_PAUSE: Duration = Duration::from_secs(10);

#[derive(clap::Args)]
pub struct Connection {
    /// Where the service is
    #[arg(long, global = true, help_heading = HEADING, value_name = "URL", default_value = DEFAULT_URL)]
    #[arg(env = "HOOKLEDGER_URL", hide_env_values = true)]
    api_url: String,
    /// Your key. Prefer the variable: other users can see arguments
    #[arg(long, global = true, help_heading = HEADING, value_name = "KEY")]
    #[arg(env = "HOOKLEDGER_KEY", hide_env_values = true)]
    api_key: Option<String>,
    /// How often to try again when publishing, importing, exporting or following a job
    #[arg(long, global = true, help_heading = HEADING, value_name = "N", default_value_t = 5)]
    retries: u32,
}

#[derive(clap::Args)]
pub struct Extent {
    /// The most entries to show
    #[arg(long, value_name = "N", default_value = "50")]
    limit: NonZeroUsize,
    /// Show every entry
    #[arg(long, conflicts_with = "limit")]
    all: bool,
    /// Go on from a list's `next_cursor`
    #[arg(long)]
    cursor: Option<String>,
}

/// A JSON object as the service wrote it, and its members for reading.
pub struct Reply {
    pub text: String,
    pub value: Value,
}

impl Reply {
    pub fn of(text: String) -> serde_json::Result<Self> {
        // A payload may be JSON that a `Value` cannot hold, such as 1e999. Payloads are read with `raw`.
        let read =
            |(name, raw): (String, &RawValue)| (name, serde_json::from_str::<Value>(raw.get()).unwrap_or_default());
        Ok(Self { value: members(&text)?.into_iter().map(read).collect(), text })
    }

    /// The reply as one of the API's views.
    pub fn view<V: DeserializeOwned>(&self) -> serde_json::Result<V> {
        serde_json::from_str(&self.text)
    }

    pub fn raw(&self, name: &str) -> Option<&str> {
        Some(members(&self.text).ok()?.get(name)?.get())
    }
}

fn members(object: &str) -> serde_json::Result<BTreeMap<String, &RawValue>> {
    serde_json::from_str(object)
}

/// One page of a list, or several joined.
#[derive(Serialize, Deserialize)]
pub struct Page {
    pub data: Vec<Box<RawValue>>,
    pub next_cursor: Option<String>,
    /// Only in a search.
    #[serde(skip_serializing_if = "Option::is_none")]
    events: Option<Vec<Box<RawValue>>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    webhooks: Option<Vec<Box<RawValue>>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    outcome: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    explanation: Option<String>,
}

pub struct Api {
    http: reqwest::Client,
    origin: Url,
    has_key: bool,
    retries: u32,
}

impl Api {
    pub fn new(connection: Connection) -> Result<Self> {
        let typed = connection.api_url.trim().trim_end_matches('/');
        let origin = Url::parse(typed.strip_suffix(BASE_PATH).unwrap_or(typed)).ok();
        let origin = origin.filter(|url| matches!(url.scheme(), "http" | "https"));
        let origin =
            origin.ok_or_else(|| Failure::usage(format_args!("HOOKLEDGER_URL must be a URL, like {DEFAULT_URL}")))?;
        let mut headers = HeaderMap::new();
        if let Some(key) = connection.api_key.as_deref().map(str::trim).filter(|key| !key.is_empty()) {
            let bearer = HeaderValue::try_from(format!("Bearer {key}"));
            headers
                .insert(AUTHORIZATION, bearer.map_err(|_| Failure::usage("HOOKLEDGER_KEY has a control character"))?);
        }
        let has_key = !headers.is_empty();
        let http = reqwest::Client::builder()
            .tls_backend_preconfigured(hookledger_transport::tls_config(None).map_err(anyhow::Error::msg)?)
            .default_headers(headers)
            .redirect(reqwest::redirect::Policy::none())
            .connect_timeout(Duration::from_secs(10))
            .timeout(Duration::from_secs(60));
        Ok(Self { http: http.build()?, origin, has_key, retries: connection.retries })
    }

    pub fn request(&self, method: Method, path: &str) -> RequestBuilder {
        self.http.request(method, format!("{}{BASE_PATH}{path}", self.origin.as_str().trim_end_matches('/')))
    }

    pub async fn get(&self, path: &str, query: &impl Serialize) -> Result<Reply> {
        Ok(self.send(self.request(Method::GET, path).query(query)).await?)
    }

    pub async fn post(&self, path: &str, body: &impl Serialize) -> Result<Reply> {
        Ok(self.send(self.request(Method::POST, path).json(body)).await?)
    }

    pub async fn patch(&self, path: &str, body: &impl Serialize) -> Result<Reply> {
        Ok(self.send(self.request(Method::PATCH, path).json(body)).await?)
    }

    pub async fn delete(&self, path: &str) -> Result<Reply> {
        Ok(self.send(self.request(Method::DELETE, path)).await?)
    }

    /// Follows cursors, past short and empty pages, and joins the pages.
    pub async fn list(&self, path: &str, filter: &impl Serialize, extent: &Extent) -> Result<Reply> {
        let wanted = if extent.all { usize::MAX } else { extent.limit.get() };
        let mut list: Page = self.page(path, filter, wanted, extent.cursor.as_deref()).await?;
        while list.next_cursor.is_some() && list.data.len() < wanted {
            let page = self.page(path, filter, wanted - list.data.len(), list.next_cursor.as_deref()).await?;
            if list.data.is_empty() {
                (list.outcome, list.explanation) = (page.outcome, page.explanation);
            }
            list.data.extend(page.data);
            list.next_cursor = page.next_cursor;
            if let Some((events, more)) = list.events.as_mut().zip(page.events) {
                events.extend(more);
                // An event whose rows span two pages is on both.
                events.dedup_by(|a, b| a.get() == b.get());
            }
        }
        Ok(Reply::of(serde_json::to_string(&list)?)?)
    }

    pub async fn page(&self, path: &str, filter: &impl Serialize, most: usize, cursor: Option<&str>) -> Result<Page> {
        let paging = Paging { limit: Some(most.min(MAX_LIMIT)), cursor: cursor.map(Into::into) };
        Ok(self.send(self.request(Method::GET, path).query(filter).query(&paging)).await?.view()?)
    }

    /// Only for calls that are safe to repeat.
    pub async fn retrying<T>(&self, mut call: impl AsyncFnMut() -> Result<T>) -> Result<T> {
        let mut pause = FIRST_PAUSE;
        for _ in 0..self.retries {
            match call().await {
                Err(error) if error.downcast_ref().is_some_and(Failure::is_transient) => {
                    tokio::time::sleep(pause).await
                }
                settled => return settled,
            }
            pause = LONGEST_PAUSE.min(pause * 2);
        }
        call().await
    }

    pub async fn send(&self, request: RequestBuilder) -> Result<Reply, Failure> {
        let host = self.origin.origin().ascii_serialization();
        let unreachable = |error: reqwest::Error| Failure::Unreachable {
            why: format!("cannot reach {host}: {}; check HOOKLEDGER_URL", anyhow::Error::from(error).root_cause()),
            transient: true,
        };
        let response = request.send().await.map_err(unreachable)?;
        let status = response.status();
        let text = response.text().await.map_err(unreachable)?;
        let foreign = |_| Failure::Unreachable {
            why: format!("{host} answered {status}, but not as hookledger does; check HOOKLEDGER_URL"),
            transient: is_transient_status(status.as_u16()),
        };
        match status.as_u16() {
            204 => Ok(Reply { text, value: Value::Null }),
            200..300 => Reply::of(text).map_err(foreign),
            code => {
                let mut problem: hookledger_wire::problem::Problem = serde_json::from_str(&text).map_err(foreign)?;
                if code == 401 && !self.has_key {
                    problem.detail = "set HOOKLEDGER_KEY to your key".into();
                }
                Err(Failure::Refused(problem))
            }
        }
    }
}

/// The query of a route that takes none.
pub const NO_QUERY: &[(&str, &str); 0] = &[];
