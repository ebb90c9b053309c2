//! Every plan must pass the proof. `ORCAFERRY_FUZZ` gives the number of schemas, each of which is its own seed.

use fastrand::Rng;
use orcaferry::config::{Config, resolve};
use orcaferry::plan::head::{Head, source_at};
use orcaferry::plan::{Corrections, Options, Plan, mermaid, svg, text};
use orcaferry_api::catalog::{Described, ForeignKey};
use orcaferry_api::{Column, Schema, TableName};
use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::Arc;

const TABLES: &str = "CUSTOMER,T_CUSTOMER,customer,CUSTOMERS,TRADE,TRADE_ITEM,ITEM,ORDERS,LOGIN_LOG,LOG,DEVICE,\
                      AGREEMENT,CUSTOMER_AGREEMENT,X,X2,X_2,交易,客户,a.b,{t}|,T,ORCAFERRY_STATE,ACTIVITY,USER_INFO,\
                      it's,q\"q,__,NOPHONE";
const COLUMNS: &str = "ID,ID,id,MOBILE,MOBILE,PHONE,CONTACT_TEL,CUSTOMER_ID,TRADE_ID,X_ID,ITEM_NO,TRADE_TIME,\
                       CREATED_AT,AT,TOKEN,ID_CARD,A,B,item.A,x.ID,{A},A|B,parent,parent.ID,ROWID,a\nb, PIN,手机号,\
                       a\"b,";
const TYPES: &str = "NUMBER(18);NUMBER(18);NUMBER(18);NUMBER;NUMBER(9,2);VARCHAR2(20);VARCHAR2(20);VARCHAR2(20);\
                     CHAR(11);DATE;DATE;TIMESTAMP(3);TIMESTAMP(0);TIMESTAMP WITH TIME ZONE;\
                     TIMESTAMP WITH LOCAL TIME ZONE;RAW(16);CLOB;BINARY_DOUBLE;BFILE";

fn one<'a>(random: &mut Rng, list: &'a str, separator: char) -> &'a str {
    random.choice(list.split(separator).collect::<Vec<_>>()).unwrap()
}

fn table(random: &mut Rng, name: TableName) -> Described {
    let names: BTreeSet<&str> = (0..random.usize(1..8)).map(|_| one(random, COLUMNS, ',')).collect();
    let columns: Vec<Column> =
        names.into_iter().map(|name| Column::declared(name, one(random, TYPES, ';'), random.u8(..3) == 0)).collect();
    let mut keys = Vec::new();
    for _ in 0..random.usize(..4) {
        let size = random.usize(1..4).min(random.usize(1..4));
        keys.push(random.choose_multiple(0..columns.len(), size));
    }
    let has_primary_key = !keys.is_empty() && random.bool();
    let mut table = Described::new(Schema { table: name, columns, keys, has_primary_key, indexed: Vec::new() });
    table.rows = random.bool().then(|| 10u64.pow(random.u32(..10)) - 1);
    table
}

/// Refers to any table, and so also to itself or in a circle.
fn refer(random: &mut Rng, tables: &mut [Described], number: usize) {
    let parent = tables[random.usize(..tables.len())].schema.clone();
    let (child, key) =
        (&mut tables[random.usize(..tables.len())], random.choice(&parent.keys).cloned().unwrap_or(vec![0]));
    let mut columns = Vec::new();
    for &at in &key {
        if random.u8(..8) > 0 {
            let name = format!("R{number}_{at}{}", if random.u8(..9) == 0 { "_TOKEN" } else { "" });
            child.schema.columns.push(Column { name, nullable: random.u8(..4) == 0, ..parent.columns[at].clone() });
            child.column_comments.push(String::new());
        }
        columns.push(child.schema.columns.len() - 1);
    }
    if random.u8(..3) == 0 {
        child
            .schema
            .keys
            .push(BTreeSet::from_iter(columns.iter().copied().chain(random.bool().then_some(0))).into_iter().collect());
    }
    let names = |schema: &Schema, columns: &[usize]| schema.names(columns).into_iter().map(str::to_owned).collect();
    let (columns, parent_columns) = (names(&child.schema, &columns), names(&parent, &key));
    child.foreign_keys.push(ForeignKey { columns, parent: parent.table, parent_columns });
}

