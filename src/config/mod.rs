//! The config file, in three stages that each report all their problems: its syntax and values (`parse`), the shape of
//! its trees (`forest`), and its meaning against the source's dictionary (`resolve`).

mod access;
mod changes;
mod draft;
mod forest;
mod kafka;
mod parse;
mod problems;
mod reader;
mod resolve;
mod site;
mod table;
mod urls;

pub use access::USUAL_GATEWAY_TIMEOUT;
pub use kafka::{KafkaSettings, Property};
pub use problems::{Document, Problem, Span};
pub use resolve::resolve;

use crate::halt::Halt;
use crate::mapping::{Encoding, Template};
use crate::valve::Caps;
use jiff::tz::TimeZone;
use orcaferry_api::{Compression, TableName, Target};
use secrecy::SecretString;
use std::fs::File;
use std::io::Read;
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

const MOST_BYTES: u64 = 4 << 20;

#[derive(Debug)]
pub struct Config {
    pub document: Document,
    pub name: String,
    pub zone: TimeZone,
    pub source: SourceSettings,
    pub store: StoreSettings,
    pub kafka: Option<KafkaSettings>,
    pub listen: SocketAddr,
    pub pace: Pace,
    pub sorting: Sorting,
    /// The names of columns that every route excludes.
    pub never: Vec<glob::Pattern>,
    pub trees: Vec<TreeSpec>,
}

impl Config {
    pub fn load(path: &Path) -> Result<Self, Halt> {
        let read = |file: File| std::io::read_to_string(file.take(MOST_BYTES + 1));
        let text = File::open(path).and_then(read).map_err(|why| {
            let fix = match why.kind() {
                std::io::ErrorKind::InvalidData => "save it as UTF-8",
                _ => "name the config with --config",
            };
            Halt::Usage(format!("cannot read {}: {why}; {fix}", path.display()))
        })?;
        if text.len() as u64 > MOST_BYTES {
            return Err(Halt::Usage(format!("{} is over 4 MiB, so it is no config: check --config", path.display())));
        }
        Self::parse(path, &text)
    }

    /// Relative paths in the text start at `path`'s folder.
    pub fn parse(path: &Path, text: &str) -> Result<Self, Halt> {
        parse::config(path, text)
    }
}

#[derive(Debug)]
pub struct SourceSettings {
    pub url: SourceUrl,
    pub password: Option<Secret>,
    pub driver: orcaferry_oracle::DriverKind,
    /// Its folder and its password.
    pub wallet: Option<(PathBuf, Option<Secret>)>,
    pub sessions: usize,
    pub timeout: Duration,
    pub caps: Caps,
}

#[derive(Debug, PartialEq, Eq)]
pub enum SourceUrl {
    Oracle {
        user: String,
        address: String,
    },
    Sqlite(PathBuf),
    /// There is no database to read, only what its tables look like.
    Ddl {
        files: Vec<PathBuf>,
        encoding: String,
    },
}

/// Where a secret is. It is read only when it is needed.
#[derive(Debug)]
pub enum Secret {
    Env(String),
    File(PathBuf),
    /// By the command line or at a prompt. No config can hold one.
    Given(SecretString),
}

impl Secret {
    /// `setting` is for the message.
    pub fn read(&self, setting: &str) -> Result<SecretString, Halt> {
        let read = match self {
            Self::Given(secret) => return Ok(secret.clone()),
            Self::Env(name) => std::env::var(name).map_err(|_| format!("the environment variable {name} is not set")),
            Self::File(path) => std::fs::read_to_string(path)
                .map(|text| text.trim_start_matches('\u{feff}').trim_end_matches(['\r', '\n']).to_owned())
                .map_err(|why| format!("cannot read {}: {why}", path.display())),
        };
        let read = read.and_then(|secret| if secret.is_empty() { Err("it is empty".into()) } else { Ok(secret) });
        read.map(SecretString::from).map_err(|why| Halt::Usage(format!("there is no {setting}: {why}")))
    }
}

#[derive(Debug)]
pub struct StoreSettings {
    pub url: StoreUrl,
    pub access: Access,
    pub state: Target,
    pub mirror: Target,
    pub shaping: Shaping,
    pub staging: Option<Staging>,
    pub timeout: Duration,
}

