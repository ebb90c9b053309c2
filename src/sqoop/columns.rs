//! Which columns an import reads, and which of them make the row key.

use super::import::is_rownum;
use super::{Flags, refuse};
use crate::halt::Result;
use orcaferry_api::{Column, Schema, Type};

/// A column's position, and its qualifier: Sqoop spells that as `--columns` does.
pub(super) type Named = (usize, String);

fn find(schema: &Schema, flag: &str, name: &str) -> Result<Named> {
    let name = name.trim().trim_matches('"');
    match schema.position(name).or(schema.columns.iter().position(|column| column.name.eq_ignore_ascii_case(name))) {
        Some(at) => Ok((at, name.to_owned())),
        None => {
            let known = schema.columns.iter().map(|column| column.name.as_str()).collect::<Vec<_>>().join(", ");
            refuse(format!("--{flag} names {name:?}, which is no column of {}: choose among {known}", schema.table))
        }
    }
}

fn list(schema: &Schema, flag: &str, names: &str) -> Result<Vec<Named>> {
    names.trim_end_matches(',').split(',').map(|name| find(schema, flag, name)).collect()
}

pub(super) fn read(flags: &Flags, schema: &Schema) -> Result<Vec<Named>> {
    let read = match flags.get("columns") {
        Some(names) => list(schema, "columns", names)?,
        None => schema.columns.iter().map(|column| column.name.clone()).enumerate().collect(),
    };
    for (place, (at, name)) in read.iter().enumerate() {
        if let Column { ty: Type::Unsupported, declared, .. } = &schema.columns[*at] {
            return refuse(format!(
                "{name} has the type {declared}, which is not supported: leave it out with --columns, \
                 or convert it in --query"
            ));
        }
        if read[..place].iter().any(|(earlier, _)| earlier == at) {
            return refuse(format!("--columns names {name} twice: take one out"));
        }
    }
    for mapping in flags.get("map-column-java").iter().flat_map(|list| list.split(',')) {
        let Some((name, class)) = mapping.split_once('=') else {
            return refuse("--map-column-java takes COLUMN=TYPE,...");
        };
        let column @ Column { name, declared, .. } = &schema.columns[find(schema, "map-column-java", name)?.0];
        if !keeps_spelling(column, class.trim()) {
            return refuse(format!(
                "--map-column-java {name}={class} is not supported, since it can change how a {declared} is spelled: \
                 take it out, or convert the column in --query"
            ));
        }
    }
    Ok(read)
}

/// Whether a value that is read as this Java class prints as it does by default.
fn keeps_spelling(column: &Column, class: &str) -> bool {
    match (class.rsplit('.').next().unwrap_or_default(), column.ty) {
        ("String", Type::Varchar { .. } | Type::Char { .. } | Type::Clob | Type::Long | Type::Xml) => true,
        ("String" | "Long" | "Integer", Type::Number) => column.scale.is_some_and(|scale| scale <= 0),
        ("BigDecimal", Type::Number) | ("Float", Type::BinaryFloat) | ("Double", Type::BinaryDouble) => true,
        (class, ty) => class == "Timestamp" && ty.is_time(),
    }
}

/// Without `--hbase-row-key`, Sqoop takes the split column, or else the first column of the primary key.
pub(super) fn key(flags: &Flags, schema: &Schema, read: &[Named]) -> Result<Vec<Named>> {
    let key = match (flags.get("hbase-row-key"), flags.get("split-by")) {
        (Some(names), _) => list(schema, "hbase-row-key", names)?,
        (None, Some(column)) if !is_rownum(column) => list(schema, "split-by", column)?,
        (None, None) if schema.has_primary_key => {
            vec![(schema.keys[0][0], schema.columns[schema.keys[0][0]].name.clone())]
        }
        _ => return refuse("nothing says what the row key is: name its columns with --hbase-row-key"),
    };
    let as_read = |(at, name): Named| match read.iter().find(|(read, _)| *read == at) {
        Some(named) => Ok(named.clone()),
        None => refuse(format!("the row key needs {name}: add it to --columns")),
    };
    key.into_iter().map(as_read).collect()
}
