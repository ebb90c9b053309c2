//! What HBase cannot take, or takes in its own way, by whichever road it comes.

use orcaferry_api::{Error, MAX_ROW_KEY_BYTES, Mutation, Scan, StoredRow, System};

/// Why no table can have this row.
pub(crate) fn unfit_key(row: &[u8]) -> Option<Error> {
    (!(1..=MAX_ROW_KEY_BYTES).contains(&row.len())).then(|| System::HBase.rejected("the row key is empty or too long"))
}

/// Why no table can take this. A server would fail the whole call, with an error that names no row.
pub(crate) fn unfit(mutation: &Mutation) -> Option<Error> {
    // The server would take a delete with no cells for one of the whole row.
    assert!(mutation.cell_count() > 0, "an empty mutation");
    let too_early = || (mutation.timestamp < 0).then(|| System::HBase.rejected("the timestamp is before 1970"));
    unfit_key(mutation.row()).or_else(too_early)
}

/// The same rows in terms that HBase understands, or `None` if there can be none. It takes a range whose ends are equal
/// for that one row, and refuses an end that is longer than a key, as the start after the longest key is.
pub(crate) fn range(scan: &Scan) -> Option<Scan> {
    // The first key that is not before the end, if there can be one.
    let key = |end: &[u8]| match end.len() {
        0..=MAX_ROW_KEY_BYTES => Some(end.to_vec()),
        _ => Some(Scan::prefix(&end[..MAX_ROW_KEY_BYTES]).stop).filter(|key| !key.is_empty()),
    };
    let (start, stop) = (key(&scan.start)?, key(&scan.stop).unwrap_or_default());
    let has_rows = (stop.is_empty() || start < stop) && scan.limit != Some(0);
    has_rows.then(|| Scan { start, stop, qualifiers: scan.qualifiers.clone(), ..*scan })
}

/// Whether a scan can have given these. After any others, the next page would skip rows or never end.
pub(crate) fn are_in_order(scan: &Scan, rows: &[StoredRow]) -> bool {
    rows.is_sorted_by(|a, b| a.key < b.key)
        && rows.first().is_none_or(|row| !row.key.is_empty() && row.key >= scan.start)
        && rows.last().is_none_or(|row| scan.stop.is_empty() || row.key < scan.stop)
}
