use crate::Oracle;
use orcaferry_api::{Column, MAX_VALUE_BYTES, TableName, Type};
use orcaferry_sql::Dialect;

pub(crate) const NOW: &str = "CAST(SYSTIMESTAMP AT TIME ZONE 'UTC' AS TIMESTAMP)";
pub(crate) const AS_BYTES: &str = "UTL_I18N.STRING_TO_RAW";

/// Whether a text's UTF-8 surely fits a RAW's 2,000 bytes. One byte of another character set can become three.
pub(crate) fn fits_raw(ty: Type) -> bool {
    matches!(ty, Type::Varchar { width, .. } | Type::Char { width, .. } if width <= 2000 / 3)
}

impl Dialect for Oracle {
    /// The bind is cast, never the column, which would lose its index. Numbers are bound as text, which Oracle
    /// converts, because the driver aborts on some that it cannot encode. A CHAR bind makes Oracle compare without
    /// regard to padding.
    fn bind(&self, number: usize, ty: Type) -> String {
        match ty {
            Type::Char { national: false, width } => format!("CAST(:{number} AS CHAR({width} BYTE))"),
            Type::Char { national: true, width } => format!("CAST(UNISTR(:{number}) AS NCHAR({}))", width.min(1000)),
            Type::Varchar { national: true, .. } => format!("UNISTR(:{number})"),
            Type::Date => format!("CAST(:{number} AS DATE)"),
            Type::TimestampLocalTz => format!("CAST(:{number} AS TIMESTAMP(9) WITH LOCAL TIME ZONE)"),
            _ => format!(":{number}"),
        }
    }

    fn output(&self, table: &TableName, reference: &str, column: &Column) -> String {
        match column.ty {
            _ if column.is_rowid() => format!("ROWIDTOCHAR({reference})"),
            // The driver gives the instant and drops the offset, which the wall clock beside it restores.
            Type::TimestampTz => format!("{reference}, CAST({reference} AS TIMESTAMP(9))"),
            // The session's zone is UTC, so the driver's handling of the database's own zone does not matter.
            Type::TimestampLocalTz => format!("CAST({reference} AS TIMESTAMP(9))"),
            // The length tells NULL from an empty LOB, which the driver does not, and from one that is too large.
            Type::Clob | Type::Blob => {
                format!("CASE WHEN LENGTH({reference}) <= {MAX_VALUE_BYTES} THEN {reference} END, LENGTH({reference})")
            }
            Type::Xml => format!("XMLSERIALIZE(CONTENT {reference} AS CLOB)"),
            ty if fits_raw(ty) && self.dirty_text.lock().unwrap().contains(table) => {
                format!("{AS_BYTES}({reference}, 'AL32UTF8')")
            }
            _ => reference.to_owned(),
        }
    }

    fn compared(&self, reference: &str, _: Type) -> String {
        reference.to_owned()
    }

    fn tuples(&self, tuples: &str) -> String {
        tuples.to_owned()
    }

    /// ROWNUM is given out before ORDER BY, hence the inner query. The hint keeps to the index, since deleted rows
    /// leave a change table as long to scan as it ever was.
    fn first(&self, outputs: &str, ordered: &str, count: usize) -> String {
        format!("SELECT {outputs} FROM (SELECT /*+ FIRST_ROWS(1) INDEX(t) */ t.* {ordered}) t WHERE ROWNUM <= {count}")
    }

    /// One pass: with a local or a bitmap index, each step of a walk would sort all that is left.
    fn every_nth(&self, table: &str, column: &str, output: &str, step: u64) -> String {
        let numbered = format!(
            "SELECT s.{column} k, ROW_NUMBER() OVER (ORDER BY s.{column}) n FROM {table} s WHERE s.{column} IS NOT NULL"
        );
        format!("SELECT {output} FROM ({numbered}) t WHERE MOD(t.n, {step}) = 0 ORDER BY t.n")
    }

    /// By blocks, since a sample by rows reads them all.
    fn sample(&self, one_in: u64) -> (String, String) {
        (format!(" SAMPLE BLOCK ({:.6})", (100.0 / one_in as f64).clamp(0.000_001, 99.0)), String::new())
    }

    fn now(&self) -> &'static str {
        NOW
    }
}
