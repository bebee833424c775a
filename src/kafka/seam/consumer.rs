//! The consumer, and through it the group and the input's offsets.

use std::any::Any;
use std::collections::BTreeMap;
use std::ops::ControlFlow;
use std::time::Duration;

use super::{KafkaError, KafkaResult, RecordHeaders};
use crate::kafka::partitions::{GroupOffsets, Offsets, Partition, Position, TopicUuid};

/// Only the loop's thread may call the methods that read or change the consumer's state.
/// Any thread may call those that ask the brokers.
pub trait Consumer: Send + Sync {
    /// Joins the group for these topics, or with none leaves it.
    fn subscribe(&self, topics: &[String]) -> KafkaResult<()>;

    /// For a consumer that does not subscribe: reads from these offsets on, and nothing else.
    fn assign(&self, offsets: &Offsets) -> KafkaResult<()>;

    /// Gives `handle` the events that are waiting, until it breaks. Never waits for one.
    fn poll(&self, handle: &mut dyn FnMut(Event<'_>) -> ControlFlow<()>);

    /// Keeps the consumer's credentials fresh, also while it is not polled.
    fn renew_credentials(&self);

    fn set_paused(&self, partitions: &[Partition], is_paused: bool) -> KafkaResult<()>;

    fn seek(&self, offsets: &Offsets) -> KafkaResult<()>;

    /// The offset after the last record or transaction marker that `poll` has passed. Lacks the
    /// partitions in which it has passed none since they were assigned or moved.
    fn positions(&self) -> Offsets;

    /// `None` before the consumer has joined, and from when it learns that the group has dropped it.
    fn member_id(&self) -> Option<Vec<u8>>;

    fn is_assignment_lost(&self) -> bool;

    fn group_metadata(&self) -> Option<GroupMetadata>;

    /// One commit is under way at a time.
    fn start_commit(&self, offsets: &GroupOffsets) -> KafkaResult<()>;

    /// Gives the result of that commit once, or `None` if it has not come within `timeout`.
    fn commit_result(&self, timeout: Duration) -> Option<KafkaResult<()>>;

    /// During [`Event::Revoked`]: has these offsets committed before the partitions are handed over.
    fn commit_on_release(&self, offsets: &GroupOffsets) -> KafkaResult<()>;

    /// Begins to leave the group. The consumer has to be polled until it [is closed](Self::is_closed).
    fn close(&self) -> KafkaResult<()>;

    fn is_closed(&self) -> bool;

    /// Asks the brokers for the group's offsets, and leaves out the partitions that have none.
    fn committed(&self, partitions: &[Partition]) -> KafkaResult<GroupOffsets>;

    /// Asks the brokers whether the group has an offset in any topic.
    fn has_any_offset(&self) -> KafkaResult<bool>;

    /// Asks the brokers where these partitions begin or end.
    fn bounds(&self, partitions: &[Partition], bound: Bound) -> KafkaResult<Offsets>;

    /// Asks the brokers for these topics' ids and sizes.
    fn describe_topics(&self, topics: &[String]) -> KafkaResult<TopicDescriptions>;

    /// Asks the brokers for every topic that this user may see.
    fn topic_names(&self) -> KafkaResult<Vec<String>>;
}

pub enum Event<'a> {
    Record(PolledRecord<'a>),
    /// Each rebalance ends with this, even if it brings no partition.
    Assigned(Vec<Partition>),
    /// The group waits for the handler to return, unless the assignment is lost.
    Revoked(Vec<Partition>),
    /// The broker does not have this offset, and the consumer has gone to the partition's first.
    OutOfRange(Position),
    /// The offsets of [`Consumer::commit_on_release`] were not committed.
    CommitFailed(KafkaError),
    /// For this reason, the consumer will ignore later rebalances or never read some partitions.
    Stuck(&'static str),
    Error(KafkaError),
}

pub struct PolledRecord<'a> {
    pub position: Position,
    /// After a log is cut short, its offsets come again under a later epoch.
    pub leader_epoch: i32,
    pub timestamp: Option<i64>,
    pub key: Option<&'a [u8]>,
    pub value: Option<&'a [u8]>,
    pub headers: Option<RecordHeaders>,
}

#[derive(Clone, Copy, Debug)]
pub enum Bound {
    First,
    /// The last stable offset: no open transaction has a record before it.
    End,
    /// The first record from this time on, in milliseconds. Partitions that have none are left out.
    Since(i64),
}

/// The member and its generation, by which the brokers fence a transaction's offsets.
/// Only a producer of the same [`Environment`](super::Environment) can read it.
pub type GroupMetadata = Box<dyn Any + Send>;

pub struct TopicDescription {
    /// `None` if the broker is too old to have one.
    pub id: Option<TopicUuid>,
    pub partitions: i32,
}

/// By name, with `None` for a topic that does not exist. Lacks those of which the brokers cannot tell.
pub type TopicDescriptions = BTreeMap<String, Option<TopicDescription>>;
