//! The simulated tables, and the ways in which a history may route them.
//!
//! CUSTOMER has one PROFILE and many ORDERS, each of which has many LINES. FLAT is a tree of its own, in the same
//! family. Every table has the same columns, and uses those that it needs.

use orcaferry_api::{Column, Row, Schema, TableName, Value};

pub const TABLES: [&str; 5] = ["CUSTOMER", "PROFILE", "ORDERS", "LINES", "FLAT"];
pub const CUSTOMER: usize = 0;
pub const PROFILE: usize = 1;
pub const ORDERS: usize = 2;
pub const LINES: usize = 3;
pub const FLAT: usize = 4;

pub const COLUMNS: [&str; 6] = ["ID", "PARENT", "PHONE", "AT", "A", "B"];

/// The store rejects a cell with this value.
pub const TOO_LARGE: &str = "large";

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Record {
    pub id: u8,
    pub parent: Option<u8>,
    pub phone: Option<&'static str>,
    /// Seconds after 2024-01-01 00:00:00, below 60.
    pub at: Option<u8>,
    pub a: Option<&'static str>,
    pub b: Option<&'static str>,
}

impl Record {
    /// In the order of [`COLUMNS`].
    pub fn texts(&self) -> [Option<String>; 6] {
        let at = self.at.map(|second| format!("2024-01-01 00:00:{second:02}"));
        let [phone, a, b] = [self.phone, self.a, self.b].map(|text| text.map(String::from));
        [Some(self.id.to_string()), self.parent.map(|id| id.to_string()), phone, at, a, b]
    }

    pub fn row(&self, columns: &[usize]) -> Row {
        let value = |(at, text): (usize, Option<String>)| {
            text.filter(|_| columns.contains(&at)).map_or(Value::Null, Value::string)
        };
        self.texts().into_iter().enumerate().map(value).collect()
    }
}

pub fn parent_of(table: usize) -> Option<usize> {
    [None, Some(CUSTOMER), Some(CUSTOMER), Some(ORDERS), None][table]
}

/// Whether two rows of a table would break a unique key.
pub fn collide(table: usize, one: &Record, other: &Record) -> bool {
    one.id == other.id
        || (parent_of(table).is_none() && one.phone.is_some() && one.phone == other.phone)
        || (table == PROFILE && one.parent.is_some() && one.parent == other.parent)
}

