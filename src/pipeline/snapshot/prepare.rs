//! What must happen, once and in this order, before a tree's first chunk is read.

use crate::halt::{Halt, Result};
use crate::health::drift;
use crate::job::Job;
use crate::mapping::{Route, Tree};
use crate::pipeline::events;
use crate::state::{Mirror, Phase, PlanRecord, TreeRecord};
use orcaferry_api::Plan;
use std::sync::Arc;
use std::time::Duration;

/// A plan is one cell, and each of its chunks a record.
const MOST_CHUNKS: usize = 20_000;

pub struct Loading {
    pub tree: Arc<Tree>,
    pub record: TreeRecord,
    /// One for each route.
    pub plans: Vec<PlanRecord>,
}

impl Loading {
    /// Whether a chunk is one of those that must all be done before any other begins.
    pub fn prepares(&self, route: usize, chunk: usize) -> bool {
        chunk < if self.tree.is_mirrored() { self.plans[route].of_source } else { self.plans[route].claiming }
    }

    /// Whether the tree is still loading, and in this very snapshot.
    pub async fn goes_on(&self, job: &Job) -> Result<bool> {
        let now = job.state().tree(&self.tree.root().id).await?;
        Ok(now.is_some_and(|now| now.phase == Phase::Loading && now.base_time == self.record.base_time))
    }
}

/// `None` if there is nothing to copy.
pub async fn prepare(job: &Job, tree: &Arc<Tree>) -> Result<Option<Loading>> {
    let record = match job.state().tree(&tree.root().id).await? {
        Some(record) => record,
        None => {
            job.metrics().set_phase(tree.name(), &Phase::Loading);
            begin(job, tree, false).await?
        }
    };
    if let Some(message) = drift::changed_layout(tree, &record) {
        return Err(Halt::Usage(message));
    }
    job.metrics().set_phase(tree.name(), &record.shown());
    if record.phase != Phase::Loading {
        return Ok(None);
    }
    if job.source.is_none() {
        return job.state().advance(tree, &record, Phase::Loaded).await.map(|_| None);
    }
    claim_feed(job, tree).await?;
    let mut plans = Vec::new();
    for route in &tree.routes {
        plans.push(match job.state().plan(route).await? {
            Some(plan) => plan,
            None => job.state().fix_plan(route, plan(job, tree, route, record.adopted).await?).await?,
        });
    }
    Ok(Some(Loading { tree: tree.clone(), record, plans }))
}

pub async fn claim_feed(job: &Job, tree: &Tree) -> Result<()> {
    if !tree.has_triggers() {
        return Ok(());
    }
    let (feed, id) = (job.capture().feed(tree.logged()), job.state().draw_id().await?);
    if job.retry.run(|| feed.claim(id)).await? {
        return Ok(());
    }
    Err(Halt::Usage(format!(
        "the change tables of {} belong to another job named {}, which writes another namespace or cluster, and each \
         would take the other's changes: give this job a new `name`. A log whose rows are deleted can serve only one job of any name. \
         If that job's state is gone, run the undo.sql of `orcaferry teardown --print DIR`, and then `orcaferry init`",
        tree.name(),
        job.name
    )))
}

/// Waits out the transactions that were open when the tree's triggers began to work.
pub async fn await_transactions(job: &Job, tree: &Tree) -> Result<()> {
    if let Some(reason) = job.broken_capture(tree).await? {
        return Err(Halt::Usage(format!("{reason}: run `orcaferry init`")));
    }
    for table in tree.logged().into_iter().filter(|_| tree.has_triggers()) {
        let mut barrier = std::pin::pin!(job.retry.run(|| job.capture().barrier(&table)));
        let mut patience = Duration::from_secs(1);
        while tokio::time::timeout(patience, &mut barrier).await.ok().transpose()?.is_none() {
            tracing::info!("waiting for the transactions that are open on {} to end", table.schema.table);
            patience = Duration::from_secs(30);
        }
    }
    Ok(())
}

/// Has the rows that are in HBase stand in for the tree's snapshot, which then reads only what the sync needs.
pub async fn adopt(job: &Job, tree: &Tree) -> Result<()> {
    let record = match job.state().tree(&tree.root().id).await? {
        Some(record) => record,
        None => begin(job, tree, true).await?,
    };
    let begun = || Halt::Usage(format!("the snapshot of {} has begun, so there is nothing to adopt", tree.name()));
    record.adopted.then_some(()).ok_or_else(begun)
}

async fn begin(job: &Job, tree: &Tree, adopted: bool) -> Result<TreeRecord> {
    for route in tree.routes.iter().filter(|route| route.identity_declared) {
        let Some(source) = &job.source else { break };
        if job.retry.run(|| source.has_duplicates(&route.schema, &route.identity)).await? {
            let columns = route.schema.names(&route.identity).join(", ");
            return Err(Halt::Usage(format!(
                "two rows of {} have the same {columns}: add to its `identity`",
                route.name
            )));
        }
    }
    if let Some(subscription) = tree.subscription() {
        events::record_start(job, tree, subscription).await?;
    }
    await_transactions(job, tree).await?;
    for route in &tree.routes {
        let (record, was) = (drift::describe_route(job, tree, route).await?.0, job.state().route(&route.id).await?);
        if let Some(begun) = job.state().tree(&tree.root().id).await? {
            return Ok(begun);
        }
        // One of this tree's is left from a start that was cut short, perhaps with another config.
        let stands =
            job.state().set_route(&route.id, was.as_ref().filter(|was| was.root == record.root), record).await?;
        if let Some(message) = drift::moved_route(tree, route, &stands.root) {
            return Err(Halt::Usage(message));
        }
    }
    job.state().begin_tree(tree, adopted).await
}

async fn plan(job: &Job, tree: &Tree, route: &Route, adopted: bool) -> Result<PlanRecord> {
    let Plan { chunks: all, rows } = cut(job, route).await?;
    let (first, second) = match tree.is_mirrored() {
        true => (all.clone(), Mirror::chunks(route, all.len() as u64)),
        false => (if route.checked { all.clone() } else { Vec::new() }, all),
    };
    let (prepared, chunks) = (first.len(), [first, if adopted { Vec::new() } else { second }].concat());
    let (claiming, of_source) = if tree.is_mirrored() { (0, prepared) } else { (prepared, chunks.len()) };
    Ok(PlanRecord { chunks, of_source, claiming, rows })
}

pub async fn cut(job: &Job, route: &Route) -> Result<Plan> {
    let source = job.source()?;
    let cut = |rows| job.retry.run(move || source.chunks(&route.schema, route.identity[0], rows));
    let rows = if route.has_lobs() { job.pace.chunk_rows_with_lobs } else { job.pace.chunk_rows };
    let plan = cut(rows).await?;
    if plan.chunks.len() <= MOST_CHUNKS {
        return Ok(plan);
    }
    cut(rows * plan.chunks.len().div_ceil(MOST_CHUNKS) as u64).await
}
