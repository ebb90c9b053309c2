//! A change table has one row for each insert, update and delete: `SEQ`, `OP` (`I`, `U` or `D`), `LOGGED_AT` in UTC,
//! and the old and the new value of each logged column. It has no position: a row is deleted once it is handled.

use crate::existing::Follower;
use crate::feed::{ChangeTables, readers_of};
use crate::{Database, Session, SqlSource};
use async_trait::async_trait;
use orcaferry_api::{Capture, CaptureState, Feed, Logged, Part, Result, Scripts, System, TableName};
use sha2::{Digest, Sha256};
use std::sync::Arc;

/// The objects that capture one table for one job. Each name fits Oracle's older limit of 30 bytes.
#[derive(Clone, Debug)]
pub struct CaptureNames {
    pub table: TableName,
    pub queue: TableName,
    pub sequence: TableName,
    pub trigger: TableName,
}

impl CaptureNames {
    pub fn new(owner: Option<String>, job: &str, table: &TableName) -> Self {
        let stem = format!("OF_{}_{}", plain(&table.name, 14), digest(&format!("{job}\0{table}")));
        let [queue, sequence, trigger] =
            ["Q", "S", "T"].map(|kind| TableName { owner: owner.clone(), name: format!("{stem}_{kind}") });
        Self { table: table.clone(), queue, sequence, trigger }
    }
}

/// The change table's columns for the old and the new value of a source column.
pub fn logged_names(column: &str) -> [String; 2] {
    let stem = match plain(column, 28) {
        same if same == column => same,
        _ => format!("{}_{}", plain(column, 17), digest(column)),
    };
    [format!("O_{stem}"), format!("N_{stem}")]
}

fn plain(name: &str, most: usize) -> String {
    name.chars().filter(|c| c.is_ascii_alphanumeric() || *c == '_').take(most).collect::<String>().to_ascii_uppercase()
}

fn digest(text: &str) -> String {
    hex::encode_upper(&Sha256::digest(text)[..5])
}

impl SqlSource {
    fn follower(&self, table: &TableName) -> Option<Arc<Follower>> {
        let is_it = |named: &TableName| {
            let owner = named.owner.clone().or(self.pool.database.capture_owner());
            owner == table.owner.clone().or(self.pool.database.capture_owner())
                && (named.name == table.name || (owner.is_none() && named.name.eq_ignore_ascii_case(&table.name)))
        };
        self.existing.iter().find(|(named, _)| is_it(named)).map(|(_, follower)| follower.clone())
    }

    /// A log whose rows are deleted can have one reader, so all jobs must meet in one ledger.
    fn job_in_names(&self, table: &TableName) -> &str {
        if self.follower(table).is_some_and(|follower| follower.existing.kept.is_none()) { "" } else { &self.job }
    }

    fn names(&self, table: &Logged) -> CaptureNames {
        CaptureNames::new(
            self.pool.database.capture_owner(),
            self.job_in_names(&table.schema.table),
            &table.schema.table,
        )
    }
}

#[async_trait]
impl Capture for SqlSource {
    async fn inspect(&self, table: &Logged) -> Result<CaptureState> {
        let (names, follower, table) = (self.names(table), self.follower(&table.schema.table), table.clone());
        let inspect = move |database: &dyn Database, session: &mut dyn Session| {
            if let Some(follower) = follower {
                return follower.existing.inspect(database, session, &names, &table);
            }
            let trigger = database.trigger_state(session, &names)?;
            let broken = |reason: String| Ok(CaptureState::Broken(reason));
            let queue = match (&trigger, database.describe(session, &names.queue)?) {
                (CaptureState::Absent, None) | (CaptureState::Broken(_) | CaptureState::Unfit(_), _) => {
                    return Ok(trigger);
                }
                (CaptureState::Absent, Some(_)) => return broken(format!("trigger {} is missing", names.trigger)),
                (CaptureState::Working, None) => return broken(format!("change table {} is missing", names.queue)),
                (CaptureState::Working, Some(queue)) => queue,
            };
            let unlogged = |name: &&str| logged_names(name).iter().any(|name| queue.position(name).is_none());
            match table.schema.names(&table.columns).into_iter().find(unlogged) {
                Some(name) => broken(format!("change table {} does not log {name}", names.queue)),
                None => Ok(CaptureState::Working),
            }
        };
        self.pool.run(inspect).await
    }

