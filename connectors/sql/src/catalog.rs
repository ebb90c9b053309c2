//! A whole schema, for planning.

use crate::{Database, Failure, Session};
use orcaferry_api::catalog::{Described, MAX_TABLES, is_change_table};
use orcaferry_api::{System, TableName};

pub trait Catalog: Database {
    /// The tables that an application fills. Without an owner, those of the account itself.
    fn tables(&self, session: &mut dyn Session, owner: Option<&str>) -> Result<Vec<TableName>, Failure>;

    /// Adds the foreign keys, comments and row counts to tables of one owner, as far as the database tells them.
    fn annotate(&self, session: &mut dyn Session, tables: &mut [Described]) -> Result<(), Failure>;
}

/// Uses one session, and blocks.
pub fn read(database: &dyn Catalog, owner: Option<&str>) -> Result<Vec<Described>, Failure> {
    let session = &mut *database.connect()?;
    let mut names = database.tables(session, owner)?;
    names.retain(|table| !is_change_table(&table.name));
    if names.len() > MAX_TABLES {
        let fix = "connect as an account that sees only the tables to move";
        return Err(System::Source.refused(format!("the schema has over {MAX_TABLES} tables: {fix}")).into());
    }
    let mut tables = Vec::new();
    for name in names {
        tables.extend(database.describe(session, &name)?.map(Described::new));
    }
    database.annotate(session, &mut tables)?;
    Ok(tables)
}
