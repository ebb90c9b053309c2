//! One table, and the edits that statements make to it. Adding what is there already changes nothing, because exports
//! overlap: DBMS_METADATA gives a key with its table, and again with the constraints.

use super::edit::{Constraint, Edit, Index, Rule, Which};
use orcaferry_api::catalog::{Described, ForeignKey};
use orcaferry_api::{Column, Schema, TableName};
use std::collections::HashMap;

/// Oracle's own limit. It also bounds the searches by name.
const MAX_COLUMNS: usize = 4096;
/// Of constraints and indexes together, for the same reason.
const MAX_RULES: usize = 3 * MAX_COLUMNS;

#[derive(Default)]
pub(super) struct Table {
    /// Names and types.
    columns: Vec<(String, String)>,
    constraints: Vec<Constraint>,
    indexes: Vec<Index>,
    /// By column, and the table's own under `None`.
    comments: HashMap<Option<String>, String>,
    /// Old and new names of columns, in order. Other tables' foreign keys still have the old ones.
    renamed: Vec<(String, String)>,
    temporary: bool,
}

impl Table {
    /// An error is `cause: remedy`.
    pub fn apply(&mut self, edit: Edit) -> Result<(), String> {
        match edit {
            Edit::AddConstraint(_) | Edit::AddIndex(_) if self.constraints.len() + self.indexes.len() >= MAX_RULES => {
                return Err(format!("has over {MAX_RULES} constraints and indexes: correct it"));
            }
            Edit::AddColumn { name, declared } => match self.position(&name) {
                Ok(at) if self.columns[at].1 == declared => {}
                Ok(_) => return Err(format!("has the column {name} already, of another type: keep one of them")),
                Err(_) if self.columns.len() == MAX_COLUMNS => return Err("has too many columns: correct it".into()),
                Err(_) => self.columns.push((name, declared)),
            },
            Edit::ModifyColumn { name, declared } => {
                let at = self.position(&name)?;
                declared.into_iter().for_each(|declared| self.columns[at].1 = declared);
            }
            Edit::AllowNull(name) => self.constraints.retain(|it| it.rule != Rule::NotNull || it.columns[0] != name),
            Edit::DropColumn(name) => {
                self.columns.remove(self.position(&name)?);
                self.constraints.retain(|constraint| !constraint.columns.contains(&name));
                self.indexes.retain(|index| !index.columns.iter().flatten().any(|column| *column == name));
            }
            Edit::RenameColumn { from, to } => self.rename_column(&from, &to)?,
            Edit::AddConstraint(constraint) => self.add(constraint)?,
            Edit::SetState(which, state) => {
                self.find(&which)?.into_iter().for_each(|at| self.constraints[at].set(state))
            }
            Edit::DropConstraint(which) => drop(self.find(&which)?.map(|at| self.constraints.remove(at))),
            Edit::RenameConstraint { from, to } => {
                self.find(&Which::Named(from))?.into_iter().for_each(|at| self.constraints[at].name = Some(to.clone()));
            }
            Edit::AddIndex(index) => {
                // A name that is no column can be a constant, such as NULL, but not in a key.
                let mut named = index.columns.iter().flatten().filter(|_| index.unique);
                named.try_for_each(|name| self.position(name).map(drop))?;
                self.indexes.retain(|old| old.name != index.name || old.columns != index.columns);
                self.indexes.push(index);
            }
            Edit::SetUsable(name, usable) => self.indexes_named(&name).for_each(|index| index.usable = usable),
            Edit::DropIndex(name) => self.indexes.retain(|index| index.name != name),
            Edit::DropIndexOf(which) => {
                if let Some(at) = self.find(&which)? {
                    self.indexes.retain(|index| !index.columns.iter().flatten().eq(&self.constraints[at].columns));
                }
            }
            Edit::RenameIndex { from, to } => self.indexes_named(&from).for_each(|index| index.name = to.clone()),
            Edit::Comment { column, text } => drop(self.comments.insert(column, text)),
            Edit::Temporary => self.temporary = true,
            // The catalog holds the names of tables.
            Edit::RenameTable(_) => {}
        }
        Ok(())
    }

    fn position(&self, name: &str) -> Result<usize, String> {
        let found = self.columns.iter().position(|column| column.0 == name);
        found.ok_or_else(|| format!("has no column {name}: correct the name, or add the column first"))
    }

    fn indexes_named(&mut self, name: &str) -> impl Iterator<Item = &mut Index> {
        self.indexes.iter_mut().filter(move |index| index.name == name)
    }

