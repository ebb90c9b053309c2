use super::{places, report, route, run};
use crate::support::assert_has;
use serde_json::{Value, json};

const SHOP: &str = "
    create table t_member (id int primary key, mobile varchar2(11) not null unique, login_pwd varchar2(64),
        pwd_type char(1));
    create table t_order (id int primary key, member_id int not null, created_at date not null,
        updated_at date not null,
        receiver_phone varchar2(20), wait interval day to second);
    create table coupon_use (id int primary key, mobile varchar2(11), used_at timestamp not null);
    create table gift (id int primary key, mobile varchar2(11) not null, sent_at date not null);
    create table region (code char(6) primary key, created_by int references t_member);
    create table note (buyer int not null, body clob);";

/// The column that is chosen for a role, among these.
fn chosen(role: &str, tables: &[&str]) -> Vec<Value> {
    let ddl: String = tables.iter().enumerate().map(|(at, it)| format!("create table t{at:02} (\n{it}\n);")).collect();
    report(&ddl, "")["tables"].as_array().unwrap().iter().map(|table| table[role].clone()).collect()
}

#[test]
fn a_phone_is_found_by_its_name_type_or_comment() {
    let cases = [
        ("tel varchar2(20), mobile_no varchar2(20)", json!("MOBILE_NO")),
        ("sjh number(11)", json!("SJH")),
        ("khsjhm char(11)", json!("KHSJHM")),
        ("\"cellPhone\" varchar2(20)", json!("cellPhone")),
        ("手机号码 nvarchar2(20)", json!("手机号码")),
        ("bill_id varchar2(20) -- 缴费手机号", json!("BILL_ID")),
        ("f1 varchar2(20) /* Mobile number, with its country code */", json!("F1")),
        ("emergency_mobile varchar2(20), phone varchar2(20)", json!("PHONE")),
        (
            "mobile_model varchar2(20), is_mobile varchar2(20), mobile char(1), phone date, hotel varchar2(20)",
            Value::Null,
        ),
        ("f1 varchar2(20) -- 手机型号", Value::Null),
    ];
    let (tables, wanted): (Vec<_>, Vec<_>) = cases.into_iter().unzip();
    assert_eq!(chosen("phone", &tables), wanted);
}

#[test]
fn the_business_time_is_no_time_that_moves() {
    let cases = [
        ("update_time date not null, create_time date not null, trade_time date not null", json!("TRADE_TIME")),
        ("paid_at date, created_at date not null", json!("CREATED_AT")),
        ("xgsj date, cjsj date, jysj date", json!("JYSJ")),
        ("f1 date, -- 修改时间\nf2 date -- 交易时间", json!("F2")),
        ("op_time varchar2(14)", json!("OP_TIME")),
        ("birthday date, last_update date, expire_date date, time_zone varchar2(20)", Value::Null),
    ];
    let (tables, wanted): (Vec<_>, Vec<_>) = cases.into_iter().unzip();
    assert_eq!(chosen("time", &tables), wanted);
}

#[test]
fn a_schema_in_pinyin_is_grouped_by_its_comments() {
    let ddl = "create table b1 (bh int primary key, sjhm char(11) not null unique, f char(18));
        create table b2 (lsh int primary key, sjhm char(11) not null, jysj date not null);
        create table b3 (lsh int primary key, sjhm char(11) not null, czsj date not null);
        create table b4 (lsh int primary key, sjhm char(11) not null, qysj date not null);
        comment on column b1.f is '身份证号'; comment on table b2 is '交易流水表';
        comment on table b3 is '用户操作日志'; comment on table b4 is '快捷支付协议';";
    let plan = report(ddl, "");
    assert_eq!(places(&plan), ["activity:ops B3", "customer:agreement B4", "customer:base B1", "trade:biz B2"]);
    assert_eq!(route(&plan, "B1")["exclude"], json!(["F"]));
}

