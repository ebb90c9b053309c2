//! The right to write, held by one process at a time.
//!
//! No wall clocks are compared. A holder sends writes only until one lease period after it *began* its last successful
//! renewal. A successor takes over only after it has *seen* the record unchanged for that period plus the time in which
//! an unanswered write can still land. A holder that leaves with nothing in flight says so, and nobody waits.
//!
//! The lease also carries the clock for cells without a business time. The holder ticks only up to the recorded
//! ceiling and its successor starts above it, so timestamps rise whatever the hosts' clocks say.

use super::{State, Stored};
use crate::halt::{Halt, Result};
use crate::job::Job;
use crate::mapping::Tree;
use orcaferry_api::Partition;
use serde::{Deserialize, Serialize};
use std::sync::Arc;
use std::sync::atomic::{AtomicI64, AtomicU64, AtomicUsize, Ordering::SeqCst};
use std::time::Duration;
use tokio::sync::watch;
use tokio::time::Instant;
use tokio_util::task::AbortOnDropHandle;

const LOOK_EVERY: Duration = Duration::from_millis(250);
const RELEASE_PATIENCE: Duration = Duration::from_secs(3);

#[derive(Clone, Debug)]
pub enum LeaseName {
    /// The sync of the tree with this root id and this name.
    Tree { id: String, name: String },
    /// One partition of the flat tree with this root id.
    Partition { id: String, partition: Partition },
    /// One snapshot process's claim on its chunks.
    Worker(String),
}

impl LeaseName {
    pub fn of(tree: &Tree) -> Self {
        Self::Tree { id: tree.root().id.clone(), name: tree.name().to_owned() }
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct LeaseRecord {
    /// `None` once nothing that the last holder sent can still land.
    pub holder: Option<String>,
    renewals: u64,
    /// How long the record must stay unchanged before another process may take it.
    silence_ms: u64,
    #[serde(deserialize_with = "super::plausible")]
    pub ceiling: i64,
    /// So that a successor knows its lag even when it cannot reach the source.
    pub synced_until: Option<i64>,
    /// The rows of a snapshot worker's chunks that are not done yet, for the others to show.
    pub rows_in_hand: u64,
}

impl State<'_> {
    fn lease_key(&self, name: &LeaseName) -> Vec<u8> {
        match name {
            LeaseName::Tree { id, .. } => self.key("lease", &[id]),
            LeaseName::Partition { id, partition } => {
                self.key("lease", &[id, &partition.topic, &partition.number.to_string()])
            }
            LeaseName::Worker(id) => self.key("worker", &[id]),
        }
    }

    pub async fn lease(&self, name: &LeaseName) -> Result<Option<Stored<LeaseRecord>>> {
        self.read(&self.lease_key(name)).await
    }

    /// The snapshot workers that hold their leases, each with its rows in hand.
    pub async fn workers(&self) -> Result<Vec<(String, u64)>> {
        let mut workers = Vec::new();
        let note = |id: &[u8], Stored { record, .. }: Stored<LeaseRecord>| {
            workers.extend(record.holder.map(|_| (String::from_utf8_lossy(id).into_owned(), record.rows_in_hand)));
        };
        self.each(&self.key("worker", &[""]), note).await?;
        Ok(workers)
    }

    /// Those that there have been for the partitions of the tree with this root id.
    pub async fn partition_leases(&self, id: &str) -> Result<Vec<LeaseName>> {
        let mut names = Vec::new();
        let name = |rest: &[u8]| {
            let (topic, number) = str::from_utf8(rest).ok()?.split_once('/')?;
            Some(LeaseName::Partition {
                id: id.into(),
                partition: Partition { topic: topic.into(), number: number.parse().ok()? },
            })
        };
        self.each(&self.key("lease", &[id, ""]), |rest, _: Stored<LeaseRecord>| names.extend(name(rest))).await?;
        Ok(names)
    }

    /// Whether someone has the lease of the tree with this root id, or of one of its partitions.
    pub async fn is_leased(&self, id: &str) -> Result<bool> {
        let whole: Option<Stored<LeaseRecord>> = self.read(&self.key("lease", &[id])).await?;
        let mut leased = whole.is_some_and(|lease| lease.record.holder.is_some());
        let note = |_: &[u8], lease: Stored<LeaseRecord>| leased |= lease.record.holder.is_some();
        self.each(&self.key("lease", &[id, ""]), note).await?;
        Ok(leased)
    }
}

/// Someone else's lease, as seen over time.
#[derive(Default)]
pub struct Watch(Option<(Stored<LeaseRecord>, Instant)>);

impl Watch {
    /// Looks once, and ends the lease if its holder has been silent for long enough. Gives whether it is free.
    pub async fn is_free(&mut self, state: State<'_>, name: &LeaseName) -> Result<bool> {
        let Some(now) = state.lease(name).await? else { return Ok(true) };
        self.0.take_if(|(seen, _)| seen.bytes != now.bytes);
        let (seen, since) = self.0.get_or_insert_with(|| (now, Instant::now()));
        if seen.record.holder.is_some() && since.elapsed() >= Duration::from_millis(seen.record.silence_ms) {
            let ended = LeaseRecord { holder: None, ..seen.record.clone() };
            *seen = state.swap(&state.lease_key(name), Some(seen), ended).await?;
            *since = Instant::now();
        }
        Ok(seen.record.holder.is_none())
    }

