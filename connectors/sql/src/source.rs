use crate::existing::{Existing, Follower};
use crate::pool::Pool;
use crate::{Database, Failure, Session, Statement, enclosed, qualified, select};
use async_trait::async_trait;
use futures::{StreamExt, future, stream};
use orcaferry_api::{
    Chunk, Facts, Filter, Plan, Result, Row, Rows, Schema, Select, Source, Storage, System, TableName, Value,
    row_bytes, spread,
};
use std::collections::BTreeMap;
use std::ops::ControlFlow;
use std::sync::Arc;
use tokio::sync::mpsc;

/// About how many bytes of rows a stream hands over at a time.
const BATCH_BYTES: usize = 1 << 20;

/// A database, as the source of one job.
pub struct SqlSource {
    pub(crate) pool: Arc<Pool>,
    pub(crate) job: String,
    /// By the tables whose changes they hold, as the config names them.
    pub(crate) existing: Vec<(TableName, Arc<Follower>)>,
    queries: BTreeMap<TableName, String>,
}

impl SqlSource {
    /// `sessions` is the most that are ever open, and at least 2.
    pub fn new(database: impl Database, job: &str, sessions: usize) -> Self {
        let pool = Arc::new(Pool::new(Box::new(database), sessions));
        Self { pool, job: job.to_owned(), existing: Vec::new(), queries: BTreeMap::new() }
    }

    /// These tables get no trigger.
    pub fn with_existing(self, tables: impl IntoIterator<Item = (TableName, Existing)>) -> Self {
        Self {
            existing: tables.into_iter().map(|(table, log)| (table, Arc::new(Follower::new(log)))).collect(),
            ..self
        }
    }

    /// Each of these names stands for the result of a query, and for no table.
    pub fn with_queries(self, queries: impl IntoIterator<Item = (TableName, String)>) -> Self {
        Self { queries: queries.into_iter().collect(), ..self }
    }

    pub(crate) fn query(&self, table: &TableName) -> Option<&str> {
        self.queries.get(table).map(String::as_str)
    }

    fn table(&self, schema: &Schema) -> String {
        self.query(&schema.table).map_or_else(|| qualified(&schema.table), enclosed)
    }
}

#[async_trait]
impl Source for SqlSource {
    async fn describe(&self, table: &TableName) -> Result<Option<Schema>> {
        let (query, table) = (self.query(table).map(str::to_owned), table.clone());
        let describe = move |database: &dyn Database, session: &mut dyn Session| match query {
            Some(query) => describe_query(session, table, &query).map(Some),
            None => database.describe(session, &table),
        };
        self.pool.run(describe).await
    }

    async fn chunks(&self, schema: &Arc<Schema>, column: usize, rows: u64) -> Result<Plan> {
        let (table, is_query, schema) = (self.table(schema), self.query(&schema.table).is_some(), schema.clone());
        let _permit = self.pool.scan_permit().await;
        let plan = move |database: &dyn Database, session: &mut dyn Session| {
            let segments = if is_query { None } else { database.segments(session, &schema, rows)? };
            segments.map_or_else(|| key_ranges(database, session, &table, &schema, column, rows), Ok)
        };
        self.pool.run(plan).await
    }

    fn read(&self, mut select: Select) -> Rows {
        let (pool, table, mut one_in) = (self.pool.clone(), self.table(&select.schema), 1);
        // Oracle samples only the blocks of a table.
        if let (Filter::Sample(share), Some(_)) = (&select.filter, self.query(&select.schema.table)) {
            (one_in, select.filter) = (*share, Filter::Chunk(Chunk::Whole));
        }
        let (sender, mut receiver) = mpsc::channel(1);
        let reading = async move {
            let scanning = !matches!(select.filter, Filter::Keys { .. });
            let permit = if scanning { Some(pool.scan_permit().await) } else { None };
            let read = move |database: &dyn Database, session: &mut dyn Session| {
                let _permit = permit;
                read(database, session, &table, &select, one_in, &sender)
            };
            pool.run(read).await
        };
        // The stream ends only when both have, so a read that fails can never look like a short table.
        let failure = stream::once(reading).filter_map(|done| future::ready(done.err().map(Err)));
        stream::select(stream::poll_fn(move |context| receiver.poll_recv(context)).map(Ok), failure).boxed()
    }

    async fn count(&self, schema: &Arc<Schema>) -> Result<u64> {
        let statement = select::count(&self.table(schema));
        self.pool.run(move |_, session| number(session, &statement)).await
    }

    async fn oldest_transaction(&self) -> Result<Option<std::time::Duration>> {
        self.pool.run(|database, session| database.oldest_transaction(session)).await
    }

    async fn facts(&self, schema: &Arc<Schema>) -> Result<Facts> {
        if self.query(&schema.table).is_some() {
            return Ok(Facts::default());
        }
        let table = schema.table.clone();
        self.pool.run(move |database, session| database.facts(session, &table)).await
    }

