//! Topics on a real broker, private to one test.

use std::collections::BTreeSet;
use std::time::Duration;

use parking_lot::Mutex;
use rdkafka::admin::{
    AdminClient, AdminOptions, AlterConfig, NewPartitions, NewTopic, ResourceSpecifier,
    TopicReplication,
};
use rdkafka::client::DefaultClientContext;
use rdkafka::consumer::{BaseConsumer, CommitMode, Consumer};
use rdkafka::error::{KafkaError, RDKafkaErrorCode};
use rdkafka::producer::{DeliveryResult, Producer, ProducerContext, ThreadedProducer};
use rdkafka::{ClientConfig, ClientContext, Message, Offset, TopicPartitionList};

use super::record::Record;
use super::{PATIENCE, unique_prefix, wait_for, wait_until};

/// For a request that will be tried again.
const ATTEMPT: Duration = Duration::from_secs(5);

/// Of the broker under test, which `KAFKA_VERSION` names if it is not the usual one.
pub fn broker_version() -> [u32; 2] {
    let Ok(version) = std::env::var("KAFKA_VERSION") else { return [4, 4] };
    let mut numbers = version.split('.').map(|number| number.parse().unwrap());
    [numbers.next().unwrap(), numbers.next().unwrap()]
}

/// The newest `group.protocol` that it offers.
pub fn newest_group_protocol() -> &'static str {
    if broker_version() < [4, 0] { "classic" } else { "consumer" }
}

/// Takes short topic and group names and prefixes them. Deletes its topics when dropped.
pub struct Kafka {
    pub brokers: String,
    /// Of the topics made from now on.
    pub replication: i32,
    prefix: String,
    admin: AdminClient<DefaultClientContext>,
    created: Mutex<Vec<String>>,
}

#[derive(Clone)]
pub struct Topic {
    pub name: String,
    pub partitions: i32,
}

impl Kafka {
    pub fn new(brokers: &str) -> Self {
        Self {
            brokers: brokers.to_owned(),
            replication: 1,
            prefix: unique_prefix(),
            admin: client_config(brokers).create().unwrap(),
            created: Mutex::default(),
        }
    }

    pub fn from_env() -> Self {
        let brokers = std::env::var("INLAY_TEST_BROKERS");
        Self::new(brokers.as_deref().unwrap_or("127.0.0.1:9092"))
    }

    /// Another cluster, on which a short name stands for the same name.
    pub fn with_same_names_on(&self, brokers: &str) -> Self {
        let mut other = Self::new(brokers);
        other.prefix.clone_from(&self.prefix);
        other
    }

    /// What the broker calls a topic or group.
    pub fn name(&self, short: &str) -> String {
        self.prefix.clone() + short
    }

    pub fn create(&self, short: &str, partitions: i32) -> Topic {
        self.create_with(short, partitions, &[])
    }

    pub fn create_with(&self, short: &str, partitions: i32, settings: &[(&str, &str)]) -> Topic {
        let name = self.name(short);
        // Records with fixed timestamps would otherwise expire in the middle of a test.
        let mut topic = NewTopic::new(&name, partitions, TopicReplication::Fixed(self.replication))
            .set("retention.ms", "-1");
        topic.config.extend(settings);
        // Under ZooKeeper, a deleted topic keeps its name for a while after it is gone.
        let created = wait_for("the topic's name to be free", || {
            let results = block_on(self.admin.create_topics([&topic], &AdminOptions::new()));
            match results.expect("no broker: run `make up`, or set INLAY_TEST_BROKERS").remove(0) {
                Err((_, RDKafkaErrorCode::TopicAlreadyExists)) => None,
                result => Some(result),
            }
        });
        created.unwrap();
        self.created.lock().push(name.clone());

        let topic = Topic { name, partitions };
        // The controller answers before the partitions have leaders.
        self.end_offsets(&topic);
        topic
    }

    /// A topic that someone else made, if it exists. It is deleted with the others.
    pub fn adopt(&self, short: &str) -> Option<Topic> {
        let name = self.name(short);
        let metadata = self.admin.inner().fetch_metadata(None, PATIENCE).unwrap();
        let found = metadata.topics().iter().find(|topic| topic.name() == name)?;
        let mut created = self.created.lock();
        if !created.contains(&name) {
            created.push(name.clone());
        }
        Some(Topic { name, partitions: found.partitions().len() as i32 })
    }

    pub fn setting(&self, topic: &Topic, name: &str) -> String {
        let resource = ResourceSpecifier::Topic(&topic.name);
        let described = block_on(self.admin.describe_configs([&resource], &AdminOptions::new()));
        described.unwrap().remove(0).unwrap().get(name).unwrap().value.clone().unwrap()
    }

    pub fn delete(&self, topic: &Topic) {
        block_on(self.admin.delete_topics(&[&topic.name], &AdminOptions::new()))
            .unwrap()
            .remove(0)
            .unwrap();
        wait_until("the topic to be gone", || {
            let metadata = self.admin.inner().fetch_metadata(None, ATTEMPT);
            metadata.is_ok_and(|metadata| {
                metadata.topics().iter().all(|found| found.name() != topic.name)
            })
        });
    }