    /// Waits until each of the leases has been seen free, and gives the highest tick that any has had.
    pub async fn outwait(job: &Job, names: &[LeaseName]) -> Result<i64> {
        let outwait = |name| async move {
            let mut watch = Self::default();
            while !watch.is_free(job.state(), name).await? {
                job.retry.sleep(LOOK_EVERY).await?;
            }
            Ok::<_, Halt>(watch.0.map_or(0, |(seen, _)| seen.record.ceiling))
        };
        let ceilings = futures::future::try_join_all(names.iter().map(outwait).collect::<Vec<_>>()).await?;
        Ok(ceilings.into_iter().max().unwrap_or(0))
    }
}

#[derive(Clone, Copy)]
struct Term {
    until: Instant,
    ceiling: i64,
}

struct Holder {
    job: Job,
    name: LeaseName,
    id: String,
    last_tick: AtomicI64,
    rows_in_hand: AtomicU64,
}

impl Holder {
    fn holds(&self, stored: &Stored<LeaseRecord>) -> bool {
        stored.record.holder.as_ref() == Some(&self.id)
    }

    fn synced_until(&self, before: &LeaseRecord) -> Option<i64> {
        let LeaseName::Tree { name, .. } = &self.name else { return None };
        self.job.metrics().synced_until(name).or(before.synced_until)
    }

    /// Writes the record as ours, unless it has changed. Gives the record that stands, and the term if it is that one.
    async fn renew(&self, from: Option<&Stored<LeaseRecord>>) -> Result<(Stored<LeaseRecord>, Option<Term>)> {
        let (job, before) = (&self.job, from.map(|stored| stored.record.clone()).unwrap_or_default());
        let (period, began) = (job.pace.lease, Instant::now());
        let record = LeaseRecord {
            holder: Some(self.id.clone()),
            renewals: before.renewals + 1,
            silence_ms: (period + job.store.landing_window()).as_millis() as u64,
            ceiling: before.ceiling.max(self.last_tick.load(SeqCst).max((job.wall)()) + period.as_millis() as i64),
            synced_until: self.synced_until(&before),
            rows_in_hand: self.rows_in_hand.load(SeqCst),
        };
        let term = Term { until: began + period, ceiling: record.ceiling };
        let stands = job.state().swap(&job.state().lease_key(&self.name), from, record).await?;
        let ours = self.holds(&stands);
        Ok((stands, ours.then_some(term)))
    }

