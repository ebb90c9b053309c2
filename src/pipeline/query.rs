//! One phone's rows, read as an application would: by a scan from the start of its keys.

use super::stored;
use crate::halt::Result;
use crate::job::Job;
use crate::mapping::{Period, Reach, Route, Tree, phone};
use orcaferry_api::{Cell, Scan, StoredRow};
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

/// By table and row key, the cells with their routes.
pub type Found<'a> = BTreeMap<(&'a str, Vec<u8>), Vec<(&'a Route, usize, Cell)>>;

/// The ranges of a route's keys that hold a phone, however it was typed.
fn reaches<'a>(tree: &'a Tree, route: &'a Route, typed: &str, period: Period) -> Vec<Reach<'a>> {
    let cleans = tree.routes[route.shapes.usual().anchor()].key.parts().next().is_some_and(|it| it.country().is_some());
    let spellings = if cleans { vec![typed.replace('.', "")] } else { phone::spellings(typed) };
    let (all, mut seen) = (spellings.iter().filter_map(|phone| Reach::of(tree, route, phone, period)), BTreeSet::new());
    all.filter(|reach| seen.insert(reach.scan.start.clone())).collect()
}

/// The period narrows the routes that have a time in their key or a business time, and the others are given whole.
pub async fn run<'a>(job: &Job, routes: &'a [(Arc<Tree>, usize)], phone: &str, period: Period) -> Result<Found<'a>> {
    let mut found = Found::new();
    for (tree, route) in routes.iter().map(|(tree, at)| (tree, &tree.routes[*at])) {
        if route.shapes.usual().anchor() == route.index && !Reach::is_possible(route) {
            tracing::warn!("{} is not searched, since its key does not start with a phone", route.name);
        }
        for reach in reaches(tree, route, phone, period) {
            let keep = |rows: Vec<StoredRow>| {
                for row in &rows {
                    let owned = stored::owners(std::slice::from_ref(&route), row)
                        .filter_map(|(cell, owner)| Some((cell, owner?.1)));
                    for (cell, owned) in owned.filter(|(cell, _)| reach.has(&row.key, cell.timestamp)) {
                        let cells = found.entry((&route.target.table, row.key.to_vec())).or_default();
                        cells.push((route, owned.column, cell.clone()));
                    }
                }
                Ok(())
            };
            job.scan(&route.target, Scan::clone(&reach.scan), keep).await?;
        }
    }
    Ok(found)
}
