//! HBase's own Thrift gateways, in each transport.

use super::serve;
use crate::suites;
use crate::support::books::{Books, ROUTES};
use crate::support::rig::{Rig, TRADE_ROUTE, block_on};
use crate::support::{assert_has, cluster, stack, within};
use orcaferry::config::{Config, StoreUrl};
use orcaferry_hbase::Gateway;
use std::time::Duration;

const QUICK: &str = "sync.lease = '2s'\nhbase.gateway_timeout = '4s'\n";

/// Gives the gateway's flags and the config's settings.
fn transport(name: &str) -> [&'static str; 2] {
    match name {
        "buffered" => ["", ""],
        "framed" => [
            "-Dhbase.regionserver.thrift.framed.max_frame_size_in_mb=64 -f -c",
            "hbase.transport = 'framed'\nhbase.protocol = 'compact'\nhbase.frame_megabytes = 64\n",
        ],
        _ => ["-Dhbase.regionserver.thrift.http=true", "hbase.transport = 'http'\n"],
    }
}

fn passes_the_suite_and_converges(scheme: &str, name: &str) {
    let (rig, [flags, settings]) = (Rig::on_hbase(), transport(name));
    let (_gateway, address) =
        serve(&rig, stack(), &format!("gateway {scheme}"), &format!("-Dhbase.client.operation.timeout=4000 {flags}"));
    let mut random = fastrand::Rng::with_seed(8);
    let mut books = Books::open(&rig, 600, &mut random);
    // The first address has no gateway.
    let url = format!("{scheme}://{},{address}", crate::support::free_address());
    let through_gateway =
        || rig.config(&format!("{QUICK}{settings}{TRADE_ROUTE}{ROUTES}")).edit_config(&cluster::url(), &url);
    let natively = || rig.config(&format!("{TRADE_ROUTE}{ROUTES}"));
    let makes_tables = scheme == "thrift2" && name != "framed";

    let StoreUrl::Thrift(gateways) = Config::load(&through_gateway().path("orcaferry.toml")).unwrap().store.url else {
        unreachable!()
    };
    let store = Gateway::new(gateways, Default::default(), Duration::from_secs(30));
    match makes_tables {
        true => block_on(suites::store::through(&store, &store, true)),
        false => block_on(suites::store::through(&store, &cluster::native(), true)),
    }

    if scheme == "thrift" {
        assert_has(&rig.run(2, "init").said, &["Have these run in HBase's shell", "NEW_VERSION_BEHAVIOR => 'true'"]);
    }
    if !makes_tables {
        natively().run(0, "init");
    }
    assert_eq!(through_gateway().run(0, "init").said.contains("done: prove on a reserved row"), scheme == "thrift");
    books.writing(&rig, (random, 20), None, |_| {
        for signal in ["KILL", "TERM"] {
            let mut daemon = rig.start("run");
            let writes = |route| daemon.metric(&format!("orcaferry_changes_total{{route=\"{route}")) > 5.0;
            within(90, "it applies changes", || writes("TRADE") && writes("CUST"));
            daemon.signal(signal);
            daemon.wait(30);
        }
    });
    rig.drain().run(0, "verify");
    books.check(&rig);
    natively().sql(&books.change(&mut fastrand::Rng::with_seed(1)));
    books.check(rig.drain());
}

macro_rules! each {
    ($($test:ident: $scheme:literal $transport:literal,)*) => {$(
        #[test]
        fn $test() {
            passes_the_suite_and_converges($scheme, $transport);
        }
    )*};
}

each! {
    thrift_1_is_a_whole_store_buffered: "thrift" "buffered",
    thrift_1_is_a_whole_store_framed_and_compact: "thrift" "framed",
    thrift_1_is_a_whole_store_over_http: "thrift" "http",
    thrift_2_is_a_whole_store_buffered: "thrift2" "buffered",
    thrift_2_is_a_whole_store_framed_and_compact: "thrift2" "framed",
    thrift_2_is_a_whole_store_over_http: "thrift2" "http",
}

#[test]
fn a_wrong_version_transport_or_family_is_named_and_idle_connections_and_large_rows_lose_nothing() {
    let rig = Rig::on_hbase();
    let (_gateway, address) =
        serve(&rig, stack(), "gateway thrift", "-Dhbase.thrift.server.socket.read.timeout=300 -f");
    rig.trades(2).sql("ALTER TABLE TRADE$ ADD SCAN BLOB; UPDATE TRADE$ SET SCAN = zeroblob(3000000) WHERE ID = 2");
    let with = |scheme: &str, settings: &str, route: &str| {
        rig.config(&format!("{QUICK}{settings}\n{route}"))
            .edit_config(&cluster::url(), &format!("{scheme}://{address}"))
    };
    let framed = "hbase.transport = 'framed'\nsync.poll_interval = '1s'";
    assert_has(&with("thrift2", framed, TRADE_ROUTE).run(3, "check").said, &["write thrift:// in"]);
    for wrong in ["", "hbase.transport = 'http'", "hbase.transport = 'framed'\nhbase.protocol = 'compact'"] {
        assert_has(&with("thrift", wrong, TRADE_ROUTE).run(3, "check").said, &["check [hbase] transport and protocol"]);
    }

    let append_only = format!("{TRADE_ROUTE}append_only = true");
    rig.config(&append_only).run(0, "init");
    assert_has(&with("thrift", framed, TRADE_ROUTE).run(2, "init").said, &["lacks NEW_VERSION_BEHAVIOR", "alter '"]);
    let undated = TRADE_ROUTE.replace("cell_time = 'TRADE_TIME'", "");
    assert_has(&with("thrift", framed, &undated).run(1, "snapshot").said, &["1 dead letter"]);
    let daemon = rig.start("sync");
    daemon.await_log(30, "holding the lease");
    std::thread::sleep(Duration::from_secs(2));
    rig.sql("UPDATE TRADE$ SET SCAN = NULL");
    within(30, "the row arrives", || rig.keys("trade").len() == 2);
    assert!(!daemon.log().contains("went unanswered"), "{}", daemon.log());
}
