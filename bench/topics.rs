//! One contender's input and output. A record's key is its position in its round.

use std::thread;
use std::time::{Duration, Instant};

use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::producer::{BaseRecord, DefaultProducerContext, Producer, ThreadedProducer};
use rdkafka::{ClientConfig, Message, Offset, TopicPartitionList};

use crate::data::Case;
use crate::support::kafka::{Kafka, Topic};
use crate::support::{PATIENCE, wait_until};

pub const PARTITIONS: i32 = 4;
/// Before a stream: time for the writer to get its producer id, and for the reader's first fetch.
pub const HEAD_START: Duration = Duration::from_secs(1);
/// Bounds the memory of a writer that fills a topic.
const MOST_IN_FLIGHT: usize = 200_000;
/// After so long without a record, a topic that nobody writes has been read to its end.
const SILENCE: Duration = Duration::from_secs(3);

type Writer = ThreadedProducer<DefaultProducerContext>;

pub struct Topics {
    pub input: Topic,
    pub output: Topic,
    loader: Writer,
    reader: BaseConsumer,
    pub kafka: Kafka,
}

impl Topics {
    pub fn create() -> Self {
        let kafka = Kafka::from_env();
        let [input, output] = ["input", "output"].map(|name| kafka.create(name, PARTITIONS));
        let loader: Writer = writer(&kafka)
            .set("transactional.id", kafka.name("loader"))
            .set("linger.ms", "50")
            .create()
            .unwrap();
        loader.init_transactions(PATIENCE).unwrap();
        let reader = ClientConfig::new()
            .set("bootstrap.servers", &kafka.brokers)
            // To see the contender's offsets. It neither subscribes nor commits.
            .set("group.id", kafka.name("group"))
            .set("enable.auto.commit", "false")
            .set("fetch.wait.max.ms", "10")
            .set("fetch.queue.backoff.ms", "5")
            .create()
            .unwrap();
        Self { input, output, loader, reader, kafka }
    }

    /// Writes a backlog in an open transaction, which hides it until [`Self::release`].
    pub fn load(&self, cases: &[Case]) {
        self.loader.begin_transaction().unwrap();
        for (position, case) in cases.iter().enumerate() {
            send(&self.loader, &self.input, position, &case.input);
        }
        wait_until("acknowledgements", || self.loader.in_flight_count() == 0);
    }

    /// Writes so many keys to a topic, each with the value that its position gives.
    pub fn fill<'a>(&self, topic: &Topic, keys: usize, value: impl Fn(usize) -> &'a [u8]) {
        let writer: Writer = writer(&self.kafka).set("linger.ms", "50").create().unwrap();
        for position in 0..keys {
            send(&writer, topic, position, value(position));
            if position % MOST_IN_FLIGHT == 0 {
                wait_until("room", || (writer.in_flight_count() as usize) < MOST_IN_FLIGHT);
            }
        }
        wait_until("acknowledgements", || writer.in_flight_count() == 0);
    }

    /// Gives the position and the value of each record of the output from there on.
    pub fn outputs_since(&self, from: &Offsets) -> Vec<(usize, Vec<u8>)> {
        self.reader.assign(&from.0).unwrap();
        let mut outputs = Vec::new();
        while let Some(message) = self.reader.poll(SILENCE) {
            let message = message.unwrap();
            outputs.push((position_of(&message), message.payload().unwrap_or_default().to_vec()));
        }
        self.reader.unassign().unwrap();
        outputs
    }

    pub fn release(&self) {
        self.loader.commit_transaction(PATIENCE).unwrap();
    }

    /// Writes the cases `interval` apart and checks their outputs. Gives each one's partition and latency.
    pub fn stream(&self, cases: &[Case], interval: Duration) -> Vec<(i32, Duration)> {
        let mut latencies = Vec::with_capacity(cases.len());
        self.stream_to(cases, interval, |partition, latency, _| {
            latencies.push((partition, latency))
        });
        latencies
    }

    /// The same, but it tells `seen` of each as it comes, with its bytes.
    pub fn stream_to(
        &self,
        cases: &[Case],
        interval: Duration,
        mut seen: impl FnMut(i32, Duration, &[u8]),
    ) {
        let writer: Writer = writer(&self.kafka).set("linger.ms", "2").create().unwrap();
        writer.client().fetch_metadata(Some(&self.input.name), PATIENCE).unwrap();
        let from = self.output_ends();
        let start = Instant::now() + HEAD_START;
        // Latency counts from here, so a writer that falls behind hides nothing.
        let due = |position: usize| start + interval * position as u32;
        thread::scope(|scope| {
            scope.spawn(|| {
                for (position, case) in cases.iter().enumerate() {
                    thread::sleep(due(position).saturating_duration_since(Instant::now()));
                    send(&writer, &self.input, position, &case.input);
                }
            });
            self.check(&from, cases, |position, partition, output| {
                seen(partition, due(position).elapsed(), output)
            });
        });
    }

    pub fn output_ends(&self) -> Offsets {
        self.ends(&self.output)
    }

    /// Whether the group has committed all the input, short of the loader's last markers.
    pub fn is_committed(&self) -> bool {
        let ends = self.ends(&self.input);
        let committed = Offsets(self.reader.committed_offsets(ends.0.clone(), PATIENCE).unwrap());
        committed.total() + PARTITIONS as usize >= ends.total()
    }

    fn ends(&self, topic: &Topic) -> Offsets {
        let mut list = TopicPartitionList::new();
        list.add_partition_range(&topic.name, 0, PARTITIONS - 1);
        list.set_all_offsets(Offset::End).unwrap();
        // One request for all partitions: this is asked while the clock runs.
        Offsets(self.reader.offsets_for_times(list, PATIENCE).unwrap())
    }

    /// Demands each case's expected output exactly once, and tells `seen` its position, partition and bytes.
    pub fn check(&self, from: &Offsets, cases: &[Case], mut seen: impl FnMut(usize, i32, &[u8])) {
        self.reader.assign(&from.0).unwrap();
        let mut awaited: Vec<_> = cases.iter().map(Some).collect();
        for _ in cases {
            let message = self.reader.poll(PATIENCE).expect("records were lost").unwrap();
            let position = position_of(&message);
            let output = message.payload().unwrap_or_default();
            seen(position, message.partition(), output);
            awaited[position].take().expect("a record was repeated").check(output);
        }
        assert!(self.reader.poll(Duration::from_millis(20)).is_none(), "a record was repeated");
        // Or it would fetch during the next round.
        self.reader.unassign().unwrap();
    }
}

pub struct Offsets(TopicPartitionList);

impl Offsets {
    pub fn total(&self) -> usize {
        let offsets = self.0.elements().into_iter().map(|entry| entry.offset().to_raw().unwrap());
        offsets.map(|offset| offset.max(0) as usize).sum()
    }
}

fn writer(kafka: &Kafka) -> ClientConfig {
    let mut config = ClientConfig::new();
    config
        .set("bootstrap.servers", &kafka.brokers)
        .set("enable.idempotence", "true")
        .set("partitioner", "murmur2_random")
        .set("compression.type", "lz4")
        .set("queue.buffering.max.messages", "0")
        .set("queue.buffering.max.kbytes", "2147483647");
    config
}

fn position_of(message: &impl Message) -> usize {
    message.key_view::<str>().unwrap().unwrap().parse().unwrap()
}

fn send(writer: &Writer, topic: &Topic, position: usize, value: &[u8]) {
    let key = position.to_string();
    let record = BaseRecord::to(&topic.name).key(&key).payload(value);
    writer.send(record).map_err(|(error, _)| error).unwrap();
}
