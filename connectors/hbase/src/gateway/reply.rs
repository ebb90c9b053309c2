//! Reads a reply in either of Thrift's protocols. The library's readers reserve whatever a length asks for, and so
//! would let one stray packet end the process.

use crate::socket::{MOST_REPLY_BYTES, room_for};
use std::io::{self, Read};
use thrift::{ApplicationError, ApplicationErrorKind, ProtocolErrorKind, Result, new_protocol_error};

const MOST_DEPTH: u8 = 12;

/// The types of a message.
const REPLY: u8 = 2;
const EXCEPTION: u8 = 3;

/// A value that was received. Each way to read it fails on another type, since a missing list of rows is no empty one.
#[derive(Default)]
pub enum In {
    #[default]
    Absent,
    Number(i64),
    Bytes(Vec<u8>),
    Fields(Vec<(i16, In)>),
    /// A map's keys and values take turns.
    List(Vec<In>),
}

/// An exception that a call declares. Its text names rows, so it is never printed.
pub struct Thrown(pub String);

impl std::fmt::Debug for Thrown {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("an exception")
    }
}

impl std::fmt::Display for Thrown {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{self:?}")
    }
}

impl std::error::Error for Thrown {}

pub fn senseless() -> thrift::Error {
    new_protocol_error(ProtocolErrorKind::InvalidData, "")
}

impl In {
    pub fn take(&mut self, id: i16) -> Self {
        let Self::Fields(fields) = self else { return Self::Absent };
        fields.iter_mut().find(|(own, _)| *own == id).map(|(_, value)| std::mem::take(value)).unwrap_or_default()
    }

    pub fn number(self) -> Result<i64> {
        if let Self::Number(number) = self { Ok(number) } else { Err(senseless()) }
    }

    pub fn flag(self) -> Result<bool> {
        Ok(self.number()? != 0)
    }

    pub fn bytes(self) -> Result<Vec<u8>> {
        if let Self::Bytes(bytes) = self { Ok(bytes) } else { Err(senseless()) }
    }

    pub fn each<T>(self, read: impl FnMut(Self) -> Result<T>) -> Result<Vec<T>> {
        if let Self::List(items) = self { items.into_iter().map(read).collect() } else { Err(senseless()) }
    }

    /// Of a map whose keys are bytes.
    pub fn pairs<T>(self, mut read: impl FnMut(Vec<u8>, Self) -> Result<T>) -> Result<Vec<T>> {
        let Self::List(items) = self else { return Err(senseless()) };
        let mut items = items.into_iter();
        std::iter::from_fn(|| Some((items.next()?, items.next().unwrap_or_default())))
            .map(|(key, value)| read(key.bytes()?, value))
            .collect()
    }
}

pub fn read_bytes(source: &mut impl Read, length: u64, most: usize) -> io::Result<Vec<u8>> {
    let mut bytes = room_for(length, most)?;
    bytes.resize(bytes.capacity().min(length as usize), 0);
    source.read_exact(&mut bytes)?;
    let rest = length - bytes.len() as u64;
    if rest > 0 && (source.take(rest).read_to_end(&mut bytes)? as u64) < rest {
        return Err(io::ErrorKind::UnexpectedEof.into());
    }
    Ok(bytes)
}

/// The result of the call with this method and number, which is `Absent` for one that has none.
pub fn read(source: impl Read, compact: bool, method: &str, number: i32) -> Result<In> {
    let mut reader = Reader { source: source.take(MOST_REPLY_BYTES as u64), compact };
    let (kind, name, answered) = match (compact, reader.array()?) {
        (true, [0x82, second]) if second & 0x1F == 1 => {
            let answered = reader.varint()? as i64;
            (second >> 5, reader.bytes()?, answered)
        }
        (false, [0x80, 1]) => (reader.array::<2>()?[1], reader.bytes()?, reader.number::<4>()?),
        _ => return Err(new_protocol_error(ProtocolErrorKind::BadVersion, "")),
    };
    if name != method.as_bytes() || answered != i64::from(number) {
        return Err(senseless());
    }
    let mut fields = reader.fields(MOST_DEPTH)?;
    match (kind, fields.len()) {
        (EXCEPTION, _) => {
            let kind = i32::try_from(In::Fields(fields).take(2).number()?).ok().and_then(|kind| kind.try_into().ok());
            Err(ApplicationError::new(kind.unwrap_or(ApplicationErrorKind::Unknown), "").into())
        }
        (REPLY, 0) => Ok(In::Absent),
        (REPLY, 1) => match fields.swap_remove(0) {
            (0, result) => Ok(result),
            (_, mut thrown) => {
                let text = String::from_utf8_lossy(&thrown.take(1).bytes().unwrap_or_default()).into();
                Err(thrift::Error::User(Box::new(Thrown(text))))
            }
        },
        _ => Err(senseless()),
    }
}

