//! Reads rows by key, and finds each row's place by way of its ancestors.

use crate::halt::Result;
use crate::job::Job;
use crate::mapping::{Cause, Parent, Place, Reason, Route, Tree, pick};
use crate::state::{Image, claims};
use futures::future::BoxFuture;
use futures::{FutureExt, TryStreamExt};
use orcaferry_api::{Filter, Row, Rows, Select, Value, row_bytes};
use std::collections::{BTreeMap, BTreeSet, HashMap};

/// Which rows to read: those whose values in `by` are one of `keys`.
pub struct Lookup<'a> {
    pub route: &'a Route,
    pub columns: &'a [usize],
    pub by: &'a [usize],
    pub keys: BTreeSet<Row>,
}

impl Lookup<'_> {
    pub async fn all(&self, job: &Job) -> Result<Vec<Row>> {
        Ok(self.within(job, &mut { usize::MAX }).await?.unwrap_or_default())
    }

    /// The rows as they are now, or `None` if they take more than `room` bytes. What they take is subtracted.
    pub async fn within(&self, job: &Job, room: &mut usize) -> Result<Option<Vec<Row>>> {
        if self.keys.is_empty() {
            return Ok(Some(Vec::new()));
        }
        let (schema, most) = (&self.route.schema, *room);
        let read = |mut stream: Rows| async move {
            let (mut rows, mut bytes) = (Vec::new(), 0);
            while let Some(mut more) = stream.try_next().await? {
                more.retain(|row| self.keys.contains(&pick(row, self.by)));
                bytes += more.iter().map(|row| row_bytes(row)).sum::<usize>();
                if bytes > most {
                    return Ok(None);
                }
                rows.append(&mut more);
            }
            Ok(Some((rows, bytes)))
        };
        let mut attempts = job.retry.attempts();
        let found = loop {
            // Some come from records, which may be damaged.
            let keys = self.keys.iter().filter(|key| key.len() == self.by.len()).cloned().collect();
            let filter = Filter::Keys { columns: self.by.to_vec(), keys };
            match read(job.read(Select { schema: schema.clone(), columns: self.columns.to_vec(), filter })?).await {
                Ok(found) => break found,
                Err(error) => attempts.failed(error).await?,
            }
        };
        *room -= found.as_ref().map_or(0, |(_, bytes)| *bytes);
        Ok(found.map(|(rows, _)| rows))
    }
}

/// A link with a NULL in it leads nowhere.
pub fn link_value(row: &[Value], columns: &[usize]) -> Option<Row> {
    columns.iter().all(|&at| row[at].bytes().is_some()).then(|| pick(row, columns))
}

/// Each parent's placing columns, and its place. A parent that does not exist has no entry.
type Parents = HashMap<Row, (Row, Result<Place, Reason>)>;

/// The values that were asked for, and what was found.
type Asked = (BTreeSet<Row>, Parents);

/// Remembers the ancestors that it has read, so it must not outlive one batch.
pub struct Placer<'a> {
    job: &'a Job,
    tree: &'a Tree,
    /// By the parent's route and linked columns.
    known: BTreeMap<(usize, &'a [usize]), Asked>,
    /// Every ancestor that a place was built on.
    pub ancestors: Vec<Image>,
    checks: bool,
}

impl<'a> Placer<'a> {
    pub fn new(job: &'a Job, tree: &'a Tree) -> Self {
        Self { job, tree, known: BTreeMap::new(), ancestors: Vec::new(), checks: true }
    }

    /// One that gives a checked key to all who claim it, and so needs nothing of HBase.
    pub fn unchecked(job: &'a Job, tree: &'a Tree) -> Self {
        Self { checks: false, ..Self::new(job, tree) }
    }

