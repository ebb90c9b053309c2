//! What the latest verifications found. It is all counts, with no key and no value.

use super::State;
use crate::halt::Result;
use crate::mapping::Tree;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Scope {
    Full,
    /// The keys that were written since a full pass began.
    Changed,
    Sample,
}

/// What HBase was compared with.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Basis {
    Source,
    Mirror,
    /// Each row's key and timestamp, with its own cells.
    Itself,
}

/// For one route.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Counts {
    /// The rows that were read, those of them that cannot be mapped, and the cells of the others.
    pub rows: u64,
    pub unmappable: u64,
    pub cells: u64,
    /// Cells. A row that has neither cells nor a dead letter counts as one that is missing.
    pub missing: u64,
    pub extra: u64,
    pub different: u64,
    pub wrong_timestamp: u64,
    /// The rows with such cells, those of them with extra ones, and those that were repaired.
    pub differing: u64,
    pub with_extra: u64,
    pub repaired: u64,
    /// Rows that never stood still for long enough to be compared.
    pub changing: u64,
    /// Rows that could not be judged, because changes wait and nobody applies them.
    pub waiting: u64,
    /// Rows that only HBase has, in a route that keeps what is deleted.
    #[serde(default)]
    pub kept: u64,
}

impl Counts {
    pub fn passed(&self) -> bool {
        self.differing == self.repaired && self.waiting == 0
    }
}

impl std::ops::AddAssign for Counts {
    fn add_assign(&mut self, other: Self) {
        macro_rules! add {
            ($($field:ident),*) => { *self = Self { $($field: self.$field + other.$field),* } };
        }
        add!(
            rows,
            unmappable,
            cells,
            missing,
            extra,
            different,
            wrong_timestamp,
            differing,
            with_extra,
            repaired,
            changing,
            waiting,
            kept
        );
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Pass {
    /// Milliseconds since 1970.
    pub began: i64,
    pub ended: i64,
    /// The tree's, when it began. It says nothing of a later one.
    pub epoch: u64,
    pub basis: Basis,
    pub routes: BTreeMap<String, Counts>,
    /// Cells in the tree's families that no route owns, and that were not allowed.
    pub unowned: u64,
}

impl Pass {
    pub fn passed(&self) -> bool {
        self.unowned == 0 && self.routes.values().all(Counts::passed)
    }

    /// The rows that still differ.
    pub fn differences(&self) -> u64 {
        self.routes.values().map(|counts| counts.differing - counts.repaired).sum()
    }
}

impl State<'_> {
    fn pass_key(&self, tree: &Tree, scope: Scope) -> Vec<u8> {
        self.key("pass", &[&tree.root().id, ["full", "changed", "sample"][scope as usize]])
    }

    pub async fn pass(&self, tree: &Tree, scope: Scope) -> Result<Option<Pass>> {
        Ok(self.read(&self.pass_key(tree, scope)).await?.map(|stored| stored.record))
    }

    pub async fn record_pass(&self, tree: &Tree, scope: Scope, pass: &Pass) -> Result<()> {
        self.update(&self.pass_key(tree, scope), |_| Some(pass.clone())).await.map(drop)
    }
}
