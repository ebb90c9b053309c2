//! Canal's flat message, and the dialects of those who imitate it.

use super::image::{Images, unknown};
use super::json::{self, Changes, Members, Text, text};
use super::limits::Events;
use super::tables::{CONTROL, OTHER_TABLE, Tables};
use super::{Raw, Read, misshapen, statements, unreadable};
use orcaferry_api::{Event, Operation, Value};
use serde::Deserialize;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Message<'a> {
    #[serde(borrow, rename = "type")]
    kind: Option<Text<'a>>,
    database: Option<Text<'a>>,
    schema: Option<Text<'a>>,
    table: Option<Text<'a>>,
    is_ddl: Option<bool>,
    sql: Option<Text<'a>>,
    es: Option<i64>,
    id: Option<i64>,
    data: Option<Changes<Members<'a>>>,
    old: Option<Changes<Option<Members<'a>>>>,
}

pub fn read(tables: &Tables, raw: &Raw, value: &str) -> Read<Vec<Event>> {
    let message: Message = json::object(value)?;
    let (owner, name) = (text(&message.schema).or(text(&message.database)), text(&message.table));
    let time = message.es.filter(|&time| time > 0);
    let (mut data, mut old) =
        (message.data.map_or(Vec::new(), |data| data.0), message.old.map_or(Vec::new(), |old| old.0));
    let statement = |sql| Ok(vec![statements::event(tables, owner, name, sql)?]);
    let sql = text(&message.sql);
    let operation = match text(&message.kind) {
        Some("INSERT" | "INIT") => Operation::Insert,
        Some("UPDATE") => Operation::Update,
        Some("DELETE") => Operation::Delete,
        Some("TRUNCATE") => return statement(sql.filter(|_| name.is_none()).unwrap_or("TRUNCATE")),
        Some("MHEARTBEAT") => return Ok(vec![time.map_or(CONTROL, Event::Heartbeat)]),
        Some("QUERY" | "DDL" | "GTID" | "XACOMMIT") => return statement(sql.unwrap_or("")),
        _ if message.is_ddl == Some(true) => return statement(sql.unwrap_or("")),
        _ => return Err(misshapen("the message's `type` is none of Canal's")),
    };
    let Some(table) = tables.find(owner, name)? else { return Ok(vec![OTHER_TABLE]) };
    // Older releases of Alibaba's DTS put a deleted row there.
    if operation == Operation::Delete && data.is_empty() {
        data.extend(old.drain(..).flatten());
    }
    if data.is_empty() || (operation == Operation::Update && !old.is_empty() && old.len() != data.len()) {
        return Err(misshapen("the message has no rows, or not one in `old` for each in `data`"));
    }
    let id = message.id.and_then(|id| u64::try_from(id).ok()).unwrap_or(0);
    let order = time.map_or(raw.order(), |time| (time as u128) << 64 | u128::from(id));
    let mut events = Events::default();
    for (at, row) in data.iter().enumerate() {
        let images =
            Images { before: Some(row).filter(|_| operation == Operation::Delete), after: Some(row), hints: None };
        let (mut before, after) = table.rows(operation, images, unknown)?;
        if let (Operation::Update, Some(Some(changed)), Some(after)) = (operation, old.get(at), &after) {
            let was = table.image(changed, None, |at| after[at].clone())?;
            // Taken for unchanged, it would keep the value that `old` says it has lost.
            if let Some(at) = (0..was.len()).find(|&at| after[at] == Value::Unknown && was[at] != Value::Unknown) {
                let (table, column) = (&table.schema.table, &table.schema.columns[at].name);
                return Err(unreadable(format!(
                    "{table}.{column} is in `old` and has no value in `data`; have the producer send nulls"
                )));
            }
            before = Some(was);
        }
        events.push(table.edit(operation, (before, after), time, order)?)?;
    }
    Ok(events.list)
}
