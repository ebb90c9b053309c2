//! What can be told about one table alone.

use super::columns::{self, Found, Pick};
use super::links::Link;
use super::spelling::{self, can_be_named, fits_key, unfit};
use super::vocabulary::{self as terms, Phrase};
use orcaferry_api::catalog::Described;
use orcaferry_api::{Column, Schema};
use std::collections::HashSet;

/// The most bytes of a key's column names, so that a template stays within its limit.
const KEY_NAME_BYTES: usize = 180;

/// What a table is about, by its name or its comment.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Topic {
    Trade,
    Activity,
    Person,
    Belonging,
    Behavior,
    Agreement,
    Unknown,
}

pub struct Table {
    pub described: Described,
    /// As `source` spells it, where it can.
    pub name: String,
    pub words: Phrase,
    pub topic: Topic,
    pub phone: Option<Pick>,
    pub time: Option<Pick>,
    pub secrets: Vec<usize>,
    /// The unique keys that a template can hold.
    pub keys: Vec<Vec<usize>>,
    pub links: Vec<Link>,
    /// The HBase table and the family, where the user chose them.
    pub group: Option<(String, Option<String>)>,
    /// Why it can have no route, and what to do.
    pub barred: Option<String>,
}

pub fn judge(described: Vec<Described>, sqlite: bool) -> Vec<Table> {
    let mut taken = HashSet::new();
    let judge = |described: Described| {
        let (schema, words) = (&described.schema, Phrase::new(&described.schema.table.name));
        let source = spelling::source(&schema.table, sqlite);
        let is_first = source.iter().all(|name| taken.insert(if sqlite { name.to_uppercase() } else { name.clone() }));
        let Found { phone, time, secrets } = columns::find(&described, &words);
        let fits = |key: &&Vec<usize>| {
            let columns = || key.iter().map(|&at| &schema.columns[at]);
            let bytes = columns().map(|it| it.name.len() + if it.ty.is_time() { 20 } else { 8 }).sum::<usize>();
            columns().all(|column| fits_key(column) && column.ty.is_exact()) && bytes <= KEY_NAME_BYTES
        };
        let keys: Vec<Vec<usize>> = schema.keys.iter().filter(fits).cloned().collect();
        let hides_rowid = || schema.columns.iter().any(|column| column.name.eq_ignore_ascii_case("ROWID"));
        let barred = match () {
            () if described.temporary => Some("is a temporary table, and has no rows to move"),
            () if source.is_none() => Some("has a name that no config can spell: rename it"),
            () if !is_first => Some("has the name of another owner's table: choose one with --schema"),
            () if schema.columns.iter().all(|column| unfit(column).is_some()) => {
                Some("has no column of a supported type")
            }
            () if schema.columns.iter().any(|column| unfit(column).is_some() && !can_be_named(column)) => {
                Some("has a column that can be neither stored nor named in `exclude`: rename it")
            }
            () if keys.is_empty() && (!schema.keys.is_empty() || hides_rowid()) => {
                Some("has no unique key that fits a row key: write a route for it, with `identity`")
            }
            () => None,
        };
        Table {
            name: source.unwrap_or_else(|| schema.table.to_string()),
            topic: topic(&words).or_else(|| topic(&Phrase::of_comment(&described.comment))).unwrap_or(Topic::Unknown),
            barred: barred.map(str::to_owned),
            links: Vec::new(),
            group: None,
            words,
            phone,
            time,
            secrets,
            keys,
            described,
        }
    };
    described.into_iter().map(judge).collect()
}

/// In both languages the last noun says what a thing is: a PAYMENT_AGREEMENT is an agreement.
fn topic(phrase: &Phrase) -> Option<Topic> {
    let topics = [
        (&terms::TRADE, Topic::Trade),
        (&terms::ACTIVITY, Topic::Activity),
        (&terms::PERSON, Topic::Person),
        (&terms::BELONGING, Topic::Belonging),
        (&terms::BEHAVIOR, Topic::Behavior),
        (&terms::AGREEMENT, Topic::Agreement),
    ];
    let found = topics.into_iter().filter_map(|(terms, topic)| Some((phrase.last(terms)?, topic)));
    match found.max_by_key(|(end, _)| *end) {
        Some((_, Topic::Trade)) => Some(Topic::Trade),
        last if phrase.last(&terms::HISTORY) > last.map(|(end, _)| end) => Some(Topic::Activity),
        last => last.map(|(_, topic)| topic),
    }
}

impl Table {
    pub fn schema(&self) -> &Schema {
        &self.described.schema
    }

    pub fn column(&self, at: usize) -> &Column {
        &self.schema().columns[at]
    }

    /// A column by its exact name, or else in any letter case.
    pub fn find(&self, name: &str) -> Option<usize> {
        let alike = || self.schema().columns.iter().position(|column| column.name.eq_ignore_ascii_case(name));
        self.schema().position(name).or_else(alike)
    }

    pub fn list(&self, columns: &[usize]) -> String {
        self.schema().names(columns).join(", ")
    }

    /// Whether no two rows have the same values in these columns.
    pub fn is_unique(&self, columns: &[usize]) -> bool {
        self.keys.iter().any(|key| key.iter().all(|at| columns.contains(at)))
    }

    pub fn any_nullable(&self, columns: &[usize]) -> bool {
        columns.iter().any(|&at| self.column(at).nullable)
    }

    pub fn any_secret(&self, columns: &[usize]) -> bool {
        columns.iter().any(|at| self.secrets.contains(at))
    }

    /// Its name in lower case, without fillers and without the words that it starts with in common with `parent`.
    pub fn label(&self, parent: Option<&Table>) -> String {
        fn telling(table: &Table) -> Vec<&str> {
            table.words.words.iter().map(String::as_str).filter(|word| !terms::FILLER.holds(word)).collect()
        }
        let (words, above) = (telling(self), parent.map(telling).unwrap_or_default());
        let shared = words.iter().zip(&above).take_while(|(ours, theirs)| ours == theirs).count();
        let label: String = words[if shared < words.len() { shared } else { 0 }..].join("_").chars().take(30).collect();
        if label.is_empty() { "t".to_owned() } else { label.to_ascii_lowercase() }
    }
}
