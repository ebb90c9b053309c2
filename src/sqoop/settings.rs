//! All of a config but its route, by dotted names.

use super::properties::Properties;
use super::refuse;
use crate::halt::{Halt, Result};
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use toml::{Table, Value};

const SECTIONS: [&str; 3] = ["source", "hbase", "snapshot"];

#[derive(Clone, Default)]
pub struct Settings {
    values: BTreeMap<String, Value>,
    /// Where relative paths start.
    pub folder: PathBuf,
}

/// JSON's strings are TOML's, but for one control character.
pub(super) fn string(text: &str) -> String {
    serde_json::Value::from(text).to_string().replace('\x7f', "\\u007f")
}

impl Settings {
    /// Those of a config's file, and over them the properties that start with `orcaferry.`.
    pub(super) fn given(config: Option<&Path>, properties: &Properties) -> Result<Self> {
        let mut settings = Self::default();
        if let Some(path) = config {
            let unread = |why: &dyn std::fmt::Display| Halt::Usage(format!("cannot read {}: {why}", path.display()));
            let text = std::fs::read_to_string(path).map_err(|why| unread(&why))?;
            let mut file: Table = text.parse().map_err(|why: toml::de::Error| unread(&why.message()))?;
            SECTIONS
                .into_iter()
                .filter_map(|name| file.remove_entry(name))
                .for_each(|(name, it)| settings.add(name, it));
            settings.folder = path.parent().unwrap_or(Path::new("")).to_owned();
        }
        for (name, value) in &properties.given {
            let Some(setting) = name.strip_prefix("orcaferry.") else { continue };
            let is_plain = setting.chars().all(|c| c.is_ascii_lowercase() || "._".contains(c));
            if !is_plain || !setting.split_once('.').is_some_and(|(section, _)| SECTIONS.contains(&section)) {
                return refuse(format!(
                    "{name} is no setting of [source], [hbase] or [snapshot], as in orcaferry.hbase.url"
                ));
            }
            settings.add(setting.to_owned(), value.parse().map_or_else(|_| value.as_str().into(), Value::Integer));
        }
        Ok(settings)
    }

    fn add(&mut self, name: String, value: Value) {
        match value {
            Value::Table(table) => table.into_iter().for_each(|(key, value)| self.add(format!("{name}.{key}"), value)),
            value => drop(self.values.insert(name, value)),
        }
    }

    pub fn text(&self, name: &str) -> Option<&str> {
        self.values.get(name)?.as_str()
    }

    pub fn set(&mut self, name: &str, text: impl AsRef<str>) {
        self.add(name.to_owned(), text.as_ref().into());
    }

    pub(super) fn or_set(&mut self, name: &str, text: impl AsRef<str>) {
        self.values.entry(name.to_owned()).or_insert_with(|| text.as_ref().into());
    }

    pub(super) fn or_count(&mut self, name: &str, count: u32) {
        self.values.entry(name.to_owned()).or_insert(Value::Integer(count.into()));
    }

    /// With all that is below it.
    pub(super) fn remove(&mut self, name: &str) {
        self.values.retain(|known, _| known != name && !known.starts_with(&format!("{name}.")));
    }

    pub fn toml(&self) -> String {
        let lines = |start: &str| -> String {
            let own = self.values.iter().filter_map(|(name, value)| Some((name.strip_prefix(start)?, value)));
            let line = |(name, value): (&str, &Value)| match value {
                Value::String(text) => format!("{name} = {}\n", string(text)),
                other => format!("{name} = {}\n", serde_json::json!(other)),
            };
            own.filter(|(name, _)| !start.is_empty() || !name.contains('.')).map(line).collect()
        };
        let sections = SECTIONS.map(|name| (name, lines(&format!("{name}."))));
        let filled = sections.into_iter().filter(|(_, lines)| !lines.is_empty());
        filled.fold(lines(""), |text, (name, lines)| format!("{text}\n[{name}]\n{lines}"))
    }
}
