//! What a reply to many operations says of each. An error can be the call's, a region's or a row's, and an operation
//! that the reply does not mention has an unknown outcome.

use crate::cells;
use crate::connection::Reply;
use crate::errors::{Fault, in_multi};
use crate::proto::MultiResponse;
use orcaferry_api::StoredRow;

/// What became of one operation. A write has no row, nor has a read that found none.
pub(crate) type Done = Result<Option<Box<StoredRow>>, Box<Fault>>;

/// One result for each operation, in order. `counts` has the number of operations for each region of the call.
pub(crate) fn results(server: &str, counts: &[usize], reply: Result<Reply<MultiResponse>, Fault>) -> Vec<Done> {
    let read = |mut reply: Reply<_>| {
        each(server, counts, &mut reply).ok_or_else(|| Fault::malformed(server).unknown_until(reply.lands_by))
    };
    reply.and_then(read).unwrap_or_else(|fault| vec![Err(Box::new(fault)); counts.iter().sum()])
}

/// `None` if the reply cannot be one to this call, so that none of it is believed.
fn each(server: &str, counts: &[usize], reply: &mut Reply<MultiResponse>) -> Option<Vec<Done>> {
    let Reply { message, cells: block, lands_by } = reply;
    let failed = |exception| Box::new(in_multi(server, exception, *lands_by));
    let mut all = Vec::new();
    for (answered, &count) in message.regions.iter().zip(counts) {
        let mut region: Vec<Option<Done>> = vec![None; count];
        for one in &answered.results {
            let done = match (&one.exception, &one.result) {
                (Some(exception), _) => Err(failed(exception)),
                (None, Some(result)) if result.inline_cells.is_empty() => match result.associated_cell_count {
                    0 => Ok(None),
                    cells => Ok(Some(Box::new(cells::decode_row(block, cells as usize)?))),
                },
                (None, _) => return None,
            };
            if region.get_mut(one.index? as usize)?.replace(done).is_some() {
                return None;
            }
        }
        let of_region = answered.exception.as_ref().map(failed);
        for done in region {
            all.push(done.or_else(|| of_region.clone().map(Err))?);
        }
    }
    (message.regions.len() == counts.len() && block.is_empty()).then_some(all)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::errors::Effect;
    use crate::fuzz::{self, PHONE};
    use crate::proto::{Pair, RegionActionResult, ResultOrException, RowResult};
    use prost::Message;
    use tokio::time::Instant;

    fn row(index: u32, cells: i32) -> ResultOrException {
        let result = Some(RowResult { associated_cell_count: cells, ..RowResult::default() });
        ResultOrException { index: Some(index), result, exception: None }
    }

    fn exception() -> Option<Pair> {
        Some(Pair::new("org.apache.hadoop.hbase.NotServingRegionException", format!("t,{PHONE},1 is not online")))
    }

    fn failed(index: u32) -> ResultOrException {
        ResultOrException { index: Some(index), result: None, exception: exception() }
    }

    /// For a call of two operations in one region, and one in a region that has gone.
    fn reply(results: Vec<ResultOrException>, block: &[u8]) -> Vec<u8> {
        let gone = RegionActionResult { results: Vec::new(), exception: exception() };
        let regions = vec![RegionActionResult { results, exception: None }, gone];
        [&MultiResponse { regions }.encode_length_delimited_to_vec(), block].concat()
    }

    fn read(reply: &[u8]) -> Vec<Done> {
        results("rs:1", &[2, 1], Reply::decode("rs:1", reply.to_vec().into(), Instant::now()))
    }

    #[test]
    fn a_reply_that_does_not_fit_its_call_acknowledges_nothing() {
        let inline = Some(RowResult { inline_cells: vec![Vec::new()], associated_cell_count: 0 });
        for (what, reply) in [
            ("a row is left out", reply(vec![row(0, 0)], b"")),
            ("a row both failed and did not", reply(vec![failed(0), row(0, 0), row(1, 0)], b"")),
            ("a row has no number", reply(vec![ResultOrException { index: None, ..row(0, 0) }, row(1, 0)], b"")),
            ("cells are nobody's", reply(vec![row(0, 0), row(1, 0)], &cells::sample(b"r"))),
            (
                "cells are not in the block",
                reply(vec![ResultOrException { result: inline, ..row(0, 0) }, row(1, 0)], b""),
            ),
        ] {
            let unknown = |done: &Done| done.as_ref().is_err_and(|fault| matches!(fault.effect, Effect::Unknown(_)));
            assert!(read(&reply).iter().all(unknown), "{what}");
        }
    }

    #[test]
    fn fuzzed_replies_give_one_result_for_each_operation() {
        let block = cells::sample(PHONE.as_bytes());
        let valid = [reply(vec![row(1, 2), row(0, 0)], &block), reply(vec![failed(0), row(1, 0)], b"")];
        fuzz::run(20_000, &valid, |input| {
            let done = read(input);
            assert_eq!(done.len(), 3);
            let said: String = done.iter().filter_map(|done| Some(&*done.as_ref().err()?.error.message)).collect();
            assert!(!said.contains(PHONE), "{said}");
            if done.iter().any(Result::is_ok) { Ok(()) } else { Err(said) }
        });
    }
}
