//! Each route's key and prefix, built so that the proof holds without being run: it compares all routes with each
//! other.
//!
//! The key and the prefix together hold a unique key. Within a family every route has a prefix of its own, but for the
//! first, and for events whose keys a letter keeps apart from the first's.

mod parts;
mod template;

use super::spelling::{Names, can_be_named, unfit};
use super::table::Table;
use super::{Route, Shape};
use std::collections::HashMap;
use template::Template;

/// What a route's children need to know of its key.
#[derive(Clone, Copy, Default)]
struct Above {
    identifies: bool,
    ends_loosely: bool,
    /// Whether it or an ancestor is an event.
    in_event: bool,
    /// Whether the key is the phone alone.
    is_phone: bool,
}

#[derive(Default)]
struct Family {
    events: usize,
    letters: Names,
    /// Once it has a route: whether that is an event which needs only its letter to be kept apart.
    first_is_lettered: Option<bool>,
}

struct Draft<'a> {
    table: &'a Table,
    route: &'a mut Route,
    key: Template,
    /// The columns that can be told from the key.
    held: Vec<usize>,
    /// The columns that must not be excluded.
    needed: &'a mut Vec<usize>,
}

pub fn write(tables: &[Table], routes: &mut [Route], country: Option<u16>) {
    let mut families: HashMap<(String, String), Family> = HashMap::new();
    let mut needed = vec![Vec::new(); tables.len()];
    for route in routes.iter() {
        families.entry(route.target.clone()).or_default().events += usize::from(route.shape == Shape::Event);
        if let Some((_, link)) = &route.parent {
            needed[route.table].extend(&link.columns);
            needed[link.parent].extend(&link.parent_columns);
        }
    }
    let (mut labels, mut done) = (Names::default(), Vec::<Above>::new());
    for route in routes {
        let (table, parent) = (&tables[route.table], route.parent.as_ref());
        let short = table.label(parent.map(|(_, link)| &tables[link.parent]));
        let label = labels.take(&if labels.is_free(&short) { short } else { table.label(None) });
        let above = parent.map(|(above, _)| done[*above]);
        let family = families.get_mut(&route.target).expect("all were counted");
        let needed = &mut needed[route.table];
        let mut draft = Draft { table, route, key: Template::key(String::new(), false), held: Vec::new(), needed };
        done.push(draft.fill(&label, above, family, country));
        draft.exclude();
    }
}

impl Draft<'_> {
    fn fill(&mut self, label: &str, above: Option<Above>, family: &mut Family, country: Option<u16>) -> Above {
        let (table, shape) = (self.table, self.route.shape);
        self.start(label, above, country);
        let start = self.key.text.clone();
        let in_event = above.is_some_and(|above| above.in_event);
        let timed = shape == Shape::Event && !in_event && self.add_time();
        if timed && above.is_some_and(|above| !above.is_phone) {
            let doubt = "Its parent's identity comes between the phone and the time, so a month is no single scan.";
            self.route.doubts.push(doubt.to_owned());
        }
        let lettered = shape == Shape::Event && family.events > 1;
        if lettered {
            let initial = label.chars().find(char::is_ascii_alphabetic).unwrap_or('T').to_ascii_uppercase();
            let letter = family.letters.take(&initial.to_string());
            self.route.reasons.push(format!("The {letter} keeps its keys apart from other tables' in the family."));
            self.key.then(&letter);
        }
        let in_prefix = self.identify(label, above, above.is_none() && country.is_some());

        let is_plain = !table.schema().columns.iter().any(|column| column.name.contains('.'));
        let needs_only_letter = lettered && timed && is_plain && above.is_none() && self.route.fallback_key.is_none();
        let is_bare = family.first_is_lettered.map_or(is_plain, |first| first && needs_only_letter);
        family.first_is_lettered.get_or_insert(needs_only_letter);
        if !is_bare || !in_prefix.is_empty() || (above.is_some() && shape == Shape::Attached) {
            let mut prefix = Template::dotted(label);
            in_prefix.iter().for_each(|&at| prefix.then_whole(table.column(at)));
            prefix.then("");
            self.route.prefix = prefix.text;
        }
        self.route.key = self.key.text.clone();
        Above {
            identifies: in_prefix.is_empty(),
            is_phone: self.key.text == start && above.is_none_or(|above| above.is_phone),
            ends_loosely: self.key.ends_loosely,
            in_event: in_event || shape == Shape::Event,
        }
    }

    /// Completes a unique key. Gives the columns of it that go into the prefix.
    fn identify(&mut self, label: &str, above: Option<Above>, is_cleaned: bool) -> Vec<usize> {
        let (table, shape) = (self.table, self.route.shape);
        let missing = if shape == Shape::Attached && is_cleaned && self.can_be_checked() {
            Some(Vec::new())
        } else {
            self.missing()
        };
        // The proof lets a prefix tell parents apart only where the key names their own parent, or a phone as it is.
        let too_deep = self.route.has_children && (is_cleaned || above.is_some_and(|above| !above.identifies));
        let in_prefix = missing.clone().filter(|_| shape == Shape::Attached && !too_deep).unwrap_or_default();
        match &missing {
            Some(missing) if missing.is_empty() && shape == Shape::Attached => {
                let row = if above.is_some() { "parent" } else { "phone" };
                self.route.reasons.push(format!("Each {row} has one, which goes into its row."));
            }
            Some(missing) if !in_prefix.is_empty() => {
                let (row, names) = (if above.is_some() { "parent" } else { "phone" }, table.list(missing));
                self.route.reasons.push(format!("A {row} can have many. They share its row, kept apart by {names}."));
                if above.is_none() && self.lists_people() {
                    let doubt =
                        "If a phone has only one row here, name its column in `identity`, and shorten the prefix.";
                    self.route.doubts.push(doubt.to_owned());
                }
            }
            _ => self.add_identity(missing.as_deref(), label),
        }
        if let Some(columns) = missing.as_ref().filter(|columns| table.any_nullable(columns)) {
            self.route.doubts.push(format!("A row with NULL in {} is a dead letter.", table.list(columns)));
        }
        self.needed.extend(missing.into_iter().flatten());
        in_prefix
    }

    fn exclude(&mut self) {
        let table = self.table;
        let unfit = table.schema().columns.iter().enumerate().filter_map(|(at, column)| Some((at, unfit(column)?)));
        let mut exclude: Vec<(usize, String)> = unfit.collect();
        let secrets: Vec<usize> =
            table.secrets.iter().copied().filter(|at| exclude.iter().all(|it| it.0 != *at)).collect();
        let are_all = exclude.len() + secrets.len() == table.schema().columns.len();
        for at in secrets {
            if self.needed.contains(&at) || are_all || !can_be_named(table.column(at)) {
                let name = &table.column(at).name;
                self.route.doubts.push(format!("{name} looks secret, but it is stored, since the route needs it."));
            } else {
                exclude.push((at, "looks secret; to store it, take it out of `exclude`".to_owned()));
            }
        }
        exclude.sort();
        self.route.exclude = exclude;
    }
}
