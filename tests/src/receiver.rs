//! A subscriber on loopback that records what it gets and answers as told.

use axum::body::Body;
use bytes::Bytes;
use hyper::{Response, body::Incoming, server::conn::http1, service::service_fn};
use hyper_util::rt::TokioIo;
use parking_lot::Mutex;
use rustls::pki_types::PrivateKeyDer;
use serde_json::Value;
use std::{collections::HashMap, io, net::SocketAddr, sync::Arc, time::Duration};
use tokio::sync::{Notify, Semaphore};
use tokio_rustls::TlsAcceptor;

#[derive(Clone, Debug)]
pub struct Request {
    pub path: String,
    pub query: String,
    pub headers: http::HeaderMap,
    pub body: String,
}

impl Request {
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.body).unwrap()
    }

    pub fn header(&self, name: &str) -> &str {
        self.headers.get(name).map_or("", |value| value.to_str().unwrap())
    }

    /// By the official verifier.
    pub fn is_signed_by(&self, secret: &str) -> bool {
        standardwebhooks::Webhook::new(secret).unwrap().verify(self.body.as_bytes(), &self.headers).is_ok()
    }
}

#[derive(Clone)]
pub enum Answer {
    Status(u16),
    Full {
        status: u16,
        headers: Vec<(&'static str, String)>,
        body: String,
    },
    /// Waits until the gate is opened.
    Gated(Gate, u16),
    After(Duration, u16),
    /// A 200 whose body never ends.
    Endless,
    /// A 200 whose body never starts.
    Stalled,
    Reset,
}

#[derive(Clone)]
pub struct Gate(Arc<Semaphore>);

impl Gate {
    pub fn shut() -> Self {
        Self(Arc::new(Semaphore::new(0)))
    }