/// Every value takes at least a byte, so no count can keep it going after the bytes have ended.
struct Reader<R> {
    source: R,
    compact: bool,
}

impl<R: Read> Reader<R> {
    fn array<const N: usize>(&mut self) -> Result<[u8; N]> {
        let mut bytes = [0; N];
        self.source.read_exact(&mut bytes)?;
        Ok(bytes)
    }

    fn byte(&mut self) -> Result<u8> {
        Ok(self.array::<1>()?[0])
    }

    fn varint(&mut self) -> Result<u64> {
        let mut number = 0;
        for shift in (0..64).step_by(7) {
            let byte = self.byte()?;
            number |= u64::from(byte & 0x7F) << shift;
            if byte < 0x80 {
                return Ok(number);
            }
        }
        Err(senseless())
    }

    /// One that has `N` bytes in the binary protocol.
    fn number<const N: usize>(&mut self) -> Result<i64> {
        if self.compact {
            return self.varint().map(|zigzag| (zigzag >> 1) as i64 ^ -((zigzag & 1) as i64));
        }
        let mut wide = [0; 8];
        wide[..N].copy_from_slice(&self.array::<N>()?);
        Ok(i64::from_be_bytes(wide) >> (64 - 8 * N))
    }

    fn length(&mut self) -> Result<u64> {
        if self.compact { self.varint() } else { self.number::<4>()?.try_into().map_err(|_| senseless()) }
    }

    fn bytes(&mut self) -> Result<Vec<u8>> {
        let length = self.length()?;
        Ok(read_bytes(&mut self.source, length, MOST_REPLY_BYTES)?)
    }

    fn fields(&mut self, depth: u8) -> Result<Vec<(i16, In)>> {
        let (mut fields, mut id) = (Vec::new(), 0i16);
        while let head @ 1.. = self.byte()? {
            let (step, kind) = if self.compact { (head >> 4, head & 15) } else { (0, head) };
            id = if step == 0 { self.number::<2>()? as i16 } else { id.wrapping_add(step.into()) };
            let is_flag = self.compact && matches!(kind, 1 | 2);
            fields.push((id, if is_flag { In::Number((kind == 1).into()) } else { self.value(kind, depth)? }));
        }
        Ok(fields)
    }

    /// Each protocol has its own numbers for the types.
    fn value(&mut self, kind: u8, depth: u8) -> Result<In> {
        let depth = depth.checked_sub(1).ok_or_else(senseless)?;
        Ok(match (self.compact, kind) {
            (true, 1 | 2) => In::Number((self.byte()? == 1).into()),
            (true, 3) | (false, 2 | 3) => In::Number(self.byte()?.cast_signed().into()),
            (true, 4) | (false, 6) => In::Number(self.number::<2>()?),
            (true, 5) | (false, 8) => In::Number(self.number::<4>()?),
            (true, 6) | (false, 10) => In::Number(self.number::<8>()?),
            // No call has a use for a double.
            (true, 7) | (false, 4) => self.array::<8>().map(|_| In::Absent)?,
            (true, 8) | (false, 11) => In::Bytes(self.bytes()?),
            (_, 12) => In::Fields(self.fields(depth)?),
            (true, 9 | 10) => {
                let head = self.byte()?;
                let count = if head >> 4 == 15 { self.length()? } else { (head >> 4).into() };
                self.items(count, &[head & 15], depth)?
            }
            (true, 11) => {
                let count = self.length()?;
                let kinds = if count == 0 { 0 } else { self.byte()? };
                self.items(count, &[kinds >> 4, kinds & 15], depth)?
            }
            (false, 14 | 15) => {
                let (kind, count) = (self.array::<1>()?, self.length()?);
                self.items(count, &kind, depth)?
            }
            (false, 13) => {
                let (kinds, count) = (self.array::<2>()?, self.length()?);
                self.items(count, &kinds, depth)?
            }
            _ => return Err(senseless()),
        })
    }

    fn items(&mut self, count: u64, kinds: &[u8], depth: u8) -> Result<In> {
        (0..count).flat_map(|_| kinds).map(|&kind| self.value(kind, depth)).collect::<Result<_>>().map(In::List)
    }
}
