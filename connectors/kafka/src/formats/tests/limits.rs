//! Each limit is met quickly and by name, and what is just within it is read. Time that grew with the square of these
//! sizes would not end.

use super::avro::{framed, long, structure};
use super::types::one;
use super::*;
use crate::formats::registry::Id;
use serde_json::json;

#[track_caller]
fn past(limit: &str, decoded: Result<Vec<Event>, Fault>) {
    let why = refusal(decoded.map(|events| events[..1].to_vec())).why;
    assert!(why.contains("limit") && why.contains(limit), "{why}");
}

fn many(item: &str, count: usize) -> String {
    vec![item; count].join(",")
}

fn avro(schema: &str, datum: &[u8]) -> Result<Vec<Event>, Fault> {
    let mut decoder = decoder(Format::DebeziumAvro);
    decoder.schemas.learn(Id::Number(1), schema)?;
    decoder.decode(&record(&framed(1, datum)))
}

/// An insert in each of the JSON formats.
fn inserts(row: &str) -> [(Format, String); 4] {
    [
        (Format::DebeziumJson, envelope("c", "null", row)),
        (Format::GoldenGateJson, format!(r#"{{"table":"T","op_type":"I","after":{row}}}"#)),
        (Format::CanalJson, format!(r#"{{"table":"T","type":"INSERT","data":[{row}]}}"#)),
        (
            Format::OpenLogReplicatorJson,
            format!(r#"{{"payload":[{{"op":"c","schema":{{"table":"T"}},"after":{row}}}]}}"#),
        ),
    ]
}

#[test]
fn a_record_may_have_64_mib() {
    let event = |size| envelope("c", "null", &format!(r#"{{"BODY":"{}"}}"#, "x".repeat(size)));
    let size = (64 << 20) - event(0).len();
    let largest = event(size);
    let after = edit(decoder(Format::DebeziumJson).decode(&record(&largest))).after.unwrap();
    assert_eq!(after[2].bytes().unwrap().len(), size);
    for &(_, format) in Format::WORDS {
        past("64 MiB", decoder(format).decode(&Raw { key: Some(b"1"), ..record(&largest) }));
    }
}

#[test]
fn json_may_nest_64_levels_and_brackets_in_text_do_not_count() {
    let nested =
        |depth| format!(r#"{{"NOTE":"\"{}","__x":{}{}}}"#, "[".repeat(99), "[".repeat(depth), "]".repeat(depth));
    for (format, text) in inserts(&nested(60)) {
        edit(decoder(format).decode(&record(&text)));
    }
    edit(decoder(Format::DebeziumJson).decode(&record(&envelope("c", "null", &nested(62)))));
    for (format, text) in [63, 1_000_000].into_iter().flat_map(|depth| inserts(&nested(depth))) {
        past("64 levels", decoder(format).decode(&record(&text)));
    }
    let wrapped = format!(r#"{{"schema":{},"payload":{{}}}}"#, nested(64));
    past("64 levels", decoder(Format::DebeziumJson).decode(&record(&wrapped)));
}

#[test]
fn an_object_may_have_100_000_fields() {
    let row = |count| format!(r#"{{"ID":1,{}}}"#, many(r#""__x":0"#, count));
    for (format, text) in inserts(&row(100_000)) {
        edit(decoder(format).decode(&record(&text)));
    }
    for (format, text) in inserts(&row(131_072)) {
        past("131,072 fields", decoder(format).decode(&record(&text)));
    }
}

#[test]
fn a_record_may_have_a_million_changes() {
    let canal = |count| format!(r#"{{"table":"T","type":"INSERT","data":[{}]}}"#, many(r#"{"ID":1}"#, count));
    let redo = |entry, count| format!(r#"{{"payload":[{}]}}"#, many(entry, count));
    let insert = r#"{"op":"c","schema":{"table":"T"},"after":{"ID":1}}"#;
    for (format, text) in
        [(Format::CanalJson, canal(1_000_000)), (Format::OpenLogReplicatorJson, redo(insert, 1_000_000))]
    {
        assert_eq!(decoder(format).decode(&record(&text)).unwrap().len(), 1_000_000);
    }
    for (format, text) in [
        (Format::CanalJson, canal(1_048_577)),
        (Format::OpenLogReplicatorJson, redo(r#"{"op":"begin"}"#, 1_048_577)),
        (Format::GoldenGateJson, "null ".repeat(1_048_577)),
    ] {
        past("1,048,576 changes", decoder(format).decode(&record(&text)));
    }
}

#[test]
fn a_small_record_cannot_stand_for_endless_rows() {
    let names: Vec<_> = (0..1000).map(|at| format!("C{at}")).collect();
    let wide = followed("T", &names.iter().map(|name| (&**name, "NUMBER")).collect::<Vec<_>>());
    let text = format!(r#"{{"table":"T","type":"INSERT","data":[{}]}}"#, many(r#"{"C0":1}"#, 50_000));
    past("512 MiB", Decoder::new(&settings(Format::CanalJson), &[wide]).decode(&record(&text)));
}

#[test]
fn huge_numbers_and_times_are_misfits() {
    let digits = "1".repeat(1 << 20);
    for (declared, json) in [
        ("NUMBER", "1e999999999".to_owned()),
        ("NUMBER", "1e-401".to_owned()),
        ("NUMBER", digits.clone()),
        ("NUMBER", format!(r#"{{"scale":0,"value":"{digits}"}}"#)),
        ("NUMBER(9,2)", format!(r#""{digits}""#)),
        ("BINARY_DOUBLE", digits.clone()),
        ("DATE", format!("1.{digits}")),
    ] {
        assert!(refusal(one(declared, &json)).why.starts_with("T.COL is no"), "{declared}");
    }
}

#[test]
fn avro_data_cannot_be_endless() {
    let (nulls, datum) = structure("A", &[("a", json!({ "type": "array", "items": "null" }), long(i64::MAX))]);
    past("8 times its size", avro(&nulls.to_string(), &datum));
    past("64 levels", avro(&structure("B", &[("b", json!("B"), Vec::new())]).0.to_string(), b""));
}

#[test]
fn a_schema_is_bounded_in_size_in_depth_and_in_its_names() {
    let schema = |space: &str, fields: &str| {
        format!(r#"{{"type":"record","name":"A","namespace":"{space}","fields":[{fields}]}}"#)
    };
    let fields = |count| many(r#"{"name":"a","type":["null","A"]}"#, count);
    assert!(refusal(avro(&schema("n", &fields(100_000)), b"")).why.contains("does not fit"));
    assert!(refusal(avro(&schema(&"n".repeat(1024), &fields(1)), b"")).why.contains("not a whole Avro record"));
    past("64 levels", avro(&"[".repeat(1 << 20), b""));
    let large = schema("n", &fields(130_000));
    past("4 MiB", avro(&large, b""));
    past("4 MiB", decoder(Format::DebeziumJson).decode(&record(&format!(r#"{{"schema":{large},"payload":{{}}}}"#))));
}
