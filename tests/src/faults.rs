//! The ways in which a call to AWS can go wrong, and a network that holds every call to its function's role.

use crate::iam::{self, Need};
use hookledger_local::cloud::{Call, Cloud, Reply};
use hookledger_local::functions::Function;
use hookledger_local::network::{Lost, Network};
use hookledger_local::template::Template;
use parking_lot::Mutex;
use serde_json::{Value, json};
use std::collections::HashMap;
use std::{sync::LazyLock, time::Duration};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fault {
    FailedBefore,
    AppliedButFailed,
    ReplyLost,
    Throttled,
    /// The first half of a batch is refused inside a successful call.
    PartialBatch,
    TransactionConflict,
    /// A read that did not ask for consistency misses every other item.
    StaleRead,
    /// A message or a schedule arrives twice.
    Duplicated,
    /// A schedule is confirmed and never fires.
    WakeUpLost,
    WakeUpLate,
    /// The call takes a while, so that others overtake it.
    Slow,
    /// The call is applied, and its reply comes after the SDK has given up on it.
    Stalled,
    DiedBefore,
    DiedAfter,
}

impl Fault {
    pub const ALL: [Self; 14] = [
        Self::FailedBefore,
        Self::AppliedButFailed,
        Self::ReplyLost,
        Self::Throttled,
        Self::PartialBatch,
        Self::TransactionConflict,
        Self::StaleRead,
        Self::Duplicated,
        Self::WakeUpLost,
        Self::WakeUpLate,
        Self::Slow,
        Self::Stalled,
        Self::DiedBefore,
        Self::DiedAfter,
    ];

    pub fn fits(self, call: &Call) -> bool {
        let operation = call.operation.as_str();
        match self {
            Self::PartialBatch => matches!(operation, "BatchExecuteStatement" | "BatchGetItem" | "SendMessageBatch"),
            Self::TransactionConflict => matches!(operation, "BatchExecuteStatement" | "ExecuteTransaction"),
            Self::StaleRead => operation == "Query",
            Self::Duplicated | Self::WakeUpLate => matches!(operation, "SendMessageBatch" | "CreateSchedule"),
            Self::WakeUpLost => operation == "CreateSchedule",
            _ => true,
        }
    }

    async fn strike(self, call: Call, cloud: &Cloud) -> Result<Reply, Lost> {
        let mut body: Value = serde_json::from_slice(&call.body).unwrap_or_default();
        let failed = Reply::error(500, "InternalServerError", "injected");
        Ok(match (self, call.operation.as_str()) {
            (Self::FailedBefore, _) => failed,
            (Self::Throttled, _) => Reply::error(400, "ThrottlingException", "injected"),
            (Self::DiedBefore, _) => return Err(Lost::Function),
            (Self::AppliedButFailed | Self::ReplyLost | Self::DiedAfter, _) => {
                cloud.handle(&call).await;
                return if self == Self::AppliedButFailed {
                    Ok(failed)
                } else {
                    Err(if self == Self::DiedAfter { Lost::Function } else { Lost::Connection })
                };
            }
            (Self::Stalled, _) => {
                cloud.handle(&call).await;
                std::future::pending().await
            }
            (Self::Slow, _) => {
                tokio::time::sleep(Duration::from_millis(900)).await;
                let reply = cloud.handle(&call).await;
                tokio::time::sleep(Duration::from_millis(900)).await;
                reply
            }
            (Self::TransactionConflict, "ExecuteTransaction") => {
                let cancelled = json!({"__type": "TransactionCanceledException", "CancellationReasons": [{"Code": "TransactionConflict"}]});
                Reply { status: 400, ..Reply::json(&cancelled) }
            }
            (Self::TransactionConflict, _) => half_refused(&call, body, "TransactionConflict", cloud).await,
            (Self::PartialBatch, _) => half_refused(&call, body, "ThrottlingError", cloud).await,
            (Self::StaleRead, _) => {
                let mut reply = send(&call, &body, cloud).await;
                if body["ConsistentRead"] != true {
                    reply["Items"] = reply["Items"].as_array().unwrap().iter().skip(1).step_by(2).cloned().collect();
                }
                Reply::json(&reply)
            }
            (Self::Duplicated, _) => {
                cloud
                    .handle(&Call {
                        path: call.path.clone() + if call.service == "scheduler" { "-twin" } else { "" },
                        ..call.clone()
                    })
                    .await;
                cloud.handle(&call).await
            }
            (Self::WakeUpLost, _) => Reply::json(&json!({"ScheduleArn": "lost"})),
            (Self::WakeUpLate, "CreateSchedule") => {
                let at: hookledger_core::time::Time =
                    format!("{}Z", &body["ScheduleExpression"].as_str().unwrap()[3..22]).parse().unwrap();
                body["ScheduleExpression"] = (at + Duration::from_secs(59)).format("at(%Y-%m-%dT%H:%M:%S)").into();
                cloud.handle(&Call { body: body.to_string().into(), ..call }).await
            }
            (Self::WakeUpLate, _) => {
                for entry in body["Entries"].as_array_mut().unwrap() {
                    entry["DelaySeconds"] = (entry["DelaySeconds"].as_u64().unwrap_or(0) + 150).min(900).into();
                }
                cloud.handle(&Call { body: body.to_string().into(), ..call }).await
            }
        })
    }
}

