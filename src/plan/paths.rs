//! Each table's way to a phone: its own column, or the surest chain of parents. The search spreads outwards from the
//! tables that have a phone, so cycles and self references do no harm.

use super::links::{Link, Origin};
use super::table::{Table, Topic};
use super::vocabulary::{CLERK, Phrase};
use super::{Route, Shape};
use std::cmp::Reverse;
use std::collections::BinaryHeap;

/// Each level costs a look-up for every row, and lengthens the keys.
const MOST_PARENTS: usize = 8;
/// What a phone costs that may be someone else's: about as much as four foreign keys in a line.
const WEAK_PHONE: u32 = 40;

#[derive(Clone, Copy)]
struct Way<'a> {
    link: Option<&'a Link>,
    depth: usize,
}

fn cost(link: &Link, child: &Table, parent: &Table) -> Option<u32> {
    let given = child.links.iter().any(|link| link.origin == Origin::Given);
    let names_a_clerk = link.columns.iter().any(|&at| Phrase::new(&child.column(at).name).has(&CLERK));
    if given || names_a_clerk || link.fault(child, parent).is_some() {
        return (link.origin == Origin::Given).then_some(1);
    }
    let is_part_of_key = child.keys.first().is_some_and(|key| link.columns.iter().all(|at| key.contains(at)));
    let guessed = if link.origin == Origin::Guessed { 12 } else { 0 };
    let nullable = if child.any_nullable(&link.columns) { 14 } else { 0 };
    // A trade's part belongs with the trade, although it may name the customer too.
    let nearness = 3 * u32::from(is_part_of_key) + 2 * u32::from(parent.topic == Topic::Trade);
    Some(10 + guessed + nullable - nearness)
}

/// The ways, and the tables that have one, each after its parent.
fn search(tables: &[Table]) -> (Vec<Option<Way<'_>>>, Vec<usize>) {
    let (mut children, mut open) = (vec![Vec::new(); tables.len()], BinaryHeap::new());
    for (at, table) in tables.iter().enumerate().filter(|(_, table)| table.barred.is_none()) {
        table.links.iter().for_each(|link| children[link.parent].push((at, link)));
        let has_given_parent = table.links.iter().any(|link| link.origin == Origin::Given);
        let phone = table.phone.as_ref().filter(|_| !has_given_parent);
        // The first route of a family needs no prefix, so the main tables go first.
        let minor = u32::from(!matches!(table.topic, Topic::Person | Topic::Trade));
        open.extend(phone.map(|phone| Reverse((if phone.weak { WEAK_PHONE } else { minor }, at, None, 0))));
    }
    let (mut ways, mut order) = (vec![None; tables.len()], Vec::new());
    while let Some(Reverse((so_far, at, link, depth))) = open.pop() {
        if ways[at].is_some() {
            continue;
        }
        ways[at] = Some(Way { link, depth });
        order.push(at);
        for &(child, link) in children[at].iter().filter(|_| depth < MOST_PARENTS) {
            let step = cost(link, &tables[child], &tables[at]);
            open.extend(step.map(|step| Reverse((so_far + step, child, Some(link), depth + 1))));
        }
    }
    (ways, order)
}

/// The routes, and the tables that get none. With `wanted`, only those and their ancestors count.
pub fn find(tables: &[Table], wanted: Option<&[usize]>, all: bool) -> (Vec<Route>, Vec<(usize, String)>) {
    let (ways, mut order) = search(tables);
    let mut counts = vec![wanted.is_none(); tables.len()];
    for &at in wanted.unwrap_or_default() {
        std::iter::successors(Some(at), |&at| Some(ways[at]?.link?.parent)).for_each(|at| counts[at] = true);
    }
    order.retain(|&at| counts[at]);
    let (mut routes, mut route_of) = (Vec::<Route>::new(), vec![0; tables.len()]);
    for &at in &order {
        let parent = ways[at].and_then(|way| way.link).map(|link| (route_of[link.parent], link.clone()));
        parent.iter().for_each(|(above, _)| routes[*above].has_children = true);
        route_of[at] = routes.len();
        routes.push(Route { table: at, parent, ..Route::default() });
        explain(tables, &ways, &mut routes[route_of[at]]);
    }
    let mut left_out = Vec::new();
    for (at, table) in tables.iter().enumerate().filter(|&(at, _)| counts[at] && ways[at].is_none()) {
        let why = || format!("reaches no phone{}", obstacle(tables, &ways, table).unwrap_or_default());
        match &table.barred {
            Some(why) => left_out.push((at, format!("{why}."))),
            // A config needs a route, so with no phone anywhere each table keeps its own key.
            None if all || order.is_empty() => {
                let doubts = vec![format!("It {}, so `query` cannot find its rows. Give --phone or --link.", why())];
                routes.push(Route { table: at, shape: Shape::Apart, doubts, ..Route::default() });
            }
            None => {
                left_out.push((at, format!("{}. Name one with --phone or a parent with --link, or add --all.", why())))
            }
        }
    }
    (routes, left_out)
}

/// Why a link to a table that has a way is of no use.
fn obstacle(tables: &[Table], ways: &[Option<Way>], table: &Table) -> Option<String> {
    let (link, way) = table.links.iter().find_map(|link| Some((link, ways[link.parent]?)))?;
    let why = match link.fault(table, &tables[link.parent]) {
        Some(fault) => fault.to_owned(),
        None if way.depth == MOST_PARENTS => format!("that would make over {MOST_PARENTS} parents in a line"),
        None if cost(link, table, &tables[link.parent]).is_none() => "that seems to say who handled the row".to_owned(),
        None => return None,
    };
    Some(format!(": it refers to {} by {}, but {why}", tables[link.parent].name, table.list(&link.columns)))
}

fn explain(tables: &[Table], ways: &[Option<Way>], route: &mut Route) {
    let table = &tables[route.table];
    let line: Vec<usize> = std::iter::successors(Some(route.table), |&at| Some(ways[at]?.link?.parent)).collect();
    let root = &tables[line[line.len() - 1]];
    let phone = root.phone.as_ref().expect("a way ends at a phone");
    let column = &root.column(phone.at).name;
    let Some((_, link)) = &route.parent else {
        route.reasons.push(format!("The phone is {column}, {}.", phone.why));
        if phone.weak {
            route.doubts.push(format!("{column} may be someone else's phone. Correct it with --phone or --link."));
        } else if !phone.rivals.is_empty() {
            route.doubts.push(format!("The phone could also be {}. Choose with --phone.", table.list(&phone.rivals)));
        }
        return;
    };
    let path: Vec<&str> = line.iter().map(|&at| &*tables[at].name).collect();
    route.reasons.push(format!("It reaches a phone by {}.{column}.", path.join(" -> ")));
    if link.origin == Origin::Guessed {
        route.doubts.push(format!(
            "The link from {} to {} is guessed from names, and no foreign key says so. Correct it with --link.",
            table.list(&link.columns),
            tables[link.parent].name
        ));
    }
    let is_open = |other: &&Link| *other != link && other.parent != route.table && ways[other.parent].is_some();
    let others = table.links.iter().filter(is_open).filter(|other| cost(other, table, &tables[other.parent]).is_some());
    let others: Vec<String> =
        others.take(3).map(|it| format!("{} by {}", tables[it.parent].name, table.list(&it.columns))).collect();
    if !others.is_empty() {
        route.doubts.push(format!("Its parent could also be {}. Choose with --link.", others.join(", or ")));
    }
}
