use super::{calls, import};
use crate::suites::source::{create_every_type, insert_every_type};
use crate::support::assert_has;
use crate::support::rig::Rig;

#[test]
fn every_type_is_spelled_as_sqoop_spells_it() {
    let rig = Rig::embedded();
    rig.sql(&create_every_type()).sql(&insert_every_type(&rig, 1)).sql("INSERT INTO T (ID) VALUES (2)");
    import(&rig, 0, "--table T");
    let cells: Vec<_> = rig.cells("t").into_iter().map(|cell| String::from_utf8(cell.value).unwrap()).collect();
    let wanted = "12.5|-0.5|1000|0.00000000000000000001|9223372036854775807|0.25|1.1|-1.1|0001-01-01 00:00:01.0|\
                  2024-03-05 07:08:09.0|2024-03-05 07:08:09.00012|2024-03-05 10:38:09.5|2024-03-04 23:08:09.0|\
                  ab    |中  | it's |文😀|00 ff||😀x|01 00|long";
    assert_eq!(cells.join("|"), wanted);
    assert_eq!(rig.keys("t"), ["1"], "a row of NULLs has no cell");
    import(&rig, 0, "-Doracle.sessionTimeZone=GMT+08:00 --table T --columns ID,C12");
    assert_has(&rig.rows("t")[0], &["C12=2024-03-05 07:08:09.0"]);
}

#[test]
fn the_flags_choose_the_key_the_columns_and_the_rows() {
    for (flags, rows) in [
        ("--table calls --columns ID,FEE", &["1 FEE=0.5", "3 FEE=12.5"][..]),
        ("--table CALLS --columns `id, fee` --hbase-row-key id", &["1 fee=0.5", "3 fee=12.5"]),
        ("--table CALLS --columns FEE,ID --split-by FEE --where `FEE > 0 -- paid`", &["0.5 ID=1", "12.5 ID=3"]),
        ("--table CALLS --hbase-row-key PHONE,AT_TIME --where `CALLS.ID = 2`", &["139_2024-03-06 07:08:09.0 ID=2"]),
        ("--table CALLS --columns PHONE,FEE --hbase-row-key PHONE --where ID>1", &["138 FEE=12.5"]),
        ("-Dsqoop.hbase.add.row.key=true --table CALLS --columns ID", &["1 ID=1", "2 ID=2", "3 ID=3"]),
        (
            "--table CALLS --columns ID,PHONE --split-by ID --boundary-query `SELECT 2, MAX(ID) FROM CALLS`",
            &["2 PHONE=139", "3 PHONE=138"],
        ),
        (
            "--query `SELECT PHONE, SUM(FEE) AS PAID, COUNT(*) AS N FROM CALLS \
             WHERE $CONDITIONS GROUP BY PHONE` --split-by PHONE",
            &["138 N=2 PAID=13", "139 N=1"],
        ),
    ] {
        let rig = calls();
        import(&rig, 0, flags);
        assert_eq!(rig.rows("t"), rows, "{flags}");
    }
}

#[test]
fn splitting_by_rownum_loads_every_row() {
    let rig = Rig::embedded();
    rig.trades(500);
    rig.sql("CREATE TABLE HEAP (N NUMBER, MOBILE VARCHAR2(11)); INSERT INTO HEAP SELECT ID, MOBILE FROM TRADE");
    import(&rig, 0, "-Dorcaferry.snapshot.chunk_rows=100 --table HEAP --hbase-row-key MOBILE --split-by rownum -m 8");
    let rows = rig.rows("t");
    assert_eq!((rows.len(), &*rows[499]), (500, "13800000500 N=500"));
}

#[test]
fn rows_that_share_a_key_are_named_and_fail_the_import() {
    let rig = calls();
    for (rows, named) in [
        ("--table CALLS", ["{\"ID\":\"3\"} was not loaded (key_taken)", "{\"ID\":\"1\"}"]),
        ("--table CALLS --where ID>0", ["{\"ID\":\"3\"} was not loaded (key_taken)", "{\"ID\":\"1\"}"]),
        ("--query `SELECT * FROM CALLS WHERE $CONDITIONS`", ["\"ID\":\"3\"", "\"ID\":\"1\""]),
    ] {
        assert_has(&import(&rig, 1, &format!("{rows} --hbase-row-key PHONE --dead-letters lost.json")).stdout, &named);
        assert_eq!(rig.rows("t")[0], "138 AT_TIME=2024-03-05 07:08:09.0 FEE=0.5 ID=1");
        assert_eq!(std::fs::read_to_string(rig.path("lost.json")).unwrap().lines().count(), 1);
    }
    assert_has(&import(&rig, 1, "--table CALLS --hbase-row-key FEE").stdout, &["{\"ID\":\"2\"}", "FEE is NULL"]);
}

#[test]
fn rows_of_a_query_that_differ_only_in_a_lob_are_not_merged_silently() {
    let rig = Rig::embedded();
    rig.sql(
        "CREATE TABLE T (K NUMBER, N NUMBER, C CLOB); INSERT INTO T VALUES (1, NULL, 'a'), (1, NULL, 'b'), (2, 2, 'c')",
    );
    assert_has(
        &import(&rig, 1, "--query `SELECT * FROM T WHERE $CONDITIONS` --hbase-row-key K").stdout,
        &["{\"K\":\"1\"} has several rows"],
    );
}

#[test]
fn a_separator_in_a_key_part_is_kept_unless_two_keys_become_one() {
    let rig = Rig::embedded();
    rig.sql(
        "CREATE TABLE T (A TEXT NOT NULL, B TEXT NOT NULL, N NUMBER, PRIMARY KEY (A, B));
             INSERT INTO T VALUES ('a', 'b_c', 1)",
    );
    let flags = "--table T --hbase-row-key A,B";
    assert!(!import(&rig, 0, flags).said.contains("orcaferry_mirror"), "this key needs no checking");
    import(rig.sql("INSERT INTO T VALUES ('x_y', 'z', 2)"), 0, flags);
    assert_has(&import(rig.sql("INSERT INTO T VALUES ('a_b', 'c', 3)"), 1, flags).stdout, &["\"A\":\"a_b\""]);
    assert_eq!(rig.rows("t"), ["a_b_c N=1", "x_y_z N=2"]);
}

#[test]
fn a_second_import_goes_over_the_first_and_neither_leaves_anything_behind() {
    let rig = calls();
    import(&rig, 0, "--table CALLS");
    rig.sql(
        "UPDATE CALLS SET FEE = NULL, AT_TIME = NULL, PHONE = NULLIF(PHONE, '139'); DELETE FROM CALLS WHERE ID = 3",
    );
    import(&rig, 0, "--table CALLS");
    assert_eq!(rig.rows("t"), ["1 PHONE=138", "3 AT_TIME=2024-03-07 07:08:09.0 FEE=12.5 PHONE=138"]);
    assert_eq!(
        rig.application.texts("SELECT name FROM sqlite_master WHERE tbl_name <> 'CALLS' OR type = 'trigger'"),
        [""; 0]
    );
    assert_eq!(rig.rows("orcaferry_state"), [""; 0]);
}
