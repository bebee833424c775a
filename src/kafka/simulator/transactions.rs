//! The transaction coordinator: epochs that fence, and transactions that commit, abort or time out.

use std::time::Duration;

use tokio::time::Instant;

use super::group::ModelOffsets;
use super::log::{LogEntry, TopicPartition};
use super::world::World;
use crate::kafka::seam::Code;

pub const TRANSACTION_TIMEOUT: Duration = Duration::from_secs(8);

#[derive(Default)]
pub struct TransactionalId {
    epoch: u32,
    open: Option<Transaction>,
}

pub struct Transaction {
    began: Instant,
    /// Each record's partition and offset.
    pub records: Vec<(TopicPartition, usize)>,
    pub offsets: ModelOffsets,
}

/// Who a transactional request says that it is from.
#[derive(Clone)]
pub struct Writer {
    id: String,
    epoch: u32,
}

impl World {
    pub fn init_transactions(&mut self, id: &str) -> Writer {
        let state = self.transactional_ids.entry(id.to_owned()).or_default();
        state.epoch += 1;
        let writer = Writer { id: id.to_owned(), epoch: state.epoch };
        self.end_transaction(id, false);
        writer
    }

    /// Opens one if there is none.
    pub fn transaction(&mut self, writer: &Writer) -> Result<&mut Transaction, Code> {
        let state = self.transactional_ids.get_mut(&writer.id).expect("it was initialised");
        if state.epoch != writer.epoch {
            return Err(Code::Fenced);
        }
        let began = Instant::now();
        Ok(state.open.get_or_insert(Transaction { began, records: Vec::new(), offsets: [].into() }))
    }

    pub fn commit_transaction(&mut self, writer: &Writer) -> Result<(), Code> {
        self.transaction(writer)?;
        self.end_transaction(&writer.id, true);
        Ok(())
    }

    fn end_transaction(&mut self, id: &str, commits: bool) {
        let open = self.transactional_ids.get_mut(id).and_then(|state| state.open.take());
        let Some(Transaction { records, offsets, .. }) = open else { return };
        let verb = if commits { "commits" } else { "aborts" };
        self.note(|| format!("{id} {verb} {} records", records.len()));
        for (partition, offset) in records {
            let entry = &mut self.topics.log(partition).expect("it is kept").entries[offset];
            let LogEntry::Uncommitted(number) = *entry else { unreachable!("it was appended so") };
            *entry = if commits { LogEntry::Record(number) } else { LogEntry::Marker };
            if commits {
                self.ledger.note_written(number, partition.topic, true);
            }
        }
        if commits {
            let _ = self.store_offsets(offsets);
        }
    }

    pub fn abort_overdue_transactions(&mut self) {
        let mut overdue = Vec::new();
        for (id, state) in &self.transactional_ids {
            if state.open.as_ref().is_some_and(|open| open.began.elapsed() > TRANSACTION_TIMEOUT) {
                overdue.push(id.clone());
            }
        }
        for id in overdue {
            self.init_transactions(&id);
        }
    }

    /// While an open transaction has an offset for the partition, the group does not tell its own.
    pub fn is_offset_withheld(&self, partition: TopicPartition) -> bool {
        let mut open = self.transactional_ids.values().flat_map(|state| &state.open);
        open.any(|transaction| transaction.offsets.contains_key(&partition))
    }
}
