//! The consumer's side: batches, the group's callbacks, and watching the input's partitions.

mod batch;
mod committer;
mod fetch_size;
mod incarnations;
mod intake;
mod member;
mod membership;
mod offsets;
mod positions;
mod progress;
mod start;

pub use batch::{Batch, RECORD_OVERHEAD, Record};
pub use committer::{Committer, Lease};
pub use fetch_size::FetchSizer;
pub use intake::{Intake, Work};
pub use member::Member;
pub use membership::Membership;
pub use offsets::bounds;
pub use positions::{Awaited, Positions};
pub use progress::{Notice, Progress};
pub use start::{commit_first_offsets, commit_start};
