//! The worker's side of a model of librdkafka's consumer. `heartbeats` is its background thread.

use std::collections::BTreeMap;
use std::ops::ControlFlow;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::Instant;

use super::environment::{ModelEnvironment, REQUEST_TIMEOUT};
use super::heartbeats::{ConsumerState, Fetcher, QueuedEvent};
use super::log::{LogEntry, TopicPartition, topic_named};
use super::reader::Reading;
use super::world::World;
use crate::kafka::partitions::{GroupOffsets, Offsets, Partition, Position};
use crate::kafka::seam::{Bound, Code, Consumer, Environment, Event, GroupMetadata};
use crate::kafka::seam::{KafkaError, KafkaResult, PolledRecord, TopicDescriptions};

pub struct ModelConsumer {
    environment: ModelEnvironment,
    pub id: usize,
    /// For one that reads what it is assigned.
    reading: Option<Mutex<Reading>>,
}

enum Fetched {
    Record { offset: i64, number: usize },
    OutOfRange(i64),
}

impl ModelEnvironment {
    fn model_partition(&self, partition: Partition) -> TopicPartition {
        TopicPartition { topic: topic_named(self.inputs.name(partition)), number: partition.number }
    }

    pub fn model_offsets<T: Copy>(
        &self,
        offsets: &BTreeMap<Partition, T>,
    ) -> BTreeMap<TopicPartition, T> {
        offsets
            .iter()
            .map(|(partition, offset)| (self.model_partition(*partition), *offset))
            .collect()
    }

    pub fn worker_partition(&self, partition: TopicPartition) -> Partition {
        self.inputs.partition(partition.topic, partition.number).unwrap()
    }
}

impl ModelConsumer {
    pub fn new(environment: &ModelEnvironment) -> Self {
        let mut world = environment.enter();
        world.consumers.push(ConsumerState::new(environment.process, environment.waker()));
        Self { environment: environment.clone(), id: world.consumers.len() - 1, reading: None }
    }

    pub fn reader(environment: &ModelEnvironment, group: &str) -> Self {
        let reading =
            Reading { group: group.to_owned(), next: BTreeMap::new(), commit_result: None };
        let mut consumer = Self::new(environment);
        consumer.reading = Some(reading.into());
        consumer
    }

    fn with_state<T>(&self, action: impl FnOnce(&mut ConsumerState) -> T) -> T {
        action(&mut self.environment.enter().consumers[self.id])
    }

