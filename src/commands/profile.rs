//! `check --data` and `check --show`.

use super::context::{Chosen, Context};
use super::output::{counted, number, printable, say};
use super::rows;
use crate::halt::Result;
use crate::health::{self, Finding, Level};
use crate::mapping::Route;
use crate::pipeline::profile::{self, Profile};
use crate::words;
use indicatif::HumanBytes;
use orcaferry_api::Row;
use serde_json::{Value, json};
use std::collections::BTreeMap;
use std::sync::Arc;

/// HBase's default limit for a cell, which also counts its key.
const USUAL_CELL_LIMIT: usize = 10 << 20;
const LARGEST_CELLS: usize = 3;
const MOST_BARS: usize = 20;
const BAR_WIDTH: u64 = 40;

/// From how many times its share a region of a table with enough rows is worth a warning.
const SKEW: u64 = 3;
const ROWS_TO_TELL_SKEW: u64 = 100;

fn named(route: &Route, identity: &Row) -> Value {
    json!(route.show_identity(identity))
}

pub async fn show(context: &Context, chosen: &Chosen, count: usize, as_json: bool) -> Result<Value> {
    let (mut found, mut letters) = Default::default();
    for (tree, at) in &chosen.routes {
        profile::preview(&context.job, tree, &tree.routes[*at], count, (&mut found, &mut letters)).await?;
    }
    let rows = rows::of(found);
    if !as_json {
        rows::lines(&rows);
        for (route, identity, reason) in &letters {
            say(printable(&format!("{} {} would be a dead letter: {reason}", route.name, named(route, identity))));
        }
    }
    let letter = |(route, identity, reason): &(&Route, Row, crate::mapping::Reason)| json!({ "route": route.name, "identity": named(route, identity), "cause": reason.cause, "reason": reason.to_string() });
    Ok(json!({ "rows": rows, "dead_letters": letters.iter().map(letter).collect::<Vec<_>>() }))
}

/// Gives the report, and whether all rows would be stored.
pub async fn data(
    context: &Context,
    chosen: &Chosen,
    findings: &mut Vec<Finding>,
    as_json: bool,
) -> Result<(Value, bool)> {
    let (job, shaping) = (context.patient_job(), context.config.store.shaping);
    let (mut tables, mut routes, mut clean) = (BTreeMap::new(), Vec::new(), true);
    for wanted in health::wanted_tables(&job, &chosen.layout, &chosen.trees, shaping) {
        if chosen.routes.iter().any(|(tree, at)| tree.routes[*at].target.table == wanted.name) {
            let table = match job.retry.run(|| job.admin.describe(&wanted.name)).await? {
                Some(present) => present,
                None => health::sized(&job, &chosen.layout, &wanted, shaping).await?,
            };
            tables.insert(wanted.name, (vec![0; table.splits.len() + 1], 0, Arc::new(table.splits)));
        }
    }
    for (tree, at) in &chosen.routes {
        let route = &tree.routes[*at];
        let (bytes, rows, splits) = tables.get_mut(&route.target.table).expect("each route's table is wanted");
        let profile = profile::profile(&job, tree, *at, splits).await?;
        bytes.iter_mut().zip(&profile.regions).for_each(|(sum, more)| *sum += more);
        *rows += profile.rows - profile.left_out;
        let too_large = profile.largest.values().any(|(size, _)| *size >= USUAL_CELL_LIMIT);
        clean &= profile.letters.is_empty() && profile.losers == 0 && !profile.false_identity && !too_large;
        routes.push(report(route, &profile));
        lines(route, &profile).iter().filter(|_| !as_json).for_each(|line| say(printable(line)));
    }
    let mut spread = Vec::new();
    for (name, (bytes, rows, splits)) in tables {
        let (sum, most, count) =
            (bytes.iter().sum::<u64>(), bytes.iter().copied().max().unwrap_or(0), bytes.len() as u64);
        if rows >= ROWS_TO_TELL_SKEW * count && most * count > sum * SKEW {
            let fix =
                "start the key with a reversed phone or a `salt(N)`, and look for one phone that very many rows have";
            let message =
                format!("one of the {count} regions of {name} would get {}% of its data: {fix}", most * 100 / sum);
            findings.push(Finding { level: Level::Warning, message });
        }
        let starts: Vec<String> = [String::new()].into_iter().chain(splits.iter().map(|it| words::text(it))).collect();
        if !as_json {
            plot(&name, &starts, &bytes);
        }
        let regions = starts.iter().zip(bytes).map(|(start, bytes)| json!({ "start": start, "bytes": bytes }));
        spread.push(json!({ "table": name, "regions": regions.collect::<Vec<_>>() }));
    }
    Ok((json!({ "routes": routes, "tables": spread }), clean))
}

