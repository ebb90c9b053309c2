//! Two daemons with default settings, while the application writes.

use crate::support::application::Engine;
use crate::support::books::{Books, ROUTES};
use crate::support::daemon::Daemon;
use crate::support::rig::{Rig, TRADE_ROUTE};
use crate::support::topic::Topic;
use crate::support::{cluster, within};
use std::time::Instant;

fn held(daemon: &Daemon) -> u32 {
    let metrics = daemon.metrics();
    let series = metrics.lines().filter(|line| line.starts_with("orcaferry_leases_held"));
    series.map(|line| line.rsplit(' ').next().unwrap().parse::<u32>().unwrap()).sum()
}

/// Signals one daemon, and waits until the other holds all leases and has applied a change. A clean exit must be quicker
/// than any wait for a lease.
fn fail_over(signal: &str, from: &Daemon, to: &Daemon) {
    let (signalled, mut took) = (Instant::now(), [None; 2]);
    from.signal(signal);
    within(if signal == "TERM" { 10 } else { 60 }, "the standby leads", || {
        for (took, (tree, leases)) in took.iter_mut().zip([("TRADE", 1.0), ("CUST", 2.0)]) {
            *took = took
                .or((to.metric(&format!("orcaferry_leases_held{{tree=\"{tree}")) == leases)
                    .then(|| signalled.elapsed()));
        }
        !took.contains(&None)
    });
    let [triggers, partitions] = took.map(Option::unwrap);
    println!(
        "after SIG{signal} the standby led in {triggers:.1?} with triggers, and in {partitions:.1?} with partitions"
    );
    let changes = || to.metric("orcaferry_changes_total{route=\"CUST");
    let before = changes();
    within(60, "it applies changes", || changes() > before);
}

/// The rows of `CUST$` are a flat tree on two partitions, and the others have triggers.
#[test]
fn a_standby_takes_over_after_sigterm_kill_9_and_sigstop_and_hbase_ends_equal() {
    let rig = Rig::new(Engine::Sqlite, Some(cluster::share()));
    let (mut random, topic) = (fastrand::Rng::with_seed(7), Topic::of(&rig, 2));
    let mut books = Books::open(&rig, 600, &mut random);
    rig.config(&format!("{}{TRADE_ROUTE}capture = 'trigger'\n{ROUTES}", topic.settings("debezium-json"))).load();

    books.writing(&rig, (random, 50), Some((&topic, 2)), |stop| {
        let mut leader = rig.start("sync");
        within(60, "it leads", || held(&leader) == 3);
        for signal in ["TERM", "KILL", "STOP"] {
            let standby = rig.start("sync");
            within(60, "it is given a partition", || (held(&leader), held(&standby)) == (2, 1));
            fail_over(signal, &leader, &standby);
            let former = std::mem::replace(&mut leader, standby);
            if signal == "STOP" {
                former.signal("CONT");
                former.await_log(30, "taken over the lease: standing by");
                within(60, "it is given a partition again", || (held(&leader), held(&former)) == (2, 1));
                stop();
                former.signal("TERM");
                assert_eq!({ former }.wait(60), 0);
            }
        }
        leader.signal("TERM");
        assert_eq!(leader.wait(60), 0);
    });
    topic.flush();
    books.check(rig.drain());
}
