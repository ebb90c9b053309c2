//! `map(source)` written out by hand for the simulated tables. It shares no code with the product.

use super::database::Database;
use super::shape::*;
use std::collections::{BTreeMap, BTreeSet};

const NEW_YEAR_2024: i64 = 1_704_067_200_000;

/// By family, row and qualifier: the value, and the timestamp if it is a business time.
pub type Cells = BTreeMap<(String, String, String), (String, Option<i64>)>;

/// A family, a row and a prefix.
type Slot = (String, String, String);

struct Spot {
    key: String,
    prefix: String,
    family: &'static str,
    time: Option<i64>,
}

fn reversed_phone(shape: &Shape, record: &Record) -> Option<String> {
    let phone = record.phone?;
    let phone = if shape.cleaned { phone.replace("+86", "").replace([' ', '-'], "") } else { phone.into() };
    (!shape.cleaned || !phone.contains('_')).then(|| phone.chars().rev().collect())
}

fn is_left_out(shape: &Shape, database: &Database, table: usize, record: &Record) -> bool {
    let Some(above) = parent_of(table) else { return shape.selective && record.a == Some("v") };
    let parent = record.parent.and_then(|id| database.tables[above].get(&id));
    (shape.selective && table == ORDERS && record.b == Some("v"))
        || parent.is_some_and(|parent| is_left_out(shape, database, above, parent))
}

fn time(record: &Record) -> Option<i64> {
    record.at.map(|second| NEW_YEAR_2024 + i64::from(second) * 1000)
}

/// Whether or not another row has the key too.
fn root_spot(shape: &Shape, table: usize, record: &Record) -> Option<Spot> {
    let usual = reversed_phone(shape, record).and_then(|phone| match shape.long_key {
        true => Some(format!("{phone}_202401010000{:02}_{}", record.at?, record.id)).filter(|_| !phone.contains('_')),
        false => Some(phone),
    });
    let key = usual.or(shape.fallback.then(|| format!("none-{}", record.id)))?;
    let prefix = if table == FLAT { "x." } else { "" }.into();
    Some(Spot { key, prefix, family: "f", time: if shape.dated { Some(time(record)?) } else { None } })
}

fn spot(shape: &Shape, database: &Database, table: usize, record: &Record) -> Option<Spot> {
    let Some(above) = parent_of(table) else {
        let own = root_spot(shape, table, record)?;
        let mut lower =
            database.tables[table].range(..record.id).filter(|(_, it)| !is_left_out(shape, database, table, it));
        return lower
            .all(|(_, other)| root_spot(shape, table, other).is_none_or(|its| its.key != own.key))
            .then_some(own);
    };
    let parent = record.parent.and_then(|id| database.tables[above].get(&id));
    let placed = parent.and_then(|parent| spot(shape, database, above, parent));
    let (own_row, letter) = match table {
        PROFILE => return Some(Spot { prefix: "p.".into(), ..placed? }),
        ORDERS => (shape.order_rows, 'o'),
        _ => (shape.line_rows, 'l'),
    };
    // A bare phone that holds the separator could not be told from the suffix.
    let usual = placed.as_ref().and_then(|placed| match own_row {
        true if table == ORDERS && shape.detached => {
            reversed_phone(shape, parent?).filter(|it| !it.contains('_')).map(|it| format!("{it}_d_o{}", record.id))
        }
        true => (shape.long_key || (table == LINES && shape.order_rows) || !placed.key.contains('_'))
            .then(|| format!("{}_{letter}{}", placed.key, record.id)),
        false => Some(placed.key.clone()),
    });
    let key = usual.or((shape.fallback && table == ORDERS).then(|| format!("lost-{}", record.id)))?;
    let prefix = if own_row { format!("{letter}.") } else { format!("{letter}.{}.", record.id) };
    let (family, time) = match placed {
        _ if table == ORDERS && shape.dated_orders => ("g", Some(time(record)?)),
        Some(placed) => (placed.family, placed.time),
        None => ("f", shape.dated.then_some(0)),
    };
    Some(Spot { key, prefix, family, time })
}

/// The cells, the slots that they are in, and each table's number of dead letters.
pub fn map(shape: &Shape, database: &Database) -> (Cells, BTreeSet<Slot>, [u64; 5]) {
    let (mut cells, mut slots, mut letters) = (Cells::new(), BTreeSet::new(), [0; 5]);
    for (table, records) in database.tables.iter().enumerate() {
        for record in records.values().filter(|record| !is_left_out(shape, database, table, record)) {
            let stored = COLUMNS.into_iter().zip(record.texts());
            let stored: Vec<_> = stored.filter(|(name, _)| !shape.narrow || table != LINES || *name == "A").collect();
            let fits = stored.iter().all(|(_, value)| value.as_deref() != Some(TOO_LARGE));
            let Some(spot) = spot(shape, database, table, record).filter(|_| fits) else {
                letters[table] += 1;
                continue;
            };
            for (name, value) in stored {
                let place = (spot.family.to_owned(), spot.key.clone(), format!("{}{name}", spot.prefix));
                let earlier = value.and_then(|value| cells.insert(place, (value, spot.time)));
                assert_eq!(earlier, None, "two source rows write one cell");
            }
            slots.insert((spot.family.to_owned(), spot.key, spot.prefix));
        }
    }
    (cells, slots, letters)
}

/// How stored cells differ from those. A route that keeps may have other slots too, and unless `anything_goes` a root's
/// must be of a row that was once deleted.
pub fn differences(shape: &Shape, database: &Database, stored: &Cells, anything_goes: bool) -> Vec<String> {
    let (wanted, slots, _) = map(shape, database);
    let is_kept = |(family, key, qualifier): &Slot| {
        let prefix = &qualifier[..qualifier.rfind('.').map_or(0, |dot| dot + 1)];
        let id = stored.get(&(family.clone(), key.clone(), format!("{prefix}ID"))).and_then(|(id, _)| id.parse().ok());
        let root = ["", "x."].iter().position(|own| *own == prefix).map(|at| [CUSTOMER, FLAT][at]);
        shape.keeps
            && !slots.contains(&(family.clone(), key.clone(), prefix.into()))
            && (anything_goes || root.is_none_or(|root| id.is_some_and(|id| database.ended.contains(&(root, id)))))
    };
    let places = wanted.keys().chain(stored.keys()).collect::<BTreeSet<_>>().into_iter();
    let wrong = places.filter(|&place| wanted.get(place) != stored.get(place) && !is_kept(place));
    wrong.map(|place| format!("{place:?} should be {:?}, and is {:?}", wanted.get(place), stored.get(place))).collect()
}
