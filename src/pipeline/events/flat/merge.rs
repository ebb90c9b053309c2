//! Merges a flat route's edits by row: all that matters is each row's last image, and the places that it has left.

use crate::mapping::{Cause, Reason, Route, Tree, pick};
use crate::pipeline::events::batch::Merge;
use crate::pipeline::events::{complete, is_whole};
use indexmap::IndexMap;
use orcaferry_api::{Edit, Operation, Row, Value, row_bytes};
use xxhash_rust::xxh3::xxh3_64_with_seed;

#[derive(Default)]
pub struct Merged {
    /// For each lane, by identity.
    pub lanes: Vec<IndexMap<Row, Pending>>,
    bytes: usize,
}

#[derive(Default)]
pub struct Pending {
    /// The digest of the row before the batch, if its first edit was an update in place.
    pub began_as: Option<u64>,
    /// Images of the row in places that it has left.
    pub left: Vec<Row>,
    /// `None` if it is gone.
    pub now: Option<Row>,
    /// The columns that any edit changed, even if another changed them back.
    pub touched: Vec<usize>,
    /// An image of the row where HBase has the columns that `now` lacks.
    pub origin: Option<Row>,
    pub letter: Option<Reason>,
    /// Whether it was inserted, perhaps where a kept row is.
    pub inserted: bool,
    /// Whether `now` is a row that was then deleted, and is kept.
    pub kept: bool,
}

pub fn digest(values: &[Value]) -> u64 {
    values.iter().fold(0, |sum, value| match value {
        Value::Present(bytes) => xxh3_64_with_seed(bytes, sum),
        other => xxh3_64_with_seed(&[u8::from(*other == Value::Null)], !sum),
    })
}

fn same_place(route: &Route, a: &[Value], b: &[Value]) -> bool {
    route.placing.iter().all(|&at| a[at] == b[at])
}

/// A producer that lacks a column's value sends NULL, which shows only if the column cannot be NULL.
fn require(route: &Route, row: &[Value], columns: &[usize], image: &str) -> Result<(), String> {
    let lacks = |&&at: &&usize| {
        row[at] == Value::Unknown || (image == "before" && row[at] == Value::Null && !route.schema.columns[at].nullable)
    };
    columns.iter().find(lacks).map_or(Ok(()), |&at| {
        let (name, fix) = (&route.schema.columns[at].name, "log all columns, or set [kafka] images = \"partial\"");
        Err(format!("its `{image}` lacks {name}, by which the row's place is found: {fix}"))
    })
}

impl Pending {
    fn arrive(&mut self, route: &Route, row: Row) {
        self.left.extend(self.now.take().filter(|earlier| !same_place(route, earlier, &row)));
        (self.now, self.kept) = (Some(row), false);
    }

    fn touch(&mut self, columns: impl Iterator<Item = usize>) {
        for column in columns {
            if !self.touched.contains(&column) {
                self.touched.push(column);
            }
        }
    }
}

impl Merge for Merged {
    fn add(&mut self, tree: &Tree, lane: usize, _: (i64, usize), edit: Edit) -> Result<(), String> {
        let (route, Edit { operation, before, after, .. }) = (tree.root(), edit);
        self.lanes.resize_with(self.lanes.len().max(lane + 1), IndexMap::new);
        let (rows, bytes) = (&mut self.lanes[lane], &mut self.bytes);
        let (count, size) = (rows.len(), after.as_ref().or(before.as_ref()).map_or(0, |row| row_bytes(row)));
        let added = match (operation, before, after) {
            (Operation::Insert, _, Some(after)) => insert(route, rows, after),
            (_, before, after) => change(route, rows, before, after, bytes),
        };
        *bytes += (rows.len() - count) * (size + size_of::<(Row, Pending)>() + size_of::<Value>());
        added
    }

    fn bytes(&self) -> usize {
        self.bytes
    }
}

fn insert(route: &Route, rows: &mut IndexMap<Row, Pending>, mut row: Row) -> Result<(), String> {
    require(route, &row, &route.identity, "after")?;
    // A new row has nothing in a column that its event leaves out.
    row.iter_mut().filter(|value| matches!(value, Value::Unknown)).for_each(|value| *value = Value::Null);
    let pending = rows.entry(pick(&row, &route.identity)).or_default();
    (pending.began_as, pending.inserted) = (None, true);
    pending.arrive(route, row);
    Ok(())
}

/// An update, or without `after` a delete.
fn change(
    route: &Route,
    rows: &mut IndexMap<Row, Pending>,
    before: Option<Row>,
    after: Option<Row>,
    bytes: &mut usize,
) -> Result<(), String> {
    let mut before = before.unwrap_or_else(|| vec![Value::Unknown; route.schema.columns.len()]);
    for &at in route.identity.iter().filter(|&&at| before[at] == Value::Unknown).collect::<Vec<_>>() {
        before[at] = after.as_ref().map_or(Value::Unknown, |after| after[at].clone());
    }
    require(route, &before, &route.identity, "before")?;
    let (identity, count) = (pick(&before, &route.identity), rows.len());
    let entry = rows.entry(identity);
    let (is_first, mut pending) = (entry.index() == count, entry.or_default());
    if route.keeps && after.is_none() {
        pending.kept = true;
        return Ok(());
    }
    if route.append_only {
        pending.letter = Some(if after.is_some() { Cause::AppendOnlyUpdated } else { Cause::AppendOnlyDeleted }.of(""));
        return Ok(());
    }
    let stated = is_whole(&before);
    if let Some(known) = pending.now.as_ref().filter(|_| !stated) {
        complete(&mut before, known);
    }
    let placed = require(route, &before, &route.placing, "before");
    let Some(mut after) = after else {
        *bytes += row_bytes(&before);
        pending.left.extend(pending.now.take().into_iter().chain(placed.is_ok().then_some(before)));
        return placed;
    };
    let mut origin = pending.origin.take();
    if !is_whole(&after) {
        complete(&mut after, pending.now.as_ref().unwrap_or(&before));
        complete(&mut after, &before);
        require(route, &after, &route.placing, "after")?;
        origin.get_or_insert_with(|| before.clone());
    }
    let stays = placed.is_ok() && same_place(route, &before, &after);
    if is_first && stays && stated {
        pending.began_as = Some(digest(&before));
    }
    pending.touch(route.cells.iter().copied().filter(|&at| before[at] != after[at]));
    if !stays {
        *bytes += row_bytes(&before);
        let moves_on = route.identity.iter().any(|&at| before[at] != after[at]);
        pending.left.extend(placed.is_ok().then_some(before));
        if moves_on {
            pending.left.extend(pending.now.take());
            pending = rows.entry(pick(&after, &route.identity)).or_default();
            pending.began_as = None;
        }
    }
    pending.origin = origin;
    pending.arrive(route, after);
    placed
}
