//! Has the rows and events of dead letters tried again, by whoever holds the lease.

use super::events;
use crate::halt::Result;
use crate::job::Job;
use crate::mapping::{Route, Tree};
use crate::state::{Filed, Position, Slot};
use orcaferry_api::Partition;
use std::collections::BTreeMap;

/// The letters of one tree that are to be retried.
pub struct Retries<'a> {
    job: &'a Job,
    tree: &'a Tree,
    /// For each partition, the first offset that the broker still has, and the first to read again.
    offsets: BTreeMap<Partition, (i64, Option<i64>)>,
    pub asked: u64,
    /// The number that cannot be, by why not.
    pub skipped: BTreeMap<&'static str, u64>,
}

impl<'a> Retries<'a> {
    pub async fn new(job: &'a Job, tree: &'a Tree) -> Result<Self> {
        let mut offsets = BTreeMap::new();
        if let Some(subscription) = tree.subscription() {
            for topic in events::describe(job, subscription).await? {
                let partition = |number| Partition { topic: topic.name.as_str().into(), number };
                offsets
                    .extend((0..).zip(&topic.offsets).map(|(number, range)| (partition(number), (range.start, None))));
            }
        }
        Ok(Self { job, tree, offsets, asked: 0, skipped: BTreeMap::new() })
    }

    pub async fn add(&mut self, route: &Route, letters: Vec<Filed>) -> Result<()> {
        let (has_source, mirrored, mut slots) = (self.job.source.is_some(), self.tree.is_mirrored(), Vec::new());
        for Filed { letter, .. } in letters {
            let obstacle = match letter.event() {
                Some(_) if mirrored && !has_source => {
                    Some("later events have reached the mirror, and there is no source: run `orcaferry reload`")
                }
                Some((partition, offset)) => {
                    match self.offsets.get_mut(&partition).filter(|(start, _)| *start <= offset) {
                        Some((_, first)) => {
                            *first = Some(first.map_or(offset, |first| first.min(offset)));
                            None
                        }
                        None => Some("their events have expired: run `orcaferry verify --repair`, and waive them"),
                    }
                }
                None if letter.reason.cause.is_lasting() => {
                    Some("an append_only route's cells stay as they are: waive them")
                }
                None if !has_source && !mirrored => Some("there is no source to read their rows from"),
                None => {
                    slots.push(Slot::of_row(route, letter.identity));
                    None
                }
            };
            *obstacle.map_or(&mut self.asked, |why| self.skipped.entry(why).or_default()) += 1;
        }
        self.job.state().file_repairs(self.tree, &slots).await
    }

    /// An event is read again with all that follow it, which keeps their order.
    pub async fn rewind(&self) -> Result<()> {
        for (partition, stored) in self.job.state().positions(self.tree).await? {
            if let Some((_, Some(offset))) = self.offsets.get(&partition) {
                let to =
                    Position { offset: *offset, last: None, changed: None, heartbeat: None, ..stored.record.clone() };
                self.job.state().rewind(self.tree, &stored, &to).await?;
            }
        }
        Ok(())
    }
}
