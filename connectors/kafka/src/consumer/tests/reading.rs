use super::*;
use crate::consumer::errors::Failure;
use crate::consumer::reader::read;
use crate::{Fault, Raw};
use orcaferry_api::{Edit, Event, Next, Operation, Skipped, System, Value};
use rdkafka::error::RDKafkaErrorCode as Code;
use rdkafka::message::{Header, OwnedHeaders};
use rdkafka::{Offset, TopicPartitionList};
use std::time::Instant;

#[tokio::test]
async fn reads_every_codec() {
    let topic = topic("codecs", 1).await;
    for codec in ["none", "gzip", "snappy", "lz4", "zstd"] {
        send(&producer(&[("compression.codec", codec), ("linger.ms", "100")]), &topic, 0, 100);
    }
    let mut deliveries = kafka().read(&[], &[at(&topic, 0, 42)]);
    assert_eq!(offsets_until(&mut deliveries, 500).await, Vec::from_iter(42..500));
}

#[tokio::test]
async fn passes_markers_and_aborted_records_and_stops_at_an_open_transaction() {
    let (kafka, topic) = (kafka(), topic("transactions", 1).await);
    let producer = producer(&[("transactional.id", &topic)]);
    producer.init_transactions(PATIENCE).unwrap();
    let begin = |count| {
        producer.begin_transaction().unwrap();
        send(&producer, &topic, 0, count);
    };
    let mut deliveries = kafka.read(&[], &[at(&topic, 0, 0)]);
    assert!(offsets_until(&mut deliveries, 0).await.is_empty());

    begin(2);
    producer.commit_transaction(PATIENCE).unwrap();
    assert_eq!(offsets_until(&mut deliveries, 3).await, [0, 1]);
    begin(3);
    producer.abort_transaction(PATIENCE).unwrap();
    assert!(offsets_until(&mut deliveries, 7).await.is_empty());

    begin(1);
    assert_eq!(kafka.describe(std::slice::from_ref(&topic)).await.unwrap()[0].offsets[0], 0..7);
    assert_eq!(offsets_until(&mut kafka.read(&[], &[at(&topic, 0, 0)]), 7).await, [0, 1]);
    producer.commit_transaction(PATIENCE).unwrap();
    assert_eq!(offsets_until(&mut deliveries, 9).await, [7]);
}

#[tokio::test]
async fn offset_that_the_broker_does_not_have_is_stale() {
    let (kafka, topic) = (kafka(), topic("expired", 1).await);
    send(&producer(&[]), &topic, 0, 10);
    let mut list = TopicPartitionList::new();
    list.add_partition_offset(&topic, 0, Offset::Offset(6)).unwrap();
    admin().delete_records(&list, &options()).await.unwrap();
    assert_eq!(kafka.describe(std::slice::from_ref(&topic)).await.unwrap()[0].offsets[0], 6..10);
    for offset in [5, 11] {
        let error = ending(kafka.read(&[], &[at(&topic, 0, offset)])).await;
        assert_eq!(error.next, Next::Stale, "{error}");
        assert!(error.message.contains(&topic), "{error}");
    }
    assert_eq!(ending(kafka.read(&[], &[at(&topic, 0, -1)])).await.next, Next::Stop);
    assert_eq!(ending(kafka.read(&[], &[at(&topic, 1, 0)])).await.next, Next::Retry);
    assert_eq!(offsets_until(&mut kafka.read(&[], &[at(&topic, 0, 6)]), 10).await, [6, 7, 8, 9]);
}

#[tokio::test]
async fn backlog_of_several_topics_comes_in_order_and_in_bounded_deliveries() {
    const EACH: i64 = 100_000;
    let (first, second) = (topic("backlog", 2).await, topic("backlog", 1).await);
    let from = [at(&second, 0, 0), at(&first, 1, 0), at(&first, 0, 0)];
    let producer = producer(&[]);
    for (index, (partition, _)) in from.iter().enumerate() {
        send(&producer, &partition.topic, partition.number, EACH as usize + index);
    }
    let mut deliveries = read(&kafka().config, &from, || |_: &Raw| Ok(Vec::new()));
    let (mut next, mut ended, start) = ([0; 3], [false; 3], Instant::now());
    while ended != [true; 3] {
        let delivery = soon(deliveries.next()).await.unwrap().unwrap();
        assert!(delivery.records.len() <= 2_000);
        assert!(delivery.records.iter().map(|record| record.offset).eq(next[delivery.partition]..delivery.next));
        (next[delivery.partition], ended[delivery.partition]) = (delivery.next, delivery.at_end);
    }
    assert_eq!(next, [EACH, EACH + 1, EACH + 2]);
    println!("{:.0} records a second", 3.0 * EACH as f64 / start.elapsed().as_secs_f64());
}

