//! Every config, command and link in the manual. The runbook, the chart and the readers have tests of their own.

use crate::support::application::Engine;
use crate::support::rig::{Ran, Rig, orcaferry};
use crate::support::{cluster, server};
use clap::Parser;
use orcaferry::commands::Cli;
use std::path::{Path, PathBuf};

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

fn pages() -> Vec<(PathBuf, String)> {
    let files = [Path::new(ROOT), &Path::new(ROOT).join("docs")].map(|folder| std::fs::read_dir(folder).unwrap());
    let paths = files.into_iter().flatten().map(|entry| entry.unwrap().path());
    paths
        .filter(|path| path.extension().is_some_and(|it| it == "md"))
        .map(|path| (path.clone(), std::fs::read_to_string(path).unwrap()))
        .collect()
}

fn blocks<'a>(page: &'a str, language: &str) -> Vec<&'a str> {
    page.split(&format!("```{language}\n")).skip(1).map(|block| block.split("```").next().unwrap()).collect()
}

#[test]
fn each_config_is_valid_once_it_has_the_sections_that_it_leaves_out() {
    let (folder, mut checked) = (tempfile::tempdir().unwrap(), 0);
    let site = "<configuration><property><name>hbase.zookeeper.quorum</name><value>zk1</value></property><property>\
                <name>hbase.regionserver.kerberos.principal</name><value>hbase/_HOST@EXAMPLE.COM</value></property></configuration>";
    std::fs::write(folder.path().join("hbase-site.xml"), site).unwrap();
    let route = "[[route]]\nsource = 'APP.TRADE'\ntable = 't'\nfamily = 'f'\nkey = '{ID}'\n";
    for (path, page) in pages() {
        for block in blocks(&page, "toml") {
            let choices = if block.starts_with("changes") { block.lines().collect() } else { vec![block] };
            for shown in choices.into_iter().map(|shown| shown.replace("/etc/hbase/conf", ".")) {
                let unless = |mark: &str, text: &'static str| if shown.contains(mark) { "" } else { text };
                let store = if shown.contains("url = ") || shown.contains("conf_dir") {
                    ""
                } else {
                    "url = 'hbase://zk1:2181/hbase'\n"
                };
                let text = [
                    unless("timezone", "name = 'job'\ntimezone = 'UTC'\n"),
                    unless("[source]", "source = { url = 'oracle://app@db1:1521/ORCL', password.env = 'P' }\n"),
                    unless("[hbase]", "[hbase]\nurl = 'hbase://zk1:2181/hbase'\n"),
                    if shown.starts_with("changes") { route } else { "" },
                    &shown.replace("[hbase]\n", &format!("[hbase]\n{store}")),
                    if shown.starts_with("changes") { "" } else { unless("[[route]]", route) },
                ];
                std::fs::write(folder.path().join("orcaferry.toml"), text.concat()).unwrap();
                let ran = Ran::of(&mut orcaferry(folder.path(), "check --offline"));
                assert_eq!(ran.status, 0, "{path:?}: {}", ran.said);
                checked += 1;
            }
        }
    }
    assert!(checked > 10);
}

#[test]
fn each_command_runs_on_the_demo() {
    let folder = tempfile::tempdir().unwrap();
    assert_eq!(Ran::of(&mut orcaferry(folder.path(), "demo --keep .")).status, 0);
    let mut ran = 0;
    for (path, page) in pages().iter().filter(|(path, _)| !OWN_TEST.iter().any(|name| path.ends_with(name))) {
        for line in
            blocks(page, "sh").concat().replace("\\\n", "").lines().filter(|line| line.starts_with("orcaferry "))
        {
            let line = line.replace("orcaferry run", "orcaferry run --drain --listen 127.0.0.1:0");
            let line = line
                .replace("> orcaferry.toml", "> planned.toml")
                .replace("schema/", &format!("{ROOT}/examples/payments/schema.sql"));
            let done = shell(&line, folder.path());
            assert_eq!(done.status, 0, "{path:?}: {line}: {}", done.said);
            ran += 1;
        }
    }
    assert!(ran > 7);
}

const OWN_TEST: [&str; 2] = ["runbook.md", "sqoop.md"];

