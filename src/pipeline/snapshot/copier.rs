//! Reads one chunk, and writes one batch of it while it fills the next.

use super::bulk::{self, Round};
use super::crew::Worker;
use super::prepare::Loading;
use crate::halt::{Halt, Result};
use crate::job::Job;
use crate::mapping::{Cause, Route, pick};
use crate::pipeline::placer::Placer;
use crate::pipeline::writer::{file_if_lapsed, write};
use crate::state::{Entry, Image, Letter, Life, Mirror, claims};
use futures::StreamExt;
use orcaferry_api::{Error, Filter, Kind, Mutation, Row, Rows, Select};
use std::time::Duration;
use tokio::time::Instant;

/// The bytes of mapped rows that all workers together hold. Each fills one batch while another is written. Large
/// batches reach each region as long sorted runs, which is what costs the server least.
const MEMORY: usize = 96 << 20;

/// A sort gains nothing from large batches.
const SORTED_BATCH: usize = 1 << 20;

/// A slow source still shows progress this often.
const LONGEST_FILL: Duration = Duration::from_secs(2);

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
    /// Both go before all else.
    claims: Vec<Mutation>,
    markers: Vec<Mutation>,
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

    fn erase_nulls(&mut self, route: &Route, row: &Row, put: &Mutation) {
        let mut marker = Mutation::new(&route.target, Kind::Erase, put.row(), put.timestamp, 0);
        let nulls = route.cells.iter().filter(|&&at| row[at].bytes().is_none());
        nulls.for_each(|&at| marker.push(b"", route.schema.columns[at].name.as_bytes(), b""));
        self.bytes += marker.memory();
        self.markers.extend((marker.cell_count() > 0).then_some(marker));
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
pub struct Copier<'a> {
    pub job: &'a Job,
    pub worker: &'a Worker,
    pub loading: &'a Loading,
    pub route: &'a Route,
    pub from_source: bool,
    /// The mirror, if the chunk fills it.
    pub filling: Option<&'a Mirror>,
    /// Whether the chunk is read before any cell is written: for the mirror, or for its claims.
    pub preparing: bool,
    pub round: Option<&'a Round>,
}

impl Copier<'_> {
    /// Gives the error that broke the read, if one did.
    pub async fn attempt(&self, index: usize, rows: &mut u64) -> Result<Option<Error>> {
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
                if let Some(put) = put.as_ref().ok().filter(|_| job.pace.erases_nulls) {
                    batch.erase_nulls(route, row, put);
                }
                let put = match put {
                    Ok(put) if put.cell_count() == 0 => continue,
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
        write(job, lease, &batch.claims.iter().chain(&batch.markers).collect::<Vec<_>>()).await?.all()?;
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
