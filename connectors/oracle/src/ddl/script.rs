//! Cuts a script into statements. This comes before any tokenizer, because the lines meant for SQL*Plus are not SQL.
//!
//! Exports often lack terminators, so a statement also ends where another must begin. Otherwise a view without its
//! semicolon, or a trigger without its slash, would swallow the next table.

use super::Problem;

const SQL: &str = "ALTER ANALYZE AUDIT CALL COMMENT CREATE DELETE DROP GRANT INSERT MERGE NOAUDIT RENAME REVOKE \
                   SELECT TRUNCATE UPDATE WITH";
const REMARKS: &str = "PRO PROMPT REM REMARK";
/// After these, CREATE and ALTER name a privilege, a trigger's event or a key's index.
const CONTINUED: &str = ", ( . ACTIONS AFTER AUDIT BEFORE GRANT NOAUDIT OF OR PRIVILEGES REVOKE";
const NAME_FOLLOWS: &str = "ADD MODIFY COLUMN TO TABLE ON";

const PIECE_BYTES: usize = 64 << 10;

pub(super) struct Statement<'a> {
    pub line: usize,
    pub text: &'a str,
    /// What an anonymous block gives to EXECUTE IMMEDIATE, which may or may not run.
    pub dynamic: bool,
}

/// Whether a word, in any letter case, is in a list of capitals that is separated by spaces.
pub(super) fn among(word: &str, list: &str) -> bool {
    word.as_bytes().first().is_none_or(|first| list.as_bytes().contains(&first.to_ascii_uppercase()))
        && list.split(' ').any(|each| each.eq_ignore_ascii_case(word))
}

/// The statements that begin with CREATE, ALTER, DROP, RENAME or COMMENT, other than stored programs.
pub(super) fn split(text: &str) -> Vec<Result<Statement<'_>, Problem>> {
    let mut scanner = Scanner { rest: text, line: 1, fresh: true };
    let mut found = Vec::new();
    loop {
        match scanner.statement(&mut found) {
            Ok(true) => {}
            Ok(false) => return found,
            Err(problem) => {
                found.push(Err(problem));
                return found;
            }
        }
    }
}

impl<'a> Statement<'a> {
    /// Cuts the text between tokens, and gives each piece with its first line. The tokenizer holds a hundred times the
    /// bytes that it is given.
    pub fn pieces(&self) -> impl Iterator<Item = (usize, &'a str)> + use<'a> {
        let mut scanner = Scanner { rest: self.text, line: self.line, fresh: true };
        std::iter::from_fn(move || {
            let (start, mut taken) = (scanner, 0);
            while start.rest.len() > PIECE_BYTES && taken < start.rest.len() {
                let Ok(last) = scanner.comment().transpose().unwrap_or_else(|| scanner.token()) else { break };
                taken = start.rest.len() - scanner.rest.len();
                // Elsewhere two of our tokens can be one of SQL's, as in 1.5.
                if taken >= PIECE_BYTES * if matches!(last, "," | " " | "\n") { 1 } else { 2 } {
                    return Some((start.line, &start.rest[..taken]));
                }
            }
            scanner.rest = "";
            (!start.rest.is_empty()).then_some((start.line, start.rest))
        })
    }
}

#[derive(Clone, Copy)]
struct Scanner<'a> {
    rest: &'a str,
    line: usize,
    /// Whether the line has had no token yet.
    fresh: bool,
}

fn word_length(text: &str) -> usize {
    text.find(|c: char| !(c.is_alphanumeric() || matches!(c, '_' | '$' | '#'))).unwrap_or(text.len())
}

