//! One database and one store, and the processes that work on them.

use super::database::Database;
use super::expected::{self, Cells};
use super::process::Process;
use super::shape::{Feed, Shape, TABLES};
use super::store::Model;
use orcaferry::config::{Config, Sorting, SourceUrl};
use orcaferry::halt::Result;
use orcaferry::health::{self, ExistingRows};
use orcaferry::job::Job;
use orcaferry::mapping::{Cause, Layout};
use orcaferry::metrics::Metrics;
use orcaferry::pipeline::sync::Until;
use orcaferry::pipeline::verify::Options;
use orcaferry::pipeline::{snapshot, sync, verify};
use orcaferry::retry::Retry;
use orcaferry::state::Scope;
use orcaferry_api::{Scan, Target};
use std::collections::BTreeMap;
use std::sync::atomic::AtomicU8;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock};
use std::time::Duration;
use tokio::task::JoinHandle;
use tokio::time::Instant;

/// How often each kind of thing happened.
pub type Tally = BTreeMap<&'static str, u64>;

pub struct World {
    pub shape: Shape,
    config: Arc<Config>,
    layout: OnceLock<Arc<Layout>>,
    database: Mutex<Database>,
    store: Mutex<Model>,
    /// The share of calls that fail, in percent.
    pub fault_rate: AtomicU8,
    pub tally: Mutex<Tally>,
    began: Instant,
    _spill: tempfile::TempDir,
}

/// A process that runs `orcaferry run`.
pub struct Running {
    pub process: Process,
    pub job: Job,
    pub task: JoinHandle<Result<()>>,
}

/// Runs a story in simulated time, which passes only when everything waits.
pub fn simulate<T>(seed: u64, story: impl Future<Output = T>) -> T {
    fastrand::seed(seed);
    let runtime = tokio::runtime::Builder::new_current_thread().enable_time().start_paused(true).build().unwrap();
    runtime.block_on(story)
}

pub async fn pass(milliseconds: u64) {
    tokio::time::sleep(Duration::from_millis(milliseconds)).await;
}

pub async fn until(mut done: impl FnMut() -> bool) {
    let began = Instant::now();
    while !done() {
        assert!(began.elapsed() < Duration::from_secs(600), "it never happened");
        pass(10).await;
    }
}

impl World {
    pub fn new(shape: Shape) -> Arc<Self> {
        let mut config = Config::parse("sim.toml".as_ref(), &shape.config()).unwrap_or_else(|halt| panic!("{halt}"));
        if shape.feed == Feed::WholeFromTheStart {
            config.source.url = SourceUrl::Ddl { files: Vec::new(), encoding: String::new() };
        }
        let _spill = tempfile::tempdir().unwrap();
        config.sorting = Sorting { spill: _spill.path().into(), memory: 1 << 16 };
        let (layout, store, fault_rate, tally) = Default::default();
        let database = Mutex::new(Database::default());
        database.lock().unwrap().shape = shape;
        Arc::new(Self {
            shape,
            config: Arc::new(config),
            layout,
            database,
            store,
            fault_rate,
            tally,
            began: Instant::now(),
            _spill,
        })
    }

