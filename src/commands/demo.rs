//! The whole job on the embedded source and store, through the same code as the other commands.

use super::context::{Chosen, Context};
use super::output::{self, counted, say};
use super::{Verdict, init, query, snapshot, verify};
use crate::config::{CaptureKind, Config, SourceUrl, StoreUrl};
use crate::halt::{Halt, Result};
use crate::pipeline::sync::{self, Until};
use orcaferry_api::System;
use rusqlite::Connection;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};
use tokio_util::sync::CancellationToken;

const CONFIG: &str = include_str!("../../examples/payments/orcaferry.toml");
const SCHEMA: &str = include_str!("../../examples/payments/schema.sql");
const SEED: &str = include_str!("../../examples/payments/seed.sql");
const TRAFFIC: &str = include_str!("../../examples/payments/traffic.sql");
const EVENTS: &str = include_str!("../../examples/payments/events.sql");

/// The customer that `events.sql` is about.
const OLD_PHONE: &str = "13800138000";
const NEW_PHONE: &str = "13900139000";

#[derive(clap::Args)]
#[command(after_help = "With --config, that file's routes are run on the demo's data. Its urls are never used.")]
pub struct Flags {
    /// Leave the config, the source and the store in this new folder, to try the other commands on
    #[arg(long, value_name = "DIR")]
    keep: Option<PathBuf>,
}

pub async fn run(flags: &Flags, config: Option<&Path>, routes: &[String], stop: CancellationToken) -> Result<Verdict> {
    let unusable = |why: std::io::Error| Halt::Usage(format!("cannot make the demo's folder: {why}"));
    let scratch = flags
        .keep
        .is_none()
        .then(|| tempfile::Builder::new().prefix("orcaferry-demo-").tempdir())
        .transpose()
        .map_err(unusable)?;
    let folder =
        flags.keep.as_deref().or(scratch.as_ref().map(|scratch| scratch.path())).expect("it is one or the other");
    std::fs::create_dir_all(folder).map_err(unusable)?;
    if folder.read_dir().map_err(unusable)?.next().is_some() {
        return Err(Halt::Usage(format!("{} is not empty: name a new folder for --keep", folder.display())));
    }
    let (own, database) = (folder.join("orcaferry.toml"), folder.join("payments.db"));
    if config.is_none() {
        std::fs::write(&own, CONFIG).map_err(unusable)?;
    }
    let mut config = Config::load(config.unwrap_or(&own))?;
    config.source.url = SourceUrl::Sqlite(database.clone());
    config.kafka = None;
    for tree in config.trees.iter_mut().filter(|tree| tree.capture == CaptureKind::Kafka) {
        tree.capture = CaptureKind::Trigger;
    }
    config.store.url = StoreUrl::Local(folder.join("store"));
    let verdict = show(&Context::new(config, routes, stop)?, &database).await?;
    if flags.keep.is_some() {
        say(format!("\nThe demo is kept in {}. In there, try `orcaferry status`.", folder.display()));
    }
    Ok(verdict)
}

/// Runs a script as the application would.
async fn application(database: &Path, script: impl Into<String>) -> Result<()> {
    let (database, script) = (database.to_owned(), script.into());
    let run = move || Connection::open(database)?.execute_batch(&script);
    let done = tokio::task::spawn_blocking(run).await.expect("running a script does not panic");
    Ok(done.map_err(|why| System::Source.refused(format!("the demo's application failed: {why}")))?)
}

async fn traffic(database: &Path) -> Halt {
    loop {
        if let Err(halt) = application(database, TRAFFIC).await {
            return halt;
        }
        tokio::time::sleep(Duration::from_millis(20)).await;
    }
}

async fn show(context: &Context, database: &Path) -> Result<Verdict> {
    say("== 1. A payments company's tables (SQLite stands in for Oracle, and a local store for HBase)");
    application(database, format!("PRAGMA journal_mode = WAL; BEGIN; {SCHEMA}\n{SEED}\nCOMMIT;")).await?;
    let chosen = context.resolve(&context.job).await?;
    let routes = chosen.routes.iter().map(|(tree, at)| &tree.routes[*at]).map(|route| {
        let family = format!("{}:{}", route.target.table, route.target.family);
        [route.name.clone(), family, route.key.spelling(), route.prefix.spelling()]
    });
    output::table(["source", "HBase", "row key", "column prefix"], 4, routes);

    say("\n== 2. init");
    let mut steps = 0;
    init::apply(context, &chosen, &Default::default(), |_| steps += 1).await?;
    say(format!("Created the tables, triggers and change tables, in {}.", counted(steps, "step")));

    say("\n== 3. snapshot, while the application writes");
    let job = context.patient_job().part();
    let live = async {
        snapshot::copy(&job, &snapshot::ready(context, &job, Some(&Default::default())).await?, None).await?;
        say("\n== 4. sync, while it goes on writing, a customer changes phones, and a trade is deleted");
        let story = async {
            let told = tell(context, &chosen, database).await;
            job.retry.stop.cancel();
            told
        };
        let syncing = async {
            let ended = sync::run(&job, &chosen.trees, Until::Stopped).await;
            ended.or_else(|halt| if matches!(halt, Halt::Stopped) { Ok(()) } else { Err(halt) })
        };
        futures::try_join!(story, syncing).map(drop)
    };
    tokio::select! {
        ended = live => ended?,
        halt = traffic(database) => return Err(halt),
    }
    // A write that had begun when the traffic stopped ends before this one.
    application(database, "BEGIN IMMEDIATE; COMMIT;").await?;
    sync::run(&context.patient_job(), &chosen.trees, Until::Drained).await?;

    for (number, phone, which) in [(5, NEW_PHONE, "new"), (6, OLD_PHONE, "old")] {
        say(format!("\n== {number}. query --phone {phone} --month 2024-03 (the {which} phone)"));
        let flags = query::Flags { phone: phone.into(), month: query::month("2024-03").ok(), ..Default::default() };
        query::run(context, &flags).await?;
    }
    say("\n== 7. verify");
    verify::run(context, &Default::default()).await
}

async fn tell(context: &Context, chosen: &Chosen, database: &Path) -> Result<()> {
    let (job, began) = (&context.job, Instant::now());
    for look in 0..5 {
        if look == 2 {
            application(database, EVENTS).await?;
            say(format!("        {OLD_PHONE} becomes {NEW_PHONE}, and trade 8 is deleted"));
        }
        job.retry.sleep(Duration::from_millis(400)).await?;
        let synced = chosen
            .trees
            .iter()
            .filter(|tree| tree.has_triggers())
            .map(|tree| job.metrics().synced_until(tree.name()))
            .min();
        let lag = synced.flatten().map_or("not known yet".to_owned(), |time| format!("{} ms", (job.wall)() - time));
        let changes: u64 = chosen.layout.routes().map(|route| job.metrics().changes(&route.name)).sum();
        say(format!("{:4.1} s  lag {lag}, {} applied", began.elapsed().as_secs_f64(), counted(changes, "change")));
    }
    Ok(())
}
