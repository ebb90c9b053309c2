//! How a value is spelled in its cell, where that is not as it is held.

mod java;

use super::filter::has_fixed_offset;
use jiff::tz::TimeZone;
use num_bigint::BigInt;
use orcaferry_api::{Column, Time, Type, Value};
use std::borrow::Cow;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Encoding {
    #[default]
    Text,
    /// Java's `toString()` of what Sqoop reads.
    Sqoop,
    /// The rest are what `Bytes.toBytes` makes of a Java type.
    Boolean,
    Short,
    Int,
    Long,
    Float,
    Double,
    Decimal,
}

impl Encoding {
    /// The first two suit every column.
    pub const WORDS: [(&str, Self); 9] = [
        ("text", Self::Text),
        ("sqoop", Self::Sqoop),
        ("boolean", Self::Boolean),
        ("short", Self::Short),
        ("int", Self::Int),
        ("long", Self::Long),
        ("float", Self::Float),
        ("double", Self::Double),
        ("decimal", Self::Decimal),
    ];

    pub fn name(self) -> &'static str {
        Self::WORDS[self as usize].0
    }

    pub fn suits(self, ty: Type) -> bool {
        match self {
            Self::Text | Self::Sqoop => true,
            Self::Long if ty.is_time() => true,
            Self::Float | Self::Double if matches!(ty, Type::BinaryFloat | Type::BinaryDouble) => true,
            _ => ty == Type::Number,
        }
    }

    /// Whether two values of the type never share a spelling.
    pub fn keeps(self, ty: Type, zone: &TimeZone) -> bool {
        self == Self::Text || !ty.is_time() || (ty != Type::TimestampTz && has_fixed_offset(zone))
    }

    /// `None` if the value would have to be rounded or cut.
    pub fn encode<'a>(self, column: &Column, zone: &TimeZone, value: &'a [u8]) -> Option<Cow<'a, [u8]>> {
        let text = || str::from_utf8(value).ok();
        let bytes: Vec<u8> = match self {
            Self::Text => return Some(value.into()),
            Self::Sqoop => return sqoop(column, zone, value),
            Self::Boolean => vec![[0, 0xff][["0", "1"].iter().position(|it| it.as_bytes() == value)?]],
            Self::Short => text()?.parse::<i16>().ok()?.to_be_bytes().into(),
            Self::Int => text()?.parse::<i32>().ok()?.to_be_bytes().into(),
            Self::Long if column.ty.is_time() => {
                let since = Time::parse(value)?.epoch_nanoseconds(zone).filter(|since| since % 1_000_000 == 0)?;
                ((since / 1_000_000) as i64).to_be_bytes().into()
            }
            Self::Long => text()?.parse::<i64>().ok()?.to_be_bytes().into(),
            Self::Double if column.ty == Type::BinaryFloat => {
                f64::from(text()?.parse::<f32>().ok()?).to_be_bytes().into()
            }
            Self::Float => {
                text()?.parse().ok().filter(|&it| Value::float(it).bytes() == Some(value))?.to_be_bytes().into()
            }
            Self::Double => {
                text()?.parse().ok().filter(|&it| Value::double(it).bytes() == Some(value))?.to_be_bytes().into()
            }
            Self::Decimal => {
                let (whole, fraction) = text()?.split_once('.').unwrap_or((text()?, ""));
                let unscaled: BigInt = format!("{whole}{fraction}").parse().ok()?;
                [&(fraction.len() as i32).to_be_bytes()[..], &unscaled.to_signed_bytes_be()].concat()
            }
        };
        Some(bytes.into())
    }

    /// A value that has this spelling. Anyone may have written it.
    pub fn decode(self, column: &Column, zone: &TimeZone, cell: &[u8]) -> Option<Value> {
        let (ty, text) = (column.ty, || str::from_utf8(cell).ok());
        Some(match self {
            Self::Sqoop if ty.is_time() => time_of(ty, zone, Time::parse(cell)?)?,
            Self::Sqoop if ty.is_binary() => Value::lob(hex::decode(text()?.replace(' ', "")).ok()?),
            Self::Sqoop if matches!(ty, Type::Char { .. }) => Value::padded(text()?),
            Self::Sqoop if ty == Type::BinaryFloat => Value::float(text()?.parse().ok()?),
            Self::Sqoop if ty == Type::BinaryDouble => Value::double(text()?.parse().ok()?),
            Self::Text | Self::Sqoop => Value::lob(cell.to_vec()),
            Self::Boolean => Value::integer((<[u8; 1]>::try_from(cell).ok()? != [0]).into()),
            Self::Short => Value::integer(i16::from_be_bytes(cell.try_into().ok()?).into()),
            Self::Int => Value::integer(i32::from_be_bytes(cell.try_into().ok()?).into()),
            Self::Long if ty.is_time() => {
                let at = jiff::Timestamp::from_millisecond(i64::from_be_bytes(cell.try_into().ok()?)).ok()?;
                time_of(ty, zone, Time { offset: Some(0), ..TimeZone::UTC.to_datetime(at).into() })?
            }
            Self::Long => Value::integer(i64::from_be_bytes(cell.try_into().ok()?)),
            Self::Float => Value::float(f32::from_be_bytes(cell.try_into().ok()?)),
            Self::Double if ty == Type::BinaryFloat => Value::float(f64::from_be_bytes(cell.try_into().ok()?) as f32),
            Self::Double => Value::double(f64::from_be_bytes(cell.try_into().ok()?)),
            Self::Decimal => {
                let (scale, unscaled) = cell.split_first_chunk().filter(|(_, digits)| digits.len() <= 200)?;
                let exponent = -i64::from(i32::from_be_bytes(*scale));
                Some(Value::decimal(&format!("{}e{exponent}", BigInt::from_signed_bytes_be(unscaled))))
                    .filter(Value::is_readable)?
            }
        })
    }
}

