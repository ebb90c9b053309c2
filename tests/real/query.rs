use super::route;
use crate::support::assert_has;
use crate::support::rig::{Ran, Rig};

const TABLE: &str = "CREATE TABLE T (ID INTEGER PRIMARY KEY, MOBILE TEXT, AT DATE, NOTE TEXT);
    INSERT INTO T VALUES (1, '13800138000', '2024-02-29 23:59:59', '=1+1'), (2, '13800138000', '2024-03-01', 'a,\"b'),
      (3, '13800138000', '2024-03-31 12:30:00', -5), (4, '13800138000', '2024-04-01', NULL), (5, '3800138000', '2024-03-02', NULL)";

fn ids(rig: &Rig, phone: &str, period: &str) -> String {
    let found = Ran::of(rig.command(&format!("query --json {period}")).args(["--phone", phone])).json();
    let id = |row: &serde_json::Value| row["key"].as_str().unwrap().chars().last().unwrap();
    let mut ids: Vec<char> = found["rows"].as_array().unwrap().iter().map(id).collect();
    ids.sort();
    ids.into_iter().collect()
}

#[test]
fn a_period_is_found_under_any_kind_of_key_with_the_phone_typed_in_any_usual_way() {
    for key in [
        "{MOBILE|reverse}_{AT|%Y%m%d%H%M%S}_{ID}'\n#",
        "{MOBILE|phone(86)|reverse}_{AT|epoch_ms|desc}{ID}'\n#",
        "{MOBILE|salt(9)}-{MOBILE}:{AT|%Y-%m-%d|desc}_{ID}'\n",
        "{MOBILE|reverse}_{AT|%d%m%Y}_{ID}'\n",
        "x{MOBILE|pad(12)}_{ID}'\n",
    ] {
        let rig = Rig::embedded();
        rig.sql(TABLE).config(&route(&format!("key = '{key}cell_time = 'AT'"))).load();
        for phone in ["13800138000", "+86 138-0013-8000", "0086 (138) 0013.8000", "8613800138000"] {
            assert_eq!(ids(&rig, phone, "--month 2024-03"), "23", "{key} {phone}");
        }
        for (period, wanted) in [
            ("", "1234"),
            ("--from 2024/3/1", "234"),
            ("--to 20240331", "123"),
            ("--to 1900-01", ""),
            ("--from 1900-01 --to 2024-03-31T12:29", "12"),
            ("--from 2024-03-31T12:30:00 --to 9999-12-31", "34"),
        ] {
            assert_eq!(ids(&rig, "13800138000", period), wanted, "{key} {period}");
        }
    }
}

#[test]
fn a_value_stays_text_in_each_format() {
    let rig = Rig::embedded();
    rig.sql(TABLE).config(&route("key = '{MOBILE}_{ID}'\ncolumns = ['NOTE']\ncell_time = 'AT'")).load();
    let lines = [
        "table,key,family,qualifier,timestamp,value",
        "test:t,13800138000_1,f,NOTE,1709222399000,'=1+1",
        "test:t,13800138000_2,f,NOTE,1709222400000,\"a,\"\"b\"",
        "test:t,13800138000_3,f,NOTE,1711859400000,-5",
    ];
    assert_eq!(rig.run(0, "query --phone 13800138000 --format csv").stdout.lines().collect::<Vec<_>>(), lines);
    assert_has(&rig.run(0, "query --phone 13800138000 --format table").stdout, &["f:NOTE 2024-03-31 12:30:00 -5"]);
    assert_has(&rig.run(2, "query --phone 1 --from 03/04/2024").said, &["2024-03-05"]);
    assert_has(&rig.run(2, "query --phone 1 --from 2024-04 --to 2024-03").said, &["swap"]);
}
