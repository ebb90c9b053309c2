//! Whether the store's tables are there, and fit for the routes.

use super::{Inspection, Level, Step, versions};
use crate::config::Shaping;
use crate::halt::{Halt, Result};
use crate::job::Job;
use crate::mapping::{CellTime, Layout, Route, Tree, splits};
use crate::pipeline::sizing;
use crate::state::Mirror;
use orcaferry_api::{Compression, Family, Scan, Table, Target, Versioning};
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

/// The state's table, the mirror if it is needed, and those that the trees write, as they would be made. A table is made to suit all of the
/// layout's routes, since other trees will come to share it.
pub fn wanted_tables(job: &Job, layout: &Layout, trees: &[Arc<Tree>], shaping: Shaping) -> Vec<Table> {
    let compression = shaping.compression.filter(|&codec| codec != Compression::None);
    let family = |name: &str, new_version_behavior| Family {
        name: name.to_owned(),
        new_version_behavior,
        compression,
        ..Family::default()
    };
    let table = |name: &String| {
        let routes = layout.routes().filter(|route| route.target.table == *name);
        let mut families = BTreeMap::new();
        for route in routes.clone() {
            *families.entry(&route.target.family).or_default() |= route.needs_new_version_behavior();
        }
        let anchors = layout.trees.iter().flat_map(|tree| {
            let own = tree.routes.iter().filter(|route| route.target.table == *name);
            own.map(|route| &tree.routes[route.shapes.usual().anchor()])
        });
        // A row's key is repeated in each of its cells, and is most of their bytes.
        let families =
            families.into_iter().map(|(name, needs)| Family { encoded: true, ..family(name, needs) }).collect();
        Table {
            name: name.clone(),
            families,
            splits: splits(anchors, shaping.regions.unwrap_or(sizing::LEAST_REGIONS)),
        }
    };
    let names: BTreeSet<&String> =
        trees.iter().flat_map(|tree| &tree.routes).map(|route| &route.target.table).collect();
    let own = |target: &Target, splits| Table {
        name: target.table.clone(),
        families: vec![family(&target.family, false)],
        splits,
    };
    let mirror = trees.iter().any(|tree| tree.uses_mirror_table()).then(|| own(&job.mirror_table, Mirror::splits()));
    [own(&job.state_table, Vec::new())].into_iter().chain(mirror).chain(names.into_iter().map(table)).collect()
}

/// The table, split to suit its source's rows if those can be sampled, and otherwise as it is.
pub async fn sized(job: &Job, layout: &Layout, table: &Table, shaping: Shaping) -> Result<Table> {
    let splits = match sizing::splits(job, layout, &table.name, shaping.regions).await {
        Err(Halt::System(error)) => {
            tracing::warn!("{} is split without a sample of its keys: {error}", table.name);
            None
        }
        sampled => sampled?,
    };
    Ok(Table { splits: splits.unwrap_or_else(|| table.splits.clone()), ..table.clone() })
}

/// Gives the families that are missing.
pub(super) async fn inspect(
    job: &Job,
    layout: &Layout,
    wanted: Table,
    inspection: &mut Inspection,
) -> Result<Vec<Target>> {
    let (table, mut missing) = (job.retry.run(|| job.admin.describe(&wanted.name)).await?, Vec::new());
    let (mut versioning, mut unproven) = (Versioning::Shown, Vec::new());
    if wanted.families.iter().any(|family| family.new_version_behavior) {
        versioning = job.retry.run(|| job.admin.versioning()).await?;
    }
    for family in &wanted.families {
        let target = Target { table: wanted.name.clone(), family: family.name.clone() };
        let (present, routes) =
            (table.as_ref().and_then(|table| table.family(&family.name)), layout.routes_into(&target));
        if let Some(route) = routes.iter().find(|route| route.needs_new_version_behavior()) {
            let has_it = match present {
                Some(present) => versions::has_it(job, &target, present).await?,
                None => versioning == Versioning::Shown,
            };
            let fault = format!(
                "lacks NEW_VERSION_BEHAVIOR, so with `cell_time` a delete in {} would hide every later write of that row",
                route.name
            );
            match versioning {
                _ if has_it => {}
                Versioning::Hidden => unproven.push(target.clone()),
                _ => inspection
                    .note(Level::Error, format!("{target} {fault}: {}", versions::remedy(&target, versioning))),
            }
        }
        match present {
            Some(present) => judge_ttl(&target, present, &routes, inspection),
            None => missing.push(target),
        }
    }
    if !missing.is_empty() {
        let families = missing.iter().map(|target| target.family.as_str()).collect::<Vec<_>>().join(", ");
        let words = match table {
            Some(_) => format!("add to the table {} the families {families}", wanted.name),
            None => format!("create the table {} ({families})", wanted.name),
        };
        inspection.step(if table.is_some() { Step::Extend(wanted) } else { Step::Create(wanted) }, words);
    }
    for target in unproven {
        let words = format!("prove on a reserved row that {target} has NEW_VERSION_BEHAVIOR");
        inspection.step(Step::Prove(target), words);
    }
    Ok(missing)
}

fn judge_ttl(target: &Target, family: &Family, routes: &[&Route], inspection: &mut Inspection) {
    if let Some(seconds) = family.ttl_seconds {
        let (level, loss) = match routes.iter().all(|route| route.time == CellTime::Clock) && !routes.is_empty() {
            true => (Level::Warning, "cells disappear that long after they were copied"),
            false => (Level::Error, "what is older than that would be accepted and vanish"),
        };
        let alter = format!("alter '{}', {{NAME => '{}', TTL => 'FOREVER'}}", target.table, target.family);
        inspection.note(
            level,
            format!("{target} has a TTL of {seconds} s, so {loss}: until cutover, in HBase's shell run {alter}"),
        );
    }
}

/// `None` if the job has begun to write the family, and otherwise whether it holds rows.
pub(super) async fn unclaimed(job: &Job, target: &Target, has_state: bool) -> Result<Option<bool>> {
    let claimed = || async { Result::<_>::Ok(has_state && job.state().claim_on(target).await?.is_some()) };
    if claimed().await? {
        return Ok(None);
    }
    let has_rows =
        !job.first_rows(target, Scan { keys_only: true, limit: Some(1), ..Scan::default() }).await?.is_empty();
    // Another process of this job may have claimed the family and written those rows just now.
    Ok((!(has_rows && claimed().await?)).then_some(has_rows))
}

/// Whether a family that looks empty has markers that would hide what a route with a business time writes.
pub(super) async fn hides_old_times(job: &Job, layout: &Layout, target: &Target, has_state: bool) -> Result<bool> {
    if layout.routes_into(target).iter().all(|route| route.time == CellTime::Clock) {
        return Ok(false);
    }
    // A family that needs the behaviour and lacks it is refused for that.
    let needs_it = layout.routes_into(target).iter().any(|route| route.needs_new_version_behavior());
    if needs_it || versions::family(job, target).await?.is_none_or(|family| family.new_version_behavior) {
        return Ok(false);
    }
    let scan = Scan { with_markers: true, limit: Some(1), ..Scan::default() };
    // Another process of this job may have claimed the family and written its first rows just now.
    Ok(!job.first_rows(target, scan).await?.is_empty() && unclaimed(job, target, has_state).await?.is_some())
}