    pub fn places<'b>(
        &'b mut self,
        route: &'a Route,
        rows: &'b [&'b Row],
    ) -> BoxFuture<'b, Result<Vec<Result<Place, Reason>>>> {
        async move {
            let Some(link) = &route.parent else {
                let places = rows.iter().map(|row| route.place(row, None)).collect();
                return if route.checked && self.checks {
                    contest(self.job, route, rows, places).await
                } else {
                    Ok(places)
                };
            };
            let (above, by) = (&self.tree.routes[link.route], &link.parent_columns[..]);
            let values: Vec<Option<Row>> = rows.iter().map(|row| link_value(row, &link.columns)).collect();
            let (asked, _) = self.known.entry((link.route, by)).or_default();
            let keys = values.iter().flatten().filter(|&value| !asked.contains(value)).cloned().collect();

            let mut lookup = Lookup { route: above, columns: &above.placing, by, keys };
            let parents = lookup.all(self.job).await?;
            let places = self.places(above, &parents.iter().collect::<Vec<_>>()).await?;
            self.ancestors.extend(parents.iter().map(|parent| Image::of(above, parent)));
            let (asked, found) = self.known.entry((link.route, by)).or_default();
            asked.append(&mut lookup.keys);
            found.extend(parents.into_iter().zip(places).map(|(parent, place)| (pick(&parent, by), (parent, place))));

            let place = |(row, value): (&&Row, Option<Row>)| {
                let found = value.and_then(|value| found.get(&value)).map(|(parent, place)| (&parent[..], place));
                route.place(row, Some(Parent { route: above, found }))
            };
            Ok(rows.iter().zip(values).map(place).collect())
        }
        .boxed()
    }

    /// The parent of a row that has been placed.
    pub fn parent(&self, route: &'a Route, row: &[Value]) -> Option<&[Value]> {
        let link = route.parent.as_ref()?;
        let (_, found) = self.known.get(&(link.route, &link.parent_columns[..]))?;
        Some(&found.get(&link_value(row, &link.columns)?)?.0)
    }

    /// Each row's cells, or why it has none.
    pub async fn puts(
        &mut self,
        route: &'a Route,
        rows: &[Row],
        clock: i64,
    ) -> Result<Vec<Result<orcaferry_api::Mutation, Reason>>> {
        let places = self.places(route, &rows.iter().collect::<Vec<_>>()).await?;
        Ok(rows.iter().zip(places).map(|(row, place)| route.put(row, &place?, clock)).collect())
    }
}

/// Takes the place from each row whose key a row with a lower identity has too.
async fn contest(
    job: &Job,
    route: &Route,
    rows: &[&Row],
    mut places: Vec<Result<Place, Reason>>,
) -> Result<Vec<Result<Place, Reason>>> {
    let mut owners = BTreeMap::<Vec<u8>, Row>::new();
    let offer = |owner: &mut Row, identity: Row| {
        if route.compare_identities(&identity, owner).is_lt() {
            *owner = identity;
        }
    };
    for (row, place) in rows.iter().zip(&places) {
        if let Some(place) = place.as_ref().ok().filter(|place| !route.falls_back(&place.key)) {
            let identity = pick(row, &route.identity);
            offer(owners.entry(place.key.clone()).or_insert_with(|| identity.clone()), identity);
        }
    }
    let mut keys = BTreeSet::new();
    for (key, claimants) in claims::read(job, route, owners.keys().map(Vec::as_slice).collect()).await? {
        keys.extend(claimants.into_iter().filter(|rival| route.compare_identities(rival, &owners[&key]).is_lt()));
    }
    let rivals = Lookup { route, columns: &route.placing, by: &route.identity, keys };
    for rival in rivals.all(job).await? {
        if let Some(owner) = route.claim(&rival).and_then(|place| owners.get_mut(&place.key)) {
            offer(owner, pick(&rival, &route.identity));
        }
    }
    for (row, place) in rows.iter().zip(&mut places) {
        let owner = place.as_ref().ok().and_then(|place| owners.get(&place.key));
        if let Some(owner) = owner.filter(|&owner| *owner != pick(row, &route.identity)) {
            let reason = Cause::KeyTaken.of(route.schema.names(&route.identity).join(", "));
            *place = Err(Reason { owner: Some(owner.clone()), ..reason });
        }
    }
    Ok(places)
}
