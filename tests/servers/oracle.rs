//! The paths that need what the stand-in lacks. A script answers for it, and a PL/SQL parser judges every statement.

use crate::support::application::Engine;
use crate::support::assert_has;
use crate::support::rig::{Rig, TRADE_ROUTE, TRADE_TABLE, block_on};
use crate::support::scripted::{Answer, Scripted, parses};
use futures::TryStreamExt;
use orcaferry_api::*;
use orcaferry_sql::SqlSource;
use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

const TYPES: [&str; 16] = [
    "NUMBER",
    "VARCHAR2",
    "NVARCHAR2",
    "CHAR",
    "NCHAR",
    "RAW",
    "DATE",
    "TIMESTAMP(9)",
    "TIMESTAMP(6) WITH LOCAL TIME ZONE",
    "TIMESTAMP(6) WITH TIME ZONE",
    "BINARY_FLOAT",
    "BINARY_DOUBLE",
    "CLOB",
    "BLOB",
    "LONG",
    "XMLTYPE",
];
const NAMES: [&str; 16] = ["ID", "LEVEL", "it's", "C", "NC", "R", "D", "T", "L", "Z", "F", "G", "CL", "BL", "LO", "X"];
const EXACT: usize = 9;
const LOGGABLE: usize = 12;

/// In the order of ROWIDs, which is not that of their text, nor that in which they are listed.
const ROWIDS: [&str; 3] = ["AAAAAKAAzAAAACAAAA", "AAAAAKAA0AAAACAAAA", "AAAAAKAA1AAAACAAAA"];

/// A database with one table of every type. `first` may answer before the usual answers do.
fn database(first: impl Fn(&str) -> Option<Answer> + Send + Sync + 'static) -> Scripted {
    Scripted::new(Engine::Oracle, move |sql| {
        let rows = match sql {
            _ if sql.contains("all_tab_cols") => {
                NAMES.iter().zip(TYPES).map(|(name, ty)| vec![*name, ty, "20", "Y", "", "", "C", "5"]).collect()
            }
            _ if sql.contains("all_indexes") => vec![vec!["APP.PK", "ID", "UNIQUE"]],
            _ if sql.contains("all_triggers") => vec![vec!["ENABLED", "VALID"]],
            _ if sql.contains("all_tables") => vec![vec!["", "", "DISABLED", "2400", "24"]],
            _ if sql.contains("dba_extents") => [2, 0, 1].map(|at| vec!["10", "8", ROWIDS[at]]).into(),
            _ if sql.contains("all_objects") => {
                vec![vec!["P1", "TABLE PARTITION", "10"], vec!["S 2", "TABLE SUBPARTITION", "11"]]
            }
            _ if sql.starts_with("SELECT COUNT(*)") || sql.contains("*/ COUNT(*)") => vec![vec!["0", "", ""]],
            _ => Vec::new(),
        };
        first(sql).or(Some(Answer::Rows(rows)))
    })
}

fn refusing(refusals: &'static [(&str, u32)]) -> Scripted {
    database(|sql| refusals.iter().find(|(words, _)| sql.contains(words)).map(|&(_, code)| Answer::Error(code)))
}

async fn open(database: &Scripted) -> (SqlSource, Logged) {
    let source = database.source("job");
    let schema = source.describe(&TableName::parse("SHOP.\"My Table\"").unwrap()).await.unwrap().unwrap();
    (source, Logged { schema: Arc::new(schema), columns: (0..LOGGABLE).collect() })
}

async fn chunks(database: &Scripted) -> Vec<Chunk> {
    let (source, table) = open(database).await;
    source.chunks(&table.schema, 0, 800).await.unwrap().chunks
}

async fn read(source: &SqlSource, table: &Logged, filter: Filter) -> Result<Vec<Row>> {
    source.read(Select { schema: table.schema.clone(), columns: (0..TYPES.len()).collect(), filter }).try_concat().await
}

fn segment(partition: &str, id: u64, from: Option<usize>, to: Option<usize>) -> Chunk {
    let [from, to] = [from, to].map(|at| Some(ROWIDS[at?].to_owned()));
    Chunk::Segment { partition: Some(partition.into()), subpartition: id == 11, id: Some(id), from, to }
}

#[test]
fn a_table_is_cut_by_extents_or_else_by_partitions_or_else_by_key() {
    block_on(async {
        let empty = segment("S 2", 11, None, None);
        let by_extents = [
            segment("P1", 10, None, Some(1)),
            segment("P1", 10, Some(1), Some(2)),
            segment("P1", 10, Some(2), None),
            empty.clone(),
        ];
        assert_eq!(chunks(&refusing(&[])).await, by_extents);
        assert_eq!(chunks(&refusing(&[("dba_extents", 942)])).await, [segment("P1", 10, None, None), empty]);
        assert_eq!(chunks(&refusing(&[("data_object_id", 904)])).await, [Chunk::Whole]);
        for storage in [["IOT", "", "DISABLED"], ["", "CLUSTER", "DISABLED"], ["", "", "ENABLED"]] {
            let moving = database(move |sql| {
                sql.contains("all_tables").then(|| Answer::Rows(vec![[&storage[..], &["", ""]].concat()]))
            });
            assert_eq!(chunks(&moving).await, [Chunk::Whole], "{storage:?}");
            let (source, table) = open(&moving).await;
            assert!(source.storage(&table.schema).await.unwrap().moves);
        }
    });
}

