//! Change tables that exist already. The stand-in has neither of Oracle's own kinds, so triggers write their rows as
//! Oracle's manuals describe them, and plain tables stand for their part of the dictionary.

use crate::support::application::Engine;
use crate::support::rig::{Rig, TRADE_ROUTE, TRADE_TABLE, block_on};
use crate::support::scripted::{Scripted, parses};
use crate::support::{assert_has, within};
use orcaferry::config::Config;
use orcaferry_api::{Capture, CaptureState, Logged, Source};

const COLUMNS: &str = "ID NUMBER(18), MOBILE VARCHAR2(11), TRADE_TIME DATE";
const DICTIONARY: [&str; 4] = [
    "all_mview_logs (log_owner VARCHAR2(40), master VARCHAR2(40), log_table VARCHAR2(40))",
    "all_base_table_mviews (owner VARCHAR2(40), master VARCHAR2(40), mview_id NUMBER)",
    "all_change_tables (change_table_schema VARCHAR2(40), change_table_name VARCHAR2(40), source_table_name VARCHAR2(40), \
     captured_values VARCHAR2(1), change_set_name VARCHAR2(40))",
    "all_change_sets (set_name VARCHAR2(40), change_source_name VARCHAR2(40))",
];
const OWN: &str = "table = 'LOG$', sequence = 'N', old = 'OLD_{}', new = 'new_{}'";

fn image(side: &str) -> String {
    format!(":{side}.ID, :{side}.MOBILE, :{side}.TRADE_TIME")
}

/// `§` stands for a dollar that is part of a name.
fn rig(log: &str, body: &str, changes: &str) -> Rig {
    let rig = Rig::new(Engine::Oracle, None);
    let own = |text: &str| rig.own(text).replace('§', "$");
    DICTIONARY.iter().for_each(|table| drop(rig.application.attempt(&format!("CREATE TABLE {table}"))));
    rig.sql(TRADE_TABLE).sql("CREATE SEQUENCE S$").application.run(&own(&format!("CREATE TABLE {log}")));
    let crate::support::application::Application::Oracle(oracle) = &rig.application else { unreachable!() };
    let trigger = format!(
        "CREATE TRIGGER G$ AFTER INSERT OR UPDATE OR DELETE ON TRADE$ FOR EACH ROW DECLARE n NUMBER; BEGIN n := S$.NEXTVAL; {body} END;"
    );
    oracle.execute(&own(&trigger), &[]).unwrap();
    rig.config(&format!("sync.batch_changes = 3\n{TRADE_ROUTE}changes = {{ {changes} }}"));
    rig
}

fn own_table(how: &str) -> Rig {
    let sides = ["OLD", "NEW"]
        .map(|side| COLUMNS.split(", ").map(|column| format!("{side}_{column}")).collect::<Vec<_>>().join(", "));
    let body = format!("INSERT INTO LOG$ VALUES (n, {}, {});", image("OLD"), image("NEW"));
    rig(&format!("LOG$ (N NUMBER NOT NULL, {})", sides.join(", ")), &body, &format!("{OWN}, {how}"))
}

/// An update logs only its old values.
fn mview_log() -> Rig {
    let row = |kind: &str, side| format!("INSERT INTO MLOG§_TRADE$ VALUES (n, '{kind}', {});", image(side));
    let body = format!(
        "IF INSERTING THEN {} ELSIF DELETING THEN {} ELSE {} END IF;",
        row("I", "NEW"),
        row("D", "OLD"),
        row("U", "OLD")
    );
    let rig = rig(
        &format!("MLOG§_TRADE$ (SEQUENCE§§ NUMBER, DMLTYPE§§ VARCHAR2(1), {COLUMNS})"),
        &body,
        "preset = 'mview-log'",
    );
    rig.application
        .run(&rig.own("INSERT INTO all_mview_logs VALUES ('APP', 'TRADE$', 'MLOG§_TRADE$')").replace('§', "$"));
    rig
}

