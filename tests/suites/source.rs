//! The source and the feed, through the binary: SQLite, and Oracle as two releases.

use crate::support::application::{Application, Engine};
use crate::support::assert_has;
use crate::support::rig::{Rig, TRADE_ROUTE, TRADE_TABLE, block_on};
use futures::TryStreamExt;
use orcaferry_api::{Capture, CaptureState, Chunk, Filter, Logged, Row, Schema, Select, Source, TableName, Type};
use orcaferry_embedded::Sqlite;
use orcaferry_oracle::{Login, Logins, Oracle};
use orcaferry_sql::SqlSource;
use std::sync::Arc;
use std::time::Duration;

const ROUTE: &str = "[[route]]\nsource = 'T$'\ntable = 't'\nfamily = 'f'\n";

/// A type, a value in Oracle's SQL and in SQLite's, and its cell.
pub const TYPES: [(&str, &str, &str, &[u8]); 22] = [
    ("NUMBER(12,2)", "12.50", "12.50", b"12.5"),
    ("NUMBER", "-.5", "-.5", b"-0.5"),
    ("NUMBER", "1E3", "1E3", b"1000"),
    ("NUMBER", "1E-20", "1E-20", b"0.00000000000000000001"),
    ("INTEGER", "9223372036854775807", "9223372036854775807", b"9223372036854775807"),
    ("FLOAT", "0.25", "0.25", b"0.25"),
    ("BINARY_FLOAT", "1.1", "1.1", b"1.1"),
    ("BINARY_DOUBLE", "-1.1", "-1.1", b"-1.1"),
    ("DATE", "TIMESTAMP '0001-01-01 00:00:01'", "'0001-01-01T00:00:01'", b"0001-01-01 00:00:01"),
    ("TIMESTAMP", "TIMESTAMP '2024-03-05 07:08:09'", "'2024-03-05 07:08:09.000'", b"2024-03-05 07:08:09"),
    (
        "TIMESTAMP(6)",
        "TIMESTAMP '2024-03-05 07:08:09.000120'",
        "'2024-03-05 07:08:09.000120'",
        b"2024-03-05 07:08:09.00012",
    ),
    (
        "TIMESTAMP WITH TIME ZONE",
        "TIMESTAMP '2024-03-05 07:08:09.5 -03:30'",
        "'2024-03-05 07:08:09.5 -03:30'",
        b"2024-03-05 07:08:09.5-03:30",
    ),
    (
        "TIMESTAMP WITH LOCAL TIME ZONE",
        "TIMESTAMP '2024-03-05 07:08:09 +08:00'",
        "'2024-03-05 07:08:09+08:00'",
        b"2024-03-04 23:08:09+00:00",
    ),
    ("CHAR(6)", "'ab '", "'ab '", b"ab"),
    ("NCHAR(3)", "'中'", "'中'", "中".as_bytes()),
    ("VARCHAR2(20)", "' it''s '", "' it''s '", b" it's "),
    ("NVARCHAR2(9)", "'文😀'", "'文😀'", "文😀".as_bytes()),
    ("RAW(4)", "HEXTORAW('00FF')", "x'00FF'", b"\0\xFF"),
    ("CLOB", "EMPTY_CLOB()", "''", b""),
    ("NCLOB", "'😀x'", "'😀x'", "😀x".as_bytes()),
    ("BLOB", "HEXTORAW('0100')", "x'0100'", b"\x01\0"),
    ("LONG", "'long'", "'long'", b"long"),
];

pub fn create_every_type() -> String {
    let columns: String = TYPES.iter().enumerate().map(|(at, (ty, ..))| format!(", C{at:02} {ty}")).collect();
    format!("CREATE TABLE T$ (ID NUMBER NOT NULL PRIMARY KEY{columns})")
}

pub fn insert_every_type(rig: &Rig, id: u32) -> String {
    let sqlite = matches!(rig.application, Application::Sqlite(_));
    let values: String =
        TYPES.iter().map(|(_, oracle, lite, _)| format!(", {}", if sqlite { lite } else { oracle })).collect();
    format!("INSERT INTO T$ VALUES ({id}{values})")
}