    pub fn database(&self) -> MutexGuard<'_, Database> {
        self.database.lock().unwrap()
    }

    pub fn store(&self) -> MutexGuard<'_, Model> {
        self.store.lock().unwrap()
    }

    pub fn note(&self, event: &'static str) {
        *self.tally.lock().unwrap().entry(event).or_default() += 1;
    }

    pub fn seen(&self, event: &str) -> u64 {
        self.tally.lock().unwrap().get(event).copied().unwrap_or(0)
    }

    pub fn layout(&self) -> &Arc<Layout> {
        self.layout.get().expect("init has run")
    }

    /// A process whose wall clock is `skew` milliseconds ahead.
    pub fn job(self: &Arc<Self>, skew: i64) -> (Process, Job) {
        let (process, began) = (Process::new(self.clone()), self.began);
        let job = Job {
            name: "sim".into(),
            config: self.config.clone(),
            source: Some(Arc::new(process.clone())),
            capture: Some(Arc::new(process.clone())),
            topics: Some(Arc::new(process.clone())),
            view: None,
            bulk: None,
            valve: orcaferry::valve::Valve::new(Default::default()),
            mirror_table: Arc::new(self.config.store.mirror.clone()),
            store: Arc::new(process.clone()),
            admin: Arc::new(process.clone()),
            state_table: Arc::new(self.config.store.state.clone()),
            pace: self.config.pace,
            retry: Retry {
                patience: None,
                stop: Default::default(),
                metrics: Arc::new(Metrics::new(&self.config.trees)),
            },
            wall: Arc::new(move || 1_800_000_000_000 + skew + began.elapsed().as_millis() as i64),
        };
        (process, job)
    }

    /// The same, without the source if its config has none.
    pub fn configured_job(self: &Arc<Self>, skew: i64) -> (Process, Job) {
        let (process, mut job) = self.job(skew);
        job.source.take_if(|_| self.shape.feed == Feed::WholeFromTheStart);
        (process, job)
    }

    pub async fn init(self: &Arc<Self>) {
        let (_, job) = self.job(0);
        let layout = Arc::new(job.layout().await.unwrap_or_else(|halt| panic!("{halt}")));
        for (step, _) in
            health::inspect(&job, &layout, &layout.trees, Default::default(), ExistingRows::Refuse).await.unwrap().steps
        {
            step.apply(&job, &layout, Default::default()).await.unwrap();
        }
        self.layout.set(layout).unwrap();
    }

    pub fn start(self: &Arc<Self>, skew: i64, until: Until) -> Running {
        let ((process, job), layout) = (self.configured_job(skew), self.layout().clone());
        let own = job.clone();
        let task = tokio::spawn(async move {
            snapshot::run(&own, &layout.trees, None, &Default::default()).await?;
            sync::run(&own, &layout.trees, until).await
        });
        Running { process, job, task }
    }

    pub async fn drain(self: &Arc<Self>) {
        pass(if self.shape.feed == Feed::Triggers { 0 } else { super::broker::LONGEST_DELAY }).await;
        self.start(0, Until::Drained).task.await.unwrap().unwrap();
    }

    pub fn stored(&self) -> Cells {
        let (store, mut cells) = (self.store(), Cells::new());
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        for family in &store.tables["t"].families {
            let target = Target { table: "t".into(), family: family.name.clone() };
            for row in store.scan(&target, &Scan::default(), usize::MAX).rows {
                for cell in row.cells {
                    let time = (self.shape.dated || family.name == "g").then_some(cell.timestamp);
                    cells.insert(
                        (family.name.clone(), text(&row.key), text(&cell.qualifier)),
                        (text(&cell.value), time),
                    );
                }
            }
        }
        cells
    }

    pub fn differences(&self) -> Vec<String> {
        expected::differences(&self.shape, &self.database(), &self.stored(), self.seen("damage") > 0)
    }

    pub async fn verify(&self, job: &Job, options: Options<'_>) -> Result<verify::Report> {
        let trees = self.layout().trees.iter();
        let routes: Vec<_> = trees.flat_map(|tree| (0..tree.routes.len()).map(|at| (tree.clone(), at))).collect();
        verify::run(job, self.layout(), &routes, options).await
    }

    /// Waits until nothing can still land, and says how the store and the dead letters differ from the source.
    pub async fn compare(self: &Arc<Self>) -> Result<(), String> {
        pass(10_000).await;
        let (.., wanted_letters) = expected::map(&self.shape, &self.database());
        let mut wrong = self.differences();
        let (job, layout) = (self.job(0).1, self.layout());
        for route in layout.routes() {
            let letters = job.state().letters(route).await.unwrap();
            let wanted = wanted_letters[TABLES.iter().position(|name| *name == route.name).unwrap()];
            if letters.iter().filter(|(why, _)| why.cause != Cause::Purged).map(|(_, sum)| sum.open).sum::<u64>()
                != wanted
            {
                wrong.push(format!("{} should have {wanted} dead letters, and has {letters:?}", route.name));
            }
        }
        let report = self.verify(&job, Options { resume: false, ..Options::of(Scope::Full) }).await.unwrap();
        if wrong.is_empty() && !report.passed() {
            wrong.push(format!("verify is mistaken: {report:?}"));
        }
        if wrong.is_empty() { Ok(()) } else { Err(format!("{:?}\n{}", self.shape, wrong.join("\n"))) }
    }
}
