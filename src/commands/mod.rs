//! The command line. Each command's file only wires the engine to flags and output.

mod check;
mod connect;
mod context;
mod control;
mod count;
mod cutover;
mod demo;
mod describe;
mod init;
mod letters;
mod output;
mod plan;
mod profile;
mod query;
mod reload;
mod rows;
mod serve;
mod snapshot;
mod sqoop;
mod status;
mod sync;
mod teardown;
mod verify;

use crate::config::Config;
use crate::halt::{Halt, Result};
use clap::{Args, Parser, Subcommand, ValueEnum};
pub use context::Context;
use std::io::IsTerminal;
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;
use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

const EXIT_STATUS: &str = "Exit status: 0 success; 1 the data differs, has dead letters or is stale, or the gate is closed; \
                           2 a wrong call or config; 3 a system failed.";

/// Moves live Oracle tables into HBase, and keeps them equal until cutover.
#[derive(Parser)]
#[command(version, after_help = EXIT_STATUS)]
pub struct Cli {
    #[command(subcommand)]
    command: Command,
    /// The job's config [default: orcaferry.toml]
    #[arg(long, short, global = true, value_name = "FILE")]
    config: Option<PathBuf>,
    /// Only this route, named by its source; a command that writes takes its whole tree. May be repeated
    #[arg(long, global = true, value_name = "NAME")]
    route: Vec<String>,
    /// Where to serve the status page and the metrics, instead of [metrics] listen
    #[arg(long, global = true, value_name = "ADDRESS:PORT")]
    listen: Option<SocketAddr>,
    /// The form of the log, which goes to standard error
    #[arg(long, global = true, value_enum, default_value_t = LogFormat::Text, env = "ORCAFERRY_LOG_FORMAT")]
    log_format: LogFormat,
    /// Also log each batch
    #[arg(long, short, global = true)]
    verbose: bool,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum LogFormat {
    Text,
    Json,
}

#[derive(Subcommand)]
enum Command {
    /// Show the whole job on built-in data, with nothing installed
    Demo(demo::Flags),
    /// Propose a config from .sql files or a live schema
    Plan(Box<plan::Flags>),
    /// Validate the config and the live systems, changing nothing
    Check(check::Flags),
    /// Create the HBase tables, and the triggers and change tables or the start in each topic
    Init(init::Flags),
    /// Copy the tables; run it again to go on after an interruption
    Snapshot(snapshot::OwnFlags),
    /// Apply changes until stopped, and serve the status page and /metrics
    Sync(sync::Flags),
    /// Snapshot, then sync
    Run(sync::RunFlags),
    /// Show each tree's state, progress, lag and dead letters
    Status(Report),
    /// Count each route's rows in the source and in HBase
    Count(Report),
    /// Show one phone's rows as HBase holds them
    Query(query::Flags),
    /// Compare every cell in HBase with the source, while both change, and mend what differs
    Verify(verify::Flags),
    /// List, retry or waive the rows and events that could not be written
    #[command(subcommand)]
    DeadLetters(letters::Action),
    /// Hold the running snapshot and sync
    Pause,
    /// Let them go on
    Resume,
    /// Show or change the caps of the running snapshot, sync and verification
    Rate(control::Rate),
    /// Erase a tree's cells and copy it again, after a change to its config or its tables
    Reload(reload::Flags),
    /// Say whether it is safe to switch the application to HBase, and end the sync
    Cutover(cutover::Flags),
    /// Remove the triggers, the change tables and the state, and keep the data
    Teardown(teardown::Flags),
    /// Run a Sqoop command line that imports into HBase
    Sqoop(sqoop::Flags),
    /// Print a shell's completions
    Completions { shell: clap_complete::Shell },
    /// Print the manual page, in roff
    Manual,
}

#[derive(Args, Clone, Copy, Default)]
struct Report {
    /// Print JSON
    #[arg(long)]
    json: bool,
}

/// How a command that did its work ends.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Verdict {
    Good = 0,
    /// The data differs, has dead letters or is stale, or the gate is closed.
    Flawed = 1,
}

impl Verdict {
    fn good_if(good: bool) -> Self {
        if good { Self::Good } else { Self::Flawed }
    }
}

