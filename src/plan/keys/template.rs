//! Builds a key or a prefix whose parts cannot run into each other.

use crate::plan::spelling::is_text;
use orcaferry_api::{Column, Type};

pub const SECONDS: &str = "%Y%m%d%H%M%S";

#[derive(Default)]
pub struct Template {
    pub text: String,
    /// Whether it ends in a value that may well hold `_` or `.`. A row whose value holds the separator after it is a
    /// dead letter, so a rarer one follows such a value.
    pub ends_loosely: bool,
    separator: char,
}

impl Template {
    pub fn key(start: String, ends_loosely: bool) -> Self {
        Self { text: start, ends_loosely, separator: '_' }
    }

    pub fn dotted(start: &str) -> Self {
        Self { text: start.to_owned(), ends_loosely: false, separator: '.' }
    }

    /// Adds a separator and this text.
    pub fn then(&mut self, text: &str) {
        if !self.text.is_empty() {
            self.text.push(if self.ends_loosely { '#' } else { self.separator });
        }
        self.text.push_str(text);
        self.ends_loosely = false;
    }

    /// Adds a column so that nothing of its value is lost.
    pub fn then_whole(&mut self, column: &Column) {
        let filter = match column.ty {
            Type::Date | Type::Timestamp { digits: 0 } => format!("|{SECONDS}"),
            Type::Timestamp { digits } => format!("|{SECONDS}%{digits}f"),
            Type::Raw { .. } | Type::TimestampLocalTz => "|hex".to_owned(),
            _ => String::new(),
        };
        self.then(&format!("{{{}{filter}}}", column.name));
        self.ends_loosely = is_text(column) || (self.separator == '.' && column.scale.is_some_and(|scale| scale > 0));
    }
}
