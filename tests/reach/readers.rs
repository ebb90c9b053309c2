//! Runs the Java and the Python of `docs/reading.md`.

use super::serve;
use crate::support::rig::{Ran, Rig, TRADE_ROUTE, TRADE_TABLE};
use crate::support::stack;

#[test]
fn java_and_python_find_the_rows_that_query_does() {
    let rig = Rig::on_hbase();
    rig.sql(TRADE_TABLE).sql(
        "INSERT INTO TRADE$ VALUES (1, '13800138000', '2024-02-29 23:59:59', NULL), (2, '13800138000', '2024-03-01', NULL),
           (3, '13800138000', '2024-03-31 23:59:59', NULL), (4, '13800138001', '2024-03-05', NULL)",
    );
    let keys = |text: &str| -> Vec<String> {
        let words = text.split(|c: char| !c.is_ascii_digit() && c != '_').filter(|word| word.matches('_').count() == 2);
        words.map(String::from).collect::<std::collections::BTreeSet<_>>().into_iter().collect()
    };
    let wanted = keys(&rig.config(TRADE_ROUTE).load().run(0, "query --phone 13800138000 --month 2024-03").stdout);
    assert_eq!(wanted.len(), 2);
    let (_gateway, address) = serve(&rig, stack(), "gateway thrift", "");
    for (language, file) in [("java", "Month.java"), ("python", "month.py")] {
        let block = include_str!("../../docs/reading.md").split(&format!("```{language}\n")).nth(1).unwrap();
        let program = block.split("```").next().unwrap().replace("\"trade\"", &format!("{:?}", rig.table("trade")));
        let program = program.replace("\"gateway\", 9090", &format!("\"{}", address.replace(':', "\", ")));
        std::fs::write(rig.path(file), program).unwrap();
        let ran = Ran::of(stack().arg("read").arg(rig.path(file)));
        assert_eq!(keys(&ran.stdout), wanted, "{file}: {}", ran.said);
    }
}
