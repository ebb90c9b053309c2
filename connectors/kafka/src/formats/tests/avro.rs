use super::types::{all_types, snapshot};
use super::*;
use crate::Registry;
use orcaferry_api::{Next, Operation};
use serde_json::{Value as Json, json};
use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::thread::JoinHandle;

/// Gives these answers and then closes, so a schema that was not kept shows. Status 0 hangs up. Returns the requests.
fn registry(answers: Vec<(u16, Json)>) -> (Decoding, JoinHandle<Vec<String>>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}/", listener.local_addr().unwrap());
    let answer = move |(status, schema): (u16, Json)| {
        let (mut stream, _) = listener.accept().unwrap();
        let request = BufReader::new(&stream).lines().map(Result::unwrap).take_while(|line| !line.is_empty()).collect();
        let body = if status == 200 { json!({ "schema": schema.to_string() }) } else { schema }.to_string();
        if status != 0 {
            let head = format!("HTTP/1.1 {status} X\r\nConnection: close\r\nContent-Length: {}", body.len());
            stream.write_all(format!("{head}\r\n\r\n{body}").as_bytes()).unwrap();
        }
        request
    };
    let registry = Some(Registry { url, login: Some(("me".into(), "pw".into())) });
    let server = std::thread::spawn(|| answers.into_iter().map(answer).collect());
    (Decoding { registry, ..settings(Format::DebeziumAvro) }, server)
}

pub fn long(number: i64) -> Vec<u8> {
    let mut zigzag = ((number << 1) ^ (number >> 63)) as u64;
    let mut bytes = Vec::new();
    while zigzag >= 0x80 {
        bytes.push(zigzag as u8 | 0x80);
        zigzag >>= 7;
    }
    bytes.push(zigzag as u8);
    bytes
}

pub fn sized(bytes: impl AsRef<[u8]>) -> Vec<u8> {
    [&long(bytes.as_ref().len() as i64), bytes.as_ref()].concat()
}

pub fn framed(id: u8, datum: &[u8]) -> Vec<u8> {
    [&[0, 0, 0, 0, id], datum].concat()
}

pub fn structure(name: &str, fields: &[(&str, Json, Vec<u8>)]) -> (Json, Vec<u8>) {
    let described: Vec<_> = fields.iter().map(|(name, ty, _)| json!({ "name": name, "type": ty })).collect();
    let datum = fields.iter().flat_map(|field| field.2.clone()).collect();
    (json!({ "type": "record", "name": name, "fields": described }), datum)
}

pub fn image() -> (Json, Vec<u8>) {
    let time = |name| json!({ "type": "long", "connect.name": format!("io.debezium.time.{name}") });
    let digits = 12345678901234567890123456789012345678i128.to_be_bytes();
    let parts = [("scale", json!("int"), long(0)), ("value", json!("bytes"), sized(digits))];
    let (variable, wide) = structure("io.debezium.data.VariableScaleDecimal", &parts);
    let text = |name, text| (name, json!("string"), sized(text));
    let binary = |name| (name, json!(["null", "bytes"]), [long(1), sized(b"\xfb\xff")].concat());
    let fields = [
        ("I", json!(["int", "null"]), [long(0), long(7)].concat()),
        ("D", json!({ "type": "bytes", "logicalType": "decimal", "scale": 1 }), sized([0xf1])),
        ("N", variable, wide),
        ("F", json!("float"), 1.1f32.to_le_bytes().into()),
        ("G", json!("double"), f64::NEG_INFINITY.to_le_bytes().into()),
        ("DT", json!({ "type": "long", "logicalType": "timestamp-millis" }), long(-1000)),
        ("T6", time("NanoTimestamp"), long(-1_000_000)),
        ("T9", json!(["null", time("MicroTimestamp")]), [long(1), long(1_500_000)].concat()),
        text("TZ", "1970-01-01T08:00:01+08:00"),
        text("LZ", "1970-01-01T00:00:01Z"),
        text("V", "é\" "),
        text("C", "ab  "),
        text("CL", ""),
        text("L", "l"),
        text("X", "<a/>"),
        binary("R"),
        binary("BL"),
        binary("LR"),
    ];
    structure("Value", &fields)
}

