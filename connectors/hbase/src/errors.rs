//! What each of HBase's exceptions means for a call. Their texts name row keys, so only the class is ever repeated.

use crate::proto::{ExceptionResponse, Pair};
use orcaferry_api::{Error, Next, Outcome, System};
use tokio::time::Instant;

const HBASE: System = System::HBase;

#[derive(Clone, Debug)]
pub(crate) struct Fault {
    pub error: Error,
    pub effect: Effect,
    /// The exception's class without its package, if the server sent one.
    pub class: String,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Effect {
    /// Nothing was applied.
    None,
    /// Nothing was applied, and a smaller call may be: the cause is its size or one of its rows.
    Split,
    /// A write may have been applied, or may yet be until then.
    Unknown(Instant),
}

impl From<Error> for Fault {
    fn from(error: Error) -> Self {
        Self { error, effect: Effect::None, class: String::new() }
    }
}

impl From<Fault> for Error {
    fn from(fault: Fault) -> Self {
        fault.error
    }
}

impl Fault {
    pub fn malformed(server: &str) -> Self {
        HBASE.unreachable(format!("HBase at {server} sent a reply that makes no sense")).into()
    }

    pub fn unknown_until(self, time: Instant) -> Self {
        Self { effect: Effect::Unknown(time), ..self }
    }

    /// Whether the table's regions may no longer be where they were.
    pub fn relocates(&self) -> bool {
        self.error.next == Next::Retry && self.error.kind != "busy"
    }