    /// Sets the group's offset in every partition. The group has to be empty.
    pub fn commit(&self, group: &str, topic: &Topic, offset: i64) {
        self.commit_with_metadata(group, topic, offset, "");
    }

    pub fn commit_with_metadata(&self, group: &str, topic: &Topic, offset: i64, metadata: &str) {
        let consumer = self.consumer(group);
        let offsets = topic.all_at(Offset::Offset(offset));
        offsets.elements().iter_mut().for_each(|element| element.set_metadata(metadata));
        wait_until("a commit", || consumer.commit(&offsets, CommitMode::Sync).is_ok());
    }

    pub fn add_partition(&self, topic: &Topic) -> Topic {
        let grown = Topic { partitions: topic.partitions + 1, ..topic.clone() };
        let request = NewPartitions::new(&grown.name, grown.partitions as usize);
        let results = block_on(self.admin.create_partitions([&request], &AdminOptions::new()));
        results.unwrap().remove(0).unwrap();
        self.end_offsets(&grown);
        grown
    }

    /// All other settings of the topic go back to the broker's.
    pub fn configure(&self, topic: &Topic, name: &str, value: &str) {
        let change = AlterConfig::new(ResourceSpecifier::Topic(&topic.name)).set(name, value);
        let results = block_on(self.admin.alter_configs([&change], &AdminOptions::new()));
        results.unwrap().remove(0).unwrap();
    }

    pub fn producer(&self, properties: &[(&str, &str)]) -> Writer {
        let mut config = client_config(&self.brokers);
        config.set("enable.idempotence", "true");
        for (name, value) in properties {
            config.set(*name, *value);
        }
        Writer(config.create_with_context(Failures::default()).unwrap())
    }

    /// Ready to begin a transaction.
    pub fn transactional_producer(&self, short_id: &str, properties: &[(&str, &str)]) -> Writer {
        let id = self.name(short_id);
        let writer = self.producer(&[&[("transactional.id", id.as_str())], properties].concat());
        writer.0.init_transactions(PATIENCE).unwrap();
        writer
    }

    /// Every record that a `read_committed` consumer sees now, by partition and then offset.
    pub fn read(&self, topic: &Topic) -> Vec<Record> {
        self.read_with_offsets(topic).into_iter().map(|(_, record)| record).collect()
    }

    pub fn read_with_offsets(&self, topic: &Topic) -> Vec<(i64, Record)> {
        let consumer = self.consumer("reader");
        // A consumer that does not know the leaders yet backs off for half a second.
        consumer.fetch_metadata(Some(&topic.name), PATIENCE).unwrap();
        consumer.assign(&topic.all_at(Offset::Beginning)).unwrap();
        let mut unfinished: BTreeSet<i32> = (0..topic.partitions).collect();
        let mut records = Vec::new();
        while !unfinished.is_empty() {
            match consumer.poll(PATIENCE).expect("the broker fell silent") {
                Ok(message) => records.push((message.offset(), Record::from(message))),
                Err(KafkaError::PartitionEOF(partition)) => _ = unfinished.remove(&partition),
                Err(error) => panic!("cannot read {}: {error}", topic.name),
            }
        }
        records.sort_by_key(|(_, record)| record.partition);
        records
    }

    /// A transaction's markers reach its partitions only a moment after its commit.
    pub fn await_transactions(&self, topic: &Topic) {
        wait_until("the end of all transactions", || self.partitions_in_a_transaction(topic) == 0);
    }

    pub fn partitions_in_a_transaction(&self, topic: &Topic) -> i32 {
        let mut config = self.consumer_config("reader");
        let all: BaseConsumer = config.set("isolation.level", "read_uncommitted").create().unwrap();
        let mut count = 0;
        for (partition, stable_end) in (0..).zip(self.end_offsets(topic)) {
            let (_, end) = all.fetch_watermarks(&topic.name, partition, PATIENCE).unwrap();
            count += i32::from(stable_end < end);
        }
        count
    }

    /// The last stable offset of each partition.
    pub fn end_offsets(&self, topic: &Topic) -> Vec<i64> {
        let client = self.admin.inner();
        let end =
            |partition| Some(client.fetch_watermarks(&topic.name, partition, ATTEMPT).ok()?.1);
        wait_for("partition leaders", || {
            // Asked afresh, because the client would remember a new topic as unknown.
            let metadata = client.fetch_metadata(Some(&topic.name), ATTEMPT).ok()?;
            let led = metadata
                .topics()
                .first()?
                .partitions()
                .iter()
                .filter(|partition| partition.leader() >= 0);
            (led.count() >= topic.partitions as usize).then_some(())?;
            (0..topic.partitions).map(end).collect()
        })
    }

