//! Finds the columns that a route's settings name.

use super::problems::did_you_mean;
use super::{At, Config, ParentSpec, Problem, RouteSpec, Span};
use crate::mapping::{CellTime, Encoding, Key, Link, Route, Template};
use orcaferry_api::{Schema, TableName, Type};
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

/// One route and its table.
pub(super) struct Table<'a> {
    pub spec: &'a RouteSpec,
    pub schema: Arc<Schema>,
    excluded: BTreeSet<usize>,
    /// The unique keys by which a row can be looked up, with a declared identity first.
    pub unique: Vec<Vec<usize>>,
    pub problems: Vec<Problem>,
}

impl<'a> Table<'a> {
    pub fn new(config: &Config, spec: &'a RouteSpec, schemas: &'a BTreeMap<TableName, Arc<Schema>>) -> Option<Self> {
        let schema = schemas.get(&spec.table)?;
        let schema = if spec.has_rowid() { Arc::new(schema.with_rowid()) } else { schema.clone() };
        let mut table =
            Self { spec, schema: schema.clone(), excluded: BTreeSet::new(), unique: Vec::new(), problems: Vec::new() };
        table.excluded =
            spec.own.exclude.iter().filter_map(|name| table.note(&name.span, table.find(&name.value))).collect();
        let is_banned = |&at: &usize| config.never.iter().any(|it| it.matches(&schema.columns[at].name.to_uppercase()));
        table.excluded.extend((0..schema.columns.len()).filter(is_banned));
        let declared: Vec<usize> =
            spec.own.identity.iter().filter_map(|name| table.note(&name.span, table.comparable(&name.value))).collect();
        let mut keys = schema.keys.clone();
        keys.retain(|key| key.iter().all(|&at| schema.columns[at].ty.is_exact()));
        // If every key is excluded they stay, so that the user is told why one cannot serve, not that there is none.
        let allowed = |key: &Vec<usize>| key.iter().all(|at| !table.excluded.contains(at));
        if !declared.is_empty() || keys.iter().any(allowed) {
            keys.retain(allowed);
        }
        table.unique = (!declared.is_empty()).then_some(declared).into_iter().chain(keys).collect();
        Some(table)
    }

    pub fn note<T>(&mut self, span: &Span, result: Result<T, String>) -> Option<T> {
        result.map_err(|message| self.problems.push(Problem { span: span.clone(), message })).ok()
    }

    /// A column by its exact name, or else in any letter case.
    fn find(&self, name: &str) -> Result<usize, String> {
        let (columns, bare) = (&self.schema.columns, name.trim().trim_matches('"'));
        let alike: Vec<usize> = (0..columns.len()).filter(|&at| columns[at].name.eq_ignore_ascii_case(bare)).collect();
        self.schema.position(bare).or(alike.first().copied().filter(|_| alike.len() == 1)).ok_or_else(|| {
            let hint = did_you_mean(bare, columns.iter().map(|column| column.name.as_str()));
            format!(
                "{} has no column {bare}{}",
                self.schema.table,
                hint.map(|hint| format!(": {hint}")).unwrap_or_default()
            )
        })
    }

    /// A column that keys, change tables and dead letters may hold.
    pub fn stored(&self, name: &str) -> Result<usize, String> {
        let at = self.find(name)?;
        if self.excluded.contains(&at) {
            return Err(format!(
                "{name} is needed here, and an excluded column is stored nowhere: take it out of `exclude` or `never`"
            ));
        }
        Ok(at)
    }

    fn comparable(&self, name: &str) -> Result<usize, String> {
        let at = self.stored(name)?;
        let column = &self.schema.columns[at];
        column
            .ty
            .is_exact()
            .then_some(at)
            .ok_or_else(|| format!("{name} is a {}, by which no row can be found", column.declared))
    }

