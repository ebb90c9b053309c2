//! Reads partitions from given offsets and decodes them, on a thread of its own.
//!
//! librdkafka reports a batch that it cannot read and then goes on past it. The report is queued in the batch's place,
//! so nothing is skipped as long as the first error in the queue is the last thing that we take from it.

use super::batches::Batches;
use super::config::Config;
use super::connection::{Connection, Context, TICK};
use super::errors::Failure;
use super::native::{Fetched, Fetcher, Message};
use super::spawn;
use crate::formats::event_bytes;
use crate::{Fault, Raw};
use futures::stream::{self, BoxStream, StreamExt};
use orcaferry_api::{Delivery, Event, Partition, Record, Result, System, Unreadable};
use rdkafka::error::RDKafkaErrorCode as Code;
use std::sync::Arc;
use std::time::{Duration, Instant};
use tokio::sync::mpsc;

const DELIVERIES_AHEAD: usize = 4;

pub trait Decode: FnMut(&Raw) -> Result<Vec<Event>, Fault> {}
impl<F: FnMut(&Raw) -> Result<Vec<Event>, Fault>> Decode for F {}

pub fn read<D: Decode>(
    config: &Arc<Config>,
    from: &[(Partition, i64)],
    decoder: impl FnOnce() -> D + Send + 'static,
) -> BoxStream<'static, Result<Delivery>> {
    let (sender, receiver) = mpsc::channel(DELIVERIES_AHEAD);
    let (config, from) = (config.clone(), from.to_vec());
    let started = spawn("kafka-read", move || {
        let fail = |error| drop(sender.blocking_send(Err(error)));
        match Connection::open(&config.reading(), Context::new(&config, None)) {
            Ok(connection) => run(&connection, &from, decoder(), &sender).unwrap_or_else(fail),
            Err(error) => fail(error),
        }
    });
    if let Err(error) = started {
        return stream::iter([Err(error)]).boxed();
    }
    let deliveries = stream::unfold(Some(receiver), |receiver| async {
        let mut receiver = receiver?;
        let panicked = || Err(System::Kafka.refused("the thread that reads from Kafka panicked"));
        let item = receiver.recv().await.unwrap_or_else(panicked);
        let rest = item.is_ok().then_some(receiver);
        Some((item, rest))
    });
    deliveries.fuse().boxed()
}

/// Ends well only when nobody listens any more.
fn run(
    connection: &Connection,
    from: &[(Partition, i64)],
    decode: impl Decode,
    sender: &mpsc::Sender<Result<Delivery>>,
) -> Result<()> {
    let fetcher = Fetcher::start(&connection.consumer, from).map_err(|failure| connection.explain(failure))?;
    let batches = Batches::new(from.iter().map(|(_, offset)| *offset));
    let expected = from.iter().map(|(_, offset)| *offset).collect();
    let mut reader = Reader { connection, fetcher: &fetcher, from, sender, decode, batches, expected, last: 0 };
    let ended = reader.follow();
    // Not by librdkafka's positions, which may be past a record that was not decoded.
    reader.batches.drain(|_, _, _| false).for_each(|delivery| drop(sender.blocking_send(Ok(delivery))));
    ended
}

struct Reader<'a, D> {
    connection: &'a Connection,
    fetcher: &'a Fetcher<'a>,
    from: &'a [(Partition, i64)],
    sender: &'a mpsc::Sender<Result<Delivery>>,
    decode: D,
    batches: Batches,
    /// For each partition, the offset after its last record.
    expected: Vec<i64>,
    /// The partition of the last record. Records come in runs, so it is nearly always that of the next.
    last: usize,
}

