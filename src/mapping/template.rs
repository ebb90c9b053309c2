//! The syntax of `key` and `prefix`: text, `{COLUMN|filter|...}`, `{parent.COLUMN}`, a leading `{parent}`, and `{{` and
//! `}}` for braces.

use super::filter::Filter;
use std::fmt;

/// The proof's time grows with the square of a template's length.
const MOST_BYTES: usize = 500;
const MOST_FILTERS: usize = 8;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Template {
    pub text: String,
    pub after_parent: bool,
    pub pieces: Vec<Piece>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Piece {
    Literal(String),
    Part { column: String, of_parent: bool, filters: Vec<Filter> },
}

impl Template {
    pub fn parse(text: &str) -> Result<Self, String> {
        if text.len() > MOST_BYTES {
            return Err(format!("a template has at most {MOST_BYTES} bytes"));
        }
        let mut template = Self { text: text.to_owned(), ..Self::default() };
        let mut rest = text;
        while let Some(next) = rest.chars().next() {
            if next == '{' && !rest.starts_with("{{") {
                let (inside, after) =
                    rest[1..].split_once('}').ok_or("a `{` is never closed: write `{{` for the character")?;
                template.part(inside, rest.len() == text.len())?;
                rest = after;
                continue;
            }
            if next == '}' && !rest.starts_with("}}") {
                return Err("a `}` closes nothing: write `}}` for the character".into());
            }
            match template.pieces.last_mut() {
                Some(Piece::Literal(literal)) => literal.push(next),
                _ => template.pieces.push(Piece::Literal(next.into())),
            }
            rest = &rest[if matches!(next, '{' | '}') { 2 } else { next.len_utf8() }..];
        }
        Ok(template)
    }

    fn part(&mut self, inside: &str, first: bool) -> Result<(), String> {
        let mut words = inside.split('|').map(str::trim).peekable();
        let column = words.next().unwrap_or_default();
        if column.is_empty() || column.contains('{') {
            return Err(format!("`{{{inside}}}` names no column"));
        }
        if column == "parent" {
            self.after_parent = first && words.peek().is_none();
            return self
                .after_parent
                .then_some(())
                .ok_or_else(|| "`{parent}` must come first, and takes no filter".into());
        }
        let filters: Vec<Filter> = words.map(Filter::parse).collect::<Result<_, _>>()?;
        if let Some(late) = filters.iter().skip(1).find(|filter| filter.comes_first()) {
            return Err(format!("`{late}` must be the first filter"));
        }
        if filters.len() > MOST_FILTERS {
            return Err(format!("a part has at most {MOST_FILTERS} filters"));
        }
        let of_parent = column.split_once('.').filter(|(word, _)| word.trim().eq_ignore_ascii_case("parent"));
        let column = of_parent.map_or(column, |(_, column)| column.trim()).to_owned();
        self.pieces.push(Piece::Part { column, of_parent: of_parent.is_some(), filters });
        Ok(())
    }

    /// For each part, its column and whether that is the parent's.
    pub fn columns(&self) -> impl Iterator<Item = (&str, bool)> {
        self.pieces.iter().filter_map(|piece| match piece {
            Piece::Part { column, of_parent, .. } => Some((column.as_str(), *of_parent)),
            Piece::Literal(_) => None,
        })
    }

    pub fn needs_parent(&self) -> bool {
        self.after_parent || self.columns().any(|(_, of_parent)| of_parent)
    }

    /// The text before the first part.
    pub fn lead(&self) -> &str {
        if let (false, Some(Piece::Literal(text))) = (self.after_parent, self.pieces.first()) { text } else { "" }
    }
}

impl fmt::Display for Template {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn doubled_braces_are_text() {
        let template = Template::parse("{parent}{{x}}{ ID | REVERSE }").unwrap();
        let part = Piece::Part { column: "ID".into(), of_parent: false, filters: vec![Filter::Reverse] };
        assert!(template.after_parent);
        assert_eq!(template.pieces, [Piece::Literal("{x}".into()), part]);
    }

    #[test]
    fn a_wrong_template_says_what_is_wrong() {
        for (text, complaint) in [
            ("{ID", "never closed"),
            ("ID}", "closes nothing"),
            ("{}", "names no column"),
            ("{ID|revers}", "no filter"),
            ("{T|%Y%q}", "unknown field"),
            ("{T|reverse|%Y}", "first filter"),
            ("{ID|pad}", "takes a width"),
            ("{ID|salt(1)}", "from 2 to"),
            ("{P|reverse|phone(86)}", "first filter"),
            ("x{parent}", "must come first"),
        ] {
            assert!(Template::parse(text).unwrap_err().contains(complaint), "{text}");
        }
    }
}
