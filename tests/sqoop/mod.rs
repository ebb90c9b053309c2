//! `orcaferry sqoop import`. `tests/bench/bench sqoop` compares its cells with those of Sqoop itself.

mod cells;
mod flags;
mod onward;
mod servers;

use crate::support::rig::{Ran, Rig};
use std::process::Command;

const CALLS: &str =
    "CREATE TABLE CALLS$ (ID NUMBER(9) NOT NULL PRIMARY KEY, PHONE VARCHAR2(11), AT_TIME DATE, FEE NUMBER);
    INSERT INTO CALLS$ VALUES (1, '138', '2024-03-05 07:08:09', 0.5);
    INSERT INTO CALLS$ VALUES (2, '139', '2024-03-06 07:08:09', NULL);
    INSERT INTO CALLS$ VALUES (3, '138', '2024-03-07 07:08:09', 12.5)";

const INTO: &str = "--hbase-table test$:t --column-family f --hbase-create-table";
const EMBEDDED: &str = "-D orcaferry.hbase.url=local:store --connect jdbc:sqlite:source.db";

/// With nothing of this host's own Hadoop in sight. What `line` has between backquotes is one word, as it is.
fn command(rig: &Rig, line: &str) -> Command {
    let mut command = rig.command("sqoop");
    for (at, part) in line.split('`').enumerate() {
        if at % 2 == 0 {
            command.args(rig.own(part).split_whitespace())
        } else {
            command.arg(part)
        };
    }
    for name in ["HBASE", "HADOOP", "SQOOP"] {
        command.env_remove(format!("{name}_CONF_DIR")).env_remove(format!("{name}_HOME"));
    }
    command.env_remove("ORACLE_PASSWORD");
    command
}

#[track_caller]
fn ends(status: i32, command: &mut Command) -> Ran {
    let ran = Ran::of(command);
    assert_eq!(ran.status, status, "{}", ran.said);
    ran
}

/// From SQLite into the local store's table `t`.
#[track_caller]
fn import(rig: &Rig, status: i32, flags: &str) -> Ran {
    ends(status, &mut command(rig, &format!("import {EMBEDDED} {INTO} {flags}")))
}

fn calls() -> Rig {
    let rig = Rig::embedded();
    rig.sql(CALLS);
    rig
}