impl<D: Decode> Reader<'_, D> {
    fn follow(&mut self) -> Result<()> {
        let timeout = self.connection.config().timeout();
        self.confirm(timeout)?;
        let mut heard = Instant::now();
        while !self.sender.is_closed() {
            let (mut wait, mut any) = (TICK, false);
            while !self.batches.is_full()
                && let Some(event) = self.fetcher.poll(wait)
            {
                self.take(event.fetched())?;
                (wait, any) = (Duration::ZERO, true);
            }
            self.flush();
            self.connection.serve(Duration::ZERO)?;
            if any {
                heard = Instant::now();
            } else if heard.elapsed() >= timeout / 3 {
                self.confirm(timeout - timeout / 3)?;
                heard = Instant::now();
            }
        }
        Ok(())
    }

    /// Tells idle partitions from those that are gone, or whose brokers are.
    fn confirm(&self, within: Duration) -> Result<()> {
        let names: Vec<_> = self.from.iter().map(|(partition, _)| partition.topic.to_string()).collect();
        let topics = self.connection.topics(&names, Instant::now() + within, || !self.sender.is_closed())?;
        for (Partition { topic, number }, _) in self.from {
            if !topics.iter().any(|found| found.name == **topic && found.partitions > *number as usize) {
                let text = format!("there is no partition {number} of {topic}");
                return Err(self.connection.explain(Failure::new(Code::UnknownPartition, text)));
            }
        }
        Ok(())
    }

    fn take(&mut self, fetched: Fetched) -> Result<()> {
        match fetched {
            Fetched::Message(message) => {
                let partition = self.find(message.topic(), message.partition())?;
                let events = self.decode(partition, &message)?;
                // A small record can stand for many wide rows.
                let bytes = events.iter().flatten().map(event_bytes).sum();
                let (offset, timestamp) = (message.offset(), message.timestamp());
                self.batches.push(partition, Record { offset, timestamp, events }, bytes);
            }
            Fetched::End { topic, partition, offset } => {
                let partition = self.find(topic.as_bytes(), partition)?;
                self.batches.end(partition, offset);
            }
            Fetched::Failed(failure) => return Err(failure.classify(self.connection.config())),
        }
        Ok(())
    }

    fn decode(&mut self, partition: usize, message: &Message) -> Result<Result<Vec<Event>, Unreadable>> {
        let after_gap = std::mem::replace(&mut self.expected[partition], message.offset() + 1) < message.offset();
        let Some(headers) = message.headers() else {
            return Ok(Err(Unreadable { why: "the record's headers are malformed".into(), looks_like: None }));
        };
        let (topic, timestamp) = (&self.from[partition].0.topic, message.timestamp());
        match (self.decode)(&Raw {
            topic,
            key: message.key(),
            value: message.value(),
            headers: &headers,
            timestamp,
            after_gap,
        }) {
            Ok(events) => Ok(Ok(events)),
            Err(Fault::Unreadable(unreadable)) => Ok(Err(unreadable)),
            Err(Fault::Unavailable(error)) => Err(error),
        }
    }

    fn find(&mut self, topic: &[u8], number: i32) -> Result<usize> {
        let is_it =
            |(partition, _): &(Partition, i64)| partition.number == number && partition.topic.as_bytes() == topic;
        if !is_it(&self.from[self.last]) {
            let stray = || System::Kafka.refused("librdkafka fetched a partition that was not asked for");
            self.last = self.from.iter().position(is_it).ok_or_else(stray)?;
        }
        Ok(self.last)
    }

    /// librdkafka reports a partition's end only after a fetch that finds nothing, which a steady trickle never allows.
    /// So the end that came with the last fetch counts too.
    fn flush(&mut self) {
        for (partition, next) in self.fetcher.positions() {
            self.batches.pass(partition, next);
        }
        let has_emptied_the_queue = !self.batches.is_full();
        let at_end = |partition, next, ended| {
            (ended && has_emptied_the_queue) || self.fetcher.end(partition).is_some_and(|end| next >= end)
        };
        for delivery in self.batches.drain(at_end) {
            let _ = self.sender.blocking_send(Ok(delivery));
        }
    }
}
