//! An application with random writes, for the tests that kill things.

use super::cluster::Seen;
use super::rig::{Rig, TRADE_TABLE};
use super::topic::{Topic, debezium};
use serde_json::{Value, json};
use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::{AtomicBool, Ordering};

pub const TABLES: &str = "CREATE TABLE PAY$ (TRADE_ID NUMBER(18) NOT NULL PRIMARY KEY REFERENCES TRADE$ (ID) ON DELETE CASCADE, NOTE VARCHAR2(9));
                      CREATE TABLE CUST$ (MOBILE VARCHAR2(11) NOT NULL PRIMARY KEY, NOTE VARCHAR2(9));";
pub const ROUTES: &str = "[[route]]\nsource = 'PAY$'\nparent = { source = 'TRADE$', on = { TRADE_ID = 'ID' } }\nprefix = 'pay.'\n\
                      [[route]]\nsource = 'CUST$'\ntable = 'customer'\nfamily = 'base'\nkey = '{MOBILE|reverse}'";

/// 2024-03-05 07:08:00 in Shanghai.
const MINUTE: i64 = 1_709_593_680_000;

#[derive(Clone)]
struct Trade {
    mobile: u64,
    second: u8,
    note: Option<u8>,
    paid: Option<u8>,
}

/// The application, which keeps its own account of what it has committed.
#[derive(Clone, Default)]
pub struct Books {
    trades: BTreeMap<u32, Trade>,
    customers: BTreeMap<u64, Option<u8>>,
    /// Books of different volumes have no row in common.
    volume: u32,
}

impl Books {
    /// Makes the tables, and so many first changes.
    pub fn open(rig: &Rig, changes: usize, random: &mut fastrand::Rng) -> Self {
        let mut books = Self::default();
        rig.sql(TRADE_TABLE).sql(TABLES).sql(&books.script(changes, random));
        books
    }

    pub fn script(&mut self, changes: usize, random: &mut fastrand::Rng) -> String {
        (0..changes).map(|_| self.change(random) + ";").collect()
    }

    /// Commits a change every so many milliseconds while `work` runs, or until it calls the function that it is given.
    /// With a topic and its number of partitions, each is published too.
    pub fn writing<T>(
        &mut self,
        rig: &Rig,
        (mut random, pause): (fastrand::Rng, u64),
        topic: Option<(&Topic, u64)>,
        work: impl FnOnce(&dyn Fn()) -> T,
    ) -> T {
        let (application, suffix, closed) = (rig.connect(), rig.own("$"), &AtomicBool::new(false));
        std::thread::scope(|threads| {
            let _closing = Closing(closed);
            threads.spawn(move || {
                while !closed.load(Ordering::Relaxed) {
                    let before = topic.map(|topic| (self.clone(), topic));
                    application.run(&self.change(&mut random).replace('$', &suffix));
                    before.inspect(|(before, (topic, partitions))| self.publish(before, topic, *partitions, &suffix));
                    std::thread::sleep(std::time::Duration::from_millis(pause));
                }
            });
            work(&|| closed.store(true, Ordering::Relaxed))
        })
    }

    /// Closes a volume, whose rows then never change again, and gives the next.
    pub fn absorb(&mut self, closed: Self) -> Self {
        self.trades.extend(closed.trades);
        self.customers.extend(closed.customers);
        Self { volume: closed.volume + 1, ..Self::default() }
    }

    /// Changes the books, and gives the SQL that does the same.
    pub fn change(&mut self, random: &mut fastrand::Rng) -> String {
        let (id, mobile, second, note) = (
            self.volume * 300 + random.u32(..300),
            13_800_000_000 + u64::from(self.volume) * 20 + random.u64(..20),
            random.u8(..4),
            random.bool().then(|| random.u8(..)),
        );
        let (text, time) =
            (note.map_or("NULL".into(), |note| format!("'n{note}'")), format!("'2024-03-05 07:08:0{second}'"));
        let Some(trade) = self.trades.get_mut(&id) else {
            self.trades.insert(id, Trade { mobile, second, note, paid: None });
            return format!("INSERT INTO TRADE$ VALUES ({id}, '{mobile}', {time}, {text})");
        };
        match random.u8(..6) {
            0 => self.trades.remove(&id).map(|_| format!("DELETE FROM TRADE$ WHERE ID = {id}")).unwrap(),
            1 => {
                (trade.mobile, trade.second) = (mobile, second);
                format!("UPDATE TRADE$ SET MOBILE = '{mobile}', TRADE_TIME = {time} WHERE ID = {id}")
            }
            2 => {
                trade.note = note;
                format!("UPDATE TRADE$ SET NOTE = {text} WHERE ID = {id}")
            }
            3 | 4 => {
                trade.paid = note;
                let insert = note.map(|_| format!("INSERT INTO PAY$ VALUES ({id}, {text})"));
                format!("DELETE FROM PAY$ WHERE TRADE_ID = {id}; {}", insert.unwrap_or_default())
            }
            _ if self.customers.remove(&mobile).is_some() => format!("DELETE FROM CUST$ WHERE MOBILE = '{mobile}'"),
            _ => {
                self.customers.insert(mobile, note);
                format!("INSERT INTO CUST$ VALUES ('{mobile}', {text})")
            }
        }
    }

