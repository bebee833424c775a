//! A model of librdkafka's idempotent producer.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::task::Waker;
use std::time::Duration;

use tokio::time::Instant;

use super::environment::{ModelEnvironment, REQUEST_TIMEOUT};
use super::group::{Identity, SESSION_TIMEOUT};
use super::ledger::Shape;
use super::log::{DEAD, LogEntry, OUTPUT, TopicPartition, topic_named};
use super::reader::Stored;
use super::transactions::Writer;
use super::world::{ProcessId, World};
use crate::config::Delivery;
use crate::kafka::partitions::GroupOffsets;
use crate::kafka::seam::{Code, Environment, GroupMetadata, ProducedRecord};
use crate::kafka::seam::{Producer, ProducerError};

pub struct ProducerState {
    process: ProcessId,
    waker: Waker,
    /// `None` without transactions.
    writer: Option<Writer>,
    /// As they were when it first sent to each topic.
    partition_counts: BTreeMap<&'static str, usize>,
    queued: BTreeMap<TopicPartition, Vec<QueuedRecord>>,
    /// A partition's batches arrive in order.
    last_arrivals: BTreeMap<TopicPartition, Instant>,
    /// After a batch has failed, the broker finds later ones out of sequence.
    broken: BTreeSet<TopicPartition>,
    failure: Option<ProducerError>,
}

struct QueuedRecord {
    number: usize,
    /// Only in the history of a table, where it is read again.
    stored: Option<Stored>,
    held_up: Option<Duration>,
    unacknowledged: Arc<AtomicUsize>,
}

pub struct ModelProducer {
    environment: ModelEnvironment,
    id: usize,
    delivery: Delivery,
    has_transaction: bool,
}

fn error(code: Code) -> ProducerError {
    ProducerError { code: Some(code), reason: code.to_string(), topic: None }
}

impl ModelProducer {
    pub fn new(environment: &ModelEnvironment, delivery: Delivery) -> Self {
        let mut world = environment.enter();
        world.producers.push(ProducerState {
            process: environment.process,
            waker: environment.waker(),
            writer: None,
            partition_counts: BTreeMap::new(),
            queued: BTreeMap::new(),
            last_arrivals: BTreeMap::new(),
            broken: BTreeSet::new(),
            failure: None,
        });
        let id = world.producers.len() - 1;
        Self { environment: environment.clone(), id, delivery, has_transaction: false }
    }

    /// Demands that the worker writes only what is its own to write.
    fn check_right_to_send(&self, world: &World, number: usize) {
        let id = self.environment.process;
        let process = &world.processes[id];
        let source = world.ledger.records[number].source;
        let is_assigned = world.consumers[process.consumer.unwrap()].is_assigned(source);
        assert!(is_assigned, "#{id} sends record {number} after it has handed {source:?} over");
        match self.delivery {
            Delivery::ExactlyOnce => assert!(self.has_transaction, "#{id} sends in no transaction"),
            Delivery::AtLeastOnce => assert!(
                process.turn_began < process.heard_at + SESSION_TIMEOUT,
                "#{id} sends record {number}, though others may have had {source:?} since before this turn"
            ),
        }
    }
}

impl Drop for ModelProducer {
    fn drop(&mut self) {
        self.environment.world.lock().producers[self.id].queued.clear();
    }
}

impl Producer for ModelProducer {
    fn init_transactions(&mut self) -> Result<(), ProducerError> {
        let initialised = self.environment.request("InitProducerId", |world| {
            let name = world.processes[self.environment.process].name.clone();
            world.producers[self.id].writer = Some(world.init_transactions(&name));
            Ok(())
        });
        initialised.map_err(error)
    }

    fn begin_transaction(&mut self) -> Result<(), ProducerError> {
        assert!(!std::mem::replace(&mut self.has_transaction, true), "one is open already");
        self.check_deliveries()
    }

    fn send(
        &mut self,
        record: ProducedRecord<'_>,
        unacknowledged: Arc<AtomicUsize>,
    ) -> Result<(), ProducerError> {
        let process = self.environment.process;
        let mut world = self.environment.enter();
        let is_of_table = world.scenario.command.is_some();
        let number = if is_of_table {
            world.number_in_table(&record)
        } else {
            world.ledger.check_produced(&record)
        };
        if world.processes[process].consumer.is_some() {
            self.check_right_to_send(&world, number);
        }
        let topic = topic_named(record.topic);
        let held_up = if topic == OUTPUT { world.race(process, number) } else { None };
        let stored = is_of_table.then(|| Stored {
            value: record.value.map(Vec::from),
            headers: record.headers.clone(),
        });
        let one_in = if topic.starts_with("alerts") { 60 } else { 1_000 };
        if world.spoils(process, one_in, "a send fails at once") {
            let is_for_good = world.rng.bool();
            world.processes[process].may_fail |= is_for_good;
            return Err(error(if is_for_good { Code::PolicyViolation } else { Code::QueueFull }));
        }
        let count = world.topics.get(topic).logs.len();
        let delay = world.millis(0..3);
        let state = &mut world.producers[self.id];
        let count = *state.partition_counts.entry(topic).or_insert(count);
        let hash = record.key.unwrap().iter().map(|byte| usize::from(*byte)).sum::<usize>();
        let partition = TopicPartition { topic, number: (hash % count) as i32 };
        let is_first = state.queued.is_empty();
        let queued = QueuedRecord { number, stored, held_up, unacknowledged };
        state.queued.entry(partition).or_default().push(queued);
        if is_first {
            let id = self.id;
            world.after(delay, move |world| world.transmit(id));
        }
        Ok(())
    }

