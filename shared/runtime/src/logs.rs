//! One line of JSON for each log event, and CloudWatch's embedded format for metrics.

use hookledger_service::{Clock, SystemClock, metrics};
use serde_json::{Map, Value, json};
use std::io::Write;
use tracing::field::{Field, Visit};
use tracing::{Event, Level, Subscriber, span};
use tracing_subscriber::layer::{Context, Layer, SubscriberExt};
use tracing_subscriber::registry::{LookupSpan, Registry};

/// Sends this project's events to `layer`. Those of libraries are off, since they can hold URLs and bodies.
pub fn install(layer: impl Layer<Registry> + Send + Sync) {
    let ours = tracing_subscriber::filter::Targets::new().with_target("hookledger", Level::INFO);
    let _already_set = tracing::subscriber::set_global_default(Registry::default().with(layer).with(ours));
}

/// Writes the line to standard output, which Lambda sends to CloudWatch. A failed write is ignored.
pub fn to_stdout(line: &Line) {
    let _closed = std::io::stdout().lock().write_all(&line.to_json());
}

/// The fields of one log event.
#[derive(Clone, Default)]
pub struct Line(pub Map<String, Value>);

impl Line {
    /// The line as a JSON object, with a newline after it.
    pub fn to_json(&self) -> Vec<u8> {
        let mut json = serde_json::to_vec(&self.0).unwrap_or_default();
        json.push(b'\n');
        json
    }
}

impl Visit for Line {
    fn record_u64(&mut self, field: &Field, value: u64) {
        self.0.insert(field.name().into(), value.into());
    }

    fn record_str(&mut self, field: &Field, value: &str) {
        self.0.insert(field.name().into(), value.into());
    }

    fn record_debug(&mut self, field: &Field, value: &dyn std::fmt::Debug) {
        self.0.insert(field.name().into(), format!("{value:?}").into());
    }
}

/// A tracing layer that turns each event, with its span's fields, into a [`Line`].
pub struct JsonLines<W> {
    stack: String,
    write: W,
}

impl<W: Fn(&Line)> JsonLines<W> {
    /// `stack` is the dimension of the metrics, and `write` gets each line.
    pub fn new(stack: &str, write: W) -> Self {
        Self { stack: stack.to_owned(), write }
    }

    /// The stack is the only dimension, because each value of one is billed as a metric.
    fn embedded_metrics(&self, line: &Line) -> Line {
        let counters = line.0.get("counters").and_then(Value::as_str).unwrap_or_default();
        let mut fields: Map<_, _> = serde_json::from_str(counters).unwrap_or_default();
        let names: Vec<_> = fields.keys().map(|name| json!({"Name": name})).collect();
        let directive = json!({"Namespace": "hookledger", "Dimensions": [["Stack"]], "Metrics": names});
        fields
            .insert("_aws".into(), json!({"Timestamp": SystemClock.now().millis(), "CloudWatchMetrics": [directive]}));
        fields.insert("Stack".into(), self.stack.clone().into());
        Line(fields)
    }
}

impl<S: Subscriber + for<'a> LookupSpan<'a>, W: Fn(&Line) + 'static> Layer<S> for JsonLines<W> {
    fn on_new_span(&self, attributes: &span::Attributes<'_>, id: &span::Id, context: Context<'_, S>) {
        let mut fields = Line::default();
        attributes.record(&mut fields);
        context.span(id).inspect(|span| span.extensions_mut().insert(fields));
    }

    fn on_event(&self, event: &Event<'_>, context: Context<'_, S>) {
        let mut line =
            context.event_span(event).and_then(|span| span.extensions().get::<Line>().cloned()).unwrap_or_default();
        event.record(&mut line);
        if event.metadata().target() == metrics::TARGET {
            line = self.embedded_metrics(&line);
        } else if *event.metadata().level() != Level::INFO {
            line.0.insert("level".into(), event.metadata().level().as_str().into());
        }
        (self.write)(&line);
    }
}
