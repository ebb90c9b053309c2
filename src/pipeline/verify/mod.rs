//! Compares HBase with the mapped source while both change, in memory that does not grow with the tables.
//!
//! Each scope only finds *suspects*: slots that may differ. [`judge`] decides about those, and the real differences go to
//! files in the [`workspace`], from which they are counted, reported and repaired.

mod catch_up;
mod changed;
mod compare;
mod differences;
mod expect;
mod judge;
mod sample;
mod workspace;

pub use differences::Difference;

use super::{obeying, snapshot};
use crate::halt::{Halt, Result};
use crate::health::drift::{self, Remedy};
use crate::job::Job;
use crate::mapping::{Layout, Tree};
use crate::state::{Basis, Counts, Pass, Phase, Scope, TreeRecord};
use judge::Judge;
use orcaferry_api::Target;
use serde::Serialize;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use workspace::Workspace;

pub struct Options<'a> {
    pub scope: Scope,
    /// For each route, in a sample.
    pub sample_rows: u64,
    /// Repairs, unless that would erase cells of more rows than this.
    pub repair: Option<Ceiling>,
    /// Whether to go on with a full pass that was interrupted.
    pub resume: bool,
    /// Is told of each cell that differs, with its key and its values.
    pub witness: Option<&'a mut (dyn FnMut(Difference) -> Result<()> + Send + Sync)>,
}

/// On the rows of which a repair erases cells. `None` is the default.
#[derive(Clone, Copy)]
pub struct Ceiling(pub Option<u64>);

impl Options<'_> {
    pub fn of(scope: Scope) -> Self {
        Self { scope, sample_rows: 0, repair: None, resume: true, witness: None }
    }
}

#[derive(Debug, Serialize)]
pub struct Report {
    pub scope: Scope,
    pub routes: Vec<RouteReport>,
    /// Only the families that have some.
    pub unowned: Vec<Unowned>,
    /// Why nothing was repaired, although that was asked for.
    pub refused: Option<String>,
    /// The trees of which only some routes were compared, which the gate does not count.
    pub partly: Vec<String>,
}

#[derive(Debug, Serialize)]
pub struct RouteReport {
    pub route: String,
    pub compared_with: Basis,
    #[serde(flatten)]
    pub counts: Counts,
}

/// Cells in a family of the job's that no route could have written.
#[derive(Debug, Serialize)]
pub struct Unowned {
    #[serde(flatten)]
    pub target: Target,
    pub cells: u64,
    /// Whether the job was told that the family holds someone else's rows.
    pub allowed: bool,
}

impl Report {
    pub fn passed(&self) -> bool {
        self.routes.iter().all(|route| route.counts.passed()) && self.unowned.iter().all(|family| family.allowed)
    }
}

/// Counts by the id of each route.
type Tally = BTreeMap<String, Counts>;

fn add(tally: &mut Tally, more: &Tally) {
    more.iter().for_each(|(id, counts)| *tally.entry(id.clone()).or_default() += *counts);
}

/// What the parts of one verification share.
struct Run {
    job: Job,
    layout: Arc<Layout>,
    judges: Vec<Judge>,
    /// The ids of the routes to compare.
    chosen: BTreeSet<String>,
    workspace: Workspace,
}

impl Run {
    /// Each chosen route's judge, and its position in its tree.
    fn routes(&self) -> impl Iterator<Item = (&Judge, usize)> {
        let all = self.judges.iter().flat_map(|judge| (0..judge.tree.routes.len()).map(move |at| (judge, at)));
        all.filter(|(judge, at)| self.chosen.contains(&judge.tree.routes[*at].id))
    }

    fn targets(&self) -> BTreeSet<Arc<Target>> {
        self.routes().map(|(judge, at)| judge.tree.routes[at].target.clone()).collect()
    }
}

pub async fn run(
    job: &Job,
    layout: &Arc<Layout>,
    routes: &[(Arc<Tree>, usize)],
    options: Options<'_>,
) -> Result<Report> {
    obeying(job, verify(job, layout, routes, options)).await
}

async fn verify(
    job: &Job,
    layout: &Arc<Layout>,
    routes: &[(Arc<Tree>, usize)],
    mut options: Options<'_>,
) -> Result<Report> {
    let (scope, mut judges, mut began) = (options.scope, Vec::new(), (job.wall)());
    for tree in layout.trees.iter().filter(|tree| routes.iter().any(|(chosen, _)| Arc::ptr_eq(chosen, tree))) {
        judges.push(Judge::new(job, tree, begin(job, tree, &options).await?, options.repair.is_some()));
    }
    let chosen: BTreeSet<String> = routes.iter().map(|(tree, at)| tree.routes[*at].id.clone()).collect();
    let workspace = match scope {
        Scope::Full => Workspace::lasting(job, &judges, &chosen, &options, &mut began).await?,
        _ => Workspace::passing(job)?,
    };
    let run = Arc::new(Run { job: job.clone(), layout: layout.clone(), judges, chosen, workspace });
    let ended = conclude(&run, &mut options, began).await;
    if !matches!(&ended, Ok(Report { refused: Some(_), .. })) && !ended.as_ref().is_err_and(workspace::is_passing) {
        run.workspace.remove();
    }
    ended
}

