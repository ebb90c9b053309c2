//! Kafka to HBase, with a mirrored tree and a flat one, while the application writes and things are killed.

use crate::support::application::Engine;
use crate::support::books::{Books, ROUTES};
use crate::support::daemon::Daemon;
use crate::support::rig::{Rig, TRADE_ROUTE};
use crate::support::topic::Topic;
use crate::support::{cluster, stack, within};

const PARTITIONS: u64 = 4;

#[test]
fn hbase_ends_equal_through_the_death_of_each_daemon_and_of_the_broker() {
    let rig = Rig::new(Engine::Sqlite, Some(cluster::take()));
    let mut random = fastrand::Rng::with_seed(4);
    let topic = Topic::of(&rig, PARTITIONS as i32);
    let mut books = Books::open(&rig, 600, &mut random);
    let quick = "sync.lease = '3s'\nhbase.timeout = '3s'\nsnapshot.chunk_rows = 50";
    rig.config(&format!("{}{quick}\n{TRADE_ROUTE}{ROUTES}", topic.settings("debezium-json"))).run(0, "init");

    books.writing(&rig, (random, 20), Some((&topic, PARTITIONS)), |stop| {
        let both_write = |daemons: &[Daemon; 2]| {
            let flat = |daemon: &Daemon| daemon.metric("orcaferry_changes_total{route=\"CUST");
            let before = daemons.each_ref().map(flat);
            within(180, "both apply the flat route's events", || {
                daemons.iter().zip(before).all(|(daemon, before)| flat(daemon) > before)
            });
        };
        let goes_on = |daemon: &Daemon, event: &str| {
            let now = jiff::Timestamp::now().as_second() as f64 + 1.0;
            let synced = |tree| daemon.metric(&format!("orcaferry_synced_until_timestamp_seconds{{tree=\"{tree}"));
            within(180, event, || synced("TRADE") > now && synced("CUST") > now);
        };
        let mut daemons = [rig.start("run"), rig.start("run")];
        for victim in 0..2 {
            both_write(&daemons);
            daemons[victim].signal("KILL");
            goes_on(&daemons[1 - victim], "the other daemon takes all over");
            daemons[victim] = rig.start("run");
        }
        for action in ["kill", "up"] {
            assert!(stack().args([action, "kafka"]).status().unwrap().success());
        }
        both_write(&daemons);
        goes_on(&daemons[0], "the sync goes on after the broker's death");
        stop();
        daemons.iter().for_each(|daemon| daemon.signal("TERM"));
        assert_eq!(daemons.map(|mut daemon| daemon.wait(60)), [0, 0]);
    });

    topic.flush();
    books.check(rig.drain());
    ["trade", "customer"].iter().for_each(|table| drop(cluster::java(&format!("compact {}", rig.table(table)))));
    books.check(&rig);
    rig.run(0, "verify");
}
