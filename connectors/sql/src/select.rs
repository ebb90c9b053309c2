//! The queries on a source table. Names are always quoted, and values always bound.

use crate::{Dialect, Statement, Typed};
use orcaferry_api::{Chunk, Column, Filter, Result, Row, Schema, Select, System, TableName, Type, Value};
use std::collections::BTreeMap;

/// The lengths that an IN list is padded to, so that the server parses few statements. Oracle allows 1,000 items.
const LIST_LENGTHS: [usize; 5] = [1, 8, 32, 200, 1000];

/// SQLite takes 32,766 binds in a statement, and Oracle twice as many.
const MOST_BINDS: usize = 32_000;

/// A chunk's first rows can lie behind many empty blocks.
const SCAN_PATIENCE: u32 = 10;

const BY_ROWID: &str = "/*+ ROWID(t) NO_PARALLEL(t) */ ";

pub fn quoted(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}

pub fn qualified(table: &TableName) -> String {
    match &table.owner {
        Some(owner) => format!("{}.{}", quoted(owner), quoted(&table.name)),
        None => quoted(&table.name),
    }
}

/// A query in the place of a table. It may end in a comment.
pub fn enclosed(query: &str) -> String {
    format!("({}\n)", query.trim().trim_end_matches(';'))
}

/// In quotes, ROWID would name a real column. SQLite lets a real one have the bare name too, and has another.
pub fn column_name(column: &Column) -> String {
    match column.ty {
        _ if !column.is_rowid() => quoted(&column.name),
        Type::Number => "_rowid_".into(),
        _ => "ROWID".into(),
    }
}

fn reference(schema: &Schema, column: usize) -> String {
    format!("t.{}", column_name(&schema.columns[column]))
}

struct Conditions<'a> {
    dialect: &'a dyn Dialect,
    terms: Vec<String>,
    binds: Vec<Typed>,
}

impl<'a> Conditions<'a> {
    fn new(dialect: &'a dyn Dialect) -> Self {
        Self { dialect, terms: Vec::new(), binds: Vec::new() }
    }

    fn bind(&mut self, ty: Type, value: Value) -> String {
        self.binds.push((ty, value));
        self.dialect.bind(self.binds.len(), ty)
    }

    fn compare(&mut self, reference: &str, operator: &str, ty: Type, value: &Option<Value>) {
        if let Some(value) = value {
            let bind = self.bind(ty, value.clone());
            self.terms.push(format!("{reference} {operator} {bind}"));
        }
    }

    fn clause(&self) -> String {
        if self.terms.is_empty() { String::new() } else { format!(" WHERE {}", self.terms.join(" AND ")) }
    }
}

/// The statements whose rows together answer a select. Here and below, `table` is the SQL that names the rows.
pub(crate) fn statements(dialect: &dyn Dialect, table: &str, select: &Select) -> Result<Vec<Statement>> {
    let Select { schema, columns, filter } = select;
    let output = |&at: &usize| dialect.output(&schema.table, &reference(schema, at), &schema.columns[at]);
    let list = columns.iter().map(output).collect::<Vec<_>>().join(", ");
    let statement = |hint: &str, partition: &str, conditions: Conditions, patience| Statement {
        sql: format!("SELECT {hint}{list} FROM {table}{partition} t{}", conditions.clause()),
        binds: conditions.binds,
        outputs: columns.iter().map(|&at| schema.columns[at].ty).collect(),
        patience,
    };
    Ok(match filter {
        Filter::Keys { columns, keys } => {
            lookups(dialect, schema, columns, keys).map(|conditions| statement("", "", conditions, 1)).collect()
        }
        Filter::Sample(one_in) => {
            let ((clause, term), mut conditions) = (dialect.sample(*one_in), Conditions::new(dialect));
            conditions.terms.extend(Some(term).filter(|term| !term.is_empty()));
            vec![statement("", &clause, conditions, SCAN_PATIENCE)]
        }
        Filter::Chunk(chunk) => {
            let (hint, partition) = match chunk {
                Chunk::Segment { partition, subpartition, from, to, .. } => {
                    let word = if *subpartition { "SUBPARTITION" } else { "PARTITION" };
                    let clause = partition.as_ref().map(|name| format!(" {word} ({})", quoted(name)));
                    (if from.is_some() || to.is_some() { BY_ROWID } else { "" }, clause.unwrap_or_default())
                }
                Chunk::Range { column, .. }
                    if schema.position(column).is_some_and(|at| schema.columns[at].is_rowid()) =>
                {
                    (BY_ROWID, String::new())
                }
                _ => ("", String::new()),
            };
            vec![statement(hint, &partition, bounds(dialect, schema, chunk)?, SCAN_PATIENCE)]
        }
    })
}

