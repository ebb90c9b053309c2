//! A SQLite file as the source. A column has the Oracle type that it is declared with.

mod capture;
mod catalog;
mod dictionary;
mod session;

use orcaferry_api::{CaptureState, Column, Facts, Logged, Part, Schema, Scripts, Storage, TableName, Type};
use orcaferry_sql::{CaptureNames, Database, Dialect, Failure, Session, Statement, qualified};
use std::path::PathBuf;

pub struct Sqlite {
    pub path: PathBuf,
}

impl Dialect for Sqlite {
    fn bind(&self, number: usize, _: Type) -> String {
        format!("?{number}")
    }

    fn output(&self, _: &TableName, reference: &str, _: &Column) -> String {
        reference.to_owned()
    }

    /// SQLite keeps a CHAR's padding and a time's spelling as they were typed, and would miss the row by either.
    fn compared(&self, reference: &str, ty: Type) -> String {
        match ty {
            Type::Char { .. } => format!("rtrim({reference}, ' ')"),
            _ if ty.is_time() => format!("{}({reference}, {})", session::SPELLED_TIME, ty == Type::TimestampLocalTz),
            _ => reference.to_owned(),
        }
    }

    /// The planner uses an index for a subquery, and not for a bare VALUES.
    fn tuples(&self, tuples: &str) -> String {
        format!("SELECT * FROM (VALUES {tuples})")
    }

    fn first(&self, outputs: &str, ordered: &str, count: usize) -> String {
        format!("SELECT {outputs} {ordered} LIMIT {count}")
    }

    /// OFFSET steps along the index twenty times as fast as a window function numbers it.
    fn every_nth(&self, table: &str, column: &str, output: &str, step: u64) -> String {
        let next = |condition| {
            format!(
                "(SELECT s.{column} FROM {table} s WHERE s.{column} {condition} ORDER BY 1 LIMIT 1 OFFSET {})",
                step - 1
            )
        };
        format!(
            "WITH RECURSIVE orcaferry_bounds(k) AS (SELECT {} UNION ALL SELECT {} FROM orcaferry_bounds b WHERE b.k IS NOT NULL) \
             SELECT {output} FROM orcaferry_bounds t WHERE t.k IS NOT NULL",
            next("IS NOT NULL"),
            next("> b.k")
        )
    }

    fn sample(&self, one_in: u64) -> (String, String) {
        (String::new(), format!("random() % {one_in} = 0"))
    }

    fn now(&self) -> &'static str {
        "strftime('%Y-%m-%d %H:%M:%f', 'now')"
    }
}

impl Database for Sqlite {
    fn connect(&self) -> Result<Box<dyn Session>, Failure> {
        Ok(Box::new(session::SqliteSession::open(&self.path)?))
    }

    fn describe(&self, session: &mut dyn Session, table: &TableName) -> Result<Option<Schema>, Failure> {
        dictionary::describe(session, table)
    }

    fn facts(&self, session: &mut dyn Session, table: &TableName) -> Result<Facts, Failure> {
        let count =
            session.rows(&Statement::new(format!("SELECT COUNT(*) FROM {}", qualified(table)), &[Type::Number]))?;
        Ok(Facts { rows: count.first().and_then(|row| row[0].parse()), logs_all_columns: Some(true) })
    }

    /// SQLite has no TRUNCATE, and a table that is dropped takes its triggers along.
    fn storage(&self, session: &mut dyn Session, table: &TableName) -> Result<Storage, Failure> {
        let sql = "SELECT name FROM pragma_table_xinfo(?1) WHERE dflt_value IS NOT NULL OR hidden > 1";
        let filled = session.rows(&Statement::new(sql, &[Statement::TEXT]).bind_texts(&[&table.name]))?;
        let sql = "SELECT name FROM pragma_table_list(?1) WHERE wr";
        let without_rowid = session.rows(&Statement::new(sql, &[Statement::TEXT]).bind_texts(&[&table.name]))?;
        Ok(Storage {
            moves: !without_rowid.is_empty(),
            rebuilt: Default::default(),
            segments: Some(Default::default()),
            filled: filled.iter().filter_map(|row| row[0].parse()).collect(),
        })
    }

    fn remove(&self, session: &mut dyn Session, names: &CaptureNames, part: Part) -> Result<(), Failure> {
        session.execute(&Statement::new(format!("BEGIN IMMEDIATE;\n{}COMMIT;", capture::remove(names, part)), &[]))
    }

    fn capture_owner(&self) -> Option<String> {
        None
    }

    fn trigger_state(&self, session: &mut dyn Session, names: &CaptureNames) -> Result<CaptureState, Failure> {
        capture::trigger_state(session, names)
    }

    fn install(&self, session: &mut dyn Session, names: &CaptureNames, table: &Logged) -> Result<(), Failure> {
        let script =
            format!("BEGIN IMMEDIATE;\n{}{}COMMIT;", capture::undo(names), capture::install(self, names, table));
        session.execute(&Statement::new(script, &[]))
    }

    /// SQLite has one writer at a time, so no transaction was open when the triggers were created.
    fn barrier(&self, _: &mut dyn Session, _: &TableName) -> Result<(), Failure> {
        Ok(())
    }

    fn scripts(&self, tables: &[(CaptureNames, &Logged)]) -> Scripts {
        let tables: Vec<_> = tables.iter().filter(|(_, table)| !table.columns.is_empty()).collect();
        let script = |body: String| format!("BEGIN IMMEDIATE;\n\n{body}COMMIT;\n");
        Scripts {
            install: script(tables.iter().map(|(names, table)| capture::install(self, names, table) + "\n").collect()),
            undo: script(tables.iter().map(|(names, _)| capture::undo(names) + "\n").collect()),
        }
    }
}
