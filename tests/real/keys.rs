use super::{assert_no_difference, letters, route};
use crate::support::assert_has;
use crate::support::rig::{Ran, Rig};
use orcaferry::config::{self, Config};
use orcaferry_api::{Column, Schema, TableName, Value};
use std::collections::BTreeMap;
use std::sync::Arc;

const TABLES: &str = "CREATE TABLE T$ (ID NUMBER NOT NULL PRIMARY KEY, MOBILE VARCHAR2(30), AT DATE, N NUMBER);
    CREATE TABLE C$ (ID NUMBER NOT NULL PRIMARY KEY, T_ID NUMBER, AT DATE); CREATE INDEX C$_T ON C$ (T_ID);";
const CHILD: &str = "[[route]]\nsource = 'C$'\nparent = { source = 'T$', on = { T_ID = 'ID' } }\n";

#[test]
fn each_filter_gives_the_bytes_that_the_manual_states() {
    for (key, wanted) in [
        ("{MOBILE|phone(86)|reverse}_{ID}", "00083100831_7"),
        ("{ID|pad(4)}{N|pad(3)|desc}", "0007957"),
        ("{AT|epoch_ms}{ID}", "17095936890007"),
        ("{AT|epoch_ms|desc}_{AT|%Y-%m|desc}_{ID}", "8290406310999_7975-96_7"),
        // The CRC-32 of 13800138000 is 2016193841, and that of 7 is 1790921346.
        ("{MOBILE|phone(86)|salt(100)}{ID|salt(7)}_{ID}", "414_7"),
    ] {
        let rig = Rig::embedded();
        rig.sql(TABLES).sql("INSERT INTO T VALUES (7, '+86 138-0013-8000', '2024-03-05 07:08:09', 42)");
        assert_eq!(rig.config(&route(&format!("key = '{key}'"))).load().keys("t"), [wanted]);
    }
}

#[test]
fn a_value_that_a_filter_cannot_take_is_a_dead_letter_or_falls_back() {
    let rig = Rig::embedded();
    rig.sql(TABLES).sql(
        "INSERT INTO T VALUES (1, 'n/a', '2024-01-01', 1), (2, ' ', '2024-01-01', 1), (3, '10', '1969-01-01', 1),
           (4, '10', '2024-01-01', 100), (5, '10', '2024-01-01', -1), (6, '10', '2024-01-01', 1)",
    );
    let key = "key = '{MOBILE|phone(86)}_{AT|epoch_ms}{N|pad(2)}{ID}'";
    rig.config(&route(key)).run(0, "init");
    assert_has(&rig.run(1, "snapshot").said, &["MOBILE is no phone number", "N does not fit `pad(2)`"]);
    let causes = ["not_a_phone", "null_in_key", "time_out_of_range", "does_not_fit", "does_not_fit"];
    assert_eq!(letters(&rig), (1..).zip(causes).map(|(id, cause)| format!("T {id} {cause}")).collect::<Vec<_>>());

    rig.config(&route(&format!("{key}\nfallback_key = 'x{{ID}}'")));
    assert_has(&rig.run(2, "sync --drain").said, &["fallback_key of T was not set", "reload"]);
    rig.run(1, "reload --yes");
    assert_eq!((rig.keys("t"), letters(&rig).len()), (["10_1704038400000016", "x1", "x2"].map(String::from).into(), 3));
}

#[test]
fn a_child_follows_its_parents_phone_and_leaves_its_fallback_when_the_parent_comes() {
    Rig::on_each_store(|rig| {
        rig.sql(TABLES).sql(
            "INSERT INTO T$ VALUES (1, '10', NULL, NULL), (2, '10', NULL, NULL);
             INSERT INTO C$ VALUES (1, 1, '2024-01-01'), (2, 2, '2024-01-02'), (3, 9, '2024-01-03')",
        );
        let child = "table = 'c'\nkey = '{parent.MOBILE|reverse}_{AT|%m%d}_{ID}'\nfallback_key = 'orphan_{ID}'\ncell_time = 'AT'";
        rig.config(&format!("{}{CHILD}{child}", route("key = '{ID}'"))).load();
        assert_eq!(rig.keys("c"), ["01_0101_1", "01_0102_2", "orphan_3"]);
        rig.sql("UPDATE T$ SET MOBILE = '20' WHERE ID = 1; INSERT INTO T$ VALUES (9, '30', NULL, NULL)").drain();
        assert_eq!(rig.keys("c"), ["01_0102_2", "02_0101_1", "03_0103_3"]);
        rig.sql("DELETE FROM T$ WHERE ID = 2; UPDATE T$ SET MOBILE = NULL WHERE ID = 9").drain();
        assert_eq!(rig.keys("c"), ["02_0101_1", "orphan_2", "orphan_3"]);
        assert_no_difference(&rig);
        rig.run(0, "count");
    });
}

