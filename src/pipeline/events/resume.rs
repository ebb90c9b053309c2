//! Goes on reading from stored positions, once the logs are seen to be those that the positions were taken in.
//!
//! A partition that loses its end, as in an unclean leader election, gives the same offsets to new records. Nothing
//! tells a reader that starts later, and it would skip them. So it starts at the last record that was applied, which must
//! still be there. One that has expired, or has been compacted away, proves nothing either way.

use super::peek::{followed, next_delivery};
use super::survey::{Survey, shortened, survey};
use crate::halt;
use crate::job::Job;
use crate::mapping::{Subscription, Tree};
use crate::state::Position;
use futures::StreamExt;
use futures::stream::BoxStream;
use orcaferry_api::{Delivery, Next, Result, System};
use std::collections::BTreeSet;

/// Gives only records from each position's offset on.
pub fn read(
    job: &Job,
    tree: &Tree,
    subscription: &Subscription,
    survey: &Survey,
    mut positions: Vec<Position>,
) -> BoxStream<'static, Result<Delivery>> {
    let mut from = Vec::new();
    for Position { partition, offset, last, .. } in &mut positions {
        let is_data = subscription.topics.iter().any(|name| **name == *partition.topic);
        *last = last.filter(|(at, _)| is_data && (survey.starts[partition]..*offset).contains(at));
        from.push((partition.clone(), last.map_or(*offset, |(at, _)| at)));
    }
    let in_range = positions.iter().all(|position| position.offset <= survey.ends[&position.partition]);
    let confirm = move |item: Result<Delivery>| match item {
        Ok(delivery) => confirm(&mut positions[delivery.partition], delivery),
        // It may be only an applied record that has expired since the survey, and the next one will tell.
        Err(error) if error.next == Next::Stale && in_range && positions.iter().any(|it| it.last.is_some()) => {
            Err(System::Kafka.moved(error.message))
        }
        Err(error) => Err(error),
    };
    job.topics().read(&followed(tree), &from).map(confirm).boxed()
}

/// Looks at the last applied record of each partition that seems to have nothing waiting, where no reader may have yet.
pub async fn confirm_ends(job: &Job, tree: &Tree, subscription: &Subscription) -> halt::Result<()> {
    let mut attempts = job.retry.attempts();
    loop {
        let survey = survey(job, tree, subscription, false).await?;
        let is_done = |it: &Position| it.last.is_some() && it.offset == survey.ends[&it.partition];
        let done: Vec<Position> =
            survey.positions.values().map(|stored| stored.record.clone()).filter(is_done).collect();
        if done.is_empty() {
            return Ok(());
        }
        let mut open: BTreeSet<usize> = (0..done.len()).collect();
        let mut stream = read(job, tree, subscription, &survey, done.clone());
        let error = loop {
            match next_delivery(tree, &mut stream).await {
                Ok(it) if it.at_end || it.next > done[it.partition].offset => drop(open.remove(&it.partition)),
                Ok(_) => {}
                Err(error) => break error,
            }
            if open.is_empty() {
                return Ok(());
            }
        };
        attempts.failed(error).await?;
    }
}

/// Takes `last` out of the position once the reader has passed it.
fn confirm(position: &mut Position, mut delivery: Delivery) -> Result<Delivery> {
    let applied = delivery.records.partition_point(|record| record.offset < position.offset);
    if delivery.records.drain(..applied).any(|record| position.last != Some((record.offset, record.timestamp))) {
        return Err(shortened(&position.partition));
    }
    position.last = position.last.filter(|&(at, _)| delivery.next <= at);
    Ok(Delivery { next: delivery.next.max(position.offset), ..delivery })
}
