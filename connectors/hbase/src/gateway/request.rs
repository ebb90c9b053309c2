//! Writes a call in either of Thrift's protocols, without generated code.

use thrift::Result;
use thrift::protocol::{
    TBinaryOutputProtocol, TCompactOutputProtocol, TFieldIdentifier, TListIdentifier, TMapIdentifier,
    TMessageIdentifier, TOutputProtocol, TStructIdentifier, TType,
};

pub type Output<'a> = dyn TOutputProtocol + 'a;

/// A value to send. It borrows its bytes.
pub enum Out<'a> {
    Flag(bool),
    Int(i32),
    Long(i64),
    Bytes(&'a [u8]),
    /// By their numbers.
    Fields(Vec<(i16, Out<'a>)>),
    /// Of one type, or else empty and taken for a list of structs.
    List(Vec<Out<'a>>),
    Map(Vec<(&'a [u8], &'a [u8])>),
    /// A list of so many structs, which this writes.
    Each(usize, &'a dyn Fn(&mut Output) -> Result<()>),
}

pub fn text(text: &str) -> Out<'_> {
    Out::Bytes(text.as_bytes())
}

pub fn encode(compact: bool, head: &TMessageIdentifier, body: impl FnOnce(&mut Output) -> Result<()>) -> Vec<u8> {
    let mut bytes = Vec::new();
    let write = |output: &mut Output| output.write_message_begin(head).and_then(|()| body(output));
    let written = match compact {
        true => write(&mut TCompactOutputProtocol::new(&mut bytes)),
        false => write(&mut TBinaryOutputProtocol::new(&mut bytes, true)),
    };
    written.expect("it is written to memory");
    bytes
}

pub fn write_fields(output: &mut Output, fields: &[(i16, Out)]) -> Result<()> {
    output.write_struct_begin(&TStructIdentifier::new(String::new()))?;
    for (id, value) in fields {
        output.write_field_begin(&TFieldIdentifier { name: None, field_type: value.kind(), id: Some(*id) })?;
        value.write(output)?;
        output.write_field_end()?;
    }
    output.write_field_stop()?;
    output.write_struct_end()
}

impl Out<'_> {
    fn kind(&self) -> TType {
        match self {
            Self::Flag(_) => TType::Bool,
            Self::Int(_) => TType::I32,
            Self::Long(_) => TType::I64,
            Self::Bytes(_) => TType::String,
            Self::Fields(_) => TType::Struct,
            Self::List(_) | Self::Each(..) => TType::List,
            Self::Map(_) => TType::Map,
        }
    }

    /// Neither protocol marks the end of a list or a map.
    fn write(&self, output: &mut Output) -> Result<()> {
        match self {
            Self::Flag(flag) => output.write_bool(*flag),
            Self::Int(number) => output.write_i32(*number),
            Self::Long(number) => output.write_i64(*number),
            Self::Bytes(bytes) => output.write_bytes(bytes),
            Self::Fields(fields) => write_fields(output, fields),
            Self::List(items) => {
                output.write_list_begin(&TListIdentifier::new(
                    items.first().map_or(TType::Struct, Self::kind),
                    items.len() as i32,
                ))?;
                items.iter().try_for_each(|item| item.write(output))
            }
            Self::Each(count, write) => output
                .write_list_begin(&TListIdentifier::new(TType::Struct, *count as i32))
                .and_then(|()| write(output)),
            Self::Map(pairs) => {
                output.write_map_begin(&TMapIdentifier::new(TType::String, TType::String, pairs.len() as i32))?;
                pairs.iter().flat_map(|(key, value)| [key, value]).try_for_each(|bytes| output.write_bytes(bytes))
            }
        }
    }
}
