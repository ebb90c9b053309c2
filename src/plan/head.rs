//! All of a config but its routes.

use super::spelling::quoted;
use crate::config::{Config, Secret, SourceSettings, SourceUrl};
use crate::halt::Halt;
use orcaferry_api::TableName;
use orcaferry_oracle::DriverKind;
use std::path::Path;

/// No zone and no url is spelled so, and `check` refuses it.
const PLACEHOLDER: &str = "FILL IN";
const PASSWORD: &str = "password = { env = \"ORACLE_PASSWORD\" }";

/// What is `None` becomes a placeholder.
#[derive(Clone, Default)]
pub struct Head {
    pub name: String,
    pub timezone: Option<String>,
    /// The lines of `[source]`.
    pub source: Option<String>,
    pub hbase: Option<String>,
}

impl Head {
    pub fn text(&self) -> String {
        let setting = |key: &str, value: Option<&String>, hint: &str| match value {
            Some(value) => format!("{key} = {}", quoted(value)),
            None => format!("{key} = \"{PLACEHOLDER}\"  # {hint}"),
        };
        let zone = "the zone of the source's DATE and TIMESTAMP values, such as Asia/Shanghai";
        let no_source = || format!("{}\n{PASSWORD}", setting("url", None, "such as oracle://app@db1:1521/ORCL"));
        format!(
            "name = {}\n{}\n\n[source]\n{}\n\n[hbase]\n{}\n",
            quoted(&self.name),
            setting("timezone", self.timezone.as_ref(), zone),
            self.source.clone().unwrap_or_else(no_source),
            setting("url", self.hbase.as_ref(), "such as hbase://zk1:2181,zk2:2181/hbase"),
        )
    }

    pub fn is_complete(&self) -> bool {
        self.timezone.is_some() && self.source.is_some() && self.hbase.is_some()
    }

    /// Has the config's own parser judge what is given. The result stands in for the rest.
    pub fn parse(&self) -> Result<Config, Halt> {
        let or = |given: &Option<String>, other: &str| given.clone().or(Some(other.to_owned()));
        let whole = Self {
            name: self.name.clone(),
            timezone: or(&self.timezone, "UTC"),
            source: or(&self.source, "url = 'sqlite:none'"),
            hbase: or(&self.hbase, "local:none"),
        };
        let text = whole.text() + "[[route]]\nsource = 'T'\ntable = 't'\nfamily = 'f'\nkey = '{ID}'\n";
        Config::parse(Path::new(""), &text).map_err(|halt| {
            // The lines that a problem points at are in no file of the user's.
            let title = |drawn: &String| {
                let title = drawn.lines().next().unwrap_or_default().trim_start_matches("error: ");
                title
                    .replace("write password = { env = \"NAME\" } below it", "set ORACLE_PASSWORD")
                    .replace("write user = \"app\" below it", "write oracle://USER@HOST:1521/SERVICE")
            };
            Halt::Usage(halt.problems().iter().map(title).collect::<Vec<_>>().join("\n"))
        })
    }
}

/// The lines of `[source]` for a url.
pub fn source_at(url: &str) -> String {
    let is_sqlite = url.trim().to_ascii_lowercase().starts_with("sqlite:");
    format!("url = {}", quoted(url)) + &if is_sqlite { String::new() } else { format!("\n{PASSWORD}") }
}

/// The lines of `[source]` that reach the same database as another config, from any folder.
pub fn source_like(settings: &SourceSettings) -> Option<String> {
    let whole = |path: &Path| std::path::absolute(path).unwrap_or_else(|_| path.to_owned()).display().to_string();
    let (user, address) = match &settings.url {
        SourceUrl::Ddl { .. } => return None,
        SourceUrl::Sqlite(path) => return Some(source_at(&format!("sqlite:{}", whole(path)))),
        SourceUrl::Oracle { user, address } => (user, address),
    };
    let secret = |key: &str, secret: &Secret| match secret {
        Secret::Env(name) => format!("{key} = {{ env = {} }}", quoted(name)),
        Secret::File(path) => format!("{key} = {{ file = {} }}", quoted(&whole(path))),
        Secret::Given(_) => unreachable!("no config file holds a secret"),
    };
    let user = super::spelling::source(&TableName { owner: None, name: user.clone() }, false)?;
    let mut lines = vec![format!("url = {}", quoted(&format!("oracle://{user}@{address}")))];
    lines.extend(settings.password.as_ref().map(|password| secret("password", password)));
    lines.extend((settings.driver == DriverKind::InstantClient).then(|| "driver = \"instant-client\"".to_owned()));
    if let Some((folder, password)) = &settings.wallet {
        lines.push(format!("wallet = {}", quoted(&whole(folder))));
        lines.extend(password.as_ref().map(|password| secret("wallet_password", password)));
    }
    Some(lines.join("\n"))
}

/// The calling code of the one country that uses a zone.
pub fn country(zone: &str) -> Option<u16> {
    let countries = [
        (86, "Asia/Shanghai Asia/Chongqing Asia/Harbin Asia/Urumqi PRC"),
        (852, "Asia/Hong_Kong"),
        (853, "Asia/Macau"),
        (886, "Asia/Taipei"),
        (65, "Asia/Singapore"),
        (81, "Asia/Tokyo"),
        (82, "Asia/Seoul"),
        (91, "Asia/Kolkata Asia/Calcutta"),
    ];
    let is_it = |zones: &str| zones.split(' ').any(|one| one.eq_ignore_ascii_case(zone.trim()));
    countries.into_iter().find(|(_, zones)| is_it(zones)).map(|(code, _)| code)
}