    async fn keep(&self, mut stored: Stored<LeaseRecord>, terms: &watch::Sender<Result<Term>>) -> Result<()> {
        loop {
            let until = terms.borrow().clone()?.until;
            tokio::time::sleep(until.saturating_duration_since(Instant::now() + self.job.pace.lease * 3 / 4)).await;
            let term;
            (stored, term) = self.renew(Some(&stored)).await?;
            terms.send_replace(Ok(term.ok_or(Halt::LeaseLost)?)).ok();
        }
    }
}

pub struct Lease {
    holder: Arc<Holder>,
    terms: watch::Receiver<Result<Term>>,
    /// Writes that were begun and may still land.
    in_flight: AtomicUsize,
    keeper: AbortOnDropHandle<()>,
}

impl Lease {
    /// Waits until the lease is free, and takes it. Its clock will start above `floor`.
    pub async fn acquire(job: &Job, name: LeaseName, floor: i64) -> Result<Self> {
        let id = format!("{:016x}", fastrand::u64(..));
        let mut holder = Holder { job: job.clone(), name, id, last_tick: floor.into(), rows_in_hand: 0.into() };
        let (mut watch, mut told) = (Watch::default(), false);
        let (stored, term) = loop {
            if watch.is_free(job.state(), &holder.name).await? {
                let free = watch.0.as_ref().map(|(stored, _)| stored);
                holder.last_tick.fetch_max(free.map_or(floor, |stored| stored.record.ceiling), SeqCst);
                if let (stored, Some(term)) = holder.renew(free).await? {
                    break (stored, term);
                }
            } else if !std::mem::replace(&mut told, true) {
                tracing::info!("another process has the lease: waiting until it gives it up or falls silent");
            }
            job.retry.sleep(LOOK_EVERY).await?;
        };
        // After a signal the lease must outlast the batch in hand.
        holder.job = job.unstoppable();
        let (holder, (sender, terms)) = (Arc::new(holder), watch::channel(Ok(term)));
        let keeping = holder.clone();
        let keeper = AbortOnDropHandle::new(tokio::spawn(async move {
            if let Err(halt) = keeping.keep(stored, &sender).await {
                sender.send_replace(Err(halt)).ok();
            }
        }));
        Ok(Self { holder, terms, in_flight: AtomicUsize::new(0), keeper })
    }

    async fn term(&self, job: &Job, fits: impl Fn(&Term) -> bool) -> Result<Term> {
        let mut terms = self.terms.clone();
        loop {
            let term = terms.borrow_and_update().clone()?;
            if term.until > Instant::now() && fits(&term) {
                return Ok(term);
            }
            job.retry.unless_stopped(terms.changed()).await?.map_err(|_| Halt::LeaseLost)?;
        }
    }

    /// Waits until the lease is surely ours, and gives the time until which it stays so. That it returns also proves
    /// that nobody else has had it since it was acquired.
    pub async fn hold(&self, job: &Job) -> Result<Instant> {
        Ok(self.term(job, |_| true).await?.until)
    }

    /// Whether someone else may have the lease by now.
    pub fn has_lapsed(&self) -> bool {
        !self.terms.borrow().as_ref().is_ok_and(|term| term.until > Instant::now())
    }

    /// A timestamp above all that this lease has ever given. One caller at a time.
    pub async fn tick(&self, job: &Job) -> Result<i64> {
        let last = self.holder.last_tick.load(SeqCst);
        let ceiling = self.term(job, |term| term.ceiling > last).await?.ceiling;
        let tick = (job.wall)().clamp(last + 1, ceiling);
        self.holder.last_tick.store(tick, SeqCst);
        Ok(tick)
    }

    /// Makes every later tick higher than one of another lease's.
    pub fn start_above(&self, tick: i64) {
        self.holder.last_tick.fetch_max(tick, SeqCst);
    }

    /// For the next renewal to record.
    pub fn show_rows(&self, rows: u64) {
        self.holder.rows_in_hand.store(rows, SeqCst);
    }

    /// Each call must be matched by [`Self::landed`], or the lease is left to run out.
    pub fn sending(&self) {
        self.in_flight.fetch_add(1, SeqCst);
    }

    pub fn landed(&self) {
        self.in_flight.fetch_sub(1, SeqCst);
    }

    /// Lets a successor start at once, if nothing can still land. Failing to only makes the successor wait.
    pub async fn release(self) {
        let Self { holder, in_flight, keeper, .. } = self;
        drop(keeper);
        let (state, name) = (holder.job.state(), &holder.name);
        let release = async {
            let mut stored = state.lease(name).await?;
            // A renewal that was on its way can land in between.
            while let Some(ours) = stored.filter(|stored| holder.holds(stored)) {
                let (ceiling, synced_until) = (holder.last_tick.load(SeqCst), holder.synced_until(&ours.record));
                let free = LeaseRecord { holder: None, ceiling, synced_until, ..ours.record.clone() };
                stored = Some(state.swap(&state.lease_key(name), Some(&ours), free).await?);
            }
            Result::<()>::Ok(())
        };
        if in_flight.load(SeqCst) > 0 || !matches!(tokio::time::timeout(RELEASE_PATIENCE, release).await, Ok(Ok(()))) {
            tracing::warn!("the lease was not given up, so a successor will wait for it to run out");
        }
    }
}