    fn check_deliveries(&mut self) -> Result<(), ProducerError> {
        self.environment.enter().producers[self.id].failure.clone().map_or(Ok(()), Err)
    }

    fn commit_transaction(
        &mut self,
        offsets: &GroupOffsets,
        group: GroupMetadata,
    ) -> Result<(), ProducerError> {
        self.check_deliveries()?;
        let environment = &self.environment;
        let writer = environment.enter().producers[self.id].writer.clone().unwrap();
        let identity: Option<Identity> = *group.downcast().unwrap();
        let sent = environment.request("TxnOffsetCommit", |world| {
            world.transaction(&writer)?;
            // The brokers do not check metadata that names no member.
            identity.map_or(Ok(()), |identity| world.check_identity(identity))?;
            world.transaction(&writer)?.offsets = environment.model_offsets(offsets);
            Ok(())
        });
        sent.map_err(error)?;

        let mut world = environment.enter();
        if world.spoils(environment.process, 60, "EndTxn is delayed past its timeout") {
            let delay = REQUEST_TIMEOUT + world.millis(0..50);
            world.after(delay, move |world| _ = world.commit_transaction(&writer));
            drop(world);
            environment.sleep_until(Instant::now() + REQUEST_TIMEOUT);
            return Err(error(Code::OperationTimedOut));
        }
        drop(world);
        environment.request("EndTxn", |world| world.commit_transaction(&writer)).map_err(error)?;
        self.has_transaction = false;
        Ok(())
    }
}

impl World {
    /// Puts the queued records on their way. From then on they arrive, whatever becomes of the producer.
    fn transmit(&mut self, id: usize) {
        let process = self.producers[id].process;
        if !self.processes[process].is_online() {
            return self.at(self.processes[process].online_at(), move |world| world.transmit(id));
        }
        for (partition, records) in std::mem::take(&mut self.producers[id].queued) {
            let is_delayed = self.spoils(process, 150, "a batch is delayed");
            let delay = if is_delayed { self.millis(1_000..12_000) } else { self.latency() };
            let delay = records.iter().filter_map(|it| it.held_up).fold(delay, Duration::max);
            let last = self.producers[id].last_arrivals.entry(partition).or_insert(Instant::now());
            *last = (Instant::now() + delay).max(*last);
            let arrival = *last;
            self.at(arrival, move |world| world.receive(id, partition, records));
        }
    }

    fn receive(&mut self, id: usize, partition: TopicPartition, records: Vec<QueuedRecord>) {
        let process = self.producers[id].process;
        let mut result = self.append(id, partition, &records);
        if result.is_ok() && self.spoils(process, 300, "a batch is stored, and times out") {
            result = Err(Code::MessageTimedOut);
        }
        let numbers = || Vec::from_iter(records.iter().map(|record| record.number));
        self.note(|| format!("#{process} writes {:?} to {partition:?}: {result:?}", numbers()));
        // The report of the batch that broke the sequence is the one that counts.
        if result.is_err() && !self.producers[id].broken.insert(partition) {
            return;
        }
        let reply_at = self.processes[process].online_at() + self.latency();
        self.at(reply_at, move |world| {
            let state = &mut world.producers[id];
            match result {
                Ok(()) => records.iter().for_each(|it| _ = it.unacknowledged.fetch_sub(1, Relaxed)),
                Err(code) => {
                    let topic = Some(partition.topic.to_owned());
                    state.failure.get_or_insert(ProducerError { topic, ..error(code) });
                }
            }
            state.waker.wake_by_ref();
        });
    }

    fn append(
        &mut self,
        id: usize,
        partition: TopicPartition,
        records: &[QueuedRecord],
    ) -> Result<(), Code> {
        let writer = self.producers[id].writer.clone();
        if self.producers[id].broken.contains(&partition) {
            return Err(Code::OutOfOrderSequenceNumber);
        }
        if let Some(writer) = &writer {
            self.transaction(writer)?;
        }
        if self.spoils(self.producers[id].process, 300, "a batch times out") {
            return Err(Code::MessageTimedOut);
        }
        let is_refused = |it: &QueuedRecord| self.ledger.records[it.number].shape == Shape::Refused;
        if partition.topic != DEAD && records.iter().any(is_refused) {
            return Err(Code::InvalidRecord);
        }
        for &QueuedRecord { number, ref stored, .. } in records {
            let entries = &mut self.topics.log(partition)?.entries;
            self.stored.extend(stored.clone().map(|it| ((partition, entries.len() as i64), it)));
            if let Some(writer) = &writer {
                let offset = entries.len();
                entries.push(LogEntry::Uncommitted(number));
                self.transaction(writer)?.records.push((partition, offset));
            } else {
                entries.push(LogEntry::Record(number));
                self.ledger.note_written(number, partition.topic, false);
            }
        }
        Ok(())
    }
}
