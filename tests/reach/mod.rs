//! The other ways to HBase and to Oracle: gateways, Kerberos, TLS, HBase 1.4, and change tables that exist already.

mod existing;
mod gateways;
mod oracle;
mod readers;
mod secure;
mod site;
mod variants;

use crate::support::daemon::Daemon;
use crate::support::rig::{Ran, Rig};
use crate::support::{free_address, server, stack, unique, within};
use std::path::{Path, PathBuf};
use std::process::Command;

/// Starts one of the stack's commands that takes a port, and gives its `HOST:PORT`.
fn serve(rig: &Rig, mut stack: Command, name: &str, flags: &str) -> (Daemon, String) {
    let address = free_address();
    stack.args(name.split(' ')).arg(address.split_once(':').unwrap().1).args(flags.split_whitespace());
    let mut daemon = Daemon::start(stack, rig.path(&unique()));
    within(120, "it listens", || daemon.status().is_some() || std::net::TcpStream::connect(&address).is_ok());
    assert_eq!(daemon.status(), None);
    (daemon, address)
}

/// A cluster of `tests/stack/variants.py`, which is stopped when dropped.
struct Variant(PathBuf);

impl Variant {
    fn up(name: &str) -> Self {
        let variant = Self(Path::new(&server("ORCAFERRY_STACK")).join(format!("variant-{name}")));
        variant.run("up hbase");
        variant
    }

    fn stack(&self) -> Command {
        let mut command = stack();
        command.env("ORCAFERRY_STACK", &self.0);
        command
    }

    #[track_caller]
    fn run(&self, arguments: &str) -> String {
        let ran = Ran::of(self.stack().args(arguments.split(' ')));
        assert_eq!(ran.status, 0, "{}", ran.said);
        ran.stdout
    }

    fn address(&self, variable: &str) -> String {
        self.run("env")
            .split(&format!("{variable}="))
            .nth(1)
            .unwrap()
            .lines()
            .next()
            .unwrap()
            .replace("127.0.0.1", "localhost")
    }

    fn conf(&self, name: &str) -> String {
        self.0.join("conf").join(name).display().to_string()
    }
}

impl Drop for Variant {
    fn drop(&mut self) {
        let _ = self.stack().arg("down").status();
    }
}
