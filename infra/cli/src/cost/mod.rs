//! `hookledger cost`: a monthly bill, by service.

mod model;

use crate::output::{self, Output};
use anyhow::Result;
use comfy_table::{CellAlignment, Table, presets};
use hookledger_core::event::envelope::MAX_PAYLOAD_BYTES;
use hookledger_local::prices::{self, GIGABYTE, Units};
use hookledger_local::template::Template;
use model::Workload;
use serde_json::json;

const MINUTES_A_MONTH: f64 = 30.0 * 24.0 * 60.0;
/// TTL deletes this long after the retention ends.
const DAYS_UNTIL_DELETED: f64 = 7.0;
const CUSTOM_METRICS: f64 = 10.0;

#[derive(clap::Args)]
pub struct Args {
    /// Such as 5000000, 5,000,000 or 5M
    #[arg(long, value_name = "N", value_parser = count)]
    events_per_month: f64,
    /// Webhooks for each event
    #[arg(long, value_name = "F", default_value_t = 1, value_parser = clap::value_parser!(u32).range(1..=500))]
    fanout: u32,
    #[arg(long, value_name = "B", default_value = "1024", value_parser = payload_bytes)]
    payload_bytes: f64,
    /// The share of attempts that fail and are retried, such as 0.05 or 5%
    #[arg(long, value_name = "R", default_value = "0", value_parser = share)]
    failure_rate: f64,
    /// A payload's compressed size, as a share of its size
    #[arg(long, value_name = "SHARE", default_value = "0.6", value_parser = share)]
    compression: f64,
    /// How long subscribers take to answer
    #[arg(long, value_name = "MS", default_value_t = 200, value_parser = clap::value_parser!(u32).range(..=10_000))]
    latency_ms: u32,
    #[arg(long, value_name = "DAYS", default_value_t = 30)]
    retention_days: u32,
    /// Each event is its own HTTP request, in place of a message to the ingest queue
    #[arg(long)]
    http: bool,
}

