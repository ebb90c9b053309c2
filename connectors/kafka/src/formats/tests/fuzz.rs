//! Valid inputs, mutated from a seed, and random bytes. `ORCAFERRY_FUZZ` is the number of inputs for each test.

use super::avro::{self, framed};
use super::others::{CANAL, GOLDENGATE, REDO};
use super::types::{all_types, bare, image, precise, quoted, times};
use super::*;
use crate::formats::registry::{self, Id};
use crate::{Binary, Decimals, Times};
use fastrand::Rng;
use std::panic::{AssertUnwindSafe, catch_unwind};

/// Put in as a value and as a name. It has no letter and is no whole number, so no part of a message is like it.
const PRIVATE: &str = "739-184";

const VALUES: &str = r#"null true "" {} [] [[]] {"":{}} 0 -1 1.5 1e400 -1e-400 1e999999999 -2147483648 4294967296 -1966080
    9223372036854775807 -9223372036854775808 170141183460469231731687303715884105727 253402300799999999999
    "739-184" {"739-184":"739-184"} ["739-184"] "é" "\ud800" "\u0000" "NaN" "AA==" "////////////" "0,Europe/Warsaw"
    "9999-12-31T23:59:59-23:59" "-4712-01-01" "0001-01-01T00:00:00+23:59" "c" "u" "d" "t" "ddl" "chkpt" "U" "D" "DELETE"
    "TRUNCATE" "record" "array" "map" "enum" "fixed" "bytes" "Value" "__debezium_unavailable_value" ["null","Value"]
    {"type":"array","items":"null"} {"type":"map","values":"Value"} {"type":"fixed","name":"F","size":99999999999}
    {"type":"enum","name":"E","symbols":["A"]} {"scale":-400,"value":"AQ=="}"#;

fn mutate(rng: &mut Rng, bytes: &mut Vec<u8>, other: &[u8], values: &[&str]) {
    let from = rng.usize(..=bytes.len());
    let to = (from + rng.usize(..16)).min(bytes.len());
    let find = |from: usize, any: &[u8]| bytes[from..].iter().position(|byte| any.contains(byte)).map(|at| from + at);
    let (range, with) = match rng.u8(..12) {
        0 => (from..to, Vec::new()),
        1 => (from..bytes.len(), Vec::new()),
        2 => (from..to, (from..to).map(|_| rng.u8(..)).collect()),
        3 => (from..from, bytes[from..to].repeat(rng.usize(..100))),
        4 => (from..to, other[rng.usize(..other.len())..].iter().copied().take(rng.usize(..200)).collect()),
        5 => (from..(from + 1).min(to), avro::long(rng.i64(..) >> rng.u8(..64))),
        6 => (from..(from + 1).min(to), vec![rng.choice(*b"0123456789-.eE\\\"\0\x01\x02").unwrap()]),
        // Another value in a member's place leaves the JSON valid, and so reaches what lies behind the parser.
        _ => {
            let Some(start) = find(from, b":").map(|at| at + 1) else { return };
            (start..find(start, b",}").unwrap_or(start), rng.choice(values).unwrap().as_bytes().to_vec())
        }
    };
    bytes.splice(range, with);
}

