//! A real KDC, whose tickets for the user last two minutes.

use super::{Variant, serve};
use crate::support::application::Engine;
use crate::support::daemon::Daemon;
use crate::support::rig::{Ran, Rig, TRADE_ROUTE};
use crate::support::{assert_has, unique, within};
use std::process::Command;
use std::time::{Duration, Instant};

struct User<'a>(&'a Variant, Rig);

impl User<'_> {
    /// `settings` replace the url.
    fn with(&self, settings: &str) -> &Self {
        self.1.config(TRADE_ROUTE).edit_config("hbase.url = 'local:store'", settings);
        self
    }

    fn within_realm(&self, mut command: Command) -> Command {
        command.env("KRB5_CONFIG", self.0.conf("krb5.conf")).env("KRB5CCNAME", self.1.path("tickets"));
        command
    }

    #[track_caller]
    fn run(&self, status: i32, arguments: &str) -> String {
        let ran = Ran::of(&mut self.within_realm(self.1.command(arguments)));
        assert_eq!(ran.status, status, "orcaferry {arguments}:\n{}", ran.said);
        ran.said
    }

    fn carries_a_change(&self) {
        self.1.sql(&format!("UPDATE TRADE$ SET NOTE = '{}'", unique()));
        self.run(0, "sync --drain");
        self.run(0, "verify");
    }
}

fn user(secure: &Variant) -> User<'_> {
    let user = User(secure, Rig::on_kafka(Engine::Sqlite));
    user.1.trades(2000);
    user
}

#[cfg(feature = "kafka-kerberos")]
fn reads_kafka(secure: &Variant) {
    use rdkafka::admin::{AdminClient, NewTopic, TopicReplication};
    use rdkafka::producer::{BaseProducer, BaseRecord, Producer};
    secure.run("up kafka");
    let (user, mut plain) = (user(secure), rdkafka::ClientConfig::new());
    plain.set("bootstrap.servers", secure.address("ORCAFERRY_TEST_KAFKA"));
    let (admin, producer): (AdminClient<_>, BaseProducer) = (plain.create().unwrap(), plain.create().unwrap());
    crate::support::rig::block_on(
        admin.create_topics(&[NewTopic::new("t", 1, TopicReplication::Fixed(1))], &Default::default()),
    )
    .unwrap();
    user.with(&format!(
        "hbase.url = 'local:store'\nkafka = {{ brokers = '{}', topics = ['t'], format = 'debezium-json', properties = {{ \
         'security.protocol' = 'SASL_SSL', 'ssl.ca.location' = '{}', 'sasl.mechanism' = 'GSSAPI', \
         'sasl.kerberos.principal' = 'alice', 'sasl.kerberos.keytab' = '{}' }} }}",
        secure.address("ORCAFERRY_TEST_KAFKA_SECURE"),
        secure.conf("kafka-ca.pem"),
        secure.conf("alice.keytab")
    ));
    user.run(0, "init");
    // Each ends while a client may still be logging in.
    (0..100).for_each(|_| _ = user.run(0, "check"));
    let row = serde_json::json!({ "ID": 0, "MOBILE": "1", "TRADE_TIME": 1_709_593_680_000i64, "NOTE": null });
    let event = crate::support::topic::debezium(&user.1.own("TRADE$"), &serde_json::Value::Null, &row);
    producer.send(BaseRecord::<(), _>::to("t").payload(&event)).unwrap();
    producer.flush(Duration::from_secs(60)).unwrap();
    user.run(0, "run --drain");
    assert_eq!(user.1.keys("trade").len(), 2001);
}

