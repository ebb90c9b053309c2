//! How a tree's config, capture and tables differ from what was recorded of them.

use crate::halt::{Halt, Result};
use crate::job::Job;
use crate::mapping::{Following, Footprint, Route, Tree};
use crate::state::{self, Phase, RouteRecord, TreeRecord};
use orcaferry_api::{Error, Schema, Storage, System};
use std::collections::BTreeSet;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Remedy {
    /// Rows changed unseen, and the layout still holds.
    Repair,
    Reload,
}

fn reload(tree: &Tree) -> String {
    format!("copy it again with `orcaferry reload --route {} --yes`", tree.name())
}

pub fn stale(tree: &Tree, reason: &str, remedy: Remedy) -> String {
    let repair = "run `orcaferry init` if a trigger is not working, and then `orcaferry verify --repair`; or ";
    let repair = if remedy == Remedy::Repair && tree.has_triggers() { repair } else { "" };
    format!(
        "{} is stale, because changes to it went unseen: {reason}. To recover, {repair}{}",
        tree.name(),
        reload(tree)
    )
}

pub async fn mark_stale(job: &Job, tree: &Tree, seen: &TreeRecord, reason: &str, remedy: Remedy) -> Result<TreeRecord> {
    job.state().advance(tree, seen, Phase::Stale(stale(tree, reason, remedy))).await
}

fn changed(tree: &Tree, changes: &str) -> String {
    format!(
        "the layout of {} has changed since its snapshot began ({changes}): change it back, or {}",
        tree.name(),
        reload(tree)
    )
}

/// A message, if the config no longer lays the tree out as its snapshot did.
pub fn changed_layout(tree: &Tree, record: &TreeRecord) -> Option<String> {
    let (then, now) = (&record.layout, state::layout_of(tree));
    let show = |value: Option<&String>| value.map_or("not set".to_owned(), |value| format!("`{value}`"));
    let names: BTreeSet<&String> =
        then.keys().chain(now.keys()).filter(|&name| then.get(name) != now.get(name)).collect();
    let changes: Vec<_> = names
        .into_iter()
        .map(|name| format!("{name} was {}, and is {}", show(then.get(name)), show(now.get(name))))
        .collect();
    (!changes.is_empty()).then(|| changed(tree, &changes.join("; ")))
}

/// A message, if a route's snapshot began in another tree than this one.
pub fn moved_route(tree: &Tree, route: &Route, root: &str) -> Option<String> {
    (root != tree.root().id).then(|| {
        format!("the snapshot of {} began in the tree of {root}: change it back, or {}", route.name, reload(tree))
    })
}

/// The route's record as it would be made now, and what else is known of its table's storage.
pub async fn describe_route(job: &Job, tree: &Tree, route: &Route) -> Result<(RouteRecord, Storage)> {
    let storage = match &job.source {
        Some(source) => job.retry.run(|| source.storage(&route.schema)).await?,
        None => Storage::default(),
    };
    Ok((
        RouteRecord {
            root: tree.root().id.clone(),
            footprint: Footprint::of(route),
            segments: storage.segments.clone(),
        },
        storage,
    ))
}

async fn schema_now(job: &Job, route: &Route) -> Result<Option<Schema>> {
    match &job.source {
        Some(source) => job.retry.run(|| source.describe(&route.schema.table)).await,
        None => Ok(Some((*route.schema).clone())),
    }
}

/// Fails if a table's columns are no longer those that the tree was bound to.
pub async fn require_shape(job: &Job, tree: &Tree) -> Result<()> {
    for route in &tree.routes {
        if schema_now(job, route).await?.is_none_or(|schema| schema.columns != route.schema.declared_columns()) {
            return Err(System::Source.reshaped(&route.schema.table).into());
        }
    }
    Ok(())
}

#[derive(Default)]
pub struct Drift {
    /// The config is not the one that the tree was copied with.
    pub changed: Option<String>,
    /// Why it is stale.
    pub broken: Option<(String, Remedy)>,
    /// Why rows that never changed lack a cell.
    pub doubt: Option<String>,
    /// The config must be bound to the tables again.
    reshaped: Option<Error>,
    /// Each route's record as it was and as it should be, where they differ.
    records: Vec<(usize, RouteRecord, RouteRecord)>,
}

