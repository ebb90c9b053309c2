//! The file's sections, with their defaults.

use super::reader::{Problems, Section};
use super::{
    Config, Document, Pace, Problem, Secret, Shaping, Sorting, SourceSettings, SourceUrl, Staging, StoreSettings,
    access, forest, kafka, urls,
};
use crate::halt::Halt;
use crate::state;
use crate::valve::Caps;
use jiff::tz::TimeZone;
use orcaferry_api::{Compression, Target};
use orcaferry_oracle::DriverKind;
use std::net::{SocketAddr, ToSocketAddrs};
use std::path::Path;
use std::time::Duration;
use toml::de::DeTable;

const SECOND: Duration = Duration::from_secs(1);

pub(super) fn config(path: &Path, text: &str) -> Result<Config, Halt> {
    let document = Document::new(path, text);
    let (table, errors) = DeTable::parse_recoverable(text);
    if !errors.is_empty() {
        let problem =
            |error: &toml::de::Error| Problem { span: error.span().unwrap_or(0..0), message: error.message().into() };
        return Err(document.refuse(errors.iter().map(problem).collect()));
    }
    let (folder, problems) = (path.parent().unwrap_or(Path::new("")), Problems::default());
    let mut top = Section::new(Some(table.get_ref()), 0..0, "the config", &problems);
    top.require("name", "\"payments\"");
    top.require("timezone", "\"Asia/Shanghai\", the zone of the source's DATE and TIMESTAMP values");
    let name = top.parsed("name", |name| word(name, "a job's name", "_-", 64));
    let zone = top.parsed("timezone", |zone| {
        let known = TimeZone::get(zone.trim()).ok().filter(|zone| !zone.is_unknown());
        known.ok_or_else(|| format!("`{zone}` is no time zone: use a name such as Asia/Shanghai or UTC"))
    });
    let source = source(required(&mut top, "source"), folder);
    let mut hbase = required(&mut top, "hbase");
    let namespace = hbase.parsed("namespace", |name| word(name, "a namespace", "_", 128)).map(|name| name.value);
    let mut snapshot = top.section("snapshot", "[snapshot]", "a table");
    let sorting = Sorting {
        spill: snapshot.text("spill").map_or_else(std::env::temp_dir, |path| folder.join(path.value)),
        memory: (snapshot.number("sort_megabytes", 1..=4096).unwrap_or(256) as usize) << 20,
    };
    let never = never(&mut top);
    let store = store(hbase, &mut snapshot, folder, namespace.as_deref(), name.as_ref().map_or("", |name| &name.value));
    let kafka = kafka::section(top.section("kafka", "[kafka]", "a table"), folder);
    let listen = top.section("metrics", "[metrics]", "a table").parsed("listen", |listen| {
        let address = listen.to_socket_addrs().ok().and_then(|mut found| found.next());
        address.ok_or_else(|| "`listen` must be an address and a port, such as \"127.0.0.1:9464\"".to_owned())
    });
    let pace = pace(snapshot, top.section("sync", "[sync]", "a table"), source.as_ref(), kafka.as_ref());
    if !top.has("route") {
        top.complain(&(0..0), "the config needs at least one [[route]]");
    }
    let around = forest::Around {
        namespace: namespace.as_deref(),
        source: source.as_ref().map(|source| &source.url),
        kafka: kafka.as_ref(),
    };
    let trees = forest::trees(top.sections("route"), around);
    drop(top);

    match (name, zone, source, store, problems.take()) {
        (Some(name), Some(zone), Some(source), Some(store), problems) if problems.is_empty() => {
            let listen = listen.map_or(SocketAddr::from(([127, 0, 0, 1], 9464)), |listen| listen.value);
            Ok(Config {
                document,
                name: name.value,
                zone: zone.value,
                source,
                store,
                kafka,
                listen,
                pace,
                sorting,
                never,
                trees,
            })
        }
        (.., problems) => Err(document.refuse(problems)),
    }
}

