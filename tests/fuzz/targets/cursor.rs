//! A list's query string, cursor and dates included. An accepted cursor is one that could have been issued.
#![no_main]

use hookledger_wire::queries::{self, RowFilter};

libfuzzer_sys::fuzz_target!(|text: &str| {
    let Ok((filter, paging)) = queries::parse_list::<RowFilter>(text) else { return };
    if let (Ok(Some(position)), Some(cursor)) = (paging.position(), &paging.cursor) {
        assert_eq!(position.to_string(), cursor.trim().to_lowercase());
        assert!(position.time().to_string().ends_with('Z'));
    }
    assert!(paging.position_within().is_err() || paging.position().is_err() || paging.cursor.is_none());
    assert!([filter.from, filter.to].iter().flatten().all(|moment| moment.first <= moment.last));
});
