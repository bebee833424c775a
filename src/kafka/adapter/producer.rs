//! rdkafka's producer, with each failure traced to its first cause.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};
use std::task::Waker;
use std::thread;
use std::time::{Duration, Instant};

use rdkafka::config::RDKafkaLogLevel;
use rdkafka::producer::{BaseRecord, DeliveryResult, ProducerContext};
use rdkafka::producer::{Producer as _, ThreadedProducer};
use rdkafka::{ClientContext, Message};

use super::consumer::RdGroupMetadata;
use super::group_offsets::commit_list;
use super::log::ClientLog;
use super::properties::{ClientProperties, set_default};
use super::tokens::TokenFeed;
use super::workarounds::{self, RecordHeaders};
use crate::config::Problems;
use crate::kafka::partitions::{GroupOffsets, Inputs};
use crate::kafka::seam::{
    Code, GroupMetadata, KafkaError, ProducedRecord, Producer, ProducerError,
};

/// Starting takes many round trips, and does not hold up the loop.
const INIT_TIMEOUT: Duration = Duration::from_secs(20);
const TRANSACTION_CALL_TIMEOUT: Duration = Duration::from_secs(8);
/// How long after a fatal error the report of the delivery that caused it may come.
const CAUSE_TIMEOUT: Duration = Duration::from_secs(1);

pub struct RdProducer {
    producer: ThreadedProducer<DeliveryReports>,
    inputs: Inputs,
    tokens: TokenFeed,
    has_transaction: bool,
}

impl RdProducer {
    pub fn new(
        properties: &ClientProperties,
        transactional_id: Option<&str>,
        batch_size: usize,
        inputs: &Inputs,
        waker: Waker,
    ) -> Result<Self, Problems> {
        let mut config = properties.config.clone();
        if let Some(id) = transactional_id {
            let timeout = properties.transaction_timeout().as_millis();
            config.set("transactional.id", id).set("transaction.timeout.ms", timeout.to_string());
        } else {
            // Otherwise librdkafka would give up on one record, and deliver those behind it.
            config.set("message.timeout.ms", "0");
            set_default(&mut config, "enable.gapless.guarantee", "true");
        }
        // Sizes are checked by inlay, so the library's rougher check is kept out of the way.
        config.set("message.max.bytes", "1000000000").set("batch.size", batch_size.to_string());
        let reports = DeliveryReports {
            log: ClientLog::default(),
            waker,
            failed: OnceLock::new(),
            purged: OnceLock::new(),
        };
        let producer: ThreadedProducer<_> =
            config.create_with_context(reports).map_err(|error| properties.refused(error))?;
        let mut tokens = properties.token_feed();
        tokens.supply(producer.client());
        Ok(Self { producer, inputs: inputs.clone(), tokens, has_transaction: false })
    }

    fn first_cause(&self, error: &KafkaError, topic: Option<&str>) -> ProducerError {
        let mut cause = producer_error(error, topic);
        let fatal = self.producer.client().fatal_error().map(|(code, _)| code);
        // The producer stops at a failed delivery, so that no later record overtakes it.
        if fatal == Some(Code::GaplessGuarantee) || cause.code == Some(Code::State) {
            let failed = &self.producer.context().failed;
            wait_until(CAUSE_TIMEOUT, || failed.get().is_some());
            cause = failed.get().cloned().unwrap_or(cause);
        }
        cause.code = fatal.filter(|code| *code != Code::GaplessGuarantee).or(cause.code);
        cause
    }
}

impl Producer for RdProducer {
    fn init_transactions(&mut self) -> Result<(), ProducerError> {
        self.producer
            .init_transactions(INIT_TIMEOUT)
            .map_err(|error| self.first_cause(&error, None))
    }

    fn begin_transaction(&mut self) -> Result<(), ProducerError> {
        self.producer.begin_transaction().map_err(|error| self.first_cause(&error, None))?;
        self.has_transaction = true;
        Ok(())
    }