struct Bill {
    lines: Vec<(&'static str, f64)>,
    units_per_event: Units,
}

impl Bill {
    fn total(&self) -> f64 {
        self.lines.iter().map(|(_, dollars)| dollars).sum()
    }
}

pub fn run(args: &Args, out: Output) -> Result<()> {
    let bills = [bill(args, 10)?, bill(args, 1)?];
    let millions = args.events_per_month * f64::from(args.fanout) / 1e6;
    let requests = |bill: &Bill| bill.units_per_event.per_million() / f64::from(args.fanout);
    if out.json {
        let [full, quiet] = bills.each_ref().map(|bill| {
            json!({
                "dollars": bill.lines.iter().copied().collect::<serde_json::Value>(),
                "total": bill.total(),
                "request_charges_per_million_deliveries": requests(bill),
                "units_per_event": bill.units_per_event,
            })
        });
        return output::print(&json!({"full_batches": full, "quiet_queue": quiet}).to_string());
    }
    let mut table = Table::new();
    table.load_preset(presets::NOTHING).set_header(["US dollars a month", "Full batches", "Quiet queue"]);
    let mut row = |name: &str, dollars: [f64; 2]| {
        table.add_row([name.into(), format!("{:.2}", dollars[0]), format!("{:.2}", dollars[1])]);
    };
    for (full, quiet) in bills[0].lines.iter().zip(&bills[1].lines) {
        row(full.0, [full.1, quiet.1]);
    }
    row("Total", bills.each_ref().map(Bill::total));
    if millions > 0.0 {
        row("Per million deliveries", bills.each_ref().map(|bill| bill.total() / millions));
        row("  of which request charges", bills.each_ref().map(requests));
    }
    table.column_iter_mut().skip(1).for_each(|column| column.set_cell_alignment(CellAlignment::Right));
    output::print(&table.trim_fmt())?;
    out.hint("Computed at us-east-1 list prices, with no free tier. A quiet queue has one message in each batch.");
    out.hint("A full batch has ten merchants' events. One merchant's events cost less when they arrive together.");
    Ok(())
}

fn bill(args: &Args, batch: u32) -> Result<Bill> {
    let Args { events_per_month: events, fanout, payload_bytes, compression, failure_rate, .. } = *args;
    let subscriber_seconds = f64::from(args.latency_ms) / 1000.0;
    let each = Workload { fanout, payload_bytes, compression, failure_rate, subscriber_seconds, by_http: args.http }
        .footprint(batch);
    let months_kept = (f64::from(args.retention_days) + DAYS_UNTIL_DELETED) / 30.0;
    let mut lines: Vec<_> = each.units.charges().map(|(service, dollars)| (service, dollars * events)).into();
    lines.extend([
        ("DynamoDB storage and backups", events * months_kept * each.stored_bytes / GIGABYTE * prices::TABLE_GB_MONTH),
        ("Lambda duration", events * each.lambda_gb_seconds * prices::LAMBDA_ARM_GB_SECOND),
        ("Data transfer", events * each.egress_bytes / GIGABYTE * prices::EGRESS_GB),
        ("Fixed: monitoring, secret, idle polling", fixed_costs()?),
    ]);
    Ok(Bill { lines, units_per_event: each.units })
}

/// Each minute, the sweeper looks at 17 index partitions and 2 queues, and 3 mappings poll 15 times each.
fn fixed_costs() -> Result<f64> {
    let alarms = Template::resolve(&Default::default(), "")?.of_type("AWS::CloudWatch::Alarm").count() as f64;
    let minute = Units {
        read_units: 8.5,
        sqs_requests: 47.0,
        invocations: 1.0,
        log_bytes: prices::PLATFORM_LOG_BYTES as f64,
        ..Units::default()
    };
    let idle = minute.per_million() / 1e6 * MINUTES_A_MONTH;
    Ok(idle
        + alarms * prices::ALARM_MONTH
        + CUSTOM_METRICS * prices::METRIC_MONTH
        + prices::DASHBOARD_MONTH
        + prices::SECRET_MONTH)
}

fn count(typed: &str) -> Result<f64, String> {
    let text = typed.trim().to_lowercase().replace(['_', ' '], "");
    let units = [("kib", 1024.0), ("kb", 1000.0), ("k", 1e3), ("m", 1e6), ("bn", 1e9), ("", 1.0)];
    let (digits, unit) =
        units.into_iter().find_map(|(suffix, unit)| Some((text.strip_suffix(suffix)?, unit))).unwrap_or_default();
    let grouped = digits.split(',').skip(1).all(|group| group.len() == 3);
    // 1.000 is a thousand in much of the world, and one in the rest.
    let ambiguous = unit == 1.0 && digits.contains('.') && !digits.contains('e');
    let number = digits
        .replace(',', "")
        .parse::<f64>()
        .ok()
        .filter(|number| grouped && !ambiguous && (0.0..1e15).contains(number));
    number.map(|number| number * unit).ok_or("write a whole number, such as 5000000, 5,000,000 or 5M".into())
}

fn payload_bytes(typed: &str) -> Result<f64, String> {
    Some(count(typed)?)
        .filter(|bytes| *bytes <= MAX_PAYLOAD_BYTES as f64)
        .ok_or(format!("a payload may have {MAX_PAYLOAD_BYTES} bytes"))
}

fn share(typed: &str) -> Result<f64, String> {
    let text = typed.trim().replace(',', ".");
    let share = text
        .strip_suffix('%')
        .map_or_else(|| text.parse(), |percent| percent.trim().parse().map(|percent: f64| percent / 100.0));
    share
        .ok()
        .filter(|share| (0.0..=1.0).contains(share))
        .ok_or("write a share from 0 to 1, or a percentage such as 5%".into())
}
