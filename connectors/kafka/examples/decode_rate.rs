//! Prints how fast one thread decodes an update of a ten-column trade in each format.
//!
//! `cargo run --release -p orcaferry-kafka --example decode_rate`

use orcaferry_api::{Column, Event, Followed, Schema, TableName};
use orcaferry_kafka::{Decoder, Decoding, Format, Raw, Registry};
use serde_json::{Value as Json, json};
use std::hint::black_box;
use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::time::{Duration, Instant};

const SECONDS: i64 = 1_709_622_489;

/// Each column with its type, and its value as text.
const TRADE: [(&str, &str, &str); 10] = [
    ("TRADE_ID", "NUMBER(18)", "900012345"),
    ("CUSTOMER_ID", "NUMBER(18)", "4711042"),
    ("PHONE", "VARCHAR2(20)", "13800138000"),
    ("PRODUCT", "VARCHAR2(40)", "monthly data plan"),
    ("QUANTITY", "NUMBER(9)", "3"),
    ("AMOUNT", "NUMBER(12,2)", "129.50"),
    ("STATUS", "CHAR(4)", "PAID"),
    ("NOTE", "VARCHAR2(200)", "renewed at the counter"),
    ("TRADED_AT", "DATE", "2024-03-05 07:08:09"),
    ("UPDATED_AT", "TIMESTAMP", "2024-03-05 07:08:09"),
];

fn image(value: impl Fn(&str, &str) -> String) -> String {
    format!("{{{}}}", TRADE.map(|(name, ty, text)| format!("\"{name}\":{}", value(ty, text))).join(","))
}

fn plain(ty: &str, text: &str) -> String {
    if ty.starts_with("NUMBER") { text.to_owned() } else { format!("\"{text}\"") }
}

fn long(number: i64) -> Vec<u8> {
    let mut zigzag = number << 1;
    let mut bytes = Vec::new();
    while zigzag >= 0x80 {
        bytes.push(zigzag as u8 | 0x80);
        zigzag >>= 7;
    }
    bytes.push(zigzag as u8);
    bytes
}

fn sized(bytes: impl AsRef<[u8]>) -> Vec<u8> {
    [&long(bytes.as_ref().len() as i64), bytes.as_ref()].concat()
}

/// A column as Debezium sends it: its Connect type and name, its JSON and its Avro.
fn debezium(ty: &str, text: &str) -> (&'static str, Option<&'static str>, String, Vec<u8>) {
    let count = |name, number: i64| ("long", name, number.to_string(), long(number));
    match ty {
        "NUMBER(12,2)" => {
            ("bytes", Some("org.apache.kafka.connect.data.Decimal"), "\"MpY=\"".into(), sized([0x32, 0x96]))
        }
        "DATE" => count(Some("io.debezium.time.Timestamp"), SECONDS * 1_000),
        "TIMESTAMP" => count(Some("io.debezium.time.MicroTimestamp"), SECONDS * 1_000_000),
        _ if ty.starts_with("NUMBER") => count(None, text.parse().unwrap()),
        _ => ("string", None, plain(ty, text), sized(text)),
    }
}

fn connect_schema() -> Json {
    let fields = TRADE.map(|(field, ty, text)| {
        let (ty, name, ..) = debezium(ty, text);
        let parameters = (ty == "bytes").then(|| json!({ "scale": "2" }));
        json!({ "field": field, "type": ty.replace("long", "int64"), "name": name, "parameters": parameters })
    });
    let images = ["before", "after"].map(|image| json!({ "field": image, "type": "struct", "fields": fields }));
    json!({ "type": "struct", "fields": images })
}

fn avro() -> (Json, Vec<u8>) {
    let field = |name: &str, ty: Json| json!({ "name": name, "type": ty });
    let record = |name: &str, fields: &[Json]| json!({ "type": "record", "name": name, "fields": fields });
    let columns = TRADE.map(|(column, ty, text)| {
        let (ty, name, ..) = debezium(ty, text);
        field(column, json!({ "type": ty, "connect.name": name, "scale": 2 }))
    });
    let source = record("Source", &[field("table", json!("string")), field("ts_ms", json!("long"))]);
    let images = [field("before", record("Value", &columns)), field("after", json!("Value"))];
    let schema = record("Envelope", &[images, [field("source", source), field("op", json!("string"))]].concat());
    let row = TRADE.map(|(_, ty, text)| debezium(ty, text).3).concat();
    (schema, [vec![0, 0, 0, 0, 1], row.clone(), row, sized("TRADE"), long(SECONDS * 1_000), sized("u")].concat())
}