    fn send(
        &mut self,
        record: ProducedRecord<'_>,
        unacknowledged: Arc<AtomicUsize>,
    ) -> Result<(), ProducerError> {
        let sent = self.producer.send(BaseRecord {
            topic: record.topic,
            partition: record.partition,
            payload: record.value,
            key: record.key,
            timestamp: record.timestamp,
            headers: record.headers.map(RecordHeaders::into_native),
            delivery_opaque: unacknowledged,
        });
        sent.map_err(|(error, _)| self.first_cause(&error, Some(record.topic)))
    }

    fn check_deliveries(&mut self) -> Result<(), ProducerError> {
        self.tokens.supply(self.producer.client());
        let reports = self.producer.context();
        let Some(failed) = reports.failed.get().or(reports.purged.get()) else { return Ok(()) };
        // The records of a broken transaction are merely "purged". Any call on it gives the cause.
        let cause = self.has_transaction.then(|| self.producer.begin_transaction().err()).flatten();
        let error =
            cause.unwrap_or(KafkaError::MessageProduction(failed.code.unwrap_or(Code::Fail)));
        Err(self.first_cause(&error, failed.topic.as_deref()))
    }

    fn commit_transaction(
        &mut self,
        offsets: &GroupOffsets,
        group: GroupMetadata,
    ) -> Result<(), ProducerError> {
        // The last report is released a moment after its callback, and the commit's own flush
        // would wait 100 ms for that.
        wait_until(Duration::from_millis(20), || self.producer.in_flight_count() == 0);
        if !offsets.is_empty() {
            let RdGroupMetadata { member, cluster_id } =
                *group.downcast().expect("it comes from rdkafka's consumer");
            let offsets = commit_list(&self.inputs, offsets, cluster_id.as_deref());
            let timeout = TRANSACTION_CALL_TIMEOUT;
            workarounds::send_offsets_to_transaction(&self.producer, offsets, member, timeout)
                .map_err(|error| self.first_cause(&error, None))?;
        }
        let committed = self.producer.commit_transaction(TRANSACTION_CALL_TIMEOUT);
        committed.map_err(|error| self.first_cause(&error, None))?;
        self.has_transaction = false;
        Ok(())
    }
}

fn producer_error(error: &KafkaError, topic: Option<&str>) -> ProducerError {
    let topic = topic.map(String::from);
    ProducerError { code: error.rdkafka_error_code(), reason: error.to_string(), topic }
}

fn wait_until(timeout: Duration, is_done: impl Fn() -> bool) {
    let deadline = Instant::now() + timeout;
    while !is_done() && Instant::now() < deadline {
        thread::sleep(Duration::from_micros(100));
    }
}

/// Runs on the producer's own thread.
struct DeliveryReports {
    log: ClientLog,
    waker: Waker,
    /// The first delivery that failed by itself.
    failed: OnceLock<ProducerError>,
    /// The first that was given up for another's sake.
    purged: OnceLock<ProducerError>,
}

impl ClientContext for DeliveryReports {
    fn log(&self, level: RDKafkaLogLevel, facility: &str, message: &str) {
        self.log.log(level, facility, message);
    }

    fn error(&self, error: KafkaError, reason: &str) {
        self.log.error(error, reason);
    }
}

impl ProducerContext for DeliveryReports {
    type DeliveryOpaque = Arc<AtomicUsize>;

    fn delivery(&self, result: &DeliveryResult<'_>, unacknowledged: Arc<AtomicUsize>) {
        let is_news = match result {
            Ok(_) => unacknowledged.fetch_sub(1, Ordering::Release) == 1,
            Err((error, message)) => {
                let first = match error.rdkafka_error_code() {
                    Some(Code::PurgeQueue | Code::PurgeInflight) => &self.purged,
                    _ => &self.failed,
                };
                first.get().is_none()
                    && first.set(producer_error(error, Some(message.topic()))).is_ok()
            }
        };
        if is_news {
            self.waker.wake_by_ref();
        }
    }
}
