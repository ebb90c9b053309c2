use super::{assert_no_difference, route};
use crate::support::assert_has;
use crate::support::rig::Rig;

const LOG: &str = "CREATE TABLE T$ (MOBILE VARCHAR2(11), NOTE VARCHAR2(9));
    INSERT INTO T$ VALUES ('10', 'a'); INSERT INTO T$ VALUES ('10', 'a'); INSERT INTO T$ VALUES ('10', 'b')";
const KEY: &str = "key = '{MOBILE|reverse}_{ROWID}'";

fn cells(rig: &Rig) -> Vec<String> {
    let mut rows: Vec<String> = rig.rows("t").iter().map(|row| row.split_once(' ').unwrap().1.to_owned()).collect();
    rows.sort();
    rows
}

#[test]
fn equal_rows_of_a_table_with_no_key_stay_apart() {
    Rig::on_each_source(|rig| {
        rig.sql(LOG).config(&route("key = '{MOBILE|reverse}'"));
        assert_has(&rig.run(2, "check").said, &["_{ROWID}"]);
        rig.config(&route(KEY)).load();
        assert_eq!(cells(&rig), ["MOBILE=10 NOTE=a", "MOBILE=10 NOTE=a", "MOBILE=10 NOTE=b"]);
        rig.sql(
            "DELETE FROM T$ WHERE NOTE = 'a'; INSERT INTO T$ VALUES ('20', NULL); INSERT INTO T$ VALUES ('20', NULL)",
        );
        assert_eq!(cells(rig.drain()), ["MOBILE=10 NOTE=b", "MOBILE=20", "MOBILE=20"]);
        assert_no_difference(&rig);
    });
}

#[test]
fn a_tree_is_stale_once_its_rowids_may_have_changed() {
    let rig = Rig::embedded();
    rig.sql(LOG).config(&route(KEY)).load().sql("DELETE FROM T WHERE NOTE = 'a'").drain().sql("VACUUM");
    assert_has(&rig.run(1, "sync --drain").said, &["T is stale"]);
    rig.run(0, "reload --yes");
    assert_eq!(rig.rows("t"), ["01_1 MOBILE=10 NOTE=b"]);
}

#[test]
fn a_rowid_is_refused_where_no_trigger_logs_it() {
    let rig = Rig::embedded();
    let kafka = "kafka = { brokers = '127.0.0.1:1', topics = ['t'], format = 'debezium-json' }\n";
    rig.sql(LOG).config(&format!("{kafka}{}", route(KEY)));
    assert_has(&rig.run(2, "check --offline").said, &["own trigger", "identity"]);
}
