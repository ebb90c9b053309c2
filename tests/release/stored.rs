//! Each folder of `fixtures` has what one release wrote: change tables, state records, a mirror, and the local store that
//! holds them. None is ever changed or removed.

use crate::support::application::Engine;
use crate::support::rig::{Ran, Rig, block_on};
use crate::support::topic::Topic;
use crate::support::{assert_has, fuzz_inputs, server};
use futures::TryStreamExt;
use orcaferry::commands::Context;
use orcaferry::config::Config;
use orcaferry::state::Mirror;
use orcaferry_api::{Filter, Kind, Mutation, Scan, Select, Store, Target};
use orcaferry_embedded::LocalStore;
use serde_json::{Value, json};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::Arc;
use tempfile::TempDir;

const FIXTURES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/release/fixtures");
const FILES: [&str; 2] = ["source.db", "store/cells.sqlite"];
const CONFIG: &str = "name = 'job'\ntimezone = 'UTC'\nsource.url = 'sqlite:source.db'\nhbase.url = 'local:store'
metrics.listen = '127.0.0.1:0'\nsnapshot.chunk_rows = 2
[[route]]\nsource = 'TRADE'\ntable = 'trade'\nfamily = 'f'\nkey = '{MOBILE|reverse}_{ID}'\ncell_time = 'AT'\ncapture = 'trigger'
[[route]]\nsource = 'PAY'\nparent = { source = 'TRADE', on = { TRADE_ID = 'ID' } }\nprefix = 'pay{ID}.'
[[route]]\nsource = 'USERS'\ntable = 'users'\nfamily = 'f'\nkey = '{MOBILE|reverse}'\n";
/// What a release from 0.2.0 on can also store.
const CHECKED: &str = "[[route]]\nsource = 'CARD'\ntable = 'card'\nfamily = 'f'\nkey = '{MOBILE|phone(86)}'
fallback_key = 'none{ID}'\ncapture = 'trigger'\n";

fn run(binary: &str, folder: &Path, arguments: &str) -> Ran {
    Ran::of(Command::new(binary).args(arguments.split(' ')).current_dir(folder))
}

#[test]
#[ignore = "it writes the fixture of a new release: see CONTRIBUTING.md"]
fn record_a_fixture() {
    let binary = std::env::var("ORCAFERRY_RELEASE").unwrap_or(env!("CARGO_BIN_EXE_orcaferry").into());
    let rig = Rig::on_kafka(Engine::Sqlite);
    let topic = Topic::of(&rig, 1);
    let version = run(&binary, &rig.path(""), "--version").stdout.trim().replace("orcaferry ", "");
    let config =
        format!("{}{CONFIG}{}", topic.settings("debezium-json"), if version == "0.1.0" { "" } else { CHECKED });
    std::fs::write(rig.path("orcaferry.toml"), &config).unwrap();
    rig.sql(
        "CREATE TABLE TRADE (ID INTEGER PRIMARY KEY, MOBILE TEXT, AT DATE); CREATE TABLE PAY (ID INTEGER PRIMARY KEY, TRADE_ID INTEGER);
         CREATE TABLE USERS (ID INTEGER PRIMARY KEY, MOBILE TEXT UNIQUE); CREATE TABLE CARD (ID INTEGER PRIMARY KEY, MOBILE TEXT);
         INSERT INTO TRADE VALUES (1, '10', '2024-01-01'), (2, '20', '2024-01-02'), (3, NULL, '2024-01-03');
         INSERT INTO PAY VALUES (1, 1); INSERT INTO USERS VALUES (1, '10'); INSERT INTO CARD VALUES (1, '1-0'), (2, '10'), (3, NULL)",
    );
    let step = |arguments: &str| assert!(run(&binary, &rig.path(""), arguments).status < 2, "{arguments}");
    ["init", "snapshot", "dead-letters waive --all", "verify", "rate --rows-per-second 5000"]
        .into_iter()
        .for_each(step);
    rig.sql("INSERT INTO USERS VALUES (2, '20'); UPDATE TRADE SET MOBILE = '30' WHERE ID = 2");
    topic.send(crate::support::topic::debezium("USERS", &Value::Null, &json!({ "ID": 2, "MOBILE": "20" })));
    step("sync --drain");
    rig.sql("UPDATE TRADE SET MOBILE = '40' WHERE ID = 1; DELETE FROM CARD WHERE ID = 1");

    let fixture = Path::new(FIXTURES).join(version);
    std::fs::create_dir_all(fixture.join("store")).unwrap();
    std::fs::write(fixture.join("orcaferry.toml"), config.replace(&server("ORCAFERRY_TEST_KAFKA"), "BROKERS")).unwrap();
    for file in FILES {
        let copy = fixture.join(file).display().to_string();
        rusqlite::Connection::open(rig.path(file)).unwrap().execute("VACUUM INTO ?1", [copy]).unwrap();
    }
}

