//! Debezium's events after `ExtractNewRecordState`: the bare row, or for a delete perhaps no more than the key.

use super::debezium::{Keys, has_source, notice};
use super::image::{Images, Table, unknown};
use super::json::{self, Members};
use super::schemas::Schemas;
use super::tables::{OTHER_TABLE, Tables, topic_parts};
use super::{Raw, Read, misshapen, unreadable};
use orcaferry_api::{Event, Operation};
use std::borrow::Cow;

pub fn read(tables: &Tables, schemas: &mut Schemas, raw: &Raw) -> Read<Event> {
    let document = schemas.value(raw)?;
    let row: Option<Members> = document.as_ref().map(|document| json::object(&document.json)).transpose()?;
    let added = |name: &str| added(row.as_ref(), raw, name);
    let table = match added("__table").or_else(|| added("__source_table")) {
        Some(name) => {
            let owner = ["__schema", "__source_schema"].into_iter().find_map(added);
            tables.find(owner.as_deref(), Some(&name)).and_then(|found| match (found, &owner) {
                (Some(_), None) => same_name_elsewhere(tables, raw.topic, &name).map(|other| found.filter(|_| !other)),
                _ => Ok(found),
            })
        }
        None => of_topic(tables, raw.topic),
    };
    if let Some(row) = &row {
        let ours = |table: &Table| row.0.iter().all(|(field, _)| table.column(field).is_some());
        if let Some(event) = notice(tables, row)?.filter(|_| !matches!(table, Ok(Some(table)) if ours(table))) {
            return Ok(event);
        }
        if row.get("op").is_some() && has_source(row) {
            return Err(unreadable("the record is Debezium's whole envelope; check `[kafka] flattened`"));
        }
    }
    let Some(table) = table? else { return Ok(OTHER_TABLE) };
    let operation = match (added("__op").as_deref(), added("__deleted").as_deref()) {
        (Some("t"), _) => return Ok(Event::Truncate(table.at)),
        (Some("d"), _) | (_, Some("true")) => Operation::Delete,
        _ if row.is_none() => Operation::Delete,
        (None | Some("c" | "r" | "u"), None | Some("false")) => Operation::Update,
        _ => return Err(misshapen("the row's `__op` or `__deleted` is none of Debezium's")),
    };
    let hints = document.as_ref().and_then(|document| document.hints.as_deref());
    let (before, after) = if operation == Operation::Delete { (row.as_ref(), None) } else { (None, row.as_ref()) };
    let rows = table.rows(operation, Images { before, after, hints }, unknown)?;
    let time = added("__source_ts_ms").and_then(|time| time.parse().ok());
    Keys { table, schemas, raw, hints }.edit(operation, rows, time)
}

/// What `add.fields` or `add.headers` put there.
fn added<'a>(row: Option<&Members<'a>>, raw: &'a Raw, name: &str) -> Option<Cow<'a, str>> {
    let found = row.and_then(|row| row.get(name)).or_else(|| {
        let header = str::from_utf8(raw.header(name)?).ok()?;
        // A header's converter may wrap even a string.
        Some(json::object::<Members>(header).ok().and_then(|wrapper| wrapper.get("payload")).unwrap_or(header))
    });
    found.filter(|&json| json != "null").map(|json| json::string(json).unwrap_or(json.into()))
}

/// `__table` has no owner, so only the topic can show that a row is of another owner's table.
fn same_name_elsewhere(tables: &Tables, topic: &str, table: &str) -> Read<bool> {
    let (owner, name) = topic_parts(topic);
    Ok(name == table && tables.find_in_topic(owner, name)?.is_none())
}

fn of_topic<'a>(tables: &'a Tables, topic: &str) -> Read<Option<&'a Table>> {
    let (owner, name) = topic_parts(topic);
    match (tables.find_in_topic(owner, name)?, &tables.all[..]) {
        (Some(table), _) => Ok(Some(table)),
        (None, [only]) if !topic.contains('.') => Ok(Some(only)),
        (None, _) if owner.is_some() => Ok(None),
        (None, _) => Err(unreadable(
            "neither the row nor its topic names a table, as `[kafka] flattened` needs; give the transform \
             `add.headers=table`",
        )),
    }
}
