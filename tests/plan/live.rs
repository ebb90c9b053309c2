use super::route;
use crate::support::application::Engine;
use crate::support::assert_has;
use crate::support::rig::{Ran, Rig};
use crate::support::scripted::{Answer, Scripted};
use orcaferry_oracle::Oracle;
use orcaferry_sql::catalog;
use serde_json::json;

const TABLES: &str = "
    CREATE TABLE DEAL$ (DAY NUMBER(8) NOT NULL, SEQ NUMBER(9) NOT NULL, F1 VARCHAR2(20), F2 DATE NOT NULL,
        PRIMARY KEY (DAY, SEQ));
    CREATE TABLE PART$ (N NUMBER(9) NOT NULL, S NUMBER(9), D NUMBER(8), PRIMARY KEY (N),
        FOREIGN KEY (D, S) REFERENCES DEAL$ (DAY, SEQ));
    COMMENT ON TABLE DEAL$ IS '交易';
    COMMENT ON COLUMN DEAL$.F1 IS '手机号';
    INSERT INTO DEAL$ VALUES (1, 2, '+86 138-0013-8000', '2024-03-05 07:08:09');
    INSERT INTO DEAL$ VALUES (1, 3, NULL, '2024-03-05 07:08:09');
    INSERT INTO PART$ VALUES (7, 2, 1);
    INSERT INTO PART$ VALUES (8, NULL, NULL);";

#[test]
fn oracles_dictionary_gives_a_plan_that_runs() {
    let rig = Rig::new(Engine::Oracle, None);
    rig.sql(TABLES);
    let [user, password, _] = Engine::Oracle.login();
    let arguments = format!("plan --source {} --schema {user} --route PART$ --json", Engine::Oracle.url());
    assert_has(&Ran::of(rig.command(&arguments).env_remove("ORACLE_PASSWORD")).said, &["ORACLE_PASSWORD is not set"]);
    let plan = Ran::of(rig.command(&arguments).env("ORACLE_PASSWORD", password)).json();
    let [deal, part] = ["DEAL$", "PART$"].map(|name| rig.own(&format!("{user}.{name}")));
    let link = json!({ "source": deal, "on": { "D": "DAY", "S": "SEQ" }, "origin": "foreign_key" });
    assert_eq!(route(&plan, &part)["parent"], link);
    assert_has(plan["config"].as_str().unwrap(), &["交易; 2 rows", "by its comment \"手机号\""]);

    rig.config(crate::support::rig::TRADE_ROUTE);
    let config = rig.run(0, "plan --config orcaferry.toml --hbase local:store --route PART$").stdout;
    std::fs::write(rig.path("orcaferry.toml"), config).unwrap();
    rig.load().run(0, "verify");
    assert_has(&rig.run(0, "query --phone 13800138000").stdout, &["00083100831_20240305070809_1_2", ".7.D"]);
}

#[test]
fn statistics_spare_a_count() {
    let rig = Rig::new(Engine::Oracle, None);
    rig.sql(TABLES);
    let [deal, part]: [&'static str; 2] = ["DEAL$", "PART$"].map(|name| &*rig.own(name).leak());
    let script = Scripted::new(Engine::Oracle, move |sql| match () {
        () if sql.contains("num_rows") => Some(Answer::Rows(vec![vec![deal, "2000000000"], vec![part, ""]])),
        () if sql.contains("all_tables") => Some(Answer::Rows(vec![vec![deal], vec![part], vec!["MLOG$_X"]])),
        () => None,
    });
    let tables = catalog::read(&Oracle::new(&Engine::Oracle.login()[0], script.clone()), None).unwrap();
    assert_eq!(tables.iter().map(|table| table.rows).collect::<Vec<_>>(), [Some(2_000_000_000), Some(2)]);
    let statements = script.statements.lock().unwrap().clone();
    assert_eq!(statements.iter().filter(|sql| sql.contains("ROWNUM")).count(), 1);
}
