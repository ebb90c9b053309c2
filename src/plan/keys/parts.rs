//! The parts of one key: the phone or the parent, the time, and what tells rows apart.

use super::template::{SECONDS, Template};
use super::{Above, Draft};
use crate::plan::Shape;
use crate::plan::table::Topic;
use orcaferry_api::Type;

impl Draft<'_> {
    /// The parent or the phone, and the key for rows that have neither.
    pub(super) fn start(&mut self, label: &str, above: Option<Above>, country: Option<u16>) {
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
    pub(super) fn add_time(&mut self) -> bool {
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
    pub(super) fn lists_people(&self) -> bool {
        let table = self.table;
        let is_main = self.route.has_children || table.words.stem().len() == 1;
        table.topic == Topic::Person && is_main && table.keys.first().is_some_and(|key| key.len() == 1)
    }

    /// Whether a cleaned phone alone can be the key, which the job then checks against the data.
    pub(super) fn can_be_checked(&mut self) -> bool {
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
    pub(super) fn missing(&mut self) -> Option<Vec<usize>> {
        let table = self.table;
        let lacking = |key: &Vec<usize>| key.iter().copied().filter(|at| !self.held.contains(at)).collect::<Vec<_>>();
        let badness = |key: &Vec<usize>| (table.any_secret(key), table.any_nullable(key), key.len());
        table.keys.iter().map(lacking).min_by_key(badness)
    }

    pub(super) fn add_identity(&mut self, missing: Option<&[usize]>, label: &str) {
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
}
