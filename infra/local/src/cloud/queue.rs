//! Standard queues that follow the service's clock, survive a restart, and are fair between message groups.

use crate::clock::MovableClock;
use crate::disk::Disk;
use crate::template::{Template, name_in, number, physical_name};
use anyhow::Result;
use hookledger_core::time::Time;
use hookledger_service::Clock;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, BTreeSet, HashMap, VecDeque};
use std::{sync::Arc, time::Duration};
use tokio::sync::Notify;

const KIND: &str = "message";
/// With this many messages in flight, a group goes behind the quiet ones.
const NOISY: usize = 30;

/// A message on a local queue.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Message {
    pub queue: String,
    pub id: String,
    pub body: Arc<str>,
    /// Empty for none.
    pub group: Arc<str>,
    pub sent_at: Time,
    pub visible_at: Time,
    pub hops: u8,
    #[serde(skip)]
    pub receives: u32,
    /// With `receives`, its receipt handle.
    #[serde(skip)]
    pub serial: u64,
}

/// How many of a queue's messages are in each state. Unlike SQS's, these counts are exact.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Counts {
    pub ready: usize,
    pub delayed: usize,
    pub in_flight: usize,
}

/// One local queue, with the visibility timeout and the dead-letter queue that the template gives it.
pub struct Queue {
    pub name: String,
    visibility: Duration,
    /// The dead-letter queue, and the receives after which a message goes there.
    redrive: Option<(String, u32)>,
    state: Mutex<State>,
    pub(crate) arrived: Notify,
}

#[derive(Default)]
struct State {
    next_serial: u64,
    messages: HashMap<u64, Message>,
    /// Delayed and in-flight messages, by the time they become visible.
    hidden: BTreeSet<(Time, u64)>,
    groups: HashMap<Arc<str>, Group>,
    /// The first ready message of each group.
    heads: BTreeSet<u64>,
    in_flight: usize,
}

#[derive(Default)]
struct Group {
    ready: VecDeque<u64>,
    in_flight: usize,
}

impl State {
    fn add(&mut self, mut message: Message, now: Time) {
        self.next_serial += 1;
        (message.serial, message.receives) = (self.next_serial, 0);
        let (serial, visible_at) = (message.serial, message.visible_at);
        self.messages.insert(serial, message);
        if visible_at > now {
            self.hidden.insert((visible_at, serial));
        } else {
            self.make_ready(serial);
        }
    }

    fn make_ready(&mut self, serial: u64) {
        let group = self.groups.entry(self.messages[&serial].group.clone()).or_default();
        if group.ready.is_empty() {
            self.heads.insert(serial);
        }
        group.ready.push_back(serial);
    }

    fn is_noisy(&self, serial: u64) -> bool {
        let group = &self.messages[&serial].group;
        !group.is_empty() && self.groups[group].in_flight >= NOISY
    }

    fn pop_ready(&mut self) -> Option<u64> {
        let serial = *self.heads.iter().find(|serial| !self.is_noisy(**serial)).or(self.heads.first())?;
        self.heads.remove(&serial);
        let group = self.groups.get_mut(&self.messages[&serial].group)?;
        group.ready.pop_front();
        group.in_flight += 1;
        self.in_flight += 1;
        self.heads.extend(group.ready.front());
        Some(serial)
    }

    /// A received message is no longer in flight.
    fn land(&mut self, name: &Arc<str>) {
        self.in_flight -= 1;
        if let Some(group) = self.groups.get_mut(name) {
            group.in_flight -= 1;
            if group.in_flight == 0 && group.ready.is_empty() {
                self.groups.remove(name);
            }
        }
    }

    fn release_due(&mut self, now: Time) {
        while let Some(&(at, serial)) = self.hidden.first().filter(|(at, _)| *at <= now) {
            self.hidden.remove(&(at, serial));
            let Message { group, receives, .. } = self.messages[&serial].clone();
            if receives > 0 {
                self.land(&group);
            }
            self.make_ready(serial);
        }
    }
}

impl Queue {
    /// How many messages it holds now.
    pub fn counts(&self) -> Counts {
        let state = self.state.lock();
        Counts {
            ready: state.messages.len() - state.hidden.len(),
            delayed: state.hidden.len() - state.in_flight,
            in_flight: state.in_flight,
        }
    }

    pub(super) fn next_visible(&self) -> Option<Time> {
        self.state.lock().hidden.first().map(|(at, _)| *at)
    }

    pub(crate) fn only_noisy_are_ready(&self) -> bool {
        let state = self.state.lock();
        state.heads.iter().all(|serial| state.is_noisy(*serial))
    }
}

/// All of the stack's local queues.
pub struct Queues {
    queues: BTreeMap<String, Queue>,
    disk: Arc<Disk>,
    clock: Arc<MovableClock>,
}

