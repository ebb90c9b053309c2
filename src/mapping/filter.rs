//! What a template may do to a value.

use super::format::{Field, Format};
use super::pattern::{Alphabet, Atom};
use super::phone;
use super::reason::{Cause, Reason};
use jiff::tz::TimeZone;
use orcaferry_api::{Column, Time, Type};
use std::fmt;

/// Milliseconds have this many until the year 2286.
const EPOCH_DIGITS: usize = 13;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Filter {
    Format(Format),
    EpochMs,
    /// With its country code.
    Phone(String),
    Pad(usize),
    Desc,
    Salt(u32),
    Reverse,
    Hex,
}

/// Whether two values can give the same bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Loss {
    Never,
    /// Only two spellings of what is nearly the same.
    Seldom,
    Often,
}

pub fn has_fixed_offset(zone: &TimeZone) -> bool {
    zone.following(jiff::Timestamp::MIN).next().is_none()
}

pub fn salt_digits(buckets: u32) -> usize {
    (buckets - 1).ilog10() as usize + 1
}

impl Filter {
    pub fn parse(word: &str) -> Result<Self, String> {
        if word.contains('%') {
            return Format::parse(word).map(Self::Format);
        }
        let lower = word.to_ascii_lowercase();
        let (name, argument) = match lower.strip_suffix(')').and_then(|call| call.split_once('(')) {
            Some((name, argument)) => (name.trim(), Some(argument.trim())),
            None => (&lower[..], None),
        };
        let number = |what: &str, least: u32, most: u32, example: u32| {
            let number = argument.and_then(|text| text.parse().ok()).filter(|number| (least..=most).contains(number));
            number.ok_or_else(|| format!("`{name}` takes {what} from {least} to {most}, as in `{name}({example})`"))
        };
        Ok(match (name, argument) {
            ("phone", _) => Self::Phone(number("a country code", 1, 999, 86)?.to_string()),
            ("pad", _) => Self::Pad(number("a width", 1, 200, 10)? as usize),
            ("salt", _) => Self::Salt(number("a number of buckets", 2, 10_000, 16)?),
            ("epoch_ms", None) => Self::EpochMs,
            ("desc", None) => Self::Desc,
            ("reverse", None) => Self::Reverse,
            ("hex", None) => Self::Hex,
            _ => {
                return Err(format!(
                    "`{word}` is no filter: there are `reverse`, `phone(86)`, `pad(N)`, `epoch_ms`, `desc`, `salt(N)`, \
                     `hex`, and time formats such as `%Y%m%d%H%M%S`"
                ));
            }
        })
    }

    /// Whether it reads the column's own value, and not what another filter has made of it.
    pub fn comes_first(&self) -> bool {
        matches!(self, Self::Format(_) | Self::EpochMs | Self::Phone(_))
    }

    /// The shape of its result, given that of its input.
    pub fn shape(&self, mut atoms: Vec<Atom>, Column { name, ty, declared, .. }: &Column) -> Result<Vec<Atom>, String> {
        let field = |field: &Field| match *field {
            Field::Literal(byte) => vec![Atom::Literal(byte)],
            digits => vec![Atom::Digit; digits.width() as usize],
        };
        let is_text = matches!(ty, Type::Varchar { .. } | Type::Char { .. });
        Ok(match (self, &atoms[..]) {
            (Self::Format(format), _) if ty.is_time() => format.fields.iter().flat_map(field).collect(),
            (Self::Format(_), _) => return Err(format!("{name} is a {declared}, so it takes no time format")),
            (Self::EpochMs, _) if ty.is_time() => vec![Atom::Digit; EPOCH_DIGITS],
            (Self::Phone(_), _) if is_text || *ty == Type::Number => vec![Atom::Run(Alphabet::Digits)],
            (Self::Pad(width), [Atom::Run(Alphabet::Decimal | Alphabet::Digits)]) => vec![Atom::Digit; *width],
            (Self::Pad(_), [Atom::Run(Alphabet::Text | Alphabet::Hex)]) => atoms,
            (Self::Desc, _) if !atoms.iter().any(|atom| matches!(atom, Atom::Run(_))) => atoms,
            (Self::Desc, _) => {
                let before = if ty.is_time() { "a time format or `epoch_ms`" } else { "`pad(N)`, on a NUMBER," };
                return Err(format!("`desc` needs digits of a fixed width: put {before} before it"));
            }
            (Self::Salt(buckets), _) => vec![Atom::Digit; salt_digits(*buckets)],
            (Self::Hex, _) => vec![Atom::Run(Alphabet::Hex)],
            (Self::Reverse, _) => {
                atoms.reverse();
                atoms
            }
            _ => return Err(format!("{name} is a {declared}, so it takes no `{self}`")),
        })
    }

