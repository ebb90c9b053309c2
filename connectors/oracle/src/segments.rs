//! Chunks by storage. Only the start of each chunk is kept, and the outer ends are open, so that an extent which is
//! added later, or a bound which is wrong, costs balance and never rows.

use crate::dictionary::{about, text};
use crate::errors::if_in_reach;
use crate::rowid;
use orcaferry_api::{Chunk, Plan, Row, Storage, System, TableName, Type};
use orcaferry_sql::{Failure, Session, Statement};
use std::collections::BTreeSet;

const TEXT: Type = Statement::TEXT;
const NUMBER: Type = Type::Number;

/// For a table without statistics: rows of 200 bytes in blocks of 8 kB.
const ASSUMED_ROWS_PER_BLOCK: u64 = 40;

const STORAGE: &str = "SELECT iot_type, cluster_name, row_movement, num_rows, blocks FROM all_tables \
                       WHERE owner = :1 AND table_name = :2";

/// Listed from the objects, not from the extents, since a segment may have none yet. A partition that has
/// subpartitions, and a table that has partitions, have no id.
const SEGMENTS: &str = "SELECT subobject_name, object_type, data_object_id, object_id FROM all_objects \
                        WHERE owner = :1 AND object_name = :2 AND data_object_id IS NOT NULL \
                        AND object_type IN ('TABLE', 'TABLE PARTITION', 'TABLE SUBPARTITION') ORDER BY data_object_id";

const EXTENTS: &str = "SELECT o.data_object_id, e.blocks, \
                       ROWIDTOCHAR(DBMS_ROWID.ROWID_CREATE(1, o.data_object_id, e.relative_fno, e.block_id, 0)) \
                       FROM dba_extents e JOIN all_objects o ON o.owner = e.owner AND o.object_name = e.segment_name \
                       AND DECODE(o.subobject_name, e.partition_name, 1, 0) = 1 \
                       WHERE e.owner = :1 AND e.segment_name = :2 AND e.segment_type LIKE 'TABLE%' \
                       AND o.object_type LIKE 'TABLE%'";

struct Extent<'a> {
    segment: u64,
    position: u128,
    rowid: &'a str,
    blocks: u64,
}

pub(crate) fn plan(session: &mut dyn Session, table: &TableName, rows: u64) -> Result<Option<Plan>, Failure> {
    let Some(storage) = organization(session, table)? else { return Ok(None) };
    if moves(&storage) {
        return Ok(None);
    }
    let Some(segments) = segments(session, table)? else { return Ok(None) };
    let listed = match about(session, table, EXTENTS, &[NUMBER, NUMBER, TEXT]) {
        // Besides a missing grant, ROWID_CREATE may refuse a bigfile tablespace's numbers.
        Err(failure) if failure.error.kind == "refused" || failure.code == Some(1410) => Vec::new(),
        other => other?,
    };
    let mut extents: Vec<Extent> = listed.iter().filter_map(extent).collect();
    extents.sort_by_key(|extent| extent.position);
    if segments.is_empty() || (extents.is_empty() && segments.len() == 1) {
        return Ok(None);
    }

    let counted = storage[3].parse::<u64>();
    let density = counted.zip(storage[4].parse::<u64>()).and_then(|(rows, blocks)| rows.checked_div(blocks));
    let blocks_a_chunk = rows / density.unwrap_or(ASSUMED_ROWS_PER_BLOCK).max(1);
    let mut chunks = Vec::new();
    for segment in &segments {
        let id = segment[2].parse();
        let partition = segment[0].text().map(str::to_owned);
        let subpartition = text(&segment[1]) == "TABLE SUBPARTITION";
        let (mut from, mut blocks) = (None, 0);
        let mut cut = |to: Option<&str>| {
            let to = to.map(str::to_owned);
            let from = std::mem::replace(&mut from, to.clone());
            chunks.push(Chunk::Segment { partition: partition.clone(), subpartition, id, from, to });
        };
        // A ROWID starts with its segment's id, so each segment's extents lie together.
        let first = extents.partition_point(|extent| Some(extent.segment) < id);
        for extent in extents[first..].iter().take_while(|extent| Some(extent.segment) == id) {
            if blocks >= blocks_a_chunk.max(1) {
                cut(Some(extent.rowid));
                blocks = 0;
            }
            blocks += extent.blocks;
        }
        cut(None);
    }
    Ok(Some(Plan { chunks, rows: counted }))
}

fn organization(session: &mut dyn Session, table: &TableName) -> Result<Option<Row>, Failure> {
    let rows = if_in_reach(about(session, table, STORAGE, &[TEXT, TEXT, TEXT, NUMBER, NUMBER]))?;
    Ok(rows.and_then(|mut rows| rows.pop()))
}

/// Such rows have no ROWID of their own segment, or SHRINK SPACE can move them with no trigger firing.
fn moves(storage: &Row) -> bool {
    storage[0].bytes().is_some() || storage[1].bytes().is_some() || text(&storage[2]) == "ENABLED"
}

fn extent(row: &Row) -> Option<Extent<'_>> {
    let rowid = row[2].text()?;
    Some(Extent { segment: row[0].parse()?, position: rowid::position(rowid)?, rowid, blocks: row[1].parse()? })
}

fn segments(session: &mut dyn Session, table: &TableName) -> Result<Option<Vec<Row>>, Failure> {
    if_in_reach(about(session, table, SEGMENTS, &[TEXT, TEXT, NUMBER, NUMBER]))
}

/// An index-organized table lists no segment, and neither does one with subpartitions on 11.2.
pub(crate) fn storage(session: &mut dyn Session, table: &TableName) -> Result<Storage, Failure> {
    let segments = segments(session, table)?.unwrap_or_default();
    let ids = |wanted: fn(&&Row) -> bool| -> BTreeSet<u64> {
        segments.iter().filter(wanted).filter_map(|segment| segment[2].parse()).filter(|&id| id != 0).collect()
    };
    let rebuilt = ids(|segment| segment.get(3).is_some_and(|object| *object != segment[2]));
    let moves = organization(session, table)?.as_ref().is_some_and(moves);
    Ok(Storage { segments: Some(ids(|_| true)).filter(|ids| !ids.is_empty()), rebuilt, filled: Vec::new(), moves })
}

pub(crate) fn confirm(session: &mut dyn Session, table: &TableName, chunk: &Chunk) -> Result<(), Failure> {
    let Chunk::Segment { partition, id, .. } = chunk else { return Ok(()) };
    let same = |segment: &Row| segment[0].text() == partition.as_deref() && segment[2].parse() == *id;
    if segments(session, table)?.is_some_and(|segments| segments.iter().any(same)) {
        return Ok(());
    }
    Err(System::Source.stale(format!("{table} was truncated, moved or repartitioned during its snapshot")).into())
}