fn releases() -> Vec<PathBuf> {
    let mut releases: Vec<PathBuf> = std::fs::read_dir(FIXTURES).unwrap().map(|entry| entry.unwrap().path()).collect();
    releases.sort();
    assert!(releases.iter().any(|release| release.ends_with(env!("CARGO_PKG_VERSION"))), "record this release's");
    releases
}

fn open(release: &Path) -> (TempDir, impl Fn(&str) -> Ran + use<>) {
    let folder = tempfile::tempdir().unwrap();
    std::fs::create_dir(folder.path().join("store")).unwrap();
    FILES.iter().for_each(|file| _ = std::fs::copy(release.join(file), folder.path().join(file)).unwrap());
    let config = std::fs::read_to_string(release.join("orcaferry.toml")).unwrap();
    std::fs::write(folder.path().join("orcaferry.toml"), config.replace("BROKERS", &server("ORCAFERRY_TEST_KAFKA")))
        .unwrap();
    let path = folder.path().to_owned();
    (folder, move |arguments: &str| run(env!("CARGO_BIN_EXE_orcaferry"), &path, arguments))
}

#[test]
fn a_job_of_each_release_goes_on_where_it_stopped() {
    for release in releases() {
        let (folder, run) = open(&release);
        assert_has(
            &run("status --route TRADE --json").stdout,
            &["\"loaded\"", "\"backlog_changes\": 1", "\"waived\": 1"],
        );
        assert_has(&run("rate").said, &["5,000"]);
        for command in ["sync --drain", "verify --changed", "cutover"] {
            let ran = run(&format!("{command} --route TRADE --route PAY"));
            assert_eq!(ran.status, 0, "{release:?}, {command}: {}", ran.said);
        }
        assert_has(&run("query --phone 40").stdout, &["04_1", "pay1.TRADE_ID=1"]);
        assert_eq!(run("verify --route TRADE").status, 0);
        if !release.ends_with("0.1.0") {
            assert_has(&run("dead-letters list --route CARD").stdout, &["key_taken by {\"ID\":\"1\"}"]);
            assert_eq!(run("sync --drain --route CARD").status, 0);
            assert_has(&run("query --phone 10 --route CARD").stdout, &["ID=2"]);
        }
        // Its topic is long gone, so the mirror is read without it.
        let mut phones: Vec<String> = block_on(async {
            let config = Config::load(&folder.path().join("orcaferry.toml")).unwrap();
            let context = Context::new(config, &["USERS".into()], Default::default()).unwrap();
            let tree = context.resolve(&context.job).await.unwrap().trees.remove(0);
            let offsets: Vec<i64> =
                context.job.state().positions(&tree).await.unwrap().values().map(|it| it.record.offset).collect();
            assert_eq!(offsets, [1]);
            let keys = ["10", "20"].map(|phone| vec![orcaferry_api::Value::string(phone)]).into();
            let select = Select {
                schema: tree.root().schema.clone(),
                columns: vec![0, 1],
                filter: Filter::Keys { columns: vec![1], keys },
            };
            let rows = Mirror::of(&context.job, &tree).read(select).try_concat().await.unwrap();
            rows.iter().map(|row| row[1].text().unwrap().to_owned()).collect()
        });
        phones.sort();
        assert_eq!(phones, ["10", "20"]);
    }
}

