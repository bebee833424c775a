//! The job that the workers run, and the search cluster that answers them.

use std::sync::Arc;
use std::time::Duration;

use fastrand::Rng;
use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use serde_json::{Value, from_value, json};
use tokio::runtime::Handle;
use tokio::time::Instant;

use super::group::SESSION_TIMEOUT;
use super::ledger::Shape;
use super::log::{DEAD, OUTPUT};
use super::tables::TableCommand;
use super::transactions::TRANSACTION_TIMEOUT;
use super::world::{Process, SharedWorld};
use crate::budget::{Allowance, Budget};
use crate::config::{self, Problems};
use crate::enrich::Enricher;
use crate::kafka::{Job, Settings};
use crate::record::json::Json;
use crate::rules::{self, Answer, Document};
use crate::search::{Answers, Halt, KeyList};
use crate::telemetry::Metrics;

pub const WAIT_FOR: Duration = Duration::from_secs(1);

/// What stays the same throughout a history.
#[derive(Clone, Copy, Debug)]
pub struct Scenario {
    /// If not, only such faults strike as may cost no repeat under either delivery.
    pub is_harsh: bool,
    pub delivery: Option<&'static str>,
    pub is_output_compacted: bool,
    pub has_topic_ids: bool,
    pub has_wait_for: bool,
    pub has_message_timeout: bool,
    pub starts_at_latest: bool,
    pub workers: usize,
    pub batch_records: usize,
    pub in_flight_bytes: usize,
    /// What writes to the output beside the workers.
    pub command: Option<TableCommand>,
}

impl Scenario {
    pub fn new(rng: &mut Rng, command: Option<TableCommand>) -> Self {
        let any = Self {
            is_harsh: rng.u8(..4) > 0,
            delivery: rng.choice([Some("at_least_once"), Some("exactly_once"), None]).unwrap(),
            is_output_compacted: rng.u8(..3) == 0,
            has_topic_ids: rng.u8(..4) > 0,
            has_wait_for: rng.u8(..3) == 0,
            has_message_timeout: rng.bool(),
            starts_at_latest: rng.u8(..8) == 0,
            workers: rng.usize(1..4),
            batch_records: rng.usize(1..12),
            in_flight_bytes: rng.choice([2_000, 8_000, 1_000_000]).unwrap(),
            command,
        };
        if command.is_none() {
            return any;
        }
        let has_transactions = rng.bool();
        Self {
            is_harsh: has_transactions,
            delivery: (!has_transactions).then_some("at_least_once"),
            is_output_compacted: true,
            has_wait_for: false,
            has_message_timeout: false,
            starts_at_latest: false,
            ..any
        }
    }

    pub fn may_repeat(&self) -> bool {
        let default = if self.is_output_compacted { "exactly_once" } else { "at_least_once" };
        self.is_harsh && self.delivery.unwrap_or(default) == "at_least_once"
    }

    pub fn job(
        &self,
        process: &Process,
        inputs: &[&str],
        world: &SharedWorld,
        exit_at_end: bool,
    ) -> Job {
        let mut producer = json!({
            "compression.type": "none",
            "transaction.timeout.ms": TRANSACTION_TIMEOUT.as_millis() as u64,
        });
        if self.has_message_timeout {
            producer["message.timeout.ms"] = json!(4_000);
        }
        let mut kafka = json!({
            "brokers": "simulated",
            "group": "group",
            "instance": process.name,
            "input": inputs,
            "output": OUTPUT,
            "dead_letter": DEAD,
            "start": if self.starts_at_latest { "latest" } else { "earliest" },
            "consumer": {"session.timeout.ms": SESSION_TIMEOUT.as_millis() as u64},
            "producer": producer,
        });
        if let Some(delivery) = self.delivery {
            kafka["delivery"] = json!(delivery);
        }
        let route =
            json!({"when": "endsWith(/shape, 'Alert')", "topic": "alerts-{input}", "also": true});
        let elsewhere = json!({"when": "endsWith(/shape, 'Elsewhere')", "topic": "alerts-{input}"});
        let output: config::Output = from_value(json!({"routes": [route, elsewhere]})).unwrap();
        let mut lookup =
            json!({"name": "v", "index": "things", "coordinates": "/k => k", "copy": "$.v => /v"});
        if self.has_wait_for {
            lookup["wait_for"] = json!(format!("{}ms", WAIT_FOR.as_millis()));
        }
        if self.command.is_some() {
            lookup["on_miss"] = json!("dead_letter");
        }
        let mut limits = config::Limits::default();
        limits.in_flight.0 = self.in_flight_bytes;
        let batching: Value = json!({"max_records": self.batch_records, "linger": "30ms"});

        let mut problems = Problems::default();
        let settings = Settings::new(from_value(kafka).unwrap(), &output, false, &mut problems);
        let lookups = [("v".to_owned(), from_value(lookup).unwrap())].into_iter().collect();
        let rules = rules::compile(lookups, Some(output), Default::default(), &mut problems);
        problems.into_result().unwrap();
        let budget = Budget::new(limits.memory());
        let metrics = Arc::new(Metrics::new().unwrap());
        let search = Arc::new(ModelSearch(world.clone()));
        let enricher =
            Enricher::new(&rules, search, budget.clone(), limits, &metrics, Handle::current());
        Job {
            settings: Arc::new(settings.unwrap()),
            enricher: Arc::new(enricher),
            budget,
            metrics,
            health: process.health.clone(),
            batching: from_value(batching).unwrap(),
            limits,
            parallel_batches: 3,
            exit_at_end,
        }
    }
}

/// A key is a record's number, and so is the value of its document.
struct ModelSearch(SharedWorld);

impl ModelSearch {
    async fn search(&self, lists: &mut [KeyList<'_>]) -> Result<(), Halt> {
        let delay = self.0.lock().millis(1..80);
        tokio::time::sleep(delay).await;
        let up_at = self.0.lock().search_down_until;
        tokio::time::sleep_until(up_at).await;
        let world = self.0.lock();
        for list in lists {
            for entry in list.entries.iter_mut().filter(|entry| entry.answer.is_none()) {
                let key = entry.key.parts().next().unwrap().text();
                let number: usize = key.parse().unwrap();
                let fed = &world.ledger.records[number];
                let source = format!(r#"{{"v":{}}}"#, world.ledger.document_value(number));
                let source = Json::trusted(&source);
                let document =
                    Document { score: None, distance: None, id: "1", index: "1", source };
                let exists = fed.shape != Shape::Miss && fed.document_from <= Instant::now();
                let hit = exists.then(|| list.lookup.copy_from(&document).unwrap());
                entry.answer = Some(hit.map_or(Answer::Miss(None), Answer::Hit));
            }
        }
        Ok(())
    }
}

impl Answers for ModelSearch {
    fn fill<'a>(
        &'a self,
        lists: &'a mut [KeyList<'_>],
        _: &'a mut Allowance<'_>,
    ) -> BoxFuture<'a, Result<(), Halt>> {
        self.search(lists).boxed()
    }
}
