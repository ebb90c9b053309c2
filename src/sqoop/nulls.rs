//! A snapshot writes no markers, since it starts on an empty family. Sqoop's puts go over whatever is there, and delete
//! the cell of each NULL.

use async_trait::async_trait;
use orcaferry_api::{Kind, Mutation, Outcome, Page, Result, Scan, Store, StoredRow, Target};
use std::sync::Arc;
use std::time::Duration;
use tokio::time::Instant;

/// A store in which a put into one family also erases those of its columns that it lacks.
pub struct ErasingNulls {
    pub store: Arc<dyn Store>,
    pub target: Arc<Target>,
    /// None, where there is nothing to erase.
    pub columns: Vec<String>,
}

impl ErasingNulls {
    /// It covers none of the put's own cells, so the two may share a call.
    fn marker(&self, put: &Mutation) -> Option<Mutation> {
        if put.kind != Kind::Put || put.target != self.target || put.cell_count() >= self.columns.len() {
            return None;
        }
        let present: std::collections::HashSet<&[u8]> = put.cells().map(|(qualifier, _)| qualifier).collect();
        let mut marker = Mutation::new(&self.target, Kind::Erase, put.row(), put.timestamp, 0);
        let absent = self.columns.iter().map(String::as_bytes).filter(|name| !present.contains(name));
        absent.for_each(|name| marker.push(b"", name, b""));
        Some(marker)
    }
}

#[async_trait]
impl Store for ErasingNulls {
    async fn write(&self, mutations: &[&Mutation], send_by: Instant) -> Vec<Outcome> {
        let markers: Vec<_> = mutations.iter().map(|put| self.marker(put)).collect();
        let both = mutations
            .iter()
            .copied()
            .enumerate()
            .chain((0..).zip(&markers).filter_map(|(at, it)| Some((at, it.as_ref()?))));
        // A row of NULLs has a put without cells, which HBase does not take.
        let (rows, sent): (Vec<usize>, Vec<&Mutation>) = both.filter(|(_, it)| it.cell_count() > 0).unzip();
        let mut outcomes = vec![Outcome::Applied; mutations.len()];
        // A row has the worse outcome of its two, and both are safe to repeat.
        for (at, outcome) in rows.into_iter().zip(self.store.write(&sent, send_by).await) {
            if matches!((&outcomes[at], &outcome), (Outcome::Applied, _) | (Outcome::Failed(_), Outcome::Unknown(..))) {
                outcomes[at] = outcome;
            }
        }
        outcomes
    }

    async fn get(&self, target: &Target, keys: &[&[u8]]) -> Result<Vec<StoredRow>> {
        self.store.get(target, keys).await
    }

    async fn scan(&self, target: &Target, scan: &Scan) -> Result<Page> {
        self.store.scan(target, scan).await
    }

    async fn compare_and_set(
        &self,
        target: &Target,
        row: &[u8],
        qualifier: &[u8],
        expected: Option<&[u8]>,
        value: &[u8],
    ) -> Result<bool> {
        self.store.compare_and_set(target, row, qualifier, expected, value).await
    }

    fn landing_window(&self) -> Duration {
        self.store.landing_window()
    }
}
