//! Respells an Avro datum as the JSON that Connect would have written, so that Debezium's events have one reader.
//!
//! A general Avro library drops the `connect.name` that gives a time's unit, and trusts a datum's lengths.

use super::limits::{DEPTH, RECORD};
use super::{Read, unreadable};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value as Json;
use std::collections::HashMap;
use std::fmt::{LowerExp, Write};

/// Every type in a namespace repeats it in its own name.
const MAX_NAME_BYTES: usize = 1024;

const TOO_LONG: &str = "the Avro record is over the limit, as text, of 1 MiB and 8 times its size, or of 128 MiB; check \
                        `[kafka] registry`";
const MISFIT: &str = "the record does not fit its Avro schema; check `[kafka] format` and `[kafka] registry`";

/// Types refer to each other by their positions. The last is the datum's own.
pub struct Schema(Vec<Node>);

#[derive(Clone)]
enum Node {
    Null,
    Boolean,
    Long,
    Float,
    Double,
    Bytes,
    Fixed(usize),
    String,
    /// Symbols and field names are held as JSON strings.
    Enum(Vec<String>),
    Record(Vec<(String, usize)>),
    Array(usize),
    Map(usize),
    Union(Vec<usize>),
}

impl Schema {
    pub fn new(tree: &Json) -> Option<Self> {
        let mut schema = Self(Vec::new());
        let root = schema.add(tree, "", &mut HashMap::new())?;
        schema.0.push(schema.0[root].clone());
        Some(schema)
    }

    fn add(&mut self, ty: &Json, space: &str, named: &mut HashMap<String, usize>) -> Option<usize> {
        let full =
            |name: &str, space: &str| if name.contains('.') { name.to_owned() } else { format!("{space}.{name}") };
        let quoted = |name: &Json| name.is_string().then(|| name.to_string());
        let at = self.0.len();
        self.0.push(Node::Null);
        let kind = ty.as_str().or(ty["type"].as_str());
        let mut name = String::new();
        if matches!(kind, Some("record" | "enum" | "fixed")) {
            name = full(ty["name"].as_str()?, ty["namespace"].as_str().unwrap_or(space));
            if name.len() > MAX_NAME_BYTES {
                return None;
            }
            named.insert(name.clone(), at);
        }
        self.0[at] = match kind {
            None => Node::Union(ty.as_array()?.iter().map(|ty| self.add(ty, space, named)).collect::<Option<_>>()?),
            Some("null") => Node::Null,
            Some("boolean") => Node::Boolean,
            Some("int" | "long") => Node::Long,
            Some("float") => Node::Float,
            Some("double") => Node::Double,
            Some("bytes") => Node::Bytes,
            Some("string") => Node::String,
            Some("fixed") => Node::Fixed(ty["size"].as_u64()?.try_into().ok()?),
            Some("enum") => Node::Enum(ty["symbols"].as_array()?.iter().map(quoted).collect::<Option<_>>()?),
            Some("array") => Node::Array(self.add(&ty["items"], space, named)?),
            Some("map") => Node::Map(self.add(&ty["values"], space, named)?),
            Some("record") => {
                let (space, _) = name.rsplit_once('.')?;
                let field = |field: &Json| Some((quoted(&field["name"])?, self.add(&field["type"], space, named)?));
                Node::Record(ty["fields"].as_array()?.iter().map(field).collect::<Option<_>>()?)
            }
            Some(name) => return named.get(&full(name, space)).or(named.get(&full(name, ""))).copied(),
        };
        Some(at)
    }

    /// The bytes must be exactly one datum.
    pub fn to_json(&self, datum: &[u8]) -> Read<String> {
        // A null takes no bytes, so a few bytes could otherwise stand for any amount of text.
        let limit = (datum.len() * 8 + (1 << 20)).min(2 * RECORD.most);
        let mut copy =
            Respelling { nodes: &self.0, rest: datum, out: String::with_capacity(1024), limit, fault: MISFIT };
        match (copy.value(self.0.len() - 1, 0), copy.rest) {
            // A record that was produced from a file may end as a line does.
            (Some(()), b"" | b"\n") => Ok(copy.out),
            _ => Err(unreadable(copy.fault)),
        }
    }
}

