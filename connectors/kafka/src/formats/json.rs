//! JSON, borrowed from the record. A value stays text until its column is known, so no number meets a float.

use super::limits::{CHANGES, DEPTH, FIELDS};
use super::{Read, misshapen, unreadable};
use serde::de::{Error, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;
use std::borrow::Cow;
use std::fmt;
use std::marker::PhantomData;

/// A string that is copied only if it has escapes.
#[derive(Deserialize)]
#[serde(transparent)]
pub struct Text<'a>(#[serde(borrow)] Cow<'a, str>);

pub fn text<'a>(text: &'a Option<Text>) -> Option<&'a str> {
    text.as_ref().map(|text| &*text.0).filter(|text| !text.is_empty())
}

/// An object's names, each with the JSON text of its value.
pub struct Members<'a>(pub Vec<(Cow<'a, str>, &'a str)>);

impl<'a> Members<'a> {
    pub fn get(&self, name: &str) -> Option<&'a str> {
        self.0.iter().find(|member| member.0 == name).map(|member| member.1)
    }
}

impl<'de: 'a, 'a> Deserialize<'de> for Members<'a> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Collect;
        impl<'de> Visitor<'de> for Collect {
            type Value = Members<'de>;

            fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
                f.write_str("an object")
            }

            fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
                let mut members = Vec::new();
                while let Some((name, value)) = map.next_entry::<Text, &RawValue>()? {
                    if members.len() == FIELDS.most {
                        return Err(A::Error::custom(FIELDS.reason));
                    }
                    members.push((name.0, value.get()));
                }
                Ok(Members(members))
            }
        }
        deserializer.deserialize_map(Collect)
    }
}

/// An array with an item for each change.
pub struct Changes<T>(pub Vec<T>);

impl<'de, T: Deserialize<'de>> Deserialize<'de> for Changes<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Collect<T>(PhantomData<T>);
        impl<'de, T: Deserialize<'de>> Visitor<'de> for Collect<T> {
            type Value = Changes<T>;

            fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
                f.write_str("an array")
            }

            fn visit_seq<A: SeqAccess<'de>>(self, mut array: A) -> Result<Self::Value, A::Error> {
                let mut items = Vec::new();
                while let Some(item) = array.next_element()? {
                    if items.len() == CHANGES.most {
                        return Err(A::Error::custom(CHANGES.reason));
                    }
                    items.push(item);
                }
                Ok(Changes(items))
            }
        }
        deserializer.deserialize_seq(Collect(PhantomData))
    }
}

pub fn utf8(bytes: &[u8]) -> Read<&str> {
    str::from_utf8(bytes).map_err(|_| misshapen("the record is not UTF-8 text"))
}

/// Reads exactly one object. The parser's own message is dropped, since it may quote a value.
pub fn object<'a, T: Deserialize<'a>>(text: &'a str) -> Read<T> {
    if !text.trim_ascii_start().starts_with('{') {
        return Err(misshapen("the record is not a JSON object"));
    }
    require_shallow(text)?;
    serde_json::from_str(text).map_err(|error| {
        let message = error.to_string();
        match [FIELDS, CHANGES].into_iter().find(|limit| message.starts_with(limit.reason)) {
            Some(limit) => unreadable(limit.reason),
            None if error.is_data() => misshapen("a member is repeated or has the wrong type"),
            None => misshapen(INVALID),
        }
    })
}

pub fn require_shallow(text: &str) -> Read<()> {
    // Most records have too few brackets to be deep, and counting them in bytes takes a fraction of the time.
    let opened = |chunk: &[u8]| chunk.iter().map(|byte| u8::from(matches!(byte, b'[' | b'{'))).sum::<u8>();
    if text.as_bytes().chunks(128).map(|chunk| usize::from(opened(chunk))).sum::<usize>() <= DEPTH.most {
        return Ok(());
    }
    let (mut bytes, mut depth, mut quoted) = (text.bytes(), 0usize, false);
    while let Some(byte) = bytes.next() {
        match (byte, quoted) {
            (b'"', _) => quoted = !quoted,
            (b'\\', true) => _ = bytes.next(),
            (b'[' | b'{', false) => {
                depth += 1;
                DEPTH.admit(depth)?;
            }
            (b']' | b'}', false) => depth = depth.saturating_sub(1),
            _ => {}
        }
    }
    Ok(())
}

const INVALID: &str = "the record is not valid JSON, or something follows it";

/// The documents that stand back to back in a text.
pub fn documents(text: &str) -> impl Iterator<Item = Read<&str>> {
    let stream = serde_json::Deserializer::from_str(text).into_iter::<&RawValue>();
    stream.map(|document| document.map(RawValue::get).map_err(|_| misshapen(INVALID)))
}

/// The schema and the payload, if a document is Kafka Connect's wrapper and not a row with such columns.
pub fn unwrapped(text: &str) -> Option<(&str, &str)> {
    let first = text.trim_ascii_start().strip_prefix('{')?.trim_ascii_start();
    if !first.starts_with("\"schema\"") && !first.starts_with("\"payload\"") {
        return None;
    }
    // Not by `object`, which would measure the depth of a schema that is already known.
    let members: Members = serde_json::from_str(text).ok()?;
    let part = |name| members.get(name).filter(|part| part.starts_with(['{', 'n']));
    part("schema").zip(part("payload")).filter(|_| members.0.len() == 2)
}

/// The content of a value that is a string.
pub fn string(json: &str) -> Option<Cow<'_, str>> {
    let inside = json.strip_prefix('"')?.strip_suffix('"')?;
    if inside.as_bytes().contains(&b'\\') {
        serde_json::from_str(json).ok().map(Cow::Owned)
    } else {
        Some(inside.into())
    }
}

/// A whole number, in quotes or not.
pub fn whole<T: std::str::FromStr>(json: &str) -> Option<T> {
    json.trim_matches('"').parse().ok()
}