    async fn storage(&self, schema: &Arc<Schema>) -> Result<Storage> {
        if self.query(&schema.table).is_some() {
            return Ok(Storage::default());
        }
        let table = schema.table.clone();
        self.pool.run(move |database, session| database.storage(session, &table)).await
    }

    async fn has_duplicates(&self, schema: &Arc<Schema>, columns: &[usize]) -> Result<bool> {
        let statement = select::duplicates(&self.table(schema), schema, columns);
        Ok(self.pool.run(move |_, session| number(session, &statement)).await? > 0)
    }
}

/// The result is taken for a set, so all that can be compared is its key. Nothing in it counts as indexed: each range
/// would run the query again, and one that numbers its rows could number them otherwise.
fn describe_query(session: &mut dyn Session, table: TableName, query: &str) -> Result<Schema, Failure> {
    let columns = session.describe(query).map_err(|failure| {
        let message = format!("the query of {table}: {}", failure.error).into();
        Failure { error: orcaferry_api::Error { message, ..failure.error }, ..failure }
    })?;
    let key: Vec<usize> = (0..columns.len()).filter(|&at| columns[at].ty.is_exact()).collect();
    let keys = if key.is_empty() { Vec::new() } else { vec![key] };
    Ok(Schema { table, columns, keys, has_primary_key: false, indexed: Vec::new() })
}

fn number(session: &mut dyn Session, statement: &Statement) -> Result<u64, Failure> {
    let number = session.rows(statement)?.first().and_then(|row| row[0].parse());
    Ok(number.ok_or_else(|| System::Source.refused("the database answered a count with no number"))?)
}

fn read(
    database: &dyn Database,
    session: &mut dyn Session,
    table: &str,
    select: &Select,
    one_in: u64,
    sender: &mpsc::Sender<Vec<Row>>,
) -> Result<(), Failure> {
    let width = select.schema.columns.len();
    let whole = select.columns.iter().copied().eq(0..width);
    let (mut batch, mut bytes, mut seen) = (Vec::new(), 0, 0u64);
    for statement in select::statements(database, table, select)? {
        let mut take = |values: Row| {
            seen += 1;
            if one_in > 1 && !seen.is_multiple_of(one_in) {
                return ControlFlow::Continue(());
            }
            let row = if whole { values } else { spread(values, &select.columns, width) };
            bytes += row_bytes(&row);
            batch.push(row);
            if bytes < BATCH_BYTES {
                return ControlFlow::Continue(());
            }
            bytes = 0;
            sender.blocking_send(std::mem::take(&mut batch)).map_or(ControlFlow::Break(()), ControlFlow::Continue)
        };
        let read = session.query(&statement, &mut take);
        if sender.is_closed() {
            return read;
        }
        if let Filter::Chunk(chunk) = &select.filter
            && session.is_usable()
        {
            database.confirm(session, &select.schema, chunk)?;
        }
        read.map_err(|failure| database.read_failed(&select.schema, &statement, failure))?;
    }
    if !batch.is_empty() {
        // A reader that has gone wants no more.
        let _ = sender.blocking_send(batch);
    }
    Ok(())
}

/// Walks a column's index and takes every `rows`th value as a bound. Whatever the bounds are, the ranges between them,
/// the two open ends and the NULLs hold every row: a poor bound costs balance, never rows.
fn key_ranges(
    database: &dyn Database,
    session: &mut dyn Session,
    table: &str,
    schema: &Schema,
    column: usize,
    rows: u64,
) -> Result<Plan, Failure> {
    if !schema.indexed.contains(&column) {
        return Ok(Plan { chunks: vec![Chunk::Whole], rows: None });
    }
    let name = &schema.columns[column].name;
    let walk = select::bounds_by_key(database, table, schema, column, rows);
    let found = session.rows(&walk).map_err(|failure| database.read_failed(schema, &walk, failure))?;
    let whole_chunks = found.len() as u64;
    let mut bounds: Vec<Value> = found.into_iter().flatten().filter(|bound| bound.bytes().is_some()).collect();
    bounds.dedup();
    let rest = number(session, &select::count_after(database, table, schema, column, &bounds.last().cloned()))?;
    let total = Some(whole_chunks * rows + rest);
    if bounds.is_empty() {
        return Ok(Plan { chunks: vec![Chunk::Whole], rows: total });
    }
    let bounds: Vec<Option<Value>> = [None].into_iter().chain(bounds.into_iter().map(Some)).chain([None]).collect();
    let range =
        |ends: &[Option<Value>]| Chunk::Range { column: name.clone(), from: ends[0].clone(), to: ends[1].clone() };
    let mut chunks: Vec<Chunk> = bounds.windows(2).map(range).collect();
    chunks.extend(schema.columns[column].nullable.then(|| Chunk::Nulls { column: name.clone() }));
    Ok(Plan { chunks, rows: total })
}
