//! One column of a template, with its filters.

use super::encoding::Encoding;
use super::filter::{Filter, Loss};
use super::pattern::{Alphabet, Atom};
use super::reason::{Cause, Reason, readable};
use jiff::tz::TimeZone;
use orcaferry_api::{Column, Type, Value};

#[derive(Clone, Debug)]
pub struct Part {
    /// The column's position in its table, which may be the parent's.
    pub at: usize,
    pub of_parent: bool,
    pub column: Column,
    pub filters: Vec<Filter>,
    /// Only a part without filters has another than text.
    pub encoding: Encoding,
    /// Its atoms in its key's pattern.
    pub atoms: std::ops::Range<usize>,
    pub stop: Option<u8>,
}

impl Part {
    pub(super) fn shape(&self) -> Result<Vec<Atom>, String> {
        let Column { name, ty, declared, .. } = &self.column;
        let alphabet = match ty {
            _ if ty.is_large() => return Err(format!("{name} is a {declared}, which is too large for a key")),
            _ if ty.is_time() => Alphabet::Time,
            Type::Number => Alphabet::Decimal,
            Type::Raw { .. } if self.encoding == Encoding::Text => Alphabet::Binary,
            _ => Alphabet::Text,
        };
        self.filters.iter().try_fold(vec![Atom::Run(alphabet)], |atoms, filter| filter.shape(atoms, &self.column))
    }

    pub(super) fn loss(&self, zone: &TimeZone) -> Loss {
        let ty = self.column.ty;
        let own = match ty.is_exact() {
            true if self.encoding.keeps(ty, zone) => Loss::Never,
            true => Loss::Seldom,
            false => Loss::Often,
        };
        self.filters.iter().enumerate().map(|(at, filter)| filter.loss(ty, at == 0, zone)).fold(own, Loss::max)
    }

    /// The country code, if it cleans a phone.
    pub fn country(&self) -> Option<&str> {
        if let Some(Filter::Phone(country)) = self.filters.first() { Some(country) } else { None }
    }

    /// Whether it starts with the last digits of a number or a phone, which are spread evenly.
    pub fn is_reversed_number(&self) -> bool {
        let Some((Filter::Reverse, before)) = self.filters.split_last() else { return false };
        !self.column.ty.is_binary() && before.iter().all(|filter| matches!(filter, Filter::Phone(_) | Filter::Pad(_)))
    }

    pub(super) fn write(&self, value: &Value, zone: &TimeZone, out: &mut Vec<u8>) -> Result<(), Reason> {
        let (name, start) = (&self.column.name, out.len());
        let bytes =
            readable(value, name)?.filter(|bytes| !bytes.is_empty()).ok_or_else(|| Cause::NullInKey.of(name))?;
        let spelled = self.encoding.encode(&self.column, zone, bytes);
        out.extend_from_slice(&spelled.ok_or_else(|| Cause::TimeOutOfRange.of(name))?);
        let is_text = !self.column.ty.is_time() && !self.column.ty.is_binary();
        self.filters.iter().try_for_each(|filter| filter.apply((&self.column, zone), is_text, out, start))?;
        if self.stop.is_some_and(|stop| out[start..].contains(&stop)) {
            return Err(Cause::SeparatorInKey.of(name));
        }
        Ok(())
    }

    /// Whether [`Self::read`] gives back every value.
    pub(super) fn is_legible(&self, zone: &TimeZone) -> bool {
        let is_undone = |filter: &Filter| matches!(filter, Filter::Reverse | Filter::Pad(_));
        !self.of_parent && self.loss(zone) == Loss::Never && self.filters.iter().all(is_undone)
    }

    pub(super) fn read(&self, bytes: &[u8], zone: &TimeZone) -> Option<Value> {
        let mut bytes = bytes.to_vec();
        for filter in self.filters.iter().rev() {
            match filter {
                Filter::Pad(_) => bytes = Value::decimal(str::from_utf8(&bytes).ok()?).bytes()?.to_vec(),
                _ => filter.apply((&self.column, zone), !self.column.ty.is_binary(), &mut bytes, 0).ok()?,
            }
        }
        self.encoding.decode(&self.column, zone, &bytes)
    }
}
