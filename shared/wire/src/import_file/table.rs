//! CSV, as spreadsheets save it.

use super::fields::{self, REQUIRED};
use super::{LineCounter, Place, Row, Settings, Unreadable};
use crate::requests::Setting;

const DELIMITERS: [u8; 4] = *b",;\t|";
/// How many rows may come before the header.
const MAX_TITLE_ROWS: usize = 50;

struct Record {
    line: usize,
    cells: Vec<String>,
    /// An unclosed quote takes every later row into one cell.
    unclosed: bool,
}

pub(super) fn rows(text: &str) -> Result<Vec<Row>, Unreadable> {
    let headers = DELIMITERS.into_iter().filter_map(|delimiter| {
        let found = records(text, delimiter).take(MAX_TITLE_ROWS).find(is_header)?;
        Some((found, delimiter))
    });
    let (header, delimiter) = headers.min_by_key(|(header, _)| header.line).ok_or_else(|| {
        Unreadable("found no header row with `merchant_id` and `url`; JSON must start with [ or {".into())
    })?;
    let columns = columns(&header).map_err(|why| Unreadable(format!("line {}: {why}", header.line)))?;
    // Files that were joined repeat their header.
    let body = records(text, delimiter).filter(|record| record.line > header.line && record.cells != header.cells);
    let row = |record: Record| match record.unclosed {
        true => Err(Unreadable(format!("line {}: a quote is opened and never closed", record.line))),
        false => Ok(Row { place: Place::Line(record.line), settings: settings(&columns, record.cells) }),
    };
    body.map(row).collect()
}

/// The records that hold something, with their cells trimmed.
fn records(text: &str, delimiter: u8) -> impl Iterator<Item = Record> {
    let mut reader =
        csv::ReaderBuilder::new().delimiter(delimiter).has_headers(false).flexible(true).from_reader(text.as_bytes());
    let (mut lines, mut record) = (LineCounter::new(text), csv::StringRecord::new());
    let next = move || {
        let start = reader.position().byte() as usize;
        // Valid text in memory, with rows of any length, has no errors.
        reader.read_record(&mut record).ok().filter(|found| *found)?;
        let end = reader.position().byte() as usize;
        let source = text.get(start..end).unwrap_or_default().trim_start_matches('\n');
        Some(Record {
            line: lines.line_at(end - source.len()),
            cells: record.iter().map(|cell| cell.trim().to_owned()).collect(),
            unclosed: source.trim_end().contains('\n') && source.matches('"').count() % 2 == 1,
        })
    };
    std::iter::from_fn(next).filter(|record| record.cells.iter().any(|cell| !cell.is_empty()))
}

fn is_header(record: &Record) -> bool {
    let names: Vec<_> = record.cells.iter().filter_map(|cell| fields::named(cell)).map(|field| field.name).collect();
    REQUIRED.iter().all(|name| names.contains(name))
}

/// `None` for a column without a name.
fn columns(header: &Record) -> Result<Vec<Option<Setting>>, String> {
    let (mut columns, mut named) = (Vec::new(), Vec::new());
    for name in &header.cells {
        let field = (!name.is_empty()).then(|| fields::checked("column", name, named.iter().copied())).transpose()?;
        named.extend(field);
        columns.push(field);
    }
    Ok(columns)
}

fn settings(columns: &[Option<Setting>], cells: Vec<String>) -> Result<Settings, String> {
    let filled = cells.into_iter().enumerate().filter(|(_, cell)| !cell.is_empty());
    let values = filled.map(|(at, cell)| match columns.get(at) {
        Some(Some(field)) => Ok((*field, cell.into())),
        _ => Err(format!(
            "column {} has a value and no name; name or remove it, or quote the cell that holds the separator",
            at + 1
        )),
    });
    fields::settings(values.collect::<Result<_, _>>()?)
}
