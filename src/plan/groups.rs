//! Which tables share an HBase table and a family.
//!
//! What is about a phone's owner goes into that phone's one row, in up to three families. What happened has rows of its
//! own, with trades apart from logs. A table far larger than its neighbours is then split off, since a scan of the
//! small ones would have to pass over its rows.

use super::spelling::Names;
use super::table::{Table, Topic};
use super::{Route, Shape};
use crate::state;
use crate::words::number;
use std::collections::{BTreeMap, BTreeSet};

const MOST_FAMILIES: usize = 3;
/// A table is far larger than another with this many times its rows, and at least `LARGE` of them.
const SKEW: u64 = 20;
const LARGE: u64 = 1000;

const TRADE: (&str, &str) = ("trade", "biz");
const ACTIVITY: (&str, &str) = ("activity", "ops");
const CUSTOMER: &str = "customer";

pub fn is_reserved(name: &str) -> bool {
    name == state::TABLE || name.starts_with(state::MIRROR_TABLE_START)
}

/// How many times larger the first is, if it is far larger.
fn skew(rows: Option<u64>, other: Option<u64>) -> Option<u64> {
    let (rows, other) = rows.zip(other).filter(|&(rows, other)| rows >= LARGE && other > 0)?;
    Some(rows / other).filter(|&times| times >= SKEW)
}

/// The columns that lead to the phone.
fn anchor(table: &Table, route: &Route) -> Vec<usize> {
    route.parent.as_ref().map_or_else(|| table.phone.iter().map(|it| it.at).collect(), |(_, link)| link.columns.clone())
}

pub fn arrange(tables: &[Table], routes: &mut [Route]) -> Result<(), String> {
    let roots = routes.iter().filter(|route| route.parent.is_none() && route.shape != Shape::Apart);
    let people = roots.map(|route| (&tables[route.table], route));
    let people = people.filter(|(table, route)| table.topic == Topic::Person || table.is_unique(&anchor(table, route)));
    let phones = people.filter_map(|(table, _)| table.described.rows).max();

    // For each route, the event whose rows it is in or beside, and whether the user chose its place.
    let (mut heads, mut chosen) = (Vec::<Option<usize>>::new(), Vec::new());
    let mut names = Names::default();
    let own = tables.iter().filter_map(|table| Some(table.group.as_ref()?.0.as_str()));
    let used = routes.iter().any(|route| route.shape != Shape::Apart).then_some([TRADE.0, ACTIVITY.0, CUSTOMER]);
    own.chain(used.into_iter().flatten()).collect::<BTreeSet<_>>().into_iter().for_each(|name| drop(names.take(name)));
    for at in 0..routes.len() {
        let (earlier, [route, ..]) = routes.split_at_mut(at) else { unreachable!("it is within the list") };
        let (table, above) = (&tables[route.table], route.parent.as_ref().map(|(above, _)| *above));
        let (head, parent) = (above.and_then(|above| heads[above]), above.map(|above| &earlier[above]));
        let neighbour = parent.map_or(phones, |parent| tables[parent.table].described.rows);
        if route.shape != Shape::Apart && is_event(table, route, head.is_some(), neighbour) {
            route.shape = Shape::Event;
        }
        let inherits = parent.filter(|_| route.shape == Shape::Attached || head.is_some());
        route.target = match inherits {
            _ if route.shape == Shape::Apart => (names.take(&table_name(table)), "d".to_owned()),
            Some(parent) if head.is_some() || above.is_some_and(|above| chosen[above]) => parent.target.clone(),
            _ if route.shape == Shape::Event => {
                let (name, family) = if table.topic == Topic::Activity { ACTIVITY } else { TRADE };
                (name.to_owned(), family.to_owned())
            }
            _ => (CUSTOMER.to_owned(), family(table, route, inherits)),
        };
        if let Some((name, family)) = &table.group {
            route.target = (name.clone(), family.clone().unwrap_or(route.target.1.clone()));
            route.reasons.push("Its place is as --group says.".to_owned());
        }
        chosen.push(table.group.is_some() || (inherits.is_some() && above.is_some_and(|above| chosen[above])));
        heads.push(if route.shape == Shape::Event { Some(at) } else { head });
    }
    let movable: Vec<_> = heads.iter().zip(&chosen).map(|(head, chosen)| head.filter(|_| !chosen)).collect();
    split(tables, routes, &movable, &mut names);
    count_families(routes)
}

