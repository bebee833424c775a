//! Reads records and offsets from the brokers, in the checker's terms.

use std::time::Duration;

use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::error::KafkaResult;
use rdkafka::{Offset, TopicPartitionList};

use crate::check::{Entry, Offsets, Role, Sample};
use crate::feed::Feed;
use crate::group::Group;
use crate::support::kafka::{Kafka, Topic};

const TIMEOUT: Duration = Duration::from_secs(2);

type Topics = Vec<(Role, Topic)>;

pub fn inputs(feed: &Feed<'_>) -> Topics {
    vec![(Role::Input, feed.input()), (Role::Compacted, feed.compacted.clone())]
}

pub fn outputs(group: &Group) -> Topics {
    vec![
        (Role::Output, group.output.lock().clone()),
        (Role::Dead, group.dead.clone()),
        (Role::Alerts, group.alerts.clone()),
    ]
}

pub fn read(kafka: &Kafka, topics: Topics) -> Vec<Entry> {
    let entries = |(role, topic): (Role, Topic)| {
        kafka.read_with_offsets(&topic).into_iter().map(move |(offset, record)| Entry {
            partition: (role, record.partition.unwrap()),
            offset,
            record,
        })
    };
    topics.into_iter().flat_map(entries).collect()
}

/// Looks at one group without joining it, and without waiting for open transactions.
pub struct Observer(BaseConsumer);

impl Observer {
    pub fn new(kafka: &Kafka, group: &Group) -> Self {
        let mut config = kafka.consumer_config(&group.name);
        Self(config.set("isolation.level", "read_uncommitted").create().unwrap())
    }

    /// `None` while the brokers cannot tell.
    pub fn sample(&self, feed: &Feed<'_>, group: &Group) -> Option<Sample> {
        let committed = self.committed(feed)?;
        Some(Sample { committed, ends: self.ends(&outputs(group))? })
    }

    pub fn committed(&self, feed: &Feed<'_>) -> Option<Offsets> {
        ask(&inputs(feed), |list| self.0.committed_offsets(list, TIMEOUT))
    }

    pub fn ends(&self, topics: &Topics) -> Option<Offsets> {
        ask(topics, |list| self.0.offsets_for_times(list, TIMEOUT))
    }
}

fn ask(
    topics: &Topics,
    request: impl FnOnce(TopicPartitionList) -> KafkaResult<TopicPartitionList>,
) -> Option<Offsets> {
    let mut list = TopicPartitionList::new();
    for (_, topic) in topics {
        list.add_partition_range(&topic.name, 0, topic.partitions - 1);
    }
    list.set_all_offsets(Offset::End).unwrap();
    let mut offsets = Offsets::new();
    for entry in request(list).ok()?.elements() {
        entry.error().ok()?;
        let (role, _) = topics.iter().find(|(_, topic)| topic.name == entry.topic())?;
        offsets.insert((*role, entry.partition()), entry.offset().to_raw()?.max(0));
    }
    Some(offsets)
}
