//! The relations as a Mermaid flowchart.

use super::{Plan, drawing};
use std::collections::BTreeMap;

/// Mermaid reads HTML, Markdown and its own syntax in a label, so all but the plainest characters go by number.
fn label(text: &str) -> String {
    let plain = |c: char| c.is_alphanumeric() || " _.,".contains(c);
    text.chars().map(|c| if plain(c) { c.to_string() } else { format!("#{};", u32::from(c)) }).collect()
}

pub fn draw(plan: &Plan) -> String {
    let (nodes, edges) = drawing::of(plan);
    let mut groups: BTreeMap<_, Vec<String>> = BTreeMap::new();
    for (at, node) in nodes.iter().enumerate() {
        let detail = if node.detail.is_empty() { String::new() } else { format!("<br>{}", label(&node.detail)) };
        groups.entry(&node.target).or_default().push(format!("    t{at}[\"{}{detail}\"]\n", label(&node.name)));
    }
    let mut text = String::from("flowchart RL\n");
    for (at, (target, lines)) in groups.into_iter().enumerate() {
        let title = target.as_ref().map_or("left out".to_owned(), |(table, family)| format!("{table}, {family}"));
        text += &format!("  subgraph g{at}[\"{}\"]\n{}  end\n", label(&title), lines.concat());
    }
    for edge in edges {
        let (arrow, note) = match (edge.guessed, edge.followed) {
            (true, _) => ("-.->", ", guessed"),
            (false, true) => ("==>", ""),
            (false, false) => ("-->", ""),
        };
        text += &format!("  t{} {arrow}|\"{}{note}\"| t{}\n", edge.child, label(&edge.columns), edge.parent);
    }
    text
}
