//! A whole schema from the dictionary, by views that every account may read.

use crate::Oracle;
use crate::dictionary::text;
use crate::errors::{NO_SUCH_COLUMN, if_in_reach};
use orcaferry_api::catalog::{Described, ForeignKey};
use orcaferry_api::{Next, Row, TableName, Type};
use orcaferry_sql::catalog::Catalog;
use orcaferry_sql::{Failure, Session, Statement, qualified};
use std::collections::HashMap;
use std::ops::ControlFlow;

const TEXT: Type = Statement::TEXT;
const COMMENT: Type = Type::Varchar { national: false, width: 4000 };
/// A table without statistics is counted only so far, which bounds the load.
const MOST_COUNTED: u64 = 100_000;
/// How the tables begin that Oracle keeps for the recycle bin, materialized view logs, text indexes and queues.
const INTERNAL: [&str; 6] = ["BIN$", "MLOG$_", "RUPD$_", "DR$", "AQ$", "SYS_IOT_OVER_"];

fn of_owner(session: &mut dyn Session, owner: &str, sql: &str, outputs: &[Type]) -> Result<Vec<Row>, Failure> {
    session.rows(&Statement { patience: 20, ..Statement::new(sql, outputs).bind_texts(&[owner]) })
}

impl Catalog for Oracle {
    fn tables(&self, session: &mut dyn Session, owner: Option<&str>) -> Result<Vec<TableName>, Failure> {
        let owner = owner.unwrap_or(&self.user);
        let all = "SELECT table_name FROM all_tables WHERE owner = :1";
        let plain = format!("{all} AND temporary = 'N' AND nested = 'NO' AND secondary = 'N'");
        let rows = match of_owner(session, owner, &plain, &[TEXT]) {
            Err(Failure { code: Some(NO_SUCH_COLUMN), .. }) => of_owner(session, owner, all, &[TEXT]),
            other => other,
        }?;
        let sql = "SELECT mview_name FROM all_mviews WHERE owner = :1";
        let views = if_in_reach(of_owner(session, owner, sql, &[TEXT]))?.unwrap_or_default();
        let names = rows.iter().filter(|row| !views.contains(row)).map(|row| text(&row[0]));
        let names = names.filter(|name| !INTERNAL.iter().any(|start| name.starts_with(start)));
        Ok(names.map(|name| TableName { owner: Some(owner.to_owned()), name: name.to_owned() }).collect())
    }

    fn annotate(&self, session: &mut dyn Session, tables: &mut [Described]) -> Result<(), Failure> {
        let Some(owner) = tables.first().and_then(|table| table.schema.table.owner.clone()) else { return Ok(()) };
        let mut by_name: HashMap<String, &mut Described> =
            tables.iter_mut().map(|table| (table.schema.table.name.clone(), table)).collect();
        // Each query gives a table's name first.
        let mut each = |sql: &str, outputs: &[Type], take: fn(&mut Described, &[Row])| {
            let rows = if_in_reach(of_owner(session, &owner, sql, outputs))?.unwrap_or_default();
            for rows in rows.chunk_by(|a, b| a[0] == b[0]) {
                by_name.get_mut(text(&rows[0][0])).into_iter().for_each(|table| take(table, rows));
            }
            Ok::<(), Failure>(())
        };
        let sql = "SELECT c.table_name, c.constraint_name, k.column_name, p.owner, p.table_name, p.column_name \
                   FROM all_constraints c \
                   JOIN all_cons_columns k ON k.owner = c.owner AND k.constraint_name = c.constraint_name \
                   JOIN all_cons_columns p ON p.owner = c.r_owner AND p.constraint_name = c.r_constraint_name \
                   AND p.position = k.position \
                   WHERE c.owner = :1 AND c.constraint_type = 'R' ORDER BY c.table_name, c.constraint_name, k.position";
        each(sql, &[TEXT; 6], |table, rows| {
            table.foreign_keys = rows.chunk_by(|a, b| a[1] == b[1]).map(foreign_key).collect();
        })?;
        let sql = "SELECT table_name, comments FROM all_tab_comments WHERE owner = :1 AND comments IS NOT NULL";
        each(sql, &[TEXT, COMMENT], |table, rows| table.comment = text(&rows[0][1]).to_owned())?;
        let sql = "SELECT table_name, column_name, comments FROM all_col_comments \
                   WHERE owner = :1 AND comments IS NOT NULL";
        each(sql, &[TEXT, TEXT, COMMENT], |table, rows| {
            for row in rows {
                if let Some(at) = table.schema.position(text(&row[1])) {
                    table.column_comments[at] = text(&row[2]).to_owned();
                }
            }
        })?;
        let sql = "SELECT table_name, num_rows FROM all_tables WHERE owner = :1";
        each(sql, &[TEXT, Type::Number], |table, rows| table.rows = rows[0][1].parse())?;

        for table in tables.iter_mut().filter(|table| table.rows.is_none()) {
            let sql = format!("SELECT 1 FROM {} WHERE ROWNUM <= {MOST_COUNTED}", qualified(&table.schema.table));
            let mut rows = 0;
            let read = session.query(&Statement::new(sql, &[Type::Number]), &mut |_| {
                rows += 1;
                ControlFlow::Continue(())
            });
            // A table that cannot be read, such as an external one without its file, can still be planned.
            match read {
                Err(failure) if failure.error.next == Next::Retry => return Err(failure),
                read => table.rows = (read.is_ok() && rows < MOST_COUNTED).then_some(rows),
            }
        }
        Ok(())
    }
}

fn foreign_key(parts: &[Row]) -> ForeignKey {
    let names = |at: usize| parts.iter().map(|part| text(&part[at]).to_owned()).collect();
    let parent = TableName { owner: Some(text(&parts[0][3]).to_owned()), name: text(&parts[0][4]).to_owned() };
    ForeignKey { columns: names(2), parent, parent_columns: names(5) }
}
