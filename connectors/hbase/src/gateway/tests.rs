//! Replies come from Thrift's own writers, and for Thrift 1 from the code that is generated from its IDL.

use super::link::Link;
use super::reply::{self, In};
use super::request::Out::{self, Bytes, Fields, Flag, Int, List, Long, Map};
use super::request::{Output, encode, text, write_fields};
use super::{Calls, Gateways, Line, Transport, Version, faults, one::One, two::Two};
use crate::errors::Effect;
use crate::fuzz::{self, PHONE};
use crate::socket::framed;
use hbase_thrift::hbase::{ColumnDescriptor, TCell, TRowResult};
use orcaferry_api::{Kind, Mutation, Scan, Target};
use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener};
use std::sync::mpsc;
use std::time::Duration;
use thrift::protocol::{TFieldIdentifier, TMapIdentifier, TMessageIdentifier, TMessageType, TStructIdentifier, TType};

/// Answers each call with the next reply.
struct Script<'a>(&'a [u8], bool);

impl Line for Script<'_> {
    fn call(&mut self, method: &str, _: &[(i16, Out)]) -> thrift::Result<In> {
        reply::read(&mut self.0, self.1, method, 1)
    }
}

fn message(compact: bool, method: &str, kind: TMessageType, fields: &[(i16, Out)]) -> Vec<u8> {
    encode(compact, &TMessageIdentifier::new(method, kind, 1), |output| write_fields(output, fields))
}

fn answer(compact: bool, method: &str, result: Out) -> Vec<u8> {
    message(compact, method, TMessageType::Reply, &[(0, result)])
}

fn target() -> Target {
    Target { table: "t".into(), family: "f".into() }
}

fn put() -> Mutation {
    let mut put = Mutation::new(&target().into(), Kind::Put, PHONE.as_bytes(), 1, 0);
    put.push(b"", b"q", b"v");
    put
}

fn rows_of_one(compact: bool, method: &str) -> Vec<u8> {
    let columns = [b"f:q", b"f:\xE9"].map(|column| (column.to_vec(), TCell::new(PHONE.as_bytes().to_vec(), -7)));
    let row = TRowResult { row: Some(PHONE.into()), columns: Some(columns.into()), sorted_columns: None };
    answer(compact, method, Out::Each(1, &|output: &mut Output| row.write_to_out_protocol(output)))
}

fn families_of_one(compact: bool) -> Vec<u8> {
    let family = ColumnDescriptor { time_to_live: Some(60), ..ColumnDescriptor::default() };
    let described =
        encode(compact, &TMessageIdentifier::new("getColumnDescriptors", TMessageType::Reply, 1), |output| {
            output.write_struct_begin(&TStructIdentifier::new(""))?;
            output.write_field_begin(&TFieldIdentifier::new("", TType::Map, 0))?;
            output.write_map_begin(&TMapIdentifier::new(TType::String, TType::Struct, 1))?;
            output.write_bytes(b"f:").and_then(|()| family.write_to_out_protocol(output))?;
            output.write_field_stop()
        });
    [answer(compact, "getTableNames", List(vec![text("t")])), described].concat()
}

fn rows_of_two(compact: bool, method: &str) -> Vec<u8> {
    let cell = Fields(vec![(1, text("f")), (2, text("q")), (3, text(PHONE)), (4, Long(7))]);
    answer(compact, method, List(vec![Fields(vec![(1, text(PHONE)), (2, List(vec![cell])), (3, Flag(false))])]))
}

/// A valid conversation for each of the calls that [`converse`] makes.
fn conversations(version: Version, compact: bool) -> [Vec<u8>; 6] {
    let (answer, start) = (|method, result| answer(compact, method, result), || Bytes(PHONE.as_bytes()));
    let nothing = |method| message(compact, method, TMessageType::Reply, &[]);
    if version == Version::One {
        let opened = answer("scannerOpenWithScan", Int(3));
        return [
            rows_of_one(compact, "getRowsWithColumns"),
            [opened, rows_of_one(compact, "scannerGetList"), nothing("scannerClose")].concat(),
            nothing("mutateRowsTs"),
            answer("checkAndPut", Flag(true)),
            families_of_one(compact),
            answer("getTableRegions", List(vec![Fields(vec![(1, start())])])),
        ];
    }
    let family = Fields(vec![(1, text("f")), (2, Map(vec![(b"TTL", b"60")]))]);
    [
        rows_of_two(compact, "getMultiple"),
        rows_of_two(compact, "getScannerResults"),
        nothing("putMultiple"),
        answer("checkAndPut", Flag(true)),
        [answer("tableExists", Flag(true)), answer("getTableDescriptor", Fields(vec![(2, List(vec![family]))]))]
            .concat(),
        answer("getAllRegionLocations", List(vec![Fields(vec![(2, Fields(vec![(3, start())]))])])),
    ]
}

