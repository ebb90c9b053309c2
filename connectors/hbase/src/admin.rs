//! Tables and namespaces, through the master.

use crate::connection::{Connection, Reply};
use crate::errors::{Fault, answered, class_of};
use crate::proto::{self, ColumnFamilySchema, Pair, Procedure, ProcedureResult, TableName};
use crate::{HBase, MASTER_SERVICE, family, registry};
use async_trait::async_trait;
use orcaferry_api::{Admin, Family, Result, System, Table, Versioning};
use prost::Message;
use std::sync::Arc;
use std::time::Duration;

impl HBase {
    async fn master(&self) -> Result<Arc<Connection>> {
        self.connection(&registry::server(&self.cluster, registry::MASTER).await?, MASTER_SERVICE).await
    }
}

#[async_trait]
impl Admin for HBase {
    async fn describe(&self, table: &str) -> Result<Option<Table>> {
        let Some(families) = families(&*self.master().await?, table).await? else { return Ok(None) };
        self.forget(table);
        // The splits only spread work, so a table that is disabled can be described without them.
        let regions = self.regions(table).await;
        let splits = regions
            .iter()
            .flat_map(|regions| &regions.all)
            .map(|region| region.start.to_vec())
            .filter(|start| !start.is_empty())
            .collect();
        Ok(Some(Table { name: table.to_owned(), families, splits }))
    }

    /// HBase 1 stores the attribute like any that it does not know.
    async fn versioning(&self) -> Result<Versioning> {
        let request = proto::ClusterStatusRequest { option: proto::ONLY_THE_VERSION };
        let reply: Reply<proto::ClusterStatusResponse> =
            self.master().await?.call("GetClusterStatus", &request).await?;
        let old = [b"0.", b"1."].iter().any(|start| reply.message.status.version.value.starts_with(*start));
        Ok(if old { Versioning::Lacking } else { Versioning::Shown })
    }

    async fn remove(&self, table: &str) -> Result<()> {
        let (master, request) = (self.master().await?, proto::TableRequest { table_name: TableName::parse(table) });
        if families(&master, table).await?.is_some() {
            procedure(&master, "DisableTable", &request, "TableNotEnabledException").await?;
            procedure(&master, "DeleteTable", &request, "TableNotFoundException").await?;
        }
        self.forget(table);
        Ok(())
    }

    async fn create(&self, table: &Table) -> Result<()> {
        let (master, table_name) = (self.master().await?, TableName::parse(&table.name));
        if let Some(present) = families(&master, &table.name).await? {
            for family in table.families.iter().filter(|family| present.iter().all(|one| one.name != family.name)) {
                let request = proto::AddColumnRequest { table_name: table_name.clone(), family: schema(family) };
                procedure(&master, "AddColumn", &request, "InvalidFamilyOperationException").await?;
                // HBase 1 answers before the regions have reopened with the family.
                let (table, is_old) = (
                    proto::TableRequest { table_name: table_name.clone() },
                    self.versioning().await? == Versioning::Lacking,
                );
                while is_old
                    && master.call::<proto::AlterStatus>("GetSchemaAlterStatus", &table).await?.message.regions_left > 0
                {
                    tokio::time::sleep(Duration::from_millis(100)).await;
                }
            }
            return Ok(());
        }
        // Creating a namespace takes more rights than creating a table in one, so it is tried only when needed.
        let namespace = proto::BytesField { value: table_name.namespace.clone() };
        match master.call::<()>("GetNamespaceDescriptor", &namespace).await {
            Err(fault) if fault.class == "NamespaceNotFoundException" => {
                let request = proto::CreateNamespaceRequest { descriptor: namespace };
                procedure(&master, "CreateNamespace", &request, "NamespaceExistException").await?;
            }
            Err(fault) if fault.class != "AccessDeniedException" => return Err(fault.error),
            _ => {}
        }
        let table_schema =
            proto::TableSchema { table_name, column_families: table.families.iter().map(schema).collect() };
        let request = proto::CreateTableRequest { table_schema, split_keys: table.splits.clone() };
        procedure(&master, "CreateTable", &request, "TableExistsException").await.map_err(|error| {
            match table.families.iter().find_map(|family| family.compression).filter(|_| error.kind == "refused") {
                Some(codec) => System::HBase
                    .refused(format!("{error}. If HBase lacks {}, choose another [hbase] compression", codec.word())),
                None => error,
            }
        })
    }
}

