//! Every flag of `sqoop import`, and what becomes of it. No message repeats a value, since any may be a password.

use super::{refuse, words};
use crate::halt::Result;
use std::collections::BTreeMap;

/// In these lists, `=` ends the name of a flag that takes a value.
const USED: &str = "connect= username= password= password-file= P driver= connection-manager= table= columns= where= \
    query= split-by= boundary-query= num-mappers= map-column-java= oracle-escaping-disabled= direct hbase-table= \
    column-family= hbase-row-key= hbase-create-table hbase-bulkload target-dir= warehouse-dir= conf= fs= help \
    config= print-config dead-letters= resume";

/// These shape only text files, generated code or the MapReduce job.
const IGNORED: &str = "verbose append delete-target-dir as-textfile compress compression-codec= \
    fetch-size= split-limit= direct-split-size= inline-lob-limit= autoreset-to-one-mapper \
    mapreduce-job-name= hadoop-home= hadoop-mapred-home= \
    skip-dist-cache temporary-rootdir= throw-on-error relaxed-isolation metadata-transaction-isolation-level= outdir= \
    bindir= class-name= package-name= escape-mapping-column-names= null-string= null-non-string= input-null-string= \
    input-null-non-string= fields-terminated-by= lines-terminated-by= enclosed-by= optionally-enclosed-by= escaped-by= \
    mysql-delimiters input-fields-terminated-by= input-lines-terminated-by= input-enclosed-by= \
    input-optionally-enclosed-by= input-escaped-by= hive-drop-import-delims hive-delims-replacement= hive-home= \
    hcatalog-home= map-column-hive= jt= libjars= files= archives=";

const REFUSED: [(&str, &str); 8] = [
    (
        "incremental= check-column= last-value= merge-key= hbase-null-incremental-mode=",
        "take it out, and follow changes with `orcaferry sync` and the config that --print-config gives",
    ),
    (
        "validate validator= validation-threshold= validation-failurehandler=",
        "take it out, and compare with `orcaferry verify` and the config that --print-config gives",
    ),
    ("as-avrodatafile as-sequencefile as-parquetfile", "no files are written, so take it out"),
    (
        "hive-import hive-overwrite create-hive-table hive-table= hive-database= hive-partition-key= \
         hive-partition-value= external-table-dir= hcatalog-table= hcatalog-database= hcatalog-partition-keys= \
         hcatalog-partition-values= create-hcatalog-table drop-and-create-hcatalog-table hcatalog-storage-stanza=",
        "orcaferry writes HBase, and not Hive",
    ),
    (
        "accumulo-table= accumulo-column-family= accumulo-row-key= accumulo-visibility= accumulo-create-table \
         accumulo-batch-size= accumulo-max-latency= accumulo-zookeepers= accumulo-instance= accumulo-user= \
         accumulo-password=",
        "orcaferry writes HBase, and not Accumulo",
    ),
    ("password-alias=", "use --password-file or -P"),
    ("connection-param-file=", "there is no JDBC driver to take its properties, so take it out"),
    ("jar-file=", "no Java is run, so take it out if its class is as Sqoop generated it"),
];

pub fn usage() -> &'static str {
    "Runs a Sqoop import into HBase, and writes the cells that Sqoop 1.4.7 would.

Usage: orcaferry sqoop import [-D NAME=VALUE]... [--options-file FILE] FLAGS...

  --connect URL             jdbc:oracle:thin:@... or jdbc:sqlite:PATH
  --username USER           With --password TEXT, --password-file FILE or -P
  --table TABLE             With --columns A,B and --where CONDITION, if wanted
  --query SQL               Instead of a table. It must hold $CONDITIONS
  --hbase-table TABLE       With --column-family FAMILY
  --hbase-row-key A,B       [default: --split-by, or the primary key's first column]
  --hbase-create-table      Create the table or the family if it is missing
  --hbase-bulkload          Write HFiles under --target-dir, and have them loaded
  -m, --num-mappers N       How many sessions read at once [default: 4]

Besides Sqoop's flags:
  --print-config            Load nothing, and print a config that verifies the table and keeps it in sync
  --dead-letters FILE       Write every row that was not loaded into this file
  --resume                  Go on with an import that was interrupted, instead of starting afresh
  --config FILE             Take the settings of [source], [hbase] and [snapshot] from this file

The cluster is that of HBASE_CONF_DIR, -D hbase.zookeeper.quorum=HOSTS or -D orcaferry.hbase.url=URL."
}

/// Has no `Debug`, as it may hold a password.
#[derive(Default)]
pub struct Flags {
    given: BTreeMap<&'static str, String>,
    /// Those of `-D`, in order.
    pub(super) properties: Vec<(String, String)>,
}

struct Known {
    name: &'static str,
    takes_value: bool,
    remedy: Option<&'static str>,
}

fn all() -> impl Iterator<Item = Known> {
    let lists = [(USED, None), (IGNORED, None)].into_iter().chain(REFUSED.map(|(list, remedy)| (list, Some(remedy))));
    lists.flat_map(|(list, remedy)| {
        list.split(' ').map(move |flag| Known {
            name: flag.trim_end_matches('='),
            takes_value: flag.ends_with('='),
            remedy,
        })
    })
}

