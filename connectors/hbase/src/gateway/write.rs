//! Cuts a batch into calls that a gateway takes, and halves one that fails because of a row.

use super::{Gateway, Transport, Version, faults, pool};
use crate::errors::{Effect, Fault};
use crate::limits;
use futures::StreamExt;
use futures::stream::FuturesUnordered;
use orcaferry_api::{Kind, Mutation, Outcome, System};
use tokio::time::Instant;

const CALL_ROWS: usize = 2000;
const CALL_BYTES: usize = 1 << 20;

/// More than a call's envelope, a row's and a cell's take in either protocol.
const CALL_FRAME: usize = 1024;
const ROW_FRAME: usize = 40;
const CELL_FRAME: usize = 32;

/// The gateway's own client refuses a larger cell by default, with an error that says nothing.
const USUAL_CELL_BYTES: usize = 10 << 20;

fn bytes(mutation: &Mutation) -> usize {
    ROW_FRAME
        + mutation.row().len()
        + mutation.cell_count() * (CELL_FRAME + mutation.target.family.len())
        + mutation.cell_bytes()
}

impl Gateway {
    /// A call has one kind. The puts go first, so that a marker hides them as it would in one call.
    pub(super) async fn write_all(&self, mutations: &[&Mutation], send_by: Instant) -> Vec<Outcome> {
        // Nothing counts as applied until a reply says so.
        let mut outcomes: Vec<Option<Outcome>> = mutations.iter().map(|one| self.unfit(one)).collect();
        for kind in [Kind::Put, Kind::Erase] {
            let fit = (0..mutations.len()).filter(|&at| mutations[at].kind == kind && outcomes[at].is_none());
            let (mut waiting, mut running) = (self.calls(mutations, fit.collect()), FuturesUnordered::new());
            loop {
                while running.len() < pool::CALLS
                    && let Some(call) = waiting.pop()
                {
                    running.push(self.send(mutations, call, send_by));
                }
                match running.next().await {
                    None => break,
                    Some((call, Ok(()))) => call.into_iter().for_each(|at| outcomes[at] = Some(Outcome::Applied)),
                    Some((call, Err(fault))) if fault.effect == Effect::Split && call.len() > 1 => {
                        waiting.extend(call.chunks(call.len().div_ceil(2)).map(<[_]>::to_vec));
                    }
                    Some((call, Err(fault))) => {
                        // With a call for each row, the rest would only meet the same fault, one after the other.
                        if fault.effect != Effect::Split {
                            waiting
                                .drain(..)
                                .flatten()
                                .for_each(|at| outcomes[at] = Some(Outcome::Failed(fault.error.clone())));
                        }
                        call.into_iter().for_each(|at| outcomes[at] = Some(fault.clone().outcome()));
                    }
                }
            }
        }
        outcomes.into_iter().map(|outcome| outcome.expect("each mutation was in a call, or is unfit")).collect()
    }

    pub(super) fn most_bytes(&self) -> usize {
        let gateways = &self.pool.gateways;
        if gateways.transport == Transport::Framed { gateways.frame_bytes - CALL_FRAME } else { usize::MAX }
    }

    fn unfit(&self, mutation: &Mutation) -> Option<Outcome> {
        let fix = "the row is larger than a frame: raise the gateway's limit, and [hbase] frame_megabytes";
        let too_large = || (bytes(mutation) > self.most_bytes()).then(|| System::HBase.rejected(fix));
        limits::unfit(mutation).or_else(too_large).map(Outcome::Rejected)
    }

    /// In the order of their rows, and a row's mutations in theirs.
    fn calls(&self, mutations: &[&Mutation], mut members: Vec<usize>) -> Vec<Vec<usize>> {
        let one_time = self.pool.gateways.version == Version::One;
        let group = |at: usize| (&mutations[at].target.table, one_time.then_some(mutations[at].timestamp));
        members.sort_by_key(|&at| (group(at), mutations[at].row()));
        let (mut calls, mut size) = (Vec::<Vec<usize>>::new(), 0);
        for at in members {
            size += bytes(mutations[at]);
            let fits = |call: &&mut Vec<usize>| {
                let last = call[call.len() - 1];
                let has_room =
                    (call.len() < CALL_ROWS && size <= CALL_BYTES) || mutations[last].row() == mutations[at].row();
                group(last) == group(at) && has_room && size <= self.most_bytes()
            };
            match calls.last_mut().filter(fits) {
                Some(call) => call.push(at),
                None => {
                    size = bytes(mutations[at]);
                    calls.push(vec![at]);
                }
            }
        }
        calls
    }

    async fn send(
        &self,
        mutations: &[&Mutation],
        call: Vec<usize>,
        send_by: Instant,
    ) -> (Vec<usize>, Result<(), Fault>) {
        let own: Vec<Mutation> = call.iter().map(|&at| mutations[at].clone()).collect();
        let Err(fault) = self.pool.write(send_by, move |calls, link| calls.mutate(link, &own)).await else {
            return (call, Ok(()));
        };
        let fault = self.explained(&mutations[call[0]].target, fault).await;
        let too_large =
            call.iter().flat_map(|&at| mutations[at].cells()).any(|(_, value)| value.len() > USUAL_CELL_BYTES - 1024);
        if too_large && faults::is_unexplained(&fault) {
            let error = System::HBase.rejected("a cell is larger than the gateway's hbase.client.keyvalue.maxsize");
            return (call, Err(Fault { error, effect: Effect::Split, ..fault }));
        }
        (call, Err(fault))
    }
}
