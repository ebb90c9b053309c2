//! Standard output. A reader that has gone, as after `| head`, must not stop the work.

use crate::halt::{Halt, Result};
pub use crate::words::{counted, number};
use comfy_table::{CellAlignment, Table, presets};
use std::fmt::Display;
use std::fs::File;
use std::io::{BufWriter, Read, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

pub fn say(text: impl Display) {
    let _ = writeln!(std::io::stdout(), "{text}");
}

pub fn json(value: &impl serde::Serialize) {
    say(serde_json::to_string_pretty(value).expect("a report is plain data"));
}

/// The first `text_columns` are set to the left, and the rest are numbers.
pub fn table<const N: usize>(header: [&str; N], text_columns: usize, rows: impl IntoIterator<Item = [String; N]>) {
    let mut table = Table::new();
    table.load_preset(presets::NOTHING).set_header(header).add_rows(rows);
    for (at, column) in table.column_iter_mut().enumerate() {
        column.set_padding((0, 1));
        column.set_cell_alignment(if at < text_columns { CellAlignment::Left } else { CellAlignment::Right });
    }
    say(table.trim_fmt());
}

/// A value must not be able to move the cursor, or pass for another line.
pub fn printable(text: &str) -> String {
    text.chars().map(|c| if c.is_control() { c.escape_default().to_string() } else { c.into() }).collect()
}

/// A file of JSON lines that a person has asked for. It holds keys and values, so only they may read it.
pub struct ReportFile {
    path: PathBuf,
    file: BufWriter<File>,
}

impl ReportFile {
    pub fn create(path: &Path) -> Result<Self> {
        let mut start = [0; 2];
        let has_start = path.is_file() && File::open(path).and_then(|mut file| file.read_exact(&mut start)).is_ok();
        if has_start && start != *b"{\"" {
            return Err(Halt::Usage(format!("{} exists, and is no report: name another file", path.display())));
        }
        let file = File::options().write(true).create(true).truncate(true).mode(0o600).open(path);
        Ok(Self { path: path.to_owned(), file: BufWriter::new(file.map_err(|why| unwritable(path, &why))?) })
    }

    pub fn add(&mut self, line: &impl serde::Serialize) -> Result<()> {
        writeln!(self.file, "{}", serde_json::json!(line)).map_err(|why| unwritable(&self.path, &why))
    }

    pub fn finish(mut self) -> Result<()> {
        self.file.flush().map_err(|why| unwritable(&self.path, &why))
    }
}

fn unwritable(path: &Path, why: &std::io::Error) -> Halt {
    Halt::Usage(format!("cannot write the report {}: {why}", path.display()))
}
