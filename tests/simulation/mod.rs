//! Drives the real pipeline through random histories, on a model database and a model store, in simulated time.
//!
//! `ORCAFERRY_SEEDS=7,100..200` chooses the seeds. A seed always gives the same history.

mod application;
pub mod broker;
mod cutover;
pub mod database;
mod expected;
mod history;
pub mod process;
pub mod shape;
pub mod store;
pub mod world;

use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};

#[test]
fn a_drained_store_equals_the_mapped_source_whatever_failed_on_the_way() {
    let seeds = std::env::var("ORCAFERRY_SEEDS").unwrap_or_else(|_| "0..1000".into());
    let range = |text: &str| match text.split_once("..") {
        Some((from, to)) => from.parse().unwrap()..to.parse().unwrap(),
        None => text.parse().unwrap()..text.parse::<u64>().unwrap() + 1,
    };
    let seeds: Vec<u64> = seeds.split(',').flat_map(range).collect();
    let (next, failures, total) = (AtomicUsize::new(0), Mutex::new(Vec::new()), Mutex::new(world::Tally::new()));
    std::thread::scope(|threads| {
        for _ in 0..std::thread::available_parallelism().unwrap().get() {
            threads.spawn(|| {
                while let Some(&seed) = seeds.get(next.fetch_add(1, Ordering::Relaxed)) {
                    let (tally, outcome) = history::run(seed);
                    tally
                        .into_iter()
                        .for_each(|(event, count)| *total.lock().unwrap().entry(event).or_default() += count);
                    failures.lock().unwrap().extend(outcome.err().map(|wrong| (seed, wrong)));
                }
            });
        }
    });
    let (mut failures, total) = (failures.into_inner().unwrap(), total.into_inner().unwrap());
    failures.sort();
    println!("{} of {} seeds went wrong; {total:?}", failures.len(), seeds.len());
    if let Some((seed, wrong)) = failures.first() {
        failures.iter().take(40).for_each(|(seed, wrong)| println!("{seed}: {wrong:.900}"));
        panic!("{} seeds went wrong. The first is {seed}:\n{wrong}", failures.len());
    }
    // A simulation whose faults never happen proves nothing.
    for event in [
        "kill",
        "signal",
        "pause",
        "late write",
        "lost reply",
        "late commit",
        "rejected",
        "request filed",
        "resend",
        "rebalance",
        "damage",
        "verified in motion",
        "repaired",
        "purge",
        "release",
        "write after the release",
    ] {
        assert!(seeds.len() < 100 || total.contains_key(event), "no history had a {event}");
    }
}

#[test]
fn a_seed_always_gives_the_same_history() {
    assert_eq!(history::run(7), history::run(7));
    assert_ne!(history::run(7).0, history::run(8).0);
}
