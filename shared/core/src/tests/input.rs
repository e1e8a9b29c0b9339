use super::seeded;
use crate::delivery::backoff;
use crate::event::{EventKey, envelope};
use crate::id::{DeliveryId, Uid};
use crate::time::{Moment, Time};
use crate::webhook::address::Networks;
use crate::webhook::endpoint;
use crate::webhook::token::TokenAnswer;
use proptest::prelude::*;

#[test]
fn only_public_addresses_pass_the_guard() {
    let permits = |networks: &str, address: &str, tls| {
        networks.parse::<Networks>().unwrap().permit(address.parse().unwrap(), tls)
    };
    let forbidden = "0.0.0.0 10.1.1.1 100.64.0.1 127.0.0.1 169.254.169.254 172.31.0.1 192.168.0.1 198.18.0.1 224.0.0.1 255.255.255.255 \
                     :: ::1 ::ffff:7f00:1 ::ffff:808:808 64:ff9b::7f00:1 2002:7f00:1:: 2001::1 fd00:ec2::254 fe80::1 fec0::1 ff02::1";
    for address in forbidden.split(' ') {
        assert!(!permits("none", address, true), "{address}");
    }
    for address in ["8.8.8.8", "172.32.0.1", "2606:4700::1111"] {
        assert!(permits("", address, true) && !permits("10.0.0.0/8", address, false), "{address}");
    }
    assert!(permits("10.0.0.0/8, 192.168.0.7", "192.168.0.7", false));
    assert!("10.0.0.0/33".parse::<Networks>().unwrap_err().contains("10.0.0.0/33"));
}

#[test]
fn merchants_see_no_credential_address_or_internal_name() {
    let cases = [
        ("https://u:p@shop.example.com:8443/a?k=v&c2VjcmV0==", "https://shop.example.com:8443/a?k=***&***"),
        ("https://8.8.8.8:8443/a", "https://***/a"),
        ("https://[2606:4700::1111]/", "https://***/"),
        ("https://billing/a", "https://***/a"),
        ("https://billing.eu.INTERNAL./a", "https://***/a"),
    ];
    for (url, shown) in cases {
        assert_eq!(endpoint::for_merchant(&endpoint::for_staff(&url.parse().unwrap())), shown);
    }
    let sites =
        ["https://a.shop.com/", "https://b.shop.com/", "https://x.co.uk/", "https://y.co.uk/"].map(endpoint::site);
    assert!(sites[0] == sites[1] && sites[2] != sites[3]);
}

#[test]
fn times_are_read_as_people_type_them_or_refused() {
    let instant = [
        "2027-01-31T09:30:00Z",
        " 2027-01-31 09:30 ",
        "2027-01-31t10:30:00+01:00",
        "2027-01-31T10:30:00 01:00",
        "2027/01/31 09:30:00 UTC",
        "2027-01-31 04:30:00 -0500",
    ];
    for typed in instant {
        assert_eq!(typed.parse::<Moment>().unwrap().to_string(), "2027-01-31T09:30:00.000Z", "{typed}");
    }
    let day: Moment = "2027-01-31".parse().unwrap();
    assert_eq!(format!("{} {}", day.first, day.last), "2027-01-31T00:00:00.000Z 2027-01-31T23:59:59.999Z");
    for typed in ["01/02/2027", "yesterday", "2027-02-30", "1800000000"] {
        assert!(typed.parse::<Moment>().is_err(), "{typed}");
    }
}

#[test]
fn retry_after_takes_all_three_http_dates() {
    let now = "2027-01-04T08:00:00Z".parse().unwrap();
    for date in ["Mon, 04 Jan 2027 08:10:00 GMT", "Monday, 04-Jan-27 08:10:00 GMT", "Mon Jan  4 08:10:00 2027"] {
        assert_eq!(backoff::retry_after(date, now).map(|wait| wait.as_secs()), Some(600), "{date}");
    }
}

