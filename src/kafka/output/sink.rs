//! The producer, and with `exactly_once` its transactions.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use anyhow::anyhow;
use rdkafka::TopicPartitionList;
use rdkafka::consumer::ConsumerGroupMetadata;
use rdkafka::error::{KafkaError, RDKafkaErrorCode as Code};
use rdkafka::message::Header;
use rdkafka::producer::{BaseRecord, Producer, ThreadedProducer};

use super::outgoing::Outgoing;
use super::receipt::{Deliveries, Receipt};
use super::{Connector, Refusal, WriteError};
use crate::config::Delivery;
use crate::kafka::client::{Settings, TokenFeed, Topic, WrittenTopics, refused_properties};
use crate::kafka::input::RECORD_OVERHEAD;
use crate::kafka::librdkafka::BlockingCalls;

/// Starting takes many round trips, and does not hold up the loop.
const INIT_TIMEOUT: Duration = Duration::from_secs(20);
const TRANSACTION_CALL_TIMEOUT: Duration = Duration::from_secs(8);
/// How long a transaction collects records. Readers of committed records see them this much later.
const TRANSACTION_SPAN: Duration = Duration::from_millis(100);
/// How long after a fatal error the report of the delivery that caused it may come.
const CAUSE_TIMEOUT: Duration = Duration::from_secs(1);

pub struct Sink {
    producer: ThreadedProducer<Deliveries>,
    settings: Arc<Settings>,
    delivery: Delivery,
    batch_size: usize,
    /// Of the topics that it knows. librdkafka would take minutes to notice a change.
    partition_counts: BTreeMap<String, i32>,
    transaction_began: Option<Instant>,
    /// Whether a record could not be sent. Some of its copies may have been, so nothing more is committed.
    has_failed: bool,
    tokens: TokenFeed,
    calls: BlockingCalls,
    has_warned_of_retention: bool,
}

impl Sink {
    /// With transactions, this also ends whatever an earlier producer of this name left open.
    pub fn connect(connector: &Connector, topics: &WrittenTopics) -> Result<Self, WriteError> {
        let connected = Self::create(connector, topics);
        let compacted = topics.values().find(|topic| topic.is_compacted);
        let Some(topic) = compacted.filter(|_| connector.settings.config.delivery.is_none()) else {
            return connected;
        };
        let with_ways_out = |reason: String| {
            format!(
                "`{}` is compacted, so kafka.delivery is `exactly_once`, but transactions do not work: {reason}; either make them work, or set kafka.delivery to `at_least_once` and accept that a worker which wakes from a freeze can overwrite newer values",
                topic.name
            )
        };
        connected.map_err(|error| match error {
            WriteError::Stop(error) => WriteError::Stop(anyhow!(with_ways_out(error.to_string()))),
            WriteError::Restart(reason) => WriteError::Restart(with_ways_out(reason)),
            other => other,
        })
    }

    fn create(connector: &Connector, topics: &WrittenTopics) -> Result<Self, WriteError> {
        let Connector { settings, delivery, waker } = connector.clone();
        let mut config = settings.producer_config(delivery);
        // Sizes are checked by inlay, so the library's rougher check is kept out of the way.
        config.set("message.max.bytes", "1000000000");
        // A batch that the broker finds too large would fail its innocent records too.
        let mut batch_size = settings.producer.number("batch.size").unwrap_or(1_000_000);
        for topic in topics.values() {
            batch_size = batch_size.min(topic.max_message_bytes.max(1));
        }
        config.set("batch.size", batch_size.to_string());
        let producer = config
            .create_with_context(Deliveries::new(waker))
            .map_err(|error| WriteError::Stop(refused_properties(error).into()))?;
        let mut sink = Self {
            producer,
            tokens: settings.producer.token_feed(),
            settings,
            delivery,
            batch_size,
            partition_counts: BTreeMap::new(),
            transaction_began: None,
            has_failed: false,
            calls: BlockingCalls::default(),
            has_warned_of_retention: false,
        };
        sink.adopt(topics);
        sink.renew_token();
        if sink.is_transactional() {
            sink.producer
                .init_transactions(INIT_TIMEOUT)
                .map_err(|error| sink.judge(&error, None))?;
        }
        Ok(sink)
    }

