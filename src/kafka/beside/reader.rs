//! Reads given offsets of any topic, and reads and sets one group's offsets, without joining it.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::ControlFlow;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{anyhow, bail};
use parking_lot::Mutex;
use tokio::time::Instant;

use super::LONGEST_PARK;
use crate::config::{Problem, Problems};
use crate::kafka::partitions::{Inputs, Offsets, Partition, Position, TopicUuid, without_uuids};
use crate::kafka::seam::{Bound, Code, Consumer, Environment, Event, GroupMetadata};
use crate::kafka::seam::{KafkaError, KafkaResult, PolledRecord, Side};
use crate::kafka::settings::Settings;

/// Longer than the brokers take to abort the transaction of a process that was killed.
const PATIENCE: Duration = Duration::from_secs(45);
const RETRY_DELAY: Duration = Duration::from_millis(200);
const COMMIT_TIMEOUT: Duration = Duration::from_secs(10);
/// librdkafka begins to fetch only when its thread for the broker wakes: after up to a second, or for a request.
const NUDGE_AFTER: Duration = Duration::from_millis(30);

pub struct LogReader {
    consumer: Arc<dyn Consumer>,
    environment: Arc<dyn Environment>,
    /// Holds the name of each topic that is read, also of one that is no input.
    names: Inputs,
    group: String,
    /// Each topic's, as it was first seen.
    uuids: Mutex<BTreeMap<String, TopicUuid>>,
}

impl LogReader {
    pub fn new(
        settings: &Settings,
        environment: Arc<dyn Environment>,
        side: Side,
        group: &str,
    ) -> anyhow::Result<Self> {
        Ok(Self {
            consumer: environment.reader(side, group)?,
            environment,
            names: settings.inputs.clone(),
            group: group.to_owned(),
            uuids: Mutex::default(),
        })
    }

    /// As they are now. Fails if a topic has been deleted since this reader first saw it.
    pub fn partitions(&self, topics: &[String]) -> anyhow::Result<Vec<Partition>> {
        if topics.is_empty() {
            return Ok(Vec::new());
        }
        let described = self.ask("describe the topics", |consumer| {
            let described = consumer.describe_topics(topics)?;
            let is_whole = topics.iter().all(|topic| described.contains_key(topic));
            is_whole.then_some(described).ok_or(KafkaError::MetadataFetch(Code::LeaderNotAvailable))
        })?;
        let mut partitions = Vec::new();
        for (name, description) in described {
            let Some(description) = description else { bail!("`{name}` does not exist") };
            if let Some(uuid) = description.id
                && *self.uuids.lock().entry(name.clone()).or_insert(uuid) != uuid
            {
                bail!("`{name}` was deleted and created again");
            }
            let topic = self.names.add(&name);
            partitions
                .extend((0..description.partitions).map(|number| Partition { topic, number }));
        }
        Ok(partitions)
    }

    pub fn bounds(&self, partitions: &[Partition], bound: Bound) -> anyhow::Result<Offsets> {
        self.ask("find the topics' offsets", |consumer| consumer.bounds(partitions, bound))
    }

    /// Leaves out the partitions in which the group has no offset.
    pub fn committed(&self, partitions: &[Partition]) -> anyhow::Result<Offsets> {
        let what = format!("read the offsets of the group `{}`", self.group);
        let found = self.ask(&what, |consumer| consumer.committed(partitions))?;
        Ok(found.into_iter().map(|(partition, committed)| (partition, committed.offset)).collect())
    }

    /// The brokers refuse it while the group has a member.
    pub fn commit(&self, offsets: &Offsets) -> anyhow::Result<()> {
        self.ask(&format!("set the offsets of the group `{}`", self.group), |consumer| {
            consumer.start_commit(&without_uuids(offsets))?;
            let timed_out = KafkaError::ConsumerCommit(Code::OperationTimedOut);
            consumer.commit_result(COMMIT_TIMEOUT).unwrap_or(Err(timed_out))
        })
    }

    pub(super) fn group_metadata(&self) -> GroupMetadata {
        self.consumer.group_metadata().expect("a reader has a group")
    }

