//! Documents to DynamoDB attributes and back.

use crate::document::{Document, Key, Placement, Stored, Table};
use crate::{Result, StoreError};
use aws_sdk_dynamodb::{primitives::Blob, types::AttributeValue};
use hookledger_core::time::{DAY, Time};
use std::{cell::RefCell, collections::HashMap};
use zstd::bulk::{Compressor, Decompressor};

pub(crate) const FORMAT_VERSION: &str = "1";
/// Writes are billed by the kilobyte. A smaller document fits in one with its keys, and stays readable.
const COMPRESS_ABOVE: usize = 800;
const MAX_PLAIN_BYTES: usize = 4 << 20;
/// Every attribute that is not a payload or an index key.
pub(crate) const WITHOUT_PAYLOAD: &str = "pk, sk, v, s, d";

pub(crate) type Attributes = Vec<(&'static str, AttributeValue)>;

thread_local! {
    static COMPRESSOR: RefCell<Compressor<'static>> = RefCell::new(Compressor::new(1).expect("1 is a valid level"));
    static DECOMPRESSOR: RefCell<Decompressor<'static>> = RefCell::default();
}

pub(crate) fn compress(plain: &[u8]) -> AttributeValue {
    let packed = COMPRESSOR.with_borrow_mut(|zstd| zstd.compress(plain)).expect("the buffer fits any input");
    AttributeValue::B(Blob::new(packed))
}

fn decompress(packed: &[u8]) -> Option<Vec<u8>> {
    let size = zstd::zstd_safe::get_frame_content_size(packed).ok()??;
    DECOMPRESSOR.with_borrow_mut(|zstd| zstd.decompress(packed, MAX_PLAIN_BYTES.min(size as usize))).ok()
}

pub(crate) fn encode(document: &impl Document) -> AttributeValue {
    let json = serde_json::to_string(document).expect("documents are plain data");
    if json.len() > COMPRESS_ABOVE { compress(json.as_bytes()) } else { AttributeValue::S(json) }
}

/// TTL deletes a week after retention ends, so that the service, not DynamoDB's timing, decides what has expired.
pub(crate) fn deletion_time(expires_at: Time) -> AttributeValue {
    AttributeValue::N((expires_at + 7 * DAY).seconds().to_string())
}

pub(crate) fn placement_attributes(placement: Placement) -> Attributes {
    let mut attributes = Attributes::from_iter(placement.expires_at.map(|at| ("x", deletion_time(at))));
    for (partition, order) in placement.partitions {
        let (name, sort) = partition.index.expect("documents are placed in indexes").attributes();
        attributes.push((name, AttributeValue::S(partition.name)));
        if attributes.iter().all(|(known, _)| *known != sort) {
            attributes.push((sort, AttributeValue::S(order.to_string())));
        }
    }
    attributes
}

/// An item whose kind the caller knows.
#[derive(Clone, Debug)]
pub struct Item(pub(crate) HashMap<String, AttributeValue>);

impl Item {
    pub(crate) fn text(&self, name: &str) -> &str {
        self.0.get(name).and_then(|value| value.as_s().ok()).map_or("", String::as_str)
    }

    pub(crate) fn key(&self, table: Table) -> Key {
        Key { table, partition: self.text("pk").into(), sort: self.text("sk").into() }
    }

    /// Every failure to read an item comes through here, so the alarm is raised whatever the caller does next.
    fn unreadable(&self, why: impl std::fmt::Display) -> StoreError {
        tracing::error!(pk = self.text("pk"), sk = self.text("sk"), cause = %why, "unreadable");
        hookledger_metrics::count(&[("Unreadable", 1)]);
        StoreError::Unreadable(format!("{}: {why}", self.text("pk")))
    }

    /// Decodes its document. One that is damaged, or in an unknown format, is an error and raises the alarm.
    pub fn open<T: Document>(&self) -> Result<Stored<T>> {
        if !matches!(self.0.get("v"), Some(AttributeValue::N(format)) if format == FORMAT_VERSION) {
            return Err(self.unreadable("its format version is not known to this release"));
        }
        let value = match self.0.get("d") {
            Some(AttributeValue::B(packed)) => serde_json::from_slice(&decompress(packed.as_ref()).unwrap_or_default()),
            _ => serde_json::from_str(self.text("d")),
        };
        // The parser's own message could quote what the item holds.
        let damaged = |error: serde_json::Error| format!("its document is damaged at byte {}", error.column());
        Ok(Stored { value: value.map_err(|error| self.unreadable(damaged(error)))?, version: self.text("s").into() })
    }

    /// The payload stored beside the document. The item must come from a read with payloads, such as `Store::read`.
    pub fn payload(&self) -> Result<String> {
        let bytes = self.0.get("p").and_then(|value| decompress(value.as_b().ok()?.as_ref()));
        bytes.and_then(|bytes| String::from_utf8(bytes).ok()).ok_or_else(|| self.unreadable("its payload is damaged"))
    }
}

/// The items that a read found.
#[derive(Default)]
pub struct Found(pub(crate) HashMap<Key, Item>);

impl Found {
    /// The item, not yet decoded, or `None` if there is none with that key.
    pub fn item(&self, key: impl Into<Key>) -> Option<&Item> {
        self.0.get(&key.into())
    }

    /// The document, `None` if there is none with that key, or an error if it cannot be read.
    pub fn open<T: Document>(&self, key: impl Into<Key>) -> Result<Option<Stored<T>>> {
        self.item(key).map(Item::open).transpose()
    }

    /// For lists, which go on without an item that cannot be read.
    pub fn readable<T: Document>(&self, key: impl Into<Key>) -> Option<Stored<T>> {
        self.item(key)?.open().ok()
    }
}