/// Sqoop's parser takes any flag after one dash or two.
fn known(word: &str) -> Option<Known> {
    let name = match word.strip_prefix("--").or(word.strip_prefix('-'))? {
        "m" => "num-mappers",
        "e" => "query",
        "z" => "compress",
        "c" => "config",
        "v" => "verbose",
        "h" => "help",
        name => name,
    };
    all().find(|flag| flag.name == name)
}

impl Flags {
    /// Reports all that is wrong at once. `given` is what follows `sqoop`.
    pub fn parse(given: &[String]) -> Result<Self> {
        let mut words = words::expand(given)?.into_iter().peekable();
        let (mut flags, mut problems, mut before) = (Self::default(), Vec::new(), "import".to_owned());
        match words.next().as_deref() {
            Some("import") => {}
            Some("help") => return Ok(Self { given: [("help", String::new())].into(), ..flags }),
            Some(tool) if !tool.starts_with('-') && tool.chars().all(|c| c.is_ascii_lowercase() || c == '-') => {
                return refuse(format!(
                    "Sqoop's tool `{tool}` is not supported: there is only `orcaferry sqoop import`"
                ));
            }
            _ => return refuse("the first word must be `import`: see `orcaferry sqoop import --help`"),
        }
        while let Some(word) = words.next() {
            if let Some(attached) = word.strip_prefix("-D") {
                let property = if attached.is_empty() { words.next().unwrap_or_default() } else { attached.into() };
                match property.split_once('=') {
                    Some((name, value)) => flags.properties.push((name.trim().into(), value.into())),
                    None => problems.push("-D takes NAME=VALUE".to_owned()),
                }
                before = "-D".into();
                continue;
            }
            let (name, attached) = match word.split_once('=') {
                Some((name, value)) => (name, Some(value)),
                None if word.strip_prefix("-m").is_some_and(|count| count.parse::<u32>().is_ok()) => {
                    ("-m", Some(&word[2..]))
                }
                None => (word.as_str(), None),
            };
            let Some(flag) = known(name) else {
                problems.push(unknown(name, &before));
                while words.next_if(|next| word.starts_with('-') && !next.starts_with('-')).is_some() {}
                continue;
            };
            let value = match (flag.takes_value, attached) {
                (true, None) => words.next_if(|next| known(next).is_none()),
                (false, None) => Some(String::new()),
                (takes_value, attached) => attached.filter(|_| takes_value).map(str::to_owned),
            };
            match (flag.remedy, value) {
                (Some(remedy), _) => problems.push(format!("{name} is not supported: {remedy}")),
                (None, None) => {
                    problems.push(format!("{name} takes {} value", if flag.takes_value { "a" } else { "no" }))
                }
                // As in Sqoop, a value loses one pair of double quotes, and the first of two counts.
                (None, Some(value)) => {
                    let bare = value.strip_prefix('"').and_then(|rest| rest.strip_suffix('"'));
                    flags.given.entry(flag.name).or_insert(bare.unwrap_or(&value).to_owned());
                }
            }
            before = name.to_owned();
        }
        if problems.is_empty() { Ok(flags) } else { refuse(problems.join("\n")) }
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        debug_assert!(all().any(|flag| flag.name == name), "there is no --{name}");
        self.given.get(name).map(String::as_str)
    }

    pub fn has(&self, name: &str) -> bool {
        self.get(name).is_some()
    }
}

fn unknown(word: &str, before: &str) -> String {
    let name = word.split_whitespace().next().unwrap_or_default();
    if word == "--" {
        return "a connector's own arguments after `--` are not supported: name a schema in --table".into();
    }
    if known(name).is_some() {
        return format!("{name} and its value are one word: in an options file, give each a line of its own");
    }
    let nearest = all()
        .map(|flag| (strsim::jaro_winkler(name.trim_start_matches('-'), flag.name), flag.name))
        .filter(|(likeness, _)| *likeness > 0.85)
        .max_by(|a, b| a.0.total_cmp(&b.0));
    // Behind one dash there may be a password, as in -psecret.
    if !name.starts_with("--") {
        return format!("the word after {before} is no flag: put a value that has spaces in quotes");
    }
    let hint = nearest.map_or("see --help".into(), |(_, flag)| format!("did you mean --{flag}?"));
    format!("{name} is no flag of `sqoop import`: {hint}")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(line: &str) -> Result<Flags> {
        Flags::parse(&line.split(' ').map(String::from).collect::<Vec<_>>())
    }

    #[test]
    fn a_flag_is_taken_in_each_spelling_that_sqoop_takes() {
        for mappers in ["-m 8", "--m 8", "-m8", "--num-mappers=8", "-num-mappers \"8\"", "-m 8 -m 2"] {
            assert_eq!(parse(&format!("import {mappers} -z")).unwrap().get("num-mappers"), Some("8"), "{mappers}");
        }
        let flags = parse("import -D a=1 -Db=2=3 --password -x=y").unwrap();
        assert_eq!(flags.properties, [("a".into(), "1".into()), ("b".into(), "2=3".into())]);
        assert_eq!(flags.get("password"), Some("-x=y"));
    }

    #[test]
    fn no_complaint_repeats_what_may_be_a_password() {
        for line in
            ["--pasword secret", "--pasword=secret", "--password my secret", "-Psecret", "-P secret", "-P=secret"]
        {
            let said = parse(&format!("import {line}")).err().unwrap().to_string();
            assert!(!said.contains("secret") && said.lines().count() == 1, "{said}");
        }
    }
}
