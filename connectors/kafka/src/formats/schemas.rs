//! Takes the framing off a key or a value, and keeps the schemas that it meets.

use super::hints::{self, Hints};
use super::limits::SCHEMA;
use super::registry::{Id, Registry};
use super::{Fault, Raw, Read, avro, json, misshapen, unreadable};
use crate::{Decoding, Format};
use orcaferry_api::System;
use std::borrow::Cow;
use std::collections::HashMap;
use std::sync::Arc;

pub const KEY_ID: &str = "__key_schema_id";
pub const VALUE_ID: &str = "__value_schema_id";

/// Schemas change rarely, so past this much of their text they are simply all forgotten.
const MAX_CACHED_BYTES: usize = 16 << 20;

pub struct Document<'a> {
    pub json: Cow<'a, str>,
    pub hints: Option<Arc<Hints>>,
}

impl Document<'_> {
    pub fn is_null(&self) -> bool {
        self.json.trim_ascii() == "null"
    }
}

pub struct Schemas {
    avro_values: bool,
    registry: Option<Registry>,
    connect: HashMap<Box<str>, Arc<Hints>>,
    avro: HashMap<Id, (avro::Schema, Arc<Hints>)>,
    cached_bytes: usize,
}

pub fn is_avro(bytes: &[u8], header: Option<&[u8]>) -> bool {
    header.is_some() || matches!(bytes, [0, _, _, _, _, ..])
}

impl Schemas {
    pub fn new(decoding: &Decoding) -> Self {
        Self {
            avro_values: decoding.format == Format::DebeziumAvro,
            registry: decoding.registry.as_ref().map(Registry::new),
            connect: HashMap::new(),
            avro: HashMap::new(),
            cached_bytes: 0,
        }
    }

    /// A Debezium record's value, unless it is a tombstone.
    pub fn value<'a>(&mut self, raw: &Raw<'a>) -> Read<Option<Document<'a>>> {
        let Some(bytes) = raw.value else { return Ok(None) };
        let document =
            if self.avro_values { self.avro(bytes, raw.header(VALUE_ID))? } else { self.json(json::utf8(bytes)?)? };
        Ok(Some(document).filter(|document| !document.is_null()))
    }

    /// Keys and headers have converters of their own, so their framing need not be the value's.
    pub fn key<'a>(&mut self, bytes: &'a [u8], header: Option<&[u8]>) -> Read<Document<'a>> {
        if is_avro(bytes, header) && self.registry.is_some() {
            return self.avro(bytes, header);
        }
        self.json(json::utf8(bytes)?)
    }

    pub fn json<'a>(&mut self, text: &'a str) -> Read<Document<'a>> {
        let (schema, payload) = json::unwrapped(text).unwrap_or(("null", text));
        let hints = if schema == "null" || payload == "null" { None } else { Some(self.connect(schema)?) };
        Ok(Document { json: payload.into(), hints })
    }

    fn connect(&mut self, schema: &str) -> Read<Arc<Hints>> {
        if let Some(hints) = self.connect.get(schema) {
            return Ok(hints.clone());
        }
        SCHEMA.admit(schema.len())?;
        let hints = hints::read(&json::object(schema)?).ok_or_else(|| misshapen("the schema is not a struct's"))?;
        self.make_room(schema.len());
        Ok(self.connect.entry(schema.into()).or_insert(hints.into()).clone())
    }

    fn avro(&mut self, bytes: &[u8], header: Option<&[u8]>) -> Read<Document<'static>> {
        let framed = match header {
            Some(header) => Id::split(header).filter(|(_, rest)| rest.is_empty()).map(|(id, _)| (id, bytes)),
            None => Id::split(bytes).filter(|(id, _)| matches!(id, Id::Number(_))),
        };
        let (id, datum) = framed.ok_or_else(|| misshapen("the record has no Confluent schema id"))?;
        if !self.avro.contains_key(&id) {
            let missing = || Fault::Unavailable(System::Kafka.refused("Avro records need `[kafka] registry`"));
            let text = self.registry.as_ref().ok_or_else(missing)?.schema(id)?;
            self.learn(id, &text)?;
        }
        let (schema, hints) = &self.avro[&id];
        Ok(Document { json: schema.to_json(datum)?.into(), hints: Some(hints.clone()) })
    }

    pub fn learn(&mut self, id: Id, text: &str) -> Read<()> {
        SCHEMA.admit(text.len())?;
        json::require_shallow(text)?;
        let read = |tree| Some((avro::Schema::new(&tree)?, Arc::new(hints::read(&tree)?)));
        let schema = serde_json::from_str(text).ok().and_then(read).ok_or_else(|| {
            unreadable("its schema is not a whole Avro record; check `[kafka] format` and `[kafka] registry`")
        })?;
        self.make_room(text.len());
        self.avro.insert(id, schema);
        Ok(())
    }

    fn make_room(&mut self, bytes: usize) {
        self.cached_bytes += bytes;
        if self.cached_bytes > MAX_CACHED_BYTES {
            self.connect.clear();
            self.avro.clear();
            self.cached_bytes = bytes;
        }
    }
}
