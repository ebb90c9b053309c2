//! What was read from the partitions since the last write began.

use crate::halt::Result;
use crate::job::Job;
use crate::mapping::{Cause, Reason, Tree};
use crate::state::{Letter, Letters, Position};
use orcaferry_api::{Delivery, Edit, Event, Partition, Row, Skipped, System, Unreadable};
use std::collections::BTreeMap;

/// Takes in edits as they are read, so that a batch need not keep them as they came.
pub trait Merge: Default + Send {
    /// `at` is the record's offset and the edit's number in it. An error is why the edit is a dead letter.
    fn add(&mut self, tree: &Tree, lane: usize, at: (i64, usize), edit: Edit) -> Result<(), String>;

    /// About how much memory it takes.
    fn bytes(&self) -> usize;
}

/// One partition's share of a batch, besides its edits.
#[derive(Clone, Default)]
pub struct Lane {
    /// The offset after the batch, if the partition gave anything.
    pub next: Option<i64>,
    /// See [`Position::last`].
    pub last: Option<(i64, i64)>,
    pub has_more: bool,
    pub changed: Option<i64>,
    pub heartbeat: Option<i64>,
    /// Whether a change to some table was read, which shows that the format is right.
    pub proves: bool,
    pub unreadable: Vec<(i64, Unreadable)>,
}

impl Lane {
    /// The dead letters for its unreadable events, which are kept under the tree's root, and none for those that were
    /// unreadable before a retry and are not now.
    pub fn verdicts(&self, from: &Position, letters: &Letters) -> BTreeMap<Row, Option<Reason>> {
        let mended = letters.events(&from.partition, from.offset..self.next.unwrap_or(0)).map(|offset| (offset, None));
        let unreadable =
            self.unreadable.iter().map(|(offset, event)| (*offset, Some(Cause::UnreadableEvent.of(&event.why))));
        mended
            .chain(unreadable)
            .map(|(offset, verdict)| (Letter::event_identity(&from.partition, offset), verdict))
            .collect()
    }
}

pub struct Batch<M> {
    pub merged: M,
    pub lanes: Vec<Lane>,
    /// The edits of each route.
    pub changes: Vec<u64>,
    /// Tombstones, control messages, other tables' events and heartbeats.
    pub skipped: [u64; 4],
}

impl<M: Merge> Batch<M> {
    pub fn new(tree: &Tree, lanes: usize) -> Self {
        Self {
            merged: M::default(),
            lanes: vec![Lane::default(); lanes],
            changes: vec![0; tree.routes.len()],
            skipped: [0; 4],
        }
    }

    pub fn bytes(&self) -> usize {
        self.merged.bytes() + self.lanes.iter().map(|lane| lane.unreadable.len() * 1000).sum::<usize>()
    }

    pub fn take(&mut self, tree: &Tree, Delivery { partition, records, next, at_end }: Delivery) -> Result<()> {
        let lane = &mut self.lanes[partition];
        (lane.next, lane.has_more) = (Some(next), !at_end);
        for record in records {
            lane.last = Some((record.offset, record.timestamp));
            let events = record.events.unwrap_or_else(|unreadable| {
                lane.unreadable.push((record.offset, unreadable));
                Vec::new()
            });
            for (number, event) in events.into_iter().enumerate() {
                match event {
                    Event::Edit(edit) => {
                        lane.changed = edit.time.or(lane.changed);
                        self.changes[edit.table] += 1;
                        match self.merged.add(tree, partition, (record.offset, number), edit) {
                            Ok(()) => lane.proves = true,
                            Err(why) => lane.unreadable.push((record.offset, Unreadable { why, looks_like: None })),
                        }
                    }
                    // It has no order against the other partitions, so there is no telling which rows came after it.
                    Event::Truncate(table) => {
                        return Err(System::Kafka
                            .stale(format!(
                                "{} was truncated, dropped or renamed, or lost or exchanged a partition",
                                tree.routes[table].name
                            ))
                            .into());
                    }
                    Event::Heartbeat(time) => {
                        lane.heartbeat = lane.heartbeat.max(Some(time));
                        self.skipped[3] += 1;
                    }
                    Event::Skipped(kind) => {
                        lane.proves |= kind == Skipped::OtherTable;
                        self.skipped[kind as usize] += 1;
                    }
                }
            }
        }
        Ok(())
    }

    pub fn report(&self, job: &Job, tree: &Tree, partitions: &[Partition]) {
        tree.routes
            .iter()
            .zip(&self.changes)
            .for_each(|(route, &changes)| job.metrics().count_changes(&route.name, changes));
        job.metrics().count_skipped(tree.name(), self.skipped);
        for (lane, Partition { topic, number }) in self.lanes.iter().zip(partitions) {
            if let Some((offset, first)) = lane.unreadable.first() {
                let events = lane.unreadable.len();
                tracing::warn!(%topic, partition = number, offset, events, "dead letters, the first because {}", first.why);
            }
        }
        tracing::debug!(changes = self.changes.iter().sum::<u64>(), "settled");
    }
}
