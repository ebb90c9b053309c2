//! Data as companies really have it.

mod checked;
mod dirty;
mod keys;
mod profile;
mod query;
mod rowid;
mod selection;
mod spelling;

use crate::support::rig::{Ran, Rig};

/// A root route on `T$`, into the table `t`.
fn route(rest: &str) -> String {
    format!("[[route]]\nsource = 'T$'\ntable = 't'\nfamily = 'f'\n{rest}\n")
}

/// Each dead letter as its route, its identity's values and its cause, in order.
fn letters(rig: &Rig) -> Vec<String> {
    let listed = Ran::of(&mut rig.command("dead-letters list --limit 1000 --json")).json();
    let letter = |letter: &serde_json::Value| {
        let values: Vec<&str> = letter["identity"].as_object().unwrap().values().filter_map(|it| it.as_str()).collect();
        let route = letter["route"].as_str().unwrap().trim_end_matches(&rig.own("$"));
        format!("{route} {} {}", values.join(","), letter["cause"].as_str().unwrap())
    };
    let mut all: Vec<String> = listed["letters"].as_array().unwrap().iter().map(letter).collect();
    all.sort();
    all
}

/// Fails unless a verification finds no cell that differs.
#[track_caller]
fn assert_no_difference(rig: &Rig) -> serde_json::Value {
    let report = Ran::of(&mut rig.command("verify --json")).json();
    assert!(report["routes"].as_array().unwrap().iter().all(|route| route["differing"] == 0), "{report}");
    assert_eq!(report["unowned"], serde_json::json!([]));
    report
}
