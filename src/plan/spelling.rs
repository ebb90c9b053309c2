//! How names are written in a config, and which cannot be.

use orcaferry_api::{Column, TableName, Type};
use std::collections::HashMap;

/// What `source` must say, if it can name the table at all.
pub fn source(table: &TableName, sqlite: bool) -> Option<String> {
    let part = |name: &str| {
        // SQLite finds a table in any letter case.
        let is_folded = |c: char| sqlite || !c.is_ascii_lowercase();
        let is_plain = name.chars().all(|c| (c.is_alphanumeric() || "_$#".contains(c)) && is_folded(c));
        let can_be_quoted = !name.is_empty() && !name.contains(|c: char| c == '"' || c.is_control());
        can_be_quoted.then(|| if is_plain { name.to_owned() } else { format!("\"{name}\"") })
    };
    match table.owner.as_ref().filter(|_| !sqlite) {
        Some(owner) => Some(format!("{}.{}", part(owner)?, part(&table.name)?)),
        None => part(&table.name),
    }
}

/// The config drops spaces and quotes around a column's name.
pub fn can_be_named(column: &Column) -> bool {
    column.name.trim().trim_matches('"') == column.name
}

/// Why it can be no cell.
pub fn unfit(column: &Column) -> Option<String> {
    match column.ty {
        Type::Unsupported => Some(format!("has the type {}, which is not supported", column.declared)),
        _ if column.name.is_empty() || column.name.contains(char::is_control) => Some("has no printable name".into()),
        _ => None,
    }
}

/// Whether a template can hold it.
pub fn fits_key(column: &Column) -> bool {
    let first_word = column.name.split('.').next().unwrap_or_default().trim();
    let is_reserved = first_word.eq_ignore_ascii_case("parent") || column.name.eq_ignore_ascii_case("ROWID");
    let is_plain = !is_reserved && !column.name.contains(['{', '}', '|']) && column.name.len() <= 128;
    is_plain && can_be_named(column) && unfit(column).is_none() && !column.ty.is_large()
}

pub fn is_text(column: &Column) -> bool {
    matches!(column.ty, Type::Varchar { .. } | Type::Char { .. })
}

/// On one line, and with nothing that TOML or XML forbids.
pub fn printable(text: &str) -> String {
    let is_unfit = |c: char| c.is_control() || matches!(c, '\u{2028}' | '\u{2029}' | '\u{fffe}' | '\u{ffff}');
    text.chars().fold(String::with_capacity(text.len()), |mut shown, c| {
        if is_unfit(c) {
            shown.extend(c.escape_default())
        } else {
            shown.push(c)
        }
        shown
    })
}

pub fn shortened(comment: &str) -> String {
    let line = comment.split_whitespace().collect::<Vec<_>>().join(" ");
    line.char_indices().nth(80).map_or_else(|| line.clone(), |(end, _)| format!("{}...", &line[..end]))
}

/// A TOML string.
pub fn quoted(text: &str) -> String {
    // JSON's escapes are TOML's too, but it lets DEL stand.
    serde_json::Value::from(text).to_string().replace('\u{7f}', "\\u007f")
}

/// Hands out each name once.
#[derive(Default)]
pub struct Names(HashMap<String, usize>);

impl Names {
    pub fn is_free(&self, name: &str) -> bool {
        !self.0.contains_key(name)
    }

    /// The name, or that with a number after it.
    pub fn take(&mut self, wanted: &str) -> String {
        let mut name = wanted.to_owned();
        while let Some(last) = self.0.contains_key(&name).then(|| self.0.get_mut(wanted)).flatten() {
            *last += 1;
            name = format!("{wanted}{last}");
        }
        self.0.insert(name.clone(), 1);
        name
    }
}
