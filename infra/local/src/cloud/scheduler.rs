//! EventBridge Scheduler's one-time schedules with an SQS target.

use super::{Answer, Call, Cloud, Reply};
use crate::disk::Disk;
use crate::template::{ACCOUNT, REGION, Template, physical_name, text};
use anyhow::Result;
use hookledger_core::time::Time;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use std::collections::{BTreeMap, HashSet};
use std::time::Duration;

const KIND: &str = "schedule";

#[derive(Serialize, Deserialize)]
struct Schedule {
    name: String,
    at: Time,
    queue: String,
    input: String,
}

pub(super) struct Schedules {
    groups: Vec<String>,
    names: HashSet<String>,
    waiting: BTreeMap<(Time, String), Schedule>,
}

impl Schedules {
    pub(super) fn open(template: &Template, disk: &Disk) -> Result<Self> {
        let groups = template.of_type("AWS::Scheduler::ScheduleGroup").map(|(id, _)| physical_name(id)).collect();
        let mut schedules = Self { groups, names: HashSet::new(), waiting: BTreeMap::new() };
        disk.load(KIND)?.into_iter().for_each(|schedule| schedules.add(schedule));
        Ok(schedules)
    }

    fn add(&mut self, schedule: Schedule) {
        self.names.insert(schedule.name.clone());
        self.waiting.insert((schedule.at, schedule.name.clone()), schedule);
    }
}

fn is_name(text: &str, punctuation: &[u8]) -> bool {
    (1..=64).contains(&text.len())
        && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || punctuation.contains(&byte))
}

impl Cloud {
    pub(super) fn create_schedule(&self, call: &Call) -> Answer {
        let request: Value = serde_json::from_slice(&call.body)?;
        let (name, group) = (call.path.trim_start_matches("/schedules/"), text(&request["GroupName"]));
        let require =
            |holds: bool, why: &str| if holds { Ok(()) } else { Err(Reply::error(400, "ValidationException", why)) };
        require(is_name(name, b"-_."), "A name is 1 to 64 of [0-9a-zA-Z-_.].")?;
        require(
            request["ClientToken"].as_str().is_none_or(|token| is_name(token, b"-_")),
            "A ClientToken is 1 to 64 of [0-9a-zA-Z-_].",
        )?;
        require(request["FlexibleTimeWindow"]["Mode"] == "OFF", "FlexibleTimeWindow must be OFF here.")?;
        require(
            request["ActionAfterCompletion"] == "DELETE",
            "A finished schedule would stay, and count against the quota.",
        )?;
        require(request["Target"]["RoleArn"].is_string(), "The target needs a RoleArn.")?;
        require(request["Target"].get("SqsParameters").is_none(), "SqsParameters are for FIFO queues.")?;
        let queue = self.queues.get(&text(&request["Target"]["Arn"])).map(|queue| queue.name.clone());
        require(queue.is_some(), "The target must be one of the stack's queues.")?;
        let expression = text(&request["ScheduleExpression"]);
        let civil =
            expression.strip_prefix("at(").and_then(|rest| rest.strip_suffix(')')).filter(|civil| civil.len() == 19);
        let at = civil.and_then(|civil| format!("{civil}Z").parse::<Time>().ok());
        require(at.is_some(), "The expression must be at(yyyy-mm-ddThh:mm:ss).")?;
        require(at > Some(self.now()), "The time is in the past.")?;

        let mut schedules = self.schedules.lock();
        if !schedules.groups.contains(&group) {
            return Err(Reply::error(404, "ResourceNotFoundException", "The schedule group does not exist."));
        }
        if schedules.names.contains(name) {
            return Err(Reply::error(409, "ConflictException", "A schedule with this name exists."));
        }
        let input = text(&request["Target"]["Input"]);
        let schedule =
            Schedule { name: name.into(), at: at.unwrap_or_default(), queue: queue.unwrap_or_default(), input };
        self.disk.apply(KIND, [(name, Some(&schedule))])?;
        schedules.add(schedule);
        self.meter.usage().schedules += 1;
        Ok(Reply::json(
            &json!({"ScheduleArn": format!("arn:aws:scheduler:{REGION}:{ACCOUNT}:schedule/{group}/{name}")}),
        ))
    }

    pub(super) fn fire_schedules(&self) -> Result<()> {
        let (now, mut schedules) = (self.now(), self.schedules.lock());
        let (mut names, mut messages) = (Vec::new(), Vec::new());
        while let Some(due) = schedules.waiting.first_entry().filter(|entry| entry.get().at <= now) {
            let Schedule { name, queue, input, .. } = due.remove();
            self.meter.sqs_request(input.len(), false);
            messages.extend(
                self.queues.get(&queue).map(|queue| self.queues.message(queue, input.into(), "", Duration::ZERO, 0)),
            );
            schedules.names.remove(&name);
            names.push(name);
        }
        if names.is_empty() {
            return Ok(());
        }
        self.queues.send(messages)?;
        self.disk.apply::<Schedule>(KIND, names.iter().map(|name| (name.as_str(), None)))
    }

    /// When the next schedule fires or the next hidden message shows, if anything is waiting.
    pub fn next_wake_up(&self) -> Option<Time> {
        let schedule = self.schedules.lock().waiting.keys().next().map(|(at, _)| *at);
        self.queues.all().filter_map(|queue| queue.next_visible()).chain(schedule).min()
    }
}
