//! Lends connections to calls, and opens them to the gateways in turn.

use super::link::Link;
use super::{Calls, Gateways, Line, Version, faults, one, two};
use crate::Security;
use crate::errors::Fault;
use orcaferry_api::{Next, Result, System};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::Duration;
use tokio::sync::Semaphore;
use tokio::time::Instant;

/// Writes have their own, so that a lease is never renewed behind them.
pub const CALLS: usize = 16;

/// A gateway closes a connection that has been idle for a minute, and must not do so under a write.
const IDLE_FOR: Duration = Duration::from_secs(20);

/// A gateway that expects another transport may wait for more, and say nothing.
const GREETING: Duration = Duration::from_secs(5);

pub struct Pool {
    pub gateways: Gateways,
    security: Security,
    timeout: Duration,
    /// The latest last.
    idle: Mutex<Vec<(Instant, Link)>>,
    opened: AtomicUsize,
    reads: Arc<Semaphore>,
    writes: Arc<Semaphore>,
}

impl Pool {
    pub fn new(gateways: Gateways, security: Security, timeout: Duration) -> Self {
        let [reads, writes] = [CALLS; 2].map(Semaphore::new).map(Arc::new);
        Self { gateways, security, timeout, idle: Mutex::default(), opened: 0.into(), reads, writes }
    }

    fn calls(&self) -> &'static dyn Calls {
        if self.gateways.version == Version::One { &one::One } else { &two::Two }
    }

    /// The call reaches the gateway, is tried for as long as that tries, and its last attempt lands.
    pub fn landing_window(&self) -> Duration {
        self.timeout + self.gateways.retrying + self.gateways.attempt()
    }

    fn take(&self) -> Result<Link> {
        let mut idle = self.idle.lock().unwrap();
        idle.retain(|(since, _)| since.elapsed() < IDLE_FOR);
        if let Some((_, link)) = std::iter::from_fn(|| idle.pop()).find(|(_, link)| link.is_open()) {
            return Ok(link);
        }
        drop(idle);
        let (servers, first) = (&self.gateways.servers, self.opened.fetch_add(1, Relaxed));
        let mut opened = self.open(&servers[first % servers.len()]);
        for next in first + 1..first + servers.len() {
            opened = opened.or_else(|error| {
                if error.next == Next::Retry { self.open(&servers[next % servers.len()]) } else { Err(error) }
            });
        }
        opened
    }

    fn open(&self, server: &str) -> Result<Link> {
        let mut link = Link::open(&self.gateways, &self.security, server, self.timeout)?;
        let greeted =
            link.allow(self.timeout.min(GREETING)).map_err(Into::into).and_then(|()| self.calls().greet(&mut link));
        match greeted {
            // Whatever it says of HBase, it has understood.
            Ok(()) | Err(thrift::Error::User(_)) => Ok(link),
            Err(why) => Err(link.refusal.take().unwrap_or_else(|| faults::of_greeting(&self.gateways, server, &why))),
        }
    }

    /// `patience` is in time-outs.
    pub async fn ask<T: Send + 'static>(
        self: &Arc<Self>,
        patience: u32,
        call: impl FnOnce(&dyn Calls, &mut dyn Line) -> thrift::Result<T> + Send + 'static,
    ) -> Result<T, Fault> {
        let patience = self.timeout * patience;
        self.lend(&self.reads, Instant::now() + patience * 10, patience, call).await
    }

    pub async fn write(
        self: &Arc<Self>,
        send_by: Instant,
        call: impl FnOnce(&dyn Calls, &mut dyn Line) -> thrift::Result<()> + Send + 'static,
    ) -> Result<(), Fault> {
        let attempt = self.gateways.attempt();
        let timed = move |calls: &dyn Calls, link: &mut dyn Line| {
            let began = Instant::now();
            call(calls, link).map(|()| began.elapsed() < attempt)
        };
        match self.lend(&self.writes, send_by, self.timeout + self.gateways.retrying, timed).await? {
            true => Ok(()),
            // An attempt that the gateway gave up on may still land, although a later one was answered.
            false => Err(Fault::from(System::HBase.timeout("the Thrift gateway was slow over a write"))
                .unknown_until(Instant::now() + attempt)),
        }
    }

    async fn lend<T: Send + 'static>(
        self: &Arc<Self>,
        turns: &Arc<Semaphore>,
        send_by: Instant,
        patience: Duration,
        call: impl FnOnce(&dyn Calls, &mut dyn Line) -> thrift::Result<T> + Send + 'static,
    ) -> Result<T, Fault> {
        let late = || System::HBase.busy("a call to the Thrift gateway could not be sent in time");
        let turn = tokio::time::timeout_at(send_by, turns.clone().acquire_owned()).await.map_err(|_| late())?;
        let pool = self.clone();
        let lend = move || {
            let (_turn, mut link) = (turn, pool.take()?);
            let began = Instant::now();
            if began > send_by || link.allow(patience).is_err() {
                return Err(late());
            }
            let answer = call(pool.calls(), &mut link);
            let whole = matches!(answer, Ok(_) | Err(thrift::Error::User(_)));
            let answer = answer.map_err(|why| match faults::answered(&link.server, &why, pool.gateways.attempt()) {
                Some(fault) if began.elapsed() < pool.gateways.attempt() => fault,
                Some(fault) => fault.unknown_until(Instant::now() + pool.gateways.attempt()),
                None => Fault::from(
                    link.refusal
                        .take()
                        .unwrap_or_else(|| faults::broken(&link.server, &why, began.elapsed() >= patience)),
                )
                .unknown_until(began + pool.landing_window()),
            });
            pool.idle.lock().unwrap().extend(whole.then(|| (Instant::now(), link)));
            Ok(answer)
        };
        // A call that panicked may have been sent.
        let garbled = |_| Fault::malformed("the Thrift gateway").unknown_until(Instant::now() + self.landing_window());
        tokio::task::spawn_blocking(lend).await.map_err(garbled)??
    }
}
