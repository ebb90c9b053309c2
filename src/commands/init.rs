use super::context::{Chosen, Context};
use super::output::say;
use super::{Verdict, snapshot};
use crate::config::StoreUrl;
use crate::halt::{Halt, Result};
use crate::health::{self, ExistingRows, Level, Step};
use crate::pipeline;
use crate::state::Claim;
use futures::{StreamExt, stream};
use orcaferry_api::{Family, Logged, Next, Scripts, Table};
use std::path::{Path, PathBuf};

const TABLES_AT_ONCE: usize = 8;

#[derive(clap::Args, Default)]
pub struct Flags {
    /// Change nothing, and write scripts for the administrators into this folder
    #[arg(long, value_name = "DIR", conflicts_with = "allow_existing_rows")]
    print: Option<PathBuf>,
    #[command(flatten)]
    existing: snapshot::Existing,
}

pub async fn run(context: &Context, flags: &Flags) -> Result<Verdict> {
    let chosen = context.resolve(&context.job).await?;
    if let Some(folder) = &flags.print {
        return print(context, &chosen, folder).await.map(|()| Verdict::Good);
    }
    apply(context, &chosen, &flags.existing, |words| say(format!("done: {words}"))).await?;
    let mut next = "snapshot";
    if context.job.source.is_none() {
        // With nothing to copy, this only marks the trees loaded.
        let (job, chosen) = (
            context.patient_job(),
            snapshot::ready(
                context,
                &context.job,
                Some(&snapshot::Flags { existing: flags.existing, bulk_load: false }),
            )
            .await?,
        );
        pipeline::snapshot::run(&job, &chosen.trees, None, &Default::default()).await?;
        next = "sync";
    }
    say(format!("All is in place for `orcaferry {next}`."));
    Ok(Verdict::Good)
}

pub async fn apply(
    context: &Context,
    chosen: &Chosen,
    existing: &snapshot::Existing,
    done: impl FnMut(&str),
) -> Result<()> {
    apply_among(context, chosen, existing.rows(), done).await
}

pub async fn apply_among(
    context: &Context,
    chosen: &Chosen,
    existing: ExistingRows,
    mut done: impl FnMut(&str),
) -> Result<()> {
    let inspection = context.inspect(&context.job, chosen, existing).await?;
    let job = context.patient_job();
    inspection.refuse(&job, &[Level::Error]).await?;
    let is_gateway = matches!(context.config.store.url, StoreUrl::Thrift(_));
    let apply = async |step: &Step| step.apply(&job, &chosen.layout, context.config.store.shaping).await;
    // HBase takes a second or two over each table, and makes several at once.
    let (tables, others): (Vec<_>, Vec<_>) =
        inspection.steps.iter().partition(|(step, _)| matches!(step, Step::Create(_)));
    let made = stream::iter(&tables).map(|(step, _)| apply(step)).buffered(TABLES_AT_ONCE);
    let mut applied = std::pin::pin!(made.chain(stream::iter(&others).then(|(step, _)| apply(step))));
    for (step, words) in tables.iter().chain(&others) {
        match (applied.next().await.expect("each step has a result"), step) {
            (Err(Halt::System(error)), Step::Create(_) | Step::Extend(_)) if error.next == Next::Stop && is_gateway => {
                let (script, fix) = (
                    hbase_script(context, chosen).await?,
                    "Have these run in HBase's shell, and then run `orcaferry init` again",
                );
                return Err(Halt::Usage(format!("{error}. {fix}:\n{script}")));
            }
            (applied, _) => applied?,
        }
        done(words);
    }
    inspection.claim(&job, false).await?;
    for target in chosen.trees.iter().flat_map(|tree| &tree.routes).map(|route| &route.target) {
        // Someone else's rows may also come after the snapshot.
        if existing == ExistingRows::Allow && job.state().claim_on(target).await?.is_some() {
            job.state().claim(target, Claim { shared: true }).await?;
        }
    }
    inspection.fail_on(&[Level::Stale])?;
    inspection.log_warnings();
    Ok(())
}

/// Needs the source's dictionary, and no HBase.
async fn print(context: &Context, chosen: &Chosen, folder: &Path) -> Result<()> {
    let scripts = sql_scripts(context, chosen);
    let scripts =
        scripts.into_iter().flat_map(|scripts| [("install.sql", scripts.install), ("undo.sql", scripts.undo)]);
    write_scripts(folder, scripts.chain([("hbase.rb", hbase_script(context, chosen).await?)]))
}

async fn hbase_script(context: &Context, chosen: &Chosen) -> Result<String> {
    let (shaping, mut tables) = (context.config.store.shaping, Vec::new());
    for table in health::wanted_tables(&context.job, &chosen.layout, &chosen.trees, shaping) {
        tables.push(health::sized(&context.job, &chosen.layout, &table, shaping).await?);
    }
    Ok(shell_script(&tables))
}

pub fn sql_scripts(context: &Context, chosen: &Chosen) -> Option<Scripts> {
    // A table that is not captured logs no column, and still needs its grant.
    let tables = chosen.trees.iter().flat_map(|tree| {
        tree.logged()
            .into_iter()
            .map(|table| if tree.has_triggers() { table } else { Logged { columns: Vec::new(), ..table } })
    });
    context.job.capture.as_ref().map(|capture| capture.scripts(&tables.collect::<Vec<_>>()))
}

pub fn write_scripts(folder: &Path, scripts: impl IntoIterator<Item = (&'static str, String)>) -> Result<()> {
    for (name, text) in scripts {
        let path = folder.join(name);
        let written = std::fs::create_dir_all(folder).and_then(|()| std::fs::write(&path, text));
        written.map_err(|why| Halt::Usage(format!("cannot write {}: {why}", path.display())))?;
        say(format!("wrote {}", path.display()));
    }
    Ok(())
}

/// The names of tables and families are plain words. A split key may be any bytes.
fn shell_script(tables: &[Table]) -> String {
    let mut script = "# Creates orcaferry's tables. Run it with `hbase shell -n hbase.rb`.\n".to_owned();
    let namespaces: std::collections::BTreeSet<_> =
        tables.iter().filter_map(|table| Some(table.name.split_once(':')?.0)).collect();
    for namespace in namespaces {
        script += &format!("create_namespace '{namespace}' unless list_namespace.include?('{namespace}')\n");
    }
    let byte =
        |byte: &u8| if byte.is_ascii_alphanumeric() { char::from(*byte).to_string() } else { format!("\\x{byte:02X}") };
    for Table { name, families, splits } in tables {
        let family = |family: &Family, is_new: bool| {
            let behavior = if family.new_version_behavior { ", NEW_VERSION_BEHAVIOR => 'true'" } else { "" };
            let codec = family.compression.map(|codec| format!(", COMPRESSION => '{}'", codec.word().to_uppercase()));
            let encoding = if family.encoded && is_new { ", DATA_BLOCK_ENCODING => 'FAST_DIFF'" } else { "" };
            format!(", {{NAME => '{}'{behavior}{encoding}{}}}", family.name, codec.unwrap_or_default())
        };
        let [old, new] = [false, true].map(|is_new| families.iter().map(|it| family(it, is_new)).collect::<String>());
        script += &format!("if list.include?('{name}')\n  alter '{name}'{old}\nelse\n  create '{name}'{new}");
        if !splits.is_empty() {
            let keys: Vec<String> =
                splits.iter().map(|key| format!("\"{}\"", key.iter().map(byte).collect::<String>())).collect();
            script += &format!(", SPLITS => [{}]", keys.join(", "));
        }
        script += "\nend\n";
    }
    script + "exit\n"
}