fn schema(random: &mut Rng) -> Vec<Described> {
    let name =
        |_| TableName { owner: Some(one(random, "APP,APP,APP,o", ',').into()), name: one(random, TABLES, ',').into() };
    let names: BTreeSet<TableName> = (0..12).map(name).collect();
    let mut tables: Vec<Described> = names.into_iter().map(|name| table(random, name)).collect();
    (0..random.usize(..30)).for_each(|number| refer(random, &mut tables, number));
    tables
}

/// Gives the number of routes that have a parent.
fn prove(seed: u64) -> usize {
    let random = &mut Rng::with_seed(seed);
    let tables = schema(random);
    let (sqlite, grouped) = (random.u8(..4) == 0, &tables[random.usize(..tables.len())].schema.table);
    let groups = (!sqlite && grouped.to_string().chars().all(|c| c.is_ascii_uppercase() || "._".contains(c)))
        .then(|| format!("{}={grouped}", one(random, "trade,own:f,activity:ops,customer:base", ',')))
        .filter(|_| random.bool());
    let corrections = Corrections { groups: groups.into_iter().collect(), ..Corrections::default() };
    let options = Options { corrections, country: random.bool().then_some(86), all: random.bool(), sqlite };
    let plan = match Plan::new(tables.clone(), &options) {
        Ok(plan) if plan.has_routes() => plan,
        Ok(_) => return 0,
        Err(why) if why.contains("families") => return 0,
        Err(why) => panic!("seed {seed}: {why}"),
    };
    let head = Head {
        name: "job".into(),
        timezone: Some("Asia/Shanghai".into()),
        source: Some(source_at(if sqlite { "sqlite:a.db" } else { "oracle://app@db1/ORCL" })),
        hbase: Some("local:store".into()),
    };
    let text = text::config(&plan, &head, &[]);
    let config = Config::parse(Path::new(""), &text).unwrap_or_else(|why| panic!("seed {seed}: {why}\n{text}"));

    // SQLite would have only the first of the tables whose names differ in their owner or their letter case.
    let as_named = |name: &TableName| match sqlite {
        true => TableName { owner: None, name: name.name.to_ascii_uppercase() },
        false => name.clone(),
    };
    let specs = || config.trees.iter().flat_map(|tree| &tree.routes);
    let find = |name: &TableName| tables.iter().find(|table| as_named(&table.schema.table) == as_named(name)).unwrap();
    let schemas = specs().map(|spec| (spec.table.clone(), Arc::new(find(&spec.table).schema.clone()))).collect();
    let layout = resolve(&config, &schemas).unwrap_or_else(|why| panic!("seed {seed}: {why}\n{text}\n{tables:?}"));

    assert_eq!(layout.routes().count() + plan.omissions().count(), tables.len(), "seed {seed}");
    let mut families = BTreeMap::<_, BTreeSet<_>>::new();
    for route in layout.routes() {
        families.entry(&route.target.table).or_default().insert(&route.target.family);
    }
    assert!(families.values().all(|families| families.len() <= 3), "seed {seed}");
    roxmltree::Document::parse(&svg::draw(&plan)).unwrap();
    assert!(mermaid::draw(&plan).lines().all(|line| matches!(line.matches('"').count(), 0 | 2)), "seed {seed}");
    layout.routes().filter(|route| route.parent.is_some()).count()
}

#[test]
fn every_plan_passes_the_proof_and_accounts_for_every_table() {
    let schemas = crate::support::fuzz_inputs(400);
    let children: usize = (0..schemas).map(prove).sum();
    assert!(children as u64 > schemas / 2, "too few tables get a parent: {children}");
}
