use crate::{CaptureNames, Preset};
use orcaferry_api::{
    CaptureState, Chunk, Column, Error, Facts, Logged, Part, Plan, Row, Schema, Scripts, Storage, System, TableName,
    Type, Value,
};
use std::ops::ControlFlow;
use std::time::Duration;

/// One connection. Its calls block.
pub trait Session: Send {
    fn query(&mut self, statement: &Statement, each: &mut dyn FnMut(Row) -> ControlFlow<()>) -> Result<(), Failure>;

    /// Runs a statement that returns no rows, and commits.
    fn execute(&mut self, statement: &Statement) -> Result<(), Failure>;

    /// Runs a statement once for each pair of binds, and commits.
    fn execute_each(&mut self, sql: &str, pairs: &[[i64; 2]]) -> Result<(), Failure>;

    /// The columns of a query's result.
    fn describe(&mut self, _query: &str) -> Result<Vec<Column>, Failure> {
        Err(System::Source.refused("this driver cannot describe a query").into())
    }

    /// False once a call has ended in the middle of a reply, so that the next would read the rest of it.
    fn is_usable(&self) -> bool {
        true
    }
}

impl dyn Session + '_ {
    pub fn rows(&mut self, statement: &Statement) -> Result<Vec<Row>, Failure> {
        let mut rows = Vec::new();
        self.query(statement, &mut |row| {
            rows.push(row);
            ControlFlow::Continue(())
        })?;
        Ok(rows)
    }
}

/// A value to bind, with the type of the column that it is compared with.
pub type Typed = (Type, Value);

#[derive(Clone, Debug)]
pub struct Statement {
    pub sql: String,
    pub binds: Vec<Typed>,
    /// The type of each value in a result row.
    pub outputs: Vec<Type>,
    /// How many times the usual time-out the server may stay silent.
    pub patience: u32,
}

impl Statement {
    pub const TEXT: Type = Type::Varchar { national: false, width: 128 };

    pub fn new(sql: impl Into<String>, outputs: &[Type]) -> Self {
        Self { sql: sql.into(), binds: Vec::new(), outputs: outputs.to_vec(), patience: 1 }
    }

    pub fn bind_texts(mut self, texts: &[&str]) -> Self {
        self.binds.extend(texts.iter().map(|text| (Self::TEXT, Value::string(text))));
        self
    }

    /// For a statement that may read a whole table before it answers.
    pub fn slow(self) -> Self {
        Self { patience: 720, ..self }
    }
}

/// An error, with the database's own number for it where it has one.
#[derive(Clone, Debug)]
pub struct Failure {
    pub code: Option<u32>,
    pub error: Error,
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self { code: None, error }
    }
}

/// The few places where one database's SQL differs from another's. The table of a query is always called `t`.
pub trait Dialect {
    /// The placeholder for the `number`th bind, counted from 1, as a value that compares with a column of this type.
    fn bind(&self, number: usize, ty: Type) -> String;

    /// What to select in order to read `reference`, which is this column or a copy of it.
    fn output(&self, table: &TableName, reference: &str, column: &Column) -> String;

    /// What to compare with a bind in order to find a value of this column.
    fn compared(&self, reference: &str, ty: Type) -> String;

    /// The right side of IN for several columns, from tuples that are already in brackets.
    fn tuples(&self, tuples: &str) -> String;

    /// A query for the first `count` rows of an ordered one, whose table is again `t`.
    fn first(&self, outputs: &str, ordered: &str, count: usize) -> String;

    /// A query for every `step`th value of a table's column that is not NULL, in order. `output` reads `t.k`.
    fn every_nth(&self, table: &str, column: &str, output: &str, step: u64) -> String;

    /// What follows the table's name, and a condition, to read about one row in so many. Either may be empty.
    fn sample(&self, one_in: u64) -> (String, String);

    /// The time now, in UTC.
    fn now(&self) -> &'static str;
}

pub trait Database: Dialect + Send + Sync + 'static {
    fn connect(&self) -> Result<Box<dyn Session>, Failure>;

    fn describe(&self, session: &mut dyn Session, table: &TableName) -> Result<Option<Schema>, Failure>;

    /// The columns that [`Self::describe`] would give, for less work.
    fn columns(&self, session: &mut dyn Session, table: &TableName) -> Result<Vec<Column>, Failure> {
        Ok(self.describe(session, table)?.map(|schema| schema.columns).unwrap_or_default())
    }

    fn storage(&self, session: &mut dyn Session, table: &TableName) -> Result<Storage, Failure>;

    fn facts(&self, session: &mut dyn Session, table: &TableName) -> Result<Facts, Failure>;

    fn oldest_transaction(&self, _session: &mut dyn Session) -> Result<Option<Duration>, Failure> {
        Ok(None)
    }

    /// [`Chunk::Segment`]s, where the table's storage is in sight and its rows stay where they are.
    fn segments(&self, _session: &mut dyn Session, _schema: &Schema, _rows: u64) -> Result<Option<Plan>, Failure> {
        Ok(None)
    }

    /// Fails if the rows of a chunk that was just read may have moved since it was planned.
    fn confirm(&self, _session: &mut dyn Session, _schema: &Schema, _chunk: &Chunk) -> Result<(), Failure> {
        Ok(())
    }

    /// A last word on a read that failed.
    fn read_failed(&self, _schema: &Schema, _statement: &Statement, failure: Failure) -> Failure {
        failure
    }

    /// Why a change table of the database's own making must not be read, if it must not.
    fn unfit_log(
        &self,
        _session: &mut dyn Session,
        _table: &TableName,
        log: &TableName,
        _preset: Preset,
    ) -> Result<Option<String>, Failure> {
        Ok(Some(format!("only Oracle has a change table such as {log}: take out `preset`")))
    }

    /// Gives back what a change table's deleted rows still take, where the database does not by itself.
    fn tidy(&self, _session: &mut dyn Session, _queue: &TableName) {}

    /// The schema that holds the capture objects.
    fn capture_owner(&self) -> Option<String>;

    fn trigger_state(&self, session: &mut dyn Session, names: &CaptureNames) -> Result<CaptureState, Failure>;

    /// See [`orcaferry_api::Capture::install`].
    fn install(&self, session: &mut dyn Session, names: &CaptureNames, table: &Logged) -> Result<(), Failure>;

    fn remove(&self, session: &mut dyn Session, names: &CaptureNames, part: Part) -> Result<(), Failure>;

    /// See [`orcaferry_api::Capture::barrier`].
    fn barrier(&self, session: &mut dyn Session, table: &TableName) -> Result<(), Failure>;

    fn scripts(&self, tables: &[(CaptureNames, &Logged)]) -> Scripts;
}
