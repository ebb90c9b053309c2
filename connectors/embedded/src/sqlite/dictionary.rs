use orcaferry_api::{Column, Schema, TableName, Type, Value};
use orcaferry_sql::{Failure, Session, Statement};

pub(super) fn describe(session: &mut dyn Session, table: &TableName) -> Result<Option<Schema>, Failure> {
    let mut texts = |sql: &str, columns: usize, name: &str| -> Result<Vec<Vec<String>>, Failure> {
        let rows = session.rows(&Statement::new(sql, &vec![Statement::TEXT; columns]).bind_texts(&[name]))?;
        let text = |value: &Value| value.text().unwrap_or_default().to_owned();
        Ok(rows.iter().map(|row| row.iter().map(text).collect()).collect())
    };
    let sql = "SELECT name FROM sqlite_master WHERE type = 'table' AND name = ?1 COLLATE NOCASE";
    let Some(name) = texts(sql, 1, &table.name)?.pop().and_then(|mut row| row.pop()) else { return Ok(None) };

    let listed = texts("SELECT name, type, \"notnull\", pk FROM pragma_table_xinfo(?1) ORDER BY cid", 4, &name)?;
    let mut primary: Vec<usize> = (0..listed.len()).filter(|&at| listed[at][3] != "0").collect();
    primary.sort_by_key(|&at| listed[at][3].parse::<u32>().ok());
    // Only an INTEGER PRIMARY KEY is NOT NULL without saying so.
    let is_rowid = |at: usize| primary == [at] && listed[at][1].eq_ignore_ascii_case("INTEGER");
    let column = |(at, row): (usize, &Vec<String>)| column(&row[0], &row[1], row[2] == "0" && !is_rowid(at));
    let mut schema = Schema {
        table: TableName { owner: None, name: name.clone() },
        columns: listed.iter().enumerate().map(column).collect(),
        indexed: primary.first().copied().into_iter().collect(),
        has_primary_key: !primary.is_empty(),
        keys: if primary.is_empty() { Vec::new() } else { vec![primary] },
    };

    let sql = "SELECT name, \"unique\" FROM pragma_index_list(?1) WHERE NOT partial AND origin <> 'pk' ORDER BY name";
    for index in texts(sql, 2, &name)? {
        let parts = texts("SELECT name FROM pragma_index_info(?1) ORDER BY seqno", 1, &index[0])?;
        let parts: Vec<Option<usize>> = parts.iter().map(|part| schema.position(&part[0])).collect();
        schema.indexed.extend(parts.first().copied().flatten());
        schema.keys.extend(parts.into_iter().collect::<Option<Vec<_>>>().filter(|_| index[1] == "1"));
    }
    Ok(Some(schema))
}

pub(super) fn column(name: &str, declared: &str, nullable: bool) -> Column {
    Column {
        ty: declared_type(declared),
        declared: if declared.is_empty() { "no declared type" } else { declared }.to_owned(),
        ..Column::declared(name, declared, nullable)
    }
}

/// Oracle's type names, and the few that SQLite's users write instead.
fn declared_type(declared: &str) -> Type {
    match declared.to_ascii_uppercase().as_str() {
        "TEXT" => Type::Varchar { national: false, width: 4000 },
        "BIGINT" | "TINYINT" | "DOUBLE" => Type::Number,
        "DATETIME" => Type::Timestamp { digits: 9 },
        other => Type::parse(other),
    }
}
