//! The consumer's side: batches of records, and watching the input's partitions.

mod arrivals;
mod batch;
mod intake;
mod lag_monitor;

pub use batch::{ConsumedBatch, ConsumedRecord, RECORD_OVERHEAD};
pub use intake::{Intake, SealedBatch};
pub use lag_monitor::{LagMonitor, Notice};
