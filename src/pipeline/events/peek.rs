//! Reads what waits in a tree's topics without applying it, to tell changes from heartbeats while no daemon runs.

use super::survey::survey;
use crate::halt::Result;
use crate::job::Job;
use crate::mapping::{Subscription, Tree};
use futures::TryStreamExt;
use futures::stream::BoxStream;
use orcaferry_api::{Delivery, Error, Event, Followed, Partition, System};
use std::collections::BTreeSet;
use std::time::Duration;

/// Of a longer backlog only the end is read, and the rest is taken for changes.
const MOST_RECORDS: i64 = 5000;
const PATIENCE: Duration = Duration::from_secs(30);

#[derive(Clone, Copy, Default)]
pub struct Tail {
    /// Events that would change the tree, or that cannot be read.
    pub changes: u64,
    /// The time up to which every topic's producer has said that it had come.
    pub heartbeat: Option<i64>,
}

pub fn followed(tree: &Tree) -> Vec<Followed> {
    tree.routes.iter().map(|route| Followed { schema: route.schema.clone(), columns: route.read.clone() }).collect()
}

/// For a reader that knows of a record which it has not been given.
pub async fn next_delivery(
    tree: &Tree,
    stream: &mut BoxStream<'_, Result<Delivery, Error>>,
) -> Result<Delivery, Error> {
    let silent = || System::Kafka.timeout(format!("the topics of {} gave nothing in {PATIENCE:?}", tree.name()));
    tokio::time::timeout(PATIENCE, stream.try_next()).await.map_err(|_| silent())??.ok_or_else(silent)
}

pub async fn peek(job: &Job, tree: &Tree, subscription: &Subscription) -> Result<Tail> {
    let survey = survey(job, tree, subscription, true).await?;
    let is_data = |partition: &Partition| subscription.topics.iter().any(|name| **name == *partition.topic);
    let behind = survey.ends.iter().filter(|(partition, end)| survey.offset(partition) < **end);
    let from: Vec<_> =
        behind.map(|(partition, end)| (partition.clone(), survey.offset(partition).max(end - MOST_RECORDS))).collect();
    let read = || async {
        let (mut changes, mut heartbeats) = (0, survey.heartbeats());
        let mut open: BTreeSet<usize> = (0..from.len()).collect();
        let mut stream = (!from.is_empty()).then(|| job.topics().read(&followed(tree), &from));
        while let Some(stream) = stream.as_mut().filter(|_| !open.is_empty()) {
            let delivery = next_delivery(tree, stream).await?;
            let partition = &from[delivery.partition].0;
            for record in delivery.records {
                changes += u64::from(record.events.is_err() && is_data(partition));
                for event in record.events.into_iter().flatten() {
                    match event {
                        Event::Edit(_) | Event::Truncate(_) => changes += 1,
                        Event::Heartbeat(time) => {
                            let latest = heartbeats.entry(partition.topic.clone()).or_insert(time);
                            *latest = time.max(*latest);
                        }
                        Event::Skipped(_) => {}
                    }
                }
            }
            if delivery.next >= survey.ends[partition] {
                open.remove(&delivery.partition);
            }
        }
        Ok(Tail { changes, heartbeat: heartbeats.into_values().min() })
    };
    let mut tail = job.retry.run(read).await?;
    let unread = from
        .iter()
        .filter(|(partition, _)| is_data(partition))
        .map(|(partition, offset)| offset - survey.offset(partition));
    tail.changes += unread.sum::<i64>() as u64;
    Ok(tail)
}
