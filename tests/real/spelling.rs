use super::{assert_no_difference, letters, route};
use crate::support::rig::Rig;
use crate::support::{assert_has, cluster};

#[test]
fn java_forms_are_the_bytes_that_hbases_own_class_makes() {
    let rig = Rig::on_hbase();
    let forms = ["boolean", "short", "int", "long", "float", "double", "decimal"];
    let values = [
        ["1", "-32768", "2147483647", "-9223372036854775808", "1.1", "-0.1", "-12.5"],
        ["0", "0", "-1", "1", "16777216", "1000000", "1000"],
        ["1", "255", "128", "0", "0.5", "0.001", "0.000128"],
    ];
    rig.sql(&format!("CREATE TABLE T$ (ID INTEGER PRIMARY KEY, AT DATE, \"{}\" NUMBER)", forms.join("\" NUMBER, \"")));
    for (id, row) in values.iter().enumerate() {
        rig.sql(&format!("INSERT INTO T$ VALUES ({id}, '2024-03-05 07:08:09', {})", row.join(", ")));
    }
    let bytes = forms.map(|form| format!("{form} = '{form}'")).join(", ");
    rig.config(&route(&format!("key = '{{ID}}'\nbytes = {{ AT = 'long', ID = 'int', {bytes} }}"))).load();
    let cells = rig.cells("t");
    for (id, row) in values.iter().enumerate() {
        for (name, form, value) in
            forms.iter().zip(row).map(|(form, value)| (*form, *form, *value)).chain([("AT", "long", "1709593689000")])
        {
            let cell = cells.iter().find(|it| it.row == id.to_string().as_bytes() && it.qualifier == name.as_bytes());
            assert_eq!([hex::encode(&cell.unwrap().value)], cluster::java(&format!("bytes {form} {value}"))[..]);
        }
    }
    assert_has(&rig.run(0, "query --phone 0").said, &["decimal=-12.5", "AT=2024-03-05 07:08:09"]);

    rig.sql("UPDATE T$ SET \"int\" = 2147483648 WHERE ID = 0; UPDATE T$ SET \"long\" = 7 WHERE ID = 1")
        .run(1, "sync --drain");
    assert_eq!((letters(&rig), rig.keys("t").len()), (vec!["T 0 does_not_fit".into()], 2));
    assert_no_difference(&rig);
    cluster::java(&format!("put {} 31 f {} 9999999999999 0000000000000008", rig.table("t"), hex::encode("long")));
    rig.run(1, "verify --report found");
    assert_has(&std::fs::read_to_string(rig.path("found")).unwrap(), &[r#""expected":"7""#, r#""found":"8""#]);
}

#[test]
fn rows_that_another_tool_loaded_are_adopted_verified_and_kept_in_sync() {
    let rig = Rig::embedded();
    rig.sql(
        "CREATE TABLE T (AT DATE PRIMARY KEY, A TEXT); INSERT INTO T VALUES ('2024-01-01', 'a'), ('2024-01-02', 'b')",
    );
    rig.config(&route("key = '{AT}'\nencoding = 'sqoop'\ncolumns = ['A']\ncapture = 'none'"))
        .edit_config("Asia/Shanghai", "UTC")
        .load();
    rig.sql("UPDATE T SET A = 'c' WHERE A = 'a'").edit_config("'job'", "'other'").edit_config("capture = 'none'", "");
    rig.run(0, "init --allow-existing-rows");
    rig.run(0, "snapshot --adopt");
    assert_eq!(rig.rows("t"), ["2024-01-01 00:00:00.0 A=a", "2024-01-02 00:00:00.0 A=b"]);
    assert_has(&rig.run(1, "status").said, &["adopted", "verify"]);
    assert_eq!(rig.run(1, "verify --json").json()["routes"][0]["different"], 1);
    rig.run(0, "verify --repair");
    rig.sql("DELETE FROM T WHERE A = 'b'").drain();
    assert_eq!(rig.rows("t"), ["2024-01-01 00:00:00.0 A=c"]);
}
