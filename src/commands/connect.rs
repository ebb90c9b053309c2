//! From a config to the connectors that it names.

use crate::config::{self, Access, Config, Property, SourceSettings, SourceUrl, StoreSettings, StoreUrl};
use crate::halt::{Halt, Result};
use crate::mapping::Layout;
use orcaferry_api::{Admin, Bulk, Schema, Store, TableName};
use orcaferry_embedded::{LocalStore, Sqlite};
use orcaferry_hbase::{Cluster, Gateway, HBase, Security, Tls};
use orcaferry_kafka::{Client, Decoding, Kafka, Registry};
use orcaferry_oracle::{Login, Logins, Oracle, ddl};
use orcaferry_sql::SqlSource;
use std::collections::BTreeMap;
use std::sync::Arc;

pub fn source(config: &Config) -> Result<Option<SqlSource>> {
    let settings = &config.source;
    let source = match &settings.url {
        SourceUrl::Ddl { .. } => return Ok(None),
        SourceUrl::Sqlite(path) => SqlSource::new(Sqlite { path: path.clone() }, &config.name, settings.sessions),
        SourceUrl::Oracle { user, address } => {
            SqlSource::new(oracle(settings, user, address)?, &config.name, settings.sessions)
        }
    };
    let routes = config.trees.iter().flat_map(|tree| &tree.routes);
    let existing = routes.clone().filter_map(|route| Some((route.table.clone(), route.own.changes.clone()?)));
    let queries = routes.filter_map(|route| Some((route.table.clone(), route.own.query.clone()?)));
    Ok(Some(source.with_existing(existing).with_queries(queries)))
}

pub fn oracle(settings: &SourceSettings, user: &str, address: &str) -> Result<Oracle> {
    let password = settings.password.as_ref().expect("the config requires one for Oracle").read("[source] password")?;
    let wallet = match &settings.wallet {
        Some((folder, secret)) => {
            Some((folder.clone(), secret.as_ref().map(|it| it.read("[source] wallet_password")).transpose()?))
        }
        None => None,
    };
    let login = Login {
        user: user.to_owned(),
        password,
        address: address.to_owned(),
        driver: settings.driver,
        wallet,
        timeout: settings.timeout,
    };
    Ok(Oracle::new(user, Logins::new(login)))
}

/// The layout by `[source] ddl`, if the config has that and no url.
pub fn declared_layout(config: &Config) -> Result<Option<Layout>> {
    let SourceUrl::Ddl { files, encoding } = &config.source.url else { return Ok(None) };
    let declared = ddl::read(files, encoding).map_err(|problems| Halt::Usage(problems.join("\n")))?;
    let mut schemas = BTreeMap::new();
    for table in config.trees.iter().flat_map(|tree| &tree.routes).map(|route| &route.table) {
        let named = |same: fn(&str, &str) -> bool| -> Vec<&Schema> {
            let owners =
                |theirs: &TableName| theirs.owner.as_ref().zip(table.owner.as_ref()).is_none_or(|(a, b)| same(a, b));
            declared.iter().filter(|schema| same(&schema.table.name, &table.name) && owners(&schema.table)).collect()
        };
        let found = Some(named(|a, b| a == b))
            .filter(|found| !found.is_empty())
            .unwrap_or_else(|| named(str::eq_ignore_ascii_case));
        match found[..] {
            [] => {}
            [schema] => {
                let name = TableName {
                    owner: schema.table.owner.clone().or(table.owner.clone()),
                    name: schema.table.name.clone(),
                };
                schemas.insert(table.clone(), Arc::new(Schema { table: name, ..schema.clone() }));
            }
            [one, other, ..] => {
                let (one, other) = (&one.table, &other.table);
                return Err(Halt::Usage(format!(
                    "{table} may be {one} or {other} of [source] ddl: name it with its schema"
                )));
            }
        }
    }
    config::resolve(config, &schemas).map(Some)
}

pub fn kafka(config: &Config) -> Result<Option<Kafka>> {
    let Some(settings) = &config.kafka else { return Ok(None) };
    let mut properties = Vec::new();
    for (name, property) in &settings.properties {
        properties.push((
            name.clone(),
            match property {
                Property::Written(value) => value.clone(),
                Property::Elsewhere(secret) => secret.read(&format!("Kafka property {name}"))?,
            },
        ));
    }
    let login = match &settings.registry_login {
        Some((user, password)) => Some((user.clone(), password.read("[kafka] registry_password")?)),
        None => None,
    };
    let decoding = Decoding {
        registry: settings.registry.clone().map(|url| Registry { url, login }),
        ..settings.decoding.clone()
    };
    let client = Client { brokers: settings.brokers.clone(), properties, timeout: settings.timeout };
    Kafka::new(client, decoding).map(Some).map_err(|error| Halt::Usage(error.to_string()))
}

pub type Stores = (Arc<dyn Store>, Arc<dyn Admin>, Option<Arc<dyn Bulk>>);

pub fn store(config: &Config) -> Result<Stores> {
    let StoreSettings { url, access: Access { kerberos, tls, conf_dir }, timeout, .. } = &config.store;
    let tls = tls
        .as_ref()
        .map(|files| Tls::read(&files.ca, files.own.as_ref().map(|(certificate, key)| (&**certificate, &**key))));
    let security = Security { kerberos: kerberos.clone(), tls: tls.transpose().map_err(Halt::Usage)? };
    Ok(match url {
        StoreUrl::Local(folder) => {
            let store = Arc::new(LocalStore::new(folder.clone()));
            (store.clone(), store, None)
        }
        StoreUrl::Thrift(gateways) => {
            let store = Arc::new(Gateway::new(gateways.clone(), security, *timeout));
            (store.clone(), store, None)
        }
        StoreUrl::Native { quorum, parent } => {
            let (quorum, parent, conf_dir) = (quorum.clone(), parent.clone(), conf_dir.clone());
            let store = Arc::new(HBase::new(Cluster { quorum, parent, timeout: *timeout, security, conf_dir }));
            (store.clone(), store.clone(), Some(store))
        }
    })
}
