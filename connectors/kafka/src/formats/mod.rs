//! Turns a record into events. Each format has a file that reads its envelope; they share how a table is found
//! (`tables`), how an image is filled (`image`) and how a value is read (`values`, `times`).

mod avro;
mod canal;
mod debezium;
mod flattened;
mod goldengate;
mod hints;
mod image;
mod json;
mod limits;
mod openlogreplicator;
mod registry;
mod schemas;
mod statements;
mod tables;
#[cfg(test)]
mod tests;
mod times;
mod values;

pub use limits::event_bytes;

use crate::{Decoding, Format};
use orcaferry_api::{Error, Event, Followed, Unreadable};
use schemas::Schemas;
use tables::Tables;

/// A record as the broker gives it.
pub struct Raw<'a> {
    pub topic: &'a str,
    pub key: Option<&'a [u8]>,
    pub value: Option<&'a [u8]>,
    pub headers: &'a [(&'a str, &'a [u8])],
    /// In milliseconds since 1970.
    pub timestamp: i64,
    /// Whether the offset before it had no record for us, as where compaction has been.
    pub after_gap: bool,
}

impl Raw<'_> {
    fn size(&self) -> usize {
        let headers = self.headers.iter().map(|(name, value)| name.len() + value.len());
        headers.chain([self.key, self.value].into_iter().flatten().map(<[u8]>::len)).sum()
    }

    fn header(&self, name: &str) -> Option<&[u8]> {
        self.headers.iter().rev().find(|header| header.0 == name).map(|header| header.1)
    }

    /// The order of an event that holds no position of its own.
    fn order(&self) -> u128 {
        self.timestamp.try_into().unwrap_or(0)
    }
}

#[derive(Debug)]
pub enum Fault {
    Unreadable(Unreadable),
    /// The schema registry failed, which says nothing about the record.
    Unavailable(Error),
}

type Read<T> = Result<T, Fault>;

fn unreadable(why: impl Into<String>) -> Fault {
    Fault::Unreadable(Unreadable { why: why.into(), looks_like: None })
}

/// For a record that is not laid out as its format says.
fn misshapen(what: &str) -> Fault {
    unreadable(format!("{what}; check `[kafka] format`"))
}

pub struct Decoder {
    format: Format,
    flattened: bool,
    tables: Tables,
    schemas: Schemas,
}

impl Decoder {
    pub fn new(decoding: &Decoding, followed: &[Followed]) -> Self {
        let (tables, schemas) = (Tables::new(decoding, followed), Schemas::new(decoding));
        Self { format: decoding.format, flattened: decoding.flattened, tables, schemas }
    }

    /// May block on the schema registry, for a bounded time.
    pub fn decode(&mut self, raw: &Raw) -> Result<Vec<Event>, Fault> {
        limits::RECORD.admit(raw.size())?;
        self.events(raw).map_err(|mut fault| {
            if let Fault::Unreadable(unreadable) = &mut fault {
                unreadable.looks_like = seeming(raw).filter(|&format| format != self.format).map(Format::word);
            }
            fault
        })
    }

    fn events(&mut self, raw: &Raw) -> Read<Vec<Event>> {
        let Self { tables, schemas, .. } = self;
        let debezium = matches!(self.format, Format::DebeziumJson | Format::DebeziumAvro);
        match (self.format, raw.value) {
            _ if debezium && self.flattened => Ok(vec![flattened::read(tables, schemas, raw)?]),
            (Format::DebeziumJson | Format::DebeziumAvro, _) => Ok(vec![debezium::read(tables, schemas, raw)?]),
            (_, None) => Ok(vec![Event::Skipped(orcaferry_api::Skipped::Tombstone)]),
            (Format::GoldenGateJson, Some(value)) => goldengate::read(tables, schemas, raw, json::utf8(value)?),
            (Format::OpenLogReplicatorJson, Some(value)) => openlogreplicator::read(tables, raw, json::utf8(value)?),
            (Format::CanalJson, Some(value)) => canal::read(tables, raw, json::utf8(value)?),
        }
    }
}

/// The format whose shape a record has. It is only ever advice in a message.
fn seeming(raw: &Raw) -> Option<Format> {
    let value = raw.value?;
    if schemas::is_avro(value, raw.header(schemas::VALUE_ID)) {
        return Some(Format::DebeziumAvro);
    }
    let first = json::documents(json::utf8(value).ok()?).next()?.ok()?;
    let members: json::Members = json::object(json::unwrapped(first).map_or(first, |(_, payload)| payload)).ok()?;
    let has = |name| members.get(name).is_some();
    if has("op_type") {
        Some(Format::GoldenGateJson)
    } else if members.get("payload").is_some_and(|payload| payload.starts_with('[')) {
        Some(Format::OpenLogReplicatorJson)
    } else if has("type") && (has("data") || has("isDdl")) {
        Some(Format::CanalJson)
    } else {
        (has("op") && has("source")).then_some(Format::DebeziumJson)
    }
}