#[test]
fn a_chunk_whose_segment_has_changed_is_not_trusted() {
    block_on(async {
        for refusals in [&[][..], &[("CHARTOROWID", 8103)]] {
            let (source, table) = open(&refusing(refusals)).await;
            let moved = read(&source, &table, Filter::Chunk(segment("P1", 9, Some(1), None))).await;
            assert_eq!(moved.unwrap_err().next, Next::Stale);
        }
    });
}

#[test]
fn the_barrier_waits_only_for_the_transactions_that_were_open() {
    let looks = Arc::new(AtomicUsize::new(0));
    let counted = looks.clone();
    let views = database(move |sql| match sql {
        _ if sql.contains("WAIT_ON_PENDING_DML") => Some(Answer::Error(6550)),
        _ if sql.contains("gv$transaction") => {
            let open: &[&str] = [&["1", "2"][..], &["2", "3"], &["3"]][counted.fetch_add(1, Relaxed)];
            Some(Answer::Rows(open.iter().map(|id| vec!["1", "1", "1", *id]).collect()))
        }
        _ => None,
    });
    block_on(async {
        let (source, table) = open(&views).await;
        source.barrier(&table).await.unwrap();
        assert_eq!(looks.load(Relaxed), 3);
        let (source, table) = open(&refusing(&[("WAIT_ON_PENDING_DML", 20054)])).await;
        assert_eq!(source.barrier(&table).await.unwrap_err().next, Next::Retry);
    });
}

#[test]
fn the_oldest_transaction_is_unknown_to_an_account_that_cannot_see_them() {
    for (age, seconds) in [(Some("90"), Some(90)), (Some(""), Some(0)), (None, None)] {
        let scripted = database(move |sql| {
            sql.contains("start_date").then(|| age.map_or(Answer::Error(942), |age| Answer::Rows(vec![vec![age]])))
        });
        assert_eq!(block_on(scripted.source("job").oldest_transaction()).unwrap().map(|age| age.as_secs()), seconds);
    }
}

#[test]
fn the_logging_of_all_columns_is_denied_only_if_both_the_table_and_the_database_say_so() {
    for (groups, everywhere, logs) in
        [(1, None, Some(true)), (0, Some("YES"), Some(true)), (0, Some("NO"), Some(false)), (0, None, None)]
    {
        let scripted = database(move |sql| match sql {
            _ if sql.contains("all_log_groups") => Some(Answer::Rows(vec![vec!["G"]; groups])),
            _ if sql.contains("v$database") => {
                Some(everywhere.map_or(Answer::Error(942), |word| Answer::Rows(vec![vec![word]])))
            }
            _ => None,
        });
        block_on(async {
            let (source, table) = open(&scripted).await;
            assert_eq!(source.facts(&table.schema).await.unwrap().logs_all_columns, logs);
        });
    }
}

#[test]
fn a_trigger_that_does_not_compile_is_never_enabled() {
    let invalid = database(|sql| sql.contains("all_triggers").then(|| Answer::Rows(vec![vec!["DISABLED", "INVALID"]])));
    block_on(async {
        let (source, table) = open(&invalid).await;
        assert_has(&source.install(&table).await.unwrap_err().message, &["did not compile"]);
    });
    let statements = invalid.statements.lock().unwrap();
    assert!(
        statements.iter().any(|sql| sql.contains("FOR EACH ROW DISABLE"))
            && !statements.iter().any(|sql| sql.ends_with(" ENABLE"))
    );
    assert!(statements.last().unwrap().starts_with("DROP TRIGGER"));
}

#[test]
fn a_wrong_password_stops_even_the_daemon_and_is_not_shown() {
    let rig = Rig::new(Engine::Oracle, None);
    std::fs::write(rig.path("secret"), "hunter2").unwrap();
    rig.sql(TRADE_TABLE).config(TRADE_ROUTE).edit_config("env = 'ORCAFERRY_TEST_ORACLE_PASSWORD'", "file = 'secret'");
    let said = rig.run(3, "sync -v").said;
    assert!(said.contains("ORA-01017") && !said.contains("hunter2") && !said.contains("trying again"), "{said}");
}

#[test]
fn a_char_is_declared_with_the_length_that_it_is_padded_to() {
    for (used, char) in [("C", "CHAR(5 CHAR)"), ("B", "CHAR(20)")] {
        let columns =
            [vec!["C", "CHAR", "20", "Y", "", "", used, "5"], vec!["N", "NCHAR", "10", "Y", "", "", "C", "5"]];
        let scripted = database(move |sql| sql.contains("all_tab_cols").then(|| Answer::Rows(columns.to_vec())));
        let schema = block_on(open(&scripted)).1.schema;
        assert_eq!([&schema.columns[0].declared, &schema.columns[1].declared], [char, "NCHAR(5)"]);
    }
}