async fn families(master: &Connection, table: &str) -> Result<Option<Vec<Family>>> {
    let request = proto::GetTableDescriptorsRequest { table_names: vec![TableName::parse(table)] };
    let mut reply: Reply<proto::GetTableDescriptorsResponse> = match master.call("GetTableDescriptors", &request).await
    {
        Err(fault) if ["TableNotFoundException", "NamespaceNotFoundException"].contains(&&*fault.class) => {
            return Ok(None);
        }
        other => other?,
    };
    Ok(reply.message.table_schema.pop().map(|schema| schema.column_families.iter().map(family).collect()))
}

fn family(schema: &ColumnFamilySchema) -> Family {
    family::read(&schema.name, |name| {
        let pair = schema.attributes.iter().find(|pair| pair.name == name.as_bytes())?;
        String::from_utf8(pair.value.to_vec()).ok()
    })
}

fn schema(family: &Family) -> ColumnFamilySchema {
    let attributes = family::attributes(family).map(|(name, value)| Pair::new(name, value)).collect();
    ColumnFamilySchema { name: family.name.clone().into(), attributes }
}

/// Starts a procedure and waits for its end. `already` is the exception that says someone else has done the same.
async fn procedure(master: &Connection, method: &str, request: &impl Message, already: &str) -> Result<()> {
    let started: Procedure = match master.call(method, request).await {
        Err(Fault { class, .. }) if class == already => return Ok(()),
        other => other?.message,
    };
    while !has_ended(&started, master.call("getProcedureResult", &started).await?.message, method, already)? {
        tokio::time::sleep(Duration::from_millis(50)).await;
    }
    Ok(())
}

fn has_ended(started: &Procedure, result: ProcedureResult, method: &str, already: &str) -> Result<bool> {
    match result.exception.as_ref().map(|exception| class_of(&exception.generic.class_name)) {
        // Its text names regions, and so row keys.
        Some(class) if class != already => {
            Err(System::HBase.refused(format!("{} to {method}: see the master's log", answered("the master", class))))
        }
        // HBase 1 gives no number for what it does at once.
        None if result.state == proto::PROCEDURE_NOT_FOUND && started.proc_id != 0 => {
            Err(System::HBase.unreachable(format!("HBase's master no longer knows how its {method} ended")))
        }
        _ => Ok(result.state != proto::PROCEDURE_RUNNING),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fuzz::{self, PHONE};
    use orcaferry_api::Next;

    fn ended(proc_id: u64, result: ProcedureResult) -> Result<bool> {
        has_ended(&Procedure { proc_id }, result, "CreateTable", "TableExistsException")
    }

    #[test]
    fn a_procedure_that_the_master_forgot_is_not_done() {
        assert_eq!(ended(7, ProcedureResult::default()).unwrap_err().next, Next::Retry);
        assert!(ended(0, ProcedureResult::default()).unwrap());
    }

    #[test]
    fn fuzzed_replies_of_the_master_name_no_row() {
        let field = |number: u8, bytes: &[u8]| [&[number << 3 | 2, bytes.len() as u8], bytes].concat();
        let generic = [field(1, b"a.TableExistsException"), field(2, PHONE.as_bytes())].concat();
        fuzz::run(30_000, &[[vec![8, 2], field(5, &field(2, &generic))].concat()], |input| {
            let result = ProcedureResult::decode(input).map_err(|why| why.to_string())?;
            ended(7, result).map(drop).map_err(|error| error.to_string())
        });
        let kept = Family { name: "f".into(), new_version_behavior: true, ttl_seconds: Some(9), ..Family::default() };
        fuzz::run(30_000, &[schema(&kept).encode_to_vec()], |input| {
            ColumnFamilySchema::decode(input).map(|schema| drop(family(&schema))).map_err(|why| why.to_string())
        });
    }
}
