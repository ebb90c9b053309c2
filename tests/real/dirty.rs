//! Every kind of odd row at once, under writes and a crash, against a model that shares no code with the product.

use super::{assert_no_difference, letters};
use crate::support::application::Engine;
use crate::support::cluster;
use crate::support::rig::{Ran, Rig};
use std::collections::BTreeMap;

const TABLES: &str = "CREATE TABLE CUSTOMER$ (ID NUMBER NOT NULL PRIMARY KEY, MOBILE VARCHAR2(30));
    CREATE TABLE CARD$ (ID NUMBER NOT NULL PRIMARY KEY, CUSTOMER_ID NUMBER); CREATE INDEX CARD$_C ON CARD$ (CUSTOMER_ID);
    CREATE TABLE VISIT$ (MOBILE VARCHAR2(30), PAGE NUMBER)";
const ROUTES: &str = "sync.lease = '2s'\nhbase.timeout = '2s'\nsnapshot.chunk_rows = 10
    [[route]]\nsource = 'CUSTOMER$'\ntable = 'customer'\nfamily = 'f'\nkey = '{MOBILE|phone(86)|reverse}'\ncolumns = ['ID']
    [[route]]\nsource = 'CARD$'\nparent = { source = 'CUSTOMER$', on = { CUSTOMER_ID = 'ID' } }\nprefix = 'card{ID}.'
    columns = ['CUSTOMER_ID']
    [[route]]\nsource = 'VISIT$'\ntable = 'visit'\nfamily = 'f'\nkey = '{MOBILE|phone(86)|reverse}_{ROWID}'
    fallback_key = 'nophone_{ROWID}'\ncolumns = ['PAGE']";

/// A phone's last two digits, or the cause that it is none.
type Phone = Result<u32, &'static str>;

#[derive(Default)]
struct Model {
    customers: BTreeMap<u32, Phone>,
    cards: BTreeMap<u32, u32>,
    visits: Vec<(Phone, u32)>,
}

fn key(number: u32) -> String {
    format!("138001380{number:02}").chars().rev().collect()
}

impl Model {
    fn change(&mut self, random: &mut fastrand::Rng) -> String {
        let (id, other, number) = (random.u32(..40), random.u32(..40), random.u32(..25));
        let (phone, typed) = match random.u8(..8) {
            0 => (Err("null_in_key"), "NULL".into()),
            1 => (Err("not_a_phone"), "'unknown'".into()),
            2 | 3 => (Ok(number), format!("'+86 138-0013-80{number:02}'")),
            4 => (Ok(number), format!("' 138 0013 80{number:02} '")),
            _ => (Ok(number), format!("'138001380{number:02}'")),
        };
        match random.u8(..10) {
            0..=3 if self.customers.insert(id, phone).is_none() => {
                format!("INSERT INTO CUSTOMER$ VALUES ({id}, {typed})")
            }
            0..=3 => format!("UPDATE CUSTOMER$ SET MOBILE = {typed} WHERE ID = {id}"),
            4 => {
                self.customers.remove(&id);
                format!("DELETE FROM CUSTOMER$ WHERE ID = {id}")
            }
            5 | 6 if self.cards.insert(id, other).is_none() => format!("INSERT INTO CARD$ VALUES ({id}, {other})"),
            5 | 6 => format!("UPDATE CARD$ SET CUSTOMER_ID = {other} WHERE ID = {id}"),
            7 => {
                self.visits.retain(|(_, page)| *page != id);
                format!("DELETE FROM VISIT$ WHERE PAGE = {id}")
            }
            _ => {
                self.visits.push((phone, id));
                format!("INSERT INTO VISIT$ VALUES ({typed}, {id})")
            }
        }
    }

    /// The rows of `customer`, and the dead letters.
    fn customers(&self) -> (Vec<String>, Vec<String>) {
        let (mut rows, mut letters, mut causes) = (BTreeMap::<_, Vec<String>>::new(), Vec::new(), BTreeMap::new());
        for (id, phone) in &self.customers {
            let fate = phone.and_then(|it| if rows.contains_key(&key(it)) { Err("key_taken") } else { Ok(key(it)) });
            match &fate {
                Ok(key) => drop(rows.insert(key.clone(), vec![format!("ID={id}")])),
                Err(cause) => letters.push(format!("CUSTOMER {id} {cause}")),
            }
            causes.insert(id, fate);
        }
        for (id, customer) in &self.cards {
            match causes.get(customer) {
                Some(Ok(key)) => rows.get_mut(key).unwrap().push(format!("card{id}.CUSTOMER_ID={customer}")),
                Some(Err("key_taken")) => letters.push(format!("CARD {id} parent_key_taken")),
                Some(Err(_)) => letters.push(format!("CARD {id} parent_unmappable")),
                None => letters.push(format!("CARD {id} no_parent")),
            }
        }
        letters.sort();
        rows.values_mut().for_each(|cells| cells.sort());
        (rows.into_iter().map(|(key, cells)| format!("{key} {}", cells.join(" "))).collect(), letters)
    }
}

#[test]
fn each_odd_row_is_stored_or_is_a_dead_letter_with_its_reason() {
    let rig = Rig::new(Engine::Oracle, Some(cluster::share()));
    let (mut model, mut random) = (Model::default(), fastrand::Rng::with_seed(9));
    let mut write = |count| (0..count).for_each(|_| _ = rig.sql(&model.change(&mut random)));
    rig.sql(TABLES).config(ROUTES);
    write(150);
    rig.run(0, "init");
    for _ in 0..2 {
        let daemon = rig.start("run");
        while daemon.log().matches("holding the lease").count() < 2 {
            write(1);
            std::thread::sleep(std::time::Duration::from_millis(30));
        }
        write(200);
    }
    Ran::of(&mut rig.command("sync --drain"));

    let (rows, wanted_letters) = model.customers();
    assert_eq!((rig.rows("customer"), letters(&rig)), (rows, wanted_letters.clone()));
    assert!(wanted_letters.iter().any(|letter| letter.ends_with(" key_taken")));
    let without_rowid = |row: &String| format!("{} {}", row.split('_').next().unwrap(), row.split(' ').nth(1).unwrap());
    let mut visits: Vec<String> = rig.rows("visit").iter().map(without_rowid).collect();
    let mut wanted: Vec<String> = model
        .visits
        .iter()
        .map(|(phone, page)| format!("{} PAGE={page}", phone.map_or("nophone".into(), key)))
        .collect();
    visits.sort();
    wanted.sort();
    assert_eq!(visits, wanted);
    assert_no_difference(&rig);
}
