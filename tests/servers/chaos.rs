//! Oracle to HBase with default settings, while the application writes and things are killed.

use crate::support::application::Engine;
use crate::support::books::{Books, ROUTES};
use crate::support::cluster;
use crate::support::rig::{Rig, TRADE_ROUTE};
use crate::support::{stack, within};
use std::time::Instant;

#[test]
fn hbase_ends_equal_through_kills_a_split_and_a_compaction() {
    let rig = Rig::new(Engine::Oracle, Some(cluster::take()));
    let mut random = fastrand::Rng::with_seed(3);
    let mut books = Books::open(&rig, 600, &mut random);
    rig.config(&format!("snapshot.chunk_rows = 20\nsource.rows_per_second = 200\n{TRADE_ROUTE}{ROUTES}"))
        .run(0, "init");

    let table = rig.table("trade");
    books.writing(&rig, (random, 20), None, |stop| {
        let changes = |daemon: &crate::support::daemon::Daemon| daemon.metric("orcaferry_changes_total{route=\"TRADE");
        let first = rig.start("run");
        within(120, "the first daemon syncs", || changes(&first) > 50.0);
        drop(first);
        let (killed, second) = (Instant::now(), rig.edit_config("source.rows_per_second = 200", "").start("run"));
        within(45, "a successor is writing", || changes(&second) > 0.0);
        println!("a successor was writing {:.1?} after kill -9", killed.elapsed());

        let goes_on = |event: &str| {
            let now = jiff::Timestamp::now().as_second() as f64 + 1.0;
            within(180, event, || second.metric("orcaferry_synced_until_timestamp_seconds{tree=\"TRADE") > now);
        };
        cluster::java(&format!("flush {table}"));
        cluster::java(&format!("split {table} {}", hex::encode("3")));
        goes_on("the sync goes on after a split");
        cluster::java(&format!("move {table}"));
        goes_on("the sync goes on after a move");
        for action in ["kill", "up"] {
            assert!(stack().args([action, "regionserver"]).status().unwrap().success());
        }
        goes_on("the sync goes on after the region server's death");
        assert!(second.metric("orcaferry_errors_total{kind=\"unreachable\",system=\"hbase\"}") > 0.0);
        stop();
        second.signal("TERM");
        assert_eq!({ second }.wait(60), 0);
    });

    books.check(rig.drain());
    ["trade", "customer"].iter().for_each(|table| drop(cluster::java(&format!("compact {}", rig.table(table)))));
    books.check(&rig);
    rig.run(0, "verify");
}