fn converse(calls: &dyn Calls, line: &mut dyn Line, which: u8) -> thrift::Result<()> {
    match which % 6 {
        0 => calls.get(line, &target(), &[PHONE.into()]).map(drop),
        1 => calls.scan(line, &target(), &Scan::default(), 1).map(drop),
        2 => calls.mutate(line, &[put()]),
        3 => calls.check_and_put(line, &put(), b"").map(drop),
        4 => calls.families(line, "t").map(drop),
        _ => calls.starts(line, "t").map(drop),
    }
}

fn said(why: &thrift::Error) -> String {
    let fault = faults::answered("gw:1", why, Duration::ZERO);
    fault.map_or_else(|| faults::broken("gw:1", why, false), |fault| fault.error).to_string()
}

fn fuzz_replies(calls: &dyn Calls, version: Version) {
    for compact in [false, true] {
        let valid: Vec<_> =
            (0..).zip(conversations(version, compact)).map(|(at, all)| [vec![at], all].concat()).collect();
        fuzz::run(15_000, &valid, |input| {
            let (&which, replies) = input.split_first().ok_or_else(String::new)?;
            converse(calls, &mut Script(replies, compact), which).map_err(|why| said(&why))
        });
    }
}

#[test]
fn fuzzed_replies_of_thrift_1_give_a_result_or_an_error() {
    fuzz_replies(&One, Version::One);
}

#[test]
fn fuzzed_replies_of_thrift_2_give_a_result_or_an_error() {
    fuzz_replies(&Two, Version::Two);
}

#[test]
fn fuzzed_exceptions_name_no_row() {
    let texts = [
        format!("Failed 1 action: org.apache.hadoop.hbase.DoNotRetryIOException: Cell[{PHONE}/f:q] with size 9"),
        format!("row '{PHONE}Exception' on table 't': java.net.SocketTimeoutException"),
    ];
    let thrown = |words: &String| message(true, "m", TMessageType::Reply, &[(1, Fields(vec![(1, text(words))]))]);
    let failed = message(true, "m", TMessageType::Exception, &[(1, text(PHONE)), (2, Int(6))]);
    fuzz::run(15_000, &[thrown(&texts[0]), thrown(&texts[1]), failed], |input| {
        let Err(why) = reply::read(input, true, "m", 1) else { return Err(String::new()) };
        let said = format!("{} {why:?}", said(&why));
        assert!(!said.contains(&PHONE[..6]), "{said}");
        said.starts_with("HBase at").then_some(()).ok_or(said)
    });
}

#[test]
fn a_reply_without_its_result_is_not_the_end_of_a_range() {
    let silent = message(false, "getScannerResults", TMessageType::Reply, &[]);
    assert!(Two.scan(&mut Script(&silent, false), &target(), &Scan::default(), 1).is_err());
    let short = answer(false, "getMultiple", List(Vec::new()));
    assert!(Two.get(&mut Script(&short, false), &target(), &[PHONE.into()]).is_err());
}

#[test]
fn thrift_1_gives_cells_and_families_as_its_idl_has_them() {
    for compact in [false, true] {
        let rows = One.get(&mut Script(&rows_of_one(compact, "getRowsWithColumns"), compact), &target(), &[]).unwrap();
        let cells: Vec<_> =
            rows[0].cells.iter().map(|cell| (cell.qualifier[0], cell.timestamp, &cell.value[..])).collect();
        assert_eq!(cells, [(b'q', -7, PHONE.as_bytes()), (0xE9, -7, PHONE.as_bytes())]);
        let families = One.families(&mut Script(&families_of_one(compact), compact), "default:t").unwrap().unwrap();
        assert_eq!((&*families[0].name, families[0].ttl_seconds), ("f", Some(60)));
    }
}