    pub fn link(&mut self, spec: &ParentSpec, above: &Table) -> Option<Link> {
        let mut pairs = Vec::new();
        for (ours, theirs) in &spec.on.value {
            let own = self.note(&ours.span, self.comparable(&ours.value));
            let pair = own.zip(self.note(&theirs.span, above.comparable(&theirs.value)));
            pairs.push(pair.and_then(|(own, its)| {
                let (a, b) = (&self.schema.columns[own], &above.schema.columns[its]);
                let unlike = || {
                    format!(
                        "{} is a {} and {} a {}: linked columns must be alike",
                        a.name, a.declared, b.name, b.declared
                    )
                };
                self.note(&ours.span, a.ty.compares_with(b.ty).then_some((its, own)).ok_or_else(unlike))
            }));
        }
        let mut pairs: Vec<(usize, usize)> = pairs.into_iter().collect::<Option<_>>()?;
        pairs.sort_unstable();
        let (parent_columns, columns): (Vec<usize>, Vec<usize>) = pairs.into_iter().unzip();
        let is_key = above.unique.iter().any(|key| key.iter().all(|at| parent_columns.contains(at)));
        let many = || {
            format!(
                "a row could have several parents: link to the primary key or a unique key of {}",
                above.schema.table
            )
        };
        self.note(&spec.on.span, is_key.then_some(Link { route: spec.route, columns, parent_columns }).ok_or_else(many))
    }

    pub fn key(&mut self, template: &At<Template>, above: Option<&Table>) -> Option<Key> {
        if above.is_none() && template.value.columns().any(|(_, of_parent)| of_parent) {
            return None;
        }
        let find = |name: &str, of_parent: bool| {
            let table = above.filter(|_| of_parent).unwrap_or(self);
            table.stored(name).map(|at| (at, table.schema.columns[at].clone()))
        };
        let bound = Key::bind(&template.value, self.spec.own.encoding, find);
        let problem = |message| Problem { span: template.span.clone(), message };
        bound.map_err(|messages| self.problems.extend(messages.into_iter().map(problem))).ok()
    }

    pub fn encodings(&mut self) -> Vec<Encoding> {
        let mut encodings = vec![self.spec.own.encoding; self.schema.columns.len()];
        for (name, encoding) in &self.spec.own.bytes {
            let suited = self.stored(&name.value).and_then(|at| match &self.schema.columns[at] {
                column if encoding.suits(column.ty) => Ok(at),
                column => Err(format!("{} is a {}, which is no `{}`", column.name, column.declared, encoding.name())),
            });
            self.note(&name.span, suited).into_iter().for_each(|at| encodings[at] = *encoding);
        }
        encodings
    }

    pub fn time(&mut self, parent: Option<&Route>) -> Option<CellTime> {
        let Some(name) = &self.spec.own.cell_time else {
            return Some(if parent.is_some_and(|above| above.time != CellTime::Clock) {
                CellTime::Parent
            } else {
                CellTime::Clock
            });
        };
        let time = self.stored(&name.value).and_then(|at| match &self.schema.columns[at] {
            column if column.ty.is_time() => Ok(CellTime::Column(at)),
            column => {
                Err(format!("{} is a {}, and `cell_time` needs a DATE or a TIMESTAMP", column.name, column.declared))
            }
        });
        self.note(&name.span, time)
    }

    pub fn cells(&mut self) -> Vec<usize> {
        let (schema, spec, span) = (self.schema.clone(), self.spec, &self.spec.source.span);
        let mut cells: Vec<usize> = match &spec.own.columns {
            Some(names) => names.iter().filter_map(|name| self.note(&name.span, self.stored(&name.value))).collect(),
            None => (0..schema.declared_columns().len()).filter(|at| !self.excluded.contains(at)).collect(),
        };
        cells.sort_by_key(|&at| &schema.columns[at].name);
        cells.dedup();
        for column in cells.iter().map(|&at| &schema.columns[at]) {
            let fault = match column.ty {
                Type::Unsupported => format!("has the type {}, which is not supported", column.declared),
                _ if column.name.is_empty() || column.name.contains(char::is_control) => "has no printable name".into(),
                _ => continue,
            };
            let message =
                format!("column {0:?} of {1} {fault}: leave it out with exclude = [{0:?}]", column.name, schema.table);
            self.problems.push(Problem { span: span.clone(), message });
        }
        cells
    }
}
