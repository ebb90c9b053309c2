//! What the tests share: the servers, clients that are not ours, and the binary.

pub mod application;
pub mod books;
pub mod cluster;
pub mod daemon;
pub mod rig;
pub mod scripted;
pub mod topic;

use std::io::{Read, Write};
use std::process::Command;
use std::time::{Duration, Instant};

/// A variable that `tests/run` sets. Without the servers a test fails: it is never skipped.
pub fn server(variable: &str) -> String {
    std::env::var(variable).unwrap_or_else(|_| panic!("{variable} is not set: run the tests with tests/run"))
}

pub fn stack() -> Command {
    Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/stack/stack"))
}

/// The status and the body, unless nobody answers.
pub fn get(address: &str, path: &str) -> Option<(u16, String)> {
    let (mut socket, mut reply) = (std::net::TcpStream::connect(address).ok()?, String::new());
    socket.write_all(format!("GET {path} HTTP/1.0\r\n\r\n").as_bytes()).ok()?;
    socket.read_to_string(&mut reply).ok()?;
    Some((reply.split(' ').nth(1)?.parse().ok()?, reply.split_once("\r\n\r\n")?.1.to_owned()))
}

/// A loopback address that is free, below the ports that outgoing connections take and above the stack's.
pub fn free_address() -> String {
    let addresses = std::iter::repeat_with(|| format!("127.0.0.1:{}", fastrand::Rng::new().u16(32_100..32_768)));
    addresses.take(1000).find(|address| std::net::TcpListener::bind(address).is_ok()).unwrap()
}

/// Six characters that keep one test's tables apart from another's.
pub fn unique() -> String {
    format!("{:06X}", fastrand::Rng::new().u32(..1 << 24))
}

/// How many inputs a fuzzer tries: `usual`, unless `ORCAFERRY_FUZZ` says.
pub fn fuzz_inputs(usual: u64) -> u64 {
    std::env::var("ORCAFERRY_FUZZ").map_or(usual, |count| count.parse().expect("ORCAFERRY_FUZZ is a number"))
}

/// Waits for an event, and fails if it takes longer than `seconds`.
#[track_caller]
pub fn within(seconds: u64, event: &str, mut happened: impl FnMut() -> bool) {
    let began = Instant::now();
    while !happened() {
        assert!(began.elapsed() < Duration::from_secs(seconds), "not within {seconds} s: {event}");
        std::thread::sleep(Duration::from_millis(50));
    }
}

#[track_caller]
pub fn assert_has(text: &str, wanted: &[&str]) {
    for words in wanted {
        assert!(text.contains(words), "there is no {words:?} in:\n{text}");
    }
}
