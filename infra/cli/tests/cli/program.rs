//! What all commands share, and the small ones.

use crate::harness::serve;
use crate::prelude::*;
use hookledger_core::{id::WebhookId, time::Time};

#[tokio::test]
async fn exit_codes_tell_the_failures_apart() {
    let (w, cli) = start().await;
    cli.fails("webhook create --merchant m --url ftp://example.com", 1, "error: forbidden_url: `url`").await;
    cli.fails("webhook frobnicate", 2, "unrecognized subcommand").await;
    cli.fails("webhook get ../key", 2, "expected an id").await;
    cli.fails("dispatch list --from 01/02/2027", 2, "write the year first").await;
    cli.fails("health --api-url localhost:1", 2, "HOOKLEDGER_URL must be a URL").await;
    cli.with_key("").fails("webhook list", 3, "set HOOKLEDGER_KEY").await;
    cli.with_key("wrong").fails("webhook list", 3, "unauthorized").await;
    cli.fails(&format!("webhook get {}", WebhookId::new(Time::default())), 4, "not_found").await;

    // The receiver is a web server, but not the service.
    Cli { url: w.receiver.url(""), ..cli.clone() }.fails("health", 5, "not as hookledger does").await;
    let bound_but_deaf = tokio::net::TcpSocket::new_v4().unwrap();
    bound_but_deaf.bind(([127, 0, 0, 1], 0).into()).unwrap();
    Cli { url: format!("http://{}", bound_but_deaf.local_addr().unwrap()), ..cli }
        .fails("health", 5, "cannot reach")
        .await;
}

#[tokio::test]
async fn health_takes_any_spelling_of_the_url_and_fails_when_degraded() {
    let (_w, cli) = start().await;
    for tail in ["/", "/api/v3/webhook", "/api/v3/webhook/"] {
        Cli { url: format!("{}{tail}", cli.url), ..cli.clone() }.shows("health", &["ok", "backlog"]).await;
    }
    assert_eq!(cli.with_key("").json("health").await, json!({"status": "ok"}));
    let url = serve(axum::Router::new().fallback(async || r#"{"status":"degraded"}"#)).await;
    Cli { url, ..cli }.fails("health", 1, "degraded").await;
}

#[tokio::test]
async fn help_hides_the_key_and_a_closed_pipe_ends_quietly() {
    let (_w, cli) = start().await;
    for line in ["--help", "webhook create --help"] {
        assert!(!cli.shows(line, &["HOOKLEDGER_KEY"]).await.contains(&cli.key));
    }
    cli.shows("completions bash", &["rotate-secret", "--rate-limit"]).await;
    for line in ["completions zsh", "key list", "audit export"] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let ended = cli.command(line).stdout(writer).spawn().unwrap().wait_with_output().await.unwrap();
        assert_eq!((ended.status.code(), String::from_utf8(ended.stderr).unwrap()), (Some(0), String::new()), "{line}");
    }
}

#[tokio::test]
async fn lists_follow_cursors_past_empty_pages() {
    let (_w, cli) = start().await;
    let pages = async |uri: axum::http::Uri| match uri.query().unwrap().split_once("cursor=").map(|(_, cursor)| cursor)
    {
        None => r#"{"data":[{"id":1}],"next_cursor":"a"}"#,
        Some("a") => r#"{"data":[],"next_cursor":"b"}"#,
        Some("b") => r#"{"data":[{"id":2}],"next_cursor":"c"}"#,
        Some(_) => r#"{"data":[{"id":3}],"next_cursor":null}"#,
    };
    let cli = Cli { url: serve(axum::Router::new().fallback(pages)).await, ..cli };
    assert_eq!(cli.json("dispatch list --limit 2").await, json!({"data": [{"id": 1}, {"id": 2}], "next_cursor": "c"}));
    assert_eq!(cli.json("dispatch list --cursor c").await["data"], json!([{"id": 3}]));
    assert_eq!(cli.json("dispatch list --all").await["data"], json!([{"id": 1}, {"id": 2}, {"id": 3}]));
    cli.run("dispatch list --limit 1").await.exits(0).says(&["--cursor a"]);
}

#[tokio::test]
async fn keys_are_created_used_and_revoked() {
    let (_w, cli) = start().await;
    let key = cli.json("key create --name sam --role viewer").await;
    let sam = cli.with_key(&text(&key["key"]));
    sam.shows("webhook list", &["(none)"]).await;
    sam.fails("key list", 3, "forbidden").await;
    assert!(!cli.shows("key list", &["sam", "viewer"]).await.contains(&sam.key));
    cli.fails("key create --name x --role king", 2, "use one of").await;
    cli.shows(&format!("key delete {}", text(&key["id"])), &["Revoked"]).await;
    sam.fails("webhook list", 3, "unauthorized").await;
    cli.shows("portal-link --merchant m --role merchant_admin --expires-in 60", &["/portal/enter?token="]).await;
    cli.fails("portal-link --merchant m --role admin", 1, "`role`").await;
}

#[tokio::test]
async fn revoking_the_last_admin_key_takes_a_flag() {
    let (w, cli) = start().await;
    let delete = format!("key delete {}", text(&w.all("/key").await[0]["id"]));
    cli.fails(&delete, 1, "add --confirm-last-admin").await;
    cli.shows(&format!("{delete} --confirm-last-admin"), &["Revoked"]).await;
    cli.fails("key list", 3, "unauthorized").await;
}

#[tokio::test]
async fn control_characters_are_spelled_out() {
    let (w, cli) = start().await;
    let odd = "a\u{1b}[2J\u{9b}\u{202e}\r\nb";
    let hook = w.hook_with("m", json!({"description": odd})).await;
    w.post("/event", json!({"merchant_id": "m", "event": odd, "id": "e", "data": {"note": odd}})).await.expect(202);
    w.settle().await;
    for line in [&format!("webhook get {}", hook.id), "dispatch list", "event get e --merchant m"] {
        let shown = cli.shows(line, &[r"a\u001b[2J\u009b\u202e\r\nb"]).await;
        assert!(shown.chars().all(|c| c == '\n' || (c.is_ascii() && !c.is_control())), "{shown:?}");
    }
    assert_eq!(cli.json("event get e --merchant m").await["event"], odd);
}
