//! What a command line asks for, as far as that can be told without the database.

use super::properties::Properties;
use super::{Flags, Settings, cluster, password, refuse};
use crate::halt::{Halt, Result};
use orcaferry_api::TableName;
use orcaferry_sql::enclosed;
use secrecy::SecretString;
use sha2::{Digest, Sha256};
use std::path::Path;
use tokio_util::sync::CancellationToken;

const TOKEN: &str = "$CONDITIONS";
const DRIVERS: [&str; 3] = ["oracle.jdbc.OracleDriver", "oracle.jdbc.driver.OracleDriver", "org.sqlite.JDBC"];
const MANAGERS: [&str; 2] = [".sqoop.manager.OracleManager", ".sqoop.manager.GenericJdbcManager"];

pub struct Import {
    pub flags: Flags,
    pub settings: Settings,
    pub rows: Rows,
    /// Without its namespace.
    pub table: String,
    pub family: String,
    /// One that the settings say nothing of.
    pub password: Option<SecretString>,
    pub(super) key_is_cells: bool,
}

pub enum Rows {
    /// `name` is as a route's `source` takes it.
    Table {
        name: String,
        condition: Option<String>,
    },
    Query(String),
}

impl Import {
    pub async fn new(flags: Flags, config: Option<&Path>, stop: &CancellationToken) -> Result<Self> {
        let properties = Properties::gather(&flags)?;
        let (Some(table), Some(family)) = (flags.get("hbase-table"), flags.get("column-family")) else {
            return refuse("only an import into HBase is supported: pass --hbase-table and --column-family");
        };
        require_usual_connector(&flags, &properties)?;
        let (rows, family) = (rows(&flags)?, family.to_owned());
        let mut settings = Settings::given(flags.get("config").map(Path::new).or(config), &properties)?;
        // The state goes beside the table, where the account is likeliest to have the right.
        let table = match table.split_once(':') {
            Some((namespace, table)) => {
                settings.or_set("hbase.namespace", namespace);
                table.to_owned()
            }
            None => table.to_owned(),
        };
        let plain = table.chars().map(|c| if c.is_ascii_alphanumeric() { c } else { '_' }).take(40).collect::<String>();
        settings.set("name", format!("{plain}_{}", digest(&flags)));
        settings.set("timezone", properties.zone()?);
        let mappers = flags.get("num-mappers").map_or(Ok(4), str::parse::<u32>);
        let mappers = mappers.or_else(|_| refuse("--num-mappers takes a number"))?;
        settings.or_count("source.sessions", mappers.clamp(1, 255) + 1);
        cluster::locate(&mut settings, &flags, &properties)?;
        let password = log_in(&mut settings, &flags, stop).await?;
        let key_is_cells = properties.is_on("sqoop.hbase.add.row.key");
        Ok(Self { flags, settings, rows, table, family, password, key_is_cells })
    }
}

/// Tells this import from the others into the same table.
fn digest(flags: &Flags) -> String {
    let telling =
        ["table", "query", "where", "columns", "hbase-row-key", "split-by", "boundary-query", "column-family"];
    // Whatever comes before the `@` may be a password.
    let database = flags.get("connect").and_then(|url| url.rsplit('@').next());
    let words = serde_json::json!([telling.map(|name| flags.get(name)), [database, flags.get("username")]]);
    hex::encode(&Sha256::digest(words.to_string())[..4])
}

fn require_usual_connector(flags: &Flags, properties: &Properties) -> Result<()> {
    if flags.has("direct") && !properties.is_on("oraoop.disabled") {
        return refuse(
            "--direct is not supported, since that connector spells times in its own way: take it out. Tables are cut \
             by ROWID without it",
        );
    }
    if flags.get("driver").is_some_and(|driver| !DRIVERS.contains(&driver)) {
        return refuse("--driver is supported only for Oracle and SQLite: take it out");
    }
    if flags.get("connection-manager").is_some_and(|class| !MANAGERS.iter().any(|known| class.ends_with(known))) {
        return refuse("--connection-manager is supported only as OracleManager or GenericJdbcManager: take it out");
    }
    Ok(())
}

