//! Data flows one way: source or feed, marks, settle, write, acknowledge.

mod changes;
pub mod count;
pub mod ending;
pub mod events;
mod placer;
pub mod profile;
pub mod query;
pub mod retry_letters;
mod settle;
mod sight;
pub mod sizing;
pub mod snapshot;
mod sort;
mod stored;
pub mod sync;
mod turns;
pub mod verify;
mod writer;

pub use writer::write_unleased;

use crate::halt::{Halt, Result};
use crate::job::Job;
use crate::metrics::OfTree;
use futures::{Stream, StreamExt, stream};
use tokio_util::task::AbortOnDropHandle;

/// Runs up to `at_once` of the tasks at a time, on any core. Dropping the stream ends them.
fn spawned<F>(tasks: Vec<F>, at_once: usize) -> impl Stream<Item = F::Output> + Send + Unpin
where
    F: Future<Output: Send + 'static> + Send + 'static,
{
    let rejoin = |done: Result<_, tokio::task::JoinError>| {
        done.unwrap_or_else(|bug| std::panic::resume_unwind(bug.into_panic()))
    };
    stream::iter(tasks)
        .map(|task| AbortOnDropHandle::new(tokio::spawn(task)))
        .buffer_unordered(at_once.max(1))
        .map(rejoin)
}

/// Runs tasks that write, and so must not be dropped: the first to fail stops `part`, and all are waited for.
async fn to_the_end<F>(part: &Job, tasks: Vec<F>, at_once: usize) -> Result<()>
where
    F: Future<Output = Result<()>> + Send + 'static,
{
    let gravity = |ended: &Result<()>| match ended {
        Ok(()) => 0,
        Err(Halt::Stopped) => 1,
        Err(Halt::LeaseLost) => 2,
        Err(_) => 3,
    };
    let (mut running, mut outcome) = (spawned(tasks, at_once), Ok(()));
    while let Some(ended) = running.next().await {
        if gravity(&ended) > gravity(&outcome) {
            part.retry.stop.cancel();
            outcome = ended;
        }
    }
    outcome
}

/// Does the work under what `pause` and `rate` say, from before it starts. A look that fails changes nothing, and the work
/// itself meets the same fault.
async fn obeying<T>(job: &Job, work: impl Future<Output = Result<T>>) -> Result<T> {
    let look = || async {
        let control = job.state().control().await?;
        let before = job.valve.obey(control.clone());
        for root in job.config.trees.iter().map(|tree| &tree.routes[0]) {
            let (tree, paused) = (&root.source.value, control.paused.contains(&root.id()));
            job.metrics().set(OfTree::Paused, tree, Some(paused));
            if paused != before.paused.contains(&root.id()) {
                tracing::info!(tree, "{}", if paused { "paused until `orcaferry resume`" } else { "resumed" });
            }
        }
        Result::<()>::Ok(())
    };
    job.retry.unless_stopped(look()).await??;
    let looking = async {
        loop {
            tokio::time::sleep(std::time::Duration::from_secs(1)).await;
            let _ = look().await;
        }
    };
    tokio::select! {
        biased;
        ended = work => ended,
        never = looking => never,
    }
}
