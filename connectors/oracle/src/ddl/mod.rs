//! Tables from Oracle DDL as people export it, for jobs that cannot ask the dictionary.
//!
//! `text` decodes a file, `script` cuts it into statements, `statement` turns those about tables into edits, and
//! `catalog` applies them. Wherever a column or a key can stand, the grammar is strict, so that a slip is an error and
//! not a loss. Elsewhere, as in storage and partition clauses, it skips what it does not know.

mod alter;
mod catalog;
mod column;
mod constraint;
mod edit;
#[cfg(test)]
mod fuzz;
mod script;
mod statement;
mod table;
#[cfg(test)]
mod tests;
mod text;
mod tokens;

pub use text::{MAX_FILE_BYTES, is_encoding};

use catalog::Catalog;
use orcaferry_api::Schema;
use orcaferry_api::catalog::Described;
use std::path::PathBuf;

/// Where the user names the files and their encoding, for messages.
#[derive(Clone, Copy)]
pub struct Settings {
    pub files: &'static str,
    pub encoding: &'static str,
}

pub struct Reading {
    /// Where there are problems, some may be missing or incomplete.
    pub tables: Vec<Described>,
    pub problems: Vec<String>,
}

/// The tables that the files leave behind when they are run in order, or every problem as `FILE:LINE: cause: remedy`.
pub fn read(files: &[PathBuf], encoding: &str) -> Result<Vec<Schema>, Vec<String>> {
    let settings = Settings { files: "`[source] ddl`", encoding: "`[source] encoding`" };
    let Reading { tables, problems } = describe(files, encoding, settings);
    if problems.is_empty() { Ok(tables.into_iter().map(|table| table.schema).collect()) } else { Err(problems) }
}

/// As [`read`], with foreign keys and comments, and with what could be read despite the problems.
pub fn describe(files: &[PathBuf], encoding: &str, settings: Settings) -> Reading {
    let mut catalog = Catalog::new(files);
    for (file, path) in files.iter().enumerate() {
        match text::load(path, encoding, settings) {
            Ok(text) => catalog.run(file, &text),
            Err(problem) => catalog.unreadable(file, problem),
        }
    }
    catalog.finish(settings.files)
}

#[derive(Debug)]
struct Problem {
    /// 0 if it is about the whole file.
    line: usize,
    /// `cause: remedy`
    message: String,
}

impl Problem {
    fn new(line: usize, message: impl Into<String>) -> Self {
        Self { line, message: message.into() }
    }
}
