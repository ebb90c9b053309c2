use super::{OPEN, closed_by, found, unseen};
use crate::support::application::Engine;
use crate::support::books::{Books, ROUTES, TABLES};
use crate::support::rig::{Rig, TRADE_ROUTE, TRADE_TABLE};
use crate::support::{assert_has, cluster};
use std::os::unix::fs::PermissionsExt;

#[test]
fn twenty_verifications_under_constant_writes_report_no_difference() {
    let rig = Rig::new(Engine::Sqlite, Some(cluster::share()));
    let mut random = fastrand::Rng::with_seed(6);
    let mut books = Books::open(&rig, 600, &mut random);
    rig.config(&format!("snapshot.chunk_rows = 50\n{TRADE_ROUTE}{ROUTES}")).load();
    let daemon = rig.start("sync");
    books.writing(&rig, (random, 5), None, |_| {
        for _ in 0..20 {
            assert_eq!(rig.run(0, "verify --json").json()["equal"], true);
        }
    });
    assert!(daemon.metric("orcaferry_changes_total{route=\"TRADE") > 200.0, "the application was writing");
    rig.drain().run(0, "verify --changed");
    assert_eq!(closed_by(&rig, ""), OPEN);
    books.check(&rig);
}

#[test]
fn a_change_that_waits_with_nobody_to_apply_it_is_no_difference_and_no_pass() {
    let rig = Rig::embedded();
    rig.trades(3).config(TRADE_ROUTE).load().sql("UPDATE TRADE SET NOTE = 'n' WHERE ID = 1");
    let report = rig.run(1, "verify --json").json();
    assert_eq!(["waiting", "differing"].map(|count| report["routes"][0][count].as_u64().unwrap()), [1, 0]);
    assert_eq!(closed_by(&rig, ""), ["backlog", "full verification"]);
}

#[test]
fn keys_and_values_appear_only_in_the_report_file() {
    let rig = Rig::embedded();
    std::fs::create_dir(rig.path("spill")).unwrap();
    rig.trades(3).config(&format!("snapshot.spill = 'spill'\n{TRADE_ROUTE}")).load();
    unseen(&rig, "UPDATE TRADE SET NOTE = 'a secret' WHERE ID = 2");
    for arguments in ["verify -v --report out", "verify --json", "cutover", "status"] {
        let said = crate::support::rig::Ran::of(&mut rig.command(arguments)).said;
        assert!(!said.contains("0000831") && !said.contains("1380000") && !said.contains("secret"), "{said}");
    }
    let line: serde_json::Value = serde_json::from_str(&std::fs::read_to_string(rig.path("out")).unwrap()).unwrap();
    let fields = ["kind", "key", "qualifier", "expected"].map(|name| line[name].as_str().unwrap());
    assert_eq!(fields, ["missing", "20000000831_20240305070809_2", "NOTE", "a secret"]);
    assert_eq!(rig.path("out").metadata().unwrap().permissions().mode() & 0o077, 0);
    assert_eq!(rig.path("spill").read_dir().unwrap().count(), 0);
    assert_has(&rig.run(2, "verify --report no/such").said, &["cannot write the report"]);
    for own in ["source.db", "orcaferry.toml"] {
        assert_has(&rig.run(2, &format!("verify --report {own}")).said, &["is no report"]);
    }
    rig.run(1, "verify --report out");
}

#[test]
fn a_pass_that_is_killed_goes_on_where_it_was_and_misses_nothing() {
    let rig = Rig::embedded();
    rig.trades(6000).config(&format!("snapshot = {{ chunk_rows = 200, spill = '.' }}\n{TRADE_ROUTE}")).load();
    unseen(&rig, "UPDATE TRADE SET NOTE = 'n' WHERE ID IN (1, 6000); DELETE FROM TRADE WHERE ID = 2");
    rig.run(0, "rate --rows-per-second 600");
    let first = rig.start("verify");
    first.await_log(30, "chunks of the source");
    drop(first);
    // The rows of the first chunk are not read again, or this would show.
    unseen(&rig, "UPDATE TRADE SET NOTE = 'n' WHERE ID = 3");
    rig.run(0, "rate --reset");
    let resumed = rig.run(1, "verify --json");
    assert_has(&resumed.said, &["going on with the pass"]);
    assert_eq!(
        ["rows", "missing", "extra"].map(|count| resumed.json()["routes"][0][count].as_u64().unwrap()),
        [5999, 2, 3]
    );
    assert_eq!(found(&rig, 1, ""), [3, 3, 0, 0]);
}

