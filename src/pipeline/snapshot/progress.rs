use crate::mapping::Route;
use crate::state::{Copied, PlanRecord};
use std::collections::BTreeMap;
use std::sync::Mutex;

/// How far the snapshot has come, for whoever shows it.
#[derive(Default)]
pub struct Progress(Mutex<Counts>);

#[derive(Default)]
struct Counts {
    routes: BTreeMap<String, RouteCounts>,
    source_rows: u64,
    /// What the other workers have in hand.
    others_rows: u64,
}

#[derive(Default)]
struct RouteCounts {
    estimate: Option<u64>,
    /// Pending, running and done.
    chunks: [usize; 3],
    done_rows: u64,
    running_rows: u64,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Reading {
    pub rows: u64,
    /// The rows that this process has read from the source. In the others, a mirrored tree's count twice.
    pub source_rows: u64,
    /// About how many there are in all.
    pub total_rows: u64,
    pub chunks: usize,
    pub total_chunks: usize,
}

impl Progress {
    pub fn read(&self) -> Reading {
        let counts = self.0.lock().unwrap();
        let mut sum = Reading { source_rows: counts.source_rows, ..Reading::default() };
        for route in counts.routes.values() {
            let (rows, done, chunks) =
                (route.done_rows + route.running_rows, route.chunks[2], route.chunks.iter().sum::<usize>());
            // Statistics can be stale or missing, and finished chunks tell the rest.
            let by_chunks = (route.done_rows * chunks as u64).checked_div(done as u64);
            let estimate =
                if done == chunks { None } else { route.estimate.filter(|&total| total >= rows).or(by_chunks) };
            sum.rows += rows;
            sum.total_rows += estimate.unwrap_or(0).max(rows);
            sum.chunks += done;
            sum.total_chunks += chunks;
        }
        sum.rows = (sum.rows + counts.others_rows).min(sum.total_rows);
        sum
    }

    pub(super) fn recount(&self, route: &Route, plan: &PlanRecord, copied: &Copied) {
        let estimate =
            plan.rows.map(|rows| if plan.of_source - plan.claiming < plan.chunks.len() { rows * 2 } else { rows });
        self.change(route, |counts| {
            (counts.estimate, counts.chunks, counts.done_rows) = (estimate, copied.counts(), copied.rows())
        });
    }

    /// Takes the rows that the other workers have in hand, and gives this one's.
    pub(super) fn exchange(&self, others_rows: u64) -> u64 {
        let mut counts = self.0.lock().unwrap();
        counts.others_rows = others_rows;
        counts.routes.values().map(|route| route.running_rows).sum()
    }

    /// Forgets the rows of the chunks that this process has left unfinished.
    pub(super) fn abandon(&self) {
        self.0.lock().unwrap().routes.values_mut().for_each(|route| route.running_rows = 0);
    }

    fn change<T>(&self, route: &Route, change: impl FnOnce(&mut RouteCounts) -> T) -> T {
        change(self.0.lock().unwrap().routes.entry(route.id.clone()).or_default())
    }

    /// Moves a chunk on from pending, or from running. Gives the route's new counts.
    pub(super) fn advance(&self, route: &Route, from: usize) -> [usize; 3] {
        self.change(route, |counts| {
            counts.chunks[from] = counts.chunks[from].saturating_sub(1);
            counts.chunks[from + 1] += 1;
            counts.chunks
        })
    }

    pub(super) fn wrote(&self, route: &Route, rows: u64, from_source: bool) {
        self.change(route, |counts| counts.running_rows += rows);
        self.0.lock().unwrap().source_rows += if from_source { rows } else { 0 };
    }

    /// An attempt at a chunk has ended. Its rows count only if it was `done`.
    pub(super) fn close(&self, route: &Route, rows: u64, done: bool) {
        self.change(route, |counts| {
            counts.running_rows = counts.running_rows.saturating_sub(rows);
            counts.done_rows += if done { rows } else { 0 };
        })
    }
}
