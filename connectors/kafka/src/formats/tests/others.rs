use super::*;
use orcaferry_api::Skipped;

pub const GOLDENGATE: &str = r#"{"table":"PDB.APP.T","op_type":"U","pos":"99999999999999999999999",
    "before":{"ID":1,"NOTE":"a"},"after":{"ID":2}}"#;
pub const CANAL: &str = r#"{"database":"APP","table":"T","type":"UPDATE","es":5,"id":3,
    "data":[{"ID":"1","NOTE":"a","BODY":"b"},{"ID":"3","NOTE":"c","BODY":null}],"old":[{"NOTE":null},{"ID":"2"}]}"#;
pub const REDO: &str = r#"{"c_scn":5,"c_idx":3,"tm":1700000000000000000,"payload":[{"op":"begin"},
    {"op":"c","schema":{"owner":"APP","table":"T"},"after":{"ID":1}},
    {"op":"u","schema":{"owner":"APP","table":"T"},"before":{"ID":1},"after":{"ID":2,"BODY":"b"}},
    {"op":"d","schema":{"owner":"APP","table":"T"},"before":{"ID":2}},{"op":"commit"}]}"#;

fn edits(format: Format, text: &str) -> Vec<Edit> {
    let events = decoder(format).decode(&record(text)).unwrap();
    events.into_iter().filter_map(|event| if let Event::Edit(edit) = event { Some(edit) } else { None }).collect()
}

fn images(edits: &[Edit]) -> Vec<(Option<Row>, Option<Row>)> {
    edits.iter().map(|edit| (edit.before.clone(), edit.after.clone())).collect()
}

