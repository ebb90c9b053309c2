//! Each writes until it is told to stop, and gives the number of its transactions. It moves on to new rows all the time,
//! since a later change of a row would hide the loss of an earlier one.

use super::PARTITIONS;
use crate::support::application::{Application, Engine};
use crate::support::books::Books;
use crate::support::topic::Topic;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

/// A transaction takes its number, so that one whose commit went unanswered can be tried again, and happens once.
pub const COUNTER: &str = "CREATE TABLE DONE$ (N NUMBER NOT NULL PRIMARY KEY)";

const CHANGES_A_VOLUME: u64 = 900;

fn write(
    books: &mut Books,
    mut random: fastrand::Rng,
    closed: &AtomicBool,
    mut commit: impl FnMut(u64, &str, [&Books; 2]),
) -> u64 {
    let (mut open, mut count) = (std::mem::take(books), 0);
    while !closed.load(Ordering::Relaxed) {
        let before = open.clone();
        let sql = open.change(&mut random);
        commit(count, &sql, [&before, &open]);
        count += 1;
        if count % CHANGES_A_VOLUME == 0 {
            open = books.absorb(open);
        }
        std::thread::sleep(Duration::from_millis(10));
    }
    books.absorb(open);
    count
}

pub fn on_oracle(books: &mut Books, random: fastrand::Rng, suffix: &str, closed: &AtomicBool) -> u64 {
    let mut session = None;
    write(books, random, closed, |number, sql, _| {
        loop {
            let script = format!("INSERT INTO DONE$ VALUES ({number}); {sql}; COMMIT").replace('$', suffix);
            session = session.take().or_else(|| Application::log_in(Engine::Oracle).ok());
            match session.as_ref().map(|session| session.attempt(&script)) {
                Some(Ok(())) => return,
                Some(Err(why)) if why.starts_with("INSERT INTO DONE") && why.contains("ORA-00001") => return,
                _ => session = None,
            }
            std::thread::sleep(Duration::from_millis(200));
        }
    })
}

pub fn on_kafka(
    books: &mut Books,
    random: fastrand::Rng,
    suffix: &str,
    closed: &AtomicBool,
    (source, topic): (Application, &Topic),
) -> u64 {
    write(books, random, closed, |_, sql, [before, after]| {
        source.run(&sql.replace('$', suffix));
        after.publish(before, topic, PARTITIONS, suffix);
    })
}