/// Reads, and changes nothing.
pub async fn examine(job: &Job, tree: &Tree, record: &TreeRecord) -> Result<Drift> {
    let mut drift = Drift { changed: changed_layout(tree, record), ..Drift::default() };
    if drift.changed.is_some() || matches!(record.phase, Phase::Clearing | Phase::Released) {
        return Ok(drift);
    }
    let (mut columns, mut rows) = (None, job.broken_capture(tree).await?);
    for route in &tree.routes {
        // The record first: another process may add a column to it that an earlier look at the table would lack.
        let (was, table) = (job.state().route(&route.id).await?.ok_or(Halt::Superseded)?, &route.schema.table);
        let Some(schema) = schema_now(job, route).await? else {
            columns.get_or_insert(format!("{table} was dropped, or this account may no longer read it"));
            continue;
        };
        columns = columns.or(was.footprint.broken_by(&schema));
        if schema.columns != route.schema.declared_columns() {
            drift.reshaped = Some(System::Source.reshaped(table));
            continue;
        }
        let (mut now, Storage { rebuilt, filled, moves, .. }) = describe_route(job, tree, route).await?;
        if let Some(name) = was.footprint.disputed(&now.footprint) {
            drift.changed = Some(changed(tree, &format!("whether {name} of {table} is excluded")));
        }
        if was.footprint.keeps && !route.keeps {
            drift.changed = Some(changed(tree, &format!("deletes of {} was `keep`", route.id)));
        }
        if was
            .segments
            .as_ref()
            .zip(now.segments.as_ref())
            .is_some_and(|(was, now)| !was.is_subset(now) || !rebuilt.is_subset(was))
        {
            // A query by a ROWID of a segment that is gone is an error, so no repair could ask for its rows.
            if route.has_rowid() { &mut columns } else { &mut rows }.get_or_insert(format!(
                "{table} was truncated or moved, or had a partition dropped, exchanged or rebuilt"
            ));
        }
        if moves && route.has_rowid() {
            columns.get_or_insert(format!("row movement was enabled on {table}, whose key has the ROWID"));
        }
        let mut added = route
            .cells
            .iter()
            .map(|&at| &schema.columns[at])
            .filter(|it| !was.footprint.columns.contains_key(&it.name));
        if let Some(column) = added.find(|column| !column.nullable || filled.contains(&column.name)) {
            let reason = format!("column {} of {table} was added with a value for every row", column.name);
            drift.doubt = Some(format!(
                "{} is stale, because {reason}. It is still synced: run `orcaferry verify --repair`",
                tree.name()
            ));
        }
        // The cells of a column that is gone are still the route's to remove.
        now.footprint.columns.extend(was.footprint.columns.clone());
        now.segments = now.segments.or(was.segments.clone());
        drift.records.extend((now != was).then_some((route.index, was, now)));
    }
    let broken = columns.map(|reason| (reason, Remedy::Reload)).or(rows.map(|reason| (reason, Remedy::Repair)));
    drift.broken = broken.filter(|_| tree.followed != Following::Nothing);
    Ok(drift)
}

impl Drift {
    /// The tree's phase as users should see it.
    pub fn phase(&self, tree: &Tree, record: &TreeRecord) -> Phase {
        match (&record.phase, &self.broken) {
            (Phase::Loading | Phase::Loaded, Some((reason, remedy))) => Phase::Stale(stale(tree, reason, *remedy)),
            _ => TreeRecord { doubt: self.doubt.clone().or(record.doubt.clone()), ..record.clone() }.shown(),
        }
    }

    /// Records what was found, so that it stays so even if the cause goes away. Gives the tree's record afterwards.
    pub async fn record(&self, job: &Job, tree: &Tree, seen: &TreeRecord) -> Result<TreeRecord> {
        if let Some(message) = &self.changed {
            return Err(Halt::Usage(message.clone()));
        }
        if let Some((reason, remedy)) = &self.broken {
            return mark_stale(job, tree, seen, reason, *remedy).await;
        }
        self.adopt(job, tree, seen).await
    }

    /// Takes the tables as they are now for what they should be.
    pub async fn adopt(&self, job: &Job, tree: &Tree, seen: &TreeRecord) -> Result<TreeRecord> {
        if let Some(error) = &self.reshaped {
            return Err(error.clone().into());
        }
        let mut record = seen.clone();
        if self.doubt.is_some() {
            let doubt =
                |record: &mut TreeRecord| (record.doubt, record.epoch) = (self.doubt.clone(), fastrand::u64(..));
            record = job.state().change_tree(&tree.root().id, seen, doubt).await?;
        }
        for (route, was, now) in &self.records {
            job.state().set_route(&tree.routes[*route].id, Some(was), now.clone()).await?;
        }
        job.metrics().set_phase(tree.name(), &record.shown());
        Ok(record)
    }
}

/// Examines the tree and records what is found. `None` before its snapshot.
pub async fn look(job: &Job, tree: &Tree) -> Result<Option<TreeRecord>> {
    let Some(record) = job.state().tree(&tree.root().id).await? else { return Ok(None) };
    examine(job, tree, &record).await?.record(job, tree, &record).await.map(Some)
}
