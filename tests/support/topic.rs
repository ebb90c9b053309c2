//! A topic on the real broker, and a producer that is not ours.

use super::rig::{Rig, block_on};
use super::{server, stack, within};
use rdkafka::admin::{AdminClient, AdminOptions, NewPartitions, NewTopic, TopicReplication};
use rdkafka::client::DefaultClientContext;
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::producer::{BaseProducer, BaseRecord, Producer};
use rdkafka::{ClientConfig, Offset, TopicPartitionList};
use serde_json::{Value, json};
use std::fs::File;
use std::time::Duration;

const PATIENCE: Duration = Duration::from_secs(120);

pub struct Topic {
    pub name: String,
    /// The table of [`Self::change`].
    table: String,
    producer: BaseProducer,
}

fn client() -> ClientConfig {
    let mut config = ClientConfig::new();
    config.set("bootstrap.servers", server("ORCAFERRY_TEST_KAFKA"));
    config
}

fn producer() -> BaseProducer {
    client().set("enable.idempotence", "true").set("linger.ms", "1").create().unwrap()
}

fn admin() -> (AdminClient<DefaultClientContext>, AdminOptions) {
    (client().create().unwrap(), AdminOptions::new().request_timeout(Some(PATIENCE)).operation_timeout(Some(PATIENCE)))
}

/// One of Debezium's events, without a schema.
pub fn debezium(table: &str, before: &Value, after: &Value) -> String {
    let op = if before.is_null() {
        "c"
    } else if after.is_null() {
        "d"
    } else {
        "u"
    };
    let source = json!({ "schema": "APP", "table": table, "ts_ms": jiff::Timestamp::now().as_millisecond() });
    json!({ "before": before, "after": after, "source": source, "op": op }).to_string()
}

impl Topic {
    /// The topic of the rig's `TRADE$`.
    pub fn of(rig: &Rig, partitions: i32) -> Self {
        Self::named(rig, "ora$.APP.TRADE", partitions, &[])
    }

    pub fn named(rig: &Rig, name: &str, partitions: i32, settings: &[(&str, &str)]) -> Self {
        let topic = Self { name: rig.own(name), table: rig.own("TRADE$"), producer: producer() };
        topic.create(partitions, settings);
        topic
    }

    fn create(&self, partitions: i32, settings: &[(&str, &str)]) {
        let ((admin, options), mut new) = (admin(), NewTopic::new(&self.name, partitions, TopicReplication::Fixed(1)));
        new.config = settings.to_vec();
        block_on(admin.create_topics(&[new], &options)).unwrap().remove(0).unwrap();
        self.await_partition(partitions - 1);
    }

    fn await_partition(&self, number: i32) {
        within(30, "the partition is served", || {
            client()
                .create::<BaseConsumer>()
                .unwrap()
                .fetch_watermarks(&self.name, number, Duration::from_secs(1))
                .is_ok()
        });
    }

    pub fn recreate(&self, partitions: i32) {
        let (admin, options) = admin();
        block_on(admin.delete_topics(&[&self.name], &options)).unwrap().remove(0).unwrap();
        self.create(partitions, &[]);
    }

    pub fn grow(&self, partitions: i32) {
        let (admin, options) = admin();
        block_on(admin.create_partitions(&[NewPartitions::new(&self.name, partitions as usize)], &options))
            .unwrap()
            .remove(0)
            .unwrap();
        self.await_partition(partitions - 1);
        self.producer.client().fetch_metadata(Some(&self.name), PATIENCE).unwrap();
    }

    /// Does to the first partition what retention would.
    pub fn expire(&self) {
        let ((admin, options), mut all) = (admin(), TopicPartitionList::new());
        all.add_partition_offset(&self.name, 0, Offset::End).unwrap();
        block_on(admin.delete_records(&all, &options)).unwrap();
    }

    fn log(&self) -> File {
        let path = format!("{}/kafka/{}-0/{:020}.log", server("ORCAFERRY_STACK"), self.name, 0);
        File::options().write(true).open(path).unwrap()
    }

    /// The length of the first partition's log.
    pub fn bytes(&self) -> u64 {
        self.log().metadata().unwrap().len()
    }

    /// Does to the first partition what electing a replica would that had only so many bytes of it. It restarts the broker.
    pub fn cut_back(&mut self, bytes: u64) {
        assert!(stack().args(["kill", "kafka"]).status().unwrap().success());
        self.log().set_len(bytes).unwrap();
        assert!(stack().args(["up", "kafka"]).status().unwrap().success());
        self.await_partition(0);
        self.producer = producer();
    }

    /// The lines of a config that read this topic.
    pub fn settings(&self, format: &str) -> String {
        format!(
            "kafka.brokers = '{}'\nkafka.topics = ['{}']\nkafka.format = '{format}'\n",
            server("ORCAFERRY_TEST_KAFKA"),
            self.name
        )
    }

    /// Waits for no acknowledgement. `None` is a tombstone.
    pub fn queue(&self, partition: i32, value: Option<&[u8]>) {
        let record = BaseRecord::<(), [u8]> { payload: value, ..BaseRecord::to(&self.name).partition(partition) };
        self.producer.send(record).unwrap();
        self.producer.poll(Duration::ZERO);
    }

    pub fn flush(&self) -> &Self {
        self.producer.flush(PATIENCE).unwrap();
        self
    }

    pub fn send(&self, value: impl AsRef<[u8]>) -> &Self {
        self.queue(0, Some(value.as_ref()));
        self.flush()
    }

    pub fn change(&self, before: &Value, after: &Value) -> &Self {
        self.send(debezium(&self.table, before, after))
    }

    /// The first partition's offset, as Kafka's own tools would show it for a group.
    pub fn committed(&self, group: &str) -> Offset {
        let (consumer, mut first) =
            (client().set("group.id", group).create::<BaseConsumer>().unwrap(), TopicPartitionList::new());
        first.add_partition(&self.name, 0);
        consumer.committed_offsets(first, PATIENCE).unwrap().elements()[0].offset()
    }
}
