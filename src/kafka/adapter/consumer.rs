//! rdkafka's consumer, with its callbacks and log lines turned into events.

use std::ops::ControlFlow;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};
use std::task::Waker;
use std::time::Duration;

use parking_lot::Mutex;
use rdkafka::consumer::{BaseConsumer, Consumer as _, ConsumerGroupMetadata};
use rdkafka::message::{BorrowedMessage, Message};
use rdkafka::{ClientConfig, Offset, TopicPartitionList};

use super::callbacks::{Callback, ConsumerCallbacks, change_assignment};
use super::fetch_size::FetchSizer;
use super::group_offsets::{commit_list, group_offsets_in};
use super::lists::{list_of, offset_list, offsets_in, partitions_in};
use super::properties::ClientProperties;
use super::tokens::TokenFeed;
use super::workarounds::{self, Commit, DroppedBeside, OffsetReset, RecordHeaders};
use crate::config::{Delivery, Problems};
use crate::kafka::partitions::{GroupOffsets, Inputs, Offsets, Partition, Position};
use crate::kafka::seam::{Bound, Consumer, Event, GroupMetadata, KafkaResult};
use crate::kafka::seam::{PolledRecord, TopicDescriptions};
use crate::telemetry::Throttle;

const TIMEOUT: Duration = Duration::from_secs(6);
/// For a request about every partition in the cluster.
const LONG_TIMEOUT: Duration = Duration::from_secs(10);
/// A poll serves at most so many log lines, of which a consumer with `debug` set has no end.
const LOG_LINES_PER_POLL: usize = 1000;

pub struct RdConsumer {
    /// Before `consumer`, so that it is not the last to hold that.
    commit: Mutex<Option<Commit<ConsumerCallbacks>>>,
    consumer: DroppedBeside<Arc<BaseConsumer<ConsumerCallbacks>>>,
    inputs: Inputs,
    brokers: String,
    cluster_id: OnceLock<String>,
    waker: Waker,
    tokens: Mutex<TokenFeed>,
    fetch_sizer: Mutex<FetchSizer>,
    /// A static member that was killed in a rebalance comes back without the second round, which
    /// gives an owner to the partitions that it let go. So its first assignment starts a rebalance.
    owes_rebalance: AtomicBool,
    has_asked_brokers: AtomicBool,
    bootstrap_logs: Throttle,
}

/// What the producer needs to commit offsets in a transaction.
pub struct RdGroupMetadata {
    pub member: ConsumerGroupMetadata,
    pub cluster_id: Option<String>,
}

impl RdConsumer {
    pub fn member(
        properties: &ClientProperties,
        delivery: Delivery,
        inputs: &Inputs,
        waker: Waker,
    ) -> Result<Self, Problems> {
        let mut config = properties.config.clone();
        // With no timer, this only commits the stored offsets of partitions that are handed over.
        config.set("enable.auto.commit", (delivery == Delivery::AtLeastOnce).to_string());
        config.set("auto.commit.interval.ms", "0");
        workarounds::log_rejoins(&mut config);
        Self::new(properties, &config, inputs, waker)
    }

    pub fn observer(properties: &ClientProperties, inputs: &Inputs) -> Result<Self, Problems> {
        Self::new(properties, &properties.observing(), inputs, Waker::noop().clone())
    }

    pub fn reader(
        properties: &ClientProperties,
        group: &str,
        inputs: &Inputs,
        waker: Waker,
    ) -> Result<Self, Problems> {
        let mut config = properties.reading();
        // Only under the classic protocol may one who is no member commit in a transaction.
        config.set("group.id", group).remove("group.protocol").remove("group.remote.assignor");
        // A follower's log may end before an offset that its leader has told.
        config.remove("client.rack");
        Self::new(properties, &config, inputs, waker)
    }

    fn new(
        properties: &ClientProperties,
        config: &ClientConfig,
        inputs: &Inputs,
        waker: Waker,
    ) -> Result<Self, Problems> {
        let mut consumer: BaseConsumer<_> = config
            .create_with_context(ConsumerCallbacks::default())
            .map_err(|error| properties.refused(error))?;
        let nonempty = waker.clone();
        consumer.set_nonempty_callback(move || nonempty.wake_by_ref());
        let mut tokens = properties.token_feed();
        tokens.supply(consumer.client());
        let is_static = properties.is_classic() && config.get("group.instance.id").is_some();
        Ok(Self {
            commit: Mutex::default(),
            fetch_sizer: FetchSizer::new(consumer.client(), properties.largest_fetch()).into(),
            consumer: DroppedBeside::new(Arc::new(consumer)),
            inputs: inputs.clone(),
            brokers: properties.brokers().to_owned(),
            cluster_id: OnceLock::new(),
            waker,
            tokens: tokens.into(),
            owes_rebalance: is_static.into(),
            has_asked_brokers: AtomicBool::new(false),
            bootstrap_logs: Throttle::default(),
        })
    }

