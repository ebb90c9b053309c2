use super::Sqlite;
use orcaferry_api::catalog::{Described, ForeignKey};
use orcaferry_api::{Row, TableName};
use orcaferry_sql::catalog::Catalog;
use orcaferry_sql::{Database, Failure, Session, Statement};

impl Catalog for Sqlite {
    fn tables(&self, session: &mut dyn Session, _: Option<&str>) -> Result<Vec<TableName>, Failure> {
        let sql = "SELECT name FROM pragma_table_list WHERE schema = 'main' AND type = 'table' \
                   AND name NOT GLOB 'sqlite_*'";
        let rows = session.rows(&Statement::new(sql, &[Statement::TEXT]))?;
        Ok(rows.iter().filter_map(|row| Some(TableName { owner: None, name: row[0].parse()? })).collect())
    }

    fn annotate(&self, session: &mut dyn Session, tables: &mut [Described]) -> Result<(), Failure> {
        let sql = "SELECT id, \"table\", \"from\", \"to\" FROM pragma_foreign_key_list(?1) ORDER BY id, seq";
        let key = |parts: &[Row]| {
            let names = |at: usize| parts.iter().filter_map(|part| part[at].parse()).collect();
            let parent = TableName { owner: None, name: parts[0][1].parse().unwrap_or_default() };
            ForeignKey { columns: names(2), parent, parent_columns: names(3) }
        };
        for table in tables {
            let name = &table.schema.table;
            let parts = session.rows(&Statement::new(sql, &[Statement::TEXT; 4]).bind_texts(&[&name.name]))?;
            table.foreign_keys = parts.chunk_by(|a, b| a[0] == b[0]).map(key).collect();
            table.rows = self.facts(session, name)?.rows;
        }
        Ok(())
    }
}
