//! The application's own connection to the source.

use super::server;
use std::path::Path;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Engine {
    Sqlite,
    /// The stand-in as 12.1, or the database that the environment names.
    Oracle,
    /// The stand-in as 23ai, which takes other paths in the driver.
    NewerOracle,
}

impl Engine {
    pub fn url(self) -> String {
        match self {
            Self::Sqlite => "sqlite:source.db".into(),
            Self::Oracle => server("ORCAFERRY_TEST_ORACLE"),
            Self::NewerOracle => server("ORCAFERRY_TEST_ORACLE_NEWER"),
        }
    }

    /// The user, the password and the address.
    pub fn login(self) -> [String; 3] {
        let url = self.url();
        let (user, address) = url.trim_start_matches("oracle://").split_once('@').unwrap();
        [user.to_uppercase(), server("ORCAFERRY_TEST_ORACLE_PASSWORD"), address.into()]
    }
}

pub enum Application {
    Sqlite(rusqlite::Connection),
    Oracle(oracledb::Connection),
}

impl Application {
    pub fn connect(engine: Engine, folder: &Path) -> Self {
        if engine == Engine::Sqlite {
            let connection = rusqlite::Connection::open(folder.join("source.db")).unwrap();
            connection
                .execute_batch("PRAGMA journal_mode = WAL; PRAGMA synchronous = OFF; PRAGMA foreign_keys = ON")
                .unwrap();
            return Self::Sqlite(connection);
        }
        Self::log_in(engine).unwrap()
    }

    pub fn log_in(engine: Engine) -> Result<Self, oracledb::Error> {
        let [user, password, address] = engine.login();
        let config = oracledb::Config::default().set_credentials(&user, &password).set_connect_string(&address)?;
        let connection = oracledb::connect(config)?;
        connection.execute("ALTER SESSION SET NLS_DATE_FORMAT = 'YYYY-MM-DD HH24:MI:SS'", &[])?;
        connection.execute("ALTER SESSION SET NLS_TIMESTAMP_FORMAT = 'YYYY-MM-DD HH24:MI:SS.FF'", &[])?;
        Ok(Self::Oracle(connection))
    }

    /// Runs statements that end with semicolons. On Oracle they are left uncommitted.
    pub fn attempt(&self, script: &str) -> Result<(), String> {
        match self {
            Self::Sqlite(connection) => connection.execute_batch(script).map_err(|error| error.to_string()),
            Self::Oracle(connection) => {
                let code: Vec<&str> = script.lines().filter(|line| !line.starts_with("--")).collect();
                let run = |sql: &str| connection.execute(sql, &[]).map(drop).map_err(|error| format!("{sql}: {error}"));
                code.join("\n").split(';').map(str::trim).filter(|sql| !sql.is_empty()).try_for_each(run)
            }
        }
    }

    #[track_caller]
    pub fn run(&self, script: &str) {
        self.attempt(script).unwrap();
        self.end(true);
    }

    pub fn end(&self, commit: bool) {
        if let Self::Oracle(connection) = self {
            if commit { connection.commit() } else { connection.rollback() }.unwrap();
        }
    }

    /// The first column of each row, which must be text.
    pub fn texts(&self, sql: &str) -> Vec<String> {
        match self {
            Self::Sqlite(connection) => {
                connection.prepare(sql).unwrap().query_map([], |row| row.get(0)).unwrap().map(Result::unwrap).collect()
            }
            Self::Oracle(connection) => {
                connection.query(sql, &[]).unwrap().map(|row| row.unwrap().get(0).unwrap()).collect()
            }
        }
    }

    /// Drops from Oracle the triggers, tables and sequences whose names match a LIKE pattern.
    pub fn drop_like(&self, pattern: &str) {
        for (kind, how) in [("trigger", ""), ("table", " PURGE"), ("sequence", "")] {
            let mut names =
                self.texts(&format!("SELECT {kind}_name FROM user_{kind}s WHERE {kind}_name LIKE '{pattern}'"));
            // A parent table can go only after its children.
            for _ in 0..names.len() {
                names.retain(|name| self.attempt(&format!("DROP {kind} {name}{how}")).is_err());
            }
            assert!(names.is_empty(), "cannot drop {names:?}");
        }
    }
}
