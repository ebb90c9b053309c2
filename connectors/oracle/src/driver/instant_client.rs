//! The `oracle` crate, which loads Oracle's Instant Client when it first connects.

use super::values::{Bind, Fetched, Got};
use super::{Connection, EachRow};
use crate::Login;
use crate::errors::classify;
use oracle::sql_type::{InnerValue, OracleType, Timestamp, ToSql};
use oracle::{Error, SqlValue};
use orcaferry_api::{System, Time, Value};
use orcaferry_sql::Failure;
use secrecy::ExposeSecret;
use std::time::Duration;

pub(super) struct InstantClient {
    connection: oracle::Connection,
    address: String,
}

impl InstantClient {
    pub fn open(login: &Login, user: &str) -> Result<Self, Failure> {
        let open = || {
            let connection = oracle::Connection::connect(user, login.password.expose_secret(), &login.address)?;
            connection.set_module("orcaferry").map(|()| connection)
        };
        Ok(Self {
            connection: open().map_err(|error| failure(&login.address, &error))?,
            address: login.address.clone(),
        })
    }

    fn checked<T>(&self, result: Result<T, Error>) -> Result<T, Failure> {
        result.map_err(|error| failure(&self.address, &error))
    }
}

/// The crate's own types for text and times are national and zoned, and a column that is compared with those is converted,
/// and loses its index.
fn with_binds<T>(binds: &[Bind], call: impl FnOnce(&[&dyn ToSql]) -> Result<T, Error>) -> Result<T, Error> {
    let own = |bind: &Bind| -> Result<(Box<dyn ToSql>, OracleType), Error> {
        let stamp = |Time { year, month, day, hour, minute, second, nanosecond, .. }| {
            Timestamp::new(year.into(), month.into(), day.into(), hour.into(), minute.into(), second.into(), nanosecond)
        };
        Ok(match bind {
            Bind::Bytes(bytes) => (Box::new(bytes.clone()), OracleType::Raw(bytes.len().max(1) as u32)),
            Bind::Text(text) => (Box::new(text.clone()), OracleType::Varchar2(text.len() as u32)),
            Bind::Time(time) => (Box::new(time.map(stamp).transpose()?), OracleType::Timestamp(9)),
        })
    };
    let owned = binds.iter().map(own).collect::<Result<Vec<_>, _>>()?;
    let typed: Vec<Typed> = owned.iter().map(|(value, ty)| Typed(&**value, ty)).collect();
    call(&typed.iter().map(|bind| bind as _).collect::<Vec<_>>())
}

struct Typed<'a>(&'a dyn ToSql, &'a OracleType);

impl ToSql for Typed<'_> {
    fn oratype(&self, _: &oracle::Connection) -> Result<OracleType, Error> {
        Ok(self.1.clone())
    }

    fn to_sql(&self, value: &mut SqlValue) -> Result<(), Error> {
        self.0.to_sql(value)
    }
}

impl Connection for InstantClient {
    fn allow(&self, silence: Duration) -> Result<(), Failure> {
        self.checked(self.connection.set_call_timeout(Some(silence)))
    }

    fn query(&self, sql: &str, binds: &[Bind], rows: u32, each: EachRow) -> Result<(), Failure> {
        let mut statement = self.checked(self.connection.statement(sql).fetch_array_size(rows).build())?;
        for row in self.checked(with_binds(binds, |binds| statement.query(binds)))? {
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
        let run = || {
            let mut batch = self.connection.batch(sql, pairs.len()).build()?;
            pairs.iter().try_for_each(|[first, second]| batch.append_row(&[first, second]))?;
            batch.execute()?;
            self.connection.commit()
        };
        self.checked(run())
    }

    fn describe(&self, sql: &str) -> Result<Vec<(String, String)>, Failure> {
        let mut statement = self.checked(self.connection.statement(sql).lob_locator().build())?;
        let rows = self.checked(statement.query(&[]))?;
        let declared = |ty: &OracleType| if *ty == OracleType::Xml { "XMLTYPE".to_owned() } else { ty.to_string() };
        Ok(rows.column_info().iter().map(|column| (column.name().to_owned(), declared(column.oracle_type()))).collect())
    }

    /// The library reads every reply whole, or else closes the connection, which is an error that is retried.
    fn is_in_step(&self) -> bool {
        true
    }
}

struct Row<'a>(&'a InstantClient, oracle::Row);