async fn send(call: &Call, body: &Value, cloud: &Cloud) -> Value {
    serde_json::from_slice(&cloud.handle(&Call { body: body.to_string().into(), ..call.clone() }).await.body).unwrap()
}

async fn half_refused(call: &Call, mut body: Value, code: &str, cloud: &Cloud) -> Reply {
    let table = body["RequestItems"].as_object().and_then(|tables| tables.keys().next().cloned()).unwrap_or_default();
    let list = match call.operation.as_str() {
        "BatchGetItem" => &mut body["RequestItems"][&table]["Keys"],
        "SendMessageBatch" => &mut body["Entries"],
        _ => &mut body["Statements"],
    };
    let list = list.as_array_mut().unwrap();
    let refused: Vec<_> = list.drain(..list.len().div_ceil(2)).collect();
    let mut reply = if list.is_empty() { json!({}) } else { send(call, &body, cloud).await };
    match call.operation.as_str() {
        "BatchGetItem" => reply["UnprocessedKeys"] = json!({table: {"Keys": refused}}),
        "SendMessageBatch" => {
            reply["Failed"] =
                refused.iter().map(|entry| json!({"Id": entry["Id"], "Code": code, "SenderFault": false})).collect()
        }
        _ => {
            let applied = reply["Responses"].as_array().cloned().unwrap_or_default();
            reply["Responses"] = refused.iter().map(|_| json!({"Error": {"Code": code}})).chain(applied).collect();
        }
    }
    Reply::json(&reply)
}

type Plan = Box<dyn FnMut(Function, &Call) -> Option<Fault> + Send>;

#[derive(Default)]
pub struct WatchedNetwork {
    plan: Mutex<Option<Plan>>,
    /// Each function's calls, by operation.
    pub calls: Mutex<HashMap<(Function, String), usize>>,
    /// Calls that AWS would have refused: outside the caller's role, or outside a service's limits.
    pub violations: Mutex<Vec<String>>,
}

static ROLES: LazyLock<HashMap<Function, Vec<Need>>> = LazyLock::new(|| {
    let template = Template::resolve(&Default::default(), "").unwrap();
    Function::ALL.iter().map(|function| (*function, iam::grants(&template, &format!("{function}Role")))).collect()
});

impl WatchedNetwork {
    pub fn plan(&self, plan: impl FnMut(Function, &Call) -> Option<Fault> + Send + 'static) {
        *self.plan.lock() = Some(Box::new(plan));
    }

    pub fn heal(&self) {
        *self.plan.lock() = None;
    }

    /// Strikes the `nth` call, counted from 1, that `function` makes of `operation`.
    pub fn strike(&self, function: Function, operation: &'static str, nth: usize, fault: Fault) {
        let mut seen = 0;
        self.plan(move |caller, call| {
            let matching = caller == function && call.operation == operation;
            seen += usize::from(matching);
            (matching && seen == nth).then_some(fault)
        });
    }

    /// Strikes every such call, until [`Self::heal`].
    pub fn outage(&self, function: Function, operation: &'static str) {
        self.plan(move |caller, call| {
            (caller == function && call.operation == operation).then_some(Fault::FailedBefore)
        });
    }

    pub fn count(&self, function: Function, operation: &str) -> usize {
        self.calls.lock().get(&(function, operation.into())).copied().unwrap_or_default()
    }
}

#[async_trait::async_trait]
impl Network for WatchedNetwork {
    async fn carry(&self, caller: Option<Function>, call: Call, cloud: &Cloud) -> Result<Reply, Lost> {
        let Some(caller) = caller else { return Ok(cloud.handle(&call).await) };
        *self.calls.lock().entry((caller, call.operation.clone())).or_default() += 1;
        let denied = iam::needs(&call).into_iter().filter(|need| !iam::allows(&ROLES[&caller], need));
        self.violations.lock().extend(denied.map(|(action, arn)| format!("{caller} may not {action} on {arn}")));

        let fault = self.plan.lock().as_mut().and_then(|plan| plan(caller, &call));
        if let Some(fault) = fault {
            return fault.strike(call, cloud).await;
        }
        let reply = cloud.handle(&call).await;
        let text = String::from_utf8_lossy(&reply.body);
        if ["ValidationException", "ValidationError", "com.amazonaws.sqs#", "\"SenderFault\":true"]
            .iter()
            .any(|refusal| text.contains(refusal))
        {
            self.violations.lock().push(format!("{caller}'s {} was refused: {text}", call.operation));
        }
        Ok(reply)
    }
}