struct Respelling<'a> {
    nodes: &'a [Node],
    rest: &'a [u8],
    out: String,
    limit: usize,
    /// Why it gave nothing.
    fault: &'static str,
}

impl<'a> Respelling<'a> {
    fn value(&mut self, node: usize, depth: usize) -> Option<()> {
        // A schema may refer to itself.
        if depth > DEPTH.most || self.out.len() > self.limit {
            self.fault = if depth > DEPTH.most { DEPTH.reason } else { TOO_LONG };
            return None;
        }
        let nodes = self.nodes;
        match &nodes[node] {
            Node::Null => self.out.push_str("null"),
            Node::Boolean => {
                let byte = self.take(1)?[0];
                self.out.push_str(["false", "true"].get(usize::from(byte))?);
            }
            Node::Long => self.long().and_then(|number| write!(self.out, "{number}").ok())?,
            Node::Float => {
                let number = f32::from_le_bytes(self.take(4)?.try_into().ok()?);
                self.floating(number, number.is_finite())?;
            }
            Node::Double => {
                let number = f64::from_le_bytes(self.take(8)?.try_into().ok()?);
                self.floating(number, number.is_finite())?;
            }
            Node::Bytes => self.size().and_then(|size| self.bytes(size))?,
            Node::Fixed(size) => self.bytes(*size)?,
            Node::String => self.string()?,
            Node::Enum(symbols) => {
                let symbol = symbols.get(self.size()?)?;
                self.out.push_str(symbol);
            }
            Node::Union(branches) => {
                let branch = *branches.get(self.size()?)?;
                self.value(branch, depth + 1)?;
            }
            Node::Record(fields) => {
                self.out.push('{');
                for (name, field) in fields {
                    self.out.extend([name, ":"]);
                    self.value(*field, depth + 1)?;
                    self.out.push(',');
                }
                self.close('}');
            }
            Node::Array(item) => self.blocks(*item, false, depth)?,
            Node::Map(item) => self.blocks(*item, true, depth)?,
        }
        Some(())
    }

    fn blocks(&mut self, item: usize, keyed: bool, depth: usize) -> Option<()> {
        self.out.push(if keyed { '{' } else { '[' });
        while let count @ (..=-1 | 1..) = self.long()? {
            // A negative count is followed by the block's size.
            if count < 0 {
                self.size()?;
            }
            for _ in 0..count.unsigned_abs() {
                if keyed {
                    self.string()?;
                    self.out.push(':');
                }
                self.value(item, depth + 1)?;
                self.out.push(',');
            }
        }
        self.close(if keyed { '}' } else { ']' });
        Some(())
    }

    fn close(&mut self, bracket: char) {
        if self.out.ends_with(',') {
            self.out.pop();
        }
        self.out.push(bracket);
    }

    fn floating(&mut self, number: impl LowerExp, finite: bool) -> Option<()> {
        let quote = if finite { "" } else { "\"" };
        write!(self.out, "{quote}{number:e}{quote}").ok()
    }

    fn bytes(&mut self, size: usize) -> Option<()> {
        let bytes = self.take(size)?;
        self.out.push('"');
        BASE64_STANDARD.encode_string(bytes, &mut self.out);
        self.out.push('"');
        Some(())
    }

    fn string(&mut self) -> Option<()> {
        let size = self.size()?;
        let text = str::from_utf8(self.take(size)?).ok()?;
        if text.bytes().any(|byte| matches!(byte, ..b' ' | b'"' | b'\\')) {
            self.out.push_str(&serde_json::to_string(text).ok()?);
        } else {
            self.out.extend(["\"", text, "\""]);
        }
        Some(())
    }

    fn take(&mut self, size: usize) -> Option<&'a [u8]> {
        self.rest.split_off(..size)
    }

    fn size(&mut self) -> Option<usize> {
        self.long()?.try_into().ok()
    }

    fn long(&mut self) -> Option<i64> {
        let mut zigzag = 0u128;
        for shift in (0..70).step_by(7) {
            let byte = self.take(1)?[0];
            zigzag |= u128::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                let zigzag = u64::try_from(zigzag).ok()?;
                return Some((zigzag >> 1) as i64 ^ -((zigzag & 1) as i64));
            }
        }
        None
    }
}
