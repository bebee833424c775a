//! One producer, from its start to its first failure, and with `exactly_once` its transactions.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use anyhow::anyhow;
use tokio::time::Instant;

use super::outgoing::Outgoing;
use super::{PendingAcks, WriteError};
use crate::config::Delivery;
use crate::kafka::iam;
use crate::kafka::input::RECORD_OVERHEAD;
use crate::kafka::partitions::GroupOffsets;
use crate::kafka::seam::{
    Code, Environment, GroupMetadata, ProducedRecord, Producer, ProducerError,
};
use crate::kafka::settings::Settings;
use crate::kafka::topics::{Topic, WrittenTopics};

/// How long a transaction collects records. Readers of committed records see them this much later.
const TRANSACTION_SPAN: Duration = Duration::from_millis(100);

pub struct Sink {
    producer: Box<dyn Producer>,
    settings: Arc<Settings>,
    is_transactional: bool,
    batch_size: usize,
    /// How long a record may go unacknowledged. In a transaction, librdkafka sees to that.
    message_timeout: Option<Duration>,
    /// Of the topics that it knows. librdkafka would take minutes to notice a change.
    partition_counts: BTreeMap<String, i32>,
    transaction_began: Option<Instant>,
    /// Whether a record could not be sent. Some of its copies may have been, so nothing more is committed.
    has_failed: bool,
    has_warned_of_retention: bool,
}

impl Sink {
    /// With transactions, this also ends whatever an earlier producer of this name left open.
    pub fn connect(
        environment: &dyn Environment,
        settings: &Arc<Settings>,
        delivery: Delivery,
        topics: &WrittenTopics,
    ) -> Result<Self, WriteError> {
        // A batch that the broker finds too large would fail its innocent records too.
        let mut batch_size = settings.producer.number("batch.size").unwrap_or(1_000_000);
        for topic in topics.values() {
            batch_size = batch_size.min(topic.max_message_bytes.max(1));
        }
        let producer = environment.producer(delivery, batch_size);
        let is_transactional = delivery == Delivery::ExactlyOnce;
        let message_timeout = settings.producer.duration("message.timeout.ms");
        let mut sink = Self {
            producer: producer.map_err(|problems| WriteError::Stop(problems.into()))?,
            settings: settings.clone(),
            is_transactional,
            batch_size,
            message_timeout: message_timeout.filter(|_| !is_transactional),
            partition_counts: BTreeMap::new(),
            transaction_began: None,
            has_failed: false,
            has_warned_of_retention: false,
        };
        sink.adopt(topics);
        if is_transactional {
            sink.producer.init_transactions().map_err(|error| sink.classify(error))?;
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

    /// `now` is in milliseconds since the epoch.
    pub fn produce(
        &mut self,
        outgoing: &Outgoing<'_>,
        now: i64,
        acks: &mut PendingAcks,
    ) -> Result<(), WriteError> {
        self.send(outgoing.produced(), acks)?;
        acks.bytes += outgoing.size + RECORD_OVERHEAD;
        if let Some(route) = outgoing.route {
            acks.routed[route as usize] += 1;
        }
        acks.by_route.extend(outgoing.by_route);
        acks.rejected.extend(outgoing.rejected_as);
        self.warn_of_retention(outgoing, now);
        Ok(())
    }

    /// As [`Self::produce`], and the record counts as nothing.
    pub fn send(
        &mut self,
        record: ProducedRecord<'_>,
        acks: &PendingAcks,
    ) -> Result<(), WriteError> {
        debug_assert_eq!(self.has_transaction(), self.is_transactional);
        acks.unacknowledged.fetch_add(1, Ordering::Relaxed);
        if let Err(error) = self.producer.send(record, acks.unacknowledged.clone()) {
            acks.unacknowledged.fetch_sub(1, Ordering::Relaxed);
            self.has_failed = true;
            return Err(self.classify(error));
        }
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

    pub fn check_deliveries(&mut self, oldest: Option<&PendingAcks>) -> Result<(), WriteError> {
        if let Some((acks, timeout)) = oldest.zip(self.message_timeout)
            && acks.sent.elapsed() > timeout
        {
            return Err(WriteError::Restart("no acknowledgement within message.timeout.ms".into()));
        }
        self.producer.check_deliveries().map_err(|error| self.classify(error))
    }

    pub fn ensure_transaction(&mut self) -> Result<(), WriteError> {
        if self.is_transactional && self.transaction_began.is_none() {
            self.producer.begin_transaction().map_err(|error| self.classify(error))?;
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
        offsets: &GroupOffsets,
        group: GroupMetadata,
    ) -> Result<(), WriteError> {
        if self.has_failed {
            return Err(WriteError::Restart("a record was written only in part".into()));
        }
        self.ensure_transaction()?;
        self.producer.commit_transaction(offsets, group).map_err(|error| self.classify(error))?;
        self.transaction_began = None;
        Ok(())
    }

    fn classify(&self, error: ProducerError) -> WriteError {
        if self.settings.config.cluster_to_write().aws.is_some()
            && let Some(fix) = error.code.and_then(iam::fix_for_writing)
        {
            return WriteError::Forbidden(format!("MSK forbids a write: {}; {fix}", error.reason));
        }
        let timeout = self.settings.producer.transaction_timeout();
        let may_have_timed_out =
            self.transaction_began.is_some_and(|began| began.elapsed() >= timeout);
        if let Some(command) = self.settings.command
            && matches!(error.code, Some(Code::Fenced | Code::ProducerFenced))
            && !may_have_timed_out
        {
            return WriteError::Stop(anyhow!("another `inlay {command}` of this job has started"));
        }
        WriteError::of(error, &self.settings.transactional_id, may_have_timed_out)
    }
}