/// Serves one schema, once.
fn registry(schema: Json) -> std::io::Result<Registry> {
    let listener = TcpListener::bind("127.0.0.1:0")?;
    let url = format!("http://{}", listener.local_addr()?);
    std::thread::spawn(move || {
        let (mut stream, _) = listener.accept()?;
        BufReader::new(&stream).lines().map_while(Result::ok).find(String::is_empty);
        let body = json!({ "schema": schema.to_string() }).to_string();
        write!(stream, "HTTP/1.1 200 OK\r\nContent-Length: {}\r\n\r\n{body}", body.len())
    });
    Ok(Registry { url, login: None })
}

fn main() -> std::io::Result<()> {
    let columns = TRADE.map(|(name, ty, _)| Column::declared(name, ty, true)).into();
    let schema = Schema {
        table: TableName::parse("APP.TRADE").unwrap(),
        columns,
        keys: vec![vec![0]],
        has_primary_key: true,
        indexed: vec![0],
    };
    let tables = [Followed { schema: schema.into(), columns: (0..TRADE.len()).collect() }];

    let both = |row: String| format!(r#""before":{row},"after":{row}"#);
    let row = image(|ty, text| debezium(ty, text).2);
    let source =
        format!(r#"{{"connector":"oracle","ts_ms":{SECONDS}000,"schema":"APP","table":"TRADE","scn":"81234"}}"#);
    let envelope = format!(r#"{{{},"source":{source},"op":"u","ts_ms":{SECONDS}123}}"#, both(row.clone()));
    let wrapped = format!(r#"{{"schema":{},"payload":{envelope}}}"#, connect_schema());
    let trail = format!(r#"{{"table":"APP.TRADE","op_type":"U","pos":"00000000000000004300",{}}}"#, both(image(plain)));
    let redo = both(image(|ty, text| if text.contains(':') { format!("{SECONDS}000000000") } else { plain(ty, text) }));
    let redo = format!(r#"{{"c_scn":81234,"c_idx":2,"payload":[{{"op":"u","schema":{{"table":"TRADE"}},{redo}}}]}}"#);
    let data = image(|_, text| plain("", text));
    let canal =
        format!(r#"{{"data":[{data}],"old":[{{"STATUS":"OPEN"}}],"table":"TRADE","type":"UPDATE","es":1,"id":1}}"#);
    let (avro_schema, avro) = avro();
    let registry = Some(registry(avro_schema)?);

    for (format, form, value) in [
        (Format::DebeziumJson, "", envelope.as_bytes()),
        (Format::DebeziumJson, "with schemas", wrapped.as_bytes()),
        (Format::DebeziumJson, "flattened", row.as_bytes()),
        (Format::DebeziumAvro, "", &avro),
        (Format::GoldenGateJson, "", trail.as_bytes()),
        (Format::OpenLogReplicatorJson, "", redo.as_bytes()),
        (Format::CanalJson, "", canal.as_bytes()),
    ] {
        let (flattened, registry) = (form == "flattened", registry.clone());
        let decoding =
            Decoding { format, flattened, decimals: None, times: None, binary: None, placeholder: None, registry };
        let mut decoder = Decoder::new(&decoding, &tables);
        let raw = Raw {
            topic: "shop.APP.TRADE",
            key: None,
            value: Some(value),
            headers: &[],
            timestamp: 0,
            after_gap: false,
        };
        let first = decoder.decode(&raw);
        assert!(matches!(first.as_deref(), Ok([Event::Edit(_)])), "{first:?}");
        let (start, mut count) = (Instant::now(), 0);
        while start.elapsed() < Duration::from_secs(1) {
            (0..1000).for_each(|_| drop(black_box(decoder.decode(black_box(&raw)))));
            count += 1000;
        }
        let rate = f64::from(count) / start.elapsed().as_secs_f64();
        println!("{:<28}{:>6} bytes{rate:>10.0} events/s", format!("{} {form}", format.word()), value.len());
    }
    Ok(())
}
