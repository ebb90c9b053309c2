//! The `oracledb` crate.

use super::login::LOGIN_TIMEOUT;
use super::values::{Bind, Fetched, Got};
use super::{Connection, EachRow};
use crate::Login;
use crate::errors::{INVALID_TEXT, OTHER_DRIVER, classify};
use oracledb::{Config, Error, ErrorKind, OracleTimestamp, ToDbValue};
use orcaferry_api::{Next, System, Time, Value};
use orcaferry_sql::Failure;
use secrecy::ExposeSecret;
use std::cell::Cell;
use std::time::Duration;

/// The scale of a NUMBER whose precision is in bits.
const FLOAT_SCALE: i8 = -127;

pub(super) struct Thin {
    connection: oracledb::Connection,
    address: String,
    in_step: Cell<bool>,
}

impl Thin {
    pub fn open(login: &Login, user: &str) -> Result<Self, Failure> {
        // The driver asks rustls for its default, and there is none where two providers are built in.
        let _ = rustls::crypto::aws_lc_rs::default_provider().install_default();
        let open = || {
            let mut config = Config::default()
                .set_credentials(user, login.password.expose_secret())
                .set_connect_string(&login.address)?
                .set_transport_connect_timeout(Some(LOGIN_TIMEOUT))
                .set_stmtcachesize(100);
            if let Some((folder, password)) = &login.wallet {
                config = config.set_wallet_location(folder.to_string_lossy());
                config = config.set_wallet_password(password.as_ref().map_or("", |password| password.expose_secret()));
            }
            let connection = oracledb::connect(config)?;
            // A DBA can find and cap these sessions by this name.
            connection.set_module("orcaferry").map(|()| connection)
        };
        let connection = open().map_err(|error| {
            let failure = failure(&login.address, &error);
            let fix = match failure.code {
                None if failure.error.message.contains("certificate") => {
                    "The CA that signed it for that host name belongs in ewallet.pem in [source] wallet"
                }
                None if failure.error.next == Next::Stop => OTHER_DRIVER,
                _ => return failure,
            };
            System::Source.refused(format!("{}. {fix}", failure.error)).into()
        })?;
        Ok(Self { connection, address: login.address.clone(), in_step: Cell::new(true) })
    }

    fn checked<T>(&self, result: Result<T, Error>) -> Result<T, Failure> {
        result.map_err(|error| {
            self.in_step.set(self.in_step.get() && matches!(error.kind(), ErrorKind::DbError(_)));
            failure(&self.address, &error)
        })
    }
}

fn with_binds<T>(binds: &[Bind], call: impl FnOnce(&[&dyn ToDbValue]) -> T) -> T {
    let own = |bind: &Bind| -> Box<dyn ToDbValue> {
        match bind {
            Bind::Bytes(bytes) => Box::new(bytes.clone()),
            Bind::Text(text) => Box::new(text.clone()),
            Bind::Time(time) => {
                Box::new(time.map(|Time { year, month, day, hour, minute, second, nanosecond, .. }| {
                    OracleTimestamp::new_timestamp(year, month, day, hour, minute, second, nanosecond)
                }))
            }
        }
    };
    let binds: Vec<_> = binds.iter().map(own).collect();
    call(&binds.iter().map(|bind| &**bind).collect::<Vec<_>>())
}

impl Connection for Thin {
    fn allow(&self, silence: Duration) -> Result<(), Failure> {
        self.checked(self.connection.set_call_timeout(Some(silence)))
    }

    fn query(&self, sql: &str, binds: &[Bind], rows: u32, each: EachRow) -> Result<(), Failure> {
        // A cursor that is run again is not described again, and the driver then takes the number of columns from the
        // first row that repeats some of the last row's values, which counts only the others.
        let prepared = self.checked(self.connection.statement(sql))?.exclude_from_cache();
        let prepared = self.checked(prepared.prefetch_rows(rows).fetch_array_size(rows).build())?;
        for row in self.checked(with_binds(binds, |binds| prepared.query(binds)))? {
            if each(&mut Row(self, self.checked(row)?))?.is_break() {
                break;
            }
        }
        Ok(())
    }

