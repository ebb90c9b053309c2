use super::{CALLS, INTO, command, ends};
use crate::support::application::Engine;
use crate::support::rig::Rig;
use crate::support::{assert_has, cluster, server};

const ROWS: [&str; 2] = ["1 FEE=0.5", "3 FEE=12.5"];

#[test]
fn oracle_is_reached_with_each_form_of_url_and_password_and_none_is_shown() {
    let rig = Rig::new(Engine::Oracle, None);
    let [user, password, address] = Engine::Oracle.login();
    let [host, port, service] = address.split([':', '/']).collect::<Vec<_>>()[..] else { panic!("{address}") };
    let descriptor = format!(
        "(DESCRIPTION=(ADDRESS=(PROTOCOL=TCP)(HOST={host})(PORT={port}))(CONNECT_DATA=(SERVICE_NAME={service})))"
    );
    std::fs::write(rig.sql(CALLS).path("secret"), format!("{password}\n")).unwrap();
    let import = |status, login: &str, rows: &str| {
        let line = format!("import -Dorcaferry.hbase.url=local:store {INTO} --connect jdbc:oracle:thin:{login} {rows}");
        ends(status, command(&rig, &line).stdin(std::fs::File::open(rig.path("secret")).unwrap())).said
    };
    let (table, file) = ("--table CALLS$ --columns ID,FEE", rig.path("secret").display().to_string());
    let query = format!("--query `SELECT ID, FEE FROM {} WHERE $CONDITIONS` --split-by ID", rig.own("CALLS$"));
    for (login, rows) in [
        (format!("@//{address} --username {user} --password {password}"), table),
        (format!("@{address} --username {user} -P"), &format!("{table} --where FEE>0")),
        (format!("@{descriptor} --username {user} --password-file file://{file}"), &query),
        (format!("{user}/{password}@{address}"), table),
    ] {
        assert_has(&import(0, &login, rows), &["Read "]);
        assert_eq!(rig.rows("t"), ROWS);
    }
    let printed = import(0, &format!("{user}/{password}@{address}"), &format!("{table} --print-config"));
    assert_has(&printed, &["password.env = \"ORACLE_PASSWORD\"", &format!("url = \"jdbc:oracle:thin:@{address}\"")]);
    for (status, login, said) in [
        (3, format!("@{address} --username {user} --password hunter2"), "ORA-01017"),
        (2, format!("{user}/hunter2@{host}:port/x"), "url"),
        (2, format!("@{address} --username {user} --password hunter2 -P"), "only one"),
        (2, format!("@{address} --username {user}"), "--password-file"),
        (2, format!("@{address} --username {user} --password-file /user/etl/none"), "HDFS"),
    ] {
        let all = import(status, &login, table);
        assert!(all.contains(said) && !all.contains("hunter2"), "{all}");
    }
}

#[test]
fn hbase_is_found_by_properties_or_by_its_folder_and_takes_puts_and_hfiles() {
    let rig = Rig::on_hbase();
    let line = format!("import --connect jdbc:sqlite:source.db --table CALLS$ --columns ID,FEE {INTO}");
    let (host, port) =
        cluster::quorum().split_once(':').map(|(host, port)| (host.to_owned(), port.to_owned())).unwrap();
    let by_properties = format!("{line} -D hbase.zookeeper.quorum={host} -Dhbase.zookeeper.property.clientPort={port}");
    ends(0, &mut command(rig.sql(CALLS), &by_properties));
    assert_eq!(rig.rows("t"), ROWS);

    rig.sql("UPDATE CALLS$ SET FEE = 7 WHERE ID = 1");
    let mut bulk = command(&rig, &format!("{line} --hbase-bulkload --target-dir /tmp/sqoop$"));
    let said = ends(0, bulk.env("HBASE_CONF_DIR", format!("{}/conf", server("ORCAFERRY_STACK")))).said;
    assert!(!said.contains("by puts"), "{said}");
    assert_eq!(rig.rows("t"), ["1 FEE=7", ROWS[1]]);

    ends(0, &mut command(rig.sql("UPDATE CALLS$ SET FEE = NULL WHERE ID = 1"), &by_properties));
    assert_eq!(rig.rows("t"), ROWS[1..]);
}
