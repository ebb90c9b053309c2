//! Keeps a tree equal to the source from its change tables: poll, settle, and only then acknowledge.

use super::settle::{Mark, settle, settle_requests};
use super::turns;
use crate::halt::Result;
use crate::job::Job;
use crate::mapping::Tree;
use crate::metrics::OfTree;
use crate::state::{Lease, Letters};
use orcaferry_api::Feed;
use std::time::Duration;
use tokio::time::Instant;

const LOOK_EVERY: Duration = Duration::from_secs(1);
const LONGEST_BETWEEN_LOOKS: Duration = Duration::from_secs(60);

const IDLE_AFTER: Duration = Duration::from_secs(10);
const ROUTES_AT_FULL_RATE: usize = 20;

/// Hundreds of quiet tables must not cost the source thousands of queries a second.
fn idle_interval(job: &Job) -> Duration {
    let routes: usize = job.config.trees.iter().map(|tree| tree.routes.len()).sum();
    let usual = job.pace.poll_interval;
    (usual * routes.div_ceil(ROUTES_AT_FULL_RATE) as u32).min(LOOK_EVERY.max(usual))
}

/// Leads whenever the lease is to be had. Ends well only if `draining`, once a poll has found all that there is.
pub async fn work(job: &Job, tree: &Tree, feed: &dyn Feed, base_time: i64, draining: bool) -> Result<()> {
    loop {
        let lease = turns::take(job, tree, base_time).await?;
        let ended = lead(job, &lease, tree, feed, draining).await;
        if let Some(ended) = turns::give_up(job, tree, lease, ended).await {
            return ended;
        }
    }
}

async fn lead(job: &Job, lease: &Lease, tree: &Tree, feed: &dyn Feed, draining: bool) -> Result<()> {
    let mut letters = Letters::count(job.state(), tree).await?;
    let (mut state_due, mut last_change) = (Instant::now(), Instant::now());
    loop {
        job.retry.unless_stopped(lease.hold(job)).await??;
        let (wall, began) = ((job.wall)(), Instant::now());
        if draining || began >= state_due {
            job.state().require_current(tree).await?;
            if letters.is_outdated(job) {
                letters = Letters::count(job.state(), tree).await?;
            }
            if job.valve.is_paused(tree) {
                job.retry.sleep(LOOK_EVERY / 4).await?;
                continue;
            }
            settle_requests(job, lease, tree, &mut letters).await?;
            state_due = began + LOOK_EVERY;
        }
        let polled = job.retry.run(|| feed.poll(job.pace.batch_changes)).await?;
        let marks: Vec<Mark> = polled.changes.into_iter().map(|change| Mark { change, distrusted: false }).collect();
        if !marks.is_empty() {
            settle(job, lease, tree, &mut letters, &marks).await?;
            job.retry.run(|| feed.acknowledge(&polled.receipt)).await?;
            for (route, handled) in tree.routes.iter().zip(&polled.receipt.0) {
                job.metrics().count_changes(&route.name, handled.len() as u64);
            }
            last_change = Instant::now();
            tracing::debug!(changes = marks.len(), "settled");
        }
        if polled.complete {
            job.metrics().advance_synced_until(tree.name(), wall);
            if draining {
                return Ok(());
            }
            let interval = if last_change.elapsed() < IDLE_AFTER { job.pace.poll_interval } else { idle_interval(job) };
            job.retry.sleep(interval.saturating_sub(began.elapsed())).await?;
        }
    }
}

/// Watches the tree from the source's side. It needs neither the lease nor HBase, so the lag stays true on a standby,
/// and while the writer is stuck. Ends well only if `draining`, once the changes from before the call are gone.
pub async fn watch(job: &Job, tree: &Tree, feed: &dyn Feed, draining: bool) -> Result<()> {
    let started = (job.wall)();
    job.metrics().set(OfTree::Leases, tree.name(), Some(1));
    loop {
        let measure = || async {
            let (wall, began) = ((job.wall)(), Instant::now());
            let backlog = feed.backlog().await.inspect_err(|_| job.metrics().set_backlog(tree.name(), None))?;
            Ok((backlog, wall, began.elapsed()))
        };
        let (backlog, wall, took) = job.retry.run(measure).await?;
        job.metrics().set_backlog(tree.name(), Some(backlog.changes));
        // A change leaves the feed only once it is in HBase, and was logged before it committed.
        let synced = backlog.oldest.map(|oldest| wall - oldest.as_millis() as i64);
        synced.into_iter().for_each(|synced| job.metrics().advance_synced_until(tree.name(), synced));
        let caught_up = draining && (backlog.changes == 0 || synced > Some(started + LOOK_EVERY.as_millis() as i64));
        if caught_up && !job.state().has_requests(tree).await? {
            return Ok(());
        }
        // Counting a long backlog takes a while, and must stay a small part of the source's load.
        tokio::time::sleep(LOOK_EVERY.max(took * 20).min(LONGEST_BETWEEN_LOOKS)).await;
    }
}
