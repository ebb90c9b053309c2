//! What some slots hold, and what they should: one reading of HBase, and then one of the source.
//!
//! A slot's row is looked for by the identity that came with the slot, by the one that is stored there, which is that of
//! the last row written, and by the claims on its key.

use super::placer::{Lookup, Placer};
use super::stored;
use crate::halt::Result;
use crate::job::Job;
use crate::mapping::{Cause, Place, Reason, Route, Tree, pick};
use crate::state::{Slot, claims};
use orcaferry_api::{Cell, Mutation, Row, Time, Type, Value};
use std::borrow::Cow;
use std::collections::BTreeMap;

/// A row key and a prefix.
type Where = (Vec<u8>, Vec<u8>);

/// Each cell with its column, in the order of their names.
pub type Cells = Vec<(usize, Cell)>;

pub type Difference<'a> = (usize, Option<(Option<i64>, Cow<'a, [u8]>)>, Option<&'a Cell>);

pub struct Mapped {
    pub row: Row,
    pub place: Place,
    pub put: Mutation,
}

pub struct Sight {
    stored: BTreeMap<Where, Cells>,
    /// For each slot, the identities that it leads to.
    pub named: Vec<Vec<Row>>,
    /// Those rows as they are now, unless they are gone.
    pub rows: BTreeMap<Row, Result<Mapped, Reason>>,
    owners: BTreeMap<Where, Row>,
}

pub fn slots_a_sight(route: &Route) -> usize {
    if route.has_lobs() { 20 } else { 1000 }
}

/// Cuts slots into as many as one sight can take, each with its position among all.
pub fn pieces<'a, 'b>(
    tree: &'a Tree,
    slots: impl IntoIterator<Item = &'b Slot>,
) -> Vec<(&'a Route, Vec<(usize, &'b Slot)>)> {
    let mut slots: Vec<(usize, &Slot)> = slots.into_iter().enumerate().collect();
    slots.sort_by_key(|&(_, slot)| slot);
    let mut pieces = Vec::new();
    for slots in slots.chunk_by(|a, b| a.1.route == b.1.route) {
        let route = &tree.routes[slots[0].1.route];
        pieces.extend(slots.chunks(slots_a_sight(route)).map(|slots| (route, slots.to_vec())));
    }
    pieces
}

/// A route's cells in these rows.
pub async fn read(job: &Job, route: &Route, mut keys: Vec<&[u8]>) -> Result<BTreeMap<Where, Cells>> {
    keys.retain(|key| !key.is_empty());
    keys.sort_unstable();
    keys.dedup();
    let mut found = BTreeMap::<_, Cells>::new();
    for row in job.get(&route.target, &keys).await? {
        for (cell, (_, owned)) in stored::owners(&[route], &row).filter_map(|(cell, owner)| Some((cell, owner?))) {
            found.entry((row.key.to_vec(), owned.prefix.to_vec())).or_default().push((owned.column, cell.clone()));
        }
    }
    Ok(found)
}

/// The row that these cells spell, each given with its column.
pub fn row_in<'a>(route: &Route, cells: impl Iterator<Item = (usize, &'a Cell)>) -> Row {
    let mut row = vec![Value::Null; route.schema.columns.len()];
    cells.for_each(|(column, cell)| row[column] = route.decode(column, &cell.value));
    row
}

/// Anyone may have written the cells, and a query must not be sent a value that its column could never have.
pub fn identity_in(route: &Route, (key, prefix): (&[u8], &[u8]), cells: &Cells) -> Option<Row> {
    let value = |&at: &usize| {
        let column = &route.schema.columns[at];
        let value = match cells.iter().find(|(own, _)| *own == at) {
            Some((_, cell)) => route.decode(at, &cell.value),
            None if route.cells.contains(&at) => return column.nullable.then_some(Value::Null),
            None => route.spelled(at, key, prefix).filter(|_| route.spells(at))?,
        };
        let bytes = value.bytes()?;
        let fits = match (column.ty, str::from_utf8(bytes)) {
            (Type::Raw { width }, _) => bytes.len() <= width.max(2000) as usize,
            (_, Err(_)) => false,
            (Type::Number, Ok(text)) => text.len() < 126 && Value::decimal(text).text() == Some(text),
            _ if column.is_rowid() => {
                bytes.len() == 18 && bytes.iter().all(|byte| byte.is_ascii_alphanumeric() || b"+/".contains(byte))
            }
            (Type::Varchar { width, .. } | Type::Char { width, .. }, Ok(text)) => {
                text.chars().count() <= width.max(1000) as usize
            }
            _ => Time::parse(bytes).is_some(),
        };
        fits.then_some(value)
    };
    route
        .identity
        .iter()
        .map(value)
        .collect::<Option<Row>>()
        .filter(|identity| identity.iter().any(|value| *value != Value::Null))
}

