use super::demo::SCHEMA;
use super::{report, run};
use crate::support::assert_has;
use crate::support::rig::Rig;
use serde_json::json;

#[test]
fn the_spelling_and_the_order_of_files_change_nothing() {
    let plan = run(0, SCHEMA, "").stdout;
    let statements: Vec<&str> = SCHEMA.split_inclusive(";\n").collect();
    for variant in [
        SCHEMA.to_lowercase(),
        format!("\u{feff}{}", SCHEMA.replace('\n', "\r\n").replace("  ", "\t")),
        SCHEMA.replace(";\n", "\n/\n"),
        SCHEMA.repeat(2),
        statements.iter().rev().copied().collect(),
    ] {
        assert_eq!(run(0, variant, "").stdout, plan);
    }
    let rig = Rig::embedded();
    std::fs::create_dir_all(rig.path("ddl/more")).unwrap();
    for (at, statement) in statements.iter().enumerate() {
        std::fs::write(rig.path(&format!("ddl/{}{at}.SQL", ["", "more/"][at % 2])), statement).unwrap();
    }
    std::fs::write(rig.path("ddl/notes.txt"), "create table").unwrap();
    std::fs::write(rig.path("orcaferry.toml"), "no config is read").unwrap();
    assert_eq!(rig.run(0, "plan ddl ddl/0.SQL").stdout, plan);
}

#[test]
fn another_encoding_must_be_named() {
    let gbk = b"create table t (id int primary key,\nf char(11));\ncomment on column t.f is '\xca\xd6\xbb\xfa';";
    assert_has(&run(2, gbk, "").said, &["schema.sql:3", "--encoding"]);
    assert_has(&run(0, gbk, "--encoding gbk").stdout, &["The phone is F, by its comment \"手机\""]);
    assert_has(&run(2, gbk, "--encoding klingon").said, &["--encoding"]);
}

#[test]
fn what_cannot_be_read_is_refused_or_listed() {
    let ddl = "create table t (id int primary key, mobile char(11));\ncreate table copy as select * from t;";
    assert_has(&run(2, ddl, "").said, &["schema.sql:2", "--skip-errors"]);
    assert_has(&run(0, ddl, "--skip-errors").stdout, &["# schema.sql:2: COPY is created without", "source = \"T\""]);
    assert_has(&run(2, "select 1 from dual;", "").said, &["create no table"]);
    assert_has(&run(2, "create global temporary table t (a int)", "").said, &["T is a temporary table"]);
    let rig = Rig::embedded();
    std::fs::File::create(rig.path("dump.bin")).unwrap().set_len(1 << 30).unwrap();
    for (arguments, complaint) in [("", "--source"), (".", "no .sql"), ("x.sql", "cannot read"), ("dump.bin", "64 MiB")]
    {
        assert_has(&rig.run(2, &format!("plan {arguments}")).said, &[complaint]);
    }
}

#[test]
fn the_report_has_each_tables_columns_and_keys() {
    let ddl = "create table app.p (a int, b int, primary key (b, a));
        create table app.c (x int, y int not null, foreign key (y, x) references p);
        create table other.d (x int); create table app.OF_P_0123456789_Q (seq int);";
    let plan = report(ddl, "--schema app");
    let [child, parent] = &plan["tables"].as_array().unwrap()[..] else { panic!("{plan}") };
    assert_eq!(
        [&child["name"], &child["primary_key"], &parent["primary_key"]],
        [&json!("C"), &json!([]), &json!(["B", "A"])]
    );
    assert_eq!(child["columns"][1], json!({ "name": "Y", "type": "INT", "nullable": false, "comment": null }));
    assert_eq!(
        child["foreign_keys"],
        json!([{ "columns": ["Y", "X"], "parent": "APP.P", "parent_columns": ["B", "A"] }])
    );
}

#[test]
fn odd_names_and_comments_stay_text() {
    let tables = "create table \"<b>&'{x}]\" (ID int primary key, F char(11) not null, \"a\nb\" int);
        create table \"two\nlines\u{1}\" (ID int);
        create table C (\"<i>|`%%\" int not null references \"<b>&'{x}]\", ID int primary key, C_ID int references C);";
    let comments = "comment on table \"<b>&'{x}]\" is 'one\n[[route]]\nsource = \"X\"\u{7f}';
        comment on column \"<b>&'{x}]\".f is '手机 \"</svg><script>\nend';";
    let rig = Rig::embedded();
    std::fs::write(rig.path("odd.sql"), format!("{tables}{comments}")).unwrap();
    let options = "--timezone UTC --source sqlite:source.db --hbase local:store --mermaid plan.mmd --svg plan.svg";
    std::fs::write(rig.path("orcaferry.toml"), rig.run(0, &format!("plan odd.sql {options}")).stdout).unwrap();
    rig.sql(tables);
    assert_has(&rig.run(0, "check").stdout, &["has 2 routes"]);

    let svg = std::fs::read_to_string(rig.path("plan.svg")).unwrap();
    let picture = roxmltree::Document::parse(&svg).unwrap();
    let elements = || picture.descendants().filter(|node| node.is_element());
    assert!(elements().all(|node| ["svg", "rect", "text", "path", "title"].contains(&node.tag_name().name())));
    assert!(elements().any(|node| node.text() == Some("\"<b>&'{x}]\"")));
    assert_eq!(elements().filter(|node| node.has_tag_name("path")).count(), 2);

    let chart = std::fs::read_to_string(rig.path("plan.mmd")).unwrap();
    assert_has(&chart, &["t0[\"#34;#60;b#62;#38;#39;#123;x#125;#93;#34;<br>phone F\"]", "t1 ==>|\"#60;i#62;#124;"]);
    assert_eq!(chart.lines().count(), 10, "{chart}");
}
