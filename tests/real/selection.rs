//! `columns`, `where` and `deletes`, by change table and by Kafka.

use super::{assert_no_difference, route};
use crate::support::application::Engine;
use crate::support::assert_has;
use crate::support::rig::Rig;
use crate::support::topic::Topic;
use serde_json::{Value, json};

const TABLE: &str =
    "CREATE TABLE TRADE$ (ID INTEGER PRIMARY KEY, MOBILE VARCHAR2(11), STATE VARCHAR2(9), NOTE VARCHAR2(9))";

/// A source whose changes reach the job in one of three ways.
struct Fed(Rig, Option<Topic>);

impl Fed {
    fn on_each_feed(settings: &str, test: impl Fn(Self)) {
        for images in [None, Some("whole"), Some("partial")] {
            let rig = Rig::on_kafka(Engine::Sqlite);
            let topic = images.map(|_| Topic::of(&rig, 1));
            let kafka = topic.as_ref().zip(images).map(|(topic, images)| {
                format!("{}kafka.images = '{images}'\nkafka.decimals = 'string'\n", topic.settings("debezium-json"))
            });
            rig.sql(TABLE).sql(
                "INSERT INTO TRADE$ VALUES (1, '10', 'paid', 'a'), (2, '20', 'test', 'b'), (3, '30', 'paid', 'c')",
            );
            let route = route(&format!("key = '{{MOBILE|reverse}}_{{ID}}'\n{settings}")).replace("'T$'", "'TRADE$'");
            rig.config(&(kafka.unwrap_or_default() + &route)).load();
            test(Self(rig, topic));
        }
    }

    /// Runs a statement that changes the row with this id.
    fn change(&self, id: u32, sql: &str) -> &Self {
        let image = || -> Value {
            let columns = "'ID', ID, 'MOBILE', MOBILE, 'STATE', STATE, 'NOTE', NOTE";
            let found = self
                .0
                .application
                .texts(&self.0.own(&format!("SELECT json_object({columns}) FROM TRADE$ WHERE ID = {id}")));
            found.first().map_or(Value::Null, |row| serde_json::from_str(row).unwrap())
        };
        let before = image();
        self.0.sql(&sql.replace('?', &id.to_string()));
        self.1.iter().for_each(|topic| _ = topic.change(&before, &image()));
        self
    }
}

#[test]
fn rows_come_and_go_as_they_meet_the_condition_and_only_listed_columns_are_cells() {
    Fed::on_each_feed("where = \"state <> 'test'\"\ncolumns = ['note']\nbytes = { NOTE = 'text' }", |fed| {
        assert_eq!(fed.0.rows("t"), ["01_1 NOTE=a", "03_3 NOTE=c"]);
        fed.change(1, "UPDATE TRADE$ SET STATE = 'test' WHERE ID = ?")
            .change(2, "UPDATE TRADE$ SET STATE = 'paid' WHERE ID = ?")
            .change(3, "UPDATE TRADE$ SET STATE = 'sent', NOTE = 'd' WHERE ID = ?")
            .change(4, "INSERT INTO TRADE$ VALUES (?, NULL, NULL, 'e')")
            .change(5, "INSERT INTO TRADE$ VALUES (?, '50', 'paid', NULL)");
        assert_eq!(fed.0.drain().rows("t"), ["02_2 NOTE=b", "03_3 NOTE=d"]);
        for command in ["count", "verify", "verify --sample"] {
            fed.0.run(0, command);
        }
    });
}

#[test]
fn a_purge_spares_the_history_and_so_do_a_repair_and_a_reload() {
    Fed::on_each_feed("deletes = 'keep'\ncolumns = ['NOTE']", |fed| {
        fed.change(1, "DELETE FROM TRADE$ WHERE ID = ?")
            .change(2, "UPDATE TRADE$ SET MOBILE = '40' WHERE ID = ?")
            .change(3, "DELETE FROM TRADE$ WHERE ID = ?");
        let (rig, rows) = (&fed.0, ["01_1 NOTE=a", "03_3 NOTE=c", "04_2 NOTE=b"]);
        assert_eq!(rig.drain().rows("t"), rows);
        assert_has(&rig.run(0, "verify --repair").said, &["2 rows kept"]);
        assert_has(&rig.run(0, "count").said, &["2 kept"]);
        rig.run(0, "reload --yes");
        assert_eq!(rig.rows("t"), rows);

        fed.change(3, "INSERT INTO TRADE$ VALUES (?, '30', 'new', NULL)");
        assert_eq!(rig.drain().keys("t"), ["01_1", "04_2"], "a new row has none of a kept row's cells");
        assert_eq!(assert_no_difference(rig)["routes"][0]["kept"], json!(1));
    });
}

