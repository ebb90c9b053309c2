//! Where each tree stands, read from the state and the feed, so that it needs no running daemon.

use super::drift::{self, Remedy};
use super::gate;
use crate::halt::{Halt, Result};
use crate::job::Job;
use crate::mapping::{Cause, Following, Reason, Route, Tree};
use crate::pipeline::events;
use crate::state::{Phase, Sum};
use orcaferry_api::Next;
use serde::Serialize;

#[derive(Debug, Serialize)]
pub struct TreeStatus {
    pub tree: String,
    /// `new` before its snapshot has begun, and then a [`Phase`].
    pub state: &'static str,
    /// Why it is stale, and what to do.
    pub problem: Option<String>,
    pub paused: bool,
    /// Whether a daemon has the lease. One that died has it until a successor takes over.
    pub leased: bool,
    /// The group in which Kafka's own tools show its offsets.
    pub consumer_group: Option<String>,
    pub backlog_changes: Option<u64>,
    pub lag_seconds: Option<f64>,
    pub routes: Vec<RouteStatus>,
}

#[derive(Debug, Serialize)]
pub struct RouteStatus {
    pub route: String,
    pub snapshot_rows: u64,
    pub chunks_done: usize,
    pub chunks: usize,
    /// Those that are not waived.
    pub dead_letters: u64,
    pub reasons: Vec<Letters>,
}

#[derive(Debug, Serialize)]
pub struct Letters {
    pub cause: Cause,
    pub reason: String,
    /// Those that are not waived, and those that are.
    pub rows: u64,
    pub waived: u64,
}

impl Letters {
    /// A message, unless they are all waived.
    pub fn flaw(&self, route: &str) -> Option<String> {
        (self.rows > 0)
            .then(|| format!("{route} has {}: {}", crate::words::counted(self.rows, "dead letter"), self.reason))
    }
}

pub async fn status(job: &Job, tree: &Tree) -> Result<TreeStatus> {
    let (state, id, name) = (job.state(), tree.root().id.clone(), tree.name().to_owned());
    let record = state.tree(&id).await?;
    let begun = record.as_ref().filter(|_| tree.subscription().is_some());
    let consumer_group = begun.map(|record| events::group_name(job, tree, record.base_time));
    let (mut phase, mut problem, mut feed) = (None, None, None);
    if let Some(record) = &record {
        let mut drift = drift::examine(job, tree, record).await?;
        if drift.changed.is_none() && drift.broken.is_none() && matches!(record.phase, Phase::Loading | Phase::Loaded) {
            match waiting(job, tree).await {
                Err(Halt::System(error)) if error.next == Next::Stale => {
                    drift.broken = Some((error.to_string(), Remedy::Reload))
                }
                looked => feed = looked?,
            }
        }
        (phase, problem) = (Some(drift.phase(tree, record)), drift.changed);
    }
    match &phase {
        Some(Phase::Stale(message)) => problem = problem.or(Some(message.clone())),
        Some(Phase::Released) => problem = gate::since_release(job, tree).await?,
        _ => {}
    }
    let routes = routes(job, tree).await?;
    Ok(TreeStatus {
        tree: name,
        state: phase.as_ref().map_or("new", Phase::name),
        problem,
        paused: state.control().await?.paused.contains(&id),
        leased: state.is_leased(&id).await?,
        consumer_group,
        backlog_changes: feed.map(|(changes, _)| changes),
        lag_seconds: feed
            .filter(|_| record.is_some_and(|record| record.phase == Phase::Loaded))
            .and_then(|(_, lag)| lag),
        routes,
    })
}

/// The changes that wait in the tree's feed, and its lag in seconds. Fails as stale if the feed is broken.
pub async fn waiting(job: &Job, tree: &Tree) -> Result<Option<(u64, Option<f64>)>> {
    Ok(match &tree.followed {
        Following::Triggers => {
            let feed = job.capture().feed(tree.logged());
            let backlog = job.retry.run(|| feed.backlog()).await?;
            Some((backlog.changes, backlog.oldest.map(|oldest| oldest.as_secs_f64())))
        }
        Following::Topics(subscription) => {
            let survey = events::survey(job, tree, subscription, false).await?;
            Some((survey.backlog(), survey.synced_until().map(|time| ((job.wall)() - time).max(0) as f64 / 1000.0)))
        }
        Following::Nothing => None,
    })
}

pub(super) async fn routes(job: &Job, tree: &Tree) -> Result<Vec<RouteStatus>> {
    let mut routes = Vec::new();
    for route in &tree.routes {
        routes.push(route_status(job, route).await?);
    }
    Ok(routes)
}

async fn route_status(job: &Job, route: &Route) -> Result<RouteStatus> {
    let plan = job.state().plan(route).await?;
    let copied = match &plan {
        Some(plan) => job.state().copied(route, plan).await?,
        None => Default::default(),
    };
    let reasons = letters(job, route).await?;
    Ok(RouteStatus {
        route: route.name.clone(),
        snapshot_rows: plan.map_or(0, |plan| copied.source_rows(&plan)),
        chunks_done: copied.counts()[2],
        chunks: copied.chunks,
        dead_letters: reasons.iter().map(|letters| letters.rows).sum(),
        reasons,
    })
}

/// A route's dead letters, by reason.
pub async fn letters(job: &Job, route: &Route) -> Result<Vec<Letters>> {
    let group = |(reason, sum): (Reason, Sum)| Letters {
        cause: reason.cause,
        reason: reason.to_string(),
        rows: sum.open,
        waived: sum.waived,
    };
    Ok(job.state().letters(route).await?.into_iter().map(group).collect())
}
