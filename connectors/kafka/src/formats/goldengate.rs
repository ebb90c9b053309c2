//! GoldenGate's JSON formatter. A column that is absent was not in the trail.

use super::image::{Images, unknown};
use super::json::{self, Members, Text, text};
use super::limits::Events;
use super::schemas::Schemas;
use super::tables::{OTHER_TABLE, Tables};
use super::{Raw, Read, misshapen};
use orcaferry_api::{Event, Operation, Skipped};
use serde::Deserialize;
use serde_json::value::RawValue;

#[derive(Deserialize)]
struct Change<'a> {
    #[serde(borrow)]
    table: Option<Text<'a>>,
    op_type: Option<Text<'a>>,
    pos: Option<&'a RawValue>,
    before: Option<Members<'a>>,
    after: Option<Members<'a>>,
}

/// In `tx` mode a record holds a document for each change of a transaction.
pub fn read(tables: &Tables, schemas: &mut Schemas, raw: &Raw, value: &str) -> Read<Vec<Event>> {
    let mut events = Events::default();
    for document in json::documents(value) {
        let document = schemas.json(document?)?;
        if document.is_null() {
            events.push(Event::Skipped(Skipped::Tombstone))?;
            continue;
        }
        let change: Change = json::object(&document.json)?;
        // Before the name is looked up, or another format's `table` would pass for a table that is not followed.
        let op_type = text(&change.op_type).ok_or_else(|| misshapen("the event has no `op_type`"))?;
        let mut parts =
            text(&change.table).into_iter().flat_map(|name| name.rsplit('.')).map(|part| part.trim_matches('"'));
        let name = parts.next();
        let Some(table) = tables.find(parts.next(), name)? else {
            events.push(OTHER_TABLE)?;
            continue;
        };
        let operation = match op_type {
            "I" => Operation::Insert,
            "U" => Operation::Update,
            "D" => Operation::Delete,
            "T" => {
                events.push(Event::Truncate(table.at))?;
                continue;
            }
            _ => return Err(misshapen("the event's `op_type` is not I, U, D or T")),
        };
        let order = change.pos.map_or(Some(raw.order()), |pos| json::whole(pos.get()));
        let order = order.ok_or_else(|| misshapen("the event's `pos` is no number"))?;
        let (before, after, hints) = (change.before.as_ref(), change.after.as_ref(), document.hints.as_deref());
        let rows = table.rows(operation, Images { before, after, hints }, unknown)?;
        // `op_ts` is in a zone that the event does not name.
        events.push(table.edit(operation, rows, None, order)?)?;
    }
    if events.list.is_empty() { Err(misshapen("the record is empty")) } else { Ok(events.list) }
}