    /// Known from the brokers' first reply on. It is kept because rdkafka leaks each copy.
    fn cluster_id(&self) -> Option<&str> {
        if self.cluster_id.get().is_none() {
            let _ = self.cluster_id.set(self.consumer.client().fetch_cluster_id(Duration::ZERO)?);
        }
        self.cluster_id.get().map(String::as_str)
    }

    fn record<'m>(&self, message: &'m BorrowedMessage<'_>) -> PolledRecord<'m> {
        let partition = self.inputs.partition(message.topic(), message.partition());
        let partition = partition.expect("only the inputs are subscribed to");
        PolledRecord {
            position: Position { partition, offset: message.offset() },
            leader_epoch: workarounds::leader_epoch(message),
            timestamp: message.timestamp().to_millis(),
            key: message.key(),
            value: message.payload(),
            headers: message.headers().map(RecordHeaders::copy_of),
        }
    }

    fn serve(
        &self,
        callback: Callback,
        handle: &mut dyn FnMut(Event<'_>) -> ControlFlow<()>,
    ) -> ControlFlow<()> {
        let consumer = &*self.consumer;
        if matches!(callback, Callback::Assign(_) | Callback::Revoke(_))
            && self.owes_rebalance.swap(false, Relaxed)
            && let Err(error) = workarounds::rejoin_after_rebalance(consumer)
        {
            tracing::warn!(reason = error.to_string(), "a rebalance could not be started");
            self.owes_rebalance.store(true, Relaxed);
        }
        match callback {
            Callback::Assign(list) => {
                change_assignment(consumer, &list, true);
                if consumer.context().has_interrupted_revoke.load(Relaxed) {
                    let _ = handle(Event::Stuck("an input changed in the middle of a rebalance"));
                }
                handle(Event::Assigned(partitions_in(&self.inputs, &list)))
            }
            Callback::Revoke(list) => {
                let flow = handle(Event::Revoked(partitions_in(&self.inputs, &list)));
                change_assignment(consumer, &list, false);
                flow
            }
            Callback::OutOfRange(OffsetReset { topic, partition, wanted })
                if let Some(partition) = self.inputs.partition(&topic, partition) =>
            {
                handle(Event::OutOfRange(Position { partition, offset: wanted }))
            }
            Callback::CommitFailed(error) => handle(Event::CommitFailed(error)),
            Callback::OutOfRange(_) | Callback::Other => ControlFlow::Continue(()),
        }
    }

    /// Sends `request` with this offset for each partition, and fails if the reply does for any.
    fn ask(
        &self,
        partitions: &[Partition],
        offset: Offset,
        request: impl FnOnce(TopicPartitionList) -> KafkaResult<TopicPartitionList>,
    ) -> KafkaResult<TopicPartitionList> {
        if partitions.is_empty() {
            return Ok(TopicPartitionList::new());
        }
        let found = request(list_of(&self.inputs, partitions, offset))?;
        found.elements().iter().try_for_each(|entry| entry.error())?;
        Ok(found)
    }
}

impl Drop for RdConsumer {
    fn drop(&mut self) {
        self.consumer.context().is_abandoned.store(true, Relaxed);
    }
}

impl Consumer for RdConsumer {
    fn subscribe(&self, topics: &[String]) -> KafkaResult<()> {
        for topic in topics {
            self.inputs.add(topic);
        }
        if topics.is_empty() {
            self.consumer.unsubscribe();
            return Ok(());
        }
        self.consumer.subscribe(&Vec::from_iter(topics.iter().map(String::as_str)))
    }

    fn assign(&self, offsets: &Offsets) -> KafkaResult<()> {
        self.consumer.assign(&offset_list(&self.inputs, offsets))
    }

