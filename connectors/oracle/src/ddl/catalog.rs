//! All tables, as the statements so far leave them.
//!
//! Exports keep constraints and tables in separate files, which a listing gives in any order. So an edit of a table
//! that does not exist yet waits for it.

use super::edit::{Edit, Edits, Index};
use super::statement::{self, Effect};
use super::table::Table;
use super::{Problem, Reading, script};
use orcaferry_api::catalog::{Described, MAX_TABLES};
use orcaferry_api::{Schema, TableName};
use std::collections::HashMap;
use std::path::PathBuf;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Place {
    file: usize,
    line: usize,
}

struct Entry {
    name: TableName,
    place: Place,
    /// The columns and keys of its CREATE statement, to compare another one with.
    created: Outline,
    /// None once it is dropped, and for a table that cannot be read or a view.
    table: Option<Table>,
}

type Outline = (Vec<(String, String, bool)>, Vec<Vec<usize>>);

#[derive(Default)]
pub(super) struct Catalog<'a> {
    files: &'a [PathBuf],
    entries: Vec<Entry>,
    /// These three are by the name without its owner, which one statement may give and the next omit.
    live: HashMap<String, Vec<usize>>,
    waiting: HashMap<String, Vec<(TableName, Place, Edit)>>,
    tables_of_index: HashMap<String, Vec<usize>>,
    /// The entries by names that they had before, which foreign keys may still have.
    renamed: HashMap<TableName, usize>,
    /// Entries that have just got their name, and are not in `live` yet.
    named: Vec<usize>,
    problems: Vec<(Place, String)>,
    /// Whether a file could not be read, so that any table may be in it.
    incomplete: bool,
}

fn may_be_same(a: &TableName, b: &TableName) -> bool {
    a.owner.is_none() || b.owner.is_none() || a.owner == b.owner
}

impl<'a> Catalog<'a> {
    pub fn new(files: &'a [PathBuf]) -> Self {
        Self { files, ..Self::default() }
    }

    pub fn unreadable(&mut self, file: usize, problem: Problem) {
        self.incomplete = true;
        self.report(file, problem);
    }

    fn report(&mut self, file: usize, problem: Problem) {
        self.problems.push((Place { file, line: problem.line }, problem.message));
    }

    pub fn run(&mut self, file: usize, text: &str) {
        for statement in script::split(text) {
            if self.entries.len() > MAX_TABLES {
                let message = format!("the files create over {MAX_TABLES} tables: give fewer at a time");
                return self.unreadable(file, Problem::new(0, message));
            }
            match statement.and_then(|statement| Ok((statement.line, statement::parse(&statement)?))) {
                Ok((line, Some(effect))) => self.take(Place { file, line }, effect),
                Ok((_, None)) => {}
                Err(problem) => self.report(file, problem),
            }
            while let Some(at) = self.named.pop() {
                self.enlist(at);
            }
        }
    }

    fn take(&mut self, place: Place, effect: Effect) {
        match effect {
            Effect::Create(name, edits) => self.create(name, place, edits),
            Effect::Broken(name, problem) => {
                self.report(place.file, problem);
                self.insert(Entry { name, place, created: Outline::default(), table: None });
            }
            // A materialized view can be built on a table of the same name.
            Effect::View(name) if !self.candidates(&name).is_empty() => {}
            Effect::View(name) => self.insert(Entry { name, place, created: Outline::default(), table: None }),
            Effect::Alter(name, edits) => {
                edits.into_iter().for_each(|(line, edit)| self.edit(name.clone(), Place { line, ..place }, edit));
            }
            Effect::AlterIndex(index, edit) => {
                let tables = self.tables_of_index.get(&index.name).cloned().unwrap_or_default();
                for at in tables {
                    if may_be_same(&self.entries[at].name, &index) {
                        self.apply(at, place, edit.clone());
                    }
                }
            }
            Effect::Drop(name) => {
                if let [at] = self.candidates(&name)[..] {
                    self.entries[at].table = None;
                    self.live.entry(name.name.clone()).or_default().retain(|&other| other != at);
                }
                // Scripts begin by taking apart what an earlier run left. Another file's edits still wait.
                let waiting = self.waiting.entry(name.name.clone()).or_default();
                waiting.retain(|(table, from, _)| from.file != place.file || !may_be_same(table, &name));
            }
        }
    }

    fn candidates(&self, name: &TableName) -> Vec<usize> {
        let all = self.live.get(&name.name).into_iter().flatten().copied();
        match all.clone().find(|&at| self.entries[at].name == *name) {
            Some(exact) => vec![exact],
            None => all.filter(|&at| may_be_same(&self.entries[at].name, name)).collect(),
        }
    }