#[derive(Debug)]
pub struct Access {
    pub kerberos: Option<Arc<orcaferry_hbase::Kerberos>>,
    pub tls: Option<TlsFiles>,
    pub conf_dir: Option<PathBuf>,
}

#[derive(Debug)]
pub struct TlsFiles {
    pub ca: PathBuf,
    /// The client's certificate and its key.
    pub own: Option<(PathBuf, PathBuf)>,
}

/// How new tables are made. What is `None` is left to orcaferry.
#[derive(Clone, Copy, Debug, Default)]
pub struct Shaping {
    pub regions: Option<u32>,
    pub compression: Option<Compression>,
}

/// For the sorts of a bulk load and of a verification.
#[derive(Clone, Debug)]
pub struct Sorting {
    pub spill: PathBuf,
    pub memory: usize,
}

/// Where and how a bulk load makes its files.
#[derive(Clone, Debug)]
pub struct Staging {
    /// Without a slash at its end.
    pub url: String,
    pub compression: Option<Compression>,
    pub spill_bytes: u64,
    pub round_chunks: Option<usize>,
}

#[derive(Debug, PartialEq, Eq)]
pub enum StoreUrl {
    Native { quorum: String, parent: String },
    Thrift(orcaferry_hbase::Gateways),
    Local(PathBuf),
}

/// How the pipeline cuts up and times its work.
#[derive(Clone, Copy, Debug)]
pub struct Pace {
    pub workers: usize,
    pub chunk_rows: u64,
    pub chunk_rows_with_lobs: u64,
    pub poll_interval: Duration,
    pub batch_changes: usize,
    pub lease: Duration,
    /// How long after a commit its event may reach its topic.
    pub producer_delay: Duration,
    /// Whether the snapshot erases the cell of each NULL, as Sqoop does over the rows of an earlier import.
    pub erases_nulls: bool,
}

/// A value, and where the file has it.
#[derive(Clone, Debug)]
pub struct At<T> {
    pub value: T,
    pub span: Span,
}

pub type Pairs = Vec<(At<String>, At<String>)>;

#[derive(Debug)]
pub struct TreeSpec {
    /// The root first, and each route after its parent.
    pub routes: Vec<RouteSpec>,
    pub capture: CaptureKind,
    /// Those of `[kafka]`, unless the root names its own.
    pub topics: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CaptureKind {
    None,
    Trigger,
    Kafka,
}

#[derive(Debug)]
pub struct RouteSpec {
    pub source: At<String>,
    pub table: TableName,
    pub target: Target,
    pub parent: Option<ParentSpec>,
    pub key: At<Template>,
    pub prefix: At<Template>,
    pub keeps: bool,
    pub own: Settings,
}

/// What a route says for itself alone.
#[derive(Clone, Debug)]
pub struct Settings {
    pub fallback: Option<At<Template>>,
    pub checked: bool,
    pub cell_time: Option<At<String>>,
    pub columns: Option<Vec<At<String>>>,
    pub exclude: Vec<At<String>>,
    pub identity: Vec<At<String>>,
    pub condition: Option<At<Arc<sqlparser::ast::Expr>>>,
    pub encoding: Encoding,
    pub bytes: Vec<(At<String>, Encoding)>,
    pub append_only: bool,
    pub changes: Option<orcaferry_sql::Existing>,
    pub query: Option<String>,
}

impl RouteSpec {
    /// Its name in the state, whatever the letter case of `source`.
    pub fn id(&self) -> String {
        self.table.to_string()
    }

    /// Whether it names its rows by their ROWIDs.
    pub fn has_rowid(&self) -> bool {
        let templates = [&self.key, &self.prefix].into_iter().chain(&self.own.fallback);
        let parts =
            templates.flat_map(|it| it.value.columns()).filter(|(_, of_parent)| !of_parent).map(|(name, _)| name);
        parts
            .chain(self.own.identity.iter().map(|name| name.value.trim()))
            .any(|name| name.eq_ignore_ascii_case("ROWID"))
    }
}

#[derive(Debug)]
pub struct ParentSpec {
    /// Its position in the tree.
    pub route: usize,
    /// The child's column and the parent's.
    pub on: At<Pairs>,
}
