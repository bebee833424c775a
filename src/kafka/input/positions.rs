//! Where each owned partition is read, whenever that is not simply after the last record: past
//! gaps, from the start of a new topic, or again from a record that had to wait.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use prometheus::IntCounter;
use rdkafka::Offset;
use rdkafka::consumer::{BaseConsumer, Consumer, ConsumerContext};
use rdkafka::error::KafkaResult;
use rdkafka::message::{BorrowedMessage, Message};

use super::incarnations::Incarnations;
use super::offsets::{bounds, committed};
use super::{Intake, Notice, Work};
use crate::config::Delivery;
use crate::kafka::client::WrittenTopics;
use crate::kafka::librdkafka::{Place, Repeats, Reset};
use crate::kafka::output::Receipt;
use crate::kafka::partitions::{Inputs, Offsets, Partition, Position};
use crate::telemetry::Throttle;

type Window = crate::kafka::window::Window<Work, Receipt>;

const SEEK_TIMEOUT: Duration = Duration::from_secs(5);
/// How often the worker looks whether it has passed offsets that hold no record.
const SKIP_INTERVAL: Duration = Duration::from_millis(100);

/// Why a partition is held back.
pub enum Awaited {
    Topic(String),
    /// It is read again from this time on.
    Turn(Instant),
}

struct Held {
    /// To go on from.
    offset: i64,
    awaited: Awaited,
}

pub struct Positions {
    inputs: Inputs,
    incarnations: Incarnations,
    repeats: Repeats,
    repeat_logs: Throttle,
    /// Offsets before which the brokers hold nothing more to read. They stay noted, since records from
    /// before them can still come out of the prefetch.
    passed: Offsets,
    /// Partitions that have started over, while the group's offset may still be the old one.
    moved_back: BTreeSet<Partition>,
    /// Partitions of which nothing is taken in.
    held: BTreeMap<Partition, Held>,
    /// Partitions whose first record has yet to be compared with the group's offset.
    unconfirmed: BTreeSet<Partition>,
    last_skip: Instant,
    expired: IntCounter,
}

impl Positions {
    pub fn new(inputs: Inputs, expired: IntCounter) -> Self {
        let (incarnations, repeats, repeat_logs, passed, moved_back, held) = Default::default();
        Self {
            inputs,
            incarnations,
            repeats,
            repeat_logs,
            passed,
            moved_back,
            held,
            unconfirmed: BTreeSet::new(),
            last_skip: Instant::now(),
            expired,
        }
    }

    pub fn note_assigned(&mut self, partition: Partition, delivery: Delivery) {
        if delivery == Delivery::ExactlyOnce {
            self.unconfirmed.insert(partition);
        }
        self.incarnations.note_assigned(partition);
        self.repeats.note_assigned(partition);
    }

    pub fn note_revoked(&mut self, partition: Partition) {
        self.unconfirmed.remove(&partition);
        self.passed.remove(&partition);
        self.moved_back.remove(&partition);
        self.held.remove(&partition);
        self.incarnations.note_revoked(partition);
        self.repeats.note_revoked(partition);
    }

    pub fn owns_any(&self) -> bool {
        self.incarnations.owns_any()
    }

    /// Holds a newly assigned partition back unless its first record lies at the group's offset or later.
    ///
    /// If the assignment changes while an open transaction withholds a partition's offset,
    /// librdkafka 2.16 takes that offset for missing, and reads the whole partition again.
    pub fn confirm_start<C: ConsumerContext>(
        &mut self,
        first: Position,
        consumer: &BaseConsumer<C>,
        intake: &mut Intake,
        window: &mut Window,
    ) {
        let partition = first.partition;
        if !self.unconfirmed.contains(&partition) || self.is_held(partition) {
            return;
        }
        let offset = match committed(consumer, &self.inputs, [partition]) {
            Ok(offsets) => {
                self.unconfirmed.remove(&partition);
                match offsets.get(&partition) {
                    Some(&committed) if committed > first.offset => committed,
                    _ => return,
                }
            }
            Err(_) => first.offset,
        };
        let topic = self.inputs.name(partition);
        tracing::info!(topic, partition = partition.number, "waiting for the group's offset");
        self.hold(Position { partition, offset }, Awaited::Turn(Instant::now()), intake, window);
    }

