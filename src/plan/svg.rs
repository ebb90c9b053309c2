//! The relations as a picture: a line for each table, indented under its parent. Links that the plan does not follow
//! are arcs at the right.

use super::Plan;
use super::drawing::{self, Edge};
use maud::html;
use std::collections::BTreeMap;

const MARGIN: usize = 16;
const LINE: usize = 32;
const BOX: usize = 24;
const INDENT: usize = 28;
/// Of an ASCII character. Others are taken to be twice as wide.
const LETTER: usize = 8;
const ARCS: usize = 140;
const FILLS: [&str; 6] = ["#dbeafe", "#dcfce7", "#fef3c7", "#fae8ff", "#ffe4e6", "#cffafe"];
const LEGEND: &str = "Black: the way to a phone. Grey: other links. Dashed: guessed from names.";

fn width(text: &str) -> usize {
    text.chars().map(|c| if c.is_ascii() { LETTER } else { 2 * LETTER }).sum()
}

pub fn draw(plan: &Plan) -> String {
    let (nodes, edges) = drawing::of(plan);
    let mut details: Vec<String> = nodes.iter().map(|node| node.detail.clone()).collect();
    for edge in edges.iter().filter(|edge| edge.followed) {
        let (guessed, detail) = (if edge.guessed { " (guessed)" } else { "" }, &mut details[edge.child]);
        *detail = format!("by {}{guessed}{}{detail}", edge.columns, if detail.is_empty() { "" } else { ", " });
    }
    let place = |at: usize| nodes[at].target.as_ref().map_or("left out".to_owned(), |it| format!("{}:{}", it.0, it.1));
    let mut fills = BTreeMap::new();
    for (table, _) in nodes.iter().filter_map(|node| node.target.as_ref()) {
        let next = FILLS[fills.len() % FILLS.len()];
        fills.entry(table).or_insert(next);
    }

    let (left, top) = (|at: usize| MARGIN + nodes[at].depth * INDENT, |at: usize| MARGIN + (at + 1) * LINE);
    let widest = |size: &dyn Fn(usize) -> usize| (0..nodes.len()).map(size).max().unwrap_or(0) + 3 * LETTER;
    let places = widest(&|at| left(at) + width(&nodes[at].name));
    let notes = places + widest(&|at| width(&place(at)));
    let right = notes + widest(&|at| width(&details[at]));
    let (whole, height) = ((right + ARCS).max(width(LEGEND)) + MARGIN, top(nodes.len()) + MARGIN);
    let course = |edge: &Edge| {
        let (from, to) = (top(edge.child) + BOX / 2, top(edge.parent) + BOX / 2);
        let far = right + ARCS.min(24 + from.abs_diff(to) / 4);
        match edge.followed {
            true => format!("M{} {from}H{}V{}", left(edge.child), left(edge.parent) + INDENT / 2, to + BOX / 2),
            false => format!("M{right} {}C{far} {} {far} {} {right} {}", from + 4, from + 4, to - 4, to - 4),
        }
    };
    let picture = html! {
        svg xmlns="http://www.w3.org/2000/svg" width=(whole) height=(height) viewBox=(format!("0 0 {whole} {height}"))
            font-family="monospace" font-size="13" {
            rect width="100%" height="100%" fill="white" {}
            text x=(MARGIN) y=(MARGIN + 12) fill="#555" { (LEGEND) }
            @for edge in &edges {
                path d=(course(edge)) fill="none" stroke=(if edge.followed { "black" } else { "#999" })
                    stroke-dasharray=[edge.guessed.then_some("4 3")] {
                    title { (nodes[edge.child].name) " (" (edge.columns) ") to " (nodes[edge.parent].name) }
                }
            }
            @for (at, node) in nodes.iter().enumerate() {
                @let fill = node.target.as_ref().map_or("#f3f4f6", |(table, _)| fills[table]);
                rect x=(left(at)) y=(top(at)) width=(right - left(at)) height=(BOX) rx="4" fill=(fill) stroke="#777" {}
                text x=(left(at) + LETTER) y=(top(at) + 17) font-weight="bold" { (node.name) }
                text x=(places) y=(top(at) + 17) { (place(at)) }
                text x=(notes) y=(top(at) + 17) fill="#444" { (details[at]) }
            }
        }
    };
    picture.into_string() + "\n"
}
