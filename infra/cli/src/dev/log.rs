//! The functions' log lines, made readable.

use hookledger_core::time::Time;
use hookledger_local::{cloud::Meter, template};
use hookledger_runtime::logs::{self, JsonLines, Line};
use hookledger_service::{Clock, SystemClock};
use std::io::Write;
use std::sync::mpsc;

/// Lines beyond this are dropped, so that a terminal or pipe that is not read cannot stop deliveries.
const BACKLOG: usize = 50_000;

pub fn install() {
    let (lines, backlog) = mpsc::sync_channel::<String>(BACKLOG);
    std::thread::spawn(move || {
        for first in &backlog {
            let text: String = std::iter::once(first).chain(backlog.try_iter()).collect();
            let _closed = std::io::stdout().write_all(text.as_bytes());
            std::thread::sleep(std::time::Duration::from_millis(10));
        }
    });
    logs::install(JsonLines::new(template::STACK, move |line: &Line| {
        Meter::logged(line.to_json().len());
        if !line.0.contains_key("_aws") {
            let _full = lines.try_send(format!("{} {}\n", SystemClock.now().format("%T"), describe(line)));
        }
    }));
}

fn describe(Line(fields): &Line) -> String {
    // Publishers' text must not reach the terminal as control characters.
    let field =
        |name: &str| fields.get(name).map(template::text).unwrap_or_default().replace(char::is_control, "\u{fffd}");
    if !fields.contains_key("attempt") {
        let details = fields.keys().filter(|name| !["message", "level", "request_id"].contains(&name.as_str()));
        return details.fold(field("message"), |line, name| format!("{line}  {name}={}", field(name)));
    }
    let retry = field("retry_at").parse::<Time>().map(|at| at.format(", retry at %T UTC")).unwrap_or_default();
    let status = field("status").replace("retry_scheduled", "retrying");
    let [id, event, attempt, result, ms] = ["delivery_id", "event", "attempt", "result", "ms"].map(field);
    format!("{status:<13} {id}  {event}  attempt {attempt}: {result} in {ms} ms{retry}")
}