#[test]
fn a_row_that_is_purged_while_it_is_a_dead_letter_stays_one() {
    Fed::on_each_feed("deletes = 'keep'", |fed| {
        fed.change(4, "INSERT INTO TRADE$ VALUES (?, NULL, NULL, NULL)").0.run(1, "sync --drain");
        fed.change(4, "DELETE FROM TRADE$ WHERE ID = ?").change(1, "DELETE FROM TRADE$ WHERE ID = ?");
        fed.0.run(1, "sync --drain");
        fed.0.run(1, "dead-letters retry");
        assert_eq!(super::letters(&fed.0), ["TRADE 4 purged"]);
    });
}

#[test]
fn a_kept_child_stays_while_it_is_an_orphan_and_is_in_one_place_afterwards() {
    let child = |name: &str, parent: &str| {
        format!(
            "[[route]]\nsource = '{name}'\nparent = {{ source = '{parent}', on = {{ UP = 'ID' }} }}\nprefix = '{name}{{ID}}.'\n"
        )
    };
    for (orphan, adopt) in [
        ("UPDATE C SET UP = NULL", "UPDATE C SET UP = 2"),
        ("UPDATE C SET UP = 3", "INSERT INTO T VALUES (3, 'b')"),
        ("UPDATE T SET M = NULL WHERE ID = 1", "UPDATE T SET M = 'b' WHERE ID = 1"),
    ] {
        let rig = Rig::embedded();
        rig.sql(
            "CREATE TABLE T (ID INTEGER PRIMARY KEY, M TEXT); INSERT INTO T VALUES (1, 'a'), (2, 'b');
             CREATE TABLE C (ID INTEGER PRIMARY KEY, UP INTEGER); INSERT INTO C VALUES (7, 1);
             CREATE TABLE G (ID INTEGER PRIMARY KEY, UP INTEGER, N TEXT); INSERT INTO G VALUES (8, 7, NULL)",
        );
        rig.config(&[route("key = '{M}_{ID}'\ndeletes = 'keep'\n"), child("C", "T"), child("G", "C")].concat()).load();
        let homes = || {
            let rows = rig.rows("t");
            ["C7.ID", "G8.ID"]
                .map(|cell| rows.iter().filter(|row| row.contains(cell)).map(|row| &row[..1]).collect::<String>())
        };
        rig.sql(orphan).run(1, "sync --drain");
        rig.sql("UPDATE G SET N = 'n'").run(1, "sync --drain");
        assert_eq!(homes(), ["a", "a"], "{orphan}");
        rig.sql(adopt).drain();
        assert_eq!(homes(), ["b", "b"], "{orphan}");
        assert!(assert_no_difference(&rig)["routes"].as_array().unwrap().iter().all(|route| route["kept"] == 0));
    }
}

#[test]
fn no_change_of_the_config_erases_kept_rows_unasked_and_an_excluded_column_leaves_them_too() {
    let rig = Rig::embedded();
    rig.sql(
        "CREATE TABLE T (ID INTEGER PRIMARY KEY, A TEXT, B TEXT); INSERT INTO T VALUES (1, 'a', 'b'), (2, 'a', 'b')",
    );
    rig.config(&route("key = '{ID}'\nappend_only = true")).load().sql("DELETE FROM T WHERE ID = 1");
    rig.edit_config("append_only", "deletes = 'keep'\nexclude = ['B']\nappend_only").run(0, "reload --yes");
    assert_eq!(rig.rows("t"), ["1 A=a ID=1", "2 A=a ID=2"]);
    rig.sql("DELETE FROM T").drain().sql("INSERT INTO T VALUES (2, NULL, NULL)").drain().run(0, "verify");
    assert_has(&rig.edit_config("deletes = 'keep'", "").run(2, "sync --drain").said, &["deletes of T was `keep`"]);
    rig.run(0, "reload --yes");
    assert_has(&rig.run(1, "verify --repair").said, &["--max-deletions 1"]);
    assert_eq!(rig.rows("t"), ["1 A=a ID=1", "2 ID=2"]);
}

