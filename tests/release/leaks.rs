use crate::support::application::Engine;
use crate::support::rig::{Ran, Rig};
use crate::support::topic::Topic;
use crate::support::{assert_has, cluster, get, server, within};
use serde_json::{Value, json};
use std::path::Path;

const PHONE: &str = "13857192468";
const EXCLUDED: &str = "planted-id-card";
const PASSWORD: &str = "planted-password";

#[track_caller]
fn assert_lacks(place: &str, bytes: &[u8], secrets: &[&str]) {
    let text = String::from_utf8_lossy(bytes);
    for secret in secrets {
        let forms = [secret.to_string(), secret.chars().rev().collect(), hex::encode(secret)];
        assert!(forms.iter().all(|form| !text.contains(form)), "{place} has {secret}:\n{text:.3000}");
    }
}

fn search(folder: &Path) -> usize {
    let one = |path: std::path::PathBuf| match std::fs::read(&path) {
        Ok(bytes) => (assert_lacks(&path.display().to_string(), &bytes, &[EXCLUDED, PASSWORD]), 1).1,
        Err(_) => search(&path),
    };
    std::fs::read_dir(folder).unwrap().map(|entry| one(entry.unwrap().path())).sum()
}

#[test]
fn no_phone_excluded_value_or_password_gets_where_it_must_not() {
    let rig = Rig::new(Engine::Oracle, Some(cluster::share()));
    let (topic, columns) =
        (Topic::of(&rig, 1), "(ID NUMBER(9) NOT NULL PRIMARY KEY, MOBILE VARCHAR2(30), CARD VARCHAR2(30), AT DATE)");
    let insert = |id: u32, phone: &str, time: &str| {
        for table in ["TRADE$", "CUST$"] {
            rig.sql(&format!("INSERT INTO {table} VALUES ({id}, '{phone}', '{EXCLUDED}', {time})"));
        }
    };
    rig.sql(&format!("CREATE TABLE TRADE$ {columns}; CREATE TABLE CUST$ {columns}"));
    insert(1, PHONE, "'2024-03-05 00:00:00'");
    insert(2, PHONE, "'2024-03-05 00:00:00'");
    insert(3, &format!("{PHONE}x"), "NULL");
    std::fs::write(rig.path("secret"), PASSWORD).unwrap();
    std::fs::create_dir(rig.path("spill")).unwrap();
    let route = |source: &str, table: &str, capture: &str| {
        format!(
            "[[route]]\nsource = '{source}'\ntable = '{table}'\nfamily = 'f'\nkey = '{{MOBILE|phone(86)|reverse}}'\n\
             cell_time = 'AT'\nexclude = ['CARD']\ncapture = '{capture}'\n"
        )
    };
    rig.config(&format!(
        "{}kafka.delay = '0s'\nkafka.properties.'sasl.password'.file = 'secret'\nsnapshot.spill = 'spill'\n\
         hbase.staging = '{}/staging$'\n{}{}",
        topic.settings("debezium-json"),
        server("ORCAFERRY_TEST_HDFS"),
        route("TRADE$", "trade", "kafka"),
        route("CUST$", "customer", "trigger")
    ));
    let all = [PHONE, EXCLUDED, PASSWORD];
    let run = |arguments: &str| {
        let ran = Ran::of(&mut rig.command(&format!("{arguments} --verbose")));
        assert!(ran.status < 2, "{arguments}: {}", ran.said);
        // These are asked to show rows, on standard output alone.
        let shows_rows = arguments.starts_with("query") || arguments.contains("--show");
        assert_lacks(arguments, &ran.said.as_bytes()[if shows_rows { ran.stdout.len() } else { 0 }..], &all);
        assert_lacks(arguments, ran.stdout.as_bytes(), &all[1..]);
        assert_eq!(ran.stdout.contains(PHONE), shows_rows);
    };
    ["check --data", "check --show 9", "init --print spill/dba", "init", "snapshot --bulk-load"]
        .into_iter()
        .for_each(run);

    let daemon = rig.start("sync --verbose");
    insert(4, &format!("+86 {PHONE}"), "'1900-01-01 00:00:00'");
    let image =
        |id: Value, time: Value| json!({ "ID": id, "MOBILE": format!("+86 {PHONE}"), "CARD": EXCLUDED, "AT": time });
    topic.change(&Value::Null, &image(4.into(), (-2_208_988_800_000i64).into()));
    topic.change(&Value::Null, &image(PHONE.into(), EXCLUDED.into())).send(format!("{{\"{PHONE}\": {EXCLUDED}"));
    within(60, "both feeds have met the bad rows", || {
        ["TRADE", "CUST"].map(|route| daemon.metric(&format!("orcaferry_dead_letters{{route=\"{route}"))) == [5.0, 3.0]
    });
    let key = hex::encode(PHONE.chars().rev().collect::<String>());
    cluster::java(&format!("put {} {key}39 f {} 5 31", rig.table("customer"), hex::encode("ID")));
    let query = format!("query --phone {PHONE}");
    for command in
        ["status", "count", &query, "verify --sample", "verify --repair --max-deletions 0", "cutover", "rate"]
    {
        run(command);
    }
    ["dead-letters list", "dead-letters retry", "dead-letters waive --all", "verify --changed", "pause", "resume"]
        .into_iter()
        .for_each(run);
    for path in ["/", "/metrics", "/healthz"] {
        assert_lacks(path, get(&daemon.address(), path).unwrap().1.as_bytes(), &all);
    }
    daemon.signal("TERM");
    let mut daemon = daemon;
    daemon.wait(60);
    assert_lacks("the daemon's log", daemon.log().as_bytes(), &all);

    assert!(search(&rig.path("spill")) > 5, "a refused repair leaves its files");
    for table in ["orcaferry_state", &rig.own("orcaferry_mirror_job$"), "trade", "customer"] {
        assert_lacks(table, rig.rows(table).concat().as_bytes(), &all[1..]);
    }
    ["reload --yes", "teardown --yes"].into_iter().for_each(run);
    let refused = Ran::of(rig.command("check --verbose").env("ORCAFERRY_TEST_ORACLE_PASSWORD", PASSWORD));
    assert_eq!(refused.status, 3);
    assert_lacks("a failed login", refused.said.as_bytes(), &all);
}

