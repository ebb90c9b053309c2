//! A Sqoop command line as a job of its own, which leaves no state behind once it is done.

use super::context::{Chosen, Context};
use super::output::{ReportFile, counted, printable, say};
use super::{Verdict, init, snapshot};
use crate::config::{Config, Secret};
use crate::halt::{Halt, Result};
use crate::health::ExistingRows;
use crate::job::Job;
use crate::mapping;
use crate::pipeline::ending;
use crate::sqoop::{self, Import, Purpose, Route};
use crate::state::Phase;
use crate::words;
use futures::TryStreamExt;
use orcaferry_api::{Chunk, Filter, Scan, Schema, Select, System, Versioning};
use serde_json::json;
use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;
use tokio_util::sync::CancellationToken;

const LETTERS_SHOWN: u64 = 20;

const NEXT_STEPS: &str = "\
# For a table that Sqoop has loaded, or `orcaferry sqoop import`:
#   orcaferry init --allow-existing-rows
#   orcaferry snapshot --adopt
#   orcaferry verify --repair";

#[derive(clap::Args)]
#[group(id = "sqoop")]
#[command(override_help = sqoop::usage())]
pub struct Flags {
    #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
    words: Vec<String>,
}

pub async fn run(flags: &Flags, config: Option<&Path>, routes: &[String], stop: CancellationToken) -> Result<Verdict> {
    let flags = sqoop::Flags::parse(&flags.words)?;
    if flags.has("help") {
        say(sqoop::usage());
        return Ok(Verdict::Good);
    }
    if !routes.is_empty() {
        return Err(Halt::Usage("an import has one route: take out --route".into()));
    }
    let import = Import::new(flags, config, &stop).await?;
    let purpose = if import.flags.has("print-config") { Purpose::Sync } else { Purpose::Load };
    let bound = async { bind(&import, route(&import, purpose, &stop).await?, &stop).await };
    let (route, mut context, chosen) = stop.run_until_cancelled(bound).await.ok_or(Halt::Stopped)??;
    if purpose == Purpose::Sync {
        let last = if route.is_followed() { "#   orcaferry sync" } else { "# A route with a query cannot be synced." };
        say(format!("{NEXT_STEPS}\n{last}\n{}{}", import.settings.toml(), route.toml(&import).trim_end()));
        return Ok(Verdict::Good);
    }
    let done = async {
        let verdict = load(&import, &mut context, &chosen).await?;
        let twins = route.twins(&chosen.trees[0].root().schema);
        let Some(twins) = twins else { return Ok(verdict) };
        let count = stop.run_until_cancelled(tell_twins(&import, &twins, &stop)).await.ok_or(Halt::Stopped)??;
        Ok(if count == 0 { verdict } else { Verdict::Flawed })
    };
    done.await.map_err(|halt| match halt {
        Halt::Stopped => {
            let fix = "run the same command to start afresh, or add --resume to go on";
            System::Source.refused(format!("stopped by a signal before the import was done: {fix}")).into()
        }
        other => other,
    })
}

fn open(import: &Import, route: &Route, stop: &CancellationToken) -> Result<Context> {
    let mut settings = import.settings.clone();
    // The job of the printed config has the plain name, and its state must outlive any import.
    settings.set("name", format!("sqoop_{}", settings.text("name").unwrap_or_default()));
    let path = settings.folder.join("the config of this import");
    let mut config = Config::parse(&path, &(settings.toml() + &route.toml(import)))?;
    config.source.password = import.password.clone().map(Secret::Given).or(config.source.password);
    Context::new(config, &[], stop.clone())
}

async fn describe(import: &Import, rows: &sqoop::Rows, stop: &CancellationToken) -> Result<(Job, Arc<Schema>)> {
    let context = open(import, &Route::bare(rows), stop)?;
    let (job, table) = (&context.job, &context.config.trees[0].routes[0].table);
    let source = job.source()?;
    let missing = || Halt::Usage(format!("the source has no table {table}, or this account may not read it"));
    let schema = job.retry.run(|| source.describe(table)).await?.ok_or_else(missing)?;
    Ok((context.patient_job(), Arc::new(schema)))
}

async fn route(import: &Import, purpose: Purpose, stop: &CancellationToken) -> Result<Route> {
    let (job, schema) = describe(import, &import.rows, stop).await?;
    let source = job.source()?;
    // A view has no segment.
    let storage = job.retry.run(|| source.storage(&schema)).await?;
    let has_rowids = storage.segments.is_some() && !storage.moves;
    // One scan in the database is far cheaper than checking the key. A row that comes to hold a separator meanwhile is
    // a dead letter, which will not do for a sync.
    let mut is_clear = false;
    if let Some(rows) = Route::doubtful_rows(import, &schema)?.filter(|_| purpose == Purpose::Load) {
        let (job, doubtful) = describe(import, &rows, stop).await?;
        let source = job.source()?;
        is_clear = job.retry.run(|| source.count(&doubtful)).await? == 0;
    }
    Route::new(import, &schema, purpose, has_rowids, is_clear)
}

async fn bind(import: &Import, mut route: Route, stop: &CancellationToken) -> Result<(Route, Context, Chosen)> {
    loop {
        let context = open(import, &route, stop)?;
        let chosen = context.resolve(&context.job).await?;
        if !route.avoid_other_cells(chosen.trees[0].root().cells.len()) {
            return Ok((route, context, chosen));
        }
    }
}