/// SQLite is the independent judge, where its SQL means what Oracle's does.
#[test]
fn a_condition_chooses_the_rows_that_sql_would() {
    let rig = Rig::embedded();
    rig.sql(
        "PRAGMA case_sensitive_like = ON; CREATE TABLE T (ID INTEGER PRIMARY KEY, N NUMBER, S TEXT, AT DATE);
         INSERT INTO T VALUES (1, -2.5, 'a%b', '2024-02-29 23:59:59'), (2, 10, 'ab', '2024-03-01 00:00:00'),
           (3, 9, 'Aéb', NULL), (4, NULL, NULL, '2024-03-02 00:00:00'), (5, 5, 'abab', '1999-01-01 00:00:00')",
    );
    let day = "AT >= '2024-03-01 00:00:00'";
    for (ours, theirs) in [
        ("n > 9 or -2.5 >= n", None),
        ("NOT (N = 9 OR S = 'ab')", None),
        ("N NOT IN (9, NULL) OR N IN (5.0, 10)", None),
        ("N NOT BETWEEN 0 AND 9 AND S IS NOT NULL", None),
        ("N = ID OR N IS NULL", None),
        ("S LIKE '%ab' OR S LIKE '__b' AND N != -2.5", None),
        ("S NOT LIKE 'a!%%' ESCAPE '!'", None),
        ("AT >= DATE '2024-03-01'", Some(day)),
        ("AT >= to_date('01/03/2024', 'dd/mm/yyyy')", Some(day)),
        ("AT > '2024-02-29 23:59:59'", Some(day)),
    ] {
        rig.config(&route(&format!("key = '{{ID}}'\nwhere = \"{ours}\"")));
        let shown = rig.run(0, "check --show 9 --json").json()["show"]["rows"].clone();
        let keys: Vec<&str> = shown.as_array().unwrap().iter().map(|row| row["key"].as_str().unwrap()).collect();
        let wanted = rig.application.texts(&format!("SELECT ID || '' FROM T WHERE {}", theirs.unwrap_or(ours)));
        assert_eq!(keys, wanted, "{ours}");
    }
    for (condition, complaint) in [
        ("AT > SYSDATE", "must not change unless the row does"),
        ("ID IN (SELECT 1)", "cannot have"),
        ("N = 1; DROP TABLE T", "must be a condition in SQL"),
        ("S <> ''", "write `S IS NOT NULL`"),
        ("S = 1", "write text in quotes"),
        ("AT > '01/03/2024'", "DATE '2024-03-01'"),
        (&"(".repeat(3000), "must be a condition in SQL"),
        (&"N = 1 OR ".repeat(500), "at most 4000 bytes"),
    ] {
        rig.config(&route(&format!("key = '{{ID}}'\nwhere = \"{condition}\"")));
        assert_has(&rig.run(2, "check").said, &[complaint]);
    }
}

#[test]
fn a_row_whose_cells_would_all_be_null_is_not_in_hbase() {
    Rig::on_each_store(|rig| {
        rig.sql("CREATE TABLE T$ (ID INTEGER PRIMARY KEY, A TEXT); INSERT INTO T$ VALUES (1, NULL), (2, 'b')");
        assert_eq!(rig.config(&route("key = '{ID}'\ncolumns = ['A']")).load().rows("t"), ["2 A=b"]);
        rig.sql("UPDATE T$ SET A = iif(ID = 1, 'a', NULL)").drain().run(0, "verify");
        assert_eq!(rig.rows("t"), ["1 A=a"]);
    });
}

#[test]
fn a_query_whose_rows_could_pass_for_one_needs_an_identity() {
    let rig = Rig::embedded();
    rig.sql("CREATE TABLE U (A TEXT, B CLOB); INSERT INTO U VALUES ('a', 'x'), ('a', 'y')");
    let settings = "key = '{A}'\nquery = 'SELECT * FROM U'\ncapture = 'none'";
    assert_has(&rig.config(&route(settings)).run(2, "init").said, &["differ in B alone", "identity"]);
    assert_eq!(rig.config(&route(&format!("{settings}\ncolumns = ['A']"))).load().rows("t"), ["a A=a"]);
    assert_has(&rig.edit_config("FROM U", "FROM U WHERE 1").run(2, "snapshot").said, &["query of T was"]);
}