fn rows(flags: &Flags) -> Result<Rows> {
    let bounds = bounds(flags)?;
    match (flags.get("table"), flags.get("query")) {
        (Some(table), None) => {
            let is_exact = flags.get("oracle-escaping-disabled").is_some_and(|it| !it.eq_ignore_ascii_case("true"));
            let name = match is_exact && !table.contains('"') {
                true => format!("\"{}\"", table.replace('.', "\".\"")),
                false => table.to_owned(),
            };
            TableName::parse(&name).ok_or_else(|| Halt::Usage("--table takes TABLE or SCHEMA.TABLE".into()))?;
            let condition = match (flags.get("where").filter(|it| !it.trim().is_empty()), bounds) {
                (Some(condition), Some(bounds)) => Some(format!("{} AND {bounds}", enclosed(condition))),
                (condition, bounds) => condition.map(str::to_owned).or(bounds),
            };
            Ok(Rows::Table { name, condition })
        }
        (None, Some(query)) if !query.contains(TOKEN) => refuse(format!(
            "--query must hold {TOKEN} in its WHERE clause: in a shell's double quotes, write \\{TOKEN}"
        )),
        (None, Some(_)) if flags.has("columns") => {
            refuse("--columns is not supported with --query: choose them in the query")
        }
        (None, Some(query)) => {
            if flags.has("where") {
                tracing::warn!("--where has no effect on --query, as in Sqoop");
            }
            Ok(Rows::Query(query.replace(TOKEN, &format!("({})", bounds.as_deref().unwrap_or("1 = 1")))))
        }
        _ => refuse("pass either --table or --query"),
    }
}

/// Sqoop reads only the rows between the two values of a boundary query. Bounds on ROWNUM are its way of losing rows.
fn bounds(flags: &Flags) -> Result<Option<String>> {
    let Some(query) = flags.get("boundary-query").filter(|query| !query.trim().is_empty()) else { return Ok(None) };
    let Some(column) = flags.get("split-by") else {
        return refuse("--boundary-query needs --split-by: name its column");
    };
    let end = |which| format!("(WITH bounds (low, high) AS {} SELECT {which} FROM bounds)", enclosed(query));
    Ok((!is_rownum(column)).then(|| format!("{column} BETWEEN {} AND {}", end("low"), end("high"))))
}

pub(super) fn is_rownum(column: &str) -> bool {
    column.trim().eq_ignore_ascii_case("ROWNUM")
}

/// Sets the source, and gives a password that no setting may hold.
async fn log_in(settings: &mut Settings, flags: &Flags, stop: &CancellationToken) -> Result<Option<SecretString>> {
    let Some(url) = flags.get("connect").map(str::trim) else {
        return refuse("pass the database's JDBC url as --connect");
    };
    if ["password", "password-file", "P"].iter().filter(|name| flags.has(name)).count() > 1 {
        return refuse("pass only one of --password, --password-file and -P");
    }
    ["source.ddl", "source.user"].iter().for_each(|name| settings.remove(name));
    if let Some(path) = url.strip_prefix("jdbc:sqlite:") {
        let path = std::path::absolute(path).or_else(|_| refuse("--connect names no file after jdbc:sqlite:"))?;
        settings.set("source.url", format!("sqlite:{}", path.display()));
        return Ok(None);
    }
    let parts = match url.splitn(4, ':').collect::<Vec<_>>()[..] {
        [jdbc, vendor, _, rest] if format!("{jdbc}:{vendor}").eq_ignore_ascii_case("jdbc:oracle") => {
            rest.rsplit_once('@')
        }
        _ => None,
    };
    let Some((login, place)) = parts else {
        return refuse("--connect takes jdbc:oracle:thin:@... or jdbc:sqlite:PATH");
    };
    if place.contains(['?', ';']) {
        return refuse(
            "--connect takes no parameters: write a connect descriptor, or set TNS_ADMIN in the environment",
        );
    }
    let (user, in_url) = login.split_once('/').map_or((login, None), |(user, password)| (user, Some(password)));
    let Some(user) = flags.get("username").or(Some(user)).filter(|user| !user.is_empty()) else {
        return refuse("pass the account as --username");
    };
    settings.set("source.url", format!("jdbc:oracle:thin:@{place}"));
    settings.set("source.user", user);
    if let Some(named) = flags.get("password-file") {
        settings.remove("source.password");
        settings.set("source.password.file", password::file(named)?);
        return Ok(None);
    }
    if settings.text("source.password.file").is_none() {
        settings.or_set("source.password.env", "ORACLE_PASSWORD");
    }
    match flags.get("password").or(in_url.map(|password| password.trim_matches('"'))) {
        _ if flags.has("P") => password::ask(stop).await.map(Some),
        Some(password) => {
            tracing::warn!(
                "other users of this host can see a password on the command line: use --password-file or -P"
            );
            Ok(Some(password.into()))
        }
        None if settings.text("source.password.env").is_some_and(|name| std::env::var_os(name).is_none()) => {
            refuse("pass the password with --password-file, -P or --password")
        }
        None => Ok(None),
    }
}
