use super::{places, report, route, run};
use crate::support::assert_has;
use crate::support::rig::Rig;

pub const SCHEMA: &str = include_str!("../../examples/payments/schema.sql");
const SEED: &str = include_str!("../../examples/payments/seed.sql");
const EVENTS: &str = include_str!("../../examples/payments/events.sql");
const PLACES: [&str; 5] = [
    "activity:ops LOGIN_LOG OPERATION_LOG",
    "customer:agreement AGREEMENT AGREEMENT_TERM CONSENT",
    "customer:base ADDRESS BANK_CARD CUSTOMER CUSTOMER_IDENTITY",
    "customer:behavior DEVICE RISK_PROFILE",
    "trade:biz PAYMENT REFUND TRADE TRADE_ITEM",
];

#[test]
fn the_fifteen_tables_become_three() {
    let plan = report(SCHEMA, "--rows TRADE=50M,PAYMENT=50M,CUSTOMER=10M,LOGIN_LOG=2B,OPERATION_LOG=2e9");
    assert_eq!(places(&plan), PLACES);
    let trade = route(&plan, "TRADE");
    assert_eq!(trade["key"], "{MOBILE|reverse}_{TRADE_TIME|%Y%m%d%H%M%S}_{ID}");
    assert_eq!((&trade["cell_time"], &trade["exclude"][0]), (&"TRADE_TIME".into(), &"PAYER_ID_CARD".into()));
    assert_eq!(route(&plan, "CUSTOMER")["key"], "{MOBILE|reverse}");
    assert_has(plan["config"].as_str().unwrap(), &["40 times the rows", "REFUND -> PAYMENT -> TRADE.MOBILE"]);
}

#[test]
fn names_alone_give_the_same_relations_marked_as_guesses() {
    let without = |line: &str| match line.split_once(" REFERENCES ") {
        Some((column, _)) => format!("{column},"),
        None => line.to_owned(),
    };
    let (declared, guessed) =
        (report(SCHEMA, ""), report(&SCHEMA.lines().map(without).collect::<Vec<_>>().join("\n"), ""));
    let mut links = 0;
    for known in declared["routes"].as_array().unwrap().iter().filter(|route| route["parent"].is_object()) {
        let guess = route(&guessed, known["source"].as_str().unwrap());
        assert_eq!(
            ["source", "on"].map(|key| &guess["parent"][key]),
            ["source", "on"].map(|key| &known["parent"][key])
        );
        assert_eq!([&known["parent"]["origin"], &guess["parent"]["origin"]], ["foreign_key", "guessed"]);
        links += 1;
    }
    assert_eq!(guessed["config"].as_str().unwrap().matches("is guessed from names").count(), links);
    assert_eq!(links, 8);
}

#[test]
fn the_plan_of_the_live_demo_runs_unedited() {
    let rig = Rig::embedded();
    rig.application.run(&format!("BEGIN; {SCHEMA}\n{SEED}\nCOMMIT;"));
    let plan = "plan --source sqlite:source.db --hbase local:store --timezone Asia/Shanghai";
    let config = rig.run(0, plan).stdout;
    assert_has(&config, &["# TRADE: 5,000 rows", "{MOBILE|phone(86)|reverse}"]);
    assert_eq!(places(&rig.run(0, &format!("{plan} --json")).json()), PLACES);
    std::fs::write(rig.path("orcaferry.toml"), &config).unwrap();
    rig.load();
    assert_eq!(rig.run(0, plan).stdout, config, "the change tables are not planned");
    let found = rig.run(0, "query --phone 13800138000 --month 2024-03").stdout;
    assert_has(&found, &["00083100831_20240305070809_7", "00083100831_20240305070809_8"]);
    rig.sql(EVENTS).drain().run(0, "verify");
}

#[test]
fn check_refuses_each_placeholder() {
    let rig = Rig::embedded();
    std::fs::write(rig.path("orcaferry.toml"), run(0, SCHEMA, "").stdout).unwrap();
    assert_has(&rig.run(2, "check").said, &["`FILL IN` is no time zone", "the source's url is", "HBase's url is"]);
}
