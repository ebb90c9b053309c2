//! Gathers each partition's records into deliveries.

use orcaferry_api::{Delivery, Record};

const MAX_RECORDS: usize = 2_000;
/// Of decoded events.
const MAX_BYTES: usize = 2 << 20;

/// The limits are for all partitions together, so a busy one cannot keep a quiet one's records waiting.
pub struct Batches {
    partitions: Vec<Batch>,
    records: usize,
    bytes: usize,
}

struct Batch {
    records: Vec<Record>,
    next: i64,
    /// `next` and `at_end` of the last delivery.
    delivered: (i64, bool),
}

impl Batches {
    pub fn new(from: impl Iterator<Item = i64>) -> Self {
        let partitions = from.map(|next| Batch { records: Vec::new(), next, delivered: (next, false) }).collect();
        Self { partitions, records: 0, bytes: 0 }
    }

    pub fn push(&mut self, partition: usize, record: Record, bytes: usize) {
        self.pass(partition, record.offset + 1);
        self.partitions[partition].records.push(record);
        self.records += 1;
        self.bytes += bytes;
    }

    /// Every record before `next` has been pushed.
    pub fn pass(&mut self, partition: usize, next: i64) {
        let batch = &mut self.partitions[partition];
        batch.next = batch.next.max(next);
    }

    pub fn is_full(&self) -> bool {
        self.records >= MAX_RECORDS || self.bytes >= MAX_BYTES
    }

    /// The delivery that says that a partition is at its end, unless the last one did.
    pub fn end(&mut self, partition: usize) -> Option<Delivery> {
        let batch = &mut self.partitions[partition];
        (batch.delivered != (batch.next, true) || !batch.records.is_empty()).then(|| batch.take(partition, true))
    }

    /// A delivery for each partition that has moved. `at_end` is given its position and its next offset.
    pub fn drain(&mut self, at_end: impl Fn(usize, i64) -> bool) -> impl Iterator<Item = Delivery> {
        (self.records, self.bytes) = (0, 0);
        let batches = self.partitions.iter_mut().enumerate();
        let moved = batches.filter(|(_, batch)| batch.next > batch.delivered.0 || !batch.records.is_empty());
        moved.map(move |(partition, batch)| batch.take(partition, at_end(partition, batch.next)))
    }
}

impl Batch {
    fn take(&mut self, partition: usize, at_end: bool) -> Delivery {
        self.delivered = (self.next, at_end);
        Delivery { partition, records: std::mem::take(&mut self.records), next: self.next, at_end }
    }
}