fn is_event(table: &Table, route: &mut Route, within_event: bool, neighbour: Option<u64>) -> bool {
    if table.is_unique(&anchor(table, route)) {
        return false;
    }
    if let Some(times) = skew(table.described.rows, neighbour) {
        let each = if route.parent.is_some() { "parent" } else { "phone" };
        route
            .reasons
            .push(format!("With about {} rows for each {each}, it is too much for one HBase row.", number(times)));
        return true;
    }
    match table.topic {
        _ if within_event => false,
        Topic::Trade | Topic::Activity => true,
        Topic::Unknown => table.time.as_ref().is_some_and(|time| !time.weak || route.parent.is_none()),
        _ => false,
    }
}

fn family(table: &Table, route: &mut Route, parent: Option<&Route>) -> String {
    let (family, subject) = match table.topic {
        Topic::Behavior => ("behavior", "what the customer does"),
        Topic::Agreement => ("agreement", "what the customer agreed to"),
        _ => return parent.map_or("base", |parent| &parent.target.1).to_owned(),
    };
    route.reasons.push(format!("Its name or comment tells of {subject}, hence the family."));
    family.to_owned()
}

fn table_name(table: &Table) -> String {
    let name: String = table.label(None).chars().filter(char::is_ascii).collect();
    match name.trim_matches('_') {
        "" => "table".to_owned(),
        name if is_reserved(name) || name.starts_with("orcaferry") => format!("t_{name}"),
        name => name.to_owned(),
    }
}

/// Cuts each HBase table of events so that none is far larger than a neighbour. `heads` is `None` for what must stay.
fn split(tables: &[Table], routes: &mut [Route], heads: &[Option<usize>], names: &mut Names) {
    let mut groups: BTreeMap<String, Vec<(u64, usize)>> = BTreeMap::new();
    for (at, route) in routes.iter().enumerate().filter(|&(at, _)| heads[at] == Some(at)) {
        let rows = tables[route.table].described.rows;
        groups.entry(route.target.0.clone()).or_default().extend(rows.map(|rows| (rows, at)));
    }
    let mut moved = BTreeMap::new();
    for (group, mut sizes) in groups {
        sizes.sort_by_key(|&(rows, at)| (std::cmp::Reverse(rows), at));
        let mut tiers: Vec<Vec<(u64, usize)>> = Vec::new();
        for size in sizes {
            match tiers.last_mut().filter(|tier| skew(Some(tier[0].0), Some(size.0)).is_none()) {
                Some(tier) => tier.push(size),
                None => tiers.push(vec![size]),
            }
        }
        let largest: Vec<&Table> = tiers.iter().map(|tier| &tables[routes[tier[0].1].table]).collect();
        // The smallest keep the group's name, unless a larger table is called so.
        let keeper = largest.iter().position(|table| table_name(table) == group).or(tiers.len().checked_sub(1));
        for (place, tier) in tiers.iter().enumerate() {
            let name = if keeper == Some(place) { group.clone() } else { names.take(&table_name(largest[place])) };
            for &(rows, at) in tier {
                moved.insert(at, name.clone());
                routes[at].reasons.extend(tiers.get(place + 1).and_then(|next| {
                    let (times, other) = (number(skew(Some(rows), Some(next[0].0))?), &largest[place + 1].name);
                    Some(format!("It has {times} times the rows of {other}, so the two are in different HBase tables."))
                }));
            }
        }
    }
    for (route, head) in routes.iter_mut().zip(heads) {
        head.and_then(|head| moved.get(&head)).into_iter().for_each(|name| route.target.0 = name.clone());
    }
}

fn count_families(routes: &[Route]) -> Result<(), String> {
    let mut families: BTreeMap<&str, BTreeSet<&str>> = BTreeMap::new();
    for Route { target: (table, family), .. } in routes {
        families.entry(table).or_default().insert(family);
    }
    families.into_iter().find(|(_, families)| families.len() > MOST_FAMILIES).map_or(Ok(()), |(table, families)| {
        Err(format!(
            "--group gives {table} the families {}, and HBase does badly with over {MOST_FAMILIES}: choose among them \
             with --group {table}:FAMILY=TABLE",
            Vec::from_iter(families).join(", ")
        ))
    })
}
