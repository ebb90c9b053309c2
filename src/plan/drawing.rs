//! What a picture of the plan shows, in any format.

use super::Plan;
use super::links::Origin;
use super::spelling::printable;
use crate::words::counted;

pub struct Node {
    pub name: String,
    /// The HBase table and the family, unless it is left out.
    pub target: Option<(String, String)>,
    /// Its phone and its size, as far as it has them.
    pub detail: String,
    /// The number of its ancestors.
    pub depth: usize,
}

pub struct Edge {
    pub child: usize,
    pub parent: usize,
    pub columns: String,
    pub guessed: bool,
    /// Whether it is the child's way to a phone.
    pub followed: bool,
}

/// Each node has its descendants straight after it.
pub fn of(plan: &Plan) -> (Vec<Node>, Vec<Edge>) {
    let routed = plan.outline().into_iter().map(|at| (plan.routes[at].table, Some(&plan.routes[at])));
    let shown: Vec<_> = routed.chain(plan.left_out.iter().map(|(at, _)| (*at, None))).collect();
    let mut node_of = vec![None; plan.tables.len()];
    shown.iter().enumerate().for_each(|(node, (at, _))| node_of[*at] = Some(node));

    let (mut nodes, mut edges) = (Vec::<Node>::new(), Vec::new());
    for (child, (at, route)) in shown.into_iter().enumerate() {
        let (table, way) = (&plan.tables[at], route.and_then(|route| Some(&route.parent.as_ref()?.1)));
        let phone =
            table.phone.as_ref().filter(|_| way.is_none()).map(|it| format!("phone {}", table.column(it.at).name));
        let detail: Vec<String> =
            phone.into_iter().chain(table.described.rows.map(|rows| counted(rows, "row"))).collect();
        nodes.push(Node {
            name: printable(&table.name),
            target: route.map(|route| route.target.clone()),
            detail: printable(&detail.join(", ")),
            depth: way.and_then(|link| node_of[link.parent]).map_or(0, |parent| nodes[parent].depth + 1),
        });
        edges.extend(table.links.iter().filter_map(|link| {
            let (columns, guessed) = (printable(&table.list(&link.columns)), link.origin == Origin::Guessed);
            Some(Edge { child, parent: node_of[link.parent]?, columns, guessed, followed: way == Some(link) })
        }));
    }
    (nodes, edges)
}
