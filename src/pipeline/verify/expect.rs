//! Reads the source once, and sorts by row key a checksum of what each slot of a family should hold.
//!
//! In the sort a slot is a cell: its qualifier is the route's position among the family's and then the prefix, its
//! timestamp the checksum, and its value the row's identity. Rows that have no place go under a second target.

use super::judge::Judge;
use super::workspace::Step;
use super::{Run, Tally, add};
use crate::halt::{Halt, Result};
use crate::mapping::{CellTime, Reason, Route};
use crate::pipeline::placer::Placer;
use crate::pipeline::sort::{Sorted, Sorter};
use crate::pipeline::{snapshot, spawned};
use crate::state::{Basis, Counts, Mirror};
use futures::StreamExt;
use orcaferry_api::{Chunk, Filter, Kind, Mutation, Row, Select, Target, Value};
use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;
use tokio::runtime::{Handle, RuntimeFlavor};
use tokio::time::Instant;
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

pub const PLACED: u16 = 0;
pub const PLACELESS: u16 = 1;

/// Each save adds a run to the merge, so they come ever more seldom: a kill loses a twentieth of the time so far.
const FIRST_SAVE: Duration = Duration::from_secs(2);

/// A slot's checksum is the wrapping sum of its cells'.
pub fn checksum(route: &Route, qualifier: &[u8], timestamp: i64, value: &[u8]) -> i64 {
    let timestamp = if route.time == CellTime::Clock { 0 } else { timestamp as u64 };
    xxh3_64_with_seed(value, xxh3_64(qualifier) ^ timestamp) as i64
}

pub fn checksum_of(route: &Route, put: &Mutation) -> i64 {
    put.cells().fold(0, |sum, (name, value)| sum.wrapping_add(checksum(route, name, put.timestamp, value)))
}

/// Each value after its length in four bytes, which for any but a present one is all ones.
fn pack(identity: &[&Value], out: &mut Vec<u8>) {
    out.clear();
    for bytes in identity.iter().map(|value| value.bytes()) {
        out.extend_from_slice(&bytes.map_or(u32::MAX, |bytes| bytes.len() as u32).to_ne_bytes());
        out.extend_from_slice(bytes.unwrap_or_default());
    }
}

pub fn unpack(mut packed: &[u8]) -> Row {
    let mut identity = Row::new();
    while let Some((length, rest)) = packed.split_first_chunk() {
        let value = rest.split_at_checked(u32::from_ne_bytes(*length) as usize);
        identity.push(value.map_or(Value::Null, |(bytes, _)| Value::lob(bytes.to_vec())));
        packed = value.map_or(rest, |(_, rest)| rest);
    }
    identity
}

/// Lets the runtime's other tasks go on meanwhile, where it has threads for them.
pub fn blocking<T>(work: impl FnOnce() -> T) -> T {
    if Handle::current().runtime_flavor() == RuntimeFlavor::MultiThread {
        tokio::task::block_in_place(work)
    } else {
        work()
    }
}

async fn chunks(run: &Run, judge: &Judge, route: &Route) -> Result<Vec<Chunk>> {
    let known = |step: &Step| matches!(step, Step::Cut { route: id, .. } if *id == route.id);
    if let Some(Step::Cut { chunks, .. }) = run.workspace.steps.iter().find(|step| known(step)) {
        return Ok(chunks.clone());
    }
    let chunks = match judge.basis {
        Basis::Source => snapshot::cut(&run.job, route).await?.chunks,
        Basis::Mirror => Mirror::chunks(route, 1),
        Basis::Itself => Vec::new(),
    };
    run.workspace.note(&Step::Cut { route: route.id.clone(), chunks: chunks.clone() }).map(|()| chunks)
}

