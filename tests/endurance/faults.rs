//! One fault at a time, each to its end. The next comes before the daemons have recovered.

use super::Member;
use crate::support::daemon::signal;
use crate::support::rig::Ran;
use crate::support::{cluster, stack};
use std::collections::BTreeMap;
use std::process::Command;
use std::thread::sleep;
use std::time::{Duration, Instant};

const VICTIMS: [&str; 7] = ["daemon", "daemon", "regionserver", "master", "zookeeper", "kafka", "oracle"];

/// Longer than a lease and the time for which a write can land.
const LONGEST_SECONDS: u64 = 45;

pub struct Faults {
    random: fastrand::Rng,
    /// Every fault comes once before any comes again.
    deck: Vec<(&'static str, &'static str)>,
    /// A daemon that is paused, and killed before it can report its rows in flight, is beyond what is promised.
    no_kill_before: Instant,
    pub tally: BTreeMap<String, u64>,
}

/// Drops the packets that a routing rule selects, for a while.
fn cut_off(selectors: &[String], time: Duration) {
    let rules = |verb: &str| {
        for selector in selectors {
            let rule = format!("rule {verb} pref 1 {selector} blackhole");
            assert!(Command::new("ip").args(rule.split(' ')).status().unwrap().success());
        }
    };
    rules("add");
    sleep(time);
    rules("del");
}

/// The process id and the port, if it runs.
fn find(server: &str) -> Option<(u32, u16)> {
    let status = Ran::of(stack().arg("status")).stdout;
    let words: Vec<&str> = status.lines().find(|line| line.starts_with(&format!("{server} ")))?.split(' ').collect();
    Some((words[2].parse().ok()?, words[4].parse().ok()?))
}

impl Faults {
    pub fn new(random: fastrand::Rng) -> Self {
        Self { random, deck: Vec::new(), no_kill_before: Instant::now(), tally: BTreeMap::new() }
    }

    pub fn strike(&mut self, members: &mut [Member]) {
        if self.deck.is_empty() {
            self.deck.extend(VICTIMS.iter().flat_map(|&victim| ["kill", "pause", "cut off"].map(|how| (victim, how))));
            self.deck.extend([("region", "split"), ("region", "move")].repeat(2));
            self.random.shuffle(&mut self.deck);
        }
        let ((victim, how), time) =
            (self.deck.pop().unwrap(), Duration::from_secs(self.random.u64(2..=LONGEST_SECONDS)));
        let (mut at, [first, second]) = (self.random.usize(..members.len()), [(); 2].map(|()| self.random.digit(10)));
        sleep(Duration::from_millis(self.random.u64(3000..20_000)));
        println!("{} {how} {victim} {time:?}", jiff::Timestamp::now());
        let mut happened = true;
        match (victim, how, find(victim)) {
            ("region", ..) => {
                let table = members[at].rig.table(["trade", "customer"][at % 2]);
                let row = if how == "split" { hex::encode(format!("{first}{second}5")) } else { String::new() };
                happened = cluster::try_java(&format!("flush {table}")).is_ok()
                    && cluster::try_java(&format!("{how} {table} {row}")).is_ok();
            }
            ("daemon", "kill", _) => {
                at |= 1;
                sleep(self.no_kill_before.saturating_duration_since(Instant::now()));
                members[at] = Member::start(members[at].rig, members[at].user, true);
            }
            ("daemon", "pause", _) => {
                members[at].daemon.signal("STOP");
                sleep(time);
                members[at].daemon.signal("CONT");
                self.no_kill_before = Instant::now() + Duration::from_secs(20);
            }
            ("daemon", ..) => cut_off(&[format!("uidrange {0}-{0}", members[at].user)], time),
            (_, "kill", Some((process, _))) => {
                signal(process, "KILL");
                // PostgreSQL then recovers as from a crash, and its own processes end with it.
                find("postgres").filter(|_| victim == "oracle").into_iter().for_each(|(it, _)| _ = signal(it, "QUIT"));
                sleep(time / 4 + Duration::from_secs(1));
            }
            (_, "pause", Some((process, _))) => {
                signal(process, "STOP");
                sleep(time);
                signal(process, "CONT");
            }
            (.., Some((_, port))) => cut_off(&["dport", "sport"].map(|end| format!("ipproto tcp {end} {port}")), time),
            (.., None) => happened = false,
        }
        *self.tally.entry(format!("{how} {victim}")).or_default() += u64::from(happened);
        // A server may also have ended itself, for having lost ZooKeeper.
        sleep(Duration::from_secs(2));
        revive();
    }
}

/// A server can take over a minute to end itself after a fault.
pub fn recover() {
    for _ in 0..9 {
        sleep(Duration::from_secs(10));
        revive();
    }
}

fn revive() {
    assert!((0..3).any(|_| stack().arg("up").status().unwrap().success()), "the servers do not come back");
}
