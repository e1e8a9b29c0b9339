//! An accepted URL is https to no forbidden address, stays so when stored, and shows no credential.
#![no_main]

use hookledger_core::webhook::address::Networks;
use hookledger_core::webhook::endpoint;

libfuzzer_sys::fuzz_target!(|text: &str| {
    let none = Networks::default();
    let Ok(url) = endpoint::parse(text, &none) else { return };
    assert!(endpoint::is_tls(&url));
    assert!(endpoint::literal_address(&url).is_none_or(|address| none.permit(address, true)));
    assert!(!text.split_once('#').is_some_and(|(_, dropped)| dropped.contains('@')), "part of a password was dropped");
    assert_eq!(url::Url::parse(url.as_str()).unwrap().host(), url.host());

    let shown = url::Url::parse(&endpoint::for_staff(&url)).unwrap();
    assert!(shown.password().is_none() && ["", "***"].contains(&shown.username()));
    assert!(shown.query().is_none_or(|query| query.split('&').all(|pair| pair.ends_with("***"))));
    let for_merchant = url::Url::parse(&endpoint::for_merchant(shown.as_str())).unwrap();
    assert!(endpoint::literal_address(&for_merchant).is_none() && for_merchant.username().is_empty());
});
