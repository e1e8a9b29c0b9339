//! Whatever is accepted keeps its payload's bytes, and is within the limits.
#![no_main]

use hookledger_core::event::envelope;
use hookledger_core::input::MAX_TEXT_CHARS;
use serde_json::value::RawValue;

libfuzzer_sys::fuzz_target!(|text: &str| {
    for event in envelope::split_batch(text).unwrap_or_else(|_| vec![text]) {
        let Ok(parsed) = envelope::parse(event) else { continue };
        assert!(serde_json::from_str::<&RawValue>(&parsed.payload).is_ok());
        assert!(!parsed.merchant_id.is_empty() && parsed.merchant_id != "_operations");
        assert!(parsed.event_type.chars().count() <= MAX_TEXT_CHARS);
        let native = format!(r#"{{"merchant_id":"m","event":"e","data":{}}}"#, parsed.payload);
        assert_eq!(envelope::parse(&native).unwrap().payload, parsed.payload.trim());
    }
});
