use crate::errors::{NO_SUCH_COLUMN, if_in_reach};
use orcaferry_api::{Column, Facts, Row, Schema, TableName, Type, Value};
use orcaferry_sql::{Failure, Session, Statement};

const TEXT: Type = Statement::TEXT;

/// Runs a query whose two binds are an object's owner and its name.
pub(crate) fn about(
    session: &mut dyn Session,
    object: &TableName,
    sql: &str,
    outputs: &[Type],
) -> Result<Vec<Row>, Failure> {
    let binds = [object.owner.as_deref().unwrap_or_default(), &object.name];
    // DBA_EXTENTS in particular can take minutes on a large database.
    session.rows(&Statement { patience: 20, ..Statement::new(sql, outputs).bind_texts(&binds) })
}

pub(crate) fn text(value: &Value) -> &str {
    value.text().unwrap_or_default()
}

pub(crate) fn describe(session: &mut dyn Session, table: TableName) -> Result<Option<Schema>, Failure> {
    let columns = columns(session, &table)?;
    if columns.is_empty() {
        return Ok(None);
    }
    let mut schema = Schema { table, columns, keys: Vec::new(), has_primary_key: false, indexed: Vec::new() };

    // A key that is disabled or was never validated promises nothing about the rows.
    let sql = "SELECT c.constraint_name, k.column_name, c.constraint_type FROM all_constraints c \
               JOIN all_cons_columns k ON k.owner = c.owner AND k.constraint_name = c.constraint_name \
               WHERE c.owner = :1 AND c.table_name = :2 AND c.constraint_type IN ('P', 'U') \
               AND c.status = 'ENABLED' AND c.validated = 'VALIDATED' \
               ORDER BY c.constraint_type, c.constraint_name, k.position";
    let constraints = about(session, &schema.table, sql, &[TEXT; 3])?;
    schema.has_primary_key = constraints.first().is_some_and(|part| text(&part[2]) == "P");
    let sql = "SELECT i.owner || '.' || i.index_name, k.column_name, i.uniqueness FROM all_indexes i \
               JOIN all_ind_columns k ON k.index_owner = i.owner AND k.index_name = i.index_name \
               WHERE i.table_owner = :1 AND i.table_name = :2 AND i.status <> 'UNUSABLE' \
               ORDER BY i.owner, i.index_name, k.column_position";
    let indexes = about(session, &schema.table, sql, &[TEXT; 3])?;

    let same = |a: &Row, b: &Row| a[0] == b[0];
    for index in indexes.chunk_by(same) {
        schema.indexed.extend(schema.position(text(&index[0][1])));
    }
    for key in constraints.chunk_by(same).chain(indexes.chunk_by(same).filter(|index| text(&index[0][2]) == "UNIQUE")) {
        // An index on an expression names a hidden column, and is no key of ours.
        let key: Option<Vec<usize>> = key.iter().map(|part| schema.position(text(&part[1]))).collect();
        schema.keys.extend(key.filter(|key| !schema.keys.contains(key)));
    }
    Ok(Some(schema))
}

pub(crate) fn facts(session: &mut dyn Session, table: &TableName) -> Result<Facts, Failure> {
    let first = |rows: Option<Vec<Row>>| rows.and_then(|rows| rows.into_iter().flatten().next());
    let sql = "SELECT num_rows FROM all_tables WHERE owner = :1 AND table_name = :2";
    let rows = first(if_in_reach(about(session, table, sql, &[Type::Number]))?).and_then(|rows| rows.parse());
    let sql = "SELECT log_group_name FROM all_log_groups \
               WHERE owner = :1 AND table_name = :2 AND log_group_type = 'ALL COLUMN LOGGING'";
    let by_table = if_in_reach(about(session, table, sql, &[TEXT]))?.map(|groups| !groups.is_empty());
    let everywhere = Statement::new("SELECT supplemental_log_data_all FROM v$database", &[TEXT]);
    let by_database = first(if_in_reach(session.rows(&everywhere))?).map(|all| text(&all) == "YES");
    let logs_all_columns = match (by_table, by_database) {
        (Some(true), _) | (_, Some(true)) => Some(true),
        (table, database) => table.and(database),
    };
    Ok(Facts { rows, logs_all_columns })
}

/// A virtual column's expression is its default too.
pub(crate) fn filled(session: &mut dyn Session, table: &TableName) -> Result<Vec<String>, Failure> {
    let sql = "SELECT column_name FROM all_tab_cols WHERE owner = :1 AND table_name = :2 AND data_default IS NOT NULL";
    Ok(if_in_reach(about(session, table, sql, &[TEXT]))?.iter().flatten().map(|row| text(&row[0]).to_owned()).collect())
}

pub(crate) fn columns(session: &mut dyn Session, table: &TableName) -> Result<Vec<Column>, Failure> {
    let mut list = |which: &str| {
        let sql = format!(
            "SELECT column_name, data_type, data_length, nullable, data_scale, data_precision, char_used, char_length \
             FROM all_tab_cols WHERE owner = :1 AND table_name = :2 AND {which} ORDER BY column_id, column_name"
        );
        about(session, table, &sql, &[TEXT, TEXT, Type::Number, TEXT, Type::Number, Type::Number, TEXT, Type::Number])
    };
    // An invisible column is hidden and user-generated. So is one SET UNUSED, under a name that ends in a time and $.
    // A release without USER_GENERATED has no invisible columns.
    let rows = match list("(hidden_column = 'NO' OR (user_generated = 'YES' AND column_name NOT LIKE 'SYS%$'))") {
        Err(Failure { code: Some(NO_SUCH_COLUMN), .. }) => list("hidden_column = 'NO'"),
        other => other,
    };
    let column = |row: &Row| {
        let declared = text(&row[1]);
        // The precision bounds what a producer's bytes can stand for.
        let precision = row[5].text().filter(|_| declared == "NUMBER");
        let sized = if declared.contains('(') { declared.to_owned() } else { format!("{declared}({})", text(&row[2])) };
        let characters = || row[7].text().filter(|_| text(&row[6]) == "C");
        Column {
            name: text(&row[0]).into(),
            ty: Type::parse(&sized),
            declared: match declared {
                // The length says how far a value is padded.
                "CHAR" => characters().map_or_else(|| sized.clone(), |length| format!("CHAR({length} CHAR)")),
                "NCHAR" => format!("NCHAR({})", text(&row[7])),
                _ => precision.map_or(declared.into(), |digits| format!("NUMBER({digits},{})", text(&row[4]))),
            },
            scale: row[4].parse().filter(|_| declared == "NUMBER"),
            nullable: text(&row[3]) != "N",
        }
    };
    Ok(rows?.iter().map(column).collect())
}
