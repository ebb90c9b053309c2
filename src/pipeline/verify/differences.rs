//! Counts, reports and repairs the differences that have been found.

use super::judge::{self, Fault, Judge, Verdict};
use super::workspace::{Found, Step};
use super::{Ceiling, Options, Run, Tally};
use crate::halt::Result;
use crate::mapping::Route;
use crate::pipeline::sight;
use crate::state::Slot;
use crate::words::{counted, number, text};
use orcaferry_api::Value;
use serde::Serialize;
use std::collections::BTreeMap;

type ByTree<'a> = Vec<(&'a Judge, Vec<Slot>)>;

/// More than this is likelier a wrong source or config than damage.
const USUAL_CEILING: u64 = 1000;
const SLOTS_A_BATCH: usize = 20_000;

/// One cell that is not as it should be, or one row that has neither cells nor a dead letter.
#[derive(Default, Serialize)]
pub struct Difference {
    /// `missing`, `extra`, `different`, `wrong_timestamp` or `unowned`.
    pub kind: &'static str,
    pub route: Option<String>,
    pub table: String,
    pub family: String,
    pub key: Option<String>,
    pub qualifier: Option<String>,
    pub identity: Option<BTreeMap<String, Option<String>>>,
    pub expected: Option<String>,
    pub found: Option<String>,
    pub expected_timestamp: Option<i64>,
    pub found_timestamp: Option<i64>,
}

impl Difference {
    /// For the slot as a whole.
    pub fn at(kind: &'static str, route: &Route, slot: &Slot) -> Self {
        Self {
            kind,
            route: Some(route.name.clone()),
            table: route.target.table.clone(),
            family: route.target.family.clone(),
            key: (!slot.key.is_empty()).then(|| text(&slot.key)),
            identity: slot.identity.as_ref().map(|identity| route.show_identity(identity)),
            ..Self::default()
        }
    }

    fn of(route: &Route, slot: &Slot, fault: &Fault) -> Self {
        let show = |value: &[u8]| fault.column.map(|column| route.show(column, value));
        Self {
            qualifier: fault.column.map(|column| text(&route.qualifier(&slot.prefix, column))),
            expected: fault.wanted.as_ref().and_then(|(_, value)| show(value)),
            found: fault.found.as_ref().and_then(|(_, value)| show(value)),
            expected_timestamp: fault.wanted.as_ref().and_then(|(time, _)| *time),
            found_timestamp: fault.found.as_ref().map(|(time, _)| *time),
            ..Self::at(fault.kind(), route, slot)
        }
    }
}

/// The findings, a bounded number at a time.
struct Batches<'a, I> {
    run: &'a Run,
    found: I,
}

impl<'a, I: Iterator<Item = std::io::Result<Found>>> Batches<'a, I> {
    /// By tree. `unowned` is told of the cells that no route owns.
    fn next(&mut self, mut unowned: impl FnMut(Difference) -> Result<()>) -> Result<Option<ByTree<'a>>> {
        let (mut trees, mut any): (Vec<_>, _) =
            (self.run.judges.iter().map(|judge| (judge, Vec::new())).collect(), false);
        for found in self.found.by_ref().take(SLOTS_A_BATCH) {
            any = true;
            match self.run.workspace.checked(found)? {
                Found::Slot(named) => {
                    trees.iter_mut().for_each(|(judge, slots)| slots.extend(named.within(&judge.tree)))
                }
                Found::Unowned { target, key, qualifier } => {
                    let [key, qualifier] =
                        [key, qualifier].map(|bytes: Value| Some(text(bytes.bytes().unwrap_or_default())));
                    unowned(Difference {
                        kind: "unowned",
                        table: target.table,
                        family: target.family,
                        key,
                        qualifier,
                        ..Difference::default()
                    })?;
                }
            }
        }
        trees.retain(|(_, slots)| !slots.is_empty());
        Ok(any.then_some(trees))
    }
}

/// Adds the findings to the tally: those `of_ranges`, or the others. Gives why it did not repair, if it should have.
pub async fn conclude(
    run: &Run,
    options: &mut Options<'_>,
    of_ranges: bool,
    tally: &mut Tally,
) -> Result<Option<String>> {
    let mut batches = Batches { run, found: run.workspace.found(of_ranges)? };
    let mut tell = |difference| options.witness.as_mut().map_or(Ok(()), |witness| witness(difference));
    while let Some(trees) = batches.next(&mut tell)? {
        for (judge, slots) in trees {
            for (route, piece) in sight::pieces(&judge.tree, &slots) {
                let piece: Vec<&Slot> = piece.into_iter().map(|(_, slot)| slot).collect();
                for (slot, faults) in
                    piece.iter().zip(run.job.retry.unless_stopped(judge.faults(route, &piece)).await??)
                {
                    *tally.entry(route.id.clone()).or_default() += judge::count(&faults);
                    faults.iter().try_for_each(|fault| tell(Difference::of(route, slot, fault)))?;
                }
            }
        }
    }
    let Some(ceiling) = options.repair.filter(|_| tally.values().any(|counts| counts.differing > 0)) else {
        return Ok(None);
    };
    if let Some(refusal) = refusal(run, ceiling, tally).await? {
        return run.workspace.note(&Step::Refused).map(|()| Some(refusal));
    }
    let (mut batches, mut left) =
        (Batches { run, found: run.workspace.found(of_ranges)? }, BTreeMap::<&String, u64>::new());
    while let Some(trees) = batches.next(|_| Ok(()))? {
        for (judge, slots) in trees {
            run.job.state().file_repairs(&judge.tree, &slots).await?;
            judge.catch_up.with_feed().await?;
            for (slot, verdict) in slots.iter().zip(judge.verdicts(&slots).await?) {
                *left.entry(&judge.tree.routes[slot.route].id).or_default() +=
                    u64::from(matches!(verdict, Verdict::Differs | Verdict::Waiting));
            }
        }
    }
    tally
        .iter_mut()
        .for_each(|(id, counts)| counts.repaired = counts.differing.saturating_sub(left.get(id).copied().unwrap_or(0)));
    Ok(None)
}

async fn refusal(run: &Run, Ceiling(given): Ceiling, tally: &Tally) -> Result<Option<String>> {
    let (mut rows, mut shared) = (0, None);
    for route in run.routes().map(|(judge, at)| &judge.tree.routes[at]) {
        let erasing = tally.get(&route.id).map_or(0, |counts| counts.with_extra);
        if erasing > 0 && run.job.state().claim_on(&route.target).await?.is_some_and(|claim| claim.shared) {
            shared = Some(&route.target);
        }
        rows += erasing;
    }
    let why = match (given, shared) {
        (None, Some(target)) => format!("and {target} also holds rows that are not this job's"),
        _ if rows <= given.unwrap_or(USUAL_CEILING) => return Ok(None),
        _ => format!("which is more than {}", number(given.unwrap_or(USUAL_CEILING))),
    };
    let fix = format!("look at them with --report FILE, and then pass --max-deletions {rows}");
    Ok(Some(format!(
        "Nothing was repaired: it would erase cells of {}, {why}. If that is meant, {fix}.",
        counted(rows, "row")
    )))
}
