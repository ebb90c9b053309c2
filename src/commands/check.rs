use super::context::{self, Context};
use super::output::{self, counted, say};
use super::{Report, connect, profile};
use crate::config::Config;
use crate::halt::{Halt, Result};
use crate::health::{ExistingRows, Finding, Level};
use tokio_util::sync::CancellationToken;

#[derive(clap::Args)]
pub struct Flags {
    /// Check only the file, and connect to nothing
    #[arg(long)]
    offline: bool,
    /// Also read every row, and tell what would become of them
    #[arg(long, conflicts_with = "offline")]
    data: bool,
    /// Also print this many rows of each route as they will be in HBase
    #[arg(long, value_name = "N", conflicts_with = "offline", value_parser = clap::value_parser!(u32).range(1..=10_000))]
    show: Option<u32>,
    #[command(flatten)]
    report: Report,
}

/// What `--data` and `--show` have found.
struct Seen {
    reports: serde_json::Value,
    clean: bool,
}

/// Gives the exit status, which is that of the worst finding.
pub async fn run(flags: &Flags, config: Result<Config>, routes: &[String], stop: CancellationToken) -> Result<u8> {
    let count = config.as_ref().map_or(0, |config| config.trees.iter().map(|tree| tree.routes.len() as u64).sum());
    let mut seen = Seen { reports: serde_json::json!({}), clean: true };
    let (mut findings, halts) = match examine(flags, config, routes, stop, &mut seen).await {
        Ok(findings) => (findings, Vec::new()),
        Err(halts) => (Vec::new(), halts),
    };
    let status = |finding: &Finding| match finding.level {
        Level::Error => 2,
        Level::Stale => 1,
        Level::Todo | Level::Warning => 0,
    };
    let status =
        findings.iter().map(status).chain(halts.iter().map(Halt::exit_status)).fold(u8::from(!seen.clean), u8::max);
    if flags.report.json {
        let messages = halts.iter().flat_map(Halt::problems);
        findings.extend(messages.map(|message| Finding { level: Level::Error, message }));
        (seen.reports["ok"], seen.reports["findings"]) = ((status == 0).into(), serde_json::json!(findings));
        output::json(&seen.reports);
        return Ok(status);
    }
    halts.iter().for_each(Halt::print);
    for Finding { level, message } in &findings {
        match level {
            Level::Error | Level::Stale => eprintln!("error: {message}"),
            Level::Warning => eprintln!("warning: {message}"),
            Level::Todo => say(message),
        }
    }
    if !seen.clean {
        say("Some rows would not be stored: mend them or the config, or waive their dead letters after the snapshot.");
    }
    if status == 0 {
        let against = if flags.offline { "; nothing was connected to" } else { ", and fits the systems that it names" };
        say(format!("The config has {}, is valid{against}.", counted(count, "route")));
    }
    Ok(status)
}

async fn examine(
    flags: &Flags,
    config: Result<Config>,
    routes: &[String],
    stop: CancellationToken,
    seen: &mut Seen,
) -> Result<Vec<Finding>, Vec<Halt>> {
    let one = |halt| vec![halt];
    let config = config.map_err(one)?;
    if flags.offline {
        context::choose(&config, routes).and_then(|_| connect::declared_layout(&config)).map_err(one)?;
        return Ok(Vec::new());
    }
    let context = Context::new(config, routes, stop).map_err(one)?;
    let job = &context.job;
    let topics: Vec<String> = context.tree_specs().flat_map(|tree| tree.topics.clone()).collect();
    let kafka = async {
        if topics.is_empty() { Ok(Vec::new()) } else { job.retry.run(|| job.topics().describe(&topics)).await }
    };
    // Each system is tried whatever becomes of the others.
    match futures::join!(context.resolve(job), job.retry.run(|| job.admin.describe(&job.state_table.table)), kafka) {
        (Ok(chosen), Ok(_), Ok(_)) => {
            let mut inspection = context.inspect(job, &chosen, ExistingRows::Refuse).await.map_err(one)?;
            if let Some(staging) = &context.config.store.staging {
                inspection.add_bulk_load(job, &chosen.trees, staging).await.map_err(one)?;
            }
            let look = async |context: &Context| {
                if let Some(count) = flags.show {
                    seen.reports["show"] = profile::show(context, &chosen, count as usize, flags.report.json).await?;
                }
                if flags.data {
                    (seen.reports["data"], seen.clean) =
                        profile::data(context, &chosen, &mut inspection.findings, flags.report.json).await?;
                }
                Ok(())
            };
            context.interruptible(look).await.map_err(one)?;
            Ok(inspection.findings)
        }
        (source, store, kafka) => Err(source.err().into_iter().chain(store.err()).chain(kafka.err()).collect()),
    }
}
