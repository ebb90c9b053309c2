//! From a schema to a config.

mod choices;
mod demo;
mod input;
mod live;
mod random;

use crate::support::rig::{Ran, Rig};
use serde_json::Value;

/// Plans this DDL, which must end with this status.
#[track_caller]
fn run(status: i32, ddl: impl AsRef<[u8]>, options: &str) -> Ran {
    let rig = Rig::embedded();
    std::fs::write(rig.path("schema.sql"), ddl).unwrap();
    rig.run(status, &format!("plan schema.sql {options}"))
}

#[track_caller]
fn report(ddl: &str, options: &str) -> Value {
    run(0, ddl, &format!("--json {options}")).json()
}

#[track_caller]
fn route<'a>(report: &'a Value, source: &str) -> &'a Value {
    let found = report["routes"].as_array().unwrap().iter().find(|route| route["source"] == source);
    found.unwrap_or_else(|| panic!("{source} has no route in\n{}", report["config"].as_str().unwrap()))
}

/// A line for each family, with its tables.
fn places(report: &Value) -> Vec<String> {
    let mut families = std::collections::BTreeMap::<_, Vec<_>>::new();
    for route in report["routes"].as_array().unwrap() {
        let [table, family, source] = ["table", "family", "source"].map(|key| route[key].as_str().unwrap());
        families.entry(format!("{table}:{family}")).or_default().push(source);
    }
    families.values_mut().for_each(|sources| sources.sort());
    families.into_iter().map(|(family, sources)| format!("{family} {}", sources.join(" "))).collect()
}