/// An update's two rows share their number.
fn cdc() -> Rig {
    let row = |kind: &str, side| format!("INSERT INTO LOG$ VALUES (n, '{kind}', {});", image(side));
    let body = format!(
        "IF INSERTING THEN {} ELSIF DELETING THEN {} ELSE {} {} END IF;",
        row("I ", "NEW"),
        row("D ", "OLD"),
        row("UO", "OLD"),
        row("UN", "NEW")
    );
    let rig = rig(
        &format!("LOG$ (RSID§ NUMBER, OPERATION§ CHAR(2), {COLUMNS})"),
        &body,
        "preset = 'cdc', table = 'LOG$', kept_hours = 24",
    );
    rig.sql("INSERT INTO all_change_tables VALUES ('APP', 'LOG$', 'TRADE$', 'B', 'SET$'); INSERT INTO all_change_sets VALUES ('SET$', 'SYNC_SOURCE')");
    rig
}

fn insert(id: u32) -> String {
    format!("INSERT INTO TRADE$ VALUES ({id}, '1{id}', '2024-03-05 07:08:09', 'note');")
}

fn is_a_feed(rig: &Rig) {
    rig.sql(&(1..5).map(insert).collect::<String>()).load();
    let (late, never) = (rig.connect(), rig.connect());
    late.attempt(&rig.own(&insert(5))).unwrap();
    never.attempt(&rig.own(&insert(6))).unwrap();
    rig.sql(&insert(7))
        .sql("UPDATE TRADE$ SET NOTE = NULL WHERE ID < 3; UPDATE TRADE$ SET MOBILE = '99' WHERE ID IN (2, 3)");
    assert!(rig.sql("DELETE FROM TRADE$ WHERE ID = 4").backlog() >= 6);
    let key = |mobile, id| format!("{mobile}_20240305070809_{id}");
    assert_eq!((rig.drain().keys("trade"), rig.backlog()), (vec![key(11, 1), key(71, 7), key(99, 2), key(99, 3)], 0));
    late.end(true);
    never.end(false);
    assert_eq!(rig.backlog(), 1);
    assert_eq!(rig.drain().keys("trade")[1], key(51, 5));
    rig.run(0, "verify");
    rig.run(0, "cutover");
}

#[test]
fn a_dbas_table_whose_rows_are_deleted_is_a_feed_for_one_job_only() {
    let rig = own_table("delete = true");
    is_a_feed(&rig);
    assert_eq!(rig.application.texts(&rig.own("SELECT 'x' FROM LOG$")), [""; 0]);
    rig.edit_config("name = 'job", "name = 'rehearsal").edit_config("local:store", "local:other").run(0, "init");
    assert_has(&rig.run(2, "snapshot").said, &["can serve only one job"]);
}

#[test]
fn a_dbas_table_whose_rows_stay_is_a_feed_until_they_may_have_been_purged() {
    let rig = own_table("kept_hours = 1");
    is_a_feed(&rig);
    assert_eq!(rig.application.texts(&rig.own("SELECT 'x' FROM LOG$")).len(), 11);
    rig.sql("CREATE TABLE COPY$ AS SELECT * FROM LOG$; ALTER TABLE COPY$ MODIFY (N NOT NULL)")
        .edit_config("table = 'LOG", "table = 'COPY");
    assert_has(&rig.run(1, "status").said, &["were read from another table"]);
    rig.edit_config("table = 'COPY", "table = 'LOG");
    rig.sql(&format!("UPDATE {} SET UP_TO = UP_TO - 3600 WHERE OP = 'T'", rig.queue("TRADE$")));
    assert_has(&rig.run(1, "cutover").said, &["is stale", "kept_hours"]);
    rig.run(1, "init");
    rig.run(0, "verify --repair");
    rig.run(0, "teardown --yes");
    assert_eq!(rig.sql(&insert(8)).application.texts(&rig.own("SELECT 'x' FROM LOG$")).len(), 12);
}

