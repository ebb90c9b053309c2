use crate::support::assert_has;
use crate::support::rig::{Ran, Rig, TRADE_ROUTE, TRADE_TABLE};
use std::process::Command;

/// Runs a command that may take 500 MB and 20 s of CPU.
fn capped(rig: &Rig, arguments: &str) -> Ran {
    let script = format!("ulimit -d 500000 -t 20; exec {} {arguments}", env!("CARGO_BIN_EXE_orcaferry"));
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
