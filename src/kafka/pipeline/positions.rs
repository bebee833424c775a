//! Where each owned partition is read, whenever that is not simply after the last record: past
//! gaps, from the start of a new topic, or again from a record that had to wait.

use std::time::Duration;

use tokio::time::Instant;

use super::Pipeline;
use super::owned::{Awaited, Held, TopicBeingRead};
use crate::kafka::input::Notice;
use crate::kafka::partitions::{InputTopicId, Offsets, Partition, Position, TopicUuid};
use crate::kafka::seam::{Bound, KafkaResult};

/// How often the worker looks whether it has passed offsets that hold no record.
const SKIP_INTERVAL: Duration = Duration::from_millis(100);

impl Pipeline {
    /// Holds a newly assigned partition back until the group's offset is known, and then unless its
    /// first record lies at that offset or later.
    ///
    /// If the assignment changes while an open transaction withholds a partition's offset,
    /// librdkafka 2.16 takes that offset for missing, and reads the whole partition again.
    pub(super) fn confirm_start(&mut self, first: Position) {
        let partition = first.partition;
        let mut asked = vec![partition];
        // With no transactions no offset is withheld, so one request can serve all partitions.
        if !self.is_transactional() {
            asked = self.assigned();
            asked.retain(|partition| !self.owned[partition].is_start_confirmed);
        }
        let offset = match self.committed(&asked) {
            Ok(offsets) => {
                for asked in asked {
                    self.owned.entry(asked).and_modify(|owned| owned.is_start_confirmed = true);
                }
                match offsets.get(&partition) {
                    Some(&committed) if committed > first.offset => committed,
                    _ => return,
                }
            }
            Err(_) => first.offset,
        };
        let topic = self.settings.inputs.name(partition);
        tracing::info!(topic, partition = partition.number, "waiting for the group's offset");
        self.hold(Position { partition, offset }, Awaited::Turn(Instant::now()));
    }

    /// Asks for the group's offsets, and notes which topics they are of.
    fn committed(&mut self, partitions: &[Partition]) -> KafkaResult<Offsets> {
        let mut offsets = Offsets::new();
        for (partition, committed) in self.consumer.committed(partitions)? {
            offsets.insert(partition, committed.offset);
            if let Some(uuid) = committed.uuid {
                self.note_topic_of_offset(partition, uuid);
            }
        }
        Ok(offsets)
    }

    /// A partition that goes on from the group's offset is read as part of that offset's topic. If
    /// another has the name by now, the monitor's next turn shows it, and until then each commit does.
    fn note_topic_of_offset(&mut self, partition: Partition, uuid: TopicUuid) {
        if !self.window.knows(partition) {
            self.owned
                .entry(partition)
                .and_modify(|owned| owned.topic = TopicBeingRead::With(uuid));
        }
    }

    /// Stops the partition before this record. What was read of it from there on
    /// is let go, so that it takes no memory from the other partitions.
    pub(super) fn hold(&mut self, position: Position, awaited: Awaited) {
        self.intake.seal_all(&mut self.window);
        self.window.drop_unsent(&[position.partition]);
        if let Some(owned) = self.owned.get_mut(&position.partition) {
            owned.passed = None;
            owned.held = Some(Held { offset: position.offset, awaited });
        }
    }

    /// Each partition that is held for a topic, and that topic.
    pub(super) fn awaited_topics(&self) -> impl Iterator<Item = (Partition, &str)> {
        self.owned.iter().filter_map(|(partition, owned)| match &owned.held.as_ref()?.awaited {
            Awaited::Topic(topic) => Some((*partition, topic.as_str())),
            Awaited::Turn(_) => None,
        })
    }

    /// Lets the held partitions go on whose topic now exists, or whose turn has come.
    pub(super) fn release_held(&mut self) -> KafkaResult<()> {
        let mut ready = Offsets::new();
        for (partition, owned) in &self.owned {
            let Some(held) = &owned.held else { continue };
            let is_ready = match &held.awaited {
                Awaited::Topic(topic) => self.topics.known().contains_key(topic),
                Awaited::Turn(time) => *time <= Instant::now(),
            };
            ready.extend(is_ready.then_some((*partition, held.offset)));
        }
        self.seek(&ready)
    }

    /// Without this, a transaction marker at the end of a partition would show as lag for ever.
    pub(super) fn skip_gaps(&mut self) {
        if self.last_skip.elapsed() < SKIP_INTERVAL {
            return;
        }
        self.last_skip = Instant::now();
        let positions = self.consumer.positions();
        let mut goals = Offsets::new();
        for (&partition, owned) in &self.owned {
            // The position of a held partition lies past records that have to be read again.
            let is_busy = owned.held.is_some()
                || self.intake.holds(partition)
                || self.window.holds(self.intake.lane_of(partition), partition);
            if !is_busy && let Some(goal) = positions.get(&partition).copied().max(owned.passed) {
                goals.insert(partition, goal);
            }
        }
        // Another worker may have committed more, and an offset must not move back.
        let mut unknown = Vec::from_iter(goals.keys().copied());
        unknown.retain(|partition| !self.window.knows(*partition));
        let Ok(committed) = self.committed(&unknown) else { return };
        for (partition, goal) in goals {
            let goal = committed.get(&partition).map_or(goal, |committed| goal.max(*committed));
            self.window.skip_to(self.intake.lane_of(partition), partition, goal);
        }
    }

