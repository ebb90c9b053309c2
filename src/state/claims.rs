//! The rows that lay claim to each checked key, in the mirror's table. A row of kind `c` stands for a key, and has a cell
//! for each claimant, which holds its identity.
//!
//! A row's claim is written before anything that depends on it. It may outlive its reason, so a claimant is always read.

use super::{decode_cell, encode, mirror};
use crate::halt::Result;
use crate::job::Job;
use crate::mapping::Route;
use orcaferry_api::{Kind, Mutation, Row};
use std::collections::{BTreeMap, BTreeSet};
use xxhash_rust::xxh3::xxh3_128;

const KEYS_A_GET: usize = 5000;

pub type Claimants = BTreeMap<Vec<u8>, Vec<Row>>;

fn row_key(route: &Route, key: &[u8]) -> Vec<u8> {
    mirror::key(route, b'c', &xxh3_128(key).to_be_bytes())
}

/// Makes a claim, or withdraws it.
pub fn mutation(job: &Job, route: &Route, kind: Kind, key: &[u8], identity: &Row, timestamp: i64) -> Mutation {
    let mut mutation = Mutation::new(&job.mirror_table, kind, &row_key(route, key), timestamp, 0);
    mutation.push(b"", &mirror::digest(identity), &if kind == Kind::Put { encode(identity) } else { Vec::new() });
    mutation
}

/// Has an entry for each of the keys.
pub async fn read(job: &Job, route: &Route, keys: BTreeSet<&[u8]>) -> Result<Claimants> {
    let mut claimants = Claimants::new();
    for keys in keys.into_iter().collect::<Vec<_>>().chunks(KEYS_A_GET) {
        let rows: Vec<Vec<u8>> = keys.iter().map(|key| row_key(route, key)).collect();
        let rows = job.get(&job.mirror_table, &rows.iter().map(Vec::as_slice).collect::<Vec<_>>()).await?;
        for (key, row) in keys.iter().zip(rows) {
            let identities = row.cells.iter().map(|cell| decode_cell(&row.key, cell));
            claimants.insert(key.to_vec(), identities.collect::<Result<_, _>>()?);
        }
    }
    Ok(claimants)
}
