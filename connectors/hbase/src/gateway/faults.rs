//! What a gateway's errors mean. It passes HBase's exceptions on as text, which names rows and is never repeated.

use super::reply::Thrown;
use super::{Gateway, Gateways, Version};
use crate::errors::{Effect, Fault, class_of, classify};
use crate::proto::ExceptionResponse;
use orcaferry_api::{Error, Next, System, Target};
use std::time::Duration;
use thrift::ApplicationErrorKind;
use tokio::time::Instant;

/// These only carry another exception.
const WRAPPERS: [&str; 4] = ["IOException", "RetriesExhausted", "RemoteWithExtras", "ExecutionException"];

/// In place of the class, when the gateway has answered and named none.
const UNNAMED: &str = "unnamed";

fn detail(why: &thrift::Error) -> String {
    match why {
        thrift::Error::Transport(why) => why.message.clone(),
        other => other.to_string(),
    }
}

pub fn of_greeting(gateways: &Gateways, server: &str, why: &thrift::Error) -> Error {
    if matches!(why, thrift::Error::Application(why) if why.kind == ApplicationErrorKind::UnknownMethod) {
        let other = if gateways.version == Version::One { "thrift2" } else { "thrift" };
        return System::HBase
            .refused(format!("the gateway at {server} is of the other version: write {other}:// in [hbase] url"));
    }
    System::HBase.unreachable(format!(
        "the Thrift gateway at {server} did not answer ({}): if it is running, check [hbase] transport and protocol \
         against its own, and whether it requires [hbase.kerberos] or [hbase.tls]",
        detail(why)
    ))
}

pub fn broken(server: &str, why: &thrift::Error, timed_out: bool) -> Error {
    match timed_out {
        true => System::HBase.timeout(format!("the Thrift gateway at {server} did not answer in time")),
        false => System::HBase
            .unreachable(format!("the connection to the Thrift gateway at {server} broke: {}", detail(why))),
    }
}

/// The exceptions in a text, and whether each is in a batch's tally of causes. Outside that, one has its package. Any
/// other word may be a row key.
fn classes(text: &str) -> impl Iterator<Item = (&str, bool)> {
    let is_part = |c: char| c.is_ascii_alphanumeric() || c == '.' || c == '$';
    text.match_indices("Exception").filter_map(move |(at, ending)| {
        let (before, after) =
            Some(text.split_at(at + ending.len())).filter(|(_, after)| !after.starts_with(is_part))?;
        let name = &before[before.trim_end_matches(is_part).len()..];
        let class = Some(class_of(name)).filter(|class| !class.is_empty())?;
        if ["org.", "java.", "javax."].iter().any(|start| name.starts_with(start)) {
            return (!WRAPPERS.iter().any(|start| class.starts_with(start))).then_some((class, false));
        }
        let count = after.strip_prefix(": ")?;
        count.trim_start_matches(|c: char| c.is_ascii_digit()).starts_with(" time").then_some((class, true))
    })
}

/// `None` unless the gateway has answered, and so is done with the call. Any part of a write may have been applied, and
/// if the gateway lost touch with a server, may yet be for as long as one `attempt` of its own.
pub fn answered(server: &str, why: &thrift::Error, attempt: Duration) -> Option<Fault> {
    let thrown = match why {
        thrift::Error::Application(why) if why.kind == ApplicationErrorKind::UnknownMethod => {
            let fix = "Thrift 2 needs a gateway of HBase 2.2 or later, so use thrift:// or hbase://";
            return Some(System::HBase.refused(format!("the gateway at {server} lacks a call: {fix}")).into());
        }
        thrift::Error::Application(why) if why.kind == ApplicationErrorKind::InternalError => None,
        thrift::Error::User(why) => why.downcast_ref().map(|Thrown(text)| text.as_str()),
        _ => return None,
    };
    let text = thrown.unwrap_or_default();
    if text.starts_with("Thrift Server is in Read-only mode") {
        let fix = "turn its hbase.thrift.readonly off, or use another";
        return Some(System::HBase.refused(format!("the gateway at {server} takes no writes: {fix}")).into());
    }
    let (server, line, lands_by) = (format!("the gateway {server}"), text.replace('\n', " "), Instant::now() + attempt);
    let fault_of = |class: &str, text: &str| {
        let (exception_class_name, stack_trace) = (class.into(), text.into());
        classify(&server, &ExceptionResponse { exception_class_name, stack_trace, ..Default::default() }, lands_by)
    };
    // Of a batch's causes, one that leaves a write in doubt outweighs the rest.
    let in_doubt =
        |&(class, tallied): &(&str, bool)| tallied && matches!(fault_of(class, "").effect, Effect::Unknown(_));
    let class = classes(text).find(in_doubt).or_else(|| classes(text).next()).map(|(class, _)| class);
    let fault = fault_of(class.unwrap_or_default(), &line);
    // With these the gateway's own client refuses a call, before it sends any of it.
    let is_unsent = thrown.is_none() || class == Some("IllegalArgumentException");
    let effect = if is_unsent { Effect::None } else { fault.effect };
    Some(Fault { class: class.unwrap_or(UNNAMED).into(), effect, ..fault })
}

/// Whether the gateway refused a call by itself, and gave no reason.
pub fn is_unexplained(fault: &Fault) -> bool {
    fault.effect == Effect::None
        && fault.error.next == Next::Retry
        && [UNNAMED, "IllegalArgumentException"].contains(&&*fault.class)
}

impl Gateway {
    /// Of a table that is missing, a gateway may say only the name.
    pub(super) async fn explained(&self, target: &Target, fault: Fault) -> Fault {
        if fault.class.is_empty() || fault.error.next != Next::Retry {
            return fault;
        }
        match self.families(&target.table).await {
            Ok(found) if found.iter().flatten().all(|family| family.name != target.family) => {
                let error = System::HBase.refused(format!("HBase has no {target}: run `orcaferry init`"));
                Fault { error, effect: Effect::None, ..fault }
            }
            _ => fault,
        }
    }
}
