//! The calls that can block for ever in librdkafka 2.16. They run on a thread that can be left behind.

use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use parking_lot::Mutex;
use rdkafka::TopicPartitionList;
use rdkafka::consumer::ConsumerGroupMetadata;
use rdkafka::error::{KafkaError, KafkaResult, RDKafkaErrorCode::OperationTimedOut};
use rdkafka::producer::{Producer, ProducerContext, ThreadedProducer};

type Call = Box<dyn FnOnce() + Send>;

/// One thread serves all calls, until one of them outlasts its timeout.
#[derive(Default)]
pub struct BlockingCalls(Mutex<Option<mpsc::Sender<Call>>>);

impl BlockingCalls {
    /// The call overlooks its timeout while it waits for a group coordinator that has died.
    pub fn send_offsets_to_transaction<C: ProducerContext + 'static>(
        &self,
        producer: &ThreadedProducer<C>,
        offsets: TopicPartitionList,
        group: ConsumerGroupMetadata,
        timeout: Duration,
    ) -> KafkaResult<()> {
        let producer = producer.clone();
        self.within(timeout, move || {
            producer.send_offsets_to_transaction(&offsets, &group, timeout)
        })
    }

    fn within(
        &self,
        timeout: Duration,
        call: impl FnOnce() -> KafkaResult<()> + Send + 'static,
    ) -> KafkaResult<()> {
        let mut calls = self.0.lock();
        let (sender, result) = mpsc::channel();
        // Should the thread be gone, the result never comes, and that is handled below.
        let _ = calls
            .get_or_insert_with(start_thread)
            .send(Box::new(move || drop(sender.send(call()))));
        result.recv_timeout(timeout).unwrap_or_else(|_| {
            *calls = None;
            Err(KafkaError::ConsumerCommit(OperationTimedOut))
        })
    }
}

fn start_thread() -> mpsc::Sender<Call> {
    let (sender, calls) = mpsc::channel::<Call>();
    thread::spawn(move || {
        for call in calls {
            call();
        }
    });
    sender
}

#[cfg(test)]
mod tests {
    use rdkafka::consumer::{BaseConsumer, Consumer};
    use rdkafka::mocking::{MockCluster, MockCoordinator};
    use rdkafka::producer::DefaultProducerContext;
    use rdkafka::{ClientConfig, Offset};

    use super::*;

    #[test]
    fn a_dead_group_coordinator_does_not_hold_up_a_transaction_for_ever() {
        let cluster = MockCluster::new(2).unwrap();
        cluster.coordinator(MockCoordinator::Transaction("worker".into()), 1).unwrap();
        cluster.coordinator(MockCoordinator::Group("group".into()), 2).unwrap();
        cluster.broker_down(2).unwrap();
        let mut config = ClientConfig::new();
        config.set("bootstrap.servers", cluster.bootstrap_servers());
        let consumer: BaseConsumer = config.clone().set("group.id", "group").create().unwrap();
        let producer: ThreadedProducer<DefaultProducerContext> =
            config.set("transactional.id", "worker").create().unwrap();
        producer.init_transactions(Duration::from_secs(60)).unwrap();
        producer.begin_transaction().unwrap();
        let mut offsets = TopicPartitionList::new();
        offsets.add_partition_offset("input", 0, Offset::Offset(1)).unwrap();

        let group = consumer.group_metadata().unwrap();
        let sent = BlockingCalls::default().send_offsets_to_transaction(
            &producer,
            offsets,
            group,
            Duration::from_secs(1),
        );
        assert_eq!(sent.unwrap_err().rdkafka_error_code(), Some(OperationTimedOut));
    }
}