/// Gives the tree's record, once its writes are being logged.
async fn begin(job: &Job, tree: &Tree, options: &Options<'_>) -> Result<TreeRecord> {
    let refuse = |why: &str| Err(Halt::Usage(format!("{} {why}", tree.name())));
    let record =
        drift::look(job, tree).await?.filter(|record| !matches!(record.phase, Phase::Loading | Phase::Clearing));
    let Some(mut record) = record else { return refuse("is not loaded yet: run `orcaferry snapshot` first") };
    if options.scope == Scope::Changed && job.state().pass(tree, Scope::Full).await?.is_none() {
        return refuse("has had no full verification for --changed to follow: run `orcaferry verify`");
    }
    if options.repair.is_some() {
        match record.phase.clone() {
            Phase::Released => return refuse("has been released, and nothing writes to it again"),
            _ if job.valve.is_paused(tree) => return refuse("is paused: run `orcaferry resume` first"),
            _ if job.source.is_none() && !tree.is_mirrored() => {
                return refuse("has nothing to be repaired from: set [source] url");
            }
            Phase::Stale(message) => record = revive(job, tree, &record, message).await?,
            _ => {}
        }
    }
    // Any scope may have to tell a row that is changing from one that differs.
    job.state().change_tree(&tree.root().id, &record, |record| record.logging = true).await
}

/// Has a stale tree synced again, if its changes are now being captured. It stays in doubt until a full pass has passed.
async fn revive(job: &Job, tree: &Tree, seen: &TreeRecord, message: String) -> Result<TreeRecord> {
    let drift = drift::examine(job, tree, seen).await?;
    let mut copied = true;
    for route in &tree.routes {
        copied &= match job.state().plan(route).await? {
            Some(plan) => job.state().copied(route, &plan).await?.counts()[2] == plan.chunks.len(),
            None => false,
        };
    }
    let beyond_repair = match &drift.broken {
        Some((reason, Remedy::Reload)) => Some(&reason[..]),
        _ if !copied => Some("its snapshot was never finished"),
        _ => (!tree.has_triggers()).then_some("events have been lost"),
    };
    if let Some(reason) = beyond_repair {
        return Err(Halt::Usage(format!("no repair can mend it: {}", drift::stale(tree, reason, Remedy::Reload))));
    }
    snapshot::await_transactions(job, tree).await?;
    snapshot::claim_feed(job, tree).await?;
    let revive = |record: &mut TreeRecord| {
        if matches!(record.phase, Phase::Stale(_)) {
            (record.phase, record.doubt, record.epoch) = (Phase::Loaded, Some(message.clone()), fastrand::u64(..));
        }
    };
    job.state().change_tree(&tree.root().id, &drift.adopt(job, tree, seen).await?, revive).await
}

async fn conclude(run: &Arc<Run>, options: &mut Options<'_>, began: i64) -> Result<Report> {
    let (job, scope, mut unowned) = (&run.job, options.scope, Vec::new());
    let mut tally = match scope {
        Scope::Changed => changed::run(run).await?,
        Scope::Sample => sample::run(run, options.sample_rows).await?,
        Scope::Full => {
            let mut tally = Tally::new();
            for target in run.targets() {
                let allowed = job.state().claim_on(&target).await?.is_some_and(|claim| claim.shared);
                let (found, cells) = compare::family(run, &target, !allowed).await?;
                add(&mut tally, &found);
                unowned.extend((cells > 0).then(|| Unowned { target: (*target).clone(), cells, allowed }));
            }
            tally
        }
    };
    let mut refused = differences::conclude(run, options, scope == Scope::Full, &mut tally).await?;
    // What was written meanwhile, by a repair too, is verified now, so that little is left for the gate to wait for.
    let repaired = tally.values().any(|counts| counts.repaired > 0);
    if (scope == Scope::Full || repaired) && tally.values().all(Counts::passed) {
        let mut since = changed::run(run).await?;
        refused = differences::conclude(run, options, false, &mut since).await?;
        // Those that wait stay in the log, and are no fault of the pass.
        since.values_mut().for_each(|counts| *counts = Counts { rows: 0, cells: 0, waiting: 0, ..*counts });
        tally.values_mut().for_each(|counts| counts.changing = 0);
        add(&mut tally, &since);
    }
    let mut report = Report { scope, routes: Vec::new(), unowned, refused, partly: Vec::new() };
    for judge in &run.judges {
        let (tree, counts) = (&judge.tree, |id: &String| tally.get(id).copied().unwrap_or_default());
        let chosen: Vec<_> = tree.routes.iter().filter(|route| run.chosen.contains(&route.id)).collect();
        report.routes.extend(chosen.iter().map(|it| RouteReport {
            route: it.name.clone(),
            compared_with: judge.basis,
            counts: counts(&it.id),
        }));
        let ours = |family: &&Unowned| !family.allowed && chosen.iter().any(|route| *route.target == family.target);
        let pass = Pass {
            began,
            ended: (job.wall)(),
            epoch: judge.record.epoch,
            basis: judge.basis,
            routes: chosen.iter().map(|route| (route.name.clone(), counts(&route.id))).collect(),
            unowned: report.unowned.iter().filter(ours).map(|family| family.cells).sum(),
        };
        // A part of a tree can show that it differs, but not that it is equal.
        if chosen.len() < tree.routes.len() && pass.passed() {
            report.partly.push(tree.name().to_owned());
            continue;
        }
        job.state().record_pass(tree, scope, &pass).await?;
        if scope == Scope::Full && pass.passed() {
            let clear =
                |record: &mut TreeRecord| record.doubt = record.doubt.take().filter(|_| record.epoch != pass.epoch);
            job.state().change_tree(&tree.root().id, &judge.record, clear).await?;
        }
    }
    Ok(report)
}
