//! Claims one chunk, copies it, and marks it done.

use super::Progress;
use super::bulk::{self, Round};
use super::copier::Copier;
use super::crew::Worker;
use super::prepare::Loading;
use crate::halt::Result;
use crate::health::drift::{self, Remedy};
use crate::job::Job;
use crate::state::{ChunkState, Mirror, Stored};
use orcaferry_api::Next;
use std::sync::Arc;

pub struct Task {
    pub loading: Arc<Loading>,
    pub route: usize,
    pub index: usize,
    /// The chunk's record when it was found free.
    pub from: Option<Stored<ChunkState>>,
}

/// A chunk whose rows have all been read.
pub struct Read {
    task: Task,
    claim: Stored<ChunkState>,
    rows: u64,
}

impl Read {
    /// Only once HBase has them all.
    pub async fn mark_done(self, job: &Job, progress: &Progress) -> Result<()> {
        let (Self { claim, rows, .. }, route) = (&self, &self.task.loading.tree.routes[self.task.route]);
        job.state().set_chunk(route, self.task.index, Some(claim), ChunkState::Done { rows: *rows }).await?;
        progress.close(route, *rows, true);
        job.metrics().set_chunks(&route.name, progress.advance(route, 1));
        Ok(())
    }
}

impl Task {
    /// With a `round`, the rows only go into its sort, and the chunk is left for it to mark.
    pub async fn run(self, job: Job, worker: Arc<Worker>, round: Option<Arc<Round>>) -> Result<()> {
        let (tree, state, progress) = (&self.loading.tree, job.state(), &worker.progress);
        let route = &tree.routes[self.route];
        if round.as_ref().is_some_and(|round| round.is_full()) {
            return Ok(());
        }
        job.unpaused(tree).await?;
        let _turn = job.retry.unless_stopped(worker.turn()).await?;
        job.retry.unless_stopped(worker.lease.hold(&job)).await??;
        if let Some(ChunkState::Running { worker: former }) = self.from.as_ref().map(|stored| &stored.record) {
            bulk::sweep(&job, former).await?;
        }
        let ours = ChunkState::Running { worker: worker.id.clone() };
        let claim = state.set_chunk(route, self.index, self.from.as_ref(), ours.clone()).await?;
        // After the claim, so that a reload either sees the claim or is seen.
        if claim.record != ours || !self.loading.goes_on(&job).await? {
            return Ok(());
        }
        if self.from.is_none() {
            job.metrics().set_chunks(&route.name, progress.advance(route, 0));
        }
        round.iter().for_each(|round| round.count_chunk());
        let mirror = Mirror::of(&job, tree).for_claim(&worker.id, self.index);
        let (from_source, preparing) =
            (self.index < self.loading.plans[self.route].of_source, self.loading.prepares(self.route, self.index));
        let copy = Copier {
            job: &if from_source { job.clone() } else { mirror.view(&job) },
            worker: &worker,
            loading: &self.loading,
            route,
            from_source,
            preparing,
            filling: (from_source && tree.is_mirrored()).then_some(&mirror),
            round: round.as_deref(),
        };
        let mut attempts = job.retry.attempts();
        let rows = loop {
            let mut rows = 0;
            let Some(error) = copy.attempt(self.index, &mut rows).await? else { break rows };
            progress.close(route, rows, false);
            if error.next == Next::Stale {
                return drift::mark_stale(&job, tree, &self.loading.record, &error.to_string(), Remedy::Reload)
                    .await
                    .map(drop);
            }
            // Rows come in no order, so there is no place to go on from.
            attempts.failed(error).await?;
        };
        let read = Read { task: self, claim, rows };
        match round {
            Some(round) => round.keep(read),
            None => read.mark_done(&job, progress).await?,
        }
        Ok(())
    }
}
