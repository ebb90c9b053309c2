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
    /// Whether a fetch has found nothing at `next`.
    ended: bool,
    /// `next` and `at_end` of the last delivery.
    delivered: (i64, bool),
}

impl Batches {
    pub fn new(from: impl Iterator<Item = i64>) -> Self {
        let partitions =
            from.map(|next| Batch { records: Vec::new(), next, ended: false, delivered: (next, false) }).collect();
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
        batch.ended &= next <= batch.next;
        batch.next = batch.next.max(next);
    }

    pub fn is_full(&self) -> bool {
        self.records >= MAX_RECORDS || self.bytes >= MAX_BYTES
    }

    /// A fetch has found nothing at `next`. That may have been long ago, with more records queued behind it.
    pub fn end(&mut self, partition: usize, next: i64) {
        self.pass(partition, next);
        self.partitions[partition].ended = true;
    }

    /// A delivery for each partition that has moved or has come to its end. `at_end` is given its position, its next
    /// offset, and whether a fetch has found nothing there.
    pub fn drain(&mut self, at_end: impl Fn(usize, i64, bool) -> bool) -> impl Iterator<Item = Delivery> {
        (self.records, self.bytes) = (0, 0);
        self.partitions.iter_mut().enumerate().filter_map(move |(partition, batch)| {
            let moved = batch.next > batch.delivered.0 || !batch.records.is_empty();
            let at_end = (moved || batch.ended) && at_end(partition, batch.next, batch.ended);
            (moved || (at_end && !batch.delivered.1)).then(|| batch.take(partition, at_end))
        })
    }
}

impl Batch {
    fn take(&mut self, partition: usize, at_end: bool) -> Delivery {
        self.delivered = (self.next, at_end);
        Delivery { partition, records: std::mem::take(&mut self.records), next: self.next, at_end }
    }
}
