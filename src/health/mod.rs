//! One list of findings about the live systems, behind `check`, `init`, `status`, `cutover`, and the start of a snapshot or a sync.

pub mod drift;
pub mod gate;
mod source;
mod staging;
mod status;
mod tables;
mod topics;
pub mod versions;

pub use status::{Letters, RouteStatus, TreeStatus, letters, status, waiting};
pub use tables::{sized, wanted_tables};

use crate::config::{Shaping, StoreUrl, USUAL_GATEWAY_TIMEOUT};
use crate::halt::{Halt, Result};
use crate::job::Job;
use crate::mapping::{Layout, Tree};
use crate::pipeline::events;
use crate::state::{self, Claim, Phase, TreeRecord};
use drift::{Drift, Remedy};
use orcaferry_api::{Logged, System, Table, Target};
use serde::Serialize;
use std::collections::BTreeSet;
use std::sync::Arc;

#[derive(Clone, Debug, Serialize)]
pub struct Finding {
    pub level: Level,
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Level {
    /// Nothing may be written until a person acts.
    Error,
    /// One tree can no longer be trusted.
    Stale,
    /// `init` does it.
    Todo,
    Warning,
}

pub enum Step {
    Create(Table),
    /// Adds the families that a table lacks.
    Extend(Table),
    Prove(Target),
    Install(Logged),
    /// Records where the topics of a tree are to be read from.
    Subscribe(Arc<Tree>),
}

#[derive(Default)]
pub struct Inspection {
    pub findings: Vec<Finding>,
    /// What `init` would do, each with its words.
    pub steps: Vec<(Step, String)>,
    drifts: Vec<(Arc<Tree>, TreeRecord, Drift)>,
    /// Trees that go from flat to mirrored, or back.
    switched: Vec<(Arc<Tree>, TreeRecord)>,
    /// Families that the job has not begun to write, each with whether it holds rows.
    unclaimed: Vec<(Arc<Target>, bool)>,
}

/// What to make of rows that are in a family before the job's first snapshot.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ExistingRows {
    Refuse,
    Allow,
}

/// Reads, and changes nothing. `shaping` is for the tables that are yet to be made.
pub async fn inspect(
    job: &Job,
    layout: &Layout,
    trees: &[Arc<Tree>],
    shaping: Shaping,
    existing: ExistingRows,
) -> Result<Inspection> {
    let mut inspection = Inspection::default();
    let mut missing = BTreeSet::new();
    for wanted in wanted_tables(job, layout, trees, shaping) {
        missing.extend(tables::inspect(job, layout, wanted, &mut inspection).await?);
    }
    if matches!(&job.config.store.url, StoreUrl::Thrift(gateways) if gateways.retrying == USUAL_GATEWAY_TIMEOUT) {
        let fix = "lower its hbase.client.operation.timeout, and write that as [hbase] gateway_timeout";
        inspection.note(
            Level::Warning,
            format!("a gateway may retry a write for 20 minutes, so after a crash the sync waits that long: {fix}"),
        );
    }
    let has_state = !missing.contains(&*job.state_table);
    let (mut targets, mut unloaded) = (BTreeSet::new(), Vec::new());
    for tree in trees {
        let record = if has_state { job.state().tree(&tree.root().id).await? } else { None };
        match record.as_ref().map(|record| &record.phase) {
            Some(Phase::Released) => {
                inspection.note(Level::Warning, format!("{} has been released, and nothing writes to it", tree.name()));
                continue;
            }
            Some(Phase::Clearing) => {
                let fix = "if that has stopped, run it again";
                inspection.note(Level::Warning, format!("`orcaferry reload` is clearing {}: {fix}", tree.name()));
                continue;
            }
            _ => source::warn(job, tree, &mut inspection).await?,
        }
        let lost_events = topics::inspect(job, tree, has_state, record.is_none(), &mut inspection).await?;
        unloaded.extend(record.as_ref().is_none_or(|record| record.phase == Phase::Loading).then_some(&**tree));
        let written =
            tree.routes.iter().map(|route| &route.target).chain(tree.uses_mirror_table().then_some(&job.mirror_table));
        let (lost, present): (Vec<_>, Vec<_>) = written.partition(|&target| missing.contains(&**target));
        targets.extend(present);
        let Some(record) = record else {
            let mut unfit = Vec::new();
            for (table, words) in source::installs(job, tree, &mut unfit).await? {
                inspection.step(Step::Install(table), words);
            }
            unfit.into_iter().for_each(|reason| inspection.note(Level::Error, reason));
            for route in tree.routes.iter().filter(|_| has_state) {
                let moved =
                    job.state().route(&route.id).await?.and_then(|was| drift::moved_route(tree, route, &was.root));
                moved.into_iter().for_each(|message| inspection.note(Level::Error, message));
            }
            continue;
        };
        if topics::may_switch(job, tree, &record).await? {
            inspection.switched.push((tree.clone(), record));
            continue;
        }
        let mut drift = drift::examine(job, tree, &record).await?;
        let lost = lost_events.or(lost.first().map(|target| format!("HBase has lost {target}")));
        drift.broken = lost.map(|reason| (reason, Remedy::Reload)).or(drift.broken);
        if let Some(message) = drift.changed {
            inspection.note(Level::Error, message);
            continue;
        }
        if let Phase::Stale(message) = drift.phase(tree, &record) {
            inspection.note(Level::Stale, message);
            // These are for `init`, and must not keep the other trees from being synced.
            inspection.steps.extend(
                source::installs(job, tree, &mut Vec::new())
                    .await?
                    .into_iter()
                    .map(|(table, words)| (Step::Install(table), words)),
            );
        }
        inspection.drifts.push((tree.clone(), record, drift));
    }
    topics::weigh_retention(job, trees, &unloaded, &mut inspection).await?;
    for target in targets {
        let Some(has_rows) = tables::unclaimed(job, target, has_state).await? else { continue };
        inspection.unclaimed.push((target.clone(), has_rows));
        if has_rows && existing == ExistingRows::Refuse {
            let fix = "empty it, or run `orcaferry init --allow-existing-rows` to write among them";
            inspection
                .note(Level::Error, format!("{target} holds rows that the job {} did not write: {fix}", job.name));
        } else if !has_rows && tables::hides_old_times(job, layout, target, has_state).await? {
            let fix =
                format!("in HBase's shell run truncate_preserve '{}', or flush and major_compact it", target.table);
            let fault = "holds delete markers, which would hide rows with an earlier `cell_time`";
            inspection.note(Level::Error, format!("{target} {fault}: {fix}"));
        }
    }
    inspection.findings.sort_by_key(|finding| finding.level);
    Ok(inspection)
}

