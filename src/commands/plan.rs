use super::output::{self, say};
use super::{Report, Verdict, connect};
use crate::config::{Config, SourceSettings, SourceUrl};
use crate::halt::{Halt, Result};
use crate::plan::head::{self, Head};
use crate::plan::{Corrections, Options, Plan, files, json, mermaid, svg, text};
use orcaferry_api::catalog::{Described, MAX_TABLES};
use orcaferry_api::{System, TableName};
use orcaferry_embedded::Sqlite;
use orcaferry_oracle::ddl::Reading;
use orcaferry_sql::catalog::{self, Catalog};
use std::path::{Path, PathBuf};
use tokio_util::sync::CancellationToken;

/// More would push the first ones off the screen.
const PROBLEMS_SHOWN: usize = 20;

#[derive(clap::Args)]
#[group(id = "plan")]
#[command(after_help = "The config goes to standard output: orcaferry plan schema/ > orcaferry.toml")]
pub struct Flags {
    /// .sql files, or folders of them. Without any, the live schema of --source or --config is read
    #[arg(value_name = "FILE")]
    files: Vec<PathBuf>,
    /// The files' encoding, such as GBK
    #[arg(long, value_name = "NAME", default_value = "UTF-8")]
    encoding: String,
    /// Plan what can be read, and list the statements that cannot
    #[arg(long)]
    skip_errors: bool,
    /// Only this owner's tables [default: all in the files, or the account's own]
    #[arg(long, visible_alias = "owner", value_name = "OWNER")]
    schema: Option<String>,
    /// The job's name [default: migration]
    #[arg(long)]
    name: Option<String>,
    /// The zone of the source's DATE and TIMESTAMP values, such as Asia/Shanghai
    #[arg(long, value_name = "ZONE")]
    timezone: Option<String>,
    /// oracle://USER@HOST:1521/SERVICE, with the password in ORACLE_PASSWORD, or sqlite:PATH
    #[arg(long, value_name = "URL")]
    source: Option<String>,
    /// hbase://ZOOKEEPER:2181/hbase, a gateway, or local:FOLDER
    #[arg(long, value_name = "URL")]
    hbase: Option<String>,
    /// The calling code with which keys clean phones, or `none` [default: the zone's, where that is plain]
    #[arg(long, value_name = "CODE", value_parser = country)]
    country: Option<Country>,
    /// The phone column, in one table or wherever it is; TABLE=none for no phone
    #[arg(long, value_name = "[TABLE.]COLUMN", value_delimiter = ',')]
    phone: Vec<String>,
    /// The business time, likewise
    #[arg(long, value_name = "[TABLE.]COLUMN", value_delimiter = ',')]
    time: Vec<String>,
    /// A table's parent; CHILD=none for no parent
    #[arg(long, value_name = "CHILD.COLUMN=PARENT.COLUMN")]
    link: Vec<String>,
    /// Put these tables, with the children that share their rows, into one HBase table
    #[arg(long, value_name = "NAME[:FAMILY]=TABLE,...")]
    group: Vec<String>,
    /// A table's row count, such as TRADE=50M
    #[arg(long, value_name = "TABLE=COUNT", value_delimiter = ',')]
    rows: Vec<String>,
    /// Also move the tables that reach no phone, by their own keys
    #[arg(long)]
    all: bool,
    /// Draw the relations into this file, as Mermaid
    #[arg(long, value_name = "FILE")]
    mermaid: Option<PathBuf>,
    /// Draw the relations into this file, as SVG
    #[arg(long, value_name = "FILE")]
    svg: Option<PathBuf>,
    #[command(flatten)]
    report: Report,
}

#[derive(Clone, Copy)]
struct Country(Option<u16>);

fn country(text: &str) -> Result<Country, &'static str> {
    let code = text.parse().ok().filter(|code| (1..=999).contains(code));
    (code.is_some() || text.eq_ignore_ascii_case("none"))
        .then_some(Country(code))
        .ok_or("write a code such as 86, or none")
}

