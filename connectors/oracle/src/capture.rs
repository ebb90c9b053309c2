//! A trigger that cannot compile, or a change table that cannot take a value, fails the application's own writes.
//! So the trigger is enabled only once it is valid, is dropped before its table, and logs into the widest types.

use crate::dialect::NOW;
use crate::dictionary::{about, text};
use crate::errors::if_in_reach;
use orcaferry_api::{CaptureState, Logged, Part, System, TableName, Type};
use orcaferry_sql::{
    CaptureNames, Failure, Session, Statement, column_name, logged_names, note_row, qualified, quoted,
};

const INVALID_STATEMENT: u32 = 900;

pub(crate) struct Ddl {
    /// Ends with a row that goes in and out again: without a quota, only the first insert into a new table fails.
    pub tables: [String; 4],
    trigger_head: String,
    trigger_body: String,
    /// `ALTER TRIGGER ... ENABLE`
    pub enable: String,
}

/// Each statement, with the error that says the object was not there.
pub(crate) fn drops(names: &CaptureNames, part: Part) -> Vec<(String, u32)> {
    let [queue, sequence, trigger] = [&names.queue, &names.sequence, &names.trigger].map(qualified);
    match part {
        Part::Trigger => vec![(format!("DROP TRIGGER {trigger}"), 4080)],
        Part::ChangeTable => {
            vec![(format!("DROP TABLE {queue} PURGE"), 942), (format!("DROP SEQUENCE {sequence}"), 2289)]
        }
    }
}

impl Ddl {
    pub fn new(names: &CaptureNames, table: &Logged) -> Self {
        let [queue, sequence, trigger] = [&names.queue, &names.sequence, &names.trigger].map(qualified);
        let (mut declared, mut columns, mut values) = (String::new(), String::new(), String::new());
        for (side, row) in [":OLD", ":NEW"].into_iter().enumerate() {
            for column in table.columns.iter().map(|&at| &table.schema.columns[at]) {
                let name = quoted(&logged_names(&column.name)[side]);
                declared += &format!(",\n  {name} {}", widest(column.ty));
                columns += &format!(", {name}");
                values += &format!(", {row}.{}", column_name(column));
            }
        }
        Self {
            tables: [
                format!("CREATE SEQUENCE {sequence} CACHE 1000 NOORDER"),
                format!(
                    "CREATE TABLE {queue} (\n  \"SEQ\" NUMBER NOT NULL,\n  \"OP\" CHAR(1) NOT NULL,\n  \
                     \"LOGGED_AT\" TIMESTAMP NOT NULL{declared},\n  CONSTRAINT {} PRIMARY KEY (\"SEQ\"))",
                    quoted(&index(&names.queue).name)
                ),
                note_row(&names.queue, 0, NOW),
                format!("DELETE FROM {queue}"),
            ],
            trigger_head: format!(
                "CREATE TRIGGER {trigger}\nAFTER INSERT OR UPDATE OR DELETE ON {} FOR EACH ROW",
                qualified(&table.schema.table)
            ),
            trigger_body: format!(
                "DECLARE\n  kind CHAR(1) := 'U';\nBEGIN\n  \
                 IF INSERTING THEN kind := 'I'; ELSIF DELETING THEN kind := 'D'; END IF;\n  \
                 INSERT INTO {queue} (\"SEQ\", \"OP\", \"LOGGED_AT\"{columns})\n  \
                 VALUES ({sequence}.NEXTVAL, kind, {NOW}{values});\nEND;"
            ),
            enable: format!("ALTER TRIGGER {trigger} ENABLE"),
        }
    }

    pub fn disabled_trigger(&self) -> String {
        format!("{} DISABLE\n{}", self.trigger_head, self.trigger_body)
    }
}

/// A change table's index, which has the name of its primary key.
fn index(queue: &TableName) -> TableName {
    TableName { name: format!("{}K", &queue.name[..queue.name.len() - 1]), ..queue.clone() }
}

/// An index keeps the blocks of its deleted entries in line, and each poll would walk past those of a drained backlog.
pub(crate) fn tidy(session: &mut dyn Session, queue: &TableName) {
    let coalesce = Statement::new(format!("ALTER INDEX {} COALESCE", qualified(&index(queue))), &[]);
    if let Err(failure) = session.execute(&Statement { patience: 10, ..coalesce }) {
        tracing::debug!("the index of {queue} was not coalesced: {}", failure.error);
    }
}

/// By default DDL fails at once on a table that is being written. The grammar that checks this SQL knows no number as
/// a session's setting, hence the block.
pub(crate) fn wait_for_locks(seconds: u32) -> String {
    format!("BEGIN EXECUTE IMMEDIATE 'ALTER SESSION SET DDL_LOCK_TIMEOUT = {seconds}'; END;")
}