#[tokio::test]
async fn decoder_sees_the_whole_record_and_its_thread_ends_with_the_stream() {
    let (topic, producer) = (topic("whole", 1).await, producer(&[]));
    let now = jiff::Timestamp::now().as_millisecond();
    let headers = OwnedHeaders::new().insert(Header { key: "h", value: Some("1") });
    producer.send(BaseRecord::to(&topic).key("k").payload("").headers(headers).timestamp(now)).unwrap();
    producer.send(BaseRecord::<(), ()>::to(&topic).partition(0).timestamp(now + 1)).unwrap();
    producer.flush(PATIENCE).unwrap();
    let (tell, mut seen) = tokio::sync::mpsc::unbounded_channel();
    let mut deliveries = read(&kafka().config, &[at(&topic, 0, 0)], move || {
        move |Raw { topic, key, value, headers, timestamp, .. }: &Raw| {
            tell.send(format!("{topic} {key:?} {value:?} {headers:?} {timestamp}")).unwrap();
            Ok(Vec::new())
        }
    });
    offsets_until(&mut deliveries, 2).await;
    drop(deliveries);
    let mut records = [seen.recv().await.unwrap(), seen.recv().await.unwrap()];
    records.sort();
    assert_eq!(records[0], format!("{topic} None None [] {}", now + 1));
    assert_eq!(records[1], format!("{topic} Some([107]) Some([]) [(\"h\", [49])] {now}"));
    assert_eq!(soon(seen.recv()).await, None);
}

#[tokio::test]
async fn unavailable_registry_ends_the_stream_just_before_its_record() {
    let topic = topic("registry", 1).await;
    send(&producer(&[]), &topic, 0, 5);
    let deliveries = read(&kafka().config, &[at(&topic, 0, 0)], || {
        |raw: &Raw| match raw.value.unwrap().last() {
            Some(b'3') => Err(Fault::Unavailable(System::Kafka.unreachable("no registry"))),
            _ => Ok(Vec::new()),
        }
    });
    let mut items: Vec<_> = soon(deliveries.collect()).await;
    assert_eq!(&*items.pop().unwrap().unwrap_err().message, "no registry");
    let deliveries: Vec<_> = items.into_iter().map(Result::unwrap).collect();
    assert!(deliveries.iter().flat_map(|it| &it.records).map(|record| record.offset).eq(0..3));
    assert_eq!(deliveries.last().map(|last| (last.next, last.at_end)), Some((3, false)));
}

#[tokio::test]
async fn decoder_is_told_which_records_follow_a_gap() {
    let topic = topic("gaps", 1).await;
    let producer = producer(&[("transactional.id", &topic)]);
    producer.init_transactions(PATIENCE).unwrap();
    for _ in 0..2 {
        producer.begin_transaction().unwrap();
        send(&producer, &topic, 0, 2);
        producer.commit_transaction(PATIENCE).unwrap();
    }
    let (tell, seen) = std::sync::mpsc::channel();
    let mut deliveries = read(&kafka().config, &[at(&topic, 0, 1)], move || {
        move |raw: &Raw| {
            tell.send(raw.after_gap).unwrap();
            Ok(vec![Event::Skipped(Skipped::Control)])
        }
    });
    assert_eq!(offsets_until(&mut deliveries, 6).await, [1, 3, 4]);
    assert_eq!(Vec::from_iter(seen.try_iter()), [false, true, false]);
}

#[tokio::test]
async fn small_records_of_wide_rows_come_in_bounded_deliveries() {
    let topic = topic("wide", 1).await;
    send(&producer(&[("linger.ms", "100")]), &topic, 0, 20);
    let mut deliveries = read(&kafka().config, &[at(&topic, 0, 0)], || {
        |_: &Raw| {
            let (operation, after) = (Operation::Insert, Some(vec![Value::Null; 100_000]));
            Ok(vec![Event::Edit(Edit { table: 0, operation, before: None, after, time: None, order: 0 })])
        }
    });
    assert_eq!(soon(deliveries.next()).await.unwrap().unwrap().records.len(), 1);
}

#[test]
fn errors_after_which_librdkafka_skips_stop_the_table() {
    for code in [Code::BadCompression, Code::NotImplemented, Code::BadMessage, Code::InvalidMessage] {
        assert_eq!(Failure::from(code).classify(&kafka().config).next, Next::Stop);
    }
}

/// Each fetch finds the end of the partitions that it has nothing from, and those ends queue up among the records.
#[tokio::test]
async fn a_trickle_that_came_during_a_stall_is_given_in_few_deliveries() {
    const EACH: i64 = 50;
    let (topic, producer) = (topic("trickle", 2).await, producer(&[("linger.ms", "0")]));
    let mut deliveries = read(&kafka().config, &[at(&topic, 0, 0), at(&topic, 1, 0)], || |_: &Raw| Ok(Vec::new()));
    soon(deliveries.next()).await.unwrap().unwrap();
    for turn in 0..2 * EACH {
        send(&producer, &topic, (turn % 2) as i32, 1);
        tokio::time::sleep(Duration::from_millis(5)).await;
    }
    let (mut ended, mut count) = ([false; 2], 0);
    while ended != [true; 2] {
        let delivery = soon(deliveries.next()).await.unwrap().unwrap();
        (ended[delivery.partition], count) = (delivery.at_end && delivery.next == EACH, count + 1);
    }
    assert!(count < EACH / 2, "{count} deliveries");
}
