//! Feeds a parser damaged copies of valid inputs, and random bytes. `ORCAFERRY_FUZZ` is the number of inputs. They are
//! the same in each run, so a failure can be had again.

#![allow(unsafe_code)]

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind};

/// Stands for a row key or a value in the inputs.
pub const PHONE: &str = "13800138000";

/// No input has more than a few kilobytes, so only a length that was believed can ask for this.
const MOST_RESERVED: usize = 2 << 20;

/// Lengths at their edges, in four bytes and as varints.
const EDGES: [&[u8]; 9] = [
    &[0, 0, 0, 0],
    &[0xFF; 4],
    &[0x7F, 0xFF, 0xFF, 0xFF],
    &[0x80, 0, 0, 0],
    &[0x10, 0, 0, 0],
    &[0xFF, 0xFF, 0xFF, 0xFF, 0x07],
    &[0xFF, 0xFF, 0xFF, 0x7F],
    &[0xFF; 11],
    &[0],
];

thread_local!(static LARGEST: Cell<usize> = const { Cell::new(0) });

struct Watched;

#[global_allocator]
static WATCHED: Watched = Watched;

// SAFETY: the system's allocator does the work, and the counter allocates nothing.
unsafe impl GlobalAlloc for Watched {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        LARGEST.set(LARGEST.get().max(layout.size()));
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        unsafe { System.dealloc(pointer, layout) }
    }
}

struct Random(u64);

impl Random {
    fn below(&mut self, bound: usize) -> usize {
        self.0 = self.0.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (self.0 >> 33) as usize % bound
    }

    fn input(&mut self, valid: &[Vec<u8>]) -> Vec<u8> {
        if self.below(8) == 0 {
            return (0..self.below(80)).map(|_| self.below(256) as u8).collect();
        }
        let mut input = valid[self.below(valid.len())].clone();
        for _ in 0..=self.below(3) {
            let (at, edge) = (self.below(input.len() + 1), EDGES[self.below(EDGES.len())]);
            let (length, new) = match self.below(8) {
                0 | 1 => (1, vec![self.below(256) as u8]),
                2 => (1, input.get(at).map(|byte| byte ^ 1 << self.below(8)).into_iter().collect()),
                3 => (edge.len(), edge.to_vec()),
                4 => (1, edge.to_vec()),
                5 => (1 + self.below(8), Vec::new()),
                6 => (input.len(), Vec::new()),
                // A run that repeats makes deep nests and long lists.
                _ => (0, input[at..input.len().min(at + 1 + self.below(12))].repeat(1 + self.below(200))),
            };
            input.splice(at..input.len().min(at + length), new);
        }
        input
    }
}

/// `parse` gives the error's message for an input that it refuses. `usual` is the inputs that take about a second.
pub fn run(usual: usize, valid: &[Vec<u8>], mut parse: impl FnMut(&[u8]) -> Result<(), String>) {
    valid.iter().for_each(|input| assert_eq!(parse(input), Ok(()), "a valid input: {input:02x?}"));
    let count = std::env::var("ORCAFERRY_FUZZ").map_or(usual, |count| count.parse().expect("a number of inputs"));
    let (mut random, mut refused) = (Random(1), 0);
    for _ in 0..count {
        let input = random.input(valid);
        LARGEST.set(0);
        let parsed = catch_unwind(AssertUnwindSafe(|| parse(&input))).unwrap_or_else(|_| panic!("on {input:02x?}"));
        assert!(LARGEST.get() <= MOST_RESERVED, "{} bytes were reserved for {input:02x?}", LARGEST.get());
        if let Err(message) = parsed {
            assert!(!message.contains(&PHONE[..6]), "{message}, for {input:02x?}");
            refused += 1;
        }
    }
    println!("{count} inputs, of which {refused} were refused");
}