/// A column that the application widens later must still fit.
fn widest(ty: Type) -> String {
    match ty {
        Type::Varchar { national: true, width } | Type::Char { national: true, width } => {
            format!("NVARCHAR2({})", (width / 2).max(2000))
        }
        Type::Varchar { width, .. } | Type::Char { width, .. } => format!("VARCHAR2({} BYTE)", width.max(4000)),
        Type::Raw { width } => format!("RAW({})", width.max(2000)),
        Type::Date => "DATE".into(),
        Type::Timestamp { .. } => "TIMESTAMP(9)".into(),
        Type::TimestampTz => "TIMESTAMP(9) WITH TIME ZONE".into(),
        Type::TimestampLocalTz => "TIMESTAMP(9) WITH LOCAL TIME ZONE".into(),
        Type::BinaryFloat => "BINARY_FLOAT".into(),
        Type::BinaryDouble => "BINARY_DOUBLE".into(),
        Type::Number => "NUMBER".into(),
        other => unreachable!("the layout never logs a {other:?}"),
    }
}

/// Whether the trigger is enabled and whether it is valid, if there is one on the table. It follows a table that is
/// renamed, and then a new table of the old name has none.
fn status(session: &mut dyn Session, names: &CaptureNames) -> Result<Option<(bool, bool)>, Failure> {
    let sql = "SELECT t.status, o.status FROM all_triggers t JOIN all_objects o ON o.owner = t.owner \
               AND o.object_name = t.trigger_name AND o.object_type = 'TRIGGER' WHERE t.owner = :1 AND t.trigger_name = :2 \
               AND t.table_owner = :3 AND t.table_name = :4";
    let binds = [&names.trigger, &names.table].map(|name| [name.owner.as_deref().unwrap_or_default(), &name.name]);
    let rows = session.rows(&Statement {
        patience: 20,
        ..Statement::new(sql, &[Statement::TEXT; 2]).bind_texts(binds.as_flattened())
    })?;
    Ok(rows.first().map(|row| (text(&row[0]) == "ENABLED", text(&row[1]) == "VALID")))
}

/// Any DDL on its table leaves a trigger invalid until Oracle compiles it at the next write. Only errors are a fault.
pub(crate) fn trigger_state(session: &mut dyn Session, names: &CaptureNames) -> Result<CaptureState, Failure> {
    Ok(match status(session, names)? {
        None => CaptureState::Absent,
        Some((true, valid)) => {
            let sql = "SELECT name FROM all_errors WHERE owner = :1 AND name = :2 AND attribute = 'ERROR'";
            if !valid && !about(session, &names.trigger, sql, &[Statement::TEXT])?.is_empty() {
                let trigger = &names.trigger;
                let harm =
                    "so the application's writes to its table fail until it is dropped or the table is as it was";
                return Ok(CaptureState::Broken(format!("trigger {trigger} no longer compiles, {harm}")));
            }
            CaptureState::Working
        }
        Some((false, _)) => CaptureState::Broken(format!("trigger {} is disabled", names.trigger)),
    })
}

fn run(session: &mut dyn Session, sql: &str) -> Result<(), Failure> {
    session.execute(&Statement::new(sql, &[]))
}

pub(crate) fn remove(session: &mut dyn Session, names: &CaptureNames, part: Part) -> Result<(), Failure> {
    if_in_reach(run(session, &wait_for_locks(5)))?;
    drops(names, part).into_iter().try_for_each(|(sql, absent)| {
        run(session, &sql).or_else(|failure| if failure.code == Some(absent) { Ok(()) } else { Err(failure) })
    })
}

pub(crate) fn install(session: &mut dyn Session, names: &CaptureNames, table: &Logged) -> Result<(), Failure> {
    let ddl = Ddl::new(names, table);
    remove(session, names, Part::Trigger)?;
    remove(session, names, Part::ChangeTable)?;
    ddl.tables.iter().try_for_each(|sql| run(session, sql))?;
    match run(session, &ddl.disabled_trigger()) {
        // A server that does not know the DISABLE clause.
        Err(Failure { code: Some(INVALID_STATEMENT), .. }) => {
            run(session, &format!("{}\n{}", ddl.trigger_head, ddl.trigger_body))?
        }
        other => other?,
    }
    if !matches!(status(session, names)?, Some((_, true))) {
        remove(session, names, Part::Trigger)?;
        let fix = "`orcaferry init --print DIR` writes a script that shows the compiler's errors";
        return Err(System::Source
            .refused(format!("trigger {} did not compile, and was dropped: {fix}", names.trigger))
            .into());
    }
    run(session, &ddl.enable)
}