#[test]
fn every_type_gives_the_same_cell_by_snapshot_and_by_change_table() {
    Rig::on_each_source(|rig| {
        rig.sql(&create_every_type()).sql(&insert_every_type(&rig, 1));
        rig.config(&format!("{ROUTE}key = '{{ID}}'")).load();
        rig.sql(&insert_every_type(&rig, 2)).sql("INSERT INTO T$ (ID) VALUES (3)").drain();
        let cells = rig.cells("t");
        let rows: Vec<_> = cells.chunk_by(|a, b| a.row == b.row).collect();
        for row in &rows[..2] {
            let found: Vec<_> = row[..row.len() - 1].iter().map(|cell| cell.value.escape_ascii().to_string()).collect();
            assert_eq!(found, TYPES.map(|(.., cell)| cell.escape_ascii().to_string()));
        }
        assert_eq!(rows[2].len(), 1, "NULL is no cell");
    });
}

#[test]
fn oracles_widest_numbers_and_large_lobs_arrive_whole() {
    let rig = Rig::new(Engine::Oracle, None);
    let numbers = [
        "12345678901234567890123456789012345678".to_owned(),
        "-0.12345678901234567890123456789012345678".into(),
        format!("1{:0125}", 0),
    ];
    rig.sql("CREATE TABLE T$ (ID NUMBER NOT NULL PRIMARY KEY, C CLOB, R LONG RAW)")
        .config(&format!("{ROUTE}key = '{{ID}}'"))
        .load();
    for number in &numbers {
        rig.sql(&format!("INSERT INTO T$ (ID) VALUES ({number})"));
    }
    let Application::Oracle(oracle) = &rig.application else { unreachable!() };
    let text = format!("x{}", "😀".repeat(200_000));
    oracle.execute(&rig.own("INSERT INTO T$ VALUES (5, :1, HEXTORAW('00'))"), &[&text]).unwrap();
    oracle.commit().unwrap();
    let cells = rig.drain().cells("t");
    let of = |column: &str| {
        cells
            .iter()
            .filter(|cell| cell.qualifier == column.as_bytes())
            .map(|cell| cell.value.clone())
            .collect::<Vec<_>>()
    };
    assert_eq!(of("ID"), [&numbers[1], &numbers[2], &numbers[0], "5"].map(|number| number.as_bytes()));
    assert!(of("C") == [text.as_bytes()] && of("R") == [[0]]);
}

#[test]
fn a_row_is_found_again_by_a_key_of_any_type() {
    Rig::on_each_source(|rig| {
        let raw = |hex: &str| {
            if matches!(rig.application, Application::Sqlite(_)) {
                format!("x'{hex}'")
            } else {
                format!("HEXTORAW('{hex}')")
            }
        };
        rig.sql("CREATE TABLE T$ (D DATE NOT NULL, S TIMESTAMP(3) NOT NULL, N NUMBER NOT NULL, V NVARCHAR2(9) NOT NULL, R RAW(2) NOT NULL, X NUMBER, PRIMARY KEY (D, S, N, V, R))");
        let insert = |day: u8, hex: &str| {
            format!(
                "INSERT INTO T$ VALUES ('2024-03-0{day} 07:08:09', '2024-03-05 07:08:09.120', 0.5, '文''\\', {}, 1);",
                raw(hex)
            )
        };
        rig.sql(&[insert(1, "5F00"), insert(2, "5F01"), insert(3, "5F02")].concat());
        rig.config(&format!("snapshot.chunk_rows = 1\n{ROUTE}key = '{{D|%Y%m%d%H%M%S}}{{S|%Y%m%d%H%M%S%3f}}{{N}}_{{R|hex}}_{{V|reverse}}'")).load();
        rig.sql(&format!("UPDATE T$ SET X = 2; DELETE FROM T$ WHERE R = {}", raw("5F01"))).drain();
        assert_eq!(
            rig.keys("t"),
            ["20240301070809202403050708091200.5_5f00_\\'文", "20240303070809202403050708091200.5_5f02_\\'文"]
        );
        assert!(rig.rows("t").iter().all(|row| row.ends_with("X=2")));
    });
}

