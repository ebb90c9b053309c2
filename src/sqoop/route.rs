//! The one route of an import.

use super::columns::{self, Named};
use super::settings::string;
use super::{Import, Rows, refuse};
use crate::halt::Result;
use crate::mapping::Condition;
use orcaferry_api::{Schema, Type};
use orcaferry_sql::{column_name, enclosed, qualified, quoted};

/// What a query calls the ROWID of a table that has no key.
const ADDRESS: &str = "SOURCE_ROWID";

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    /// One load, in which the database does the filtering.
    Load,
    /// A job that follows the table, wherever a route without a query can say the same.
    Sync,
}

#[derive(Default)]
pub struct Route {
    source: String,
    query: Option<String>,
    condition: Option<String>,
    key: Vec<String>,
    /// `None` for all, so that a column which is added later is a cell too.
    cells: Option<Vec<String>>,
    identity: Vec<String>,
    checked: bool,
    followed: bool,
    /// Whether nothing but their values tells the rows apart.
    is_a_set: bool,
}

impl Route {
    /// Enough of one to have a table or a query described.
    pub fn bare(rows: &Rows) -> Self {
        let (source, query) = match rows {
            Rows::Table { name, .. } => (name.clone(), None),
            Rows::Query(query) => ("QUERY".to_owned(), Some(query.clone())),
        };
        Self { source, query, key: vec!["KEY".into()], ..Self::default() }
    }

    /// A query for the rows whose key could also be split in another place, if only those could make two rows collide.
    pub fn doubtful_rows(import: &Import, schema: &Schema) -> Result<Option<Rows>> {
        let key = columns::key(&import.flags, schema, &columns::read(&import.flags, schema)?)?;
        let Rows::Table { condition, .. } = &import.rows else { return Ok(None) };
        let holds = |&at: &usize| format!("INSTR({}, '_') > 0", column_name(&schema.columns[at]));
        let any = open_parts(schema, &key).iter().map(holds).collect::<Vec<_>>().join(" OR ");
        let within = condition.as_ref().map(|condition| format!(" AND {}", enclosed(condition))).unwrap_or_default();
        let query = format!("SELECT 1 AS FOUND FROM {} WHERE ({any}){within}", qualified(&schema.table));
        Ok((!any.is_empty() && held(schema, &key).is_some()).then_some(Rows::Query(query)))
    }

    /// `has_rowids` is whether a ROWID stays with its row. `is_clear` is whether there are no [`Self::doubtful_rows`].
    pub fn new(import: &Import, schema: &Schema, purpose: Purpose, has_rowids: bool, is_clear: bool) -> Result<Self> {
        let mut read = columns::read(&import.flags, schema)?;
        let key = columns::key(&import.flags, schema, &read)?;
        let names = |columns: &[Named]| columns.iter().map(|(_, name)| name.clone()).collect::<Vec<_>>();
        let cells: Vec<Named> = read.iter().filter(|it| import.key_is_cells || !key.contains(it)).cloned().collect();
        if cells.is_empty() {
            return refuse(
                "every column is in the row key, so there would be no cell: pass -D sqoop.hbase.add.row.key=true",
            );
        }
        let unique = held(schema, &key).filter(|_| is_clear || open_parts(schema, &key).is_empty());
        let mut route = Self {
            key: names(&key),
            cells: (cells.len() < schema.columns.len()).then(|| names(&cells)),
            checked: unique.is_none(),
            ..Self::bare(&import.rows)
        };
        let Rows::Table { condition, .. } = &import.rows else { return Ok(route.identified_by_all(schema, &read)) };

        let never_null =
            |key: &&Vec<usize>| is_exact(schema, key) && key.iter().all(|&at| !schema.columns[at].nullable);
        let identity = unique.or(schema.keys.iter().find(never_null));
        let is_renamed = read.iter().any(|(at, name)| schema.columns[*at].name != *name);
        let is_filtered_here = |text: &String| purpose == Purpose::Sync && Condition::parse(text).is_ok();
        if !is_renamed && condition.iter().all(is_filtered_here) && (identity.is_some() || has_rowids) {
            route.identity.extend(identity.is_none().then(|| "ROWID".to_owned()));
            return Ok(Self { condition: condition.clone(), followed: purpose == Purpose::Sync, ..route });
        }

        // A query's result has no key, so it brings the table's along, by which a dead letter names its row.
        for &at in identity.into_iter().flatten() {
            if read.iter().all(|(known, _)| *known != at) {
                read.push((at, schema.columns[at].name.clone()));
            }
            route.identity.extend(read.iter().find(|(known, _)| *known == at).map(|(_, name)| name.clone()));
        }
        let output = |(at, name): &Named| match &schema.columns[*at] {
            column if column.name == *name => quoted(name),
            column => format!("{} AS {}", quoted(&column.name), quoted(name)),
        };
        let mut outputs: Vec<String> = read.iter().map(output).collect();
        if identity.is_none() && has_rowids {
            let rowid = if schema.table.owner.is_some() { "ROWIDTOCHAR(ROWID)" } else { "_rowid_" };
            outputs.push(format!("{rowid} AS {ADDRESS}"));
            route.identity.push(ADDRESS.into());
        }
        let filter = condition.as_ref().map(|condition| format!(" WHERE {condition}")).unwrap_or_default();
        let query = format!("SELECT {} FROM {}{filter}", outputs.join(", "), qualified(&schema.table));
        let route = Self { query: Some(query), cells: Some(names(&cells)), ..route };
        Ok(if route.identity.is_empty() { route.identified_by_all(schema, &read) } else { route })
    }

