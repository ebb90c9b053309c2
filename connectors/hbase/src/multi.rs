//! Many rows in few calls: grouped by region, in key order, and sent to their servers side by side.

use crate::calls::{Call, Calls};
use crate::connection::Reply;
use crate::errors::{Effect, Fault};
use crate::proto::{self, Action, Column, Get, MultiRequest, MultiResponse, MutationProto, RegionAction};
use crate::regions::Region;
use crate::results::{Done, results};
use crate::{CLIENT_SERVICE, HBase, cells, limits};
use bytes::Bytes;
use futures::StreamExt;
use futures::stream::FuturesUnordered;
use orcaferry_api::{Error, Kind, Mutation, Outcome, Result, StoredRow, System, Target};
use std::collections::BTreeMap;
use tokio::time::Instant;

/// HBase logs a warning for a call of over 5,000 rows, and can be set to refuse it.
const CALL_ROWS: usize = 4000;
const CALL_BYTES: usize = 2 << 20;

/// A server works through one call on one thread, so reads are cut finer than they need be.
const CALL_GETS: usize = 500;

pub(crate) trait Operation: Sync {
    fn table(&self) -> &str;
    fn row(&self) -> &[u8];
    fn unfit(&self) -> Option<Error>;
    /// Its share of a call, where a whole call is 1.
    fn share(&self) -> f64;
    fn cell_bytes(&self) -> usize;
    fn action(&self, cells: &mut Vec<u8>) -> Action;
}

impl Operation for &Mutation {
    fn table(&self) -> &str {
        &self.target.table
    }

    fn row(&self) -> &[u8] {
        Mutation::row(self)
    }

    fn unfit(&self) -> Option<Error> {
        limits::unfit(self)
    }

    fn share(&self) -> f64 {
        (cells::encoded_len(self) as f64 / CALL_BYTES as f64).max(1.0 / CALL_ROWS as f64)
    }

    fn cell_bytes(&self) -> usize {
        cells::encoded_len(self)
    }

    fn action(&self, block: &mut Vec<u8>) -> Action {
        Action { mutation: Some(mutation(self, block)), ..Action::default() }
    }
}

/// The log is asked for by name, because a table's own default may be to skip it.
pub(crate) fn mutation(mutation: &Mutation, block: &mut Vec<u8>) -> MutationProto {
    cells::encode(mutation, block);
    MutationProto {
        row: None,
        mutate_type: if mutation.kind == Kind::Put { proto::PUT } else { proto::DELETE },
        durability: proto::SYNC_WAL,
        associated_cell_count: mutation.cell_count() as i32,
    }
}

struct Read<'a>(&'a Target, &'a [u8]);

impl Operation for Read<'_> {
    fn table(&self) -> &str {
        &self.0.table
    }

    fn row(&self) -> &[u8] {
        self.1
    }

    fn unfit(&self) -> Option<Error> {
        limits::unfit_key(self.1)
    }

    fn share(&self) -> f64 {
        1.0 / CALL_GETS as f64
    }

    fn cell_bytes(&self) -> usize {
        0
    }

    fn action(&self, _: &mut Vec<u8>) -> Action {
        Action {
            get: Some(Get { row: self.1.into(), column: vec![Column::family(&self.0.family)] }),
            ..Action::default()
        }
    }
}

impl HBase {
    pub(crate) async fn write_all(&self, mutations: &[&Mutation], send_by: Instant) -> Vec<Outcome> {
        let done = self.perform(mutations, send_by).await;
        done.into_iter().map(|done| done.map_or_else(|fault| fault.outcome(), |_| Outcome::Applied)).collect()
    }

    pub(crate) async fn get_all(&self, target: &Target, keys: &[&[u8]]) -> Result<Vec<StoredRow>> {
        let reads: Vec<Read> = keys.iter().map(|key| Read(target, key)).collect();
        let row = |(done, key): (Done, &&[u8])| match done.map_err(|fault| fault.error)? {
            None => Ok(StoredRow { key: Bytes::copy_from_slice(key), cells: Vec::new() }),
            Some(row) if row.key == key => Ok(StoredRow { key: Bytes::copy_from_slice(key), cells: row.cells }),
            Some(_) => Err(Fault::malformed("a region server").error),
        };
        let no_hurry = Instant::now() + self.cluster.timeout * 100;
        self.perform(&reads, no_hurry).await.into_iter().zip(keys).map(row).collect()
    }