fn never(top: &mut Section) -> Vec<glob::Pattern> {
    let mut patterns = Vec::new();
    for text in top.texts("never") {
        match glob::Pattern::new(&text.value.trim().to_uppercase()) {
            Ok(pattern) => patterns.push(pattern),
            Err(_) => {
                top.complain(&text.span, "this must be a column's name, where `*` is any text and `?` any character")
            }
        }
    }
    patterns
}

fn required<'a>(top: &mut Section<'a>, key: &'static str) -> Section<'a> {
    if !top.has(key) {
        top.complain(&(0..0), format!("the config needs a [{key}] section, with its url"));
    }
    top.section(key, &format!("[{key}]"), "a table")
}

/// A name that is safe in a row key, a label and HBase's shell.
pub(super) fn word(text: &str, what: &str, others: &str, most: usize) -> Result<String, String> {
    let fits = text.chars().all(|c| c.is_ascii_alphanumeric() || others.contains(c)) && !text.starts_with(['.', '-']);
    let fits = fits && (1..=most).contains(&text.len());
    let others = others.chars().map(|c| format!("`{c}`")).collect::<Vec<_>>().join(", ");
    fits.then(|| text.to_owned()).ok_or_else(|| format!("{what} is 1 to {most} letters, digits and {others}"))
}

fn source(mut section: Section, folder: &Path) -> Option<SourceSettings> {
    if section.is_present() && !section.has("ddl") {
        section.require("url", "\"oracle://app@db1:1521/ORCL\"");
    }
    let user = section.text("user").map(|user| user.value);
    let url = section
        .parsed("url", |url| urls::source(url, user.as_deref(), folder))
        .map(|url| url.value)
        .or(ddl(&mut section, folder));
    if matches!(url, Some(SourceUrl::Oracle { .. })) {
        section.require("password", "{ env = \"ORACLE_PASSWORD\" }");
    }
    let password = secret(&mut section, "password", folder);
    let driver = section
        .choice("driver", &[("thin", DriverKind::Thin), ("instant-client", DriverKind::InstantClient)])
        .unwrap_or_default();
    let (wallet, wallet_password) = (section.text("wallet"), secret(&mut section, "wallet_password", folder));
    if let (Some(wallet), Some(SourceUrl::Oracle { address, .. })) = (&wallet, &url) {
        if driver == DriverKind::InstantClient {
            section.complain(&wallet.span, "Instant Client finds its wallet through sqlnet.ora: take this out");
        } else if address.contains(['/', '(']) && !address.to_lowercase().contains("tcps") {
            section
                .complain(&wallet.span, "the url does not ask for TLS: write oracle://USER@tcps://HOST:2484/SERVICE");
        }
    }
    let wallet = wallet.map(|wallet| (folder.join(wallet.value), wallet_password));
    let sessions = section.number("sessions", 2..=256).unwrap_or(4) as usize;
    let timeout = section.duration("timeout", SECOND).unwrap_or(30 * SECOND);
    let [rows_per_second, bytes_per_second] =
        ["rows_per_second", "bytes_per_second"].map(|key| section.number(key, 1..=u64::MAX));
    Some(SourceSettings {
        url: url?,
        password,
        driver,
        wallet,
        sessions,
        timeout,
        caps: Caps { rows_per_second, bytes_per_second },
    })
}

