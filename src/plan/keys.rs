//! Each route's key and prefix, built so that the proof holds without being run: it compares all routes with each other.
//!
//! The key and the prefix together hold a unique key. Within a family every route has a prefix of its own, but for the
//! first, and for events whose keys a letter keeps apart from the first's.

use super::spelling::{Names, can_be_named, unfit};
use super::table::{Table, Topic};
use super::template::{SECONDS, Template};
use super::{Route, Shape};
use orcaferry_api::Type;
use std::collections::HashMap;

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
        let is_cleaned = above.is_none() && country.is_some();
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
        if let Some(columns) = missing.as_ref().filter(|columns| table.any_nullable(columns)) {
            self.route.doubts.push(format!("A row with NULL in {} is a dead letter.", table.list(columns)));
        }
        self.needed.extend(missing.into_iter().flatten());
        self.route.key = self.key.text.clone();
        Above {
            identifies: in_prefix.is_empty(),
            is_phone: self.key.text == start && above.is_none_or(|above| above.is_phone),
            ends_loosely: self.key.ends_loosely,
            in_event: in_event || shape == Shape::Event,
        }
    }

    /// The parent or the phone, and the key for rows that have neither.
    fn start(&mut self, label: &str, above: Option<Above>, country: Option<u16>) {
        let table = self.table;
        let (columns, lead) = match (self.route.parent.as_ref().zip(above), &table.phone) {
            _ if self.route.shape == Shape::Apart => return,
            (Some(((_, link), above)), _) => {
                self.key = Template::key("{parent}".to_owned(), above.ends_loosely);
                self.held.extend(link.columns.iter().filter(|_| above.identifies));
                (link.columns.clone(), "noparent")
            }
            (None, phone) => {
                let at = phone.as_ref().expect("a root has a phone").at;
                let cleaning = country.map(|country| format!("|phone({country})")).unwrap_or_default();
                self.key.then(&format!("{{{}{cleaning}|reverse}}", table.column(at).name));
                self.held.extend(country.is_none().then_some(at));
                self.needed.push(at);
                (vec![at], "nophone")
            }
        };
        if !table.any_nullable(&columns) {
            return;
        }
        // A fallback key must hold the key that the proof takes as the identity.
        let identity = table.schema().keys.iter().find(|key| !table.any_nullable(key));
        let names = table.list(&columns);
        let Some(identity) = identity.filter(|key| table.keys.contains(key) && !table.any_secret(key)) else {
            return self.route.doubts.push(format!("A row with NULL in {names} is a dead letter."));
        };
        let mut fallback = Template::dotted(&format!("{lead}.{label}"));
        identity.iter().for_each(|&at| fallback.then_whole(table.column(at)));
        self.route.fallback_key = Some(fallback.text);
        self.route.reasons.push(format!("{names} can be NULL, and such a row gets the fallback key."));
    }

    /// Says whether the key now has a time of fixed width.
    fn add_time(&mut self) -> bool {
        let (table, route) = (self.table, &mut *self.route);
        let Some(time) = table.time.as_ref().filter(|time| !self.held.contains(&time.at)) else {
            route.doubts.push("No business time was found, so a month cannot be scanned. Name one with --time.".into());
            return false;
        };
        let column = table.column(time.at);
        let name = &column.name;
        route.reasons.push(format!("The business time is {name}, {}.", time.why));
        if !time.rivals.is_empty() {
            route.doubts.push(format!("The time could also be {}. Choose with --time.", table.list(&time.rivals)));
        }
        if column.nullable {
            route.doubts.push(format!("A row with NULL in {name} is a dead letter."));
        }
        self.needed.push(time.at);
        let is_zoned = matches!(column.ty, Type::TimestampTz | Type::TimestampLocalTz);
        let is_in_key = table.keys.iter().any(|key| key.contains(&time.at));
        if !is_zoned && (is_in_key || !matches!(column.ty, Type::Timestamp { .. })) {
            self.key.then_whole(column);
            self.key.ends_loosely = false;
            self.held.push(time.at);
        } else {
            self.key.then(&format!("{{{name}|{SECONDS}}}"));
        }
        route.cell_time = column.ty.is_time().then_some(time.at);
        if route.cell_time.is_none() {
            route.doubts.push(format!("{name} is a {}, so it can be no cell's timestamp.", column.declared));
        }
        column.ty.is_time()
    }

    /// Whether it looks like the one table of customers, and not like a list such as COUPON_USER.
    fn lists_people(&self) -> bool {
        let table = self.table;
        let is_main = self.route.has_children || table.words.stem().len() == 1;
        table.topic == Topic::Person && is_main && table.keys.first().is_some_and(|key| key.len() == 1)
    }

    /// Whether a cleaned phone alone can be the key, which the job then checks against the data.
    fn can_be_checked(&mut self) -> bool {
        let table = self.table;
        let is_unique = table.phone.as_ref().is_some_and(|phone| table.is_unique(&[phone.at]));
        let identity = table.keys.iter().filter(|key| !table.any_nullable(key)).min_by_key(|key| table.any_secret(key));
        let Some(identity) = identity.filter(|_| is_unique || self.lists_people()) else { return false };
        self.needed.extend(identity);
        let rule = "the lowest primary key owns the row, and the others are dead letters";
        match is_unique {
            true => self.route.reasons.push(format!("Should one phone be there in two spellings, {rule}.")),
            false => self.route.doubts.push(format!(
                "No constraint says that a phone has one row here. Where it has more, {rule}. To keep all, add the \
                 primary key to `key`."
            )),
        }
        true
    }

    /// The fewest columns that the key lacks of a unique key, unless the table has none.
    fn missing(&mut self) -> Option<Vec<usize>> {
        let table = self.table;
        let lacking = |key: &Vec<usize>| key.iter().copied().filter(|at| !self.held.contains(at)).collect::<Vec<_>>();
        let badness = |key: &Vec<usize>| (table.any_secret(key), table.any_nullable(key), key.len());
        table.keys.iter().map(lacking).min_by_key(badness)
    }

    fn add_identity(&mut self, missing: Option<&[usize]>, label: &str) {
        let (table, shape) = (self.table, self.route.shape);
        if shape == Shape::Attached {
            self.key.then(label);
        }
        let Some(missing) = missing else {
            self.key.then("{ROWID}");
            return self.route.doubts.push(
                "It has no unique key, so ROWID tells its rows apart. That needs triggers, and a reload once Oracle \
                 moves the rows. If some columns are unique, name them in `identity` and put them in its place."
                    .into(),
            );
        };
        missing.iter().for_each(|&at| self.key.then_whole(table.column(at)));
        let names = table.list(missing);
        self.route.reasons.push(match shape {
            _ if missing.is_empty() => "The key holds a unique key, so no row can overwrite another.".to_owned(),
            Shape::Event => {
                format!("Without {names} in the key, two rows of one phone and second would overwrite each other.")
            }
            Shape::Attached => format!("Its children must tell its rows apart, so it has rows of its own, by {names}."),
            Shape::Apart => format!("Its rows are keyed by {names}."),
        });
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