impl Cli {
    /// Gives the exit status.
    pub async fn run(self) -> u8 {
        self.start_logging();
        let halt = match self.dispatch(stop_on_signal()).await {
            Ok(status) => return status,
            Err(halt) => halt,
        };
        match self.log_format {
            LogFormat::Text => halt.print(),
            LogFormat::Json => halt.problems().iter().for_each(|problem| tracing::error!("{problem}")),
        }
        halt.exit_status()
    }

    async fn dispatch(&self, stop: CancellationToken) -> Result<u8> {
        let config = || {
            let mut config = Config::load(self.config.as_deref().unwrap_or(Path::new("orcaferry.toml")))?;
            config.listen = self.listen.unwrap_or(config.listen);
            Ok(config)
        };
        let context = || Context::new(config()?, &self.route, stop.clone());
        let verdict = match &self.command {
            Command::Demo(flags) => demo::run(flags, self.config.as_deref(), &self.route, stop.clone()).await,
            Command::Plan(flags) => plan::run(flags, self.config.as_deref(), &self.route, stop.clone()).await,
            Command::Sqoop(flags) => sqoop::run(flags, self.config.as_deref(), &self.route, stop.clone()).await,
            Command::Check(flags) => return check::run(flags, config(), &self.route, stop.clone()).await,
            Command::Init(flags) => context()?.interruptible(async |context| init::run(context, flags).await).await,
            Command::Snapshot(flags) => snapshot::run_or_adopt(&context()?, flags).await,
            Command::Sync(flags) => sync::run(&context()?, flags, None).await,
            Command::Run(flags) => sync::run(&context()?, &flags.sync, Some(&flags.snapshot)).await,
            Command::Status(report) => {
                context()?.interruptible(async |context| status::run(context, *report).await).await
            }
            Command::Count(report) => {
                context()?.interruptible(async |context| count::run(context, *report).await).await
            }
            Command::Query(flags) => context()?.interruptible(async |context| query::run(context, flags).await).await,
            Command::Verify(flags) => verify::run(&context()?, flags).await,
            Command::DeadLetters(action) => letters::run(&context()?, action).await,
            Command::Completions { shell } => Ok(describe::completions(*shell)),
            Command::Manual => Ok(describe::manual()),
            Command::Pause => control::pause(&context()?, true).await,
            Command::Resume => control::pause(&context()?, false).await,
            Command::Rate(rate) => control::rate(&context()?, rate).await,
            Command::Reload(flags) => reload::run(&context()?, flags).await,
            Command::Cutover(flags) => {
                context()?.interruptible(async |context| cutover::run(context, flags).await).await
            }
            Command::Teardown(flags) => teardown::run(&context()?, flags).await,
        };
        Ok(verdict? as u8)
    }

    fn start_logging(&self) {
        let level = match self.command {
            _ if self.verbose => Level::DEBUG,
            Command::Demo(_) => Level::WARN,
            _ => Level::INFO,
        };
        // The libraries' own logs are left out: nothing promises that they hold no data.
        let ours = Targets::new().with_target("orcaferry", level);
        let log = tracing_subscriber::fmt::layer().with_writer(std::io::stderr).with_target(false);
        let log = match self.log_format {
            LogFormat::Text => log.with_ansi(std::io::stderr().is_terminal()).boxed(),
            LogFormat::Json => log.json().flatten_event(true).with_span_list(false).boxed(),
        };
        tracing_subscriber::registry().with(log).with(ours).init();
    }
}

/// Ends the process without running the C libraries' destructors. Threads may still be closing Kafka's clients or be in a
/// database call, and Kerberos or OpenSSL would free their state under them.
#[allow(unsafe_code)]
pub fn exit(status: u8) -> ! {
    let _ = std::io::Write::flush(&mut std::io::stdout());
    // SAFETY: it has no precondition.
    unsafe { libc::_exit(status.into()) }
}

/// The first SIGTERM or SIGINT asks for a stop. A second ends the process, which is as safe as kill -9.
fn stop_on_signal() -> CancellationToken {
    let [mut terminate, mut interrupt] = [SignalKind::terminate(), SignalKind::interrupt()]
        .map(|kind| signal(kind).expect("these signals can be caught"));
    let stop = CancellationToken::new();
    let asked = stop.clone();
    tokio::spawn(async move {
        loop {
            tokio::select! { _ = terminate.recv() => {}, _ = interrupt.recv() => {} }
            if asked.is_cancelled() {
                exit(Halt::Stopped.exit_status());
            }
            tracing::info!("stopping once the batch in hand is written");
            asked.cancel();
        }
    });
    stop
}
