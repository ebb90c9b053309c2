use super::context::{Chosen, Context};
use super::output::say;
use super::{Verdict, init, serve, snapshot, status, teardown};
use crate::halt::{Halt, Result};
use crate::job::Job;
use crate::mapping::CellTime;
use crate::pipeline::ending;
use crate::state::Phase;
use orcaferry_api::Scan;
use std::collections::{BTreeMap, BTreeSet};

#[derive(clap::Args)]
#[group(id = "reloading")]
pub struct Flags {
    /// Do it: the trees' cells are erased, and readers miss them until they are copied again
    #[arg(long)]
    yes: bool,
    #[command(flatten)]
    snapshot: snapshot::Flags,
}

pub async fn run(context: &Context, flags: &Flags) -> Result<Verdict> {
    let (chosen, job, staging) =
        (context.resolve_after_init().await?, context.patient_job(), flags.snapshot.staging(context)?);
    let former = former_trees(&job, &chosen).await?;
    require_erasable(&job, &chosen, former.keys()).await?;
    let names = chosen.trees.iter().map(|tree| tree.name()).collect::<Vec<_>>().join(", ");
    if !flags.yes {
        return Err(Halt::Usage(format!(
            "this erases the cells of {names} from HBase, and copies them again: pass --yes, and --route for one tree"
        )));
    }
    // Nothing may be erased that could not be copied again.
    if let Some(staging) = staging {
        let mut inspection = crate::health::Inspection::default();
        inspection.add_bulk_load(&job, &chosen.trees, staging).await?;
        inspection.fail_on(&[crate::health::Level::Error])?;
    }
    for (id, routes) in &former {
        // Nobody would ever empty the change tables of routes that no longer have triggers.
        let captured = |id: &String| {
            chosen.layout.trees.iter().any(|tree| tree.has_triggers() && tree.routes.iter().any(|it| it.id == *id))
        };
        let had_triggers = job.state().tree(id).await?.is_some_and(|record| record.has_triggers());
        ending::begin_clearing(&job, id).await?;
        teardown::remove_capture(
            &job,
            &routes.iter().filter(|id| had_triggers && !captured(id)).cloned().collect::<Vec<_>>(),
        )
        .await?;
        for target in ending::clear(&job, id, &chosen.layout).await? {
            let then = "`orcaferry verify --repair` mends those that are still mapped to the same place";
            say(format!("{target} may have rows that are nowhere else, so they stay: {then}"));
        }
        say(format!("done: erase the cells and records of {id}"));
    }
    init::apply(context, &chosen, &flags.snapshot.existing, |words| say(format!("done: {words}"))).await?;
    let serving = serve::Serving::start(context);
    let chosen = snapshot::ready(context, &job, Some(&flags.snapshot)).await?;
    serving.ready(&chosen);
    snapshot::copy(&job, &chosen, staging).await?;
    status::conclude(&job, &chosen).await
}

/// By their roots' ids, the recorded trees in which the chosen routes were copied, each with its routes' ids.
async fn former_trees(job: &Job, chosen: &Chosen) -> Result<BTreeMap<String, Vec<String>>> {
    let (mut roots, mut former) = (BTreeSet::new(), BTreeMap::new());
    for route in chosen.trees.iter().flat_map(|tree| &tree.routes) {
        roots.extend(
            job.state().route(&route.id).await?.map(|record| record.root).into_iter().chain([route.id.clone()]),
        );
    }
    for id in roots {
        let Some(record) = job.state().tree(&id).await? else { continue };
        if record.phase == Phase::Released {
            return Err(Halt::Usage(format!("{id} has been released, and nothing writes to it again")));
        }
        for other in
            chosen.layout.trees.iter().filter(|tree| chosen.trees.iter().all(|own| own.root().id != tree.root().id))
        {
            if other.root().id == id {
                return Err(Halt::Usage(format!(
                    "a route has moved out of the tree of {0}: reload both, by adding --route {0}",
                    other.name()
                )));
            }
        }
        former.insert(id, record.routes);
    }
    Ok(former)
}

/// Without `NEW_VERSION_BEHAVIOR` the markers would hide every new cell at the same business time or an earlier one.
async fn require_erasable(job: &Job, chosen: &Chosen, former: impl Iterator<Item = &String>) -> Result<()> {
    for id in former {
        for old in ending::clearance(job, id, &chosen.layout).await?.erased {
            let mut new = chosen.trees.iter().flat_map(|tree| &tree.routes).filter(|route| *route.target == old.target);
            let (target, dated) = (&old.target, new.any(|route| old.dated || route.time != CellTime::Clock));
            let hides =
                dated && crate::health::versions::family(job, target).await?.is_some_and(|it| !it.new_version_behavior);
            if hides
                && !job
                    .first_rows(target, Scan { keys_only: true, limit: Some(1), ..Scan::default() })
                    .await?
                    .is_empty()
            {
                return Err(Halt::Usage(format!(
                    "{target} lacks NEW_VERSION_BEHAVIOR, so cells that are erased could not be written again at their business time: \
                     in HBase's shell run alter '{0}', {{NAME => '{1}', NEW_VERSION_BEHAVIOR => 'true'}}, or, if the table holds nothing \
                     else, truncate_preserve '{0}'",
                    target.table, target.family
                )));
            }
        }
    }
    Ok(())
}