#[test]
fn chunks_and_long_lists_of_keys_hold_every_row() {
    Rig::on_each_source(|rig| {
        rig.sql(TRADE_TABLE).sql("INSERT INTO TRADE$ VALUES (1, '10', '2024-03-05 07:08:09', NULL)");
        for doubling in 0..11 {
            rig.sql(&format!("INSERT INTO TRADE$ SELECT ID + {}, MOBILE, TRADE_TIME, NULL FROM TRADE$", 1 << doubling));
        }
        rig.config(&format!("snapshot.chunk_rows = 300\n{TRADE_ROUTE}")).load();
        let route = &rig.run(0, "status --json").json()["trees"][0]["routes"][0];
        assert!(route["snapshot_rows"] == 2048 && route["chunks"].as_u64() > Some(1), "{route}");
        rig.sql("UPDATE TRADE$ SET NOTE = 'x'");
        assert_eq!(rig.backlog(), 2048);
        assert_eq!(rig.drain().cells("trade").iter().filter(|cell| cell.value == b"x").count(), 2048);
        assert_eq!(rig.run(0, "count --json").json()["routes"][0]["hbase"], 2048);
    });
}

#[test]
fn an_unsupported_type_is_named_by_check_until_it_is_excluded() {
    Rig::on_each_source(|rig| {
        let interval =
            if matches!(rig.application, Application::Sqlite(_)) { "INTERVAL DAY" } else { "INTERVAL DAY TO SECOND" };
        rig.sql(&format!("CREATE TABLE T$ (ID NUMBER NOT NULL PRIMARY KEY, WAIT_TIME {interval})"));
        assert_has(
            &rig.config(&format!("{ROUTE}key = '{{ID}}'")).run(2, "check").said,
            &["WAIT_TIME", "INTERVAL DAY", "exclude = [\"WAIT_TIME\"]"],
        );
        rig.config(&format!("{ROUTE}key = '{{ID}}'\nexclude = ['WAIT_TIME']")).run(0, "check");
    });
}

#[test]
fn a_false_identity_never_overwrites_a_row_silently() {
    Rig::on_each_source(|rig| {
        rig.sql("CREATE TABLE T$ (K NUMBER, N NUMBER); INSERT INTO T$ VALUES (1, 1); INSERT INTO T$ VALUES (1, 2)");
        assert_has(&rig.config(&format!("{ROUTE}key = '{{K}}'")).run(2, "check").said, &["identity = [...]"]);
        assert_has(
            &rig.config(&format!("{ROUTE}key = '{{K}}'\nidentity = ['K']")).run(0, "init").said,
            &["has no index on K"],
        );
        assert_has(&rig.run(2, "snapshot").said, &["have the same K"]);
        rig.sql("DELETE FROM T$ WHERE N = 2").run(0, "snapshot");
        assert_has(
            &rig.sql("INSERT INTO T$ VALUES (1, 3)").run(1, "sync --drain").said,
            &["another row has the same identity"],
        );
        assert_eq!(rig.sql("DELETE FROM T$ WHERE N = 1").drain().rows("t"), ["1 K=1 N=3"]);
    });
}

