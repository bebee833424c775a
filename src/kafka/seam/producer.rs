//! The producer, and with `exactly_once` its transactions.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;

use super::{Code, GroupMetadata, RecordHeaders};
use crate::kafka::partitions::GroupOffsets;

/// Dropping it gives up what it has not yet delivered. What is already on its way may still arrive.
pub trait Producer: Send {
    /// Fences every earlier producer of the transactional id, and ends what one of them left open.
    fn init_transactions(&mut self) -> Result<(), ProducerError>;

    fn begin_transaction(&mut self) -> Result<(), ProducerError>;

    /// Never blocks. Once all in-sync replicas have the record, `unacknowledged` falls by one,
    /// and the loop is woken if that leaves none.
    fn send(
        &mut self,
        record: ProducedRecord<'_>,
        unacknowledged: Arc<AtomicUsize>,
    ) -> Result<(), ProducerError>;

    /// Fails once a record that was sent has failed. It also keeps the credentials fresh.
    fn check_deliveries(&mut self) -> Result<(), ProducerError>;

    /// To be called once all that was sent is acknowledged. After an error the result is unknown.
    fn commit_transaction(
        &mut self,
        offsets: &GroupOffsets,
        group: GroupMetadata,
    ) -> Result<(), ProducerError>;
}

pub struct ProducedRecord<'a> {
    pub topic: &'a str,
    /// `None` leaves it to the key's hash.
    pub partition: Option<i32>,
    /// `None` means the present.
    pub timestamp: Option<i64>,
    pub key: Option<&'a [u8]>,
    pub value: Option<&'a [u8]>,
    pub headers: Option<RecordHeaders>,
}

#[derive(Clone, Debug)]
pub struct ProducerError {
    /// Of the first cause, and not of what followed from it.
    pub code: Option<Code>,
    pub reason: String,
    /// Of the record that failed, if one did.
    pub topic: Option<String>,
}
