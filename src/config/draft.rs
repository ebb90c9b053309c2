//! One `[[route]]` as it is written.

use super::forest::{Around, in_namespace};
use super::parse::word;
use super::reader::Section;
use super::{At, CaptureKind, Pairs, Settings, SourceUrl, changes, kafka};
use crate::mapping::{Condition, Encoding, Template};
use crate::state;
use orcaferry_api::TableName;
use std::sync::Arc;

/// What is wrong has been reported, and is `None`.
pub(super) struct Draft<'a> {
    pub section: Section<'a>,
    pub source: Option<At<(String, TableName)>>,
    pub parent: Option<At<(String, TableName)>>,
    pub on: Option<At<Pairs>>,
    pub table: Option<String>,
    pub family: Option<String>,
    pub key: Option<At<Template>>,
    pub prefix: Option<At<Template>>,
    pub keeps: Option<bool>,
    pub capture: Option<CaptureKind>,
    pub topics: Option<Vec<String>>,
    pub own: Settings,
}

pub(super) fn draft<'a>(mut section: Section<'a>, Around { namespace, source, .. }: Around) -> Draft<'a> {
    let sqlite = matches!(source, Some(SourceUrl::Sqlite(_)));
    let source_name = |text: &str| match TableName::parse(text) {
        Some(TableName { owner: Some(_), name }) if sqlite => {
            Err(format!("SQLite's tables have no schema: write \"{name}\""))
        }
        Some(table) => Ok((text.trim().to_owned(), table)),
        None => Err("a source is TABLE or SCHEMA.TABLE".to_owned()),
    };
    let is_child = section.has("parent");
    section.require("source", "\"APP.TRADE\"");
    if !is_child {
        section.require("table", "\"trade\"");
        section.require("family", "\"biz\"");
        section.require("key", "\"{MOBILE|reverse}_{ID}\"");
    }
    let link = "{ TRADE_ID = \"ID\" }, with the child's column first";
    let mut parent = section.section(
        "parent",
        "`parent`",
        "a table, such as { source = \"APP.TRADE\", on = { TRADE_ID = \"ID\" } }",
    );
    if parent.is_present() {
        parent.require("source", "\"APP.TRADE\"");
        parent.require("on", link);
    }
    let key = |text: &str| match (Template::parse(text)?, is_child) {
        (template, true) if !template.after_parent && template.columns().next().is_none_or(|(_, theirs)| !theirs) => {
            Err("a child's key must start with {parent}, or with a column of its parent's such as {parent.MOBILE}"
                .into())
        }
        (template, false) if template.needs_parent() => Err("{parent} needs a `parent`".into()),
        (template, _) => Ok(template),
    };
    let prefix = |text: &str| match Template::parse(text)? {
        template if template.after_parent => Err("{parent} belongs in the key, not in a prefix".into()),
        template if template.needs_parent() && !is_child => Err("{parent} needs a `parent`".into()),
        template => Ok(template),
    };
    let feeds = [("kafka", CaptureKind::Kafka), ("trigger", CaptureKind::Trigger), ("none", CaptureKind::None)];
    let named = section.parsed("source", source_name);
    Draft {
        own: settings(&mut section, named.as_ref().map(|named| &named.value.1)),
        source: named,
        parent: parent.parsed("source", source_name),
        on: parent.pairs("on", link),
        table: section.parsed("table", |table| target_table(table, namespace)).map(|table| table.value),
        family: section.parsed("family", |family| word(family, "a family", "_-.", 127)).map(|family| family.value),
        key: section.parsed("key", key),
        prefix: section.parsed("prefix", prefix),
        keeps: section.choice("deletes", &[("erase", false), ("keep", true)]),
        capture: section.choice("capture", &feeds),
        topics: kafka::topics(&mut section, "topics"),
        section,
    }
}

fn settings(section: &mut Section, table: Option<&TableName>) -> Settings {
    let fallback = |text: &str| match Template::parse(text)? {
        template if template.needs_parent() => Err("a fallback key is for rows with no parent too: take it out".into()),
        template => Ok(template),
    };
    let columns = section.texts("columns");
    let mut forms = section.section("bytes", "`bytes`", "a table, such as { ID = \"long\" }");
    let mut bytes = Vec::new();
    for column in forms.keys() {
        let encoding = forms.choice(column.value, &Encoding::WORDS);
        bytes.extend(encoding.map(|encoding| (At { value: column.value.to_owned(), span: column.span }, encoding)));
    }
    Settings {
        changes: changes::section(section, table),
        fallback: section.parsed("fallback_key", fallback),
        checked: section.flag("checked"),
        cell_time: section.text("cell_time"),
        columns: section.has("columns").then_some(columns),
        exclude: section.texts("exclude"),
        identity: section.texts("identity"),
        condition: section.parsed("where", |text| Condition::parse(text).map(Arc::new)),
        encoding: section.choice("encoding", &Encoding::WORDS[..2]).unwrap_or_default(),
        bytes,
        append_only: section.flag("append_only"),
        query: section.text("query").map(|query| query.value),
    }
}

fn target_table(text: &str, namespace: Option<&str>) -> Result<String, String> {
    let (namespace, table) = match text.split_once(':') {
        // A rehearsal's namespace must not be escaped by one route.
        Some(_) if namespace.is_some() => {
            return Err("[hbase] namespace holds every table: name this one without".into());
        }
        Some((own, table)) => (Some(word(own, "a namespace", "_", 128)?), table),
        None => (namespace.map(str::to_owned), text),
    };
    if table == state::TABLE || table.starts_with(state::MIRROR_TABLE_START) {
        return Err(format!("{table} holds orcaferry's own state: choose another name"));
    }
    Ok(in_namespace(namespace.as_deref(), &word(table, "a table's name", "_-.", 200)?))
}
