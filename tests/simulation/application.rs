//! Random writes over few values, so that rows keep taking each other's places.

use super::database::{Database, Edit};
use super::shape::*;

const IDS: [u8; 4] = [1, 2, 3, 12];
const PHONES: [&str; 7] = ["10", "110", "20", "+86 10", "1-0", "2 0", "1_0"];

fn one_of<T: Copy>(values: &[T]) -> T {
    values[fastrand::usize(..values.len())]
}

fn mostly<T: Copy>(values: &[T]) -> Option<T> {
    (fastrand::u8(..10) > 0).then(|| one_of(values))
}

fn payload() -> Option<&'static str> {
    if fastrand::u8(..25) == 0 { Some(TOO_LARGE) } else { one_of(&[None, Some("u"), Some("v")]) }
}

fn fresh(id: u8) -> Record {
    Record { id, parent: mostly(&IDS), phone: mostly(&PHONES), at: mostly(&[1, 2, 3]), a: payload(), b: payload() }
}

fn random_edit(database: &Database) -> Edit {
    let (table, id) = (one_of(&[CUSTOMER, CUSTOMER, PROFILE, ORDERS, LINES, FLAT]), one_of(&IDS));
    let Some(old) = database.tables[table].get(&id).cloned() else {
        return Edit { table, before: None, after: Some(fresh(id)) };
    };
    let new = fresh(one_of(&IDS));
    let after = match fastrand::u8(..9) {
        0 => None,
        1 => Some(Record { id: new.id, ..old }),
        2 => Some(Record { parent: new.parent, ..old }),
        3 => Some(Record { phone: new.phone, ..old }),
        4 => Some(Record { at: new.at, ..old }),
        5 => Some(Record { id, ..new }),
        6 => Some(Record { b: new.b, ..old }),
        _ => Some(Record { a: new.a, ..old }),
    };
    Edit { table, before: Some(old), after }
}

pub fn cascade(database: &mut Database, table: usize, id: u8) {
    for child in (0..TABLES.len()).filter(|&child| parent_of(child) == Some(table)) {
        let ids: Vec<u8> =
            database.tables[child].values().filter(|row| row.parent == Some(id)).map(|row| row.id).collect();
        ids.into_iter().for_each(|id| cascade(database, child, id));
    }
    database.set(table, id, None);
}

/// Makes one transaction, and gives a word for it.
pub fn write(database: &mut Database) -> &'static str {
    match fastrand::u8(..20) {
        0 => {
            cascade(database, one_of(&[CUSTOMER, ORDERS]), one_of(&IDS));
            "cascade"
        }
        1 => {
            let table = one_of(&[CUSTOMER, FLAT]);
            let [Some(one), Some(other)] = [(); 2].map(|()| database.tables[table].get(&one_of(&IDS)).cloned()) else {
                return "nothing";
            };
            for (row, phone) in [(&one, None), (&other, one.phone), (&one, other.phone)] {
                database.set(table, row.id, Some(Record { phone, ..row.clone() }));
            }
            "swap"
        }
        2..=4 => toggle_long_transaction(database),
        _ => {
            let open = database.make(random_edit(database));
            if database.commit(open) { "commit" } else { "rollback" }
        }
    }
}

pub fn toggle_long_transaction(database: &mut Database) -> &'static str {
    match database.open.take() {
        Some(open) => {
            if fastrand::u8(..5) > 0 && database.commit(open) {
                "late commit"
            } else {
                "rollback"
            }
        }
        None => {
            database.open = Some(database.make(random_edit(database)));
            database.opened += 1;
            "begin"
        }
    }
}
