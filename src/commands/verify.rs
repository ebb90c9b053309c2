use super::context::{Chosen, Context};
use super::output::{self, ReportFile, counted, number, say};
use super::{Report, Verdict};
use crate::halt::Result;
use crate::health;
use crate::pipeline::verify::{self, Ceiling, Options, RouteReport, Unowned};
use crate::state::{Basis, Counts, Phase, Scope};
use std::path::PathBuf;

#[derive(clap::Args, Default)]
pub struct Flags {
    /// Compare only about this many rows of each route, for a quick estimate
    #[arg(long, value_name = "ROWS", num_args = 0..=1, default_missing_value = "10000", conflicts_with_all = ["changed", "repair"],
          value_parser = clap::value_parser!(u64).range(1..=1_000_000))]
    sample: Option<u64>,
    /// Compare only the keys that were written since the last full pass
    #[arg(long)]
    changed: bool,
    /// Mend what differs
    #[arg(long)]
    repair: bool,
    /// Let a repair erase cells of up to this many rows [default: 1000]
    #[arg(long, value_name = "ROWS", requires = "repair")]
    max_deletions: Option<u64>,
    /// Begin a new full pass, even if one was interrupted
    #[arg(long, conflicts_with_all = ["changed", "sample"])]
    restart: bool,
    /// Write each difference, with its key and values, to this file as JSON lines
    #[arg(long = "report", value_name = "FILE")]
    file: Option<PathBuf>,
    #[command(flatten)]
    report: Report,
}

pub async fn run(context: &Context, flags: &Flags) -> Result<Verdict> {
    let (mut file, chosen) =
        (flags.file.as_deref().map(ReportFile::create).transpose()?, context.resolve_after_init().await?);
    let mut witness = |difference| file.as_mut().map_or(Ok(()), |file| file.add(&difference));
    let options = Options {
        scope: if flags.changed { Scope::Changed } else { flags.sample.map_or(Scope::Full, |_| Scope::Sample) },
        sample_rows: flags.sample.unwrap_or(0),
        repair: flags.repair.then_some(Ceiling(flags.max_deletions)),
        resume: !flags.restart,
        witness: if flags.file.is_some() { Some(&mut witness) } else { None },
    };
    let found = verify::run(&context.patient_job(), &chosen.layout, &chosen.routes, options).await;
    context.close().await;
    let found = found?;
    file.map(ReportFile::finish).transpose()?;

    let flaws = flaws(context, &chosen).await?;
    let equal = found.passed() && flaws.is_empty();
    if flags.report.json {
        let mut json = serde_json::json!(found);
        (json["equal"], json["problems"]) = (equal.into(), flaws.into());
        output::json(&json);
    } else {
        show(&found, flags.repair);
        flaws.iter().for_each(say);
        say(conclusion(&found, equal));
    }
    Ok(Verdict::good_if(equal))
}

/// What keeps HBase from being trusted although no cell may differ.
async fn flaws(context: &Context, chosen: &Chosen) -> Result<Vec<String>> {
    let (job, mut flaws) = (context.patient_job(), Vec::new());
    for tree in &chosen.trees {
        if let Some(Phase::Stale(message)) = job.state().tree(&tree.root().id).await?.map(|record| record.shown()) {
            flaws.push(message);
        }
    }
    for route in chosen.routes.iter().map(|(tree, at)| &tree.routes[*at]) {
        flaws.extend(health::letters(&job, route).await?.iter().filter_map(|letters| letters.flaw(&route.name)));
    }
    Ok(flaws)
}

fn show(found: &verify::Report, repairing: bool) {
    let row = |RouteReport { route, counts, .. }: &RouteReport| {
        let Counts { rows, unmappable, missing, extra, different, wrong_timestamp, .. } = *counts;
        let [a, b, c, d, e, f] = [rows, unmappable, missing, extra, different, wrong_timestamp].map(number);
        [route.clone(), a, b, c, d, e, f]
    };
    output::table(
        ["route", "rows", "unmappable", "missing", "extra", "different", "wrong timestamp"],
        1,
        found.routes.iter().map(row),
    );
    for RouteReport { route, compared_with, counts } in &found.routes {
        let (rows, left) = (|count| counted(count, "row"), counts.differing - counts.repaired);
        match compared_with {
            Basis::Source => {}
            Basis::Mirror => say(format!(
                "{route} was compared with the mirror, not the source: a change that sent no event goes unseen."
            )),
            Basis::Itself => say(format!(
                "{route} has no source and no mirror: each stored row's key and timestamp were compared with its own cells. \
                 A missing row or a wrong value goes unseen."
            )),
        }
        if found.scope == Scope::Sample && counts.differing > 0 {
            say(format!(
                "{route}: about {:.2}% of its rows differ.",
                counts.differing as f64 * 100.0 / counts.rows as f64
            ));
        }
        if counts.kept > 0 {
            say(format!("{route}: {} kept, which only HBase has.", rows(counts.kept)));
        }
        if counts.repaired > 0 {
            say(format!("{route}: repaired {}.", rows(counts.repaired)));
        }
        if repairing && found.refused.is_none() && left > 0 {
            let why = "An append_only route is never erased, and a cell or a marker with a later timestamp wins over a repair";
            say(format!(
                "{route}: {} could not be repaired. {why}: remove it, run major_compact, and repair again.",
                rows(left)
            ));
        }
        if counts.changing > 0 {
            say(format!(
                "{route}: {} kept changing, and will be compared by `orcaferry verify --changed`.",
                rows(counts.changing)
            ));
        }
        if counts.waiting > 0 {
            let why = "changes wait and nothing applies them: run `orcaferry sync`";
            say(format!("{route}: {} could not be judged, because {why}.", rows(counts.waiting)));
        }
    }
    for Unowned { target, cells, allowed } in &found.unowned {
        let remark = if *allowed {
            ", as it was allowed to."
        } else {
            ". Delete those, or allow them with `orcaferry init --allow-existing-rows`."
        };
        say(format!(
            "{}:{} holds {} that no route owns{remark}",
            target.table,
            target.family,
            counted(*cells, "extra cell")
        ));
    }
    found.refused.iter().for_each(say);
    found
        .partly
        .iter()
        .for_each(|tree| say(format!("Only a part of the tree {tree} was compared, which `cutover` does not count.")));
}

fn conclusion(found: &verify::Report, equal: bool) -> &'static str {
    let against_source = found.routes.iter().all(|route| route.compared_with == Basis::Source);
    match found.scope {
        _ if found.routes.iter().any(|route| route.counts.differing > route.counts.repaired) => "HBase differs.",
        _ if !equal => "HBase is not known to equal the source.",
        Scope::Sample => "The sample shows no difference.",
        Scope::Changed => "The keys that were written show no difference.",
        Scope::Full if against_source => "HBase equals the source.",
        Scope::Full => "What could be compared shows no difference.",
    }
}
