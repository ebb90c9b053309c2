//! What a schema says about its tables beyond their columns and keys. Only planning needs it.

use crate::{Schema, TableName};

/// The most tables that are planned at once.
pub const MAX_TABLES: usize = 20_000;

#[derive(Clone, Debug)]
pub struct Described {
    pub schema: Schema,
    /// Also those that are not enforced, since they still tell what refers to what.
    pub foreign_keys: Vec<ForeignKey>,
    /// Empty if there is none.
    pub comment: String,
    /// One for each column.
    pub column_comments: Vec<String>,
    pub rows: Option<u64>,
    /// Whether each session has rows of its own, so that there is nothing to move.
    pub temporary: bool,
}

impl Described {
    pub fn new(schema: Schema) -> Self {
        let column_comments = vec![String::new(); schema.columns.len()];
        Self { schema, foreign_keys: Vec::new(), comment: String::new(), column_comments, rows: None, temporary: false }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct ForeignKey {
    pub columns: Vec<String>,
    /// It may be a table that was not read.
    pub parent: TableName,
    /// Empty for the parent's primary key.
    pub parent_columns: Vec<String>,
}

/// Whether a table has a name such as orcaferry gives its change tables: `OF_`, a stem, ten hex digits and `_Q`.
pub fn is_change_table(name: &str) -> bool {
    let name = name.to_ascii_uppercase();
    let parts = name.strip_prefix("OF_").and_then(|rest| rest.strip_suffix("_Q")?.rsplit_once('_'));
    parts.is_some_and(|(_, digest)| digest.len() == 10 && digest.bytes().all(|byte| byte.is_ascii_hexdigit()))
}