    /// By table and primary key, each row as Debezium would send it.
    fn images(&self) -> BTreeMap<(&'static str, u64), Value> {
        let (note, mut images) = (|note: Option<u8>| note.map(|note| format!("n{note}")), BTreeMap::new());
        for (&id, trade) in &self.trades {
            let time = MINUTE + 8 * 3_600_000 + i64::from(trade.second) * 1000;
            let image =
                json!({ "ID": id, "MOBILE": trade.mobile.to_string(), "TRADE_TIME": time, "NOTE": note(trade.note) });
            images.insert(("TRADE$", id.into()), image);
            images
                .extend(trade.paid.map(|_| (("PAY$", id.into()), json!({ "TRADE_ID": id, "NOTE": note(trade.paid) }))));
        }
        let customer = |(&mobile, &own): (&u64, _)| {
            (("CUST$", mobile), json!({ "MOBILE": mobile.to_string(), "NOTE": note(own) }))
        };
        images.extend(self.customers.iter().map(customer));
        images
    }

    /// Sends an event for each row that differs from earlier books.
    pub fn publish(&self, earlier: &Self, topic: &Topic, partitions: u64, suffix: &str) {
        let (before, after) = (earlier.images(), self.images());
        let keys: BTreeSet<_> =
            before.keys().chain(after.keys()).filter(|key| before.get(key) != after.get(key)).collect();
        for key @ (table, id) in keys {
            let [before, after] = [&before, &after].map(|images| images.get(key).unwrap_or(&Value::Null));
            topic
                .queue((id % partitions) as i32, Some(debezium(&table.replace('$', suffix), before, after).as_bytes()));
        }
    }

    pub fn check(&self, rig: &Rig) {
        assert_eq!(self.compare(rig).1, 0, "HBase differs from the application's books");
    }

    /// The number of cells that HBase should have, and of those that are missing, extra or different.
    pub fn compare(&self, rig: &Rig) -> (usize, usize) {
        let reversed = |mobile: u64| mobile.to_string().chars().rev().collect::<String>();
        let note = |note: Option<u8>| note.map(|note| format!("n{note}"));
        let mut wanted = Vec::new();
        for (id, trade) in &self.trades {
            let row = format!("{}_2024030507080{}_{id}", reversed(trade.mobile), trade.second);
            let cells = [
                ("ID", Some(id.to_string())),
                ("MOBILE", Some(trade.mobile.to_string())),
                ("NOTE", note(trade.note)),
                ("TRADE_TIME", Some(format!("2024-03-05 07:08:0{}", trade.second))),
                ("pay.NOTE", note(trade.paid)),
                ("pay.TRADE_ID", trade.paid.map(|_| id.to_string())),
            ];
            let timestamp = MINUTE + i64::from(trade.second) * 1000;
            let seen = |(name, value): (&str, Option<String>)| {
                Some(Seen {
                    row: row.clone().into(),
                    family: "biz".into(),
                    qualifier: name.into(),
                    timestamp,
                    value: value?.into(),
                })
            };
            wanted.extend(cells.into_iter().filter_map(seen));
        }
        assert!(wanted.len() > 500);
        for (&mobile, &own) in &self.customers {
            let cells = [("MOBILE", Some(mobile.to_string())), ("NOTE", note(own))].into_iter();
            wanted.extend(cells.filter_map(|(name, value)| {
                let (row, family) = (reversed(mobile).into(), "base".into());
                Some(Seen { row, family, qualifier: name.into(), timestamp: 0, value: value?.into() })
            }));
        }
        let undated = rig.cells("customer").into_iter().map(|cell| Seen { timestamp: 0, ..cell });
        let (wanted, found): (BTreeSet<Seen>, BTreeSet<Seen>) =
            (wanted.into_iter().collect(), rig.cells("trade").into_iter().chain(undated).collect());
        let wrong: BTreeSet<_> = wanted.symmetric_difference(&found).map(|cell| (&cell.row, &cell.qualifier)).collect();
        wrong.iter().take(9).for_each(|(row, name)| println!("wrong: {} {}", row.escape_ascii(), name.escape_ascii()));
        (wanted.len(), wrong.len())
    }
}

/// Tells the application to stop, also when a check fails.
pub struct Closing<'a>(pub &'a AtomicBool);

impl Drop for Closing<'_> {
    fn drop(&mut self) {
        self.0.store(true, Ordering::Relaxed);
    }
}
