use super::{State, Stored, damaged};
use crate::halt::Result;
use crate::mapping::Route;
use orcaferry_api::Chunk;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

/// How a route's table was cut. It is written once, so every worker and every restart sees the same chunks.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PlanRecord {
    pub chunks: Vec<Chunk>,
    /// How many of them, from the first, are the source's. Any others are the mirror's, which those fill.
    pub of_source: usize,
    /// How many of those, from the first, are read only for their claims on checked keys, and again later.
    #[serde(default)]
    pub claiming: usize,
    pub rows: Option<u64>,
}

impl PlanRecord {
    fn is_sound(&self) -> bool {
        let is_closed = |chunk: &Chunk| matches!(chunk, Chunk::Range { from: Some(_), to: Some(_), .. });
        self.claiming <= self.of_source
            && self.chunks.get(self.of_source..).is_some_and(|rest| rest.iter().all(is_closed))
    }
}

/// A chunk with no record is pending.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ChunkState {
    /// Claimed by the holder of this worker's lease.
    Running { worker: String },
    /// HBase has acknowledged all its rows, or their dead letters.
    Done { rows: u64 },
}

/// How far a route's snapshot has come.
#[derive(Clone, Debug, Default)]
pub struct Copied {
    pub chunks: usize,
    pub states: BTreeMap<usize, Stored<ChunkState>>,
}

impl Copied {
    fn done(&self) -> impl Iterator<Item = u64> {
        self.states
            .values()
            .filter_map(|state| if let ChunkState::Done { rows } = state.record { Some(rows) } else { None })
    }

    pub fn rows(&self) -> u64 {
        self.done().sum()
    }

    /// The rows that were read from the source.
    pub fn source_rows(&self, plan: &PlanRecord) -> u64 {
        Self {
            chunks: 0,
            states: self.states.range(plan.claiming..plan.of_source).map(|(at, state)| (*at, state.clone())).collect(),
        }
        .rows()
    }

    /// Pending, running and done.
    pub fn counts(&self) -> [usize; 3] {
        let done = self.done().count();
        [self.chunks.saturating_sub(self.states.len()), self.states.len() - done, done]
    }
}

impl State<'_> {
    pub async fn plan(&self, route: &Route) -> Result<Option<PlanRecord>> {
        let key = self.key("plan", &[&route.id]);
        match self.read::<PlanRecord>(&key).await? {
            Some(stored) if !stored.record.is_sound() => Err(damaged(&key).into()),
            found => Ok(found.map(|stored| stored.record)),
        }
    }

    /// Gives the plan of whoever came first.
    pub async fn fix_plan(&self, route: &Route, plan: PlanRecord) -> Result<PlanRecord> {
        Ok(self.swap(&self.key("plan", &[&route.id]), None, plan).await?.record)
    }

    /// Those of the route with this id that are not pending.
    pub async fn chunk_states(&self, id: &str) -> Result<BTreeMap<usize, Stored<ChunkState>>> {
        let mut states = BTreeMap::new();
        let note = |index: &[u8], state| {
            states.extend(
                str::from_utf8(index).ok().and_then(|index| index.parse().ok()).map(|index: usize| (index, state)),
            )
        };
        self.each(&self.key("chunk", &[id, ""]), note).await?;
        Ok(states)
    }

    pub async fn copied(&self, route: &Route, plan: &PlanRecord) -> Result<Copied> {
        let copied = Copied { chunks: plan.chunks.len(), states: self.chunk_states(&route.id).await? };
        self.job.metrics().set_chunks(&route.name, copied.counts());
        Ok(copied)
    }

    /// Changes a chunk's state unless someone else has, and gives whichever stands afterwards.
    pub async fn set_chunk(
        &self,
        route: &Route,
        index: usize,
        from: Option<&Stored<ChunkState>>,
        to: ChunkState,
    ) -> Result<Stored<ChunkState>> {
        self.swap(&self.key("chunk", &[&route.id, &index.to_string()]), from, to).await
    }
}