#[test]
fn sqlites_replace_and_its_stray_values_lose_nothing() {
    let rig = Rig::embedded();
    rig.sql("CREATE TABLE T (ID NUMBER PRIMARY KEY, P TEXT UNIQUE, D DATE); INSERT INTO T VALUES (1, 'a', NULL), (2, 'b', NULL)");
    rig.config(&format!("{ROUTE}key = '{{P}}_{{ID}}'")).load();
    rig.sql("REPLACE INTO T VALUES (3, 'a', NULL); UPDATE OR REPLACE T SET ID = 2 WHERE ID = 3");
    assert_eq!(rig.drain().rows("t"), ["a_2 ID=2 P=a"]);
    rig.sql("UPDATE T SET D = '01/02/2024'; INSERT INTO T VALUES ('seven', 'c', NULL)");
    assert_has(&rig.run(1, "sync --drain").said, &["D holds something that is no value", "ID holds something"]);
    assert_eq!(rig.rows("t"), [""; 0]);
    rig.sql("UPDATE T SET D = NULL; UPDATE T SET ID = 7 WHERE P = 'c'");
    assert_eq!(rig.drain().keys("t"), ["a_2", "c_7"]);
}

#[test]
fn names_that_hold_quotes_stay_names() {
    let rig = Rig::embedded();
    rig.sql("CREATE TABLE \"a'; DROP b\" (\"k\"\"; --\" INTEGER PRIMARY KEY, \"手机\" TEXT)");
    rig.config("[[route]]\nsource = \"a'; DROP b\"\ntable = 't'\nfamily = 'f'\nkey = '{手机|reverse}_{k\"; --}'")
        .load();
    assert_eq!(
        rig.sql("INSERT INTO \"a'; DROP b\" VALUES (1, '一二')").drain().rows("t"),
        ["二一_1 k\"; --=1 手机=一二"]
    );
}

#[test]
fn a_declared_identity_is_checked_although_the_table_has_a_primary_key_and_nulls() {
    Rig::on_each_source(|rig| {
        rig.sql("CREATE TABLE T$ (ID NUMBER NOT NULL PRIMARY KEY, K NUMBER)");
        rig.sql(&["1, 1", "2, 1", "3, NULL", "4, NULL"].map(|row| format!("INSERT INTO T$ VALUES ({row});")).concat());
        rig.config(&format!("{ROUTE}key = '{{K}}'\nidentity = ['K']")).run(0, "init");
        assert_has(&rig.run(2, "snapshot").said, &["have the same K"]);
        assert_has(&rig.sql("DELETE FROM T$ WHERE ID = 2").run(1, "snapshot").said, &["K is NULL"]);
        assert_has(&rig.sql("INSERT INTO T$ VALUES (5, 1)").run(1, "sync --drain").said, &["same identity"]);
    });
}

#[test]
fn a_time_in_sqlite_with_more_digits_than_its_type_cannot_take_anothers_key() {
    let rig = Rig::embedded();
    rig.sql("CREATE TABLE T (AT DATE NOT NULL PRIMARY KEY)");
    rig.sql("INSERT INTO T VALUES ('2024-03-05 07:08:09'), ('2024-03-05 07:08:09.5')");
    rig.config(&format!("{ROUTE}key = '{{AT|%Y%m%d%H%M%S}}'")).run(0, "init");
    assert_has(&rig.run(1, "snapshot").said, &["AT holds something that is no value"]);
    assert_eq!(rig.rows("t"), ["20240305070809 AT=2024-03-05 07:08:09"]);
}

fn on_each_connector(test: impl Fn(&Rig, SqlSource)) {
    for engine in [Engine::Sqlite, Engine::Oracle, Engine::NewerOracle] {
        let rig = Rig::new(engine, None);
        test(&rig, connector(&rig, engine));
    }
}

fn connector(rig: &Rig, engine: Engine) -> SqlSource {
    if engine == Engine::Sqlite {
        return SqlSource::new(Sqlite { path: rig.path("source.db") }, "job", 2);
    }
    let [user, password, address] = engine.login();
    let (driver, timeout) = (Default::default(), Duration::from_secs(30));
    let login = Login { user: user.clone(), password: password.into(), address, driver, wallet: None, timeout };
    SqlSource::new(Oracle::new(&user, Logins::new(login)), "job", 2)
}

async fn read(source: &SqlSource, schema: &Arc<Schema>, filter: Filter) -> Vec<Row> {
    let select = Select { schema: schema.clone(), columns: (0..schema.columns.len()).collect(), filter };
    source.read(select).try_concat().await.unwrap()
}

