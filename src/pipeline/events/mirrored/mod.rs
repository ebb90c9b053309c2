//! Any tree that is not flat: its events change the mirror, and the mirror is then settled like a source.

mod fold;
mod step;

use super::batch::{Lane, Merge};
use super::group::topic_names;
use super::group_name;
use super::session::{Apply, Session};
use crate::halt::Result;
use crate::job::Job;
use crate::mapping::{Route, Subscription, Tree};
use crate::pipeline::settle::Writes;
use crate::state::{Lease, Letters, Mirror, Position, Stored};
use fold::{Read, identities};
use orcaferry_api::{Edit, Operation, Value, row_bytes};
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;
use tokio::time::Instant;

/// A step's rows are held several times over: as entries, as their records, and while they are settled.
const EDITS_A_STEP: usize = 10_000;

/// A small event can name a large row.
const EDITS_A_STEP_WITH_LOBS: usize = 50;

pub async fn lead(
    job: &Job,
    lease: &Lease,
    tree: &Arc<Tree>,
    subscription: &Subscription,
    base_time: i64,
    draining: bool,
) -> Result<()> {
    // The group is joined only so that other tools can see the offsets.
    let group = job.topics().join(&group_name(job, tree, base_time), &topic_names(job, subscription).await?)?;
    let commit = |offsets: Vec<_>| group.commit(&offsets);
    let session =
        Session { job, tree, subscription, partitions: None, draining, interrupt: Default::default(), commit: &commit };
    let mirror = Mirror::of(job, tree);
    let (mirror, view) = (&mirror, &mirror.view(job));
    let (letters, requests_due) = (Letters::count(job.state(), tree).await?, Instant::now());
    session.run(&mut Mirrored { job, view, lease, tree, subscription, mirror, letters, requests_due }).await
}

#[derive(Default)]
struct Edits {
    /// Each with its lane, and its place there.
    list: Vec<(usize, (i64, usize), Edit)>,
    bytes: usize,
}

impl Merge for Edits {
    fn add(&mut self, tree: &Tree, lane: usize, at: (i64, usize), edit: Edit) -> Result<(), String> {
        identities(&tree.routes[edit.table], &edit)?;
        self.bytes +=
            size_of::<Read>() + edit.before.iter().chain(&edit.after).map(|row| row_bytes(row)).sum::<usize>();
        self.list.push((lane, at, edit));
        Ok(())
    }

    fn bytes(&self) -> usize {
        self.bytes
    }
}

struct Mirrored<'a> {
    job: &'a Job,
    /// The job, reading the mirror.
    view: &'a Job,
    lease: &'a Lease,
    tree: &'a Tree,
    subscription: &'a Subscription,
    mirror: &'a Mirror,
    letters: Letters,
    requests_due: Instant,
}

impl Apply for Mirrored<'_> {
    type Merged = Edits;

    async fn restart(&mut self) -> Result<()> {
        (self.letters, self.requests_due) = (Letters::count(self.job.state(), self.tree).await?, Instant::now());
        Ok(())
    }

    async fn apply(&mut self, edits: Edits, lanes: &[Lane], from: &[Stored<Position>]) -> Result<()> {
        let Self { job, lease, tree, .. } = *self;
        lease.hold(job).await?;
        if Instant::now() >= self.requests_due {
            if self.letters.is_outdated(job) {
                self.letters = Letters::count(job.state(), tree).await?;
            }
            self.serve_requests().await?;
            self.requests_due = Instant::now() + Duration::from_secs(1);
        }
        // A key change shares its step with no other edit of either key, so that a crash cannot lose what it moves.
        let (mut step, mut touched, mut moved) = (Vec::new(), BTreeSet::new(), BTreeSet::new());
        let weights: Vec<usize> = tree
            .routes
            .iter()
            .map(|route| if route.has_lobs() { EDITS_A_STEP / EDITS_A_STEP_WITH_LOBS } else { 1 })
            .collect();
        let mut weight = 0;
        for (lane, at, mut edit) in edits.list {
            let route = &tree.routes[edit.table];
            let (identity, former) = identities(route, &edit).expect("it was checked when it was read");
            let names: Vec<_> =
                former.iter().chain([&identity]).map(|identity| (route.index, identity.clone())).collect();
            let taken = if former.is_some() { &touched } else { &moved };
            if weight >= EDITS_A_STEP || names.iter().any(|name| taken.contains(name)) {
                self.step(std::mem::take(&mut step), &[]).await?;
                (touched, moved, weight) = Default::default();
            }
            weight += weights[route.index];
            moved.extend(names.iter().filter(|_| former.is_some()).cloned());
            touched.extend(names);
            if self.subscription.invents_values {
                keep_only_changes(route, &mut edit);
            }
            let Position { partition, doubtful_until, .. } = &from[lane].record;
            step.push(Read {
                partition: partition.clone(),
                at,
                // An event that is retried comes after later ones.
                doubtful: at.0 < *doubtful_until || self.letters.events(partition, at.0..at.0 + 1).next().is_some(),
                edit,
                identity,
                former,
            });
        }
        self.step(step, &[]).await?;

        let verdicts: BTreeMap<_, _> =
            lanes.iter().zip(from).flat_map(|(lane, from)| lane.verdicts(&from.record, &self.letters)).collect();
        if !verdicts.is_empty() {
            let mut writes = Writes::new(tree, lease.tick(job).await?);
            writes.verdicts[0] = verdicts;
            writes.carry_out(job, lease, &mut self.letters).await?;
            job.metrics().set_dead_letters(tree.name(), Some(self.letters.counts[0]));
        }
        Ok(())
    }
}

/// For a column that was not logged, Debezium sends the same made-up value before and after.
fn keep_only_changes(route: &Route, edit: &mut Edit) {
    if let Edit { operation: Operation::Update, before: Some(before), after: Some(after), .. } = edit {
        for &at in route.read.iter().filter(|at| !route.identity.contains(at)) {
            if before[at] == after[at] {
                after[at] = Value::Unknown;
            }
        }
    }
}
