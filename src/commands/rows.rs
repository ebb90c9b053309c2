//! Rows of HBase, for a person or a program to read.

use super::output::{self, counted, printable, say};
use crate::pipeline::query::Found;
use crate::words::text;
use jiff::tz::TimeZone;
use serde::Serialize;

#[derive(Serialize)]
pub struct Row<'a> {
    table: &'a str,
    key: String,
    cells: Vec<Shown<'a>>,
}

#[derive(Serialize)]
struct Shown<'a> {
    route: &'a str,
    family: &'a str,
    qualifier: String,
    timestamp: i64,
    value: String,
}

pub fn of(found: Found<'_>) -> Vec<Row<'_>> {
    let mut rows = Vec::new();
    for ((table, key), cells) in found {
        let shown = cells.into_iter().map(|(route, column, cell)| Shown {
            route: &route.name,
            family: &route.target.family,
            qualifier: text(&cell.qualifier),
            timestamp: cell.timestamp,
            value: route.show(column, &cell.value),
        });
        rows.push(Row { table, key: text(&key), cells: shown.collect() });
    }
    rows
}

/// Each source row on a line, under its row key.
pub fn lines(rows: &[Row]) {
    for row in rows {
        say(format!("{}  {}", row.table, printable(&row.key)));
        for cells in row.cells.chunk_by(|a, b| (a.route, a.timestamp) == (b.route, b.timestamp)) {
            let pairs: Vec<String> =
                cells.iter().map(|cell| printable(&format!("{}={}", cell.qualifier, cell.value))).collect();
            say(format!("  {} @{}  {}", cells[0].family, cells[0].timestamp, pairs.join("  ")));
        }
    }
    say(counted(rows.len() as u64, "row"));
}

/// Each cell on a line.
pub fn table(rows: &[Row], zone: &TimeZone) {
    let mut lines = Vec::new();
    for row in rows {
        for (at, cell) in row.cells.iter().enumerate() {
            let once = |text: &str| if at == 0 { printable(text) } else { String::new() };
            let time = jiff::Timestamp::from_millisecond(cell.timestamp).map(|at| zone.to_datetime(at));
            let time = time.map_or(cell.timestamp.to_string(), |time| time.strftime("%F %T%.f").to_string());
            let column = printable(&format!("{}:{}", cell.family, cell.qualifier));
            lines.push([once(row.table), once(&row.key), column, time, printable(&cell.value)]);
        }
    }
    output::table(["table", "key", "column", "time", "value"], 5, lines);
    say(counted(rows.len() as u64, "row"));
}

pub fn csv(rows: &[Row]) {
    let mut out = csv::Writer::from_writer(std::io::stdout().lock());
    let _ = out.write_record(["table", "key", "family", "qualifier", "timestamp", "value"]);
    for (row, cell) in rows.iter().flat_map(|row| row.cells.iter().map(move |cell| (row, cell))) {
        let fields = [row.table, &row.key, cell.family, &cell.qualifier, &cell.timestamp.to_string(), &cell.value];
        let _ = out.write_record(fields.map(inert));
    }
}

/// A spreadsheet would run a field that starts like a formula.
fn inert(field: &str) -> String {
    let is_number = orcaferry_api::Value::decimal(field).text() == Some(field);
    let is_formula = field.trim_start_matches(' ').starts_with(['=', '+', '-', '@', '\t', '\r', '\n']) && !is_number;
    format!("{}{field}", if is_formula { "'" } else { "" })
}