    async fn install(&self, table: &Logged) -> Result<()> {
        let (names, follower, table) = (self.names(table), self.follower(&table.schema.table), table.clone());
        let own = CaptureNames::new(names.queue.owner.clone(), &self.job, &names.table);
        let install = move |database: &dyn Database, session: &mut dyn Session| {
            let Some(follower) = follower else { return database.install(session, &names, &table) };
            // The route may have had a trigger, whose table nobody would ever empty.
            if own.queue != names.queue && !database.columns(session, &own.queue)?.is_empty() {
                [Part::Trigger, Part::ChangeTable]
                    .into_iter()
                    .try_for_each(|part| database.remove(session, &own, part))?;
            }
            follower.existing.install(database, session, &names, &table)
        };
        self.pool.run(install).await
    }

    async fn remove(&self, table: &TableName, part: Part, reader: Option<i64>) -> Result<()> {
        let (job, table) = (self.job_in_names(table).to_owned(), table.clone());
        let remove = move |database: &dyn Database, session: &mut dyn Session| {
            // The objects are named after the dictionary's spelling, and outlive their table.
            let gone = || TableName { owner: table.owner.clone().or(database.capture_owner()), ..table.clone() };
            let table = database.describe(session, &table)?.map_or_else(gone, |schema| schema.table);
            let names = CaptureNames::new(database.capture_owner(), &job, &table);
            if !database.columns(session, &names.queue)?.is_empty()
                && readers_of(session, &names.queue)?.into_iter().any(|theirs| Some(theirs) != reader)
            {
                let whose = "another job, or one of this name that writes another namespace or cluster";
                let fix = "If that job's state is gone, run the undo.sql of `orcaferry teardown --print DIR`, and then this again";
                return Err(System::Source
                    .refused(format!("the capture of {table} belongs to {whose}: it stays. {fix}"))
                    .into());
            }
            database.remove(session, &names, part)
        };
        self.pool.run(remove).await
    }

    async fn barrier(&self, table: &Logged) -> Result<()> {
        let table = table.schema.table.clone();
        self.pool.run(move |database, session| database.barrier(session, &table)).await
    }

    fn scripts(&self, tables: &[Logged]) -> Scripts {
        let existing = |table: &Logged| self.follower(&table.schema.table).filter(|_| !table.columns.is_empty());
        let own = |table: &Logged| {
            if existing(table).is_some() { Logged { columns: Vec::new(), ..table.clone() } } else { table.clone() }
        };
        let own: Vec<Logged> =
            tables.iter().filter(|table| self.query(&table.schema.table).is_none()).map(own).collect();
        let mut scripts =
            self.pool.database.scripts(&own.iter().map(|table| (self.names(table), table)).collect::<Vec<_>>());
        for table in tables {
            existing(table)
                .iter()
                .for_each(|follower| follower.existing.add_to_scripts(&self.names(table), &mut scripts));
        }
        scripts
    }

    fn feed(&self, tables: Vec<Logged>) -> Arc<dyn Feed> {
        let queues = tables
            .into_iter()
            .map(|table| (self.names(&table).queue, table.clone(), self.follower(&table.schema.table)))
            .collect();
        Arc::new(ChangeTables { pool: self.pool.clone(), queues, deleted: 0.into() })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_fit_thirty_bytes_and_stay_apart() {
        let table = |name: &str| TableName { owner: Some("APP".into()), name: name.into() };
        let long = "A_VERY_LONG_TABLE_NAME_THAT_GOES_ON_AND_ON";
        let names = [("a", long), ("b", long), ("a", &format!("{long}2")), ("a", "交易"), ("a", "客户")]
            .map(|(job, name)| CaptureNames::new(None, job, &table(name)).queue.name);
        let columns = [long, &format!("{long}2"), "mobile", "MOBILE", "手机"].map(|name| logged_names(name)[0].clone());
        let all: std::collections::BTreeSet<_> = names.iter().chain(&columns).collect();
        assert_eq!(all.len(), 10);
        assert!(all.iter().all(|name| name.len() <= 30), "{all:?}");
    }

    #[test]
    fn the_names_of_installed_objects_never_change() {
        let names = CaptureNames::new(None, "payments", &TableName::parse("APP.TRADE").unwrap());
        assert_eq!(names.queue.name, "OF_TRADE_1258E32AAF_Q");
    }
}
