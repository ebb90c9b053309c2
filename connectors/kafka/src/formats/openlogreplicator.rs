//! OpenLogReplicator's JSON: a header, and a list of operations that may be a whole transaction.

use super::hints::MILLISECOND;
use super::image::Images;
use super::json::{self, Changes, Members, Text, text};
use super::limits::Events;
use super::tables::{CONTROL, OTHER_TABLE, Tables};
use super::{Raw, Read, misshapen, statements, times, unreadable};
use jiff::tz::TimeZone;
use orcaferry_api::{Event, Operation, Type, Value};
use serde::Deserialize;
use serde_json::value::RawValue;
use std::collections::BTreeSet;
use std::ops::Range;

/// The years 2001 to 2286, in milliseconds. A header's time in another unit than the columns' falls outside them.
const PLAUSIBLE: Range<i64> = 1_000_000_000_000..10_000_000_000_000;

#[derive(Deserialize)]
struct Message<'a> {
    c_scn: Option<u64>,
    c_idx: Option<u32>,
    #[serde(borrow, alias = "tms")]
    tm: Option<&'a RawValue>,
    payload: Option<Changes<Entry<'a>>>,
}

#[derive(Deserialize)]
struct Entry<'a> {
    #[serde(borrow)]
    op: Text<'a>,
    #[serde(default)]
    schema: Name<'a>,
    before: Option<Members<'a>>,
    after: Option<Members<'a>>,
    sql: Option<Text<'a>>,
}

#[derive(Default, Deserialize)]
struct Name<'a> {
    #[serde(borrow)]
    owner: Option<Text<'a>>,
    table: Option<Text<'a>>,
}

pub fn read(tables: &Tables, raw: &Raw, value: &str) -> Read<Vec<Event>> {
    let message: Message = json::object(value)?;
    let time = message.tm.and_then(|time| {
        let time = times::instant(time.get().trim_matches('"'), tables.encoding.times)?;
        let time = time.epoch_nanoseconds(&TimeZone::UTC)? / i128::from(MILLISECOND);
        time.try_into().ok().filter(|time| PLAUSIBLE.contains(time))
    });
    let position = message.c_scn.map(|scn| u128::from(scn) << 64 | u128::from(message.c_idx.unwrap_or(0)) << 32);
    let mut events = Events::default();
    for entry in message.payload.ok_or_else(|| misshapen("the message has no `payload`"))?.0 {
        let order = position.map_or(raw.order(), |position| position | events.list.len() as u128);
        events.push(event(tables, entry, time, order)?)?;
    }
    Ok(if events.list.is_empty() { vec![CONTROL] } else { events.list })
}

fn event(tables: &Tables, entry: Entry, time: Option<i64>, order: u128) -> Read<Event> {
    let (owner, name) = (text(&entry.schema.owner), text(&entry.schema.table));
    let operation = match text(&Some(entry.op)) {
        Some("c") => Operation::Insert,
        Some("u") => Operation::Update,
        Some("d") => Operation::Delete,
        Some("begin" | "commit") => return Ok(CONTROL),
        Some("chkpt") => return Ok(time.map_or(CONTROL, Event::Heartbeat)),
        Some("ddl") => return statements::event(tables, owner, name, text(&entry.sql).unwrap_or("")),
        _ => return Err(misshapen("an `op` is none of OpenLogReplicator's")),
    };
    let Some(table) = tables.find(owner, name)? else {
        // What it calls a table that its dictionary lacks, which may be one of ours.
        if name.and_then(|name| name.strip_prefix("OBJ_")).is_some_and(|number| number.parse::<u32>().is_ok())
            && entry.before.iter().chain(&entry.after).flat_map(|row| &row.0).all(|field| field.0.starts_with("COL_"))
        {
            return Err(unreadable(
                "the event has only an object's number; turn OpenLogReplicator's schemaless mode off",
            ));
        }
        return Ok(OTHER_TABLE);
    };
    let columns = &table.schema.columns;
    // Inserts and deletes leave out what is NULL. A delete also leaves out every LOB.
    let absent = |at: usize| {
        let lob = operation == Operation::Delete && columns[at].ty.is_large();
        if lob { Value::Unknown } else { Value::Null }
    };
    let images = Images { before: entry.before.as_ref(), after: entry.after.as_ref(), hints: None };
    let (before, mut after) = table.rows(operation, images, absent)?;
    // An update's images have the same columns, but the NULL of a time with a zone is never written.
    if let (Some(before), Some(after), Some(fields)) = (&before, &mut after, &entry.after) {
        let zoned = |&at: &usize| columns[at].ty == Type::TimestampTz && before[at] != Value::Unknown;
        let mut sent = None;
        for at in (0..columns.len()).filter(zoned) {
            let named = || fields.0.iter().filter_map(|field| table.column(&field.0)).collect::<BTreeSet<_>>();
            if !sent.get_or_insert_with(named).contains(&at) {
                after[at] = Value::Null;
            }
        }
    }
    table.edit(operation, (before, after), time, order)
}