    /// Whether the record is this worker's to write, and has not come before.
    pub fn is_new(&mut self, partition: Partition, message: &BorrowedMessage<'_>) -> bool {
        const REPEATED: &str = "the consumer gave a record out of turn, which is passed over";
        let is_new = self.repeats.is_new(partition, Place::of(message));
        if !is_new && self.repeat_logs.allows(REPEATED) {
            let (topic, offset) = (message.topic(), message.offset());
            tracing::info!(topic, partition = partition.number, offset, "{REPEATED}");
        }
        is_new
    }

    /// Stops the partition before this record. What was read of it from there on
    /// is let go, so that it takes no memory from the other partitions.
    pub fn hold(
        &mut self,
        position: Position,
        awaited: Awaited,
        intake: &mut Intake,
        window: &mut Window,
    ) {
        intake.seal_all(window);
        window.drop_unsent(&[position.partition]);
        intake.note_moved(position.partition);
        self.passed.remove(&position.partition);
        self.held.insert(position.partition, Held { offset: position.offset, awaited });
    }

    pub fn is_held(&self, partition: Partition) -> bool {
        self.held.contains_key(&partition)
    }

    pub fn held(&self) -> impl Iterator<Item = Partition> {
        self.held.keys().copied()
    }

    /// Each partition that is held for a topic, and that topic.
    pub fn awaited_topics(&self) -> impl Iterator<Item = (Partition, &str)> {
        self.held.iter().filter_map(|(partition, held)| match &held.awaited {
            Awaited::Topic(topic) => Some((*partition, topic.as_str())),
            Awaited::Turn(_) => None,
        })
    }

    /// Lets the held partitions go on whose topic now exists, or whose turn has come.
    pub fn release<C: ConsumerContext>(
        &mut self,
        topics: &WrittenTopics,
        consumer: &BaseConsumer<C>,
    ) -> KafkaResult<()> {
        let mut ready = Offsets::new();
        for (partition, held) in &self.held {
            let is_ready = match &held.awaited {
                Awaited::Topic(topic) => topics.contains_key(topic),
                Awaited::Turn(time) => *time <= Instant::now(),
            };
            ready.extend(is_ready.then_some((*partition, held.offset)));
        }
        self.seek(&ready, consumer)?;
        self.held.retain(|partition, _| !ready.contains_key(partition));
        Ok(())
    }

    /// Without this, a transaction marker at the end of a partition would show as lag for ever.
    pub fn skip_gaps<C: ConsumerContext>(
        &mut self,
        consumer: &BaseConsumer<C>,
        intake: &Intake,
        window: &mut Window,
    ) {
        if self.last_skip.elapsed() < SKIP_INTERVAL {
            return;
        }
        self.last_skip = Instant::now();
        let mut goals =
            consumer.position().map(|list| self.inputs.offsets(&list)).unwrap_or_default();
        // The consumer's position may still be the one from before the move.
        goals.retain(|partition, _| intake.has_read_since_move(*partition));
        for (partition, passed) in &self.passed {
            goals.entry(*partition).and_modify(|goal| *goal = *passed.max(goal)).or_insert(*passed);
        }
        goals.retain(|&partition, _| {
            let is_busy =
                intake.holds(partition) || window.holds(intake.lane_of(partition), partition);
            self.incarnations.owns(partition) && !is_busy
        });
        // Another worker may have committed more, and an offset must not move back.
        let unknown = goals.keys().copied().filter(|partition| !window.knows(*partition));
        let Ok(committed) = committed(consumer, &self.inputs, unknown) else { return };
        for (partition, goal) in goals {
            let goal = committed.get(&partition).map_or(goal, |committed| goal.max(*committed));
            window.skip_to(intake.lane_of(partition), partition, goal);
        }
    }

    pub fn note_committed(&mut self, offsets: &Offsets) {
        self.moved_back.retain(|partition| !offsets.contains_key(partition));
    }

