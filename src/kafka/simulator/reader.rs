//! The consumer of a command: it reads what it is assigned, and sets the offsets of groups with no member.

use std::collections::BTreeMap;
use std::ops::ControlFlow;

use super::environment::ModelEnvironment;
use super::group::ModelOffsets;
use super::log::{LogEntry, TopicPartition};
use super::world::World;
use crate::kafka::partitions::{GroupOffset, Position};
use crate::kafka::seam::{Code, Event, KafkaError, PolledRecord, RecordHeaders};

pub struct Reading {
    pub group: String,
    pub next: BTreeMap<TopicPartition, i64>,
    pub commit_result: Option<Result<(), Code>>,
}

impl Reading {
    /// The other groups read different topics, so the model keeps their offsets together.
    fn is_of_begun_letters(&self) -> bool {
        self.group.ends_with("begun")
    }

    pub fn committed(&self, world: &World, partition: TopicPartition) -> Option<GroupOffset> {
        let offsets =
            if self.is_of_begun_letters() { &world.begun_letters } else { &world.group.offsets };
        offsets.get(&partition).copied()
    }

    pub fn commit(&mut self, environment: &ModelEnvironment, offsets: ModelOffsets) {
        self.commit_result = Some(environment.request("OffsetCommit", |world| {
            if !self.is_of_begun_letters() {
                return world.store_offsets(offsets);
            }
            world.begun_letters.extend(offsets);
            Ok(())
        }));
    }

    /// Each poll is one fetch, of a few records from each partition.
    pub fn poll(
        &mut self,
        environment: &ModelEnvironment,
        handle: &mut dyn FnMut(Event<'_>) -> ControlFlow<()>,
    ) {
        let Ok(count) = environment.request("Fetch", |world| Ok(world.rng.i64(1..200))) else {
            return;
        };
        for (&source, next) in &mut self.next {
            let end = environment.enter().topics.log(source).unwrap().stable_end();
            for offset in *next..end.min(*next + count) {
                *next = offset + 1;
                let mut world = environment.enter();
                let entry = world.topics.log(source).unwrap().entries[offset as usize];
                let LogEntry::Record(number) = entry else { continue };
                let key = world.ledger.key(number);
                let Stored { value, headers } = world.stored_at(source, offset, number);
                drop(world);
                let record = PolledRecord {
                    position: Position { partition: environment.worker_partition(source), offset },
                    leader_epoch: 0,
                    timestamp: None,
                    key: Some(key.as_bytes()),
                    value: value.as_deref(),
                    headers,
                };
                if handle(Event::Record(record)).is_break() {
                    return;
                }
            }
            let at_end = Event::Error(KafkaError::PartitionEOF(source.number));
            if *next >= end && handle(at_end).is_break() {
                return;
            }
        }
    }
}

/// What a log holds of a record besides its key.
#[derive(Clone)]
pub struct Stored {
    pub value: Option<Vec<u8>>,
    pub headers: Option<RecordHeaders>,
}

impl World {
    /// An input's records are made from the ledger.
    pub fn stored_at(&self, partition: TopicPartition, offset: i64, number: usize) -> Stored {
        self.stored.get(&(partition, offset)).cloned().unwrap_or_else(|| Stored {
            value: self.ledger.value(number).map(String::into_bytes),
            headers: Some(self.ledger.headers(number)),
        })
    }
}
