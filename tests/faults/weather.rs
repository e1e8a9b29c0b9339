//! Decides which calls go wrong, and remembers enough to tell whether an interrupted attempt had a cause.

use hookledger_core::time::{SECOND, Time};
use hookledger_local::cloud::{Call, Cloud};
use hookledger_local::functions::Function;
use hookledger_tests::faults::Fault;
use rand::{RngExt, rngs::StdRng, seq::IndexedRandom};
use std::collections::{BTreeMap, HashMap};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::time::Duration;

const SENDER_TIMEOUT: Duration = Duration::from_secs(30);
/// A write that is struck this near a sender's end may have no time for another try.
const LAST_MOMENTS: Duration = Duration::from_secs(6);

pub struct Weather {
    dice: StdRng,
    /// The share of calls that go wrong.
    pub rate: f64,
    /// Every call to this service is slow, or stalls.
    pub sluggish: Option<&'static str>,
    pub struck: BTreeMap<Fault, usize>,
    /// Each invocation is a task of its own.
    senders: HashMap<tokio::task::Id, Sender>,
    digest: DefaultHasher,
}

/// One invocation of the sender.
struct Sender {
    began: Time,
    /// The text of its writes, which names the deliveries.
    wrote: String,
    /// It was killed, or DynamoDB kept failing it until its time was up.
    cut_short: bool,
}

impl Weather {
    pub fn new(mut dice: StdRng) -> Self {
        let rate = *[0.02, 0.1, 0.25].choose(&mut dice).unwrap();
        let sluggish =
            dice.random_bool(0.3).then(|| *["scheduler", "scheduler", "sqs", "sns"].choose(&mut dice).unwrap());
        Self { dice, rate, sluggish, struck: BTreeMap::new(), senders: HashMap::new(), digest: DefaultHasher::new() }
    }

    pub fn clear_up(&mut self) {
        (self.rate, self.sluggish) = (0.0, None);
    }

    pub fn fault_for(&mut self, caller: Function, call: &Call, cloud: &Cloud) -> Option<Fault> {
        let fault = if self.sluggish == Some(call.service) {
            [Fault::Slow, Fault::Stalled].choose(&mut self.dice).copied()
        } else if self.dice.random_bool(self.rate) {
            Fault::ALL.into_iter().filter(|fault| fault.fits(call)).collect::<Vec<_>>().choose(&mut self.dice).copied()
        } else {
            None
        };
        fault.inspect(|fault| *self.struck.entry(*fault).or_default() += 1);
        (cloud.now(), caller, &call.operation, fault.map(|fault| fault as u8)).hash(&mut self.digest);
        if caller == Function::Sender {
            self.watch_sender(call, fault, cloud.now());
        }
        fault
    }

    fn watch_sender(&mut self, call: &Call, fault: Option<Fault>, now: Time) {
        let new = || Sender { began: now, wrote: String::new(), cut_short: false };
        let sender = self.senders.entry(tokio::task::id()).or_insert_with(new);
        if call.operation == "BatchExecuteStatement" {
            sender.wrote += &String::from_utf8_lossy(&call.body);
        }
        let at_the_end = now.since(sender.began) >= SENDER_TIMEOUT - LAST_MOMENTS;
        sender.cut_short |= matches!(fault, Some(Fault::DiedBefore | Fault::DiedAfter))
            || fault.is_some() && call.service == "dynamodb" && at_the_end;
    }

    /// Whether the sender that claimed the delivery at that time was cut short.
    pub fn explains_interruption(&self, delivery: &str, claimed_at: Time) -> bool {
        self.senders.values().any(|sender| {
            let lifetime = sender.began..sender.began + SENDER_TIMEOUT + SECOND;
            sender.cut_short && lifetime.contains(&claimed_at) && sender.wrote.contains(delivery)
        })
    }

    pub fn digest(&self) -> u64 {
        self.digest.finish()
    }
}
