//! Damages good scripts at random. `ORCAFERRY_FUZZ` gives the number of inputs, each of which is its own seed.

use super::catalog::Catalog;
use super::{tests, text};
use std::path::PathBuf;

const SCRIPT: &str = "prompt it's here\nset define off\ndrop table app.p cascade constraints;
    create global temporary table app.p (id int primary key, n number(5,2) default -1 not null unique, -- 手机号
        s interval day(2) to second, v as (id + 1), w date default case when 1 = 1 then date '2020-01-01' end);
    create table c (a references p (id), b int);\ncreate table d (a int references p, b char(2 byte) /* b */)\n/
    alter table d add (e clob, constraint f foreign key (a, b) references p (id, n) on delete cascade) modify a null;
    alter table p rename column n to m; alter table d disable constraint f; alter table d set unused (e); rename d to e;
    create unique index i on p (id desc, abs(m)); alter index i rename to j; drop index j;
    alter table p drop primary key;
    comment on table p is q'[it's]'; comment on column app.p.id is N'键''';
    begin execute immediate 'alter table p add x int'; end;\n/\ncreate materialized view m as select 1 from dual;
    create or replace java source named j as class J { }\n/\n";
const SPLINTERS: [&str; 16] = [
    "(",
    ")",
    "'",
    "\"",
    ",",
    ";",
    ".",
    "/*",
    "--",
    "\n/\n",
    "q'",
    "q'表",
    "\u{feff}",
    "\0",
    "99999999999999999999",
    "İ",
];

/// SplitMix64.
struct Random(u64);

impl Random {
    fn below(&mut self, bound: usize) -> usize {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ (self.0 >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ (mixed >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        ((mixed ^ (mixed >> 31)) % bound as u64) as usize
    }
}

fn damaged(random: &mut Random) -> Vec<u8> {
    let words = |text: &'static str| text.split_inclusive([' ', '(', ')', ',', ';']).collect::<Vec<_>>();
    let samples = [words(SCRIPT), words(tests::EXPORT)];
    let mut pieces = samples[random.below(2)].clone();
    for _ in 0..=random.below(8) {
        let (at, donor) = (random.below(pieces.len() + 1), &samples[random.below(2)]);
        let (end, from) = (pieces.len().min(at + random.below(6)), random.below(donor.len()));
        let borrowed = &donor[from..donor.len().min(from + 1 + random.below(12))];
        let (gone, new) = match random.below(40) {
            0 => (at..at, borrowed[..borrowed.len().min(2)].repeat(500)),
            1 => (at..pieces.len(), Vec::new()),
            2..12 => (at..end, Vec::new()),
            12..22 => (at..at, vec![SPLINTERS[random.below(SPLINTERS.len())]]),
            _ => (at..end, borrowed.to_vec()),
        };
        pieces.splice(gone, new);
    }
    let mut bytes = pieces.concat().into_bytes();
    if !bytes.is_empty() && random.below(4) == 0 {
        let at = random.below(bytes.len());
        bytes[at] = random.below(256) as u8;
    }
    bytes
}

/// Gives the number of tables.
fn read(text: &str) -> usize {
    let files = [PathBuf::new()];
    let mut catalog = Catalog::new(&files);
    catalog.run(0, text);
    let reading = catalog.finish("");
    assert!(reading.tables.len() + reading.problems.len() <= text.len());
    for table in &reading.tables {
        let schema = &table.schema;
        assert_eq!(table.column_comments.len(), schema.columns.len());
        assert!(schema.keys.iter().all(|key| !key.is_empty() && key.iter().all(|&at| at < schema.columns.len())));
        assert!(table.foreign_keys.iter().flat_map(|key| &key.columns).all(|name| schema.position(name).is_some()));
    }
    reading.tables.len()
}

/// So small a stack shows any recursion on the input.
fn on_small_stack(work: impl FnOnce() + Send + 'static) {
    std::thread::Builder::new().stack_size(256 << 10).spawn(work).unwrap().join().unwrap();
}

#[test]
fn a_damaged_script_gives_sound_tables_or_problems() {
    let inputs: u64 = std::env::var("ORCAFERRY_FUZZ").map_or(500, |count| count.parse().unwrap());
    on_small_stack(move || {
        let mut with_tables = 0;
        for seed in 0..inputs {
            let (bytes, encoding) = (damaged(&mut Random(seed)), if seed % 8 == 0 { "gbk" } else { "utf-8" });
            let tables = std::panic::catch_unwind(|| text::decode(&bytes, encoding, "").map_or(0, |text| read(&text)));
            with_tables += u64::from(tables.unwrap_or_else(|_| panic!("seed {seed}: {}", bytes.escape_ascii())) > 0);
        }
        assert!(with_tables >= inputs / 10, "too few inputs get as far as a table");
    });
}

#[test]
fn depth_takes_no_stack() {
    on_small_stack(|| {
        for opening in ["(", "case ", "- ", "/* ", "begin ", "a."] {
            for start in ["create table t (a int default ", "comment on column ", "alter table t add check "] {
                assert_eq!(read(&format!("{start}{}", opening.repeat(5_000))), 0);
            }
        }
    });
}