#[test]
fn an_event_takes_its_owners_phone_and_not_the_receivers() {
    let plan = report(SHOP, "");
    let order = route(&plan, "T_ORDER");
    assert_eq!(order["parent"], json!({ "source": "T_MEMBER", "on": { "MEMBER_ID": "ID" }, "origin": "guessed" }));
    assert_eq!(order["key"], "{parent}_{CREATED_AT|%Y%m%d%H%M%S}_O_{ID}");
    assert_eq!([&order["exclude"], &route(&plan, "T_MEMBER")["exclude"]], [&json!(["WAIT"]), &json!(["LOGIN_PWD"])]);
    assert_eq!(route(&plan, "COUPON_USE")["fallback_key"], "nophone.coupon_use.{ID}");
    assert_has(
        plan["config"].as_str().unwrap(),
        &["WAIT has the type INTERVAL DAY TO SECOND", "LOGIN_PWD looks secret"],
    );
}

#[test]
fn only_a_far_larger_table_is_split_off() {
    let with = |rows: &str| places(&report(SHOP, &format!("--rows T_ORDER=50M,GIFT=20M,COUPON_USE={rows}")));
    assert_eq!(with("200M"), ["customer:base T_MEMBER", "trade:biz COUPON_USE GIFT T_ORDER"]);
    assert_eq!(with("2B"), ["coupon_use:biz COUPON_USE", "customer:base T_MEMBER", "trade:biz GIFT T_ORDER"]);
    let steps = report(SHOP, "--rows COUPON_USE=2B,GIFT=150M,T_ORDER=50M");
    assert_ne!(route(&steps, "COUPON_USE")["table"], route(&steps, "T_ORDER")["table"], "a size between hides no skew");
    let plan = report(super::demo::SCHEMA, "--rows CUSTOMER=1M,DEVICE=500M");
    assert_has(route(&plan, "DEVICE")["key"].as_str().unwrap(), &["_{ID}"]);
    assert_ne!(route(&plan, "DEVICE")["table"], "customer");
}

#[test]
fn a_table_without_a_phone_is_listed_with_what_to_do() {
    let config = run(0, SHOP, "").stdout;
    assert_has(&config, &["# NOTE reaches no phone. Name one with --phone", "refers to T_MEMBER by CREATED_BY"]);
    let plan = report(SHOP, "--all --link note.buyer=t_member.id");
    assert_eq!(plan["left_out"], json!([]));
    assert_eq!([&route(&plan, "REGION")["key"], &route(&plan, "NOTE")["key"]], ["{CODE}", "{parent}_note_{ROWID}"]);
}

#[test]
fn options_overrule_each_choice() {
    let options =
        "--phone t_order.receiver_phone --time UPDATED_AT --phone gift=none --group shop:o=t_order --country 44";
    let plan = report(SHOP, options);
    let key = "{RECEIVER_PHONE|phone(44)|reverse}_{UPDATED_AT|%Y%m%d%H%M%S}_{ID}";
    assert_eq!(route(&plan, "T_ORDER")["key"], key);
    assert_eq!(places(&plan), ["customer:base T_MEMBER", "shop:o T_ORDER", "trade:biz COUPON_USE"]);
    let narrowed = report(SHOP, "--route t_order --timezone Asia/Shanghai --country none");
    assert_eq!(places(&narrowed), ["customer:base T_MEMBER", "trade:biz T_ORDER"]);
    assert_eq!(route(&narrowed, "T_MEMBER")["key"], "{MOBILE|reverse}");
}

#[test]
fn wrong_options_are_all_reported_and_nothing_is_printed() {
    let options = "--phone t_ordr.mobile --time gift.sent --rows gift=many --link note.body=gift.id --group a/b=gift";
    let ran = run(2, SHOP, options);
    assert_has(&ran.said, &["mean `T_ORDER`?", "mean `SENT_AT`?", "TABLE=COUNT", "types differ", "a name in HBase"]);
    assert_eq!(ran.stdout, "");
    let four = "--group x:a=gift --group x:b=t_order --group x:c=t_member --group x:d=coupon_use";
    assert_has(&run(2, SHOP, four).said, &["the families a, b, c, d"]);
    let said = run(2, SHOP, "--timezone Mars --source oracle://app:hunter2@db1/ORCL").said;
    assert_has(&said, &["`Mars` is no time zone", "ORACLE_PASSWORD"]);
    assert!(!said.contains("hunter2"));
}
