//! Time formats. Every field has a fixed width, so that keys sort by time and can be told apart.

use orcaferry_api::Time;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Field {
    Year,
    Month,
    Day,
    Hour,
    Minute,
    Second,
    Fraction(u32),
    Literal(u8),
}

impl Field {
    pub fn width(self) -> u32 {
        match self {
            Self::Year => 4,
            Self::Fraction(digits) => digits,
            Self::Literal(_) => 1,
            _ => 2,
        }
    }
}

const LETTERS: [(u8, Field); 6] = [
    (b'Y', Field::Year),
    (b'm', Field::Month),
    (b'd', Field::Day),
    (b'H', Field::Hour),
    (b'M', Field::Minute),
    (b'S', Field::Second),
];

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Format {
    pub text: String,
    pub fields: Vec<Field>,
}

impl Format {
    pub fn parse(text: &str) -> Result<Self, String> {
        let unknown =
            || format!("`{text}` has an unknown field: use %Y, %m, %d, %H, %M, %S, and %3f for 3 digits of a second");
        let (mut fields, mut rest) = (Vec::new(), text.as_bytes());
        while let Some((&first, after)) = rest.split_first() {
            let field;
            (field, rest) = match (first, after) {
                (b'%', [digits @ b'1'..=b'9', b'f', rest @ ..]) => (Field::Fraction((digits - b'0').into()), rest),
                (b'%', _) => {
                    let known = LETTERS.iter().find(|(letter, _)| after.first() == Some(letter)).ok_or_else(unknown)?;
                    (known.1, &after[1..])
                }
                _ => (Field::Literal(first), after),
            };
            fields.push(field);
        }
        Ok(Self { text: text.to_owned(), fields })
    }

    /// Whether two times with this many digits of a second always differ in this format.
    pub fn keeps(&self, digits: u32) -> bool {
        LETTERS.iter().all(|(_, field)| self.fields.contains(field))
            && (digits == 0
                || self.fields.iter().any(|field| matches!(field, Field::Fraction(kept) if *kept >= digits)))
    }

    /// Whether later times never sort before earlier ones, and months are told apart.
    pub fn sorts(&self) -> bool {
        let digits: Vec<&Field> = self.fields.iter().filter(|field| !matches!(field, Field::Literal(_))).collect();
        let in_place = |(at, field): (usize, &&Field)| match LETTERS.get(at) {
            Some((_, wanted)) => *field == wanted,
            None => at == LETTERS.len() && matches!(field, Field::Fraction(_)),
        };
        digits.len() >= 2 && digits.iter().enumerate().all(in_place)
    }

    /// The year must not be negative.
    pub fn write(&self, time: &Time, out: &mut Vec<u8>) {
        for &field in &self.fields {
            let mut number: u32 = match field {
                Field::Year => time.year.unsigned_abs().into(),
                Field::Month => time.month.into(),
                Field::Day => time.day.into(),
                Field::Hour => time.hour.into(),
                Field::Minute => time.minute.into(),
                Field::Second => time.second.into(),
                Field::Fraction(digits) => time.nanosecond / 10u32.pow(9 - digits),
                Field::Literal(byte) => {
                    out.push(byte);
                    continue;
                }
            };
            let start = out.len();
            out.resize(start + field.width() as usize, 0);
            for digit in out[start..].iter_mut().rev() {
                (*digit, number) = (b'0' + (number % 10) as u8, number / 10);
            }
        }
    }
}
