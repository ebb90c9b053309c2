use super::*;
use crate::{Binary, Decimals, Times};

const WIDE: &str = "12345678901234567890123456789012345678";
const WIDE_BASE64: &str = "CUmw9vACMxPESZBQ3jjzTg==";

/// Each column's type, and the cell that a snapshot gives.
pub const COLUMNS: [(&str, &str, &[u8]); 18] = [
    ("I", "NUMBER(9)", b"7"),
    ("D", "NUMBER(9,2)", b"-1.5"),
    ("N", "NUMBER", WIDE.as_bytes()),
    ("F", "BINARY_FLOAT", b"1.1"),
    ("G", "BINARY_DOUBLE", b"-Infinity"),
    ("V", "VARCHAR2(9)", "é\" ".as_bytes()),
    ("C", "CHAR(4)", b"ab"),
    ("R", "RAW(4)", b"\xfb\xff"),
    ("DT", "DATE", b"1969-12-31 23:59:59"),
    ("T6", "TIMESTAMP", b"1969-12-31 23:59:59.999"),
    ("T9", "TIMESTAMP(9)", b"1970-01-01 00:00:01.5"),
    ("TZ", "TIMESTAMP WITH TIME ZONE", b"1970-01-01 08:00:01+08:00"),
    ("LZ", "TIMESTAMP WITH LOCAL TIME ZONE", b"1970-01-01 00:00:01+00:00"),
    ("CL", "CLOB", b""),
    ("BL", "BLOB", b"\xfb\xff"),
    ("L", "LONG", b"l"),
    ("LR", "LONG RAW", b"\xfb\xff"),
    ("X", "XMLTYPE", b"<a/>"),
];

pub fn all_types() -> Followed {
    followed("APP.T", &COLUMNS.map(|(name, declared, _)| (name, declared)))
}

pub fn snapshot() -> Option<Row> {
    Some(COLUMNS.iter().map(|column| Value::lob(column.2.into())).collect())
}