impl Queues {
    /// Messages that were in flight when the process died are ready again.
    pub(super) fn open(template: &Template, disk: Arc<Disk>, clock: Arc<MovableClock>) -> Result<Self> {
        let mut queues = BTreeMap::new();
        for (id, properties) in template.of_type("AWS::SQS::Queue") {
            let redrive = match &properties["RedrivePolicy"]["deadLetterTargetArn"].as_str() {
                Some(target) => {
                    Some((name_in(target).to_owned(), number(&properties["RedrivePolicy"]["maxReceiveCount"])? as u32))
                }
                None => None,
            };
            let (name, visibility) =
                (physical_name(id), Duration::from_secs(number(&properties["VisibilityTimeout"])?));
            queues.insert(
                name.clone(),
                Queue { name, visibility, redrive, state: Mutex::default(), arrived: Notify::new() },
            );
        }
        let queues = Self { queues, disk, clock };
        queues.admit(queues.disk.load(KIND)?);
        Ok(queues)
    }

    /// By name, URL or ARN.
    pub fn get(&self, queue: &str) -> Option<&Queue> {
        self.queues.get(name_in(queue))
    }

    /// Every queue, in the order of their names.
    pub fn all(&self) -> impl Iterator<Item = &Queue> {
        self.queues.values()
    }

    /// Makes a message that becomes visible after `delay`. It is not queued until it is given to [`Self::send`].
    pub fn message(&self, queue: &Queue, body: Arc<str>, group: &str, delay: Duration, hops: u8) -> Message {
        let (id, now) = (new_message_id(), self.clock.now());
        Message {
            queue: queue.name.clone(),
            id,
            body,
            group: group.into(),
            sent_at: now,
            visible_at: now + delay,
            hops,
            receives: 0,
            serial: 0,
        }
    }

    /// The messages are on disk before this returns.
    pub fn send(&self, messages: Vec<Message>) -> Result<()> {
        self.disk.apply(KIND, messages.iter().map(|message| (message.id.as_str(), Some(message))))?;
        self.admit(messages);
        Ok(())
    }

    fn admit(&self, messages: Vec<Message>) {
        let now = self.clock.now();
        let mut messages = messages.into_iter().peekable();
        while let Some(queue) = messages.peek().and_then(|message| self.get(&message.queue)) {
            let mut state = queue.state.lock();
            while let Some(message) = messages.next_if(|message| message.queue == queue.name) {
                state.add(message, now);
            }
            queue.arrived.notify_waiters();
        }
    }

    /// Takes up to `most` ready messages, and hides them for `visibility` or the queue's own timeout. A message that
    /// has used up its receives goes to the dead-letter queue instead.
    pub fn receive(&self, queue: &Queue, most: usize, visibility: Option<Duration>) -> Result<Vec<Message>> {
        let (now, mut state) = (self.clock.now(), queue.state.lock());
        state.release_due(now);
        let (mut received, mut dead) = (Vec::new(), Vec::new());
        while received.len() < most
            && let Some(serial) = state.pop_ready()
            && let Some(mut message) = state.messages.remove(&serial)
        {
            match &queue.redrive {
                Some((target, max_receives)) if message.receives >= *max_receives => {
                    state.land(&message.group);
                    dead.push(Message { queue: target.clone(), ..message });
                }
                _ => {
                    (message.receives, message.visible_at) =
                        (message.receives + 1, now + visibility.unwrap_or(queue.visibility));
                    state.hidden.insert((message.visible_at, serial));
                    received.push(message.clone());
                    state.messages.insert(serial, message);
                }
            }
        }
        drop(state);
        if !dead.is_empty() {
            self.send(dead)?;
        }
        Ok(received)
    }

    /// Each receipt is a serial and a count of receives. As on SQS, an outdated one may delete nothing.
    pub fn delete(&self, queue: &Queue, receipts: impl IntoIterator<Item = (u64, u32)>) -> Result<()> {
        let (mut state, mut deleted) = (queue.state.lock(), Vec::new());
        for (serial, receives) in receipts {
            let hidden_until = state
                .messages
                .get(&serial)
                .filter(|message| receives > 0 && message.receives == receives)
                .map(|message| message.visible_at);
            if hidden_until.is_some_and(|at| state.hidden.remove(&(at, serial)))
                && let Some(message) = state.messages.remove(&serial)
            {
                state.land(&message.group);
                deleted.push(message.id);
            }
        }
        drop(state);
        self.disk.apply::<Message>(KIND, deleted.iter().map(|id| (id.as_str(), None)))
    }

    /// Deletes all of the queue's messages, even those that are delayed or in flight.
    pub fn purge(&self, queue: &Queue) -> Result<()> {
        let mut state = queue.state.lock();
        let next_serial = state.next_serial;
        let purged = std::mem::replace(&mut *state, State { next_serial, ..State::default() });
        self.disk.apply::<Message>(KIND, purged.messages.values().map(|message| (message.id.as_str(), None)))
    }

    pub(super) fn release_due(&self) {
        for queue in self.all() {
            let mut state = queue.state.lock();
            state.release_due(self.clock.now());
            if !state.heads.is_empty() {
                queue.arrived.notify_waiters();
            }
        }
    }
}

pub(crate) fn new_message_id() -> String {
    let hex = format!("{:032x}", hookledger_core::id::Uid::random().number());
    format!("{}-{}-{}-{}-{}", &hex[..8], &hex[8..12], &hex[12..16], &hex[16..20], &hex[20..])
}
