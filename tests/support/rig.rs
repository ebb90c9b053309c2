//! A source, a store and a config, with the binary run on them as a user runs it.
//!
//! In SQL and configs `$` stands for a suffix that makes a table's name this test's own, as in `TRADE$`.

use super::application::{Application, Engine};
use super::cluster::{self, Seen, Turn};
use super::daemon::Daemon;
use super::unique;
use orcaferry_api::{Admin, Scan, Store, Target};
use orcaferry_embedded::LocalStore;
use std::path::{Path, PathBuf};
use std::process::Command;
use tempfile::TempDir;

pub const TRADE_TABLE: &str = "CREATE TABLE TRADE$ (ID NUMBER(18) NOT NULL PRIMARY KEY, MOBILE VARCHAR2(11), \
                               TRADE_TIME DATE, NOTE VARCHAR2(20));";
pub const TRADE_ROUTE: &str = "[[route]]\nsource = 'TRADE$'\ntable = 'trade'\nfamily = 'biz'\n\
                               key = '{MOBILE|reverse}_{TRADE_TIME|%Y%m%d%H%M%S}_{ID}'\ncell_time = 'TRADE_TIME'\n";

pub struct Rig {
    pub application: Application,
    engine: Engine,
    suffix: String,
    /// `None` for the local store.
    cluster: Option<Turn>,
    /// The right to Kafka, for a rig that has no other to the servers.
    _broker: Option<Turn>,
    folder: TempDir,
}

#[derive(Debug)]
pub struct Ran {
    pub status: i32,
    pub stdout: String,
    /// Standard output and standard error.
    pub said: String,
}

impl Ran {
    pub fn of(command: &mut Command) -> Self {
        let output = command.output().unwrap();
        let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        let status = output.status.code().unwrap_or_else(|| panic!("it ended by {}:\n{stderr}", output.status));
        Self { status, said: format!("{stdout}{stderr}"), stdout }
    }

    pub fn json(&self) -> serde_json::Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|_| panic!("this is no JSON: {}", self.said))
    }
}

pub fn orcaferry(folder: &Path, arguments: &str) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_orcaferry"));
    // A host's own zone must never show in a cell.
    command.args(arguments.split_whitespace()).current_dir(folder).env("TZ", "America/Anchorage");
    command
}

