//! Reads what the store holds, and tells which route each cell belongs to.

use super::spawned;
use crate::halt::{Halt, Result};
use crate::job::Job;
use crate::mapping::{Layout, Owned, Place, Route, Tree};
use futures::{Stream, StreamExt, TryStreamExt, stream};
use orcaferry_api::{Cell, Scan, StoredRow, Target};
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

const SMALL_SCANS_AT_ONCE: usize = 16;
/// They come with their values, which may be large.
const ROWS_A_GET: usize = 500;
pub const REGIONS_AT_ONCE: usize = 4;

/// Each cell of a row, with the position among `routes` of the one that owns it. The proof allows at most one.
pub fn owners<'a>(
    routes: &[&Route],
    row: &'a StoredRow,
) -> impl Iterator<Item = (&'a Cell, Option<(usize, Owned<'a>)>)> {
    let fitting: Vec<_> = routes.iter().enumerate().filter(|(_, route)| route.shapes.fit(&row.key)).collect();
    let owner = move |cell: &'a Cell| fitting.iter().find_map(|(at, route)| Some((*at, route.owns(&cell.qualifier)?)));
    row.cells.iter().map(move |cell| (cell, owner(cell)))
}

/// Finds the cells of `top` and its descendants under each place. Gives each one's route, row key, prefix, column and
/// timestamp. A route with children is taken with any prefix, since theirs do not tell which was their parent's.
pub async fn under(
    job: &Job,
    tree: &Tree,
    top: &Route,
    places: &[Place],
    mut found: impl FnMut(&Route, &[u8], &[u8], usize, i64),
) -> Result<()> {
    if places.is_empty() {
        return Ok(());
    }
    // Routes that can be read together: in one family, and in the very row or in rows that go on with the same text.
    let mut groups = BTreeMap::<_, Vec<&Route>>::new();
    for route in tree.subtree(top.index) {
        let (pattern, depth) = (&route.shapes.usual().pattern, top.shapes.usual().pattern.0.len());
        let goes_on = (pattern.0.len() > depth).then(|| pattern.literal_from(depth));
        groups.entry((&route.target, goes_on)).or_default().push(route);
    }
    for ((target, goes_on), routes) in groups {
        let mut sift = |place: &Place, row: &StoredRow| {
            for (cell, owner) in owners(&routes, row) {
                let Some((route, owned)) = owner.map(|(at, owned)| (routes[at], owned)) else { continue };
                if route.lies_under(&row.key, top, &place.key)
                    && (!top.children.is_empty() || owned.prefix == place.prefix)
                {
                    found(route, &row.key, owned.prefix, owned.column, cell.timestamp);
                }
            }
        };
        let Some(text) = goes_on else {
            for places in places.chunks(ROWS_A_GET) {
                let keys: Vec<&[u8]> = places.iter().map(|place| &place.key[..]).collect();
                let rows = job.get(target, &keys).await?;
                places.iter().zip(&rows).for_each(|(place, row)| sift(place, row));
            }
            continue;
        };
        let scans: Vec<_> =
            places.iter().map(|place| keys_with(job, target, [&place.key[..], &text].concat())).collect();
        let mut scans = stream::iter(scans).buffered(SMALL_SCANS_AT_ONCE);
        for place in places {
            scans.try_next().await?.iter().flatten().for_each(|row| sift(place, row));
        }
    }
    Ok(())
}

/// The same for all the cells whose keys start with one of the stems.
pub async fn from_stems(
    job: &Job,
    tree: &Tree,
    top: &Route,
    stems: &BTreeSet<Vec<u8>>,
    mut found: impl FnMut(&Route, &[u8], &[u8], usize, i64),
) -> Result<()> {
    let mut groups = BTreeMap::<_, Vec<&Route>>::new();
    tree.subtree(top.index).into_iter().for_each(|route| groups.entry(&route.target).or_default().push(route));
    for (target, routes) in groups {
        let scans: Vec<_> = stems.iter().map(|stem| keys_with(job, target, stem.clone())).collect();
        let mut scans = stream::iter(scans).buffered(SMALL_SCANS_AT_ONCE);
        while let Some(rows) = scans.try_next().await? {
            for row in &rows {
                for (cell, (at, owned)) in owners(&routes, row).filter_map(|(cell, owner)| Some((cell, owner?))) {
                    found(routes[at], &row.key, owned.prefix, owned.column, cell.timestamp);
                }
            }
        }
    }
    Ok(())
}

async fn keys_with(job: &Job, target: &Target, prefix: Vec<u8>) -> Result<Vec<StoredRow>> {
    let mut rows = Vec::new();
    let keep = |page| {
        rows.extend(page);
        Ok(())
    };
    job.scan(target, Scan { keys_only: true, ..Scan::prefix(&prefix) }, keep).await?;
    Ok(rows)
}

/// The first key of each of a family's regions but the first.
pub async fn splits(job: &Job, target: &Target) -> Result<Vec<Vec<u8>>> {
    let table = job.retry.run(|| job.admin.describe(&target.table)).await?;
    let missing = || Halt::Usage(format!("HBase has no {target}: run `orcaferry init`"));
    Ok(table.filter(|table| table.family(&target.family).is_some()).ok_or_else(missing)?.splits)
}

/// Reads a whole family, several regions at a time, and gives one tally for each region. `tally` gets the layout's
/// routes for that family, in order.
pub async fn tallies<T: Default + Send + 'static>(
    job: &Job,
    layout: &Arc<Layout>,
    target: &Arc<Target>,
    scan: Scan,
    tally: fn(&mut T, &[&Route], &StoredRow),
) -> Result<impl Stream<Item = Result<T>> + Unpin + use<T>> {
    let bounds: Vec<Vec<u8>> = [vec![Vec::new()], splits(job, target).await?, vec![Vec::new()]].concat();
    let region = |bounds: &[Vec<u8>]| {
        let scan = Scan { start: bounds[0].clone(), stop: bounds[1].clone(), ..scan.clone() };
        let (job, layout, target) = (job.clone(), layout.clone(), target.clone());
        async move {
            let (routes, mut sum) = (layout.routes_into(&target), T::default());
            let add = |rows: Vec<StoredRow>| {
                rows.iter().for_each(|row| tally(&mut sum, &routes, row));
                Ok(())
            };
            job.scan(&target, scan, add).await?;
            Ok(sum)
        }
    };
    Ok(spawned(bounds.windows(2).map(region).collect(), REGIONS_AT_ONCE))
}
