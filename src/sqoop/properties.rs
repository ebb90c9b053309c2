//! Hadoop's properties, as Sqoop would see them.

use super::{Flags, refuse};
use crate::halt::{Halt, Result};
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

/// Each with the only value that leaves the cells as they are by default.
const FIXED: [(&str, &str); 4] = [
    ("sqoop.hbase.insert.put.transformer.class", "org.apache.sqoop.hbase.ToStringPutTransformer"),
    ("sqoop.bigdecimal.format.string", "true"),
    ("oracle.jdbc.mapDateToTimestamp", "true"),
    ("org.apache.sqoop.credentials.loader.class", "org.apache.sqoop.util.password.FilePasswordLoader"),
];

#[derive(Default)]
pub(super) struct Properties {
    /// From the files that are installed on this host.
    site: BTreeMap<String, String>,
    /// From the command line.
    pub given: BTreeMap<String, String>,
    /// The folder of `hbase-site.xml`.
    pub hbase_folder: Option<PathBuf>,
}

/// The folder that `NAME_CONF_DIR` names, or else the one below `NAME_HOME`.
fn folder(name: &str, below_home: &str) -> Option<PathBuf> {
    let variable = |end| std::env::var_os(format!("{name}_{end}")).filter(|it| !it.is_empty()).map(PathBuf::from);
    variable("CONF_DIR").or_else(|| Some(variable("HOME")?.join(below_home)))
}

fn read(path: &Path) -> Result<Vec<(String, String)>> {
    let unread = |why: &dyn std::fmt::Display| Halt::Usage(format!("cannot read {} as XML: {why}", path.display()));
    let text = std::fs::read_to_string(path).map_err(|why| unread(&why))?;
    let document = roxmltree::Document::parse(&text).map_err(|why| unread(&why))?;
    let pair = |property: roxmltree::Node| {
        let part = |name| Some(property.children().find(|node| node.has_tag_name(name))?.text()?.trim().to_owned());
        part("name").zip(part("value"))
    };
    Ok(document.descendants().filter(|node| node.has_tag_name("property")).filter_map(pair).collect())
}

impl Properties {
    pub fn gather(flags: &Flags) -> Result<Self> {
        let (mut properties, hbase) = (Self::default(), folder("HBASE", "conf"));
        let files = [
            (hbase.clone(), "core-site.xml"),
            (folder("HADOOP", "etc/hadoop"), "core-site.xml"),
            (hbase.clone(), "hbase-site.xml"),
            (folder("SQOOP", "conf"), "sqoop-site.xml"),
        ];
        for path in files.into_iter().filter_map(|(folder, name)| Some(folder?.join(name))).filter(|it| it.exists()) {
            properties.site.extend(read(&path)?);
        }
        properties.hbase_folder = hbase.filter(|folder| folder.join("hbase-site.xml").exists());
        properties.given.extend(flags.get("conf").map(|path| read(Path::new(path))).transpose()?.unwrap_or_default());
        properties.given.extend(flags.get("fs").map(|url| ("fs.defaultFS".into(), url.into())));
        properties.given.extend(flags.properties.iter().cloned());
        for (name, usual) in FIXED {
            if properties.get(name).is_some_and(|value| !value.eq_ignore_ascii_case(usual)) {
                return refuse(format!("the property {name} is supported only as {usual}: take it out"));
            }
        }
        Ok(properties)
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        self.given.get(name).or(self.site.get(name)).map(|value| value.trim()).filter(|value| !value.is_empty())
    }

    pub fn is_on(&self, name: &str) -> bool {
        self.get(name).is_some_and(|value| value.eq_ignore_ascii_case("true"))
    }

    /// The session's zone, under a name that the zone database has.
    pub fn zone(&self) -> Result<String> {
        let zone = self.get("oracle.sessionTimeZone").unwrap_or("UTC");
        let hours = zone.strip_prefix("GMT").and_then(|offset| offset.trim_end_matches(":00").parse::<i8>().ok());
        // The database counts these westwards.
        let name = hours.map_or(zone.to_owned(), |hours| format!("Etc/GMT{:+}", -i16::from(hours)));
        match jiff::tz::TimeZone::get(&name) {
            Ok(_) => Ok(name),
            Err(_) => refuse(format!(
                "oracle.sessionTimeZone is no time zone: write a name such as Asia/Shanghai, not {zone}"
            )),
        }
    }
}