    fn execute(&self, sql: &str, binds: &[Bind]) -> Result<(), Failure> {
        self.checked(
            with_binds(binds, |binds| self.connection.execute(sql, binds)).and_then(|_| self.connection.commit()),
        )
    }

    fn execute_each(&self, sql: &str, pairs: &[[i64; 2]]) -> Result<(), Failure> {
        let rows: Vec<_> = pairs.iter().map(|pair| pair.each_ref().map(|number| number as &dyn ToDbValue)).collect();
        let done = self.connection.execute_batch(sql, rows.iter().map(|row| &row[..]).collect::<Vec<_>>().as_slice());
        self.checked(done.and_then(|_| self.connection.commit()))
    }

    fn describe(&self, sql: &str) -> Result<Vec<(String, String)>, Failure> {
        // Otherwise the driver would describe a LOB as the LONG that it fetches.
        let prepared = self.checked(self.connection.statement(sql))?.exclude_from_cache().fetch_lobs();
        let cursor = self.checked(self.checked(prepared.build())?.query(&[]))?;
        let declared = |column: &oracledb::Metadata| match (column.precision(), column.scale()) {
            (1.., FLOAT_SCALE) => "FLOAT".to_owned(),
            _ => column.data_type(),
        };
        Ok(cursor.columns().iter().map(|column| (column.name().to_owned(), declared(column))).collect())
    }

    fn is_in_step(&self) -> bool {
        self.in_step.get()
    }
}

struct Row<'a>(&'a Thin, oracledb::Row);

impl Fetched for Row<'_> {
    fn number(&self, at: usize) -> Got<Value> {
        Ok(self.0.checked(self.1.get::<Option<String>>(at))?.map(|digits| Value::decimal(&digits)))
    }

    fn float(&self, at: usize) -> Got<f32> {
        self.0.checked(self.1.get(at))
    }

    fn double(&self, at: usize) -> Got<f64> {
        self.0.checked(self.1.get(at))
    }

    fn time(&self, at: usize) -> Got<Time> {
        Ok(self.0.checked(self.1.get::<Option<OracleTimestamp>>(at))?.map(|time| Time {
            year: time.year(),
            month: time.month(),
            day: time.day(),
            hour: time.hour(),
            minute: time.minute(),
            second: time.second(),
            nanosecond: time.nanoseconds(),
            offset: None,
        }))
    }

    fn bytes(&self, at: usize) -> Got<&[u8]> {
        let kind = self.1.columns()[at].db_type();
        let is_raw = kind == oracledb::DB_TYPE_RAW || kind == oracledb::DB_TYPE_LONG_RAW;
        self.0.checked(if is_raw {
            self.1.get(at)
        } else {
            self.1.get::<Option<&str>>(at).map(|text| text.map(str::as_bytes))
        })
    }

    fn large(&mut self, at: usize, is_text: bool) -> Got<Vec<u8>> {
        self.0.checked(if is_text {
            self.1.take::<Option<String>>(at).map(|text| text.map(Vec::from))
        } else {
            self.1.take(at)
        })
    }
}

fn failure(address: &str, error: &Error) -> Failure {
    let (source, said) = (System::Source, format!("Oracle at {address}: {error}"));
    match error.kind() {
        ErrorKind::DbError(error) => classify(address, error.code() as u32, error.message()),
        ErrorKind::InvalidEncodedString => classify(address, INVALID_TEXT, "text that is not valid UTF-8"),
        ErrorKind::CallTimeoutExceeded => source.timeout(format!("Oracle at {address} did not answer in time")).into(),
        // A listener does not know a service while its database is starting.
        ErrorKind::DeadConnection
        | ErrorKind::StreamOperation
        | ErrorKind::NotConnected
        | ErrorKind::UnableToRecover
        | ErrorKind::InvalidServiceName(..)
        | ErrorKind::ListenerRefusedConnection(..)
        | ErrorKind::UnexpectedRefuse(_) => source.unreachable(said).into(),
        _ => source.refused(said).into(),
    }
}