/// No input may panic or be shown, and some must be read and some refused, or the inputs reach too little.
fn fuzz<T>(seeds: &[impl AsRef<[u8]>], mut parse: impl FnMut(&mut Rng, &[u8]) -> Result<T, Fault>) {
    let count = std::env::var("ORCAFERRY_FUZZ").map_or(10_000, |count| count.parse().expect("it is a number"));
    let (values, mut read): (Vec<_>, u64) = (VALUES.split_whitespace().collect(), 0);
    for seed in 0..count {
        let mut rng = Rng::with_seed(seed);
        let [mut input, other] = [(); 2].map(|()| rng.choice(seeds).unwrap().as_ref().to_vec());
        if seed % 16 == 15 {
            input = (0..rng.usize(..200)).map(|_| rng.u8(..)).collect();
        }
        for _ in 0..1 + rng.u8(..4) * rng.u8(..2) {
            mutate(&mut rng, &mut input, &other, &values);
        }
        let said = match catch_unwind(AssertUnwindSafe(|| parse(&mut rng, &input))) {
            Ok(Ok(_)) => {
                read += 1;
                continue;
            }
            Ok(Err(Fault::Unreadable(unreadable))) => unreadable.why,
            Ok(Err(Fault::Unavailable(error))) => error.to_string(),
            Err(_) => panic!("seed {seed}: {}", input.escape_ascii()),
        };
        assert!(!said.contains(PRIVATE) && said.len() < 500, "seed {seed}: {said}");
    }
    println!("{count} inputs, {read} of them read");
    assert!(count < 1000 || (count / 200..count).contains(&read), "{read} of {count} were read");
}

/// With the producer's defaults half of the time, and otherwise with any settings.
fn events(base: Decoding, seeds: &[impl AsRef<[u8]>], schema: Option<String>) {
    let mut rng = Rng::with_seed(0);
    let mut decoder = |number: usize| {
        let mut decoding = base.clone();
        if number >= 16 {
            decoding.decimals = rng.choice(Decimals::WORDS).map(|word| word.1);
            decoding.times = rng.choice(Times::WORDS).map(|word| word.1);
            decoding.binary = rng.choice(Binary::WORDS).map(|word| word.1);
        }
        let mut decoder = Decoder::new(&decoding, &[if number.is_multiple_of(4) { notes() } else { all_types() }]);
        schema.iter().for_each(|schema| decoder.schemas.learn(Id::Number(1), schema).unwrap());
        decoder
    };
    let mut decoders: Vec<_> = (0..32).map(&mut decoder).collect();
    fuzz(seeds, |rng, input| {
        let names =
            ["__debezium.oldkey", "__debezium.newkey", "__table", "__op", "__key_schema_id", "__value_schema_id"];
        let headers = [(rng.choice(names).unwrap(), input)];
        let seed = rng.choice(seeds).unwrap().as_ref();
        let raw = match rng.u8(..8) {
            0 => Raw { key: Some(input), value: None, after_gap: true, ..record("") },
            1 => Raw { headers: &headers, ..record(seed) },
            _ => record(input),
        };
        decoders[rng.usize(..32)].decode(&raw)
    });
}

fn debezium_rows() -> [String; 3] {
    let parts = r#"{"year":1970,"month":1,"day":1,"hour":0,"minute":0,"second":0,"nanos":0,"offsetSeconds":0}"#;
    [
        image(&precise(), &times(["-1000", "-1000", "1500000000"]), "+/8="),
        image(&bare(), &times([parts; 3]), "+/8="),
        r#"{"I":7}"#.into(),
    ]
}