/// Makes every call that a job can make.
async fn exercise(database: &Scripted) -> Vec<String> {
    let (source, table) = open(database).await;
    let (schema, value) = (&table.schema, || Some(Value::string("1")));
    let mut filters: Vec<Filter> = chunks(database).await.into_iter().map(Filter::Chunk).collect();
    filters.push(Filter::Sample(300));
    filters.push(Filter::Chunk(Chunk::Nulls { column: "ID".into() }));
    for (at, name) in NAMES[..EXACT].iter().enumerate() {
        filters.push(Filter::Chunk(Chunk::Range { column: name.to_string(), from: value(), to: value() }));
        filters.push(Filter::Keys { columns: vec![at], keys: vec![vec![Value::string("1")]] });
    }
    let keys = vec![
        vec![Value::string("1"); 3],
        vec![Value::string("2"); 3],
        vec![Value::string("1"), Value::Null, Value::Null],
    ];
    filters.push(Filter::Keys { columns: vec![0, 3, 6], keys });
    for filter in filters {
        // One script fails these on purpose.
        let _ = read(&source, &table, filter).await;
    }
    source.count(schema).await.unwrap();
    source.facts(schema).await.unwrap();
    source.oldest_transaction().await.unwrap();
    source.has_duplicates(schema, &[0, 1]).await.unwrap();
    source.inspect(&table).await.unwrap();
    source.install(&table).await.unwrap();
    source.barrier(&table).await.unwrap();
    source.storage(&table.schema).await.unwrap();
    for part in [Part::Trigger, Part::ChangeTable] {
        source.remove(&table.schema.table, part, None).await.unwrap();
    }
    let feed = source.feed(vec![table.clone()]);
    feed.claim(1).await.unwrap();
    let _ = feed.poll(10).await;
    feed.backlog().await.unwrap();
    let _ = feed.acknowledge(&Receipt(vec![(1..=200_000).collect()])).await;

    let keyless = Logged { schema: Arc::new(schema.with_rowid()), columns: vec![TYPES.len()] };
    source.install(&keyless).await.unwrap();
    source.chunks(&keyless.schema, TYPES.len(), 800).await.unwrap();
    let by_rowid = [
        Filter::Keys { columns: keyless.columns.clone(), keys: vec![vec![Value::string(ROWIDS[0])]] },
        Filter::Chunk(Chunk::Range { column: "ROWID".into(), from: value(), to: None }),
    ];
    for filter in by_rowid {
        let select = Select { schema: keyless.schema.clone(), columns: keyless.columns.clone(), filter };
        source.read(select).try_concat().await.unwrap();
    }

    let Scripts { install, undo } = source.scripts(&[table]);
    assert_has(&install, &["GRANT SELECT ON \"SHOP\".\"My Table\" TO", "SYS.DBA_EXTENTS"]);
    assert!(undo.find("DROP TRIGGER") < undo.find("DROP TABLE"));
    // What a script gives to EXECUTE IMMEDIATE is only text to the parser, so it is parsed by itself too.
    let both = format!("{install}{undo}");
    let inner =
        both.split("  EXECUTE IMMEDIATE '").skip(1).map(|rest| rest.split("';\n").next().unwrap().replace("''", "'"));
    database.statements.lock().unwrap().iter().cloned().chain(inner).chain([install, undo]).collect()
}

#[test]
fn every_statement_passes_the_plsql_parser() {
    let older = &[
        ("user_generated", 904),
        ("data_object_id", 904),
        ("WAIT_ON_PENDING_DML", 6550),
        ("gv$transaction", 942),
        ("ROW DISABLE", 900),
        ("t.\"it's\"", 29275),
    ];
    let inspected = AtomicUsize::new(0);
    let walking = database(move |sql| match sql {
        _ if sql.contains("all_tables") => Some(Answer::Error(942)),
        _ if sql.contains("all_triggers") && inspected.fetch_add(1, Relaxed) == 0 => {
            Some(Answer::Rows(vec![vec!["ENABLED", "INVALID"]]))
        }
        _ => sql.contains("ROW_NUMBER").then(|| Answer::Rows(vec![vec!["5"]])),
    });
    let statements: BTreeSet<String> =
        [refusing(&[]), refusing(older), walking].iter().flat_map(|database| block_on(exercise(database))).collect();
    let all = statements.iter().cloned().collect::<String>();
    assert_has(
        &all,
        &[
            "ROWID_CREATE",
            "SUBPARTITION (",
            "CHARTOROWID",
            ":OLD.ROWID",
            "gv$transaction",
            "LOCK TABLE",
            "UTL_I18N",
            "XMLSERIALIZE",
            "ROW_NUMBER",
            "BETWEEN",
            "COALESCE",
            "all_errors WHERE",
        ],
    );

    assert!(parses(&statements));
    assert!(!parses(&["SELECT a FROM t LIMIT 1 OFFSET 2".into()].into()), "the parser can fail");
    println!("{} statements were parsed", statements.len());
}
