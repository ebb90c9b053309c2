use super::refuse;
use crate::halt::{Halt, Result};
use secrecy::SecretString;
use std::io::IsTerminal;
use std::process::Command;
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
struct Hidden;

fn stty(setting: &str) -> bool {
    Command::new("stty").arg(setting).status().is_ok_and(|status| status.success())
}

impl Drop for Hidden {
    fn drop(&mut self) {
        stty("echo");
        eprintln!();
    }
}

/// Reads one line of standard input.
pub(super) async fn ask(stop: &CancellationToken) -> Result<SecretString> {
    let _hidden = match std::io::stdin().is_terminal() {
        true if stty("-echo") => {
            eprint!("Enter password: ");
            Some(Hidden)
        }
        true => return refuse("-P needs `stty` to hide what is typed: use --password-file"),
        false => None,
    };
    let read = tokio::task::spawn_blocking(|| std::io::stdin().lines().next()?.ok());
    match stop.run_until_cancelled(read).await.ok_or(Halt::Stopped)? {
        Ok(Some(line)) if !line.is_empty() => Ok(line.into()),
        _ => refuse("-P got no password: type one, or pipe it in"),
    }
}