#[test]
fn a_key_that_could_lose_a_row_is_refused_with_its_remedy() {
    let rig = Rig::embedded();
    rig.sql(TABLES);
    let child = |rest: &str| format!("key = '{{ID}}'\nfallback_key = 'no_{{ID}}'\n{CHILD}{rest}");
    for (settings, complaint) in [
        ("key = '{ID|salt(8)}'".into(), "key = \"{ID|salt(8)}_{ID}\""),
        ("key = '{MOBILE|phone(86)}_{AT|epoch_ms}'".into(), "{AT|epoch_ms}_{ID}"),
        ("key = '{AT|desc}_{ID}'".into(), "put a time format or `epoch_ms` before it"),
        ("key = '{AT|phone(86)}_{ID}'".into(), "takes no `phone(86)`"),
        ("key = '{parent.ID}'".into(), "needs a `parent`"),
        ("key = '{ID}'\nfallback_key = '0{ID}'".into(), "text that no phone does"),
        ("key = '{ID}'\nfallback_key = 'x{N}'".into(), "fallback_key = \"x{N}_{ID}\""),
        ("key = 'x1{ID}'\nfallback_key = 'x{ID}'".into(), "also starts like `x`"),
        ("key = '{N}'\nchecked = true\nappend_only = true".into(), "take out `append_only`"),
        (child("key = '{ID}_{parent.ID}'"), "must start with {parent}"),
        (child("key = '{parent.MOBILE}'\ntable = 'c'"), "{parent.MOBILE}_{ID}"),
        (child("key = '{parent.MOBIL}_{ID}'"), "did you mean `MOBILE`"),
        (child("prefix = 'c{ID}.'\nfallback_key = 'no_c{ID}'"), "also starts like"),
        ("key = '{N}_{ROWID}'\ndeletes = 'keep'".into(), "add a time to the key"),
        (child("checked = true"), "a route with no parent"),
    ] {
        let settings: String = settings;
        assert_has(&Ran::of(&mut rig.config(&route(&settings)).command("check")).said, &[complaint]);
    }
}

/// Whatever template is accepted, two rows never get one key unless it is checked, and each key is known for its route's.
#[test]
fn no_template_panics_or_lets_two_rows_share_a_key() {
    const WORDS: [&str; 32] = [
        "{",
        "}",
        "|",
        "_",
        "0",
        "é",
        "{{",
        " ",
        "(",
        ")",
        "%",
        "parent",
        "parent.",
        "-",
        "{ID}",
        "{ID",
        "{ID",
        "{P",
        "{P",
        "{AT",
        "{R",
        "|reverse",
        "|hex",
        "|desc",
        "|pad(3)",
        "|salt(5)",
        "|phone(86)",
        "|epoch_ms",
        "|%Y%m",
        "}",
        "}",
        "}_",
    ];
    let column = |(name, declared)| Column::declared(name, declared, name != "ID");
    let columns = [("ID", "NUMBER"), ("P", "VARCHAR2(9)"), ("AT", "DATE"), ("R", "RAW(2)")].map(column).into();
    let table = TableName { owner: None, name: "T".into() };
    let schema = Schema { table: table.clone(), columns, keys: vec![vec![0]], has_primary_key: true, indexed: vec![] };
    let (schemas, mut random, mut accepted) =
        (BTreeMap::from([(table, Arc::new(schema))]), fastrand::Rng::with_seed(1), 0);
    for _ in 0..crate::support::fuzz_inputs(5000) {
        let key: String = (0..random.usize(1..7)).map(|_| WORDS[random.usize(..WORDS.len())]).collect();
        let head = "name = 'j'\ntimezone = 'UTC'\nsource.url = 'sqlite:x'\nhbase.url = 'local:x'\n";
        let text = format!("{head}{}", route(&format!("key = '{key}'")).replace('$', ""));
        let Ok(layout) = Config::parse("c".as_ref(), &text).and_then(|it| config::resolve(&it, &schemas)) else {
            continue;
        };
        let (route, mut owners) = (layout.trees[0].root(), BTreeMap::new());
        accepted += 1;
        for id in ["0", "1", "10", "100", "11", "-1", "0.1", "1000"] {
            for phone in ["1", "01", "1_", "é1", "+86 1", "-"] {
                let row = [id, phone, "2024-03-05 07:08:09", phone].map(Value::string);
                let Ok(place) = route.place(&row, None) else { continue };
                assert!(route.shapes.fit(&place.key), "{key}: {row:?}");
                assert!(
                    !route.spells(0) || route.spelled(0, &place.key, b"").as_ref() == Some(&row[0]),
                    "{key}: {row:?}"
                );
                assert!(*owners.entry(place.key).or_insert(id) == id || route.checked, "{key}: {row:?}");
            }
        }
    }
    assert!(accepted > 100, "only {accepted} templates were accepted");
}