    /// A format drops a zone, and the job's own may show one time twice a year, or skip one.
    pub fn loss(&self, ty: Type, is_first: bool, zone: &TimeZone) -> Loss {
        match (self, ty) {
            (Self::Format(format), Type::Date) if format.keeps(0) => Loss::Never,
            (Self::Format(format), Type::Timestamp { digits }) if format.keeps(digits.into()) => Loss::Never,
            (Self::Format(_) | Self::Salt(_), _) => Loss::Often,
            (Self::EpochMs, Type::Date | Type::Timestamp { digits: ..=3 }) if has_fixed_offset(zone) => Loss::Never,
            (Self::Pad(_), Type::Number) if is_first => Loss::Never,
            (Self::EpochMs | Self::Phone(_) | Self::Pad(_), _) => Loss::Seldom,
            (Self::Desc | Self::Reverse | Self::Hex, _) => Loss::Never,
        }
    }

    /// Changes the end of `out`, from `start` on. `is_text` is whether those bytes are characters.
    pub fn apply(
        &self,
        (column, zone): (&Column, &TimeZone),
        is_text: bool,
        out: &mut Vec<u8>,
        start: usize,
    ) -> Result<(), Reason> {
        let (name, value) = (&column.name, &mut out[start..]);
        let result = match self {
            Self::Format(format) => {
                let time = Time::parse(value).and_then(|time| time.in_zone(zone)).filter(|time| time.year > 0);
                out.truncate(start);
                format.write(&time.ok_or_else(|| Cause::TimeOutOfRange.of(name))?, out);
                return Ok(());
            }
            Self::Reverse if !is_text || value.is_ascii() => {
                value.reverse();
                return Ok(());
            }
            Self::Desc => {
                value.iter_mut().filter(|byte| byte.is_ascii_digit()).for_each(|digit| *digit = b'9' - *digit + b'0');
                return Ok(());
            }
            Self::Reverse => String::from_utf8_lossy(value).chars().rev().collect(),
            Self::Hex => hex::encode(value),
            Self::EpochMs => epoch_ms(value, zone)
                .map(|since| format!("{since:0EPOCH_DIGITS$}"))
                .filter(|digits| digits.len() == EPOCH_DIGITS)
                .ok_or_else(|| Cause::TimeOutOfRange.of(name))?,
            Self::Phone(country) => match String::from_utf8_lossy(value).trim() {
                "" => return Err(Cause::NullInKey.of(name)),
                text => phone::clean(text, country).ok_or_else(|| Cause::NotAPhone.of(name))?,
            },
            Self::Salt(buckets) => format!("{:01$}", crc32fast::hash(value) % buckets, salt_digits(*buckets)),
            Self::Pad(width) => {
                let text = String::from_utf8_lossy(value);
                let is_whole = column.ty != Type::Number || value.iter().all(u8::is_ascii_digit);
                if !is_whole || text.chars().count() > *width {
                    return Err(Cause::DoesNotFit.of(format!("{name} does not fit `{self}`")));
                }
                format!("{text:0>width$}")
            }
        };
        out.truncate(start);
        out.extend_from_slice(result.as_bytes());
        Ok(())
    }
}

/// `None` before 1970.
pub fn epoch_ms(time: &[u8], zone: &TimeZone) -> Option<i64> {
    let since = Time::parse(time)?.epoch_nanoseconds(zone)?;
    (since >= 0).then_some((since / 1_000_000) as i64)
}

impl fmt::Display for Filter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Format(format) => f.write_str(&format.text),
            Self::EpochMs => f.write_str("epoch_ms"),
            Self::Phone(country) => write!(f, "phone({country})"),
            Self::Pad(width) => write!(f, "pad({width})"),
            Self::Desc => f.write_str("desc"),
            Self::Salt(buckets) => write!(f, "salt({buckets})"),
            Self::Reverse => f.write_str("reverse"),
            Self::Hex => f.write_str("hex"),
        }
    }
}