#[test]
fn equal_rows_are_cut_found_and_logged_by_their_rowids() {
    on_each_connector(|rig, source| {
        rig.sql("CREATE TABLE T$ (N NUMBER)").sql(&"INSERT INTO T$ VALUES (7);".repeat(5));
        block_on(async {
            let name = TableName::parse(&rig.own("T$")).unwrap();
            let schema = Arc::new(source.describe(&name).await.unwrap().unwrap().with_rowid());
            assert!(!source.storage(&schema).await.unwrap().moves);
            let (chunks, mut rows) = (source.chunks(&schema, 1, 2).await.unwrap().chunks, Vec::new());
            assert!(chunks.len() > 1);
            for chunk in chunks {
                rows.extend(read(&source, &schema, Filter::Chunk(chunk)).await);
            }
            assert_eq!(rows.len(), 5);
            let lookup = |row: &Row| Filter::Keys { columns: vec![1], keys: vec![vec![row[1].clone()]] };
            assert_eq!(read(&source, &schema, lookup(&rows[3])).await, rows[3..4]);

            let table = Logged { schema: schema.clone(), columns: vec![1] };
            source.install(&table).await.unwrap();
            rig.sql("DELETE FROM T$; INSERT INTO T$ VALUES (8)");
            let changes = source.feed(vec![table.clone()]).poll(10).await.unwrap().changes;
            assert!(rows.iter().all(|row| changes.iter().flat_map(|it| &it.before).any(|old| old[1] == row[1])));
            assert_eq!(
                read(&source, &schema, lookup(changes[5].after.as_ref().unwrap())).await[0][0].text(),
                Some("8")
            );
            assert_eq!(source.inspect(&table).await.unwrap(), CaptureState::Working);
            if matches!(rig.application, Application::Sqlite(_)) {
                rig.sql("VACUUM");
                assert!(
                    matches!(source.inspect(&table).await.unwrap(), CaptureState::Broken(why) if why.contains("VACUUM"))
                );
            }
        });
    });
}

#[test]
fn a_query_has_the_types_and_the_values_of_its_table() {
    on_each_connector(|rig, source| {
        rig.sql(&create_every_type()).sql(&insert_every_type(rig, 1)).sql("INSERT INTO T$ (ID) VALUES (2)");
        let [name, table] = ["Q", "T$"].map(|name| TableName::parse(&rig.own(name)).unwrap());
        let query = rig.own("SELECT s.*, s.ID * 2 AS TWICE FROM T$ s -- all of it");
        let source = source.with_queries([(name.clone(), query)]);
        block_on(async {
            let schema = Arc::new(source.describe(&name).await.unwrap().unwrap());
            let table = Arc::new(source.describe(&table).await.unwrap().unwrap());
            let twice = table.columns.len();
            assert_eq!((&*schema.columns[twice].name, schema.columns[twice].ty), ("TWICE", Type::Number));
            assert_eq!(source.count(&schema).await.unwrap(), 2);
            assert_eq!(source.chunks(&schema, 0, 1).await.unwrap().chunks, [Chunk::Whole]);
            assert_eq!(read(&source, &schema, Filter::Sample(2)).await.len(), 1);
            let rows = read(&source, &schema, Filter::Chunk(Chunk::Whole)).await;
            let plain = |row: &Row| -> Vec<_> {
                let trimmed = |value: &orcaferry_api::Value| value.bytes().map(|it| it.trim_ascii_end().to_vec());
                row[..twice].iter().map(trimmed).collect()
            };
            let stored = read(&source, &table, Filter::Chunk(Chunk::Whole)).await;
            assert_eq!(rows.iter().map(plain).collect::<Vec<_>>(), stored.iter().map(plain).collect::<Vec<_>>());
            let keys = vec![vec![rows[1][twice].clone()]];
            assert_eq!(read(&source, &schema, Filter::Keys { columns: vec![twice], keys }).await, rows[1..]);
        });
    });
}
