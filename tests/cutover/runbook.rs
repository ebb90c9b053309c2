//! Runs the runbook's own lines, in order, on the real servers.

use crate::support::application::Engine;
use crate::support::books::{Books, Closing, ROUTES};
use crate::support::daemon::Daemon;
use crate::support::rig::{Rig, TRADE_ROUTE};
use crate::support::{cluster, server};
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

const RUNBOOK: &str = include_str!("../../docs/runbook.md");

#[test]
fn the_runbook_leads_from_first_look_to_teardown_while_the_application_sees_no_error() {
    let rig = Rig::new(Engine::Oracle, Some(cluster::share()));
    let (mut random, closed) = (fastrand::Rng::with_seed(7), AtomicBool::new(false));
    let books = Books::open(&rig, 600, &mut random);
    rig.config(&format!("hbase.staging = '{}/staging$'\n{TRADE_ROUTE}{ROUTES}", server("ORCAFERRY_TEST_HDFS")));
    let (application, suffix, books) = (rig.connect(), rig.own("$"), Mutex::new(books));
    let (mut daemons, mut ran) = (Vec::<Daemon>::new(), 0);
    std::thread::scope(|threads| {
        let (books, closed, _closing) = (&books, &closed, Closing(&closed));
        threads.spawn(move || {
            while !closed.load(Ordering::Relaxed) {
                let mut books = books.lock().unwrap();
                application.run(&books.change(&mut random).replace('$', &suffix));
                drop(books);
                std::thread::sleep(Duration::from_millis(30));
            }
        });
        let mut stopped = None;
        for line in RUNBOOK.split("```sh\n").skip(1).flat_map(|block| block.split("```").next().unwrap().lines()) {
            match line.split(" # ").next().unwrap().trim().strip_prefix("orcaferry ") {
                Some(arguments) if arguments.ends_with('&') => daemons.push(rig.start(arguments.trim_end_matches('&'))),
                Some(arguments) => drop(rig.run(0, arguments)),
                None if line.starts_with("# Stop the application") => stopped = Some(books.lock().unwrap()),
                // The writer goes back to Oracle instead, where the teardown could break it.
                None if line.starts_with("# Start the application") => stopped.take().unwrap().check(&rig),
                None if line.starts_with("kill ") => daemons.iter_mut().for_each(|daemon| {
                    daemon.signal("TERM");
                    assert_eq!(daemon.wait(30), 0);
                }),
                None => panic!("the test does not know this line: {line}"),
            }
            ran += 1;
        }
    });
    assert!(ran > 12 && daemons.len() == 1 && rig.keys("orcaferry_state").is_empty() && rig.keys("trade").len() > 100);
}