impl Inspection {
    fn note(&mut self, level: Level, message: String) {
        if self.findings.iter().all(|finding| finding.message != message) {
            self.findings.push(Finding { level, message });
        }
    }

    fn step(&mut self, step: Step, words: String) {
        self.note(Level::Todo, format!("`orcaferry init` has yet to {words}"));
        self.steps.push((step, words));
    }

    /// Records the trees that have turned stale, so that they stay so even if the cause goes away. Then fails if there
    /// are findings of the given levels.
    pub async fn refuse(&self, job: &Job, levels: &[Level]) -> Result<()> {
        for (tree, record, drift) in &self.drifts {
            drift.record(job, tree, record).await?;
        }
        // Once the mirror is there, or else it would pass for lost.
        for (tree, record) in self.switched.iter().filter(|_| self.steps.is_empty()) {
            job.state().change_tree(&tree.root().id, record, |record| record.layout = state::layout_of(tree)).await?;
        }
        self.fail_on(levels)
    }

    pub fn fail_on(&self, levels: &[Level]) -> Result<()> {
        let found: Vec<_> = self.findings.iter().filter(|finding| levels.contains(&finding.level)).collect();
        let messages = found.iter().map(|finding| finding.message.as_str()).collect::<Vec<_>>().join("\n");
        match found.iter().find(|finding| finding.level != Level::Stale) {
            _ if found.is_empty() => Ok(()),
            Some(_) => Err(Halt::Usage(messages)),
            None => Err(System::Source.stale(messages).into()),
        }
    }

    pub fn log_warnings(&self) {
        for finding in self.findings.iter().filter(|finding| matches!(finding.level, Level::Stale | Level::Warning)) {
            tracing::warn!("{}", finding.message);
        }
    }

    /// Records that the job may write the families that hold rows, and with `all` the empty ones too.
    pub async fn claim(&self, job: &Job, all: bool) -> Result<()> {
        for (target, shared) in self.unclaimed.iter().filter(|(_, shared)| all || *shared) {
            job.state().claim(target, Claim { shared: *shared }).await?;
        }
        Ok(())
    }
}

impl Step {
    pub async fn apply(&self, job: &Job, layout: &Layout, shaping: Shaping) -> Result<()> {
        match self {
            Self::Create(table) => {
                let table = sized(job, layout, table, shaping).await?;
                job.retry.run(|| job.admin.create(&table)).await
            }
            Self::Extend(table) => job.retry.run(|| job.admin.create(table)).await,
            Self::Prove(target) => versions::prove(job, target).await,
            Self::Install(table) => job.retry.run(|| job.capture().install(table)).await,
            Self::Subscribe(tree) => {
                events::record_start(job, tree, tree.subscription().expect("the step is for a tree with topics")).await
            }
        }
    }
}
