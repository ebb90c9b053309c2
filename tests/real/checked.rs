use super::{assert_no_difference, letters, route};
use crate::support::assert_has;
use crate::support::rig::{Ran, Rig};
use crate::support::server;
use serde_json::json;

const TABLES: &str = "CREATE TABLE T$ (ID NUMBER PRIMARY KEY, MOBILE VARCHAR2(30), NAME VARCHAR2(9));
    CREATE TABLE C$ (T_ID NUMBER NOT NULL PRIMARY KEY);";
const ROWS: [&str; 3] = ["9, '+86 138 0013 8000', NULL", "10, '13800138000', 'ten'", "11, '8613800138000', NULL"];

fn config(rig: &Rig, more: &str) {
    let child = "[[route]]\nsource = 'C$'\nparent = { source = 'T$', on = { T_ID = 'ID' } }\nprefix = 'c.'";
    rig.sql(TABLES).config(&format!("{more}\n{}{child}", route("key = '{MOBILE|phone(86)|reverse}'")));
}

#[test]
fn the_lowest_primary_key_owns_a_phone_whatever_the_order_of_arrival() {
    for order in [[0, 1, 2], [1, 0, 2], [2, 1, 0], [1, 2, 0]] {
        let rig = Rig::embedded();
        config(&rig, "");
        rig.sql("INSERT INTO C VALUES (9), (10)").run(0, "init");
        for (turn, at) in order.into_iter().enumerate() {
            rig.sql(&format!("INSERT INTO T VALUES ({})", ROWS[at]));
            Ran::of(&mut rig.command(if turn == 0 { "snapshot" } else { "sync --drain" }));
        }
        assert_eq!(rig.rows("t"), ["00083100831 ID=9 MOBILE=+86 138 0013 8000 c.T_ID=9"], "{order:?}");
        assert_eq!(letters(&rig), ["C 10 parent_key_taken", "T 10 key_taken", "T 11 key_taken"]);
    }
}

#[test]
fn a_losers_letter_names_both_rows_and_it_takes_over_when_the_owner_leaves() {
    let rig = Rig::on_hbase();
    config(&rig, &format!("snapshot.chunk_rows = 1\nhbase.staging = '{}/staging$'", server("ORCAFERRY_TEST_HDFS")));
    rig.sql(&format!("INSERT INTO T$ VALUES ({}); INSERT INTO C$ VALUES (9), (10)", ROWS.join("), ("))).run(0, "init");
    assert_has(&rig.run(1, "snapshot --bulk-load").said, &["2 dead letters: a row with a lower ID has the same key"]);
    assert_has(&rig.run(1, "dead-letters list").said, &[r#"{"ID":"10"}  key_taken by {"ID":"9"}"#]);
    assert_no_difference(&rig);

    rig.sql("UPDATE T$ SET MOBILE = '10' WHERE ID = 9").run(1, "sync --drain");
    let rows = ["00083100831 ID=10 MOBILE=13800138000 NAME=ten c.T_ID=10", "01 ID=9 MOBILE=10 c.T_ID=9"];
    assert_eq!(rig.rows("t"), rows);
    let letter = &rig.run(1, "dead-letters list --json").json()["letters"][0];
    assert_eq!([&letter["identity"], &letter["owner"]], [&json!({ "ID": "11" }), &json!({ "ID": "10" })]);

    rig.sql("DELETE FROM C$; DELETE FROM T$ WHERE ID = 10").drain();
    assert_eq!(rig.rows("t")[0], "00083100831 ID=11 MOBILE=8613800138000");
    rig.run(0, "verify");
}

#[test]
fn a_repair_gives_a_key_to_a_claimant_that_no_trigger_saw() {
    let rig = Rig::embedded();
    config(&rig, "");
    rig.sql(&format!("INSERT INTO T VALUES ({}); INSERT INTO C VALUES (10)", ROWS[1])).load();
    rig.sql(&format!(
        "INSERT INTO T VALUES ({}), ({}); DELETE FROM {} WHERE SEQ > 0",
        ROWS[0],
        ROWS[2],
        rig.queue("T")
    ));
    assert_has(&rig.run(1, "verify").said, &["HBase differs"]);
    rig.run(1, "verify --repair");
    assert_eq!(rig.rows("t"), ["00083100831 ID=9 MOBILE=+86 138 0013 8000"]);
    assert_eq!(letters(&rig), ["C 10 parent_key_taken", "T 10 key_taken", "T 11 key_taken"]);
    rig.sql("DELETE FROM T WHERE ID < 11; DELETE FROM C").drain();
    assert_eq!(rig.rows("t"), ["00083100831 ID=11 MOBILE=8613800138000"]);
}

#[test]
fn a_false_identity_never_overwrites_a_row_silently() {
    let rig = Rig::embedded();
    rig.sql("CREATE TABLE T (A NUMBER, B TEXT); INSERT INTO T VALUES (1, 'x'), (1, 'y')");
    rig.config(&route("key = '{A}'\nidentity = ['A']")).run(0, "init");
    assert_has(&rig.run(1, "check --data").said, &["two rows have the same A"]);
    assert_has(&rig.run(2, "snapshot").said, &["two rows of T have the same A"]);
    rig.sql("DELETE FROM T WHERE B = 'y'").run(0, "snapshot");
    rig.sql("INSERT INTO T VALUES (1, 'z')").run(1, "sync --drain");
    assert_eq!(letters(&rig), ["T 1 shared_identity"]);
    rig.sql("DELETE FROM T WHERE B = 'x'").drain();
    assert_eq!(rig.rows("t"), ["1 A=1 B=z"]);
}
