//! The two drivers. Only their calls differ: logging in, fetching and decoding follow the same rules.

mod instant_client;
mod login;
mod thin;
mod values;

pub use login::Logins;

use crate::Login;
use orcaferry_api::{Column, Row, Type, row_bytes};
use orcaferry_sql::{Failure, Session, Statement, enclosed};
use std::collections::HashMap;
use std::ops::ControlFlow;
use std::sync::Arc;
use std::time::Duration;
use values::{Bind, Fetched};

/// Before 23ai the thin driver parses a reply again after each packet, so a long reply costs its length squared.
const REPLY_BYTES: u32 = 256 << 10;

/// Small LOBs can be followed by large ones, which all come in one reply.
const MOST_LOB_ROWS: u32 = 32;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Kind {
    /// Oracle's own pure-Rust driver, which needs no client library.
    #[default]
    Thin,
    InstantClient,
}

type EachRow<'a> = &'a mut dyn FnMut(&mut dyn Fetched) -> Result<ControlFlow<()>, Failure>;

/// One driver's connection. What changes data also commits.
trait Connection: Send {
    fn allow(&self, silence: Duration) -> Result<(), Failure>;
    fn query(&self, sql: &str, binds: &[Bind], rows_a_fetch: u32, each: EachRow) -> Result<(), Failure>;
    fn execute(&self, sql: &str, binds: &[Bind]) -> Result<(), Failure>;
    fn execute_each(&self, sql: &str, pairs: &[[i64; 2]]) -> Result<(), Failure>;
    /// The name and the declared type of each column of a result.
    fn describe(&self, sql: &str) -> Result<Vec<(String, String)>, Failure>;
    /// Whether the last reply was read to its end.
    fn is_in_step(&self) -> bool;
}

struct DriverSession {
    connection: Box<dyn Connection>,
    login: Arc<Login>,
    /// For the outputs of each query with LOBs, the mean bytes of a row when it last ran.
    large_rows: HashMap<Vec<Type>, u32>,
}

impl DriverSession {
    fn open(login: Arc<Login>) -> Result<Self, Failure> {
        let folds = login.user == login.user.to_ascii_uppercase();
        let user = if folds { login.user.clone() } else { orcaferry_sql::quoted(&login.user) };
        let connection: Box<dyn Connection> = match login.driver {
            Kind::Thin => Box::new(thin::Thin::open(&login, &user)?),
            Kind::InstantClient => Box::new(instant_client::InstantClient::open(&login, &user)?),
        };
        Ok(Self { connection, login, large_rows: HashMap::new() })
    }

    /// Gives the statement's binds.
    fn prepare(&self, statement: &Statement) -> Result<Vec<Bind>, Failure> {
        self.connection.allow(self.login.timeout * statement.patience)?;
        Ok(statement.binds.iter().map(values::encode).collect())
    }

    /// As many rows as make a reply of about the right size. Only the last read can tell how large LOBs are.
    fn rows_a_fetch(&self, outputs: &[Type]) -> u32 {
        let usual = |ty: &Type| match *ty {
            Type::Varchar { width, .. } | Type::Raw { width } => width.min(200) + 2,
            Type::Char { width, .. } => width + 2,
            _ => 12,
        };
        let mut bytes: u32 = outputs.iter().map(usual).sum();
        let mut most = 2000;
        if outputs.iter().any(|ty| ty.is_large()) {
            bytes += self.large_rows.get(outputs).copied().unwrap_or(REPLY_BYTES / 4);
            most = MOST_LOB_ROWS;
        }
        (REPLY_BYTES / bytes.max(1)).clamp(1, most)
    }
}

/// A result does not say whether a length counts bytes or characters. So a width allows for either, and a CHAR is read
/// as the text that it is, since its padding could not be restored.
fn result_column(name: &str, declared: &str) -> Column {
    let column = Column::declared(name, declared, true);
    match column.ty {
        Type::Varchar { national, width } | Type::Char { national, width } => {
            Column { ty: Type::Varchar { national, width: (width * 4).min(4000).max(width) }, ..column }
        }
        _ => column,
    }
}

impl Session for DriverSession {
    fn query(&mut self, statement: &Statement, each: &mut dyn FnMut(Row) -> ControlFlow<()>) -> Result<(), Failure> {
        let (outputs, (mut count, mut bytes)) = (&statement.outputs, (0, 0));
        let large = outputs.iter().any(|ty| ty.is_large());
        self.connection.query(
            &statement.sql,
            &self.prepare(statement)?,
            self.rows_a_fetch(outputs),
            &mut |fetched| {
                let row = values::decode(fetched, outputs)?;
                if large {
                    (count, bytes) = (count + 1, bytes + row_bytes(&row));
                }
                Ok(each(row))
            },
        )?;
        self.large_rows.extend(bytes.checked_div(count).map(|mean| (outputs.clone(), mean as u32)));
        Ok(())
    }

    fn execute(&mut self, statement: &Statement) -> Result<(), Failure> {
        self.connection.execute(&statement.sql, &self.prepare(statement)?)
    }

    fn execute_each(&mut self, sql: &str, pairs: &[[i64; 2]]) -> Result<(), Failure> {
        self.connection.allow(self.login.timeout)?;
        self.connection.execute_each(sql, pairs)
    }

    fn describe(&mut self, query: &str) -> Result<Vec<Column>, Failure> {
        self.connection.allow(self.login.timeout)?;
        let columns = self.connection.describe(&format!("SELECT * FROM {} t WHERE 1 = 0", enclosed(query)))?;
        Ok(columns.iter().map(|(name, declared)| result_column(name, declared)).collect())
    }

    fn is_usable(&self) -> bool {
        self.connection.is_in_step()
    }
}
