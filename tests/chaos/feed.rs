//! The input: a steady stream, transactions on request, and a topic that compaction left gaps in.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicI32, AtomicU64, Ordering::SeqCst};
use std::thread;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use crate::data;
use crate::support::kafka::{Kafka, Topic};
use crate::support::record::Record;
use crate::support::wait_until;

const PARTITIONS: i32 = 8;
/// Each write sets off a request of every worker to every server, which is most of the load.
const WRITES_PER_SECOND: u64 = 4;
const TRANSACTION_RECORDS: u64 = 500;
/// While a group is further behind than this, the stream slows, so that a busy machine can catch up.
/// It never stops: the other groups need records for a fault to strike.
const MOST_LAG: u64 = 60_000;
const SLOWDOWN: u64 = 3;
const COMPACTED_RECORDS: u64 = 5_000;

pub struct Feed<'a> {
    kafka: &'a Kafka,
    name: String,
    partitions: AtomicI32,
    pub compacted: Topic,
    next_number: AtomicU64,
    /// How many records the inputs must hold for a reader of committed ones.
    committed: AtomicU64,
    /// How many offsets each group has committed.
    done: Mutex<BTreeMap<String, u64>>,
    /// Held while the stream writes.
    turn: Mutex<()>,
}

impl<'a> Feed<'a> {
    pub fn new(kafka: &'a Kafka) -> Self {
        let eager = [
            ("cleanup.policy", "compact"),
            ("segment.ms", "100"),
            ("min.cleanable.dirty.ratio", "0"),
        ];
        let feed = Self {
            name: kafka
                .create_with(
                    "input",
                    PARTITIONS,
                    &[("message.timestamp.after.max.ms", &i64::MAX.to_string())],
                )
                .name,
            partitions: PARTITIONS.into(),
            compacted: kafka.create_with("compacted", 1, &eager),
            next_number: AtomicU64::default(),
            committed: AtomicU64::default(),
            turn: Mutex::default(),
            done: Mutex::default(),
            kafka,
        };
        feed.fill_compacted();
        feed
    }

    /// Every other record shares one key, so that a gap follows each of the rest.
    fn fill_compacted(&self) {
        let writer = self.kafka.producer(&[]);
        let keyed = |n: u64| {
            let key = if n.is_multiple_of(2) { n.to_string() } else { "overwritten".to_owned() };
            data::record(n, "", 1).with_key(key)
        };
        writer.send(&self.compacted, self.take(COMPACTED_RECORDS).map(keyed));
        // Only a segment that a later record has closed is compacted.
        thread::sleep(Duration::from_millis(200));
        writer.send(&self.compacted, self.take(1).map(keyed));
        let left = COMPACTED_RECORDS / 2 + 2;
        wait_until("compaction", || self.kafka.read(&self.compacted).len() as u64 == left);
        self.committed.fetch_add(left, SeqCst);
    }

    pub fn input(&self) -> Topic {
        Topic { name: self.name.clone(), partitions: self.partitions.load(SeqCst) }
    }

    /// Stops the stream for `action`, and gives the number with which it goes on.
    pub fn while_held(&self, action: impl FnOnce()) -> u64 {
        let _turn = self.turn.lock();
        action();
        self.next_number.load(SeqCst)
    }

    pub fn committed(&self) -> u64 {
        self.committed.load(SeqCst)
    }

    pub fn note_progress(&self, group: &str, offsets: u64) {
        self.done.lock().insert(group.to_owned(), offsets);
    }

    /// Writes until `is_over`, and catches up after an outage.
    pub fn stream(&self, per_second: u64, is_over: impl Fn() -> bool) {
        let (mut topic, mut writer) = (self.input(), self.kafka.producer(&[]));
        let mut due = Instant::now();
        while !is_over() {
            due += Duration::from_millis(1_000 / WRITES_PER_SECOND);
            thread::sleep(due.saturating_duration_since(Instant::now()));
            if self.input().partitions != topic.partitions {
                // A producer would take minutes to learn of the new partitions.
                (topic, writer) = (self.input(), self.kafka.producer(&[]));
            }
            let _turn = self.turn.lock();
            let is_far_ahead =
                self.done.lock().values().any(|done| self.committed() > done + MOST_LAG);
            let count = per_second / WRITES_PER_SECOND / if is_far_ahead { SLOWDOWN } else { 1 };
            writer.send(&topic, self.records(count, "stream", &topic));
            self.committed.fetch_add(count, SeqCst);
        }
    }

    pub fn add_partition(&self) {
        self.partitions.store(self.kafka.add_partition(&self.input()).partitions, SeqCst);
    }

    /// Writes an aborted transaction between two committed ones.
    pub fn abort_a_transaction(&self) {
        let writer = self.kafka.transactional_producer("feed", &[]);
        let topic = self.input();
        let records = || self.records(TRANSACTION_RECORDS, "transaction", &topic);
        writer.send_and_commit(&topic, records());
        writer.send_and_abort(&topic, records());
        writer.send_and_commit(&topic, records());
        self.committed.fetch_add(2 * TRANSACTION_RECORDS, SeqCst);
    }

    fn records(&self, count: u64, lane: &str, topic: &Topic) -> Vec<Record> {
        self.take(count).map(|n| data::record(n, lane, topic.partitions)).collect()
    }

    fn take(&self, count: u64) -> impl Iterator<Item = u64> + use<> {
        let first = self.next_number.fetch_add(count, SeqCst);
        first..first + count
    }
}