#[test]
fn a_gap_outlasts_its_open_transaction_and_closes_after_a_rollback() {
    let rig = own_table("kept_hours = 1");
    let (daemon, late) = (rig.load().start("sync"), rig.connect());
    let gaps = || rig.application.texts(&format!("SELECT OP FROM {} WHERE OP = 'G'", rig.queue("TRADE$"))).len();
    late.attempt(&rig.own(&insert(1))).unwrap();
    rig.sql(&insert(2));
    within(30, "the later change arrives", || daemon.metric("orcaferry_changes_total") == 1.0);
    std::thread::sleep(std::time::Duration::from_secs(14));
    assert!(daemon.metric("orcaferry_lag_seconds") < 5.0);
    late.end(true);
    within(30, "the earlier one arrives", || rig.keys("trade").len() == 2);
    late.attempt(&rig.own(&insert(3))).unwrap();
    late.end(false);
    rig.sql(&insert(4));
    within(30, "the last arrives", || daemon.metric("orcaferry_changes_total") == 3.0);
    assert!(gaps() > 1);
    within(60, "only the open end is left", || gaps() == 1);
}

#[test]
fn a_materialized_view_log_is_a_feed_unless_a_view_needs_it_or_it_lacks_a_column() {
    let rig = mview_log();
    let said = rig.edit_config("_{ID}'", "_{ID}_{NOTE}'").run(2, "check").said;
    assert_has(&said, &["lacks the old values of NOTE", "ADD (NOTE)"]);
    rig.edit_config("_{ID}_{NOTE}'", "_{ID}'").sql("INSERT INTO all_base_table_mviews VALUES ('APP', 'TRADE$', 1)");
    assert_has(&rig.run(2, "check").said, &["a materialized view depends on"]);
    is_a_feed(rig.sql("DELETE FROM all_base_table_mviews WHERE master = 'TRADE$'"));
}

#[test]
fn a_cdc_table_is_a_feed_unless_it_lacks_the_old_values() {
    let rig = cdc();
    let publish = |values: &str| {
        rig.sql(&format!("UPDATE all_change_tables SET captured_values = '{values}' WHERE change_table_name = 'LOG$'"))
    };
    assert_has(&publish("N").run(2, "check").said, &["lacks the old values"]);
    is_a_feed(publish("B"));
}

#[test]
fn a_description_that_could_lose_a_change_is_refused() {
    let rig = Rig::embedded();
    for (changes, words) in [
        (OWN, "needs `kept_hours`"),
        ("table = 'L', sequence = 'N', new = '{}', delete = true", "only the old values say"),
    ] {
        assert_has(
            &rig.config(&format!("{TRADE_ROUTE}changes = {{ {changes} }}")).run(2, "check --offline").said,
            &[words],
        );
    }
}

#[test]
fn every_statement_passes_the_plsql_parser() {
    let (recorder, mut scripts) = (Scripted::new(Engine::Oracle, |_| None), Vec::new());
    for rig in [mview_log(), cdc()] {
        let route = Config::load(&rig.path("orcaferry.toml")).unwrap().trees.remove(0).routes.remove(0);
        let source =
            recorder.source(&rig.own("job$")).with_existing([(route.table.clone(), route.own.changes.unwrap())]);
        block_on(async {
            let table =
                Logged { schema: source.describe(&route.table).await.unwrap().unwrap().into(), columns: vec![0, 1, 2] };
            source.install(&table).await.unwrap();
            assert_eq!(source.inspect(&table).await.unwrap(), CaptureState::Working);
            let (feed, written) = (source.feed(vec![table.clone()]), source.scripts(&[table]));
            scripts.extend([written.install, written.undo]);
            rig.sql(&insert(1));
            feed.acknowledge(&feed.poll(1).await.unwrap().receipt).await.unwrap();
            assert_eq!(feed.backlog().await.unwrap().changes, 0);
        });
    }
    assert!(parses(&recorder.statements.lock().unwrap().iter().cloned().chain(scripts).collect()));
}
