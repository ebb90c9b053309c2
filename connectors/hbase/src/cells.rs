//! Cell blocks in the form of HBase's `KeyValueCodec`, which the server uses without copying.

use bytes::{Buf, BufMut, Bytes};
use orcaferry_api::{Cell, Kind, Mutation, StoredRow};

const PUT: u8 = 4;
const DELETE_COLUMN: u8 = 12;

/// A key's fixed part: the lengths of the row and the family, the timestamp and the type.
const KEY_FRAME: usize = 2 + 1 + 8 + 1;

/// All that a row's count of cells is believed for, before they are read.
const USUAL_CELLS: usize = 1024;

pub(crate) fn encoded_len(mutation: &Mutation) -> usize {
    let each = 12 + KEY_FRAME + mutation.row().len() + mutation.target.family.len();
    mutation.cell_count() * each + mutation.cell_bytes()
}

pub(crate) fn encode(mutation: &Mutation, out: &mut Vec<u8>) {
    let (row, family) = (mutation.row(), mutation.target.family.as_bytes());
    for (qualifier, value) in mutation.cells() {
        let key = KEY_FRAME + row.len() + family.len() + qualifier.len();
        out.put_u32((8 + key + value.len()) as u32);
        out.put_u32(key as u32);
        out.put_u32(value.len() as u32);
        out.put_u16(row.len() as u16);
        out.put_slice(row);
        out.put_u8(family.len() as u8);
        out.put_slice(family);
        out.put_slice(qualifier);
        out.put_i64(mutation.timestamp);
        out.put_u8(if mutation.kind == Kind::Put { PUT } else { DELETE_COLUMN });
        out.put_slice(value);
    }
}

fn take(bytes: &mut Bytes, length: usize) -> Option<Bytes> {
    (length <= bytes.len()).then(|| bytes.split_to(length))
}

/// Takes one row's cells off the front of a block. `None` means the block is malformed.
pub(crate) fn decode_row(block: &mut Bytes, count: usize) -> Option<StoredRow> {
    let mut row = StoredRow { key: Bytes::new(), cells: Vec::with_capacity(count.min(USUAL_CELLS)) };
    for _ in 0..count {
        let whole = block.try_get_u32().ok()? as usize;
        let (key, value) = (block.try_get_u32().ok()? as usize, block.try_get_u32().ok()? as usize);
        let row_length = block.try_get_u16().ok()? as usize;
        if row.cells.is_empty() {
            row.key = take(block, row_length)?;
        } else {
            (*block.get(..row_length)? == row.key).then(|| block.advance(row_length))?;
        }
        let family = block.try_get_u8().ok()? as usize;
        (family <= block.len()).then(|| block.advance(family))?;
        let qualifier = take(block, key.checked_sub(KEY_FRAME + row_length + family)?)?;
        let timestamp = block.try_get_i64().ok()?;
        block.try_get_u8().ok()?;
        row.cells.push(Cell { qualifier, timestamp, value: take(block, value)? });
        let tags = whole.checked_sub(8 + key + value)?;
        (tags <= block.len()).then(|| block.advance(tags))?;
    }
    (!row.key.is_empty()).then_some(row)
}

/// A block of one row with two cells.
#[cfg(test)]
pub(crate) fn sample(row: &[u8]) -> Vec<u8> {
    let target = orcaferry_api::Target { table: "t".into(), family: "f".into() };
    let (mut put, mut block) = (Mutation::new(&target.into(), Kind::Put, row, 7, 0), Vec::new());
    put.push(b"p.", b"A", b"one");
    put.push(b"", b"B", b"");
    encode(&put, &mut block);
    assert_eq!(block.len(), encoded_len(&put));
    block
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn fuzzed_blocks_give_whole_rows_or_none() {
        crate::fuzz::run(100_000, &[[&[0, 0, 0, 2][..], &sample(b"row")].concat()], |input| {
            let mut block = Bytes::copy_from_slice(input);
            let count = block.try_get_u32().unwrap_or_default() as usize;
            decode_row(&mut block, count).map(|row| assert_eq!(row.cells.len(), count)).ok_or_else(String::new)
        });
    }

    #[test]
    fn cells_of_two_rows_are_not_one_row() {
        assert_eq!(decode_row(&mut [sample(b"a"), sample(b"b")].concat().into(), 4), None);
    }

    #[test]
    fn a_block_that_is_cut_short_is_malformed_and_no_panic() {
        let block = sample(b"row");
        let row = decode_row(&mut block.clone().into(), 2).unwrap();
        assert_eq!(row.cells[0], Cell { qualifier: "p.A".into(), timestamp: 7, value: "one".into() });
        for length in 0..block.len() {
            assert_eq!(decode_row(&mut block[..length].to_vec().into(), 2), None);
        }
    }
}