fn bounds<'a>(dialect: &'a dyn Dialect, schema: &Schema, chunk: &Chunk) -> Result<Conditions<'a>> {
    let find = |name: &str| {
        let gone = || System::Source.stale(format!("{} has lost its column {name}", schema.table));
        schema.position(name).map(|at| (reference(schema, at), schema.columns[at].ty)).ok_or_else(gone)
    };
    let mut conditions = Conditions::new(dialect);
    match chunk {
        Chunk::Whole => {}
        Chunk::Nulls { column } => conditions.terms.push(format!("{} IS NULL", find(column)?.0)),
        Chunk::Range { column, from, to } => {
            let (reference, ty) = find(column)?;
            conditions.compare(&reference, ">=", ty, from);
            conditions.compare(&reference, "<", ty, to);
        }
        Chunk::Segment { from, to, .. } => {
            for (operator, rowid) in [(">=", from), ("<", to)] {
                if let Some(rowid) = rowid {
                    let bind = conditions.bind(Statement::TEXT, Value::string(rowid));
                    conditions.terms.push(format!("t.ROWID {operator} CHARTOROWID({bind})"));
                }
            }
        }
    }
    Ok(conditions)
}

/// IN never matches NULL, so keys are grouped by which of their parts are NULL.
fn lookups<'a>(
    dialect: &'a dyn Dialect,
    schema: &Schema,
    columns: &[usize],
    keys: &[Row],
) -> impl Iterator<Item = Conditions<'a>> {
    let mut by_nulls: BTreeMap<Vec<bool>, Vec<&Row>> = BTreeMap::new();
    for key in keys.iter().filter(|key| key.iter().all(Value::is_readable)) {
        by_nulls.entry(key.iter().map(|value| *value == Value::Null).collect()).or_default().push(key);
    }
    let ty = |part: usize| schema.columns[columns[part]].ty;
    let mut all = Vec::new();
    for (nulls, keys) in by_nulls {
        let (null, present): (Vec<usize>, Vec<usize>) = (0..columns.len()).partition(|&part| nulls[part]);
        let compared = |&part: &usize| dialect.compared(&reference(schema, columns[part]), ty(part));
        let left = present.iter().map(compared).collect::<Vec<_>>().join(", ");
        let longest = LIST_LENGTHS.into_iter().rfind(|length| length * present.len() <= MOST_BINDS).unwrap_or(1);
        for keys in keys.chunks(longest) {
            let mut conditions = Conditions::new(dialect);
            conditions.terms.extend(null.iter().map(|&part| format!("{} IS NULL", reference(schema, columns[part]))));
            let length = LIST_LENGTHS.into_iter().find(|&length| length >= keys.len()).unwrap_or(keys.len());
            let mut item = |key: &&Row| {
                present.iter().map(|&part| conditions.bind(ty(part), key[part].clone())).collect::<Vec<_>>().join(", ")
            };
            let items: Vec<String> = keys.iter().cycle().take(length).map(&mut item).collect();
            conditions.terms.extend(match present.len() {
                0 => None,
                1 => Some(format!("{left} IN ({})", items.join(", "))),
                _ => Some(format!("({left}) IN ({})", dialect.tuples(&format!("({})", items.join("), ("))))),
            });
            all.push(conditions);
        }
    }
    all.into_iter()
}

/// Every `rows`th value of a column, in its order.
pub(crate) fn bounds_by_key(
    dialect: &dyn Dialect,
    table: &str,
    schema: &Schema,
    column: usize,
    rows: u64,
) -> Statement {
    let column = &schema.columns[column];
    let output = dialect.output(&schema.table, "t.k", column);
    Statement::new(dialect.every_nth(table, &column_name(column), &output, rows), &[column.ty]).slow()
}

pub(crate) fn count_after(
    dialect: &dyn Dialect,
    table: &str,
    schema: &Schema,
    column: usize,
    after: &Option<Value>,
) -> Statement {
    let mut conditions = Conditions::new(dialect);
    conditions.compare(&reference(schema, column), ">", schema.columns[column].ty, after);
    let all = count(table);
    Statement { sql: format!("{}{}", all.sql, conditions.clause()), binds: conditions.binds, ..all }
}

pub(crate) fn count(table: &str) -> Statement {
    Statement::new(format!("SELECT COUNT(*) FROM {table} t"), &[Type::Number]).slow()
}

/// The number of values without a NULL that more than one row has.
pub(crate) fn duplicates(table: &str, schema: &Schema, columns: &[usize]) -> Statement {
    let references: Vec<String> = columns.iter().map(|&at| reference(schema, at)).collect();
    let groups = format!(
        "SELECT COUNT(*) n FROM {table} t WHERE {} IS NOT NULL GROUP BY {} HAVING COUNT(*) > 1",
        references.join(" IS NOT NULL AND "),
        references.join(", ")
    );
    Statement::new(format!("SELECT COUNT(*) FROM ({groups}) g"), &[Type::Number]).slow()
}