#[test]
fn the_commands_for_sqoops_users_run_on_the_real_servers() {
    let rig = Rig::new(Engine::Oracle, Some(cluster::share()));
    rig.sql("CREATE TABLE CALLS$ (PHONE VARCHAR2(11) NOT NULL, CALL_TIME DATE NOT NULL, N NUMBER, PRIMARY KEY (PHONE, CALL_TIME))");
    rig.sql("INSERT INTO CALLS$ VALUES ('10', '2024-03-05 07:08:09', 1)");
    let ([user, password, address], page) = (Engine::Oracle.login(), include_str!("../../docs/sqoop.md"));
    let script = blocks(page, "sh").concat().replace("\\\n", "").replace("db1:1521/ORCL", &address);
    let script =
        script.replace("APP.CALLS", &rig.own("CALLS$")).replace("--username app", &format!("--username {user}"));
    let script =
        script.replace("table calls", &format!("table {}", rig.table("calls"))).replace("/etc/hbase/conf", ".");
    let import = script.lines().find_map(|line| line.strip_prefix("orcaferry sqoop ")).unwrap();
    std::fs::write(rig.path("calls.txt"), import.split_whitespace().collect::<Vec<_>>().join("\n")).unwrap();
    std::fs::copy(format!("{}/conf/hbase-site.xml", server("ORCAFERRY_STACK")), rig.path("hbase-site.xml")).unwrap();
    let script = script.replace("=...", &format!("={password}")).replace("orcaferry sync", "orcaferry sync --drain");
    let script = script.replace("orcaferry sqoop", &format!("echo {password} | orcaferry sqoop"));
    let ran = shell(&script, &rig.path(""));
    assert_eq!((ran.status, rig.rows("calls")), (0, vec!["10_2024-03-05 07:08:09.0 N=1".into()]), "{}", ran.said);
    assert_eq!(shell(&format!("ORACLE_PASSWORD={password} orcaferry teardown --yes"), &rig.path("")).status, 0);
}

fn shell(script: &str, folder: &Path) -> Ran {
    let binaries = Path::new(env!("CARGO_BIN_EXE_orcaferry")).parent().unwrap();
    let search = format!("{}:{}", binaries.display(), std::env::var("PATH").unwrap());
    Ran::of(std::process::Command::new("sh").args(["-ec", script]).env("PATH", search).current_dir(folder))
}

#[test]
fn each_command_in_the_text_has_the_flags_that_it_names() {
    for (path, page) in pages() {
        for quoted in page.split("```").step_by(2).flat_map(|prose| prose.split('`').skip(1).step_by(2)) {
            let words: Vec<&str> = quoted.strip_prefix("orcaferry ").unwrap_or(quoted).split_whitespace().collect();
            let refusal =
                |words: &[&str]| Cli::try_parse_from(["orcaferry"].iter().chain(words)).err().map(|it| it.kind());
            let unknown =
                [clap::error::ErrorKind::InvalidSubcommand, clap::error::ErrorKind::UnknownArgument].map(Some);
            let is_command = quoted.starts_with("orcaferry ")
                || (words.get(1).is_some_and(|word| word.starts_with("--"))
                    && !unknown.contains(&refusal(&words[..1]))
                    && !words[0].starts_with('-'));
            assert!(!is_command || !unknown.contains(&refusal(&words)), "{path:?}: {quoted}");
        }
    }
}

#[test]
fn each_link_leads_somewhere() {
    for (path, page) in pages() {
        let links = page.split("](").skip(1).map(|rest| rest.split(')').next().unwrap());
        for link in links.filter(|link| !link.starts_with("http")) {
            let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
            let file = if file.is_empty() { path.clone() } else { path.with_file_name(file) };
            assert!(file.exists(), "{path:?}: {link}");
            let slug = |line: &str| {
                line.trim_start_matches(['#', ' '])
                    .to_lowercase()
                    .replace(' ', "-")
                    .replace(|c: char| !c.is_alphanumeric() && !"-_".contains(c), "")
            };
            let has_it = || {
                std::fs::read_to_string(&file)
                    .unwrap()
                    .lines()
                    .any(|line| line.starts_with('#') && slug(line) == anchor)
            };
            assert!(anchor.is_empty() || has_it(), "{path:?}: {link}");
        }
    }
}

#[test]
fn the_shell_completes_and_man_shows_every_command() {
    let folder = tempfile::tempdir().unwrap();
    let said = |arguments| Ran::of(&mut orcaferry(folder.path(), arguments)).stdout;
    crate::support::assert_has(
        &said("manual"),
        &[".TH orcaferry 1", "ORCAFERRY DEAD-LETTERS WAIVE", "max\\-deletions"],
    );
    let script = format!(
        "{}\nCOMP_WORDS=(orcaferry verify --rep) COMP_CWORD=2; _orcaferry orcaferry --rep verify; echo ${{COMPREPLY[@]}}",
        said("completions bash")
    );
    assert_eq!(Ran::of(std::process::Command::new("bash").args(["-c", &script])).stdout, "--repair --report\n");
}
