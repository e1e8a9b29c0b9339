//! A row that is accepted has what an import needs, and the API can read it or refuse it.
#![no_main]

use hookledger_wire::import_file;
use hookledger_wire::requests::{self, WebhookSettings};

libfuzzer_sys::fuzz_target!(|text: &str| {
    for settings in import_file::parse(text).into_iter().flatten().filter_map(|row| row.settings.ok()) {
        match requests::parse::<WebhookSettings>(&serde_json::to_string(&settings).unwrap()) {
            Ok(read) => {
                assert!(read.merchant_id.is_some() && read.url.is_some() && read.external_id.flatten().is_some())
            }
            Err(problem) => assert_eq!(problem.status, 422),
        }
    }
});
