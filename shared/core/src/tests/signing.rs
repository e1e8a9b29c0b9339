use super::start;
use crate::seal::DataKey;
use crate::time::HOUR;
use crate::webhook::credentials::Credentials;
use crate::webhook::signing::{LegacySignature, LegacyStyle, Secret};
use std::time::Duration;

fn legacy(style: LegacyStyle, secret: &str, id: &str, timestamp: u64, body: &str) -> String {
    LegacySignature { style, secret: secret.into(), header: None }
        .headers(&[], id, timestamp, body.as_bytes())
        .pop()
        .unwrap()
        .1
}

/// Stripe publishes no example, so `tests/outside` runs its own verifier.
#[test]
fn legacy_signatures_match_the_examples_that_github_and_svix_publish() {
    assert_eq!(
        legacy(LegacyStyle::GitHub, "It's a Secret to Everybody", "", 0, "Hello, World!"),
        "sha256=757107ea0eb2509fc211221cce984b8a37570b6d7586c22c46f4379c8b043e17"
    );
    let (secret, id) = ("whsec_MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw", "msg_p5jXN8AQM9LWM0D4loKWxJek");
    assert_eq!(
        legacy(LegacyStyle::Svix, secret, id, 1614265330, r#"{"test": 2432232314}"#),
        "v1,g0hM9SsE+OTPJTGt/tmIKtSyZlE3uFJELVlNIOLJ1OE="
    );
}

#[test]
fn a_secret_has_24_to_64_bytes() {
    for (groups, valid) in [(7, false), (8, true), (21, true), (22, false)] {
        assert_eq!(format!(" whsec_{}\n", "AAAA".repeat(groups)).parse::<Secret>().is_ok(), valid);
    }
}

#[test]
fn sealed_text_opens_only_with_its_key_and_purpose() {
    let (key, other) = (DataKey::new("one"), DataKey::new("two"));
    let sealed = key.seal("a", &7);
    assert_eq!(
        [key.open("a", &sealed), key.open("b", &sealed), other.open("a", &sealed), key.open("a", &sealed[1..])],
        [Some(7), None, None, None]
    );
}

#[test]
fn a_secret_is_the_same_key_without_its_padding() {
    let padded = format!("whsec_{}AA==", "AAAA".repeat(8));
    for typed in [&padded[..padded.len() - 1], &padded[..padded.len() - 2]] {
        assert_eq!(typed.parse::<Secret>().unwrap().to_string(), padded);
        assert_eq!(legacy(LegacyStyle::Svix, typed, "id", 1, "{}"), legacy(LegacyStyle::Svix, &padded, "id", 1, "{}"));
    }
}

#[test]
fn a_rotation_replaces_the_legacy_secret_too_and_the_old_one_signs_only_during_the_grace() {
    let (old, new) = (Secret::generate().to_string(), Secret::generate());
    for style in LegacyStyle::ALL.iter().copied() {
        let mut credentials = Credentials::new(Secret::generate());
        credentials.legacy_signature = Some(LegacySignature { style, secret: old.clone(), header: None });
        credentials.rotate(new.clone(), HOUR, start());
        let signers = |credentials: &Credentials, now| {
            let (_, header) = credentials.legacy_headers("id", 1, b"{}", now).pop().unwrap();
            [&old, &new.to_string()]
                .map(|secret| header.contains(legacy(style, secret, "id", 1, "{}").trim_start_matches("t=1,")))
        };
        assert_eq!(signers(&credentials, start()), [true, style != LegacyStyle::GitHub], "{style}");
        assert_eq!(signers(&credentials, start() + HOUR), [false, true], "{style}");
        credentials.rotate(new.clone(), Duration::ZERO, start());
        assert_eq!(signers(&credentials, start()), [false, true], "{style}");
    }
}
