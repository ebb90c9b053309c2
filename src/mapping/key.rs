//! A template that is bound to a table's columns: a row key, or the part of one that a child adds, or a prefix.

use super::encoding::Encoding;
use super::filter::Loss;
use super::part::Part;
use super::pattern::Pattern;
use super::reason::Reason;
use super::template::{Piece, Template};
use jiff::tz::TimeZone;
use orcaferry_api::{Column, Value};

#[derive(Clone, Debug, Default)]
pub struct Key {
    pub template: Template,
    /// The shape of what it writes itself, which is without `{parent}`.
    pub pattern: Pattern,
    pub(super) segments: Vec<Segment>,
}

#[derive(Clone, Debug)]
pub(super) enum Segment {
    Literal(Vec<u8>),
    Part(Part),
}

/// The rows that a template takes its values from. The parent's is empty where there is none.
#[derive(Clone, Copy)]
pub struct Values<'a> {
    pub own: &'a [Value],
    pub parent: &'a [Value],
}

impl Key {
    /// `find` gives a column of the table or of its parent, with its position, or says why it cannot be used.
    pub fn bind(
        template: &Template,
        encoding: Encoding,
        find: impl Fn(&str, bool) -> Result<(usize, Column), String>,
    ) -> Result<Self, Vec<String>> {
        let (mut key, mut problems) = (Self { template: template.clone(), ..Self::default() }, Vec::new());
        for piece in &template.pieces {
            match piece {
                Piece::Literal(text) => {
                    key.pattern = key.pattern.then_text(text.as_bytes());
                    key.segments.push(Segment::Literal(text.clone().into()));
                }
                Piece::Part { column, of_parent, filters } => {
                    let added = find(column, *of_parent).and_then(|(at, column)| {
                        let (encoding, first) =
                            (if filters.is_empty() { encoding } else { Encoding::Text }, key.pattern.0.len());
                        let (of_parent, filters) = (*of_parent, filters.clone());
                        let part = Part { at, of_parent, column, filters, encoding, atoms: 0..0, stop: None };
                        key.pattern = key.pattern.then(&part.shape()?);
                        key.segments.push(Segment::Part(Part { atoms: first..key.pattern.0.len(), ..part }));
                        Ok(())
                    });
                    problems.extend(added.err());
                }
            }
        }
        for segment in &mut key.segments {
            if let Segment::Part(part) = segment {
                part.stop = key.pattern.stop(part.atoms.start);
            }
        }
        if problems.is_empty() { Ok(key) } else { Err(problems) }
    }

    /// Lets its parts hold the separators between them.
    pub fn loosen(&mut self) {
        for segment in &mut self.segments {
            if let Segment::Part(part) = segment {
                part.stop = None;
            }
        }
    }

    pub fn parts(&self) -> impl Iterator<Item = &Part> {
        self.segments.iter().filter_map(|segment| if let Segment::Part(part) = segment { Some(part) } else { None })
    }

    /// Its columns of the route's own table, or those of the parent's.
    pub fn columns(&self, of_parent: bool) -> impl Iterator<Item = usize> {
        self.parts().filter(move |part| part.of_parent == of_parent).map(|part| part.at)
    }

    /// Those of them whose values can be told from the result, with no more loss than this.
    pub fn kept_columns(&self, of_parent: bool, zone: &TimeZone, loss: Loss) -> impl Iterator<Item = usize> {
        self.parts().filter(move |part| part.of_parent == of_parent && part.loss(zone) <= loss).map(|part| part.at)
    }

    /// The template in one spelling, whatever the config's letter case and spaces.
    pub fn spelling(&self) -> String {
        let segment = |segment: &Segment| match segment {
            Segment::Literal(bytes) => String::from_utf8_lossy(bytes).replace('{', "{{").replace('}', "}}"),
            Segment::Part(Part { column, of_parent, filters, .. }) => {
                let filters: String = filters.iter().map(|filter| format!("|{filter}")).collect();
                format!("{{{}{}{filters}}}", if *of_parent { "parent." } else { "" }, column.name)
            }
        };
        let own: String = self.segments.iter().map(segment).collect();
        if self.template.after_parent { format!("{{parent}}{own}") } else { own }
    }

    pub fn write(&self, values: Values, zone: &TimeZone, out: &mut Vec<u8>) -> Result<(), Reason> {
        self.segments.iter().try_for_each(|segment| segment.write(values, zone, out))
    }

    /// What the keys of all children of one parent start with.
    pub fn stem(&self, parent: &[Value], zone: &TimeZone) -> Option<Vec<u8>> {
        let is_shared = |segment: &&Segment| !matches!(segment, Segment::Part(Part { of_parent: false, .. }));
        let (mut shared, mut stem) = (self.segments.iter().take_while(is_shared), Vec::new());
        shared.try_for_each(|segment| segment.write(Values { own: &[], parent }, zone, &mut stem)).ok().map(|()| stem)
    }

    /// The part from which a column's value can be read back.
    pub fn legible(&self, column: usize, zone: &TimeZone) -> Option<&Part> {
        self.parts().find(|part| part.at == column && part.is_legible(zone))
    }
}

impl Segment {
    pub(super) fn write(&self, values: Values, zone: &TimeZone, out: &mut Vec<u8>) -> Result<(), Reason> {
        match self {
            Self::Literal(bytes) => {
                out.extend_from_slice(bytes);
                Ok(())
            }
            Self::Part(part) => {
                let row = if part.of_parent { values.parent } else { values.own };
                part.write(row.get(part.at).unwrap_or(&Value::Null), zone, out)
            }
        }
    }
}