    pub fn outcome(self) -> Outcome {
        match self.effect {
            Effect::None => Outcome::Failed(self.error),
            Effect::Split => Outcome::Rejected(self.error),
            Effect::Unknown(until) => Outcome::Unknown(self.error, until),
        }
    }
}

/// An exception for one region or one row of a call, which comes without the flags.
pub(crate) fn in_multi(server: &str, exception: &Pair, lands_by: Instant) -> Fault {
    let [exception_class_name, stack_trace] =
        [&exception.name, &exception.value].map(|text| String::from_utf8_lossy(text).into());
    classify(server, &ExceptionResponse { exception_class_name, stack_trace, ..Default::default() }, lands_by)
}

/// Without its package. Empty for what is no class, since that might be anything.
pub(crate) fn class_of(name: &str) -> &str {
    let class = name.rsplit(['.', '$']).next().unwrap_or_default();
    let is_class = class.starts_with(char::is_uppercase) && class.bytes().all(|byte| byte.is_ascii_alphabetic());
    if is_class { class } else { "" }
}

pub(crate) fn answered(server: &str, class: &str) -> String {
    let what = if class.is_empty() { "with an error, which its log explains" } else { class };
    format!("HBase at {server} answered {what}")
}

pub(crate) fn classify(server: &str, exception: &ExceptionResponse, lands_by: Instant) -> Fault {
    let class = class_of(&exception.exception_class_name);
    let said = answered(server, class);
    let says = |words: &str| exception.stack_trace.lines().next().is_some_and(|line| line.contains(words));
    let refused = |fix: &str| (HBASE.refused(format!("{said}: {fix}")), Effect::None);
    let (error, effect) = match class.trim_end_matches("Exception") {
        "NotServingRegion"
        | "RegionMoved"
        | "RegionOpening"
        | "RegionOffline"
        | "WrongRegion"
        | "NotAllMetaRegionsOnline"
        | "Lease"
        | "UnknownScanner"
        | "OutOfOrderScannerNext"
        | "ScannerReset" => (HBASE.moved(said), Effect::None),
        "ServerNotRunningYet" | "MasterStopped" | "MasterNotRunning" => (HBASE.unreachable(said), Effect::None),
        "RegionTooBusy"
        | "CallQueueTooBig"
        | "CallDropped"
        | "RpcThrottling"
        | "Throttling"
        | "PleaseHold"
        | "ConcurrentTableModification"
        | "MultiActionResultTooLarge"
        | "RetryImmediately" => (HBASE.busy(said), Effect::None),
        _ if exception.server_overloaded => (HBASE.busy(said), Effect::None),
        // These two classes stand for many causes, and only the text tells a bad row from a bad cluster. Taking the
        // second for the first would turn a whole table into dead letters.
        "FailedSanityCheck" if says("Requested row out of range for") => (HBASE.moved(said), Effect::None),
        "FailedSanityCheck" if says("Timestamp for KV out of range") => {
            (HBASE.rejected(format!("{said}: the timestamp is too far in the future")), Effect::Split)
        }
        "DoNotRetryIO" if says(" with size ") && says(" exceeds limit of ") => {
            (HBASE.rejected(format!("{said}: a cell is larger than hbase.server.keyvalue.maxsize")), Effect::Split)
        }
        "IO" if says("Rejecting large batch operation") => {
            (HBASE.rejected(format!("{said}: raise hbase.rpc.rows.warning.threshold")), Effect::Split)
        }
        "RequestTooBig" | "Constraint" => (HBASE.rejected(said), Effect::Split),
        "NoSuchColumnFamily" | "TableNotFound" => refused("run `orcaferry init`"),
        "AccessDenied" if says("Authentication is required") => {
            refused("it requires Kerberos, so add [hbase.kerberos] or `conf_dir`")
        }
        "AccessDenied" => refused("grant this user the permission, or set HADOOP_USER_NAME"),
        "BadAuth" | "FatalConnection" => refused("check [hbase.kerberos] and [hbase.tls] against the cluster"),
        // For a region or a row, the server does not send the flag that these have.
        "SpaceLimiting" | "QuotaExceeded" => refused("raise the quota of the table or its namespace"),
        "RowTooBig" => refused("raise hbase.table.max.rowsize"),
        "DoNotRetryIO"
        | "FailedSanityCheck"
        | "WrongVersion"
        | "UnsupportedCellCodec"
        | "Coprocessor"
        | "CorruptHFile" => refused("see that server's log"),
        _ if exception.do_not_retry => refused("see that server's log"),
        // A server that stops or loses its log in mid-call may have logged the write all the same.
        _ => (HBASE.unreachable(said), Effect::Unknown(lands_by)),
    };
    Fault { error, effect, class: class.to_owned() }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn outcome(class: &str, text: &str) -> Outcome {
        in_multi("rs:16020", &Pair::new(&format!("org.apache.hadoop.hbase.{class}"), text), Instant::now()).outcome()
    }

    #[test]
    fn only_a_cause_in_the_row_rejects_it() {
        let oversized = "Cell[00083100831/biz:NOTE] with size 11000000 exceeds limit of 10485760 bytes";
        assert!(
            matches!(outcome("DoNotRetryIOException", oversized), Outcome::Rejected(e) if !e.message.contains("0083"))
        );
        assert!(
            matches!(outcome("DoNotRetryIOException", "region is read only"), Outcome::Failed(e) if e.next == Next::Stop)
        );
        let misplaced =
            outcome("exceptions.FailedSanityCheckException", "Requested row out of range for doMiniBatchMutation");
        assert!(matches!(misplaced, Outcome::Failed(e) if e.next == Next::Retry));
        let ahead = outcome("exceptions.FailedSanityCheckException", "Timestamp for KV out of range ford/f:q/9");
        assert!(matches!(ahead, Outcome::Rejected(_)), "whatever its key starts with");
    }

    #[test]
    fn a_call_of_too_many_rows_is_halved() {
        let text = "java.io.IOException: Rejecting large batch operation for current batch with firstRegionName: t,1";
        let fault = in_multi("rs:1", &Pair::new("java.io.IOException", text), Instant::now());
        assert_eq!(fault.effect, Effect::Split);
    }

    #[test]
    fn a_lost_scanner_is_opened_again_and_a_full_quota_stops() {
        let exception_class_name = "org.apache.hadoop.hbase.regionserver.LeaseException".into();
        let lost = ExceptionResponse { exception_class_name, do_not_retry: true, ..Default::default() };
        assert_eq!(classify("rs:1", &lost, Instant::now()).error.next, Next::Retry);
        assert!(matches!(outcome("quotas.SpaceLimitingException", ""), Outcome::Failed(e) if e.next == Next::Stop));
    }

    #[test]
    fn an_unknown_exception_leaves_the_outcome_unknown() {
        assert!(matches!(outcome("regionserver.wal.DamagedWALException", ""), Outcome::Unknown(..)));
    }
}
