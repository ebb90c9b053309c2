//! The snapshot by bulk load, in rounds: the rows of many chunks are sorted, written as one file for each region and
//! family, and loaded. Only then are those chunks done.
//!
//! A file that is loaded after the sync has begun would bring old rows back, and a worker can be paused just before it
//! asks for the load. So where its files are is recorded first, and whoever takes over its chunks removes them.

mod files;

use super::chunk::Read;
use super::crew::Worker;
use crate::config::{Sorting, Staging};
use crate::halt::{Halt, Result};
use crate::job::Job;
use crate::pipeline::sort::{Sorted, Sorter, spill_failed};
use crate::state::Staged;
use files::Loader;
use futures::future::try_join_all;
use orcaferry_api::{Bulk, Mutation};
use std::collections::BTreeSet;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::Duration;

/// Each round adds a file to every region, and HBase holds writes back at 16. Each is also what a crash can lose.
const ROUNDS: usize = 12;
const LEAST_ROUND_CHUNKS: usize = 25;

/// A load checks no cell's size. A row that may be over HBase's default limit is put, so that the server decides.
const MOST_ROW_BYTES: usize = 9 << 20;

/// How long a worker that fails or is told to stop tries to remove its files. A successor does otherwise.
const CLEARING: Duration = Duration::from_secs(10);

pub fn takes(put: &Mutation) -> bool {
    put.cell_bytes() <= MOST_ROW_BYTES
}

pub struct Round {
    staging: Staging,
    sorter: Arc<Sorter>,
    most_chunks: usize,
    most_bytes: u64,
    chunks: AtomicUsize,
    read: Mutex<Vec<Read>>,
}

async fn blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    tokio::task::spawn_blocking(work).await.unwrap_or_else(|bug| std::panic::resume_unwind(bug.into_panic()))
}

/// The bytes that are free for the sort. Fails if it cannot write there.
pub fn spill_room(sorting: &Sorting) -> Result<u64> {
    let look = || Ok(rustix::fs::fstatvfs(tempfile::tempfile_in(&sorting.spill)?)?);
    look().map(|disk| disk.f_bavail.saturating_mul(disk.f_frsize)).map_err(|why| spill_failed(sorting, &why))
}

impl Round {
    /// `chunks` is the number in the whole snapshot.
    pub fn new(staging: &Staging, sorting: &Sorting, chunks: usize) -> Result<Self> {
        Ok(Self {
            sorter: Arc::new(Sorter::new(&sorting.spill, sorting.memory).map_err(|why| spill_failed(sorting, &why))?),
            most_chunks: staging.round_chunks.unwrap_or(chunks.div_ceil(ROUNDS).max(LEAST_ROUND_CHUNKS)),
            // The chunks that have begun by then must fit too.
            most_bytes: staging.spill_bytes.min(spill_room(sorting)? / 2).max(1),
            staging: staging.clone(),
            chunks: AtomicUsize::new(0),
            read: Mutex::default(),
        })
    }

    /// Whether no further chunk should begin.
    pub fn is_full(&self) -> bool {
        self.chunks.load(Relaxed) >= self.most_chunks || self.sorter.spilled_bytes() >= self.most_bytes
    }

    pub fn count_chunk(&self) {
        self.chunks.fetch_add(1, Relaxed);
    }

    pub async fn add(&self, job: &Job, puts: Vec<Mutation>) -> Result<()> {
        let sorter = self.sorter.clone();
        blocking(move || sorter.add(&puts)).await.map_err(|why| spill_failed(&job.config.sorting, &why))
    }

    pub fn keep(&self, read: Read) {
        self.read.lock().unwrap().push(read);
    }

    pub async fn load(self, job: &Job, worker: &Worker) -> Result<()> {
        let Self { staging, sorter, read, .. } = self;
        let sorted = blocking(|| Arc::into_inner(sorter).expect("every task has ended").finish()).await;
        if !sorted.targets.is_empty() {
            load(job, worker, &staging, sorted).await?;
        }
        worker.lease.hold(job).await?;
        let read = read.into_inner().unwrap();
        try_join_all(read.into_iter().map(|chunk| chunk.mark_done(job, &worker.progress))).await.map(drop)
    }
}

fn bulk_of(job: &Job) -> Result<&Arc<dyn Bulk>> {
    job.bulk.as_ref().ok_or_else(|| Halt::Usage("a bulk load needs an hbase:// url".into()))
}

async fn load(job: &Job, worker: &Worker, staging: &Staging, sorted: Sorted) -> Result<()> {
    let (bulk, tables) = (bulk_of(job)?, sorted.targets.iter().map(|target| &target.table).collect::<BTreeSet<_>>());
    let tickets = try_join_all(tables.into_iter().map(|table| job.retry.run(|| bulk.ticket(table)))).await?;
    let staged = Staged { folder: format!("{}/{}-{}", staging.url, job.name, worker.id), tickets };
    job.state().set_staged(&worker.id, Some(&staged)).await?;

    let loader = Loader::new(job, bulk, &worker.lease, staging, &staged, sorted);
    let loaded = job.retry.unless_stopped(loader.run()).await.flatten();
    // A call that went unanswered can load its file until that is removed.
    if loaded.is_ok() {
        return clear(job, &worker.id, &staged).await;
    }
    let _ = tokio::time::timeout(CLEARING, clear(&job.unstoppable(), &worker.id, &staged)).await;
    loaded
}

async fn clear(job: &Job, worker: &str, staged: &Staged) -> Result<()> {
    let bulk = bulk_of(job)?;
    job.retry.run(|| bulk.clear(&staged.folder, &staged.tickets)).await?;
    job.state().set_staged(worker, None).await
}

/// Removes the files of a worker that has lost its lease. It must precede the claim on any of its chunks.
pub async fn sweep(job: &Job, worker: &str) -> Result<()> {
    match job.state().staged(worker).await? {
        Some(staged) => clear(job, worker, &staged).await,
        None => Ok(()),
    }
}