/// Gives the sorted slots, and the source's rows and cells.
pub async fn family(run: &Arc<Run>, target: &Arc<Target>) -> Result<(Sorted, Tally)> {
    let (workspace, mut tally, mut done, mut runs) = (&run.workspace, Tally::new(), BTreeSet::new(), Vec::new());
    for step in &workspace.steps {
        if let Step::Sorted { target: theirs, chunks, tally: counts, runs: more } = step
            && theirs == &**target
        {
            add(&mut tally, counts);
            done.extend(chunks.iter().cloned());
            runs.extend(more.iter().cloned());
        }
    }
    let (mut saved, targets) =
        (runs.len(), [target.clone(), Arc::new(Target { table: String::new(), family: String::new() })]);
    let sorter = Sorter::resume(workspace.runs_of(target)?, run.job.config.sorting.memory, targets.to_vec(), runs);
    let (sorter, mut tasks) = (Arc::new(workspace.checked(sorter)?), Vec::new());
    for (number, judge) in run.judges.iter().enumerate() {
        for route in judge.tree.routes.iter().filter(|route| route.target == *target && run.chosen.contains(&route.id))
        {
            let left = chunks(run, judge, route)
                .await?
                .into_iter()
                .enumerate()
                .filter(|(at, _)| !done.contains(&(route.id.clone(), *at)));
            for (at, chunk) in left {
                let (run, sorter, targets, name, route) =
                    (run.clone(), sorter.clone(), targets.clone(), (route.id.clone(), at), route.index);
                tasks.push(async move {
                    let (judge, mut attempts) = (&run.judges[number], run.job.retry.attempts());
                    loop {
                        match read(&run, judge, &judge.tree.routes[route], &chunk, &sorter, &targets).await? {
                            Ok(counts) => return Ok::<_, Halt>((name, counts)),
                            Err(error) => attempts.failed(error).await?,
                        }
                    }
                });
            }
        }
    }
    let (began, all, mut finished) = (Instant::now(), done.len() + tasks.len(), done.len());
    let (mut reading, mut unsaved, mut due) =
        (spawned(tasks, run.job.pace.workers), (Vec::new(), Tally::new()), began + FIRST_SAVE);
    while let Some(ended) = reading.next().await {
        if let Ok(((id, at), counts)) = &ended {
            unsaved.0.push((id.clone(), *at));
            *unsaved.1.entry(id.clone()).or_default() += *counts;
            *tally.entry(id.clone()).or_default() += *counts;
            finished += 1;
        }
        let is_last = ended.is_err() || (finished == all && saved > 0);
        if (is_last || Instant::now() >= due) && !unsaved.0.is_empty() {
            let (runs, (chunks, tally)) =
                (workspace.checked(blocking(|| sorter.save(saved)))?, std::mem::take(&mut unsaved));
            (saved, due) = (saved + runs.len(), Instant::now() + FIRST_SAVE.max(began.elapsed() / 20));
            workspace.note(&Step::Sorted { target: (**target).clone(), chunks, tally, runs })?;
            tracing::info!("{target}: read {finished} of {all} chunks of the source");
        }
        ended?;
    }
    Ok((blocking(|| Arc::into_inner(sorter).expect("every task has ended").finish()), tally))
}

/// The inner error broke the read, which may be made again.
async fn read(
    run: &Run,
    judge: &Judge,
    route: &Route,
    chunk: &Chunk,
    sorter: &Sorter,
    targets: &[Arc<Target>; 2],
) -> Result<orcaferry_api::Result<Counts>> {
    let (job, mut counts, mut packed) = (&judge.job, Counts::default(), Vec::new());
    let position =
        run.layout.routes_into(&route.target).iter().position(|other| other.id == route.id).expect("it is one of them");
    let mut stream = job.read(Select {
        schema: route.schema.clone(),
        columns: route.read.clone(),
        filter: Filter::Chunk(chunk.clone()),
    })?;
    while let Some(rows) = job.retry.unless_stopped(stream.next()).await? {
        let rows = match rows {
            Ok(rows) => rows,
            Err(error) => return Ok(Err(error)),
        };
        let places = Placer::new(job, &judge.tree).places(route, &rows.iter().collect::<Vec<_>>()).await?;
        let slot = |(row, place): (&Row, Result<crate::mapping::Place, _>)| {
            pack(&route.identity.iter().map(|&at| &row[at]).collect::<Vec<_>>(), &mut packed);
            let (mut slot, prefix) = match place.and_then(|place| Ok((route.put(row, &place, 0)?, place.prefix))) {
                Ok((put, prefix)) => {
                    counts.cells += put.cell_count() as u64;
                    let sum = checksum_of(route, &put);
                    (
                        Mutation::new(
                            &targets[usize::from(PLACED)],
                            Kind::Put,
                            put.row(),
                            sum,
                            16 + prefix.len() + packed.len(),
                        ),
                        prefix,
                    )
                }
                Err(_) => {
                    counts.unmappable += 1;
                    let key = xxh3_64(&packed).to_be_bytes();
                    (Mutation::new(&targets[usize::from(PLACELESS)], Kind::Put, &key, 0, 0), Vec::new())
                }
            };
            slot.push(&(position as u16).to_be_bytes(), &prefix, &packed);
            slot
        };
        let wanted = rows.iter().zip(places).filter(|(_, place)| place.as_ref().err().is_none_or(Reason::is_letter));
        let slots: Vec<Mutation> = wanted.map(slot).collect();
        counts.rows += slots.len() as u64;
        run.workspace.checked(blocking(|| sorter.add(&slots)))?;
    }
    Ok(Ok(counts))
}
