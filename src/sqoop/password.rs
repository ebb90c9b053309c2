use super::refuse;
use crate::halt::{Halt, Result};
use rustix::termios::{LocalModes, OptionalActions, Termios, tcgetattr, tcsetattr};
use secrecy::SecretString;
use tokio_util::sync::CancellationToken;

/// The path on this host that `--password-file` names.
pub(super) fn file(named: &str) -> Result<String> {
    let path = named.strip_prefix("file://").or(named.strip_prefix("file:")).unwrap_or(named);
    match std::path::absolute(path).ok().filter(|path| path.exists()) {
        Some(path) => Ok(path.to_string_lossy().into()),
        None => refuse(format!(
            "--password-file {named} is not on this host. For a file in HDFS, \
             pipe `hdfs dfs -cat` into this command with -P"
        )),
    }
}

/// Keeps the terminal from showing what is typed, until it is dropped.
struct Hidden(Termios);

impl Hidden {
    /// `None` if standard input is no terminal.
    fn new() -> Option<Self> {
        let usual = tcgetattr(std::io::stdin()).ok()?;
        let mut silent = usual.clone();
        silent.local_modes.remove(LocalModes::ECHO);
        tcsetattr(std::io::stdin(), OptionalActions::Now, &silent).ok()?;
        eprint!("Enter password: ");
        Some(Self(usual))
    }
}

impl Drop for Hidden {
    fn drop(&mut self) {
        let _ = tcsetattr(std::io::stdin(), OptionalActions::Now, &self.0);
        eprintln!();
    }
}

/// Reads one line of standard input.
pub(super) async fn ask(stop: &CancellationToken) -> Result<SecretString> {
    let _hidden = Hidden::new();
    let read = tokio::task::spawn_blocking(|| std::io::stdin().lines().next()?.ok());
    match stop.run_until_cancelled(read).await.ok_or(Halt::Stopped)? {
        Ok(Some(line)) if !line.is_empty() => Ok(line.into()),
        _ => refuse("-P got no password: type one, or pipe it in"),
    }
}
