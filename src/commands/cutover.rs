use super::context::{Chosen, Context};
use super::output::{self, ReportFile, say};
use super::{Report, Verdict};
use crate::halt::Result;
use crate::health::gate::{self, Allowed, Checklist};
use crate::job::Job;
use crate::pipeline::ending;
use crate::pipeline::verify::Difference;
use futures::future::try_join_all;
use std::path::{Path, PathBuf};
use std::time::Duration;

#[derive(clap::Args)]
pub struct Flags {
    /// Wait until the gate is open
    #[arg(long)]
    wait: bool,
    /// If the gate is open, end the sync for good
    #[arg(long)]
    release: bool,
    /// Open the gate without a fresh heartbeat from a topic's producer
    #[arg(long)]
    allow_no_heartbeat: bool,
    /// Count a verification that could not read the source
    #[arg(long)]
    allow_no_source: bool,
    /// Write the keys that were written and not verified, or written after the release, to this file as JSON lines
    #[arg(long = "report", value_name = "FILE")]
    file: Option<PathBuf>,
    #[command(flatten)]
    report: Report,
}

pub async fn run(context: &Context, flags: &Flags) -> Result<Verdict> {
    let (chosen, job) = (context.resolve_after_init().await?, context.patient_job());
    let allowed = Allowed { no_heartbeat: flags.allow_no_heartbeat, no_source: flags.allow_no_source };
    let look = || try_join_all(chosen.trees.iter().map(|tree| gate::checklist(&job, tree, allowed)));
    let is_open = |lists: &[Checklist]| lists.iter().all(|list| list.open);
    let (mut lists, mut told) = (look().await?, Vec::new());
    while flags.wait && !is_open(&lists) {
        let closed =
            lists.iter().flat_map(|list| list.items.iter().filter(|item| !item.ok).map(move |item| (list, item)));
        let before =
            std::mem::replace(&mut told, closed.clone().map(|(list, item)| (list.tree.clone(), item.name)).collect());
        for (list, item) in closed.filter(|(list, item)| !before.contains(&(list.tree.clone(), item.name))) {
            tracing::info!(tree = list.tree, "waiting for {}: {}", item.name, item.detail);
        }
        tokio::time::sleep(Duration::from_secs(1)).await;
        lists = look().await?;
    }
    let released = flags.release && is_open(&lists);
    if released {
        try_join_all(chosen.trees.iter().map(|tree| ending::release(&job, &tree.root().id))).await?;
        // The application may have written after all.
        lists = look().await?;
    }
    if let Some(path) = &flags.file {
        list_keys(&job, &chosen, path).await?;
    }
    let open = is_open(&lists);
    if flags.report.json {
        output::json(&serde_json::json!({ "open": open, "released": released, "trees": lists }));
        return Ok(Verdict::good_if(open));
    }
    for list in &lists {
        say(&list.tree);
        list.items
            .iter()
            .for_each(|item| say(format!("  [{}] {}: {}", if item.ok { 'x' } else { ' ' }, item.name, item.detail)));
    }
    say(match (open, released) {
        (true, true) => "Released: nothing of orcaferry's writes to these trees again, and the application may.",
        (false, true) => "Released, but not all is in HBase: see above before the application writes to it.",
        (true, false) => "The gate is open.",
        (false, false) => "The gate is closed.",
    });
    Ok(Verdict::good_if(open))
}

async fn list_keys(job: &Job, chosen: &Chosen, path: &Path) -> Result<()> {
    let mut file = ReportFile::create(path)?;
    for tree in &chosen.trees {
        let mut range = Some(job.state().written_range(tree));
        while range.is_some() {
            for slot in job.state().written(&mut range).await?.iter().filter_map(|logged| logged.slot.within(tree)) {
                file.add(&Difference::at("written", &tree.routes[slot.route], &slot))?;
            }
        }
    }
    file.finish()
}