pub async fn run(flags: &Flags, config: Option<&Path>, routes: &[String], stop: CancellationToken) -> Result<Verdict> {
    let named = config.map(Config::load).transpose()?;
    let head = Head {
        name: flags.name.clone().or(named.as_ref().map(|it| it.name.clone())).unwrap_or("migration".into()),
        timezone: flags.timezone.clone().or(named.as_ref().and_then(|it| Some(it.zone.iana_name()?.to_owned()))),
        source: flags
            .source
            .as_deref()
            .map(head::source_at)
            .or(named.as_ref().and_then(|it| head::source_like(&it.source))),
        hbase: flags.hbase.clone(),
    };
    let given = head.parse()?.source;
    let source = named.map(|it| it.source).filter(|_| flags.source.is_none()).or(head.source.as_ref().map(|_| given));
    let corrections = Corrections {
        phones: flags.phone.clone(),
        times: flags.time.clone(),
        links: flags.link.clone(),
        groups: flags.group.clone(),
        rows: flags.rows.clone(),
        only: routes.to_vec(),
    };
    let options = Options {
        corrections,
        country: flags.country.map_or_else(|| head.timezone.as_deref().and_then(head::country), |given| given.0),
        all: flags.all,
        sqlite: source.as_ref().is_some_and(|source| matches!(source.url, SourceUrl::Sqlite(_))),
    };
    let Reading { tables, problems } = tokio::select! {
        reading = read(flags, source.as_ref()) => reading?,
        () = stop.cancelled() => return Err(Halt::Stopped),
    };
    let plan = Plan::new(tables, &options).map_err(Halt::Usage)?;
    if !plan.has_routes() && !flags.report.json {
        let reasons = plan.omissions().take(PROBLEMS_SHOWN).chain(["no table can have a route".to_owned()]);
        return Err(Halt::Usage(reasons.collect::<Vec<_>>().join("\n")));
    }
    for (path, draw) in [(&flags.mermaid, mermaid::draw as fn(&Plan) -> String), (&flags.svg, svg::draw)] {
        let Some(path) = path else { continue };
        std::fs::write(path, draw(&plan))
            .map_err(|why| Halt::Usage(format!("cannot write {}: {why}", path.display())))?;
    }
    let config = text::config(&plan, &head, &problems);
    if flags.report.json {
        output::json(&json::report(&plan, &config, &problems))
    } else {
        say(config.trim_end())
    }
    problems.iter().take(PROBLEMS_SHOWN).for_each(|problem| tracing::warn!("{}", output::printable(problem)));
    tracing::info!("proposed {}", plan.summary());
    Ok(Verdict::Good)
}

async fn read(flags: &Flags, source: Option<&SourceSettings>) -> Result<Reading> {
    let owner = |text: &String| {
        let name = TableName::parse(text).filter(|name| name.owner.is_none());
        name.map(|name| name.name).ok_or_else(|| Halt::Usage("--schema takes one name, such as APP".into()))
    };
    let owner = flags.schema.as_ref().map(owner).transpose()?;
    let database: Box<dyn Catalog> = match source.map(|source| (source, &source.url)) {
        _ if !flags.files.is_empty() => return from_files(flags, &flags.files, &flags.encoding, owner),
        Some((_, SourceUrl::Ddl { files, encoding })) => return from_files(flags, files, encoding, owner),
        Some((_, SourceUrl::Sqlite(path))) => Box::new(Sqlite { path: path.clone() }),
        Some((settings, SourceUrl::Oracle { user, address })) => Box::new(connect::oracle(settings, user, address)?),
        None => return Err(Halt::Usage("name .sql files or a folder of them, or a live schema with --source".into())),
    };
    let reading = tokio::task::spawn_blocking(move || catalog::read(&*database, owner.as_deref())).await;
    let tables: Vec<Described> = reading
        .map_err(|_| System::Source.refused("the database driver stopped in the middle of a call"))?
        .map_err(|failure| failure.error)?;
    if tables.is_empty() {
        return Err(Halt::Usage("this account sees no table there: name the tables' owner with --schema".into()));
    }
    Ok(Reading { tables, problems: Vec::new() })
}

fn from_files(flags: &Flags, paths: &[PathBuf], encoding: &str, owner: Option<String>) -> Result<Reading> {
    let mut reading = files::read(paths, encoding).map_err(Halt::Usage)?;
    owner.iter().for_each(|owner| files::keep_owner(&mut reading.tables, owner));
    let Reading { tables, problems } = &reading;
    let mut lines: Vec<String> = problems.iter().take(PROBLEMS_SHOWN).map(|it| output::printable(it)).collect();
    if problems.len() > PROBLEMS_SHOWN {
        lines.push(format!("there are {} more", problems.len() - PROBLEMS_SHOWN));
    }
    match owner {
        _ if tables.len() > MAX_TABLES => lines = vec![format!("there are over {MAX_TABLES} tables: give fewer files")],
        _ if !tables.is_empty() && (problems.is_empty() || flags.skip_errors) => return Ok(reading),
        _ if !tables.is_empty() => lines.push("to plan what could be read, add --skip-errors".into()),
        _ if !problems.is_empty() => {}
        Some(owner) => lines.push(format!("the files create no table of {owner}: correct --schema")),
        None => lines.push("the files create no table: name those that hold the CREATE TABLE statements".into()),
    }
    Err(Halt::Usage(lines.join("\n")))
}