    async fn perform(&self, operations: &[impl Operation], send_by: Instant) -> Vec<Done> {
        // Nothing counts as done until a reply says so.
        let mut done: Vec<Option<Done>> = vec![None; operations.len()];
        let (mut calls, mut maps, mut fit) = (Calls::default(), BTreeMap::new(), Vec::new());
        for members in in_order(operations).chunk_by(|&a, &b| operations[a].table() == operations[b].table()) {
            let table = operations[members[0]].table();
            let regions = self.regions(table).await;
            for members in members.chunk_by(|&a, &b| operations[a].row() == operations[b].row()) {
                let row = operations[members[0]].row();
                fit.clear();
                for &at in members {
                    match operations[at].unfit() {
                        Some(error) => done[at] = Some(Err(Box::new(Fault { effect: Effect::Split, ..error.into() }))),
                        None => fit.push((at, operations[at].share())),
                    }
                }
                match regions.as_ref().map_err(Clone::clone).and_then(|regions| regions.holding(row)) {
                    Ok(region) => calls.add_row(region, &fit),
                    Err(error) => fit.iter().for_each(|&(at, _)| done[at] = Some(Err(Box::new(error.clone().into())))),
                }
            }
            maps.extend(regions.ok().map(|regions| (table, regions)));
        }

        let mut running: FuturesUnordered<_> =
            calls.finish().map(|call| self.call(operations, call, send_by)).collect();
        while let Some((results, again)) = running.next().await {
            for (at, result) in results {
                done[at] = Some(result.map_err(|fault| Box::new(maps[operations[at].table()].noting(*fault))));
            }
            running.extend(again.into_iter().map(|call| self.call(operations, call, send_by)));
        }
        done.into_iter().map(|done| done.expect("each operation was in a call, or has its error")).collect()
    }

    /// Makes one call. Gives the operations that ended, and smaller calls for those that may do better apart.
    async fn call(
        &self,
        operations: &[impl Operation],
        call: Call,
        send_by: Instant,
    ) -> (Vec<(usize, Done)>, Vec<Call>) {
        let reply = self.send(operations, &call, send_by).await;
        let members = call.regions.iter().flat_map(|(region, members)| members.iter().map(move |&at| (region, at)));
        let counts: Vec<usize> = call.regions.iter().map(|(_, members)| members.len()).collect();
        let alone = counts == [1];
        let (mut ended, mut apart) = (Vec::new(), Vec::new());
        for ((region, at), result) in members.zip(results(call.server(), &counts, reply)) {
            match result {
                Err(fault)
                    if !alone && (fault.effect == Effect::Split || fault.class == "MultiActionResultTooLarge") =>
                {
                    apart.push((region, at));
                }
                done => ended.push((at, done)),
            }
        }
        let half = |members: &[(&Region, usize)]| {
            let mut call = Call::default();
            members.iter().for_each(|&(region, at)| call.add(region, at));
            call
        };
        (ended, apart.chunks(apart.len().div_ceil(2).max(1)).map(half).collect())
    }

    async fn send(
        &self,
        operations: &[impl Operation],
        call: &Call,
        send_by: Instant,
    ) -> Result<Reply<MultiResponse>, Fault> {
        let server = call.server();
        // The call is encoded only when its turn comes, so a silent server holds back no more than a few.
        let turns = self.turns(server);
        let late = |_| System::HBase.busy(format!("HBase at {server} is slow to take writes"));
        let _turn = tokio::time::timeout_at(send_by, turns.acquire()).await.map_err(late)?;
        let connection = self.connection(server, CLIENT_SERVICE).await?;
        let members = call.regions.iter().flat_map(|(_, members)| members);
        let mut block = Vec::with_capacity(members.map(|&at| operations[at].cell_bytes()).sum());
        let mut region_action = Vec::new();
        for (region, members) in &call.regions {
            let action =
                |(index, &at): (usize, &usize)| Action { index: index as u32, ..operations[at].action(&mut block) };
            region_action.push(RegionAction {
                region: region.specifier(),
                action: members.iter().enumerate().map(action).collect(),
            });
        }
        connection.send("Multi", &MultiRequest { region_action }, block, send_by).await
    }
}

/// The operations' positions by table and row, which costs the server a sixth less. The later of two puts stays so.
fn in_order(operations: &[impl Operation]) -> Vec<usize> {
    // With the start of each key at hand, most comparisons need not fetch the rows from memory.
    let start = |row: &[u8]| u128::from_be_bytes(std::array::from_fn(|at| row.get(at).copied().unwrap_or(0)));
    let mut order: Vec<(u128, usize)> = operations.iter().map(|operation| start(operation.row())).zip(0..).collect();
    order.sort_unstable_by(|a, b| {
        a.0.cmp(&b.0).then_with(|| (operations[a.1].row(), a.1).cmp(&(operations[b.1].row(), b.1)))
    });
    let mut order: Vec<usize> = order.into_iter().map(|(_, at)| at).collect();
    if operations.windows(2).any(|pair| pair[0].table() != pair[1].table()) {
        order.sort_by_key(|&at| operations[at].table());
    }
    order
}
