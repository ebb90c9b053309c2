use super::{EMBEDDED, calls, command, ends, import};
use crate::support::assert_has;

#[test]
fn what_cannot_be_done_is_refused_by_name_before_anything_is_written() {
    let rig = calls();
    for (flags, said) in [
        ("--table CALLS --incremental append --hive-import", &["--incremental is not", "--hive-import is not"][..]),
        ("--table CALLS --direct", &["--direct"]),
        ("--table CALLS --hbase-rowkey ID", &["--hbase-rowkey", "did you mean --hbase-row-key?"]),
        ("--table CALLS -- --schema x", &["after `--`"]),
        ("--table --columns ID", &["--table takes a value"]),
        ("--table CALLS -m many", &["--num-mappers"]),
        ("--table CALLS -Dsqoop.bigdecimal.format.string=false", &["sqoop.bigdecimal.format.string"]),
        ("--table CALLS -D sqoop.hbase.insert.put.transformer.class=My", &["transformer.class"]),
        ("--table CALLS -D oracle.sessionTimeZone=Mars", &["oracle.sessionTimeZone"]),
        ("--table CALLS -D orcaferry.hbase.ulr=x", &["ulr"]),
        ("--table CALLS --map-column-java FEE=Double", &["--map-column-java FEE=Double"]),
        ("--table CALLS --split-by rownum", &["--hbase-row-key"]),
        ("--table CALLS --hbase-row-key MOBILE", &["\"MOBILE\"", "PHONE"]),
        ("--table CALLS --columns FEE", &["add it to --columns"]),
        ("--table CALLS --columns ID", &["add.row.key"]),
        ("--table NONE", &["no table NONE"]),
        ("--query `SELECT * FROM CALLS`", &["$CONDITIONS"]),
        ("--table CALLS --query x", &["either --table or --query"]),
        ("--options-file none.txt", &["none.txt"]),
    ] {
        assert_has(&import(&rig, 2, flags).said, said);
    }
    for (line, said) in [
        ("export --table CALLS".to_owned(), "`export`"),
        (format!("import {EMBEDDED} --table CALLS"), "--hbase-table"),
        (format!("import {EMBEDDED} --table CALLS --hbase-table t --column-family f"), "--hbase-create-table"),
        (
            "import --connect jdbc:sqlite:source.db --table CALLS --hbase-table t --column-family f".into(),
            "HBASE_CONF_DIR",
        ),
    ] {
        assert_has(&ends(2, &mut command(&rig, &line)).said, &[said]);
    }
    assert_has(&import(&rig, 3, "--table CALLS --where NOTHING=1").said, &["NOTHING"]);
    assert_has(
        &import(&rig, 0, "--table CALLS").stdout,
        &["create the table test:t", "create the table test:orcaferry_state"],
    );
}

#[test]
fn flags_that_cannot_change_a_cell_are_accepted() {
    let rig = calls();
    let flags = "-D mapreduce.job.queuename=etl -libjars a.jar --table CALLS --columns ID,PHONE \
                 --fetch-size 10 --append \
                 --null-string `\\\\N` --fields-terminated-by , --outdir gen --verbose --driver org.sqlite.JDBC -z \
                 --map-column-java ID=Long,PHONE=String --hbase-bulkload --target-dir /user/etl --delete-target-dir";
    assert_has(&import(&rig, 0, flags).said, &["by puts in spite of --hbase-bulkload"]);
    assert_eq!(rig.rows("t"), ["1 PHONE=138", "2 PHONE=139", "3 PHONE=138"]);
    for line in ["--help", "import --help", "help import"] {
        assert_has(&ends(0, &mut command(&rig, line)).stdout, &["--hbase-row-key", "--print-config"]);
    }
}

#[test]
fn an_options_file_from_windows_and_a_named_config_are_read() {
    let rig = calls();
    let lines = "\u{feff}import\n# 通话\n\n--connect\n\"jdbc:sqlite:source.db\"\n--query\n\
                 SELECT ID, FEE \\\n  FROM CALLS \\\n\
                 WHERE $CONDITIONS AND PHONE = '138'\n--hbase-table\n't'\n--column-family\nf\n--hbase-create-table\n";
    std::fs::write(rig.path("options.txt"), lines.replace('\n', "\r\n")).unwrap();
    std::fs::create_dir(rig.path("conf")).unwrap();
    std::fs::write(rig.path("conf/site.toml"), "[hbase]\nurl = 'local:../store'\nnamespace = 'test'\nregions = 2")
        .unwrap();
    ends(0, &mut command(&rig, "--options-file options.txt --hbase-row-key ID --config conf/site.toml"));
    assert_eq!(rig.rows("t"), ["1 FEE=0.5", "3 FEE=12.5"]);
}
