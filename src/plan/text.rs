//! The plan as a commented config.

use super::head::Head;
use super::spelling::{printable, quoted, shortened};
use super::{Plan, Route, Shape};
use crate::words::counted;
use std::collections::{BTreeMap, BTreeSet};

const WIDTH: usize = 120;

struct Page(String);

impl Page {
    fn line(&mut self, line: &str) {
        self.0.extend([line, "\n"]);
    }

    fn set(&mut self, key: &str, value: &str) {
        self.line(&format!("{key} = {}", quoted(value)));
    }

    fn comment(&mut self, text: &str) {
        let mut line = String::from("#");
        for word in printable(text).split(' ') {
            if line.len() > 3 && line.len() + word.len() >= WIDTH {
                self.line(&std::mem::replace(&mut line, "#  ".to_owned()));
            }
            line.extend([" ", word]);
        }
        self.line(line.trim_end());
    }
}

/// `skipped` are the problems of statements that could not be read.
pub fn config(plan: &Plan, head: &Head, skipped: &[String]) -> String {
    let mut page = Page(String::new());
    page.comment(&format!("Proposed by `orcaferry plan`: {}.", plan.summary()));
    let placeholders = if head.is_complete() { "" } else { "Replace each placeholder in capitals. " };
    page.comment(&format!("{placeholders}Read it through, and then run `orcaferry check`."));
    page.0 += &format!("\n{}", head.text());

    let mut groups: BTreeMap<&str, Vec<&Route>> = BTreeMap::new();
    plan.outline()
        .into_iter()
        .map(|at| &plan.routes[at])
        .for_each(|it| groups.entry(&it.target.0).or_default().push(it));
    let rows = |routes: &[&Route]| routes.iter().filter_map(|route| plan.tables[route.table].described.rows).max();
    let of_events = groups.iter().filter(|(_, routes)| routes.iter().any(|route| route.shape == Shape::Event));
    let smallest = of_events.filter_map(|(name, routes)| Some((rows(routes).filter(|&rows| rows > 0)?, *name))).min();
    for (name, routes) in &groups {
        let families = Vec::from_iter(routes.iter().map(|route| &*route.target.1).collect::<BTreeSet<_>>());
        let has = |shape| routes.iter().any(|route| route.shape == shape);
        let purpose = match () {
            () if has(Shape::Event) => "Each event has a row, so a phone's month is one short scan.",
            () if has(Shape::Apart) => "It has no phone in its keys.",
            () => "They share one row for each phone.",
        };
        let (tables, families) = (counted(routes.len() as u64, "table"), families.join(", "));
        page.line("");
        page.comment(&format!("==== {name} ({families}): {tables}. {purpose}"));
        let skew = rows(routes).zip(smallest).map(|(rows, (least, other))| (rows / least, other));
        if let Some((times, other)) = skew.filter(|&(times, _)| times > 1 && has(Shape::Event)) {
            page.comment(&format!("Its largest table has {times} times the rows of the largest in {other}."));
        }
        routes.iter().for_each(|it| route(&mut page, plan, it));
    }
    if plan.routes.iter().any(|route| route.shape != Shape::Apart) {
        page.line("");
        page.comment("==== Notes");
        page.comment("A phone is reversed, so that its last digits spread the rows evenly over the regions.");
        page.comment("A prefix keeps a table's columns apart from others of the same name in the row.");
        let uncounted = plan.routes.iter().filter(|route| plan.tables[route.table].described.rows.is_none()).count();
        if uncounted > 0 {
            let tables = counted(uncounted as u64, "table");
            page.comment(&format!("The size of {tables} is unknown, and may hide a skew. Give --rows TABLE=COUNT."));
        }
    }
    for (title, lines) in [("Left out", plan.omissions().collect()), ("Could not be read", skipped.to_vec())] {
        if !lines.is_empty() {
            page.0 += &format!("\n# ==== {title}\n");
            lines.iter().for_each(|line| page.comment(line));
        }
    }
    page.0
}

fn route(page: &mut Page, plan: &Plan, route: &Route) {
    let table = &plan.tables[route.table];
    let about = Some(shortened(&table.described.comment)).filter(|comment| !comment.is_empty());
    let facts: Vec<String> = about.into_iter().chain(table.described.rows.map(|rows| counted(rows, "row"))).collect();
    page.line("");
    if !facts.is_empty() {
        page.comment(&format!("{}: {}", table.name, facts.join("; ")));
    }
    route.reasons.iter().for_each(|reason| page.comment(reason));
    route.exclude.iter().for_each(|(at, why)| page.comment(&format!("{} {why}.", table.column(*at).name)));
    route.doubts.iter().for_each(|doubt| page.comment(&format!("CHECK: {doubt}")));
    page.line("[[route]]");
    page.set("source", &table.name);
    if let Some((_, link)) = &route.parent {
        let parent = &plan.tables[link.parent];
        let pair = |(&ours, &theirs): (&usize, &usize)| {
            let name = &table.column(ours).name;
            let is_bare = name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
            format!("{} = {}", if is_bare { name.clone() } else { quoted(name) }, quoted(&parent.column(theirs).name))
        };
        let pairs: Vec<String> = link.columns.iter().zip(&link.parent_columns).map(pair).collect();
        page.line(&format!("parent = {{ source = {}, on = {{ {} }} }}", quoted(&parent.name), pairs.join(", ")));
    }
    let inherited = route.parent.as_ref().map(|(above, _)| &plan.routes[*above].target);
    let settings = [
        ("table", Some(&route.target.0).filter(|&name| inherited.is_none_or(|target| target.0 != *name))),
        ("family", Some(&route.target.1).filter(|_| inherited != Some(&route.target))),
        ("key", Some(&route.key).filter(|key| *key != "{parent}")),
        ("fallback_key", route.fallback_key.as_ref()),
        ("prefix", Some(&route.prefix).filter(|prefix| !prefix.is_empty())),
        ("cell_time", route.cell_time.map(|at| &table.column(at).name)),
    ];
    settings.into_iter().filter_map(|(key, value)| Some((key, value?))).for_each(|(key, value)| page.set(key, value));
    if !route.exclude.is_empty() {
        let names: Vec<String> = route.exclude.iter().map(|(at, _)| quoted(&table.column(*at).name)).collect();
        page.line(&format!("exclude = [{}]", names.join(", ")));
    }
}