#[test]
fn a_name_with_quotes_a_semicolon_and_html_stays_text() {
    let (rig, name) = (Rig::embedded(), "<b>'; DROP TABLE X; --\\");
    rig.sql(&format!(
        "CREATE TABLE X (ID INTEGER); CREATE TABLE \"{name}\" (ID INTEGER PRIMARY KEY, \"=A,\"\"{name}\" TEXT);
         INSERT INTO \"{name}\" VALUES (1, 'a')"
    ));
    let [source, key] = [format!("\"{name}\""), format!("{{ID}}_{{=A,\"{name}}}")].map(|text| json!(text));
    rig.config(&format!("[[route]]\nsource = {source}\ntable = 't'\nfamily = 'f'\nkey = {key}"))
        .run(0, "init --print dba");
    rig.sql(&std::fs::read_to_string(rig.path("dba/install.sql")).unwrap()).load();
    let daemon = rig.start("sync");
    rig.sql(&format!("INSERT INTO \"{name}\" VALUES (2, NULL)"));
    let series = r#"orcaferry_dead_letters{route="\"<b>'; DROP TABLE X; --\\\""} 1"#;
    within(30, "the label is escaped", || daemon.metrics().contains(series));
    within(30, "the page has the name", || get(&daemon.address(), "/").unwrap().1.contains("&lt;b&gt;"));
    assert!(!get(&daemon.address(), "/").unwrap().1.contains("<b>'"));
    assert_has(&rig.run(0, "query --phone 1 --format csv").stdout, &[&format!(",\"'=A,\"\"{name}\",")]);
    drop(daemon);
    rig.sql(&std::fs::read_to_string(rig.path("dba/undo.sql")).unwrap()).sql("INSERT INTO X VALUES (1)");
}