    fn find(&self, which: &Which) -> Result<Option<usize>, String> {
        let found = self.constraints.iter().position(|constraint| constraint.is(which));
        let nameless_key = || self.constraints.iter().any(|it| it.is_key() && it.name.is_none());
        match which {
            Which::Named(name) if found.is_none() && name.starts_with("SYS_C") && nameless_key() => {
                Err(format!("has a key without a name, which may be {name}: name the key where it is declared"))
            }
            _ => Ok(found),
        }
    }

    fn add(&mut self, new: Constraint) -> Result<(), String> {
        new.columns.iter().try_for_each(|name| self.position(name).map(drop))?;
        if new.rule == Rule::Primary
            && self.constraints.iter().any(|it| it.rule == new.rule && it.columns != new.columns)
        {
            return Err("has another primary key already: keep one of them".into());
        }
        let same = |old: &&mut Constraint| {
            old.rule == new.rule && old.columns == new.columns && old.references == new.references
        };
        match self.constraints.iter_mut().filter(|_| !new.columns.is_empty()).find(same) {
            Some(old) => *old = Constraint { name: new.name.or(old.name.take()), ..new },
            None => self.constraints.push(new),
        }
        Ok(())
    }

    fn rename_column(&mut self, from: &str, to: &str) -> Result<(), String> {
        self.position(from)?;
        if self.position(to).is_ok() {
            return Err(format!("has a column {to} already: choose another name"));
        }
        let names = (self.columns.iter_mut().map(|column| &mut column.0))
            .chain(self.constraints.iter_mut().flat_map(|constraint| &mut constraint.columns))
            .chain(self.indexes.iter_mut().flat_map(|index| index.columns.iter_mut().flatten()));
        names.filter(|name| *name == from).for_each(|name| *name = to.to_owned());
        if let Some(text) = self.comments.remove(&Some(from.to_owned())) {
            self.comments.insert(Some(to.to_owned()), text);
        }
        self.renamed.push((from.to_owned(), to.to_owned()));
        Ok(())
    }

    /// What the column is called now that had this name once.
    pub fn present_name<'a>(&'a self, column: &'a str) -> &'a str {
        let renamed = self.renamed.iter().filter(|_| self.position(column).is_err());
        renamed.fold(column, |name, (from, to)| if name == from { to } else { name })
    }

    pub fn described(&self, table: TableName) -> Described {
        let comment = |column: Option<&String>| self.comments.get(&column.cloned()).cloned().unwrap_or_default();
        let foreign_key = |constraint: &Constraint| {
            let (parent, parent_columns) = constraint.references.clone()?;
            Some(ForeignKey { columns: constraint.columns.clone(), parent, parent_columns })
        };
        Described {
            schema: self.schema(table),
            foreign_keys: self.constraints.iter().filter_map(foreign_key).collect(),
            comment: comment(None),
            column_comments: self.columns.iter().map(|(name, _)| comment(Some(name))).collect(),
            rows: None,
            temporary: self.temporary,
        }
    }

    pub fn schema(&self, table: TableName) -> Schema {
        let columns = self.columns.iter().map(|(name, declared)| Column::declared(name, declared, true)).collect();
        let mut schema = Schema { table, columns, keys: Vec::new(), has_primary_key: false, indexed: Vec::new() };
        let mut constraints: Vec<&Constraint> = self.constraints.iter().filter(|it| it.enabled).collect();
        constraints.sort_by_key(|constraint| constraint.rule);
        let mut keys = Vec::new();
        for constraint in constraints {
            let columns: Vec<usize> = constraint.columns.iter().filter_map(|name| schema.position(name)).collect();
            schema.indexed.extend(columns.first().filter(|_| constraint.is_key()));
            // What was never validated promises nothing about the old rows.
            if constraint.validated && matches!(constraint.rule, Rule::Primary | Rule::NotNull) {
                columns.iter().for_each(|&at| schema.columns[at].nullable = false);
            }
            schema.has_primary_key |= constraint.validated && constraint.rule == Rule::Primary;
            keys.extend((constraint.validated && constraint.is_key()).then_some(columns));
        }
        for index in self.indexes.iter().filter(|index| index.usable) {
            let columns: Vec<Option<usize>> =
                index.columns.iter().map(|name| schema.position(name.as_ref()?)).collect();
            schema.indexed.extend(columns.first().copied().flatten());
            keys.extend(columns.into_iter().collect::<Option<Vec<usize>>>().filter(|_| index.unique));
        }
        for key in keys {
            schema.keys.extend(Some(key).filter(|key| !schema.keys.contains(key)));
        }
        schema.indexed.sort_unstable();
        schema.indexed.dedup();
        schema
    }
}
