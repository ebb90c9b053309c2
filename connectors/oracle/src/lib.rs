//! Oracle as the source. All SQL is here and in `orcaferry-sql`; only `driver` knows the drivers.

mod barrier;
mod capture;
mod catalog;
pub mod ddl;
mod dialect;
mod dictionary;
mod driver;
mod errors;
mod logs;
mod rowid;
mod script;
mod segments;

pub use driver::{Kind as DriverKind, Logins};
pub use errors::classify;

use orcaferry_api::{
    CaptureState, Chunk, Column, Facts, Logged, Part, Plan, Schema, Scripts, Storage, System, TableName,
};
use orcaferry_sql::{CaptureNames, Database, Failure, Preset, Session, Statement};
use secrecy::SecretString;
use std::collections::BTreeSet;
use std::sync::Mutex;
use std::time::Duration;

/// Pins all that a login trigger or the database's defaults could make differ, and keeps each query to one process.
const SESSION_SETUP: [&str; 4] = [
    "ALTER SESSION SET ISOLATION_LEVEL = READ COMMITTED",
    "ALTER SESSION SET TIME_ZONE = '+00:00'",
    "ALTER SESSION SET NLS_NUMERIC_CHARACTERS = '.,' NLS_CALENDAR = 'GREGORIAN' NLS_SORT = 'BINARY' \
     NLS_COMP = 'BINARY'",
    "ALTER SESSION DISABLE PARALLEL QUERY",
];

#[derive(Clone, Debug)]
pub struct Login {
    /// As the dictionary spells it.
    pub user: String,
    pub password: SecretString,
    /// An Easy Connect string, a connect descriptor, or an alias in `$TNS_ADMIN/tnsnames.ora`.
    pub address: String,
    pub driver: DriverKind,
    /// The folder of `ewallet.pem`, and its password.
    pub wallet: Option<(std::path::PathBuf, Option<SecretString>)>,
    /// How long the server may stay silent.
    pub timeout: Duration,
}

/// Opens sessions.
pub trait Driver: Send + Sync + 'static {
    fn open(&self) -> Result<Box<dyn Session>, Failure>;
}

pub struct Oracle {
    user: String,
    driver: Box<dyn Driver>,
    /// Tables that hold text which is not valid in its character set. One such value fails the driver's whole reply,
    /// so their text is fetched as bytes and checked value by value.
    dirty_text: Mutex<BTreeSet<TableName>>,
}

impl Oracle {
    pub fn new(user: &str, driver: impl Driver) -> Self {
        Self { user: user.to_owned(), driver: Box::new(driver), dirty_text: Mutex::default() }
    }
}

impl Database for Oracle {
    fn connect(&self) -> Result<Box<dyn Session>, Failure> {
        let mut session = self.driver.open()?;
        SESSION_SETUP.into_iter().try_for_each(|sql| session.execute(&Statement::new(sql, &[])))?;
        Ok(session)
    }

    fn describe(&self, session: &mut dyn Session, table: &TableName) -> Result<Option<Schema>, Failure> {
        let owner = table.owner.clone().or_else(|| self.capture_owner());
        dictionary::describe(session, TableName { owner, name: table.name.clone() })
    }

    fn columns(&self, session: &mut dyn Session, table: &TableName) -> Result<Vec<Column>, Failure> {
        dictionary::columns(session, table)
    }

    fn storage(&self, session: &mut dyn Session, table: &TableName) -> Result<Storage, Failure> {
        Ok(Storage { filled: dictionary::filled(session, table)?, ..segments::storage(session, table)? })
    }

    fn facts(&self, session: &mut dyn Session, table: &TableName) -> Result<Facts, Failure> {
        dictionary::facts(session, table)
    }

    fn oldest_transaction(&self, session: &mut dyn Session) -> Result<Option<std::time::Duration>, Failure> {
        barrier::oldest_transaction(session)
    }

    fn segments(&self, session: &mut dyn Session, schema: &Schema, rows: u64) -> Result<Option<Plan>, Failure> {
        segments::plan(session, &schema.table, rows)
    }

    fn confirm(&self, session: &mut dyn Session, schema: &Schema, chunk: &Chunk) -> Result<(), Failure> {
        segments::confirm(session, &schema.table, chunk)
    }

    fn read_failed(&self, schema: &Schema, statement: &Statement, failure: Failure) -> Failure {
        let table = &schema.table;
        if failure.code != Some(errors::INVALID_TEXT) {
            let message = format!("reading {table}: {}", failure.error).into();
            return Failure { error: orcaferry_api::Error { message, ..failure.error }, ..failure };
        }
        if statement.sql.contains(dialect::AS_BYTES)
            || !schema.columns.iter().any(|column| dialect::fits_raw(column.ty))
        {
            let fix = "mend the value in Oracle, or exclude its column";
            return System::Source
                .refused(format!("a long text of {table} is not valid in its character set: {fix}"))
                .into();
        }
        self.dirty_text.lock().unwrap().insert(table.clone());
        System::Source
            .busy(format!("{table} holds text that is not valid in its character set; reading it as bytes"))
            .into()
    }

    fn unfit_log(
        &self,
        session: &mut dyn Session,
        table: &TableName,
        log: &TableName,
        preset: Preset,
    ) -> Result<Option<String>, Failure> {
        logs::unfit(session, table, log, preset)
    }

    fn tidy(&self, session: &mut dyn Session, queue: &TableName) {
        capture::tidy(session, queue);
    }

    fn capture_owner(&self) -> Option<String> {
        Some(self.user.clone())
    }

    fn trigger_state(&self, session: &mut dyn Session, names: &CaptureNames) -> Result<CaptureState, Failure> {
        capture::trigger_state(session, names)
    }

    fn install(&self, session: &mut dyn Session, names: &CaptureNames, table: &Logged) -> Result<(), Failure> {
        capture::install(session, names, table)
    }

    fn remove(&self, session: &mut dyn Session, names: &CaptureNames, part: Part) -> Result<(), Failure> {
        capture::remove(session, names, part)
    }

    fn barrier(&self, session: &mut dyn Session, table: &TableName) -> Result<(), Failure> {
        barrier::wait(session, table)
    }

    fn scripts(&self, tables: &[(CaptureNames, &Logged)]) -> Scripts {
        script::write(&self.user, tables)
    }
}
