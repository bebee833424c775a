//! The consumer's side: batches, the group's callbacks, and watching the input's partitions.

mod batch;
mod incarnations;
mod intake;
mod member;
mod offsets;
mod positions;
mod progress;
mod start;

pub use batch::{Batch, RECORD_OVERHEAD, Record};
pub use intake::{Intake, Work};
pub use member::Member;
pub use offsets::bounds;
pub use positions::Positions;
pub use progress::{Notice, Progress};
pub use start::commit_start;
