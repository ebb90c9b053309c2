//! The soak: both feeds under constant writes, while everything fails at random. `tests/soak` runs it.

mod applications;
mod faults;

use crate::support::application::Engine;
use crate::support::books::{Books, Closing, ROUTES};
use crate::support::daemon::Daemon;
use crate::support::rig::{Rig, TRADE_ROUTE};
use crate::support::topic::Topic;
use crate::support::{cluster, server};
use faults::Faults;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

const PARTITIONS: u64 = 4;

/// A daemon, under a user id of its own by which it can be cut off.
struct Member<'a> {
    rig: &'a Rig,
    user: u32,
    daemon: Daemon,
    /// One of each job's two is never killed, so that a leak would show.
    mortal: bool,
    /// After each fault: its megabytes, its open files, and 1 if it leads the tree of trades.
    samples: Vec<[u64; 3]>,
}

impl<'a> Member<'a> {
    fn start(rig: &'a Rig, user: u32, mortal: bool) -> Self {
        let mut command = Command::new(rig.path("orcaferry"));
        command.arg("run").current_dir(rig.path("")).uid(user);
        let daemon = Daemon::start(command, rig.path(&format!("{}.log", crate::support::unique())));
        Self { rig, user, daemon, mortal, samples: Vec::new() }
    }

    fn sample(&mut self) {
        let leads = self.daemon.metric("orcaferry_leader{tree=\"TRADE") as u64;
        self.samples.push([self.daemon.resident_megabytes(), self.daemon.open_files(), leads]);
    }

    /// The medians of the earlier and the later half of its samples, after a quarter of its life for warming up. A leader
    /// has more clients than a standby, so only those in its usual role count.
    fn growth(&self, measure: usize) -> [u64; 2] {
        let (leading, standing_by): (Vec<&[u64; 3]>, _) =
            self.samples[self.samples.len() / 4..].iter().partition(|sample| sample[2] == 1);
        let usual = std::cmp::max_by_key(leading, standing_by, Vec::len);
        <[_; 2]>::from(usual.split_at(usual.len() / 2)).map(|half| {
            let mut values: Vec<u64> = half.iter().map(|sample| sample[measure]).collect();
            values.sort();
            values[values.len() / 2]
        })
    }
}

#[test]
#[ignore = "it takes half an hour, in a network of its own: tests/soak"]
fn no_cell_is_wrong_and_nothing_leaks_whatever_fails() {
    let [minutes, seed] = ["ORCAFERRY_SOAK_MINUTES", "ORCAFERRY_SOAK_SEED"].map(|name| server(name).parse().unwrap());
    let mut rigs = [Engine::Oracle, Engine::Sqlite].map(|engine| Rig::new(engine, Some(cluster::share())));
    let topic = Topic::of(&rigs[1], PARTITIONS as i32);
    let (mut books, mut random) = ([Books::default(), Books::default()], fastrand::Rng::with_seed(seed));
    for ((rig, books), feed) in rigs.iter().zip(&mut books).zip([String::new(), topic.settings("debezium-json")]) {
        *books = Books::open(rig.sql(applications::COUNTER), 600, &mut random);
        rig.config(&format!("{feed}snapshot.chunk_rows = 20\n{TRADE_ROUTE}{ROUTES}")).run(0, "init");
        std::fs::copy(env!("CARGO_BIN_EXE_orcaferry"), rig.path("orcaferry")).unwrap();
        for path in std::fs::read_dir(rig.path("")).unwrap().map(|entry| entry.unwrap().path()).chain([rig.path("")]) {
            std::fs::set_permissions(path, std::fs::Permissions::from_mode(0o777)).unwrap();
        }
    }

    let (closed, [on_oracle, on_kafka]) = (AtomicBool::new(false), &mut books);
    let (suffixes, sqlite) = (rigs.each_ref().map(|rig| rig.own("$")), rigs[1].connect());
    let (mut faults, [one, other]) = (Faults::new(random.fork()), [random.fork(), random.fork()]);
    let (changes, growth) = std::thread::scope(|threads| {
        let (closed, topic, suffixes, _closing) = (&closed, &topic, &suffixes, Closing(&closed));
        let writers = [
            threads.spawn(move || applications::on_oracle(on_oracle, one, &suffixes[0], closed)),
            threads.spawn(move || applications::on_kafka(on_kafka, other, &suffixes[1], closed, (sqlite, topic))),
        ];
        let mut members: Vec<Member> =
            (0..4).map(|at| Member::start(&rigs[at / 2], 61_000 + at as u32, at % 2 == 1)).collect();
        let began = Instant::now();
        while began.elapsed() < Duration::from_secs(minutes * 60) {
            faults.strike(&mut members);
            for member in &mut members {
                assert_eq!(member.daemon.status(), None, "a daemon has ended by itself");
                if !member.mortal {
                    member.sample();
                }
            }
        }
        closed.store(true, Ordering::Relaxed);
        faults::recover();
        let changes = writers.map(|writer| writer.join().unwrap());
        topic.flush();
        rigs.iter().for_each(|rig| _ = rig.drain());
        members.iter().for_each(|member| member.daemon.signal("TERM"));
        members.iter_mut().for_each(|member| assert_eq!(member.daemon.wait(120), 0));
        let survivors = members.iter().filter(|member| !member.mortal);
        survivors
            .clone()
            .for_each(|member| println!("megabytes, open files and role after each fault: {:?}", member.samples));
        (changes, survivors.map(|member| [member.growth(0), member.growth(1)]).collect::<Vec<_>>())
    });

    println!("seed {seed}, {minutes} minutes, {changes:?} transactions by trigger and by Kafka\n{:#?}", faults.tally);
    println!("megabytes, and open files, early and late: {growth:?}");
    rigs[0].application = rigs[0].connect();
    for (rig, books) in rigs.iter().zip(&books) {
        let before = books.compare(rig.drain());
        ["trade", "customer"].iter().for_each(|table| drop(cluster::java(&format!("compact {}", rig.table(table)))));
        let after = books.compare(rig);
        println!("{} cells, of which {} are wrong, and {} after a major compaction", before.0, before.1, after.1);
        assert_eq!((before.1, after.1), (0, 0));
        rig.run(0, "verify");
    }
    for [megabytes, files] in growth {
        assert!(megabytes[1] <= megabytes[0] * 5 / 4 + 10 && files[1] <= files[0] + 10, "something leaks");
    }
}
