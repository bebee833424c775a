//! How far behind each of this worker's partitions is, in records and in seconds.

use std::collections::BTreeMap;

use parking_lot::Mutex;
use prometheus::{GaugeVec, IntGaugeVec};
use serde::Serialize;
use tokio::time::Instant;

pub struct LagMetrics {
    records: IntGaugeVec,
    seconds: GaugeVec,
    /// By topic and partition.
    partitions: Mutex<BTreeMap<(String, i32), Lag>>,
}

#[derive(Clone, Copy)]
pub struct Lag {
    pub records: i64,
    /// When the oldest of them came. So the seconds rise even while the brokers do not answer.
    pub since: Option<Instant>,
}

#[derive(Serialize)]
pub struct PartitionStatus {
    pub topic: String,
    pub partition: i32,
    pub lag: u64,
    pub lag_seconds: u64,
}

impl Lag {
    fn seconds(self) -> f64 {
        self.since.map_or(0.0, |since| since.elapsed().as_secs_f64())
    }
}

impl LagMetrics {
    pub(super) fn new(records: IntGaugeVec, seconds: GaugeVec) -> Self {
        Self { records, seconds, partitions: Mutex::default() }
    }

    pub fn set(&self, topic: &str, partition: i32, lag: Lag) {
        self.partitions.lock().insert((topic.to_owned(), partition), lag);
    }

    pub fn remove(&self, topic: &str, partition: i32) {
        self.partitions.lock().remove(&(topic.to_owned(), partition));
    }

    pub fn clear(&self) {
        self.partitions.lock().clear();
    }

    pub(super) fn partitions(&self) -> Vec<PartitionStatus> {
        let status = |((topic, partition), lag): (&(String, i32), &Lag)| PartitionStatus {
            topic: topic.clone(),
            partition: *partition,
            lag: lag.records as u64,
            lag_seconds: lag.seconds() as u64,
        };
        self.partitions.lock().iter().map(status).collect()
    }

    /// Brings the gauges up to date, and keeps another scrape from them while `read` runs.
    pub(super) fn with_fresh_gauges<T>(&self, read: impl FnOnce() -> T) -> T {
        let partitions = self.partitions.lock();
        self.records.reset();
        self.seconds.reset();
        for ((topic, partition), lag) in partitions.iter() {
            let labels = [topic.clone(), partition.to_string()];
            self.records.with_label_values(&labels).set(lag.records);
            self.seconds.with_label_values(&labels).set(lag.seconds());
        }
        read()
    }
}
