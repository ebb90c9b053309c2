//! From marks to the source rows that must be mapped again. Parents come before their children.

use super::Mark;
use super::contest::{self, Contest};
use crate::halt::Result;
use crate::job::Job;
use crate::mapping::{Cause, Reason, Route, Tree, pick};
use crate::pipeline::placer::{Lookup, link_value};
use orcaferry_api::{Change, Row};
use std::collections::{BTreeMap, BTreeSet};

/// What a batch has learnt about one route.
#[derive(Default)]
pub struct Gathered {
    /// By identity, every row that was named or reached.
    pub subjects: BTreeMap<Row, Subject>,
    /// The images of rows that left their places.
    pub departed: BTreeMap<Row, Departure>,
    pub contest: Contest,
}

#[derive(Clone, Copy, Default)]
pub struct Departure {
    pub distrusted: bool,
    /// Whether it may have been by an update, and not only by a delete.
    pub moved: bool,
}

#[derive(Default)]
pub struct Subject {
    /// The row as it is now. None if it is gone, and several only if a declared identity is false.
    pub rows: Vec<Row>,
    /// It changed in place, so a column that is NULL may have a cell.
    pub updated: bool,
    /// It may be new to its place, so its children must follow.
    pub arrived: bool,
    /// A dead letter that the change itself earns, whatever the row is now.
    pub letter: Option<Reason>,
    image: Option<Row>,
}

impl Gathered {
    /// Every state of a row that the batch acts on.
    pub fn images(&self) -> impl Iterator<Item = &Row> {
        self.subjects.values().flat_map(|subject| subject.rows.iter().chain(&subject.image)).chain(self.departed.keys())
    }

    fn subject(&mut self, route: &Route, image: &Row) -> &mut Subject {
        let subject = self.subjects.entry(pick(image, &route.identity)).or_default();
        subject.image.get_or_insert_with(|| image.clone());
        subject
    }

    fn mark(&mut self, route: &Route, Mark { change: Change { before, after, .. }, distrusted }: &Mark) {
        if let Some(before) = before {
            if route.append_only && !distrusted {
                let cause = if after.is_some() { Cause::AppendOnlyUpdated } else { Cause::AppendOnlyDeleted };
                let subject = self.subject(route, before);
                if after.is_some() || !route.keeps {
                    subject.letter = Some(cause.of(""));
                }
                return;
            }
            self.subject(route, before).letter.take_if(|letter| !letter.cause.is_lasting());
            if after.as_ref() != Some(before) {
                let departure = self.departed.entry(before.clone()).or_default();
                departure.distrusted |= distrusted;
                departure.moved |= after.is_some() || *distrusted;
            }
        }
        // A distrusted image stands for the row wherever it is, as well as for the place that it had.
        let Some(now) = after.as_ref().or(before.as_ref().filter(|_| *distrusted)) else { return };
        let subject = self.subject(route, now);
        if after == before {
            subject.updated = true;
        } else {
            subject.arrived = true;
        }
        // No query can find this row, and it must not pass for deleted.
        if let Some(&at) = route.identity.iter().find(|&&at| !now[at].is_readable()) {
            subject.letter.get_or_insert_with(|| Cause::Unreadable.of(&route.schema.columns[at].name));
        }
    }

    /// A later reading of a row replaces an earlier one.
    pub fn absorb(&mut self, route: &Route, rows: Vec<Row>, arrived: bool) {
        let mut by_identity: BTreeMap<Row, Vec<Row>> = BTreeMap::new();
        for row in rows {
            by_identity.entry(pick(&row, &route.identity)).or_default().push(row);
        }
        for (identity, mut rows) in by_identity {
            // A row that moved between two statements of one read is in both.
            rows.truncate(if route.identity_declared { usize::MAX } else { 1 });
            let subject = self.subjects.entry(identity).or_default();
            subject.rows = rows;
            subject.arrived |= arrived;
        }
    }

    /// The rows whose children must be looked at: those that they may now belong to, and those that they may have lost.
    fn parents(&self) -> impl Iterator<Item = &Row> {
        self.subjects
            .values()
            .filter(|subject| subject.arrived)
            .flat_map(|subject| &subject.rows)
            .chain(self.departed.keys())
    }
}

/// One entry for each route, or `None` if the rows take more than `room` bytes.
pub async fn gather(job: &Job, tree: &Tree, marks: &[Mark], mut room: usize) -> Result<Option<Vec<Gathered>>> {
    let mut all: Vec<Gathered> = tree.routes.iter().map(|_| Gathered::default()).collect();
    for mark in marks {
        all[mark.change.table].mark(&tree.routes[mark.change.table], mark);
    }
    for route in &tree.routes {
        let lookup = |by, keys| Lookup { route, columns: &route.read, by, keys };
        let mut reached = Vec::new();
        if let Some(link) = &route.parent {
            let parents = all[link.route].parents().filter_map(|parent| link_value(parent, &link.parent_columns));
            reached.push(lookup(&link.columns, parents.collect()));
        }
        let gathered = &mut all[route.index];
        reached.push(lookup(
            &route.owner,
            gathered.departed.keys().filter_map(|left| link_value(left, &route.owner)).collect(),
        ));

        let mut asked = BTreeSet::new();
        for lookup in reached {
            let Some(rows) = lookup.within(job, &mut room).await? else { return Ok(None) };
            gathered.absorb(route, rows, true);
            if lookup.by == route.identity {
                asked.extend(lookup.keys);
            }
        }
        // Only a lookup by a declared identity itself shows whether another row shares it.
        let unread = |(identity, subject): &(&Row, &Subject)| {
            let refused = subject.letter.is_some() && !subject.arrived;
            !refused && !asked.contains(*identity) && (subject.rows.is_empty() || route.identity_declared)
        };
        let named = lookup(
            &route.identity,
            gathered.subjects.iter().filter(unread).map(|(identity, _)| identity.clone()).collect(),
        );
        let Some(rows) = named.within(job, &mut room).await? else { return Ok(None) };
        gathered.absorb(route, rows, false);
        if route.checked {
            gathered.contest = contest::gather(job, route, gathered).await?;
        }
    }
    Ok(Some(all))
}
