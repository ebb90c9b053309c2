use super::{declared, flat_and_mirrored, trade};
use crate::support::application::Engine;
use crate::support::rig::{Rig, TRADE_ROUTE, TRADE_TABLE};
use crate::support::topic::Topic;
use crate::support::{assert_has, cluster, within};
use serde_json::{Value::Null, json};

#[test]
fn expired_events_a_topic_made_again_and_a_truncate_each_make_the_tree_stale() {
    let truncate = |rig: &Rig| json!({ "op": "t", "source": { "table": rig.own("TRADE$") } }).to_string();
    for reason in ["expired from offset 1", "was deleted and made again", "was truncated"] {
        flat_and_mirrored(|rig, topic| {
            topic.change(&Null, &trade(1, "10", None));
            rig.drain();
            match reason {
                "was truncated" => drop(topic.send(truncate(rig))),
                "was deleted and made again" => topic.recreate(1),
                _ => topic.change(&Null, &trade(2, "10", None)).expire(),
            }
            for command in ["sync --drain", "status", "check"] {
                assert_has(&rig.run(1, command).said, &["is stale", reason]);
            }
        });
    }
}

#[test]
fn offsets_that_expire_before_the_snapshot_begins_cost_nothing() {
    let rig = Rig::on_kafka(Engine::Sqlite);
    let topic = Topic::of(&rig, 1);
    rig.sql(TRADE_TABLE).config(&(topic.settings("debezium-json") + TRADE_ROUTE)).run(0, "init");
    rig.sql("INSERT INTO TRADE$ VALUES (1, '10', '2024-03-05 07:08:09', NULL)");
    topic.change(&Null, &trade(1, "10", None)).expire();
    rig.run(0, "run --drain");
    rig.run(0, "verify");
}

#[test]
fn check_names_a_missing_topic_and_a_retention_that_the_snapshot_would_outlast() {
    let rig = Rig::on_kafka(Engine::Sqlite);
    let topic = Topic::named(&rig, "brief$", 1, &[("retention.ms", "7200000")]);
    rig.sql(TRADE_TABLE).sql("WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 10800) INSERT INTO TRADE$ (ID) SELECT i FROM n");
    let config = topic.settings("debezium-json") + TRADE_ROUTE;
    assert!(!rig.config(&config).run(0, "check").said.contains("retention.ms"));
    let said = rig.config(&format!("source.rows_per_second = 1\n{config}")).run(0, "check").said;
    assert_has(&said, &["keeps each event for only 2 hours, and the snapshot may take 3 hours", "retention.ms"]);
    assert_has(&rig.edit_config("brief_", "absent_").run(2, "check").said, &["Kafka has no topic absent_"]);
}

#[test]
fn a_topic_that_is_compacted_at_once_is_refused_before_the_snapshot() {
    for (lag, status) in [("0", 2), ("86400000", 0)] {
        let rig = Rig::on_kafka(Engine::Sqlite);
        let topic = Topic::named(&rig, "compact$", 1, &[("cleanup.policy", "compact"), ("min.compaction.lag.ms", lag)]);
        let said =
            rig.sql(TRADE_TABLE).config(&(topic.settings("debezium-json") + TRADE_ROUTE)).run(status, "init").said;
        assert_eq!(said.contains("may drop an event before it is read"), status == 2, "{said}");
    }
}

#[test]
fn with_heartbeats_lag_tells_a_producer_that_has_stopped_from_an_idle_source() {
    let (rig, _topic) = declared("debezium-json", "");
    let beats = Topic::named(&rig, "__debezium-heartbeat.ora$", 1, &[]);
    let beat = || beats.send(json!({ "ts_ms": jiff::Timestamp::now().as_millisecond() }).to_string());
    beat();
    let daemon = rig.start("sync");
    within(30, "the heartbeat is read", || daemon.metric("orcaferry_skipped_events_total{kind=\"heartbeat\"") == 1.0);
    within(30, "lag grows, although nothing waits", || daemon.metric("orcaferry_lag_seconds") > 6.0);
    assert_eq!(daemon.metric("orcaferry_backlog_changes"), 0.0);
    beat();
    within(5, "lag falls", || daemon.metric("orcaferry_lag_seconds") < 5.0);
}

#[test]
fn without_a_source_count_shows_hbase_alone_and_verify_says_what_it_lacks() {
    let (rig, topic) = declared("debezium-json", "");
    topic.change(&Null, &trade(1, "10", None));
    rig.run(0, "run --drain");
    assert_eq!(
        rig.run(0, "count --json").json()["routes"][0],
        json!({ "route": rig.own("TRADE$"), "source": null, "hbase": 1, "keeps": false })
    );
    assert_has(&rig.run(0, "verify").said, &["has no source and no mirror"]);
    rig.run(0, "check");
    rig.run(0, "init");
}

#[test]
fn a_partition_that_lost_its_end_and_grew_again_while_nobody_read_it_makes_the_tree_stale() {
    // With one new event the end is where it was, and nothing seems to wait.
    for (new, first) in [(2, "sync --drain"), (1, "sync --drain"), (1, "cutover")] {
        let rig = Rig::new(Engine::Sqlite, Some(cluster::take()));
        let mut topic = Topic::of(&rig, 1);
        rig.config(&(topic.settings("debezium-json") + TRADE_ROUTE)).declare(TRADE_TABLE).run(0, "init");
        let replicated = topic.change(&Null, &trade(1, "10", None)).bytes();
        topic.change(&Null, &trade(2, "10", None));
        rig.drain();
        topic.cut_back(replicated);
        (3..3 + new).for_each(|id| _ = topic.change(&Null, &trade(id, "10", None)));
        for command in [first, "status"] {
            assert_has(&rig.run(1, command).said, &["is stale", "partition 0", "has lost events that were read"]);
        }
    }
}

#[test]
fn events_that_expire_after_they_were_read_cost_nothing() {
    flat_and_mirrored(|rig, topic| {
        topic.change(&Null, &trade(1, "10", None));
        rig.drain();
        topic.expire();
        topic.change(&Null, &trade(2, "10", None));
        assert_eq!(rig.drain().keys("trade").len(), 2);
    });
}
