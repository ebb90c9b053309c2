//! From a schema to a proposed config.
//!
//! `table` and `columns` judge each table alone, by the words of `vocabulary`, and `corrections` applies what the user
//! knows better. `links` and `paths` give each table its way to a phone, `groups` its place in HBase, and `keys` a key
//! and a prefix that the proof accepts. `text`, `json`, `mermaid` and `svg` show the result.
//!
//! No step compares all tables with each other, and none depends on the order in which they were read.

mod columns;
mod corrections;
mod drawing;
pub mod files;
mod groups;
pub mod head;
pub mod json;
mod keys;
mod links;
pub mod mermaid;
mod paths;
mod spelling;
pub mod svg;
mod table;
pub mod text;
mod vocabulary;

pub use corrections::Corrections;

use links::Link;
use orcaferry_api::catalog::{Described, is_change_table};
use table::Table;

#[derive(Default)]
pub struct Options {
    pub corrections: Corrections,
    /// The calling code with which phones are cleaned.
    pub country: Option<u16>,
    /// Whether tables that reach no phone get routes too, by their own keys.
    pub all: bool,
    /// Whether the source is SQLite, whose tables have no owner.
    pub sqlite: bool,
}

pub struct Plan {
    /// By name.
    tables: Vec<Table>,
    /// Each after its parent.
    routes: Vec<Route>,
    /// The tables without a route, each with the reason and the remedy.
    left_out: Vec<(usize, String)>,
}

#[derive(Clone, Copy, PartialEq, Eq, Default)]
enum Shape {
    /// It is about the phone's owner, or about its parent, and goes into their row.
    #[default]
    Attached,
    /// It is something that happened, and has rows of its own.
    Event,
    /// It reaches no phone.
    Apart,
}

#[derive(Default)]
struct Route {
    table: usize,
    /// The parent's route, and the link to it.
    parent: Option<(usize, Link)>,
    has_children: bool,
    shape: Shape,
    /// The HBase table and the family.
    target: (String, String),
    key: String,
    prefix: String,
    fallback_key: Option<String>,
    cell_time: Option<usize>,
    /// With the reason for each.
    exclude: Vec<(usize, String)>,
    /// Why it is as it is.
    reasons: Vec<String>,
    /// What a person should confirm.
    doubts: Vec<String>,
}

impl Plan {
    /// An error is a message for the user.
    pub fn new(mut described: Vec<Described>, options: &Options) -> Result<Self, String> {
        described.retain(|table| !is_change_table(&table.schema.table.name));
        described.sort_by(|a, b| a.schema.table.cmp(&b.schema.table));
        let mut tables = table::judge(described, options.sqlite);
        links::find(&mut tables);
        let wanted = options.corrections.apply(&mut tables)?;
        let (mut routes, left_out) = paths::find(&tables, wanted.as_deref(), options.all);
        groups::arrange(&tables, &mut routes)?;
        keys::write(&tables, &mut routes, options.country);
        Ok(Self { tables, routes, left_out })
    }

    pub fn has_routes(&self) -> bool {
        !self.routes.is_empty()
    }

    /// Each table without a route, with what to do about it.
    pub fn omissions(&self) -> impl Iterator<Item = String> {
        self.left_out.iter().map(|(at, why)| spelling::printable(&format!("{} {why}", self.tables[*at].name)))
    }

    pub fn summary(&self) -> String {
        let count = |count: usize, noun| crate::words::counted(count as u64, noun);
        let targets: std::collections::BTreeSet<&str> = self.routes.iter().map(|route| &*route.target.0).collect();
        format!(
            "{} into {}, {} left out, and {} marked CHECK",
            count(self.routes.len(), "route"),
            count(targets.len(), "HBase table"),
            count(self.left_out.len(), "table"),
            count(self.routes.iter().map(|route| route.doubts.len()).sum(), "point"),
        )
    }

    /// The routes, with each one's descendants straight after it.
    fn outline(&self) -> Vec<usize> {
        let (mut children, mut open) = (vec![Vec::new(); self.routes.len()], Vec::new());
        for (at, route) in self.routes.iter().enumerate().rev() {
            route.parent.as_ref().map_or(&mut open, |(above, _)| &mut children[*above]).push(at);
        }
        let mut order = Vec::new();
        while let Some(at) = open.pop() {
            order.push(at);
            open.extend(&children[at]);
        }
        order
    }
}
