//! Whether a tree's capture is in place, and what else about its tables deserves a word.

use super::{Inspection, Level};
use crate::halt::Result;
use crate::job::Job;
use crate::mapping::{Following, Route, Tree};
use orcaferry_api::{CaptureState, Logged, Type};
use std::collections::BTreeSet;

/// The tables whose capture is not working, each with the words for installing it, unless that would not help.
pub(super) async fn installs(job: &Job, tree: &Tree, unfit: &mut Vec<String>) -> Result<Vec<(Logged, String)>> {
    let mut installs = Vec::new();
    for (table, route) in tree.logged().into_iter().zip(&tree.routes).filter(|_| tree.has_triggers()) {
        let state = job.retry.run(|| job.capture().inspect(&table)).await?;
        if let CaptureState::Unfit(reason) = state {
            unfit.push(reason);
        } else if let Some(reason) = state.fault(&table) {
            let why = if state == CaptureState::Absent { String::new() } else { format!(" again, as {reason}") };
            let spec = job.config.trees.iter().flat_map(|tree| &tree.routes).find(|spec| spec.id() == route.id);
            let what = if spec.is_some_and(|spec| spec.own.changes.is_some()) {
                "a ledger beside the change table of"
            } else {
                "the trigger and change table for"
            };
            let words = format!("install {what} {}{why}", table.schema.table);
            installs.push((table, words));
        }
    }
    Ok(installs)
}

pub(super) async fn warn(job: &Job, tree: &Tree, inspection: &mut Inspection) -> Result<()> {
    for route in &tree.routes {
        warnings(tree, route).into_iter().for_each(|message| inspection.note(Level::Warning, message));
        if route.keeps && (route.checked || route.owner != route.identity) {
            let fault = "so a new row can replace a kept one, and inherit its kept children";
            inspection.note(Level::Warning, format!("the key of {} does not hold its identity, {fault}", route.name));
        }
        let is_followed = tree.followed != Following::Nothing;
        let Some(source) = job.source.as_ref().filter(|_| is_followed || route.has_rowid()) else { continue };
        let storage = job.retry.run(|| source.storage(&route.schema)).await?;
        if route.has_rowid() && storage.moves {
            let fix = "disable row movement on an ordinary table, or name an `identity` and take ROWID out of the key";
            inspection.note(Level::Error, format!("a row of {} could get another ROWID unseen: {fix}", route.name));
        } else if is_followed && storage.segments.is_none() {
            let fault = "so only `verify` finds a TRUNCATE, a move or DDL on a partition";
            inspection.note(Level::Warning, format!("this account sees no segment ids of {}, {fault}", route.name));
        }
    }
    Ok(())
}

fn warnings(tree: &Tree, route: &Route) -> Vec<String> {
    if !tree.has_triggers() {
        return Vec::new();
    }
    let (schema, link) = (&route.schema, route.parent.as_ref().map(|link| &link.columns));
    let looked_up: BTreeSet<_> = [&route.identity, &route.owner].into_iter().chain(link).collect();
    let unindexed = looked_up.into_iter().filter(|columns| !columns.iter().any(|at| schema.indexed.contains(at)));
    let mut warnings: Vec<String> = unindexed
        .map(|columns| {
            format!(
                "{} has no index on {}, so a change can cost a scan of the whole table: add one",
                schema.table,
                schema.names(columns).join(", ")
            )
        })
        .collect();
    let is_lob = |at: &usize| matches!(schema.columns[*at].ty, Type::Clob | Type::Blob);
    let lobs: Vec<usize> = route.cells.iter().copied().filter(is_lob).collect();
    if !lobs.is_empty() && schema.table.owner.is_some() {
        let names = schema.names(&lobs).join(", ");
        warnings.push(format!(
            "no trigger sees a write through a LOB locator to {names} of {}: only `verify` finds one",
            schema.table
        ));
    }
    warnings
}