impl Fetched for Row<'_> {
    fn number(&self, at: usize) -> Got<Value> {
        Ok(self.0.checked(self.1.get::<_, Option<String>>(at))?.map(|digits| Value::decimal(&digits)))
    }

    fn float(&self, at: usize) -> Got<f32> {
        self.0.checked(self.1.get(at))
    }

    fn double(&self, at: usize) -> Got<f64> {
        self.0.checked(self.1.get(at))
    }

    fn time(&self, at: usize) -> Got<Time> {
        Ok(self.0.checked(self.1.get::<_, Option<Timestamp>>(at))?.map(in_utc))
    }

    /// The crate's own text would have invalid bytes replaced without a word.
    fn bytes(&self, at: usize) -> Got<&[u8]> {
        let value = &self.1.sql_values()[at];
        if self.0.checked(value.is_null())? {
            return Ok(None);
        }
        match self.0.checked(value.as_inner_value())? {
            InnerValue::Char(bytes) | InnerValue::Raw(bytes) => Ok(Some(bytes)),
            _ => Err(System::Source
                .refused(format!("Oracle at {} sent a value that is not of its column's type", self.0.address))
                .into()),
        }
    }

    /// A LOB is fetched as a LONG.
    fn large(&mut self, at: usize, _: bool) -> Got<Vec<u8>> {
        Ok(self.bytes(at)?.map(<[u8]>::to_vec))
    }
}

/// The crate gives a zoned time's wall clock.
fn in_utc(stamp: Timestamp) -> Time {
    let [month, day, hour, minute, second] =
        [stamp.month(), stamp.day(), stamp.hour(), stamp.minute(), stamp.second()].map(|field| field as u8);
    let wall = Time {
        year: stamp.year() as i16,
        month,
        day,
        hour,
        minute,
        second,
        nanosecond: stamp.nanosecond(),
        offset: None,
    };
    let offset = jiff::SignedDuration::from_secs(stamp.tz_offset().into());
    let Some(utc) = wall.civil().filter(|_| !offset.is_zero()).and_then(|wall| wall.checked_sub(offset).ok()) else {
        return wall;
    };
    let [month, day, hour, minute, second] =
        [utc.month(), utc.day(), utc.hour(), utc.minute(), utc.second()].map(|field| field as u8);
    Time { year: utc.year(), month, day, hour, minute, second, ..wall }
}

/// ODPI-C has numbers of its own for what it makes of some of Oracle's errors.
fn failure(address: &str, error: &Error) -> Failure {
    let (source, text) =
        (System::Source, error.db_error().map_or_else(|| error.to_string(), |error| error.message().to_owned()));
    let said = format!("Oracle at {address}: {}", text.lines().next().unwrap_or_default());
    match (error.dpi_code(), error.oci_code()) {
        (Some(1010 | 1080), _) => source.unreachable(said).into(),
        (Some(1067), _) => source.timeout(said).into(),
        (Some(1047 | 1050 | 1072), _) => {
            source.refused(format!("{said}; install Instant Client 19, and put its folder on LD_LIBRARY_PATH")).into()
        }
        (_, Some(code)) => classify(address, code as u32, &text),
        _ => source.refused(said).into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use oracle::DbError;
    use orcaferry_api::Next;

    #[test]
    fn a_zoned_time_is_given_in_utc() {
        let stamp = Timestamp::new(2024, 3, 1, 7, 8, 9, 5).unwrap();
        let spelled = |stamp| Value::time(in_utc(stamp)).text().unwrap().to_owned();
        assert_eq!(spelled(stamp), "2024-03-01 07:08:09.000000005");
        assert_eq!(spelled(stamp.and_tz_hm_offset(8, 30).unwrap()), "2024-02-29 22:38:09.000000005");
    }

    #[test]
    #[allow(deprecated)]
    fn a_connection_that_the_library_has_closed_is_retried() {
        let closed = Error::DpiError(DbError::new(0, 0, "DPI-1080: connection was closed by ORA-3113", "", ""));
        let denied = Error::OciError(DbError::new(1017, 0, "ORA-01017: invalid username/password", "", ""));
        assert_eq!([closed, denied].map(|error| failure("db", &error).error.next), [Next::Retry, Next::Stop]);
    }
}