    fn poll(&self, handle: &mut dyn FnMut(Event<'_>) -> ControlFlow<()>) {
        let mut fetch_sizer = self.fetch_sizer.lock();
        let mut callbacks = 0;
        while callbacks < LOG_LINES_PER_POLL {
            let flow = match self.consumer.poll(Duration::ZERO) {
                Some(Ok(message)) => {
                    fetch_sizer.note(&message, self.consumer.client());
                    handle(Event::Record(self.record(&message)))
                }
                Some(Err(error)) => {
                    if self.consumer.context().has_abandoned_offset_fetch.swap(false, Relaxed) {
                        let _ = handle(Event::Stuck("it did not get its new partitions' offsets"));
                    }
                    handle(Event::Error(error))
                }
                // A poll that serves a callback gives nothing, just as an empty queue does.
                None => {
                    let Some(callback) = self.consumer.context().take() else { return };
                    callbacks += 1;
                    self.serve(callback, handle)
                }
            };
            if flow.is_break() {
                return;
            }
        }
        self.waker.wake_by_ref();
    }

    fn renew_credentials(&self) {
        self.tokens.lock().supply(self.consumer.client());
    }

    fn set_paused(&self, partitions: &[Partition], is_paused: bool) -> KafkaResult<()> {
        let list = list_of(&self.inputs, partitions, Offset::Invalid);
        if is_paused { self.consumer.pause(&list) } else { self.consumer.resume(&list) }
    }

    fn seek(&self, offsets: &Offsets) -> KafkaResult<()> {
        if offsets.is_empty() {
            return Ok(());
        }
        let moved = self.consumer.seek_partitions(offset_list(&self.inputs, offsets), TIMEOUT)?;
        moved.elements().iter().try_for_each(|entry| entry.error())
    }

    fn positions(&self) -> Offsets {
        self.consumer.position().map(|list| offsets_in(&self.inputs, &list)).unwrap_or_default()
    }

    fn member_id(&self) -> Option<Vec<u8>> {
        workarounds::member_id(&self.consumer)
    }

    fn is_assignment_lost(&self) -> bool {
        self.consumer.assignment_lost()
    }

    fn group_metadata(&self) -> Option<GroupMetadata> {
        let member = self.consumer.group_metadata()?;
        Some(Box::new(RdGroupMetadata { member, cluster_id: self.cluster_id().map(String::from) }))
    }

    fn start_commit(&self, offsets: &GroupOffsets) -> KafkaResult<()> {
        let list = commit_list(&self.inputs, offsets, self.cluster_id());
        *self.commit.lock() = Some(Commit::send(&self.consumer, &list)?);
        Ok(())
    }

    fn commit_result(&self, timeout: Duration) -> Option<KafkaResult<()>> {
        self.commit.lock().as_ref()?.wait(timeout)
    }

    fn commit_on_release(&self, offsets: &GroupOffsets) -> KafkaResult<()> {
        if offsets.is_empty() {
            return Ok(());
        }
        self.consumer.store_offsets(&commit_list(&self.inputs, offsets, self.cluster_id()))
    }

    fn close(&self) -> KafkaResult<()> {
        self.consumer.close_queue()
    }

    fn is_closed(&self) -> bool {
        self.consumer.closed()
    }

    fn committed(&self, partitions: &[Partition]) -> KafkaResult<GroupOffsets> {
        let request = |list| self.consumer.committed_offsets(list, TIMEOUT);
        let found = self.ask(partitions, Offset::Invalid, request)?;
        Ok(group_offsets_in(&self.inputs, &found, self.cluster_id()))
    }

    fn has_any_offset(&self) -> KafkaResult<bool> {
        let mut all = TopicPartitionList::new();
        for topic in self.consumer.fetch_metadata(None, LONG_TIMEOUT)?.topics() {
            for partition in topic.partitions() {
                all.add_partition(topic.name(), partition.id());
            }
        }
        if all.count() == 0 {
            return Ok(false);
        }
        let found = self.consumer.committed_offsets(all, LONG_TIMEOUT)?;
        Ok(found.elements().iter().any(|entry| matches!(entry.offset(), Offset::Offset(_))))
    }

    fn bounds(&self, partitions: &[Partition], bound: Bound) -> KafkaResult<Offsets> {
        let time = match bound {
            Bound::First => Offset::Beginning,
            Bound::End => Offset::End,
            Bound::Since(millis) => Offset::Offset(millis),
        };
        let request = |list| self.consumer.offsets_for_times(list, TIMEOUT);
        Ok(offsets_in(&self.inputs, &self.ask(partitions, time, request)?))
    }

    fn describe_topics(&self, topics: &[String]) -> KafkaResult<TopicDescriptions> {
        const NONE_KNOWN: &str = "no broker is known; starting again from kafka.brokers";
        let client = self.consumer.client();
        if self.has_asked_brokers.swap(true, Relaxed)
            && !workarounds::knows_a_broker(client)
            && self.bootstrap_logs.allows(NONE_KNOWN)
        {
            tracing::info!("{NONE_KNOWN}");
            workarounds::add_brokers(client, &self.brokers);
        }
        workarounds::describe_topics(client, topics, TIMEOUT)
    }

    fn topic_names(&self) -> KafkaResult<Vec<String>> {
        let metadata = self.consumer.fetch_metadata(None, TIMEOUT)?;
        Ok(metadata.topics().iter().map(|topic| topic.name().to_owned()).collect())
    }
}
