//! Several processes, of which one dies or is paused.

use super::{settings, staged_files, staging, trades};
use crate::support::application::Engine;
use crate::support::books::{Books, ROUTES};
use crate::support::daemon::Daemon;
use crate::support::rig::{Rig, TRADE_ROUTE};
use crate::support::{cluster, within};
use std::time::Instant;

const QUICK: &str = "sync.lease = '2s'\nhbase.timeout = '3s'";

#[test]
fn hbase_ends_equal_when_one_of_three_workers_is_killed_and_a_region_splits_under_writes() {
    let rig = Rig::new(Engine::Oracle, Some(cluster::share()));
    let mut random = fastrand::Rng::with_seed(5);
    let mut books = Books::open(&rig, 900, &mut random);
    let slow = "snapshot.chunk_rows = 10\nsnapshot.round_chunks = 3\nsource.rows_per_second = 40";
    rig.config(&format!("{}{QUICK}\n{slow}\n{TRADE_ROUTE}{ROUTES}", settings(&rig))).run(0, "init");

    let table = rig.table("trade");
    books.writing(&rig, (random, 30), None, |_| {
        let [victim, mut others @ ..] = [(); 3].map(|()| rig.start("snapshot --bulk-load"));
        let has_loaded = |worker: &Daemon| worker.log().contains("loaded files=");
        within(90, "each has loaded files", || has_loaded(&victim) && others.iter().all(has_loaded));
        drop(victim);
        cluster::java(&format!("split {table} {}", hex::encode("2")));
        assert_eq!(others.each_mut().map(Daemon::status), [None; 2], "the split came in the middle of the load");
        // A payment whose trade is deleted just after it was read is a dead letter until the sync.
        let ended_well = |worker: &mut Daemon| worker.wait(180) == i32::from(worker.log().contains("it has no parent"));
        assert!(others.iter_mut().all(ended_well));
    });

    books.check(rig.edit_config("source.rows_per_second = 40", "").drain());
    assert_eq!(staged_files(&rig), [""; 0]);
    cluster::java(&format!("compact {table}"));
    books.check(&rig);
}

#[test]
fn a_worker_that_wakes_after_the_sync_has_begun_loads_nothing() {
    let rig = trades(20_000, QUICK);
    let folder = rig.path("staged");
    rig.edit_config(&staging(&rig), &format!("file://{}", folder.display())).run(0, "init");
    let files =
        || glob::glob(&format!("{}/*/????????????????????????????????", folder.display())).unwrap().flatten().count();
    let (mut sleeper, began) = (rig.start("snapshot --bulk-load"), Instant::now());
    while files() == 0 {
        assert!(began.elapsed().as_secs() < 60, "no file was staged");
    }
    sleeper.signal("STOP");

    rig.run(0, "snapshot --bulk-load");
    assert_eq!(files(), 0, "the successor has removed the sleeper's files");
    rig.sql("DELETE FROM TRADE$ WHERE ID % 100 = 0").drain();
    // With its markers gone, nothing would hide a row that came back.
    cluster::java(&format!("compact {}", rig.table("trade")));
    sleeper.signal("CONT");
    assert_eq!((sleeper.wait(60), rig.keys("trade").len(), files()), (0, 19_800, 0));
    assert!(sleeper.log().contains("taken over"));
}
