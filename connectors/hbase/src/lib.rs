//! Clients for HBase's native RPC and its gateways. They make one attempt at each call and say exactly what is known of
//! the outcome: retrying is the caller's, who alone knows whether a write may still be sent.

mod admin;
mod bulk;
mod calls;
mod cells;
mod connection;
mod errors;
mod family;
#[cfg(test)]
mod fuzz;
mod gateway;
mod hfile;
mod limits;
mod multi;
mod proto;
mod regions;
mod registry;
mod results;
mod scan;
mod security;
mod socket;
mod staging;

pub use gateway::{Gateway, Gateways, Transport, Version};
pub use security::{Kerberos, Protection, Security, Tls};

use async_trait::async_trait;
use connection::Connection;
use errors::Fault;
use orcaferry_api::{Kind, Mutation, Outcome, Page, Result, Scan, Store, StoredRow, Target};
use prost::Message;
use regions::Regions;
use staging::Staging;
use std::collections::HashMap;
use std::hash::Hash;
use std::sync::{Arc, Mutex};
use std::time::Duration;
use tokio::sync::{OnceCell, Semaphore};
use tokio::time::Instant;

const CLIENT_SERVICE: &str = "ClientService";
const MASTER_SERVICE: &str = "MasterService";

/// Batches in flight to one server. It has 30 handlers, and the application needs some.
const CALLS_A_SERVER: usize = 8;

/// The timestamp that asks for the server's clock.
const SERVER_TIME: i64 = i64::MAX;

#[derive(Clone, Debug)]
pub struct Cluster {
    /// ZooKeeper's `HOST:PORT,HOST:PORT`.
    pub quorum: String,
    /// `zookeeper.znode.parent`
    pub parent: String,
    /// How long a server may take over one call.
    pub timeout: Duration,
    pub security: Security,
    /// Where Hadoop's files are, if not in `HADOOP_CONF_DIR`.
    pub conf_dir: Option<std::path::PathBuf>,
}

fn put_now(target: &Target, row: &[u8], qualifier: &[u8], value: &[u8]) -> Mutation {
    let mut put = Mutation::new(&Arc::new(target.clone()), Kind::Put, row, SERVER_TIME, 0);
    put.push(b"", qualifier, value);
    put
}

/// As HBase lists it, which is without the default namespace.
fn listed_name(table: &str) -> &str {
    table.strip_prefix("default:").unwrap_or(table)
}

async fn blocking<T: Send + 'static>(work: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T> {
    let stopped = |_| Err(orcaferry_api::System::HBase.unreachable("a call to HBase stopped in the middle"));
    tokio::task::spawn_blocking(work).await.unwrap_or_else(stopped)
}

/// A result that all who ask at the same time share, a failure too, so that they wait out one time-out and not one each.
type Shared<T> = Arc<OnceCell<Result<Arc<T>>>>;

/// The one result for a key. A failure, or one that is no longer `fit`, makes way for a new attempt.
fn shared<K: Eq + Hash, T>(all: &Mutex<HashMap<K, Shared<T>>>, key: K, fit: impl Fn(&T) -> bool) -> Shared<T> {
    let mut all = all.lock().unwrap();
    let shared = all.entry(key).or_default();
    if shared.get().is_some_and(|known| !known.as_ref().is_ok_and(|known| fit(known))) {
        *shared = Shared::default();
    }
    shared.clone()
}

/// A server, a service and a time-out.
type Line = (String, &'static str, Duration);

pub struct HBase {
    cluster: Cluster,
    user: String,
    meta_server: Mutex<Option<Arc<str>>>,
    tables: Mutex<HashMap<String, Shared<Regions>>>,
    connections: Mutex<HashMap<Line, Shared<Connection>>>,
    turns: Mutex<HashMap<Arc<str>, Arc<Semaphore>>>,
    staging: Staging,
}

impl HBase {
    /// Connects to nothing until the first call. The user is `HADOOP_USER_NAME` or the login's, as for a Java client.
    pub fn new(cluster: Cluster) -> Self {
        let user = std::env::var("HADOOP_USER_NAME").ok().or_else(|| whoami::username().ok());
        let user = user.unwrap_or_else(|| "orcaferry".into());
        Self {
            staging: Staging::new(&user, cluster.clone()),
            cluster,
            user,
            meta_server: Mutex::default(),
            tables: Mutex::default(),
            connections: Mutex::default(),
            turns: Mutex::default(),
        }
    }

    async fn connection(&self, server: &str, service: &'static str) -> Result<Arc<Connection>> {
        self.connection_with(server, service, self.cluster.timeout).await
    }

    async fn connection_with(&self, server: &str, service: &'static str, timeout: Duration) -> Result<Arc<Connection>> {
        let shared = shared(&self.connections, (server.to_owned(), service, timeout), Connection::is_usable);
        let open =
            || async { Connection::open(&self.cluster, server, service, &self.user, timeout).await.map(Arc::new) };
        shared.get_or_init(open).await.clone()
    }

    fn turns(&self, server: &Arc<str>) -> Arc<Semaphore> {
        let mut turns = self.turns.lock().unwrap();
        turns.entry(server.clone()).or_insert_with(|| Arc::new(Semaphore::new(CALLS_A_SERVER))).clone()
    }
}

#[async_trait]
impl Store for HBase {
    async fn write(&self, mutations: &[&Mutation], send_by: Instant) -> Vec<Outcome> {
        self.write_all(mutations, send_by).await
    }

    async fn get(&self, target: &Target, keys: &[&[u8]]) -> Result<Vec<StoredRow>> {
        self.get_all(target, keys).await
    }

    async fn scan(&self, target: &Target, scan: &Scan) -> Result<Page> {
        self.scan_page(target, scan).await
    }

    async fn compare_and_set(
        &self,
        target: &Target,
        row: &[u8],
        qualifier: &[u8],
        expected: Option<&[u8]>,
        value: &[u8],
    ) -> Result<bool> {
        let put = put_now(target, row, qualifier, value);
        // To HBase, equal to the empty value means that there is no cell.
        let comparable = proto::BytesField { value: expected.unwrap_or_default().into() };
        let comparator = proto::BinaryComparator { comparable }.encode_to_vec();
        let condition = proto::Condition {
            row: row.into(),
            family: target.family.clone().into(),
            qualifier: qualifier.into(),
            compare_type: proto::EQUAL,
            comparator: proto::Pair::new("org.apache.hadoop.hbase.filter.BinaryComparator", comparator),
        };
        let regions = self.regions(&target.table).await?;
        let swap = async {
            let (region, mut block) = (regions.holding(row)?, Vec::new());
            let mutation = proto::MutationProto { row: Some(row.into()), ..multi::mutation(&put, &mut block) };
            let request = proto::MutateRequest { region: region.specifier(), mutation, condition };
            let connection = self.connection(&region.server, CLIENT_SERVICE).await?;
            let send_by = Instant::now() + self.cluster.timeout;
            let reply = connection.send::<proto::MutateResponse>("Mutate", &request, block, send_by).await?;
            reply.message.processed.ok_or_else(|| Fault::malformed(&region.server))
        };
        swap.await.map_err(|fault| regions.noting(fault).error)
    }

    fn landing_window(&self) -> Duration {
        connection::landing_window(self.cluster.timeout)
    }
}
