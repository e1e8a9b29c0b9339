//! Subscribers and token issuers as they really are: untidy answers, dead addresses, stale connections and bad TLS.

use crate::prelude::*;
use hookledger_core::access::Party;
use hookledger_core::attempt::{Cause, ErrorClass};
use hookledger_core::delivery::outbound::Post;
use hookledger_core::webhook::address::AddressPolicy;
use hookledger_transport::{Failure, HttpTransport, Lookup, TIMEOUT, Transport, tls_config};
use parking_lot::Mutex;
use std::net::{IpAddr, SocketAddr};
use std::{io, sync::Arc};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpSocket, TcpStream};

const OK: &[u8] = b"HTTP/1.1 200 OK\r\ncontent-length: 0\r\n\r\n";

/// Runs `talk` on each connection.
async fn raw_server<F>(talk: impl Fn(BufReader<TcpStream>) -> F + Send + 'static) -> SocketAddr
where
    F: Future<Output = io::Result<()>> + Send + 'static,
{
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap();
    tokio::spawn(async move {
        while let Ok((stream, _)) = listener.accept().await {
            tokio::spawn(talk(BufReader::new(stream)));
        }
    });
    address
}

/// Reads one request, and returns its body.
async fn read_request(stream: &mut BufReader<TcpStream>) -> io::Result<Vec<u8>> {
    let mut length = 0;
    loop {
        let mut line = String::new();
        if stream.read_line(&mut line).await? == 0 {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        if let Some(digits) = line.strip_prefix("content-length:") {
            length = digits.trim().parse().unwrap();
        } else if line == "\r\n" {
            let mut body = vec![0; length];
            return stream.read_exact(&mut body).await.map(|_| body);
        }
    }
}

/// Answers one request on each connection with these bytes.
async fn answering(answer: impl Into<Vec<u8>>) -> SocketAddr {
    let answer: Arc<[u8]> = answer.into().into();
    raw_server(move |mut stream| {
        let answer = answer.clone();
        async move {
            read_request(&mut stream).await?;
            stream.write_all(&answer).await
        }
    })
    .await
}

/// Answers the first request on each connection, and drops the connection once it has read the second.
async fn dropping_kept_connections(answer: &'static [u8], reset: bool) -> (SocketAddr, Arc<Mutex<Vec<Vec<u8>>>>) {
    let bodies = Arc::<Mutex<Vec<_>>>::default();
    let seen = bodies.clone();
    let address = raw_server(move |mut stream| {
        let seen = seen.clone();
        async move {
            let first = read_request(&mut stream).await?;
            seen.lock().push(first);
            stream.write_all(answer).await?;
            let second = read_request(&mut stream).await?;
            seen.lock().push(second);
            if reset { stream.get_ref().set_zero_linger() } else { Ok(()) }
        }
    });
    (address.await, bodies)
}

/// Gives every name these loopback addresses.
struct Loopback(Vec<u8>);

#[async_trait::async_trait]
impl Lookup for Loopback {
    async fn addresses(&self, _: &str) -> io::Result<Vec<IpAddr>> {
        Ok(self.0.iter().map(|last_octet| [127, 0, 0, *last_octet].into()).collect())
    }
}

fn transport(last_octets: &[u8], trusted: Option<&str>) -> HttpTransport {
    let allowed = AddressPolicy::new("127.0.0.0/8".parse().unwrap(), Default::default());
    let tls = tls_config(trusted.map(str::as_bytes)).unwrap();
    HttpTransport::new(&tls, allowed, Arc::new(Loopback(last_octets.into()))).unwrap()
}

/// The status, or the class and the cause of the failure.
async fn post(transport: &HttpTransport, url: &str) -> Result<u16, (ErrorClass, Option<Cause>)> {
    let post = Post::new(url.parse().unwrap(), Party::Staff, "application/json", b"{}".into());
    match transport.post(post, TIMEOUT / 2).await {
        Ok(answer) => Ok(answer.status),
        Err(Failure::Theirs { class, cause, detail }) => {
            assert!(!detail.contains("127.0.0") && !detail.contains("hooks.test"), "{detail}");
            Err((class, cause))
        }
        Err(Failure::Ours(why)) => panic!("{why}"),
    }
}

#[tokio::test]
async fn a_200_with_untidy_headers_is_a_success_after_one_post() {
    let with = |lines: &[u8]| [b"HTTP/1.1 200 OK\r\n", lines, b"content-length: 0\r\n\r\n"].concat();
    let many = |count| with((0..count).map(|n| format!("x-{n}: v\r\n")).collect::<String>().as_bytes());
    let answers = [
        ("folded", with(b"x-long: a\r\n b\r\n\tc\r\n")),
        ("120", many(120)),
        ("4000", many(4000)),
        ("space-before-colon", with(b"x-name : v\r\n")),
        ("space-in-name", with(b"x name: v\r\n")),
        ("no-colon", with(b"just some words\r\n")),
        ("no-name", with(b": v\r\n")),
        ("indented-first", with(b" x-name: v\r\n")),
        ("second-status-line", with(b"HTTP/1.1 200 OK\r\n")),
        ("latin-1", with(b"x-caf\xe9: v\r\nx-name: caf\xe9\r\n")),
        ("control", with(b"x-name: a\x01\x7fb\r\n")),
        ("long", with(format!("set-cookie: {}\r\n", "c".repeat(90_000)).as_bytes())),
        ("same-length-twice", with(b"content-length: 0\r\n")),
        ("length-and-chunks", with(b"transfer-encoding: chunked\r\n")),
        ("bare-lf", b"HTTP/1.1 200 OK\nx-name: v\ncontent-length: 0\n\n".into()),
        ("no-reason", b"HTTP/1.0 200\r\n\r\n".into()),
        ("informational", [b"HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 103 Hints\r\nlink: </a>\r\n\r\n", OK].concat()),
        ("short-body", b"HTTP/1.1 200 OK\r\ncontent-length: 9\r\n\r\nok".into()),
        ("bad-chunk", b"HTTP/1.1 200 OK\r\ntransfer-encoding: chunked\r\n\r\nok".into()),
    ];
    let w = World::start().await;
    for (name, answer) in answers {
        w.hook_with(name, json!({"url": format!("http://{}/", answering(answer).await)})).await;
        assert_has(&w.row(&w.deliver(name).await).await, json!({"status": "success", "attempts": 1}));
    }
}

#[tokio::test]
async fn an_answer_that_cannot_be_read_is_named() {
    for answer in ["SSH-2.0-OpenSSH\r\n", "HTTP/1.1 200 OK\r\ncontent-length: 1\r\ncontent-length: 2\r\n\r\nok"] {
        let result = post(&transport(&[], None), &format!("http://{}/", answering(answer).await)).await;
        assert_eq!(result, Err((ErrorClass::Connection, Some(Cause::MalformedAnswer))), "{answer}");
    }
}

#[tokio::test]
#[cfg_attr(not(target_os = "linux"), ignore = "needs a second loopback address, and a full backlog that drops SYNs")]
async fn the_second_address_is_tried_when_the_first_drops_the_connection_attempt() {
    let port = answering(OK).await.port();
    let silent = TcpSocket::new_v4().unwrap();
    silent.bind(([127, 0, 0, 2], port).into()).unwrap();
    let silent = silent.listen(0).unwrap();
    let _fills_the_backlog = TcpStream::connect(silent.local_addr().unwrap()).await.unwrap();
    assert_eq!(post(&transport(&[2, 1], None), &format!("http://shop.hooks.test:{port}/")).await, Ok(200));
}

#[tokio::test]
async fn a_kept_connection_that_closes_is_reported_and_the_other_kept_ones_are_not_used() {
    for reset in [false, true] {
        let (address, bodies) = dropping_kept_connections(OK, reset).await;
        let (transport, url) = (transport(&[], None), format!("http://{address}/"));
        let opened = futures::future::join_all([(); 3].map(|()| post(&transport, &url))).await;
        assert_eq!(opened, [Ok(200); 3]);
        assert_eq!(post(&transport, &url).await, Err((ErrorClass::Connection, Some(Cause::StaleConnection))));
        assert_eq!(bodies.lock().len(), 4, "the transport itself must not send a request again");
        for _ in 0..2 {
            assert_eq!(post(&transport, &url).await, Ok(200));
        }
    }
}

#[tokio::test]
async fn the_next_attempt_follows_a_stale_connection_at_once() {
    let (w, (address, bodies)) = (World::start().await, dropping_kept_connections(OK, false).await);
    w.hook_with("m", json!({"url": format!("http://{address}/")})).await;
    // On a busy machine, the connection may have been idle for too long to be kept.
    for deliveries in 1..10 {
        let row = w.row(&w.deliver("m").await).await;
        assert_eq!(row["status"], "success");
        if let [.., dropped, next] = &bodies.lock()[deliveries - 1..] {
            let attempt = |body: &[u8]| serde_json::from_slice::<Value>(body).unwrap()["attempt"].clone();
            return assert_eq!([attempt(dropped), attempt(next)], [1, 2]);
        }
    }
    panic!("no connection was kept");
}

#[tokio::test]
async fn a_new_connection_that_closes_is_not_stale() {
    let result = post(&transport(&[], None), &format!("http://{}/", answering("").await)).await;
    assert_eq!(result, Err((ErrorClass::Connection, None)));
}

#[tokio::test]
async fn a_failed_handshake_is_a_tls_error_with_its_cause() {
    let alert = |description: u8| vec![21, 3, 3, 0, 2, 2, description];
    let cases = [
        (vec![], true, Cause::HandshakeCut),
        (vec![], false, Cause::HandshakeCut),
        (alert(40), false, Cause::NoSharedCipher),
        (alert(70), false, Cause::NoSharedProtocol),
        (alert(112), false, Cause::CertificateMisnamed),
        (alert(116), false, Cause::ClientCertificateRequired),
        (b"HTTP/1.1 400 Bad Request\r\n\r\n".into(), false, Cause::NotTls),
    ];
    for (answer, reset, cause) in cases {
        let server = raw_server(move |mut stream| {
            let answer = answer.clone();
            async move {
                let _client_hello = stream.fill_buf().await?;
                stream.write_all(&answer).await?;
                if reset { stream.get_ref().set_zero_linger() } else { Ok(()) }
            }
        });
        let result = post(&transport(&[], None), &format!("https://{}/", server.await)).await;
        assert_eq!(result, Err((ErrorClass::Tls, Some(cause))));
    }
}

#[tokio::test]
async fn a_bad_certificate_is_a_tls_error_with_its_cause() {
    let cases = [
        ("shop.hooks.test", 2001..2002, true, Cause::CertificateExpired),
        ("shop.hooks.test", 3001..3002, true, Cause::CertificateNotYetValid),
        ("other.hooks.test", 2001..3002, true, Cause::CertificateMisnamed),
        ("shop.hooks.test", 2001..3002, false, Cause::CertificateUntrusted),
    ];
    for (name, years, trusted, cause) in cases {
        let (key, mut params) =
            (rcgen::KeyPair::generate().unwrap(), rcgen::CertificateParams::new([name.into()]).unwrap());
        params.not_before = rcgen::date_time_ymd(years.start, 1, 1);
        params.not_after = rcgen::date_time_ymd(years.end, 1, 1);
        let certificate = params.self_signed(&key).unwrap();
        let acceptor = hookledger_tests::receiver::acceptor(&certificate, &key);
        let server = raw_server(move |stream| {
            let handshake = acceptor.accept(stream);
            async { handshake.await.map(drop) }
        });
        let transport = transport(&[1], Some(certificate.pem()).filter(|_| trusted).as_deref());
        let result = post(&transport, &format!("https://shop.hooks.test:{}/", server.await.port())).await;
        assert_eq!(result, Err((ErrorClass::Tls, Some(cause))));
    }
}

fn oauth2(token_url: String) -> Value {
    json!({"token_url": token_url, "client_id": "id", "client_secret": "s"})
}

fn token_answer(status: u16, body: impl ToString) -> Vec<Answer> {
    vec![Answer::Full { status, headers: vec![], body: body.to_string() }]
}

#[tokio::test]
async fn a_merchants_name_that_resolves_into_staffs_networks_is_blocked_beside_a_kept_connection() {
    let secure = Receiver::start(true).await;
    let w = World::with(|options| {
        options.parameters = [("AllowedNetworks".into(), "127.0.0.0/8".into())].into();
        options.extra_roots = secure.certificate.clone().map(String::into_bytes);
    })
    .await;
    w.dns.point_at_loopback("inner.hooks.test", 1);
    secure.answers("/token", token_answer(200, json!({"access_token": "t"})));
    let url = |path| format!("https://inner.hooks.test:{}{path}", secure.address.port());
    let staffs = w.hook_with("staff", json!({"url": url("/staff"), "oauth2": oauth2(url("/token"))})).await;
    let merchant = w.key("merchant", "merchant_admin", Some("m")).await;

    for settings in [json!({"url": url("/m")}), json!({"url": url("/m"), "oauth2": oauth2(url("/token"))})] {
        let id = text(&merchant.post("/webhook", &settings).await.expect(201)["id"]);
        // Tests run in one function, so the merchant's follows while staff's connection is kept.
        assert_eq!(w.post(&format!("/webhook/{}/test", staffs.id), "").await.expect(200)["ok"], true);
        let test = merchant.post(&format!("/webhook/{id}/test"), "").await.expect(200);
        assert_has(&test, json!({"ok": false, "error_class": "blocked_address"}));
    }
    w.deliver("staff").await;
    w.deliver("m").await;
    assert_eq!(column(&w.all("/dispatch?merchant_id=m").await, "last_error_class"), json!(vec!["blocked_address"; 2]));
    // Staff's webhook asked for one token in the API, and one in the sender.
    assert_eq!(["/staff", "/token", "/m"].map(|path| secure.count(path)), [3, 2, 0]);
}

#[tokio::test]
async fn a_password_with_url_syntax_in_it_is_refused_in_every_url() {
    let w = World::start().await;
    let bad = "https://user:P@ss.example#1@host.example/";
    let in_token_url = json!({"merchant_id": "m", "url": w.receiver.url("/m"), "oauth2": oauth2(bad.into())});
    for settings in [json!({"merchant_id": "m", "url": bad}), in_token_url] {
        let detail = w.post("/webhook", &settings).await.problem(422, "invalid_url");
        assert!(detail.contains("%23") && !detail.contains("ss.example"), "{detail}");
        let imported = w.post("/webhook/import", json!({"webhooks": [settings]})).await.expect(200);
        assert_eq!(imported["data"][0]["code"], "invalid_url");
    }
}

#[tokio::test]
async fn a_token_is_renewed_when_its_answer_says_however_that_is_spelled() {
    let w = World::start().await;
    w.receiver.answers("/token", token_answer(200, r#"{"accessToken": "t", "expires_in": 600.0}"#));
    w.hook_with("m", json!({"oauth2": oauth2(w.receiver.url("/token"))})).await;
    for (wait, tokens) in [(0, 1), (400, 1), (200, 2)] {
        w.jump(wait).await;
        w.deliver("m").await;
        assert_eq!(w.receiver.count("/token"), tokens);
    }
    assert_eq!(w.receiver.requests("/m")[2].header("authorization"), "Bearer t");

    w.receiver.answers("/token", token_answer(400, json!({"error": "invalid_scope", "error_description": "hunter2"})));
    w.jump(600).await;
    let error = text(&w.row(&w.deliver("m").await).await["last_error"]);
    assert!(error.contains("invalid_scope") && !error.contains("hunter2"), "{error}");
}

#[tokio::test]
async fn a_token_request_survives_a_stale_connection_and_a_cut_answer_is_retried() {
    let w = World::start().await;
    let fleeting = b"HTTP/1.1 200 OK\r\ncontent-length: 27\r\n\r\naccess_token=t&expires_in=0";
    let (issuer, _) = dropping_kept_connections(fleeting, false).await;
    w.hook_with("m", json!({"oauth2": oauth2(format!("http://{issuer}/"))})).await;
    for _ in 0..2 {
        assert_has(&w.row(&w.deliver("m").await).await, json!({"status": "success", "attempts": 1}));
    }

    let issuer = answering(&fleeting[..fleeting.len() - 20]).await;
    w.hook_with("cut", json!({"oauth2": oauth2(format!("http://{issuer}/"))})).await;
    assert_eq!(w.delivery(&w.deliver("cut").await).await["status"], "retry_scheduled");
}

#[tokio::test]
async fn a_full_token_cache_evicts_and_keeps_the_tokens_in_use() {
    const OTHERS: usize = 160;
    let w = World::start().await;
    for (path, merchant, webhooks) in [("/busy", "busy", 1), ("/others", "others", OTHERS)] {
        w.receiver.answers(path, token_answer(200, json!({"access_token": "t".repeat(60_000)})));
        for _ in 0..webhooks {
            w.hook_with(merchant, json!({"url": w.receiver.url("/m"), "oauth2": oauth2(w.receiver.url(path))})).await;
        }
    }
    for merchant in ["busy", "busy", "others", "busy", "others"] {
        w.deliver(merchant).await;
    }
    assert_eq!(w.receiver.count("/busy"), 1);
    assert!((OTHERS + 1..2 * OTHERS).contains(&w.receiver.count("/others")), "{}", w.receiver.count("/others"));
}
