//! Arranges the routes into trees, and hands down what children inherit.

use super::draft::{Draft, draft};
use super::problems::did_you_mean;
use super::reader::Section;
use super::{At, CaptureKind, KafkaSettings, ParentSpec, RouteSpec, SourceUrl, TreeSpec};
use crate::mapping::Template;
use orcaferry_api::{TableName, Target};

/// Finding a row's place takes a read for each of its ancestors.
const MOST_LEVELS: usize = 16;

/// What the other sections say. What is wrong in them is `None`.
#[derive(Clone, Copy)]
pub(super) struct Around<'a> {
    pub namespace: Option<&'a str>,
    pub source: Option<&'a SourceUrl>,
    pub kafka: Option<&'a KafkaSettings>,
}

pub(super) fn in_namespace(namespace: Option<&str>, table: &str) -> String {
    namespace.filter(|&name| name != "default").map_or_else(|| table.to_owned(), |name| format!("{name}:{table}"))
}

pub(super) fn trees(sections: Vec<Section>, around: Around) -> Vec<TreeSpec> {
    let drafts: Vec<Draft> = sections.into_iter().map(|section| draft(section, around)).collect();
    let find = |table: &TableName| {
        drafts.iter().position(|draft| draft.source.as_ref().is_some_and(|at| at.value.1 == *table))
    };
    let mut parents = vec![None; drafts.len()];
    for (at, draft) in drafts.iter().enumerate() {
        if let Some(source) = draft.source.as_ref().filter(|source| find(&source.value.1) != Some(at)) {
            draft
                .section
                .complain(&source.span, format!("{} has a route already, and a table has only one", source.value.0));
        }
        let Some(At { value: (name, table), span }) = &draft.parent else { continue };
        parents[at] = find(table);
        if parents[at].is_none() {
            let names = drafts.iter().filter_map(|draft| Some(draft.source.as_ref()?.value.0.as_str()));
            let hint = did_you_mean(name, names).unwrap_or_else(|| "add a [[route]] for it".into());
            draft.section.complain(span, format!("the parent {name} has no route: {hint}"));
        }
    }
    for (at, draft) in drafts.iter().enumerate() {
        let mut ancestors = std::iter::successors(parents[at], |&above| parents[above]).take(drafts.len());
        if let Some(parent) = draft.parent.as_ref().filter(|_| ancestors.any(|above| above == at)) {
            draft
                .section
                .complain(&parent.span, "this route is its own ancestor: one route of a tree must have no parent");
        } else if std::iter::successors(Some(at), |&above| parents[above]).take(MOST_LEVELS + 2).count()
            == MOST_LEVELS + 1
        {
            let problem = format!("a tree has at most {MOST_LEVELS} levels: link this route to a higher ancestor");
            draft.section.complain(&draft.section.span, problem);
        }
    }
    let roots = (0..drafts.len()).filter(|&at| !drafts[at].section.has("parent"));
    roots.filter_map(|root| tree(&drafts, &parents, root, around)).collect()
}

/// A root's feed, and its topics.
fn feed(root: &Draft, Around { source, kafka, .. }: Around) -> (CaptureKind, Vec<String>) {
    let capture = root.capture.unwrap_or(if kafka.is_some() { CaptureKind::Kafka } else { CaptureKind::Trigger });
    let topics = root.topics.clone().or(kafka.map(|kafka| kafka.topics.clone())).unwrap_or_default();
    let problem = match capture {
        CaptureKind::Kafka if kafka.is_none() => "capture = \"kafka\" needs a [kafka] section",
        CaptureKind::Kafka if topics.is_empty() => "this route has no topic: list `topics` here, or in [kafka]",
        CaptureKind::Kafka => return (capture, topics),
        _ if matches!(source, Some(SourceUrl::Ddl { .. })) => "with `ddl` and no `url`, only Kafka can feed this route",
        _ if root.topics.is_some() => "`topics` needs capture = \"kafka\"",
        _ => return (capture, Vec::new()),
    };
    root.section.complain(&root.section.span, problem);
    (capture, topics)
}

fn tree(drafts: &[Draft], parents: &[Option<usize>], root: usize, around: Around) -> Option<TreeSpec> {
    let (capture, topics) = feed(&drafts[root], around);
    let (mut members, mut routes) = (vec![(root, None)], Vec::<RouteSpec>::new());
    while let Some(&(at, above)) = members.get(routes.len()) {
        members.extend(
            (0..drafts.len()).filter(|&child| parents[child] == Some(at)).map(|child| (child, Some(routes.len()))),
        );
        let draft = &drafts[at];
        if draft.capture.is_some_and(|own| own != capture) || (at != root && draft.topics.is_some()) {
            let problem = "a whole tree has one feed: set `capture` and `topics` on its root alone";
            draft.section.complain(&draft.section.span, problem);
        }
        let inherited = above.map(|above: usize| &routes[above].target);
        let At { value: (name, table), span } = draft.source.clone()?;
        let unwritten = |text| At { value: Template::parse(text).expect("a default is valid"), span: span.clone() };
        let route = RouteSpec {
            target: Target {
                table: draft.table.as_ref().or(inherited.map(|target| &target.table))?.clone(),
                family: draft.family.as_ref().or(inherited.map(|target| &target.family))?.clone(),
            },
            parent: match above {
                Some(route) => Some(ParentSpec { route, on: draft.on.clone()? }),
                None => None,
            },
            key: draft.key.clone().unwrap_or_else(|| unwritten("{parent}")),
            prefix: draft.prefix.clone().unwrap_or_else(|| unwritten("")),
            source: At { value: name, span },
            table,
            keeps: draft.keeps.unwrap_or(above.is_some_and(|above| routes[above].keeps)),
            own: draft.own.clone(),
        };
        misfits(&route, capture).for_each(|problem| draft.section.complain(&draft.section.span, problem));
        routes.push(route);
    }
    Some(TreeSpec { routes, capture, topics })
}

/// The settings that do not go with the tree's feed.
fn misfits(route: &RouteSpec, capture: CaptureKind) -> impl Iterator<Item = &'static str> {
    let own = &route.own;
    let rules = [
        (
            own.changes.is_some() && capture != CaptureKind::Trigger,
            "`changes` stands in for a trigger: its tree needs capture = \"trigger\"",
        ),
        (
            own.query.is_some() && capture != CaptureKind::None,
            "the changes of a `query` cannot be followed: its tree needs capture = \"none\"",
        ),
        (
            route.has_rowid() && (capture == CaptureKind::Kafka || own.changes.is_some() || own.query.is_some()),
            "only orcaferry's own trigger tells a changed row's ROWID: use capture = \"trigger\", or name an `identity`",
        ),
    ];
    rules.into_iter().filter_map(|(broken, problem)| broken.then_some(problem))
}