impl<'a> Scanner<'a> {
    fn take(&mut self, length: usize) -> &'a str {
        let (taken, rest) = self.rest.split_at(length);
        let lines = taken.bytes().filter(|&byte| byte == b'\n').count();
        (self.rest, self.line, self.fresh) = (rest, self.line + lines, self.fresh || lines > 0);
        taken
    }

    fn until(&mut self, ends: &[char]) -> &'a str {
        self.take(self.rest.find(ends).unwrap_or(self.rest.len()))
    }

    fn enclosed(&mut self, opening: usize, closing: &str, what: &str) -> Result<&'a str, Problem> {
        let unclosed = || Problem::new(self.line, format!("{what} is never closed: close it, here or further up"));
        let inside = self.rest[opening..].find(closing).ok_or_else(unclosed)?;
        Ok(self.take(opening + inside + closing.len()))
    }

    fn blanks(&mut self) -> Result<(), Problem> {
        loop {
            // Files that were joined keep their byte order marks.
            self.take(self.rest.find(|c: char| !c.is_whitespace() && c != '\u{feff}').unwrap_or(self.rest.len()));
            if self.comment()?.is_none() {
                return Ok(());
            }
        }
    }

    fn comment(&mut self) -> Result<Option<&'a str>, Problem> {
        match self.rest.get(..2) {
            Some("--") => Ok(Some(self.until(&['\n']))),
            Some("/*") => self.enclosed(2, "*/", "a comment").map(Some),
            _ => Ok(None),
        }
    }

    /// A word, a quoted text or one character; empty at the end.
    fn token(&mut self) -> Result<&'a str, Problem> {
        let (word, after) = self.rest.split_at(word_length(self.rest));
        let quote = after.strip_prefix('\'').and_then(|text| text.chars().next()).filter(|_| among(word, "Q NQ"));
        let token = match (quote, self.rest.chars().next()) {
            (Some(open), _) => {
                let close = "[{(<".find(open).map_or(open, |at| char::from(b"]})>"[at]));
                self.enclosed(word.len() + 1 + open.len_utf8(), &format!("{close}'"), "a string")?
            }
            (_, Some('\'')) => self.enclosed(1, "'", "a string")?,
            (_, Some('"')) => self.enclosed(1, "\"", "a quoted name")?,
            (_, Some(other)) => self.take(word.len().max(other.len_utf8())),
            (_, None) => "",
        };
        self.fresh = false;
        Ok(token)
    }

    /// The next words, which are empty from the first thing that is no word.
    fn words<const N: usize>(mut self) -> [&'a str; N] {
        std::array::from_fn(|_| self.blanks().map_or("", |()| self.take(word_length(self.rest))))
    }

    fn at_slash(&self) -> bool {
        let alone = |after: &str| after.trim_start_matches([' ', '\t']).chars().next().is_none_or(|c| c == '\n');
        self.fresh && self.rest.strip_prefix('/').is_some_and(alone)
    }

    /// Reads one statement or command, and says whether there was any.
    fn statement(&mut self, found: &mut Vec<Result<Statement<'a>, Problem>>) -> Result<bool, Problem> {
        self.blanks()?;
        let (start, [first]) = (*self, self.words());
        if self.rest.is_empty() {
            return Ok(false);
        } else if among(first, REMARKS) {
            self.until(&['\n']);
        } else if among(first, "BEGIN DECLARE") {
            self.body(true, |statement| found.push(Ok(statement)))?;
        } else if !among(first, SQL) {
            found.extend(self.command().err().map(Err));
        } else if let Some(kind) = self.program() {
            if among(kind, "JAVA") {
                while !self.rest.is_empty() && self.until(&['\n']).trim() != "/" {
                    self.take(self.rest.len().min(1));
                }
            } else {
                self.body(true, drop)?;
            }
        } else {
            self.body(false, drop)?;
            if among(first, "CREATE ALTER DROP RENAME COMMENT") {
                let text = &start.rest[..start.rest.len() - self.rest.len()];
                found.push(Ok(Statement { line: start.line, text, dynamic: false }));
            }
        }
        Ok(true)
    }

    /// Skips SET, SPOOL, `@`, a terminator or a spooled heading, unless a table's statement seems to hide in it.
    fn command(&mut self) -> Result<(), Problem> {
        let text = self.until(&['\n', ';']);
        self.take(usize::from(self.rest.starts_with(';')));
        let text = text.split("--").next().unwrap_or_default();
        let words: Vec<&str> = text.split([' ', '\t', '"', '>']).filter(|word| !word.is_empty()).collect();
        let hidden = words.windows(2).any(|pair| among(pair[0], "CREATE ALTER") && among(pair[1], "TABLE UNIQUE"));
        let misspelt = matches!(words[..], [first, second, _, ..] if among(second, "TABLE") && !among(first, "LOCK"));
        match hidden || misspelt {
            true => Err(Problem::new(self.line, "this is about a table, but no statement: correct or remove it")),
            false => Ok(()),
        }
    }

    /// The kind of stored program that begins here, in which a semicolon ends nothing.
    fn program(&self) -> Option<&'a str> {
        let [first, rest @ ..] = self.words::<7>();
        let adverbs = "OR REPLACE EDITIONABLE NONEDITIONABLE AND COMPILE RESOLVE NOFORCE";
        let kind = rest.into_iter().find(|word| !among(word, adverbs))?;
        (among(first, "CREATE") && among(kind, "FUNCTION PROCEDURE PACKAGE TRIGGER TYPE JAVA")).then_some(kind)
    }

    /// Moves to the statement's terminator, or to the next statement.
    fn body(&mut self, block: bool, mut dynamic: impl FnMut(Statement<'a>)) -> Result<(), Problem> {
        let (mut previous, mut depth) = (self.token()?, 0usize);
        loop {
            self.blanks()?;
            let ended = self.rest.is_empty() || self.at_slash() || (!block && self.rest.starts_with(';'));
            if ended || self.at_next(previous, if block { previous == ";" } else { depth == 0 }, block) {
                return Ok(());
            }
            let (line, token) = (self.line, self.token()?);
            match token {
                "(" => depth += 1,
                ")" => depth = depth.saturating_sub(1),
                _ if token.ends_with('\'') && among(previous, "IMMEDIATE") => {
                    let text = token.trim_start_matches(['q', 'Q']).trim_matches(|c: char| "'[]{}!<>".contains(c));
                    dynamic(Statement { line, text, dynamic: true });
                }
                _ => {}
            }
            previous = token;
        }
    }

    /// Whether another statement begins here. `whole` says that this one could end here.
    fn at_next(&self, previous: &str, whole: bool, block: bool) -> bool {
        let word = &self.rest[..word_length(self.rest)];
        let begins = if word.is_empty() {
            self.fresh && whole && self.rest.starts_with('@') && !among(previous, NAME_FOLLOWS)
        } else if among(word, "CREATE ALTER") {
            true
        } else if among(word, "DROP") {
            // ALTER TABLE has a clause DROP INDEX, without a name.
            let [_, kind, name] = self.words();
            let mut after = *self;
            let named = (0..2).all(|_| after.token().is_ok() && after.blanks().is_ok()) && after.rest.starts_with('"');
            among(kind, "TABLE") || (among(kind, "INDEX") && (named || !among(name, " ONLINE CREATE ALTER")))
        } else {
            let others = if block { "RENAME SPOOL" } else { "BEGIN COMMENT DECLARE EXEC GRANT INSERT SPOOL" };
            self.fresh && whole && (among(word, REMARKS) || among(word, others)) && !among(previous, NAME_FOLLOWS)
        };
        begins && !among(previous, CONTINUED)
    }
}