fn ddl(section: &mut Section, folder: &Path) -> Option<SourceUrl> {
    let encoding = section.parsed("encoding", |name| {
        let known = orcaferry_oracle::ddl::is_encoding(name).then(|| name.to_owned());
        known.ok_or_else(|| format!("`{name}` is no encoding: use a name such as UTF-8, GBK or UTF-16LE"))
    });
    let mut files = Vec::new();
    for pattern in section.texts("ddl") {
        let within = Path::new(&glob::Pattern::escape(&folder.to_string_lossy())).join(&pattern.value);
        let any_case = glob::MatchOptions { case_sensitive: false, ..Default::default() };
        let found: Vec<_> =
            glob::glob_with(&within.to_string_lossy(), any_case).into_iter().flatten().flatten().collect();
        if found.is_empty() {
            section.complain(&pattern.span, "no file matches this: paths start at the config's folder");
        }
        files.extend(found.into_iter().filter(|file| !files.contains(file)).collect::<Vec<_>>());
    }
    let encoding = encoding.map_or("UTF-8".to_owned(), |name| name.value);
    section.has("ddl").then_some(SourceUrl::Ddl { files, encoding })
}

pub(super) fn secret(section: &mut Section, key: &'static str, folder: &Path) -> Option<Secret> {
    let form = "{ env = \"NAME\" } or { file = \"PATH\" }, so that the config holds no secret";
    let mut place = section.section(key, &format!("`{key}`"), form);
    let secret = place_of_secret(&mut place, folder);
    if place.is_present() && secret.is_none() {
        place.complain(&place.span, format!("`{key}` must be {form}"));
    }
    secret
}

pub(super) fn place_of_secret(place: &mut Section, folder: &Path) -> Option<Secret> {
    match (place.text("env"), place.text("file")) {
        (Some(name), None) => Some(Secret::Env(name.value)),
        (None, Some(path)) => Some(Secret::File(folder.join(path.value))),
        _ => None,
    }
}

fn store(
    mut section: Section,
    snapshot: &mut Section,
    folder: &Path,
    namespace: Option<&str>,
    job: &str,
) -> Option<StoreSettings> {
    let reached = access::section(&mut section, folder);
    let compression = section.choice("compression", &Compression::WORDS);
    let shaping = Shaping { regions: section.number("regions", 1..=10_000).map(|regions| regions as u32), compression };
    let spill_bytes = snapshot.number("spill_gigabytes", 1..=1 << 20).unwrap_or(32) << 30;
    let round_chunks = snapshot.number("round_chunks", 1..=1 << 20).map(|chunks| chunks as usize);
    let staging = section.parsed("staging", urls::staging);
    let staging = staging.map(|url| Staging { url: url.value, compression, spill_bytes, round_chunks });
    let timeout = section.duration("timeout", SECOND / 10).unwrap_or(10 * SECOND);
    let [state, mirror] = [state::TABLE.to_owned(), format!("{}{job}", state::MIRROR_TABLE_START)]
        .map(|table| Target { table: forest::in_namespace(namespace, &table), family: state::FAMILY.into() });
    let (url, access) = reached?;
    Some(StoreSettings { url, access, state, mirror, shaping, staging, timeout })
}

fn pace(
    mut snapshot: Section,
    mut sync: Section,
    source: Option<&SourceSettings>,
    kafka: Option<&super::KafkaSettings>,
) -> Pace {
    let workers = source.map_or(1, |source| source.sessions - 1);
    // An open cursor ages towards ORA-01555, so a capped read is cut into chunks of about a minute.
    let a_minute = source
        .and_then(|source| source.caps.rows_per_second)
        .map(|rate| rate.saturating_mul(60).div_ceil(workers as u64));
    let chosen = snapshot.number("chunk_rows", 1..=1 << 32);
    let rows = |usual: u64| chosen.unwrap_or(a_minute.unwrap_or(usual).min(usual));
    Pace {
        workers,
        chunk_rows: rows(200_000),
        chunk_rows_with_lobs: rows(5_000),
        poll_interval: sync.duration("poll_interval", SECOND / 1000).unwrap_or(SECOND / 10),
        batch_changes: sync.number("batch_changes", 1..=100_000).unwrap_or(5000) as usize,
        lease: sync.duration("lease", SECOND).unwrap_or(15 * SECOND),
        producer_delay: kafka.map_or(Duration::ZERO, |kafka| kafka.delay),
        erases_nulls: false,
    }
}
