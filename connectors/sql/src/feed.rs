//! Reads change tables. A sequence number is drawn when a row changes but seen only when it commits, so a lower one can
//! appear after a higher. That is why nothing here remembers how far it has read.

use crate::existing::Follower;
use crate::pool::Pool;
use crate::{Database, Failure, Session, Statement, logged_names, qualified, quoted};
use async_trait::async_trait;
use orcaferry_api::{
    Backlog, Change, Feed, Logged, Polled, Receipt, Result, Row, System, TableName, Time, Type, Value, spread,
};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

const RANGES_A_CALL: usize = 400;
const TIDY_EVERY: usize = 200_000;

/// A source with its change table, or with the ledger of one that existed already.
type Queue = (TableName, Logged, Option<Arc<Follower>>);

pub(crate) struct ChangeTables {
    pub pool: Arc<Pool>,
    pub queues: Arc<[Queue]>,
    /// How many changes have been acknowledged.
    pub deleted: AtomicUsize,
}

/// An INSERT of a row that is no change, which no reader is given. Its `sequence` must not be positive.
pub fn note_row(queue: &TableName, sequence: i64, now: &str) -> String {
    let queue = qualified(queue);
    format!("INSERT INTO {queue} (\"SEQ\", \"OP\", \"LOGGED_AT\") VALUES ({sequence}, 'N', {now})")
}

pub(crate) fn readers_of(session: &mut dyn Session, queue: &TableName) -> Result<Vec<i64>, Failure> {
    let list = format!("SELECT \"SEQ\" FROM {} WHERE \"SEQ\" < 0", qualified(queue));
    let rows = session.rows(&Statement::new(list, &[Type::Number]))?;
    Ok(rows.iter().filter_map(|row| row[0].parse()).map(|sequence: i64| -sequence).collect())
}

#[async_trait]
impl Feed for ChangeTables {
    /// The claim is a row whose `SEQ` is the reader's, negated. Two that claim at once may both be refused.
    async fn claim(&self, reader: i64) -> Result<bool> {
        let queues = self.queues.clone();
        let claim = move |database: &dyn Database, session: &mut dyn Session| {
            for (queue, ..) in queues.iter() {
                let mut readers = readers_of(session, queue)?;
                if readers.is_empty() {
                    // The insert fails if another process of the same job has just made it.
                    let inserted = session.execute(&Statement::new(note_row(queue, -reader, database.now()), &[]));
                    readers = readers_of(session, queue)?;
                    inserted.or_else(|failure| if readers.is_empty() { Err(failure) } else { Ok(()) })?;
                }
                if readers.is_empty() || readers.iter().any(|&other| other != reader) {
                    return Ok(false);
                }
            }
            Ok(true)
        };
        self.pool.run(claim).await
    }

    async fn poll(&self, limit: usize) -> Result<Polled> {
        let queues = self.queues.clone();
        let poll = move |database: &dyn Database, session: &mut dyn Session| {
            let mut polled = Polled { complete: true, ..Polled::default() };
            for (index, (queue, table, follower)) in queues.iter().enumerate() {
                let (changes, handled, complete) = match follower {
                    Some(follower) => follower.open(database, session, queue, table)?.poll(index, limit)?,
                    None => poll(database, session, queue, table, index, limit)?,
                };
                // After the poll, so that no row that was written with a new column is read without it.
                let schema = &table.schema;
                if !changes.is_empty() && database.columns(session, &schema.table)? != schema.declared_columns() {
                    return Err(System::Source.reshaped(&schema.table).into());
                }
                polled.complete &= complete;
                polled.changes.extend(changes);
                polled.receipt.0.push(handled);
            }
            Ok(polled)
        };
        let polled = self.pool.run(poll).await;
        for (_, table, follower) in self.queues.iter() {
            follower.iter().for_each(|follower| follower.settle_gaps(&self.pool, &table.schema.table));
        }
        polled
    }

    async fn acknowledge(&self, receipt: &Receipt) -> Result<()> {
        let (queues, receipt) = (self.queues.clone(), receipt.clone());
        let count: usize = receipt.0.iter().map(Vec::len).sum();
        let untidy = self.deleted.fetch_add(count, Relaxed) % TIDY_EVERY + count >= TIDY_EVERY;
        let delete = move |database: &dyn Database, session: &mut dyn Session| {
            let [first, last] = [1, 2].map(|number| database.bind(number, Statement::TEXT));
            for ((queue, table, follower), handled) in
                queues.iter().zip(&receipt.0).filter(|(_, handled)| !handled.is_empty())
            {
                if let Some(follower) = follower {
                    follower.open(database, session, queue, table)?.acknowledge(handled)?;
                    continue;
                }
                // Only numbers that follow each other make a range: one that is missing may yet commit.
                let runs: Vec<_> =
                    handled.chunk_by(|a, b| a + 1 == *b).map(|run| [run[0], run[run.len() - 1]]).collect();
                let sql = format!("DELETE FROM {} WHERE \"SEQ\" BETWEEN {first} AND {last}", qualified(queue));
                runs.chunks(RANGES_A_CALL).try_for_each(|runs| session.execute_each(&sql, runs))?;
                if untidy {
                    database.tidy(session, queue);
                }
            }
            Ok(())
        };
        self.pool.run(delete).await
    }

