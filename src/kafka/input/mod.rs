//! The consumer's side: batches, the group's callbacks, and watching the input's partitions.

mod batch;
mod incarnations;
mod intake;
mod member;
mod offsets;
mod progress;

pub use batch::{Batch, RECORD_OVERHEAD, Record};
pub use incarnations::Incarnations;
pub use intake::{Intake, Work};
pub use member::Member;
pub use offsets::{bounds, committed};
pub use progress::{Notice, Progress};