#[test]
fn depth_is_counted_outside_strings_up_to_what_a_filter_can_read() {
    let nested = |depth| "[".repeat(depth) + &"]".repeat(depth);
    assert!(
        envelope::check_payload(&nested(127)).is_ok()
            && serde_json::from_str::<serde_json::Value>(&nested(127)).is_ok()
    );
    assert!(envelope::check_payload(&nested(128)).is_err());
    assert!(envelope::check_payload(&format!(r#""\"{}""#, "[".repeat(500))).is_ok());
}

#[test]
fn a_password_that_would_become_the_host_is_refused_and_other_at_signs_are_kept() {
    let parse = |url: &str| endpoint::parse(url, &"127.0.0.0/8".parse().unwrap());
    let passwords = [
        "P@ss.example#1",
        "P@ss.example/1",
        "P@ss.example?1",
        r"P@ss.example\1",
        "P@ss/",
        "P@55/x",
        "123/4",
        "/x",
        "a?b",
        "#",
    ];
    for url in passwords.map(|password| format!("https://user:{password}@host.example/in")) {
        assert_eq!(parse(&url), Err(endpoint::UrlError::UnescapedCredentials), "{url}");
    }
    let kept = [
        "https://user:P@ss@host.example/",
        "https://user:P%40ss.example%231@host.example/",
        "https://host.example/jo@example.com",
        "https://host.example:8443/jo@example.com?jo@example.com",
        "https://user:secret@host.example/in?to=jo@example.com",
        "https://user:secret@host.example/@jo.doe/in",
        "https://user:secret@host.example/to/jo@example.com",
        "https://user:secret@host.example/hook@v2",
        "https://user:secret@host.example:8443/jo@example.com",
        "https://host.example/webhookb2/1f@2e/IncomingWebhook/3d#top",
    ];
    for url in kept {
        assert_eq!(parse(url).unwrap().host_str(), Some("host.example"), "{url}");
    }
    assert!(parse("http://user:secret@127.0.0.1:8080/jo@example.com").is_ok());
}

#[test]
fn token_answers_are_read_as_providers_spell_them() {
    let now = Time::from_millis(1_800_000_000_000);
    let good_for = |body: &str| {
        let token = TokenAnswer::read(body.as_bytes()).token(now)?;
        assert_eq!(token.value, "a+b", "{body}");
        Some(token.good_until.since(now).as_secs())
    };
    let expiries = [
        (r#""expires_in": 600"#, 540),
        (r#""expires_in": "600""#, 540),
        (r#""expires_in": 600.0"#, 540),
        (r#""expires_in": " 600.5""#, 540),
        (r#""expiresIn": 6e2"#, 540),
        (r#""expires": 600"#, 540),
        (r#""expires_in": 600, "expires_on": "1800009999""#, 540),
        (r#""expires_in": null, "expires_on": "1800000600""#, 540),
        (r#""expires_in": 1800000600"#, 540),
        (r#""expires_at": 1800000600000"#, 540),
        (r#""expires_at": "2027-01-15T08:10:00Z""#, 540),
        (r#""expires_in": 0"#, 0),
        (r#""expires_in": -1"#, 3540),
        (r#""expires_in": "soon", "name": "\ud83d", "n": 1e999"#, 3540),
        (r#""expires_in": 18446744073709551615"#, 86_340),
    ];
    for (expiry, seconds) in expiries {
        assert_eq!(good_for(&format!(r#"{{"access_token": "a+b", {expiry}}}"#)), Some(seconds), "{expiry}");
    }
    for body in ["\u{feff}{\"AccessToken\": \"Bearer a+b\\n\"}", "access_token=a%2Bb&token_type=bearer\r\n"] {
        assert_eq!(good_for(body), Some(3540), "{body}");
    }
    for body in ["", "<html>", r#"{"access_token": null}"#, r#"{"access_token": " "}"#, r#"{"access_token": "a\nb"}"#] {
        assert_eq!(good_for(body), None, "{body}");
    }
}

#[test]
fn binary_mode_headers_are_unquoted_and_then_percent_decoded() {
    for (typed, id) in
        [(r#""a \"b\" \\ c""#, r#"a "b" \ c"#), ("%22a%22", "\"a\""), ("\"%e2%82%AC\"", "€"), ("5\"", "5\"")]
    {
        let attributes = [
            ("ce-specversion", "\"1.0\""),
            ("ce-source", "/"),
            ("ce-type", "t"),
            ("ce-merchantid", "m"),
            ("ce-id", typed),
        ];
        let headers = attributes.iter().map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap())).collect();
        assert_eq!(envelope::parse_binary(&headers, "1").unwrap().id.unwrap(), id);
    }
}

#[test]
fn members_are_found_however_their_names_and_their_neighbours_are_escaped() {
    let event =
        r#"{"\ud83d": 0, "x": 1, "x": 2, "detail-typ\u0065": "t", "detail": {"\ud83d": 0, "merchant_id": "m"}}"#;
    let envelope = envelope::parse(event).unwrap();
    assert_eq!((envelope.merchant_id.as_str(), envelope.event_type.as_str()), ("m", "t"));
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn ids_sort_as_text_by_time_and_read_back(times in any::<[u32; 2]>(), text in ".*") {
        let [a, b] = times.map(|ms| DeliveryId(Uid::hash(&[text.as_bytes()]).at(Time::from_millis(u64::from(ms) << 10))));
        prop_assert_eq!(a.to_string().cmp(&b.to_string()), times[0].cmp(&times[1]));
        prop_assert_eq!(a.to_string().to_uppercase().parse(), Ok(a));
    }

    #[test]
    fn no_two_splits_of_a_text_share_an_event_key(text in "[a#:]{2,8}", cuts in any::<[prop::sample::Index; 2]>()) {
        let [a, b] = cuts.map(|cut| text.split_at(cut.index(text.len())));
        prop_assert_eq!(EventKey::new(a.0, a.1, None) == EventKey::new(b.0, b.1, None), a == b);
    }
}

#[test]
fn two_urls_in_one_field_are_refused() {
    let parse = |text| endpoint::parse(text, &Default::default()).map(drop);
    for doubled in
        ["https://HTTPS://a.example/x", "https://a.example/x https://b.example/", "https://a.example/,http://b"]
    {
        assert_eq!(parse(doubled), Err(endpoint::UrlError::Doubled), "{doubled}");
    }
    for meant in ["https://a.example/proxy/https://b.example/", "https://a.example/?to=x,https://b.example/"] {
        assert_eq!(parse(meant), Ok(()), "{meant}");
    }
}
