//! Where clients come from, what the brokers say of topics, and how the loop waits.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::sync::Arc;
use std::task::Waker;
use std::time::Duration;

use super::{Consumer, Producer, TopicDescriptions};
use crate::config::{Delivery, Problems};
use crate::failure::Failure;

/// The loop reads the time from tokio's clock, which a simulator can move.
pub trait Environment: Send + Sync {
    /// A consumer that joins the group once it subscribes.
    fn member(&self, delivery: Delivery) -> Result<Arc<dyn Consumer>, Problems>;

    /// A consumer that only reads and sets the group's offsets.
    fn observer(&self) -> Result<Arc<dyn Consumer>, Problems>;

    /// A consumer that reads what it is [assigned](Consumer::assign), and the offsets of this group,
    /// which it never joins. It tells of a partition's end with `KafkaError::PartitionEOF`.
    fn reader(&self, side: Side, group: &str) -> Result<Arc<dyn Consumer>, Failure>;

    /// `batch_size` is the most bytes that it may put into one batch.
    fn producer(
        &self,
        delivery: Delivery,
        batch_size: usize,
    ) -> Result<Box<dyn Producer>, Problems>;

    fn partition_counts(&self, side: Side) -> Result<PartitionCounts, Failure>;

    /// Leaves out a topic that does not exist, or whose settings this user may not read.
    /// `None` if the brokers lack DescribeConfigs.
    fn topic_settings(
        &self,
        side: Side,
        topics: &[String],
    ) -> Result<Option<BTreeMap<String, TopicSettings>>, Failure>;

    fn describe_topics(&self, side: Side, topics: &[String]) -> Result<TopicDescriptions, Failure>;

    /// Asks the cluster that the worker reads.
    fn offers(&self, feature: Feature) -> Result<bool, Failure>;

    /// The same for any two clients of one cluster.
    fn cluster_id(&self, side: Side) -> Result<String, Failure>;

    /// Runs `work` beside the loop.
    fn spawn(&self, work: Box<dyn FnOnce() + Send>);

    fn sleep(&self, duration: Duration);

    /// For the loop alone: sleeps until [`Self::waker`] or a client wakes it, or for `longest`.
    fn park(&self, longest: Duration);

    fn waker(&self) -> Waker;
}

/// Whose settings to ask with, since the consumer and the producer may have different credentials,
/// and different clusters.
#[derive(Clone, Copy, PartialEq)]
pub enum Side {
    Consumer,
    Producer,
}

/// What only some brokers offer.
#[derive(Clone, Copy)]
pub enum Feature {
    /// `group.protocol=consumer`.
    ConsumerProtocol,
    /// Those that refuse the offsets of a worker which the group has dropped.
    Transactions,
}

/// Of every topic that this user may see.
pub type PartitionCounts = BTreeMap<String, i32>;

/// A topic's settings, by their names.
pub type TopicSettings = BTreeMap<String, String>;

/// `section` is where the cluster stands in the configuration.
pub fn unreachable(section: &str, brokers: &str, reason: impl Display) -> Failure {
    Failure::Transient(format!(
        "cannot reach the brokers at {brokers}: {reason}; are {section}.brokers and security.protocol right, and the brokers up?"
    ))
}
