//! Claims one chunk, copies it, and marks it done.

use super::Progress;
use super::bulk::{self, Round};
use super::crew::Worker;
use super::prepare::Loading;
use crate::halt::{Halt, Result};
use crate::health::drift::{self, Remedy};
use crate::job::Job;
use crate::mapping::{Cause, Route, pick};
use crate::pipeline::placer::Placer;
use crate::pipeline::writer::{file_if_lapsed, write};
use crate::state::{ChunkState, Entry, Image, Letter, Life, Mirror, Stored, claims};
use futures::StreamExt;
use orcaferry_api::{Error, Filter, Kind, Mutation, Next, Row, Rows, Select};
use std::sync::Arc;
use std::time::Duration;
use tokio::time::Instant;

/// The bytes of mapped rows that all workers together hold. Each fills one batch while another is written. Large
/// batches reach each region as long sorted runs, which is what costs the server least.
const MEMORY: usize = 96 << 20;

/// A sort gains nothing from large batches.
const SORTED_BATCH: usize = 1 << 20;

/// A slow source still shows progress this often.
const LONGEST_FILL: Duration = Duration::from_secs(2);

pub struct Task {
    pub loading: Arc<Loading>,
    pub route: usize,
    pub index: usize,
    /// The chunk's record when it was found free.
    pub from: Option<Stored<ChunkState>>,
}

#[derive(Default)]
struct Batch {
    puts: Vec<Mutation>,
    /// The row of each put.
    images: Vec<Image>,
    letters: Vec<Letter>,
    /// The rows of the letters, and all ancestors.
    other_images: Vec<Image>,
    /// What goes into the mirror instead.
    entries: Vec<Mutation>,
    claims: Vec<Mutation>,
    /// What goes into a bulk load instead of either.
    sorted: Vec<Mutation>,
    rows: u64,
    left_out: u64,
    bytes: usize,
}

impl Batch {
    fn claim(&mut self, job: &Job, route: &Route, row: &Row, timestamp: i64) {
        if let Some(place) = route.claim(row) {
            let claim = claims::mutation(job, route, Kind::Put, &place.key, &pick(row, &route.identity), timestamp);
            self.bytes += claim.memory();
            self.claims.push(claim);
        }
    }

    fn enter(&mut self, mirror: &Mirror, route: &Route, row: Row, timestamp: i64) {
        let (image, identity) = (Image::of(route, &row), pick(&row, &route.identity));
        let (mut entry, first) = (Entry { life: Life::Live(row), ..Entry::default() }, self.entries.len());
        let put = mirror.put(route, &identity, &mut entry, timestamp, &mut self.entries);
        self.entries.push(put);
        self.bytes += image.memory() + self.entries[first..].iter().map(Mutation::memory).sum::<usize>();
        self.other_images.push(image);
    }
}

/// How the filling of a batch ended.
enum Filled {
    More,
    Last,
    Broken(Error),
}

#[derive(Clone, Copy)]
struct Copier<'a> {
    job: &'a Job,
    worker: &'a Worker,
    loading: &'a Loading,
    route: &'a Route,
    from_source: bool,
    /// The mirror, if the chunk fills it.
    filling: Option<&'a Mirror>,
    /// Whether the chunk is read before any cell is written: for the mirror, or for its claims.
    preparing: bool,
    round: Option<&'a Round>,
}

/// A chunk whose rows have all been read.
pub struct Read {
    task: Task,
    claim: Stored<ChunkState>,
    rows: u64,
}

impl Read {
    /// Only once HBase has them all.
    pub async fn mark_done(self, job: &Job, progress: &Progress) -> Result<()> {
        let (Self { claim, rows, .. }, route) = (&self, &self.task.loading.tree.routes[self.task.route]);
        job.state().set_chunk(route, self.task.index, Some(claim), ChunkState::Done { rows: *rows }).await?;
        progress.close(route, *rows, true);
        job.metrics().set_chunks(&route.name, progress.advance(route, 1));
        Ok(())
    }
}

impl Task {
    /// With a `round`, the rows only go into its sort, and the chunk is left for it to mark.
    pub async fn run(self, job: Job, worker: Arc<Worker>, round: Option<Arc<Round>>) -> Result<()> {
        let (tree, state, progress) = (&self.loading.tree, job.state(), &worker.progress);
        let route = &tree.routes[self.route];
        if round.as_ref().is_some_and(|round| round.is_full()) {
            return Ok(());
        }
        job.unpaused(tree).await?;
        let _turn = job.retry.unless_stopped(worker.turn()).await?;
        job.retry.unless_stopped(worker.lease.hold(&job)).await??;
        if let Some(ChunkState::Running { worker: former }) = self.from.as_ref().map(|stored| &stored.record) {
            bulk::sweep(&job, former).await?;
        }
        let ours = ChunkState::Running { worker: worker.id.clone() };
        let claim = state.set_chunk(route, self.index, self.from.as_ref(), ours.clone()).await?;
        // After the claim, so that a reload either sees the claim or is seen.
        if claim.record != ours || !self.loading.goes_on(&job).await? {
            return Ok(());
        }
        if self.from.is_none() {
            job.metrics().set_chunks(&route.name, progress.advance(route, 0));
        }
        round.iter().for_each(|round| round.count_chunk());
        let mirror = Mirror::of(&job, tree).for_claim(&worker.id, self.index);
        let (from_source, preparing) =
            (self.index < self.loading.plans[self.route].of_source, self.loading.prepares(self.route, self.index));
        let copy = Copier {
            job: &if from_source { job.clone() } else { mirror.view(&job) },
            worker: &worker,
            loading: &self.loading,
            route,
            from_source,
            preparing,
            filling: (from_source && tree.is_mirrored()).then_some(&mirror),
            round: round.as_deref(),
        };
        let mut attempts = job.retry.attempts();
        let rows = loop {
            let mut rows = 0;
            let Some(error) = copy.attempt(self.index, &mut rows).await? else { break rows };
            progress.close(route, rows, false);
            if error.next == Next::Stale {
                return drift::mark_stale(&job, tree, &self.loading.record, &error.to_string(), Remedy::Reload)
                    .await
                    .map(drop);
            }
            // Rows come in no order, so there is no place to go on from.
            attempts.failed(error).await?;
        };
        let read = Read { task: self, claim, rows };
        match round {
            Some(round) => round.keep(read),
            None => read.mark_done(&job, progress).await?,
        }
        Ok(())
    }
}

