//! What follows an import: its resumption, or a job that takes the table over.

use super::{EMBEDDED, INTO, calls, command, import};
use crate::support::daemon::Daemon;
use crate::support::rig::Rig;
use crate::support::{assert_has, within};

fn adopt(rig: &Rig, flags: &str) -> String {
    let config = import(rig, 0, &format!("{flags} --print-config")).stdout;
    std::fs::write(rig.path("orcaferry.toml"), format!("{config}\n[metrics]\nlisten = '127.0.0.1:0'\n")).unwrap();
    rig.run(0, "init --allow-existing-rows");
    rig.run(0, "snapshot --adopt");
    config
}

#[test]
fn a_loaded_table_is_verified_mended_and_then_kept_in_sync() {
    let (rig, flags) = (calls(), "--table CALLS --hbase-row-key PHONE,AT_TIME --where `ID < 9`");
    import(&rig, 0, flags);
    // As if Sqoop had lost it.
    rig.sql("INSERT INTO CALLS VALUES (4, '137', '2024-03-08 07:08:09', 1)");
    assert_has(&adopt(&rig, flags), &["where = \"ID < 9\"", "checked = true", "encoding = \"sqoop\""]);
    assert_has(&rig.run(1, "verify").said, &["missing"]);
    rig.run(0, "verify --repair");
    rig.sql(
        "UPDATE CALLS SET PHONE = '136' WHERE ID = 1; DELETE FROM CALLS WHERE ID = 2;
             UPDATE CALLS SET ID = 9 WHERE ID = 3",
    );
    assert_eq!(
        rig.drain().rows("t"),
        ["136_2024-03-05 07:08:09.0 FEE=0.5 ID=1", "137_2024-03-08 07:08:09.0 FEE=1 ID=4"]
    );
    rig.run(0, "verify");
}

#[test]
fn a_table_without_a_key_and_a_query_are_taken_over_too() {
    let rig = Rig::embedded();
    rig.sql("CREATE TABLE T (K TEXT, N NUMBER); INSERT INTO T VALUES ('a', 1), ('b', 2), ('c', NULL)");
    import(&rig, 0, "--table T --hbase-row-key K");
    assert_has(&adopt(&rig, "--table T --hbase-row-key K"), &["identity = [\"ROWID\"]"]);
    rig.run(0, "verify");
    assert_eq!(rig.sql("UPDATE T SET K = 'd' WHERE N = 1").drain().rows("t"), ["b N=2", "d N=1"]);

    let (rig, flags) = (calls(), "--query `SELECT ID, PHONE FROM CALLS WHERE $CONDITIONS` --split-by ID");
    import(&rig, 0, flags);
    assert_has(&adopt(&rig, flags), &["cannot be synced"]);
    rig.run(0, "verify");
    rig.sql("UPDATE CALLS SET PHONE = '1'").run(1, "verify");
}

#[test]
fn an_interrupted_import_starts_afresh_unless_it_is_told_to_resume() {
    for (again, first) in [("", "1 MOBILE=0"), ("--resume", "1 MOBILE=13800000001")] {
        let (rig, flags) =
            (Rig::embedded(), "-Dorcaferry.snapshot.chunk_rows=20 --table TRADE --columns ID,MOBILE -m 1");
        rig.trades(2000);
        import(&rig, 0, "--table TRADE --where ID=0");
        let slow = format!("import {EMBEDDED} {INTO} {flags} -Dorcaferry.source.rows_per_second=100");
        let mut running = Daemon::start(command(&rig, &slow), rig.path("log"));
        within(30, "a second chunk is written", || rig.rows("t").len() > 20);
        running.signal("INT");
        assert_eq!(running.wait(30), 3);
        assert_has(&running.log(), &["--resume"]);
        import(rig.sql("UPDATE TRADE SET MOBILE = '0'"), 0, &format!("{flags} {again}"));
        let rows = rig.rows("t");
        assert_eq!((rows.len(), &*rows[0]), (2000, first));
    }
}

#[test]
fn an_import_that_is_started_again_meanwhile_does_not_claim_success() {
    let (rig, flags) = (Rig::embedded(), "-Dorcaferry.snapshot.chunk_rows=20 --table TRADE -m 1");
    import(rig.trades(2000), 0, "--table TRADE --where ID=0");
    let slow = format!("import {EMBEDDED} {INTO} {flags} -Dorcaferry.source.rows_per_second=100");
    let mut first = Daemon::start(command(&rig, &slow), rig.path("log"));
    within(30, "a chunk is written", || !rig.rows("t").is_empty());
    import(&rig, 0, flags);
    assert_eq!((first.wait(30), rig.rows("t").len()), (3, 2000));
}
