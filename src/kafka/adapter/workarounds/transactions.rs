//! In librdkafka 2.16, sending offsets to a transaction overlooks its timeout while it waits for a
//! group coordinator that has died. So the call runs on a thread that can be left behind.
//! See <https://github.com/confluentinc/librdkafka/issues/5456>.

use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use rdkafka::TopicPartitionList;
use rdkafka::consumer::ConsumerGroupMetadata;
use rdkafka::error::{KafkaError, KafkaResult, RDKafkaErrorCode::OperationTimedOut};
use rdkafka::producer::{Producer, ProducerContext, ThreadedProducer};

pub fn send_offsets_to_transaction<C: ProducerContext + 'static>(
    producer: &ThreadedProducer<C>,
    offsets: TopicPartitionList,
    group: ConsumerGroupMetadata,
    timeout: Duration,
) -> KafkaResult<()> {
    let (sender, result) = mpsc::channel();
    let producer = producer.clone();
    thread::spawn(move || {
        let sent = producer.send_offsets_to_transaction(&offsets, &group, timeout);
        // First, so that the caller's drop is the one that ends the producer.
        drop(producer);
        let _ = sender.send(sent);
    });
    result.recv_timeout(timeout).unwrap_or(Err(KafkaError::ConsumerCommit(OperationTimedOut)))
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
        let sent = send_offsets_to_transaction(&producer, offsets, group, Duration::from_secs(1));
        assert_eq!(sent.unwrap_err().rdkafka_error_code(), Some(OperationTimedOut));
    }
}
