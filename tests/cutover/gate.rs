use super::{OPEN, closed_by};
use crate::support::application::Engine;
use crate::support::rig::{Rig, TRADE_ROUTE, TRADE_TABLE};
use crate::support::{assert_has, within};

#[test]
fn the_gate_opens_item_by_item_and_wait_blocks_until_then() {
    let rig = Rig::embedded();
    rig.trades(3).config(TRADE_ROUTE).run(0, "init");
    assert_eq!(closed_by(&rig, ""), ["state"]);
    rig.load().sql("UPDATE TRADE SET MOBILE = NULL WHERE ID = 1");
    assert_eq!(closed_by(&rig, "--release"), ["backlog", "full verification"]);
    rig.run(1, "sync --drain");
    rig.run(1, "verify");
    assert_eq!(closed_by(&rig, ""), ["dead letters"]);
    let mut waiting = rig.start("cutover --wait");
    waiting.await_log(10, "waiting for dead letters");
    rig.sql("UPDATE TRADE SET MOBILE = '10' WHERE ID = 1").drain();
    waiting.await_log(10, "waiting for keys written since");
    assert_eq!(waiting.status(), None);
    rig.run(0, "verify --changed");
    assert_eq!(waiting.wait(10), 0);
    assert_has(
        &waiting.log(),
        &["[x] full verification: passed, and began", "a direct-path load", "The gate is open."],
    );
}

#[test]
fn after_the_release_nothing_writes_and_the_clock_is_past_every_timestamp() {
    let rig = Rig::on_hbase();
    rig.trades(3).config(TRADE_ROUTE).edit_config("cell_time = 'TRADE_TIME'", "").load();
    let daemon = rig.start("sync");
    rig.sql("UPDATE TRADE$ SET NOTE = 'n'").drain().run(0, "verify");
    assert_has(&rig.run(0, "cutover --release").said, &["Released"]);
    let (before, now) = (rig.cells("trade"), jiff::Timestamp::now().as_millisecond());
    assert!(before.iter().all(|cell| cell.timestamp < now));
    within(10, "the daemon knows", || daemon.metric("orcaferry_tree_state{state=\"released\"") == 1.0);
    assert!(daemon.metric("orcaferry_lag_seconds").is_nan() && daemon.metric("orcaferry_leader") == 0.0);
    assert_eq!(closed_by(&rig, ""), OPEN);

    rig.sql("DELETE FROM TRADE$");
    for (status, command) in [
        (0, "init"),
        (1, "run --drain"),
        (2, "verify --repair"),
        (2, "reload --yes"),
        (2, "dead-letters retry"),
        (1, "verify"),
    ] {
        rig.run(status, command);
    }
    for command in ["cutover", "status"] {
        assert_has(&rig.run(1, command).said, &["3 changes came after the release"]);
    }
    assert_eq!(rig.cells("trade"), before);
}

#[test]
fn teardown_needs_its_flag_breaks_no_write_and_keeps_the_data() {
    for rig in [Rig::on_hbase(), Rig::new(Engine::Oracle, None)] {
        let objects = || rig.run(0, "check").said.matches("has yet to install").count();
        rig.sql(TRADE_TABLE)
            .sql("INSERT INTO TRADE$ VALUES (1, '10', '2024-03-05 07:08:09', NULL)")
            .config(TRADE_ROUTE)
            .load()
            .run(0, "verify");
        assert_has(&rig.run(2, "teardown").said, &["--yes"]);
        rig.run(0, "teardown --print dba");
        assert_has(&std::fs::read_to_string(rig.path("dba/undo.sql")).unwrap(), &["DROP TRIGGER", "DROP TABLE"]);
        assert_has(&std::fs::read_to_string(rig.path("dba/hbase.rb")).unwrap(), &["deleteall"]);
        assert_eq!(objects(), 0);

        let daemon = rig.start("sync");
        daemon.await_log(30, "holding the lease");
        let said = rig.run(0, "teardown --yes").said;
        assert!(said.find("drop the trigger") < said.find("drop the change table"), "{said}");
        rig.sql("DELETE FROM TRADE$").run(0, "teardown --yes");
        assert_eq!((rig.keys("trade").len(), rig.keys("orcaferry_state").len()), (1, 0));
        assert!(rig.application.attempt(&format!("DELETE FROM {}", rig.queue("TRADE$"))).is_err());
        assert_has(&rig.run(2, "run").said, &["holds rows that the job"]);
    }
}

#[test]
fn teardown_works_on_a_table_that_no_longer_fits_and_spares_another_jobs_capture() {
    let rig = Rig::embedded();
    rig.trades(1).config(TRADE_ROUTE).load();
    rig.edit_config("local:store", "local:rehearsal").run(0, "init");
    assert_has(&rig.run(3, "teardown --yes").said, &["belongs to another job"]);
    rig.config(TRADE_ROUTE)
        .sql("DELETE FROM TRADE")
        .drain()
        .sql("ALTER TABLE TRADE RENAME MOBILE TO PHONE")
        .run(2, "status");
    rig.run(0, "teardown --yes");
    assert_eq!(rig.application.texts("SELECT name FROM sqlite_master WHERE name LIKE 'OF%'"), [""; 0]);
}
