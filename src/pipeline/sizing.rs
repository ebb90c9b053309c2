//! How to split a new table, from the size of its source tables and a sample of their real keys.

use super::placer::Placer;
use crate::halt::Result;
use crate::job::Job;
use crate::mapping::{Layout, Route, Tree};
use futures::TryStreamExt;
use orcaferry_api::{Filter, Mutation, Row, Select};

pub const LEAST_REGIONS: u32 = 10;
const MOST_REGIONS: u64 = 4000;

/// Half the size at which HBase splits a region, so that none does during the load.
const REGION_BYTES: u64 = 5 << 30;

/// What HBase stores for a cell besides its row key, family, qualifier and value.
const CELL_FRAME: usize = 20;

/// A smaller table is too small to matter, and its keys tell little of those to come.
const LEAST_ROWS: u64 = 100_000;

const ROWS_TO_WEIGH: u64 = 500;
const MOST_BYTES_TO_WEIGH: usize = 64 << 20;

/// A sample by blocks has its rows in clusters, so it takes many for each region.
const KEYS_A_REGION: u64 = 200;
const LEAST_KEYS: u64 = 20_000;

struct Part<'a> {
    tree: &'a Tree,
    route: &'a Route,
    rows: u64,
    bytes: u64,
}

/// `None` if the source tables are small, or their size is not known.
pub async fn splits(job: &Job, layout: &Layout, table: &str, regions: Option<u32>) -> Result<Option<Vec<Vec<u8>>>> {
    let Some(source) = &job.source else { return Ok(None) };
    let mut parts = Vec::new();
    for (tree, route) in layout.trees.iter().flat_map(|tree| tree.routes.iter().map(move |route| (tree, route))) {
        if route.target.table == table {
            let rows = job.retry.run(|| source.facts(&route.schema)).await?.rows.unwrap_or(0);
            parts.extend((rows > 0).then_some(Part { tree, route, rows, bytes: 0 }));
        }
    }
    if parts.iter().map(|part| part.rows).sum::<u64>() < LEAST_ROWS {
        return Ok(None);
    }
    for part in &mut parts {
        part.bytes = part.rows * mean_bytes(job, part).await?;
    }
    let bytes: u64 = parts.iter().map(|part| part.bytes).sum();
    let regions = regions.map_or(regions_for(bytes), u64::from);
    let mut keys = Vec::new();
    for part in parts.iter().filter(|part| part.bytes > 0) {
        let wanted = (regions * KEYS_A_REGION).max(LEAST_KEYS) as f64 * part.bytes as f64 / bytes as f64;
        let (mut sample, first) = (sample(job, part, &part.route.placing, wanted as u64)?, keys.len());
        while let Some(rows) = sample.try_next().await? {
            let places =
                Placer::unchecked(job, part.tree).places(part.route, &rows.iter().collect::<Vec<&Row>>()).await?;
            keys.extend(places.into_iter().flatten().map(|place| (place.key, 0.0)));
        }
        let weight = part.bytes as f64 / (keys.len() - first) as f64;
        keys[first..].iter_mut().for_each(|(_, own)| *own = weight);
    }
    Ok((!keys.is_empty()).then(|| quantiles(keys, regions)))
}

fn regions_for(bytes: u64) -> u64 {
    bytes.div_ceil(REGION_BYTES).clamp(LEAST_REGIONS.into(), MOST_REGIONS)
}

fn sample(job: &Job, part: &Part, columns: &[usize], rows: u64) -> Result<orcaferry_api::Rows> {
    let filter = Filter::Sample((part.rows / rows.max(1)).max(1));
    job.read(Select { schema: part.route.schema.clone(), columns: columns.to_vec(), filter })
}

/// What one source row takes in HBase, uncompressed.
async fn mean_bytes(job: &Job, part: &Part<'_>) -> Result<u64> {
    let stored =
        |put: Mutation| put.cell_count() * (CELL_FRAME + put.row().len() + put.target.family.len()) + put.cell_bytes();
    let (mut sample, mut count, mut bytes) = (sample(job, part, &part.route.read, ROWS_TO_WEIGH)?, 0, 0);
    while bytes < MOST_BYTES_TO_WEIGH
        && let Some(rows) = sample.try_next().await?
    {
        count += rows.len();
        bytes += Placer::unchecked(job, part.tree)
            .puts(part.route, &rows, 0)
            .await?
            .into_iter()
            .flatten()
            .map(stored)
            .sum::<usize>();
    }
    Ok((bytes / count.max(1)) as u64)
}

/// Keys that cut the weighed sample into equal parts. Each is as short as it can be, since a whole key is a customer's
/// phone, and HBase shows where its regions start.
fn quantiles(mut keys: Vec<(Vec<u8>, f64)>, regions: u64) -> Vec<Vec<u8>> {
    keys.sort_by(|a, b| a.0.cmp(&b.0));
    let share = keys.iter().map(|(_, weight)| weight).sum::<f64>() / regions as f64;
    let (mut splits, mut before) = (Vec::new(), 0.0);
    for (at, (key, weight)) in keys.iter().enumerate().skip(1) {
        before += weight;
        let earlier = &keys[at - 1].0;
        if before >= share * (splits.len() + 1) as f64 && earlier != key && (splits.len() as u64) < regions - 1 {
            // Any key from a little way back will do, which allows a shorter one.
            let back = &keys[at.saturating_sub(1 + keys.len() / regions as usize / 20)].0;
            let shared = back.iter().zip(key).take_while(|(a, b)| a == b).count();
            splits.push(key[..shared + 1].to_vec());
        }
    }
    splits.sort();
    splits.dedup();
    splits
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_larger_table_gets_more_regions() {
        assert_eq!([1 << 20, 1 << 40, 1 << 60].map(regions_for), [10, 205, 4000]);
    }
}