#[test]
fn a_write_that_the_gateway_gave_up_on_may_still_land() {
    let effect = |text: &str| {
        let why = thrift::Error::User(Box::new(reply::Thrown(text.into())));
        faults::answered("gw:1", &why, Duration::from_secs(60)).unwrap().effect
    };
    for lost in
        ["CallTimeoutException: 1 time", "IOException: 1 time", "RegionMovedException: 1 time, IOException: 1 time"]
    {
        assert!(matches!(effect(&format!("Failed 2 actions: {lost}")), Effect::Unknown(_)), "{lost}");
    }
    assert_eq!(effect("Failed 1 action: NotServingRegionException: 1 time"), Effect::None);
    assert_ne!(effect("Failed on row 'ConstraintException'"), Effect::Split, "a row key is no class");
}

#[test]
fn a_gateway_that_takes_no_writes_is_not_asked_again() {
    let why = thrift::Error::User(Box::new(reply::Thrown("Thrift Server is in Read-only mode.".into())));
    assert_eq!(faults::answered("gw:1", &why, Duration::ZERO).unwrap().error.next, orcaferry_api::Next::Stop);
}

/// Opens links to a server that answers each connection's first request with the given bytes, and then no more.
fn links(transport: Transport) -> impl Fn(&[u8]) -> Link {
    let (listener, (script, scripts)) = (TcpListener::bind("127.0.0.1:0").unwrap(), mpsc::channel::<Vec<u8>>());
    let server = listener.local_addr().unwrap().to_string();
    std::thread::spawn(move || {
        for (answer, socket) in scripts.iter().zip(listener.incoming()) {
            let mut socket = socket.unwrap();
            let _ = socket.read(&mut [0]).and_then(|_| socket.write_all(&answer));
            let _ = socket.shutdown(Shutdown::Write).and_then(|()| socket.read_to_end(&mut Vec::new()));
        }
    });
    let (version, retrying) = (Version::Two, Duration::from_secs(60));
    let gateways = Gateways { servers: Vec::new(), version, transport, compact: false, frame_bytes: 0, retrying };
    move |answer| {
        script.send(answer.to_vec()).unwrap();
        Link::open(&gateways, &Default::default(), &server, retrying).unwrap()
    }
}

#[test]
fn an_answer_to_one_write_never_acknowledges_the_next() {
    let done = message(false, "putMultiple", TMessageType::Reply, &[]);
    let mut link = links(Transport::Buffered)(&done.repeat(2));
    assert!(Two.mutate(&mut link, &[put()]).is_ok() && Two.mutate(&mut link, &[put()]).is_err());
}

fn fuzz_transport(transport: Transport, valid: &[Vec<u8>]) {
    let link = links(transport);
    fuzz::run(1000, valid, |input| converse(&Two, &mut link(input), 0).map_err(|why| said(&why)));
}

#[test]
fn fuzzed_frames_give_a_result_or_an_error() {
    let rows = rows_of_two(false, "getMultiple");
    fuzz_transport(Transport::Framed, &[framed(&rows), [framed(&rows[..9]), framed(&rows[9..])].concat()]);
}

#[test]
fn fuzzed_http_gives_a_result_or_an_error() {
    let rows = rows_of_two(false, "getMultiple");
    let whole = format!("HTTP/1.1 200 OK\r\nContent-Length: {}\r\n\r\n", rows.len());
    let chunked = format!("HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n{:x}\r\n", rows.len());
    let valid = [[whole.as_bytes(), &rows].concat(), [chunked.as_bytes(), &rows, b"\r\n0\r\n\r\n"].concat()];
    fuzz_transport(Transport::Http, &valid);
}

#[test]
fn fuzzed_messages_of_a_login_are_whole_or_an_error() {
    fuzz::run(50_000, &[[vec![2], framed(&[7; 40])].concat()], |input| {
        let (status, token) = super::link::read_login(&mut &input[..]).map_err(|why| why.to_string())?;
        assert!(input.starts_with(&[vec![status], framed(&token)].concat()));
        Ok(())
    });
}