#[test]
#[ignore = "slow"]
fn kerberos_reaches_every_server_and_outlasts_its_tickets() {
    let secure = Variant::up("secure");
    let (by_keytab, by_cache, other) = (user(&secure), user(&secure), user(&secure));
    let (site, url) = (
        format!("hbase.conf_dir = '{}'", secure.conf("")),
        format!("hbase.url = '{}'", secure.address("ORCAFERRY_TEST_HBASE")),
    );
    let login =
        format!("hbase.kerberos.principal = 'alice'\nhbase.kerberos.keytab = '{}'", secure.conf("alice.keytab"));

    assert_has(&by_cache.with(&url).run(3, "check"), &["[hbase.kerberos]"]);
    assert_has(&by_cache.with(&site).run(3, "check"), &["Kerberos cannot log in", "run kinit"]);
    let kinit = by_cache
        .within_realm(Command::new("kinit"))
        .args(["-r", "1h", "-kt", &secure.conf("alice.keytab"), "alice"])
        .status();
    assert!(kinit.unwrap().success());
    by_cache.run(0, "init");
    by_cache.run(0, "snapshot");
    let staging = format!("hbase.staging = '{}/staging'", secure.address("ORCAFERRY_TEST_HDFS"));
    by_keytab.with(&format!("{site}\n{login}\n{staging}\nhbase.kerberos.zookeeper = 'zookeeper/_HOST'")).run(0, "init");
    assert_has(&by_keytab.run(0, "snapshot --bulk-load"), &["loaded"]);
    #[cfg(feature = "kafka-kerberos")]
    reads_kafka(&secure);
    let began = Instant::now();
    let daemons = [&by_keytab, &by_cache]
        .map(|user| Daemon::start(user.within_realm(user.1.command("sync")), user.1.path("sync.log")));

    assert_has(
        &other.with(&format!("{url}\n{login}\nhbase.kerberos.service = 'nobody/_HOST'")).run(3, "check"),
        &["set [hbase.kerberos] service"],
    );
    assert_has(
        &other.with(&format!("{url}\n{login}\nhbase.kerberos.service = 'hdfs/_HOST'")).run(3, "check"),
        &["refused the Kerberos ticket", "clock"],
    );
    assert_has(
        &other.with(&format!("{url}\n{login}\nhbase.kerberos.zookeeper = 'hdfs/_HOST'")).run(3, "check"),
        &["refused the Kerberos ticket"],
    );
    other.with(&format!("{url}\n{login}")).run(0, "init");
    other.run(0, "snapshot");
    for (protection, scheme, qop) in
        [("authentication", "thrift", "auth"), ("integrity", "thrift2", "auth-int"), ("privacy", "thrift", "auth-conf")]
    {
        let chosen = format!("{login}\nhbase.kerberos.protection = '{protection}'");
        other.with(&format!("{url}\n{chosen}")).carries_a_change();
        let (_gateway, address) = serve(
            &other.1,
            secure.stack(),
            &format!("gateway {scheme}"),
            &format!("-Dhbase.thrift.security.qop={qop}"),
        );
        let gateway = format!("hbase.url = '{scheme}://{}'", address.replace("127.0.0.1", "localhost"));
        assert_has(&other.with(&gateway).run(3, "check"), &["[hbase.kerberos]"]);
        if protection != "privacy" {
            assert_has(
                &other.with(&format!("{gateway}\n{login}")).run(3, "check"),
                &[&format!("offers only {protection}")],
            );
        }
        other.with(&format!("{gateway}\n{chosen}")).run(0, "init");
        other.carries_a_change();
    }
    let (_gateway, address) = serve(
        &other.1,
        secure.stack(),
        "gateway thrift2",
        "-Dhbase.regionserver.thrift.http=true -Dhbase.thrift.security.qop=auth",
    );
    let http =
        format!("hbase.url = 'thrift2://{}'\nhbase.transport = 'http'", address.replace("127.0.0.1", "localhost"));
    assert_has(&other.with(&http).run(3, "check"), &["wants a Kerberos login"]);
    other.with(&format!("{http}\n{login}\nhbase.kerberos.protection = 'authentication'")).carries_a_change();
    println!("each way in has worked after {:.0?}", began.elapsed());

    std::thread::sleep(Duration::from_secs(300).saturating_sub(began.elapsed()));
    secure.run("kill regionserver");
    secure.run("up regionserver");
    for (user, daemon) in [&by_keytab, &by_cache].into_iter().zip(daemons) {
        user.1.sql("UPDATE TRADE$ SET NOTE = 'late' WHERE ID = 1");
        within(180, "it writes over a new connection", || daemon.metric("orcaferry_changes_total") == 1.0);
        user.run(0, "verify");
    }
}