    /// Acts on news about the input. After an error it has to be told again, before the next poll.
    pub fn take_notice<C: ConsumerContext>(
        &mut self,
        notice: &Notice,
        consumer: &BaseConsumer<C>,
        intake: &mut Intake,
        window: &mut Window,
    ) -> KafkaResult<()> {
        let starting_over = match notice {
            Notice::Passed(partition, offset) => {
                if self.incarnations.owns(*partition) && !self.is_held(*partition) {
                    self.passed.insert(*partition, *offset);
                }
                Offsets::new()
            }
            Notice::Reset(reset) => self.take_reset(reset, consumer)?,
            Notice::TopicId { topic, id, asked_at } => {
                let outdated = self.incarnations.note_id(*topic, *id, *asked_at);
                for partition in &outdated {
                    let (topic, partition) = (self.inputs.name(*partition), partition.number);
                    tracing::error!(
                        topic,
                        partition,
                        "the topic was deleted and made again, so it is read from its start"
                    );
                }
                bounds(consumer, &self.inputs, outdated, Offset::Beginning)?
            }
            Notice::Inputs(topics) => {
                self.subscribe(topics, consumer)?;
                Offsets::new()
            }
        };
        self.seek(&starting_over, consumer)?;
        for (partition, first) in starting_over {
            intake.seal_all(window);
            window.start_over(partition, first);
            intake.note_moved(partition);
            self.passed.remove(&partition);
            self.held.remove(&partition);
            self.unconfirmed.remove(&partition);
            self.moved_back.insert(partition);
            self.incarnations.note_started_over(partition);
        }
        Ok(())
    }

    fn subscribe<C: ConsumerContext>(
        &self,
        topics: &[String],
        consumer: &BaseConsumer<C>,
    ) -> KafkaResult<()> {
        for topic in topics {
            self.inputs.add(topic);
        }
        if topics.is_empty() {
            consumer.unsubscribe();
            return Ok(());
        }
        consumer.subscribe(&Vec::from_iter(topics.iter().map(String::as_str)))
    }

    /// Gives the partition's first offset if it has to start over.
    fn take_reset<C: ConsumerContext>(
        &mut self,
        reset: &Reset,
        consumer: &BaseConsumer<C>,
    ) -> KafkaResult<Offsets> {
        let Reset { topic, partition: number, wanted } = reset;
        // A held partition is reset again when it goes on.
        let partition = self
            .inputs
            .partition(topic, *number)
            .filter(|partition| self.incarnations.owns(*partition) && !self.is_held(*partition));
        let firsts = bounds(consumer, &self.inputs, partition, Offset::Beginning)?;
        let Some((&partition, &first)) = firsts.first_key_value() else { return Ok(firsts) };
        if first <= *wanted {
            const PAST_THE_END: &str = "the group's offset is past the end of the partition, so it starts again from the earliest";
            tracing::error!(topic, partition = number, wanted, "{PAST_THE_END}");
            return Ok(firsts);
        }
        const EXPIRED: &str =
            "retention removed records before they were read; keep them longer or add workers";
        tracing::error!(topic, partition = number, wanted, expired = first - wanted, "{EXPIRED}");
        self.expired.inc_by((first - wanted) as u64);
        self.passed.insert(partition, first);
        Ok(Offsets::new())
    }

    /// Goes back to what is committed.
    pub fn rewind<C: ConsumerContext>(
        &mut self,
        is_transactional: bool,
        consumer: &BaseConsumer<C>,
        intake: &mut Intake,
        window: &mut Window,
    ) -> KafkaResult<()> {
        intake.seal_all(window);
        self.passed.clear();
        window.rewind();
        // A commit whose result was unknown is decided now that the new producer has started.
        if is_transactional {
            let partitions = window.restart_at().keys().copied();
            let partitions = partitions.filter(|partition| !self.moved_back.contains(partition));
            window.note_committed(committed(consumer, &self.inputs, partitions)?);
        }
        self.seek(window.restart_at(), consumer)?;
        // One that was held at its first record has no offset in the window, and has not been moved.
        self.held.retain(|partition, _| !window.knows(*partition));
        Ok(())
    }

    fn seek<C: ConsumerContext>(
        &mut self,
        offsets: &Offsets,
        consumer: &BaseConsumer<C>,
    ) -> KafkaResult<()> {
        for partition in offsets.keys() {
            self.repeats.note_moved(*partition);
        }
        if !offsets.is_empty() {
            for entry in consumer
                .seek_partitions(self.inputs.list_offsets(offsets), SEEK_TIMEOUT)?
                .elements()
            {
                entry.error()?;
            }
        }
        Ok(())
    }
}