    async fn backlog(&self) -> Result<Backlog> {
        let queues = self.queues.clone();
        let measure = move |database: &dyn Database, session: &mut dyn Session| {
            let mut sum = Backlog { changes: 0, oldest: Some(Duration::ZERO) };
            for (queue, table, follower) in queues.iter() {
                let Backlog { changes, oldest } = match follower {
                    Some(follower) => follower.open(database, session, queue, table)?.backlog()?,
                    None => backlog(database, session, queue)?,
                };
                sum = Backlog { changes: sum.changes + changes, oldest: sum.oldest.zip(oldest).map(|(a, b)| a.max(b)) };
            }
            Ok(sum)
        };
        self.pool.run(measure).await
    }
}

/// Gives the changes, their numbers, and whether that is all.
fn poll(
    database: &dyn Database,
    session: &mut dyn Session,
    queue: &TableName,
    table: &Logged,
    index: usize,
    limit: usize,
) -> Result<(Vec<Change>, Vec<i64>, bool), Failure> {
    let head = head(database, queue, table, limit);
    let rows = session.rows(&head).map_err(|failure| database.read_failed(&table.schema, &head, failure))?;
    let complete = rows.len() < limit;
    let (numbers, changes) =
        rows.into_iter().map(|row| change(index, table, row)).collect::<Option<_>>().ok_or_else(|| foreign(queue))?;
    Ok((changes, numbers, complete))
}

fn backlog(database: &dyn Database, session: &mut dyn Session, queue: &TableName) -> Result<Backlog, Failure> {
    let sql = format!(
        "SELECT /*+ INDEX(t) */ COUNT(*), MIN(t.\"LOGGED_AT\"), {} FROM {} t WHERE t.\"SEQ\" > 0",
        database.now(),
        qualified(queue)
    );
    let time = Type::Timestamp { digits: 6 };
    let rows = session.rows(&Statement::new(sql, &[Type::Number, time, time]).slow())?;
    let (changes, age) = rows.first().and_then(|row| waiting(row)).ok_or_else(|| foreign(queue))?;
    Ok(Backlog { changes, oldest: Some(age) })
}

fn foreign(queue: &TableName) -> Failure {
    System::Source.refused(format!("change table {queue} holds a row that its trigger did not write: delete it")).into()
}

fn head(database: &dyn Database, queue: &TableName, table: &Logged, limit: usize) -> Statement {
    let mut list = vec!["t.\"SEQ\"".to_owned(), "t.\"OP\"".to_owned()];
    let mut types = vec![Type::Number, Statement::TEXT];
    for side in 0..2 {
        for column in table.columns.iter().map(|&at| &table.schema.columns[at]) {
            let reference = format!("t.{}", quoted(&logged_names(&column.name)[side]));
            list.push(database.output(&table.schema.table, &reference, column));
            types.push(column.ty);
        }
    }
    let ordered = format!("FROM {} t WHERE t.\"SEQ\" > 0 ORDER BY t.\"SEQ\"", qualified(queue));
    Statement::new(database.first(&list.join(", "), &ordered, limit), &types)
}

fn change(index: usize, table: &Logged, row: Row) -> Option<(i64, Change)> {
    let mut values = row.into_iter();
    let (sequence, operation) = (values.next()?.parse()?, values.next()?);
    let mut image = || spread(values.by_ref(), &table.columns, table.schema.columns.len());
    let (old, new) = (image(), image());
    let (before, after) = match operation.text()? {
        "I" => (None, Some(new)),
        "U" => (Some(old), Some(new)),
        "D" => (Some(old), None),
        _ => return None,
    };
    Some((sequence, Change { table: index, before, after }))
}

/// The count and the oldest row's age, which comes from the database's clock alone.
fn waiting(row: &[Value]) -> Option<(u64, Duration)> {
    let utc = |value: &Value| Time::parse(value.bytes()?)?.civil();
    let changes = row[0].parse()?;
    let age = if changes == 0 {
        Duration::ZERO
    } else {
        utc(&row[2])?.duration_since(utc(&row[1])?).try_into().unwrap_or_default()
    };
    Some((changes, age))
}