impl Copier<'_> {
    /// Gives the error that broke the read, if one did.
    async fn attempt(&self, index: usize, rows: &mut u64) -> Result<Option<Error>> {
        let filter = Filter::Chunk(self.loading.plans[self.route.index].chunks[index].clone());
        let columns = if self.preparing && self.filling.is_none() { &self.route.placing } else { &self.route.read };
        let mut stream =
            self.job.read(Select { schema: self.route.schema.clone(), columns: columns.clone(), filter })?;
        let (mut batch, mut filled) = self.fill(&mut stream).await?;
        loop {
            match filled {
                Filled::Broken(error) => return Ok(Some(error)),
                Filled::Last => return self.store(batch, rows).await.map(|()| None),
                Filled::More => {
                    // Neither may cut the other short: a write must be seen to its end.
                    let (stored, next) = futures::join!(self.store(batch, rows), self.fill(&mut stream));
                    (batch, filled) = stored.and(next)?;
                }
            }
        }
    }

    async fn fill(&self, stream: &mut Rows) -> Result<(Batch, Filled)> {
        let (job, route, began, mut batch) = (self.job, self.route, Instant::now(), Batch::default());
        let room = if self.round.is_some() { SORTED_BATCH } else { MEMORY / job.pace.workers / 2 };
        while batch.bytes < room && began.elapsed() < LONGEST_FILL {
            job.unpaused(&self.loading.tree).await?;
            let rows = match job.retry.unless_stopped(stream.next()).await? {
                Some(Ok(rows)) => rows,
                Some(Err(error)) => return Ok((batch, Filled::Broken(error))),
                None => return Ok((batch, Filled::Last)),
            };
            batch.rows += rows.len() as u64;
            if self.preparing {
                let time = self.loading.record.base_time;
                for row in rows {
                    batch.claim(job, route, &row, time);
                    self.filling.into_iter().zip([row]).for_each(|(mirror, row)| batch.enter(mirror, route, row, time));
                }
                continue;
            }
            let mut placer = Placer::new(job, &self.loading.tree);
            for (row, put) in rows.iter().zip(placer.puts(route, &rows, self.loading.record.base_time).await?) {
                let put = match put {
                    Ok(put) if self.round.is_some() && bulk::takes(&put) => {
                        batch.bytes += put.memory();
                        batch.sorted.push(put);
                        continue;
                    }
                    Err(reason) if !reason.is_letter() => {
                        batch.left_out += 1;
                        continue;
                    }
                    other => other,
                };
                let image = Image::of(route, row);
                batch.bytes += image.memory() + put.as_ref().map_or(image.memory(), Mutation::memory);
                match put {
                    Ok(put) => {
                        batch.puts.push(put);
                        batch.images.push(image);
                    }
                    Err(reason) => {
                        batch.letters.push(Letter { identity: pick(row, &route.identity), reason });
                        batch.other_images.push(image);
                    }
                }
            }
            batch.bytes += placer.ancestors.iter().map(Image::memory).sum::<usize>();
            batch.other_images.append(&mut placer.ancestors);
        }
        Ok((batch, Filled::More))
    }

    async fn store(&self, batch: Batch, rows: &mut u64) -> Result<()> {
        let (Self { job, route, .. }, lease) = (*self, &self.worker.lease);
        write(job, lease, &batch.claims.iter().collect::<Vec<_>>()).await?.all()?;
        let Batch {
            puts,
            mut images,
            mut letters,
            mut other_images,
            mut entries,
            mut sorted,
            rows: count,
            left_out,
            ..
        } = batch;
        if let Some(round) = self.round {
            sorted.append(&mut entries);
            round.add(job, sorted).await?;
        }
        let stored = async {
            for (at, error) in write(job, lease, &puts.iter().collect::<Vec<_>>()).await?.rejected() {
                let identity = pick(&images[at].row(route), &route.identity);
                letters.push(Letter { identity, reason: Cause::Rejected.of(&*error.message) });
            }
            let records: Vec<_> = letters
                .iter()
                .map(|letter| job.state().put_letter(route, letter, self.loading.record.base_time))
                .collect();
            write(job, lease, &records.iter().chain(&entries).collect::<Vec<_>>()).await?.all()
        };
        let ended: Result<(), Halt> = stored.await;
        images.append(&mut other_images);
        file_if_lapsed(job, lease, &self.loading.tree, &images, ended).await?;
        if let Some(first) = letters.first() {
            tracing::warn!(route = route.name, new = letters.len(), "dead letters, the first because {}", first.reason);
        }
        *rows += count;
        self.worker.progress.wrote(route, count, self.from_source && self.preparing == self.filling.is_some());
        if !self.preparing {
            job.metrics().count_snapshot_rows(&route.name, count - left_out - letters.len() as u64);
        }
        Ok(())
    }
}