pub fn image(numbers: &str, times: &str, binary: &str) -> String {
    let text = r#""F":1.100000023841858,"G":"-Infinity","V":"\u00e9\" ","C":"ab  ","CL":"","L":"l","X":"<a/>""#;
    format!(r#"{{{numbers},{times},{text},"R":"{binary}","BL":"{binary}","LR":"{binary}"}}"#)
}

pub fn precise() -> String {
    format!(r#""I":7,"D":"/2o=","N":{{"scale":0,"value":"{WIDE_BASE64}"}}"#)
}

pub fn bare() -> String {
    format!(r#""I":7.0,"D":-1.50,"N":{WIDE}"#)
}

pub fn quoted() -> String {
    format!(r#""I":"7","D":"-1.50","N":"{WIDE}""#)
}

pub fn times([date, micro, nano]: [&str; 3]) -> String {
    format!(r#""DT":{date},"T6":{micro},"T9":{nano},"TZ":"1970-01-01T08:00:01+08:00","LZ":"1970-01-01T01:00:01+01:00""#)
}

fn check(decoding: Decoding, event: &str) {
    let mut decoder = Decoder::new(&decoding, &[all_types()]);
    assert_eq!(edit(decoder.decode(&record(event))).after, snapshot(), "{event}");
}

fn damage(format: Format, event: &str) {
    check(settings(format), event);
    survives_damage(&mut Decoder::new(&settings(format), &[all_types()]), event.as_bytes(), 0);
}

#[test]
fn every_mode_of_debezium_gives_the_snapshots_bytes() {
    let parts = |year, month, day, hour, minute, second, nanos| {
        format!(
            r#"{{"year":{year},"month":{month},"day":{day},"hour":{hour},"minute":{minute},"second":{second},"nanos":{nanos}}}"#
        )
    };
    let structs = [
        parts(1969, 12, 31, 23, 59, 59, 0),
        parts(1969, 12, 31, 23, 59, 59, 999_000_000),
        parts(1970, 1, 1, 0, 0, 1, 500_000_000),
    ];
    let iso = [r#""1969-12-31T23:59:59Z""#, r#""1969-12-31T23:59:59.999Z""#, r#""1970-01-01T00:00:01.5Z""#];
    for (time_mode, spelled) in [
        (Times::Adaptive, ["-1000", "-1000", "1500000000"]),
        (Times::AdaptiveTimeMicroseconds, ["-1000", "-1000", "1500000000"]),
        (Times::Connect, ["-1000", "-1", "1500"]),
        (Times::Seconds, ["-1", "\"-0.001\"", "1.5"]),
        (Times::Microseconds, ["-1000000", "-1000", "1500000"]),
        (Times::Nanoseconds, ["-1000000000", "-1000000", "1500000000"]),
        (Times::IsoString, iso),
        (Times::Adaptive, iso),
        (Times::Structured, structs.each_ref().map(String::as_str)),
    ] {
        let numbers = [Decimals::Precise, Decimals::Precise, Decimals::Double, Decimals::String];
        for (decimals, numbers) in numbers.into_iter().zip([precise(), bare(), bare(), quoted()]) {
            for (binary, bytes) in [
                (Binary::Bytes, "+/8="),
                (Binary::Base64, "+/8="),
                (Binary::Base64UrlSafe, "-_8="),
                (Binary::Hex, "fbff"),
            ] {
                let (times, decimals, binary) = (Some(time_mode), Some(decimals), Some(binary));
                let decoding = Decoding { times, decimals, binary, ..settings(Format::DebeziumJson) };
                let after = image(&numbers, &self::times(spelled), bytes);
                check(decoding.clone(), &envelope("c", "null", &after));
                check(Decoding { flattened: true, ..decoding }, &after);
            }
        }
    }
}

#[test]
fn an_events_schema_wins_over_the_settings_in_either_order() {
    let fields = r#"[{"field":"I","type":"string"},{"field":"R","type":"bytes"},{"field":"BL","type":"bytes"},
        {"field":"LR","type":"bytes"},{"field":"DT","type":"int64","name":"org.apache.kafka.connect.data.Timestamp"},
        {"field":"D","type":"bytes","name":"org.apache.kafka.connect.data.Decimal","parameters":{"scale":"1"}},
        {"field":"N","type":"struct","name":"io.debezium.data.VariableScaleDecimal"},
        {"field":"T6","type":"int64","name":"io.debezium.time.NanoTimestamp"},
        {"field":"T9","type":"int64","name":"io.debezium.time.MicroTimestamp"}]"#;
    let schema = format!(r#"{{"type":"struct","fields":[{{"field":"after","type":"struct","fields":{fields}}}]}}"#);
    let numbers = precise().replace("/2o=", "8Q==").replace(":7,", ":\"7\",");
    let after = image(&numbers, &times(["-1000", "-1000000", "1500000"]), "+/8=");
    let payload = envelope("r", "null", &after);
    let (decimals, times, binary) = (Some(Decimals::Double), Some(Times::Seconds), Some(Binary::Hex));
    let decoding = Decoding { decimals, times, binary, ..settings(Format::DebeziumJson) };
    check(decoding.clone(), &format!(r#"{{"schema":{schema},"payload":{payload}}}"#));
    let flat = format!(r#"{{"schema":{{"type":"struct","fields":{fields}}},"payload":{after}}}"#);
    check(Decoding { flattened: true, ..decoding }, &flat);
    damage(Format::DebeziumJson, &format!(r#"{{ "payload":{payload},"schema":{schema}}}"#));
}

#[test]
fn the_other_formats_give_the_snapshots_bytes_and_survive_damage() {
    let spelled =
        times([r#""1969-12-31:23:59:59""#, r#""1969-12-31 23:59:59.999000000""#, r#""1970-01-01:00:00:01.5""#]);
    for numbers in [bare(), quoted()] {
        let after = image(&numbers, &spelled, "+/8=");
        damage(Format::GoldenGateJson, &format!(r#"{{"table":"APP.T","op_type":"I","pos":"01","after":{after}}}"#));
    }
    let data = image(&quoted(), &spelled, "ûÿ");
    damage(Format::CanalJson, &format!(r#"{{"data":[{data}],"database":"app","table":"t","type":"INSERT","es":1}}"#));
    for zoned in ["1000000000,Asia/Shanghai", "1970-01-01T00:00:01.000Z +08:00", "1970-01-01 00:00:01 +08:00"] {
        let times = format!(r#""DT":-1000000000,"T6":"-1000000","T9":1500000000,"TZ":"{zoned}","LZ":1000000000"#);
        let after = image(&bare(), &times, "fbff");
        let entry = format!(r#"{{"op":"c","schema":{{"owner":"APP","table":"T"}},"after":{after}}}"#);
        damage(Format::OpenLogReplicatorJson, &format!(r#"{{"c_scn":1,"c_idx":2,"tm":3,"payload":[{entry}]}}"#));
    }
}

pub fn one(declared: &str, json: &str) -> Result<Vec<Event>, Fault> {
    let mut decoder = Decoder::new(&settings(Format::DebeziumJson), &[followed("T", &[("COL", declared)])]);
    decoder.decode(&record(&envelope("c", "null", &format!(r#"{{"COL":{json}}}"#))))
}

#[test]
fn values_at_the_edges_are_exact() {
    for (declared, json, cell) in [
        ("NUMBER(9,2)", r#""AMg=""#, "2"),
        ("NUMBER(9,2)", r#""1234""#, "-26588.24"),
        ("NUMBER(30,-2)", r#""AQ==""#, "100"),
        ("NUMBER", r#"{"scale":1,"value":"Cg=="}"#, "1"),
        ("NUMBER(1)", "true", "1"),
        ("VARCHAR2(9)", r#""""#, ""),
        ("DATE", "253402300799000", "9999-12-31 23:59:59"),
        ("TIMESTAMP WITH LOCAL TIME ZONE", r#""9999-12-31T23:59:59Z""#, "9999-12-31 23:59:59+00:00"),
        ("VARCHAR2(40)", r#""__debezium_unavailable_value""#, "__debezium_unavailable_value"),
        ("VARCHAR2(9000)", r#""__debezium_unavailable_value""#, "?"),
        ("BLOB", r#""X19kZWJleml1bV91bmF2YWlsYWJsZV92YWx1ZQ==""#, "?"),
    ] {
        assert_eq!(edit(one(declared, json)).after, row(cell), "{declared} {json}");
    }
}

#[test]
fn a_misfit_names_its_column_and_setting_but_not_its_value() {
    for (declared, json, setting) in [
        ("NUMBER(9)", r#""1234""#, "decimals"),
        ("NUMBER(5,2)", r#""1234""#, "decimals"),
        ("NUMBER(9,2)", r#""12.34""#, "decimals"),
        ("NUMBER", r#""1234""#, "decimals"),
        ("NUMBER", r#"{"scale":-2147483648,"value":"AQ=="}"#, "decimals"),
        ("DATE", "1234", "times"),
        ("DATE", "1234000000000000000000000000000000000", "times"),
        ("DATE", r#""1234-01-01T00:00:00+08:00""#, "times"),
        ("TIMESTAMP WITH TIME ZONE", "1234", "times"),
        ("TIMESTAMP WITH LOCAL TIME ZONE", r#""1234-01-01 00:00:00""#, "times"),
        (
            "TIMESTAMP WITH TIME ZONE",
            r#"{"year":1234,"month":1,"day":1,"hour":0,"minute":0,"second":0,"nanos":0,"offsetSeconds":-1966080}"#,
            "times",
        ),
        ("RAW(9)", r#""123456""#, "binary"),
        ("BINARY_FLOAT", "1234e99", "format"),
        ("VARCHAR2(9)", "1234", "format"),
    ] {
        let why = refusal(one(declared, json)).why;
        assert!(why.contains("T.COL") && why.contains(&format!("[kafka] {setting}")) && !why.contains("34"), "{why}");
    }
}
