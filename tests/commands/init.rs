use crate::support::rig::{Rig, TRADE_ROUTE, TRADE_TABLE};
use crate::support::{assert_has, cluster};

const ONE_TRADE: &str = "INSERT INTO TRADE$ VALUES (7, '10', '2024-03-05 07:08:09', NULL)";

#[test]
fn init_twice_loses_no_waiting_change() {
    Rig::on_each_source(|rig| {
        rig.sql(TRADE_TABLE).config(TRADE_ROUTE);
        assert_has(&rig.run(0, "check").said, &["has yet to create the table", "has yet to install the trigger"]);
        assert_has(&rig.run(2, "snapshot").said, &["orcaferry init"]);
        rig.load().sql(ONE_TRADE);
        assert!(!rig.run(0, "init").said.contains("done:"));
        assert_eq!(rig.drain().keys("trade").len(), 1);
    });
}

#[test]
fn a_config_may_change_until_the_snapshot_and_not_after() {
    Rig::on_each_source(|rig| {
        rig.sql(TRADE_TABLE).config(TRADE_ROUTE).run(0, "init");
        assert_has(&rig.edit_config("_{ID}", "_{ID}_{NOTE}").run(0, "init").said, &["does not log NOTE"]);
        rig.sql(ONE_TRADE).run(1, "snapshot");
        assert_eq!(rig.sql("UPDATE TRADE$ SET NOTE = 'n'").drain().keys("trade"), ["01_20240305070809_7_n"]);
        for command in ["check", "init", "snapshot", "sync"] {
            let said = rig.config(TRADE_ROUTE).run(2, command).said;
            assert_has(&said, &["has changed since its snapshot began", "_{ID}_{NOTE}`, and is"]);
        }
    });
}

#[test]
fn init_makes_split_tables_with_the_attribute_only_where_it_is_needed() {
    let rig = Rig::on_hbase();
    let other = |source: &str, rest: &str| {
        format!(
            "[[route]]\nsource = '{source}'\ntable = 'trade'\nfamily = '{source}'\nkey = '{{ID|reverse}}'\n{rest}\n"
        )
    };
    rig.sql(TRADE_TABLE)
        .sql("CREATE TABLE log (ID INTEGER PRIMARY KEY, AT DATE); CREATE TABLE now (ID INTEGER PRIMARY KEY)");
    rig.config(&format!("{TRADE_ROUTE}{}", other("log", "cell_time = 'AT'\nappend_only = true")))
        .edit_config("hbase.regions = 2", "")
        .run(0, "init");
    rig.config(&format!("{TRADE_ROUTE}{}", other("now", ""))).run(0, "init");
    let described = cluster::java(&format!("describe {}", rig.table("trade")));
    let has_attribute = |family: &str| {
        described
            .iter()
            .find(|line| line.starts_with(&format!("family {family} ")))
            .unwrap()
            .contains("NEW_VERSION_BEHAVIOR=true")
    };
    assert_eq!(["biz", "log", "now"].map(has_attribute), [true, false, false]);
    let starts: Vec<&str> = described.iter().filter_map(|line| line.strip_prefix("region ")).collect();
    assert_eq!(starts, ["-", "31", "32", "33", "34", "35", "36", "37", "38", "39"]);
}

#[test]
fn a_family_that_would_lose_writes_is_refused() {
    let rig = Rig::on_hbase();
    rig.sql(TRADE_TABLE).sql(ONE_TRADE).config(TRADE_ROUTE);
    cluster::java(&format!("create {} biz", rig.table("trade")));
    cluster::java(&format!("create {} biz NEW_VERSION_BEHAVIOR=true TTL=86400", rig.table("brief")));
    for command in ["check", "init", "snapshot"] {
        assert_has(&rig.run(2, command).said, &["lacks NEW_VERSION_BEHAVIOR", "alter '", "append_only"]);
    }
    assert_has(&rig.edit_config("'trade'", "'brief'").run(2, "check").said, &["TTL of 86400 s"]);

    rig.config(&format!("{TRADE_ROUTE}append_only = true")).load();
    rig.sql("INSERT INTO TRADE$ VALUES (8, '10', '2024-03-05', NULL), (9, '10', '2024-03-05', NULL)").drain();
    let before = rig.cells("trade");
    let said = rig
        .sql("UPDATE TRADE$ SET NOTE = 'n' WHERE ID = 7; DELETE FROM TRADE$ WHERE ID = 8")
        .run(1, "sync --drain")
        .said;
    assert_has(&said, &["1 dead letter: it was updated", "1 dead letter: it was deleted"]);
    assert_eq!((rig.cells("trade"), rig.keys("trade").len()), (before, 3));
    assert_has(
        &rig.sql("INSERT INTO TRADE$ VALUES (8, '10', '2024-03-05', NULL)").run(1, "sync --drain").said,
        &["it was deleted"],
    );
}

