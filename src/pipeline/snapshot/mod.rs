//! The one-shot copy.
//!
//! Capture is in place, and older transactions have ended, before the first chunk is read. So a row either never
//! changes and is read as it is, or has a change waiting that the sync settles afterwards. The sync starts only when no
//! write of the snapshot can still land, since that would bring back an old value. No chunk needs a pinned SCN.
//!
//! A mirrored tree is copied twice: into the mirror, and then from there, so that its cells are exactly what the mirror
//! says even where a chunk was read again and found other values. A table with a checked key is read twice too: first
//! for its claims, and then for its cells.

mod bulk;
mod chunk;
mod copier;
mod crew;
mod prepare;
mod progress;

pub use bulk::{spill_room, sweep};
pub use prepare::adopt;
pub(super) use prepare::{await_transactions, claim_feed, cut};
pub use progress::{Progress, Reading};

use super::to_the_end;
use crate::config::Staging;
use crate::halt::{Halt, Result};
use crate::job::Job;
use crate::mapping::Tree;
use crate::state::{ChunkState, LeaseName, Phase, Watch};
use bulk::Round;
use chunk::Task;
use crew::Worker;
use prepare::Loading;
use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

const LOOK_EVERY: Duration = Duration::from_millis(500);

/// From about here a bulk load saves minutes.
const ROWS_WORTH_A_BULK_LOAD: u64 = 1_000_000;

/// Copies what is left of each tree, by bulk load if there is `staging`. A tree that is loaded or stale is left alone.
pub async fn run(job: &Job, trees: &[Arc<Tree>], staging: Option<&Staging>, progress: &Arc<Progress>) -> Result<()> {
    super::obeying(job, copy(job, trees, staging, progress)).await
}

async fn copy(job: &Job, trees: &[Arc<Tree>], staging: Option<&Staging>, progress: &Arc<Progress>) -> Result<()> {
    let mut loading = Vec::new();
    for tree in trees {
        loading.extend(job.retry.unless_stopped(prepare::prepare(job, tree)).await??.map(Arc::new));
    }
    let rows: u64 = loading.iter().flat_map(|tree| &tree.plans).filter_map(|plan| plan.rows).sum();
    if staging.is_none() && job.bulk.is_some() && rows >= ROWS_WORTH_A_BULK_LOAD {
        tracing::info!(
            "--bulk-load is several times as fast, and spares the region servers: it needs [hbase] staging, a folder in \
             HBase's HDFS that this user may write, and local disk to sort on"
        );
    }
    while !loading.is_empty() {
        let (worker, all) = (Arc::new(Worker::join(job, progress).await?), loading.clone());
        let ended = tokio::select! {
            biased;
            ended = work(job, &worker, staging, &mut loading) => ended,
            never = worker.keep_in_step(job, &all) => never,
        };
        job.valve.share_among(1);
        progress.abandon();
        Arc::into_inner(worker).expect("every task has ended").lease.release().await;
        match ended {
            Err(Halt::LeaseLost) => {
                tracing::warn!("another process has taken over this one's chunks: going on with others")
            }
            ended => ended?,
        }
    }
    Ok(())
}

/// Goes round until every chunk is done, by this process or another.
async fn work(
    job: &Job,
    worker: &Arc<Worker>,
    staging: Option<&Staging>,
    loading: &mut Vec<Arc<Loading>>,
) -> Result<()> {
    let (mut others, mut told) = (BTreeMap::<String, Watch>::new(), false);
    let chunks: usize = loading.iter().flat_map(|tree| &tree.plans).map(|plan| plan.chunks.len()).sum();
    while !loading.is_empty() {
        let mut tasks = Vec::new();
        let mut finished = Vec::new();
        for tree in loading.iter() {
            if !survey(job, tree, &mut others, &worker.progress, &mut tasks).await? {
                finished.push(tree.clone());
            }
        }
        loading.retain(|tree| !finished.iter().any(|done| Arc::ptr_eq(done, tree)));
        if tasks.is_empty() {
            if !loading.is_empty() {
                if !std::mem::replace(&mut told, true) {
                    tracing::info!(
                        "another process has the last chunks: waiting until it finishes them or falls silent"
                    );
                }
                job.retry.sleep(LOOK_EVERY).await?;
            }
            continue;
        }
        let (part, round) = (
            job.part(),
            staging.map(|staging| Round::new(staging, &job.config.sorting, chunks)).transpose()?.map(Arc::new),
        );
        let copy = |task: Task| task.run(part.clone(), worker.clone(), round.clone());
        to_the_end(&part, tasks.into_iter().map(copy).collect(), job.pace.workers).await?;
        if let Some(round) = round {
            Arc::into_inner(round).expect("every task has ended").load(job, worker).await?;
        }
    }
    Ok(())
}

/// Adds the tree's chunks that can be claimed now, and gives whether it is still loading.
async fn survey(
    job: &Job,
    loading: &Arc<Loading>,
    others: &mut BTreeMap<String, Watch>,
    progress: &Progress,
    tasks: &mut Vec<Task>,
) -> Result<bool> {
    let (tree, mut unfinished, mut unprepared, mut found) = (&loading.tree, false, false, Vec::new());
    if !loading.goes_on(job).await? {
        return Ok(false);
    }
    for (route, plan) in tree.routes.iter().zip(&loading.plans) {
        let mut copied = job.state().copied(route, plan).await?;
        progress.recount(route, plan, &copied);
        for index in 0..plan.chunks.len() {
            let from = copied.states.remove(&index);
            let free = match from.as_ref().map(|stored| &stored.record) {
                Some(ChunkState::Done { .. }) => continue,
                Some(ChunkState::Running { worker }) => {
                    others
                        .entry(worker.clone())
                        .or_default()
                        .is_free(job.state(), &LeaseName::Worker(worker.clone()))
                        .await?
                }
                None => true,
            };
            unfinished = true;
            unprepared |= loading.prepares(route.index, index);
            found.extend(free.then(|| Task { loading: loading.clone(), route: route.index, index, from }));
        }
    }
    tasks.extend(found.into_iter().filter(|task| !unprepared || loading.prepares(task.route, task.index)));
    if !unfinished {
        job.state().advance(tree, &loading.record, Phase::Loaded).await?;
    }
    Ok(unfinished)
}
