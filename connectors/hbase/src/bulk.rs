//! Has region servers take over files that are in the staging folder.

use crate::errors::{Effect, Fault};
use crate::hfile::HFile;
use crate::proto::{self, Pair, RegionSpecifier, TableName};
use crate::{CLIENT_SERVICE, HBase};
use async_trait::async_trait;
use bytes::Bytes;
use futures::stream::BoxStream;
use orcaferry_api::{Bulk, Compression, Encoder, Family, Loaded, Next, Result, StagedFile, Ticket};
use prost::Message;

/// A load flushes the region first, and copies the file if it is on another file system.
const LOAD_PATIENCE: u32 = 30;

impl HBase {
    /// A call about a table, which any of its regions answers.
    async fn ask_table<R: Message, T: Message + Default>(
        &self,
        table: &str,
        method: &str,
        request: impl FnOnce(RegionSpecifier) -> R,
    ) -> Result<T> {
        let regions = self.regions(table).await?;
        let ask = async {
            let region = regions.holding(b"")?;
            self.connection(&region.server, CLIENT_SERVICE).await?.call(method, &request(region.specifier())).await
        };
        ask.await.map(|reply| reply.message).map_err(|fault| regions.noting(fault).error)
    }
}

#[async_trait]
impl Bulk for HBase {
    fn encoder(&self, family: &Family, compression: Option<Compression>) -> Box<dyn Encoder> {
        Box::new(HFile::new(&family.name, compression.or(family.compression).unwrap_or(Compression::None)))
    }

    async fn upload(&self, path: &str, bytes: BoxStream<'static, Bytes>) -> Result<()> {
        self.staging.write(path, bytes).await
    }

    async fn ticket(&self, table: &str) -> Result<Ticket> {
        let request = |region| proto::PrepareBulkLoadRequest { table_name: TableName::parse(table), region };
        let prepared: proto::PrepareBulkLoadResponse = self.ask_table(table, "PrepareBulkLoad", request).await?;
        Ok(Ticket { table: table.to_owned(), token: prepared.bulk_token })
    }

    async fn load(&self, file: &StagedFile, ticket: &Ticket) -> Result<Loaded> {
        let regions = self.regions(&file.target.table).await?;
        let region = regions.holding(&file.first)?;
        if !region.ends_after(&file.last) {
            self.staging.remove(&file.path).await?;
            return Ok(Loaded::Misfit);
        }
        if !self.staging.exists(&file.path).await? {
            return Ok(Loaded::Gone);
        }
        // Without a sequence number the file would count as older than every marker, under NEW_VERSION_BEHAVIOR too.
        let request = proto::BulkLoadRequest {
            region: region.specifier(),
            family_path: Pair::new(&file.target.family, file.path.as_str()),
            assign_seq_num: true,
            fs_token: self.staging.delegation(&file.path).await?,
            bulk_token: ticket.token.clone(),
        };
        let load = async {
            let connection =
                self.connection_with(&region.server, CLIENT_SERVICE, self.cluster.timeout * LOAD_PATIENCE).await?;
            connection.call::<proto::BulkLoadResponse>("BulkLoadHFile", &request).await
        };
        let said = match load.await {
            Ok(reply) if reply.message.loaded => return Ok(Loaded::Yes),
            Ok(_) => "did not load it".to_owned(),
            Err(Fault { effect: Effect::Unknown(_), class, .. }) if !class.is_empty() => format!("answered {class}"),
            Err(fault) => return Err(regions.noting(fault).error),
        };
        // The server gives one answer for every cause, a region that is closing to split among them.
        regions.outdate();
        Ok(Loaded::Refused(format!("HBase at {} {said}", region.server)))
    }

    /// The folder goes first: a server moves a file from there into the ticket's folder, and from that into the region.
    async fn clear(&self, folder: &str, tickets: &[Ticket]) -> Result<()> {
        self.staging.remove(folder).await?;
        for Ticket { table, token } in tickets {
            let request = |region| proto::CleanupBulkLoadRequest { bulk_token: token.clone(), region };
            match self.ask_table::<_, ()>(table, "CleanupBulkLoad", request).await {
                // The table is gone, so nothing can be loaded into it.
                Err(error)
                    if error.next == Next::Stop
                        && self.regions(table).await.is_err_and(|error| error.next == Next::Stop) => {}
                cleaned => cleaned?,
            }
        }
        Ok(())
    }
}