    /// Gives `take` the committed records from `from` up to `to`, in order within each partition.
    /// It passes over a partition that either lacks. `take` may block, and may use other readers.
    pub fn read(
        &self,
        from: &Offsets,
        to: &Offsets,
        mut take: impl FnMut(PolledRecord<'_>) -> anyhow::Result<()>,
    ) -> anyhow::Result<()> {
        let mut unread = from.clone();
        unread.retain(|partition, next| to.get(partition).is_some_and(|end| *next < *end));
        // The news that a partition has ended does not name its topic.
        for topic in BTreeSet::from_iter(unread.keys().map(|partition| partition.topic)) {
            let mut of_topic = unread.clone();
            of_topic.retain(|partition, _| partition.topic == topic);
            self.consumer.assign(&of_topic)?;
            let read = self.read_assigned(of_topic, to, &mut take);
            self.consumer.assign(&Offsets::new())?;
            read?;
        }
        Ok(())
    }

    /// `unread` has the next offset of each partition that is not finished, all of one topic.
    fn read_assigned(
        &self,
        mut unread: Offsets,
        to: &Offsets,
        take: &mut dyn FnMut(PolledRecord<'_>) -> anyhow::Result<()>,
    ) -> anyhow::Result<()> {
        let partitions = Vec::from_iter(unread.keys().copied());
        let topic = self.names.name(partitions[0]);
        let mut last_record = Instant::now();
        let mut nudge_after = NUDGE_AFTER;
        let mut reason = "the brokers do not answer".to_owned();
        loop {
            let (mut result, mut has_read) = (Ok(()), false);
            self.consumer.renew_credentials();
            self.consumer.poll(&mut |event| {
                match event {
                    Event::Record(record) => {
                        let Position { partition, offset } = record.position;
                        if let Some(next) = unread.get_mut(&partition).filter(|it| **it <= offset) {
                            has_read = true;
                            *next = offset + 1;
                            let end = to[&partition];
                            if offset < end {
                                result = take(record);
                            }
                            if offset + 1 >= end {
                                unread.remove(&partition);
                            }
                        }
                    }
                    Event::Error(KafkaError::PartitionEOF(number)) => {
                        unread.retain(|partition, _| partition.number != number);
                    }
                    Event::OutOfRange(_) => {
                        result = Err(anyhow!("`{topic}` has lost records before they were read"));
                    }
                    Event::Error(error) => {
                        result = self.check_passing(&format!("read `{topic}`"), &error);
                        reason = error.to_string();
                    }
                    _ => {}
                }
                let goes_on = result.is_ok() && !unread.is_empty();
                if goes_on { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
            });
            if result.is_err() || unread.is_empty() {
                return result;
            }
            if has_read {
                last_record = Instant::now();
            } else if last_record.elapsed() > PATIENCE {
                bail!("cannot read `{topic}`: {reason}");
            } else if last_record.elapsed() > nudge_after {
                nudge_after *= 2;
                let _ = self.consumer.bounds(&partitions, Bound::First);
            }
            self.environment.park(LONGEST_PARK);
        }
    }

    /// Tries again for a while. `what` follows "cannot".
    fn ask<T>(
        &self,
        what: &str,
        request: impl Fn(&dyn Consumer) -> KafkaResult<T>,
    ) -> anyhow::Result<T> {
        let deadline = Instant::now() + PATIENCE;
        loop {
            self.consumer.renew_credentials();
            let error = match request(&*self.consumer) {
                Ok(answer) => return Ok(answer),
                Err(error) => error,
            };
            self.check_passing(what, &error)?;
            if Instant::now() >= deadline {
                bail!("cannot {what}: {error}");
            }
            self.environment.sleep(RETRY_DELAY);
        }
    }

    /// Fails if no retry will get past the error.
    fn check_passing(&self, what: &str, error: &KafkaError) -> anyhow::Result<()> {
        let forbidden = |key: &str, fix: &str| {
            Err(Problems::from(Problem::new(key, format!("this user may not {what}; {fix}")))
                .into())
        };
        match error.rdkafka_error_code() {
            Some(Code::TopicAuthorizationFailed) => forbidden("kafka", "grant Read on the topic"),
            Some(Code::GroupAuthorizationFailed) => {
                forbidden("kafka.group", &format!("grant Read on the group `{}`", self.group))
            }
            Some(Code::UnknownMemberId) => bail!("cannot {what} while a consumer is in it"),
            // librdkafka would skip these records.
            Some(Code::BadCompression | Code::BadMessage | Code::NotImplemented) => {
                bail!("cannot {what}: {error}")
            }
            _ => Ok(()),
        }
    }
}