impl Rig {
    pub fn new(engine: Engine, cluster: Option<Turn>) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let suffix =
            if engine == Engine::Sqlite && cluster.is_none() { String::new() } else { format!("_{}", unique()) };
        Self {
            application: Application::connect(engine, folder.path()),
            engine,
            suffix,
            cluster,
            _broker: None,
            folder,
        }
    }

    /// The local store, and a job whose consumer groups are its own.
    pub fn on_kafka(engine: Engine) -> Self {
        let mut rig = Self::new(engine, None);
        (rig.suffix, rig._broker) = (format!("_{}", unique()), Some(cluster::share()));
        rig
    }

    /// SQLite and the local store, where `$` stands for nothing.
    pub fn embedded() -> Self {
        Self::new(Engine::Sqlite, None)
    }

    pub fn on_hbase() -> Self {
        Self::new(Engine::Sqlite, Some(cluster::share()))
    }

    pub fn on_each_store(test: impl Fn(Self)) {
        test(Self::embedded());
        test(Self::on_hbase());
    }

    pub fn on_each_source(test: impl Fn(Self)) {
        [Engine::Sqlite, Engine::Oracle, Engine::NewerOracle]
            .into_iter()
            .for_each(|engine| test(Self::new(engine, None)));
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn own(&self, text: &str) -> String {
        text.replace('$', &self.suffix)
    }

    /// A table's name in HBase.
    pub fn table(&self, name: &str) -> String {
        format!("test{}:{name}", self.suffix)
    }

    pub fn connect(&self) -> Application {
        Application::connect(self.engine, self.folder.path())
    }

    #[track_caller]
    pub fn sql(&self, script: &str) -> &Self {
        self.application.run(&self.own(script));
        self
    }

    /// Makes [`TRADE_TABLE`] in SQLite, with the trades from 1 to `count`.
    pub fn trades(&self, count: u32) -> &Self {
        self.sql(TRADE_TABLE).sql(&format!(
            "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < {count})
             INSERT INTO TRADE$ SELECT i, 13800000000 + i, '2024-03-05 07:08:09', NULL FROM n"
        ))
    }

    /// `rest` may start with dotted keys, such as `sync.batch_changes = 1`, and goes on with the routes.
    pub fn config(&self, rest: &str) -> &Self {
        let password =
            if self.engine == Engine::Sqlite { "" } else { "source.password.env = 'ORCAFERRY_TEST_ORACLE_PASSWORD'" };
        let driver = std::env::var("ORCAFERRY_TEST_ORACLE_DRIVER").ok().filter(|_| self.engine != Engine::Sqlite);
        let password = driver.map_or(password.into(), |driver| format!("{password}\nsource.driver = '{driver}'"));
        let store = if self.cluster.is_some() { cluster::url() } else { "local:store".into() };
        let head = format!(
            "name = 'job$'\ntimezone = 'Asia/Shanghai'\nsource.url = '{}'\n{password}\nhbase.url = '{store}'\n\
             hbase.namespace = 'test$'\nhbase.regions = 2\nmetrics.listen = '127.0.0.1:0'\n",
            self.engine.url()
        );
        std::fs::write(self.path("orcaferry.toml"), self.own(&(head + rest))).unwrap();
        self
    }

    /// Leaves the job with this DDL, and no source.
    pub fn declare(&self, ddl: &str) -> &Self {
        std::fs::write(self.path("schema.sql"), self.own(ddl)).unwrap();
        self.edit_config(&format!("source.url = '{}'", self.engine.url()), "source.ddl = ['*.sql']")
    }

    pub fn edit_config(&self, from: &str, to: &str) -> &Self {
        let text = std::fs::read_to_string(self.path("orcaferry.toml")).unwrap();
        assert!(text.contains(from), "there is no {from} in\n{text}");
        std::fs::write(self.path("orcaferry.toml"), text.replace(from, to)).unwrap();
        self
    }

    pub fn command(&self, arguments: &str) -> Command {
        orcaferry(self.folder.path(), &self.own(arguments))
    }

    /// Runs a command, which must end with this status.
    #[track_caller]
    pub fn run(&self, status: i32, arguments: &str) -> Ran {
        let ran = Ran::of(&mut self.command(arguments));
        assert_eq!(ran.status, status, "orcaferry {arguments}:\n{}", ran.said);
        ran
    }

    #[track_caller]
    pub fn load(&self) -> &Self {
        self.run(0, "init");
        self.run(0, "snapshot");
        self
    }

    #[track_caller]
    pub fn drain(&self) -> &Self {
        self.run(0, "sync --drain");
        self
    }

    pub fn start(&self, arguments: &str) -> Daemon {
        Daemon::start(self.command(arguments), self.path(&format!("{}.log", unique())))
    }

    pub fn local_store(&self) -> LocalStore {
        LocalStore::new(self.path("store"))
    }

    /// From HBase, these are read by its own client.
    pub fn cells(&self, table: &str) -> Vec<Seen> {
        let table = self.table(table);
        if self.cluster.is_some() {
            return cluster::dump(&table);
        }
        let (store, mut cells) = (self.local_store(), Vec::new());
        block_on(async {
            for family in store.describe(&table).await.unwrap().unwrap().families {
                let (target, mut start) = (Target { table: table.clone(), family: family.name }, Some(Vec::new()));
                while let Some(from) = start {
                    let page = store.scan(&target, &Scan { start: from, ..Scan::default() }).await.unwrap();
                    for (row, cell) in page.rows.iter().flat_map(|row| row.cells.iter().map(move |cell| (row, cell))) {
                        let [row, qualifier, value] =
                            [&row.key, &cell.qualifier, &cell.value].map(|bytes| bytes.to_vec());
                        cells.push(Seen {
                            row,
                            family: target.family.clone(),
                            qualifier,
                            timestamp: cell.timestamp,
                            value,
                        });
                    }
                    start = page.resume;
                }
            }
        });
        cells.sort();
        cells
    }

    /// Each row as `KEY qualifier=value ...`.
    pub fn rows(&self, table: &str) -> Vec<String> {
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        let row = |cells: &[Seen]| {
            cells
                .iter()
                .fold(text(&cells[0].row), |row, cell| format!("{row} {}={}", text(&cell.qualifier), text(&cell.value)))
        };
        self.cells(table).chunk_by(|a, b| a.row == b.row).map(row).collect()
    }

    pub fn keys(&self, table: &str) -> Vec<String> {
        self.rows(table).iter().map(|row| row.split(' ').next().unwrap().to_owned()).collect()
    }

    /// The name of a source table's change table.
    pub fn queue(&self, table: &str) -> String {
        let owner = (self.engine != Engine::Sqlite).then(|| self.engine.login()[0].clone());
        let table = orcaferry_api::TableName { owner: owner.clone(), name: self.own(table) };
        orcaferry_sql::CaptureNames::new(owner, &self.own("job$"), &table).queue.name
    }

    pub fn backlog(&self) -> u64 {
        let status = Ran::of(&mut self.command("status --json")).json();
        status["trees"].as_array().unwrap().iter().filter_map(|tree| tree["backlog_changes"].as_u64()).sum()
    }
}

impl Drop for Rig {
    fn drop(&mut self) {
        if self.engine != Engine::Sqlite && !std::thread::panicking() {
            self.application.drop_like(&format!("%{}%", &self.suffix[1..]));
        }
    }
}

pub fn block_on<T>(work: impl Future<Output = T>) -> T {
    tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(work)
}
