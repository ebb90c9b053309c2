//! Finds the DDL by which a table loses or gains rows with no event for them. Each counts as a truncate.

use super::Read;
use super::tables::{CONTROL, OTHER_TABLE, Tables};
use orcaferry_api::Event;

/// The clauses of `ALTER TABLE` that do so.
const CLAUSES: [(&str, &[&str]); 5] = [
    ("TRUNCATE", &PARTS),
    ("DROP", &PARTS),
    ("EXCHANGE", &PARTS),
    ("RENAME", &["TO"]),
    // A move that keeps only the rows that meet a condition.
    ("INCLUDING", &["ROWS"]),
];
const PARTS: [&str; 4] = ["PARTITION", "PARTITIONS", "SUBPARTITION", "SUBPARTITIONS"];

const MAX_WORDS: usize = 256;

/// `owner` and `name` are what the event says beside the text.
pub fn event(tables: &Tables, owner: Option<&str>, name: Option<&str>, sql: &str) -> Read<Event> {
    let words = words(sql);
    let is = |at: usize, keyword: &str| words.get(at).is_some_and(|word| word.eq_ignore_ascii_case(keyword));
    let find = |(first, then): (&str, &[&str])| {
        (0..words.len()).find(|&at| is(at, first) && then.iter().any(|next| is(at + 1, next)))
    };
    let altered = is(0, "ALTER") && CLAUSES.into_iter().any(|clause| find(clause).is_some());
    if !(is(0, "TRUNCATE") || is(0, "RENAME") || (is(1, "TABLE") && (altered || is(0, "DROP")))) {
        return Ok(CONTROL);
    }
    let mut first = 1 + usize::from(is(1, "TABLE"));
    if is(first, "IF") && is(first + 1, "EXISTS") {
        first += 2;
    }
    // An exchange changes the rows of both its tables.
    let exchanged = find(("WITH", &["TABLE"])).map(|at| at + 2);
    for at in [first].into_iter().chain(exchanged) {
        let (owner, name) = match words[at..] {
            [owner, ".", name, ..] => (Some(unquoted(owner)), Some(unquoted(name))),
            [name, ..] => (owner, Some(unquoted(name))),
            [] => (owner, name),
        };
        if let Some(table) = tables.find(owner, name)? {
            return Ok(Event::Truncate(table.at));
        }
    }
    Ok(OTHER_TABLE)
}

fn unquoted(word: &str) -> &str {
    word.trim_matches(['"', '`'])
}

/// The first few names, keywords and signs, without comments.
fn words(mut sql: &str) -> Vec<&str> {
    let in_name = |char: char| char.is_alphanumeric() || matches!(char, '_' | '$' | '#');
    let mut words = Vec::new();
    while let Some(first) = sql.chars().next().filter(|_| words.len() < MAX_WORDS) {
        let through = |from: usize, end: &str| sql[from..].find(end).map_or(sql.len(), |at| from + at + end.len());
        let (size, kept) = match first {
            '/' if sql.starts_with("/*") => (through(2, "*/"), false),
            '-' if sql.starts_with("--") => (through(2, "\n"), false),
            '"' | '`' => (through(1, &sql[..1]), true),
            _ if in_name(first) => (sql.find(|char| !in_name(char)).unwrap_or(sql.len()), true),
            _ => (first.len_utf8(), !first.is_whitespace() && !matches!(first, ';' | '\0')),
        };
        words.extend(kept.then(|| &sql[..size]));
        sql = &sql[size..];
    }
    words
}
