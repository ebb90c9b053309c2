//! Whether a tree's topics are there, have lost nothing, and keep their events for long enough.

use super::{Inspection, Level, Step};
use crate::halt::{Halt, Result};
use crate::job::Job;
use crate::mapping::{Subscription, Tree};
use crate::pipeline::events;
use crate::state::{self, Phase, TreeRecord};
use indicatif::HumanDuration;
use orcaferry_api::Next;
use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

/// A modest rate for a snapshot, in rows a second. A mirrored tree's rows take three times as long.
const ASSUMED_RATE: u64 = 20_000;

/// Events that are kept for less than this cannot outlast an ordinary outage.
const LEAST_RETENTION: Duration = Duration::from_secs(3600);

/// Gives the reason if the tree has begun, and its topics have lost events since.
pub(super) async fn inspect(
    job: &Job,
    tree: &Arc<Tree>,
    has_state: bool,
    before_snapshot: bool,
    inspection: &mut Inspection,
) -> Result<Option<String>> {
    let Some(subscription) = tree.subscription() else { return Ok(None) };
    inspect_tables(job, tree, subscription, inspection).await?;
    let looked = match before_snapshot {
        true => events::describe(job, subscription).await.map(drop),
        false => events::survey(job, tree, subscription, false).await.map(drop),
    };
    match looked {
        Err(Halt::System(error)) if error.next == Next::Stale => return Ok(Some(error.to_string())),
        Err(Halt::System(error)) if error.kind == "moved" => inspection.note(Level::Error, error.to_string()),
        looked => looked?,
    }
    if before_snapshot && (!has_state || job.state().positions(tree).await?.is_empty()) {
        inspection.step(
            Step::Subscribe(tree.clone()),
            format!("record where the topics of {} are to be read from", tree.name()),
        );
    }
    Ok(None)
}

/// Whether a corrected `format` has made the tree flat or mirrored while that is still harmless: no event has been
/// read, and there are no copied rows that a new mirror would lack.
pub(super) async fn may_switch(job: &Job, tree: &Tree, record: &TreeRecord) -> Result<bool> {
    let Some(subscription) = tree.subscription() else { return Ok(false) };
    let now = state::layout_of(tree);
    let alike = |(was, is): ((&String, &String), (&String, &String))| {
        was == is || (was.0 == "capture" && was.1.starts_with("kafka"))
    };
    let only_switched =
        record.layout != now && record.layout.len() == now.len() && record.layout.iter().zip(&now).all(alike);
    let harmless = record.phase == Phase::Loaded && !(subscription.mirrored && subscription.copied);
    Ok(only_switched && harmless && job.state().positions(tree).await?.values().all(|position| !position.record.proven))
}

async fn inspect_tables(
    job: &Job,
    tree: &Tree,
    subscription: &Subscription,
    inspection: &mut Inspection,
) -> Result<()> {
    for route in &tree.routes {
        let table = &route.schema.table;
        if route.identity_declared {
            let message = format!(
                "no event shows that two rows of {table} share its declared `identity`: only `verify` finds that"
            );
            inspection.note(Level::Warning, message);
        }
        let Some(source) = job.source.as_ref().filter(|_| subscription.needs_all_columns) else { continue };
        let fix = format!(
            "run ALTER TABLE {table} ADD SUPPLEMENTAL LOG DATA (ALL) COLUMNS, or set [kafka] images = \"partial\""
        );
        match job.retry.run(|| source.facts(&route.schema)).await?.logs_all_columns {
            Some(true) => {}
            Some(false) => inspection.note(
                Level::Error,
                format!("Oracle does not log all columns of {table}, so Debezium sends NULL for the others: {fix}"),
            ),
            None => inspection.note(
                Level::Warning,
                format!("this account cannot see that Oracle logs all columns of {table}: unless it does, {fix}"),
            ),
        }
    }
    Ok(())
}

/// The events from the start of the snapshot must still be there at its end, with as long again to spare.
pub(super) async fn weigh_retention(
    job: &Job,
    trees: &[Arc<Tree>],
    unloaded: &[&Tree],
    inspection: &mut Inspection,
) -> Result<()> {
    let waiting: BTreeSet<&String> =
        unloaded.iter().filter_map(|tree| tree.subscription()).flat_map(|it| &it.topics).collect();
    let snapshot = if waiting.is_empty() { Duration::ZERO } else { expected_length(job, unloaded, inspection).await? };
    for topic in trees.iter().filter_map(|tree| tree.subscription()).flat_map(|it| &it.topics).collect::<BTreeSet<_>>()
    {
        let Some(kept) = job.retry.run(|| job.topics().retention(topic)).await? else { continue };
        // Compaction leaves no error behind. A tree that is loaded is only warned, since to stop it would lose more.
        if kept.is_zero() && waiting.contains(topic) {
            let fix =
                "set its min.compaction.lag.ms and its retention.ms to more than the snapshot or an outage may take";
            inspection.note(Level::Error, format!("topic {topic} may drop an event before it is read: {fix}"));
            continue;
        }
        let why = match waiting.contains(topic) && kept < snapshot * 2 {
            true => format!("the snapshot may take {}", HumanDuration(snapshot)),
            false if kept < LEAST_RETENTION => "an outage may last longer".to_owned(),
            false => continue,
        };
        let fix = "raise its retention.ms, and its min.compaction.lag.ms if it is compacted";
        inspection.note(
            Level::Warning,
            format!("topic {topic} keeps each event for only {}, and {why}: {fix}", HumanDuration(kept)),
        );
    }
    Ok(())
}

async fn expected_length(job: &Job, unloaded: &[&Tree], inspection: &mut Inspection) -> Result<Duration> {
    let Some(source) = &job.source else { return Ok(Duration::ZERO) };
    let (mut read, mut written) = (0, 0);
    for (tree, route) in unloaded.iter().flat_map(|tree| tree.routes.iter().map(move |route| (tree, route))) {
        let Some(rows) = job.retry.run(|| source.facts(&route.schema)).await?.rows else {
            let fault = "has no statistics, so the snapshot's length cannot be compared with Kafka's retention";
            inspection.note(Level::Warning, format!("{} {fault}: gather them", route.schema.table));
            continue;
        };
        read += rows;
        written += if tree.is_mirrored() { rows * 3 } else { rows };
    }
    Ok(Duration::from_secs((written / ASSUMED_RATE).max(job.valve.caps().rows_per_second.map_or(0, |cap| read / cap))))
}