    /// Takes in the topics as they are now. Returns false if they need a new producer.
    pub fn adopt(&mut self, topics: &WrittenTopics) -> bool {
        let mut fits = true;
        for Topic { name, partitions, max_message_bytes, .. } in topics.values() {
            let before = self.partition_counts.insert(name.clone(), *partitions);
            fits &= before.is_none_or(|before| before == *partitions);
            fits &= (*max_message_bytes).max(1) >= self.batch_size;
        }
        fits
    }

    pub fn renew_token(&mut self) {
        self.tokens.supply(self.producer.client());
    }

    pub fn is_transactional(&self) -> bool {
        self.delivery == Delivery::ExactlyOnce
    }

    /// `now` is in milliseconds since the epoch.
    pub fn produce(
        &mut self,
        outgoing: &Outgoing<'_>,
        now: i64,
        receipt: &mut Receipt,
    ) -> Result<(), WriteError> {
        let Outgoing { topic, record, .. } = outgoing;
        let mut headers = record.headers.map(|headers| headers.for_producer(outgoing.left_out()));
        for (key, value) in outgoing.new_headers() {
            headers = Some(headers.unwrap_or_default().insert(Header { key, value: Some(value) }));
        }
        // Keyless records of one input partition stay together, which keeps their order.
        let partition = (outgoing.keeps_partition || outgoing.key.is_none())
            .then(|| record.origin.partition % topic.partitions.max(1));
        receipt.outstanding.fetch_add(1, Ordering::Relaxed);
        let message = BaseRecord {
            topic: &topic.name,
            partition,
            payload: outgoing.value,
            key: outgoing.key,
            timestamp: outgoing.timestamp,
            headers,
            delivery_opaque: receipt.outstanding.clone(),
        };
        if let Err((error, _)) = self.producer.send(message) {
            receipt.outstanding.fetch_sub(1, Ordering::Relaxed);
            self.has_failed = true;
            return Err(self.judge(&error, Some(&topic.name)));
        }
        receipt.bytes += outgoing.size + RECORD_OVERHEAD;
        if let Some(route) = outgoing.route {
            receipt.routed[route as usize] += 1;
        }
        receipt.by_route.extend(outgoing.by_route);
        receipt.rejected.extend(outgoing.rejected_as);
        self.warn_of_retention(outgoing, now);
        Ok(())
    }

    fn warn_of_retention(&mut self, outgoing: &Outgoing<'_>, now: i64) {
        if let (Some(retention), Some(timestamp)) = (outgoing.topic.retention, outgoing.timestamp)
            && timestamp > 0
            && now - timestamp > retention
            && !std::mem::replace(&mut self.has_warned_of_retention, true)
        {
            tracing::warn!(
                topic = outgoing.topic.name,
                "records keep their timestamps, and some are older than this topic's retention, which will delete them at once; raise its retention.ms, or set output.timestamp to `auto`"
            );
        }
    }

    pub fn check_deliveries(&self, oldest: Option<&Receipt>) -> Result<(), WriteError> {
        if let Some((receipt, timeout)) = oldest.zip(self.settings.message_timeout())
            && !self.is_transactional()
            && receipt.sent.elapsed() > timeout
        {
            return Err(WriteError::Restart("no acknowledgement within message.timeout.ms".into()));
        }
        let Some((error, topic)) = self.producer.context().failure() else { return Ok(()) };
        // The records of a broken transaction are merely "purged". Any call on it gives the cause.
        let cause = self.transaction_began.and_then(|_| self.producer.begin_transaction().err());
        Err(self.judge(&cause.unwrap_or(error), Some(&topic)))
    }

