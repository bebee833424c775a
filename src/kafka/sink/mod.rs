//! The producer, and with `exactly_once` its transactions.

mod route;

use std::sync::Arc;
use std::task::Waker;
use std::time::{Duration, Instant};

use anyhow::anyhow;
use rdkafka::TopicPartitionList;
use rdkafka::consumer::ConsumerGroupMetadata;
use rdkafka::error::{KafkaError, RDKafkaErrorCode as Code};
use rdkafka::producer::{Producer, ThreadedProducer};

use super::receipt::{Deliveries, Receipt};
use super::topics::{Topics, refused_properties};
use super::{Settings, bounded};

const TRANSACTION_CALL_TIMEOUT: Duration = Duration::from_secs(8);
/// How long a transaction collects records. Readers of committed records see them this much later.
const TRANSACTION_SPAN: Duration = Duration::from_millis(100);

pub enum Trouble {
    /// The producer cannot be trusted any more. A new one starts again from what is committed.
    Restart(String),
    /// Restart if the topics turn out to have changed, and otherwise stop.
    StaleTopics(anyhow::Error),
    /// No retry will help. What was sent before is sound.
    Stop(anyhow::Error),
}

pub struct Sink {
    producer: ThreadedProducer<Deliveries>,
    settings: Arc<Settings>,
    pub topics: Topics,
    transaction_began: Option<Instant>,
}

impl Sink {
    /// With transactions, this also ends whatever an earlier producer of this name left open.
    pub fn connect(settings: Arc<Settings>, topics: Topics, waker: Waker) -> Result<Self, Trouble> {
        let limits = || {
            [&topics.output]
                .into_iter()
                .chain(&topics.unmatched)
                .chain(&topics.dead_letter)
                .map(|topic| topic.max_message_bytes)
        };
        let mut config = settings.producer.clone();
        // Sizes are checked here, exactly, so the library's rougher check is kept out of the way.
        config.set(
            "message.max.bytes",
            (limits().fold(0, usize::max) + 1000).min(1_000_000_000).to_string(),
        );
        // A batch that the broker finds too large would fail its innocent records too.
        config.set(
            "batch.size",
            limits()
                .fold(settings.producer_number("batch.size").unwrap_or(1_000_000), usize::min)
                .max(1)
                .to_string(),
        );
        let producer = config
            .create_with_context(Deliveries::new(waker))
            .map_err(|error| Trouble::Stop(refused_properties(error).into()))?;
        let sink = Self { producer, settings, topics, transaction_began: None };
        if sink.is_transactional() {
            sink.producer
                .init_transactions(TRANSACTION_CALL_TIMEOUT)
                .map_err(|error| sink.judge(&error, None))?;
        }
        Ok(sink)
    }

    pub fn is_transactional(&self) -> bool {
        self.settings.config.delivery == crate::config::Delivery::ExactlyOnce
    }

    pub fn check_deliveries(&self, oldest: Option<&Receipt>) -> Result<(), Trouble> {
        if let Some((receipt, timeout)) = oldest.zip(self.settings.message_timeout)
            && receipt.sent.elapsed() > timeout
        {
            return Err(Trouble::Restart("no acknowledgement within message.timeout.ms".into()));
        }
        let Some((error, topic)) = self.producer.context().failure.get() else { return Ok(()) };
        // The records of a broken transaction are merely "purged". Any call on it gives the cause.
        let cause = self.transaction_began.and_then(|_| self.producer.begin_transaction().err());
        Err(self.judge(cause.as_ref().unwrap_or(error), Some(topic)))
    }

    pub fn ensure_transaction(&mut self) -> Result<(), Trouble> {
        if self.is_transactional() && self.transaction_began.is_none() {
            self.producer.begin_transaction().map_err(|error| self.judge(&error, None))?;
            self.transaction_began = Some(Instant::now());
        }
        Ok(())
    }

    pub fn has_transaction(&self) -> bool {
        self.transaction_began.is_some()
    }

    /// Whether the open transaction should take no more records.
    pub fn is_commit_due(&self) -> bool {
        self.transaction_began.is_some_and(|began| began.elapsed() >= TRANSACTION_SPAN)
    }

    /// To be called once all that was sent is acknowledged. After an error the result is unknown.
    pub fn commit_transaction(
        &mut self,
        offsets: TopicPartitionList,
        group: ConsumerGroupMetadata,
    ) -> Result<(), Trouble> {
        self.ensure_transaction()?;
        // The last report is released a moment after its callback, and the commit's own flush
        // would wait 100 ms for that.
        let started = Instant::now();
        while self.producer.in_flight_count() > 0 && started.elapsed() < Duration::from_millis(20) {
            std::thread::sleep(Duration::from_micros(100));
        }
        let sent = match offsets.count() {
            0 => Ok(()),
            _ => bounded::send_offsets_to_transaction(
                &self.producer,
                offsets,
                group,
                TRANSACTION_CALL_TIMEOUT,
            ),
        };
        sent.and_then(|()| self.producer.commit_transaction(TRANSACTION_CALL_TIMEOUT))
            .map_err(|error| self.judge(&error, None))?;
        self.transaction_began = None;
        Ok(())
    }

    fn judge(&self, error: &KafkaError, topic: Option<&str>) -> Trouble {
        let fatal = self.producer.client().fatal_error().map(|(code, _)| code);
        let topic = topic.map_or("a topic".to_owned(), |name| format!("`{name}`"));
        let stop = |fix: &str| {
            Trouble::Stop(anyhow!("the brokers refuse this worker's writes: {error}; {fix}"))
        };
        match fatal.or(error.rdkafka_error_code()) {
            Some(Code::Fenced | Code::ProducerFenced) if !self.may_have_timed_out() => {
                Trouble::Stop(anyhow!(
                    "this worker was fenced by another with the transactional id `{}`; give each worker its own kafka.instance",
                    self.settings.producer.get("transactional.id").unwrap_or_default()
                ))
            }
            Some(Code::MessageSizeTooLarge | Code::MessageBatchTooLarge) => {
                Trouble::StaleTopics(anyhow!(
                    "{topic} refuses a record as too large; raise its max.message.bytes, or set its limit as kafka.producer.message.max.bytes"
                ))
            }
            Some(Code::TopicAuthorizationFailed | Code::ClusterAuthorizationFailed) => {
                stop(&format!("grant Write on {topic}"))
            }
            Some(Code::TransactionalIdAuthorizationFailed) => {
                stop("grant Write on the transactional id `<group>-<instance>`")
            }
            Some(Code::GroupAuthorizationFailed) => stop("grant Read on kafka.group"),
            Some(Code::InvalidTransactionTimeout) => {
                stop("lower kafka.producer.transaction.timeout.ms")
            }
            Some(Code::InvalidRecord | Code::PolicyViolation) => {
                stop(&format!("if {topic} is compacted, every record needs a key"))
            }
            Some(Code::InvalidTimestamp) => stop(&format!(
                "widen message.timestamp.before.max.ms or message.timestamp.after.max.ms on {topic}"
            )),
            _ => Trouble::Restart(error.to_string()),
        }
    }

    /// A broker that aborts a transaction for its age fences the producer, just as a namesake does.
    fn may_have_timed_out(&self) -> bool {
        self.transaction_began
            .zip(self.settings.transaction_timeout())
            .is_some_and(|(began, timeout)| began.elapsed() >= timeout)
    }
}
