//! Publishes a JSON Lines file of any length, holding only a few batches at a time.

use crate::api::{Api, Reply};
use crate::exit::{Failure, is_transient_status};
use crate::input;
use crate::output::{self, Output};
use anyhow::{Context, Result, ensure};
use futures::{StreamExt, stream};
use hookledger_core::event::envelope::MAX_BATCH;
use hookledger_core::input::without_bom;
use hookledger_wire::views::{List, PublishResult};
use reqwest::Method;
use serde::Serialize;
use serde_json::value::RawValue;
use std::io::{self, BufRead, BufReader, Read};
use std::path::PathBuf;
use tokio::sync::mpsc;

/// Room for the largest payload, even in base64 inside an SNS notification.
const MAX_LINE_BYTES: usize = 1 << 20;
/// A batch is closed at this size, so with its last line it stays within 2 MiB.
const FULL_BATCH_BYTES: usize = 1 << 20;
const IN_FLIGHT: usize = 4;

struct Line {
    number: u64,
    event: Result<Box<RawValue>, String>,
}

#[derive(Default, Serialize)]
struct Tally {
    published: u64,
    duplicates: u64,
    failed: u64,
}

impl std::fmt::Display for Tally {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} published, {} duplicates, {} failed", self.published, self.duplicates, self.failed)
    }
}

pub async fn publish(api: &Api, out: Output, path: PathBuf, key: &str) -> Result<()> {
    let (source, size) = input::open(&path)?;
    let bar = output::progress(size);
    let (sender, mut batches) = mpsc::channel(1);
    let source = bar.wrap_read(source);
    // Not `spawn_blocking`: the runtime would wait for a read of standard input before it let an error end us.
    std::thread::spawn(move || {
        let reader = BufReader::new(input::UnixLineEnds::new(input::decoded(source)));
        let mut lines = Lines { reader, number: 0, started: false };
        let batches = std::iter::from_fn(|| lines.batch().map_err(|why| input::unreadable(&path, why)).transpose());
        batches.into_iter().try_for_each(|batch| sender.blocking_send(batch).ok())
    });
    let mut sent = stream::poll_fn(|context| batches.poll_recv(context))
        .map(async |batch| send(api, batch?, key).await)
        .buffered(IN_FLIGHT);

    let (mut tally, mut stopped) = (Tally::default(), Ok(()));
    while stopped.is_ok()
        && let Some(batch) = sent.next().await
    {
        stopped = batch.map(|results| {
            for (number, result) in results {
                match result {
                    Ok(false) => tally.published += 1,
                    Ok(true) => tally.duplicates += 1,
                    Err(why) => {
                        tally.failed += 1;
                        bar.suspend(|| output::note(format_args!("line {number}: {why}")));
                    }
                }
            }
        });
        bar.set_message(tally.to_string());
    }
    bar.finish_and_clear();
    let shown = out.show(&Reply::of(serde_json::to_string(&tally)?)?, |_| tally.to_string());
    stopped?;
    ensure!(tally.failed == 0, "{} of the lines were not published", tally.failed);
    shown
}

/// For each line's number: whether its event was a duplicate, or why it failed.
async fn send(api: &Api, batch: Vec<Line>, key: &str) -> Result<Vec<(u64, Result<bool, String>)>> {
    let events: Vec<_> = batch.iter().filter_map(|line| line.event.as_ref().ok()).collect();
    let (first, mut verdicts) = (batch[0].number, Vec::new());
    let unsettled = |verdict: &PublishResult| match verdict {
        PublishResult::Refused(problem) if is_transient_status(problem.status) => Some(problem.clone()),
        _ => None,
    };
    // An event's identity is the key and its position, so a retry sends the whole batch, and keeps the earlier results.
    let attempt = async || {
        let request = api.request(Method::POST, "/event/batch").header("idempotency-key", format!("{key}:{first}"));
        let fresh: List<PublishResult> = api.send(request.json(&events)).await?.view()?;
        ensure!(fresh.data.len() == events.len(), "the service did not answer for each event");
        let mut earlier = std::mem::take(&mut verdicts).into_iter();
        let kept = |fresh| earlier.next().filter(|verdict| unsettled(verdict).is_none()).unwrap_or(fresh);
        verdicts = fresh.data.into_iter().map(kept).collect();
        verdicts.iter().find_map(unsettled).map_or(Ok(()), |problem| Err(Failure::Refused(problem).into()))
    };
    if !events.is_empty() {
        api.retrying(attempt).await.with_context(|| {
            format!("stopped at line {first} (to finish, publish the same input with --idempotency-key {key})")
        })?;
    }
    let mut verdicts = verdicts.into_iter();
    let mut result = |_| match verdicts.next().expect("there is one for each event") {
        PublishResult::Accepted(event) => Ok(event.duplicate),
        PublishResult::Refused(problem) => Err(Failure::Refused(problem).to_string()),
    };
    Ok(batch.into_iter().map(|line| (line.number, line.event.and_then(&mut result))).collect())
}

struct Lines<R> {
    reader: R,
    number: u64,
    started: bool,
}

impl<R: BufRead> Lines<R> {
    /// Batches depend on nothing but the input, so the same input gives each event the same identity.
    fn batch(&mut self) -> io::Result<Option<Vec<Line>>> {
        let (mut batch, mut bytes) = (Vec::new(), 0);
        while batch.len() < MAX_BATCH
            && bytes < FULL_BATCH_BYTES
            && let Some(line) = self.next_filled()?
        {
            bytes += line.event.as_ref().map_or(0, |event| event.get().len());
            batch.push(line);
        }
        Ok((!batch.is_empty()).then_some(batch))
    }

    fn next_filled(&mut self) -> io::Result<Option<Line>> {
        loop {
            let mut bytes = Vec::new();
            if self.reader.by_ref().take(MAX_LINE_BYTES as u64).read_until(b'\n', &mut bytes)? == 0 {
                return Ok(None);
            }
            self.number += 1;
            let event = match std::str::from_utf8(&bytes).map(|text| without_bom(text).trim_end()) {
                _ if bytes.len() == MAX_LINE_BYTES && !bytes.ends_with(b"\n") => {
                    self.reader.skip_until(b'\n')?;
                    Err("is longer than 1 MiB".into())
                }
                Err(_) => Err("is not UTF-8 text".into()),
                Ok("") => continue,
                // Going on would publish whichever of its lines happen to be whole events.
                Ok(text) if !self.started && (text.trim_start() == "{" || text.trim_start().starts_with('[')) => {
                    return Err(io::Error::other("it is not JSON Lines; put one event on each line, as `jq -c` does"));
                }
                Ok(text) => {
                    serde_json::from_str(text).map_err(|why| format!("is not valid JSON, at column {}", why.column()))
                }
            };
            self.started = true;
            return Ok(Some(Line { number: self.number, event }));
        }
    }
}