    pub fn open(&self) {
        self.0.close();
    }
}

type Script = Box<dyn FnMut(&Request) -> Answer + Send>;

/// A path without a script answers 200.
pub struct Receiver {
    peer: Peer,
    scripts: Mutex<HashMap<String, Script>>,
    requests: Mutex<Vec<Request>>,
    arrived: Notify,
}

/// A self-signed certificate in PEM, and a server that presents it.
fn self_signed() -> (String, TlsAcceptor) {
    let issued =
        rcgen::generate_simple_self_signed(["localhost", "127.0.0.1", "*.hooks.test"].map(String::from)).unwrap();
    (issued.cert.pem(), acceptor(&issued.cert, &issued.signing_key))
}

pub fn acceptor(certificate: &rcgen::Certificate, key: &rcgen::KeyPair) -> TlsAcceptor {
    let provider = hookledger_transport::tls_config(None).unwrap().crypto_provider().clone();
    let config = rustls::ServerConfig::builder_with_provider(provider).with_safe_default_protocol_versions().unwrap();
    let key = PrivateKeyDer::try_from(key.serialize_der()).unwrap();
    Arc::new(config.with_no_client_auth().with_single_cert(vec![certificate.der().clone()], key).unwrap()).into()
}

/// Where a server listens.
pub struct Peer {
    pub address: SocketAddr,
    /// Its certificate, for `localhost` and `*.hooks.test`, when it speaks TLS.
    pub certificate: Option<String>,
}

impl Peer {
    pub fn url(&self, path: &str) -> String {
        format!("{}://{}{path}", if self.certificate.is_some() { "https" } else { "http" }, self.address)
    }
}

/// Serves HTTP/1 on loopback. An error from `answer` resets the connection.
pub fn serve<F>(tls: bool, answer: impl Fn(hyper::Request<Body>) -> F + Clone + Send + Sync + 'static) -> Peer
where
    F: Future<Output = io::Result<Response<Body>>> + Send + 'static,
{
    let socket = tokio::net::TcpSocket::new_v4().unwrap();
    socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let listener = socket.listen(4096).unwrap();
    let (certificate, acceptor) = tls.then(self_signed).unzip();
    let peer = Peer { address: listener.local_addr().unwrap(), certificate };
    tokio::spawn(async move {
        while let Ok((stream, _)) = listener.accept().await {
            let (answer, acceptor) = (answer.clone(), acceptor.clone());
            let _ = (stream.set_nodelay(true), stream.set_zero_linger());
            tokio::spawn(async move {
                let (http, service) = (
                    http1::Builder::new(),
                    service_fn(|request: hyper::Request<Incoming>| answer(request.map(Body::new))),
                );
                match acceptor {
                    Some(tls) => {
                        http.serve_connection(TokioIo::new(tls.accept(stream).await.ok()?), service).await.ok()
                    }
                    None => http.serve_connection(TokioIo::new(stream), service).await.ok(),
                }
            });
        }
    });
    peer
}

impl std::ops::Deref for Receiver {
    type Target = Peer;

    fn deref(&self) -> &Peer {
        &self.peer
    }
}

impl Receiver {
    pub async fn start(tls: bool) -> Arc<Self> {
        Arc::new_cyclic(|receiver: &std::sync::Weak<Self>| {
            let receiver = receiver.clone();
            let peer = serve(tls, move |request| {
                let receiver = receiver.upgrade();
                async move { receiver.ok_or(io::ErrorKind::ConnectionReset)?.answer_one(request).await }
            });
            Self { peer, scripts: Mutex::default(), requests: Mutex::default(), arrived: Notify::new() }
        })
    }

    pub fn script(&self, path: &str, script: impl FnMut(&Request) -> Answer + Send + 'static) {
        self.scripts.lock().insert(path.into(), Box::new(script));
    }

    /// In turn. The last one repeats.
    pub fn answers(&self, path: &str, mut answers: Vec<Answer>) {
        self.script(path, move |_| if answers.len() > 1 { answers.remove(0) } else { answers[0].clone() });
    }

    pub fn statuses(&self, path: &str, statuses: &[u16]) {
        self.answers(path, statuses.iter().copied().map(Answer::Status).collect());
    }

    pub fn requests(&self, path: &str) -> Vec<Request> {
        self.requests.lock().iter().filter(|request| request.path == path).cloned().collect()
    }

    pub fn count(&self, path: &str) -> usize {
        self.requests.lock().iter().filter(|request| request.path == path).count()
    }

    /// For when the stack cannot settle, because a POST is being held.
    pub async fn wait_for(&self, path: &str, count: usize) -> Vec<Request> {
        loop {
            let arrived = self.arrived.notified();
            if self.count(path) >= count {
                return self.requests(path);
            }
            let waited = tokio::time::timeout(Duration::from_secs(30), arrived).await;
            waited.unwrap_or_else(|_| panic!("{} of {count} requests reached {path}", self.count(path)));
        }
    }

    async fn answer_one(&self, request: hyper::Request<Body>) -> io::Result<Response<Body>> {
        let (head, body) = request.into_parts();
        let body = axum::body::to_bytes(body, usize::MAX).await.map_err(io::Error::other)?;
        let (path, query) = (head.uri.path().to_owned(), head.uri.query().unwrap_or_default().to_owned());
        let request = Request { path, query, headers: head.headers, body: String::from_utf8(body.into()).unwrap() };
        let answer = self.scripts.lock().get_mut(&request.path).map_or(Answer::Status(200), |script| script(&request));
        self.requests.lock().push(request);
        self.arrived.notify_waiters();

        let response = Response::builder();
        let response = match answer {
            Answer::Status(status) => response.status(status).body(Body::empty()),
            Answer::Full { status, headers, body } => headers
                .into_iter()
                .fold(response.status(status), |response, (name, value)| response.header(name, value))
                .body(body.into()),
            Answer::Gated(gate, status) => {
                let _opened = gate.0.acquire().await;
                response.status(status).body(Body::empty())
            }
            Answer::After(delay, status) => {
                tokio::time::sleep(delay).await;
                response.status(status).body(Body::empty())
            }
            Answer::Endless => response.body(Body::from_stream(futures::stream::repeat_with(|| {
                io::Result::Ok(Bytes::from_static(&[b'x'; 8192]))
            }))),
            Answer::Stalled => response.body(Body::from_stream(futures::stream::pending::<io::Result<Bytes>>())),
            Answer::Reset => return Err(io::ErrorKind::ConnectionReset.into()),
        };
        Ok(response.unwrap())
    }
}