fn largest<'a>(route: &'a Route, profile: &'a Profile) -> Vec<(&'a str, usize, Value)> {
    let all =
        profile.largest.iter().map(|(at, (size, row))| (&route.schema.columns[*at].name[..], *size, named(route, row)));
    let mut all: Vec<_> = all.collect();
    all.sort_by_key(|(_, size, _)| std::cmp::Reverse(*size));
    all.truncate(LARGEST_CELLS);
    all
}

fn report(route: &Route, profile: &Profile) -> Value {
    let letters = profile.letters.iter().map(|(reason, (rows, example))| {
        json!({ "cause": reason.cause, "reason": reason.to_string(), "rows": rows, "example": named(route, example) })
    });
    let largest = largest(route, profile).into_iter();
    let largest = largest.map(|(column, bytes, row)| json!({ "column": column, "bytes": bytes, "identity": row }));
    let group = |rows: &Vec<Row>| rows.iter().map(|row| named(route, row)).collect::<Vec<_>>();
    json!({
        "route": route.name,
        "rows": profile.rows,
        "left_out": profile.left_out,
        "null_phones": profile.null_phones,
        "dirty_phones": profile.dirty_phones,
        "fallbacks": profile.fallbacks,
        "dead_letters": letters.collect::<Vec<_>>(),
        "colliding_rows": profile.losers,
        "collisions": profile.collisions.iter().map(group).collect::<Vec<_>>(),
        "false_identity": profile.false_identity,
        "largest_cells": largest.collect::<Vec<_>>(),
    })
}

fn lines(route: &Route, profile: &Profile) -> Vec<String> {
    let mut lines = vec![format!("{}: {}", route.name, counted(profile.rows, "row"))];
    let mut add =
        |count: u64, words: String| lines.extend((count > 0).then(|| format!("  {:>9}  {words}", number(count))));
    add(profile.left_out, "left out by `where`".into());
    if let Some((column, country)) = route.phone() {
        let name = &route.schema.columns[column].name;
        let fate = if country.is_some() { "" } else { ", which `phone(86)` before `reverse` would clean" };
        add(profile.null_phones, format!("with a NULL phone in {name}"));
        add(profile.dirty_phones, format!("with a dirty phone in {name}{fate}"));
    }
    add(profile.fallbacks, "stored under `fallback_key`".into());
    for (reason, (rows, example)) in &profile.letters {
        let kind = if reason.cause == crate::mapping::Cause::NoParent { "orphans" } else { "dead letters" };
        add(*rows, format!("{kind}, such as {}: {reason}", named(route, example)));
    }
    add(profile.losers, "dead letters, because their keys collide with those of other rows".into());
    for rows in &profile.collisions {
        let rows: Vec<String> = rows.iter().map(|row| named(route, row).to_string()).collect();
        lines.push(format!("{:13}{} would take the key of {}", "", rows[0], rows[1..].join(" and ")));
    }
    if profile.false_identity {
        lines.push(format!(
            "  two rows have the same {}: add to `identity`",
            route.schema.names(&route.identity).join(", ")
        ));
    }
    for (column, size, row) in largest(route, profile) {
        let fate = if size >= USUAL_CELL_LIMIT {
            ", which HBase rejects by default: exclude it, or raise its limit"
        } else {
            ""
        };
        lines.push(format!(
            "  {:>9}  in the largest cell of {column}, at {row}{fate}",
            HumanBytes(size as u64).to_string()
        ));
    }
    lines
}

/// Many regions share a bar, which is as long as the fullest of them.
fn plot(table: &str, starts: &[String], bytes: &[u64]) {
    let (step, most) = (bytes.len().div_ceil(MOST_BARS), bytes.iter().copied().max().unwrap_or(0).max(1));
    let each = if step > 1 { format!(", the fullest of each {step}") } else { String::new() };
    say(format!("\n{table}: the data of {}{each}", counted(bytes.len() as u64, "region")));
    let width = starts.iter().map(|start| printable(start).chars().count()).max().unwrap_or(0);
    for (start, bytes) in starts.iter().step_by(step).zip(bytes.chunks(step)) {
        let fullest = bytes.iter().copied().max().unwrap_or(0);
        let bar = "#".repeat((fullest * BAR_WIDTH).div_ceil(most) as usize);
        say(format!("  {:width$} |{bar:2$} {}", printable(start), HumanBytes(fullest), BAR_WIDTH as usize));
    }
}