pub fn insert() -> (Json, Vec<u8>) {
    let (row, after) = image();
    let (source, origin) = structure("io.Source", &[("table", json!("string"), sized("T"))]);
    let fields = [
        ("before", json!(["null", row]), long(0)),
        ("after", json!(["null", "Value"]), [long(1), after].concat()),
        ("source", source, origin),
        ("op", json!("string"), sized("c")),
    ];
    structure("shop.Envelope", &fields)
}

#[test]
fn a_failing_registry_kills_no_event_and_is_asked_only_until_it_answers() {
    let (schema, datum) = insert();
    let failures = [(0, 0), (503, 50003), (401, 40101), (404, 404), (404, 40403)];
    let answers = failures.map(|(status, code)| (status, json!({ "error_code": code })));
    let (decoding, server) = registry(answers.into_iter().chain([(200, schema)]).collect());
    let (mut decoder, value) = (Decoder::new(&decoding, &[all_types()]), framed(9, &datum));
    for next in [Next::Retry, Next::Retry, Next::Stop, Next::Stop] {
        assert!(matches!(decoder.decode(&record(&value)), Err(Fault::Unavailable(error)) if error.next == next));
    }
    assert!(refusal(decoder.decode(&record(&value))).why.contains("no schema"));
    assert_eq!(edit(decoder.decode(&record(&value))).after, snapshot());
    let requests = server.join().unwrap();
    assert!(requests.iter().all(|request| request.starts_with("GET /schemas/ids/9 ") && request.contains("bWU6cHc=")));
    survives_damage(&mut decoder, &value, 5);
}

#[test]
fn a_flattened_row_may_have_its_id_in_a_header_and_its_key_another_schema() {
    let ((row, datum), (key, seven)) = (image(), structure("Key", &[("I", json!("int"), long(7))]));
    let (decoding, server) = registry(vec![(200, row), (200, key)]);
    let mut decoder = Decoder::new(&Decoding { flattened: true, ..decoding }, &[all_types()]);
    let update = edit(decoder.decode(&Raw { headers: &[("__value_schema_id", &[1; 17])], ..record(&datum) }));
    let delete = edit(decoder.decode(&Raw { key: Some(&framed(2, &seven)), value: None, ..record("") }));
    assert_eq!(update.after, snapshot());
    assert_eq!((delete.operation, delete.before.unwrap()[0].text()), (Operation::Delete, Some("7")));
    assert!(server.join().unwrap()[0].contains("/schemas/guids/01010101-0101-0101-0101-010101010101 "));
}

#[test]
fn an_endless_answer_stops_the_job_and_is_not_asked_for_again() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let registry = Some(Registry { url: format!("http://{}", listener.local_addr().unwrap()), login: None });
    std::thread::spawn(move || {
        let (mut stream, _) = listener.accept().unwrap();
        BufReader::new(&stream).lines().map(Result::unwrap).find(String::is_empty);
        stream.write_all(b"HTTP/1.1 200 OK\r\nConnection: close\r\n\r\n").unwrap();
        while stream.write_all(&[b' '; 1 << 16]).is_ok() {}
    });
    let mut decoder = Decoder::new(&Decoding { registry, ..settings(Format::DebeziumAvro) }, &[notes()]);
    let Err(Fault::Unavailable(error)) = decoder.decode(&record(&framed(1, b""))) else { panic!() };
    assert!(error.next == Next::Stop && error.message.contains("limit of 16 MiB"), "{error}");
}

#[test]
fn a_decoder_can_move_to_another_thread() {
    let decoder = decoder(Format::DebeziumAvro);
    std::thread::spawn(move || drop(decoder)).join().unwrap();
}
