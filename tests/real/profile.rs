use super::route;
use crate::support::assert_has;
use crate::support::rig::Rig;
use serde_json::json;

#[test]
fn the_data_is_profiled_before_anything_exists_in_hbase() {
    let rig = Rig::embedded();
    rig.sql(
        "CREATE TABLE T (ID INTEGER PRIMARY KEY, MOBILE TEXT, AT DATE, PHOTO BLOB);
         CREATE TABLE C (ID INTEGER PRIMARY KEY, T_ID INTEGER); CREATE INDEX C_T ON C (T_ID);
         INSERT INTO T VALUES (2, '+86 10', '2024-01-01', NULL), (10, '10', '2024-01-01', zeroblob(11000000)),
           (3, NULL, '2024-01-01', NULL), (4, 'none', '2024-01-01', NULL), (5, '20', '1900-01-01', NULL);
         INSERT INTO C VALUES (1, 2), (2, 77)",
    );
    let child = "[[route]]\nsource = 'C'\nparent = { source = 'T', on = { T_ID = 'ID' } }\nprefix = 'c{ID}.'";
    rig.config(&format!(
        "snapshot.chunk_rows = 2\n{}{child}",
        route("key = '{MOBILE|phone(86)|reverse}'\ncell_time = 'AT'")
    ));
    let data = rig.run(1, "check --data --json").json()["data"].clone();
    let root = &data["routes"][0];
    assert_eq!(
        ["rows", "null_phones", "dirty_phones", "colliding_rows"].map(|it| root[it].as_u64().unwrap()),
        [5, 1, 2, 1]
    );
    assert_eq!(root["collisions"], json!([[{ "ID": "2" }, { "ID": "10" }]]));
    assert_eq!(root["largest_cells"][0], json!({ "column": "PHOTO", "bytes": 11_000_000, "identity": { "ID": "10" } }));
    assert_has(
        &rig.run(1, "check --data").said,
        &[
            "AT is before 1970",
            r#"1  orphans, such as {"ID":"2"}"#,
            "HBase rejects",
            "t: the data of 2 regions",
            "|####",
        ],
    );
    assert_has(
        &rig.run(0, "check --show 2").said,
        &[
            "t  01\n  f @1704038400000  AT=2024-01-01 00:00:00  ID=2  MOBILE=+86 10",
            r#"T {"ID":"3"} would be a dead letter"#,
        ],
    );
    assert_has(&rig.run(2, "status").said, &["orcaferry init"]);
}

#[test]
fn keys_that_crowd_one_region_are_warned_of() {
    let rig = Rig::embedded();
    rig.trades(2000);
    for (key, crowded) in
        [("{MOBILE|reverse}_{ID}", false), ("{ID|salt(16)}_{ID}", false), ("{NOTE|reverse}_{ID}", true)]
    {
        let route = route(&format!("key = '{key}'")).replace("'T$'", "'TRADE'");
        rig.sql("UPDATE TRADE SET NOTE = '0'").config(&route).edit_config("regions = 2", "regions = 8");
        assert_eq!(rig.run(0, "check --data").said.contains("would get 100% of its data"), crowded, "{key}");
    }
}
