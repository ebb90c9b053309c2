//! A bulk load writes what puts write.

use super::{settings, staged_files, trades};
use crate::support::application::Engine;
use crate::support::books::{Books, ROUTES};
use crate::support::rig::{Ran, Rig, TRADE_ROUTE};
use crate::support::topic::Topic;
use crate::support::{assert_has, cluster, server};

#[test]
fn a_tree_from_oracle_arrives_with_its_business_times_and_its_dead_letters() {
    let rig = Rig::new(Engine::Oracle, Some(cluster::share()));
    let books = Books::open(&rig, 600, &mut fastrand::Rng::with_seed(8));
    rig.sql("INSERT INTO TRADE$ VALUES (999, NULL, '2024-03-05 07:08:09', NULL); INSERT INTO PAY$ VALUES (999, 'x')");
    let rounds = "snapshot.chunk_rows = 100\nsnapshot.round_chunks = 3\nhbase.compression = 'snappy'";
    rig.config(&format!("{}{rounds}\n{TRADE_ROUTE}{ROUTES}", settings(&rig))).run(0, "init");
    assert_has(
        &cluster::java(&format!("describe {}", rig.table("trade")))[0],
        &["COMPRESSION=SNAPPY", "DATA_BLOCK_ENCODING=FAST_DIFF"],
    );
    assert_has(&rig.run(1, "snapshot --bulk-load").said, &["MOBILE is NULL", "has no key or business time", "loaded"]);
    books.check(&rig);
    assert_eq!(staged_files(&rig), [""; 0]);
    books.check(rig.sql("DELETE FROM TRADE$ WHERE ID = 999").drain());
}

#[test]
fn the_mirror_is_loaded_too_and_serves_the_events_that_follow() {
    let rig = Rig::on_hbase();
    let (topic, mut random) = (Topic::of(&rig, 1), fastrand::Rng::with_seed(9));
    let mut books = Books::open(&rig, 600, &mut random);
    rig.config(&format!("{}{}{TRADE_ROUTE}{ROUTES}", settings(&rig), topic.settings("debezium-json"))).run(0, "init");
    rig.run(0, "snapshot --bulk-load");
    books.check(&rig);
    let before = books.clone();
    rig.sql(&books.script(200, &mut random));
    books.publish(&before, &topic, 1, &rig.own("$"));
    topic.flush();
    books.check(rig.drain());
}

#[test]
fn a_cell_that_hbase_would_reject_is_a_dead_letter_here_too() {
    let rig = trades(3, "");
    rig.sql("ALTER TABLE TRADE$ ADD SCAN BLOB; UPDATE TRADE$ SET SCAN = zeroblob((ID + 2) * 2400000)").run(0, "init");
    assert_has(&rig.run(1, "snapshot --bulk-load").said, &["1 dead letter: HBase rejected it"]);
    let sizes: Vec<usize> =
        rig.cells("trade").iter().filter(|cell| cell.qualifier == b"SCAN").map(|cell| cell.value.len()).collect();
    assert_eq!(sizes, [7_200_000, 9_600_000]);
}

#[test]
fn a_name_service_is_found_in_hadoops_files_and_its_dead_node_passed_over() {
    let (rig, hdfs) = (trades(10, ""), server("ORCAFERRY_TEST_HDFS"));
    let address = hdfs.trim_start_matches("hdfs://");
    let closed = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().to_string();
    let site = [
        ("dfs.ha.namenodes.ferry", "a,b"),
        ("dfs.namenode.rpc-address.ferry.a", &closed),
        ("dfs.namenode.rpc-address.ferry.b", address),
    ]
    .map(|(name, value)| format!("<property><name>{name}</name><value>{value}</value></property>"));
    std::fs::write(rig.path("hdfs-site.xml"), format!("<configuration>{}</configuration>", site.concat())).unwrap();
    rig.edit_config(&hdfs, "hdfs://ferry").run(0, "init");
    assert_has(&rig.run(2, "check").said, &["HADOOP_CONF_DIR"]);
    let ran = Ran::of(rig.command("check").env("HADOOP_CONF_DIR", rig.path("")));
    assert_eq!(ran.status, 0, "{}", ran.said);
}

#[test]
fn init_splits_a_table_evenly_over_its_real_keys() {
    let rig = trades(120_000, "");
    // Every phone starts alike, so no split by digits could spread them.
    rig.edit_config("MOBILE|reverse", "MOBILE").edit_config("hbase.regions = 2", "").run(0, "init");
    let starts = cluster::regions(&rig.table("trade"));
    let start =
        |hex: &String| format!("{:0<11}", String::from_utf8(hex::decode(hex).unwrap()).unwrap()).parse().unwrap();
    let bounds: Vec<u64> =
        [13_800_000_000].into_iter().chain(starts[1..].iter().map(start)).chain([13_800_120_000]).collect();
    assert!(
        starts.len() == 10 && bounds.windows(2).all(|ends| (9000..15_000).contains(&(ends[1] - ends[0]))),
        "{bounds:?}"
    );
    assert!(starts.iter().all(|hex| hex.len() < 22), "no region starts at a customer's phone: {starts:?}");
}
