//! Rows by route, on both sides.

use super::{profile, stored};
use crate::halt::Result;
use crate::job::Job;
use crate::mapping::{Layout, Route, Tree};
use futures::TryStreamExt;
use orcaferry_api::{Scan, StoredRow, Target};
use serde::Serialize;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

#[derive(Debug, Serialize)]
pub struct Count {
    pub route: String,
    /// `None` if there is no source to read.
    pub source: Option<u64>,
    pub hbase: u64,
    /// Whether HBase may have more.
    pub keeps: bool,
}

impl Count {
    pub fn agrees(&self) -> Option<bool> {
        self.source.map(|source| source == self.hbase || (self.keeps && source < self.hbase))
    }
}

pub async fn run(job: &Job, layout: &Arc<Layout>, routes: &[(Arc<Tree>, usize)]) -> Result<Vec<Count>> {
    let (chosen, routes) = (routes, routes.iter().map(|(tree, at)| &tree.routes[*at]).collect::<Vec<_>>());
    let source = async {
        let mut counts = Vec::new();
        for (route, (tree, _)) in routes.iter().zip(chosen) {
            counts.push(match &job.source {
                Some(_) if tree.is_selective(route) || route.witness().is_none() => {
                    Some(profile::count(job, tree, route.index).await?)
                }
                Some(source) => Some(job.retry.run(|| source.count(&route.schema)).await?),
                None => None,
            });
        }
        Ok(counts)
    };
    let hbase = async {
        let mut counts = BTreeMap::new();
        for target in routes.iter().map(|route| &route.target).collect::<BTreeSet<_>>() {
            counts.extend(in_family(job, layout, target).await?);
        }
        Result::<_>::Ok(counts)
    };
    let (source, hbase) = futures::try_join!(source, hbase)?;
    let count = |(route, source): (&Route, Option<u64>)| Count {
        route: route.name.clone(),
        source,
        keeps: route.keeps,
        hbase: hbase.get(&route.id).copied().unwrap_or(0),
    };
    Ok(routes.iter().copied().zip(source).map(count).collect())
}

async fn in_family(job: &Job, layout: &Arc<Layout>, target: &Arc<Target>) -> Result<BTreeMap<String, u64>> {
    fn tally(counts: &mut BTreeMap<usize, u64>, routes: &[&Route], row: &StoredRow) {
        let slots: BTreeSet<_> =
            stored::owners(routes, row).filter_map(|(_, it)| it.map(|(at, it)| (at, it.prefix))).collect();
        slots.into_iter().for_each(|(at, _)| *counts.entry(at).or_default() += 1);
    }
    let routes = layout.routes_into(target);
    // Where every prefix is plain text, the server need send only one cell for each source row.
    let fixed = |route: &&Route| {
        let witness = route.witness().filter(|_| route.prefix.parts().next().is_none())?;
        Some(route.qualifier(&route.prefix.pattern.literal_from(0), witness))
    };
    let qualifiers = routes.iter().map(fixed).collect::<Option<Vec<_>>>().unwrap_or_default();
    let scan = Scan { keys_only: qualifiers.is_empty(), qualifiers, ..Scan::default() };
    // Where each row of the family is one source row, any cell will do, and the first costs the server least.
    let is_alone = scan.qualifiers.len() == 1
        && !routes[0].has_lobs()
        && job.state().claim_on(target).await?.is_some_and(|claim| !claim.shared);
    let (scan, tally): (_, fn(&mut _, &[&Route], &StoredRow)) = match is_alone {
        true => (Scan { first_only: true, ..Scan::default() }, |counts: &mut BTreeMap<usize, u64>, _, _| {
            *counts.entry(0).or_default() += 1
        }),
        false => (scan, tally),
    };
    let (mut regions, mut counts) = (stored::tallies(job, layout, target, scan, tally).await?, BTreeMap::new());
    while let Some(region) = regions.try_next().await? {
        region.into_iter().for_each(|(at, count)| *counts.entry(routes[at].id.clone()).or_default() += count);
    }
    Ok(counts)
}