    fn serve(
        &self,
        event: QueuedEvent,
        handle: &mut dyn FnMut(Event<'_>) -> ControlFlow<()>,
    ) -> ControlFlow<()> {
        let environment = &self.environment;
        environment.enter().note(|| format!("#{} polls {event:?}", environment.process));
        let translate = |partitions: &[TopicPartition]| {
            partitions.iter().map(|partition| environment.worker_partition(*partition)).collect()
        };
        match event {
            QueuedEvent::Assign(partitions) => {
                self.with_state(|state| state.assign(&partitions));
                handle(Event::Assigned(translate(&partitions)))
            }
            QueuedEvent::Revoke(partitions) => {
                let flow = handle(Event::Revoked(translate(&partitions)));
                environment.enter().release(self.id, partitions);
                flow
            }
            QueuedEvent::CommitFailed(code) => {
                environment.enter().processes[environment.process].failed_commits += 1;
                handle(Event::CommitFailed(KafkaError::ConsumerCommit(code)))
            }
            QueuedEvent::IgnoresRebalances => handle(Event::Stuck("it ignores rebalances")),
        }
    }

    fn fetch(&self, world: &mut World, partition: TopicPartition) -> Option<Fetched> {
        let process = self.environment.process;
        let mut fetcher = world.consumers[self.id].fetchers[&partition];
        let start = world.topics.log(partition).ok()?.start;
        if fetcher.is_paused {
            return None;
        }
        let mut next = match fetcher.next {
            Some(next) => next,
            None if !world.is_offset_withheld(partition) => {
                world.group.offsets.get(&partition).map_or(start, |committed| committed.offset)
            }
            None if world.spoils(process, 20, "a withheld offset is taken for missing") => start,
            None => return None,
        };
        let gives_last_again = fetcher.position == Some(next) && world.one_in(300);
        let log = world.topics.log(partition).ok()?;
        let mut fetched = None;
        if !(start..=log.end()).contains(&next) {
            fetched = Some(Fetched::OutOfRange(std::mem::replace(&mut next, start)));
        } else if gives_last_again && next > start {
            next -= i64::from(matches!(log.entries[next as usize - 1], LogEntry::Record(_)));
        }
        while fetched.is_none()
            && let Some(entry) = log.entries.get(next as usize)
        {
            if let LogEntry::Record(number) = *entry {
                fetched = Some(Fetched::Record { offset: next, number });
            }
            next += 1;
            if !matches!(entry, LogEntry::Gap) {
                fetcher.position = Some(next);
            }
        }
        fetcher.next = Some(next);
        world.consumers[self.id].fetchers.insert(partition, fetcher);
        fetched
    }

    /// Gives the partition's next record to `handle`. `None` if it has none.
    fn deliver(
        &self,
        source: TopicPartition,
        handle: &mut dyn FnMut(Event<'_>) -> ControlFlow<()>,
    ) -> Option<ControlFlow<()>> {
        let partition = self.environment.worker_partition(source);
        let mut world = self.environment.enter();
        let (offset, number) = match self.fetch(&mut world, source)? {
            Fetched::Record { offset, number } => (offset, number),
            Fetched::OutOfRange(offset) => {
                drop(world);
                return Some(handle(Event::OutOfRange(Position { partition, offset })));
            }
        };
        let key = world.ledger.key(number);
        let value = world.ledger.value(number);
        let record = PolledRecord {
            position: Position { partition, offset },
            leader_epoch: 0,
            timestamp: world.ledger.timestamp(number),
            key: Some(key.as_bytes()),
            value: value.as_deref().map(str::as_bytes),
            headers: Some(world.ledger.headers(number)),
        };
        drop(world);
        Some(handle(Event::Record(record)))
    }

    /// Asks the brokers for one offset of each partition.
    fn ask<T>(
        &self,
        name: &str,
        partitions: &[Partition],
        offset_of: impl Fn(&mut World, TopicPartition) -> Result<Option<T>, Code>,
    ) -> KafkaResult<BTreeMap<Partition, T>> {
        if partitions.is_empty() {
            return Ok(BTreeMap::new());
        }
        let offsets = self.environment.request(name, |world| {
            let mut offsets = BTreeMap::new();
            for &partition in partitions {
                let offset = offset_of(world, self.environment.model_partition(partition))?;
                offsets.extend(offset.map(|offset| (partition, offset)));
            }
            Ok(offsets)
        });
        offsets.map_err(KafkaError::OffsetFetch)
    }
}

impl Drop for ModelConsumer {
    fn drop(&mut self) {
        self.environment.world.lock().consumers[self.id].is_closed = true;
    }
}

impl Consumer for ModelConsumer {
    fn subscribe(&self, topics: &[String]) -> KafkaResult<()> {
        topics.iter().for_each(|topic| _ = self.environment.inputs.add(topic));
        self.environment.enter().heartbeat(self.id);
        Ok(())
    }

    fn assign(&self, offsets: &Offsets) -> KafkaResult<()> {
        self.reading.as_ref().unwrap().lock().next = self.environment.model_offsets(offsets);
        Ok(())
    }

    fn poll(&self, handle: &mut dyn FnMut(Event<'_>) -> ControlFlow<()>) {
        if let Some(reading) = &self.reading {
            return reading.lock().poll(&self.environment, handle);
        }
        while let Some(event) = self.with_state(|state| state.events.pop_front()) {
            if self.serve(event, handle).is_break() {
                return;
            }
        }
        let mut world = self.environment.enter();
        if !world.processes[self.environment.process].is_online() {
            return;
        }
        let mut partitions = Vec::from_iter(world.consumers[self.id].fetchers.keys().copied());
        world.rng.shuffle(&mut partitions);
        let fetch_size = world.rng.usize(1..20);
        drop(world);
        for partition in partitions {
            for _ in 0..fetch_size {
                match self.deliver(partition, handle) {
                    Some(ControlFlow::Break(())) => return,
                    Some(ControlFlow::Continue(())) => {}
                    None => break,
                }
            }
        }
    }

    /// Each turn of the loop begins with this.
    fn renew_credentials(&self) {
        self.environment.enter().processes[self.environment.process].turn_began = Instant::now();
    }

    fn set_paused(&self, partitions: &[Partition], is_paused: bool) -> KafkaResult<()> {
        for partition in partitions {
            let partition = self.environment.model_partition(*partition);
            self.with_state(|state| {
                state.fetchers.get_mut(&partition).unwrap().is_paused = is_paused
            });
        }
        Ok(())
    }

    fn seek(&self, offsets: &Offsets) -> KafkaResult<()> {
        for (partition, offset) in self.environment.model_offsets(offsets) {
            let mut world = self.environment.enter();
            let is_spoilt = world.spoils(self.environment.process, 50, "a seek fails");
            let exists = world.topics.log(partition).is_ok();
            match world.consumers[self.id].fetchers.get_mut(&partition) {
                Some(fetcher) if exists && !is_spoilt => {
                    *fetcher = Fetcher { next: Some(offset), position: None, ..*fetcher };
                }
                _ => return Err(KafkaError::Seek(format!("{partition:?} is not being fetched"))),
            }
        }
        Ok(())
    }

    fn positions(&self) -> Offsets {
        let position = |(partition, fetcher): (&TopicPartition, &Fetcher)| {
            Some((self.environment.worker_partition(*partition), fetcher.position?))
        };
        self.with_state(|state| state.fetchers.iter().filter_map(position).collect())
    }

    fn member_id(&self) -> Option<Vec<u8>> {
        self.with_state(|state| Some(state.identity?.id.to_be_bytes().to_vec()))
    }

    fn is_assignment_lost(&self) -> bool {
        self.with_state(|state| state.is_assignment_lost)
    }

    fn group_metadata(&self) -> Option<GroupMetadata> {
        Some(Box::new(self.with_state(|state| state.identity)))
    }

    fn start_commit(&self, offsets: &GroupOffsets) -> KafkaResult<()> {
        let offsets = self.environment.model_offsets(offsets);
        if let Some(reading) = &self.reading {
            reading.lock().commit(&self.environment, offsets);
            return Ok(());
        }
        self.environment.enter().send_commit(self.id, offsets, |state, result| {
            state.commit_result = Some(result);
        });
        Ok(())
    }

    fn commit_result(&self, timeout: Duration) -> Option<KafkaResult<()>> {
        if let Some(reading) = &self.reading {
            return Some(reading.lock().commit_result.take()?.map_err(KafkaError::ConsumerCommit));
        }
        let deadline = Instant::now() + timeout;
        while self.with_state(|state| state.commit_result.is_none()) && Instant::now() < deadline {
            self.environment.sleep(Duration::from_millis(1));
        }
        let result = self.with_state(|state| state.commit_result.take())?;
        if result == Err(Code::RequestTimedOut) && timeout.is_zero() {
            self.environment.enter().processes[self.environment.process].failed_commits += 1;
        }
        Some(result.map_err(KafkaError::ConsumerCommit))
    }

    fn commit_on_release(&self, offsets: &GroupOffsets) -> KafkaResult<()> {
        self.with_state(|state| state.stored = self.environment.model_offsets(offsets));
        Ok(())
    }

    fn close(&self) -> KafkaResult<()> {
        self.with_state(ConsumerState::close);
        Ok(())
    }

    fn is_closed(&self) -> bool {
        self.with_state(|state| state.is_closed)
    }

    fn committed(&self, partitions: &[Partition]) -> KafkaResult<GroupOffsets> {
        let deadline = Instant::now() + REQUEST_TIMEOUT;
        loop {
            let offsets = self.ask("OffsetFetch", partitions, |world, partition| {
                world.topics.log(partition)?;
                if world.is_offset_withheld(partition) {
                    return Err(Code::UnstableOffsetCommit);
                }
                Ok(match &self.reading {
                    Some(reading) => reading.lock().committed(world, partition),
                    None => world.group.offsets.get(&partition).copied(),
                })
            });
            let is_withheld = offsets == Err(KafkaError::OffsetFetch(Code::UnstableOffsetCommit));
            if !is_withheld || Instant::now() >= deadline {
                return offsets;
            }
            self.environment.sleep(Duration::from_millis(100));
        }
    }

    fn has_any_offset(&self) -> KafkaResult<bool> {
        let has_any = |world: &mut World| Ok(!world.group.offsets.is_empty());
        self.environment.request("OffsetFetch", has_any).map_err(KafkaError::OffsetFetch)
    }

    fn bounds(&self, partitions: &[Partition], bound: Bound) -> KafkaResult<Offsets> {
        self.ask("ListOffsets", partitions, |world, partition| {
            let log = world.topics.log(partition)?;
            Ok(match bound {
                Bound::First => Some(log.start),
                Bound::End => Some(log.stable_end()),
                Bound::Since(_) => None,
            })
        })
    }

    fn describe_topics(&self, topics: &[String]) -> KafkaResult<TopicDescriptions> {
        self.environment.request_descriptions(topics).map_err(KafkaError::MetadataFetch)
    }

    fn topic_names(&self) -> KafkaResult<Vec<String>> {
        let names =
            |world: &mut World| Ok(world.topics.0.keys().map(|it| it.to_string()).collect());
        self.environment.request("Metadata", names).map_err(KafkaError::MetadataFetch)
    }
}