    /// Acts on news about the input. After an error it has to be told again, before the next poll.
    pub fn take_notice(&mut self, notice: &Notice) -> KafkaResult<()> {
        match *notice {
            Notice::Passed(position) => self.note_passed(position),
            Notice::OutOfRange(wanted) => self.note_out_of_range(wanted)?,
            Notice::TopicUuid { topic, uuid, asked_at } => self.note_uuid(topic, uuid, asked_at)?,
            Notice::OffsetOfEarlierTopic { partition, uuid } => {
                self.note_topic_of_offset(partition, uuid);
            }
            Notice::Inputs(ref topics) => self.consumer.subscribe(topics)?,
        }
        Ok(())
    }

    fn note_passed(&mut self, position: Position) {
        if let Some(owned) = self.owned.get_mut(&position.partition)
            && owned.held.is_none()
        {
            owned.passed = Some(position.offset);
        }
    }

    fn note_out_of_range(&mut self, Position { partition, offset }: Position) -> KafkaResult<()> {
        // A held partition is out of range again when it goes on.
        if self.owned.get(&partition).is_none_or(|owned| owned.held.is_some()) {
            return Ok(());
        }
        let firsts = self.consumer.bounds(&[partition], Bound::First)?;
        let Some(&first) = firsts.get(&partition) else { return Ok(()) };
        let topic = self.settings.inputs.name(partition);
        if first <= offset {
            tracing::error!(
                topic,
                partition = partition.number,
                wanted = offset,
                "the group's offset is past the end of the partition, so it starts again from the earliest"
            );
            return self.start_over(&firsts);
        }
        tracing::error!(
            topic,
            partition = partition.number,
            wanted = offset,
            expired = first - offset,
            "retention removed records before they were read; keep them longer or add workers"
        );
        self.metrics.offsets_expired.inc_by((first - offset) as u64);
        self.note_passed(Position { partition, offset: first });
        Ok(())
    }

    fn note_uuid(
        &mut self,
        topic: InputTopicId,
        uuid: Option<TopicUuid>,
        asked_at: Instant,
    ) -> KafkaResult<()> {
        self.latest_uuids.insert(topic, uuid);
        let Some(uuid) = uuid else { return Ok(()) };
        let mut outdated = Vec::new();
        for (&partition, owned) in &mut self.owned {
            if partition.topic == topic && owned.topic.is_replaced_by(uuid, asked_at) {
                tracing::error!(
                    topic = self.settings.inputs.name(partition),
                    partition = partition.number,
                    "the topic was deleted and recreated, so it is read from its start"
                );
                outdated.push(partition);
            }
        }
        self.start_over(&self.consumer.bounds(&outdated, Bound::First)?)
    }

    /// For partitions whose records are no longer those that were read.
    fn start_over(&mut self, firsts: &Offsets) -> KafkaResult<()> {
        self.seek(firsts)?;
        for (&partition, &first) in firsts {
            self.intake.seal_all(&mut self.window);
            self.window.start_over(partition, first);
            self.bisector.forget(partition);
            self.owned.entry(partition).and_modify(|owned| {
                owned.topic = TopicBeingRead::Since(Instant::now());
                owned.is_start_confirmed = true;
                owned.has_started_over = true;
                owned.passed = None;
            });
        }
        Ok(())
    }

    /// Goes back to what is committed.
    pub(super) fn rewind(&mut self) -> KafkaResult<()> {
        self.intake.seal_all(&mut self.window);
        self.window.rewind();
        // A commit whose result was unknown is decided now that the new producer has started.
        if self.is_transactional() {
            let mut partitions = Vec::new();
            for (partition, offset) in self.window.restart_at().clone() {
                if self.owned[&partition].has_started_over {
                    // Its first offset has yet to be committed.
                    self.window.start_over(partition, offset);
                } else {
                    partitions.push(partition);
                }
            }
            let committed = self.committed(&partitions)?;
            self.window.note_committed(committed);
        }
        // One that was held at its first record has no offset in the window, and stays held.
        self.seek(&self.window.restart_at().clone())
    }

    /// Also ends the hold of these partitions.
    fn seek(&mut self, offsets: &Offsets) -> KafkaResult<()> {
        for partition in offsets.keys() {
            self.owned.entry(*partition).and_modify(|owned| owned.last_read = None);
        }
        self.consumer.seek(offsets)?;
        for partition in offsets.keys() {
            self.owned.entry(*partition).and_modify(|owned| owned.held = None);
        }
        Ok(())
    }
}
