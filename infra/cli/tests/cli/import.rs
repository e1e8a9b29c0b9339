//! Importing files as people save them.

use crate::prelude::*;

/// What a dry run would create, without what differs from run to run.
async fn preview(cli: &Cli, file: impl AsRef<[u8]>) -> Value {
    let mut rows = cli.feed("webhook import - --dry-run --json", file).await.exits(0).json()["data"].take();
    for row in rows.as_array_mut().unwrap() {
        row.as_object_mut().unwrap().retain(|name, _| name != "place" && !name.ends_with("_at"));
    }
    rows
}

#[tokio::test]
async fn importing_twice_creates_once_and_names_the_way_on() {
    let (w, cli) = start().await;
    let import = async |flags| cli.feed(&format!("webhook import - {flags}"), sample("webhooks.csv")).await.exits(0);
    import("--dry-run").await.prints(&["3 would be created"]);
    assert!(w.all("/webhook").await.is_empty());
    import("").await.prints(&["3 created", "legacy-secret-rotation-required"]).says(&["secret: 1.", "rotate-secret"]);
    import("").await.prints(&["0 created, 3 already there"]);
    assert_eq!(w.all("/webhook").await.len(), 3);
    assert_has(
        &w.all("/webhook?merchant_id=acme").await[0],
        json!({
            "external_id": "100234567891", "events": ["invoice.*", "refund.created"], "merchant_name": "Acme, Inc.",
            "client_error_retries": 2, "honor_retry_after": true, "rate_limit": {"count": 100, "per_seconds": 60},
            "filter": {"currency": ["EUR"]}, "is_actived": true,
        }),
    );
    let listed = cli.shows("webhook list --all --json", &[]).await;
    cli.feed("webhook import -", listed).await.exits(0).prints(&["0 created, 3 already there"]);
}

#[tokio::test]
async fn variants_import_like_the_clean_file() {
    let (_w, cli) = start().await;
    let (csv, json) = (sample("webhooks.csv"), sample("webhooks.json"));
    let separated_by = |delimiter, pad: &str| {
        let mut writer = csv::WriterBuilder::new().delimiter(delimiter).from_writer(Vec::new());
        for record in csv::ReaderBuilder::new().has_headers(false).from_reader(csv.as_bytes()).records() {
            writer.write_record(record.unwrap().iter().map(|cell| format!("{pad}{cell}{pad}"))).unwrap();
        }
        String::from_utf8(writer.into_inner().unwrap()).unwrap()
    };
    let utf16 = |text: &str| format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>();
    let variants = [
        format!("\u{feff}{}", csv.replace('\n', "\r\n")),
        format!("sep=;\n{}", separated_by(b';', " ")),
        format!("Our webhooks,,\n\n,,\n{}", csv.replace('\n', ",,\n\n")),
        csv.replace("merchant_id", "Merchant ID")
            .replace(",url", ", URL")
            .replace("true", "TRUE")
            .replace("false", "no"),
        format!("{{\"webhooks\": {json}}}"),
        json.replace("\"4711\"", "4711"),
        json.replace(": 2,", ": 2.0,").replace(": 100,", ": \"100\","),
        csv.replace(",2,", ",2.00E+00,").replace(",1,", ",\"1,0\","),
        sample("webhooks.jsonl"),
    ];
    let clean = preview(&cli, &csv).await;
    assert_eq!(clean[1]["merchant_name"], "Café Müller");
    for variant in variants.map(String::into_bytes).into_iter().chain([utf16(&separated_by(b'\t', "")), utf16(&json)]) {
        assert_eq!(preview(&cli, &variant).await, clean, "{}", String::from_utf8_lossy(&variant));
    }
}

#[tokio::test]
async fn each_bad_row_is_named_and_the_rest_imported() {
    let (w, cli) = start().await;
    let good: String = (0..30).map(|n| format!("m{n},https://example.com/a\r\n")).collect();
    let csv = format!(
        "merchant_id,url,external_id,description,honor_retry_after\r\n\r\n\
         m,https://example.com/a,1,\"two\r\nlines\"\r\n\
         m,https://example.com/b,1\r\n\
         m,https://example.com/c,1.23E+11\r\n\
         m,,4\r\n\
         m,https://example.com/e,5,,maybe\r\n\
         m,https://example.com/f,6,,,extra\r\n\
         {good}m,nonsense,7\r\n"
    );
    cli.feed("webhook import -", csv).await.exits(1).prints(&["31 created", "6 failed"]).says(&[
        "line 5: invalid_row: has the same merchant and `external_id` as line 3",
        "line 6: invalid_row: `external_id` is 1.23E+11",
        "line 7: invalid_row: `url` is missing",
        "line 8: invalid_row: `honor_retry_after` must be true or false",
        "line 9: invalid_row: column 6",
        "line 40: invalid_url",
    ]);
    assert_eq!(w.all("/webhook").await.len(), 31);

    let row = r#""merchant_id":"m","url":"https://example.com/a""#;
    let array = format!(r#"[7, {{{row},"colour":1}}, {{{row},"URL":"x"}}, {{{row},"is_active":false,"secret":"s"}}]"#);
    let problems =
        ["entry 1: invalid_row", "\"colour\" is unknown", "`url` appears twice", "entry 4: invalid_row: is marked"];
    cli.feed("webhook import -", array).await.exits(1).says(&problems);
    let lines = format!("{{broken\n\n{{{row}}}\n{{{row}}}\n");
    cli.feed("webhook import -", lines).await.exits(1).says(&["line 1: invalid_row", "`url` and `events` as line 3"]);
}

#[tokio::test]
async fn an_ambiguous_file_is_refused_whole() {
    let (_w, cli) = start().await;
    let table: [(&[u8], &str); 9] = [
        (b"", "is empty"),
        (b"merchant,url\nm,u", "no header row"),
        (b"merchant_id,url\n", "no webhooks"),
        (b"merchant_id,url,colour\nm,u,red", "line 1: the column \"colour\" is unknown"),
        (b"merchant_id,url,URL\nm,u,v", "`url` appears twice"),
        (b"merchant_id,url,description\nm,u,\"open\nm,v,x\n", "line 2: a quote is opened"),
        (b"merchant_id,url\ncaf\xe9,u", "save it as UTF-8"),
        (b"[\n{\"url\": \"u\"},\n]", "line 3"),
        (br#"{"data": [{}], "next_cursor": "x"}"#, "--all"),
    ];
    for (file, why) in table {
        cli.feed("webhook import -", file).await.exits(2).says(&[why]);
    }
}

#[tokio::test]
async fn what_an_export_writes_for_a_missing_value_is_not_imported_as_one() {
    let (w, cli) = start().await;
    let csv = "merchant_id,url,events,disabled_reason,secret\n\
               #N/A,https://example.com/a\n\
               '0042,https://example.com/b\n\
               m,https://example.com/c,NULL\n\
               m,https://example.com/d,,manual,s\n\
               m,https://example.com/e,a.b c.d\n";
    cli.feed("webhook import -", csv).await.exits(1).prints(&["1 created", "4 failed"]).says(&[
        "line 2: invalid_row: `merchant_id` is #N/A",
        "line 3: invalid_row: `merchant_id` is '0042",
        "line 4: invalid_row: `events` is NULL",
        "line 5: invalid_row: is marked inactive",
    ]);
    assert_eq!(w.all("/webhook").await[0]["events"], json!(["a.b", "c.d"]));
}
