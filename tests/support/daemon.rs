use super::within;
use std::path::PathBuf;
use std::process::{Child, Command};

/// A running `orcaferry` or server, which is killed when dropped.
pub struct Daemon {
    child: Child,
    log: PathBuf,
}

pub fn signal(process: u32, name: &str) -> bool {
    Command::new("sh").args(["-c", &format!("kill -{name} {process}")]).status().unwrap().success()
}

impl Daemon {
    pub fn start(mut command: Command, log: PathBuf) -> Self {
        let file = std::fs::File::create(&log).unwrap();
        Self { child: command.stdout(file.try_clone().unwrap()).stderr(file).spawn().unwrap(), log }
    }

    pub fn log(&self) -> String {
        std::fs::read_to_string(&self.log).unwrap()
    }

    #[track_caller]
    pub fn await_log(&self, seconds: u64, words: &str) {
        within(seconds, words, || self.log().contains(words));
    }

    pub fn signal(&self, name: &str) {
        assert!(signal(self.child.id(), name));
    }

    pub fn open_files(&self) -> u64 {
        std::fs::read_dir(format!("/proc/{}/fd", self.child.id())).unwrap().count() as u64
    }

    pub fn status(&mut self) -> Option<i32> {
        self.child.try_wait().unwrap().map(|status| status.code().unwrap_or(-1))
    }

    #[track_caller]
    pub fn wait(&mut self, seconds: u64) -> i32 {
        within(seconds, "the process ends", || self.status().is_some());
        self.status().unwrap()
    }

    pub fn address(&self) -> String {
        self.await_log(30, "/metrics");
        self.log().split("serving http://").nth(1).unwrap().split('/').next().unwrap().to_owned()
    }

    pub fn metrics(&self) -> String {
        super::get(&self.address(), "/metrics").unwrap().1
    }

    /// The first series that starts with these words.
    pub fn metric(&self, start: &str) -> f64 {
        let page = self.metrics();
        let line = page.lines().find(|line| line.starts_with(start)).unwrap_or_else(|| panic!("no {start} in\n{page}"));
        line.rsplit(' ').next().unwrap().parse().unwrap()
    }

    /// Without the pages of the program itself, which come in as each piece of code first runs.
    pub fn resident_megabytes(&self) -> u64 {
        let status = std::fs::read_to_string(format!("/proc/{}/status", self.child.id())).unwrap();
        status.split("RssAnon:").nth(1).unwrap().split_whitespace().next().unwrap().parse::<u64>().unwrap() / 1024
    }
}

impl Drop for Daemon {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
        if std::thread::panicking() {
            let log = self.log();
            eprintln!(
                "The end of the daemon's log:\n{}",
                &log[log.ceil_char_boundary(log.len().saturating_sub(4000))..]
            );
        }
    }
}