    pub fn ensure_transaction(&mut self) -> Result<(), WriteError> {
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
    ) -> Result<(), WriteError> {
        if self.has_failed {
            return Err(WriteError::Restart("a record was written only in part".into()));
        }
        self.ensure_transaction()?;
        // The last report is released a moment after its callback, and the commit's own flush
        // would wait 100 ms for that.
        let started = Instant::now();
        while self.producer.in_flight_count() > 0 && started.elapsed() < Duration::from_millis(20) {
            std::thread::sleep(Duration::from_micros(100));
        }
        if offsets.count() > 0 {
            let sent = self.calls.send_offsets_to_transaction(
                &self.producer,
                offsets,
                group,
                TRANSACTION_CALL_TIMEOUT,
            );
            sent.map_err(|error| self.judge(&error, None))?;
        }
        self.producer
            .commit_transaction(TRANSACTION_CALL_TIMEOUT)
            .map_err(|error| self.judge(&error, None))?;
        self.transaction_began = None;
        Ok(())
    }

    fn judge(&self, error: &KafkaError, topic: Option<&str>) -> WriteError {
        let (mut error, mut topic) = (error.clone(), topic.map(String::from));
        let mut fatal = self.producer.client().fatal_error().map(|(code, _)| code);
        // The producer stops at a failed delivery, so that no later record overtakes it.
        if fatal == Some(Code::GaplessGuarantee) || error.rdkafka_error_code() == Some(Code::State)
        {
            fatal = fatal.filter(|code| *code != Code::GaplessGuarantee);
            if let Some((cause, its_topic)) = self.producer.context().wait_for_cause(CAUSE_TIMEOUT)
            {
                (error, topic) = (cause, Some(its_topic));
            }
        }
        let refusing_topic = topic.clone();
        let topic = topic.map_or("a topic".to_owned(), |name| format!("`{name}`"));
        let stop = |fix: &str| {
            WriteError::Stop(anyhow!("the brokers refuse this worker's writes: {error}; {fix}"))
        };
        let refused = |code: Code, is_about_size| {
            WriteError::Refused(Refusal {
                reason: code.to_string(),
                is_about_size,
                topic: refusing_topic,
            })
        };
        match fatal.or(error.rdkafka_error_code()) {
            Some(Code::Fenced | Code::ProducerFenced) if !self.may_have_timed_out() => {
                WriteError::Stop(anyhow!(
                    "this worker was fenced by another with the transactional id `{}`; give each worker its own kafka.instance",
                    self.settings.transactional_id
                ))
            }
            Some(code @ (Code::MessageSizeTooLarge | Code::MessageBatchTooLarge)) => {
                refused(code, true)
            }
            Some(code @ (Code::InvalidRecord | Code::InvalidTimestamp)) => refused(code, false),
            Some(Code::TopicAuthorizationFailed | Code::ClusterAuthorizationFailed) => {
                stop(&format!("grant Write on {topic}"))
            }
            Some(Code::TransactionalIdAuthorizationFailed) => stop(&format!(
                "grant Write on the transactional id `{}`",
                self.settings.transactional_id
            )),
            Some(Code::UnknownMemberId) => WriteError::UnknownMember,
            Some(Code::UnsupportedFeature) => stop("use brokers that offer this"),
            Some(Code::GroupAuthorizationFailed) => stop("grant Read on kafka.group"),
            Some(Code::InvalidTransactionTimeout) => {
                stop("lower kafka.producer.transaction.timeout.ms")
            }
            Some(Code::PolicyViolation) => {
                stop(&format!("ask the cluster's operator which policy or quota guards {topic}"))
            }
            Some(Code::UnsupportedCompressionType | Code::UnsupportedForMessageFormat) => stop(
                "set kafka.producer.compression.type to `gzip` or `none`, as Azure Event Hubs needs",
            ),
            _ => WriteError::Restart(error.to_string()),
        }
    }

    /// A broker that aborts a transaction for its age fences the producer, just as a namesake does.
    fn may_have_timed_out(&self) -> bool {
        self.transaction_began
            .is_some_and(|began| began.elapsed() >= self.settings.transaction_timeout())
    }
}

#[cfg(test)]
mod tests;