impl Sight {
    /// With nothing else to read, each row is taken to be what its own cells say.
    pub async fn of(job: &Job, tree: &Tree, route: &Route, slots: &[&Slot]) -> Result<Self> {
        let stored = read(job, route, slots.iter().map(|slot| &slot.key[..]).collect()).await?;
        let mut sight = Self { stored, named: Vec::new(), rows: BTreeMap::new(), owners: BTreeMap::new() };
        let checked = slots.iter().filter(|slot| route.checked && !slot.key.is_empty());
        let claimants = claims::read(job, route, checked.map(|slot| &slot.key[..]).collect()).await?;
        let named = |slot: &&Slot| {
            let claimants = claimants.get(&slot.key).into_iter().flatten().cloned();
            slot.identity.clone().into_iter().chain(sight.occupant(route, slot)).chain(claimants).collect()
        };
        sight.named = slots.iter().map(named).collect();
        let rows: Vec<Row> = if job.can_read() {
            let keys = sight.named.iter().flatten().cloned().collect();
            Lookup { route, columns: &route.read, by: &route.identity, keys }.all(job).await?
        } else {
            slots
                .iter()
                .map(|slot| sight.stored(slot))
                .filter(|cells| !cells.is_empty())
                .map(|cells| row_in(route, cells.iter().map(|(column, cell)| (*column, cell))))
                .collect()
        };
        let places = Placer::new(job, tree).places(route, &rows.iter().collect::<Vec<_>>()).await?;
        for (row, place) in rows.into_iter().zip(places) {
            let identity = pick(&row, &route.identity);
            let mut mapped = place.and_then(|place| Ok(Mapped { put: route.put(&row, &place, 0)?, row, place }));
            if route.identity_declared && sight.rows.contains_key(&identity) {
                mapped = Err(Cause::SharedIdentity.of(route.schema.names(&route.identity).join(", ")));
            }
            sight.rows.insert(identity, mapped);
        }
        for (identity, Mapped { place, .. }) in
            sight.rows.iter().filter_map(|(identity, row)| Some((identity, row.as_ref().ok()?)))
        {
            sight.owners.insert((place.key.clone(), place.prefix.clone()), identity.clone());
        }
        Ok(sight)
    }

    pub fn stored(&self, slot: &Slot) -> &Cells {
        const NONE: &Cells = &Vec::new();
        self.stored.get(&(slot.key.clone(), slot.prefix.clone())).unwrap_or(NONE)
    }

    /// The identity of the row that is there.
    pub fn occupant(&self, route: &Route, slot: &Slot) -> Option<Row> {
        identity_in(route, (&slot.key, &slot.prefix), self.stored(slot))
    }

    /// Each cell that is not as it should be: its column, the business time and value that it should have, and what is there.
    pub fn differences<'a>(&'a self, route: &'a Route, slot: &Slot) -> impl Iterator<Item = Difference<'a>> {
        let (owner, stored) = (self.owner(slot).map(|(_, mapped)| mapped), self.stored(slot));
        let stored: BTreeMap<usize, &Cell> = stored.iter().map(|(column, cell)| (*column, cell)).collect();
        route.cells.iter().filter_map(move |&column| {
            let wanted =
                owner.and_then(|it| Some((it.place.time, route.encode(column, it.row[column].bytes()?).ok()?)));
            let found = stored.get(&column).copied();
            let equal = match (&wanted, found) {
                (Some((time, value)), Some(cell)) => {
                    **value == *cell.value && time.is_none_or(|at| at == cell.timestamp)
                }
                (wanted, found) => wanted.is_none() && found.is_none(),
            };
            (!equal).then_some((column, wanted, found))
        })
    }

    /// The row that should be there.
    pub fn owner(&self, slot: &Slot) -> Option<(&Row, &Mapped)> {
        let identity = self.owners.get(&(slot.key.clone(), slot.prefix.clone()))?;
        Some((identity, self.rows[identity].as_ref().ok()?))
    }
}