#[test]
fn a_first_snapshot_over_someone_elses_rows_must_be_asked_for() {
    let rig = Rig::on_hbase();
    rig.sql(TRADE_TABLE).sql(ONE_TRADE).config(TRADE_ROUTE).run(0, "init");
    cluster::java(&format!("put {} 7a biz 71 1 76", rig.table("trade")));
    for command in ["check", "init", "snapshot", "run"] {
        assert_has(&rig.run(2, command).said, &["holds rows that the job", "--allow-existing-rows"]);
    }
    rig.run(0, "init --allow-existing-rows");
    assert_eq!(rig.load().keys("trade"), ["01_20240305070809_7", "z"]);
    assert_has(&rig.run(0, "verify").said, &["1 extra cell that no route owns, as it was allowed to"]);
    rig.edit_config("name = 'job", "name = 'another").run(2, "init");
}

#[test]
fn the_printed_scripts_install_capture_and_undo_it() {
    let rig = Rig::embedded();
    rig.sql(TRADE_TABLE).config(TRADE_ROUTE).run(0, "init --print dba");
    let objects = || rig.application.texts("SELECT name FROM sqlite_master WHERE name LIKE 'OF%'").len();
    let script = |name: &str| std::fs::read_to_string(rig.path("dba").join(name)).unwrap();
    assert!(objects() == 0 && !rig.path("store").exists(), "--print changes nothing");
    assert_has(
        &script("hbase.rb"),
        &[
            "alter 'test:trade', {NAME => 'biz', NEW_VERSION_BEHAVIOR => 'true'}\n",
            "create 'test:trade', {NAME => 'biz', NEW_VERSION_BEHAVIOR => 'true', DATA_BLOCK_ENCODING => 'FAST_DIFF'}, SPLITS => [\"50\"]",
        ],
    );
    assert!(!rig.sql(&script("install.sql")).run(0, "init").said.contains("trigger"));
    assert_eq!(rig.load().sql(ONE_TRADE).drain().keys("trade").len(), 1);
    rig.sql(&script("undo.sql")).sql("DELETE FROM TRADE");
    assert_eq!(objects(), 0);
}

#[test]
fn a_rehearsal_under_the_same_name_cannot_take_the_real_jobs_changes() {
    Rig::on_each_source(|rig| {
        rig.sql(TRADE_TABLE).config(TRADE_ROUTE).load().sql(ONE_TRADE);
        rig.edit_config("local:store", "local:rehearsal").run(0, "init");
        assert_has(&rig.run(2, "run --drain").said, &["belong to another job", "new `name`"]);
        rig.run(2, "sync --drain");
        assert_eq!(rig.config(TRADE_ROUTE).drain().keys("trade").len(), 1);
    });
}

#[test]
fn a_route_that_moves_to_another_tree_is_not_taken_for_copied() {
    let rig = Rig::embedded();
    let pay = |rest: &str| format!("{TRADE_ROUTE}[[route]]\nsource = 'PAY'\n{rest}");
    rig.sql(TRADE_TABLE).sql(ONE_TRADE).sql("CREATE TABLE PAY (T INTEGER PRIMARY KEY); INSERT INTO PAY VALUES (7)");
    rig.config(&pay("parent = { source = 'TRADE', on = { T = 'ID' } }")).load();
    rig.config(&pay("table = 'pay'\nfamily = 'f'\nkey = '{T}'"));
    assert_has(&rig.run(2, "init --route PAY").said, &["the snapshot of PAY began in the tree of TRADE"]);
}

#[test]
fn a_family_that_was_emptied_by_deletes_is_refused_while_their_markers_would_hide_rows() {
    let rig = Rig::on_hbase();
    let table = rig.table("trade");
    rig.sql(TRADE_TABLE).sql(ONE_TRADE).config(&format!("{TRADE_ROUTE}append_only = true")).run(0, "init");
    cluster::java(&format!("delete {table} {}", hex::encode("01_20240305070809_7")));
    assert_has(&rig.run(2, "snapshot").said, &["holds delete markers", "truncate_preserve"]);
    cluster::java(&format!("compact {table}"));
    assert_eq!(rig.load().keys("trade").len(), 1);
}

#[test]
fn a_dropped_change_table_makes_one_tree_stale_and_the_daemon_goes_on() {
    let rig = Rig::embedded();
    rig.sql(TRADE_TABLE).config(TRADE_ROUTE).load();
    let mut daemons = [rig.start("sync"), rig.start("sync")];
    crate::support::within(30, "one stands by", || daemons.iter().any(|one| one.log().contains("another process")));
    rig.sql(&format!("DROP TABLE {}", rig.queue("TRADE")));
    for daemon in &mut daemons {
        daemon.await_log(30, "is stale");
        assert_eq!(daemon.status(), None);
    }
}
