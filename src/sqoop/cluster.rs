//! Where HBase is, and where a bulk load's files go.

use super::properties::Properties;
use super::{Flags, Settings, refuse};
use crate::halt::Result;

const QUORUM: &str = "hbase.zookeeper.quorum";
const PORT: &str = "hbase.zookeeper.property.clientPort";
const PARENT: &str = "zookeeper.znode.parent";

/// Fills in what orcaferry's own settings leave open.
pub(super) fn locate(settings: &mut Settings, flags: &Flags, properties: &Properties) -> Result<()> {
    if [QUORUM, PORT, PARENT].iter().any(|&name| properties.given.contains_key(name)) {
        properties.get(QUORUM).iter().for_each(|quorum| settings.or_set("hbase.url", url(quorum, properties)));
    }
    let is_local = settings.text("hbase.url").is_some_and(|url| url.starts_with("local:"));
    if let Some(folder) = properties.hbase_folder.as_ref().filter(|_| !is_local) {
        settings.or_set("hbase.conf_dir", folder.to_string_lossy());
    }
    if settings.text("hbase.url").is_none() && settings.text("hbase.conf_dir").is_none() {
        return refuse(format!(
            "no cluster is named: set HBASE_CONF_DIR to the folder of hbase-site.xml, or pass -D {QUORUM}=HOSTS"
        ));
    }
    if properties.given.get("hbase.security.authentication").is_some_and(|way| way.eq_ignore_ascii_case("kerberos")) {
        settings
            .or_set("hbase.kerberos.protection", properties.get("hbase.rpc.protection").unwrap_or("authentication"));
        let service = properties.given.get("hbase.regionserver.kerberos.principal");
        service.iter().for_each(|service| settings.or_set("hbase.kerberos.service", service));
    }
    let is_native = settings.text("hbase.url").is_none_or(|url| url.starts_with("hbase:"));
    if let Some(folder) = staging(flags, properties).filter(|_| is_native && flags.has("hbase-bulkload")) {
        settings.or_set("hbase.staging", folder);
    }
    Ok(())
}

fn url(quorum: &str, properties: &Properties) -> String {
    let port = properties.get(PORT).unwrap_or("2181");
    let member = |host: &str| if host.contains(':') { host.to_owned() } else { format!("{host}:{port}") };
    let members: Vec<String> = quorum.split(',').map(str::trim).map(member).collect();
    format!("hbase://{}{}", members.join(","), properties.get(PARENT).unwrap_or("/hbase"))
}

/// `None` if nothing says which file system HBase reads.
fn staging(flags: &Flags, properties: &Properties) -> Option<String> {
    let folder = flags.get("target-dir").or(flags.get("warehouse-dir")).unwrap_or("orcaferry");
    let folder = folder.strip_prefix("hdfs://").filter(|path| path.starts_with('/')).unwrap_or(folder);
    if folder.contains("://") {
        return Some(folder.to_owned());
    }
    let named =
        ["fs.defaultFS", "fs.default.name", "hbase.rootdir"].into_iter().filter_map(|name| properties.get(name));
    let (scheme, rest) = named.filter_map(|url| url.split_once("://")).find(|(scheme, _)| *scheme != "file")?;
    let user = ["HADOOP_USER_NAME", "USER"].into_iter().find_map(|name| std::env::var(name).ok());
    let home = match user {
        _ if folder.starts_with('/') => String::new(),
        Some(user) => format!("/user/{user}/"),
        None => "/tmp/".into(),
    };
    Some(format!("{scheme}://{}{home}{folder}", rest.split('/').next()?))
}
