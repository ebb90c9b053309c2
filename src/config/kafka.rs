//! The `[kafka]` section.

use super::reader::Section;
use super::{CaptureKind, Secret, SourceSettings, SourceUrl, TreeSpec, parse};
use crate::mapping::{Following, Route, Subscription};
use orcaferry_kafka::{Binary, Client, Decimals, Decoding, Format, Times};
use secrecy::SecretString;
use std::collections::BTreeSet;
use std::path::Path;
use std::time::Duration;

#[derive(Debug)]
pub struct KafkaSettings {
    pub brokers: String,
    pub topics: Vec<String>,
    heartbeats: Option<Vec<String>>,
    /// Without its registry, whose password is read only when it is needed.
    pub decoding: Decoding,
    /// Whether the producer is said to send every column of a row that changes.
    whole_images: bool,
    pub registry: Option<String>,
    pub registry_login: Option<(String, Secret)>,
    pub properties: Vec<(String, Property)>,
    pub timeout: Duration,
    pub delay: Duration,
}

#[derive(Debug)]
pub enum Property {
    Written(SecretString),
    Elsewhere(Secret),
}

pub(super) fn section(mut section: Section, folder: &Path) -> Option<KafkaSettings> {
    if !section.is_present() {
        return None;
    }
    section.require("brokers", "\"k1:9092,k2:9092\"");
    section.require("format", "\"debezium-json\"");
    let brokers: Vec<String> = section.texts("brokers").into_iter().map(|broker| broker.value).collect();
    if section.has("brokers") && brokers.iter().all(|broker| broker.trim().is_empty()) {
        section.complain(&section.span, "`brokers` must name at least one HOST:PORT");
    }
    let format = section.choice("format", Format::WORDS);
    let registry = section.parsed("registry", |url| match url.split_once("://") {
        _ if url.contains('@') => {
            Err("the url must not hold a login: set `registry_user` and `registry_password`".into())
        }
        Some(("http" | "https", _)) => Ok(url.to_owned()),
        _ => Err("`registry` is a url, such as \"http://registry:8081\"".to_owned()),
    });
    if format == Some(Format::DebeziumAvro) {
        section.require("registry", "\"http://registry:8081\"");
    }
    if section.has("registry_user") || section.has("registry_password") {
        section.require("registry_user", "\"ferry\"");
        section.require("registry_password", "{ env = \"REGISTRY_PASSWORD\" }");
    }
    let user = section.text("registry_user").map(|user| user.value);
    let registry_login = user.zip(parse::secret(&mut section, "registry_password", folder));
    let flattened = section.flag("flattened");
    let debezium = format.is_none_or(is_debezium);
    if flattened && !debezium {
        section.complain(&section.span, "only Debezium's formats can be `flattened`");
    }
    let decoding = Decoding {
        format: format.unwrap_or(Format::DebeziumJson),
        flattened,
        decimals: section.choice("decimals", Decimals::WORDS),
        times: section.choice("times", Times::WORDS),
        binary: section.choice("binary", Binary::WORDS),
        placeholder: section.text("placeholder").map(|text| text.value),
        registry: None,
    };
    let mut properties = Vec::new();
    flatten(section.section("properties", "[kafka.properties]", "a table"), "", folder, &mut properties);
    Some(KafkaSettings {
        brokers: brokers.join(","),
        topics: topics(&mut section, "topics").unwrap_or_default(),
        heartbeats: topics(&mut section, "heartbeats"),
        decoding,
        whole_images: section.choice("images", &[("whole", true), ("partial", false)]).unwrap_or(debezium),
        registry: registry.map(|url| url.value),
        registry_login,
        properties,
        timeout: section.duration("timeout", Duration::from_secs(1)).unwrap_or(Duration::from_secs(10)),
        delay: section.duration("delay", Duration::ZERO).unwrap_or(Duration::from_secs(5)),
    })
}

fn is_debezium(format: Format) -> bool {
    matches!(format, Format::DebeziumJson | Format::DebeziumAvro)
}

pub(super) fn topics(section: &mut Section, key: &'static str) -> Option<Vec<String>> {
    let mut names = BTreeSet::new();
    for name in section.texts(key) {
        let is_legal = |c: char| c.is_ascii_alphanumeric() || "._-".contains(c);
        if !(1..=249).contains(&name.value.len()) || !name.value.chars().all(is_legal) {
            section.complain(
                &name.span,
                "a topic's name is letters, digits, `.`, `_` and `-`: list each, with no pattern",
            );
        }
        names.insert(name.value);
    }
    section.has(key).then(|| names.into_iter().collect())
}

/// A name with dots that is not in quotes is, to TOML, tables within tables.
fn flatten(mut section: Section, before: &str, folder: &Path, properties: &mut Vec<(String, Property)>) {
    for key in section.keys() {
        let name = format!("{before}{}", key.value);
        if Client::RESERVED.contains(&name.as_str()) {
            section.complain(
                &key.span,
                format!("orcaferry sets `{name}` itself, so that no change is lost: leave it out"),
            );
        }
        if let Some(value) = section.scalar(key.value) {
            properties.push((name, Property::Written(value.into())));
            continue;
        }
        let mut inner = section.section(key.value, "[kafka.properties]", "text, or { env = \"NAME\" }");
        match parse::place_of_secret(&mut inner, folder) {
            Some(secret) => properties.push((name, Property::Elsewhere(secret))),
            None => flatten(inner, &format!("{name}."), folder, properties),
        }
    }
}

/// How a tree is followed, once its routes are bound.
pub(super) fn following(
    kafka: Option<&KafkaSettings>,
    source: &SourceSettings,
    spec: &TreeSpec,
    root: &Route,
) -> Following {
    let kafka = match (spec.capture, kafka) {
        (CaptureKind::Kafka, Some(kafka)) => kafka,
        (CaptureKind::Trigger, _) => return Following::Triggers,
        _ => return Following::Nothing,
    };
    // Only Debezium sends a change of the primary key as a delete and an insert, each on its own key's partition.
    let enveloped = is_debezium(kafka.decoding.format) && !kafka.decoding.flattened;
    let prefixes =
        spec.topics.iter().filter(|_| is_debezium(kafka.decoding.format)).filter_map(|topic| topic.split_once('.'));
    let usual = prefixes.map(|(prefix, _)| format!("__debezium-heartbeat.{prefix}"));
    let heartbeats: BTreeSet<String> = kafka.heartbeats.clone().map_or_else(|| usual.collect(), BTreeSet::from_iter);
    let copied = !matches!(source.url, SourceUrl::Ddl { .. });
    Following::Topics(Subscription {
        topics: spec.topics.clone(),
        heartbeats: heartbeats.into_iter().filter(|topic| !spec.topics.contains(topic)).collect(),
        mirrored: !(enveloped && kafka.whole_images && root.can_be_flat() && (copied || root.describes_itself())),
        copied,
        invents_values: enveloped && !kafka.whole_images,
        moves_keys: !is_debezium(kafka.decoding.format),
        needs_all_columns: is_debezium(kafka.decoding.format) && (kafka.whole_images || kafka.decoding.flattened),
    })
}
