//! Debezium's envelope, which arrives here as JSON whichever converter wrote it.

use super::hints::Hints;
use super::image::{Images, Rows, Table, names_a_row, unknown};
use super::json::{self, Members, Text, text};
use super::schemas::{KEY_ID, Schemas};
use super::tables::{CONTROL, OTHER_TABLE, Tables, topic_parts};
use super::{Fault, Raw, Read, misshapen, statements, unreadable};
use orcaferry_api::{Event, Operation, Row, Skipped};
use serde::Deserialize;

/// The images come before the table's name, so they are kept as text: that way one pass reads it all.
#[derive(Deserialize)]
struct Envelope<'a> {
    #[serde(borrow)]
    before: Option<Members<'a>>,
    after: Option<Members<'a>>,
    source: Option<Source<'a>>,
    op: Option<Text<'a>>,
}

#[derive(Deserialize)]
struct Source<'a> {
    #[serde(borrow)]
    db: Option<Text<'a>>,
    schema: Option<Text<'a>>,
    table: Option<Text<'a>>,
    ts_ms: Option<i64>,
}

pub fn read(tables: &Tables, schemas: &mut Schemas, raw: &Raw) -> Read<Event> {
    let Some(document) = schemas.value(raw)? else { return tombstone(tables, schemas, raw) };
    let (before, after, source, op) = match json::object(&document.json) {
        Ok(Envelope { before, after, source: Some(source), op: op @ Some(_) }) => (before, after, source, op),
        other => {
            let what = "the record is not Debezium's envelope; check `[kafka] format` and `[kafka] flattened`";
            let notice = notice(tables, &json::object(&document.json)?)?;
            return notice.ok_or_else(|| other.err().unwrap_or_else(|| unreadable(what)));
        }
    };
    if text(&op) == Some("m") {
        return Ok(CONTROL);
    }
    let Some(table) = tables.find(text(&source.schema).or(text(&source.db)), text(&source.table))? else {
        return Ok(OTHER_TABLE);
    };
    let operation = match text(&op) {
        Some("c" | "r") => Operation::Insert,
        Some("u") => Operation::Update,
        Some("d") => Operation::Delete,
        Some("t") => return Ok(Event::Truncate(table.at)),
        _ => return Err(misshapen("the event's `op` is none of Debezium's")),
    };
    let hints = document.hints.as_deref();
    let rows = table.rows(operation, Images { before: before.as_ref(), after: after.as_ref(), hints }, unknown)?;
    Keys { table, schemas, raw, hints }.edit(operation, rows, source.ts_ms)
}

/// A tombstone comes straight after its delete, and adds nothing to it unless compaction has taken the delete away.
fn tombstone(tables: &Tables, schemas: &mut Schemas, raw: &Raw) -> Read<Event> {
    if !raw.after_gap || raw.key.is_none() {
        return Ok(Event::Skipped(Skipped::Tombstone));
    }
    let (owner, name) = topic_parts(raw.topic);
    match (tables.find_in_topic(owner, name)?, owner) {
        (Some(table), _) => Keys { table, schemas, raw, hints: None }.edit(Operation::Delete, (None, None), None),
        (None, Some(_)) => Ok(OTHER_TABLE),
        (None, None) => Err(unreadable(
            "compaction has left only the tombstone of a delete, and its topic names no table; raise the topic's \
             min.compaction.lag.ms",
        )),
    }
}

/// A record that is about no row. Its whole shape must fit, since a row may have columns with such names.
pub fn notice(tables: &Tables, members: &Members) -> Read<Option<Event>> {
    let has = |name| members.get(name).is_some();
    if members.0.iter().all(|(name, _)| matches!(&**name, "ts_ms" | "ts_us" | "ts_ns")) {
        return Ok(members.get("ts_ms").and_then(|time| time.parse().ok()).map(Event::Heartbeat));
    }
    if has_source(members) && !has("op") && (has("ddl") || has("tableChanges")) {
        let [owner, sql] = ["schemaName", "ddl"].map(|name| members.get(name).and_then(json::string));
        return statements::event(tables, owner.as_deref(), None, sql.as_deref().unwrap_or("")).map(Some);
    }
    let transaction = matches!(members.get("status"), Some("\"BEGIN\"" | "\"END\"")) && has("data_collections");
    Ok(transaction.then_some(CONTROL))
}

pub fn has_source(members: &Members) -> bool {
    let source = members.get("source").and_then(|source| json::object::<Members>(source).ok());
    source.is_some_and(|source| ["connector", "db", "table"].iter().any(|name| source.get(name).is_some()))
}

/// What a record's key and headers add to its value.
pub struct Keys<'a> {
    pub table: &'a Table,
    pub schemas: &'a mut Schemas,
    pub raw: &'a Raw<'a>,
    /// The value's, which serve for a key that has no schema of its own.
    pub hints: Option<&'a Hints>,
}

impl Keys<'_> {
    pub fn edit(mut self, mut operation: Operation, (mut before, after): Rows, time: Option<i64>) -> Read<Event> {
        let raw = self.raw;
        if operation == Operation::Delete {
            if let Some(key) = raw.key.filter(|_| !names_a_row(before.as_ref())) {
                before = self.row(key, raw.header(KEY_ID), "the record's key")?;
            }
            if raw.header("__debezium.newkey").is_some() {
                operation = Operation::Leave;
            }
        } else if let Some(key) = raw.header("__debezium.oldkey").filter(|_| before.is_none()) {
            (operation, before) = (Operation::Insert, self.row(key, None, "the header __debezium.oldkey")?);
        }
        // Some connectors give a snapshot's rows the time 0.
        self.table.edit(operation, (before, after), time.filter(|&time| time > 0), raw.order())
    }

    fn row(&mut self, key: &[u8], id: Option<&[u8]>, place: &str) -> Read<Option<Row>> {
        let row = self.schemas.key(key, id).and_then(|key| {
            let hints = key.hints.as_deref().or(self.hints);
            (!key.is_null()).then(|| self.table.image(&json::object(&key.json)?, hints, unknown)).transpose()
        });
        row.map_err(|fault| match fault {
            Fault::Unreadable(fault) => unreadable(format!("in {place}: {}", fault.why)),
            unavailable => unavailable,
        })
    }
}
