use super::*;
use orcaferry_api::{Operation, Skipped};

fn flat(tables: &[Followed]) -> Decoder {
    Decoder::new(&Decoding { flattened: true, ..settings(Format::DebeziumJson) }, tables)
}

#[test]
fn null_absent_and_the_placeholder_stay_apart() {
    let mut decoder = decoder(Format::DebeziumJson);
    let before = r#"{"ID":1,"NOTE":"a","BODY":"b"}"#;
    for (before, after, expected) in [
        (before, r#"{"ID":1,"NOTE":null}"#, "1,,b"),
        (before, r#"{"BODY":"__debezium_unavailable_value","id":1}"#, "1,a,?"),
        ("null", r#"{"ID":1,"BODY":null}"#, "1,?,"),
    ] {
        let edit = edit(decoder.decode(&record(&envelope("u", before, after))));
        assert_eq!((edit.after, edit.before.is_none()), (row(expected), before == "null"));
        assert_eq!((edit.time, edit.order), (Some(5000), 77));
    }
}

#[test]
fn a_key_change_is_a_leave_and_an_insert_that_knows_the_old_key() {
    let mut decoder = decoder(Format::DebeziumJson);
    let (gone, come) = (envelope("d", r#"{"ID":1}"#, "null"), envelope("c", "null", r#"{"ID":2}"#));
    let gone = edit(decoder.decode(&Raw { headers: &[("__debezium.newkey", br#"{"ID":2}"#)], ..record(&gone) }));
    let come = edit(decoder.decode(&Raw { headers: &[("__debezium.oldkey", br#"{"ID":1}"#)], ..record(&come) }));
    assert_eq!((gone.operation, gone.before), (Operation::Leave, row("1,?,?")));
    assert_eq!((come.operation, come.before, come.after), (Operation::Insert, row("1,?,?"), row("2,?,?")));
}

#[test]
fn a_delete_names_its_row_by_the_key_or_is_reported() {
    let (mut decoder, delete) = (decoder(Format::DebeziumJson), envelope("d", "null", "null"));
    assert_eq!(edit(decoder.decode(&Raw { key: Some(br#"{"ID":4}"#), ..record(&delete) })).before, row("4,?,?"));
    assert!(refusal(decoder.decode(&record(&delete))).why.contains("names no row"));
}

#[test]
fn a_tombstone_is_a_delete_where_compaction_has_taken_the_delete() {
    let mut decoder = decoder(Format::DebeziumJson);
    let mut tombstone = |topic, after_gap| {
        decoder.decode(&Raw { topic, after_gap, key: Some(br#"{"ID":4}"#), value: None, ..record("") })
    };
    let delete = edit(tombstone("shop.APP.T", true));
    assert_eq!((delete.operation, delete.before), (Operation::Delete, row("4,?,?")));
    assert_eq!(tombstone("shop.APP.T", false).unwrap(), [Event::Skipped(Skipped::Tombstone)]);
    assert_eq!(tombstone("shop.APP.U", true).unwrap(), [Event::Skipped(Skipped::OtherTable)]);
    assert!(refusal(tombstone("everything", true)).why.contains("min.compaction.lag.ms"));
}

#[test]
fn a_field_that_may_be_a_value_is_not_shown() {
    for field in ["13800138000", "ann@example.com", "Ann Smith"] {
        let event = envelope("c", "null", &format!(r#"{{"{field}":1}}"#));
        assert!(refusal(decoder(Format::DebeziumJson).decode(&record(&event))).why.starts_with("a field names no"));
    }
}

#[test]
fn records_about_no_row_are_no_errors() {
    let notices = [
        (r#"{"ts_ms":9}"#, Event::Heartbeat(9)),
        (r#"{"source":{"db":"ORCL"},"ddl":"ALTER TABLE T","tableChanges":[]}"#, Event::Skipped(Skipped::Control)),
        (r#"{"status":"END","id":"1","data_collections":[],"ts_ms":9}"#, Event::Skipped(Skipped::Control)),
    ];
    for (text, event) in notices.clone() {
        assert_eq!(flat(&[notes()]).decode(&Raw { topic: "shop", ..record(text) }).unwrap(), [event]);
    }
    let (truncate, foreign) = (envelope("t", "null", "null"), envelope("c", "null", r#"{"Z":1}"#).replace("APP", "HR"));
    for (text, event) in notices.into_iter().chain([
        (r#"{"schema":null,"payload":null}"#, Event::Skipped(Skipped::Tombstone)),
        (&*truncate, Event::Truncate(0)),
        (&*foreign, Event::Skipped(Skipped::OtherTable)),
    ]) {
        assert_eq!(decoder(Format::DebeziumJson).decode(&record(text)).unwrap(), [event]);
    }
}

#[test]
fn every_field_names_one_column_and_only_wanted_ones_are_read() {
    let table =
        followed("T", &[("A$B", "NUMBER"), ("C_D", "NUMBER"), ("SKIP", "DATE"), ("E$", "DATE"), ("E#", "DATE")]);
    let mut decoder = Decoder::new(&settings(Format::DebeziumJson), &[Followed { columns: vec![0, 1], ..table }]);
    let mut insert = |after| decoder.decode(&record(&envelope("c", "null", after)));
    assert_eq!(edit(insert(r#"{"A_B":1,"C_u005fD":2,"SKIP":"x","ROWID":"y"}"#)).after, row("1,2,,,"));
    assert!(refusal(insert(r#"{"A$B":1,"NEW":2}"#)).why.contains("NEW"));
    assert!(refusal(insert(r#"{"E_":1}"#)).why.contains("no one column"));
    assert!(refusal(insert(r#"{"A$B":1,"a$b":2}"#)).why.contains("twice"));
}

#[test]
fn a_flattened_tombstone_or_marked_row_is_a_delete() {
    let mut decoder = flat(&[notes()]);
    let tombstone = Raw { key: Some(br#"{"ID":4}"#), value: None, ..record("") };
    for raw in [tombstone, record(r#"{"ID":4,"__deleted":"true"}"#), record(r#"{"ID":4,"__op":"d"}"#)] {
        let edit = edit(decoder.decode(&raw));
        assert_eq!((edit.operation, edit.before, edit.after), (Operation::Delete, row("4,?,?"), None));
    }
    assert_eq!(edit(decoder.decode(&record(r#"{"ID":4,"__deleted":"false"}"#))).operation, Operation::Update);
    refusal(decoder.decode(&Raw { value: None, ..record("") }));
}

#[test]
fn a_flattened_row_is_skipped_only_when_it_is_clearly_another_tables() {
    let (mut decoder, bare, named) = (flat(&[notes()]), r#"{"ID":1}"#, r#"{"ID":1,"__table":"T"}"#);
    for (topic, text) in [("shop.t", bare), ("notes", bare), ("shop.x.all", named)] {
        edit(decoder.decode(&Raw { topic, ..record(text) }));
    }
    for (topic, text) in [("shop.APP.U", bare), ("shop.HR.T", bare), ("shop.HR.T", named)] {
        assert_eq!(decoder.decode(&Raw { topic, ..record(text) }).unwrap(), [Event::Skipped(Skipped::OtherTable)]);
    }
    refusal(decoder.decode(&Raw { topic: "shop.all", ..record(bare) }));
}

#[test]
fn columns_named_like_an_envelopes_members_fool_nothing() {
    let table = followed("T", &[("schema", "CLOB"), ("payload", "CLOB"), ("op", "CLOB"), ("ts_ms", "NUMBER")]);
    let mut decoder = flat(&[table]);
    assert_eq!(edit(decoder.decode(&record(r#"{"schema":null,"payload":null,"op":"d"}"#))).after, row(",,d,?"));
    assert_eq!(edit(decoder.decode(&record(r#"{"ts_ms":9}"#))).after, row("?,?,?,9"));
}

#[test]
fn the_wrong_flattened_setting_is_named() {
    let whole = envelope("c", "null", r#"{"ID":1}"#);
    assert!(refusal(flat(&[notes()]).decode(&record(&whole))).why.contains("flattened"));
    assert!(refusal(decoder(Format::DebeziumJson).decode(&record(r#"{"ID":1,"ts_ms":9}"#))).why.contains("flattened"));
}
