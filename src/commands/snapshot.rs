use super::context::{Chosen, Context};
use super::output::{counted, number, say};
use super::{Verdict, serve, status};
use crate::config::Staging;
use crate::halt::{Halt, Result};
use crate::health::{ExistingRows, Level};
use crate::job::Job;
use crate::pipeline::snapshot::{self, Progress, Reading};
use indicatif::{HumanDuration, ProgressBar, ProgressStyle};
use std::sync::Arc;
use std::time::{Duration, Instant};

const DRAW_EVERY: Duration = Duration::from_millis(200);
const LOG_EVERY: Duration = Duration::from_secs(5);

#[derive(clap::Args, Clone, Copy, Default)]
pub struct Existing {
    /// Write into a family that holds rows which this job did not write
    #[arg(long)]
    allow_existing_rows: bool,
}

impl Existing {
    pub fn rows(&self) -> ExistingRows {
        if self.allow_existing_rows { ExistingRows::Allow } else { ExistingRows::Refuse }
    }
}

#[derive(clap::Args, Default)]
#[group(id = "copying")]
pub struct Flags {
    #[command(flatten)]
    pub existing: Existing,
    /// Write HFiles into [hbase] staging and have them loaded, which is several times as fast as puts
    #[arg(long)]
    pub bulk_load: bool,
}

#[derive(clap::Args)]
#[group(id = "snapshotting")]
pub struct OwnFlags {
    #[command(flatten)]
    copying: Flags,
    /// Copy nothing, and take the rows that HBase has for the snapshot; `verify` must follow
    #[arg(long)]
    adopt: bool,
}

impl Flags {
    pub fn staging<'a>(&self, context: &'a Context) -> Result<Option<&'a Staging>> {
        let example = "staging = \"hdfs://namenode:8020/tmp/orcaferry\"";
        let missing =
            || Halt::Usage(format!("--bulk-load needs a folder in HBase's HDFS: under [hbase], write {example}"));
        self.bulk_load.then(|| context.config.store.staging.as_ref().ok_or_else(missing)).transpose()
    }
}

pub async fn run_or_adopt(context: &Context, OwnFlags { copying, adopt }: &OwnFlags) -> Result<Verdict> {
    if !adopt {
        return run(context, copying).await;
    }
    let flags = Flags { existing: Existing { allow_existing_rows: true }, ..*copying };
    let (chosen, job) = (ready(context, &context.job, Some(&flags)).await?, context.patient_job());
    job.source()?;
    for tree in &chosen.trees {
        job.retry.unless_stopped(snapshot::adopt(&job, tree)).await??;
    }
    snapshot::run(&job, &chosen.trees, flags.staging(context)?, &Arc::default()).await?;
    say(
        "The rows in HBase stand in for the snapshot. Compare them with `orcaferry verify`, which mends them with --repair.",
    );
    Ok(Verdict::Good)
}

pub async fn run(context: &Context, flags: &Flags) -> Result<Verdict> {
    let serving = serve::Serving::start(context);
    let chosen = ready(context, &context.job, Some(flags)).await?;
    serving.ready(&chosen);
    let job = context.patient_job();
    copy(&job, &chosen, flags.staging(context)?).await?;
    status::conclude(&job, &chosen).await
}

/// Fails unless all is in place to write. With the snapshot's flags, also claims the families.
pub async fn ready(context: &Context, job: &Job, snapshot: Option<&Flags>) -> Result<Chosen> {
    let ready = async {
        let chosen = context.resolve(job).await?;
        let existing = snapshot.map_or(ExistingRows::Allow, |flags| flags.existing.rows());
        let mut inspection = context.inspect(job, &chosen, existing).await?;
        if let Some(staging) = snapshot.map(|flags| flags.staging(context)).transpose()?.flatten() {
            inspection.add_bulk_load(job, &chosen.trees, staging).await?;
        }
        inspection.refuse(job, &[Level::Error, Level::Todo]).await?;
        inspection.log_warnings();
        if snapshot.is_some() {
            inspection.claim(job, true).await?;
        }
        Ok(chosen)
    };
    job.retry.unless_stopped(ready).await?
}

pub async fn copy(job: &Job, chosen: &Chosen, staging: Option<&Staging>) -> Result<()> {
    let (progress, began) = (Arc::new(Progress::default()), Instant::now());
    let style = ProgressStyle::with_template("{bar:30} {msg}").expect("the template is valid");
    let bar = ProgressBar::no_length().with_style(style);
    let copied = tokio::select! {
        copied = snapshot::run(job, &chosen.trees, staging, &progress) => copied,
        never = show(job, &bar, &progress) => never,
    };
    bar.finish_and_clear();
    job.metrics().set_eta(None);
    copied?;
    let (Reading { source_rows, total_chunks, .. }, seconds) = (progress.read(), began.elapsed().as_secs_f64());
    say(match total_chunks {
        0 => "There is nothing left to copy.".to_owned(),
        _ => format!(
            "Read {} in {seconds:.1} s ({} a second).",
            counted(source_rows, "row"),
            number((source_rows as f64 / seconds) as u64)
        ),
    });
    Ok(())
}

/// A bar on a terminal, and log lines elsewhere.
async fn show(job: &Job, bar: &ProgressBar, progress: &Progress) -> ! {
    // The rate is the whole job's, from the first reading on.
    let (mut first, mut logged) = (None, Instant::now());
    loop {
        tokio::time::sleep(DRAW_EVERY).await;
        let Reading { rows, total_rows, chunks, total_chunks, .. } = progress.read();
        if total_chunks == 0 {
            continue;
        }
        let (began, rows_then) = *first.get_or_insert((Instant::now(), rows));
        let rate = rows.saturating_sub(rows_then) as f64 / began.elapsed().as_secs_f64();
        let left = Duration::try_from_secs_f64((total_rows - rows) as f64 / rate).ok().filter(|left| !left.is_zero());
        job.metrics().set_eta(left);
        let eta = left.map_or("unknown".to_owned(), |left| HumanDuration(left).to_string());
        let [copied, total, rate] = [rows, total_rows, rate as u64].map(number);
        let line =
            format!("{copied} of about {total} rows, {chunks} of {total_chunks} chunks, {rate} rows/s, ETA {eta}");
        if !bar.is_hidden() {
            bar.set_length(total_rows.max(1));
            bar.set_position(rows);
            bar.set_message(line);
        } else if logged.elapsed() >= LOG_EVERY {
            logged = Instant::now();
            tracing::info!("{line}");
        }
    }
}