pub fn schema(table: usize) -> Schema {
    let declared = ["NUMBER", "NUMBER", "VARCHAR2(9)", "DATE", "VARCHAR2(9)", "VARCHAR2(9)"];
    let column = |(name, declared): (&str, &str)| Column::declared(name, declared, name != "ID");
    Schema {
        table: TableName { owner: None, name: TABLES[table].into() },
        columns: COLUMNS.into_iter().zip(declared).map(column).collect(),
        keys: [vec![0]].into_iter().chain([Some(2), Some(1), None, None, Some(2)][table].map(|at| vec![at])).collect(),
        has_primary_key: true,
        indexed: vec![0, 1, 2],
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Feed {
    #[default]
    Triggers,
    /// As Debezium sends them: whole images, and a change of the key as a delete and an insert.
    Whole,
    /// The same, from the table's first row on, with no source to copy.
    WholeFromTheStart,
    /// As GoldenGate sends them: the key and what changed, in one event.
    Partial,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Shape {
    pub feed: Feed,
    /// Of each table's topic.
    pub partitions: usize,
    /// The roots have a business time.
    pub dated: bool,
    /// The roots' keys are the phone, the time and the id, and not the phone alone.
    pub long_key: bool,
    /// An order has a row of its own, and not a prefix in its customer's.
    pub order_rows: bool,
    pub line_rows: bool,
    /// Orders have their own business time, in their own family.
    pub dated_orders: bool,
    /// Phones are cleaned, so a key of the phone alone is checked.
    pub cleaned: bool,
    /// Roots without a phone, and orders without a customer, have keys of their own.
    pub fallback: bool,
    /// An order's key starts with its customer's phone, and not with its customer's key.
    pub detached: bool,
    /// Roots whose A is `v`, and orders whose B is, are left out.
    pub selective: bool,
    /// Deleted rows keep their cells.
    pub keeps: bool,
    /// Of a line only A is a cell.
    pub narrow: bool,
    pub batch_changes: usize,
    pub chunk_rows: usize,
}

impl Shape {
    pub fn random() -> Self {
        let [dated, long_key, order_rows, line_rows, dated_orders] = [(); 5].map(|()| fastrand::bool());
        let batch_changes = [1, 2, 5, 100][fastrand::usize(..4)];
        let feed =
            [Feed::Triggers, Feed::Triggers, Feed::Whole, Feed::WholeFromTheStart, Feed::Partial][fastrand::usize(..5)];
        let (partitions, chunk_rows) = (fastrand::usize(1..4), fastrand::usize(1..6));
        let real = fastrand::u8(..3) > 0;
        let [cleaned, fallback, detached, selective, keeps, narrow] =
            [2, 3, 3, 3, 4, 3].map(|odds| real && fastrand::u8(..odds) == 0);
        Self {
            feed,
            partitions,
            dated,
            long_key,
            order_rows: order_rows || detached,
            line_rows,
            dated_orders,
            cleaned,
            fallback,
            detached,
            selective,
            keeps,
            narrow,
            batch_changes,
            chunk_rows,
        }
    }

    pub fn config(&self) -> String {
        let phone = if self.cleaned { "PHONE|phone(86)|reverse" } else { "PHONE|reverse" };
        let when = |flag: bool, line: &str| if flag { format!("{line}\n") } else { String::new() };
        let root = [
            format!(
                "table = 't'\nfamily = 'f'\nkey = '{{{phone}}}{}'\n",
                if self.long_key { "_{AT|%Y%m%d%H%M%S}_{ID}" } else { "" }
            ),
            when(self.dated, "cell_time = 'AT'"),
            when(self.fallback, "fallback_key = 'none-{ID}'"),
            when(self.selective, "where = \"A IS NULL OR A <> 'v'\""),
            when(self.keeps, "deletes = 'keep'"),
        ]
        .concat();
        let orders = [
            when(self.dated_orders, "family = 'g'\ncell_time = 'AT'"),
            when(self.fallback, "fallback_key = 'lost-{ID}'"),
            when(self.selective, "where = \"NOT (B IS NOT NULL AND B LIKE 'v%')\""),
        ]
        .concat();
        let start = if self.detached { format!("{{parent.{phone}}}_d") } else { "{parent}".into() };
        let child = |parent: &str, own_row: bool, letter: &str| {
            let place = match own_row {
                true => format!("key = '{{parent}}_{letter}{{ID}}'\nprefix = '{letter}.'"),
                false => format!("prefix = '{letter}.{{ID}}.'"),
            };
            format!("parent = {{ source = '{parent}', on = {{ PARENT = 'ID' }} }}\n{place}")
        };
        let format = if self.feed == Feed::Partial { "goldengate-json" } else { "debezium-json" };
        let (kafka, own_topic) = match self.feed {
            Feed::Triggers => (String::new(), ""),
            _ => (
                format!(
                    "kafka = {{ brokers = 'unused', delay = '1s', format = '{format}', topics = {:?} }}",
                    &TABLES[..FLAT]
                ),
                "topics = 'FLAT'",
            ),
        };
        format!(
            "{kafka}\nname = 'sim'\ntimezone = 'UTC'\nsource = {{ url = 'sqlite:unused', sessions = 3 }}\nhbase.url = 'local:unused'\n\
             snapshot.chunk_rows = {}\nsync = {{ batch_changes = {}, lease = '2s', poll_interval = '400ms' }}\n\
             [[route]]\nsource = 'CUSTOMER'\n{root}\n\
             [[route]]\nsource = 'PROFILE'\nparent = {{ source = 'CUSTOMER', on = {{ PARENT = 'ID' }} }}\nprefix = 'p.'\n\
             [[route]]\nsource = 'ORDERS'\n{}\n{}\n\
             [[route]]\nsource = 'LINES'\n{}\n{}\
             [[route]]\nsource = 'FLAT'\n{root}\nprefix = 'x.'\n{own_topic}",
            self.chunk_rows.max(1),
            self.batch_changes.max(1),
            child("CUSTOMER", self.order_rows, "o").replace("{parent}", &start),
            orders,
            child("ORDERS", self.line_rows, "l"),
            when(self.narrow, "columns = ['A']"),
        )
    }
}
