use crate::support::assert_has;
use crate::support::rig::{Ran, Rig, TRADE_ROUTE, TRADE_TABLE};
use std::process::Command;

/// Runs a command that may take 500 MB and 20 s of CPU.
fn capped(rig: &Rig, arguments: &str) -> Ran {
    within(500, rig, arguments)
}

fn within(megabytes: u32, rig: &Rig, arguments: &str) -> Ran {
    let script = format!("ulimit -d {megabytes}000 -t 20; exec {} {arguments}", env!("CARGO_BIN_EXE_orcaferry"));
    Ran::of(Command::new("bash").args(["-c", &script]).current_dir(rig.path("")))
}

#[test]
fn a_config_past_a_limit_is_refused_in_little_time_and_memory() {
    let rig = Rig::embedded();
    let routes = |count: usize, each: &dyn Fn(usize) -> String| -> String {
        (1..count).map(|at| format!("[[route]]\nsource = 'T{at}'\n{}\n", each(at))).collect()
    };
    let root = TRADE_ROUTE.replace("TRADE$", "T0");
    let child = |at: usize| format!("parent = {{ source = 'T{}', on = {{ ID = 'ID' }} }}", at - 1);
    for (text, complaint) in [
        (format!("{root}{}", "# ...\n".repeat(800_000)), "over 4 MiB"),
        (format!("{root}{}", routes(5001, &child)), "at most 5000 routes"),
        (format!("{root}{}", routes(17, &child)), "at most 16 levels"),
        (format!("{root}{}", routes(5000, &|_| "tabel = 't'".into())), "more"),
        (format!("{root}prefix = '{}'", "{ID}_".repeat(101)), "at most 500 bytes"),
        (format!("x = {}", "[".repeat(100_000)), "recurs"),
        (format!("x{} = 1", ".x".repeat(100_000)), "recurs"),
    ] {
        let ran = capped(rig.config(&text), "check --offline");
        assert_eq!(ran.status, 2, "{complaint}: {:.300}", ran.said);
        assert_has(&ran.said, &[complaint]);
    }
    assert_has(&capped(&rig, "check --config /dev/zero").said, &["over 4 MiB"]);
    assert_eq!(capped(rig.config(&format!("{root}{}", routes(16, &child))), "check --offline").status, 0);
}

#[test]
fn a_key_or_a_cell_past_its_limit_is_a_dead_letter_and_the_rest_goes_on() {
    let rig = Rig::embedded();
    rig.sql(&TRADE_TABLE.replace("NOTE VARCHAR2(20)", "NOTE BLOB")).sql(
        "INSERT INTO TRADE VALUES (1, hex(zeroblob(16384)), '2024-01-01', NULL), (2, '10', '2024-01-01', zeroblob(67108865)),
           (3, '10', '2024-01-01', zeroblob(10485761)), (4, '10', '2024-01-01', zeroblob(10000000))",
    );
    rig.config(TRADE_ROUTE).run(0, "init");
    assert_has(
        &capped(&rig, "snapshot").said,
        &["longer than 32,767 bytes", "larger than 64 MiB", "HBase rejected it"],
    );
    assert_eq!(rig.keys("trade"), ["01_20240101000000_4"]);
}

#[test]
fn a_statement_of_nothing_but_tokens_is_refused_in_little_memory() {
    let rig = Rig::embedded();
    for (filler, bytes, complaint) in [
        (",", 7 << 20, "expected a name"),
        (" ", 7 << 20, "expected a name"),
        ("a,", 7 << 20, "schema.sql:1"),
        (",", 9 << 20, "over 8 MiB"),
    ] {
        let ddl = format!("CREATE TABLE TRADE ({});", filler.repeat(bytes / filler.len()));
        let ran = capped(rig.config(TRADE_ROUTE).declare(&ddl), "plan schema.sql");
        assert_eq!(ran.status, 2, "{filler:?}: {:.300}", ran.said);
        assert_has(&ran.said, &[complaint]);
    }
}

#[test]
fn a_parent_that_moves_with_too_many_descendants_makes_the_tree_stale_and_is_not_half_moved() {
    let rig = Rig::embedded();
    let child =
        "[[route]]\nsource = 'SCAN'\nparent = { source = 'TRADE', on = { TRADE_ID = 'ID' } }\nprefix = 's{ID}.'";
    rig.trades(1).sql("CREATE TABLE SCAN (ID INTEGER PRIMARY KEY, TRADE_ID INTEGER, PAGE BLOB)");
    rig.config(&format!("{TRADE_ROUTE}{child}")).load().sql(&format!(
        "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 62)
         INSERT INTO SCAN SELECT i, 1, zeroblob(9000000) FROM n;
         DELETE FROM {} WHERE SEQ > 0; UPDATE TRADE SET MOBILE = '10'",
        rig.queue("SCAN")
    ));
    let before = rig.rows("trade");
    let ran = within(1000, &rig, "sync --drain");
    assert_eq!(ran.status, 1, "{}", ran.said);
    assert_has(&ran.said, &["is stale", "over 512 MiB of descendants", "reload"]);
    assert_eq!(rig.rows("trade"), before);
}
