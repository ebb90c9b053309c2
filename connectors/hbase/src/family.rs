//! A family's attributes, by HBase's names for them.

use orcaferry_api::{Compression, Family};

const NEW_VERSION_BEHAVIOR: &str = "NEW_VERSION_BEHAVIOR";
const ENCODING: &str = "DATA_BLOCK_ENCODING";

pub(crate) fn read(name: &[u8], attribute: impl Fn(&str) -> Option<String>) -> Family {
    Family {
        name: String::from_utf8_lossy(name).into(),
        new_version_behavior: attribute(NEW_VERSION_BEHAVIOR).is_some_and(|value| value.eq_ignore_ascii_case("true")),
        ttl_seconds: attribute("TTL").and_then(|ttl| ttl.parse().ok()).filter(|&ttl| ttl < i32::MAX as u64),
        compression: attribute("COMPRESSION")
            .and_then(|name| Compression::WORDS[1..].iter().find(|(word, _)| word.eq_ignore_ascii_case(&name)))
            .map(|(_, codec)| *codec),
        replicated: attribute("REPLICATION_SCOPE").is_some_and(|scope| scope != "0"),
        encoded: attribute(ENCODING).is_some_and(|name| name != "NONE"),
    }
}

pub(crate) fn attributes(family: &Family) -> impl Iterator<Item = (&'static str, String)> {
    let behavior = family.new_version_behavior.then(|| (NEW_VERSION_BEHAVIOR, "true".to_owned()));
    let ttl = family.ttl_seconds.map(|ttl| ("TTL", ttl.to_string()));
    let compression = family.compression.map(|codec| ("COMPRESSION", codec.word().to_uppercase()));
    let encoding = family.encoded.then(|| (ENCODING, "FAST_DIFF".to_owned()));
    // HBase 1 has no default for the number of versions.
    [Some(("VERSIONS", "1".to_owned())), behavior, ttl, compression, encoding].into_iter().flatten()
}
