use super::{CellTime, Pattern, Route};
use orcaferry_api::{Schema, Target, Type};
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, BTreeSet};

/// Enough of a route to find its cells once its config or its table has changed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Footprint {
    pub target: Target,
    key: Pattern,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    fallback_keys: Vec<Pattern>,
    prefix: Pattern,
    /// Whether some of its cells may be of rows that the source no longer has.
    #[serde(default)]
    pub keeps: bool,
    /// Whether its cells have a business time.
    pub dated: bool,
    /// The columns that are cells, each with the [`kind`] of its type.
    pub columns: BTreeMap<String, String>,
    pub excluded: BTreeSet<String>,
}

/// Without the sizes, which can change only in ways that leave every value as it is.
fn kind(ty: Type) -> &'static str {
    match ty {
        Type::Number => "NUMBER",
        Type::BinaryFloat => "BINARY_FLOAT",
        Type::BinaryDouble => "BINARY_DOUBLE",
        Type::Varchar { .. } => "VARCHAR2",
        Type::Char { .. } => "CHAR",
        Type::Raw { .. } => "RAW",
        Type::Date => "DATE",
        Type::Timestamp { .. } => "TIMESTAMP",
        Type::TimestampTz => "TIMESTAMP WITH TIME ZONE",
        Type::TimestampLocalTz => "TIMESTAMP WITH LOCAL TIME ZONE",
        Type::Clob => "CLOB",
        Type::Blob => "BLOB",
        Type::Long => "LONG",
        Type::LongRaw => "LONG RAW",
        Type::Xml => "XMLTYPE",
        Type::Unsupported => "type that is not supported",
    }
}

impl Footprint {
    pub fn of(route: &Route) -> Self {
        let (cells, others): (Vec<_>, Vec<_>) =
            route.schema.columns.iter().enumerate().partition(|(at, _)| route.cells.contains(at));
        Self {
            target: (*route.target).clone(),
            key: route.shapes.usual().pattern.clone(),
            fallback_keys: route.shapes.patterns().skip(1).cloned().collect(),
            keeps: route.keeps,
            prefix: route.prefix.pattern.clone(),
            dated: route.time != CellTime::Clock,
            columns: cells.iter().map(|(_, column)| (column.name.clone(), kind(column.ty).to_owned())).collect(),
            excluded: others.iter().map(|(_, column)| column.name.clone()).collect(),
        }
    }

    pub fn fits_key(&self, key: &[u8]) -> bool {
        self.fallback_keys.iter().chain([&self.key]).any(|pattern| pattern.matches(key))
    }

    /// Whether each cell of the other is one of this one's, or of a column that it excludes.
    pub fn covers(&self, other: &Self) -> bool {
        (&self.target, &self.key, &self.fallback_keys, &self.prefix)
            == (&other.target, &other.key, &other.fallback_keys, &other.prefix)
            && other.columns.keys().all(|name| self.columns.contains_key(name) || self.excluded.contains(name))
    }

    pub fn fits_qualifier(&self, qualifier: &[u8]) -> bool {
        let name =
            self.prefix.take(qualifier, self.prefix.0.len()).and_then(|end| str::from_utf8(&qualifier[end..]).ok());
        name.is_some_and(|name| self.columns.contains_key(name))
    }

    /// Says so if the table has lost or changed a column that has cells.
    pub fn broken_by(&self, schema: &Schema) -> Option<String> {
        self.columns.iter().find_map(|(name, was)| match schema.position(name).map(|at| kind(schema.columns[at].ty)) {
            None => Some(format!("column {name} of {} was dropped or renamed", schema.table)),
            Some(is) => (is != was).then(|| format!("column {name} of {} was a {was}, and is a {is}", schema.table)),
        })
    }

    /// A column that is excluded in one of the two and has cells in the other.
    pub fn disputed<'a>(&'a self, other: &'a Self) -> Option<&'a String> {
        let find = |one: &'a Self, other: &Self| one.excluded.iter().find(|&name| other.columns.contains_key(name));
        find(self, other).or(find(other, self))
    }
}
