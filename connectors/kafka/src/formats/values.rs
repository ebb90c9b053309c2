//! One field's JSON as a value of its column. Much text is valid in two encodings (`"1234"` is a decimal and base64),
//! so the schema or a setting picks one, and no other is ever tried.

use super::hints::Hint;
use super::{json, times};
use crate::{Binary, Decimals, Decoding, Format, Times};
use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD, Engine};
use num_bigint::BigInt;
use orcaferry_api::{Column, Type, Value};
use std::str::FromStr;

const PLACEHOLDER: &str = "__debezium_unavailable_value";

/// Oracle's largest number takes 53 bytes.
const MAX_DECIMAL_BYTES: usize = 128;

/// Some producers spell out a double, which can take over a thousand digits.
const MAX_NUMBER_TEXT: usize = 2048;

/// The settings, with the producer's defaults filled in.
#[derive(Clone)]
pub struct Encoding {
    pub format: Format,
    pub times: Times,
    decimals: Decimals,
    binary: Binary,
    placeholder: Option<Vec<u8>>,
}

impl Encoding {
    pub fn new(decoding: &Decoding) -> Self {
        let (decimals, times, binary, placeholder) = match decoding.format {
            Format::DebeziumJson | Format::DebeziumAvro => {
                (Decimals::Precise, Times::Adaptive, Binary::Bytes, Some(PLACEHOLDER))
            }
            Format::GoldenGateJson => (Decimals::String, Times::IsoString, Binary::Base64, None),
            Format::OpenLogReplicatorJson => (Decimals::String, Times::Nanoseconds, Binary::Hex, None),
            Format::CanalJson => (Decimals::String, Times::IsoString, Binary::Latin1, None),
        };
        let octets = |text: &str| text.strip_prefix("hex:").and_then(|digits| hex::decode(digits).ok());
        let placeholder = decoding.placeholder.as_deref().or(placeholder);
        Self {
            format: decoding.format,
            decimals: decoding.decimals.unwrap_or(decimals),
            times: decoding.times.unwrap_or(times),
            binary: decoding.binary.unwrap_or(binary),
            placeholder: placeholder.map(|text| octets(text).unwrap_or_else(|| text.into())),
        }
    }

    /// Nothing, if the field does not fit.
    pub fn value(&self, column: &Column, hint: Hint, json: &str) -> Option<Value> {
        if json == "null" {
            return Some(Value::Null);
        }
        let plain = matches!(hint, Hint::None | Hint::Text);
        let value = match column.ty {
            Type::Number => self.number(column, hint, json)?,
            Type::BinaryFloat if plain => Value::float(floating(json, f32::is_infinite)?),
            Type::BinaryDouble if plain => Value::double(floating(json, f64::is_infinite)?),
            Type::Varchar { .. } | Type::Char { .. } | Type::Long | Type::Clob | Type::Xml if plain => {
                let text = json::string(json)?;
                match column.ty {
                    _ if self.is_placeholder(column, text.as_bytes()) => Value::Unknown,
                    Type::Char { .. } => Value::padded(&text),
                    Type::Clob | Type::Xml => Value::lob(text.into_owned().into()),
                    _ => Value::string(&*text),
                }
            }
            ty if ty.is_binary() => self.binary(column, hint, &json::string(json)?)?,
            // An empty string is NULL to Oracle, whatever it is put in.
            ty if ty.is_time() && json == "\"\"" => Value::Null,
            ty if ty.is_time() => Value::time(times::read(self, ty, hint, json)?),
            _ => return None,
        };
        (!matches!(value, Value::Unreadable(_))).then_some(value)
    }

    /// Why [`value`](Self::value) gave nothing.
    pub fn misfit(&self, column: &Column) -> String {
        let (setting, word) = match column.ty {
            Type::Number => ("decimals", self.decimals.word()),
            ty if ty.is_time() => ("times", self.times.word()),
            ty if ty.is_binary() => ("binary", self.binary.word()),
            _ => ("format", self.format.word()),
        };
        format!("is no {} under `[kafka] {setting}` = \"{word}\"; check that and the column's type", column.declared)
    }