/// The time as a column of this type would hold it.
fn time_of(ty: Type, zone: &TimeZone, time: Time) -> Option<Value> {
    if !matches!(ty, Type::TimestampTz | Type::TimestampLocalTz) {
        return Some(Value::time(time.in_zone(zone)?));
    }
    let at = jiff::Timestamp::from_nanosecond(time.epoch_nanoseconds(zone)?).ok()?;
    Some(Value::time(Time { offset: Some(0), ..TimeZone::UTC.to_datetime(at).into() }))
}

fn sqoop<'a>(column: &Column, zone: &TimeZone, value: &'a [u8]) -> Option<Cow<'a, [u8]>> {
    let text = || str::from_utf8(value).ok();
    let spelled = match column.ty {
        ty if ty.is_binary() => value.iter().map(|byte| hex::encode([*byte])).collect::<Vec<_>>().join(" "),
        ty if ty.is_time() => {
            let mut time = Time::parse(value)?.in_zone(zone)?;
            // A time that the clocks skipped moves on with them.
            if let Some(Ok(at)) = time.epoch_nanoseconds(zone).map(jiff::Timestamp::from_nanosecond) {
                time = zone.to_datetime(at).into();
            }
            format!("{}{}", Value::time(time).text()?, if time.nanosecond == 0 { ".0" } else { "" })
        }
        Type::BinaryFloat => java::float(text()?.parse().ok()?),
        Type::BinaryDouble => java::double(text()?.parse().ok()?),
        Type::Char { national, .. } => {
            let Type::Char { width, .. } = Type::parse(&column.declared) else { return Some(value.into()) };
            let by_character = national || column.declared.to_ascii_uppercase().contains(" CHAR");
            let length = if by_character { text()?.chars().count() } else { value.len() };
            format!("{}{}", text()?, " ".repeat((width as usize).saturating_sub(length)))
        }
        _ => return Some(value.into()),
    };
    Some(spelled.into_bytes().into())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn encoded(encoding: Encoding, declared: &str, value: &str) -> Option<Vec<u8>> {
        let (column, zone) = (Column::declared("C", declared, true), TimeZone::get("Asia/Shanghai").unwrap());
        let cell = encoding.encode(&column, &zone, value.as_bytes())?.into_owned();
        let decoded = encoding.decode(&column, &zone, &cell).unwrap();
        assert_eq!(encoding.encode(&column, &zone, decoded.bytes().unwrap()).unwrap(), cell, "{value}");
        Some(cell)
    }

    #[test]
    fn sqoop_spells_values_as_java_does() {
        for (declared, value, cell) in [
            ("DATE", "2024-03-05 07:08:09", "2024-03-05 07:08:09.0"),
            ("DATE", "1988-04-17 02:30:00", "1988-04-17 03:30:00.0"),
            ("DATE", "9999-12-31 23:59:59", "9999-12-31 23:59:59.0"),
            ("TIMESTAMP WITH TIME ZONE", "2024-03-05 07:08:09.12+00:00", "2024-03-05 15:08:09.12"),
            ("BINARY_DOUBLE", "10000000", "1.0E7"),
            ("BINARY_DOUBLE", "-0.00012", "-1.2E-4"),
            ("BINARY_DOUBLE", "200000000000000000000000", "1.9999999999999998E23"),
            ("BINARY_DOUBLE", "0.00123", "0.00123"),
            ("BINARY_FLOAT", "3710000000", "3.71000013E9"),
            ("BINARY_FLOAT", "0", "0.0"),
            ("BINARY_FLOAT", "-Infinity", "-Infinity"),
            ("CHAR(4)", "中", "中 "),
            ("CHAR(3 CHAR)", "中", "中  "),
            ("RAW(4)", "\n!", "0a 21"),
            ("NUMBER", "0.5", "0.5"),
        ] {
            assert_eq!(encoded(Encoding::Sqoop, declared, value).as_deref(), Some(cell.as_bytes()), "{value}");
        }
    }

    #[test]
    fn a_value_that_a_java_type_would_round_has_no_cell() {
        for (encoding, declared, value) in [
            (Encoding::Int, "NUMBER", "2147483648"),
            (Encoding::Long, "NUMBER", "1.5"),
            (Encoding::Long, "TIMESTAMP", "2024-03-05 07:08:09.0001"),
            (Encoding::Double, "NUMBER", "12345678901234567891"),
            (Encoding::Float, "BINARY_DOUBLE", "0.123456789012"),
            (Encoding::Boolean, "NUMBER", "2"),
        ] {
            assert_eq!(encoded(encoding, declared, value), None, "{value}");
        }
        assert_eq!(encoded(Encoding::Decimal, "NUMBER", "-1.29").unwrap(), [0, 0, 0, 2, 0xff, 0x7f]);
    }
}
