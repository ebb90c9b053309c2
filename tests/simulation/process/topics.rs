use super::Process;
use crate::simulation::broker::Lane;
use crate::simulation::shape::TABLES;
use crate::simulation::world::pass;
use async_trait::async_trait;
use futures::stream::{self, BoxStream, StreamExt};
use orcaferry_api::*;
use std::collections::BTreeSet;
use std::time::Duration;

const KAFKA: System = System::Kafka;

fn table(name: &str) -> usize {
    TABLES.iter().position(|table| *table == name).unwrap()
}

struct Reading {
    process: Process,
    followed: Vec<usize>,
    /// Each lane, its next offset, and whether it was said to be at its end there.
    lanes: Vec<(Lane, usize, bool)>,
}

impl Reading {
    fn fetch(&mut self) -> Option<Delivery> {
        let broker = &self.process.world.database().broker;
        let has_news = |&at: &usize| {
            let (lane, next, told) = self.lanes[at];
            !broker.held.contains(&lane) && (!told || next < broker.readable(lane).len())
        };
        let partition = fastrand::choice((0..self.lanes.len()).filter(has_news).collect::<Vec<_>>())?;
        let (lane, next, at_end) = &mut self.lanes[partition];
        let (log, table) = (broker.readable(*lane), self.followed.iter().position(|&table| table == lane.0).unwrap());
        let record = |(offset, (_, edit)): (usize, &(_, Edit))| Record {
            offset: offset as i64,
            timestamp: edit.order as i64,
            events: Ok(vec![Event::Edit(Edit { table, ..edit.clone() })]),
        };
        let records: Vec<Record> =
            log.iter().enumerate().skip(*next).take([1, 3, 50][fastrand::usize(..3)]).map(record).collect();
        *next += records.len();
        *at_end = *next == log.len();
        // A batch also ends early, when it is full.
        Some(Delivery { partition, records, next: *next as i64, at_end: *at_end || fastrand::bool() })
    }
}

#[async_trait]
impl Topics for Process {
    async fn describe(&self, topics: &[String]) -> Result<Vec<Topic>> {
        let topic = |name: &String| {
            let offsets = |number| 0..self.world.database().broker.readable((table(name), number)).len() as i64;
            Topic { name: name.clone(), id: None, offsets: (0..self.world.shape.partitions).map(offsets).collect() }
        };
        self.call(KAFKA, || topics.iter().map(topic).collect()).await
    }

    async fn retention(&self, _: &str) -> Result<Option<Duration>> {
        Ok(None)
    }

    fn join(&self, group: &str, topics: &[String]) -> Result<Box<dyn Group>> {
        let partitions = |topic: &String| {
            (0..self.world.shape.partitions as i32)
                .map(|number| Partition { topic: topic.as_str().into(), number })
                .collect::<Vec<_>>()
        };
        let (group, all) = (group.to_owned(), topics.iter().flat_map(partitions).collect());
        Ok(Box::new(Member { process: self.clone(), group, id: fastrand::u64(..), all, given: None }))
    }

    fn read(&self, tables: &[Followed], from: &[(Partition, i64)]) -> BoxStream<'static, Result<Delivery>> {
        let lane = |(partition, offset): &(Partition, i64)| {
            ((table(&partition.topic), partition.number as usize), *offset as usize, false)
        };
        let followed = tables.iter().map(|followed| table(&followed.schema.table.name)).collect();
        let reading = Reading { process: self.clone(), followed, lanes: from.iter().map(lane).collect() };
        let next = |reading: Option<Reading>| async {
            let mut reading = reading?;
            loop {
                reading.process.travel().await;
                if reading.process.unlucky() && fastrand::u8(..10) == 0 {
                    return Some((Err(KAFKA.unreachable("the connection broke")), None));
                }
                match reading.fetch() {
                    Some(delivery) => return Some((Ok(delivery), Some(reading))),
                    None => pass(200).await,
                }
            }
        };
        stream::unfold(Some(reading), next).boxed()
    }
}

struct Member {
    process: Process,
    group: String,
    id: u64,
    all: Vec<Partition>,
    given: Option<BTreeSet<Partition>>,
}

#[async_trait]
impl Group for Member {
    async fn reassigned(&mut self) -> Result<BTreeSet<Partition>> {
        loop {
            let ours = {
                let broker = &mut self.process.world.database().broker;
                let members = broker.members.entry(self.group.clone()).or_default();
                // A member that is paused falls out of the group, and does not hear of it.
                if self.process.is_paused() {
                    members.remove(&self.id);
                    self.given.clone()
                } else {
                    members.insert(self.id);
                    let (rank, count) = (members.range(..self.id).count(), members.len());
                    let ours = self.all.iter().enumerate().filter(|(at, _)| (at + broker.rebalances) % count == rank);
                    Some(ours.map(|(_, partition)| partition.clone()).collect())
                }
            };
            if let Some(ours) = ours.filter(|ours| self.given.as_ref() != Some(ours)) {
                return Ok(self.given.insert(ours).clone());
            }
            pass(500).await;
        }
    }

    fn commit(&self, _: &[(Partition, i64)]) {}
}

impl Drop for Member {
    fn drop(&mut self) {
        self.process.world.database().broker.members.entry(self.group.clone()).or_default().remove(&self.id);
    }
}
