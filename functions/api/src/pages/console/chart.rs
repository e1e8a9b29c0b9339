//! The geometry of a stacked bar chart. Every measure is a percentage, so the SVG fits any width.

use hookledger_wire::overview::{LatencyBucket, Outcomes};

/// The share of a column's width that its bar takes.
const BAR_WIDTH: f64 = 0.76;
/// A lone failure among thousands of successes stays visible.
const MIN_HEIGHT: f64 = 1.0;

pub struct Chart {
    pub bars: Vec<Bar>,
    /// The count at the top of the scale.
    pub peak: u64,
    pub axis: Vec<String>,
}

pub struct Bar {
    pub x: f64,
    pub y: f64,
    pub width: f64,
    pub height: f64,
    pub series: &'static str,
    pub column: String,
    pub count: u64,
}

impl Chart {
    pub fn of_outcomes(hours: &[Outcomes]) -> Self {
        let name = |hour: &Outcomes| hour.from.format("%b %-d, %Y, %H:%M");
        let columns = hours.iter().map(|hour| (name(hour), series(hour).to_vec())).collect();
        let marks = [hours.first(), hours.get(hours.len() / 2), hours.last()];
        Self::stacked(columns, marks.into_iter().flatten().map(name).collect())
    }

    pub fn of_latency(buckets: &[LatencyBucket]) -> Self {
        let name = |bucket: &LatencyBucket| match bucket.up_to_ms {
            ms @ ..1000 => format!("{ms} ms"),
            ms => format!("{} s", f64::from(ms) / 1000.0),
        };
        let column = |bucket| (format!("Up to {}", name(bucket)), vec![("attempts", bucket.count)]);
        Self::stacked(buckets.iter().map(column).collect(), buckets.iter().map(name).collect())
    }

    fn stacked(columns: Vec<(String, Vec<(&'static str, u64)>)>, axis: Vec<String>) -> Self {
        let totals = columns.iter().map(|(_, parts)| parts.iter().map(|(_, count)| count).sum());
        let (peak, step) = (totals.max().unwrap_or(0), 100.0 / columns.len() as f64);
        let mut bars = Vec::new();
        for (at, (column, parts)) in columns.into_iter().enumerate() {
            let (x, mut y) = (step * (at as f64 + (1.0 - BAR_WIDTH) / 2.0), 100.0_f64);
            for (series, count) in parts.into_iter().filter(|(_, count)| *count > 0) {
                let height = (100.0 * count as f64 / peak as f64).max(MIN_HEIGHT);
                y = (y - height).max(0.0);
                bars.push(Bar { x, y, width: step * BAR_WIDTH, height, series, column: column.clone(), count });
            }
        }
        Self { bars, peak, axis }
    }
}

/// Each count under the name of its status.
pub fn series(outcomes: &Outcomes) -> [(&'static str, u64); 4] {
    [
        ("delivered", outcomes.delivered),
        ("retry_scheduled", outcomes.retry_scheduled),
        ("failed", outcomes.failed),
        ("undeliverable", outcomes.undeliverable),
    ]
}