    /// The group's offset for each partition, 0 where it has none.
    pub fn committed_offsets(&self, group: &str, topic: &Topic) -> Vec<i64> {
        let offsets = self.group_offsets(group, topic);
        let number = |offset| {
            if let Offset::Offset(number) = offset { number } else { 0 }
        };
        offsets.elements().iter().map(|element| number(element.offset())).collect()
    }

    /// What the group keeps beside the offset of the first partition.
    pub fn offset_metadata(&self, group: &str, topic: &Topic) -> String {
        self.group_offsets(group, topic).elements()[0].metadata().to_owned()
    }

    fn group_offsets(&self, group: &str, topic: &Topic) -> TopicPartitionList {
        let consumer = self.consumer(group);
        wait_for("the group's coordinator", || {
            consumer.committed_offsets(topic.all_at(Offset::Invalid), PATIENCE).ok()
        })
    }

    /// Does to every partition what retention would.
    pub fn delete_before(&self, topic: &Topic, offset: i64) {
        let offsets = topic.all_at(Offset::Offset(offset));
        let results = block_on(self.admin.delete_records(&offsets, &AdminOptions::new()));
        for partition in results.unwrap().elements() {
            partition.error().unwrap();
        }
    }

    /// It never subscribes, so it does not disturb the group.
    fn consumer(&self, group: &str) -> BaseConsumer {
        self.consumer_config(group).create().unwrap()
    }

    pub fn consumer_config(&self, group: &str) -> ClientConfig {
        client_config(&self.brokers)
            .set("group.id", self.name(group))
            .set("enable.auto.commit", "false")
            .set("enable.partition.eof", "true")
            .set("isolation.level", "read_committed")
            .set("fetch.wait.max.ms", "10")
            .set("fetch.queue.backoff.ms", "10")
            .clone()
    }
}

impl Drop for Kafka {
    fn drop(&mut self) {
        let created = self.created.lock();
        let names: Vec<&str> = created.iter().map(String::as_str).collect();
        if !names.is_empty() {
            let _ = block_on(self.admin.delete_topics(&names, &AdminOptions::new()));
        }
    }
}

impl Topic {
    fn all_at(&self, offset: Offset) -> TopicPartitionList {
        let mut list = TopicPartitionList::new();
        list.add_partition_range(&self.name, 0, self.partitions - 1);
        list.set_all_offsets(offset).unwrap();
        list
    }
}

pub struct Writer(ThreadedProducer<Failures>);

impl Writer {
    /// Returns once the broker has every record.
    pub fn send(&self, topic: &Topic, records: impl IntoIterator<Item = Record>) {
        for record in records {
            wait_until("room in the producer", || {
                match self.0.send(record.addressed_to(&topic.name)) {
                    Ok(()) => true,
                    Err((KafkaError::MessageProduction(RDKafkaErrorCode::QueueFull), _)) => false,
                    Err((error, _)) => panic!("cannot write to {}: {error}", topic.name),
                }
            });
        }
        wait_until("acknowledgements", || self.0.in_flight_count() == 0);
        assert_eq!(*self.0.context().0.lock(), [], "records were not delivered");
    }

    pub fn begin_and_send(&self, topic: &Topic, records: impl IntoIterator<Item = Record>) {
        self.0.begin_transaction().unwrap();
        self.send(topic, records);
    }

    pub fn commit(&self) {
        self.0.commit_transaction(PATIENCE).unwrap();
    }

    pub fn abort(&self) {
        self.0.abort_transaction(PATIENCE).unwrap();
    }

    pub fn send_and_commit(&self, topic: &Topic, records: impl IntoIterator<Item = Record>) {
        self.begin_and_send(topic, records);
        self.commit();
    }

    /// While `action` runs, the broker withholds the group's offsets, since one awaits a transaction.
    pub fn while_offset_is_pending(
        &self,
        group: &ClientConfig,
        topic: &Topic,
        action: impl FnOnce(),
    ) {
        let metadata = group.create::<BaseConsumer>().unwrap().group_metadata().unwrap();
        self.0.begin_transaction().unwrap();
        self.0
            .send_offsets_to_transaction(&topic.all_at(Offset::Offset(0)), &metadata, PATIENCE)
            .unwrap();
        action();
        self.abort();
    }

    pub fn send_and_abort(&self, topic: &Topic, records: impl IntoIterator<Item = Record>) {
        self.begin_and_send(topic, records);
        self.abort();
    }
}

#[derive(Default)]
struct Failures(Mutex<Vec<KafkaError>>);

impl ClientContext for Failures {}

impl ProducerContext for Failures {
    type DeliveryOpaque = ();

    fn delivery(&self, result: &DeliveryResult<'_>, (): ()) {
        if let Err((error, _)) = result {
            self.0.lock().push(error.clone());
        }
    }
}

fn client_config(brokers: &str) -> ClientConfig {
    let mut config = ClientConfig::new();
    config.set("bootstrap.servers", brokers).set("allow.auto.create.topics", "false");
    config
}

fn block_on<T>(future: impl Future<Output = T>) -> T {
    let runtime = tokio::runtime::Builder::new_current_thread().build();
    runtime.unwrap().block_on(future)
}
