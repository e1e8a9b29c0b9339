//! A list's query string, cursor and dates included. An accepted cursor names the position that it spells, and an
//! accepted time can be written and read back.
#![no_main]

use hookledger_core::time::Time;
use hookledger_wire::queries::{self, DeliveryFilter, MAX_LIMIT};

libfuzzer_sys::fuzz_target!(|text: &str| {
    let Ok((filter, paging)) = queries::parse_list::<DeliveryFilter>(text) else { return };
    let typed = paging.cursor.as_deref().map(|cursor| cursor.trim().to_lowercase());
    if let Ok(position) = paging.position() {
        assert_eq!(position.map(|position| position.to_string()), typed);
    }
    if let Ok(within) = paging.position_within() {
        // The count may be typed with a sign or with zeros before it.
        let spelled = typed.as_deref().map(|typed| {
            let (entry, shown) = typed.split_once('.').unwrap();
            (entry.to_owned(), shown.parse::<usize>().unwrap())
        });
        assert_eq!(within.map(|(entry, shown)| (entry.to_string(), shown)), spelled);
    }
    assert!(paging.limit().ok().is_none_or(|limit| (1..=MAX_LIMIT).contains(&limit)));
    for moment in [filter.from, filter.to].into_iter().flatten() {
        assert!(moment.first <= moment.last);
        assert_eq!(moment.last.to_string().parse::<Time>().ok(), Some(moment.last));
    }
});