/// Replaces the records of the state and of the mirror's table for which `change` gives other bytes.
fn rewrite(folder: &Path, mut change: impl FnMut(&[u8], &[u8]) -> Option<Vec<u8>>) {
    let store = LocalStore::new(folder.join("store"));
    for table in ["orcaferry_state", "orcaferry_mirror_job"] {
        let target = Arc::new(Target { table: table.into(), family: "s".into() });
        for row in block_on(store.scan(&target, &Scan::default())).unwrap().rows {
            for cell in &row.cells {
                let Some(value) = change(&row.key, &cell.value) else { continue };
                let mut put = Mutation::new(&target, Kind::Put, &row.key, cell.timestamp, 0);
                put.push(b"", &cell.qualifier, &value);
                block_on(async {
                    store.write(&[&put], tokio::time::Instant::now() + std::time::Duration::from_secs(60)).await
                });
            }
        }
    }
}

#[test]
fn what_a_newer_release_stored_is_refused_by_name() {
    let (folder, run) = open(releases().last().unwrap());
    rewrite(folder.path(), |key, _| (key == b"job/tree/TRADE").then(|| br#"{"format":2,"record":[]}"#.into()));
    assert_has(&run("sync --drain --route TRADE").said, &["job/tree/TRADE has format 2", "use that release"]);
    rusqlite::Connection::open(folder.path().join(FILES[1])).unwrap().execute_batch("PRAGMA user_version = 2").unwrap();
    assert_has(&run("status").said, &["its format is 2", "use that release"]);
}

/// Changes one value of a record to another that may well parse.
fn mutate(value: &mut Value, random: &mut fastrand::Rng) {
    match value {
        Value::Object(fields) if !fields.is_empty() && random.u8(..20) > 0 => {
            let at = random.usize(..fields.len());
            mutate(fields.values_mut().nth(at).unwrap(), random)
        }
        Value::Array(items) if !items.is_empty() && random.bool() => {
            let at = random.usize(..items.len());
            mutate(&mut items[at], random)
        }
        Value::Array(items) => {
            *items = items.iter().cycle().take(random.usize(..2 * items.len() + 1)).cloned().collect()
        }
        Value::Number(_) => {
            *value = [json!(0), json!(-1), json!(77), json!(i64::MAX), json!(u64::MAX), json!(i64::MIN)]
                [random.usize(..6)]
            .clone()
        }
        Value::Bool(flag) => *flag = !*flag,
        _ => {
            *value = [
                json!(null),
                json!(""),
                json!("é/"),
                json!("loading"),
                json!({ "running": { "worker": "" } }),
                json!(1),
            ][random.usize(..6)]
            .clone()
        }
    }
}

#[test]
fn no_damage_to_a_record_makes_a_command_panic() {
    let (release, mut panics) = (releases().pop().unwrap(), Vec::new());
    for seed in 0..fuzz_inputs(8) {
        let ((folder, _), mut random) = (open(&release), fastrand::Rng::with_seed(seed));
        let loading = random.bool();
        rewrite(folder.path(), |key, value| {
            let mut record: Value = serde_json::from_slice(value).ok()?;
            if loading && key.starts_with(b"job/tree/") {
                record["record"]["phase"] = "loading".into();
            }
            (random.u8(..25) == 0).then(|| mutate(&mut record["record"], &mut random));
            Some(record.to_string().into())
        });
        for command in
            ["status", "snapshot", "sync --drain", "verify --changed", "cutover", "dead-letters retry", "reload --yes"]
        {
            // A damaged lease may be waited for.
            let script = format!(
                "ulimit -d 500000; exec timeout -s KILL 1 {} {command} --route TRADE --route CARD",
                env!("CARGO_BIN_EXE_orcaferry")
            );
            let ended = Command::new("bash")
                .args(["-c", &script])
                .current_dir(folder.path())
                .stdout(Stdio::null())
                .output()
                .unwrap();
            let said = String::from_utf8_lossy(&ended.stderr);
            let fatal = said.lines().find(|line| line.contains("panicked") || line.contains("memory allocation"));
            panics
                .extend(fatal.inspect(|line| println!("{line}")).map(|line| format!("seed {seed}, {command}: {line}")));
        }
    }
    assert!(panics.is_empty(), "{panics:#?}");
}
