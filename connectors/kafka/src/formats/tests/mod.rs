mod avro;
mod debezium;
mod fuzz;
mod limits;
mod others;
mod types;

use super::{Decoder, Fault, Raw};
use crate::{Decoding, Format};
use orcaferry_api::{Column, Edit, Event, Followed, Row, Schema, TableName, Unreadable, Value};

fn settings(format: Format) -> Decoding {
    Decoding { format, flattened: false, decimals: None, times: None, binary: None, placeholder: None, registry: None }
}

fn followed(name: &str, columns: &[(&str, &str)]) -> Followed {
    let columns: Vec<_> = columns.iter().map(|(name, declared)| Column::declared(name, declared, true)).collect();
    let all = (0..columns.len()).collect();
    let schema = Schema {
        table: TableName::parse(name).unwrap(),
        columns,
        keys: vec![vec![0]],
        has_primary_key: true,
        indexed: vec![0],
    };
    Followed { schema: schema.into(), columns: all }
}

fn notes() -> Followed {
    followed("APP.T", &[("ID", "NUMBER(9)"), ("NOTE", "VARCHAR2(40)"), ("BODY", "CLOB")])
}

fn decoder(format: Format) -> Decoder {
    Decoder::new(&settings(format), &[notes()])
}

fn record(value: &(impl AsRef<[u8]> + ?Sized)) -> Raw<'_> {
    Raw { topic: "shop.APP.T", key: None, value: Some(value.as_ref()), headers: &[], timestamp: 77, after_gap: false }
}

fn envelope(op: &str, before: &str, after: &str) -> String {
    let source = r#"{"ts_ms":5000,"db":"ORCL","schema":"APP","table":"T"}"#;
    format!(r#"{{"before":{before},"after":{after},"source":{source},"op":"{op}","ts_ms":6000}}"#)
}

#[track_caller]
fn edit(decoded: Result<Vec<Event>, Fault>) -> Edit {
    match &decoded.unwrap()[..] {
        [Event::Edit(edit)] => edit.clone(),
        other => panic!("{other:?}"),
    }
}

#[track_caller]
fn refusal(decoded: Result<Vec<Event>, Fault>) -> Unreadable {
    match decoded {
        Err(Fault::Unreadable(unreadable)) => unreadable,
        other => panic!("{other:?}"),
    }
}

/// `?` is unknown, and nothing is NULL.
fn row(values: &str) -> Option<Row> {
    Some(values.split(',').map(|value| if value == "?" { Value::Unknown } else { Value::string(value) }).collect())
}

/// Every cut must be refused, and no changed byte may panic.
fn survives_damage(decoder: &mut Decoder, whole: &[u8], from: usize) {
    assert!(decoder.decode(&record(whole)).is_ok());
    for at in from..whole.len() {
        assert!(decoder.decode(&record(&whole[..at])).is_err(), "cut at {at}");
        for byte in *b"\0\x01\x7f\xff\"\\{[-9.e " {
            let mut changed = whole.to_vec();
            changed[at] = byte;
            let _ = decoder.decode(&record(&changed));
        }
    }
    assert!(decoder.decode(&record(&[whole, b"x"].concat())).is_err());
}
