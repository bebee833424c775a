//! One consumer group: its workers, and the topics that it writes.

use std::fs;
use std::path::Path;
use std::time::Duration;

use nix::sys::signal::Signal;
use parking_lot::Mutex;
use serde_json::json;

use crate::brokers::SESSION_TIMEOUT;
use crate::clock;
use crate::data::{ALIAS, OUTPUT_LIMIT};
use crate::feed::Feed;
use crate::support::inlay::Inlay;
use crate::support::kafka::{Kafka, Topic};
use crate::support::process::Process;
use crate::support::search::Search;

pub const WORKERS: usize = 3;
pub const MAX_POLL_INTERVAL: Duration = Duration::from_secs(10);
pub const TRANSACTION_TIMEOUT: Duration = Duration::from_secs(10);
pub const MESSAGE_TIMEOUT: Duration = Duration::from_secs(8);
const MEMORY_LIMIT: usize = 256 << 20;
pub const LOGS: &str = concat!(env!("CARGO_TARGET_TMPDIR"), "/chaos");

pub struct Group {
    pub delivery: &'static str,
    pub protocol: &'static str,
    pub name: String,
    pub output: Mutex<Topic>,
    pub dead: Topic,
    pub alerts: Topic,
    config: serde_json::Value,
    /// By instance number.
    workers: Mutex<Vec<Option<Process>>>,
    ended: Mutex<Ended>,
}

/// What is left of the workers that have ended.
#[derive(Default)]
struct Ended {
    log: String,
    peak_memory: usize,
}

impl Group {
    pub fn new(
        (delivery, protocol): (&'static str, &'static str),
        kafka: &Kafka,
        feed: &Feed<'_>,
        (brokers, registry, url, search): (&str, &str, &str, &Search),
    ) -> Self {
        let name = format!("{delivery}-{protocol}");
        let limit = OUTPUT_LIMIT.to_string();
        let output =
            kafka.create_with(&format!("{name}-output"), 3, &[("max.message.bytes", &limit)]);
        let dead = kafka.create(&format!("{name}-dead"), 1);
        let alerts = kafka.create(&format!("{name}-alerts"), 2);
        let millis = |timeout: Duration| timeout.as_millis() as u64;
        let mut consumer =
            json!({"group.protocol": protocol, "max.poll.interval.ms": millis(MAX_POLL_INTERVAL)});
        if protocol == "classic" {
            consumer["session.timeout.ms"] = json!(millis(SESSION_TIMEOUT));
            consumer["heartbeat.interval.ms"] = json!(500);
        }
        let mut producer = json!({"message.timeout.ms": millis(MESSAGE_TIMEOUT)});
        if delivery == "exactly_once" {
            producer["transaction.timeout.ms"] = json!(millis(TRANSACTION_TIMEOUT));
        }
        let copies = json!([
            {"from": "$.v", "to": "/v", "type": "long"},
            {"from": "$.noise", "to": "/noise", "type": "string"},
        ]);
        let config = json!({
            "kafka": {
                "brokers": brokers,
                "group": kafka.name(&name),
                "input": [feed.input().name, feed.compacted.name],
                "output": output.name,
                "dead_letter": dead.name,
                "delivery": delivery,
                "properties": {"topic.metadata.refresh.interval.ms": 2000},
                "consumer": consumer,
                "producer": producer,
            },
            "schema_registry": {"url": registry},
            "elasticsearch": {"url": url},
            // Twelve workers share the machine, and a stall has to fill their windows.
            "batch": {"linger": "150ms"},
            "limits": {"in_flight": "512KiB"},
            "lookups": [
                {"name": "v", "index": search.name(ALIAS), "coordinates": "/k => k", "copy": copies},
                clock::lookup(search),
            ],
            "output": {
                "headers": {clock::HEADER: "/version"},
                "remove": "/version",
                "routes": [{"when": "endsWith(/v, '6')", "topic": alerts.name, "also": true}],
            },
        });
        let workers = Mutex::new((0..=WORKERS).map(|_| None).collect());
        let output = Mutex::new(output);
        Self {
            delivery,
            protocol,
            name,
            output,
            dead,
            alerts,
            config,
            workers,
            ended: Mutex::default(),
        }
    }

    pub fn start(&self, instance: usize) {
        let inlay = Inlay::new(self.config.clone()).set("kafka/instance", instance.to_string());
        assert!(self.workers.lock()[instance].replace(inlay.spawn(&["run"])).is_none());
    }

    pub fn with_worker<T>(&self, instance: usize, action: impl FnOnce(&Process) -> T) -> T {
        action(self.workers.lock()[instance].as_ref().expect("the worker is not running"))
    }

    pub fn wait_for_output(&self, instance: usize) {
        self.with_worker(instance, Process::wait_for_more_output);
    }

    pub fn stop(&self, instance: usize, signal: Signal) {
        let worker = self.workers.lock()[instance].take().expect("the worker is not running");
        let peak_memory = worker.peak_memory();
        let finished = worker.stop(signal);
        let mut ended = self.ended.lock();
        ended.log += &format!("--- worker {instance}, ended by {signal}\n{}", finished.stderr);
        ended.peak_memory = ended.peak_memory.max(peak_memory);
        assert!(peak_memory < MEMORY_LIMIT, "{}: a worker took {peak_memory} bytes", self.name);
        assert_eq!(finished.never_says("panicked").code, (signal != Signal::SIGKILL).then_some(0));
    }

    /// Over the running workers. Fails if one has ended by itself.
    pub fn metric(&self, name: &str, labels: &[(&str, &str)]) -> f64 {
        self.workers.lock().iter().flatten().map(|worker| worker.metric(name, labels)).sum()
    }

    /// How often its workers, past and present, have logged this.
    pub fn count_in_logs(&self, text: &str) -> usize {
        self.log().matches(text).count()
    }

    pub fn peak_memory(&self) -> usize {
        self.ended.lock().peak_memory
    }

    fn log(&self) -> String {
        let mut log = self.ended.lock().log.clone();
        for (instance, worker) in self.workers.lock().iter().enumerate() {
            log.extend(
                worker.iter().map(|worker| format!("--- worker {instance}\n{}", worker.log())),
            );
        }
        log
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        let _ = fs::create_dir_all(LOGS);
        let _ = fs::write(Path::new(LOGS).join(format!("{}.log", self.name)), self.log());
    }
}