    fn number(&self, column: &Column, hint: Hint, json: &str) -> Option<Value> {
        match (json.as_bytes().first()?, hint) {
            _ if json.len() > MAX_NUMBER_TEXT => None,
            (_, Hint::Bytes | Hint::Epoch(_) | Hint::Foreign) => None,
            (b'-' | b'0'..=b'9', _) => Some(Value::decimal(json)),
            // Debezium has a converter that makes a boolean of NUMBER(1).
            (first @ (b't' | b'f'), _) => Some(Value::integer((*first == b't').into())),
            (b'{', _) => {
                let parts: json::Members = json::object(json).ok()?;
                scaled(&json::string(parts.get("value")?)?, parts.get("scale")?.parse().ok()?)
            }
            _ => match (json::string(json)?, hint, self.decimals) {
                (text, ..) if text.is_empty() => Some(Value::Null),
                (text, Hint::Decimal { scale }, _) => scaled(&text, scale),
                (text, Hint::Text, _) | (text, _, Decimals::String) => Some(Value::decimal(&text)),
                (text, _, Decimals::Precise) => schemaless(column, &text),
                (_, _, Decimals::Double) => None,
            },
        }
    }

    fn binary(&self, column: &Column, hint: Hint, text: &str) -> Option<Value> {
        if self.is_placeholder(column, text.as_bytes()) {
            return Some(Value::Unknown);
        }
        let bytes = match (hint, self.binary) {
            // A schema that says "string" rules out `bytes`, and does not say which of the other modes it is.
            (Hint::Decimal { .. } | Hint::Epoch(_) | Hint::Foreign, _) | (Hint::Text, Binary::Bytes) => return None,
            (Hint::Bytes, _) | (_, Binary::Bytes | Binary::Base64) => BASE64_STANDARD.decode(text).ok()?,
            (_, Binary::Base64UrlSafe) => BASE64_URL_SAFE_NO_PAD.decode(text.trim_end_matches('=')).ok()?,
            (_, Binary::Hex) => hex::decode(text).ok()?,
            (_, Binary::Latin1) => text.chars().map(|char| u8::try_from(char).ok()).collect::<Option<_>>()?,
        };
        Some(match column.ty {
            _ if self.is_placeholder(column, &bytes) => Value::Unknown,
            Type::Blob => Value::lob(bytes),
            _ => Value::string(bytes),
        })
    }

    fn is_placeholder(&self, column: &Column, content: &[u8]) -> bool {
        // Oracle stores a string of over 4000 bytes as a LOB, and a declared width may count four-byte characters.
        let large = matches!(column.ty, Type::Varchar { width: 1001.., .. } | Type::Raw { width: 2001.. });
        (large || column.ty.is_large()) && self.placeholder.as_deref() == Some(content)
    }
}

/// Also reads `NaN` and `Infinity`, but takes no digits for infinite.
fn floating<T: FromStr + Copy>(json: &str, is_infinite: fn(T) -> bool) -> Option<T> {
    let text = json::string(json).unwrap_or(json.into());
    text.parse().ok().filter(|&number| !is_infinite(number) || !text.contains(|char: char| char.is_ascii_digit()))
}

/// The digits of a big-endian two's complement integer in base64.
fn unscaled(base64: &str) -> Option<String> {
    let mut buffer = [0; MAX_DECIMAL_BYTES];
    let size = BASE64_STANDARD.decode_slice(base64, &mut buffer).ok()?;
    let bytes = &buffer[..size];
    if size > 8 {
        return Some(BigInt::from_signed_bytes_be(bytes).to_string());
    }
    let (&first, rest) = bytes.split_first()?;
    Some(rest.iter().fold(i64::from(first as i8), |sum, &byte| sum << 8 | i64::from(byte)).to_string())
}

fn scaled(base64: &str, scale: i32) -> Option<Value> {
    Some(shifted(unscaled(base64)?, scale))
}

fn shifted(mut digits: String, scale: i32) -> Value {
    use std::fmt::Write;
    let _ = write!(digits, "e{}", -i64::from(scale));
    Value::decimal(&digits)
}

/// A column without a scale is sent as a struct and a narrow integer as a number, so digits in quotes there, like more
/// digits than the column holds, show that the producer's mode is another.
fn schemaless(column: &Column, base64: &str) -> Option<Value> {
    let scale = i32::from(column.scale?);
    let declared = column.declared.split(['(', ',', ')']).nth(1).and_then(|size| size.trim().parse::<u8>().ok());
    let precision = declared.unwrap_or(38);
    if scale <= 0 && i32::from(precision) - scale < 19 && Value::decimal(base64).is_readable() {
        return None;
    }
    let digits = unscaled(base64).filter(|digits| digits.trim_start_matches('-').len() <= precision.into())?;
    Some(shifted(digits, scale))
}