#[test]
fn changed_looks_at_each_key_written_since_the_full_pass_once() {
    Rig::on_each_store(|rig| {
        let looked_at =
            |status| rig.run(status, "verify --changed --json").json()["routes"][0]["rows"].as_u64().unwrap();
        rig.trades(500).config(TRADE_ROUTE).load();
        assert_has(&rig.run(2, "verify --changed").said, &["no full verification"]);
        rig.run(0, "verify");
        rig.sql("UPDATE TRADE$ SET NOTE = 'n' WHERE ID <= 3; UPDATE TRADE$ SET MOBILE = '10' WHERE ID = 9").drain();
        rig.sql("UPDATE TRADE$ SET NOTE = 'm' WHERE ID = 1").drain();
        assert_eq!(closed_by(&rig, ""), ["keys written since"]);
        unseen(&rig, "UPDATE TRADE$ SET NOTE = 'lost' WHERE ID = 2");
        assert_eq!([looked_at(1), looked_at(1)], [5, 1]);
        assert_eq!(closed_by(&rig, ""), ["keys written since"]);
        rig.run(0, "verify --changed --repair");
        assert_eq!((looked_at(0), closed_by(&rig, "")), (0, vec![]));
    });
}

#[test]
fn a_sample_estimates_and_can_close_the_gate_but_never_open_it() {
    let rig = Rig::embedded();
    rig.trades(5000).config(TRADE_ROUTE).load();
    let rows = rig.run(0, "verify --sample 400 --json").json()["routes"][0]["rows"].as_u64().unwrap();
    assert!((150..1000).contains(&rows), "{rows}");
    assert_eq!(closed_by(&rig, ""), ["full verification"]);
    rig.run(0, "verify");
    unseen(&rig, "DELETE FROM TRADE WHERE ID % 3 = 0");
    assert_has(&rig.run(1, "verify --sample 400").said, &["% of its rows differ"]);
    assert_has(&rig.run(1, "cutover").said, &["a sample has found differences"]);

    let rig = Rig::new(Engine::Oracle, None);
    let rows: String =
        (0..30).map(|id| format!("INSERT INTO TRADE$ VALUES ({id}, '10', '2024-03-05 07:08:09', NULL);")).collect();
    assert_has(
        &rig.sql(TRADE_TABLE).sql(&rows).config(TRADE_ROUTE).load().run(0, "verify --sample 10").said,
        &["shows no difference"],
    );
}

#[test]
fn a_part_of_a_tree_does_not_count_for_the_gate() {
    let rig = Rig::embedded();
    rig.sql(TRADE_TABLE).sql(TABLES).config(&format!("{TRADE_ROUTE}{ROUTES}")).load();
    assert_has(&rig.run(0, "verify --route PAY --route CUST").said, &["Only a part of the tree TRADE"]);
    assert_eq!((closed_by(&rig, "--route CUST").len(), closed_by(&rig, "").len()), (0, 1));
}

#[test]
fn a_waived_letter_excuses_no_other_row_that_has_its_key() {
    let rig = Rig::embedded();
    let route = TRADE_ROUTE.replace("_{ID}", "_{NOTE}") + "append_only = true";
    rig.sql(&TRADE_TABLE.replace("NOTE VARCHAR2(20)", "NOTE VARCHAR2(20) NOT NULL UNIQUE"));
    rig.sql("INSERT INTO TRADE VALUES (1, '10', '2024-03-05 07:08:09', 'order')").config(&route).load();
    rig.sql("DELETE FROM TRADE").run(1, "sync --drain");
    rig.run(0, "dead-letters waive --all");
    assert_eq!(found(&rig, 0, ""), [0; 4]);
    unseen(&rig, "INSERT INTO TRADE VALUES (2, '10', '2024-03-05 07:08:09', 'order')");
    assert_eq!(found(&rig, 1, ""), [0, 0, 1, 0]);
    rig.run(0, "verify --repair");
    assert_has(&rig.rows("trade")[0], &["ID=2"]);
}

#[test]
fn a_waived_delete_excuses_a_row_that_comes_back_only_for_the_cells_that_cannot_be_erased() {
    let rig = Rig::embedded();
    rig.sql(TRADE_TABLE).sql("ALTER TABLE TRADE ADD CITY TEXT");
    rig.sql("INSERT INTO TRADE VALUES (1, '10', '2024-03-05 07:08:09', 'old', 'Lhasa')");
    rig.config(&format!("{TRADE_ROUTE}append_only = true")).load().sql("DELETE FROM TRADE").run(1, "sync --drain");
    rig.run(0, "dead-letters waive --all");
    unseen(&rig, "INSERT INTO TRADE VALUES (1, '10', '2024-03-05 07:08:09', 'new', NULL)");
    assert_eq!(found(&rig, 1, ""), [0, 0, 1, 0]);
    rig.run(0, "verify --repair");
    assert_has(&rig.rows("trade")[0], &["CITY=Lhasa", "NOTE=new"]);
}
