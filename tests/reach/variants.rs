use super::{Variant, serve};
use crate::suites;
use crate::support::books::{Books, ROUTES, TABLES};
use crate::support::rig::{Rig, TRADE_ROUTE, TRADE_TABLE, block_on};
use crate::support::{assert_has, within};
use orcaferry_hbase::{Cluster, HBase, Security, Tls};
use std::time::Duration;

pub fn native(variant: &Variant, security: Security) -> HBase {
    let quorum = variant.address("ORCAFERRY_TEST_HBASE").split('/').nth(2).unwrap().to_owned();
    HBase::new(Cluster { quorum, parent: "/hbase".into(), timeout: Duration::from_secs(30), security, conf_dir: None })
}

#[test]
#[ignore = "slow"]
fn hbase_1_4_works_by_puts_and_check_explains_what_it_lacks() {
    let (old, rig) = (Variant::up("old"), Rig::embedded());
    let store = native(&old, Security::default());
    block_on(suites::store::through(&store, &store, false));

    let (mut books, mut random) = (Books::default(), fastrand::Rng::with_seed(8));
    let mut write = |count| books.script(count, &mut random);
    let with = |routes: &str| {
        rig.config(&format!("sync.lease = '2s'\nhbase.timeout = '3s'\n{routes}"))
            .edit_config("local:store", &old.address("ORCAFERRY_TEST_HBASE"))
    };
    rig.sql(TRADE_TABLE).sql(TABLES).sql(&write(600));
    assert_has(
        &with(TRADE_ROUTE).run(2, "check").said,
        &["only from version 2", "append_only", "take out `cell_time`"],
    );
    with(&format!("{}{ROUTES}", TRADE_ROUTE.replace("cell_time = 'TRADE_TIME'", ""))).load();
    let daemon = rig.start("sync");
    within(60, "it applies changes", || {
        rig.sql(&write(50));
        daemon.metric("orcaferry_changes_total{route=\"TRADE") > 100.0
    });
    drop(daemon);
    assert!(rig.sql(&write(200)).drain().run(0, "verify --json").json()["routes"][0]["rows"].as_u64() > Some(100));
    assert_has(
        &rig.edit_config("hbase.regions", "hbase.staging = 'file:///tmp/staging'\nhbase.regions").run(2, "check").said,
        &["needs HBase 2"],
    );
}

#[test]
#[ignore = "slow"]
fn tls_is_verified_both_ways_natively_and_by_a_gateway() {
    let (tls, rig) = (Variant::up("tls"), Rig::embedded());
    let [ca, own] = ["hbase-ca.pem", "hbase.pem"].map(|name| tls.conf(name));
    let security =
        Security { tls: Some(Tls::read(ca.as_ref(), Some((own.as_ref(), own.as_ref()))).unwrap()), kerberos: None };
    let store = native(&tls, security);
    block_on(suites::store::through(&store, &store, true));

    let (url, stranger) = (tls.address("ORCAFERRY_TEST_HBASE"), crate::support::server("ORCAFERRY_TEST_KAFKA_CA"));
    let with =
        |url: &str, settings: String| rig.config(&format!("{settings}\n{TRADE_ROUTE}")).edit_config("local:store", url);
    rig.trades(500);
    assert_has(&with(&url, String::new()).run(3, "check").said, &["[hbase.tls]"]);
    assert_has(&with(&url, format!("hbase.tls.ca = '{stranger}'")).run(3, "check").said, &["ca must have signed"]);
    assert_has(&with(&url, format!("hbase.tls.ca = '{ca}'")).run(3, "check").said, &["certificate"]);
    with(&url, format!("hbase.tls = {{ ca = '{ca}', certificate = '{own}' }}")).load().run(0, "verify");

    let (_gateway, address) = serve(
        &rig,
        tls.stack(),
        "gateway thrift2",
        "-Dhbase.regionserver.thrift.http=true -Dhbase.thrift.ssl.enabled=true",
    );
    let https =
        |ca: &str| with(&format!("thrift2://{address}"), format!("hbase.transport = 'http'\nhbase.tls.ca = '{ca}'"));
    assert_has(&https(&stranger).run(3, "check").said, &["ca must have signed"]);
    https(&ca).sql("UPDATE TRADE SET NOTE = 'x'").drain().run(0, "verify");
}