#[test]
fn goldengate_gives_every_document_and_leaves_what_was_compressed_unknown() {
    let compressed = r#"{"table":"APP.T","op_type":"U","before":{},"after":{"ID":2,"NOTE":null}}"#;
    let wrapped = format!(r#"{{"schema":{{"type":"struct","fields":[]}},"payload":{compressed}}}"#);
    let edits = edits(Format::GoldenGateJson, &format!("{GOLDENGATE}\n{wrapped}"));
    assert_eq!(images(&edits), [(row("1,a,?"), row("2,a,?")), (None, row("2,,?"))]);
    assert_eq!((edits[0].order, edits[0].time, edits[1].order), (10u128.pow(23) - 1, None, 77));
}

#[test]
fn canal_overlays_each_row_with_its_old_values() {
    let edits = edits(Format::CanalJson, CANAL);
    assert_eq!(images(&edits), [(row("1,,b"), row("1,a,b")), (row("2,c,"), row("3,c,"))]);
    assert_eq!((edits[0].time, edits[0].order), (Some(5), 5 << 64 | 3));
    refusal(decoder(Format::CanalJson).decode(&record(&CANAL.replace(r#"{"NOTE":null},"#, ""))));
}

#[test]
fn openlogreplicator_omits_nulls_except_in_updates() {
    let edits = edits(Format::OpenLogReplicatorJson, REDO);
    assert_eq!(images(&edits), [(None, row("1,,")), (row("1,?,?"), row("2,?,b")), (row("2,,?"), None)]);
    assert!(edits.is_sorted_by(|one, next| one.order < next.order));
    assert_eq!(edits[0].time, Some(1_700_000_000_000));
}

#[test]
fn a_checkpoint_is_a_heartbeat_only_with_a_usable_time() {
    for (time, event) in
        [("1700000000000000000", Event::Heartbeat(1_700_000_000_000)), ("1700000000", Event::Skipped(Skipped::Control))]
    {
        let text = format!(r#"{{"tm":{time},"payload":[{{"op":"chkpt"}}]}}"#);
        assert_eq!(decoder(Format::OpenLogReplicatorJson).decode(&record(&text)).unwrap(), [event]);
    }
}

#[test]
fn ddl_that_takes_rows_away_counts_as_a_truncate() {
    for (sql, event) in [
        ("truncate table t", Event::Truncate(0)),
        (r#"/* x */ TRUNCATE TABLE \"APP\" . `T` DROP STORAGE;"#, Event::Truncate(0)),
        ("ALTER TABLE app.t TRUNCATE PARTITION p1", Event::Truncate(0)),
        ("ALTER TABLE t DROP PARTITION p1 UPDATE INDEXES", Event::Truncate(0)),
        ("alter table t truncate subpartitions a, b", Event::Truncate(0)),
        ("ALTER TABLE t EXCHANGE PARTITION p1 WITH TABLE u", Event::Truncate(0)),
        ("ALTER TABLE u EXCHANGE SUBPARTITION FOR (1, 2, 3, 4, 5, 6) WITH TABLE app.t", Event::Truncate(0)),
        ("ALTER TABLE t MOVE INCLUDING ROWS WHERE id > 9", Event::Truncate(0)),
        ("DROP TABLE IF EXISTS t PURGE", Event::Truncate(0)),
        ("ALTER TABLE t RENAME TO u", Event::Truncate(0)),
        ("RENAME t TO u", Event::Truncate(0)),
        ("DROP TABLE u", Event::Skipped(Skipped::OtherTable)),
        ("ALTER INDEX t DROP PARTITION p1", Event::Skipped(Skipped::Control)),
        ("ALTER TABLE t RENAME PARTITION p1 TO p2", Event::Skipped(Skipped::Control)),
        ("ALTER TABLE t DROP CONSTRAINT c", Event::Skipped(Skipped::Control)),
        ("TRUNCATE TABLE hr.t", Event::Skipped(Skipped::OtherTable)),
        ("ALTER TABLE t ADD truncate DATE", Event::Skipped(Skipped::Control)),
    ] {
        let canal = format!(r#"{{"database":"APP","table":"T","isDdl":true,"type":"ALTER","sql":"{sql}"}}"#);
        let redo = format!(r#"{{"payload":[{{"op":"ddl","schema":{{"owner":"APP","table":"T"}},"sql":"{sql}"}}]}}"#);
        let debezium = format!(r#"{{"source":{{"db":"ORCL"}},"schemaName":"APP","ddl":"{sql}"}}"#);
        for (format, text) in
            [(Format::CanalJson, canal), (Format::OpenLogReplicatorJson, redo), (Format::DebeziumJson, debezium)]
        {
            assert_eq!(decoder(format).decode(&record(&text)).unwrap(), std::slice::from_ref(&event), "{sql}");
            survives_damage(&mut decoder(format), text.as_bytes(), 0);
        }
    }
}

#[test]
fn a_record_of_another_format_is_refused_and_recognised() {
    let debezium = envelope("c", "null", r#"{"ID":1}"#);
    let records = [&*debezium, "\0\0\0\0\x01\x02", GOLDENGATE, REDO, CANAL];
    for (&(word, written), text) in Format::WORDS.iter().zip(records) {
        for &(_, set) in Format::WORDS.iter().filter(|set| set.1 != written) {
            assert_eq!(refusal(decoder(set).decode(&record(text))).looks_like, Some(word), "{set:?}");
        }
    }
}

#[test]
fn openlogreplicator_sets_a_zoned_time_to_null_by_leaving_it_out() {
    let table = followed("T", &[("ID", "NUMBER"), ("AT", "TIMESTAMP WITH TIME ZONE")]);
    let mut decoder = Decoder::new(&settings(Format::OpenLogReplicatorJson), &[table]);
    let (with, without) = (r#"{"ID":1,"AT":"0,+00:00"}"#, r#"{"ID":1}"#);
    for (before, after, expected) in
        [(with, without, "1,"), (with, with, "1,1970-01-01 00:00:00+00:00"), (without, without, "1,?")]
    {
        let text =
            format!(r#"{{"payload":[{{"op":"u","schema":{{"table":"T"}},"before":{before},"after":{after}}}]}}"#);
        assert_eq!(edit(decoder.decode(&record(&text))).after, row(expected));
    }
}

#[test]
fn a_table_that_openlogreplicator_cannot_name_does_not_pass_for_another() {
    let text = r#"{"payload":[{"op":"c","schema":{"table":"OBJ_8731"},"after":{"COL_0":"c102"}}]}"#;
    let mut decoder = decoder(Format::OpenLogReplicatorJson);
    assert!(refusal(decoder.decode(&record(text))).why.contains("schemaless"));
    assert_eq!(decoder.decode(&record(&text.replace("COL_0", "ID"))).unwrap(), [Event::Skipped(Skipped::OtherTable)]);
}

#[test]
fn a_column_that_canal_changed_to_no_value_does_not_pass_for_unchanged() {
    let text = r#"{"table":"T","type":"UPDATE","data":[{"ID":"1"}],"old":[{"NOTE":"a"}]}"#;
    assert!(refusal(decoder(Format::CanalJson).decode(&record(text))).why.contains("T.NOTE is in `old`"));
}