    fn create(&mut self, name: TableName, place: Place, edits: Edits) {
        let mut table = Table::default();
        for (line, edit) in edits {
            if let Err(message) = table.apply(edit) {
                self.problems.push((Place { line, ..place }, format!("{name} {message}")));
            }
        }
        let Schema { columns, keys, .. } = table.schema(name.clone());
        let created = (columns.into_iter().map(|it| (it.name, it.declared, it.nullable)).collect(), keys);
        let mut entries = self.candidates(&name).into_iter().map(|at| &self.entries[at]);
        match entries.find(|entry| entry.name == name && entry.table.is_some()) {
            None => self.insert(Entry { name, place, created, table: Some(table) }),
            Some(first) if first.created == created => {}
            Some(first) => {
                let first = self.show(first.place);
                self.problems.push((place, format!("{name} is created differently at {first}: keep one of them")));
            }
        }
    }

    fn insert(&mut self, entry: Entry) {
        self.named.push(self.entries.len());
        self.entries.push(entry);
    }

    /// Makes an entry known by its name, and gives it the edits that waited.
    fn enlist(&mut self, at: usize) {
        let (name, place) = (self.entries[at].name.clone(), self.entries[at].place);
        let live = self.live.entry(name.name.clone()).or_default();
        live.retain(|&other| self.entries[other].name != name);
        live.push(at);
        let waiting = self.waiting.entry(name.name.clone()).or_default();
        let ready: Vec<_> = waiting.extract_if(.., |(table, ..)| may_be_same(table, &name)).collect();
        for (_, from, edit) in ready {
            // What a file drops or renames before it creates the table is an earlier run's.
            let undoes = matches!(edit, Edit::DropColumn(_) | Edit::DropConstraint(_) | Edit::RenameTable(_));
            if !(undoes && from.file == place.file) {
                self.apply(at, from, edit);
            }
        }
    }

    fn edit(&mut self, name: TableName, place: Place, edit: Edit) {
        match self.candidates(&name)[..] {
            [] => self.waiting.entry(name.name.clone()).or_default().push((name, place, edit)),
            [at] => self.apply(at, place, edit),
            _ if matches!(edit, Edit::Comment { .. }) => {}
            _ => self.problems.push((place, format!("several owners have a table {name}: write the owner"))),
        }
    }

    fn apply(&mut self, at: usize, place: Place, edit: Edit) {
        if let Edit::AddIndex(Index { name, .. }) | Edit::RenameIndex { to: name, .. } = &edit {
            self.tables_of_index.entry(name.clone()).or_default().push(at);
        }
        let entry = &mut self.entries[at];
        if let Edit::RenameTable(to) = edit {
            let new = TableName { owner: entry.name.owner.clone(), name: to };
            if self.candidates(&new).iter().any(|&other| self.entries[other].name == new) {
                return self.problems.push((place, format!("{new} exists already: drop it first")));
            }
            let old = std::mem::replace(&mut self.entries[at].name, new);
            self.renamed.insert(old.clone(), at);
            self.live.entry(old.name).or_default().retain(|&other| other != at);
            self.named.push(at);
        } else if let Some(Err(message)) = entry.table.as_mut().map(|table| table.apply(edit)) {
            self.problems.push((place, format!("{} {message}", entry.name)));
        }
    }

    fn show(&self, place: Place) -> String {
        let file = self.files[place.file].display();
        if place.line == 0 { file.to_string() } else { format!("{file}:{}", place.line) }
    }

    /// With each foreign key's parent and its columns named as they are in the end.
    fn described(&self, entry: &Entry) -> Option<Described> {
        let mut described = entry.table.as_ref()?.described(entry.name.clone());
        for key in &mut described.foreign_keys {
            let owner = key.parent.owner.clone().or(entry.name.owner.clone());
            key.parent.owner = owner;
            let at = self.candidates(&key.parent).first().or(self.renamed.get(&key.parent)).copied();
            if let Some(Entry { name, table: Some(parent), .. }) = at.map(|at| &self.entries[at]) {
                key.parent = name.clone();
                key.parent_columns.iter_mut().for_each(|column| *column = parent.present_name(column).to_owned());
            }
        }
        Some(described)
    }

    /// `list` is what the user calls the list of files.
    pub fn finish(mut self, list: &str) -> Reading {
        for (name, place, edit) in self.waiting.values().flatten() {
            if edit.shapes() && !self.incomplete {
                let fix = format!("add the file that does to {list}, or remove this statement");
                self.problems.push((*place, format!("no statement creates {name}: {fix}")));
            }
        }
        self.problems.sort();
        self.problems.dedup();
        Reading {
            tables: self.entries.iter().filter_map(|entry| self.described(entry)).collect(),
            problems: self.problems.iter().map(|(place, text)| format!("{}: {text}", self.show(*place))).collect(),
        }
    }
}