async fn load(import: &Import, context: &mut Context, chosen: &Chosen) -> Result<Verdict> {
    let (route, job) = (chosen.trees[0].root(), context.patient_job());
    let is_there = context.job.has(&route.target).await?;
    if !is_there && !import.flags.has("hbase-create-table") {
        return Err(Halt::Usage(format!("HBase has no {}: create it, or pass --hbase-create-table", route.target)));
    }
    let report = import.flags.get("dead-letters").map(|path| ReportFile::create(Path::new(path))).transpose()?;
    if job.has(&job.state_table).await? {
        match job.state().tree(&route.id).await?.map(|record| record.phase) {
            Some(Phase::Loading | Phase::Loaded) if import.flags.has("resume") => {
                tracing::info!("going on with the import that was interrupted");
            }
            _ => forget(&job, route).await?,
        }
    }
    let first = Scan { keys_only: true, limit: Some(1), ..Scan::default() };
    // Sqoop's bulk load deletes nothing.
    context.job.pace.erases_nulls =
        !import.flags.has("hbase-bulkload") && is_there && !job.first_rows(&route.target, first).await?.is_empty();
    let (context, job) = (&*context, context.patient_job());
    let bulk_load = import.flags.has("hbase-bulkload") && can_bulk_load(context).await?;
    let flags = snapshot::Flags { bulk_load, ..Default::default() };
    let init = init::apply_among(context, chosen, ExistingRows::Allow, |words| say(format!("done: {words}")));
    job.retry.unless_stopped(init).await??;
    snapshot::copy(&job, &snapshot::ready(context, &job, Some(&flags)).await?, flags.staging(context)?).await?;
    match job.state().tree(&route.id).await?.map(|record| record.phase) {
        Some(Phase::Loaded) => {}
        Some(Phase::Stale(_)) => {
            return Err(System::Source
                .stale(format!("{} was reshaped during the import: run it again", route.name))
                .into());
        }
        _ => return Err(System::HBase.refused("the same import has been started again, and has taken over").into()),
    }
    let lost = tell_letters(&job, route, report).await?;
    forget(&job, route).await?;
    Ok(Verdict::good_if(lost == 0))
}

/// Puts write the same cells, so a bulk load that cannot be had is no reason to stop.
async fn can_bulk_load(Context { job, config, .. }: &Context) -> Result<bool> {
    let hindrance = if job.bulk.is_none() {
        "only an hbase:// url takes HFiles"
    } else if config.store.staging.is_none() {
        "no HDFS is named by fs.defaultFS or --target-dir"
    } else if job.retry.run(|| job.admin.versioning()).await? == Versioning::Lacking {
        "it needs HBase 2"
    } else {
        return Ok(true);
    };
    tracing::warn!("loading by puts in spite of --hbase-bulkload, since {hindrance}");
    Ok(false)
}

async fn forget(job: &Job, route: &mapping::Route) -> Result<()> {
    ending::release(job, &route.id).await?;
    ending::remove_state(job, &[(route.id.clone(), vec![route.id.clone()])], true).await
}

/// Names the rows that are not in HBase, and gives their number.
async fn tell_letters(job: &Job, route: &mapping::Route, mut report: Option<ReportFile>) -> Result<u64> {
    let (mut range, mut count) = (Some(job.state().letter_range(route, None)), 0);
    while range.is_some() {
        for letter in job.state().letter_page(&mut range).await?.into_iter().map(|filed| filed.letter) {
            let (row, reason) = (json!(route.show_identity(&letter.identity)), &letter.reason);
            let owner = reason.owner.as_ref().map(|owner| json!(route.show_identity(owner)));
            count += 1;
            if count <= LETTERS_SHOWN {
                let owner = owner.as_ref().map(|owner| format!(", {owner}")).unwrap_or_default();
                say(printable(&format!("{row} was not loaded ({}): {reason}{owner}", reason.cause.name())));
            }
            if let Some(report) = &mut report {
                report
                    .add(&json!({ "row": row, "cause": reason.cause, "reason": reason.to_string(), "owner": owner }))?;
            }
        }
    }
    if count > 0 {
        let more = if count > LETTERS_SHOWN && report.is_none() { ": --dead-letters FILE lists them all" } else { "" };
        say(format!("{} of {} could not be loaded{more}.", counted(count, "row"), route.name));
    }
    report.map_or(Ok(()), ReportFile::finish).map(|()| count)
}

async fn tell_twins(import: &Import, twins: &sqoop::Rows, stop: &CancellationToken) -> Result<u64> {
    let (job, schema) = describe(import, twins, stop).await?;
    let columns = (0..schema.columns.len()).collect();
    let (mut rows, mut count) =
        (job.read(Select { schema: schema.clone(), columns, filter: Filter::Chunk(Chunk::Whole) })?, 0);
    while let Some(keys) = rows.try_next().await? {
        for key in keys.iter().take(LETTERS_SHOWN.saturating_sub(count) as usize) {
            let parts = schema.columns.iter().zip(key);
            let shown =
                parts.map(|(column, value)| (&column.name, value.bytes().map(|it| words::value(column.ty, it))));
            say(printable(&format!(
                "{} has several rows, and one was loaded",
                json!(shown.collect::<BTreeMap<_, _>>())
            )));
        }
        count += keys.len() as u64;
    }
    if count > 0 {
        let (keys, fix) = (counted(count, "key"), "select a column that tells them apart");
        say(format!(
            "The rows of {keys} agree in all but LOBs, floats and zoned times, which are not compared: {fix}."
        ));
    }
    Ok(count)
}