fn envelopes() -> Vec<String> {
    let changes = |row: &String| [envelope("c", "null", row), envelope("u", row, row), envelope("d", row, "null")];
    let notices = [r#"{"ts_ms":9}"#, r#"{"source":{"db":"A"},"ddl":"ALTER TABLE \"APP\".T /* x */ DROP PARTITION p"}"#];
    debezium_rows().iter().flat_map(changes).chain(notices.map(String::from)).collect()
}

fn wrapped(payload: &str) -> String {
    let fields = r#"[{"field":"I","type":"int32"},{"field":"R","type":"bytes"},{"field":"V","type":"string"},
        {"field":"D","type":"bytes","name":"org.apache.kafka.connect.data.Decimal","parameters":{"scale":"2"}},
        {"field":"T9","type":"int64","name":"io.debezium.time.NanoTimestamp"}]"#;
    format!(r#"{{"schema":{{"type":"struct","fields":[{{"field":"after","fields":{fields}}}]}},"payload":{payload}}}"#)
}

fn text_row(binary: &str) -> String {
    image(&quoted(), &times([r#""1969-12-31:23:59:59""#; 3]), binary)
}

#[test]
fn debezium_json_survives_any_input() {
    events(settings(Format::DebeziumJson), &envelopes(), None);
}

#[test]
fn debezium_json_with_schemas_survives_any_input() {
    events(settings(Format::DebeziumJson), &Vec::from_iter(envelopes().iter().map(|event| wrapped(event))), None);
}

#[test]
fn flattened_json_survives_any_input() {
    let marked =
        |row: &str| row.replacen('{', r#"{"__op":"d","__table":"T","__deleted":"true","__source_ts_ms":5,"#, 1);
    let seeds = Vec::from_iter(debezium_rows().into_iter().flat_map(|row| [marked(&row), wrapped(&row), row]));
    events(Decoding { flattened: true, ..settings(Format::DebeziumJson) }, &seeds, None);
}

#[test]
fn goldengate_survives_any_input() {
    let row = text_row("+/8=");
    let update = format!(r#"{{"table":"APP.T","op_type":"U","pos":"01","before":{row},"after":{row}}}"#);
    events(settings(Format::GoldenGateJson), &[GOLDENGATE.into(), update.repeat(2), wrapped(&update), update], None);
}

#[test]
fn openlogreplicator_survives_any_input() {
    let times = r#""DT":-1000000000,"T6":"-1000000","T9":1500000000,"TZ":"1000000000,Asia/Shanghai","LZ":1000000000"#;
    let (row, schema) = (image(&bare(), times, "fbff"), r#""schema":{"owner":"APP","table":"T"}"#);
    let update = format!(r#"{{"c_scn":1,"tm":3,"payload":[{{"op":"u",{schema},"before":{row},"after":{row}}}]}}"#);
    let ddl =
        format!(r#"{{"payload":[{{"op":"ddl",{schema},"sql":"alter table a.u exchange partition p with table t"}}]}}"#);
    events(settings(Format::OpenLogReplicatorJson), &[REDO.into(), update, ddl], None);
}

#[test]
fn canal_survives_any_input() {
    let row = text_row("ûÿ");
    let update = format!(r#"{{"table":"t","type":"UPDATE","es":1,"id":2,"data":[{row}],"old":[{row}]}}"#);
    let ddl = r#"{"table":"T","isDdl":true,"type":"ERASE","sql":"-- x\nDROP TABLE IF EXISTS `app`.`t`"}"#;
    events(settings(Format::CanalJson), &[CANAL, &update, ddl], None);
}

#[test]
fn avro_data_survive_any_input() {
    let (schema, datum) = avro::insert();
    events(settings(Format::DebeziumAvro), &[framed(1, &datum)], Some(schema.to_string()));
}

#[test]
fn flattened_avro_data_survive_any_input() {
    let ((schema, datum), format) = (avro::image(), settings(Format::DebeziumAvro));
    events(Decoding { flattened: true, ..format }, &[framed(1, &datum)], Some(schema.to_string()));
}

#[test]
fn avro_schemas_survive_any_input() {
    let (schema, datum) = avro::insert();
    let (mut decoder, value) = (Decoder::new(&settings(Format::DebeziumAvro), &[all_types()]), framed(1, &datum));
    fuzz(&[schema.to_string()], |_, input| {
        decoder.schemas.learn(Id::Number(1), &String::from_utf8_lossy(input))?;
        decoder.decode(&record(&value))
    });
}

#[test]
fn registry_answers_survive_any_input() {
    let found = serde_json::json!({ "id": 1, "schema": avro::image().0.to_string(), "references": [] }).to_string();
    let mut decoder = decoder(Format::DebeziumAvro);
    fuzz(&[&found, r#"{"error_code":40403,"message":"739-184"}"#], |rng, input| {
        let any = rng.u16(100..1000);
        let schema = registry::answer(rng.choice([200, 200, 200, 404, any]).unwrap(), input)?;
        decoder.schemas.learn(Id::Number(1), &schema)
    });
}