    fn identified_by_all(self, schema: &Schema, read: &[Named]) -> Self {
        let exact = read.iter().filter(|(at, _)| schema.columns[*at].ty.is_exact());
        Self { identity: exact.map(|(_, name)| name.clone()).collect(), is_a_set: true, ..self }
    }

    /// A route stores its identity in cells unless its key spells that or is checked, and Sqoop has no such cells.
    /// Gives whether it had to be changed.
    pub fn avoid_other_cells(&mut self, stored: usize) -> bool {
        let must = !self.checked && self.cells.as_ref().is_some_and(|cells| cells.len() < stored);
        self.checked |= must;
        must
    }

    /// Rows of a query that agree in all that can be compared pass for one. This is a query for their keys, if
    /// `schema`, which is the route's, has a column in which they could still differ.
    pub fn twins(&self, schema: &Schema) -> Option<Rows> {
        let query = self.query.as_deref().filter(|_| self.is_a_set)?;
        let compared = schema.keys.first().filter(|key| key.len() < schema.columns.len())?;
        let list = |names: Vec<&str>| names.into_iter().map(quoted).collect::<Vec<_>>().join(", ");
        let mut key = schema.names(compared);
        key.retain(|name| self.key.iter().any(|part| part == name));
        let key = if key.is_empty() { schema.names(compared) } else { key };
        let (key, all, rows) = (list(key), list(schema.names(compared)), enclosed(query));
        Some(Rows::Query(format!("SELECT {key} FROM {rows} q GROUP BY {all} HAVING COUNT(*) > 1")))
    }

    pub fn is_followed(&self) -> bool {
        self.followed
    }

    pub fn toml(&self, import: &Import) -> String {
        let list = |names: &[String]| format!("[{}]", names.iter().map(|it| string(it)).collect::<Vec<_>>().join(", "));
        let key = self.key.iter().map(|name| format!("{{{name}}}")).collect::<Vec<_>>().join("_");
        let settings = [
            ("source", Some(string(&self.source))),
            ("query", self.query.as_deref().map(string)),
            ("where", self.condition.as_deref().map(string)),
            ("table", Some(string(&import.table))),
            ("family", Some(string(&import.family))),
            ("key", Some(string(&key))),
            ("checked", self.checked.then(|| "true".into())),
            ("identity", (!self.identity.is_empty()).then(|| list(&self.identity))),
            ("columns", self.cells.as_deref().map(list)),
            ("encoding", Some(string("sqoop"))),
            ("capture", (!self.followed).then(|| string("none"))),
        ];
        let lines = settings.into_iter().filter_map(|(name, value)| Some(format!("{name} = {}\n", value?)));
        format!("\n[[route]]\n{}", lines.collect::<String>())
    }
}

fn is_exact(schema: &Schema, columns: &[usize]) -> bool {
    columns.iter().all(|&at| schema.columns[at].ty.is_exact())
}

/// A unique key that the row key holds.
fn held<'a>(schema: &'a Schema, key: &[Named]) -> Option<&'a Vec<usize>> {
    let in_key = |at: &usize| key.iter().any(|(part, _)| part == at);
    schema.keys.iter().find(|unique| is_exact(schema, unique) && unique.iter().all(in_key))
}

/// The parts whose values may hold the separator that follows them.
fn open_parts(schema: &Schema, key: &[Named]) -> Vec<usize> {
    let is_text = |at: &usize| matches!(schema.columns[*at].ty, Type::Varchar { .. } | Type::Char { .. });
    key[..key.len() - 1].iter().map(|(at, _)| *at).filter(is_text).collect()
}
