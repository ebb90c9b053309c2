use orcaferry_api::{CaptureState, Column, Logged, Part, Type};
use orcaferry_sql::{CaptureNames, Dialect, Failure, Session, Statement, column_name, logged_names, qualified, quoted};

/// SQLite wants a trigger for each event. These end the triggers' names: the last two are for [`displaced`].
const TRIGGERS: [&str; 5] = ["I", "U", "D", "RI", "RU"];

fn trigger(names: &CaptureNames, kind: &str) -> String {
    format!("{}{kind}", names.trigger.name)
}

/// VACUUM may number a table's rows afresh, and fires no trigger. It then gives this table's only row the number 1.
fn canary(names: &CaptureNames) -> String {
    format!("{}V", names.queue.name)
}

fn was_vacuumed(session: &mut dyn Session, names: &CaptureNames) -> Result<bool, Failure> {
    let sql = "SELECT name FROM sqlite_master WHERE type = 'table' AND name = ?1";
    if session.rows(&Statement::new(sql, &[Statement::TEXT]).bind_texts(&[&canary(names)]))?.is_empty() {
        return Ok(false);
    }
    let sql = format!("SELECT rowid FROM {} WHERE rowid = 2", quoted(&canary(names)));
    Ok(session.rows(&Statement::new(sql, &[Type::Number]))?.is_empty())
}

pub(super) fn trigger_state(session: &mut dyn Session, names: &CaptureNames) -> Result<CaptureState, Failure> {
    let mut missing = Vec::new();
    for name in TRIGGERS.map(|kind| trigger(names, kind)) {
        let sql = "SELECT name FROM sqlite_master WHERE type = 'trigger' AND name = ?1";
        if session.rows(&Statement::new(sql, &[Statement::TEXT]).bind_texts(&[&name]))?.is_empty() {
            missing.push(name);
        }
    }
    Ok(match missing.first() {
        None if was_vacuumed(session, names)? => {
            CaptureState::Broken(format!("a VACUUM may have changed the ROWIDs of {}", names.table))
        }
        None => CaptureState::Working,
        Some(_) if missing.len() == TRIGGERS.len() => CaptureState::Absent,
        Some(name) => CaptureState::Broken(format!("trigger {name} is missing")),
    })
}

pub(super) fn install(dialect: &dyn Dialect, names: &CaptureNames, table: &Logged) -> String {
    let (queue, source, now) = (qualified(&names.queue), qualified(&table.schema.table), dialect.now());
    let logged = || table.columns.iter().map(|&at| &table.schema.columns[at]);
    let list = |each: &dyn Fn(&Column) -> String| logged().map(each).collect::<Vec<_>>().join(", ");
    let [old, new] = [0, 1].map(|side| list(&|column| quoted(&logged_names(&column.name)[side])));
    let values = |row: &str| list(&|column| format!("{row}.{}", column_name(column)));
    let log = |operation: &str, columns: &str, values: &str| {
        format!("INSERT INTO {queue} (\"OP\", \"LOGGED_AT\", {columns}) SELECT '{operation}', {now}, {values}")
    };
    let replaced =
        |and: &str| format!("{} FROM {source} t WHERE ({}){and}", log("D", &old, &values("t")), displaced(table));
    let another = format!(" AND ({}) IS NOT ({})", values("t"), values("OLD"));
    let bodies = [
        ("AFTER INSERT", log("I", &new, &values("NEW"))),
        ("AFTER UPDATE", log("U", &format!("{old}, {new}"), &format!("{}, {}", values("OLD"), values("NEW")))),
        ("AFTER DELETE", log("D", &old, &values("OLD"))),
        ("BEFORE INSERT", replaced("")),
        ("BEFORE UPDATE", replaced(&another)),
    ];
    // Without AUTOINCREMENT a number would be used again, and a late acknowledgement could delete a newer change.
    let mut script = format!(
        "CREATE TABLE {queue} (\"SEQ\" INTEGER PRIMARY KEY AUTOINCREMENT, \"OP\" TEXT NOT NULL, \
         \"LOGGED_AT\" TEXT NOT NULL, {old}, {new});\n"
    );
    if logged().any(Column::is_rowid) {
        let canary = quoted(&canary(names));
        script += &format!("CREATE TABLE {canary} (\"UNUSED\");\nINSERT INTO {canary} (rowid) VALUES (2);\n");
    }
    for (kind, (event, body)) in TRIGGERS.iter().zip(bodies) {
        script +=
            &format!("CREATE TRIGGER {} {event} ON {source} BEGIN\n  {body};\nEND;\n", quoted(&trigger(names, kind)));
    }
    script
}

/// The rows that OR REPLACE would delete to make room for the new one. SQLite fires no delete trigger for them.
fn displaced(table: &Logged) -> String {
    let key = |key: &Vec<usize>| {
        let same = |&at: &usize| format!("t.{0} = NEW.{0}", column_name(&table.schema.columns[at]));
        key.iter().map(same).collect::<Vec<_>>().join(" AND ")
    };
    table.schema.keys.iter().map(key).reduce(|a, b| format!("{a} OR {b}")).unwrap_or_else(|| "0".into())
}

pub(super) fn remove(names: &CaptureNames, part: Part) -> String {
    match part {
        Part::Trigger => {
            TRIGGERS.map(|kind| format!("DROP TRIGGER IF EXISTS {};\n", quoted(&trigger(names, kind)))).concat()
        }
        Part::ChangeTable => {
            [&names.queue.name, &canary(names)].map(|name| format!("DROP TABLE IF EXISTS {};\n", quoted(name))).concat()
        }
    }
}

pub(super) fn undo(names: &CaptureNames) -> String {
    remove(names, Part::Trigger) + &remove(names, Part::ChangeTable)
}
