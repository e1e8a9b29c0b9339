//! What the end-to-end tests, the fault simulation and the benchmarks share.

pub mod client;
pub mod damage;
pub mod faults;
pub mod iam;
pub mod receiver;
pub mod world;

/// An event of about 1 KB, on which the billing budget is defined.
pub fn event_1k(merchant_id: &str, number: usize) -> String {
    let event = include_str!("../events/payment-1k.json").trim();
    event.replace("mer_7Q2x9KfD", merchant_id).replace("evt_01JH8Z3K5V", &format!("evt_{number:010}"))
}

/// Random letters and digits, which compress by only a quarter.
pub fn filler(bytes: usize) -> String {
    rand::distr::SampleString::sample_string(&rand::distr::Alphanumeric, &mut rand::rng(), bytes)
}
