//! Thrift 1's calls, with the numbers that `Hbase.thrift` gives their fields.

use super::reply::In;
use super::request::Out::{self, Bytes, Each, Fields, Flag, Int, List, Long, Map};
use super::request::{Output, text, write_fields};
use super::{Calls, Line};
use orcaferry_api::{Cell, Family, Kind, Mutation, Scan, StoredRow, Table, Target};
use thrift::Result;

pub struct One;

fn column(target: &Target, qualifier: &[u8]) -> Vec<u8> {
    [target.family.as_bytes(), b":", qualifier].concat()
}

/// The last field asks for the write-ahead log.
fn cell<'a>(kind: Kind, column: &'a [u8], value: &'a [u8]) -> [(i16, Out<'a>); 4] {
    [(1, Flag(kind == Kind::Erase)), (2, Bytes(column)), (3, Bytes(value)), (4, Flag(true))]
}

fn write_mutation(output: &mut Output, mutation: &Mutation) -> Result<()> {
    let cells = |output: &mut Output| {
        mutation.cells().try_for_each(|(qualifier, value)| {
            write_fields(output, &cell(mutation.kind, &column(&mutation.target, qualifier), value))
        })
    };
    write_fields(output, &[(1, Bytes(mutation.row())), (2, Each(mutation.cell_count(), &cells))])
}

fn rows(target: &Target, results: In) -> Result<Vec<StoredRow>> {
    let family = column(target, b"");
    let cell = |column: Vec<u8>, mut cell: In| {
        let qualifier = column.strip_prefix(&family[..]).ok_or_else(super::reply::senseless)?.to_vec().into();
        Ok(Cell { qualifier, value: cell.take(1).bytes()?.into(), timestamp: cell.take(2).number()? })
    };
    results.each(|mut row| {
        let mut cells = row.take(2).pairs(cell)?;
        // The gateway sorts them as signed bytes.
        cells.sort_by(|a, b| a.qualifier.cmp(&b.qualifier));
        Ok(StoredRow { key: row.take(1).bytes()?.into(), cells })
    })
}

fn get_rows(line: &mut dyn Line, table: &str, keys: Vec<Out>, columns: Vec<Out>) -> Result<In> {
    line.call("getRowsWithColumns", &[(1, text(table)), (2, List(keys)), (3, List(columns)), (4, Map(Vec::new()))])
}

impl Calls for One {
    fn greet(&self, line: &mut dyn Line) -> Result<()> {
        get_rows(line, "hbase:meta", Vec::new(), Vec::new()).map(drop)
    }

    fn mutate(&self, line: &mut dyn Line, mutations: &[Mutation]) -> Result<()> {
        let each = |output: &mut Output| mutations.iter().try_for_each(|mutation| write_mutation(output, mutation));
        let Mutation { target, timestamp, .. } = &mutations[0];
        let arguments =
            [(1, text(&target.table)), (2, Each(mutations.len(), &each)), (3, Long(*timestamp)), (4, Map(Vec::new()))];
        line.call("mutateRowsTs", &arguments).map(drop)
    }

    fn get(&self, line: &mut dyn Line, target: &Target, keys: &[bytes::Bytes]) -> Result<Vec<StoredRow>> {
        let keys = keys.iter().map(|key| Bytes(key)).collect();
        rows(target, get_rows(line, &target.table, keys, vec![text(&target.family)])?)
    }

    fn scan(&self, line: &mut dyn Line, target: &Target, scan: &Scan, count: i32) -> Result<Vec<StoredRow>> {
        let some: Vec<_> = scan.qualifiers.iter().map(|qualifier| column(target, qualifier)).collect();
        let columns = some.iter().map(|column| Bytes(column)).chain(some.is_empty().then(|| text(&target.family)));
        let mut range =
            vec![(1, Bytes(&scan.start)), (2, Bytes(&scan.stop)), (4, List(columns.collect())), (5, Int(count))];
        range.extend(super::filter(scan).map(|filter| (6, text(filter))));
        range.push((10, Flag(false)));
        let arguments = [(1, text(&target.table)), (2, Fields(range)), (3, super::attributes(scan))];
        let scanner = line.call("scannerOpenWithScan", &arguments)?.number()? as i32;
        let found = line.call("scannerGetList", &[(1, Int(scanner)), (2, Int(count))]);
        if matches!(found, Ok(_) | Err(thrift::Error::User(_))) {
            line.call("scannerClose", &[(1, Int(scanner))])?;
        }
        rows(target, found?)
    }

    fn check_and_put(&self, line: &mut dyn Line, put: &Mutation, expected: &[u8]) -> Result<bool> {
        let (qualifier, value) = put.cells().next().expect("there is one");
        let column = column(&put.target, qualifier);
        let arguments = [
            (1, text(&put.target.table)),
            (2, Bytes(put.row())),
            (3, Bytes(&column)),
            (5, Bytes(expected)),
            (6, Fields(cell(Kind::Put, &column, value).into())),
            (7, Map(Vec::new())),
        ];
        line.call("checkAndPut", &arguments)?.flag()
    }

    fn families(&self, line: &mut dyn Line, table: &str) -> Result<Option<Vec<Family>>> {
        if !line.call("getTableNames", &[])?.each(In::bytes)?.contains(&crate::listed_name(table).into()) {
            return Ok(None);
        }
        let family = |name: Vec<u8>, mut described: In| {
            let (compression, ttl) = (described.take(3).bytes()?, described.take(9).number()?);
            Ok(crate::family::read(name.strip_suffix(b":").unwrap_or(&name), |attribute| match attribute {
                "TTL" => Some(ttl.to_string()),
                "COMPRESSION" => String::from_utf8(compression.clone()).ok(),
                _ => None,
            }))
        };
        line.call("getColumnDescriptors", &[(1, text(table))])?.pairs(family).map(Some)
    }

    fn starts(&self, line: &mut dyn Line, table: &str) -> Result<Vec<Vec<u8>>> {
        line.call("getTableRegions", &[(1, text(table))])?.each(|mut region| region.take(1).bytes())
    }

    /// It has no call for a namespace, a split or a further family.
    fn create(&self, line: &mut dyn Line, table: &Table, exists: bool) -> Result<()> {
        if exists || table.families.iter().any(|family| family.new_version_behavior) {
            return Ok(());
        }
        let describe = |output: &mut Output, family: &Family| {
            let (name, codec) = (format!("{}:", family.name), family.compression.map_or("none", |codec| codec.word()));
            let (codec, ttl) = (codec.to_uppercase(), family.ttl_seconds.and_then(|ttl| ttl.try_into().ok()));
            // Thrift's own defaults for the versions, the bloom filter and the block cache are not HBase's.
            let fields = [
                (1, text(&name)),
                (2, Int(1)),
                (3, text(&codec)),
                (5, text("ROW")),
                (8, Flag(true)),
                (9, Int(ttl.unwrap_or(i32::MAX))),
            ];
            write_fields(output, &fields)
        };
        let each = |output: &mut Output| table.families.iter().try_for_each(|family| describe(output, family));
        line.call("createTable", &[(1, text(&table.name)), (2, Each(table.families.len(), &each))]).map(drop)
    }

    fn remove(&self, line: &mut dyn Line, table: &str) -> Result<()> {
        let mut ask = |method| line.call(method, &[(1, text(table))]);
        if ask("isTableEnabled")?.flag()? {
            ask("disableTable")?;
        }
        ask("deleteTable").map(drop)
    }
}
